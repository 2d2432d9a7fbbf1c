// Package render shows results: in a terminal, as JSON and as Markdown.
package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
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
		for _, action := range c.Actions {
			s.card(actionCard(action))
		}
		s.line(verdict(c))
	})
}

func (p Printer) drawClusters(s surface, clusters []result.Cluster) {
	for _, c := range clusters {
		if p.Format == Markdown {
			s.heading(title(c))
		}
		for _, f := range c.Findings {
			s.card(findingCard(c, f))
		}
		for _, action := range c.Actions {
			s.card(actionCard(action))
		}
		if p.Verbose && len(c.Passed) > 0 {
			s.card(card{tone: good, tag: "passed", title: Count(len(c.Passed), "check") + " in " + title(c), rows: []row{
				{label: "checks", lines: []string{strings.Join(names(c.Passed), ", ")}, prose: true},
			}})
		}
		p.drawGroups(s, c)
		p.drawUnchecked(s, c)
		if c.NodeLog != nil {
			s.line(nodeLogVerdict(c.NodeLog))
		}
		if !isLogAlone(c) {
			s.line(verdict(c))
		}
	}
}

func stands(c result.Cluster, f finding.Finding) bool {
	return slices.ContainsFunc(c.Remaining, func(other finding.Finding) bool { return other.Key() == f.Key() })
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
	rows := []row{text("progress", f.Progress...), text("affects", affected(c, f.Affects))}
	if !strings.Contains(f.Summary, f.Resource) && f.Resource != c.Name {
		rows = append(rows, text("resource", f.Resource))
	}
	rows = append(rows, text("caused by", f.Addresses...))
	rows = append(rows, text("evidence", evidenceOf(f)...), row{label: "path", paths: f.Paths, untraced: f.Severity == finding.Unknown})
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
		rows = append(rows, fixRows(f.Fix)...)
	}
	rows = append(rows, text("more", quote.Shell("nodemedic", "explain", string(f.Code))))
	return card{tone: toneOf(string(f.Severity)), tag: string(f.Severity), code: string(f.Code), title: f.Summary, rows: rows}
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
	return []row{text("fix", fix.Advice).with("sh", fix.CLI), text("terraform").with("hcl", fix.Terraform)}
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

// Describe says in a few words what an action writes.
func Describe(a result.Action) string {
	role := arn.Name(a.PrincipalARN)
	entry, policy := strings.TrimSpace(string(a.Type)+" access entry"), cmp.Or(arn.Name(a.PolicyARN), "the policy")
	switch a.Kind {
	case result.CreateEntry:
		return "create the " + entry + " of " + role
	case result.DeleteEntry:
		return "delete the " + entry + " of " + role
	case result.Associate:
		return "associate " + policy + " with " + role
	case result.Disassociate:
		return "disassociate " + policy + " from " + role
	}
	return string(a.Kind) + " for " + role
}

func actionCard(a result.Action) card {
	rows := []row{text("role", a.PrincipalARN), text("why", a.Reason), text("guard", a.Guard)}
	if a.Status == result.Applied {
		verified := "no: the write was accepted, but no read has shown it yet"
		if a.Verified {
			verified = "yes, read back from EKS"
		}
		rows = append(rows, text("verified", verified))
		if a.ID != "" {
			rows = append(rows, text("undo").with("sh", quote.Shell("nodemedic", "undo", a.ID)))
		}
	}
	if a.Terraform != "" {
		rows = append(rows, text("import", "where Terraform manages the cluster, add this, so that its next apply does not conflict:").with("hcl", a.Terraform))
	}
	return card{tone: toneOf(string(a.Status)), tag: string(a.Status), code: string(a.Kind), title: Describe(a), rows: rows}
}
