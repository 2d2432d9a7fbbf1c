package handler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
)

const (
	otherTable = "rtb-0f000000000000001"
	otherGroup = "sg-0f000000000000001"
)

// callEC2 delivers the synthetic record of a call that ana made, in the role that all admins share.
func (sc *scene) callEC2(name, parameters string) {
	sc.t.Helper()
	sc.must(sc.Deliver(sc.t.Context(), fmt.Appendf(nil,
		`{"eventSource":"ec2.amazonaws.com","eventName":%q,"eventTime":%q,"awsRegion":%q,"requestParameters":%s,`+
			`"userIdentity":{"arn":"arn:aws:sts::%s:assumed-role/admin/ana"}}`,
		name, sc.Sim.Now().Format(time.RFC3339), sample.Region, parameters, sample.AccountID)))
}

func (sc *scene) editNetwork(change func(*account.Region)) {
	sc.Sim.Edit(func(a *account.Account) { change(sample.Home(a)) })
}

func (sc *scene) stored() (open []finding.Finding, changed map[string]finding.Change) {
	sc.t.Helper()
	stored, err := sc.Handler.Store.Peek(sc.t.Context(), prod)
	sc.must(err)
	for _, o := range stored.OpenFindings() {
		open = append(open, o.Finding)
	}
	return open, stored.Changed
}

func (sc *scene) passes() int { return len(sc.Sim.Calls().To("eks:DescribeCluster")) }

func field(name, id string) string { return fmt.Sprintf(`{%q:%q}`, name, id) }

func deleteRoute(r *account.Region) {
	sample.DeleteDefaultRoute(r.RouteTable(sample.PrivateRouteTable))
}

func restoreRoute(r *account.Region) {
	sample.SetDefaultRoute(r.RouteTable(sample.PrivateRouteTable), account.Route{NatGatewayId: sample.NatGatewayID})
}

var ownTable = field("routeTableId", sample.PrivateRouteTable)

// breakages each make a fault, and give the parameters of the call that would have made it.
var breakages = map[string]struct {
	code finding.Code
	make func(*account.Region) string
}{
	"DeleteRoute": {"NoEgressRoute", func(r *account.Region) string {
		deleteRoute(r)
		return ownTable
	}},
	"DisassociateRouteTable": {"NoEgressRoute", func(r *account.Region) string {
		table := r.RouteTable(sample.PrivateRouteTable)
		id := table.Associations[0].RouteTableAssociationId
		table.Associations = table.Associations[1:]
		return field("associationId", id)
	}},
	"DeleteNatGateway": {"RouteBlackholed", func(r *account.Region) string {
		r.NatGateways[0].State = "deleted"
		return `{"DeleteNatGatewayRequest":` + field("NatGatewayId", sample.NatGatewayID) + `}`
	}},
	"ReplaceNetworkAclAssociation": {"NetworkAclBlocks", func(r *account.Region) string {
		moved := r.NetworkAcls[0].Associations[0]
		r.NetworkAcls[0].Associations = r.NetworkAcls[0].Associations[1:]
		r.NetworkAcls = append(r.NetworkAcls, &account.NetworkAcl{
			NetworkAclId: "acl-0f000000000000001", VpcId: sample.VpcID,
			Associations: []account.NetworkAclAssociation{{SubnetId: moved.SubnetId}},
		})
		return field("associationId", moved.NetworkAclAssociationId)
	}},
	"RevokeSecurityGroupEgress": {"SecurityGroupBlocksEgress", func(r *account.Region) string {
		id := r.Clusters[0].ResourcesVpcConfig.ClusterSecurityGroupId
		r.SecurityGroup(id).IpPermissionsEgress = []account.IpPermission{sample.AllFrom(id)}
		return field("groupId", id)
	}},
}

