package cli_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files and docs/diagnosis.svg")

// wide is the shell of the golden files: text wraps as on a terminal of 100 columns.
func (s *shell) wide() *shell { return s.with("COLUMNS=100") }

// golden wants stdout to be testdata/golden/NAME.txt.
func (r ran) golden(name string) ran {
	r.t.Helper()
	wantFile(r.t, filepath.Join("testdata", "golden", name+".txt"), r.stdout)
	return r
}

// wantFile compares a file with the text or, with -update, writes it.
func wantFile(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	held, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(held), "\r\n", "\n"), text); diff != "" {
		t.Errorf("%s is out of date; if the change is meant, run make docs (-file +output):\n%s", path, diff)
	}
}
