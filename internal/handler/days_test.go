package handler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// This file holds what on-call hears on ten ordinary days and in ten incidents. All are synthetic.

// day is a scene in which the sweep keeps its schedule.
type day struct {
	*scene
	nextSweep time.Time
	// twice has each event of EKS's and each sweep arrive two times.
	twice bool
}

// pass lets time pass.
func (d *day) pass(span time.Duration) {
	d.t.Helper()
	if d.twice {
		d.undelivered = slices.Repeat(d.take(), 2)
	}
	end := d.Sim.Now().Add(span)
	for ; !d.nextSweep.After(end); d.nextSweep = d.nextSweep.Add(d.Handler.Settings.Sweep()) {
		d.wait(max(0, d.nextSweep.Sub(d.Sim.Now())))
		if d.sweep(); d.twice {
			d.sweep()
		}
	}
	d.wait(max(0, end.Sub(d.Sim.Now())))
}

func (sc *scene) changeRoute(call string, change func(*account.Region)) {
	sc.t.Helper()
	sc.editNetwork(change)
	sc.callEC2(call, ownTable)
}

func (sc *scene) changeRole(call string, change func(*account.Role)) {
	sc.t.Helper()
	sc.Sim.Edit(func(a *account.Account) { change(sample.NodeRole(a)) })
	sc.send(event.Hint{Subject: event.RoleUsers, Name: call, Role: sample.NodeRoleName, Caller: pipeline})
}

func (sc *scene) trust(service string) {
	sc.t.Helper()
	sc.changeRole("UpdateAssumeRolePolicy", func(r *account.Role) { r.AssumeRolePolicyDocument = sample.Trust(service) })
}

// detachPolicies returns what attaches them again.
func (sc *scene) detachPolicies() (attach func()) {
	sc.t.Helper()
	held := sample.NodeRole(sc.Sim.Account()).AttachedManagedPolicies
	sc.changeRole("DetachRolePolicy", func(r *account.Role) { r.AttachedManagedPolicies = nil })
	return func() { sc.changeRole("AttachRolePolicy", func(r *account.Role) { r.AttachedManagedPolicies = held }) }
}

// join has an instance that was launched earlier register.
func (sc *scene) join(id string) {
	sc.Sim.Edit(func(a *account.Account) { joins(sample.ProdSite(a), sample.Home(a).Instance(id)) })
}

func (sc *scene) deleteCluster() {
	sc.t.Helper()
	_, err := sc.as(pipeline).DeleteCluster(sc.t.Context(), &eks.DeleteClusterInput{Name: &prod.Cluster})
	sc.must(err)
}

func (sc *scene) refuseNodegroup() {
	sc.t.Helper()
	sc.send(event.Hint{
		Name: event.CreateNodegroup, Nodegroup: "batch", Request: &event.Request{NodeRole: node},
		Failure: &event.Failure{Code: "InvalidParameterException", Message: "a text that nobody has seen"},
	})
}

// mail is the topic's messages, each as its status and the codes that it is routed by.
func (sc *scene) mail() (mail []string) {
	for _, m := range sc.Sim.SNS.Published() {
		codes := strings.NewReplacer(`["`, "", `"]`, "", `","`, " ").Replace(m.Attributes["code"].Value)
		mail = append(mail, m.Attributes["status"].Value+" "+codes)
	}
	return mail
}

// wantMail also holds the incidents on the bus to be the topic's, and each message to bear its incident's key.
func (sc *scene) wantMail(want ...string) {
	sc.t.Helper()
	messages := sc.Sim.SNS.Published()
	if got := sc.mail(); !slices.Equal(got, want) {
		for _, m := range messages {
			sc.t.Log(m.Message)
		}
		sc.t.Fatalf("the topic got %q, want %q", got, want)
	}
	if events := sc.Sim.EventBridge.From(notify.IncidentSource); len(events) != len(messages) {
		sc.t.Errorf("%d incident events for %d messages", len(events), len(messages))
	}
	var open string
	resolved := map[string]bool{}
	for _, m := range messages {
		status, key := m.Attributes["status"].Value, m.Attributes["key"].Value
		if open != "" && (key == open) == (status == "repaired") {
			sc.t.Errorf("%q has the key %s while %s is open", m.Subject, key, open)
		}
		if resolved[key] {
			sc.t.Errorf("%q has the key of an earlier incident, whose late end would close it", m.Subject)
		}
		resolved[key] = status == "resolved"
		if status != "repaired" {
			open = map[string]string{"opened": key, "updated": key}[status]
		}
	}
}

