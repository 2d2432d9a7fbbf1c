package notify

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

// This file holds the whole life of an incident. A cluster has at most one, and a pass posts at most one message:
//
//	opened ─▶ updated, by a new finding or a repair that failed
//	       ─▶ opened again, by a graver finding
//	       ─▶ resolved, when no finding of its severity is left. Milder ones go on as an incident of their own
//
// A repair goes into the pass's message, or is one by itself. untold.go decides when a finding is due.

// A message holds this many findings whole, and names this many more in each list.
const (
	maxWhole = 5
	maxNamed = 20
)

// tell posts the pass's message, if it has one.
func (t Tracker) tell(r Report) {
	lapsed := t.followRefusals(r)
	u := t.sortOut(r)
	t.State.Recheck(firstTellAt(slices.Concat(u.fresh, u.awaited, u.recovering)))
	switch incident := t.State.Incident; {
	case incident != nil && !stands(r, *incident, u):
		t.resolve(r, *incident, u, t.ending(r, *incident, lapsed))
	case u.due:
		t.announce(r, u)
	case len(u.fresh) > 0:
		// A repair waits for the message about the other findings of the same apply.
	case len(t.State.UntoldRepairs) > 0:
		t.announceRepairs(r, u)
	}
}

// reaches reports whether a finding is grave enough for people.
func (t Tracker) reaches(f finding.Finding) bool {
	return f.Severity.Rank() <= min(finding.Severity(t.Settings.NotifySeverity).Rank(), finding.Unknown.Rank())
}

func graver(a, b finding.Finding) bool { return a.Severity.Rank() < b.Severity.Rank() }

// stands reports whether anything as grave as the incident is left, be it a finding that people have yet to hear of.
func stands(r Report, incident state.Incident, u sorted) bool {
	for _, open := range slices.Concat(u.told, u.fresh, u.awaited, u.recovering) {
		if !graver(incident.Cause, open.Finding) {
			return true
		}
	}
	return len(incident.Refused) > 0 && !r.Off && !r.Snapshot.Cluster.Status.Leaving()
}

// followRefusals keeps the incident open, and quiet, while a call that it told of goes on being refused. It reports
// whether a refusal has lapsed.
func (t Tracker) followRefusals(r Report) (lapsed bool) {
	if t.State.Incident == nil {
		return false
	}
	incident := *t.State.Incident
	incident.Refused = map[string]time.Time{}
	for key, at := range t.State.Incident.Refused {
		if t.refusalLapsed(at) {
			lapsed = true
		} else {
			incident.Refused[key] = at
		}
	}
	for _, f := range r.Findings {
		if _, told := incident.Refused[f.Key()]; !told || graver(f, incident.Cause) {
			continue
		}
		t.State.TellAt(f, time.Time{})
		if r.Passing[f.Key()] {
			incident.Refused[f.Key()] = t.Now
		} else {
			delete(incident.Refused, f.Key()) // a pass can now see it gone
		}
	}
	t.State.SetIncident(&incident)
	return lapsed
}

// announce opens or updates the incident with every fresh finding, so that those of one apply share a message.
func (t Tracker) announce(r Report, u sorted) {
	first := u.fresh[0]
	kind, incident := state.IncidentOpened, newIncident(r.Snapshot, first.Finding, t.Now)
	incident.Since = first.Since // the key bears the message's time: a finding that was muted opens a second incident
	if open := t.State.Incident; open != nil && graver(first.Finding, open.Cause) {
		incident.Key, incident.Codes = open.Key, open.Codes
	} else if open != nil {
		kind, incident = state.IncidentUpdated, *open
	}
	incident.Refused = maps.Collect(maps.All(incident.Refused))
	m := state.Message{Repaired: t.State.TakeRepairs(), Awaited: briefs(u.awaited), Standing: briefs(u.told)}
	for _, open := range u.fresh {
		f := r.latest(open.Finding)
		t.State.TellAt(f, time.Time{})
		m.New, incident.Codes = append(m.New, state.Fault{Finding: f, Actions: r.answers(f)}), withCode(incident.Codes, f)
		if open.Passing && !graver(incident.Cause, f) {
			incident.Refused[f.Key()] = open.Since
		}
	}
	t.State.Recheck(firstTellAt(slices.Concat(u.awaited, u.recovering)))
	t.postMessage(r, kind, &incident, m)
	t.State.SetIncident(&incident)
}

// latest is an open finding as this pass's full diagnosis has it, if it does.
func (r Report) latest(open finding.Finding) finding.Finding {
	for _, f := range r.Findings {
		if r.Full && f.Key() == open.Key() && f.Severity == open.Severity {
			f.ChangedBy = cmp.Or(f.ChangedBy, open.ChangedBy)
			return f
		}
	}
	return open
}

