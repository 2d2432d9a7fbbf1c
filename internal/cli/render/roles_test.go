package render_test

import (
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/result"
)

func TestNoViewSoundsWellBesideAFault(t *testing.T) {
	unknown := []finding.Finding{{Code: "NodeRoleUnverified", Severity: finding.Unknown}}
	broken := []finding.Finding{{Code: "NoEgressRoute", Severity: finding.Error, Affects: []string{"web"}}}
	var page strings.Builder
	p := render.Printer{Out: &page, Format: render.Text}
	if err := p.Roles(render.Document{Clusters: []result.Cluster{{
		Name: "prod", Status: "ACTIVE", Findings: unknown, Remaining: unknown, Roles: []result.Role{{ARN: "node", Entry: "none", Groups: []string{"web"}}},
	}}}); err != nil {
		t.Fatal(err)
	}
	if err := p.Clusters(render.Document{Clusters: []result.Cluster{{
		Name: "prod", Status: "ACTIVE", Findings: broken, Remaining: broken,
		Groups: []result.Group{{Name: "web", Verdict: progress.Joining, Instances: []result.Instance{{Stage: progress.Ready}}}},
	}}}); err != nil {
		t.Fatal(err)
	}
	text := page.String()
	if strings.Contains(text, "no errors") || !strings.Contains(text, "1 role in use without an entry") || !strings.Contains(text, "1 Ready so far; new nodes will meet the error") {
		t.Error(text)
	}
}
