package forecast_test

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/forecast"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/testkit/cases"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// situation is a plan over an account, and what must come of it.
type situation struct {
	// account is sample.Managed unless it is set, and then changed by with.
	account func() *account.Account
	with    func(*account.Account)
	plan    *plans.Plan
	watched bool
	// errors and warnings are all that the plan causes, each as its code and its addresses.
	errors, warnings []string
	// unknown is in the line of what is unknown. Empty means that there is no such line.
	unknown          string
	existing, mended []finding.Code
	says, neverSays  []string
}

func plan() *plans.Plan { return plans.New(sample.Region) }

// ids spells out the sample's IDs in a resource's attributes.
var ids = strings.NewReplacer(
	"$vpc", sample.VpcID, "$privateA", sample.PrivateSubnetA, "$privateB", sample.PrivateSubnetB, "$publicA", sample.PublicSubnetA,
	"$publicB", sample.PublicSubnetB, "$privateTable", sample.PrivateRouteTable, "$publicTable", sample.PublicRouteTable,
	"$nat", sample.NatGatewayID, "$igw", sample.InternetGatewayID, "$acl", sample.NetworkACLID, "$clusterGroup", sample.ClusterSecurityGroup,
	"$nodeRole", sample.NodeRoleARN, "$clusterRole", sample.ClusterRoleARN, "$image", sample.ImageID, "$policy/", "arn:aws:iam::aws:policy/",
	"$own/", "arn:aws:iam::"+sample.AccountID+":policy/", "$autoPolicy", sample.AutoNodePolicyARN,
)

func quoted(document account.Document) string { return strconv.Quote(string(document)) }

func check(t *testing.T, cloud *fakeaws.Sim, text string, watched bool) (forecast.Forecast, error) {
	t.Helper()
	p, err := tfplan.Read(strings.NewReader(ids.Replace(text)))
	if err != nil {
		t.Fatal(err)
	}
	h := &handler.Handler{
		Clients: awsapi.New(cloud.Config(sample.Region)), Store: store.NewMemory(cloud), Clock: cloud, Settings: config.Default(),
		Log: slog.New(slog.DiscardHandler), Account: sample.AccountID,
	}
	f, err := forecast.Check(t.Context(), h, forecast.Request{
		Plan: p, Region: sample.Region, Watched: watched, TryCluster: true,
		Clusters: func(ctx context.Context, regions []string) ([]store.Key, error) {
			narrowed := *h
			narrowed.Settings.Regions = regions
			keys, _, err := narrowed.Clusters(ctx)
			return keys, err
		},
	})
	if writes := cloud.Calls().Writes(); len(writes) > 0 {
		t.Errorf("it wrote:\n%s", writes)
	}
	return f, err
}

func play(t *testing.T, situations map[string]situation) {
	for name, s := range situations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := sample.Managed()
			if s.account != nil {
				a = s.account()
			}
			if s.with != nil {
				s.with(a)
			}
			cloud := fakeaws.New(a)
			f, err := check(t, cloud, s.plan.JSON(), s.watched)
			if err != nil || len(f.Failures) > 0 {
				t.Fatal(err, f.Failures)
			}
			if calls := cloud.Calls().Where(func(c fakeaws.Call) bool { return strings.Contains(c.Params, "f0f0f0") && !c.Is("iam:Simulate*") }); len(calls) > 0 {
				t.Errorf("it asked the real account about a stand-in:\n%s", calls)
			}
			s.judge(t, f)
		})
	}
}

