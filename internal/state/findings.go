package state

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// Package notify decides when these transitions are made.

// OpenFindings lists the open findings, by key.
func (c *Cluster) OpenFindings() []OpenFinding {
	var open []OpenFinding
	for _, key := range slices.Sorted(maps.Keys(c.Open)) {
		open = append(open, c.Open[key])
	}
	return open
}

// OpenAs is the open finding that stands for f. A fault in how a group's instances are launched may be named by one of
// them, and is the same fault in the instance that replaces it.
func (c *Cluster) OpenAs(f finding.Finding) (OpenFinding, bool) {
	if open, known := c.Open[f.Key()]; known || !namesInstance(f) {
		return open, known
	}
	for _, open := range c.OpenFindings() {
		if was := open.Finding; was.Code == f.Code && namesInstance(was) && slices.Equal(was.Affects, f.Affects) {
			return open, true
		}
	}
	return OpenFinding{}, false
}

func namesInstance(f finding.Finding) bool {
	return strings.HasPrefix(f.Resource, "i-") && len(f.Affects) > 0
}

// HasOpen reports whether a finding of at least some severity waits to be seen gone.
func (c *Cluster) HasOpen(least finding.Severity) bool {
	for _, open := range c.Open {
		if !open.Passing && open.Finding.Severity.Rank() <= least.Rank() {
			return true
		}
	}
	return false
}

// OpenFinding opens a finding, or replaces the open one with its key.
func (c *Cluster) OpenFinding(f finding.Finding, passing bool, since time.Time) {
	if c.Open == nil {
		c.Open = map[string]OpenFinding{}
	}
	c.Open[f.Key()] = OpenFinding{Finding: f, Since: since, Passing: passing}
}

// ConfirmFinding notes that more than a refused call shows an open finding.
func (c *Cluster) ConfirmFinding(f finding.Finding) {
	c.changeOpen(f, func(open *OpenFinding) { open.Passing = false })
}

// changeOpen does nothing unless the finding is open.
func (c *Cluster) changeOpen(f finding.Finding, change func(*OpenFinding)) {
	if open, known := c.Open[f.Key()]; known {
		change(&open)
		c.Open[f.Key()] = open
	}
}

// CloseFinding closes the finding with the key of f.
func (c *Cluster) CloseFinding(f finding.Finding) { delete(c.Open, f.Key()) }

// Post puts notices in the outbox, however many they are.
func (c *Cluster) Post(notices ...Notice) { c.Outbox = append(c.Outbox, notices...) }

// MarkFindingsSent notes that a channel needs none of the outbox's notices about findings, and returns those it lacked.
func (c *Cluster) MarkFindingsSent(channel string) (lacked []Notice) {
	for i, notice := range c.Outbox {
		if notice.Finding != nil && !slices.Contains(notice.SentTo, channel) {
			lacked, c.Outbox[i].SentTo = append(lacked, notice), append(slices.Clip(notice.SentTo), channel)
		}
	}
	return lacked
}

// RecordDelivery leaves in the outbox the notices that are to be sent again.
func (c *Cluster) RecordDelivery(unsent []Notice) { c.Outbox = unsent }
