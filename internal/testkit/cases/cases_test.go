package cases_test

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/testkit/cases"
)

func inspect(t *testing.T, c cases.Case, cloud *fakeaws.Sim) result.Cluster {
	t.Helper()
	region := cases.RegionOf(cloud.Account())
	h := &handler.Handler{
		Clients: awsapi.New(cloud.Config(region)), Store: store.NewMemory(cloud), Clock: cloud,
		Log: slog.New(slog.DiscardHandler), Settings: c.Config(), Account: cloud.Account().AccountID,
	}
	result, err := h.Inspect(t.Context(), handler.Request{Region: region, Cluster: sample.ClusterName, Hints: c.Hints})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestCases(t *testing.T) {
	for _, c := range cases.All() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			cloud := fakeaws.New(c.Account())
			cluster := inspect(t, c, cloud)
			checkOutput(t, cluster)
			findings := cluster.Findings
			var codes []finding.Code
			for _, f := range findings {
				codes = append(codes, f.Code)
				if f.Resource == "" || f.Summary == "" || f.Fix.Advice+f.Fix.CLI == "" {
					t.Errorf("%s lacks a resource, a summary or a fix: %+v", f.Code, f)
				}
			}
			for _, f := range findings {
				if i := slices.IndexFunc(c.NeverSays, func(harm string) bool { return strings.Contains(text(f), harm) }); i >= 0 {
					t.Errorf("%s says %q:\n%s", f.Code, c.NeverSays[i], text(f))
				}
			}
			if !slices.Equal(codes, c.Want) {
				shown, _ := json.MarshalIndent(findings, "", "  ")
				t.Fatalf("found %v, want %v\n%s", codes, c.Want, shown)
			}
			if c.Severity != "" && findings[0].Severity != c.Severity {
				t.Errorf("severity %s, want %s", findings[0].Severity, c.Severity)
			}
			for _, want := range c.Says {
				if said := text(findings[0]); !strings.Contains(said, want) {
					t.Errorf("the first finding does not say %q:\n%s", want, said)
				}
			}
			if writes := cloud.Calls().Writes(); len(writes) > 0 {
				t.Errorf("a diagnosis wrote: %v", writes)
			}
		})
	}
}

func text(f finding.Finding) string {
	lines := slices.Concat([]string{f.Resource, f.Summary, f.Fix.Advice, f.Fix.CLI, f.Fix.Terraform}, f.Evidence, f.Affects)
	for _, path := range f.Paths {
		lines = append(lines, strings.Join(path.Hops, " → ")+" ✗ "+path.Blocked)
	}
	if f.ChangedBy != nil {
		lines = append(lines, f.ChangedBy.By, f.ChangedBy.Call)
	}
	return strings.Join(lines, "\n")
}

func TestEveryCodeHasACaseAndANearMiss(t *testing.T) {
	raised, quiet := map[finding.Code]bool{}, map[finding.Code]bool{}
	for _, c := range cases.All() {
		for _, code := range c.Want {
			raised[code] = true
		}
		for _, code := range c.Quiet {
			quiet[code] = true
			known := slices.ContainsFunc(diagnose.Checks(), func(check *diagnose.Check) bool { return check.Code == code })
			if !known || slices.Contains(c.Want, code) {
				t.Errorf("%s: %s is not in the catalogue, or is both wanted and quiet", c.Name, code)
			}
		}
	}
	for _, check := range diagnose.Checks() {
		if !raised[check.Code] || !quiet[check.Code] {
			t.Errorf("%s: raised by a case: %t; has a near miss: %t", check.Code, raised[check.Code], quiet[check.Code])
		}
	}
}
