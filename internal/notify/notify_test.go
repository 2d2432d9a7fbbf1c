package notify_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

type rig struct {
	*fakeaws.Sim
	*notify.Publisher
	t   *testing.T
	log bytes.Buffer
}

// newRig has the default settings but for those that are set in changes.
func newRig(t *testing.T, changes config.Settings) *rig {
	settings := config.Default()
	settings.NotifyFormat = cmp.Or(changes.NotifyFormat, settings.NotifyFormat)
	settings.EventBus = cmp.Or(changes.EventBus, settings.EventBus)
	r := &rig{Sim: fakeaws.New(sample.Empty()), t: t}
	r.Publisher = notify.New(r.Config(sample.Region), settings, r.SNS.CreateTopic(sample.Region, "alerts"), slog.New(slog.NewTextHandler(&r.log, nil)))
	return r
}

func (r *rig) send(notices ...state.Notice) {
	r.t.Helper()
	if unsent := r.Publish(r.t.Context(), notices); len(unsent) > 0 {
		r.t.Fatalf("%d unsent: %s", len(unsent), &r.log)
	}
}

func (r *rig) wantSent(events, messages int) {
	r.t.Helper()
	if e, m := len(r.EventBridge.Published()), len(r.SNS.Published()); e != events || m != messages {
		r.t.Fatalf("sent %d events and %d messages, want %d and %d", e, m, events, messages)
	}
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

func opened() state.Notice {
	return state.Notice{
		ID: "20260601-120000-4k2m9a", Kind: state.FindingOpened, At: sample.Now,
		Account: sample.AccountID, Region: sample.Region, Cluster: sample.ClusterName, ClusterARN: sample.ClusterARN,
		Finding: &finding.Finding{
			Code: "AccessEntryMissing", Severity: finding.Error, Resource: sample.NodeRoleARN,
			Summary: "the node role prod-node has no access entry", Evidence: []string{"node group web uses it"}, Affects: []string{"web"},
			ChangedBy: &finding.Change{Call: "DeleteAccessEntry", By: sample.AdminRoleARN, At: sample.Now.Add(-3 * time.Second)},
			Fix: finding.Advise("create the entry").Run("aws", "eks", "create-access-entry", "--region", sample.Region,
				"--cluster-name", sample.ClusterName, "--principal-arn", sample.NodeRoleARN, "--type", "EC2_LINUX"),
		},
		Actions: []result.Action{{
			Kind: result.CreateEntry, PrincipalARN: sample.NodeRoleARN, Type: "EC2_LINUX", Status: result.Planned,
			Guard: "wait", Reason: "its owner may be replacing it", NotBefore: sample.Now.Add(20 * time.Second),
		}},
	}
}

func repaired() state.Notice {
	n := opened()
	n.ID, n.Kind, n.At = "20260601-120020-4k2m9c", state.FindingRepaired, sample.Now.Add(20*time.Second)
	n.Actions = []result.Action{{
		Kind: result.CreateEntry, PrincipalARN: sample.NodeRoleARN, Type: "EC2_LINUX", Status: result.Applied, Verified: true,
		Reason: "node group web uses the role", ID: "20260601-120020-4k2m9b",
		Terraform: finding.Fix{}.Declare(finding.Import(finding.Resource("aws_eks_access_entry", "prod-node"), "prod:"+sample.NodeRoleARN)).Terraform,
	}}
	return n
}

// asIncident is the message for people that tells of one finding's notice.
func asIncident(n state.Notice) state.Notice {
	faults := []state.Fault{{Finding: *n.Finding, Actions: n.Actions}}
	n.Message = &state.Message{Incident: state.Incident{
		Key: "nodemedic/111122223333/eu-west-1/prod/20260601T120000Z", Since: sample.Now, Cause: *n.Finding, Codes: []finding.Code{n.Finding.Code},
	}}
	if n.Kind == state.FindingRepaired {
		n.Kind, n.Message.Repaired, n.Message.Ending = state.IncidentResolved, faults, state.FaultsGone
	} else {
		n.Kind, n.Message.New, n.Message.NewCount = state.IncidentOpened, faults, 1
	}
	n.Finding, n.Actions = nil, nil
	return n
}

func groupFailed() state.Notice {
	n := opened()
	n.Kind, n.Finding, n.Actions = state.NodegroupChanged, nil, nil
	n.Nodegroup = &state.NodegroupStatus{
		Name: "web", Status: "CREATE_FAILED", Previous: "CREATING", Issues: []string{"NodeCreationFailure: Instances failed to join the kubernetes cluster"},
	}
	return n
}

func TestSeverityDecidesOnlyWhatPeopleHear(t *testing.T) {
	for least, codes := range map[string]string{
		"error": `["error"]`, "warning": `["error","warning"]`, "unknown": `["error","warning","unknown"]`, "info": `["error","warning","unknown"]`,
	} {
		r, stored := newRig(t, config.Settings{}), &state.Cluster{}
		report := notify.Report{Snapshot: &snapshot.Snapshot{Name: sample.ClusterName, Now: sample.Now}, LastPass: true}
		for _, severity := range []finding.Severity{finding.Info, finding.Unknown, finding.Warning, finding.Error} {
			report.Findings = append(report.Findings, finding.Finding{Code: finding.Code(severity), Severity: severity})
		}
		notify.Tracker{State: stored, Settings: config.Settings{NotifySeverity: least}, Now: sample.Now, Log: r.Log}.Track(report)
		r.send(stored.Outbox...)
		r.wantSent(4, 1)
		if got := r.SNS.Published()[0].Attributes["code"].Value; got != codes {
			t.Errorf("at %s people hear of %s, want %s", least, got, codes)
		}
	}
}

func TestTheSubjectAlwaysNamesTheAccount(t *testing.T) {
	r, n := newRig(t, config.Settings{}), repaired()
	n.Cluster, n.Region, n.Finding.Code = strings.Repeat("c", 100), "ap-southeast-7", "ClusterRoleLacksAutoModePermissions"
	r.send(asIncident(n))
	m := r.SNS.Published()[0]
	if !strings.Contains(m.Subject, "(111122223333, ap-southeast-7)") {
		t.Errorf("subject %q", m.Subject)
	}
	want := map[string]messaging.Attribute{"code": {DataType: "String.Array", Value: `["ClusterRoleLacksAutoModePermissions"]`}}
	for name, value := range map[string]string{
		"account": sample.AccountID, "region": n.Region, "cluster": n.Cluster, "severity": "error", "status": "resolved",
		"key": asIncident(n).Message.Incident.Key,
	} {
		want[name] = messaging.Attribute{DataType: "String", Value: value}
	}
	if !maps.Equal(m.Attributes, want) {
		t.Errorf("attributes %v, want %v", m.Attributes, want)
	}
}

func TestNoTopicAndNoNotices(t *testing.T) {
	r := newRig(t, config.Settings{})
	if r.send(); len(r.Calls()) > 0 {
		t.Errorf("calls for nothing:\n%s", r.Calls())
	}
	r.Publisher = notify.New(r.Config(sample.Region), config.Default(), "", nil)
	r.send(opened(), state.Notice{Kind: "of a later release"})
	r.wantSent(1, 0)
}

func TestRetryRepeatsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		fail             func(*rig) (mend func())
		unsent           []string
		events, messages int
	}{
		"the topic is down": {func(r *rig) func() { return r.Before(fakeaws.Fail("sns:*", fakeaws.Always, fakeaws.ErrServer)) }, []string{"0", "1", "2"}, 3, 0},
		"the bus is denied": {func(r *rig) func() { return r.Before(fakeaws.Fail("events:*", fakeaws.Always, fakeaws.ErrDenied)) }, []string{"0", "1", "2"}, 0, 3},
		"later events about an incident wait for one that failed": {
			func(r *rig) func() { r.EventBridge.FailEntries("", "InternalFailure"); return func() {} }, []string{"1", "2"}, 1, 3},
		"later messages wait for an earlier one": {
			func(r *rig) func() { return r.Before(fakeaws.Fail("sns:*", 2, fakeaws.ErrThrottled)) }, []string{"0", "1", "2"}, 3, 0},
		"a refused message blocks no other": {
			func(r *rig) func() {
				return r.Before(fakeaws.Fail("sns:*", 1, &fakeaws.APIError{Status: 400, Code: "InvalidParameter"}))
			}, []string{"0"}, 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, config.Settings{})
			notices := []state.Notice{asIncident(opened()), asIncident(repaired()), asIncident(opened())}
			for i := range notices {
				notices[i].ID = fmt.Sprint(i)
			}
			mend := test.fail(r)
			unsent := r.Publish(t.Context(), notices)
			r.wantSent(test.events, test.messages)
			if !slices.EqualFunc(unsent, test.unsent, func(n state.Notice, id string) bool { return n.ID == id }) || notices[0].SentTo != nil {
				t.Fatalf("unsent %+v, and the input has SentTo %v", unsent, notices[0].SentTo)
			}
			if !strings.Contains(r.log.String(), "notice="+test.unsent[0]) {
				t.Errorf("log: %s", &r.log)
			}
			mend()
			r.send(unsent...)
			r.wantSent(3, 3)
		})
	}
}

