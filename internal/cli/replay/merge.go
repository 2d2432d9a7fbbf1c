package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// Merge makes one report of each cluster's passes, which are in order of time. It holds each finding once, as first
// seen, and the outcome of each action. What remains is what the last pass left.
func Merge(passes []result.Cluster) []result.Cluster {
	var merged []result.Cluster
	for _, own := range byCluster(passes) {
		merged = append(merged, merge(own, nil))
	}
	return merged
}

func byCluster(passes []result.Cluster) (groups [][]result.Cluster) {
	places := map[store.Key]int{}
	for _, pass := range passes {
		key := store.Key{Region: pass.Region, Cluster: pass.Name}
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], pass)
	}
	return groups
}

// merge also takes the findings that are still open, since the last pass may have looked at one role only.
func merge(passes []result.Cluster, open []finding.Finding) result.Cluster {
	last := passes[len(passes)-1]
	c := result.Cluster{
		Name: last.Name, Region: last.Region, Account: last.Account, Status: last.Status,
		Settling: last.Settling, Note: last.Note,
		Findings: []finding.Finding{}, Actions: []result.Action{}, Remaining: withFindings(slices.Clone(last.Remaining), open...),
	}
	for _, pass := range passes {
		absorb(&c, pass)
	}
	// A finding may have opened in the silent sweep.
	c.Findings = withFindings(c.Findings, open...)
	slices.SortStableFunc(c.Findings, func(a, b finding.Finding) int { return cmp.Compare(a.Severity.Rank(), b.Severity.Rank()) })
	slices.SortStableFunc(c.Remaining, func(a, b finding.Finding) int { return indexOf(c.Findings, a) - indexOf(c.Findings, b) })
	c.Passed = slices.DeleteFunc(c.Passed, func(code finding.Code) bool {
		raised := slices.ContainsFunc(c.Findings, func(f finding.Finding) bool { return f.Code == code })
		return raised || slices.ContainsFunc(c.Unchecked, func(u finding.Unchecked) bool { return u.Code == code })
	})
	for i, a := range c.Actions {
		stands := indexOf(c.Remaining, finding.Finding{Code: a.Code, Resource: a.PrincipalARN}) >= 0
		if a.Status == result.Planned && !stands && !slices.ContainsFunc(last.Actions, sameAs(a)) {
			a.Status, a.Reason, a.NotBefore = result.Skipped, "no longer needed when nodemedic looked again", time.Time{}
			c.Actions[i] = a
		}
	}
	return c
}

func absorb(c *result.Cluster, pass result.Cluster) {
	c.Findings = withFindings(c.Findings, pass.Findings...)
	if len(pass.Groups)+len(pass.Unchecked) > 0 {
		c.Groups, c.Unchecked = pass.Groups, pass.Unchecked
	}
	c.ClusterRead = cmp.Or(pass.ClusterRead, c.ClusterRead)
	for _, code := range pass.Passed {
		c.Passed = put(c.Passed, code, func(other finding.Code) bool { return other == code })
	}
	for _, action := range pass.Actions {
		// A write that was made stays in the report, whatever comes after it.
		c.Actions = put(c.Actions, action, func(a result.Action) bool { return sameAs(action)(a) && a.Status != result.Applied })
	}
}

func sameAs(a result.Action) func(result.Action) bool {
	return func(b result.Action) bool { return a.Kind == b.Kind && a.PrincipalARN == b.PrincipalARN }
}

// put replaces the first item that matches, or else appends.
func put[T any](items []T, item T, matches func(T) bool) []T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		items[i] = item
		return items
	}
	return append(items, item)
}

func indexOf(findings []finding.Finding, f finding.Finding) int {
	return slices.IndexFunc(findings, f.SameAs)
}

// withFindings adds those that are new. One that is known gains only who caused it, and a graver severity.
func withFindings(findings []finding.Finding, more ...finding.Finding) []finding.Finding {
	for _, f := range more {
		switch i := indexOf(findings, f); {
		case i < 0:
			findings = append(findings, f)
		case f.Severity.Rank() < findings[i].Severity.Rank():
			findings[i] = f
		default:
			findings[i].ChangedBy = cmp.Or(findings[i].ChangedBy, f.ChangedBy)
		}
	}
	return findings
}
