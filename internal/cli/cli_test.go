package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

var commands = []string{
	"demo", "replay", "explain", "diagnose", "check", "roles", "repair", "capture",
	"status", "doctor", "history", "undo", "forget", "pause", "resume", "setup-reads",
}

func TestEveryCommandHasExamplesAndDocs(t *testing.T) {
	s := newShell(t, sample.Empty())
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "cli.md"))
	if err != nil {
		t.Fatal(err)
	}
	s.run(0).prints(commands...)
	s.run(0, "--version").prints("nodemedic ")
	for _, command := range commands {
		help := s.run(0, command, "--help").prints("Examples:", "  nodemedic "+command).stdout
		for _, word := range append(strings.Fields(help), "`"+command) {
			if word = strings.Trim(word, ".,:;"); (strings.HasPrefix(word, "--") || word[:min(1, len(word))] == "`") && word != "--max-items" && !strings.Contains(string(page), word) {
				t.Errorf("docs/cli.md does not mention %s of %s", word, command)
			}
		}
	}
}

func TestBadUsageIsRefusedBeforeAnyCall(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.write("typo.json", `{"mdoe": "report", "settleSeconds": "x"}`)
	s.write("code.json", `{"ignore": [{"cluster": "*", "code": "AccessEntryMising"}]}`)
	s.write("cut.json", "{\n\"formatVersion\": 1,")
	for args, want := range map[string]string{
		"diagnos prod":                       "did you mean diagnose?",
		"diagnose":                           "either CLUSTER or --all",
		"diagnose prod --all":                "either CLUSTER or --all",
		"diagnose a b":                       `"b" is one argument too many`,
		"diagnose --all --watch":             "need one CLUSTER",
		"diagnose prod --colour":             "unknown flag: --colour; see nodemedic diagnose --help",
		"diagnose prod -o yaml":              "text, json or markdown",
		"diagnose prod --region Ireland":     `"Ireland" is not the name of a region`,
		"diagnose prod --profile none":       `no profile "none"`,
		"diagnose prod --account=":           "--account is empty",
		"diagnose prod --account none.json":  "none.json: no such file",
		"diagnose prod --account cut.json":   "cut.json: line 2",
		"diagnose prod --config typo.json":   `did you mean "mode"`,
		"repair prod --yes --config=":        "--config is empty",
		"repair prod --yes --profile=":       "--profile is empty",
		"repair prod --config code.json":     "code.json: ignore[0].code",
		"repair arn:aws:eks:r:1:cluster/p":   "p --region r",
		"forget prod":                        "forget needs CLUSTER and ROLE",
		"pause prod-*":                       "is no cluster's name",
		"pause --for soon":                   "no length of time",
		"pause --for=-2h":                    "no length of time",
		"pause --for=":                       "--for is empty",
		"history --limit=-1":                 "negative",
		"replay":                             "needs a file of events",
		"replay - --yes":                     "go with --live",
		"replay - --live --account cut.json": "not both",
		"replay none.json":                   "none.json: no such file",
		"explain AccessEntryMising":          "did you mean AccessEntryMissing",
	} {
		s.run(2, strings.Fields(args)...).says(want)
	}
	s.run(2, "resume", "").says("CLUSTER is empty")
	if calls := s.Calls(); len(calls) > 0 {
		t.Errorf("called:\n%s", calls)
	}
}

func TestAFailureIsStillOneJSONDocument(t *testing.T) {
	s := newShell(t, sample.Managed())
	r := s.run(2, "diagnose", "prdo", "-o", "json").prints(`"clusters": []`).says("did you mean prod?")
	if d := r.document(); len(d.Errors) != 1 {
		t.Error(d.Errors)
	}
}

