package state

import (
	"maps"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// changesKept bounds the calls that are kept for a role.
const changesKept = 16

// Role is what is remembered of a role, which may be nothing. It is for reading only.
func (c *Cluster) Role(roleARN string) Role {
	if role := c.Roles[roleARN]; role != nil {
		return *role
	}
	return Role{}
}

// keep returns a role's memory to be changed.
func (c *Cluster) keep(roleARN string) *Role {
	if c.Roles == nil {
		c.Roles = map[string]*Role{}
	}
	if c.Roles[roleARN] == nil {
		c.Roles[roleARN] = &Role{}
	}
	return c.Roles[roleARN]
}

// Watched lists the roles that every look must read: those with a remembered entry or unfinished business.
func (c *Cluster) Watched() []string {
	return c.rolesWith(func(r *Role) bool {
		return r.Entry != nil || r.Drift != nil || r.Suppression != nil || len(r.Intent) > 0
	})
}

// Waiting lists the roles whose repair is not over.
func (c *Cluster) Waiting() []string {
	return c.rolesWith(func(r *Role) bool { return r.Drift != nil || len(r.Intent) > 0 })
}

func (c *Cluster) rolesWith(property func(*Role) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Roles)), func(role string) bool { return !property(c.Roles[role]) })
}

// RecordEvent keeps what only an event can tell: how the cluster was created, and who changed what and when.
func (c *Cluster) RecordEvent(hint event.Hint, now time.Time) {
	created := hint.Name == event.CreateCluster && hint.Failure == nil && hint.Request != nil
	if created && !hint.Time.Before(c.CreatedAt.Add(-timing.CreateEventLead)) {
		addons := hint.Request.SelfManagedAddons
		c.NoDefaultAddons = addons != nil && !*addons
	}
	at := hint.Time
	if at.IsZero() || at.After(now) {
		at = now
	}
	if hint.Failure == nil && hint.Request != nil && hint.Time.After(c.AcceptedAt) {
		c.AcceptedAt = at
	}
	c.recordChange(hint, at)
	if !hint.ChangesNodeAccess() {
		return
	}
	c.keep(hint.Principal).note(hint.Change(at))
	if i, known := slices.BinarySearch(c.Others, hint.Principal); known {
		c.Others = slices.Delete(c.Others, i, i+1)
		if role := c.keep(hint.Principal); c.OthersTyped && role.Other.Type == "" {
			role.Other.Type = snapshot.Standard
		}
	}
}

// note keeps each caller's latest call of each kind, oldest first.
func (r *Role) note(change finding.Change) {
	i := slices.IndexFunc(r.Changes, func(c finding.Change) bool { return c.Call == change.Call && c.By == change.By })
	if i < 0 {
		r.Changes = append(r.Changes, change)
	} else if change.At.After(r.Changes[i].At) {
		r.Changes[i] = change
	}
	slices.SortStableFunc(r.Changes, func(a, b finding.Change) int { return a.At.Compare(b.At) })
	r.Changes = r.Changes[max(0, len(r.Changes)-changesKept):]
}

// Observe remembers the entries that a snapshot shows. The snapshot is out of date for the roles in except.
func (c *Cluster) Observe(s *snapshot.Snapshot, except []string) {
	if !s.Cluster.Exists() {
		return
	}
	same := c.ARN == s.Cluster.ARN && c.CreatedAt.Equal(s.Cluster.CreatedAt) //guard:memorySameCluster true
	if c.ARN != "" && !same {
		c.startOver()
	}
	c.ARN, c.CreatedAt = s.Cluster.ARN, s.Cluster.CreatedAt
	if !c.OthersTyped {
		c.Others, c.OthersTyped = nil, true // an earlier release did not keep their types, so they are described again
	}

	for principal, entry := range s.Entries {
		switch {
		case slices.Contains(except, principal):
		case entry.Missing:
			// An entry that was listed and not found came or went during the look, so no older removal explains the gap.
			if remembered := c.Role(principal).Entry; remembered != nil && slices.Contains(s.Principals, principal) {
				remembered.SeenAt = s.Now
			}
		case entry.Type.IsNode():
			if role, known := s.Role(principal); known {
				c.keep(principal).recordEntry(entry, role, s.Now)
			} else {
				c.keep(principal).recordCreation(entry)
			}
		default:
			c.Others = append(c.Others, principal)
			if c.Roles[principal] != nil || entry.Type.IsExternal() {
				c.keep(principal).recordOtherEntry(entry, s.Now)
			}
		}
	}
	c.Others = slices.Compact(slices.Sorted(slices.Values(c.Others)))
	if s.Principals != nil {
		listed := slices.Sorted(slices.Values(s.Principals))
		c.Others = slices.DeleteFunc(c.Others, func(principal string) bool {
			_, found := slices.BinarySearch(listed, principal)
			return !found || s.Entries[principal].Type.IsNode()
		})
	}
	for principal, changes := range s.Removals {
		if _, isNodeRole := s.Roles[snapshot.RoleKey(principal)]; isNodeRole {
			for _, change := range changes {
				c.keep(principal).note(change)
			}
		}
	}
	maps.DeleteFunc(c.Roles, func(roleARN string, role *Role) bool { return role.expire(s, roleARN) })
	c.observeAutoEntry(s)
}

