package schedule

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// Visit is a follow-up to queue.
type Visit struct {
	// Asked is the time that it must bear to be live.
	Asked time.Time
	Delay time.Duration
	Hops  int
}

// End records the pass, and gives the next visit. That is nil if none is needed, or the one on its way will do: a
// cluster has at most one live follow-up. The outcome is zero if the pass did not look.
func End(s Schedule, scope Scope, o Outcome, now time.Time) (Schedule, *Visit) {
	if len(scope.Hints) == 0 {
		return s, nil // a dead follow-up has no successor
	}
	// Only now is a follow-up used up. A pass saves the state on its way, and if it then crashes it is delivered again.
	for _, hint := range where(scope.Hints, isFollowUp) {
		s.LookAsked = later(s.LookAsked, hint.Time).Add(time.Nanosecond)
		s.NextLook, s.LookHops, s.LookUnsent = time.Time{}, 0, false
	}
	hops := nextHop(scope.Hints)
	var retryAt time.Time
	if scope.Look {
		s.record(scope, o)
		retryAt = s.retry(scope, o, hops, now)
	}
	at := earliest(s.RepairAt, s.pendingAt(scope, o), retryAt)
	if hops <= MaxHops-repairHops {
		at = earliest(at, s.NetworkDue, s.ProgressDue, s.RecheckAt)
	}
	if at.IsZero() || hops > MaxHops {
		return s, nil
	}

	if onItsWay := !s.NextLook.Before(now.Add(-timing.FollowUpGrace)); onItsWay {
		soonEnough := !s.NextLook.After(later(at, now.Add(time.Second)))
		if soonEnough && s.LookHops <= hops {
			return s, nil
		}
		at = earliest(at, s.NextLook)
	}
	if at.Equal(retryAt) {
		s.Retries++
	}
	visit := Visit{
		Asked: later(now, s.LookAsked.Add(time.Nanosecond)), Hops: hops,
		Delay: min(max(at.Sub(now), time.Second), timing.LongestDelay),
	}
	s.LookAsked, s.NextLook, s.LookHops, s.LookUnsent = visit.Asked, now.Add(visit.Delay), hops, false
	return s, &visit
}

// Unsent is the schedule after a failed send of End's visit. The queue may have taken it all the same, so it stays
// live, but nothing counts on it.
func (s Schedule) Unsent() Schedule {
	s.NextLook, s.LookUnsent = time.Time{}, true
	return s
}

func (s *Schedule) record(scope Scope, o Outcome) {
	s.RepairAt = o.RepairAt
	if o.GroupsChanged {
		s.Retries = 0
	}
	s.recordProgress(scope, o)
	if !o.Diagnosed {
		return
	}
	ready, retrying := s.splitPending(scope.Now)
	s.LastFull, s.Pending = scope.Now, retrying
	if o.ReadFailed && s.Retries < len(timing.Backoff) {
		// The failed read may hide why they were refused, and nothing but the event tells that they were.
		s.Pending = slices.Concat(where(ready, isRefusal), retrying)
	}
}

func (s *Schedule) recordProgress(scope Scope, o Outcome) {
	again := scope.Now.Add(timing.ProgressInterval)
	switch {
	case o.Off, o.Gone, o.ProgressRead && o.ProgressAt.IsZero():
		s.LastProgress, s.ProgressDue = scope.Now, time.Time{}
	case o.ProgressRead:
		s.LastProgress, s.ProgressDue = scope.Now, later(o.ProgressAt, again)
	case !scope.Progress:
	case o.Partial || !o.RepairAt.IsZero():
		s.ProgressDue = later(o.RepairAt, again) // the look gave way to a repair
	default:
		s.ProgressDue = time.Time{} // a read that failed is retry's concern
	}
}

// retry is when to look again at what has not settled or has failed. It is zero if nothing has, or if it has gone on
// for so long that the sweep is retry enough.
func (s *Schedule) retry(scope Scope, o Outcome, hops int, now time.Time) time.Time {
	watching := o.Settling || slices.ContainsFunc(scope.Hints, func(hint event.Hint) bool { return mayNotShowYet(hint, now) })
	watching = watching && !o.Off
	// If no repair or event is waiting, the next sweep can retry a read.
	eventful := o.Waiting || len(s.Pending) > 0 || !slices.ContainsFunc(scope.Hints, isSweep)
	readAgain := o.ReadFailed && eventful
	if !watching && !readAgain && !o.RepairUnfinished && !o.Undelivered {
		if o.RepairAt.IsZero() {
			s.Retries = 0
		}
		return time.Time{}
	}
	if s.Retries >= len(timing.Backoff) || hops > MaxHops-repairHops {
		return time.Time{}
	}
	diagnosisFailed := o.Diagnosed && readAgain
	progressFailed := scope.Progress && !o.ProgressRead && readAgain
	if watching || diagnosisFailed || progressFailed {
		s.requestFull()
	}
	return now.Add(timing.Backoff[max(s.Retries, 0)])
}

// mayNotShowYet is true of a change to a cluster or a group that is so fresh that reads may not show its effect.
func mayNotShowYet(hint event.Hint, now time.Time) bool {
	changes := hint.Request != nil || hint.Nodegroup != ""
	return changes && hint.Failure == nil && now.Sub(hint.Time) < timing.StatusLag
}

// pendingAt is when a full diagnosis that had to wait can be made. One that failed is retry's concern.
func (s Schedule) pendingAt(scope Scope, o Outcome) time.Time {
	ready, retrying := s.splitPending(scope.Now)
	var times []time.Time
	for _, hint := range retrying {
		times = append(times, hint.NotBefore())
	}
	switch allowed := s.LastFull.Add(timing.FullInterval); {
	case len(ready) == 0:
	case !scope.Look && len(s.Recent) > 0:
		times = append(times, s.calm())
	case o.ClusterRead && !o.Diagnosed && allowed.After(scope.Now):
		times = append(times, allowed)
	}
	return earliest(times...)
}