func TestABrokenNetworkIsToldWithinAMinuteAndNamesTheSession(t *testing.T) {
	for call, b := range breakages {
		t.Run(call, func(t *testing.T) {
			sc := watched(t, sample.Managed())
			var parameters string
			sc.editNetwork(func(r *account.Region) { parameters = b.make(r) })
			want := finding.Change{Call: call, By: sample.AdminRoleARN, Session: "ana", At: sc.Sim.Now()}
			sc.callEC2(call, parameters)
			sc.wait(time.Minute)
			open, _ := sc.stored()
			i := slices.IndexFunc(open, func(f finding.Finding) bool { return f.Code == b.code })
			if i < 0 || open[i].Severity != finding.Error || open[i].ChangedBy == nil || *open[i].ChangedBy != want {
				t.Fatalf("open: %+v, want the error %s by %+v", open, b.code, want)
			}
			if told := sc.Sim.EventBridge.From(notify.Source); !strings.Contains(string(told[0].Detail), `"session":"ana"`) {
				t.Errorf("published %s", told[0].Detail)
			}
		})
	}
}

func TestTheSweepFindsABrokenNetworkWhoseEventWasLost(t *testing.T) {
	for call, b := range breakages {
		t.Run(call, func(t *testing.T) {
			sc := watched(t, sample.Managed())
			sc.editNetwork(func(r *account.Region) { b.make(r) })
			swept := sc.Sim.Now()
			sc.sweep()
			open, changed := sc.stored()
			i := slices.IndexFunc(open, func(f finding.Finding) bool { return f.Code == b.code })
			if i < 0 || open[i].Severity != finding.Error || len(changed) == 0 {
				t.Fatalf("open: %+v, changed: %v", open, changed)
			}
			for id, change := range changed {
				if change.Call != "" || change.By != "" || !change.At.Equal(swept) {
					t.Errorf("%s changed by %+v, want only the time of the read", id, change)
				}
			}
		})
	}
}

func TestAChangeToAnythingElseCostsOneReadOfTheTable(t *testing.T) {
	a := sample.Managed()
	sample.AddRouteTable(sample.Home(a), otherTable)
	sample.AddSecurityGroup(sample.Home(a), otherGroup, "database")
	nodes := sample.Prod(a).ResourcesVpcConfig.ClusterSecurityGroupId
	sc := watched(t, a)
	for call, parameters := range map[string]string{
		"CreateRoute":           `{"routeTableId":"` + otherTable + `","natGatewayId":"` + sample.NatGatewayID + `"}`,
		"ModifySubnetAttribute": field("subnetId", sample.PublicSubnetB),
		"ModifyVpcAttribute":    field("vpcId", "vpc-0f000000000000001"),
		"AuthorizeSecurityGroupIngress": `{"groupId":"` + otherGroup + `","ipPermissions":{"items":[{"groups":{"items":[` +
			field("groupId", nodes) + `]}}]}}`,
	} {
		sc.Sim.ResetCalls()
		sc.callEC2(call, parameters)
		sc.wait(time.Minute)
		if calls := sc.Sim.Calls(); len(calls) != 1 || !calls[0].Is("dynamodb:Query") {
			t.Errorf("%s cost:\n%v", call, calls)
		}
	}

	sc.editNetwork(func(r *account.Region) {
		sample.SetDefaultRoute(r.RouteTable(otherTable), account.Route{NatGatewayId: sample.NatGatewayID})
		r.SecurityGroup(otherGroup).IpPermissions = []account.IpPermission{sample.TCP(5432, nodes)}
		r.Subnet(sample.PrivateSubnetA).AvailableIpAddressCount--
		slices.Reverse(r.RouteTable(sample.PrivateRouteTable).Routes)
	})
	sc.Sim.ResetCalls()
	sc.sweepFor(15 * time.Minute)
	if sc.passes() != 1 || len(sc.Sim.Calls().To("iam:Simulate*")) > 0 {
		t.Errorf("the sweep made:\n%v", sc.Sim.Calls())
	}
}

func TestARouteThatIsReplacedIsNoFault(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.ResetCalls()
	sc.editNetwork(deleteRoute)
	sc.callEC2("DeleteRoute", ownTable)
	sc.wait(5 * time.Second)
	sc.editNetwork(restoreRoute)
	sc.callEC2("CreateRoute", ownTable)
	sc.wait(10 * time.Minute)
	if sc.wantTold(); sc.passes() != 1 {
		t.Errorf("%d passes", sc.passes())
	}
}

