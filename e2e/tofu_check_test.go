//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// change is one plan and its apply. It starts from the configuration that the change before it left.
type change struct {
	name string
	// add and remove name files of testdata/check.
	add, remove []string
	edits       []edit
	planFlags   []string
	// causes has the code of each error that the plan brings, with an address that the error must name.
	// A harmless change has none.
	causes map[finding.Code]string
}

// edit replaces text that stands once in a file.
type edit struct{ file, old, new string }

func (e edit) undone() edit { return edit{e.file, e.new, e.old} }

const pullAttachment = `aws_iam_role_policy_attachment.node["AmazonEC2ContainerRegistryReadOnly"]`

var (
	trustLambda  = edit{"web.tf", `"ec2.amazonaws.com"`, `"lambda.amazonaws.com"`}
	narrowEgress = edit{"web.tf", `["0.0.0.0/0"]`, `["10.0.0.0/8"]`}
	disableIMDS  = edit{"web.tf", `"enabled"`, `"disabled"`}
)

var changes = []change{
	{name: "a new network, cluster and group", add: []string{"network.tf", "web.tf", "api_rule.tf"}},
	{
		name: "Auto Mode without an entry", add: []string{"auto.tf"},
		causes: map[finding.Code]string{"NodeRoleUndeclared": "aws_eks_cluster.auto"},
	},
	{name: "the entry and its policy", add: []string{"auto_entry.tf"}},
	{
		name: "a role that EC2 cannot assume", edits: []edit{trustLambda},
		causes: map[finding.Code]string{"NodeRoleTrustInvalid": "aws_iam_role.node"},
	},
	{name: "the trust put back, and Auto Mode's policies", edits: []edit{trustLambda.undone()}, add: []string{"web_auto_policies.tf"}},
	{
		name: "Auto Mode switched on without TagSession", add: []string{"web_auto_override.tf"},
		causes: map[finding.Code]string{"ClusterRoleLacksTagSession": "aws_eks_cluster.web"},
	},
	{name: "TagSession allowed", edits: []edit{{"web.tf", `["sts:AssumeRole"]`, `["sts:AssumeRole", "sts:TagSession"]`}}},
	{
		name: "a policy attached and then detached", planFlags: []string{"-replace=" + pullAttachment},
		causes: map[finding.Code]string{"NodeRoleCannotPullImages": pullAttachment},
	},
	{name: "the next plan attaches it again"},
	{
		name: "a group behind a private NAT gateway", add: []string{"batch.tf"},
		causes: map[finding.Code]string{"NatGatewayNotPublic": "aws_nat_gateway.private"},
	},
	{name: "a new template version, beside that fault", edits: []edit{{"web.tf", `"optional"`, `"required"`}}},
	{name: "an inline route to the public NAT gateway", edits: []edit{{"batch.tf", "aws_nat_gateway.private.id", "aws_nat_gateway.public.id"}}},
	{
		name: "the rule for the API destroyed", remove: []string{"api_rule.tf"},
		causes: map[finding.Code]string{"SecurityGroupBlocksApi": "aws_security_group_rule.api"},
	},
	{name: "that rule in its newer form", add: []string{"api_vpc_rule.tf"}},
	{
		name: "an inline egress rule narrowed", edits: []edit{narrowEgress},
		causes: map[finding.Code]string{"SecurityGroupBlocksEgress": "aws_security_group.nodes"},
	},
	{
		name: "an ACL rule that drops replies", edits: []edit{narrowEgress.undone()}, add: []string{"acl_deny.tf"},
		causes: map[finding.Code]string{"NetworkAclBlocks": "aws_network_acl_rule.high_ports"},
	},
	{name: "an Auto Scaling group with its role and entry", remove: []string{"acl_deny.tf"}, add: []string{"own.tf"}},
	{
		name: "a template version without instance metadata", edits: []edit{disableIMDS},
		causes: map[finding.Code]string{"ImdsDisabled": "aws_launch_template.nodes"},
	},
	{
		name: "an endpoint that admits nobody", edits: []edit{disableIMDS.undone()}, add: []string{"endpoint.tf"},
		causes: map[finding.Code]string{"VpcEndpointBlocked": "aws_security_group.endpoints"},
	},
	{name: "everything destroyed", planFlags: []string{"-destroy"}},
}

