package handler_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/schedule"
	"github.com/nodemedic/nodemedic/internal/state"
)

// wantLast compares the latest message with parts of its text. A part that starts with ! must be absent.
func (sc *scene) wantLast(parts ...string) {
	sc.t.Helper()
	all := sc.Sim.SNS.Published()
	text := all[len(all)-1].Message
	for _, part := range append(parts, "!guard", "!the memory") {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			sc.t.Errorf("%q should be there: %t, in:\n%s", part, !absent, text)
		}
	}
}

func (sc *scene) pauseAll() {
	sc.t.Helper()
	sc.must(sc.Handler.Store.Pause(sc.t.Context(), state.Pause{By: "ana", At: sc.Sim.Now()}))
}

func (sc *scene) loseQueuedMessages() {
	sc.Sim.Advance(time.Minute)
	sc.Queue.Settle(sc.Queue.Receive(10), events.SQSEventResponse{})
}

func (sc *scene) breakRoute() {
	sc.t.Helper()
	sc.changeRoute("DeleteRoute", deleteRoute)
	sc.wait(time.Minute)
}

func (sc *scene) mendRoute() {
	sc.t.Helper()
	sc.changeRoute("CreateRoute", restoreRoute)
	sc.wait(time.Minute)
}

func (sc *scene) setIssues(issues ...account.Issue) {
	sc.t.Helper()
	sc.Sim.Edit(func(a *account.Account) { sample.Prod(a).Health.Issues = issues })
	sc.send(event.Hint{Name: "EKS Cluster Update Failed"})
	sc.wait(2 * time.Minute)
}

func settling(seconds int) func(*config.Settings) {
	return func(s *config.Settings) { s.SettleSeconds = seconds }
}

func TestARepairThatComesIsTheOnlyMessage(t *testing.T) {
	for name, c := range map[string]struct {
		settle  int
		trouble func(*scene)
		says    string
	}{
		"at once":                  {0, func(*scene) {}, "nodemedic undo"},
		"after the usual wait":     {20, func(*scene) {}, "nodemedic undo"},
		"after four minutes":       {240, func(*scene) {}, "nodemedic undo"},
		"its follow-up is lost":    {20, (*scene).loseQueuedMessages, "nodemedic undo"},
		"reads fail at first":      {20, func(sc *scene) { sc.failFor(25*time.Second, "eks:Describe*") }, "nodemedic undo"},
		"the write fails at first": {20, func(sc *scene) { sc.failFor(40*time.Second, "eks:CreateAccessEntry") }, "nodemedic undo"},
		"nothing confirms the write": {20, func(sc *scene) {
			mend := func() {}
			sc.Sim.After(func(call fakeaws.Call) error {
				if call.Action == create {
					mend = sc.Sim.Before(fakeaws.Fail("eks:*", fakeaws.Always, fakeaws.ErrServer))
				}
				return nil
			})
			sc.wait(25 * time.Second)
			mend()
		}, "nodemedic history"},
	} {
		t.Run(name, func(t *testing.T) {
			sc := watched(t, sample.Managed(), settling(c.settle))
			sc.deleteEntry(pipeline, node)
			sc.wait(0)
			c.trouble(sc)
			sc.sweepFor(30 * time.Minute)
			sc.wantMail("repaired AccessEntryMissing")
			sc.wantLast(c.says, "by "+pipeline, "!Fix:")
		})
	}
}

func (sc *scene) failFor(d time.Duration, calls string) {
	mend := sc.Sim.Before(fakeaws.Fail(calls, fakeaws.Always, fakeaws.ErrServer))
	sc.wait(d)
	mend()
}

func TestARepairThatDoesNotComeIsToldWithinAMinute(t *testing.T) {
	deny := func(calls string) func(*scene) {
		return func(sc *scene) { sc.Sim.Before(fakeaws.Fail(calls, fakeaws.Always, fakeaws.ErrDenied)) }
	}
	for name, c := range map[string]struct {
		settings func(*config.Settings)
		inWait   func(*scene)
		says     string
	}{
		"report mode":         {reporting, func(*scene) {}, "did not call CreateAccessEntry: the mode is report"},
		"a respected delete":  {respecting, func(*scene) {}, "did not call CreateAccessEntry: " + security},
		"a long wait":         {settling(600), func(*scene) {}, "plans to call CreateAccessEntry: waiting until"},
		"a pause in the wait": {settling(20), (*scene).pauseAll, "ana paused"},
		"a denied write":      {settling(20), deny("eks:CreateAccessEntry"), "CreateAccessEntry failed"},
		"denied reads":        {settling(20), deny("eks:*"), "AccessEntryMissing"},
	} {
		t.Run(name, func(t *testing.T) {
			sc := watched(t, sample.Managed(), c.settings)
			sc.deleteEntry(security, node)
			sc.wait(5 * time.Second)
			c.inWait(sc)
			sc.wait(55 * time.Second)
			sc.wantMail("opened AccessEntryMissing")
			sc.wantLast(c.says, "aws eks create-access-entry")
		})
	}
}

