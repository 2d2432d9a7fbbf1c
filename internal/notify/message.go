package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
)

// message is what people are told, before a format quotes it.
type message struct {
	title    string
	summary  string
	sections []section
	link     string
}

// section is a labelled line of text, code to copy, or both.
type section struct {
	label, text, code string
	// begins is set on the first of a paragraph.
	begins bool
}

func (m *message) add(label, text, code string) {
	if text != "" || code != "" {
		m.sections = append(m.sections, section{label: label, text: text, code: code})
	}
}

func (m *message) begin(label, text string) {
	m.sections = append(m.sections, section{label: label, text: text, begins: true})
}

// compose names every finding before it gives the details of any, so that a format which runs out of room loses only those.
func compose(d detail) message {
	in := d.Incident
	m := message{title: in.title, summary: in.lead, link: d.ConsoleURL}
	if len(in.New)+len(in.Repaired) > 1 {
		for _, fault := range in.New {
			m.add("New", fault.Finding.line(), "")
		}
		for _, fault := range in.Repaired {
			m.add("Repaired", fault.Finding.line(), "")
		}
	}
	for _, f := range in.Awaited {
		m.add("About to be repaired", f.line(), "")
	}
	for _, f := range in.Standing {
		m.add("Still open", f.line(), "")
	}
	if in.Omitted > 0 {
		m.add("Not listed", fmt.Sprint(in.Omitted, " more"), "")
	}
	for _, fault := range in.New[:min(len(in.New), maxWhole)] {
		m.addFault(fault)
	}
	for _, fault := range in.Repaired {
		m.addRepair(fault)
	}

	m.begin("Cluster", fmt.Sprintf("%s in %s, account %s", d.Cluster, d.Region, d.Account))
	m.add("Incident", in.Key, "")
	if d.Truncated {
		m.add("Note", leftOut, "")
	}
	if len(in.New) > 0 {
		diagnose := quote.Shell("nodemedic", "diagnose", d.Cluster, "--region", d.Region)
		m.add("More", "", diagnose+"\n"+quote.Shell("nodemedic", "explain", in.New[0].Finding.Code))
	}
	return m
}

func (f findingDetail) line() string { return f.Severity + " " + f.Code + ": " + f.Summary }

func (m *message) addHead(label string, fault faultDetail) {
	f := fault.Finding
	m.begin(label, f.line())
	m.add("Resource", f.Resource, "")
	m.add("Affects", strings.Join(f.Affects, ", "), "")
	if c := f.ChangedBy; c != nil {
		m.add("Changed", c.Call+" by "+finding.Change{By: c.By, Session: c.Session}.Who()+after(" at ", c.At), "")
	}
	for _, action := range fault.Actions {
		m.add("Repair", actionLine(action), "")
	}
}

func (m *message) addFault(fault faultDetail) {
	f := fault.Finding
	m.addHead("Fault", fault)
	for _, line := range f.Progress {
		m.add("Progress", line, "")
	}
	m.add("Fix", f.Fix.Advice, f.Fix.CLI)
	m.add("Terraform", "", f.Fix.Terraform)
	for _, path := range f.Paths {
		m.add("Path", pathLine(path), "")
	}
	for _, evidence := range f.Evidence {
		m.add("Evidence", evidence, "")
	}
	m.addWrites(fault.Actions)
}

func (m *message) addRepair(fault faultDetail) {
	m.addHead("Was", fault)
	if len(fault.Actions) == 0 {
		m.add("Repair", "nodemedic could not confirm its write at the time; the journal has it", "nodemedic history")
	}
	m.addWrites(fault.Actions)
}

// addWrites says how to keep what was written, and how to take it back.
func (m *message) addWrites(actions []actionDetail) {
	var undo string
	for _, action := range actions {
		if action.Terraform != "" {
			m.add("Terraform", "if Terraform manages this, import it before the next apply", action.Terraform)
		}
		if action.Status == string(result.Applied) && action.ID != "" {
			undo = quote.Shell("nodemedic", "undo", action.ID) + "\n" + undo // newest first, as writes come undone
		}
	}
	m.add("Undo", "", strings.TrimSpace(undo))
}

const leftOut = "some of this is left out; nodemedic diagnose and nodemedic history show it all"

func after(words string, at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return words + at.Format(time.RFC3339)
}

func actionLine(a actionDetail) string {
	var line string
	switch {
	case a.Status == string(result.Applied) && a.Verified:
		return "nodemedic called " + a.Kind + ", and checked the result"
	case a.Status == string(result.Applied):
		return "nodemedic called " + a.Kind + ", and has not seen the result yet"
	case a.Status == string(result.Failed):
		line = "nodemedic's " + a.Kind + " failed"
	case !a.NotBefore.IsZero():
		line = "nodemedic plans to call " + a.Kind
	default:
		line = "nodemedic did not call " + a.Kind
	}
	if a.Reason != "" {
		line += ": " + a.Reason
	}
	return line
}

func pathLine(p pathDetail) string {
	line := "to " + p.To + ": " + strings.Join(p.Hops, " → ")
	if p.Blocked != "" {
		line += " ✗ " + p.Blocked
	}
	return line
}

// fit joins the blocks that there is room for, each whole, and says so if any was left out.
func fit(blocks []string, room int) string {
	var b strings.Builder
	note := ""
	for _, block := range blocks {
		if b.Len()+len(block)+len(leftOut) > room {
			note = leftOut
			continue
		}
		b.WriteString(block)
	}
	return b.String() + note
}

func codeLines(code, indent string) string {
	var b strings.Builder
	for line := range strings.SplitSeq(code, "\n") {
		if line != "" {
			b.WriteString(indent + quote.Line(line))
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// SNS takes a subject of under 100 characters, and a message of 256 KiB.
const (
	maxSubject  = 99
	maxTextBody = 200 << 10
)

func (m message) subject() string {
	return clip(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, "[nodemedic] "+m.title), maxSubject)
}

// text is the plain format, for e-mail.
func (m message) text() string {
	blocks := []string{quote.Line(m.title) + "\n" + quote.Line(m.summary) + "\n"}
	for i, s := range m.sections {
		block := strings.TrimSpace(s.label+": "+quote.Line(s.text)) + "\n"
		if s.begins || i == 0 {
			block = "\n" + block
		}
		if s.code != "" {
			block += codeLines(s.code, "    ")
		}
		blocks = append(blocks, block)
	}
	if m.link != "" {
		blocks = append(blocks, "Console: "+m.link+"\n")
	}
	return fit(blocks, maxTextBody)
}
