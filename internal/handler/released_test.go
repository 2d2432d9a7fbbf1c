package handler_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/internal/cli/replay"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/dynamo"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
)

// released is a synthetic deployment of 7540f22 at the moment of an upgrade.
//
// The files of testdata/released were made in a checkout of that commit. A scene ran its handler, in its simulated
// account, to the point that the file's "about" names, and wrote out the table's items and the queue's bodies byte for
// byte. Deployed tables and queues hold the like, so never edit a file, or make it again with later code. The items
// name the role IDs and creation times of package sample, which supplies the rest of the account.
type released struct {
	Now           time.Time
	AccessEntries []*account.AccessEntry
	Items         []dynamo.Item
	Messages      []struct {
		Due  time.Time
		Body string
	}
}

const releasedDir = "testdata/released"

func readReleased(t *testing.T, file string) released {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(releasedDir, file))
	if err != nil {
		t.Fatal(err)
	}
	var r released
	if err := json.Unmarshal(data, &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// upgraded is a scene in which today's handler takes over the release's table and queue.
func upgraded(t *testing.T, file string, a *account.Account, settings ...func(*config.Settings)) *scene {
	t.Helper()
	r := readReleased(t, file)
	a.Now, sample.Prod(a).AccessEntries = account.At(r.Now), r.AccessEntries
	sc := newScene(t, a, settings...)
	for _, item := range r.Items {
		sc.Sim.DynamoDB.Put(replay.Table, item)
	}
	for _, message := range r.Messages {
		sc.Queue.Send(message.Body, message.Due.Sub(r.Now))
	}
	t.Cleanup(func() {
		if dead := sc.DeadLetters.Messages(); len(dead) > 0 {
			t.Errorf("dead letters = %+v", dead)
		}
	})
	return sc
}

// wantSubjects compares the topic's messages, in order, each by a part of its subject.
func (sc *scene) wantSubjects(want ...string) {
	sc.t.Helper()
	var got []string
	for _, message := range sc.Sim.SNS.Published() {
		got = append(got, message.Subject)
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		sc.t.Fatalf("the topic got %q, want %q", got, want)
	}
}

func TestReleasedRepairIsMadeAtItsTime(t *testing.T) {
	a, karpenter := withKarpenter() // only the stored state vouches for this role
	sc := upgraded(t, "waiting-repair.json", a)
	sc.wait(14 * time.Second)
	sc.wantWrites()
	sc.wait(time.Second)
	sc.wantEntry(karpenter, "EC2_LINUX", false)

	sc.sweepFor(time.Hour)
	sc.wantWrites(create)
	sc.wantTold("Repaired") // the release told of the finding
	if cause := sc.journal()[0].Cause; cause.Event != remove || cause.By != pipeline {
		t.Errorf("cause = %+v, want the delete that the release heard of", cause)
	}
}

func TestReleasedReplacementThatWasCutOffIsFinished(t *testing.T) {
	sc := upgraded(t, "cut-off-replacement.json", sample.Managed(), replacing)
	sc.wait(5 * time.Minute)
	sc.wantWrites(create)
	sc.wantEntry(node, "EC2_LINUX", false)
	if tags := sc.entry(node).Tags; tags["team"] != "platform" {
		t.Errorf("tags = %v, want those of the entry that the release deleted", tags)
	}
	sc.wantJournalClosed()
}

func TestReleasedRefusedCallIsDiagnosed(t *testing.T) {
	a := sample.Managed()
	sample.AddNodeRole(a, "batch-node").AssumeRolePolicyDocument = sample.Trust("eks.amazonaws.com")
	sc := upgraded(t, "refused-call.json", a)
	sc.wait(time.Minute)
	sc.wantTold("Opened")
	sc.wantSubjects("NodeRoleTrustInvalid")
}

func TestReleasedNoticeGoesOnceToTheChannelThatLacksIt(t *testing.T) {
	for file, want := range map[string]struct{ bus, topic []string }{
		"bus-was-down.json":   {bus: []string{"Opened"}},
		"topic-was-down.json": {topic: []string{"NodeRoleUnverified"}},
	} {
		t.Run(file, func(t *testing.T) {
			a, _ := withKarpenter()
			sc := upgraded(t, file, a)
			sc.wait(time.Minute)
			sc.wantTold(want.bus...)
			sc.wantSubjects(want.topic...)

			sc.sweepFor(time.Hour)
			sc.wantTold(want.bus...)
			sc.wantSubjects(want.topic...)
		})
	}
}

func TestReleasedHoldStopsAWrite(t *testing.T) {
	sc := upgraded(t, "hold.json", sample.Managed())
	sc.sweepFor(15 * time.Minute)
	sc.deleteEntry(pipeline, node)
	sc.sweepFor(time.Hour)
	sc.wantWrites()
	sc.wantGuard("hold")
}

func TestReleasedPauseStopsAWriteUntilItEnds(t *testing.T) {
	sc := upgraded(t, "pause.json", sample.Managed())
	sc.deleteEntry(pipeline, node)
	sc.sweepFor(45 * time.Minute)
	sc.wantWrites()
	sc.wantGuard("paused")

	sc.sweepFor(30 * time.Minute)
	sc.wantWrites(create)
}

func TestReleasedWritesCanBeUndone(t *testing.T) {
	for i, want := range [][]string{{remove}, {"DisassociateAccessPolicy"}} {
		sc := upgraded(t, "journal.json", sample.AutoMode())
		records := sc.journal()
		if len(records) != 2 {
			t.Fatalf("journal = %+v, want the create and the association", records)
		}
		_, err := sc.Handler.Undo(t.Context(), records[i].ID)
		sc.must(err)
		sc.sweepFor(time.Hour)
		sc.wantWrites(want...)
		sc.wantGuard("hold")
	}
}

func bareNodeRole() *account.Account {
	a := sample.Managed()
	sample.NodeRole(a).AttachedManagedPolicies = nil
	return a
}

func (sc *scene) wantBareRoleTold() {
	sc.t.Helper()
	for _, published := range sc.Sim.EventBridge.From(notify.Source) {
		if bytes.Contains(published.Detail, []byte("NodeRoleLacksWorkerPermissions")) {
			return
		}
	}
	sc.t.Fatalf("nobody was told that the role lost its policies: %+v", sc.Steps)
}

func TestReleasedWakeUpLeadsToADiagnosis(t *testing.T) {
	sc := upgraded(t, "iam-wake-up.json", bareNodeRole())
	sc.wait(time.Minute)
	sc.wantBareRoleTold()
}

func TestReleasedKnownRowRoutesAnIAMEvent(t *testing.T) {
	sc := upgraded(t, "pause.json", bareNodeRole()) // its queue is empty
	sc.send(event.Hint{Subject: event.RoleUsers, Name: "DetachRolePolicy", Role: sample.NodeRoleName})
	sc.wait(time.Minute)
	sc.wantBareRoleTold()
}

func TestReleasedGlanceFindsADeleteWhoseEventWasLost(t *testing.T) {
	sc := upgraded(t, "glance.json", sample.Managed())
	sc.deleteEntry(pipeline, node)
	sc.take()
	sc.wait(3 * time.Minute)
	sc.wantWrites(create)
}

func TestReleasedSweepItemIsReadAndReplaced(t *testing.T) {
	sc := upgraded(t, "glance.json", sample.Managed())
	wantSweep := func(clusters int) {
		t.Helper()
		last, err := sc.Handler.Store.LastSweep(t.Context())
		if err != nil || last.Clusters != clusters || !last.At.Equal(sc.Sim.Now()) {
			t.Errorf("last sweep = %+v, %v; want %d clusters, just now", last, err, clusters)
		}
	}
	wantSweep(61)
	sc.wait(15 * time.Minute)
	sc.sweep()
	wantSweep(1)
	sc.wantWrites()
	sc.wantTold()
}

func TestReleasedStateLosesNoFieldButQuiet(t *testing.T) {
	files, err := os.ReadDir(releasedDir)
	if err != nil || len(files) == 0 {
		t.Fatalf("files = %v, %v", files, err)
	}
	laterFields := cmp.FilterPath(func(path cmp.Path) bool {
		key, isKey := path.Last().(cmp.MapIndex)
		if !isKey {
			return false
		}
		stored, _ := key.Values()
		return !stored.IsValid()
	}, cmp.Ignore())
	for _, file := range files {
		t.Run(file.Name(), func(t *testing.T) {
			sc := upgraded(t, file.Name(), sample.Managed())
			// JSON is compared untyped, since today's types are what is under test.
			var stored, encoded map[string]any
			for _, item := range readReleased(t, file.Name()).Items {
				if packed := item["packed"].B; packed != nil {
					plain, err := gzip.NewReader(bytes.NewReader(packed))
					sc.must(err)
					sc.must(json.NewDecoder(plain).Decode(&stored))
				}
			}
			if len(stored) == 0 {
				t.Fatal("the file holds no cluster's state")
			}
			delete(stored, "quiet") // a digest that only saved reads

			opened, err := sc.Handler.Store.Peek(t.Context(), prod)
			sc.must(err)
			data, err := json.Marshal(opened)
			sc.must(err)
			sc.must(json.Unmarshal(data, &encoded))
			if diff := cmp.Diff(stored, encoded, laterFields); diff != "" {
				t.Errorf("state (-stored +encoded again):\n%s", diff)
			}
		})
	}
}
