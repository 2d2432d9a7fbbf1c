package handler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// namedUnseen is a group that seems to need EC2_LINUX, and holds an EC2 entry. Its nodes were launched that long after
// the entry was made, and have joined.
func namedUnseen(launched time.Duration) *account.Account {
	a := sample.Managed()
	sample.Prod(a).AccessEntry(node).Type = "EC2"
	for _, instance := range sample.Home(a).Instances {
		markJoined(instance, sample.Created.Add(launched))
	}
	return a
}

func markJoined(instance *account.Instance, launched time.Time) {
	instance.LaunchTime = account.At(launched)
	instance.Tags = append(instance.Tags, sample.Tags("aws:eks:cluster-name", sample.ClusterName)...)
}

func (sc *scene) wantNoError() {
	sc.t.Helper()
	for _, step := range sc.Steps {
		if step.Cluster == nil {
			continue
		}
		for _, f := range step.Cluster.Findings {
			if f.Severity == finding.Error {
				sc.t.Fatalf("found the error %s: %s", f.Code, f.Summary)
			}
		}
	}
}

func TestTypeUnderWhichNodesJoinedIsLeftAlone(t *testing.T) {
	sc := watched(t, namedUnseen(time.Hour), replacing)
	sc.sweepFor(time.Hour)
	sc.Sim.Edit(func(a *account.Account) { sample.Home(a).Instances = nil })
	sc.sweepFor(time.Hour)
	sc.wantFound()
	sc.wantWrites()
}

func TestTypeUnderWhichNodesJoinedIsRestored(t *testing.T) {
	for name, change := range map[string]func(*account.Account){
		"the nodes run":      func(*account.Account) {},
		"the nodes are gone": func(a *account.Account) { sample.Home(a).Instances = nil },
	} {
		t.Run(name, func(t *testing.T) {
			sc := watched(t, namedUnseen(time.Hour), replacing)
			sc.Sim.Edit(change)
			sc.deleteEntry(pipeline, node)
			sc.sweepFor(time.Hour)
			sc.wantWrites(create)
			sc.wantEntry(node, "EC2", false)
		})
	}
}

func TestNodesThatJoinedSinceTheLastLookProveADeletedEntry(t *testing.T) {
	a := namedUnseen(time.Hour)
	joined := sample.Home(a).Instances
	sample.Home(a).Instances = nil
	sc := watched(t, a)
	sc.Sim.Edit(func(a *account.Account) { sample.Home(a).Instances = joined })
	sc.deleteEntry(pipeline, node)
	sc.wait(time.Minute)
	sc.wantEntry(node, "EC2", false)
}

func TestStaleEntryIsReplacedByTheTypeUnderWhichNodesJoined(t *testing.T) {
	sc := watched(t, namedUnseen(time.Hour), replacing)
	recreateNodeRole(sc)
	sc.sweepFor(time.Hour)
	sc.wantWrites(remove, create)
	sc.wantEntry(node, "EC2", false)
}

func TestUntriedTypeIsNotRestoredOverOneUnderWhichNodesJoined(t *testing.T) {
	for _, untried := range []string{"EC2_LINUX", "EC2_WINDOWS"} {
		t.Run(untried, func(t *testing.T) {
			sc := watched(t, namedUnseen(time.Hour), replacing)
			sc.Sim.Edit(func(a *account.Account) {
				sample.ProdSite(a).AddEntry(node, untried).CreatedAt = account.At(sample.Now)
			})
			sc.sweepFor(time.Hour)
			sc.deleteEntry(pipeline, node)
			sc.sweepFor(time.Hour)
			sc.wantGuard("joinedType")
			sc.wantWrites()
		})
	}
}

func TestNodesThatAreOlderThanTheEntryProveNothing(t *testing.T) {
	sc := watched(t, namedUnseen(-time.Hour), replacing)
	sc.wantWrites(remove, create)
	sc.wantEntry(node, "EC2_LINUX", false)
}

func TestJoinedTypeIsNeverChangedWhenTheNodesChange(t *testing.T) {
	a := sample.Managed()
	for _, instance := range sample.Home(a).Instances {
		markJoined(instance, sample.Created.Add(time.Hour))
	}
	sc := watched(t, a, replacing)
	sc.Sim.Edit(func(a *account.Account) {
		sample.Home(a).Instances = nil
		sample.Web(a).AmiType = "WINDOWS_CORE_2022_x86_64"
	})
	sc.sweepFor(time.Hour)
	sc.wantFound("AccessEntryWrongType")
	sc.wantNoError()
	sc.wantGuard("joinedType")

	sc.deleteEntry(pipeline, node)
	sc.sweepFor(time.Hour)
	sc.wantGuard("joinedType")
	sc.wantWrites()
}

func TestNewerNodesThatDoNotJoinAreAnErrorAndTheTypeIsOnlyItsLead(t *testing.T) {
	a := namedUnseen(time.Hour)
	late := sample.Home(a).Instances[1]
	late.LaunchTime, late.Tags = account.At(sample.Now.Add(-time.Hour)), late.Tags[:len(late.Tags)-1]
	sc := watched(t, a, replacing)
	open, _ := sc.stored()
	for _, f := range open {
		isSymptom := f.Code == "JoinFailureUnexplained" && strings.Contains(f.Summary, "suspect: node role prod-node has an entry of type EC2")
		if isSymptom != (f.Severity == finding.Error) {
			t.Errorf("%s[%s]: %s", f.Severity, f.Code, f.Summary)
		}
	}
	if len(open) != 2 {
		t.Errorf("open: %+v", open)
	}
	sc.wantGuard("joinedType")
	sc.wantWrites()
}
