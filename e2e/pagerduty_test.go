//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestThePagerDutyRecipePassesCfnLint(t *testing.T) {
	page, err := os.ReadFile("../docs/alerts.md")
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile("(?s)<!-- pagerduty -->\\s+```yaml(.*?)```").FindSubmatch(page)
	if recipe == nil {
		t.Fatal("docs/alerts.md has no recipe")
	}
	file := filepath.Join(t.TempDir(), "pagerduty.yaml")
	if err := os.WriteFile(file, recipe[1], 0o644); err != nil {
		t.Fatal(err)
	}
	cfnLint(t, e2eRegion, file)
}
