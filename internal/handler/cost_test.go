package handler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// These tests count calls, not time.

func TestFullDiagnosisOfTenGroupsReadsNothingTwice(t *testing.T) {
	a := sample.Managed()
	site := sample.ProdSite(a)
	for i := range 9 {
		group := site.AddNodegroup(fmt.Sprint("group-", i), sample.AddNodeRole(a, fmt.Sprint("node-", i)))
		if i%2 == 0 {
			site.UseLaunchTemplate(group, account.LaunchTemplateData{ImageId: sample.ImageID, UserData: sample.UserData(site.NodeConfig())})
		}
	}
	sc := newScene(t, a)
	result, err := sc.Handler.Inspect(t.Context(), aboutProd)
	sc.must(err)
	calls := sc.Sim.Calls()
	if len(result.Findings) > 0 || len(calls.DuplicateReads()) > 0 {
		t.Errorf("findings %+v, read twice: %v\n%v", result.Findings, calls.DuplicateReads(), calls)
	}
}

func TestSettledRepairReadsOneRoleAndNoNetwork(t *testing.T) {
	for name, build := range map[string]func() *account.Account{"named by EKS": sample.AutoMode, "remembered": customAutoMode} {
		t.Run(name, func(t *testing.T) {
			a := build()
			sample.ProdSite(a).AddNodegroup("web", sample.AddNodeRole(a, "web-node"))
			sc := watched(t, a)
			sc.deleteEntry(pipeline, node)
			sc.wait(19 * time.Second)
			sc.Sim.ResetCalls()
			sc.wait(time.Second)
			calls := sc.Sim.Calls()
			calls = calls[:1+slices.IndexFunc(calls, func(c fakeaws.Call) bool { return c.Action == associate })]
			if len(calls) == 0 || len(calls.To("ec2:DescribeSubnets", "iam:Simulate*")) > 0 || len(calls.To("iam:GetRole")) != 1 {
				t.Errorf("calls:\n%v", calls)
			}
		})
	}
}

func TestStormOfEventsTakesFewPasses(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.ResetCalls()
	for range 1000 {
		sc.send(event.Hint{Name: "EKS Addon Health Degraded"})
		sc.wait(59 * time.Millisecond)
	}
	sc.wait(10 * time.Minute)
	if passes := len(sc.Sim.Calls().To("eks:DescribeCluster")); passes > 5 {
		t.Errorf("%d passes", passes)
	}
}

func TestIAMChangesWakeOnlyTheClustersThatUseTheRole(t *testing.T) {
	a := sample.Managed()
	sample.AddCluster(a, "staging").AddNodegroup("web", sample.AddNodeRole(a, "staging-node"))
	sc := watched(t, a)
	sc.wait(15 * time.Minute)
	sc.Sim.ResetCalls()
	sc.send(event.Hint{Subject: event.RoleUsers, Name: "DeleteRole", Role: "unrelated"})
	sc.wait(time.Minute)
	if calls := sc.Sim.Calls().To("eks:*"); len(calls) > 0 {
		t.Fatalf("an unrelated change cost %v", calls)
	}

	for _, policy := range []string{"AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"} {
		sc.Sim.Edit(func(a *account.Account) { sample.NodeRole(a).Detach(policy) })
		sc.send(event.Hint{Subject: event.RoleUsers, Name: "DetachRolePolicy", Role: "Prod-Node"})
		sc.wait(3 * time.Second)
	}
	sc.wait(5 * time.Minute)
	// The second is the one before people are told.
	if passes := sc.Sim.Calls().To("eks:DescribeCluster"); len(passes) != 2 || passes[0].Resource != prod.Cluster || passes[1].Resource != prod.Cluster {
		t.Errorf("passes: %v", passes)
	}
	if len(sc.Sim.EventBridge.Published()) == 0 {
		t.Error("the bare role was not reported")
	}
}

func TestSweepSpreadsClustersAndOneBadRegionHoldsBackNone(t *testing.T) {
	a := sample.Managed()
	sample.AddClusterIn(a, "us-west-2", "far")
	sample.AddClusterIn(a, "ap-south-1", "denied").Region.Denied = true
	sample.AddClusterIn(a, "sa-east-1", "down")
	sc := newScene(t, a)
	sc.Sim.Before(func(call fakeaws.Call) error {
		if call.Region == "sa-east-1" {
			return fakeaws.ErrServer
		}
		return nil
	})
	sc.sweep()
	sc.wait(15 * time.Minute)
	passes := sc.Sim.Calls().To("eks:DescribeCluster")
	if len(passes) != 2 || passes[1].Time.Sub(passes[0].Time) != 450*time.Second {
		t.Errorf("passes: %v", passes)
	}
	sweep, err := sc.Handler.Store.LastSweep(t.Context())
	if err != nil || sweep.Clusters != 2 || !slices.Equal(sweep.FailedRegions, []string{"sa-east-1"}) {
		t.Errorf("sweep = %+v, %v", sweep, err)
	}
}

func TestCloudTrailIsNotAskedAboutAClusterThatIsTaggedOff(t *testing.T) {
	for tag, asks := range map[string]bool{"off": false, "report": true} {
		a := sample.Managed()
		sample.Prod(a).Tags = map[string]string{config.ModeTag: tag}
		sample.Prod(a).DeleteAccessEntry(node)
		sc := newScene(t, a)
		sc.sweepFor(15 * time.Minute)
		if lookups := sc.Sim.Calls().To("cloudtrail:LookupEvents"); len(lookups) > 0 != asks {
			t.Errorf("tagged %s:\n%v", tag, lookups)
		}
	}
}
