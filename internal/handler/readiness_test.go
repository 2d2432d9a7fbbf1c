package handler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// audited is a managed group whose nodes are tagged, in a cluster that keeps its logs and is not read.
func audited(t *testing.T, write func(site sample.Site, node *account.Instance)) *scene {
	t.Helper()
	a := sample.Managed()
	site := sample.ProdSite(a)
	site.KeepLogs(sample.Now.Add(-time.Hour), sample.Now.Add(4*time.Hour))
	for _, instance := range site.Region.Instances {
		markJoined(instance, sample.Created.Add(time.Hour))
		write(site, instance)
	}
	return watched(t, a)
}

func (sc *scene) wantOpenErrors(codes ...string) {
	sc.t.Helper()
	open, _ := sc.stored()
	var got []string
	for _, f := range open {
		if f.Severity == finding.Error {
			got = append(got, string(f.Code))
		}
	}
	if !slices.Equal(got, codes) {
		sc.t.Fatalf("open errors: %v, want %v", got, codes)
	}
}

func TestNodesThatFallSilentAreToldOnceAndClearedWhenTheyReturn(t *testing.T) {
	sc := audited(t, func(site sample.Site, node *account.Instance) {
		site.LogSilence(node, sample.Now.Add(10*time.Minute))
		site.LogReady(node, sample.Now.Add(3*time.Hour))
	})
	sc.sweepFor(30 * time.Minute)
	sc.wantOpenErrors("NodesNotReady")

	sc.sweepFor(2 * time.Hour) // long after the log's window has moved on
	sc.wantOpenErrors("NodesNotReady")

	sc.sweepFor(time.Hour)
	sc.wantTold("Opened", "Cleared")
}

func TestNodesThatAreSilentForARestartAreNoFault(t *testing.T) {
	sc := audited(t, func(site sample.Site, node *account.Instance) {
		site.LogSilence(node, sample.Now.Add(19*time.Minute))
		site.LogReady(node, sample.Now.Add(21*time.Minute))
	})
	sc.sweepFor(time.Hour)
	sc.wantTold()
}

func TestALogThatCannotBeReadClosesNoErrorAndOpensNone(t *testing.T) {
	sc := audited(t, func(site sample.Site, node *account.Instance) { site.LogSilence(node, sample.Now.Add(time.Hour)) })
	deny := func() { sc.Sim.Before(fakeaws.Fail("logs:FilterLogEvents", 2, fakeaws.ErrDenied)) }
	deny()
	sc.sweepFor(45 * time.Minute)
	sc.wantTold()

	sc.sweepFor(45 * time.Minute)
	deny()
	for range 4 {
		sc.sweepFor(15 * time.Minute)
		sc.wantOpenErrors("NodesNotReady")
	}
}

func TestATaggedNodeThatNeverTurnsReadyIsToldInTime(t *testing.T) {
	a, _ := withKarpenter()
	sample.ProdSite(a).KeepLogs(sample.Now.Add(-time.Hour), sample.Now.Add(time.Hour))
	for _, instance := range sample.Home(a).Instances {
		markJoined(instance, sample.Created.Add(time.Hour))
	}
	sc := watched(t, a)
	for range 3 {
		sc.launch(joins, func(site sample.Site, instance *account.Instance) {
			site.LogRegistration(instance, instance.LaunchTime.Add(time.Minute), 201, "")
		})
	}
	sc.tellLaunch()
	sc.wait(sc.Handler.Settings.Join() - time.Minute)
	sc.wantOpenErrors()
	sc.wait(2 * time.Minute)
	sc.wantOpenErrors("JoinFailureUnexplained")
}
