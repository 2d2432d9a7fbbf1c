package handler

import (
	"context"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// followInstances adds to the first look how far the instances have got. It runs no check, and gives way to a repair
// at the deadline.
func (h *Handler) followInstances(ctx context.Context, p pass, v view, deadline time.Time) view {
	first := v.snapshot
	if !showsInstances(first) || switchedOff(first) {
		return v
	}
	bounded, stop := h.until(ctx, deadline)
	defer stop()
	s := v.collector.Read(bounded, collect.Look{Depth: collect.Progress, Only: first.Only})
	if bounded.Err() != nil {
		return v
	}
	v.progress, v.progressRead = progress.Of(s), true
	p.lease.State.ObserveProgress(v.progress, false, s.Now)
	p.lease.State.ObserveReadiness(s)
	p.lease.State.CountNodes(s, v.progress)
	return v
}

// showsInstances is false of a look that left instances or groups out, and that another look could better.
func showsInstances(s *snapshot.Snapshot) bool {
	failed := slices.ContainsFunc(s.Unread, func(u snapshot.Unread) bool {
		lists := u.Part == snapshot.InstancesPart || u.Part == snapshot.NodegroupsPart
		return lists && !u.Denied
	})
	return s.Cluster.Exists() && !s.Cluster.Status.Leaving() && !s.Partial && !failed
}
