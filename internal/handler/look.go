package handler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/repair/plan"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// pass is what a pass over one cluster is given. No stage changes it, and each changes the lease's state only through
// that state's own methods.
type pass struct {
	lease *store.Lease
	// hints are the events that led to it, and refused the refused calls that it is to diagnose.
	hints, refused []event.Hint
	// instance is one that a person asked about.
	instance string
	// role is one that they vouch for, and entryType the type that they gave it.
	role      string
	entryType snapshot.EntryType
	// tryCluster is a Request's TryCluster.
	tryCluster bool
	// person is set when someone asked for the pass. Then it makes only the writes that they approved.
	person   bool
	approved []result.Action
	// preview is set when they only want to see what it would do. Its lease is not a real one.
	preview bool
}

// reading is what one look read.
type reading struct {
	collector *collect.Collector
	snapshot  *snapshot.Snapshot
	full      bool
}

// view is what a pass knows after a look.
type view struct {
	reading
	roles     []noderole.Role
	diagnosis diagnose.Diagnosis
	// progress counts only if progressRead is set.
	progress     []progress.Group
	progressRead bool
	pauses       []state.Pause
	// planned holds the look's repairs, for the roles that have no attempt.
	planned []plan.Repair

	// attempts, by role ARN, and groupChanges are those of the whole pass so far.
	attempts     map[string]attempt
	groupChanges []state.NodegroupStatus
}

func (h *Handler) collector(p pass) *collect.Collector {
	accepted := slices.DeleteFunc(slices.Clone(p.hints), func(hint event.Hint) bool { return hint.Failure != nil })
	return collect.New(h.Clients, collect.Target{
		Account: h.Account, Region: p.lease.Key.Region, Name: p.lease.Key.Cluster, Clock: h.Clock, Settings: h.Settings,
		State: p.lease.State, Hints: slices.Concat(p.refused, accepted), Instance: p.instance, TryCluster: p.tryCluster,
		Role: p.role, Type: p.entryType,
	})
}

func read(ctx context.Context, c *collect.Collector, look collect.Look) reading {
	return reading{collector: c, snapshot: c.Read(ctx, look), full: look.Depth == collect.Full}
}

// readFull adds to the first look what every check needs. It is not finished if the deadline cut it off.
func (h *Handler) readFull(ctx context.Context, first view, deadline time.Time) (r reading, finished bool) {
	c := first.collector
	if first.snapshot.Partial {
		c = c.Restart()
	}
	look := collect.Look{Depth: collect.Full, Written: map[string]snapshot.Entry{}}
	for roleARN, attempt := range first.attempts {
		look.Written[roleARN] = attempt.entry
	}
	bounded, stop := h.until(ctx, deadline)
	defer stop()
	r = read(bounded, c, look)
	return r, deadline.IsZero() || bounded.Err() == nil
}

// assess takes a reading into the state, diagnoses it, and plans its repairs. It carries on from an earlier view.
func (h *Handler) assess(ctx context.Context, p pass, r reading, earlier view) view {
	stored, s := p.lease.State, r.snapshot
	if len(earlier.attempts) == 0 && !p.preview {
		h.applier(p.lease).Resolve(ctx, s)
	}
	stored.Observe(s, slices.Collect(maps.Keys(earlier.attempts)))
	stored.ObserveRoleNames(s, r.full)
	switch {
	case switchedOff(s):
		stored.StopWatchingNetwork()
	case r.full:
		stored.ObserveNetwork(s)
	}
	s.Changed, s.HadAutoEntry = maps.Clone(stored.Changed), stored.HadAutoEntry
	v := view{
		reading: r, roles: noderole.Roles(s, stored), attempts: earlier.attempts,
		groupChanges: slices.Concat(earlier.groupChanges, stored.ObserveNodegroups(s)),
	}
	if r.full {
		v.diagnosis = diagnose.Run(s, v.roles)
	} else {
		v.diagnosis = diagnose.RunAccess(s, v.roles)
	}
	if r.full && showsInstances(s) {
		v.progress, v.progressRead = progress.Of(s), true
		stored.ObserveProgress(v.progress, true, s.Now)
		stored.ObserveReadiness(s)
		stored.CountNodes(s, v.progress)
	}

	var judged []noderole.Role
	for i := range v.roles {
		role := &v.roles[i]
		_, attempted := v.attempts[role.ARN]
		// A partial look may have missed the nodes that need the entry.
		cannotTell := s.Partial && role.Fault() == ""
		if role.EntryKnown && !attempted && !cannotTell {
			stored.ObserveFault(role.Sighting(s.EntriesAt), p.hints)
			role.Memory = stored.Role(role.ARN)
			judged = append(judged, *role)
		}
	}
	if p.preview || len(stored.Waiting()) > 0 {
		v.pauses = h.pauses(ctx)
	}
	v.planned = plan.Make(h.planInput(p, v, judged))
	for _, role := range judged {
		repair, planned := v.plannedFor(role.ARN)
		stored.RecordPlan(s, role.ARN, !planned || repair.Actions[0].Status == result.Skipped)
	}
	return v
}

// pauses is empty if they cannot be read at once. The journal still refuses a write during a pause.
func (h *Handler) pauses(ctx context.Context) []state.Pause {
	ctx, cancel := context.WithTimeout(ctx, timing.HurriedCallTimeout)
	defer cancel()
	pauses, _ := h.Store.Pauses(ctx)
	return pauses
}

func (h *Handler) planInput(p pass, v view, roles []noderole.Role) plan.Input {
	return plan.Input{
		Snapshot: v.snapshot, Roles: roles, Findings: v.diagnosis.Findings, Settings: h.Settings, Pauses: v.pauses, Person: p.person,
	}
}

func (v view) plannedFor(roleARN string) (plan.Repair, bool) {
	i := slices.IndexFunc(v.planned, func(repair plan.Repair) bool { return repair.Role.ARN == roleARN })
	if i < 0 {
		return plan.Repair{}, false
	}
	return v.planned[i], true
}