func karpenterAccount() *account.Account {
	a, _ := withKarpenter()
	return a
}

func reporting(s *config.Settings) { s.Mode = config.Report }

type story struct {
	name     string
	account  func() *account.Account
	settings func(*config.Settings)
	happens  func(*day)
	// want is each message's status and codes.
	want []string
}

// replay plays a story with a sweep at each of several moments of it, and then the rest of the day.
func (s story) replay(t *testing.T) {
	for i, firstSweep := range []time.Duration{4 * time.Minute, 2 * time.Second, 25 * time.Second} {
		t.Run(fmt.Sprint(s.name, "/swept after ", firstSweep), func(t *testing.T) {
			t.Parallel()
			sc := watched(t, s.account(), func(settings *config.Settings) {
				if s.settings != nil {
					s.settings(settings)
				}
			})
			d := &day{scene: sc, nextSweep: sc.Sim.Now().Add(firstSweep), twice: i%2 == 1}
			s.happens(d)
			d.pass(80 * time.Minute)
			d.nextSweep = d.Sim.Now().Add(timing.RoutineInterval) // on to the daily diagnosis
			d.pass(timing.RoutineInterval + 20*time.Minute)
			d.wantMail(s.want...)
			if dead := d.DeadLetters.Messages(); len(dead) > 0 {
				t.Errorf("dead letters: %+v", dead)
			}
		})
	}
}

