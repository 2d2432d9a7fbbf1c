package progress

import (
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// An instance that has ended looks the same whether it was a node or not, unless Karpenter tagged it or a log saw it.
// Without those, only the way in which it was replaced can tell.

// churnRounds is how many instances in a row must be lost for that to be churn.
const churnRounds = 3

// earlyEnd allows for Karpenter's clock, which starts a little before the launch.
const earlyEnd = 30 * time.Second

// shortLived lists the instances that ended soon after their launch with no sign of joining, but for those before one
// that joined or lasted.
func (g *group) shortLived() []*track {
	lastGood := g.lastJoined
	for _, t := range slices.Concat(g.live, g.ended) {
		if t.lack.stage == "" && !t.spare && t.lifetime(g.w.Now) > timing.ShortLife {
			lastGood = later(lastGood, t.LaunchedAt)
		}
	}
	return where(g.ended, func(t *track) bool {
		recent := g.w.Now.Sub(t.LaunchedAt) <= timing.EndedVisible+timing.ShortLife
		superseded := lastGood.After(t.LaunchedAt.Add(timing.LaunchSpread))
		short := t.lifetime(g.w.Now) <= timing.ShortLife
		return recent && short && !superseded && !t.registered() && !t.interrupted()
	})
}

// judgeLost finds the lost instances that were stuck.
func (g *group) judgeLost() {
	givenUp := g.wereGivenUp()
	for _, t := range g.lost {
		late := t.lack.stage != "" && !t.EndedAt.Before(t.due)
		t.stuck = late || t.lack.hard
		if givenUp && !t.stuck {
			t.stuck, t.lack = true, lack{stage: Registered, says: "replaced after 15 minutes, which is what happens to an instance that does not register"}
		}
	}
}

// endedAtLimit reports whether an instance ended just when its launcher gives up on one that has not registered.
func (g *group) endedAtLimit(t *track) bool {
	over := t.lifetime(g.w.Now) - timing.RegistrationLimit
	return g.replacesStuck() && over > -earlyEnd && over < timing.ReplacementGap
}

// wereGivenUp reports whether every lost instance ended at the limit, and was replaced at once by one with no sign of
// joining either. It keeps a failure in sight while the replacements are still young.
func (g *group) wereGivenUp() bool {
	joinsShow := g.w.clusterTag.reliable() || g.w.Has(snapshot.KubeNodesPart)
	if !joinsShow || g.w.claimTag.broken() {
		return false
	}
	for _, t := range g.lost {
		if !g.endedAtLimit(t) {
			return false
		}
	}
	// The replacements of the last round may be on their way.
	earlier := where(g.lost, func(t *track) bool { return g.w.Now.Sub(t.EndedAt) > timing.ReplacementGap })
	return g.wereReplaced(g.lost) || len(earlier) > 0 && g.wereReplaced(earlier)
}

// wereReplaced reports whether each of the instances has a replacement of its own, which has not joined.
func (g *group) wereReplaced(ended []*track) bool {
	launches := slices.Concat(g.lost, where(g.live, func(t *track) bool { return !t.registered() }))
	slices.SortStableFunc(launches, byLaunch)
	ended = slices.SortedFunc(slices.Values(ended), func(a, b *track) int { return a.EndedAt.Compare(b.EndedAt) })
	for _, t := range ended {
		from := later(t.EndedAt.Add(-timing.ReplacementGap), t.LaunchedAt.Add(time.Second))
		at := slices.IndexFunc(launches, func(next *track) bool { return !next.LaunchedAt.Before(from) })
		if at < 0 || launches[at].LaunchedAt.After(t.EndedAt.Add(timing.ReplacementGap)) {
			return false
		}
		launches = launches[at+1:]
	}
	return true
}

// failedToStart reports whether EC2 itself ended an instance, as it does over a volume's key or a quota.
func failedToStart(t *track) bool {
	asked := strings.HasSuffix(t.StateCode, "InitiatedShutdown") || t.StateCode == "Server.ScheduledStop"
	return t.StateCode != "" && !asked
}

// churning reports whether instances keep being lost, one after another.
func (g *group) churning() bool {
	// Where a launch with or after them holds, they only met a shortage.
	unrelieved := where(g.lost, func(t *track) bool {
		relieved := len(g.live) > 0 && g.live[len(g.live)-1].LaunchedAt.After(t.LaunchedAt.Add(-timing.LaunchSpread))
		shortage := strings.Contains(t.StateCode, "Capacity")
		return failedToStart(t) && (!relieved || !shortage)
	})
	if len(unrelieved) >= churnRounds {
		return true
	}
	witnessed := where(g.lost, func(t *track) bool {
		// Nodes are ended from outside. One that ends itself has given up.
		return t.lack.stage != "" && !failedToStart(t) || t.StateCode == "Client.InstanceInitiatedShutdown"
	})
	if rounds(witnessed) >= churnRounds {
		return true
	}
	if g.Kind == snapshot.Karpenter && g.w.claimTag.broken() {
		return false
	}
	return rounds(g.lost) >= churnRounds && g.onATimer()
}

// rounds is the most instances of which each was launched when the one before it ended, or later.
func rounds(lost []*track) int {
	count := 0
	var next time.Time
	for _, t := range lost {
		if t.LaunchedAt.After(next) {
			count++
			next = later(t.LaunchedAt.Add(timing.LaunchSpread), t.EndedAt.Add(-timing.ReplacementGap))
		}
	}
	return count
}

// onATimer tells a health check or a timeout from a workload that comes and goes: all lasted equally long, and all but
// the last were replaced at once.
func (g *group) onATimer() bool {
	first, last := g.lost[0], g.lost[len(g.lost)-1]
	for _, t := range g.lost {
		if (t.lifetime(g.w.Now) - first.lifetime(g.w.Now)).Abs() > timing.ReplacementGap {
			return false
		}
	}
	lastRound := last.LaunchedAt.Add(-timing.LaunchSpread)
	return g.wereReplaced(where(g.lost, func(t *track) bool { return t.LaunchedAt.Before(lastRound) }))
}
