package render

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// Format is a way to show results.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
)

// Printer writes views. Each call writes one whole JSON document, or a run of text or Markdown.
type Printer struct {
	Out    io.Writer
	Format Format
	// Color is for Text on a terminal.
	Color bool
	// Verbose also lists what passed, and shortens nothing.
	Verbose bool
	// Details also shows Terraform, import blocks and commands that only confirm a finding. Verbose implies it.
	Details bool
	// Width is the number of columns at which Text wraps. At 0, as in a pipe, each fact stays on one line.
	Width int
}

// surface is what views draw on. It takes raw text and does all the quoting, so that no view can forget to.
type surface interface {
	heading(text string)
	line(tone tone, text string)
	card(card card)
	table(header []string, rows [][]string)
	// omit notes what a view has left out for want of --details, and nameOmitted says so.
	omit(what ...string)
	nameOmitted()
}

type tone int

const (
	plain tone = iota
	good
	bad
	wary
	faint
	bold
)

// card is a headline, such as "error[Code]: summary", over labelled rows.
type card struct {
	tone             tone
	tag, code, title string
	rows             []row
	// also holds further headlines over the same rows. Only brief text has them.
	also []card
	// room is how many lines the card may take in brief text, if not the usual. It leaves above of them to the story
	// that led to it, if it can.
	room, above int
	// omitted names what has been left out of it.
	omitted []string
}

// row holds lines of text, then code, then paths. An empty one is not shown.
type row struct {
	label          string
	lines          []string
	language, code string
	paths          []finding.Path
	// untraced paths end where the trace was lost, and not where they are blocked.
	untraced bool
	// prose marks our own documentation, which may be wrapped and has `code spans`.
	prose bool

	// The rest is for brief text. A row that is a detail shows only instead, and the output owns up to it by name.
	detail  bool
	name    string
	instead []string
	// Where room is short, a cuttable row loses its last lines, a spare one goes, and so do the commands that mend.
	cuttable, spare, mends bool
}

func (r row) empty() bool { return len(r.lines) == 0 && r.code == "" && len(r.paths) == 0 }

func text(label string, lines ...string) row {
	r := row{label: label}
	for _, line := range lines {
		if line != "" {
			r.lines = append(r.lines, line)
		}
	}
	return r
}

func (r row) with(language, code string) row {
	r.language, r.code = language, code
	return r
}

func (r row) asDetail(name string, instead ...string) row {
	r.detail, r.name, r.instead = true, name, instead
	return r
}

func cuttable(r row) row {
	r.cuttable = true
	return r
}

func spare(r row) row {
	r.spare = true
	return r
}

// show writes data as JSON, or else draws it.
func (p Printer) show(data any, draw func(surface)) error {
	var page bytes.Buffer
	switch p.Format {
	case JSON:
		return WriteJSON(p.Out, data)
	case Markdown:
		draw(markdown{&page})
	default:
		t := &terminal{out: &page, color: p.Color, width: p.Width, brief: p.brief()}
		draw(t)
		t.nameOmitted()
	}
	_, err := page.WriteTo(p.Out)
	return err
}

// Message says one thing, which in JSON is data.
func (p Printer) Message(data any, lines ...string) error {
	return p.show(data, func(s surface) {
		for _, line := range lines {
			s.line(plain, line)
		}
	})
}

// Count is a number with its noun, which takes an s in the plural.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List joins names as a sentence does, with "and" or "or" before the last.
func List(names []string, conjunction string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " " + conjunction + " " + names[len(names)-1]
}

// Time is how every view spells a time.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func names[S ~string](codes []S) []string {
	list := make([]string, len(codes))
	for i, code := range codes {
		list[i] = string(code)
	}
	return list
}