func TestANewTableIsWatchedOnceItIsAttached(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.editNetwork(func(r *account.Region) { sample.AddRouteTable(r, otherTable, sample.PrivateSubnetA) })
	sc.callEC2("AssociateRouteTable", field("subnetId", sample.PrivateSubnetA))
	sc.wait(time.Minute)
	sc.wantTold("Opened")
	if _, changed := sc.stored(); changed[otherTable].At.IsZero() {
		t.Errorf("nodes that joined before would vouch for the new table: %v", changed)
	}

	sc.editNetwork(func(r *account.Region) {
		sample.SetDefaultRoute(r.RouteTable(otherTable), account.Route{NatGatewayId: sample.NatGatewayID})
	})
	sc.callEC2("CreateRoute", field("routeTableId", otherTable))
	sc.wait(time.Minute)
	sc.wantTold("Opened", "Cleared")
}

func TestASlowDeletionIsLookedAtAgain(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.callEC2("DeleteNatGateway", field("natGatewayId", sample.NatGatewayID))
	sc.wait(2 * time.Minute)
	sc.editNetwork(func(r *account.Region) { r.NatGateways[0].State = "deleted" })
	sc.wait(time.Minute)
	if open, _ := sc.stored(); len(open) != 1 || open[0].ChangedBy == nil {
		t.Errorf("open: %+v", open)
	}
}

func TestAStreamOfChangesDoesNotPutTheLookOff(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.ResetCalls()
	sc.editNetwork(deleteRoute)
	for range 20 {
		sc.callEC2("DeleteRoute", ownTable)
		sc.wait(3 * time.Second)
	}
	if sc.wantTold("Opened"); sc.passes() > 4 {
		t.Errorf("%d passes", sc.passes())
	}
}

func TestTheSweepReadsASharedVPCOnceAndWakesEachCluster(t *testing.T) {
	a := sample.Managed()
	sample.AddCluster(a, "staging").AddNodegroup("web", sample.AddNodeRole(a, "staging-node"))
	sc := newScene(t, a)
	sc.sweepFor(15 * time.Minute)
	sc.Sim.ResetCalls()
	sc.sweepFor(15 * time.Minute)
	if reads := sc.Sim.Calls().To("ec2:DescribeRouteTables"); len(reads) != 1 {
		t.Errorf("reads:\n%v", reads)
	}
	sc.editNetwork(deleteRoute)
	sc.sweep()
	open := slices.DeleteFunc(sc.Sim.EventBridge.From(notify.Source), func(e messaging.Event) bool {
		return !strings.Contains(string(e.Detail), "NoEgressRoute")
	})
	if len(open) != 2 {
		t.Errorf("published %v", open)
	}
}

func TestAFailedReadOfTheVPCIsNoChange(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.Before(func(call fakeaws.Call) error {
		if call.Is("ec2:DescribeRouteTables") {
			return fakeaws.ErrServer
		}
		return nil
	})
	sc.Sim.ResetCalls()
	sc.sweepFor(15 * time.Minute)
	if _, changed := sc.stored(); sc.passes() != 1 || len(changed) > 0 {
		t.Errorf("%d passes, and changed: %v", sc.passes(), changed)
	}
}

func TestTheNetworkOfAClusterThatIsTaggedOffIsLeftAlone(t *testing.T) {
	sc := watched(t, sample.Managed())
	sc.Sim.Edit(func(a *account.Account) { sample.Prod(a).Tags = map[string]string{config.ModeTag: "off"} })
	sc.sweepFor(15 * time.Minute)
	sc.Sim.ResetCalls()
	sc.callEC2("DeleteRoute", ownTable)
	sc.sweepFor(15 * time.Minute)
	if sc.passes() != 1 || len(sc.Sim.Calls().To("ec2:DescribeRouteTables")) > 0 {
		t.Errorf("calls:\n%v", sc.Sim.Calls())
	}
}

func TestTheFirstSweepAfterAnUpgradeLearnsTheNetwork(t *testing.T) {
	sc := upgraded(t, "glance.json", sample.AutoMode())
	sc.sweepFor(15 * time.Minute)
	sc.editNetwork(deleteRoute)
	sc.callEC2("DeleteRoute", ownTable)
	sc.wait(time.Minute)
	if open, _ := sc.stored(); !slices.ContainsFunc(open, func(f finding.Finding) bool { return f.Code == "NoEgressRoute" }) {
		t.Errorf("open: %+v", open)
	}
}
