package notify

import (
	"net/url"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
)

// The sources of events. Incidents have their own, so that a rule or a program that takes all of Source gets no event
// without a finding, and no fault twice.
const (
	Source         = "nodemedic"
	IncidentSource = "nodemedic.incidents"
)

// schemaVersion rises only if a field changes its meaning. New fields do not raise it.
const schemaVersion = 1

// detailType is "" for a kind that a newer release left in the outbox.
func detailType(kind state.NoticeKind) string {
	switch kind {
	case state.FindingOpened:
		return "Finding Opened"
	case state.FindingRepaired:
		return "Finding Repaired"
	case state.FindingCleared:
		return "Finding Cleared"
	case state.RepairHalted:
		return "Repair Halted"
	case state.NodesReady:
		return "Repair Confirmed"
	case state.NodegroupChanged:
		return "Nodegroup Status Changed"
	case state.IncidentOpened:
		return "Incident Opened"
	case state.IncidentUpdated:
		return "Incident Updated"
	case state.IncidentResolved:
		return "Incident Resolved"
	case state.IncidentRepaired:
		return "Incident Repaired"
	}
	return ""
}

// detail and its parts are the public schema of docs/events.md. They are copies of the inner types so that those can
// change. Messages are made from a detail too, and so share its bounds.
type detail struct {
	SchemaVersion int              `json:"schemaVersion"`
	ID            string           `json:"id"`
	At            time.Time        `json:"at"`
	Account       string           `json:"account"`
	Region        string           `json:"region"`
	Cluster       string           `json:"cluster"`
	ClusterARN    string           `json:"clusterArn,omitempty"`
	ConsoleURL    string           `json:"consoleUrl,omitempty"`
	Finding       *findingDetail   `json:"finding,omitempty"`
	Actions       []actionDetail   `json:"actions,omitempty"`
	Nodegroup     *nodegroupDetail `json:"nodegroup,omitempty"`
	Incident      *incidentDetail  `json:"incident,omitempty"`
	Truncated     bool             `json:"truncated,omitempty"`

	kind state.NoticeKind
	json string
}

type findingDetail struct {
	Code      string        `json:"code"`
	Severity  string        `json:"severity"`
	Resource  string        `json:"resource"`
	Summary   string        `json:"summary"`
	Evidence  []string      `json:"evidence,omitempty"`
	Affects   []string      `json:"affects,omitempty"`
	Progress  []string      `json:"progress,omitempty"`
	Paths     []pathDetail  `json:"paths,omitempty"`
	ChangedBy *changeDetail `json:"changedBy,omitempty"`
	Fix       fixDetail     `json:"fix,omitzero"`
}

type pathDetail struct {
	To      string   `json:"to"`
	Hops    []string `json:"hops,omitempty"`
	Blocked string   `json:"blocked,omitempty"`
}

