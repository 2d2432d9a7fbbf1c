package forecast

import (
	"context"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const (
	// mostTrials bounds the looks at one cluster that leave a change out.
	mostTrials = 24
	mostCauses = 5
)

// blame finds the changes that cause a finding: among those nearest to it, the ones without which it is gone.
func (s *subject) blame(ctx context.Context, f finding.Finding, o *outcome, reading overlay.Reading) ([]*tfplan.Resource, error) {
	rings := s.suspects(f, o)
	if all := slices.Concat(rings...); len(all) <= 1 {
		return all, nil
	}
	for _, ring := range rings {
		var causes []*tfplan.Resource
		for _, suspect := range ring {
			t := trial{reading, suspect}
			if s.trials[t] == nil && len(s.trials) >= mostTrials {
				continue
			}
			without, err := s.try(ctx, t)
			if err != nil {
				return nil, err
			}
			if !without.still(f) {
				causes = append(causes, suspect)
			}
		}
		if len(causes) > 0 {
			return causes, nil
		}
	}
	// No one change is to blame, as when two each suffice.
	return rings[slices.IndexFunc(rings, func(ring []*tfplan.Resource) bool { return len(ring) > 0 })], nil
}

// still reports whether a finding stands as gravely, and for one of the same groups.
func (o *outcome) still(f finding.Finding) bool {
	other, found := o.find(f)
	sameGroup := len(f.Affects) == 0 || slices.ContainsFunc(other.Affects, func(group string) bool { return slices.Contains(f.Affects, group) })
	return found && sameGroup && other.Severity.Rank() <= f.Severity.Rank()
}

// suspects sorts the changes into rings: those on the finding's own resource, on what it mentions, on the groups that it
// affects, and on anything else of the cluster's. In each, what is destroyed or updated comes before what is created.
func (s *subject) suspects(f finding.Finding, o *outcome) [][]*tfplan.Resource {
	own := namesIn(f.Resource)
	texts := slices.Concat(o.Suspects[f.Key()].Resources, f.Evidence, []string{f.Summary})
	for _, path := range f.Paths {
		texts = append(append(texts, path.Hops...), path.Blocked)
	}
	mentioned := namesIn(texts...)
	inGroup := func(id string) bool { return slices.Contains(f.Affects, id) }
	isMentioned := func(id string) bool { return mentioned[id] && !inGroup(id) && id != s.key.Name }
	isNear := func(id string) bool { return o.uses[id] || s.isUsed(id) }

	var rings [4][]*tfplan.Resource
	for _, creates := range []bool{false, true} {
		for _, change := range s.changes {
			add := func(ring int) { rings[ring] = append(rings[ring], change) }
			switch touches := s.planned.Touches[change]; {
			case change.Actions.Create() != creates:
			case slices.ContainsFunc(touches, func(id string) bool { return own[id] }):
				add(0)
			case slices.ContainsFunc(touches, isMentioned):
				add(1)
			case slices.ContainsFunc(touches, inGroup):
				add(2)
			case slices.ContainsFunc(touches, isNear), slices.ContainsFunc(s.planned.Near[change], isNear):
				add(3)
			}
		}
	}
	return rings[:]
}

// namesIn holds each word of some texts and, of an ARN, the name by which a change would know it.
func namesIn(texts ...string) map[string]bool {
	names := map[string]bool{}
	for _, text := range texts {
		for _, word := range strings.Fields(text) {
			word = strings.Trim(strings.TrimSuffix(word, "'s"), `"(),.:;`)
			names[word], names[word[strings.LastIndexByte(word, '/')+1:]], names[snapshot.RoleKey(word)] = true, true, true
		}
	}
	return names
}

func causedBy(f finding.Finding, causes []*tfplan.Resource) finding.Finding {
	f.Summary = strings.TrimSuffix(f.Summary, diagnose.OnlyWhenAsked)
	f.Fix, f.ChangedBy = f.Fix.InTerraform(), nil
	for _, cause := range causes[:min(len(causes), mostCauses)] {
		f.Addresses = append(f.Addresses, cause.Address)
		switch {
		case cause.Actions.Delete() && f.Severity == finding.Error:
			f.Evidence = append([]string{"the plan destroys " + cause.Address}, f.Evidence...)
		case overlay.EndsGone(cause):
			f.Evidence = append([]string{"with create_before_destroy, the old " + cause.Address + " is destroyed last, and AWS sees the two as one"}, f.Evidence...)
			f.Fix = finding.Advise("take create_before_destroy off " + cause.Address + ", or do not replace it")
		}
	}
	if len(causes) == 1 && causes[0].Actions.Delete() && f.Severity == finding.Error {
		f.Fix.Advice = strings.TrimSuffix("keep "+causes[0].Address+", or "+f.Fix.Advice, ", or ")
	}
	f.Addresses = slices.Compact(f.Addresses)
	return f
}
