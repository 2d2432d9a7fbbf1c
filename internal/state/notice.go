package state

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// NoticeKind is what happened.
type NoticeKind string

// The kinds of notice.
const (
	FindingOpened NoticeKind = "opened"
	// FindingRepaired closes a finding by nodemedic's own writes, and FindingCleared by anyone else's.
	FindingRepaired  NoticeKind = "repaired"
	FindingCleared   NoticeKind = "cleared"
	NodegroupChanged NoticeKind = "nodegroup"
	// RepairHalted says that a repair failed, or that the flap limit stopped it.
	RepairHalted NoticeKind = "halted"
	// NodesReady confirms a repair: nodes of the role were seen Ready after it.
	NodesReady NoticeKind = "confirmed"

	// These are for people, and hold a Message. IncidentRepaired tells of a repair that neither opens nor ends one.
	IncidentOpened   NoticeKind = "incidentOpened"
	IncidentUpdated  NoticeKind = "incidentUpdated"
	IncidentResolved NoticeKind = "incidentResolved"
	IncidentRepaired NoticeKind = "incidentRepaired"
)

// Notice is something to tell, once.
type Notice struct {
	// ID stays the same when a notice is sent again.
	ID         string     `json:"id"`
	Kind       NoticeKind `json:"kind"`
	At         time.Time  `json:"at"`
	Account    string     `json:"account"`
	Region     string     `json:"region"`
	Cluster    string     `json:"cluster"`
	ClusterARN string     `json:"clusterArn,omitempty"`

	// Finding is set for the kinds about one finding.
	Finding *finding.Finding `json:"finding,omitempty"`
	// Actions are the writes that answer the finding: made, planned or skipped.
	Actions   []result.Action  `json:"actions,omitempty"`
	Nodegroup *NodegroupStatus `json:"nodegroup,omitempty"`
	Message   *Message         `json:"message,omitempty"`

	// SentTo names the channels that already have it.
	SentTo []string `json:"sentTo,omitempty"`
}

// NodegroupStatus is a managed group's change of status. A group that is gone has the status "DELETED".
type NodegroupStatus struct {
	Name     string          `json:"name"`
	Status   snapshot.Status `json:"status"`
	Previous snapshot.Status `json:"previous,omitempty"`
	Issues   []string        `json:"issues,omitempty"`
}
