package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/state"
)

// incidentDetail is public, like detail. EventBridge's input transformer escapes nothing, so the strings that a pager
// needs are inert.
type incidentDetail struct {
	Key      string    `json:"key"`
	Status   string    `json:"status"`
	Action   string    `json:"action,omitempty"`
	Severity string    `json:"severity"`
	Since    time.Time `json:"since"`
	Codes    []string  `json:"codes"`
	Summary  string    `json:"summary"`
	Ending   string    `json:"ending,omitempty"`

	New      []faultDetail   `json:"new,omitempty"`
	Repaired []faultDetail   `json:"repaired,omitempty"`
	Awaited  []findingDetail `json:"awaited,omitempty"`
	Standing []findingDetail `json:"standing,omitempty"`
	Omitted  int             `json:"omitted,omitempty"`

	// title and lead are a message's first two lines.
	title, lead string
}

type faultDetail struct {
	Finding findingDetail  `json:"finding"`
	Actions []actionDetail `json:"actions,omitempty"`
}

const (
	// maxSummary is the most that PagerDuty takes.
	maxSummary = 1024
	// maxTitleName leaves an SNS subject room for the account and the longest region.
	maxTitleName = 40
)

func status(kind state.NoticeKind) string {
	return strings.ToLower(strings.TrimPrefix(detailType(kind), "Incident "))
}

func (b *bounds) incident(d detail, m state.Message) *incidentDetail {
	fault := func(f state.Fault) faultDetail {
		return faultDetail{*b.finding(f.Finding), bounded(b, f.Actions, b.action)}
	}
	named := func(f finding.Finding) findingDetail { return *b.finding(f) }
	in := &incidentDetail{
		Key: m.Incident.Key, Status: status(d.kind), Severity: string(m.Incident.Cause.Severity), Since: m.Incident.Since.UTC(),
		Ending: string(m.Ending),
		New:    bounded(b, m.New, fault), Repaired: bounded(b, m.Repaired, fault),
		Awaited: bounded(b, m.Awaited, named), Standing: bounded(b, m.Standing, named),
	}
	listed := len(in.New) + len(in.Repaired) + len(in.Awaited) + len(in.Standing)
	in.Omitted = m.Omitted + len(m.New) + len(m.Repaired) + len(m.Awaited) + len(m.Standing) - listed
	for _, code := range m.Incident.Codes {
		in.Codes = append(in.Codes, string(code))
	}

	first, others, word := m.Incident.Cause, len(in.Codes)-1, in.Status
	if len(m.New) > 0 {
		first, others = m.New[0].Finding, m.NewCount-1
	}
	in.lead = b.text(first.Summary)
	switch d.kind {
	case state.IncidentOpened:
		in.Action, word = "trigger", in.Severity
	case state.IncidentUpdated:
		in.Action = "trigger"
	case state.IncidentResolved:
		lasted := d.At.Sub(in.Since).Round(time.Second)
		in.Action, in.lead = "resolve", fmt.Sprintf("over after %s: %s. It began with: %s", lasted, because(m), in.lead)
	default:
		in.lead = "nodemedic has repaired this: " + in.lead
	}
	in.title = fmt.Sprintf("%s in %s (%s, %s): %s", word, clip(d.Cluster, maxTitleName), d.Account, d.Region, first.Code)
	if others > 0 {
		in.title += fmt.Sprintf(" and %d more", others)
	}
	in.Summary = clip(inert(in.title+" - "+in.lead), maxSummary)
	return in
}

func because(m state.Message) string {
	switch m.Ending {
	case state.ClusterDeleted:
		return "the cluster is deleted, or is being deleted"
	case state.RefusalsEnded:
		return "AWS has accepted a later change, or has not refused the call for an hour; nodemedic cannot see whether the cause is fixed"
	case state.Silenced:
		return "a tag or a setting now keeps nodemedic from reporting it, so the fault may still be there"
	}
	if m.Incident.Cause.Severity == finding.Unknown {
		return "no finding is left"
	}
	return "no " + string(m.Incident.Cause.Severity) + " is left"
}

// inert is text that can stand between JSON's quotes as it is, and that an input transformer cannot take for a variable.
func inert(text string) string {
	return strings.NewReplacer(`"`, "'", `\`, "/", "<", "‹", ">", "›").Replace(quote.Line(text))
}
