package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/forecast/mirror"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const noCNI finding.Code = "CniAddonMissing"

// find also looks among the findings that another explains.
func (o *outcome) find(f finding.Finding) (finding.Finding, bool) {
	for _, list := range [][]finding.Finding{o.Findings, o.Hidden} {
		if i := slices.IndexFunc(list, f.SameAs); i >= 0 {
			return list[i], true
		}
	}
	return finding.Finding{}, false
}

// beyond lists the findings that are new, graver, or that keep out further groups. Those last name only these groups.
func (o *outcome) beyond(earlier *outcome) []finding.Finding {
	var news []finding.Finding
	for _, f := range o.Findings {
		was, known := earlier.find(f)
		if known && f.Severity.Rank() >= was.Severity.Rank() {
			f.Affects = slices.DeleteFunc(slices.Clone(f.Affects), func(group string) bool { return slices.Contains(was.Affects, group) })
			if len(f.Affects) == 0 {
				continue
			}
		}
		if f.Code != diagnose.ReadFailed {
			news = append(news, f)
		}
	}
	return news
}

func (s *subject) compare(ctx context.Context) (*result.Cluster, error) {
	c := &result.Cluster{
		Name: s.key.Name, Region: s.key.Region, Status: Planned, Actions: []result.Action{},
		Passed: s.after.Passed, Unchecked: s.after.Unchecked,
	}
	if today := s.today.Snapshot; today != nil {
		c.Status = today.Cluster.Status
		c.ClusterRead, c.ClusterReadError = result.ClusterReadOf(today)
	}
	caused, err := s.caused(ctx)
	if err != nil {
		return nil, err
	}
	risked, err := s.risked(ctx)
	if err != nil {
		return nil, err
	}
	c.Findings = slices.Concat(caused, risked, s.restored())
	c.Existing, c.Mended = s.sortToday(caused)
	// A cluster that could not be read may depend on the plan.
	c.Findings = append(c.Findings, s.failedReads()...)
	s.differs = len(c.Findings)+len(c.Mended) > 0
	c.Findings = slices.Concat(c.Findings, s.unknownFinding())
	slices.SortStableFunc(c.Findings, func(a, b finding.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	for _, list := range []*[]finding.Finding{&c.Findings, &c.Existing, &c.Mended} {
		*list = slices.DeleteFunc(*list, func(f finding.Finding) bool { return s.handler.Settings.Ignores(s.key.Name, string(f.Code)) })
	}
	return c, nil
}

// caused are the plan's findings, but for those that rest on a guess.
func (s *subject) caused(ctx context.Context) ([]finding.Finding, error) {
	var caused []finding.Finding
	for _, f := range s.after.beyond(&s.before) {
		// Whatever is said of a value that cannot be told is a guess.
		if unknown := s.planned.UnknownIn(f.Resource + " " + f.Summary); len(unknown) > 0 {
			s.after.unknown = append(s.after.unknown, unknown...)
			continue
		}
		certain, err := s.holdsAnyway(ctx, f)
		if err != nil {
			return nil, err
		}
		if !certain {
			s.after.unknown = append(s.after.unknown, fmt.Sprintf("%s, which raises %s with some of the subnets that it may hold", s.guessAbout(f), f.Code))
			continue
		}
		causes, err := s.blame(ctx, f, &s.after, overlay.Usual)
		if err != nil {
			return nil, err
		}
		caused = append(caused, s.explained(f, causes))
	}
	return caused, nil
}

// explained adds what only the plan can tell of a finding.
func (s *subject) explained(f finding.Finding, causes []*tfplan.Resource) finding.Finding {
	if planned := s.planned.Clusters[s.key]; f.Code == noCNI && planned != nil && planned.NoCNI != nil {
		causes, f.Evidence = []*tfplan.Resource{planned.NoCNI}, []string{planned.WhyNoCNI}
		if planned.NoCNI.Type == "aws_eks_addon" && planned.NoCNI.Creates() {
			f.Fix = finding.Advise("create the add-on before the node groups; in terraform-aws-modules/eks, set its before_compute = true")
		}
	}
	// A set with one unknown item hides the others, and the configuration shows only its references.
	hasNewGroup := slices.ContainsFunc(s.after.Snapshot.Groups, func(g snapshot.Group) bool {
		return slices.Contains(f.Affects, g.Name) && slices.ContainsFunc(g.SecurityGroups, overlay.IsStandIn)
	})
	if strings.HasPrefix(string(f.Code), "SecurityGroupBlocks") && hasNewGroup && !overlay.IsStandIn(s.after.Snapshot.Cluster.VpcID) {
		f.Evidence = append(slices.Clone(f.Evidence), "a plan hides a literal ID beside a new security group; if the template has one, pass it in a variable")
	}
	return causedBy(f, causes)
}

// holdsAnyway reports whether a finding stands whichever of its possible subnets a group gets.
func (s *subject) holdsAnyway(ctx context.Context, f finding.Finding) (bool, error) {
	if len(s.planned.Guessed) == 0 || f.Severity.Rank() > finding.Warning.Rank() {
		return true, nil
	}
	for _, reading := range []overlay.Reading{overlay.FirstOnly, overlay.LastOnly} {
		o, err := s.try(ctx, trial{reading: reading})
		if err != nil {
			return false, err
		}
		alike := func(other finding.Finding) bool {
			sameGroup := len(f.Affects) == 0 || slices.ContainsFunc(other.Affects, func(group string) bool { return slices.Contains(f.Affects, group) })
			return other.Code == f.Code && sameGroup
		}
		if !slices.ContainsFunc(slices.Concat(o.Findings, o.Hidden), alike) {
			return false, nil
		}
	}
	return true, nil
}

// guessAbout names the guessed list of a group that a finding affects, or else the first.
func (s *subject) guessAbout(f finding.Finding) string {
	for _, guess := range s.planned.Guessed {
		if slices.ContainsFunc(s.planned.Touches[guess.In], func(id string) bool { return slices.Contains(f.Affects, id) }) {
			return guess.What
		}
	}
	return s.planned.Guessed[0].What
}

// risked are the errors that come only if a race ends badly. They are warnings.
func (s *subject) risked(ctx context.Context) ([]finding.Finding, error) {
	if len(s.planned.Races) == 0 {
		return nil, nil
	}
	unlucky, err := s.try(ctx, trial{reading: overlay.Unlucky})
	if err != nil {
		return nil, err
	}
	var risked []finding.Finding
	for _, f := range unlucky.beyond(&s.after) {
		if was, known := s.before.find(f); f.Severity != finding.Error || known && was.Severity == finding.Error {
			continue
		}
		causes, err := s.blame(ctx, f, unlucky, overlay.Unlucky)
		if err != nil {
			return nil, err
		}
		f.Severity, f.Summary, f.Evidence = finding.Warning, "the apply may end with this: "+f.Summary, nil
		for _, race := range s.planned.Races {
			if slices.Contains(causes, race.Cause) {
				f.Evidence = append(f.Evidence, "it happens if "+race.If)
			}
		}
		risked = append(risked, causedBy(f, causes))
	}
	return risked, nil
}

// restored warns of each entry that the plan takes away and the function would put back.
func (s *subject) restored() []finding.Finding {
	planned := s.planned.Clusters[s.key]
	if planned == nil || !s.Watched {
		return nil
	}
	var warnings []finding.Finding
	for _, role := range slices.Sorted(maps.Keys(planned.Revoked)) {
		restorable := slices.ContainsFunc(s.today.Roles, func(r result.Role) bool { return r.ARN == role && r.Restorable })
		wanted := slices.IndexFunc(s.after.Actions, func(a result.Action) bool { return a.PrincipalARN == role && a.Status == result.Planned })
		if !restorable || wanted < 0 {
			continue
		}
		f := finding.Finding{
			Code: finding.EntryWouldBeRestored, Severity: finding.Warning, Resource: role, Addresses: []string{planned.Revoked[role].Address},
			Summary:  "a deployed nodemedic would give " + arn.Name(role) + " back the access that the plan takes away",
			Evidence: []string{s.after.Actions[wanted].Reason},
			Fix: finding.Advise("to retire the role, move its nodes to another, and run this before the apply").
				Run("nodemedic", "forget", s.key.Name, arn.Name(role), "--region", s.key.Region),
		}
		if callers := s.handler.Settings.RespectDeletesBy; len(callers) > 0 {
			f.Evidence = append(f.Evidence, "it does not if the apply runs as "+quote.Shell(callers...)+" (respectDeletesBy)")
		}
		warnings = append(warnings, f)
	}
	return warnings
}

// sortToday splits today's findings into those that the plan leaves and those that it ends.
func (s *subject) sortToday(caused []finding.Finding) (existing, mended []finding.Finding) {
	for _, f := range s.today.Findings {
		_, comparable := s.before.find(f)
		_, stays := s.after.find(f)
		switch graver := slices.ContainsFunc(caused, func(other finding.Finding) bool {
			return other.Key() == f.Key() && other.Severity != f.Severity
		}); {
		case f.Code == diagnose.ReadFailed, graver:
		case comparable && !stays && slices.Contains(s.after.Looked, f.Code):
			mended = append(mended, f)
		default:
			existing = append(existing, f)
		}
	}
	// A fault that the mended one has hidden is there already too.
	for _, f := range s.after.Findings {
		if i := slices.IndexFunc(s.today.Hidden, f.SameAs); i >= 0 {
			existing = append(existing, s.today.Hidden[i])
		}
	}
	return existing, mended
}

// failedReads are those that failed for a reason of their own, and not for what the plan leaves unknown.
func (s *subject) failedReads() []finding.Finding {
	var failed []finding.Finding
	for _, f := range s.after.Findings {
		own := slices.ContainsFunc(s.after.Snapshot.Unread, func(u snapshot.Unread) bool {
			return u.Cause == "" && cmp.Or(u.Call, string(u.Part)) == f.Resource && !strings.Contains(u.Reason, mirror.UnknownReason)
		})
		if f.Code != diagnose.ReadFailed || !own {
			continue
		}
		if strings.Contains(strings.Join(f.Evidence, " "), fakeaws.PoliciesLeftOut) {
			f.Summary, f.Fix = "a captured account holds no policies, so a role's permissions were not checked", finding.Advise("run check without --account")
		}
		failed = append(failed, f)
	}
	return failed
}

// unknownFinding says in one line what the plan does not show.
func (s *subject) unknownFinding() []finding.Finding {
	unknown := slices.Compact(slices.Sorted(slices.Values(s.after.unknown)))
	if len(unknown) == 0 {
		return nil
	}
	summary := "unknown until the apply, and so not checked: " + unknown[0]
	if len(unknown) > 1 {
		summary += fmt.Sprintf(", and %d more", len(unknown)-1)
	}
	return []finding.Finding{{
		Code: finding.UnknownUntilApply, Severity: finding.Unknown, Resource: s.key.Name, Summary: summary, Evidence: unknown,
		Fix: finding.Advise("diagnose the cluster after the apply"),
	}}
}
