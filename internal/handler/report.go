package handler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/schedule"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// report is the last stage: it has the tracker open and close findings, and tells people.
func (h *Handler) report(ctx context.Context, p pass, v view) result.Cluster {
	stored, s := p.lease.State, v.snapshot
	waiting := len(stored.Outbox)
	res := result.Cluster{Name: s.Name, Account: s.Account, Region: s.Region, Status: s.Cluster.Status}
	tracker := notify.Tracker{State: stored, Settings: h.Settings, Log: h.Log, Metrics: h.Metrics}
	if switchedOff(s) && !p.person {
		tracker.Now = h.Clock.Now()
		tracker.Leave(s)
		res.Note = "the cluster is tagged " + config.ModeTag + "=off"
	} else {
		res = h.result(ctx, p, v)
		tracker.Now = h.Clock.Now()
		tracker.Track(notify.Report{
			Snapshot: s, Full: v.full, Findings: res.Findings, Hidden: v.diagnosis.Hidden, Looked: v.diagnosis.Looked,
			Passing: passing(s, stored, res.Findings), Repairs: v.repairs(), Nodegroups: v.groupChanges,
			Progress: v.progress, Off: switchedOff(s), LastPass: !schedule.CanRecheck(p.hints),
		})
	}
	h.publish(ctx, p.lease, len(stored.Outbox) > waiting)

	var events []string
	for _, hint := range p.hints {
		events = append(events, hint.Name)
	}
	h.Log.Info("pass", "region", res.Region, "cluster", res.Name, "events", slices.Compact(events), "full", v.full,
		"findings", len(res.Findings), "actions", res.Actions)
	if h.Observe != nil {
		h.Observe(res)
	}
	return res
}

// publish sends the outbox, also when the reads have used up the pass's time.
func (h *Handler) publish(ctx context.Context, lease *store.Lease, posted bool) {
	if h.Notifier == nil || len(lease.State.Outbox) == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	// A notice is saved before it is sent, so that a crash repeats it under the same ID, or not at all. An outbox that
	// is too large to save only shrinks by being sent.
	if posted {
		saving, cancel := context.WithTimeout(ctx, timing.PublishTimeout)
		defer cancel()
		if err := h.Store.Save(saving, lease, nil); err != nil && !errors.Is(err, store.ErrTooLarge) {
			return
		}
	}
	lease.State.RecordDelivery(h.Notifier.Publish(ctx, lease.State.Outbox))
}

// result is what the pass found, as it was before any write, and what it did. It reads who made the changes behind
// new findings.
func (h *Handler) result(ctx context.Context, p pass, v view) result.Cluster {
	s := v.snapshot
	res := result.Cluster{
		Name: s.Name, Account: s.Account, Region: s.Region, Status: s.Cluster.Status, Passed: v.diagnosis.Passed, Settling: settling(s),
		Findings: []finding.Finding{}, Actions: []result.Action{},
	}
	res.ClusterRead, res.ClusterReadError = result.ClusterReadOf(s)
	if v.full && !s.Partial {
		res.Groups, res.Unchecked = result.GroupsOf(v.diagnosis.Progress), v.diagnosis.Unchecked
	}
	for _, change := range v.groupChanges {
		if change.Previous.Settling() && !change.Status.Settling() {
			res.Settled = append(res.Settled, change.Name+" is "+string(change.Status))
		}
	}
	for _, repair := range v.repairs() {
		res.Actions = append(res.Actions, repair.Actions...)
	}
	ctx, stop := h.until(ctx, h.outcomeOf(p.lease.State, v).Deadline())
	defer stop()
	for _, f := range v.findings() {
		if h.Settings.Ignores(s.Name, string(f.Code)) {
			continue
		}
		a := v.attempts[f.Resource]
		answered := a.finding != nil && a.finding.Key() == f.Key()
		if answered {
			f = *a.finding
		} else {
			suspects := v.diagnosis.Suspects[f.Key()]
			f.ChangedBy = cmp.Or(f.ChangedBy, s.Changed.Behind(suspects.Calls, suspects.Resources))
			if p.person || notify.IsNews(p.lease.State, f) {
				v.collector.Attribute(ctx, &f, suspects.Calls, suspects.Resources)
			}
		}
		f.Progress = result.ProgressOf(f, res.Groups)
		res.Findings = append(res.Findings, f)
		if !answered || !a.Healed {
			res.Remaining = append(res.Remaining, f)
		}
	}
	if s.Partial {
		res.Passed = nil
	}
	return res
}

// findings are the diagnosis's. A partial look stands only for those that it plans to repair: the rest may come of
// what it left out.
func (v view) findings() []finding.Finding {
	if !v.snapshot.Partial {
		return v.diagnosis.Findings
	}
	var findings []finding.Finding
	for _, repair := range v.planned {
		if f := v.answeredBy(repair); f != nil && repair.Actions[0].Status == result.Planned {
			findings = append(findings, *f)
		}
	}
	return findings
}

// passing holds the keys of the findings that would not stand without the refused calls.
func passing(s *snapshot.Snapshot, stored *state.Cluster, findings []finding.Finding) map[string]bool {
	keys := map[string]bool{}
	if len(s.Refused) == 0 {
		return keys
	}
	for _, f := range findings {
		keys[f.Key()] = true
	}
	if !s.Cluster.Exists() {
		return keys
	}
	bare := *s
	bare.Refused = []event.Hint{}
	bare.Groups = slices.DeleteFunc(slices.Clone(s.Groups), func(g snapshot.Group) bool { return g.Status == snapshot.Requested })
	without := diagnose.Run(&bare, noderole.Roles(&bare, stored))
	for _, f := range slices.Concat(without.Findings, without.Hidden) {
		delete(keys, f.Key())
	}
	return keys
}