func TestCredentialsAndRegionEachGetOneSentence(t *testing.T) {
	s := newShell(t, sample.Managed())
	one := func(r ran, want string) {
		if r.says(want); strings.Count(r.stderr, "\n") != 1 || r.stdout != "" {
			t.Errorf("want one line, got:\n%s%s", r.stdout, r.stderr)
		}
	}
	one(s.with("AWS_REGION=", "AWS_DEFAULT_REGION=").run(2, "diagnose", "prod"), "no AWS region is set")
	one(s.with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=").run(2, "diagnose", "prod"), "no AWS credentials were found")
	s.write(".aws/config", "[profile work]\nregion = eu-west-1\naws_access_key_id = a\naws_secret_access_key = b\n"+
		"[profile sso]\nsso_start_url = http://127.0.0.1/start\nsso_region = eu-west-1\nsso_account_id = 111122223333\nsso_role_name = r\n")
	s.with("AWS_REGION=", "AWS_DEFAULT_REGION=").run(0, "diagnose", "prod", "--profile", "work")
	one(s.run(2, "diagnose", "prod", "--profile", "sso"), "aws sso login")
	s.Before(fakeaws.Fail("*", fakeaws.Always, &fakeaws.APIError{Status: 403, Code: "ExpiredToken", Message: "expired"}))
	one(s.run(2, "diagnose", "prod"), "credentials have expired")
	one(s.run(2, "repair", "prod", "--yes"), "credentials have expired")
}

func TestOfflineCommandsNeedNothing(t *testing.T) {
	s := newShell(t, sample.Empty())
	file := s.save("a.json", lostEntry())
	bare := s.with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_REGION=", "AWS_DEFAULT_REGION=", "AWS_PROFILE=none")
	for _, s := range []*shell{s, bare} {
		s.run(0, "demo").prints("found     error[AccessEntryMissing]", "waits     20s", "+20s", "verified", "--details adds import blocks", "!import {", "no errors remain", "!nodemedic undo").
			prints("created without node pools", "(firstGrantSeconds)", "+20m")
		s.run(0, "replay", fixture(t, "delete-access-entry"))
		s.run(1, "diagnose", "prod", "--account", file).prints("planned[CreateAccessEntry]")
		s.run(1, "roles", "--all", "--account", file).prints("prod-node: would be restored", "known by  the EKS API")
		s.run(0, "explain").prints("Network", "NatGatewayNotPublic")
		s.run(0, "explain", "natgatewaynotpublic").prints("remedy")
	}
	if calls := s.Calls(); len(calls) > 0 {
		t.Errorf("called:\n%s", calls)
	}
}

func TestCompletion(t *testing.T) {
	a := sample.Managed()
	sample.AddCluster(a, "staging")
	s := newShell(t, a)
	complete := func(s *shell, args ...string) string {
		out, _ := s.command(append([]string{"__complete"}, args...)...).Output()
		return strings.TrimSuffix(string(out), ":4\n")
	}
	for _, c := range [][2]string{
		{complete(s, "diagnose", ""), "prod\nstaging\n"},
		{complete(s, "forget", "st"), "staging\n"},
		{complete(s, "forget", "staging", ""), ""},
		{complete(s, "roles", "--account", s.save("a.json", sample.Managed()), ""), "prod\n"},
		{complete(s.with("AWS_ACCESS_KEY_ID="), "diagnose", ""), ""},
		{complete(s, "explain", "natg"), "NatGatewayNotPublic\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "x\"'$(id)${y}`id`\nFORGED\x1b[2J\u202e"
	s := newShell(t, lostEntry())
	s.Before(fakeaws.Fail("eks:ListNodegroups", fakeaws.Always, &fakeaws.APIError{Status: 400, Code: "Odd", Message: hostile}))
	file := s.write(hostile+".json", deletion(sample.AccountID, "prod", sample.RoleARN(hostile)))
	for _, format := range []string{"text", "json", "markdown"} {
		for _, c := range []struct {
			status int
			args   []string
		}{
			{2, []string{hostile}}, {2, []string{"diagnose", "--" + hostile}}, {2, []string{"diagnose", hostile}}, {2, []string{"explain", hostile}},
			{2, []string{"replay", hostile}}, {2, []string{"demo", "--config", file}}, {1, []string{"diagnose", "prod", "--details"}},
			{0, []string{"replay", file}},
		} {
			r := s.run(c.status, append([]string{"-o", format}, c.args...)...).prints("!\nFORGED")
			if !strings.Contains(r.stdout+r.stderr, "FORGED") {
				t.Errorf("%q does not show the text:\n%s%s", r.args, r.stdout, r.stderr)
			}
		}
	}
}