func TestEndedContextKeepsEverything(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := newRig(t, config.Settings{})
	if unsent := r.Publish(ctx, []state.Notice{opened(), groupFailed()}); len(unsent) != 2 {
		t.Errorf("unsent: %+v", unsent)
	}
	r.wantSent(0, 0)
}

func TestBusElsewhere(t *testing.T) {
	const central = "arn:aws:events:us-east-2:444455556666:event-bus/central"
	for bus, want := range map[string]string{central: central, "own": "arn:aws:events:eu-west-1:111122223333:event-bus/own"} {
		r := newRig(t, config.Settings{EventBus: bus})
		r.send(opened())
		if got := r.EventBridge.Published()[0].Bus; got != want {
			t.Errorf("went to %s, want %s", got, want)
		}
	}
}

func TestManyNoticesAreBatchedInOrder(t *testing.T) {
	r := newRig(t, config.Settings{})
	var notices []state.Notice
	for i := range 25 {
		notices = append(notices, groupFailed())
		notices[i].ID, notices[i].Nodegroup.Name = fmt.Sprint(i), fmt.Sprint("group-", i)
	}
	r.send(notices...)
	r.wantSent(25, 0)
	for i, event := range r.EventBridge.Published() {
		if id := decode[struct{ ID string }](t, event.Detail).ID; id != fmt.Sprint(i) {
			t.Errorf("event %d has the ID %s", i, id)
		}
	}
	if len(r.Calls()) != 3 {
		t.Errorf("want 3 calls, got:\n%s", r.Calls())
	}
}

