package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// This file sets every finding's severity. A check says only what kind of fault it found, and for which groups.

// certainty is a kind of fault: how sure a check is that what it found keeps nodes out. Surer kinds come first.
type certainty int

const (
	// certain is a fault that no node gets past: a blackhole, a deleted role, a denied action, EKS's own refusal.
	certain certainty = iota + 1
	// excusable is a fault that something unseen could make up for: a proxy, a hosted zone, the CNI's own role.
	excusable
	// disprovable rests on what AWS does not document, so a node that joins shows that it is no fault.
	disprovable
	// likely is a fault that nodes may survive.
	likely
	// guess may be no fault at all.
	guess
	// presumed is a fault only if something that could not be seen is as it usually is.
	presumed
	// suspected is so common in clusters that work that it is worth a word only when nodes fail.
	suspected
	// outranked is what configuration suggests against what nodes were seen to do. It is a lead when newer nodes fail.
	outranked
	// opaque is something that cannot be seen through: a transit gateway, an SCP.
	opaque
	// harmless is a real fault that keeps no node out.
	harmless
	// unanswered is a question that a failed read, or a shared VPC, leaves open.
	unanswered
	// remark is no fault.
	remark
)

// standing is what a group's nodes say of one fault.
type standing int

const (
	// failing nodes stop where the fault would stop them, and nothing surer explains it.
	failing standing = iota
	// unseen nodes say nothing: there are none, or they joined before the last change.
	unseen
	// unread nodes might have joined, and a read that would have shown it failed.
	unread
	// joining nodes have got past the fault.
	joining
)

// quiet is the severity of a finding that is dropped.
const quiet finding.Severity = "quiet"

// severityOf weighs how certain a fault is against what the nodes do.
func severityOf(kind certainty, nodes standing) finding.Severity {
	const err, warning, unknown, info = finding.Error, finding.Warning, finding.Unknown, finding.Info
	return [...][4]finding.Severity{
		//           failing, unseen, unread, joining
		certain:     {err, err, err, err},
		excusable:   {err, err, unknown, warning},
		disprovable: {err, err, unknown, quiet},
		likely:      {err, warning, warning, warning},
		guess:       {err, warning, unknown, quiet},
		presumed:    {err, unknown, unknown, info},
		suspected:   {err, quiet, quiet, quiet},
		outranked:   {warning, warning, warning, warning},
		opaque:      {unknown, unknown, unknown, info},
		harmless:    {warning, warning, warning, warning},
		unanswered:  {unknown, unknown, unknown, unknown},
		remark:      {info, info, info, info},
	}[kind][nodes]
}

func certainIf(sure bool) certainty {
	if sure {
		return certain
	}
	return guess
}

// unlessJoined is the kind for a fault that a node disproves by joining.
func unlessJoined(kind certainty) certainty {
	switch kind {
	case certain, excusable:
		return disprovable
	case likely:
		return guess
	}
	return kind
}

func graver(a, b finding.Severity) bool {
	if a == quiet || b == quiet {
		return a != quiet
	}
	return a.Rank() < b.Rank()
}

// judge sets the severity of the drafts so far. Each takes the gravest that one of its groups gives it, and affects
// only the groups that give it that.
func (p *Pass) judge() {
	for _, d := range p.drafts {
		gravest, affects := quiet, []string(nil)
		if len(d.groups)+len(d.witnesses) == 0 {
			gravest = severityOf(d.kind, p.standingOf(d, ""))
		}
		for _, group := range slices.Concat(d.groups, d.witnesses) {
			nodes := p.standingOf(d, group)
			severity := severityOf(d.kind, nodes)
			if graver(severity, gravest) {
				gravest, affects = severity, nil
			}
			named := nodes == failing || slices.Contains(d.groups, group)
			if severity == gravest && named {
				affects = append(affects, group)
			}
		}
		d.finding.Severity, d.finding.Affects = gravest, affects
	}
}