func TestALongWaitEndsWithTheRepairOrItsFailure(t *testing.T) {
	sc := watched(t, sample.Managed(), settling(600))
	sc.deleteEntry(pipeline, node)
	sc.failFor(12*time.Minute, "eks:CreateAccessEntry")
	sc.wantMail("opened AccessEntryMissing", "updated AccessEntryMissing")
	sc.wantLast("CreateAccessEntry failed")
	sc.sweepFor(30 * time.Minute)
	sc.wantMail("opened AccessEntryMissing", "updated AccessEntryMissing", "resolved AccessEntryMissing")
	sc.wantLast("nodemedic undo")
}

func TestAFirstGrantIsQuietUnlessInstancesFail(t *testing.T) {
	for _, failing := range []bool{false, true} {
		a := sample.Managed()
		sample.Prod(a).DeleteAccessEntry(node)
		want := []string{"repaired AccessEntryMissing"}
		if failing {
			failEveryGroup(a)
			want = []string{"opened AccessEntryMissing"}
		}
		sc := newScene(t, a)
		sc.sweep()
		if sc.wait(time.Minute); !failing {
			sc.wait(10 * time.Minute)
		}
		sc.wantMail(want...)
	}
}

func TestTheFlapLimitOpensAnIncident(t *testing.T) {
	sc := watched(t, sample.Managed())
	for range 4 {
		sc.deleteEntry(pipeline, node)
		sc.wait(3 * time.Minute)
	}
	sc.wantMail(append(slices.Repeat([]string{"repaired AccessEntryMissing"}, 3), "opened AccessEntryMissing")...)
	sc.wantLast("restored 3 times")
}

func TestAnOpenIncidentTellsOfWhatIsNew(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.breakRoute()
	sc.trust("eks.amazonaws.com")
	sc.wait(2 * time.Minute)
	sc.wantLast("Fault: error NodeRoleTrustInvalid", "Still open: error NoEgressRoute")
	sc.trust("ec2.amazonaws.com")
	sc.wait(2 * time.Minute)
	sc.deleteEntry(pipeline, node)
	sc.wait(2 * time.Minute)
	sc.wantLast("nodemedic undo", "Still open: error NoEgressRoute")
	sc.mendRoute()
	const both = "NoEgressRoute NodeRoleTrustInvalid"
	sc.wantMail("opened NoEgressRoute", "updated "+both, "repaired AccessEntryMissing", "resolved "+both)
}