type changeDetail struct {
	Call    string    `json:"call"`
	By      string    `json:"by"`
	Session string    `json:"session,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

type fixDetail struct {
	Advice    string `json:"advice,omitempty"`
	CLI       string `json:"cli,omitempty"`
	Terraform string `json:"terraform,omitempty"`
}

type actionDetail struct {
	Kind         string    `json:"kind"`
	PrincipalARN string    `json:"principalArn"`
	Status       string    `json:"status"`
	Reason       string    `json:"reason,omitempty"`
	Guard        string    `json:"guard,omitempty"`
	Type         string    `json:"type,omitempty"`
	PolicyARN    string    `json:"policyArn,omitempty"`
	NotBefore    time.Time `json:"notBefore,omitzero"`
	Verified     bool      `json:"verified,omitempty"`
	ID           string    `json:"id,omitempty"`
	Terraform    string    `json:"terraform,omitempty"`
}

type nodegroupDetail struct {
	Name     string   `json:"name"`
	Status   string   `json:"status"`
	Previous string   `json:"previous,omitempty"`
	Issues   []string `json:"issues,omitempty"`
}

const (
	// maxDetail keeps an event within the 64 KB that EventBridge bills as one.
	maxDetail = 56 << 10
	maxText   = 1000
	maxItems  = 32
)

// describe shortens a notice's lists until it fits.
func describe(notice state.Notice) detail {
	for items := maxItems; ; items /= 2 {
		d := (&bounds{items: items}).detail(notice)
		if d.json = toJSON(d); len(d.json) <= maxDetail || items == 0 {
			return d
		}
	}
}

// bounds copies values up to a size, and notes whether it left anything out.
type bounds struct {
	items int
	cut   bool
}

func (b *bounds) detail(n state.Notice) detail {
	d := detail{
		SchemaVersion: schemaVersion, kind: n.Kind, ID: n.ID, At: n.At.UTC(), Account: n.Account, Region: n.Region,
		Cluster: b.text(n.Cluster), ClusterARN: b.text(n.ClusterARN), Actions: bounded(b, n.Actions, b.action),
	}
	if n.Finding != nil {
		d.Finding = b.finding(*n.Finding)
	}
	if g := n.Nodegroup; g != nil {
		d.Nodegroup = &nodegroupDetail{b.text(g.Name), string(g.Status), string(g.Previous), bounded(b, g.Issues, b.text)}
	}
	if n.Message != nil {
		d.Incident = b.incident(d, *n.Message)
	}
	d.ConsoleURL, d.Truncated = consoleURL(d), b.cut
	return d
}

func (b *bounds) finding(f finding.Finding) *findingDetail {
	d := &findingDetail{
		Code: string(f.Code), Severity: string(f.Severity), Resource: b.text(f.Resource), Summary: b.text(f.Summary),
		Evidence: bounded(b, f.Evidence, b.text), Affects: bounded(b, f.Affects, b.text),
		Progress: bounded(b, f.Progress, b.text),
		Paths: bounded(b, f.Paths, func(p finding.Path) pathDetail {
			return pathDetail{b.text(p.To), bounded(b, p.Hops, b.text), b.text(p.Blocked)}
		}),
		Fix: fixDetail{b.text(f.Fix.Advice), b.code(f.Fix.CLI), b.code(f.Fix.Terraform)},
	}
	if c := f.ChangedBy; c != nil {
		d.ChangedBy = &changeDetail{b.text(c.Call), b.text(c.By), b.text(c.Session), c.At.UTC()}
	}
	return d
}

func (b *bounds) action(a result.Action) actionDetail {
	return actionDetail{
		Kind: string(a.Kind), PrincipalARN: b.text(a.PrincipalARN), Status: string(a.Status), Reason: b.text(a.Reason),
		Guard: a.Guard, Type: string(a.Type), PolicyARN: b.text(a.PolicyARN), NotBefore: a.NotBefore.UTC(),
		Verified: a.Verified, ID: a.ID, Terraform: b.code(a.Terraform),
	}
}

func bounded[From, To any](b *bounds, list []From, convert func(From) To) []To {
	if len(list) > b.items {
		list, b.cut = list[:b.items], true
	}
	var converted []To
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

func (b *bounds) text(text string) string {
	b.cut = b.cut || len(text) > maxText
	return clip(text, maxText)
}

// code is kept whole or not at all: half a fix may do harm.
func (b *bounds) code(code string) string {
	if len(code) > b.items*512 {
		b.cut = true
		return ""
	}
	return code
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, bytes-len("..."))], "") + "..."
}

// consoleURL is "" in the partitions that have no public console.
func consoleURL(d detail) string {
	partition := arn.Parse(d.ClusterARN).Partition
	if partition == "" {
		partition = arn.PartitionOf(d.Region)
	}
	var host string
	switch partition {
	case "aws":
		host = "console.aws.amazon.com"
	case "aws-cn":
		host = "console.amazonaws.cn"
	case "aws-us-gov":
		host = "console.amazonaws-us-gov.com"
	case "aws-eusc":
		host = "console.amazonaws-eusc.eu"
	default:
		return ""
	}
	link := "https://" + host + "/eks/home?region=" + url.QueryEscape(d.Region) + "#/clusters"
	if d.ClusterARN == "" { // a refused CreateCluster has no page
		return link
	}
	link += "/" + url.QueryEscape(d.Cluster)
	if d.Nodegroup != nil && d.Nodegroup.Status != "DELETED" {
		link += "/nodegroups/" + url.QueryEscape(d.Nodegroup.Name)
	}
	return link
}
