package handler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/schedule"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// reconcile is the function's pass over one cluster.
func (h *Handler) reconcile(ctx context.Context, key store.Key, hints []event.Hint) error {
	err := h.withLease(ctx, key, schedule.LeaseWait(hints), func(ctx context.Context, lease *store.Lease) error {
		stored, now := lease.State, h.Clock.Now()
		for _, hint := range hints {
			stored.RecordEvent(hint, now)
		}
		var scope schedule.Scope
		stored.Schedule, scope = schedule.Begin(stored.Schedule, schedule.Wake{
			Hints: hints, Now: now, Settle: h.Settings.Settle(),
			Waiting: stored.Waiting(), Removed: stored.Removed(), FirstLoss: slices.ContainsFunc(hints, stored.IsFirstLoss),
		})
		var outcome schedule.Outcome
		if scope.Look {
			outcome = h.run(ctx, pass{lease: lease, hints: scope.Hints, refused: scope.Refused}, scope)
		}
		var visit *schedule.Visit
		stored.Schedule, visit = schedule.End(stored.Schedule, scope, outcome, h.Clock.Now())
		if err := h.followUp(ctx, key, visit); err != nil {
			stored.Schedule = stored.Unsent()
			return err
		}
		return nil
	})
	if errors.Is(err, store.ErrLocked) {
		return h.requeue(ctx, hints)
	}
	return err
}

// run looks at access first, so that a repair never waits for the other checks.
func (h *Handler) run(ctx context.Context, p pass, scope schedule.Scope) schedule.Outcome {
	stored := p.lease.State
	first := collect.Look{Depth: collect.Access, Only: scope.Only, CallLimit: scope.CallLimit}
	if scope.Sample {
		first.Sample = stored.SampleOf(scope.Only)
	}
	v := h.assess(ctx, p, read(ctx, h.collector(p), first), view{})
	v = h.repair(ctx, p, v)
	if scope.Progress {
		v = h.followInstances(ctx, p, v, h.outcomeOf(stored, v).Deadline())
	}

	var full bool
	outcome := h.outcomeOf(stored, v)
	if stored.Schedule, full = schedule.Deepen(stored.Schedule, scope, outcome, h.Clock.Now()); full {
		if r, finished := h.readFull(ctx, v, outcome.Deadline()); finished {
			v = h.repair(ctx, p, h.assess(ctx, p, r, v))
		}
	}
	stored.RecordLook(v.snapshot, switchedOff(v.snapshot))
	h.report(ctx, p, v)
	return h.outcomeOf(stored, v)
}

// followUp queues a visit, if there is one.
func (h *Handler) followUp(ctx context.Context, key store.Key, visit *schedule.Visit) error {
	if visit == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.QueueTimeout)
	defer cancel()
	return h.Queue.Send(ctx, []Message{{Delay: visit.Delay, Hint: event.Hint{
		Subject: event.OneCluster, Name: event.FollowUp, Time: visit.Asked, Region: key.Region, Cluster: key.Cluster, Hops: visit.Hops,
	}}})
}

// errRequeued ends a job whose hints met a held lease. fate tells what that means for each.
var errRequeued = errors.New("requeued")

// requeue sends hints that met a held lease round the queue again, whole, since only they may know who deleted what.
func (h *Handler) requeue(ctx context.Context, hints []event.Hint) error {
	var messages []Message
	for _, hint := range hints {
		if again, delay, ok := schedule.Requeue(hint); ok {
			messages = append(messages, Message{Hint: again, Delay: delay, Once: true})
		}
	}
	return cmp.Or(h.Queue.Send(ctx, messages), errRequeued)
}

// fate is a hint's own error, given that of its job.
func fate(hint event.Hint, err error) error {
	if !errors.Is(err, errRequeued) {
		return err
	}
	if _, _, requeued := schedule.Requeue(hint); requeued {
		return nil
	}
	return store.ErrLocked
}