// startOver drops what was known of an earlier cluster of the same name. What people asked for stays, and expire
// sorts out the calls.
func (c *Cluster) startOver() {
	c.Others, c.Nodegroups, c.Symptoms, c.Schedule = nil, nil, nil, c.ForNewCluster()
	c.HadAutoEntry = false
	c.StopWatchingNetwork()
	for _, role := range c.Roles {
		*role = Role{Changes: role.Changes, Suppression: role.Suppression, Intent: role.Intent}
	}
}

// recordCreation notes that no earlier delete can explain the loss of an entry, even one that is not remembered.
func (r *Role) recordCreation(entry snapshot.Entry) {
	r.note(finding.Change{Call: event.CreateAccessEntry, At: entry.CreatedAt})
}

// recordOtherEntry drops the remembered entry of a role that someone has made another kind of principal.
func (r *Role) recordOtherEntry(entry snapshot.Entry, now time.Time) {
	r.Entry = nil
	if r.Suppression == nil || entry.CreatedAt.After(r.Suppression.At) {
		r.Other = OtherEntry{Type: entry.Type, SeenAt: now}
	}
	r.recordCreation(entry)
}

// recordEntry remembers a node entry that a role holds.
func (r *Role) recordEntry(entry snapshot.Entry, role snapshot.Role, now time.Time) {
	r.recordCreation(entry)
	r.Other = OtherEntry{}
	outlived := entry.Outlived(role) //guard:memorySameRole false
	if role.Missing || outlived {
		r.Entry = nil
		return
	}
	policy, hasPolicy := entry.AutoNodePolicy()
	if suppression := r.Suppression; suppression != nil {
		reassociated := suppression.Command == Undo && hasPolicy && policy.At.After(suppression.At)
		if entry.CreatedAt.After(suppression.At) || reassociated {
			r.Suppression = nil
		} else if suppression.Command == Forget {
			return
		}
	}
	if r.Entry == nil || r.Entry.Type != entry.Type || r.Entry.RoleID != role.ID {
		r.Entry = &Entry{Type: entry.Type, RoleID: role.ID, Since: entry.CreatedAt}
	}
	e := r.Entry
	if entry.CreatedAt.Before(e.CreatedAt) {
		return // a read that lags shows the entry before the last
	}
	if e.Succeeded {
		e.Succeeded, e.Since = false, entry.CreatedAt
		if !entry.Ours() {
			// The role had been retired from Auto Mode. Only a policy on its new entry shows that it is back there.
			e.PolicyAt, e.PolicySeenAt = time.Time{}, time.Time{}
		}
	}
	e.MachineOnly, e.CreatedAt, e.SeenAt = role.Trust.MachineOnly(), entry.CreatedAt, now
	if hasPolicy {
		e.PolicyAt, e.PolicySeenAt = policy.At, now
	}
}

// expire drops what no longer counts, and reports whether nothing is left.
func (r *Role) expire(s *snapshot.Snapshot, roleARN string) bool {
	r.Restores = slices.DeleteFunc(r.Restores, func(at time.Time) bool { return s.Now.Sub(at) >= timing.FlapWindow })
	// A late event may be about an earlier cluster of the same name.
	r.Changes = slices.DeleteFunc(r.Changes, func(c finding.Change) bool { return c.At.Before(s.Cluster.CreatedAt.Truncate(time.Second)) })
	role, known := s.Role(roleARN)
	if e := r.Entry; e != nil {
		recreated := known && !role.Missing && role.ID != e.RoleID //guard:memorySameRole false
		if recreated || s.Now.Sub(e.SeenAt) > timing.EntryTTL {
			r.Entry = nil
		}
	}
	if r.Entry == nil {
		r.Joins = slices.DeleteFunc(r.Joins, func(join Join) bool { return s.Now.Sub(join.At) > timing.EntryTTL })
	}
	if r.followOther(s, roleARN); r.Other.Type.IsExternal() {
		return false
	}
	recent := len(r.Changes) > 0 && s.Now.Sub(r.Changes[len(r.Changes)-1].At) < timing.ChangeTTL
	return r.Entry == nil && r.Drift == nil && r.Suppression == nil && r.Repaired == nil && len(r.Intent)+len(r.Restores)+len(r.Joins) == 0 && !recent
}
