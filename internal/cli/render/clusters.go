// Package render shows results: in a terminal, as JSON and as Markdown.
package render

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Document is a command's whole result. Its JSON form is public: fields may be added, never changed.
type Document struct {
	Clusters []result.Cluster `json:"clusters"`
	// Events says what became of the events that were replayed.
	Events []Event `json:"events,omitempty"`
	// Errors is what the command could not do. In other formats it goes to stderr alone.
	Errors []Failure `json:"errors,omitempty"`
}

// Failure is a part of a command's job that it could not do.
type Failure struct {
	Account string `json:"account,omitempty"`
	Profile string `json:"profile,omitempty"`
	Region  string `json:"region,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Message string `json:"message"`
}

func title(c result.Cluster) string {
	if isLogAlone(c) {
		return c.NodeLog.File
	}
	return c.Name + " (" + c.Region + ")"
}

// Clusters shows each cluster's findings and actions.
func (p Printer) Clusters(d Document) error {
	return p.show(d.filled(), func(s surface) {
		p.drawClusters(s, d.Clusters)
		if len(d.Clusters) > 1 {
			s.heading(fleetVerdict(d.Clusters))
		}
	})
}

// Outcome shows only what was done, for a person who has just seen the findings.
func (p Printer) Outcome(c result.Cluster) error {
	return p.show(Document{Clusters: []result.Cluster{c}}.filled(), func(s surface) {
		p.drawActions(s, c)
		s.nameOmitted()
		s.line(verdict(c))
	})
}

func (p Printer) drawClusters(s surface, clusters []result.Cluster) {
	for _, c := range clusters {
		p.drawCluster(s, c, 0)
	}
}

// drawCluster shows a cluster below a story that took that many lines.
func (p Printer) drawCluster(s surface, c result.Cluster, above int) {
	if p.Format == Markdown {
		s.heading(title(c))
	}
	cards := make([]card, len(c.Findings))
	for i, f := range c.Findings {
		cards[i] = findingCard(c, f)
	}
	if p.brief() {
		p.fit(c, cards, above)
	}
	for _, card := range cards {
		s.card(card)
	}
	p.drawRest(s, c, above > 0)
}

// drawRest shows what follows a cluster's findings. Where a timeline has told of a repair that went well, brief text
// does not tell it again.
func (p Printer) drawRest(s surface, c result.Cluster, afterTimeline bool) {
	needsMore := func(a result.Action) bool { return !a.Verified || a.ID != "" }
	told := p.brief() && afterTimeline && len(c.Actions) > 0 && !slices.ContainsFunc(c.Actions, needsMore)
	if !told {
		p.drawActions(s, c)
	} else if slices.ContainsFunc(c.Actions, func(a result.Action) bool { return a.Terraform != "" }) {
		s.omit(importBlocks)
	}
	if p.Verbose && len(c.Passed) > 0 {
		s.card(card{tone: good, tag: "passed", title: Count(len(c.Passed), "check") + " in " + title(c), rows: []row{
			{label: "checks", lines: []string{strings.Join(names(c.Passed), ", ")}, prose: true},
		}})
	}
	if !told || c.Broken() || len(c.GroupsThatAre(progress.Failing)) > 0 {
		p.drawGroups(s, c)
	}
	p.drawUnchecked(s, c)
	s.nameOmitted()
	if c.NodeLog != nil {
		s.line(nodeLogVerdict(c.NodeLog))
	}
	if !isLogAlone(c) {
		s.line(verdict(c))
	}
}

func stands(c result.Cluster, f finding.Finding) bool {
	return slices.ContainsFunc(c.Remaining, f.SameAs)
}

// fate is "repaired" or "cleared" for a finding that no longer stands, and otherwise empty.
func fate(c result.Cluster, f finding.Finding) string {
	switch {
	case stands(c, f):
		return ""
	case slices.ContainsFunc(c.Actions, func(a result.Action) bool { return a.PrincipalARN == f.Resource && a.Status == result.Applied }):
		return "repaired"
	}
	return "cleared"
}

func findingCard(c result.Cluster, f finding.Finding) card {
	rows := []row{cuttable(text("progress", f.Progress...)), text("affects", affected(c, f.Affects))}
	if !strings.Contains(f.Summary, f.Resource) && f.Resource != c.Name {
		rows = append(rows, spare(text("resource", f.Resource)))
	}
	rows = append(rows, text("caused by", f.Addresses...), cuttable(text("evidence", evidenceOf(f)...)),
		row{label: "path", paths: f.Paths, untraced: f.Severity == finding.Unknown})
	if change := f.ChangedBy; change != nil {
		line := "by " + change.Who() + ", with " + change.Call
		if !change.At.IsZero() {
			line += " at " + Time(change.At)
		}
		rows = append(rows, text("changed", line))
	}
	switch fate(c, f) {
	case "repaired":
		rows = append(rows, text("now", "repaired"))
	case "cleared":
		rows = append(rows, text("now", "gone when nodemedic looked again"))
	default:
		rows = append(rows, findingFixRows(f)...)
	}
	rows = append(rows, spare(text("more", quote.Shell("nodemedic", "explain", string(f.Code)))))
	shown := card{tone: toneOf(string(f.Severity)), tag: string(f.Severity), code: string(f.Code), title: f.Summary, rows: rows}
	if len(f.Addresses) > 0 { // its Terraform is not to crowd out its evidence
		shown.room = screenLines + strings.Count(f.Fix.Terraform, "\n")
	}
	return shown
}

// findingFixRows make a detail of all but one fix. For a fault in a plan, the Terraform is that fix.
func findingFixRows(f finding.Finding) []row {
	rows := fixRows(f.Fix)
	if first, hasOthers := f.Fix.First(); hasOthers {
		rows[0] = rows[0].asDetail(otherFixes, first)
	} else if f.Code == diagnose.NetworkPathUnknown && f.Fix.CLI != "" {
		rows[0] = rows[0].asDetail(probeCommands, f.Fix.Advice)
	}
	rows[1].detail = len(f.Addresses) == 0
	return rows
}

// evidenceOf leaves out what a progress line has said.
func evidenceOf(f finding.Finding) []string {
	var lines []string
	for _, line := range f.Evidence {
		if !slices.ContainsFunc(f.Progress, func(progress string) bool { return strings.HasSuffix(progress, ": "+line) }) {
			lines = append(lines, line)
		}
	}
	return lines
}

func fixRows(fix finding.Fix) []row {
	if fix.Advice != "" && fix.CLI != "" {
		fix.Advice = strings.TrimRight(fix.Advice, ".:") + ":"
	}
	commands := text("fix", fix.Advice).with("sh", fix.CLI)
	commands.mends = true
	return []row{commands, text("terraform").with("hcl", fix.Terraform).asDetail(terraform)}
}

func affected(c result.Cluster, groups []string) string {
	switch {
	case isLogAlone(c):
		return c.NodeLog.Instance
	case len(groups) == 0:
		return title(c)
	case slices.Equal(groups, []string{string(snapshot.AutoMode)}):
		return "Auto Mode nodes in " + title(c)
	case len(groups) == 1:
		return "node group " + groups[0] + " in " + title(c)
	}
	return "node groups " + List(groups, "and") + " in " + title(c)
}
