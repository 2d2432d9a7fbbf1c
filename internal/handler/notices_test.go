package handler_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
)

// opened lists the codes of the findings that the bus was told of, in order.
func (sc *scene) opened() (codes []string) {
	sc.t.Helper()
	for _, published := range sc.Sim.EventBridge.From(notify.Source) {
		var detail struct{ Finding struct{ Code string } }
		sc.must(json.Unmarshal(published.Detail, &detail))
		if published.DetailType == "Finding Opened" {
			codes = append(codes, detail.Finding.Code)
		}
	}
	return codes
}

func (sc *scene) wantOpened(want ...string) {
	sc.t.Helper()
	if got := sc.opened(); !slices.Equal(got, want) {
		sc.t.Errorf("opened %v, want %v", got, want)
	}
}

// withGroups is a watched cluster with so many node groups in all.
func withGroups(t *testing.T, groups int) *scene {
	t.Helper()
	a := sample.Managed()
	for i := range groups - 1 {
		sample.ProdSite(a).AddNodegroup(fmt.Sprint("group-", i), sample.AddNodeRole(a, fmt.Sprint("node-", i)))
	}
	return watched(t, a)
}

func failEveryGroup(a *account.Account) {
	for _, group := range sample.Prod(a).Nodegroups {
		sample.ProdSite(a).FailNodegroup(group)
	}
}

// breakEveryGroup gives each group an error of its own.
func breakEveryGroup(a *account.Account) {
	failEveryGroup(a)
	for _, group := range sample.Prod(a).Nodegroups {
		a.Role(account.LastSegment(group.NodeRole)).AssumeRolePolicyDocument = sample.Trust("eks.amazonaws.com")
	}
}

func TestEveryFailedGroupIsTold(t *testing.T) {
	for _, groups := range []int{30, notify.OutboxSize * 3 / 4} {
		sc := withGroups(t, groups)
		sc.Sim.Edit(breakEveryGroup)
		sc.sweep()
		sc.wait(time.Minute)
		events, messages := sc.Sim.EventBridge.From(notify.Source), sc.Sim.SNS.Published()
		if len(sc.opened()) != groups || len(events) != 2*groups || len(messages) != 1 {
			t.Fatalf("%d groups gave %d errors, %d events and %d messages", groups, len(sc.opened()), len(events), len(messages))
		}
		if text := messages[0].Message; !strings.Contains(text, fmt.Sprintf("and %d more\n", groups-1)) || strings.Count(text, "\nFix:") != 5 {
			t.Errorf("want all counted, and five in full:\n%s", text)
		}
	}
}

func TestTheRootCauseIsToldBeforeItsFiftyConsequences(t *testing.T) {
	sc := withGroups(t, 50)
	sc.Sim.Edit(func(a *account.Account) {
		failEveryGroup(a)
		sample.Home(a).NatGateways = nil
	})
	sc.sweep()
	if opened := sc.opened(); len(opened) == 0 || opened[0] != "RouteBlackholed" {
		t.Errorf("opened %v", opened)
	}
}

func TestABusThatIsDownLosesTheLeastGraveAndRaisesTheAlarms(t *testing.T) {
	const groups = notify.OutboxSize * 3 / 4
	sc := withGroups(t, groups)
	var log bytes.Buffer
	sc.Logs = &log
	mend := sc.Sim.Before(fakeaws.Fail("events:*", fakeaws.Always, fakeaws.ErrDenied))
	sc.Sim.Edit(breakEveryGroup)
	sc.sweep()
	const dropped = 2*groups - notify.OutboxSize
	for _, want := range []string{fmt.Sprint(`"NoticesDropped":`, dropped), fmt.Sprint(`"NoticesUndelivered":`, notify.OutboxSize)} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no metric says %s", want)
		}
	}
	if logged := strings.Count(log.String(), `"level":"ERROR","msg":"dropped a notice`); logged != dropped {
		t.Errorf("%d drops were logged, want %d", logged, dropped)
	}
	mend()
	sc.wait(time.Minute)
	if len(sc.opened()) != groups || len(sc.Sim.SNS.Published()) != 1 {
		t.Errorf("the bus got %d errors and the topic %d messages, want %d and 1", len(sc.opened()), len(sc.Sim.SNS.Published()), groups)
	}
}

func TestABusThatAlwaysRefusesOneNoticeRaisesTheAlarmAtEverySweep(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.Before(fakeaws.Fail("events:*", fakeaws.Always, fakeaws.ErrDenied))
	sc.deleteEntry(pipeline, node)
	sc.sweepFor(time.Hour)
	var log bytes.Buffer
	sc.Logs = &log
	sc.sweepFor(time.Hour)
	if raised := strings.Count(log.String(), `"NoticesUndelivered":3`); raised != 4 {
		t.Errorf("the metric was raised in %d of 4 sweeps", raised)
	}
}

func TestNoticesAboutADeletedClusterOutlastALongOutage(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.Edit(failEveryGroup)
	sc.sweep()
	mend := sc.Sim.Before(fakeaws.Fail("events:*", fakeaws.Always, fakeaws.ErrDenied))
	sc.Sim.Edit(func(a *account.Account) { sample.Home(a).Clusters = nil })
	sc.sweepFor(3 * time.Hour)
	mend()
	sc.sweepFor(15 * time.Minute)
	sc.wantTold("Opened", "Changed", "Cleared", "Changed")
	if known, err := sc.Handler.Store.Known(t.Context()); err != nil || len(known) > 0 {
		t.Errorf("known = %v, %v", known, err)
	}
}

func TestARefusedCallIsKeptUntilItsCauseCouldBeRead(t *testing.T) {
	a := sample.Managed()
	role := sample.AddNodeRole(a, "batch")
	role.AssumeRolePolicyDocument = sample.Trust("eks.amazonaws.com")
	refused := event.Hint{
		Name: event.CreateNodegroup, Nodegroup: "batch", Request: &event.Request{NodeRole: role.Arn},
		Failure: &event.Failure{Code: "InvalidParameterException", Message: "The provided nodeRole is invalid."},
	}
	for _, failing := range []string{"iam:GetRole", "eks:ListNodegroups", "eks:DescribeCluster"} {
		sc := watched(t, a)
		mend := sc.Sim.Before(fakeaws.Fail(failing, fakeaws.Always, fakeaws.ErrServer))
		sc.send(refused)
		sc.wait(45 * time.Second)
		mend()
		sc.wait(5 * time.Minute)
		if !slices.Contains(sc.opened(), "NodeRoleTrustInvalid") {
			t.Errorf("after %s failed, opened %v", failing, sc.opened())
		}
		if m, err := sc.Handler.Store.Peek(t.Context(), prod); err != nil || len(m.Pending) > 0 {
			t.Errorf("still pending: %+v (%v)", m.Pending, err)
		}
	}
}
