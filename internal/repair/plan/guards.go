package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// The guards that the handler tells apart. Guard names are public: they stand in every action that one stopped.
const (
	Unknown      = "unknown"
	Unattributed = "unattributed"
	FlapLimit    = "flapLimit"
	Paused       = "paused"
	Wait         = "wait"
)

const (
	flapLimit = 3
	maxTags   = 50
)

// guard can stop a step. Stops says why, or is "" to let it pass.
type guard struct {
	name string
	// status is what a stopped action becomes: skipped, or planned when only the mode or the time is in its way.
	status result.Status
	stops  func(step) string
}

// guards are asked in order, and the first to object is the one that is named.
var guards = []guard{ //guard:table
	{"clusters", result.Skipped, notWatched},
	{"ignore", result.Skipped, ignored},
	{"modeTag", result.Skipped, taggedOff},
	{"hold", result.Skipped, suppressed},
	{"entryType", result.Skipped, notANodeEntry},
	{"sharedRole", result.Skipped, shared},
	{"vouching", result.Skipped, unvouched},
	{Unknown, result.Skipped, unknown},
	{"joinedType", result.Skipped, changesJoinedType},
	{"newGroup", result.Skipped, leftToEKS},
	{"awsAuth", result.Skipped, mayOverrideAwsAuth},
	{"replaceEntries", result.Skipped, notOursToDelete},
	{"wouldLose", result.Skipped, wouldLoseSomething},
	{"respectDeletesBy", result.Skipped, revoked},
	{Unattributed, result.Skipped, unattributed},
	{FlapLimit, result.Skipped, flapping},
	{Paused, result.Skipped, paused},
	{"mode", result.Planned, reportOnly},
	{Wait, result.Planned, waiting},
}

type verdict struct {
	status        result.Status
	guard, reason string
	notBefore     time.Time
}

func judge(s step) verdict {
	for _, g := range guards {
		if reason := g.stops(s); reason != "" {
			v := verdict{status: g.status, guard: g.name, reason: reason}
			if g.name == Wait {
				since, delay, _ := s.wait()
				v.notBefore = since.Add(delay)
			}
			return v
		}
	}
	return verdict{status: result.Planned}
}

func (s step) grants() bool { return s.creates || s.associates }

func because(stopped bool, reason string) string {
	if stopped {
		return reason
	}
	return ""
}

func notWatched(s step) string {
	return because(!s.Settings.Watches(s.Snapshot.Name), "the clusters setting leaves this cluster out")
}

func ignored(s step) string {
	code := s.fault
	if s.associates && !s.Settings.Ignores(s.Snapshot.Name, string(code)) {
		code = noderole.PolicyMissing
	}
	return because(s.Settings.Ignores(s.Snapshot.Name, string(code)), "the ignore setting lists "+string(code))
}

// TaggedMode is the mode that tags ask for. A value that is not understood is taken to mean "do not write".
func TaggedMode(tags map[string]string) config.Mode {
	mode := config.Repair
	for key, value := range tags {
		if !strings.EqualFold(key, config.ModeTag) {
			continue
		}
		switch config.Mode(strings.ToLower(strings.TrimSpace(value))) {
		case config.Off:
			return config.Off
		case config.Repair:
		default:
			mode = config.Report
		}
	}
	return mode
}

func (s step) tagged(mode config.Mode) string {
	tag := " is tagged " + config.ModeTag + "=" + string(mode)
	if TaggedMode(s.Snapshot.Cluster.Tags) == mode {
		return "the cluster" + tag
	}
	return because(TaggedMode(s.role.IAM.Tags) == mode, "the role"+tag)
}

func taggedOff(s step) string { return s.tagged(config.Off) }

func reportOnly(s step) string {
	if s.Settings.Mode != config.Repair {
		return "the mode is report, so nothing is written"
	}
	return s.tagged(config.Report)
}

