package progress

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// group is a group's instances, weighed together.
type group struct {
	snapshot.Group
	w *witnesses
	// live and ended are oldest first.
	live, ended []*track
	// lost are the short-lived among the ended.
	lost []*track
	// claims are those without an instance that wait for a launch or a Node.
	claims     []snapshot.NodeClaim
	lastJoined time.Time
	bystander  bool
}

func (w *witnesses) weigh(in snapshot.Group) *group {
	g := &group{Group: in, w: w}
	g.live, g.ended = g.followAll(in.Instances), g.followAll(in.Ended)
	if g.bystander = g.isBystander(); g.bystander {
		return g
	}
	for _, t := range slices.Concat(g.live, g.ended) {
		if t.joined() {
			g.lastJoined = later(g.lastJoined, t.LaunchedAt)
		}
	}
	for _, claim := range w.strayClaims {
		_, waiting := unmet(&claim, "Launched", "Registered")
		if waiting && w.ownerOf(claim) == g.Name {
			g.claims = append(g.claims, claim)
		}
	}
	g.markSpares()
	for _, t := range g.live {
		g.judgeLive(t)
	}
	g.lost = g.shortLived()
	g.judgeLost()
	return g
}

func (g *group) followAll(instances []snapshot.Instance) []*track {
	tracks := make([]*track, len(instances))
	for i := range instances {
		tracks[i] = g.w.follow(&instances[i], &g.Group)
	}
	slices.SortStableFunc(tracks, byLaunch)
	return tracks
}

func byLaunch(a, b *track) int { return a.LaunchedAt.Compare(b.LaunchedAt) }

