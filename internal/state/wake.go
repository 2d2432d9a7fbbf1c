package state

import (
	"maps"
	"slices"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// ObserveRoleNames keeps the names of the roles whose changes in IAM should wake the cluster. Only a full look can tell
// that a role is no longer used.
func (c *Cluster) ObserveRoleNames(s *snapshot.Snapshot, full bool) {
	if s.Cluster.Status == snapshot.Absent || s.Cluster.Status == snapshot.Requested {
		c.RoleNames = nil
	}
	if !s.Cluster.Exists() {
		return
	}
	names := append(slices.Collect(maps.Keys(s.Roles)), snapshot.RoleKey(s.Cluster.RoleARN))
	for _, declared := range s.Declared {
		names = append(names, snapshot.RoleKey(declared.Pattern))
	}
	if !full || !s.Whole(snapshot.RolesPart) || !s.Whole(snapshot.NodegroupsPart) {
		names = append(names, c.RoleNames...)
	}
	slices.Sort(names)
	c.RoleNames = slices.Compact(names)
}

// KnownAs is what the store lists the cluster with, and is empty for one that needs no further pass. A cluster that is
// gone stays listed while people are owed a message about it, so that the sweep comes back to send it.
func (c *Cluster) KnownAs() []string {
	if len(c.RoleNames) == 0 && c.OwesMessage() {
		return []string{"*"}
	}
	return c.RoleNames
}

// IsFirstLoss reports whether a hint is the first word that a working node role has lost its access.
func (c *Cluster) IsFirstLoss(hint event.Hint) bool {
	role := c.Role(hint.Principal)
	if !hint.RemovesNodeAccess() || role.Entry == nil || role.Drift != nil {
		return false
	}
	// A read just after the call may still have shown the entry.
	return !hint.Time.Before(role.Entry.SeenAt.Add(-timing.StaleEntryDelay))
}
