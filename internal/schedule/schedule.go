package schedule

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
)

const (
	// MaxHops ends a chain of messages that the function sends to itself. The sweep carries on from there.
	MaxHops = 14
	// repairHops are kept back from other follow-ups, so that a fault found at the end of a chain is still repaired.
	repairHops = 2
	// stormLooks within timing.StormWindow make a storm, in which events gather for one look.
	stormLooks = 3
	// pendingKept bounds the refused calls that wait for a diagnosis.
	pendingKept = 10
)

// Schedule is what is stored of a cluster's passes. Only this package changes it.
type Schedule struct {
	// Pending holds the refused calls that wait for a full diagnosis, and a follow-up for every other wish for one.
	Pending []event.Hint `json:"pending,omitempty"`
	// LastFull is when the last full diagnosis began, and Recent when the last few looks did.
	LastFull time.Time   `json:"lastFull,omitzero"`
	Recent   []time.Time `json:"recent,omitempty"`
	// RepairAt is when the first wait of a repair ends.
	RepairAt time.Time `json:"repairAt,omitzero"`
	// NetworkDue is when the gathered changes to the network get their diagnosis, and NetworkSettled when all must show.
	NetworkDue     time.Time `json:"networkDue,omitzero"`
	NetworkSettled time.Time `json:"networkSettled,omitzero"`
	// LastProgress is when the instances were last looked at, and ProgressDue when a look can next tell more of them.
	LastProgress time.Time `json:"lastProgress,omitzero"`
	ProgressDue  time.Time `json:"progressDue,omitzero"`
	// RecheckAt is when people are to be told of a finding, if a diagnosis then still shows it.
	RecheckAt time.Time `json:"recheckAt,omitzero"`
	// Retries counts the steps of timing.Backoff that were taken since something last happened. It outlasts a chain,
	// so that a refusal that stands does not start a new one at every sweep.
	Retries int `json:"retries,omitempty"`

	// LookAsked is the time that the live follow-up bears. One that bears an earlier time is dead.
	LookAsked time.Time `json:"lookAsked,omitzero"`
	// NextLook is when it falls due, and is zero if none is known to be on its way. LookHops is its count of hops.
	NextLook time.Time `json:"nextLook,omitzero"`
	LookHops int       `json:"lookHops,omitempty"`
	// LookUnsent is set when the queue did not say that it took it.
	LookUnsent bool `json:"lookUnsent,omitempty"`
}

// ForNewCluster forgets the diagnosis of an earlier cluster of the same name.
func (s Schedule) ForNewCluster() Schedule {
	s.LastFull = time.Time{}
	return s
}

// requestFull asks for a full diagnosis of the present state.
func (s *Schedule) requestFull() { s.requestFullFor(event.Hint{}) }

// requestFullFor asks for one because of an event. Only a refused call is kept: it left nothing to read.
func (s *Schedule) requestFullFor(hint event.Hint) {
	pending := event.Enqueue(s.Pending, hint)
	if hint.Failure == nil {
		pending = slices.DeleteFunc(pending, func(earlier event.Hint) bool { return earlier.Name == event.FollowUp })
		pending = append(pending, event.Hint{Name: event.FollowUp})
	}
	s.Pending = pending[max(0, len(pending)-pendingKept):]
}

// splitPending tells what is ready to be diagnosed from the refused calls whose callers may still be retrying.
func (s Schedule) splitPending(now time.Time) (ready, retrying []event.Hint) {
	for _, hint := range s.Pending {
		if hint.NotBefore().After(now) {
			retrying = append(retrying, hint)
		} else {
			ready = append(ready, hint)
		}
	}
	return ready, retrying
}

func isRoutine(hint event.Hint) bool { return isSweep(hint) || isFollowUp(hint) }

func isSweep(hint event.Hint) bool { return hint.Name == event.Sweep }

func isFollowUp(hint event.Hint) bool { return hint.Name == event.FollowUp }

func isRefusal(hint event.Hint) bool { return hint.Failure != nil }

// where lists the hints that have a property.
func where(hints []event.Hint, property func(event.Hint) bool) []event.Hint {
	var found []event.Hint
	for _, hint := range hints {
		if property(hint) {
			found = append(found, hint)
		}
	}
	return found
}
