// Package result is what a pass found and did. Its JSON is public.
package result

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Cluster is the result for one cluster. Its JSON form is public: fields may be added, never changed.
type Cluster struct {
	Name   string `json:"name"`
	Region string `json:"region"`
	// Account is the AWS account's ID. Profile is the one that read it, if the command chose one by name.
	Account string `json:"account,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Status is EKS's, "ABSENT" or "REQUESTED". It is empty when the cluster could not be read.
	Status snapshot.Status `json:"status,omitempty"`
	// Findings are those seen before any repair, root cause first.
	Findings []finding.Finding `json:"findings"`
	Actions  []Action          `json:"actions"`
	// Existing and Mended are for the check of a plan: today's findings that the plan leaves, and those that it ends.
	Existing []finding.Finding `json:"existing,omitempty"`
	Mended   []finding.Finding `json:"mended,omitempty"`
	// Remaining are the findings that stand after the repairs.
	Remaining []finding.Finding `json:"-"`
	Roles     []Role            `json:"roles,omitempty"`
	// Candidates are the roles that `repair --role` could give the access that a finding misses, likeliest first.
	Candidates []Candidate    `json:"candidates,omitempty"`
	Passed     []finding.Code `json:"passed,omitempty"`
	// Unchecked are the checks that found nothing and have not passed.
	Unchecked []finding.Unchecked `json:"unchecked,omitempty"`
	// Groups says whether each group's nodes joined, before any repair. Only a full diagnosis has it.
	Groups []Group `json:"groups,omitempty"`
	// ClusterRead says how much of the cluster's own API was read. ClusterReadError says why a read that nobody asked
	// for failed; one that was asked for fails as a finding.
	ClusterRead      ClusterRead `json:"clusterRead,omitempty"`
	ClusterReadError string      `json:"clusterReadError,omitempty"`
	// Settling says what is still being created or updated, and is empty when nothing is.
	Settling []string `json:"settling,omitempty"`
	// Settled says how the node groups ended that were settling at the pass before.
	Settled []string `json:"-"`
	// NodeLog is what the log of --node-log shows. For a log that is read with no cluster, Name and Region are empty.
	NodeLog *NodeLog `json:"nodeLog,omitempty"`
	// Note says why a pass did nothing, such as a cluster that the settings leave out.
	Note string `json:"note,omitempty"`
}

// Broken reports whether an error finding remains.
func (c Cluster) Broken() bool {
	return slices.ContainsFunc(c.Remaining, func(f finding.Finding) bool { return f.Severity == finding.Error })
}

// Role says whether a node role would be restored, and on what evidence.
type Role struct {
	ARN    string   `json:"arn"`
	Groups []string `json:"groups,omitempty"`
	// Entry is the type of the entry that it holds, "none" or "unknown". Needs is the type that it should hold.
	Entry       string             `json:"entry"`
	Needs       snapshot.EntryType `json:"needs,omitempty"`
	NeedsPolicy bool               `json:"needsPolicy"`
	// VouchedBy is "eks", "setting", "person", "memory", "creator" or empty.
	VouchedBy string `json:"vouchedBy,omitempty"`
	// Restorable says whether a deleted entry would be put back. If not, Guard names what would stop it.
	Restorable bool     `json:"restorable"`
	Guard      string   `json:"guard,omitempty"`
	Evidence   []string `json:"evidence"`
}

// Candidate is a role without access that may be meant for the cluster's nodes.
type Candidate struct {
	ARN      string   `json:"arn"`
	Evidence []string `json:"evidence"`
}
