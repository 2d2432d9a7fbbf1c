package render

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
)

const (
	labelWidth = 9
	// margin is the column at which a card's rows start.
	margin = 2 + labelWidth + 1
	// narrowest is the least width at which wrapping helps.
	narrowest = 40
)

type terminal struct {
	out   *bytes.Buffer
	color bool
	// width is where lines wrap, or 0.
	width int
	// brief leaves out what only --details shows, and omitted names what it has left out and not yet owned up to.
	brief   bool
	omitted []string
	// spaced is set after a block, which a blank line parts from whatever follows.
	spaced bool
}

func (t *terminal) paint(tone tone, quoted string) string {
	if !t.color || tone == plain || quoted == "" {
		return quoted
	}
	return "\x1b[" + [...]string{good: "1;32", bad: "1;31", wary: "1;33", faint: "2", bold: "1"}[tone] + "m" + quoted + "\x1b[0m"
}

// room is how many columns are left of a width after an indent.
func room(width, indent int) int {
	if width < narrowest {
		return math.MaxInt32
	}
	return width - indent
}

// wrap paints the spans, in lines of that many columns. All lines but the first are indented by hang, which may be
// negative where the caller indents them less than the first.
func (t *terminal) wrap(room, hang int, spans ...span) []string {
	var text string
	for _, s := range spans {
		text += s.text
	}
	var lines []string
	for i, p := range cut(text, betweenWords(text), room, room-hang) {
		line, at := strings.Repeat(" ", min(i, 1)*max(hang, 0)), 0
		for _, s := range spans {
			if from, to := max(p.from, at), min(p.to, at+len(s.text)); from < to {
				line += t.paint(s.tone, text[from:to])
			}
			at += len(s.text)
		}
		lines = append(lines, line)
	}
	return lines
}

func (t *terminal) write(lines ...string) {
	for _, line := range lines {
		t.out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

func (t *terminal) gap() {
	if t.out.Len() > 0 {
		t.write("")
	}
}

func (t *terminal) heading(text string) {
	t.gap()
	t.write(t.wrap(room(t.width, 0), 2, span{bold, quote.Line(text)})...)
	t.spaced = false
}

func (t *terminal) line(tone tone, text string) {
	if t.spaced {
		t.gap()
	}
	t.write(t.wrap(room(t.width, 0), 2, span{tone, quote.Line(text)})...)
	t.spaced = false
}

func (t *terminal) omit(what ...string) {
	for _, name := range what {
		if !slices.Contains(t.omitted, name) {
			t.omitted = append(t.omitted, name)
		}
	}
}

func (t *terminal) nameOmitted() {
	if len(t.omitted) > 0 {
		t.line(faint, "--details adds "+List(t.omitted, "and"))
	}
	t.omitted = nil
}

func (t *terminal) card(c card) {
	if t.brief {
		c = c.shortened()
		t.omit(c.omitted...)
	}
	t.gap()
	t.write(t.cardLines(c)...)
	t.spaced = true
}

func (t *terminal) cardLines(c card) []string {
	var lines []string
	for _, head := range append([]card{c}, c.also...) {
		lines = append(lines, t.headline(head)...)
	}
	for _, r := range c.rows {
		label := r.label
		for _, line := range t.linesOf(r) {
			lines = append(lines, "  "+t.paint(faint, label)+pad(label, labelWidth)+" "+line)
			label = ""
		}
	}
	return lines
}

func (t *terminal) headline(c card) []string {
	if c.code != "" {
		c.tag += "[" + c.code + "]"
	}
	if c.title != "" {
		c.title = ": " + c.title
	}
	return t.wrap(room(t.width, 0), 4, span{c.tone, quote.Line(c.tag)}, span{bold, quote.Line(c.title)})
}

func (t *terminal) linesOf(r row) []string {
	width, hang := t.width, 0
	if r.prose {
		width = min(cmp.Or(width, screenColumns), screenColumns)
	}
	if len(r.lines)+len(r.paths) > 1 { // so that one can tell where each starts
		hang = 2
	}
	var lines []string
	for _, line := range r.lines {
		lines = append(lines, t.wrap(room(width, margin), hang, span{plain, quote.Line(line)})...)
	}
	for line := range strings.Lines(r.code) {
		if line = quote.Line(strings.TrimSuffix(line, "\n")); r.language == "sh" {
			lines = append(lines, wrapCommand(line, room(t.width, margin))...)
		} else {
			lines = append(lines, line)
		}
	}
	for _, path := range r.paths {
		lines = append(lines, t.wrap(room(width, margin), hang, pathSpans(path, r.untraced)...)...)
	}
	return lines
}

func pathSpans(path finding.Path, untraced bool) []span {
	var spans []span
	add := func(tone tone, text string) {
		if len(spans) > 0 {
			spans = append(spans, span{plain, " "})
		}
		spans = append(spans, span{tone, quote.Line(text)})
	}
	if len(path.Hops) > 0 {
		add(plain, strings.Join(path.Hops, " → "))
	}
	if path.Blocked != "" {
		if untraced {
			add(wary, "?")
		} else {
			add(bad, "✗")
		}
		add(plain, path.Blocked)
	}
	if path.To != "" {
		add(faint, "(to "+path.To+")")
	}
	return spans
}

// table aligns its columns, and wraps the last.
func (t *terminal) table(header []string, rows [][]string) {
	if t.spaced {
		t.gap()
	}
	widths := make([]int, len(header))
	for _, cells := range rows {
		for i, cell := range cells {
			widths[i] = max(widths[i], columns(quote.Line(cell)))
		}
	}
	for _, cells := range rows {
		if len(cells) == 0 {
			continue
		}
		start, indent, last := "  ", 2, quote.Line(cells[len(cells)-1])
		for i, cell := range cells[:len(cells)-1] {
			if cell = quote.Line(cell); widths[i] > 0 {
				start += t.paint(toneOf(cell), cell) + pad(cell, widths[i]) + "  "
				indent += widths[i] + 2
			}
		}
		hang := 0
		if room(t.width, indent) < narrowest/2 { // too little is left beside the other columns
			hang = 4 - indent
		}
		for _, line := range t.wrap(room(t.width, indent), hang, span{toneOf(last), last}) {
			t.write(start + line)
			start = strings.Repeat(" ", indent+hang)
		}
	}
	t.spaced = true
}

func pad(text string, width int) string { return strings.Repeat(" ", max(0, width-columns(text))) }

// toneOf is the colour of a severity or a status.
func toneOf(word string) tone {
	switch word {
	case "error", "failed", "found", "failing":
		return bad
	case "warning", "unknown", "planned", "skipped", "intended", "missed", "waits", notSeen, "stale", "never seen", "not read":
		return wary
	case "applied", "verified", "cleared", "ok", "joining":
		return good
	case "info", "ignored", "off":
		return faint
	}
	return plain
}
