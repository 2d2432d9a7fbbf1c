//go:build linux

package cli_test

import (
	"fmt"
	"html"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

const pictureColumns = 100

var colourCode = regexp.MustCompile("\x1b\\[([0-9;]*)m")

// The README's picture is what a terminal is sent. The golden file is the same text without its colours.
func TestPictureIsCurrent(t *testing.T) {
	s := newShell(t, sample.Empty())
	args := []string{"diagnose", "prod", "--account", s.save("prod.account.json", failedGroup())}
	screen, tty := openTerminal(t)
	defer screen.Close()
	if err := unix.IoctlSetWinsize(int(tty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 25, Col: pictureColumns}); err != nil {
		t.Fatal(err)
	}
	cmd := s.command(args...)
	cmd.Stdout = tty
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	tty.Close()
	sent, _ := io.ReadAll(screen) // which ends in an error when the program does
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v\n%s", err, sent)
	}
	shown := strings.ReplaceAll(string(sent), "\r\n", "\n")
	wantFile(t, filepath.Join("testdata", "golden", "failing-group.txt"), colourCode.ReplaceAllString(shown, ""))
	wantFile(t, filepath.Join("..", "..", "docs", "diagnosis.svg"), picture(t, "\x1b[2m$\x1b[0m nodemedic "+strings.Join(args, " ")+"\n"+shown))
}

// picture draws a terminal. Each run of text is pinned to its columns, so that they line up in any monospaced font.
func picture(t *testing.T, shown string) string {
	const cell, leading, border = 8.4, 20, 18
	styles := map[string]string{
		"0": "", "1": ` font-weight="bold" fill="#f0f6fc"`, "2": ` fill="#9198a1"`,
		"1;31": ` font-weight="bold" fill="#ff7b72"`, "1;32": ` font-weight="bold" fill="#56d364"`, "1;33": ` font-weight="bold" fill="#e3b341"`,
	}
	lines := strings.Split(strings.TrimSuffix(shown, "\n"), "\n")
	var svg strings.Builder
	width, height := pictureColumns*cell+2*border, len(lines)*leading+2*border
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" viewBox="0 0 %.0[1]f %[2]d" role="img">
<!-- Generated from the CLI's output by "make picture". -->
<title>%s</title>
<rect width="100%%" height="100%%" rx="8" fill="#0d1117"/>
<g font-family="ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#d1d7e0">
`, width, height, "nodemedic names why a node group has failed, in a simulated account")
	for row, line := range lines {
		column, style := 0, ""
		codes := colourCode.FindAllStringSubmatch(line, -1)
		for i, text := range colourCode.Split(line, -1) {
			for _, run := range regexp.MustCompile(` +|[^ ]+( [^ ]+)*`).FindAllString(text, -1) {
				length := utf8.RuneCountInString(run)
				if run[0] != ' ' {
					fmt.Fprintf(&svg, `<text x="%.1f" y="%d" textLength="%.1f"%s>%s</text>`+"\n",
						border+float64(column)*cell, border+row*leading+15, float64(length)*cell, style, html.EscapeString(run))
				}
				column += length
			}
			if i < len(codes) {
				var known bool
				if style, known = styles[codes[i][1]]; !known {
					t.Fatalf("the picture has no style for %q", codes[i][0])
				}
			}
		}
		if column > pictureColumns {
			t.Errorf("a line does not fit the picture: %s", line)
		}
	}
	return svg.String() + "</g>\n</svg>\n"
}
