package notify

import (
	"cmp"
	"context"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/state"
)

// OutboxSize bounds the notices that wait for a channel that is down, which must fit into the cluster's item.
const OutboxSize = 200

// gravity orders notices, gravest first.
type gravity int

const (
	// standingError tells of an error that no later notice closes.
	standingError gravity = iota
	// errorEnded closes an error, without which a pager stays on.
	errorEnded
	pastError
	warning
	otherFinding
	nodegroupChange
)

// trim drops the least grave notices beyond OutboxSize, and says so in the log and in a metric.
func (p *Publisher) trim(ctx context.Context, notices []state.Notice) []state.Notice {
	if len(notices) <= OutboxSize {
		return notices
	}
	grave := gravities(notices)
	places := make([]int, len(notices))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int {
		if grave[a] == standingError && grave[b] == standingError {
			return cmp.Or(forPeopleFirst(notices[a], notices[b]), a-b) // root causes come first
		}
		return cmp.Or(int(grave[a]-grave[b]), forPeopleFirst(notices[a], notices[b]), b-a)
	})
	for _, i := range places[OutboxSize:] {
		n := notices[i]
		p.Log.ErrorContext(ctx, "dropped a notice, since a channel is down and the outbox is full",
			"notice", n.ID, "kind", n.Kind, "region", n.Region, "cluster", n.Cluster, "about", subject(n), "sentTo", n.SentTo)
	}
	p.Metrics.Add(NoticesDropped, float64(len(notices)-OutboxSize))
	var kept []state.Notice
	for _, i := range slices.Sorted(slices.Values(places[:OutboxSize])) {
		kept = append(kept, notices[i])
	}
	return kept
}

func forPeopleFirst(a, b state.Notice) int {
	switch {
	case (a.Message == nil) == (b.Message == nil):
		return 0
	case a.Message != nil:
		return -1
	}
	return 1
}

func gravities(notices []state.Notice) []gravity {
	grave, closedLater := make([]gravity, len(notices)), map[string]bool{}
	for i, notice := range slices.Backward(notices) {
		closes := notice.Kind == state.FindingRepaired || notice.Kind == state.FindingCleared || notice.Kind == state.IncidentResolved
		f := notice.Finding
		if notice.Message != nil {
			f = &notice.Message.Incident.Cause
		}
		switch {
		case f == nil:
			grave[i] = nodegroupChange
		case f.Severity == finding.Warning:
			grave[i] = warning
		case f.Severity != finding.Error:
			grave[i] = otherFinding
		case closedLater[subject(notice)], notice.Kind == state.NodesReady, notice.Kind == state.IncidentRepaired:
			grave[i] = pastError
		case closes:
			grave[i] = errorEnded
		default:
			grave[i] = standingError
		}
		if closes {
			closedLater[subject(notice)] = true
		}
	}
	return grave
}

// subject is the finding, the incident or the node group that a notice is about.
func subject(notice state.Notice) string {
	switch {
	case notice.Finding != nil:
		return notice.Finding.Key()
	case notice.Message != nil:
		return "incident " + notice.Message.Incident.Key
	case notice.Nodegroup != nil:
		return "node group " + notice.Nodegroup.Name
	}
	return ""
}