var ordinaryDays = []story{
	{name: "a scale-out", account: karpenterAccount, happens: func(d *day) {
		for range 3 {
			var ids []string
			for range 10 {
				ids = append(ids, d.launch())
				d.tellLaunch()
			}
			d.pass(90 * time.Second)
			for _, id := range ids[1:] {
				d.join(id)
			}
			d.pass(4 * time.Minute)
			d.join(ids[0]) // a slow one
		}
	}},
	{name: "a rolling update", account: sample.Managed, happens: func(d *day) {
		setStatus := func(status string) { d.Sim.Edit(func(a *account.Account) { sample.Web(a).Status = status }) }
		setStatus("UPDATING")
		d.send(event.Hint{Name: "UpdateNodegroupVersion", Nodegroup: "web"})
		for i, old := range sample.Home(d.Sim.Account()).Instances {
			now := account.At(d.Sim.Now())
			var id string
			d.Sim.Edit(func(a *account.Account) {
				site := sample.ProdSite(a)
				instance := site.AddInstance(old.SubnetId, &account.InstanceProfile{Arn: old.IamInstanceProfile.Arn}, old.Tags)
				instance.LaunchTime, id = now, instance.InstanceId
				group := site.ScalingGroup(sample.Web(a))
				member := group.Instances[i]
				member.InstanceId = id
				group.Instances = append(group.Instances, member)
			})
			d.tellLaunch()
			d.pass(2 * time.Minute)
			joined := d.Sim.Now()
			d.Sim.Edit(func(a *account.Account) { markJoined(sample.Home(a).Instance(id), joined) })
			d.pass(4 * time.Minute)
			d.terminate(old.InstanceId)
		}
		d.Sim.Edit(func(a *account.Account) {
			group := sample.ProdSite(a).ScalingGroup(sample.Web(a))
			group.Instances = group.Instances[2:]
		})
		setStatus("ACTIVE")
		d.send(event.Hint{Name: "EKS Managed Update Succeeded"})
	}},
	{name: "a cluster is created, and gets its node entry some minutes later", account: func() *account.Account {
		a := customAutoMode()
		sample.Home(a).Clusters, sample.Home(a).Instances = nil, nil
		return a
	}, settings: declared, happens: func(d *day) {
		on := new(true)
		_, err := d.as(pipeline).CreateCluster(d.t.Context(), &eks.CreateClusterInput{
			Name: &prod.Cluster, RoleArn: new(sample.ClusterRoleARN),
			ResourcesVpcConfig:      &types.VpcConfigRequest{SubnetIds: []string{sample.PrivateSubnetA, sample.PrivateSubnetB}},
			AccessConfig:            &types.CreateAccessConfigRequest{AuthenticationMode: types.AuthenticationModeApi},
			ComputeConfig:           &types.ComputeConfigRequest{Enabled: on},
			StorageConfig:           &types.StorageConfigRequest{BlockStorage: &types.BlockStorage{Enabled: on}},
			KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{ElasticLoadBalancing: &types.ElasticLoadBalancing{Enabled: on}},
		})
		d.must(err)
		d.pass(fakeaws.Transition + 4*time.Minute)
		d.createEntry(pipeline, node, "EC2")
		d.pass(2 * time.Second)
		d.associate(pipeline)
	}},
	{name: "a cluster is torn down", account: sample.Managed, happens: func(d *day) {
		_, err := d.as(pipeline).DeleteNodegroup(d.t.Context(), &eks.DeleteNodegroupInput{ClusterName: &prod.Cluster, NodegroupName: new("web")})
		d.must(err)
		d.changeRoute("DeleteRoute", deleteRoute) // nothing in Terraform depends on a route, so it goes first
		d.pass(fakeaws.Transition + 5*time.Second)
		d.detachPolicies()
		d.deleteEntry(pipeline, node)
		d.pass(3 * time.Second)
		d.deleteCluster()
	}},
	{name: "Terraform replaces an entry and its policy", account: sample.AutoMode, happens: replaceEntry},
	{name: "Terraform replaces them in report mode", account: sample.AutoMode, settings: reporting, happens: replaceEntry},
	{name: "Terraform replaces a route and a role's policy", account: sample.Managed, happens: func(d *day) {
		d.changeRoute("DeleteRoute", deleteRoute)
		attach := d.detachPolicies()
		d.pass(12 * time.Second)
		d.changeRoute("CreateRoute", restoreRoute)
		d.pass(15 * time.Second)
		attach()
	}},
	{name: "Spot takes instances, some before they join", account: karpenterAccount, happens: func(d *day) {
		for i := range 12 {
			id := d.launch(func(_ sample.Site, instance *account.Instance) { instance.InstanceLifecycle = "spot" })
			d.tellLaunch()
			if d.pass(time.Minute); i%4 == 3 {
				d.join(id)
			}
			d.pass(150 * time.Second)
			d.terminate(id)
			d.Sim.Edit(func(a *account.Account) {
				sample.Home(a).Instance(id).StateReason.Code = "Server.SpotInstanceTermination"
			})
		}
	}},
	{name: "AWS throttles one service after another", account: karpenterAccount, happens: func(d *day) {
		for _, calls := range []string{"ec2:*", "iam:*", "eks:Describe*", "eks:List*", "autoscaling:*"} {
			mend := d.Sim.Before(fakeaws.Fail(calls, fakeaws.Always, fakeaws.ErrThrottled))
			d.launch(joins)
			d.tellLaunch()
			d.send(event.Hint{Name: "EKS Addon Health Degraded"})
			d.pass(16 * time.Minute)
			mend()
		}
	}},
	{name: "a node group is added at the second try, and people's access changes", account: sample.Managed, happens: func(d *day) {
		d.refuseNodegroup()
		d.pass(10 * time.Second)
		_, err := d.as(pipeline).CreateNodegroup(d.t.Context(), &eks.CreateNodegroupInput{
			ClusterName: &prod.Cluster, NodegroupName: new("batch"), NodeRole: new(node), Subnets: []string{sample.PrivateSubnetA},
		})
		d.must(err)
		d.Sim.Edit(func(a *account.Account) { sample.AddRole(a, "security", "sso.amazonaws.com") })
		d.createEntry(pipeline, security, "STANDARD")
		d.pass(time.Hour)
		d.deleteEntry(pipeline, security)
	}},
}

func replaceEntry(d *day) {
	d.disassociate(pipeline)
	d.pass(time.Second)
	d.deleteEntry(pipeline, node)
	d.pass(10 * time.Second)
	d.createEntry(pipeline, node, "EC2")
	d.pass(3 * time.Second)
	d.associate(pipeline)
}

func TestOrdinaryDaysSendNoMessage(t *testing.T) {
	for _, s := range ordinaryDays {
		s.replay(t)
	}
}

func openedAndResolved(codes string) []string {
	return []string{"opened " + codes, "resolved " + codes}
}