func (s situation) judge(t *testing.T, f forecast.Forecast) {
	got, unknown := map[finding.Severity][]string{}, ""
	var existing, mended []finding.Code
	for _, c := range f.Clusters {
		for _, found := range c.Findings {
			got[found.Severity] = append(got[found.Severity], strings.Join(append([]string{string(found.Code)}, found.Addresses...), " "))
			if found.Code == finding.UnknownUntilApply {
				unknown += strings.Join(found.Evidence, "\n")
			}
		}
		existing, mended = append(existing, graveCodes(c.Existing)...), append(mended, graveCodes(c.Mended)...)
	}
	text, _ := json.MarshalIndent(f.Clusters, "", " ")
	for _, pair := range [][2][]string{{got[finding.Error], s.errors}, {got[finding.Warning], s.warnings}} {
		if !slices.Equal(pair[0], pair[1]) {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
	if (unknown == "") != (s.unknown == "") || !strings.Contains(unknown, s.unknown) {
		t.Errorf("unknown: %q, want %q", unknown, s.unknown)
	}
	if !slices.Equal(existing, s.existing) || !slices.Equal(mended, s.mended) {
		t.Errorf("existing %q and mended %q, want %q and %q", existing, mended, s.existing, s.mended)
	}
	for _, want := range s.says {
		if !strings.Contains(string(text), want) {
			t.Errorf("it does not say %q", want)
		}
	}
	for _, secret := range append(s.neverSays, "f0f0f0") {
		if strings.Contains(string(text), secret) {
			t.Errorf("it says %q", secret)
		}
	}
	for _, c := range f.Clusters {
		for _, found := range c.Findings {
			if t.Failed() {
				t.Logf("%s %s: %s %q", found.Severity, found.Code, found.Summary, found.Evidence)
			}
		}
	}
}

func graveCodes(findings []finding.Finding) (codes []finding.Code) {
	for _, f := range findings {
		if f.Severity.Rank() <= finding.Warning.Rank() {
			codes = append(codes, f.Code)
		}
	}
	return codes
}

// Over the accounts of the catalogue's cases, broken or not, a change that does nothing causes nothing and mends nothing.
func TestAnIdleChangeDoesNothing(t *testing.T) {
	const oneIn = 8 // all of them take a minute
	for some := range slices.Chunk(cases.All(), oneIn) {
		c := some[0]
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			a := c.Account()
			if a.AccountID != sample.AccountID {
				t.Skip("it is for another account")
			}
			idle := plan().Update("aws_subnet.public", `{"id":"$publicB","map_public_ip_on_launch":true}`, `{"tags":{"team":"web"}}`).
				Update("aws_route_table.private", `{"id":"$privateTable"}`, `{"tags":{"team":"web"}}`)
			if subnet := sample.Home(a).Subnet(sample.PublicSubnetB); subnet != nil && (!subnet.MapPublicIpOnLaunch || subnet.AssignIpv6AddressOnCreation) {
				idle = plan().Update("aws_route_table.private", `{"id":"$privateTable"}`, `{"tags":{"team":"web"}}`)
			}
			f, err := check(t, fakeaws.New(a), idle.JSON(), true)
			if err != nil {
				t.Fatal(err)
			}
			for _, cluster := range f.Clusters {
				for _, found := range slices.Concat(cluster.Findings, cluster.Mended) {
					if found.Code != "ReadFailed" {
						t.Errorf("%s: %s", found.Code, cmp.Or(found.Summary, found.Resource))
					}
				}
			}
		})
	}
}

func TestPagedAnswersAreCopiedWhole(t *testing.T) {
	a := sample.Managed()
	for i := range 130 { // two of EKS's pages
		sample.ProdSite(a).AddEntry(sample.AddRole(a, "a-person-"+strconv.Itoa(i), "ec2.amazonaws.com").Arn, "STANDARD")
	}
	cloud := fakeaws.New(a)
	f, err := check(t, cloud, plan().Destroy("aws_route.out", defaultRoute).JSON(), false)
	if err != nil {
		t.Fatal(err)
	}
	situation{errors: []string{"NoEgressRoute aws_route.out"}}.judge(t, f)
	if repeated := cloud.Calls().DuplicateReads().Where(func(c fakeaws.Call) bool { return !c.Is("sts:*") }); len(repeated) > 0 {
		t.Errorf("it read the real account twice:\n%s", repeated)
	}
}

func TestOnlyClustersThatDependOnThePlanAreListed(t *testing.T) {
	a := sample.Managed()
	sample.AddClusterIn(a, "us-west-2", "far").AddNodegroup("web", sample.NodeRole(a))
	sample.AddCluster(a, "other").AddNodegroup("web", sample.AddNodeRole(a, "other-node"))
	for want, p := range map[string]*plans.Plan{
		"prod far":   plan().Destroy("aws_iam_role_policy_attachment.pull", attachment("prod-node", pullPolicy)),
		"other prod": plan().Destroy("aws_route.out", defaultRoute),
		"":           plan().Create("aws_s3_bucket.logs", "").Destroy("aws_security_group.db", `{"id":"sg-0db"}`),
	} {
		f, err := check(t, fakeaws.New(a), p.JSON(), false)
		var names []string
		for _, c := range f.Clusters {
			if names = append(names, c.Name); !c.Broken() {
				t.Errorf("%s has no error", c.Name)
			}
		}
		if got := strings.Join(names, " "); got != want || err != nil {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}

func TestADeniedReadIsNoPass(t *testing.T) {
	a := sample.Managed()
	a.Deny("ec2:DescribeRouteTables")
	f, err := check(t, fakeaws.New(a), plan().Destroy("aws_route.out", defaultRoute).JSON(), false)
	if err != nil || len(f.Clusters) != 1 {
		t.Fatal(err, f)
	}
	situation{says: []string{"ReadFailed", "ec2:DescribeRouteTables"}}.judge(t, f)
	if slices.Contains(f.Clusters[0].Passed, "NoEgressRoute") {
		t.Error("NoEgressRoute passed")
	}
}

func codes(all ...finding.Code) []finding.Code { return all }
