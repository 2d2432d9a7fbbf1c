package render

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
)

type markdown struct{ out *bytes.Buffer }

func (m markdown) block(text string) {
	if m.out.Len() > 0 {
		m.out.WriteByte('\n')
	}
	m.out.WriteString(strings.TrimRight(text, "\n") + "\n")
}

func (markdown) omit(...string) {}
func (markdown) nameOmitted()   {}

func (m markdown) heading(text string) { m.block("## " + quote.Markdown(text)) }

func (m markdown) line(_ tone, text string) { m.block(opening(text)) }

// opening is text at the start of a block, where it could also begin a list, a rule or indented code.
func opening(text string) string {
	text = quote.Markdown(strings.TrimLeft(text, " "))
	rest := strings.TrimLeft(text, "0123456789")
	numbered := len(rest) < len(text)
	if rest != "" && (numbered && strings.ContainsAny(rest[:1], ".)") || !numbered && strings.ContainsAny(rest[:1], "-+=")) {
		return text[:len(text)-len(rest)] + `\` + rest
	}
	return text
}

func (m markdown) card(c card) {
	head := strings.TrimSpace(c.tag + " " + c.code)
	if c.title != "" {
		head += ": " + c.title
	}
	m.block("### " + quote.Markdown(head))
	for _, r := range c.rows {
		if !r.empty() {
			m.row(r)
		}
	}
}

func (m markdown) row(r row) {
	label := "**" + strings.ToUpper(r.label[:1]) + r.label[1:] + ":**"
	switch {
	case r.prose:
		m.block(label + " " + prose(strings.Join(r.lines, " ")))
	case len(r.lines) > 1:
		m.block(label)
		var list strings.Builder
		for _, line := range r.lines {
			list.WriteString("- " + opening(line) + "\n")
		}
		m.block(list.String())
	default:
		m.block(strings.TrimSpace(label + " " + quote.Markdown(strings.Join(r.lines, ""))))
	}
	if r.code != "" {
		lines := strings.Split(r.code, "\n")
		for i, line := range lines {
			lines[i] = quote.Line(line)
		}
		m.block(quote.Fence(r.language, strings.Join(lines, "\n")))
	}
	if len(r.paths) > 0 {
		m.block(quote.Fence("mermaid", mermaid(r.paths, r.untraced)))
	}
}

// prose keeps the code spans of our own documentation.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = quote.Markdown(parts[i])
	}
	return strings.Join(parts, "`")
}

func (m markdown) table(header []string, rows [][]string) {
	var table strings.Builder
	for i, cells := range slices.Concat([][]string{header}, rows) {
		for _, cell := range cells {
			table.WriteString("| " + quote.Markdown(cell) + " ")
		}
		if table.WriteString("|\n"); i == 0 {
			table.WriteString(strings.Repeat("|---", len(header)) + "|\n")
		}
	}
	m.block(table.String())
}

// mermaid draws each path as a chain of its own, since a hop that two paths share may pass one and block the other.
func mermaid(paths []finding.Path, untraced bool) string {
	lines, stop := []string{"flowchart LR"}, "--x"
	if untraced {
		stop = "-.->"
	}
	for i, path := range paths {
		var chain []string
		for j, hop := range path.Hops {
			chain = append(chain, fmt.Sprintf("p%dh%d[%s]", i, j, mermaidLabel(hop)))
		}
		line := strings.Join(chain, " --> ")
		end := fmt.Sprintf("p%dto([%s])", i, mermaidLabel(cmp.Or(path.To, "destination")))
		if line == "" {
			line = fmt.Sprintf(`p%dh0["node"]`, i)
		}
		if path.Blocked != "" {
			line += fmt.Sprintf(" %s|%s| %s", stop, mermaidLabel(path.Blocked), end)
		} else {
			line += " --> " + end
		}
		lines = append(lines, "  "+line)
	}
	return strings.Join(lines, "\n")
}

// mermaidLabel spells all but the plainest characters as entity codes, since labels may hold HTML, Markdown and icons.
func mermaidLabel(text string) string {
	var label strings.Builder
	for _, r := range cmp.Or(quote.Line(text), " ") {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -./,", r) {
			label.WriteRune(r)
		} else {
			fmt.Fprintf(&label, "#%d;", r)
		}
	}
	return `"` + label.String() + `"`
}
