package state

import (
	"maps"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Incident is what people know to be wrong with a cluster, from the message that opens it to the one that resolves it.
// Package notify decides when it changes.
type Incident struct {
	// Key is the same in all its messages, and in no other incident's.
	Key   string    `json:"key"`
	Since time.Time `json:"since"`
	// Cause is the first of its gravest findings, in brief. Its severity is the incident's.
	Cause finding.Finding `json:"cause"`
	// Codes are all that people have been told of, so that the last message takes the routes of the earlier ones.
	Codes []finding.Code `json:"codes"`
	// Refused holds, by finding key, when a refused call last showed a finding that nothing else shows.
	Refused map[string]time.Time `json:"refused,omitempty"`
}

// Fault is a finding with the writes that answer it.
type Fault struct {
	Finding finding.Finding `json:"finding"`
	Actions []result.Action `json:"actions,omitempty"`
}

// Ending is why an incident is over.
type Ending string

// The endings.
const (
	FaultsGone     Ending = "gone"
	ClusterDeleted Ending = "deleted"
	RefusalsEnded  Ending = "noMoreRefusals"
	// Silenced is for a cluster that is tagged off, or findings that the settings now leave out.
	Silenced Ending = "silenced"
)

// Message is all that one pass has to tell people.
type Message struct {
	Incident Incident `json:"incident"`
	// New holds the findings that people have not heard of, root cause first.
	New []Fault `json:"new,omitempty"`
	// NewCount includes those that New had no room for.
	NewCount int `json:"newCount,omitempty"`
	// Repaired holds those that nodemedic's writes have closed.
	Repaired []Fault `json:"repaired,omitempty"`
	// Awaited holds in brief those that it is about to repair, and Standing the other open ones.
	Awaited  []finding.Finding `json:"awaited,omitempty"`
	Standing []finding.Finding `json:"standing,omitempty"`
	// Omitted counts the findings that the lists had no room for.
	Omitted int    `json:"omitted,omitempty"`
	Ending  Ending `json:"ending,omitempty"`
}

// SetIncident replaces the open incident. Nil ends it.
func (c *Cluster) SetIncident(incident *Incident) { c.Incident = incident }

// KeepRepair keeps a repair for the next message.
func (c *Cluster) KeepRepair(repaired Fault) { c.UntoldRepairs = append(c.UntoldRepairs, repaired) }

// TakeRepairs returns the repairs that were kept, and forgets them.
func (c *Cluster) TakeRepairs() []Fault {
	repairs := c.UntoldRepairs
	c.UntoldRepairs = nil
	return repairs
}

// TellAt sets when people are to hear of an open finding. Zero says that they have.
func (c *Cluster) TellAt(f finding.Finding, at time.Time) {
	c.changeOpen(f, func(open *OpenFinding) { open.TellAt, open.Muted = at, false })
}

// Mute keeps an open finding from people until TellAt is called for it.
func (c *Cluster) Mute(f finding.Finding) {
	c.changeOpen(f, func(open *OpenFinding) { open.Muted = true })
}

// AwaitRecovery gives groups some time to get over a fault that was fixed.
func (c *Cluster) AwaitRecovery(groups []string, now time.Time, span time.Duration) {
	recovering := maps.Collect(maps.All(c.Recovering))
	maps.DeleteFunc(recovering, func(_ string, until time.Time) bool { return until.Before(now) })
	for _, group := range groups {
		recovering[group] = now.Add(span)
	}
	c.Recovering = recovering
}

// Recheck asks for a diagnosis at the time when people are next to be told. Zero asks for none.
func (c *Cluster) Recheck(at time.Time) { c.Schedule = c.WithRecheck(at) }

// OwesMessage reports whether people have yet to hear the start or the end of something.
func (c *Cluster) OwesMessage() bool {
	return len(c.Outbox) > 0 || c.Incident != nil || !c.RecheckAt.IsZero()
}