func TestConsoleLinkFollowsThePartition(t *testing.T) {
	for _, test := range []struct{ region, clusterARN, want string }{
		{"cn-north-1", "arn:aws-cn:eks:::cluster/prod", "https://console.amazonaws.cn/eks/home?region=cn-north-1#/clusters/prod"},
		{"us-gov-west-1", "", "https://console.amazonaws-us-gov.com/eks/home?region=us-gov-west-1#/clusters"},
		{"eusc-de-east-1", "", "https://console.amazonaws-eusc.eu/eks/home?region=eusc-de-east-1#/clusters"},
		{"us-iso-east-1", "", ""},
		{"xx-new-1", "arn:aws-new:eks:::cluster/prod", ""},
	} {
		r, n := newRig(t, config.Settings{}), opened()
		n.Region, n.ClusterARN = test.region, test.clusterARN
		r.send(asIncident(n))
		got := decode[struct{ ConsoleURL string }](t, r.EventBridge.Published()[0].Detail).ConsoleURL
		if got != test.want || strings.Contains(r.SNS.Published()[0].Message, "Console: "+test.want) != (test.want != "") {
			t.Errorf("%s: link %q, want %q, and the same in:\n%s", test.region, got, test.want, r.SNS.Published()[0].Message)
		}
	}
}