// TestCheckForetellsWhatDiagnoseFinds takes one stack through its life. The built CLI judges each of OpenTofu's
// plans, the plan is applied, and a diagnosis must then agree with that judgement.
func TestCheckForetellsWhatDiagnoseFinds(t *testing.T) {
	t.Parallel()
	stack := newCheckedStack(t)
	var before report
	for _, c := range changes {
		applied := false
		t.Run(c.name, func(t *testing.T) {
			s := stack.in(t)
			s.configure(c)
			forecast := s.check(s.plan(c.planFlags...))
			s.apply()
			after := s.diagnose()
			expectCauses(t, forecast, c.causes)
			expectAgreement(t, before, forecast, after)
			before, applied = after, true
		})
		if !applied {
			t.Fatalf("the later changes build on %q", c.name)
		}
	}
	if len(before) > 0 {
		t.Errorf("clusters are left: %+v", before)
	}
}

// expectCauses holds the errors that a plan is said to cause against those that were put in it.
func expectCauses(t *testing.T, forecast report, causes map[finding.Code]string) {
	t.Helper()
	missed := maps.Clone(causes)
	for _, cluster := range forecast {
		for _, f := range cluster.Findings {
			address, wanted := causes[f.Code]
			switch {
			case !isFault(f):
			case !wanted || f.Severity != finding.Error:
				t.Errorf("%s: check raised the %s %s: %s", cluster.Name, f.Severity, f.Code, f.Summary)
			default:
				delete(missed, f.Code)
				if !slices.Contains(f.Addresses, address) {
					t.Errorf("%s: %s names %q, want %s among them", cluster.Name, f.Code, f.Addresses, address)
				}
			}
		}
	}
	if len(missed) > 0 {
		t.Errorf("check missed %v", missed)
	}
}

// expectAgreement holds a forecast against the diagnoses from before and after the apply.
func expectAgreement(t *testing.T, before, forecast, after report) {
	t.Helper()
	for name, cluster := range after {
		was, found := faults(before[name].Findings), faults(cluster.Findings)
		judged, concerned := forecast[name]
		if !concerned {
			if !slices.Equal(was, found) {
				t.Errorf("%s: check passed it over, and it went from %q to %q", name, was, found)
			}
			continue
		}
		if foretold := faults(judged.Findings, judged.Existing); !slices.Equal(foretold, found) {
			t.Errorf("%s: check foretold %q, and diagnose found %q\n%s", name, foretold, found, summaries(cluster.Findings))
		}
		if told := faults(judged.Existing, judged.Mended); !slices.Equal(told, was) {
			t.Errorf("%s: check lists %q as there already, and diagnose had found %q", name, told, was)
		}
	}
	for name, judged := range forecast {
		if _, exists := after[name]; !exists && len(faults(judged.Findings, judged.Existing)) > 0 {
			t.Errorf("%s does not exist, and check foretold %q", name, faults(judged.Findings, judged.Existing))
		}
	}
}

func isFault(f finding.Finding) bool {
	return f.Severity == finding.Error || f.Severity == finding.Warning
}

// faults lists errors and warnings by severity and code. It leaves out their resources, whose IDs a plan cannot know.
func faults(lists ...[]finding.Finding) []string {
	var found []string
	for _, f := range slices.Concat(lists...) {
		if isFault(f) {
			found = append(found, string(f.Severity)+" "+string(f.Code))
		}
	}
	slices.Sort(found)
	return found
}

func summaries(findings []finding.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, f.Summary)
	}
	return strings.Join(lines, "\n")
}