func (t Tracker) resolve(r Report, incident state.Incident, u sorted, why state.Ending) {
	m := state.Message{Repaired: t.State.TakeRepairs(), Standing: briefs(u.told), Ending: why}
	t.postMessage(r, state.IncidentResolved, &incident, m)
	t.State.SetIncident(incidentOf(r.Snapshot, u.told, t.Now))
	if u.due {
		t.State.Recheck(t.Now) // milder findings that are due get the next pass's message
	}
}

func (t Tracker) ending(r Report, incident state.Incident, lapsed bool) state.Ending {
	s := r.Snapshot
	switch {
	case r.Off, !t.reaches(incident.Cause), t.Settings.Ignores(s.Name, string(incident.Cause.Code)):
		return state.Silenced
	case s.Cluster.Status.Leaving():
		return state.ClusterDeleted
	case lapsed:
		return state.RefusalsEnded
	case s.Cluster.Status == snapshot.Absent:
		return state.ClusterDeleted
	}
	return state.FaultsGone
}

// announceRepairs gives the message a key of its own, so that no pager takes it for the end of an open incident.
func (t Tracker) announceRepairs(r Report, u sorted) {
	repairs := t.State.TakeRepairs()
	healed := newIncident(r.Snapshot, repairs[0].Finding, t.Now)
	healed.Key += "/repair"
	t.postMessage(r, state.IncidentRepaired, &healed, state.Message{Repaired: repairs, Awaited: briefs(u.awaited), Standing: briefs(u.told)})
}

// postMessage adds the repairs' codes to the incident, and bounds what the outbox has to store.
func (t Tracker) postMessage(r Report, kind state.NoticeKind, incident *state.Incident, m state.Message) {
	for _, repaired := range m.Repaired {
		incident.Codes = withCode(incident.Codes, repaired.Finding)
	}
	m.Incident, m.NewCount = *incident, len(m.New)
	m.Incident.Refused = nil
	for i := maxWhole; i < len(m.New); i++ {
		m.New[i] = state.Fault{Finding: brief(m.New[i].Finding)}
	}
	m.New, m.Repaired = cut(m.New, maxWhole+maxNamed, &m.Omitted), cut(m.Repaired, maxNamed, &m.Omitted)
	m.Awaited, m.Standing = cut(m.Awaited, maxNamed, &m.Omitted), cut(m.Standing, maxNamed, &m.Omitted)
	t.post(r, state.Notice{Kind: kind, Message: &m})
	t.Log.Info("incident "+status(kind), "region", r.Snapshot.Region, "cluster", r.Snapshot.Name, "key", incident.Key)
}

func cut[T any](list []T, most int, omitted *int) []T {
	*omitted += max(0, len(list)-most)
	return list[:min(len(list), most)]
}

func newIncident(s *snapshot.Snapshot, cause finding.Finding, since time.Time) state.Incident {
	return state.Incident{
		Key: incidentKey(s.Account, s.Region, s.Name, since), Since: since, Cause: brief(cause), Codes: []finding.Code{cause.Code},
	}
}

// incidentKey holds the time, so that a late "resolved" cannot close the cluster's next incident.
func incidentKey(account, region, cluster string, since time.Time) string {
	const longestName = 100
	return inert(strings.Join([]string{"nodemedic", account, region, clip(cluster, longestName), since.UTC().Format("20060102T150405Z")}, "/"))
}

// incidentOf is the incident of findings that people already know, root cause first. It is nil for none.
func incidentOf(s *snapshot.Snapshot, told []state.OpenFinding, since time.Time) *state.Incident {
	if len(told) == 0 {
		return nil
	}
	incident := newIncident(s, told[0].Finding, since)
	for _, open := range told {
		incident.Codes = withCode(incident.Codes, open.Finding)
	}
	return &incident
}

func withCode(codes []finding.Code, f finding.Finding) []finding.Code {
	if slices.Contains(codes, f.Code) {
		return codes
	}
	return append(slices.Clip(codes), f.Code)
}

func brief(f finding.Finding) finding.Finding {
	return finding.Finding{Code: f.Code, Severity: f.Severity, Resource: f.Resource, Summary: f.Summary}
}

func briefs(open []state.OpenFinding) (findings []finding.Finding) {
	for _, o := range open {
		findings = append(findings, brief(o.Finding))
	}
	return findings
}

// rootCauseFirst sorts as a diagnosis does, since a message may hold the findings of several.
func rootCauseFirst(open []state.OpenFinding) []state.OpenFinding {
	if len(open) < 2 {
		return open
	}
	place := map[finding.Code]int{}
	for i, check := range diagnose.Checks() {
		place[check.Code] = i
	}
	slices.SortStableFunc(open, func(a, b state.OpenFinding) int {
		return cmp.Or(a.Finding.Severity.Rank()-b.Finding.Severity.Rank(), place[a.Finding.Code]-place[b.Finding.Code])
	})
	return open
}