func where(tracks []*track, holds func(*track) bool) []*track {
	var kept []*track
	for _, t := range tracks {
		if holds(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

func (g *group) isAsked(t *track) bool { return t.ID == g.w.Asked }

// isBystander looks for any other word that a group with only the cluster's tag is meant as nodes.
func (g *group) isBystander() bool {
	if !g.TagOnly {
		return false
	}
	if entry, _ := g.w.Entry(g.RoleARN); entry.Type.IsNode() {
		return false
	}
	for _, mapping := range g.w.Kube.AwsAuth.Mappings {
		if arn.SamePrincipal(mapping.ARN, g.RoleARN) && slices.Contains(mapping.Groups, "system:nodes") {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Concat(g.live, g.ended), func(t *track) bool {
		console := g.w.Launch.Console[t.ID]
		// A runner may call the cluster too, so a grant or a refusal of its role shows no kubelet.
		return t.registered() || g.isAsked(t) || console.Failed() || g.w.Joining.Audit.Nodes[t.ID].Refusal.Code != 0
	})
}

// scaling is what the Auto Scaling groups behind the group want, as if they were one.
func (g *group) scaling() (all snapshot.ScalingGroup, known bool) {
	for _, scaling := range g.w.ScalingGroups {
		if slices.Contains(g.ScalingGroups, scaling.Name) && !scaling.Missing {
			all.Desired, all.WarmPool, known = all.Desired+scaling.Desired, cmp.Or(all.WarmPool, scaling.WarmPool), true
			all.Called = append(all.Called, scaling.Called...)
		}
	}
	all.Desired = max(all.Desired, g.Desired)
	return all, known
}

// markSpares finds the instances that run and are not wanted as nodes: those of a warm pool, and those on their way out
// whose Nodes were deleted first. EC2 does not tell the latter from the rest, but the group then has more than it asked for.
func (g *group) markSpares() {
	scaling, scaled := g.scaling()
	surplus := len(g.live) - scaling.Desired
	for _, t := range g.live {
		if t.registered() {
			continue
		}
		old := t.lifetime(g.w.Now) > timing.EndedVisible
		outlived := !g.lastJoined.Before(t.LaunchedAt.Add(-timing.LaunchSpread))
		switch {
		case scaling.WarmPool != "":
			t.spare = !slices.Contains(scaling.Called, t.ID)
		case t.lack.hard || g.isAsked(t):
		case old && g.Status == snapshot.Updating:
			t.spare = true // the update is replacing it
			surplus--
		case scaled && surplus > 0:
			// An update, a refresh or a rebalance launches more than is asked for, and those are meant to join.
			t.spare = scaling.Desired == 0 || old || outlived
			if t.spare {
				surplus--
			}
		case g.replacesStuck():
			t.spare = old && outlived // it would have been replaced long ago, had it never been a node
		}
		if scaling.WarmPool == snapshot.RunningPool {
			g.startClockAtCall(t)
		}
	}
}

// startClockAtCall times an instance that may have waited in a running warm pool, and so has an old launch time, from
// the latest scaling activity that may be its own. Without the activities it cannot be late.
func (g *group) startClockAtCall(t *track) {
	for _, name := range g.ScalingGroups {
		activities, read := g.w.Launch.Activities[name]
		if !read && !t.lack.hard {
			t.lack = lack{}
		}
		if len(activities) == 0 {
			continue
		}
		own := slices.IndexFunc(activities, func(a snapshot.Activity) bool { return a.Instance == t.ID || a.Instance == "" })
		if own < 0 {
			own = len(activities) - 1 // it is older than all that were read
		}
		t.due = later(t.due, activities[own].At.Add(g.w.limit(t.Instance)))
	}
}

// replacesStuck reports whether the group's launcher gives up on an instance after timing.RegistrationLimit.
func (g *group) replacesStuck() bool {
	return g.Kind == snapshot.Karpenter || g.Kind == snapshot.AutoMode
}

func (g *group) judgeLive(t *track) {
	if t.spare {
		return
	}
	unknown := t.lack.stage == "" && !t.registered()
	if unknown && g.hasFailed() && !slices.ContainsFunc(g.Issues, isAboutReadiness) {
		t.lack = lack{stage: Registered, says: "no sign of joining"}
	}
	late := t.lack.stage != "" && !g.w.Now.Before(t.due)
	t.stuck = late || t.lack.hard
}

func (g *group) progress() Group {
	out := Group{Name: g.Name, Verdict: Unseen, Bystander: g.bystander}
	if g.bystander {
		out.Doubts = ids(g.doubts(nil))
		return out
	}
	if !g.w.Supposed {
		out.Symptom = g.symptom()
	}
	out.Verdict, out.LastJoined = g.verdict(out.Symptom)
	shown := slices.Concat(g.wanted(), where(g.lost, isStuck))
	slices.SortStableFunc(shown, byLaunch)
	out.Instances = make([]Instance, len(shown))
	for i, t := range shown {
		out.Instances[i] = t.progress()
	}
	for _, t := range where(slices.Concat(g.live, g.ended), g.isAsked) {
		out.Asked = new(t.progress())
		out.Asked.Evidence = cmp.Or(out.Asked.Evidence, t.standing(g.w.Now))
	}
	for _, t := range g.lost {
		out.ShortLived = append(out.ShortLived, *t.Instance)
	}
	out.Counts = g.counts(shown, out.Symptom)
	out.Doubts, out.NextLook = ids(g.doubts(out.Symptom)), g.nextLook()
	out.Trusted = ids(where(g.live, g.isTrusted))
	slices.Reverse(out.Trusted)
	return out
}

func (t *track) progress() Instance {
	out := Instance{ID: t.ID, LaunchedAt: t.LaunchedAt, Reached: t.reached, Stuck: t.stuck}
	if t.stuck {
		out.StopsAt, out.Evidence = t.lack.stage, t.lack.String()
	}
	return out
}

func isStuck(t *track) bool { return t.stuck }

func (g *group) wanted() []*track { return where(g.live, func(t *track) bool { return !t.spare }) }

func ids(tracks []*track) []string {
	var all []string
	for _, t := range tracks {
		all = append(all, t.ID)
	}
	return all
}

func (g *group) verdict(symptom *Symptom) (verdict Verdict, lastJoined time.Time) {
	if symptom != nil && !symptom.Stragglers {
		return Failing, g.lastJoined
	}
	lastJoined = g.lastJoined
	for _, t := range g.live {
		if g.isTrusted(t) {
			lastJoined = later(lastJoined, t.LaunchedAt)
		}
	}
	up := g.Status == snapshot.Active || g.Status == snapshot.Updating || g.Status == snapshot.Degraded
	if !up || lastJoined.IsZero() || len(g.unanswered()) > 0 {
		return Unseen, lastJoined
	}
	return Joining, lastJoined
}

// isTrusted reports whether EKS has long had no complaint about a managed instance of which nothing else is known.
func (g *group) isTrusted(t *track) bool {
	content := g.Kind == snapshot.Managed && (g.Status == snapshot.Active || g.Status == snapshot.Updating)
	unknown := t.lack.stage == "" && !t.spare && !t.registered()
	return content && unknown && t.lifetime(g.w.Now) > timing.ShortLife
}

// counts leaves out a stage that some may have passed unseen, since its count would look like a fault.
func (g *group) counts(tracks []*track, symptom *Symptom) []Count {
	if len(tracks)+len(g.claims)+g.Desired == 0 {
		return nil
	}
	counts := []Count{{AskedFor, max(g.Desired, len(tracks)+len(g.claims))}}
	if !g.w.Has(snapshot.InstancesPart) {
		return counts
	}
	for _, stage := range Stages()[1:] {
		reached := len(where(tracks, func(t *track) bool { return !t.reached.before(stage) }))
		known := reached > 0 && reached == counts[len(counts)-1].Count
		switch stage {
		case Running:
			known = true
		case Registered:
			known = reached > 0 || slices.ContainsFunc(tracks, func(t *track) bool { return t.lack.stage != "" })
		case Ready:
			listed := len(g.w.nodes) > 0 && len(tracks) > 0
			known = known || listed
		}
		stop := symptom != nil && symptom.StopsAt == stage
		if known || stop {
			counts = append(counts, Count{stage, reached})
		}
	}
	return counts
}
