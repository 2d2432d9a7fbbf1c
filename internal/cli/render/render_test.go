package render_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

var update = flag.Bool("update", false, "write docs/findings.md")

var noon = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)

func drawn(t *testing.T, p render.Printer, view func(render.Printer) error) string {
	t.Helper()
	var out bytes.Buffer
	p.Out = &out
	if err := view(p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func clusters(all ...result.Cluster) func(render.Printer) error {
	return func(p render.Printer) error { return p.Clusters(render.Document{Clusters: all}) }
}

func TestFindingsPage(t *testing.T) {
	const page = "../../../docs/findings.md"
	want := drawn(t, render.Printer{Format: render.Markdown}, func(p render.Printer) error { return p.Catalogue(diagnose.Catalogue()) })
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(page)
	if diff := cmp.Diff(want, strings.ReplaceAll(string(got), "\r", "")); diff != "" {
		t.Errorf("docs/findings.md differs from the catalogue; run make docs (%v)\n%s", err, diff)
	}
}

func brokenNat() result.Cluster {
	findings := []finding.Finding{{
		Code: "NatGatewayNotPublic", Severity: finding.Error, Resource: "nat-1", Summary: "nat-1 has no route to the internet",
		Affects: []string{"api", "batch", "web"}, Evidence: []string{"one", "two"},
		Paths:     []finding.Path{{To: "ECR", Hops: []string{"subnet-1", "rtb-1", "nat-1"}, Blocked: "it loops"}},
		ChangedBy: &finding.Change{Call: "ReplaceRoute", By: "deploy", At: noon},
		Fix:       finding.Advise("replace the route").Run("aws", "ec2", "replace-route"),
	}, {
		Code: "NetworkPathUnknown", Severity: finding.Unknown, Resource: "tgw-1", Summary: "the path leaves the VPC",
		Paths: []finding.Path{{Hops: []string{"subnet-2", "tgw-1"}, Blocked: "a transit gateway"}},
	}}
	return result.Cluster{
		Name: "prod", Region: "eu-west-1", Status: snapshot.Active, Findings: findings, Remaining: findings, Passed: []finding.Code{"SubnetInvalid"},
		Actions: []result.Action{{Kind: result.CreateEntry, Type: "EC2", PrincipalARN: "role/node", Status: result.Skipped, Guard: "paused", Reason: "writes are paused"}},
	}
}

func TestTerminal(t *testing.T) {
	const want = `error[NatGatewayNotPublic]: nat-1 has no route to the internet
  affects   node groups api, batch and web in prod (eu-west-1)
  evidence  one
            two
  path      subnet-1 → rtb-1 → nat-1 ✗ it loops (to ECR)
  changed   by deploy, with ReplaceRoute at 2026-06-01 12:00:00 UTC
  fix       replace the route:
            aws ec2 replace-route
  more      nodemedic explain NatGatewayNotPublic

unknown[NetworkPathUnknown]: the path leaves the VPC
  affects   prod (eu-west-1)
  resource  tgw-1
  path      subnet-2 → tgw-1 ? a transit gateway
  more      nodemedic explain NetworkPathUnknown

skipped[CreateAccessEntry]: create the EC2 access entry of node
  role      role/node
  why       writes are paused

prod (eu-west-1): 1 error, 1 unknown
`
	if diff := cmp.Diff(want, drawn(t, render.Printer{}, clusters(brokenNat()))); diff != "" {
		t.Error(diff)
	}
	colored := drawn(t, render.Printer{Color: true}, clusters(brokenNat()))
	if bare := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, ""); bare != want || bare == colored {
		t.Errorf("colour should be all that differs:\n%s", colored)
	}
	if verbose := drawn(t, render.Printer{Verbose: true}, clusters(brokenNat())); !strings.Contains(verbose, "SubnetInvalid") {
		t.Errorf("what passed is not listed:\n%s", verbose)
	}
}

func TestMarkdownDrawsPaths(t *testing.T) {
	page := drawn(t, render.Printer{Format: render.Markdown}, clusters(brokenNat()))
	for _, want := range []string{
		"## prod (eu-west-1)\n\n### error NatGatewayNotPublic: nat-1 has no route to the internet\n",
		"```mermaid\nflowchart LR\n" + `  p0h0["subnet-1"] --> p0h1["rtb-1"] --> p0h2["nat-1"] --x|"it loops"| p0to(["ECR"])` + "\n```\n",
		`p0h1["tgw-1"] -.->|"a transit gateway"|`,
		"```sh\naws ec2 replace-route\n```\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}

func TestJSONListsAreNeverNull(t *testing.T) {
	bare := result.Cluster{Findings: []finding.Finding{{Paths: []finding.Path{{}}}}, Roles: []result.Role{{}}}
	for _, view := range []func(render.Printer) error{
		clusters(), clusters(result.Cluster{}, bare),
		func(p render.Printer) error { return p.History(nil) },
		func(p render.Printer) error { return p.Checks(nil) },
		func(p render.Printer) error { return p.Replays(nil, nil) },
	} {
		if got := drawn(t, render.Printer{Format: render.JSON}, view); strings.Contains(got, "null") || !json.Valid([]byte(got)) {
			t.Error(got)
		}
	}
	if bare.Findings[0].Evidence != nil {
		t.Error("printing changed its input")
	}
}

const hostile = "x\"'$(id)${y}`id````\nFORGED\r\x1b[2J\u009b\u202e\U000e0041<img src=x>[a](b)|\"]-->z"

func hostileViews() map[string]func(render.Printer) error {
	const h = hostile
	fix := finding.Advise(h).Run("echo", h).Declare(finding.EntryResource(h, h, h))
	findings := []finding.Finding{{
		Code: h, Severity: h, Resource: h + "r", Summary: h, Evidence: []string{h, h}, Affects: []string{h}, Fix: fix,
		Paths: []finding.Path{{To: h, Hops: []string{h, h}, Blocked: h}}, ChangedBy: &finding.Change{Call: h, By: h},
		Progress: []string{h, h},
	}}
	action := result.Action{Kind: h, PrincipalARN: h, Status: result.Applied, Reason: h, Guard: h, Type: h, PolicyARN: h, ID: h, Terraform: fix.Terraform}
	c := result.Cluster{
		Name: h, Region: h, Status: h, Note: h, Settling: []string{h}, Passed: []finding.Code{"Passed"}, Findings: findings, Remaining: findings,
		Actions: []result.Action{action}, Roles: []result.Role{{ARN: h, Groups: []string{h}, Entry: h, Needs: h, VouchedBy: h, Guard: h, Evidence: []string{h}}},
		Groups:    []result.Group{{Name: h, Verdict: "failing", Symptom: &result.Symptom{Summary: h}}},
		Unchecked: []finding.Unchecked{{Code: h, Lacks: []string{h}}},
	}
	return map[string]func(render.Printer) error{
		"clusters": clusters(c, c),
		"outcome":  func(p render.Printer) error { return p.Outcome(c) },
		"roles":    func(p render.Printer) error { return p.Roles(render.Document{Clusters: []result.Cluster{c}}) },
		"actions":  func(p render.Printer) error { return p.Actions(c) },
		"message":  func(p render.Printer) error { return p.Message(h, h) },
		"checks": func(p render.Printer) error {
			return p.Checks([]render.Check{{Name: h, Status: "ok", Detail: h}, {Name: h, Status: h, Detail: h, Fix: fix}})
		},
		"history": func(p render.Printer) error {
			return p.History([]state.Record{{Action: action, Region: h, Cluster: h, Actor: h, Cause: state.Cause{Event: h, By: h}}})
		},
		"replay": func(p render.Printer) error {
			return p.Replays([]render.Replay{{
				Title: h, Events: []render.Event{{File: h, Outcome: h, Detail: h, Reason: h, Count: 1}},
				Steps: []render.Step{{Event: h, Pass: &c}}, Clusters: []result.Cluster{c},
			}}, []render.Failure{{Message: h}})
		},
	}
}

func TestHostileTextStaysText(t *testing.T) {
	asJSON, _ := json.Marshal(hostile)
	for name, view := range hostileViews() {
		for _, format := range []render.Format{render.Text, render.JSON, render.Markdown} {
			t.Run(name+"/"+string(format), func(t *testing.T) {
				out := drawn(t, render.Printer{Format: format, Verbose: true}, view)
				if !strings.Contains(out, "FORGED") || regexp.MustCompile(`(?m)^\s*FORGED`).MatchString(out) {
					t.Errorf("the text is missing, or began a line:\n%s", out)
				}
				for _, r := range out {
					if r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) {
						t.Fatalf("raw %U in:\n%q", r, out)
					}
				}
				switch format {
				case render.JSON:
					var document any
					err := json.Unmarshal([]byte(out), &document)
					if again, _ := json.Marshal(document); err != nil || !bytes.Contains(again, asJSON) {
						t.Errorf("the text does not decode to what it was (%v):\n%s", err, out)
					}
				case render.Markdown:
					checkMarkdown(t, out)
				}
			})
		}
	}
}

// checkMarkdown wants no live markup outside code, and nothing but plain labels in a diagram.
func checkMarkdown(t *testing.T, page string) {
	const label = `"[\pL\pN ./,#;-]+"`
	diagram := regexp.MustCompile(`^(flowchart LR|  p\dh\d\[` + label + `\]( --> p\dh\d\[` + label + `\])* --x\|` + label + `\| p\dto\(\[` + label + `\]\))$`)
	var fence, language string
	for line := range strings.SplitSeq(page, "\n") {
		bare := regexp.MustCompile(`\\.`).ReplaceAllString(line, "")
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			language = strings.TrimLeft(line, "`")
			fence = strings.TrimSuffix(line, language)
		case fence != "" && strings.HasPrefix(strings.TrimSpace(line), fence):
			fence = ""
		case fence != "" && language == "mermaid" && !diagram.MatchString(line):
			t.Errorf("a label broke out: %s", line)
		case fence == "" && (strings.ContainsAny(bare, "`<>[]$") || strings.Contains(bare, "|") && !strings.HasPrefix(line, "|")):
			t.Errorf("live markup: %s", line)
		}
	}
	if fence != "" {
		t.Error("a code block is left open")
	}
}

func TestMarkdownLinesStartNoList(t *testing.T) {
	got := drawn(t, render.Printer{Format: render.Markdown}, func(p render.Printer) error { return p.Message(nil, "- a", "12. b", "    c", "1 d") })
	if want := "\\- a\n\n12\\. b\n\nc\n\n1 d\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWrappingKeepsWhatIsCopiedWhole(t *testing.T) {
	f := finding.Finding{
		Code: "Code", Severity: finding.Error, Resource: "prod", Summary: "a summary that is too long for a narrow terminal to show",
		Evidence: []string{"one line of evidence that goes on and on and on", "another"},
		Fix: finding.Advise("run `nodemedic repair prod --role node` or this").
			Run("aws", "eks", "tag", "--name", "prod", "--tags", "a quoted value that is wider than the room"),
	}
	c := result.Cluster{Name: "prod", Region: "r", Findings: []finding.Finding{f}, Remaining: []finding.Finding{f}}
	const want = `error[Code]: a summary that is too long for a
    narrow terminal to show
  affects   prod (r)
  evidence  one line of evidence that goes on and
              on and on
            another
  fix       run
            ` + "`nodemedic repair prod --role node`" + ` or
            this:
            aws eks tag --name prod --tags \
              'a quoted value that is wider than the room'
  more      nodemedic explain Code

prod (r): 1 error
`
	if diff := cmp.Diff(want, drawn(t, render.Printer{Width: 50}, clusters(c))); diff != "" {
		t.Error(diff)
	}
}
