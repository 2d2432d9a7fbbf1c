package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

var nodesRoute = fmt.Sprintf(`{"route_table_id":%q,"destination_cidr_block":"0.0.0.0/0","nat_gateway_id":%q}`, sample.PrivateRouteTable, sample.NatGatewayID)

func cutsOff(address string) *plans.Plan {
	return plans.New(sample.Region).Destroy(address, nodesRoute)
}

func TestCheckReadsAPlanAsPeopleSaveIt(t *testing.T) {
	s := newShell(t, sample.Managed())
	plan := cutsOff("aws_route.out").JSON()
	want := s.piping(plan).run(1, "check", "-").prints("error[NoEgressRoute]", "caused by aws_route.out", "the plan causes 1 error").stdout
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plan + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"utf16.json": powerShell, "bom.json": "\ufeff" + plan + "\r\n"} {
		if got := s.run(1, "check", s.write(name, text)).stdout; got != want {
			t.Errorf("%s gives\n%s\nand the clean plan\n%s", name, got, want)
		}
	}
	// The plan's region will do where none is set.
	c := s.with("AWS_REGION=", "AWS_DEFAULT_REGION=").piping(plan).run(1, "check", "-", "-o", "json").document().Clusters[0]
	if c.Account != sample.AccountID || c.Findings[0].Addresses[0] != "aws_route.out" || c.Actions == nil {
		t.Errorf("%+v", c)
	}
	s.wantNoWrites()
}

func TestCheckPassesWhatItDoesNotCause(t *testing.T) {
	s := newShell(t, sample.Managed())
	broken := sample.Managed()
	sample.Home(broken).NatGateway(sample.NatGatewayID).ConnectivityType = "private"
	file := s.save("broken.json", broken)
	s.piping(plans.New(sample.Region).Replace("aws_route.out", nodesRoute, "").JSON()).run(0, "check", "-", "--account", file).
		prints("there already: error[NatGatewayNotPublic]", "the plan causes no error; the cluster has 1 error already")
	s.piping(plans.New(sample.Region).Create("aws_s3_bucket.logs", "").JSON()).run(0, "check", "-").prints("changes nothing that an EKS cluster of account " + sample.AccountID)

	unknown := s.piping(plans.New(sample.Region).Update("aws_route.out", nodesRoute, `{"nat_gateway_id":"?module.hub.nat"}`).JSON())
	unknown.run(0, "check", "-").prints("unknown until the apply, and so not checked: nat_gateway_id of aws_route.out\n", "no error in what could be checked")
	unknown.run(1, "check", "-", "--fail-on", "unknown")
}

func TestCheckWarnsOfARestoreOnlyWithADeployment(t *testing.T) {
	s := newShell(t, sample.Managed())
	entry := fmt.Sprintf(`{"cluster_name":"prod","principal_arn":%q,"type":"EC2_LINUX"}`, sample.NodeRoleARN)
	plan := s.write("plan.json", plans.New(sample.Region).Destroy("aws_eks_access_entry.node", entry).JSON())
	if out := s.run(1, "check", plan).stdout; strings.Contains(out, "EntryWouldBeRestored") {
		t.Errorf("with no deployment nothing is restored:\n%s", out)
	}
	s.deploy(`{}`).run(1, "check", plan).prints("warning[EntryWouldBeRestored]", "nodemedic forget prod prod-node --region eu-west-1")
	if out := s.run(1, "check", plan, "--config", s.write("report.json", `{"mode":"report"}`)).stdout; strings.Contains(out, "EntryWouldBeRestored") {
		t.Errorf("in report mode nothing is restored:\n%s", out)
	}
	s.wantNoWrites()
}

func TestCheckDoesNotTakeACapturesMissingPoliciesForDenials(t *testing.T) {
	a := sample.Managed()
	auto := sample.AddAutoNodeRole(a, "auto")
	sample.ClusterRole(a).AssumeRolePolicyDocument = sample.TrustWithTags("eks.amazonaws.com")
	sample.ClusterRole(a).Attach(a.ManagedPolicyARN("AdministratorAccess"))
	sample.ProdSite(a).AddEntry(auto.Arn, "EC2", "AmazonEKSAutoNodePolicy")
	s := newShell(t, a)
	s.run(0, "capture", "prod", "--file", "prod.json")
	cluster := fmt.Sprintf(`{"name":"prod","role_arn":%q,"vpc_config":[{"subnet_ids":[%q,%q]}]}`, sample.ClusterRoleARN, sample.PrivateSubnetA, sample.PrivateSubnetB)
	s = s.piping(plans.New(sample.Region).Update("aws_eks_cluster.prod", cluster, `{"compute_config":[{"enabled":true}]}`).JSON())
	s.run(0, "check", "-").prints("the plan causes no error\n")
	s.run(0, "check", "-", "--account", "prod.json").prints("a captured account holds no policies", "no error in what could be checked")
}

