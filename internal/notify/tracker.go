package notify

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/repair/plan"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// This file holds the whole life of a finding:
//
//	opened ─▶ opened again, if it grows graver
//	       ─▶ cleared and opened again, if nodes show it to be less grave
//	       ─▶ halted, once, if its repair fails or is stopped
//	       ─▶ repaired ─▶ confirmed, when a node turns Ready
//	       ─▶ cleared, by a pass that could see it and did not
//	       ─▶ lapsed in silence, if only a refused call showed it

// Report is what one pass found and did.
type Report struct {
	Snapshot *snapshot.Snapshot
	// Full is set if every check ran.
	Full bool
	// Findings come root cause first. Hidden are those that a cause explains, which are not gone.
	Findings, Hidden []finding.Finding
	// Looked lists the checks that saw all they need.
	Looked []finding.Code
	// Passing holds the keys of the findings that only a refused call shows.
	Passing    map[string]bool
	Repairs    []Repair
	Nodegroups []state.NodegroupStatus
	Progress   []progress.Group
	// Off is set for a cluster that is tagged off.
	Off bool
	// LastPass is set when the pass cannot ask for another, so that nothing can be left for one.
	LastPass bool
}

// Repair is what was planned or done for one role.
type Repair struct {
	RoleARN string
	Actions []result.Action
	// Healed is set when a read after the writes showed the role with all that it needs.
	Healed bool
	Cause  state.Cause
}

func (r Repair) has(status result.Status) bool {
	return slices.ContainsFunc(r.Actions, func(a result.Action) bool { return a.Status == status })
}

// Tracker follows one cluster's findings through one pass. It sends nothing: its notices go into the outbox.
type Tracker struct {
	State    *state.Cluster
	Settings config.Settings
	Now      time.Time
	Log      *slog.Logger
	Metrics  *Metrics
}

// IsNews reports whether the bus has yet to be told of a finding, or of how grave it has become.
func IsNews(stored *state.Cluster, f finding.Finding) bool {
	if f.Severity == finding.Info {
		return false
	}
	open, known := stored.OpenAs(f)
	return !known || f.Severity.Rank() < open.Finding.Severity.Rank()
}

// Track opens and closes findings, and posts a notice for each change, and at most one message for people.
func (t Tracker) Track(r Report) {
	t.adopt(r)
	t.lapse()
	t.open(r)
	for _, repair := range r.Repairs {
		t.closeRepaired(r, repair)
	}
	t.closeGone(r)
	t.confirm(r)
	for _, change := range r.Nodegroups {
		t.post(r, state.Notice{Kind: state.NodegroupChanged, Nodegroup: &change})
	}
	t.tell(r)
}

// Leave is Track for a cluster that is tagged off. Its findings stay as they are, and its incident ends.
func (t Tracker) Leave(s *snapshot.Snapshot) {
	r := Report{Snapshot: s, Off: true}
	t.adopt(r)
	t.tell(r)
}

// lapse drops the findings of refused calls that are old, or were made before a call that was accepted.
func (t Tracker) lapse() {
	for _, open := range t.State.OpenFindings() {
		if open.Passing && t.refusalLapsed(open.Since) {
			t.State.CloseFinding(open.Finding)
		}
	}
}

func (t Tracker) refusalLapsed(at time.Time) bool {
	return t.Now.Sub(at) > timing.RefusalTTL || t.State.AcceptedAt.After(at)
}

func (t Tracker) open(r Report) {
	for _, f := range r.Findings {
		passing := r.Passing[f.Key()]
		open, known := t.State.OpenAs(f)
		if known && t.eased(r, open.Finding, f) {
			t.clear(r, open.Finding)
		}
		if IsNews(t.State, f) {
			t.State.CloseFinding(open.Finding) // it may name another instance
			t.State.OpenFinding(f, passing, r.Snapshot.Now)
			t.State.TellAt(f, r.Snapshot.Now.Add(timing.GatherDelay))
			t.Metrics.Add(FindingsOpened, 1)
			t.post(r, state.Notice{Kind: state.FindingOpened, Finding: &f, Actions: r.answers(f)})
		} else if open, known := t.State.OpenAs(f); known && open.Passing && !passing {
			t.State.ConfirmFinding(open.Finding)
		}
	}
}

// eased reports whether an open error has become a warning or less. One that could not be told has not.
func (t Tracker) eased(r Report, was, is finding.Finding) bool {
	milder := is.Severity == finding.Warning || is.Severity == finding.Info
	return was.Severity == finding.Error && milder && !r.Passing[is.Key()] && r.Full && t.wouldShow(r, was)
}

func (t Tracker) clear(r Report, f finding.Finding) {
	t.State.CloseFinding(f)
	t.post(r, state.Notice{Kind: state.FindingCleared, Finding: &f})
}

// answers are the actions on the role that a finding is about.
func (r Report) answers(f finding.Finding) []result.Action {
	var actions []result.Action
	for _, repair := range r.Repairs {
		for _, action := range repair.Actions {
			if repair.RoleARN == f.Resource && action.Code == f.Code {
				actions = append(actions, action)
			}
		}
	}
	return actions
}

