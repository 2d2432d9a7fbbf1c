// Package snapshot is plain data: all that is known of one cluster, and what could not be read.
//
// A map holds a key only when its read got an answer. "It does not exist" is an answer, kept as Missing;
// an absent key is unknown.
package snapshot

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
)

// Part names what one reader fills in. Checks declare the parts that they need.
type Part string

// Snapshot is one cluster at one time.
type Snapshot struct {
	// Now is when the first read began.
	Now                              time.Time
	Partition, Account, Region, Name string

	// Refused holds the failed calls that led to this look, but for those that the cluster shows to be moot.
	Refused []event.Hint
	// NoDefaultAddons is set when the cluster was seen to be created with bootstrapSelfManagedAddons off.
	NoDefaultAddons bool
	// Changed is what the cluster's state knows of changes to its network. It is empty without a deployment.
	Changed Changes
	// JoinLimit is the joinMinutes setting. Zero stands for its default.
	JoinLimit time.Duration
	// Asked is the ID of the instance that the user asked about, or "".
	Asked string
	// Supposed is set for a cluster as it would be after a Terraform apply. Nodes that fail today say nothing of that.
	Supposed bool
	// Stripped holds, by RoleKey, the roles that the apply takes policies from and gives none. They are held to what AWS
	// documents for a node role, which is more than a node is known to call: nobody has seen these nodes join with less.
	Stripped []string

	Cluster Cluster
	Nodes
	Access
	IAM     IAM
	Network Network
	Launch  Launch
	Joining Joining
	Health  Health
	Kube    Kube
	History History

	// Read lists the parts that were filled in, perhaps without the resources that Unread names.
	Read   []Part
	Unread []Unread
	// Forgone are the failed reads of the cluster's own API that nobody asked for. They are no finding, and their parts
	// are in neither list above.
	Forgone []Unread
	// Partial is set when a look that could not wait left something out: a call that was slow, or the instances and
	// groups beyond a sample. What it shows is true, and what it lacks may be there.
	Partial bool
}

// Unread is a read that was denied or failed.
type Unread struct {
	Part Part
	// Resource is set when the rest of the part was read.
	Resource string
	// Call is the IAM action, such as "ec2:DescribeSubnets".
	Call   string
	Reason string
	Denied bool
	// Cause is the part whose failure kept this one from being tried.
	Cause Part
}

// Has reports whether a part was filled in, though single resources may be unread.
func (s *Snapshot) Has(part Part) bool { return slices.Contains(s.Read, part) }

// Whole reports whether a part was read, with no resource left unread.
func (s *Snapshot) Whole(part Part) bool {
	return s.Has(part) && !slices.ContainsFunc(s.Unread, func(u Unread) bool { return u.Part == part })
}

// WantsAutoMode reports whether Auto Mode is on, or a refused call asked for it.
func (s *Snapshot) WantsAutoMode() bool {
	return s.Cluster.AutoMode || slices.ContainsFunc(s.Refused, func(h event.Hint) bool {
		return h.Request != nil && h.Request.Compute != nil && *h.Request.Compute
	})
}