func suppressed(s step) string {
	word := s.role.Memory.Suppression
	if word == nil || !s.grants() {
		return ""
	}
	return fmt.Sprintf("%s ran `nodemedic %s` at %s; that stands until someone gives the role access again",
		word.By, word.Command, stamp(word.At))
}

func notANodeEntry(s step) string {
	if s.deletes && !s.role.Entry.Type.IsNode() {
		return "a " + string(s.role.Entry.Type) + " entry is never touched"
	}
	need := s.role.Need.Type // it may come from the table, which others can write to
	return because(s.grants() && need != "" && !need.IsNode(), "a "+string(need)+" entry is never made")
}

func shared(s step) string {
	grants := s.creates || s.associates // an entry that is dead serves none of them
	return because(grants && s.role.Shared, "the role serves nodes that need different entry types")
}

func unvouched(s step) string {
	if s.associates {
		return because(!s.role.PolicyVouched(), "nothing shows that the role is meant for Auto Mode; `nodemedic repair --role` says that it is")
	}
	return because(s.creates && s.role.Voucher() == noderole.Nobody, "neither EKS nor the nodeRoles setting names the role; use `nodemedic repair --role`")
}

func unknown(s step) string {
	r, byMemory := s.role, s.role.Voucher() == noderole.Memory
	groupsMatter := byMemory || !r.Remembered()
	switch {
	case !r.IAMKnown:
		return "the role could not be read"
	case s.Snapshot.Partial && r.Memory.Drift != nil && r.Memory.Drift.Blocked:
		return "the last full read of the cluster ruled this repair out, and this read was only partial"
	case !s.grants():
		return ""
	case r.Need.Type == "":
		return "nodemedic cannot tell which entry type the nodes need"
	case s.deletes && r.Entry.PoliciesUnread:
		return "the entry's policies could not be read"
	case groupsMatter && !s.Snapshot.Whole(snapshot.NodegroupsPart):
		return "a node group could not be read, and it may share the role or be going away"
	case byMemory && len(r.Groups) == 0 && !s.Snapshot.Whole(snapshot.EntriesPart):
		return "another access entry could not be read, and its role may have replaced this one"
	}
	return ""
}

func changesJoinedType(s step) string {
	joined := s.role.JoinedType
	if !s.creates || joined == "" || joined == s.role.Need.Type {
		return ""
	}
	return fmt.Sprintf("nodes of the role have joined under an %s entry, so only a person may make it %s", joined, s.role.Need.Type)
}

func leftToEKS(s step) string {
	return because(s.putsBack() && s.role.Starting(), "EKS makes a new group's entry itself, and fails if it exists")
}

func mayOverrideAwsAuth(s step) string {
	switch {
	case !s.creates || !s.role.MayRelyOnAwsAuth():
		return ""
	case s.role.Mapping == noderole.Mapped:
		return "aws-auth maps the role, and an entry would override it"
	}
	return "aws-auth was not read; it may map the role, and an entry would override it"
}

func notOursToDelete(s step) string {
	switch {
	case !s.deletes:
		return ""
	case !s.creates:
		return because(!s.role.Entry.Ours(), "someone else made the entry")
	}
	ownDead := s.Person && s.fault == noderole.EntryStale && s.role.Entry.Ours()
	return because(!s.Settings.ReplaceEntries && !ownDead, "replacing an entry needs the replaceEntries setting")
}

func wouldLoseSomething(s step) string {
	if !s.deletes || !s.creates {
		return ""
	}
	for _, policy := range s.role.Entry.Policies {
		if !policy.IsAutoNode() || !s.role.PolicyVouched() {
			return "the entry holds " + arn.Name(policy.PolicyARN) + ", which could not be put back"
		}
	}
	return because(len(s.tags()) > maxTags, "the entry has so many tags that there is no room for nodemedic's")
}

func (s step) removals() state.Removals {
	if s.associates {
		return s.role.Memory.PolicyRemovals()
	}
	return s.role.Memory.EntryRemovals()
}