func TestAnErrorOpensAndResolvesWhileAWarningStands(t *testing.T) {
	sc := watched(t, sample.Managed(), func(s *config.Settings) { s.NotifySeverity = "warning" })
	sc.setIssues(account.Issue{Code: "SomethingNew"})
	sc.breakRoute()
	sc.mendRoute()
	sc.wantLast("no error is left", "Still open: warning ClusterUnhealthy")
	sc.setIssues()
	var got []string
	for _, m := range sc.Sim.SNS.Published() {
		got = append(got, m.Attributes["status"].Value+" "+m.Attributes["severity"].Value)
	}
	if want := []string{"opened warning", "opened error", "resolved error", "resolved warning"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNodesThatStayOutAfterAFixKeepTheIncidentOpen(t *testing.T) {
	sc := karpenterScene(t)
	sc.launch()
	sc.tellLaunch()
	sc.breakRoute()
	sc.wait(10 * time.Minute)
	sc.mendRoute()
	sc.wantMail("opened NoEgressRoute")
	sc.wait(sc.Handler.Settings.Join())
	sc.wantMail("opened NoEgressRoute", "updated NoEgressRoute JoinFailureUnexplained")
}

func TestEveryWayToEndAnIncidentSaysWhy(t *testing.T) {
	for says, end := range map[string]func(*scene){
		"no error is left":       (*scene).mendRoute,
		"the cluster is deleted": func(sc *scene) { sc.editNetwork(func(r *account.Region) { r.Clusters = nil }) },
		"a tag or a setting":     func(sc *scene) { sc.tagMode("off") },
		"may still be there": func(sc *scene) {
			sc.Handler.Settings.Ignore = []config.Ignore{{Cluster: "*", Code: "NoEgressRoute"}}
		},
	} {
		sc := watched(t, sample.Managed())
		sc.breakRoute()
		end(sc)
		sc.sweepFor(time.Hour)
		sc.wantMail(openedAndResolved("NoEgressRoute")...)
		sc.wantLast(says)
	}
}

func (sc *scene) tagMode(mode string) {
	sc.Sim.Edit(func(a *account.Account) { sample.Prod(a).Tags = map[string]string{config.ModeTag: mode} })
}

func TestAClusterThatIsTaggedOffStaysQuietUntilItIsTaggedOn(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.breakRoute()
	sc.tagMode("off")
	sc.sweepFor(15 * time.Minute)
	mend := sc.Sim.Before(fakeaws.Fail("eks:DescribeCluster", fakeaws.Always, fakeaws.ErrServer)) // which hides the tag
	sc.sweepFor(30 * time.Minute)
	mend()
	sc.wantMail(openedAndResolved("NoEgressRoute")...)
	sc.tagMode("repair")
	sc.sweepFor(15 * time.Minute)
	sc.wantMail("opened NoEgressRoute", "resolved NoEgressRoute", "opened NoEgressRoute")
}

func TestTheIncidentOfAClusterThatWasNeverCreatedEnds(t *testing.T) {
	sc := newScene(t, sample.Empty())
	sc.send(event.Hint{
		Name: event.CreateCluster, Request: &event.Request{}, Failure: &event.Failure{Code: "InvalidParameterException", Message: "no"},
	})
	sc.sweepFor(45 * time.Minute)
	sc.wantMail("opened RequestRejected")
	sc.sweepFor(45 * time.Minute)
	sc.wantMail(openedAndResolved("RequestRejected")...)
	sc.wantLast("cannot see whether the cause is fixed")
	if known, err := sc.Handler.Store.Known(t.Context()); err != nil || len(known) > 0 {
		t.Errorf("known = %v, %v", known, err)
	}
}

func TestARefusalIsNewsAgainInTheNextClusterOfThatName(t *testing.T) {
	sc := watched(t, sample.Managed())
	setStatus := func(status string) {
		sc.Sim.Edit(func(a *account.Account) { sample.Prod(a).Status = status })
		sc.sweepFor(15 * time.Minute)
	}
	sc.refuseNodegroup()
	sc.wait(time.Minute)
	setStatus("DELETING")
	setStatus("ACTIVE")
	sc.wantMail(openedAndResolved("RequestRejected")...)
	sc.refuseNodegroup()
	sc.wait(time.Minute)
	sc.wantMail("opened RequestRejected", "resolved RequestRejected", "opened RequestRejected")
}

func TestTheLastPassOfAChainTellsAtOnce(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.editNetwork(deleteRoute)
	sc.send(event.Hint{Name: "EKS Addon Health Degraded", Hops: schedule.MaxHops - 1})
	sc.wantMail("opened NoEgressRoute")
}

func TestAChannelThatWasDownGetsEachMessageOnceAndInOrder(t *testing.T) {
	for _, calls := range []string{"sns:*", "events:*"} {
		sc := watched(t, sample.Managed())
		mend := sc.Sim.Before(fakeaws.Fail(calls, fakeaws.Always, fakeaws.ErrServer))
		sc.breakRoute()
		sc.sweepFor(time.Hour)
		sc.mendRoute()
		mend()
		sc.sweepFor(30 * time.Minute)
		sc.wantMail(openedAndResolved("NoEgressRoute")...)
		sc.wantTold("Opened", "Cleared")
	}
}

func TestAnUpgradeNeitherPagesAgainNorLeavesAnIncidentOpen(t *testing.T) {
	for file, want := range map[string][]string{
		"bus-was-down.json":   {"resolved NodeRoleUnverified"},
		"topic-was-down.json": openedAndResolved("NodeRoleUnverified"),
	} {
		a, karpenter := withKarpenter()
		sc := upgraded(t, file, a)
		sc.sweepFor(time.Hour)
		sc.wantMail(want[:len(want)-1]...)
		sc.createEntry(pipeline, karpenter, "EC2_LINUX")
		sc.sweepFor(time.Hour)
		sc.wantMail(want...)
	}

	a, _ := withKarpenter()
	sc := upgraded(t, "waiting-repair.json", a) // the release has sent the error
	sc.sweepFor(time.Hour)
	sc.wantMail("resolved AccessEntryMissing")
	sc.wantLast("nodemedic undo")
}

func TestRulesForTheReleasedSourceSeeNoIncident(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.breakRoute()
	sc.mendRoute()
	sc.wantTold("Opened", "Cleared")
	for _, e := range sc.Sim.EventBridge.From(notify.Source) {
		if strings.Contains(string(e.Detail), `"incident"`) {
			t.Errorf("%s changed: %s", e.DetailType, e.Detail)
		}
	}
}
