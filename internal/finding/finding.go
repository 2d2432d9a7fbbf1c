// Package finding is what a check says: what is wrong, what was read, and what to run.
package finding

import (
	"cmp"
	"time"
)

// Code is a finding's public, stable name. The catalogue of codes is in package diagnose.
type Code string

// Severity says what a finding means for nodes.
type Severity string

// The severities, gravest first.
const (
	Error   Severity = "error" // nodes cannot join or run
	Warning Severity = "warning"
	Unknown Severity = "unknown" // could not be told
	Info    Severity = "info"
)

// Rank orders severities: the gravest is 0.
func (s Severity) Rank() int {
	switch s {
	case Error:
		return 0
	case Warning:
		return 1
	case Unknown:
		return 2
	default:
		return 3
	}
}

// Finding is one fault on one resource. Its text is raw: whoever shows it must quote it.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Resource string   `json:"resource"`
	// Summary stands alone: one plain line, in lower case, with no full stop.
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fix      Fix      `json:"fix"`
	// Affects names the groups of nodes that the fault keeps out.
	Affects []string `json:"affects,omitempty"`
	// Addresses are the Terraform resources of a plan that cause it.
	Addresses []string `json:"addresses,omitempty"`
	Paths     []Path   `json:"paths,omitempty"`
	// Progress says how far instances get, in a line for each of those groups that shows a symptom.
	Progress []string `json:"progress,omitempty"`
	// ChangedBy is the call behind the fault, where CloudTrail shows it.
	ChangedBy *Change `json:"changedBy,omitempty"`
}

// Key tells a cluster's findings apart from pass to pass.
func (f Finding) Key() string { return string(f.Code) + " " + f.Resource }

// SameAs reports whether two findings have one key, whatever their severity and wording.
func (f Finding) SameAs(other Finding) bool { return f.Key() == other.Key() }

// Unchecked is a check that found nothing and has not passed, because it could not see all that it judges.
type Unchecked struct {
	Code Code `json:"code"`
	// Lacks names what it could not see, such as "aws-auth" or "the path past tgw-0a1".
	Lacks []string `json:"lacks"`
}

// Path is a traced network path. It passes Hops in order and, if Blocked is set, ends there for that reason.
type Path struct {
	To      string   `json:"to"`
	Hops    []string `json:"hops"`
	Blocked string   `json:"blocked,omitempty"`
}

// Change is an API call that someone made.
type Change struct {
	Call string `json:"call"`
	// By is the user, or the role behind the session.
	By string `json:"by"`
	// Session is the name of the role's session. It often names the person.
	Session string    `json:"session,omitempty"`
	At      time.Time `json:"at"`
}

// Who names the caller, with its session.
func (c Change) Who() string {
	who := cmp.Or(c.By, "an unknown caller")
	if c.Session != "" {
		who += " (session " + c.Session + ")"
	}
	return who
}
