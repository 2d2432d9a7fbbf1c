package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// ReadFailed is the code of a read that was denied or failed.
const ReadFailed finding.Code = "ReadFailed"

func unknownChecks() []*Check {
	return []*Check{{
		Code:     ReadFailed,
		Severity: finding.Unknown,
		Doc:      "A read was denied or failed. The checks that need it were not made, and no repair that depends on it is written. The other checks still count.",
		Remedy:   "Allow the call that the finding names, or try again.",
		Last:     true,
		Run:      checkReads,
	}}
}

func checkReads(p *Pass) {
	lost := map[string][]snapshot.Part{}
	for _, u := range p.Unread {
		call := cmp.Or(u.Call, string(cmp.Or(u.Cause, u.Part)))
		lost[call] = append(lost[call], u.Part)
	}
	for _, u := range p.Unread {
		if u.Cause != "" {
			continue
		}
		call := cmp.Or(u.Call, string(u.Part))
		verdict, advice := " failed", "try again: the fault may pass"
		if u.Denied {
			verdict, advice = " was denied", "allow "+call+" to whoever runs nodemedic"
		}
		if u.Call != "" {
			verdict = " (" + u.Call + ")" + verdict
		}
		draft := p.Raise(call, "the read of "+string(u.Part)+verdict).Is(unanswered).Fix(finding.Advise(advice)).
			Saw(strings.TrimPrefix(u.Resource+": "+u.Reason, ": "))
		if cost := p.checksThatRead(lost[call]); len(cost) > 0 {
			draft.Saw("so these were not checked: " + strings.Join(cost, ", "))
		}
	}
}

func (p *Pass) checksThatRead(parts []snapshot.Part) []string {
	var codes []string
	for _, check := range derive(p, "catalogue", Checks) {
		if slices.ContainsFunc(parts, check.reads) {
			codes = append(codes, string(check.Code))
		}
	}
	return codes
}
