package handler_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/schedule"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

func (sc *scene) looks() int { return len(sc.Sim.Calls().To("eks:DescribeCluster")) }

// creating is a cluster whose group never settles, so that every pass asks for another.
func creating() *account.Account {
	a := sample.Managed()
	sample.Web(a).Status = "UPDATING"
	return a
}

func TestFollowUpsDoNotMultiplyWhenTheQueuesRepliesAreLost(t *testing.T) {
	for name, times := range map[string]int{"two replies": 2, "twenty replies": 20, "every reply": fakeaws.Always} {
		t.Run(name, func(t *testing.T) {
			sc := newScene(t, creating())
			sc.Sim.After(fakeaws.Fail("sqs:SendMessageBatch", times, fakeaws.ErrTimeout))
			sc.send(event.Hint{Name: event.Sweep})
			sc.wait(3 * time.Hour)
			// A message whose pass fails is delivered five times, which is all that may add to one chain.
			if most := 5 * len(timing.Backoff); sc.looks() > most || len(sc.Queue.Messages()) > 0 {
				t.Errorf("%d looks, want at most %d; %d messages are left", sc.looks(), most, len(sc.Queue.Messages()))
			}
		})
	}
}

func TestCopiesOfAFollowUpMakeOneLook(t *testing.T) {
	sc := newScene(t, creating())
	sc.Sim.After(fakeaws.Fail("sqs:SendMessageBatch", 2, fakeaws.ErrTimeout))
	sc.send(event.Hint{Name: event.Sweep})
	copies := len(sc.Queue.Messages())
	sc.Sim.ResetCalls()
	sc.wait(45 * time.Second)
	if copies != 3 || sc.looks() != 1 || len(sc.Queue.Messages()) != 1 {
		t.Errorf("%d copies made %d looks and left %d messages", copies, sc.looks(), len(sc.Queue.Messages()))
	}
}

func TestAChainGoesOnAfterTheQueueRefusedAFollowUp(t *testing.T) {
	sc := newScene(t, creating())
	sc.send(event.Hint{Name: event.Sweep})
	mend := sc.Sim.Before(fakeaws.Fail("sqs:*", fakeaws.Always, fakeaws.ErrServer))
	sc.wait(time.Minute)
	mend()
	sc.Sim.Edit(func(a *account.Account) { sample.ProdSite(a).FailNodegroup(sample.Web(a)) })
	sc.wait(5 * time.Minute)
	sc.wantOpened("JoinFailureUnexplained")
}

func TestAnEventThatMeetsAHeldLeaseIsNotCopiedAtEveryHop(t *testing.T) {
	sc := watched(t, sample.Managed())
	_, err := sc.Handler.Store.Acquire(t.Context(), prod, 10*time.Minute) // as after several crashes in a row
	sc.must(err)
	mend := sc.Sim.After(fakeaws.Fail("sqs:SendMessageBatch", fakeaws.Always, fakeaws.ErrTimeout))
	sc.deleteEntry(pipeline, node)
	sc.wait(9 * time.Minute)
	if queued := len(sc.Queue.Messages()); queued > 1+schedule.MaxHops {
		t.Errorf("one event has become %d messages", queued)
	}
	mend()
	sc.wait(5 * time.Minute)
	sc.wantWrites(create)
}

func TestARefusalThatStandsStartsNoNewChainAtEachSweep(t *testing.T) {
	invalid := &fakeaws.APIError{Status: http.StatusBadRequest, Code: "InvalidParameterException"}
	for action, refusal := range map[string]error{"eks:CreateAccessEntry": invalid, "events:PutEvents": fakeaws.ErrDenied} {
		t.Run(action, func(t *testing.T) {
			sc := watched(t, sample.Managed())
			mend := sc.Sim.Before(fakeaws.Fail(action, fakeaws.Always, refusal))
			sc.deleteEntry(pipeline, node)
			sc.sweepFor(time.Hour)
			sc.Sim.ResetCalls()
			sc.sweepFor(2 * time.Hour)
			channels := map[string]int{"eks:CreateAccessEntry": 1, "events:PutEvents": 2}[action] // findings and incidents
			if tries := len(sc.Sim.Calls().To(action)); sc.looks() != 8 || tries != 8*channels {
				t.Errorf("8 sweeps made %d looks and %d tries", sc.looks(), tries)
			}
			mend()
			sc.sweepFor(15 * time.Minute)
			sc.wantEntry(node, "EC2_LINUX", false)
			if told := sc.Sim.EventBridge.From(notify.Source); told[len(told)-1].DetailType != "Finding Repaired" {
				t.Errorf("published %+v", told)
			}
		})
	}
}

func TestAFreshDeleteStartsItsOwnChain(t *testing.T) {
	for name, beside := range map[string]event.Hint{
		"another cluster's message": {Cluster: "other", Name: event.Sweep},
		"its cluster's follow-up":   {Cluster: prod.Cluster, Name: event.FollowUp},
	} {
		t.Run(name, func(t *testing.T) {
			sc := watched(t, sample.Managed())
			sc.BatchSize = 10
			beside.Subject, beside.Time, beside.Hops = event.OneCluster, sc.Sim.Now(), schedule.MaxHops
			sc.deleteEntry(pipeline, node)
			sc.must(sc.Deliver(t.Context(), append(sc.take(), event.Encode(beside))...))
			sc.wait(20 * time.Second)
			sc.wantWrites(create)
		})
	}
}

func TestAFreshDeleteDoesNotCountOnAFollowUpAtTheEndOfItsChain(t *testing.T) {
	sc := watched(t, sample.Managed())
	now := sc.Sim.Now()
	sc.rewrite(func(m *state.Cluster) {
		m.LookAsked, m.NextLook, m.LookHops = now, now.Add(5*time.Second), schedule.MaxHops
	})
	last := event.Hint{Subject: event.OneCluster, Name: event.FollowUp, Time: now, Cluster: prod.Cluster, Hops: schedule.MaxHops}
	sc.Queue.Send(string(event.Encode(last)), 5*time.Second)
	sc.deleteEntry(pipeline, node)
	sc.wait(20 * time.Second)
	sc.wantWrites(create)
}

func TestAStormDoesNotDelayARepair(t *testing.T) {
	slowly(t, sample.Managed(), 20, func(sc *slowScene) {
		sc.running.Go(func() {
			for range 300 {
				sc.queue(event.Hint{Name: "EKS Addon Health Degraded"})
				time.Sleep(200 * time.Millisecond)
			}
		})
		sc.pass(15 * time.Second)
		sc.wantRestoredWithin(node, 3*time.Second)
	})
}

func TestARemovalThatReadsLagIsFollowedUpBesideAnotherRolesWait(t *testing.T) {
	a, karpenter := withKarpenter()
	sample.Prod(a).DeleteAccessEntry(node) // its first grant waits ten minutes
	sc := watched(t, a)
	sc.Sim.SetReadLag(3 * time.Second)
	sc.rewrite(func(m *state.Cluster) { m.LastFull = sc.Sim.Now().Add(time.Hour) }) // no full look helps
	sc.deleteEntry(pipeline, karpenter)
	sc.wait(time.Minute)
	sc.wantEntry(karpenter, "EC2_LINUX", false)
}
