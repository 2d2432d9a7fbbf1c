package schedule

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// Wake is why a pass begins, and what the rest of the state says to that.
type Wake struct {
	Hints []event.Hint
	Now   time.Time
	// Waiting lists the roles whose repair is not over.
	Waiting []string
	// Removed lists the roles of which an event has told a removal that no read has shown yet.
	Removed []string
	// FirstLoss is set when a hint is the first word that a working node role has lost its access.
	FirstLoss bool
	// Settle is how long a repair waits after a removal.
	Settle time.Duration
}

// Scope is how a pass begins.
type Scope struct {
	Now time.Time
	// Hints are the wake's, without dead follow-ups.
	Hints []event.Hint
	// Look is false for hints that bring no news, and in a storm.
	Look bool
	// Refused are the refused calls to diagnose: this pass's, and those that waited.
	Refused []event.Hint
	// Only narrows the first look to these roles. It is nil for all.
	Only []string
	// CallLimit, if set, bounds each call of the first look, so that one that hangs does not delay a repair.
	CallLimit time.Duration
	// Sample is set when the pass has come only to make a repair that an earlier one planned.
	Sample bool
	// Progress is set when the pass is to see how far the instances have got.
	Progress bool
}

// Begin decides whether to look, and how.
func Begin(s Schedule, wake Wake) (Schedule, Scope) {
	now := wake.Now
	scope := Scope{Now: now, Hints: where(wake.Hints, func(hint event.Hint) bool { return s.isLive(hint, now) })}
	if len(scope.Hints) == 0 {
		return s, scope
	}
	s.Recent = slices.DeleteFunc(slices.Clone(s.Recent), func(at time.Time) bool { return now.Sub(at) >= timing.StormWindow })
	storm := len(s.Recent) >= stormLooks && now.Before(s.calm())
	repairDue := isDue(s.RepairAt, now)

	if slices.ContainsFunc(scope.Hints, s.isUnseenLaunch) {
		at := now
		if storm {
			at = s.calm()
		}
		s.ProgressDue = earliest(s.ProgressDue, at)
	}
	scope.Progress = isDue(s.ProgressDue, now) || slices.ContainsFunc(scope.Hints, isSweep)
	scope.Look = wake.FirstLoss || repairDue || scope.Progress
	for _, hint := range scope.Hints {
		switch {
		case isRoutine(hint):
			scope.Look = true
			continue
		case hint.Launched():
			continue
		case hint.ChangesNetwork():
			s.gatherChange(hint, now)
			continue
		}
		s.Retries = 0
		covered := s.covers(hint)
		if !covered {
			s.requestFullFor(hint)
		}
		// Even an old event about an entry may name who removed it. An old one about IAM tells nothing.
		switch news := !covered || hint.Role == ""; {
		case news && !storm:
			scope.Look = true
		case storm && hint.ChangesNodeAccess():
			s.requestFull()
		}
	}
	if s.takeChanges(now) {
		scope.Look = true
	}
	if isDue(s.RecheckAt, now) {
		s.requestFull()
		scope.Look = true
	}
	if !scope.Look {
		return s, scope
	}

	s.Recent = append(s.Recent, now)
	ready, _ := s.splitPending(now)
	scope.Refused = where(ready, isRefusal)
	scope.Only = rolesInQuestion(scope.Hints, wake)
	scope.CallLimit = s.callLimit(scope.Hints, wake)
	onlyFollowUps := len(where(scope.Hints, isFollowUp)) == len(scope.Hints)
	scope.Sample = repairDue && onlyFollowUps && scope.Only != nil && len(wake.Removed) == 0
	return s, scope
}

// isLive is false for a follow-up that a later one has replaced, or of which a copy was handled. SQS is left with a
// copy whenever its reply to a send is lost.
func (s Schedule) isLive(hint event.Hint, now time.Time) bool {
	// A follow-up whose pass could not queue the next one is delivered again, and then stands in for it.
	standsIn := s.LookUnsent && now.Sub(s.LookAsked) >= timing.RedeliveryDelay
	return !isFollowUp(hint) || standsIn || !hint.Time.Before(s.LookAsked) //guard:oneFollowUp true
}

// isUnseenLaunch is true of a launch whose instances no look has seen. A look that saw them has set ProgressDue for
// them, so many launches make one look.
func (s Schedule) isUnseenLaunch(hint event.Hint) bool {
	seen := !hint.Time.IsZero() && !s.LastProgress.Before(hint.Time.Add(timing.LaunchLag))
	return hint.Launched() && !seen
}

// covers reports whether the last full diagnosis has already seen what a hint tells of.
func (s Schedule) covers(hint event.Hint) bool {
	return hint.Failure == nil && !hint.Time.IsZero() && hint.Time.Add(timing.ReadLag).Before(s.LastFull)
}

// calm is when a storm's next look may be made.
func (s Schedule) calm() time.Time { return s.Recent[len(s.Recent)-1].Add(timing.FullInterval) }

// rolesInQuestion is nil unless every hint is about roles that it can name. It includes the waiting roles, so that a
// drift that has ended stops counting towards its wait.
func rolesInQuestion(hints []event.Hint, wake Wake) []string {
	var roles []string
	for _, hint := range hints {
		switch {
		case hint.ChangesNodeAccess():
			roles = append(roles, hint.Principal)
		case isFollowUp(hint) && len(wake.Waiting) > 0:
		default:
			return nil
		}
	}
	return slices.Concat(roles, wake.Waiting, wake.Removed)
}

// callLimit is half of the time that is left until a repair may be due, so that two calls in a row may hang.
func (s Schedule) callLimit(hints []event.Hint, wake Wake) time.Duration {
	due := s.RepairAt
	if slices.ContainsFunc(hints, event.Hint.RemovesNodeAccess) {
		due = earliest(due, wake.Now.Add(wake.Settle))
	}
	if due.IsZero() {
		return 0
	}
	return max((due.Sub(wake.Now)-timing.RepairLead)/2, timing.HurriedCallTimeout)
}

// earliest passes over zero times, and is zero if all are.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, at := range times {
		switch {
		case at.IsZero():
		case first.IsZero(), at.Before(first):
			first = at
		}
	}
	return first
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
