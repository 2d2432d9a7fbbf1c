package cli_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/nodemedic/nodemedic/internal/cli/explain"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// A synthetic error, as Terraform prints it.
const applyError = "\x1b[31m╷\x1b[0m\n\x1b[31m│\x1b[0m \x1b[1m\x1b[31mError: \x1b[0m\x1b[1mwaiting for EKS Node Group (prod:web) create: " +
	"unexpected state 'CREATE_FAILED', wanted target 'ACTIVE'. last error: i-0ddaf4d4d5802c220: NodeCreationFailure: " +
	"Instances failed to join the kubernetes cluster\x1b[0m\n│ \n│   with aws_eks_node_group.web,\n╵\n"

func TestGoldenExplain(t *testing.T) {
	s := newShell(t, sample.Empty()).wide()
	wide := []byte{0xff, 0xfe} // as PowerShell saves it
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(applyError, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	s.piping(applyError).run(0, "explain", "-").golden("explain")
	s.piping(string(wide)).run(0, "explain", "-").golden("explain")
	s.run(0, "explain", applyError).golden("explain")
	s.run(0, append([]string{"explain"}, strings.Fields(applyError)...)...).golden("explain")
	if calls := s.Calls(); len(calls) > 0 {
		t.Errorf("called AWS: %v", calls)
	}
}

func TestExplainLeadsToTheCause(t *testing.T) {
	s := newShell(t, failedGroup())
	answer := decode[struct {
		Matches []explain.Match
		Codes   []struct{ Code, Description string }
	}](s.piping(applyError).run(0, "explain", "-", "-o", "json"))
	if len(answer.Matches) != 1 || len(answer.Codes) != len(answer.Matches[0].Codes) || answer.Codes[0].Description == "" {
		t.Fatalf("%+v", answer)
	}
	s.run(1, strings.Fields(answer.Matches[0].Next[0])[1:]...).prints("error[NatGatewayNotPublic]")
}

func TestExplainTakesCodesAndOtherWords(t *testing.T) {
	s := newShell(t, sample.Empty())
	s.run(0, "explain", "AccessEntryMissing", "-o", "json").prints(`"codes": [`, `"code": "AccessEntryMissing"`, `"remedy"`, "!matches")
	s.run(0, "explain", "UnknownUntilApply").prints("Terraform")
	s.run(0, "explain", "UnauthorizedNodeRole", "--details").prints("nodemedic repair CLUSTER --role ROLE", "\nNodeRoleUndeclared\n", "!--details")
	s.run(0, "explain", "nat", "gateway").prints("NatGatewayNotPublic", "!AccessEntryMissing")
	s.run(2, "explain", "NodeCreationFalure").says("did you mean NodeCreationFailure")
	s.run(2, "explain", "the", "moon").says(`no code or known error "the moon"`, "nodemedic diagnose")
	s.run(2, "explain", "").says("is empty")
	s.run(2, "explain", "-").says("stdin is empty", "2>&1")
	s.piping("password=hunter2").run(2, "explain", "-").says("no error that nodemedic knows", "!hunter2")
}

// The cases hold the same over every finding and action.
func TestNoTextUsesOurOwnWords(t *testing.T) {
	jargon := regexp.MustCompile(`(?i).*(vouch|\bmemory\b|\bguards?\b).*`)
	s := newShell(t, sample.Empty())
	runs := [][]string{{"--help"}, {"explain", "-v"}, {"explain", "-o", "markdown"}, {"demo", "-v"}}
	for _, listed := range regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`).FindAllStringSubmatch(s.run(0, "--help").stdout, -1) {
		runs = append(runs, []string{listed[1], "--help"})
	}
	if len(runs) < 15 {
		t.Fatalf("too few commands: %v", runs)
	}
	for _, args := range runs {
		r := s.run(0, args...)
		for _, line := range jargon.FindAllString(r.stdout+r.stderr, -1) {
			t.Errorf("%q says: %s", args, line)
		}
	}
}
