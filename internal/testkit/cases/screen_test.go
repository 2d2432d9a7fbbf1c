package cases_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

const screenLines, screenColumns = 25, 100

func shown(t *testing.T, p render.Printer, c result.Cluster) string {
	t.Helper()
	var out bytes.Buffer
	p.Out = &out
	if err := p.Clusters(render.Document{Clusters: []result.Cluster{c}}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// checkOutput holds a case's report to what every report promises.
func checkOutput(t *testing.T, c result.Cluster) {
	t.Helper()
	screen, piped := shown(t, render.Printer{Width: screenColumns}, c), shown(t, render.Printer{}, c)
	details := shown(t, render.Printer{Details: true}, c)
	lines := 0
	for line := range strings.Lines(screen) {
		lines += 1 + max(0, utf8.RuneCountInString(line)-2)/screenColumns
	}
	errors := slices.DeleteFunc(slices.Clone(c.Findings), func(f finding.Finding) bool { return f.Severity != finding.Error })
	if oneIncident := len(errors) == 1 || len(c.Findings) <= 1; oneIncident && lines > screenLines {
		t.Errorf("one incident takes %d lines:\n%s", lines, screen)
	}
	if words(screen) != words(piped) {
		t.Errorf("a terminal and a pipe get different words:\n%s\n%s", screen, piped)
	}
	for _, detail := range []string{`resource "aws_`, "access_entries = {", "network-insights"} {
		if strings.Contains(piped, detail) {
			t.Errorf("%q is shown without --details:\n%s", detail, piped)
		}
	}
	for _, f := range c.Findings {
		if !strings.Contains(piped, "["+string(f.Code)+"]: "+f.Summary+"\n") {
			t.Errorf("grep cannot find %s and its summary on one line:\n%s", f.Code, piped)
		}
		checkCommands(t, f.Fix.CLI)
		commands := 0
		for command := range strings.Lines(f.Fix.CLI) {
			commands += min(1, strings.Count(piped, strings.TrimSpace(command)+"\n"))
		}
		if all := strings.Count(f.Fix.CLI, "\n") + 1; len(c.Findings) == 1 && commands != 0 && commands != all {
			t.Errorf("%d of the fix's %d commands are shown:\n%s", commands, all, piped)
		}
		for fact := range strings.Lines(f.Fix.CLI + "\n" + f.Fix.Terraform + "\n" + strings.Join(f.Evidence, "\n")) {
			switch fact = strings.TrimSpace(fact); {
			case !strings.Contains(details, fact):
				t.Errorf("--details lacks %q:\n%s", fact, details)
			case !strings.Contains(piped, fact) && !strings.Contains(piped, "\n--details adds "):
				t.Errorf("%q is left out without a word:\n%s", fact, piped)
			}
		}
	}
	checkWords(t, c)
}

func words(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, " \\\n", " ")), " ")
}

// checkCommands wants a shell to read the commands alike, however narrow the terminal that they were copied from.
func checkCommands(t *testing.T, commands string) {
	t.Helper()
	parsed := func(script string) string {
		file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
		var out strings.Builder
		if err != nil || syntax.NewPrinter(syntax.SingleLine(true)).Print(&out, file) != nil {
			t.Fatalf("%v in:\n%s", err, script)
		}
		return out.String()
	}
	for _, width := range []int{40, 80, screenColumns} {
		var out bytes.Buffer
		check := render.Check{Status: "error"}
		check.Fix.CLI = commands
		if err := (render.Printer{Out: &out, Width: width, Details: true}).Checks([]render.Check{check}); err != nil {
			t.Fatal(err)
		}
		if _, copied, _ := strings.Cut(out.String(), "  fix "); parsed(copied) != parsed(commands) {
			t.Errorf("at %d columns, a shell reads\n%s\nin place of\n%s", width, parsed(copied), parsed(commands))
		}
	}
}

var (
	jargon = regexp.MustCompile(`(?i)vouch|\bmemory\b|\bguards?\b`)
	// names are the name of what held a write back, which is public, and a webhook that a case calls guard.
	names = regexp.MustCompile(`(?m)^  rule +\w+$|guard\.example\.com`)
)

func checkWords(t *testing.T, c result.Cluster) {
	t.Helper()
	var out bytes.Buffer
	p, d := render.Printer{Out: &out, Verbose: true}, render.Document{Clusters: []result.Cluster{c}}
	if p.Clusters(d) != nil || p.Roles(d) != nil {
		t.Fatal("could not print")
	}
	if word := jargon.FindString(names.ReplaceAllString(out.String(), "")); word != "" {
		t.Errorf("%q means nothing to a user:\n%s", word, out.String())
	}
}
