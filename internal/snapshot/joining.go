package snapshot

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/timing"
)

// The parts of Joining. Each is read only while something is in doubt, but for the audit log's
// changes of readiness. A log that is switched off is neither read nor
// a failure: Cluster tells of that.
const (
	UpdatesPart          Part = "node group updates"
	AuthenticatorLogPart Part = "authenticator log"
	AuditLogPart         Part = "audit log"
)

// Joining is what EKS and the control plane's logs say of nodes joining. Of a log only fields are kept, never a line.
type Joining struct {
	// Updates holds, for each managed group that was asked about, its failed update that no other has followed.
	Updates       map[string]Update
	Authenticator AuthenticatorLog
	Audit         AuditLog
}

// Update is an update of a managed group. The zero value stands for none.
type Update struct {
	// Status is "InProgress", "Failed", "Cancelled" or "Successful".
	ID, Type, Status string
	CreatedAt        time.Time
	Errors           []Issue
}

// Span is the time for which a log is known to be whole: it was on, it has been delivered, and every page was read.
// Outside it, the log's silence proves nothing.
type Span struct{ From, To time.Time }

// Flaw is why a log that is on was not seen whole. What it did show still counts. Its text reads well after "is".
type Flaw string

// The flaws.
const (
	TooLarge Flaw = "too large to search in time"
	Garbled  Flaw = "not in the expected form"
	Behind   Flaw = "more than a minute behind"
)

// AuthenticatorLog is whom the cluster let in, and whom it turned away.
type AuthenticatorLog struct {
	// Granted has a key for each instance that was searched for. Its value is the time of the latest grant, or zero.
	Granted map[string]time.Time
	// Unanswered are those among them that showed a token, with no grant that names them.
	Unanswered []string
	// Roles holds the node roles that were turned away, by RoleKey.
	Roles map[string]RoleAnswers
	Whole Span
	Flaw  Flaw
}

// RoleAnswers is when the authenticator last turned a role away, and when it let it in after that, if it did.
type RoleAnswers struct {
	// ARN is as the authenticator spells it, without a path.
	ARN              string
	Refused, Granted time.Time
	// Reason is the refusal's error, masked and cut short.
	Reason string
	// Mapped is set when the role has an entry or a mapping, and the cluster could not look up the node's name.
	Mapped bool
}

// RoleRefusal is the authenticator's refusal of a role. There is none once the role has been let in or given an entry.
func (s *Snapshot) RoleRefusal(roleARN string) (answers RoleAnswers, stands bool) {
	if len(s.Joining.Authenticator.Roles) == 0 {
		return RoleAnswers{}, false
	}
	answers, refused := s.Joining.Authenticator.Roles[RoleKey(roleARN)]
	mended := s.Entries[roleARN].CreatedAt.Add(timing.ReadLag).After(answers.Refused)
	if !refused || mended || !answers.Granted.IsZero() {
		return RoleAnswers{}, false
	}
	return answers, true
}

// RefusedAt is when the authenticator last turned a role away for want of an entry or a mapping, or zero.
func (s *Snapshot) RefusedAt(roleARN string) time.Time {
	if answers, stands := s.RoleRefusal(roleARN); stands && !answers.Mapped {
		return answers.Refused
	}
	return time.Time{}
}

// AuditLog is what kubelets asked of the API server about their Nodes.
type AuditLog struct {
	// Nodes has a key for each instance that was searched for, or whose readiness has changed.
	Nodes map[string]AuditedNode
	// Followed is set when the changes of readiness up to now need no further search.
	Followed bool
	Whole    Span
	Flaw     Flaw
}

// AuditedNode is what the audit log shows of one instance.
type AuditedNode struct {
	// Registered is when its Node was first seen to exist, or zero.
	Registered time.Time
	// Ready is the latest Ready condition that was posted. Its Status is empty if none was seen.
	Ready Condition
	// Current is set when the log is known to hold no later one.
	Current bool
	// Refusal is the latest refusal to create its Node.
	Refusal Refusal
}

// Unready reports whether the Node was last seen not to be Ready.
func (n AuditedNode) Unready() bool { return n.Ready.Status != "" && n.Ready.Status != "True" }

// Refusal is an answer of the API server. The zero value stands for none.
type Refusal struct {
	At   time.Time
	Code int
	// Reason is the answer's message, masked and cut short.
	Reason string
}