// putsBack reports whether the step puts back what is missing, as against replacing what is there.
func (s step) putsBack() bool {
	return s.fault == noderole.EntryMissing || s.fault == noderole.PolicyMissing
}

func revoked(s step) string {
	if !s.grants() || s.deletes {
		return ""
	}
	removals := s.removals()
	for _, removal := range slices.Backward(removals.Calls) {
		// A later delete of the entry shows that someone made it again. It shows nothing about the policy.
		overtaken := !s.associates && removal.At.Before(removals.Last().At)
		if !overtaken && s.Settings.Respects(removal.By) {
			return describe(removal) + "; that stands until someone gives the role access again"
		}
	}
	return ""
}

func unattributed(s step) string {
	if len(s.Settings.RespectDeletesBy) == 0 || !s.putsBack() {
		return ""
	}
	removals, drift := s.removals(), s.role.Memory.Drift
	caughtUp := s.Snapshot.Whole(snapshot.RemovalsPart) && drift != nil && s.Snapshot.Now.Sub(drift.Since) >= timing.TrailLag
	// Where policy denies LookupEvents, events alone must do.
	lookupFailed := slices.ContainsFunc(s.Snapshot.Unread, func(u snapshot.Unread) bool { return u.Part == snapshot.RemovalsPart && !u.Denied })
	switch last := removals.Last(); {
	case last == nil || last.By == "":
		return "respectDeletesBy is set, and neither an event nor LookupEvents has shown who removed the access"
	case lookupFailed:
		return "respectDeletesBy is set, and LookupEvents failed, which may show a later call than this: " + describe(*last)
	case removals.InDoubt() && !caughtUp:
		return "respectDeletesBy is set, and LookupEvents may yet show a later call than this: " + describe(*last)
	}
	return ""
}

func flapping(s step) string {
	if !s.grants() || len(s.role.Memory.Restores) < flapLimit {
		return ""
	}
	reason := fmt.Sprintf("it was restored %d times within an hour", len(s.role.Memory.Restores))
	if last := s.removals().Last(); last != nil {
		reason += "; " + describe(*last)
	}
	return reason
}

func paused(s step) string {
	for _, pause := range s.Pauses {
		if pause.Stops(s.Snapshot.Name, s.Snapshot.Now) {
			return pause.By + " paused writes at " + stamp(pause.At)
		}
	}
	return ""
}

func waiting(s step) string {
	since, delay, setting := s.wait()
	ends := since.Add(delay)
	return because(!s.Person && delay > 0 && s.Snapshot.Now.Before(ends), "waiting until "+stamp(ends)+" ("+setting+"), in case its owner is about to put it right")
}

// wait counts from the first read that showed the drift, or from a later removal.
func (s step) wait() (since time.Time, delay time.Duration, setting string) {
	remembered, last := s.role.Memory, s.removals().Last()
	since, resumed := s.Snapshot.Now, false
	if drift := remembered.Drift; drift != nil {
		since, resumed = drift.Since, !drift.TriedAt.IsZero()
	}
	if last != nil && last.At.After(since) {
		since = last.At
	}
	seen := remembered.Entry != nil
	if s.associates {
		seen = remembered.Entry.HadPolicy()
	}
	if s.deletes && last != nil {
		// The entry that reads show may be the very one that was deleted, and a delete by name would hit the next.
		return since, max(s.Settings.Settle(), timing.StaleEntryDelay), "settleSeconds"
	}
	if s.role.Voucher() == noderole.Creator && !resumed {
		return since, s.Settings.FirstGrant(), "firstGrantSeconds"
	}
	if s.deletes || seen || resumed || last != nil {
		return since, s.Settings.Settle(), "settleSeconds"
	}
	return since, s.Settings.FirstGrant(), "firstGrantSeconds"
}

func describe(change finding.Change) string {
	return fmt.Sprintf("%s called %s at %s", change.By, change.Call, stamp(change.At))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
