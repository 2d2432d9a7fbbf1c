// Package state is what nodemedic keeps about a cluster between passes. Other packages read its fields, and change
// them only through its methods. It is stored as JSON, so no field is ever renamed.
package state

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/schedule"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Cluster is the memory of one cluster.
type Cluster struct {
	// ARN and CreatedAt tell this cluster from a later one of the same name.
	ARN       string    `json:"arn,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// NoDefaultAddons is only ever seen in the CreateCluster event.
	NoDefaultAddons bool `json:"noDefaultAddons,omitempty"`

	// Roles is keyed by ARN.
	Roles map[string]*Role `json:"roles,omitempty"`
	// Others lists, in order, the principals whose entries are of no node type and need not be described again.
	Others []string `json:"others,omitempty"`
	// OthersTyped is set once Others holds only entries whose roles remember it if they serve external nodes.
	OthersTyped bool `json:"othersTyped,omitempty"`
	// HadAutoEntry is set once the cluster may have had an EC2 entry. No role is discovered after that.
	HadAutoEntry bool `json:"hadAutoEntry,omitempty"`
	// RoleNames are the names and globs of the IAM roles whose changes wake the cluster.
	RoleNames []string `json:"roleNames,omitempty"`

	// Network holds the resources whose changes wake the cluster, as they were read at NetworkAt.
	Network   snapshot.Dependencies `json:"network,omitzero"`
	NetworkAt time.Time             `json:"networkAt,omitzero"`
	// Changed is the latest change to each of those resources and roles.
	Changed snapshot.Changes `json:"changed,omitempty"`

	// Open is keyed by finding.Finding.Key.
	Open map[string]OpenFinding `json:"open,omitempty"`
	// AcceptedAt is when AWS last accepted a change to the cluster or a group, which ends what earlier refusals showed.
	AcceptedAt time.Time `json:"acceptedAt,omitzero"`
	// Recovering holds, by the name of a group, until when its nodes may still show a fault that was fixed.
	Recovering map[string]time.Time `json:"recovering,omitempty"`
	// Nodegroups holds each managed group's last status.
	Nodegroups map[string]snapshot.Status `json:"nodegroups,omitempty"`
	// Symptoms is keyed by the name of a group.
	Symptoms map[string]Symptom `json:"symptoms,omitempty"`
	// Readiness is kept only where the audit log is on and the cluster is not read.
	Readiness Readiness `json:"readiness,omitzero"`
	// Outbox holds the notices that have not reached everyone yet.
	Outbox []Notice `json:"outbox,omitempty"`
	// Incident is nil unless people know of something that is not over.
	Incident *Incident `json:"incident,omitempty"`
	// UntoldRepairs wait to share a message with the findings that came with them.
	UntoldRepairs []Fault `json:"untoldRepairs,omitempty"`
	// Overview is what `nodemedic status` shows.
	Overview Overview `json:"overview,omitzero"`

	// Schedule belongs to its package. Its fields are stored beside those above.
	schedule.Schedule
}

// Role is the memory of one role in one cluster.
type Role struct {
	// Entry is the node entry that the role was last seen to hold.
	Entry *Entry `json:"entry,omitempty"`
	// Other is the entry that it was last seen to hold instead, if that was for external nodes or has just changed.
	Other OtherEntry `json:"other,omitzero"`
	// Joins are the entry types under which its nodes were seen to join. They outlast the entry and the role's ID,
	// since neither changes how a node is named.
	Joins Joins `json:"joins,omitempty"`
	// Drift is the fault that a repair is waiting out.
	Drift *Drift `json:"gap,omitempty"`
	// Changes are the latest calls that made or removed its entry or policy.
	Changes []finding.Change `json:"changes,omitempty"`
	// Restores are the times of the last hour's repairs.
	Restores    []time.Time  `json:"restores,omitempty"`
	Suppression *Suppression `json:"hold,omitempty"`
	// Intent lists the writes that were journalled and whose outcome is not.
	Intent []Record `json:"intent,omitempty"`
	// Tags are those of an entry that is being replaced.
	Tags map[string]string `json:"tags,omitempty"`
	// Repaired is the finding whose repair waits to be confirmed by a node turning Ready.
	Repaired *OpenFinding `json:"repaired,omitempty"`
}

// Entry is a remembered node entry.
type Entry struct {
	Type   snapshot.EntryType `json:"type"`
	RoleID string             `json:"roleId"`
	// MachineOnly is what the role was while it held the entry.
	MachineOnly bool `json:"machineOnly"`
	// Since is when the role first got an entry of this type; CreatedAt moves with each restore.
	Since     time.Time `json:"since"`
	CreatedAt time.Time `json:"createdAt"`
	SeenAt    time.Time `json:"seenAt"`
	// PolicyAt and PolicySeenAt are zero unless the entry has held AmazonEKSAutoNodePolicy.
	PolicyAt     time.Time `json:"policyAt,omitzero"`
	PolicySeenAt time.Time `json:"policySeenAt,omitzero"`
	// Succeeded is set once the entry was seen gone beside a newer Auto Mode entry.
	Succeeded bool `json:"succeeded,omitempty"`
	// WrongType is set once the nodes were seen to need another type. This one then never stands in for a type that
	// cannot be told.
	WrongType bool `json:"wrongType,omitempty"`
}

// HadPolicy reports whether the entry was seen with AmazonEKSAutoNodePolicy.
func (e *Entry) HadPolicy() bool { return e != nil && !e.PolicySeenAt.IsZero() }

// Drift is a fault and the first read that showed it.
type Drift struct {
	Code  finding.Code `json:"code"`
	Since time.Time    `json:"since"`
	Cause Cause        `json:"cause"`
	// TriedAt is when a repair was last begun. What is left of it is no first grant, and it may have got further
	// than any read has shown.
	TriedAt time.Time `json:"triedAt,omitzero"`
	// Halted is set once people were told that the repair failed or was stopped.
	Halted bool `json:"halted,omitempty"`
	// Blocked is set while a guard stops the repair. A partial look may not see why, and so does not overrule it.
	Blocked bool `json:"blocked,omitempty"`
	// Sample is what to read of a large cluster's nodes just before the write.
	Sample snapshot.Sample `json:"sample,omitzero"`
}

// Suppression is a person's word that a role is not to be restored until someone gives it access again.
type Suppression struct {
	// Command is "forget" or "undo".
	Command string    `json:"command"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
}

// OpenFinding is a finding that the bus has been told of.
type OpenFinding struct {
	Finding finding.Finding `json:"finding"`
	Since   time.Time       `json:"since"`
	// Passing is set for what only a refused call showed. No later pass can see it gone, so it lapses in silence.
	Passing bool `json:"passing,omitempty"`
	// TellAt is when people are to hear of it, and zero once they have. Earlier releases told them at once.
	TellAt time.Time `json:"tellAt,omitzero"`
	// Muted is set from when its incident ends without it, as by the tag off, until a pass finds it again.
	Muted bool `json:"muted,omitempty"`
}

// Pause stops every write, in one cluster or in all.
type Pause struct {
	// Cluster is a name, in any region. It is empty for all clusters.
	Cluster string    `json:"cluster,omitempty"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	// Until is zero for a pause that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
}

// Stops reports whether the pause holds for a cluster at a time.
func (p Pause) Stops(cluster string, now time.Time) bool {
	return (p.Cluster == "" || p.Cluster == cluster) && (p.Until.IsZero() || now.Before(p.Until))
}
