package handler

import (
	"cmp"
	"context"

	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// Supposition is what Suppose takes for granted, beyond what its clients answer.
type Supposition struct {
	// Inside, if set, gives the reads of the cluster's own API.
	Inside *snapshot.Snapshot
	// Stripped is the snapshot's.
	Stripped []string
	// Seen, if set, is a look that the function is taken to have made before.
	Seen *snapshot.Snapshot
	// Amend, if set, changes what was read. It returns the resources that are taken to have just changed.
	Amend func(*snapshot.Snapshot) (changed []string)
}

// Supposed is a full diagnosis, with what lies behind its findings.
type Supposed struct {
	Snapshot *snapshot.Snapshot
	diagnose.Diagnosis
	// Roles says which entries the function would restore, and Actions what it would write now.
	Roles   []result.Role
	Actions []result.Action
}

// Suppose is Inspect for a cluster that may not be as it is read, such as one after a Terraform apply. It asks nobody
// who made a change.
func (h *Handler) Suppose(ctx context.Context, request Request, given Supposition) (Supposed, error) {
	stored, err := h.Store.Peek(ctx, request.key())
	if err != nil {
		return Supposed{}, err
	}
	if given.Seen != nil {
		stored.Observe(given.Seen, nil)
	}
	p := request.pass(&store.Lease{Key: request.key(), State: stored})
	p.preview, p.tryCluster = true, request.TryCluster
	target := h.collector(p).Target
	target.Inside, target.Stripped = given.Inside, given.Stripped
	r := read(ctx, collect.New(h.Clients, target), collect.Look{Depth: collect.Full})
	if err := cmp.Or(r.collector.ClusterErr, ctx.Err()); err != nil {
		return Supposed{}, err
	}
	if given.Amend != nil {
		for _, id := range given.Amend(r.snapshot) {
			stored.SupposeChange(id, r.snapshot.Now)
		}
	}
	v := h.assess(ctx, p, r, view{})
	supposed := Supposed{Snapshot: v.snapshot, Diagnosis: v.diagnosis, Roles: h.outlook(p, v)}
	for _, repair := range v.planned {
		supposed.Actions = append(supposed.Actions, repair.Actions...)
	}
	return supposed, nil
}
