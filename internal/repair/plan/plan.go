// Package plan turns faults into actions, and holds every guard that can stop one. It does no I/O.
package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

// Input is all that a plan depends on.
type Input struct {
	Snapshot *snapshot.Snapshot
	Roles    []noderole.Role
	// Findings are the diagnosis's, ignored ones included.
	Findings []finding.Finding
	Settings config.Settings
	Pauses   []state.Pause
	// Person is set when someone asked for the repair, which then does not wait.
	Person bool
}

// Repair is what to do about one role.
type Repair struct {
	Role noderole.Role
	// Actions are in the order in which they must be made.
	Actions []result.Action
}

// Due reports whether an action is to be made now.
func Due(action result.Action) bool { return action.Status == result.Planned && action.Guard == "" }

// Make plans a repair for each role with a fault. What a guard stops is still listed, unless nothing was found
// to be wrong with the role.
func Make(in Input) []Repair {
	var repairs []Repair
	for _, role := range in.Roles {
		actions := actionsFor(in, role)
		reported := slices.ContainsFunc(in.Findings, func(f finding.Finding) bool { return f.Resource == role.ARN })
		if len(actions) == 0 {
			continue
		}
		if reported || actions[0].Status == result.Planned {
			repairs = append(repairs, Repair{Role: role, Actions: actions})
		}
	}
	return repairs
}

// step is writes that stand or fall together: those on an entry, or the one on its policy.
type step struct {
	Input
	role                         noderole.Role
	fault                        finding.Code
	deletes, creates, associates bool
}

func actionsFor(in Input, role noderole.Role) []result.Action {
	entry := step{Input: in, role: role, fault: role.Fault()}
	policy := entry
	policy.associates = true
	switch entry.fault {
	case noderole.PolicyMissing:
		return policy.actions(judge(policy))
	case noderole.EntryMissing:
		entry.creates = true
	case noderole.EntryWrongType, noderole.EntryStale:
		entry.deletes, entry.creates = true, true
	case noderole.EntryOrphaned:
		entry.deletes = true
	default:
		return nil
	}
	verdict := judge(entry)
	if entry.fault == noderole.EntryStale && role.Entry.Ours() && verdict.status == result.Skipped {
		// Our own dead entry goes in any case. What follows is a first grant, with its own guards and wait.
		entry.creates = false
		verdict = judge(entry)
	}
	actions := entry.actions(verdict)
	if entry.creates && role.Need.Policy {
		if own := judge(policy); verdict.status == result.Planned && own.status == result.Skipped {
			verdict = own
		}
		actions = append(actions, policy.actions(verdict)...)
	}
	return actions
}

func (s step) actions(v verdict) []result.Action {
	var actions []result.Action
	add := func(action result.Action, reason string) {
		action.PrincipalARN, action.Code = s.role.ARN, s.fault
		action.Status, action.Guard, action.Reason, action.NotBefore = v.status, v.guard, v.reason, v.notBefore
		if v.guard == "" {
			action.Reason = reason
		}
		actions = append(actions, action)
	}
	if s.deletes {
		add(result.Action{Kind: result.DeleteEntry, Type: s.role.Entry.Type}, map[finding.Code]string{
			noderole.EntryWrongType: "the entry has the wrong type, which cannot be changed",
			noderole.EntryStale:     "the entry belongs to an earlier role of this name",
			noderole.EntryOrphaned:  "nodemedic made the entry, and its role is gone",
		}[s.fault])
	}
	if s.creates {
		add(result.Action{Kind: result.CreateEntry, Type: s.role.Need.Type, Tags: s.tags()}, s.vouchedBecause())
	}
	if s.associates {
		add(result.Action{Kind: result.Associate, PolicyARN: arn.AutoNodePolicy(s.Snapshot.Partition)}, "Auto Mode nodes need it; "+s.vouchedBecause())
	}
	return actions
}

func (s step) vouchedBecause() string {
	for _, claim := range s.role.Claims {
		if claim.Voucher == s.role.Voucher() {
			return "the role is meant for this cluster's nodes: " + claim.Says
		}
	}
	return ""
}

// tags are ours and, in a replacement, those of the old entry that may be set.
func (s step) tags() map[string]string {
	tags := map[string]string{}
	if s.deletes {
		maps.Copy(tags, s.role.Entry.Tags)
	} else if s.Settings.ReplaceEntries {
		maps.Copy(tags, s.role.Memory.Tags)
	}
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return strings.HasPrefix(strings.ToLower(key), "aws:") || key == config.ModeTag
	})
	tags[config.OwnerTag] = config.OwnerValue
	return tags
}
