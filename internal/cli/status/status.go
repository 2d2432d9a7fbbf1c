// Package status says how each cluster of a deployment stands, from its table alone.
package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// Health is a cluster's standing in a word. Its text is public.
type Health string

// The words. Only OK says that all is well.
const (
	Error Health = "error"
	// Failing has a group whose nodes do not join, and no open error, as when the ignore setting hides it.
	Failing Health = "failing"
	// Unread, Never and Stale have a last look that failed, never happened or is too old.
	Unread  Health = "unread"
	Never   Health = "never"
	Stale   Health = "stale"
	Warning Health = "warning"
	Unknown Health = "unknown"
	Off     Health = "off"
	OK      Health = "ok"
)

// Healths lists the words, gravest first.
func Healths() []Health {
	return []Health{Error, Failing, Unread, Never, Stale, Warning, Unknown, Off, OK}
}

// Cluster is how one cluster stands. Its JSON form is public: fields may be added, never changed.
type Cluster struct {
	Name    string `json:"name"`
	Region  string `json:"region"`
	Account string `json:"account"`
	Profile string `json:"profile,omitempty"`
	// Status is EKS's, at the last look.
	Status snapshot.Status `json:"status,omitempty"`
	Health Health          `json:"health"`
	// Current is false if the last look is too old, failed or never happened, whatever was open before.
	Current bool `json:"current"`
	// Note says why the row may not be the whole truth.
	Note          string      `json:"note,omitempty"`
	LastLook      time.Time   `json:"lastLook,omitzero"`
	LastDiagnosis time.Time   `json:"lastDiagnosis,omitzero"`
	Nodes         state.Nodes `json:"nodes,omitzero"`
	FailingGroups []string    `json:"failingGroups,omitempty"`
	// Open has the gravest first and, among equals, the oldest.
	Open   []Open        `json:"open"`
	Pauses []state.Pause `json:"pauses,omitempty"`
	// Severity is what the cluster counts as for the exit status: Info if nothing is wrong or in doubt.
	Severity finding.Severity `json:"-"`
}

// Open is a finding that no look has yet seen gone.
type Open struct {
	Code     finding.Code     `json:"code"`
	Severity finding.Severity `json:"severity"`
	Resource string           `json:"resource"`
	Summary  string           `json:"summary"`
	Affects  []string         `json:"affects,omitempty"`
	Since    time.Time        `json:"since"`
}

// missedSweeps agrees with doctor and with the stack's alarm.
const missedSweeps = 3

// moment is when the table was read, and how often it should change.
type moment struct {
	now   time.Time
	sweep time.Duration
}

// overdue reports whether sweeps have failed to repeat what they do every so often, or else each time.
func (m moment) overdue(last time.Time, every time.Duration) bool {
	return m.now.Sub(last) > every+missedSweeps*m.sweep
}

func (m moment) judge(stored *state.Cluster) Cluster {
	o := stored.Overview
	c := Cluster{Status: o.Status, LastLook: lastLook(stored), LastDiagnosis: stored.LastFull, Nodes: o.Nodes, Open: []Open{}}
	if !o.Off { // no look closes what was open when the tag was set
		c.Open, c.FailingGroups = m.open(stored), failingGroups(stored)
	}
	c.Health, c.Note = m.sight(stored)
	c.Current = !slices.Contains([]Health{Unread, Never, Stale}, c.Health)

	c.Severity = finding.Info
	if c.Health != OK && c.Health != Off {
		c.Severity = finding.Unknown
	}
	if len(c.FailingGroups) > 0 {
		c.Health = graver(c.Health, Failing)
	}
	if len(c.Open) > 0 && c.Open[0].Severity != finding.Info {
		c.Severity = c.Open[0].Severity
		c.Health = graver(c.Health, Health(c.Severity))
	}
	return c
}

func (h Health) rank() int { return slices.Index(Healths(), h) }

func graver(a, b Health) Health {
	if b.rank() < a.rank() {
		return b
	}
	return a
}

// sight is the best that can be said of a cluster with nothing open, and why it is no better.
func (m moment) sight(stored *state.Cluster) (Health, string) {
	o, looked := stored.Overview, lastLook(stored)
	recorded := !o.LookedAt.IsZero()
	switch {
	case looked.IsZero():
		return Never, "the function has not looked at it yet"
	case m.overdue(looked, 0):
		return Stale, "the function has stopped looking at it"
	case !recorded:
		return Unknown, "its last look was by an older release, which kept no result"
	case o.Status == "":
		return Unread, "the last look failed at " + cmp.Or(o.Unread, "its first read")
	case o.Off:
		return Off, "it is tagged off, so nothing is checked"
	case o.Status.Leaving(), gone(o):
		return Unknown, "the cluster is " + string(o.Status)
	case o.Unread != "":
		return Unknown, "the last look could not read " + o.Unread
	case stored.LastFull.IsZero():
		return Unknown, "only its access entries have been checked so far"
	case m.overdue(stored.LastFull, 2*timing.RoutineInterval):
		return Unknown, "only its access entries have been checked for two days"
	case m.overdue(o.Nodes.At, 0):
		return Unknown, "its instances have not been counted lately"
	}
	return OK, ""
}

func gone(o state.Overview) bool {
	return o.Status == snapshot.Absent || o.Status == snapshot.Requested
}

// lastLook falls back, for an item of an older release, on the times that only a look which read the cluster sets.
func lastLook(stored *state.Cluster) time.Time {
	if at := stored.Overview.LookedAt; !at.IsZero() {
		return at
	}
	times := []time.Time{stored.LastFull, stored.LastProgress}
	for name := range stored.Roles {
		if entry := stored.Role(name).Entry; entry != nil {
			times = append(times, entry.SeenAt)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func (m moment) open(stored *state.Cluster) []Open {
	all := []Open{}
	for _, open := range stored.OpenFindings() {
		if lapsed := open.Passing && m.now.Sub(open.Since) > timing.RefusalTTL; lapsed {
			continue
		}
		f := open.Finding
		all = append(all, Open{
			Code: f.Code, Severity: f.Severity, Resource: f.Resource, Summary: f.Summary, Affects: f.Affects, Since: open.Since,
		})
	}
	slices.SortStableFunc(all, func(a, b Open) int {
		return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), a.Since.Compare(b.Since))
	})
	return all
}

func failingGroups(stored *state.Cluster) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(stored.Symptoms)) {
		if stored.Symptoms[name].Failing {
			names = append(names, name)
		}
	}
	return names
}
