package render

import (
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
)

// History shows records of the journal.
func (p Printer) History(records []state.Record) error {
	data := struct {
		Records []state.Record `json:"records"`
	}{listed(records)}
	return p.show(data, func(s surface) {
		if len(records) == 0 {
			s.line(plain, "the journal holds no writes")
		}
		for _, r := range records {
			c := actionCard(result.Action{Kind: r.Kind, PrincipalARN: r.PrincipalARN, Type: r.Type, PolicyARN: r.PolicyARN, Status: r.Status, Verified: r.Verified}, "")
			imports := text("import").with("hcl", r.Terraform).asDetail(importBlocks)
			cause := r.Cause.Event
			if r.Cause.By != "" {
				cause += " by " + r.Cause.By
			}
			if !r.Cause.At.IsZero() {
				cause += " at " + Time(r.Cause.At)
			}
			c.rows = append([]row{text("id", r.ID), text("when", Time(r.At)), text("cluster", r.Cluster+" ("+r.Region+")")}, c.rows...)
			c.rows = append(c.rows, text("why", r.Reason), text("cause", strings.TrimSpace(cause)), text("made by", r.Actor), imports)
			s.card(c)
		}
	})
}

// Actions shows writes that belong to no diagnosis, such as an undo.
func (p Printer) Actions(cluster result.Cluster) error {
	return p.show(Document{Clusters: []result.Cluster{cluster}}.filled(), func(s surface) {
		for _, action := range cluster.Actions {
			action.ID = "" // an undo cannot be undone
			c := actionCard(action, cluster.Profile)
			c.rows = append([]row{text("cluster", title(cluster))}, c.rows...)
			s.card(c)
		}
	})
}

// Check is one of doctor's results.
type Check struct {
	Name   string      `json:"name"`
	Status string      `json:"status"`
	Detail string      `json:"detail"`
	Fix    finding.Fix `json:"fix,omitzero"`
}

// Checks shows the checks that passed as a table, and then each other one with its fix.
func (p Printer) Checks(checks []Check) error {
	data := struct {
		Checks []Check `json:"checks"`
	}{listed(checks)}
	return p.show(data, func(s surface) {
		var passed [][]string
		var others []card
		for _, c := range checks {
			if toneOf(c.Status) == good {
				passed = append(passed, []string{c.Status, c.Name, c.Detail})
			} else {
				others = append(others, card{tone: toneOf(c.Status), tag: c.Status, code: c.Name, title: c.Detail, rows: fixRows(c.Fix)})
			}
		}
		if len(passed) > 0 {
			s.table([]string{"status", "check", "detail"}, passed)
		}
		for _, c := range others {
			s.card(c)
		}
	})
}
