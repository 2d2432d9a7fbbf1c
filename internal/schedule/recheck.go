package schedule

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
)

// WithRecheck asks for a full diagnosis at a time when people are to be told of what it still finds. Zero asks for none.
func (s Schedule) WithRecheck(at time.Time) Schedule {
	s.RecheckAt = at
	return s
}

// CanRecheck is false for a pass so late in its chain of messages that only a repair can still ask for another.
func CanRecheck(hints []event.Hint) bool {
	return len(hints) == 0 || nextHop(hints) <= MaxHops-repairHops
}

// nextHop is the count that a pass's follow-up bears. A fresh event starts a new chain, whatever it arrives with.
func nextHop(hints []event.Hint) int {
	return 1 + slices.MinFunc(hints, func(a, b event.Hint) int { return a.Hops - b.Hops }).Hops
}
