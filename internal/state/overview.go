package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Overview is what the last look saw of a cluster, kept so that `nodemedic status` can answer from the table alone.
// No pass decides anything by it. It is zero in an item that an older release wrote.
type Overview struct {
	LookedAt time.Time `json:"lookedAt,omitzero"`
	// Status is empty if that look could not read the cluster itself.
	Status snapshot.Status `json:"status,omitempty"`
	// Unread names its first read that failed, and why.
	Unread string `json:"unread,omitempty"`
	// Off is set for a cluster that is tagged off.
	Off   bool  `json:"off,omitempty"`
	Nodes Nodes `json:"nodes,omitzero"`
}

// Nodes counts a cluster's instances at one time. Each is in one count.
type Nodes struct {
	At       time.Time `json:"at"`
	Joined   int       `json:"joined"`
	NotReady int       `json:"notReady,omitempty"`
	Stuck    int       `json:"stuck,omitempty"`
	// Unseen are those with no sign either way, such as new ones.
	Unseen int `json:"unseen,omitempty"`
}

// RecordLook notes a pass's last look. One that left something out and met no failure says too little to count.
func (c *Cluster) RecordLook(s *snapshot.Snapshot, off bool) {
	if s.Partial && len(s.Unread) == 0 {
		return
	}
	o := Overview{LookedAt: s.Now, Status: s.Cluster.Status, Unread: firstUnread(s), Off: off}
	if ofThisCluster := !c.Overview.Nodes.At.Before(c.CreatedAt); ofThisCluster && !off {
		o.Nodes = c.Overview.Nodes
	}
	c.Overview = o
}

func firstUnread(s *snapshot.Snapshot) string {
	for _, u := range s.Unread {
		if u.Cause == "" {
			return fmt.Sprintf("%s: %.120s", cmp.Or(u.Call, string(u.Part)), u.Reason)
		}
	}
	return ""
}

// CountNodes keeps the earlier count, with its time, if the instances could not be listed.
func (c *Cluster) CountNodes(s *snapshot.Snapshot, groups []progress.Group) {
	if !s.Has(snapshot.InstancesPart) {
		return
	}
	nodes := Nodes{At: s.Now}
	for _, g := range groups {
		notReady := map[string]bool{}
		if g.Symptom != nil && g.Symptom.Kind == progress.NotReady {
			for _, id := range g.Symptom.Instances {
				notReady[id] = true
			}
		}
		for _, instance := range g.Instances {
			switch {
			case notReady[instance.ID]:
				nodes.NotReady++
			case instance.Stuck:
				nodes.Stuck++
			case instance.Reached == progress.Registered, instance.Reached == progress.Ready:
				nodes.Joined++
			default:
				nodes.Unseen++
			}
		}
	}
	c.Overview.Nodes = nodes
}
