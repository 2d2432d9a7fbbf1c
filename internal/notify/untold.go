package notify

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/repair/plan"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// This file decides when people hear of a finding. The bus hears at once. People hear at the finding's TellAt, if it is
// still open then, and the schedule makes a diagnosis for that time. It is put off only for a repair that is on its
// way, or for nodes that are getting over a fault, and never for long. So whatever keeps a repair from coming leads to
// a message.

// sorted holds the open findings that are grave enough for people, each list root cause first.
type sorted struct {
	// told are those that people know, except what only a refused call showed.
	told []state.OpenFinding
	// awaited are about to be repaired, recovering may be what is left of a fault that was fixed, and fresh are the
	// others that people do not know.
	awaited, recovering, fresh []state.OpenFinding
	// due is set when it is time to tell the fresh ones.
	due bool
}

func (t Tracker) sortOut(r Report) (u sorted) {
	for _, open := range rootCauseFirst(t.State.OpenFindings()) {
		// A refusal outlasts its cluster, and is news again in the next one of that name.
		outlasts := open.Passing && r.Snapshot.Cluster.Status.Leaving()
		if r.Off || outlasts {
			t.State.Mute(open.Finding)
			continue
		}
		if open.Muted && r.shows(t.State, open) {
			open.TellAt, open.Muted = t.Now.Add(timing.GatherDelay), false
			t.State.TellAt(open.Finding, open.TellAt)
		}
		switch {
		case open.Muted, !t.reaches(open.Finding):
		case !open.TellAt.IsZero() && t.recoveryEnds(open).After(t.Now) && !r.LastPass:
			open.TellAt = t.recoveryEnds(open)
			u.recovering = append(u.recovering, open)
		case !open.TellAt.IsZero():
			t.sortUntold(r, open, &u)
		case !open.Passing:
			u.told = append(u.told, open)
		}
	}
	return u
}

func (t Tracker) sortUntold(r Report, open state.OpenFinding, u *sorted) {
	soon := t.Now.Add(timing.GatherDelay)
	var repairComes bool
	switch actions := r.answers(open.Finding); {
	case len(actions) == 0, actions[0].Guard == plan.Unknown:
		// This pass cannot tell, so what an earlier one planned stands.
		repairComes = open.TellAt.After(soon) && !r.LastPass
	case actions[0].Guard == plan.Wait && actions[0].NotBefore.Sub(open.Since) <= t.longestQuietWait(open):
		// The delay leaves room for a second try.
		repairComes, open.TellAt = true, actions[0].NotBefore.Add(timing.GatherDelay)
	case open.TellAt.After(soon):
		open.TellAt = soon
	}
	t.State.TellAt(open.Finding, open.TellAt)
	if repairComes {
		u.awaited = append(u.awaited, open)
		return
	}
	u.fresh = append(u.fresh, open)
	u.due = u.due || r.LastPass || !t.Now.Before(open.TellAt)
}

// isSymptom is true of the findings that say what nodes show, which they go on showing for a while after a fix.
func isSymptom(f finding.Finding) bool {
	return slices.Contains([]finding.Code{
		"JoinFailureUnexplained", "NodesNotReady", "BootFailed", "NodegroupUnhealthy", "NodeClassNotReady", "CniAddonUnhealthy",
	}, f.Code)
}

// awaitRecovery gives the groups that a fixed error kept out as long as a new instance gets to join.
func (t Tracker) awaitRecovery(fixed finding.Finding) {
	if fixed.Severity == finding.Error && !isSymptom(fixed) {
		t.State.AwaitRecovery(fixed.Affects, t.Now, t.Settings.Join())
	}
}

// recoveryEnds is zero unless a finding is a symptom, and all its groups are recovering. Further fixes cannot put it off
// for ever.
func (t Tracker) recoveryEnds(open state.OpenFinding) time.Time {
	if !isSymptom(open.Finding) || len(open.Finding.Affects) == 0 {
		return time.Time{}
	}
	ends := []time.Time{open.Since.Add(t.Settings.Join())}
	for _, group := range open.Finding.Affects {
		ends = append(ends, t.State.Recovering[group])
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// longestQuietWait is longer for access that a role has never had, until an instance is seen to fail for want of it.
func (t Tracker) longestQuietWait(open state.OpenFinding) time.Duration {
	entry := t.State.Role(open.Finding.Resource).Entry
	lost := entry != nil && (open.Finding.Code != noderole.PolicyMissing || entry.HadPolicy())
	failing := slices.ContainsFunc(open.Finding.Affects, func(group string) bool { return t.State.Symptoms[group].Failing })
	if lost || failing {
		return timing.QuietRestore
	}
	return timing.QuietFirstGrant
}

// shows reports whether the pass found what an open finding stands for.
func (r Report) shows(stored *state.Cluster, open state.OpenFinding) bool {
	return slices.ContainsFunc(r.Findings, func(f finding.Finding) bool {
		same, known := stored.OpenAs(f)
		return known && same.Finding.Key() == open.Finding.Key()
	})
}

func firstTellAt(untold []state.OpenFinding) (first time.Time) {
	for _, open := range untold {
		if first.IsZero() || open.TellAt.Before(first) {
			first = open.TellAt
		}
	}
	return first
}

// adopt takes over from a release that sent people each finding's notices. What they were told of becomes an incident
// without a message, so that its end is told. What they have yet to be told goes into the next message.
func (t Tracker) adopt(r Report) {
	var told []state.OpenFinding
	unsent := map[string]bool{}
	for _, notice := range t.State.MarkFindingsSent(topicChannel) {
		f := *notice.Finding
		switch {
		case !t.reaches(f):
		case notice.Kind == state.FindingOpened, notice.Kind == state.RepairHalted:
			unsent[f.Key()] = unsent[f.Key()] || notice.Kind == state.FindingOpened
			t.State.TellAt(f, t.Now)
		case notice.Kind == state.FindingRepaired:
			t.State.KeepRepair(state.Fault{Finding: f, Actions: notice.Actions})
			fallthrough
		case notice.Kind == state.FindingCleared:
			if !unsent[f.Key()] {
				told = append(told, state.OpenFinding{Finding: f, Since: notice.At})
			}
		}
	}
	if t.State.Incident != nil {
		return
	}
	for _, open := range t.State.OpenFindings() {
		if open.TellAt.IsZero() && !open.Passing && !open.Muted && t.reaches(open.Finding) {
			told = append(told, open)
		}
	}
	if told = rootCauseFirst(told); len(told) > 0 {
		t.State.SetIncident(incidentOf(r.Snapshot, told, told[0].Since))
	}
}
