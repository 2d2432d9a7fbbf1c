package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/cli/explain"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// entry is a check as explain shows it.
type entry struct {
	Code        finding.Code     `json:"code"`
	Area        string           `json:"area"`
	Severity    finding.Severity `json:"severity"`
	Description string           `json:"description"`
	Quiet       string           `json:"quiet,omitempty"`
	Remedy      string           `json:"remedy"`
	HiddenBy    []finding.Code   `json:"hiddenBy,omitempty"`
}

type entries struct {
	Matches []explain.Match `json:"matches,omitempty"`
	Codes   []entry         `json:"codes"`
}

func entryOf(area string, c *diagnose.Check) entry {
	return entry{c.Code, area, cmp.Or(c.Severity, finding.Error), c.Doc, c.Quiet, c.Remedy, c.HiddenBy}
}

func (e entry) card() card {
	c := card{tone: toneOf(string(e.Severity)), tag: string(e.Code), rows: []row{
		text("severity", string(e.Severity)), text("meaning", e.Description), text("quiet if", e.Quiet), text("remedy", e.Remedy),
		text("hidden by", strings.Join(names(e.HiddenBy), ", ")),
	}}
	for i := range c.rows {
		c.rows[i].prose = true
	}
	return c
}

// entriesOf looks codes up, each once.
func entriesOf(codes []finding.Code) []entry {
	known := map[finding.Code]entry{}
	for _, area := range diagnose.Catalogue() {
		for _, check := range area.Checks {
			known[check.Code] = entryOf(area.Name, check)
		}
	}
	found := []entry{}
	for _, code := range codes {
		if e, ok := known[code]; ok {
			found = append(found, e)
			delete(known, code)
		}
	}
	return found
}

// Explain describes codes.
func (p Printer) Explain(codes []finding.Code) error {
	found := entriesOf(codes)
	return p.show(entries{Codes: found}, func(s surface) {
		for _, e := range found {
			s.card(e.card())
		}
	})
}

// Matches says what errors mean, and what to run next. With details it also describes the likely codes, as JSON does.
func (p Printer) Matches(matches []explain.Match) error {
	var likely []finding.Code
	for _, m := range matches {
		likely = append(likely, m.Codes...)
	}
	all := entries{Matches: matches, Codes: entriesOf(likely)}
	return p.show(all, func(s surface) {
		for _, m := range matches {
			meaning, codes := text("meaning", m.Meaning), text("likely", strings.Join(names(m.Codes), ", "))
			meaning.prose, codes.prose = true, true
			s.card(card{tone: bold, tag: m.Name, rows: []row{meaning, codes, text("next").with("sh", strings.Join(m.Next, "\n"))}})
		}
		for _, e := range all.Codes {
			if p.brief() {
				s.omit("what each code means")
			} else {
				s.card(e.card())
			}
		}
	})
}

// Found lists the codes that a search gave.
func (p Printer) Found(codes []finding.Code) error {
	found := entriesOf(codes)
	return p.show(entries{Codes: found}, func(s surface) {
		p.drawEntries(s, found)
		s.line(faint, "nodemedic explain CODE describes one in full")
	})
}

// drawEntries gives each code a line or, with details, a card.
func (p Printer) drawEntries(s surface, all []entry) {
	var rows [][]string
	longest := 0
	for _, e := range all {
		longest = max(longest, len(e.Code))
	}
	const widest, narrowest, otherColumns = 72, 30, len("  " + "  warning  " + "…")
	width := max(min(room(p.Width, longest+otherColumns), widest), narrowest)
	for _, e := range all {
		if p.brief() {
			rows = append(rows, []string{string(e.Code), string(e.Severity), gist(e.Description, width)})
		} else {
			s.card(e.card())
		}
	}
	if len(rows) > 0 {
		s.table([]string{"code", "severity", "meaning"}, rows)
	}
}

// Catalogue lists every code. In Markdown it is the page docs/findings.md.
func (p Printer) Catalogue(areas []diagnose.Area) error {
	var all entries
	for _, area := range areas {
		for _, check := range area.Checks {
			all.Codes = append(all.Codes, entryOf(area.Name, check))
		}
	}
	if p.Format == Markdown {
		if _, err := io.WriteString(p.Out, cataloguePreface(areas)); err != nil {
			return err
		}
	}
	return p.show(all, func(s surface) {
		for _, area := range areas {
			s.heading(area.Name)
			p.drawEntries(s, slices.DeleteFunc(slices.Clone(all.Codes), func(e entry) bool { return e.Area != area.Name }))
		}
	})
}

// gist is the start of a description, short enough for a list.
func gist(description string, width int) string {
	sentence, _, _ := strings.Cut(description, ". ")
	sentence = strings.TrimSuffix(sentence, ".")
	if len(sentence) <= width {
		return sentence
	}
	return strings.TrimRight(sentence[:max(0, strings.LastIndex(sentence[:width], " "))], ",:;") + "…"
}

func cataloguePreface(areas []diagnose.Area) string {
	var page strings.Builder
	page.WriteString(`# Findings

<!-- Generated from the checks in internal/diagnose by "make docs". -->

Each finding has one of these codes, which ` + "`nodemedic explain CODE`" + ` also describes. Codes never change.

| severity | meaning |
|---|---|
| error | nodes cannot join or run; the CLI exits with 1 |
| warning | a risk, or a fault that is not shown to stop nodes |
| unknown | what the check needs could not be read or traced |
| info | worth knowing |

A code's severity is its usual one; a finding may carry another where the evidence is weaker or stronger. While a cause under "Hidden by" has an error on the same resource or node groups, the finding is left out.

| area | codes |
|---|---|
`)
	for _, area := range areas {
		var links []string
		for _, check := range area.Checks {
			links = append(links, fmt.Sprintf("[%s](#%s)", check.Code, strings.ToLower(string(check.Code))))
		}
		fmt.Fprintf(&page, "| %s | %s |\n", area.Name, strings.Join(links, ", "))
	}
	return page.String() + "\n"
}
