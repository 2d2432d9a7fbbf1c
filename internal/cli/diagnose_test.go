package cli_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func TestDiagnoseAHealthyCluster(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.run(0, "diagnose", "prod").prints("prod (eu-west-1): no errors", "!SubnetInvalid").says("no deployment in this account")
	// The reads ask STS whether the region has it on; a second call would count as a duplicate.
	if calls := s.Calls(); !strings.Contains(calls[0].Params, "RoleName=nodemedic") || len(calls.To("lambda:*", "dynamodb:*")) > 0 || len(calls.DuplicateReads()) > 0 {
		t.Errorf("want one call ahead of the reads, got:\n%s", calls)
	}
	s.run(0, "diagnose", "prod", "--verbose").prints("SubnetInvalid")
	s.run(0, "diagnose", "prod", "-o", "json").prints(`"findings": []`, `"actions": []`).document()
}

func TestDiagnoseOnlyPlans(t *testing.T) {
	s := newShell(t, lostEntry())
	s.run(1, "diagnose", "prod").prints("error[AccessEntryMissing]", "aws eks create-access-entry", "planned[AssociateAccessPolicy]").
		says("nodemedic repair prod --region eu-west-1")
	s.run(1, "diagnose", "prod", "-o", "markdown").prints("### error AccessEntryMissing", "```sh\n")
	s.run(0, "diagnose", "prod", "--config", s.write("c.json", `{"ignore": [{"cluster": "*", "code": "AccessEntryMissing"}]}`))
	if writes := s.Calls().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestDiagnoseOneGroup(t *testing.T) {
	a := sample.Managed()
	sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN)
	sample.ProdSite(a).AddFargateProfile("apps", "pods")
	s := newShell(t, a)
	s.run(1, "diagnose", "prod", "--nodegroup", "web")
	s.run(0, "diagnose", "prod", "--nodegroup", "fargate/apps")
	s.run(1, "diagnose", "prod", "--instance", sample.Home(a).Instances[0].InstanceId)
	s.run(2, "diagnose", "prod", "--nodegroup", "wbe").says("its groups are: ", "web")
	s.run(2, "diagnose", "prod", "--instance", "i-0123456789abcdef0").says("i-0123456789abcdef0", " instance")
}

func fleet() *account.Account {
	a := lostEntry()
	sample.AddCluster(a, "locked")
	sample.AddRegion(a, "us-west-2")
	sample.AddClusterIn(a, "us-west-2", "faraway")
	return a
}

func TestAWrongNameLeadsToTheRightOne(t *testing.T) {
	s := newShell(t, fleet())
	s.run(2, "diagnose", "PROD").says("did you mean prod?")
	s.run(2, "roles", "faraway").says("but there is with --region us-west-2")
	s.run(2, "repair", "farawy").says("did you mean faraway in us-west-2?")
	s.run(2, "capture", "zzzzzzzz").says("the clusters there are: locked, prod")
	s.run(0, "diagnose", "faraway", "--account", s.save("a.json", fleet())).prints("faraway (us-west-2)")
}

func TestAllGoesOnPastABadCluster(t *testing.T) {
	s := newShell(t, fleet())
	s.run(1, "diagnose", "--all").prints("faraway (us-west-2): no errors", "3 clusters, 1 with errors")
	s.Before(func(call fakeaws.Call) error {
		if call.Is("eks:DescribeCluster") && call.Resource == "locked" {
			return fakeaws.ErrDenied
		}
		return nil
	})
	d := s.run(2, "diagnose", "--all", "-o", "json").says("locked (eu-west-1): eks:DescribeCluster failed").document()
	if len(d.Clusters) != 2 || len(d.Errors) != 1 || d.Errors[0].Cluster != "locked" {
		t.Errorf("%+v", d)
	}
	s.deny("ec2:DescribeRegions")
	s.run(2, "roles", "--all").prints("prod (eu-west-1)", "!faraway").says("only eu-west-1 was searched")
}

func TestWatchFollowsAGroupToItsEnd(t *testing.T) {
	s := newShell(t, sample.Empty())
	args := []string{"diagnose", "prod", "--watch", "--account", fixture(t, "create-nodegroup-failed", "account.json")}
	r := s.run(1, args...).prints("1 error; web is CREATING").says("looking again every 20s", "settled after")
	if !strings.HasSuffix(r.stdout, "1 error\n") || strings.Count(r.stdout, "error[") != 2 {
		t.Errorf("want the first look and the last, got:\n%s", r.stdout)
	}
	if c := s.run(1, append(args, "-o", "json")...).document().Clusters[0]; len(c.Settling) > 0 {
		t.Error(c.Settling)
	}
}

func TestCaptureGivesTheSameFindingsOffline(t *testing.T) {
	s := newShell(t, lostEntry())
	live := s.run(1, "diagnose", "prod", "-o", "json").document()
	s.write("a.json", "an older file")
	if err := os.Chmod(filepath.Join(s.dir, "a.json"), 0o644); err != nil {
		t.Fatal(err)
	}
	s.run(0, "capture", "prod", "--file", "a.json").prints("nodemedic diagnose prod --account a.json").says("left out")
	if info, err := os.Stat(filepath.Join(s.dir, "a.json")); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Error(info.Mode(), err)
	}
	offline := s.run(1, "diagnose", "prod", "--account", "a.json", "-o", "json").document()
	if diff := cmp.Diff(live.Clusters[0].Findings, offline.Clusters[0].Findings); diff != "" {
		t.Error(diff)
	}

	anonymous := s.run(0, "capture", "prod", "--anonymize").prints("!"+sample.AccountID, "!prod-node")
	s.run(1, "diagnose", "--all", "--account", s.write("b.json", anonymous.stdout)).prints("AccessEntryMissing")

	s.run(2, "capture", "prod", "--file", "none/a.json").says("none/a.json: no such file")
	s.run(2, "capture", "prod", "--file", ".").says("not a regular file")
	entries, _ := os.ReadDir(s.dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") }) {
		t.Errorf("a draft was left behind: %v", entries)
	}
}