func TestCheckDoesNotTakeWhatAFileLacksForAbsent(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.run(0, "capture", "prod", "--file", "capture.json")
	s.save("whole.json", sample.Managed())
	group := fmt.Sprintf(`{"cluster_name":"prod","node_group_name":"batch","node_role_arn":%q,"subnet_ids":[%q],"scaling_config":[{"desired_size":1}]}`,
		sample.NodeRoleARN, sample.PrivateSubnetA)
	for _, c := range []struct{ patch, lacks, inWholeFile string }{
		{`{"instance_types":["c7i.large"]}`, "c7i.large", ""},
		{`{"node_role_arn":"` + sample.RoleARN("other") + `"}`, "other", "NodeRoleNotFound"},
		{`{"subnet_ids":["subnet-0f000000000000099"]}`, "subnet-0f000000000000099", "SubnetInvalid"},
	} {
		s := s.piping(plans.New(sample.Region).Create("aws_eks_node_group.batch", group+c.patch).JSON())
		s.run(0, "check", "-", "--account", "capture.json").prints(c.lacks + ", which the account file lacks")
		if c.inWholeFile == "" {
			s.run(0, "check", "-", "--account", "whole.json")
		} else {
			s.run(1, "check", "-", "--account", "whole.json").prints(c.inWholeFile)
		}
	}
}

func TestCheckKeepsAnAddressText(t *testing.T) {
	s := newShell(t, sample.Managed()).piping(cutsOff("aws_route.out[\"<img src=x> [a](b) @team \x1b[2J\"]").JSON())
	for _, format := range []string{"markdown", "text"} {
		out := s.run(1, "check", "-", "-o", format).prints("NoEgressRoute").stdout
		live := []string{"\x1b"}
		if format == "markdown" {
			live = append(live, `"<img`, " [a](b)", " @team")
		}
		for _, text := range live {
			if strings.Contains(out, text) {
				t.Errorf("%q is live in\n%s", text, out)
			}
		}
	}
}

func TestCheckNamesTheRightCommandForBadInput(t *testing.T) {
	const show = "`terraform show -json tfplan | nodemedic check -`"
	s := newShell(t, sample.Managed())
	whole := cutsOff("aws_route.out").JSON()
	for input, want := range map[string][]string{
		"PK\x03\x04\x14\x00\x08\x00tfplan hunter2":                                      {"binary plan", show},
		`{"version":4,"terraform_version":"1.9.0","lineage":"hunter2"}`:                 {"a state, not a plan", show},
		`{"format_version":"1.0","terraform_version":"1.9.0","values":{"a":"hunter2"}}`: {"a state, not a plan", show},
		`{"format_version":"1.0"}`:                                                      {"a state, not a plan", show},
		"{\"@level\":\"info\",\"@message\":\"hunter2\"}\n{\"@level\":\"info\"}\n":       {"terraform plan -json", "-out tfplan", show},
		"[command]/home/runner/terraform-bin show -json tfplan\n" + whole:               {"terraform_wrapper: false"},
		"Terraform will perform the following actions: hunter2":                         {"not the JSON of a plan", show},
		`{"name":"hunter2"}`:             {"not a plan", show},
		" \n":                            {"empty", show},
		whole[:len(whole)/2]:             {"cut short", show},
		`{"resource_changes":"hunter2"}`: {"damaged", show},
		`{"format_version":"1.2","resource_changes":[null]}`:   {"resource_changes[0]"},
		strings.Replace(whole, `"1.2"`, `"2.0"`, 1):            {`format "2.0"`, "upgrade"},
		`{"errored":true,` + whole[1:]:                         {"planning failed"},
		cutsOff("aws_route.out").Caller("999988887777").JSON(): {"for account 999988887777", sample.AccountID, "--profile"},
	} {
		r := s.piping(input).run(2, "check", "-").says(want...)
		if last := r.stderr[strings.LastIndex(strings.TrimSpace(r.stderr), "\n")+1:]; strings.Contains(r.stderr+r.stdout, "hunter2") || !strings.Contains(last, want[0]) {
			t.Errorf("%.40q: it quotes the input, or takes more than one line:\n%s", input, r.stderr)
		}
	}
	large := s.write("large.json", "{")
	if err := os.Truncate(filepath.Join(s.dir, large), tfplan.MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	s.run(2, "check", large).says("larger than the limit of 512")
}
