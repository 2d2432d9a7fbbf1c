//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

const checkFiles = "testdata/check"

// checkedStack is a root module and its account: EKS is ours, and EC2, IAM and Auto Scaling are moto's.
type checkedStack struct {
	tofuModule
	cloud *fakeaws.Sim
	url   string
}

func newCheckedStack(t *testing.T) checkedStack {
	images, err := filepath.Abs(filepath.Join(checkFiles, "images.json"))
	if err != nil {
		t.Fatal(err)
	}
	a := sample.Empty()
	cloud := fakeaws.New(a, fakeaws.WallClock(), fakeaws.TransitionsTake(0))
	cloud.AddCaller("testing", sample.AdminRoleARN)
	moto := startMoto(t, "MOTO_ACCOUNT_ID="+sample.AccountID, "MOTO_AMIS_PATH="+images)
	if err := cloud.Fallback(moto, "ec2", "iam", "autoscaling", "kms"); err != nil {
		t.Fatal(err)
	}
	server, err := cloud.Listen()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return checkedStack{newTofuModule(t, server.URL), cloud, server.URL}
}

// in returns the stack for a subtest.
func (s checkedStack) in(t *testing.T) checkedStack {
	s.t = t
	return s
}

func (s checkedStack) read(dir, name string) string {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		s.t.Fatal(err)
	}
	return string(text)
}

func (s checkedStack) configure(c change) {
	s.t.Helper()
	for _, name := range c.add {
		s.write(name, s.read(checkFiles, name))
	}
	for _, name := range c.remove {
		if err := os.Remove(filepath.Join(s.dir, name)); err != nil {
			s.t.Fatal(err)
		}
	}
	for _, e := range c.edits {
		text := s.read(s.dir, e.file)
		if n := strings.Count(text, e.old); n != 1 {
			s.t.Fatalf("%s stands %d times in %s", e.old, n, e.file)
		}
		s.write(e.file, strings.Replace(text, e.old, e.new, 1))
	}
}

func (s checkedStack) tofu(verb string, args ...string) string {
	s.t.Helper()
	return mustRun(s.t, s.dir, s.env, "tofu", append([]string{verb, "-no-color"}, args...)...)
}

// plan saves a plan, which must change something, and returns its JSON.
func (s checkedStack) plan(flags ...string) string {
	s.t.Helper()
	out := s.tofu("plan", append(flags, "-out=tfplan")...)
	if strings.Contains(out, "No changes.") {
		s.t.Fatal(out)
	}
	return s.tofu("show", "-json", "tfplan")
}

// apply applies the saved plan. It then ages each new cluster by 20 minutes, since a cluster's first quarter of an
// hour turns some errors into warnings, and the CLI goes by the machine's clock.
func (s checkedStack) apply() {
	s.t.Helper()
	s.tofu("apply", "-parallelism=30", "tfplan")
	aged := time.Now().Add(-20 * time.Minute)
	s.cloud.Edit(func(a *account.Account) {
		for _, cluster := range sample.Home(a).Clusters {
			if cluster.CreatedAt.After(aged) {
				cluster.CreatedAt = account.At(aged)
			}
		}
	})
}

// report is what check or diagnose says of each cluster, by name.
type report map[string]clusterReport

type clusterReport struct {
	Name                       string
	Findings, Existing, Mended []finding.Finding
}

func (s checkedStack) check(plan string) report {
	s.t.Helper()
	return s.nodemedic(plan, "check", "-")
}

func (s checkedStack) diagnose() report {
	s.t.Helper()
	return s.nodemedic("", "diagnose", "--all")
}

// nodemedic runs the built CLI, which must only read, and holds its exit status against its findings.
func (s checkedStack) nodemedic(stdin string, args ...string) report {
	s.t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(s.t.Context(), buildCLI(s.t), append(args, "--read-cluster=false", "-o", "json")...)
	command.Env, command.Stdin, command.Stderr = awsEnv(s.url), strings.NewReader(stdin), &stderr
	s.cloud.ResetCalls()
	out, err := command.Output()
	var document struct{ Clusters []clusterReport }
	if parseErr := json.Unmarshal(out, &document); parseErr != nil {
		s.t.Fatalf("%s: %v\n%s%s", args[0], errors.Join(err, parseErr), out, &stderr)
	}
	if writes := s.cloud.Calls().Writes(); len(writes) > 0 {
		s.t.Errorf("%s wrote:\n%s", args[0], writes)
	}
	clusters, want := report{}, 0
	for _, cluster := range document.Clusters {
		clusters[cluster.Name] = cluster
		if slices.ContainsFunc(cluster.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error }) {
			want = 1
		}
		for _, f := range cluster.Findings {
			s.t.Logf("%s %s: %s %s: %s %q", args[0], cluster.Name, f.Severity, f.Code, f.Summary, f.Addresses)
		}
	}
	if got := command.ProcessState.ExitCode(); got != want {
		s.t.Errorf("%s: exit status %d, want %d\n%s", args[0], got, want, &stderr)
	}
	return clusters
}