func (t Tracker) closeRepaired(r Report, repair Repair) {
	failed := repair.has(result.Failed)
	if failed {
		t.Metrics.Add(RepairsFailed, 1)
	}
	open, isOpen := t.State.Open[finding.Finding{Code: repair.Actions[0].Code, Resource: repair.RoleARN}.Key()]
	tell := func(kind state.NoticeKind) {
		t.post(r, state.Notice{Kind: kind, Finding: &open.Finding, Actions: repair.Actions})
	}
	switch {
	case !isOpen:
	case repair.Healed && repair.has(result.Applied):
		t.State.CloseFinding(open.Finding)
		tell(state.FindingRepaired)
		t.keepRepair(open.Finding, repair.Actions)
		t.awaitRecovery(open.Finding)
		t.measure(repair.Cause, open.Since)
		if t.Settings.Reads(r.Snapshot.Name) {
			t.State.AwaitNodes(repair.RoleARN, open.Finding, t.Now)
		}
	case repair.Healed:
		t.State.CloseFinding(open.Finding)
		tell(state.FindingCleared)
		t.keepUnseenRepair(r, open)
		t.awaitRecovery(open.Finding)
	case failed || repair.Actions[0].Guard == plan.FlapLimit:
		if t.State.HaltRepair(repair.RoleARN) {
			tell(state.RepairHalted)
			t.State.TellAt(open.Finding, cmp.Or(open.TellAt, t.Now))
		}
	}
}

func (t Tracker) keepRepair(f finding.Finding, actions []result.Action) {
	if t.reaches(f) {
		t.State.KeepRepair(state.Fault{Finding: f, Actions: actions})
	}
}

// keepUnseenRepair tells of a write whose pass was cut off, or got no reply. The finding then seems to have cleared.
func (t Tracker) keepUnseenRepair(r Report, open state.OpenFinding) {
	entry, _ := r.Snapshot.Entry(open.Finding.Resource)
	restores := t.State.Role(open.Finding.Resource).Restores
	wrote := len(restores) > 0 && !restores[len(restores)-1].Before(open.Since)
	if wrote && aboutEntry(open.Finding) && (entry.Ours() || open.Finding.Code == noderole.PolicyMissing) {
		t.keepRepair(open.Finding, nil)
	}
}

func (t Tracker) measure(cause state.Cause, opened time.Time) {
	since := opened
	if !cause.At.IsZero() && cause.At.Before(opened) {
		since = cause.At
	}
	t.Metrics.Add(Repairs, 1)
	t.Metrics.Add(SecondsToRepair, t.Now.Sub(since).Seconds())
}

// closeGone closes the open findings that this pass could see, and did not.
func (t Tracker) closeGone(r Report) {
	standing := map[string]bool{}
	for _, f := range slices.Concat(r.Findings, r.Hidden) {
		if open, known := t.State.OpenAs(f); known {
			standing[open.Finding.Key()] = true
		}
	}
	for _, open := range t.State.OpenFindings() {
		if f := open.Finding; !open.Passing && !standing[f.Key()] && t.wouldShow(r, f) {
			t.clear(r, f)
			t.keepUnseenRepair(r, open)
			t.awaitRecovery(f)
		}
	}
}

// wouldShow reports whether the pass would have found f, were it still a fault.
func (t Tracker) wouldShow(r Report, f finding.Finding) bool {
	s := r.Snapshot
	switch {
	case s.Cluster.Status == snapshot.Absent, s.Cluster.Status.Leaving(), t.Settings.Ignores(s.Name, string(f.Code)):
		return true
	case s.Partial:
		return false
	case r.Full && t.awaitsReplacements(r, f):
		return false
	case r.Full:
		return len(s.Unread) == 0 || slices.Contains(r.Looked, f.Code)
	}
	return aboutEntry(f) && s.Covers(f.Resource) && slices.Contains(r.Looked, f.Code)
}

func aboutEntry(f finding.Finding) bool {
	return slices.Contains([]finding.Code{noderole.EntryMissing, noderole.PolicyMissing, noderole.EntryWrongType, noderole.EntryStale}, f.Code)
}

// awaitsReplacements reports whether a group that f keeps out has new instances that have yet to join or fail.
func (t Tracker) awaitsReplacements(r Report, f finding.Finding) bool {
	return slices.ContainsFunc(r.Progress, func(g progress.Group) bool {
		return slices.Contains(f.Affects, g.Name) && t.State.IsRetrying(g, r.Snapshot.Now)
	})
}

// confirm says when nodes of a repaired role are Ready.
func (t Tracker) confirm(r Report) {
	for _, roleARN := range t.State.AwaitingNodes() {
		repaired := t.State.Role(roleARN).Repaired
		ready, _ := r.Snapshot.ReadyNodes(roleARN, repaired.Since)
		if ready > 0 {
			t.post(r, state.Notice{Kind: state.NodesReady, Finding: &repaired.Finding})
		}
		if ready > 0 || t.Now.Sub(repaired.Since) > timing.ConfirmTimeout {
			t.State.StopAwaitingNodes(roleARN)
		}
	}
}

func (t Tracker) post(r Report, notice state.Notice) {
	s := r.Snapshot
	notice.ID, notice.At = store.NewID(t.Now), t.Now
	notice.Account, notice.Region, notice.Cluster, notice.ClusterARN = s.Account, s.Region, s.Name, t.State.ARN
	if f := notice.Finding; f != nil {
		notice.SentTo = []string{topicChannel} // people get the incident, and adopt must not take this for an older release's
		t.Log.Info("finding "+string(notice.Kind), "region", s.Region, "cluster", s.Name, "finding", f)
	}
	t.State.Post(notice)
}