var incidents = []story{
	{name: "an entry is deleted during a scale-out, and restored", account: karpenterAccount, happens: func(d *day) {
		id := d.launch()
		d.tellLaunch()
		d.deleteEntry(pipeline, sample.RoleARN("karpenter-node"))
		d.pass(2 * time.Minute)
		d.join(id)
	}, want: []string{"repaired AccessEntryMissing"}},
	{name: "an entry is deleted in report mode", account: sample.Managed, settings: reporting, happens: func(d *day) {
		d.deleteEntry(pipeline, node)
		d.pass(50 * time.Minute)
		d.createEntry(pipeline, node, "EC2_LINUX")
	}, want: openedAndResolved("AccessEntryMissing")},
	{name: "a policy denies the repair for an hour", account: sample.AutoMode, happens: func(d *day) {
		mend := d.Sim.Before(fakeaws.Fail("eks:CreateAccessEntry", fakeaws.Always, fakeaws.ErrDenied))
		d.deleteEntry(pipeline, node)
		d.pass(time.Hour)
		mend()
	}, want: openedAndResolved("AccessEntryMissing")},
	{name: "one apply breaks three things", account: sample.Managed, happens: func(d *day) {
		d.trust("eks.amazonaws.com")
		d.pass(8 * time.Second)
		d.changeRoute("DeleteRoute", deleteRoute)
		d.pass(15 * time.Second)
		attach := d.detachPolicies()
		d.pass(20 * time.Minute)
		d.changeRoute("CreateRoute", restoreRoute) // and they are mended one by one
		d.pass(20 * time.Minute)
		d.trust("ec2.amazonaws.com")
		d.pass(20 * time.Minute)
		attach()
	}, want: openedAndResolved("NodeRoleTrustInvalid NodeRoleLacksWorkerPermissions NodeRoleCannotPullImages CniPermissionsMissing NoEgressRoute")},
	{name: "one apply removes an entry and a route", account: sample.Managed, happens: func(d *day) {
		d.changeRoute("DeleteRoute", deleteRoute)
		d.pass(time.Second)
		d.deleteEntry(pipeline, node)
		d.pass(40 * time.Minute)
		d.changeRoute("CreateRoute", restoreRoute)
	}, want: openedAndResolved("NoEgressRoute AccessEntryMissing")},
	{name: "a NAT gateway goes with no event, and new instances do not join", account: karpenterAccount, happens: func(d *day) {
		d.editNetwork(func(r *account.Region) { r.NatGateways[0].State = "deleted" })
		for range 3 {
			id := d.launch()
			d.tellLaunch()
			d.pass(15 * time.Minute)
			d.terminate(id)
		}
		id := d.launch()
		d.tellLaunch()
		d.pass(10 * time.Minute)
		d.changeRoute("ReplaceRoute", func(r *account.Region) { r.NatGateways[0].State = "available" })
		d.pass(2 * time.Minute)
		d.join(id)
	}, want: openedAndResolved("RouteBlackholed")},
	{name: "each new instance fails to boot for an hour", account: karpenterAccount, happens: func(d *day) {
		for range 4 {
			id := d.launch(failsToBoot)
			d.tellLaunch()
			d.pass(15 * time.Minute)
			d.terminate(id)
		}
		d.launch(joins)
		d.tellLaunch()
	}, want: openedAndResolved("BootFailed")},
	{name: "a node group fails, and is deleted", account: sample.Managed, happens: func(d *day) {
		d.Sim.Edit(failEveryGroup)
		d.pass(2 * time.Hour)
		_, err := d.as(pipeline).DeleteNodegroup(d.t.Context(), &eks.DeleteNodegroupInput{ClusterName: &prod.Cluster, NodegroupName: new("web")})
		d.must(err)
	}, want: openedAndResolved("JoinFailureUnexplained")},
	{name: "a pipeline's call is refused for three hours", account: sample.Managed, happens: func(d *day) {
		for range 9 {
			d.refuseNodegroup()
			d.pass(21 * time.Minute)
		}
	}, want: openedAndResolved("RequestRejected")},
	{name: "a broken cluster is throttled, and then deleted", account: sample.AutoMode, happens: func(d *day) {
		d.changeRoute("DeleteRoute", deleteRoute)
		d.pass(20 * time.Minute)
		mend := d.Sim.Before(fakeaws.Fail("ec2:*", fakeaws.Always, fakeaws.ErrThrottled))
		d.pass(40 * time.Minute)
		mend()
		d.deleteCluster()
	}, want: openedAndResolved("NoEgressRoute")},
}

func TestEachIncidentOpensOnceAndClosesOnce(t *testing.T) {
	for _, s := range incidents {
		s.replay(t)
	}
}
