package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/result"
)

const notRead = "not read"

// trouble is a row of the table that ends a report on many clusters.
type trouble struct{ profile, cluster, region, state, what string }

// Fleet is Clusters for --all. It ends in a table of the clusters that need someone, and of what could not be read.
func (p Printer) Fleet(d Document, profiles bool) error {
	return p.show(d.filled(), func(s surface) {
		for _, clusters := range byProfile(d.Clusters, func(c result.Cluster) string { return c.Profile }) {
			if profiles {
				s.heading(accountTitle(clusters[0].Profile, clusters[0].Account))
			}
			p.drawClusters(s, clusters)
		}
		if !profiles && len(d.Clusters) < 2 && len(d.Errors) == 0 {
			return
		}
		closing := fleetVerdict(d.Clusters)
		if len(d.Errors) > 0 {
			closing += "; the list is incomplete"
		}
		s.heading(closing)
		p.drawTroubles(s, append(clusterTroubles(d.Clusters), unreadTroubles(d.Errors)...), profiles)
	})
}

func accountTitle(profile, account string) string {
	return "profile " + profile + ", account " + account
}

// byProfile cuts a list wherever the profile changes.
func byProfile[T any](items []T, profileOf func(T) string) (runs [][]T) {
	for i, item := range items {
		if i == 0 || profileOf(item) != profileOf(items[i-1]) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], item)
	}
	return runs
}

// clusterTroubles has the gravest first.
func clusterTroubles(clusters []result.Cluster) []trouble {
	order := []string{string(finding.Error), string(progress.Failing), string(finding.Warning), string(finding.Unknown)}
	var troubles []trouble
	for _, c := range clusters {
		t := trouble{profile: c.Profile, cluster: c.Name, region: c.Region}
		open := slices.DeleteFunc(slices.Clone(c.Remaining), func(f finding.Finding) bool { return f.Severity == finding.Info })
		slices.SortStableFunc(open, func(a, b finding.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
		switch failing := c.GroupsThatAre(progress.Failing); {
		case len(failing) > 0 && !c.Broken():
			t.state, t.what = string(progress.Failing), "nodes of "+List(failing, "and")+" do not join"
		case len(open) > 1:
			t.state, t.what = string(open[0].Severity), fmt.Sprintf("%s and %d more", open[0].Code, len(open)-1)
		case len(open) == 1:
			t.state, t.what = string(open[0].Severity), string(open[0].Code)
		default:
			continue
		}
		troubles = append(troubles, t)
	}
	slices.SortStableFunc(troubles, func(a, b trouble) int { return slices.Index(order, a.state) - slices.Index(order, b.state) })
	return troubles
}

// unreadTroubles keeps each failure's first clause. The advice that follows it is on stderr.
func unreadTroubles(failures []Failure) []trouble {
	var troubles []trouble
	for _, f := range failures {
		cause, _, _ := strings.Cut(f.Message, "; ")
		troubles = append(troubles, trouble{f.Profile, f.Cluster, f.Region, notRead, cause})
	}
	return troubles
}

func (p Printer) drawTroubles(s surface, troubles []trouble, profiles bool) {
	if len(troubles) == 0 {
		return
	}
	first := 1
	if profiles {
		first = 0
	}
	var rows [][]string
	for _, t := range troubles {
		rows = append(rows, []string{t.profile, orDash(t.cluster), orDash(t.region), t.state, t.what}[first:])
	}
	p.drawTitled(s, []string{"profile", "cluster", "region", "state", "why"}[first:], rows)
}

func orDash(cell string) string {
	if cell == "" {
		return "-"
	}
	return cell
}

// drawTitled is a table whose header shows in a terminal too.
func (p Printer) drawTitled(s surface, header []string, rows [][]string) {
	if p.Format != Markdown {
		titles := make([]string, len(header))
		for i, title := range header {
			titles[i] = strings.ToUpper(title)
		}
		rows = append([][]string{titles}, rows...)
	}
	s.table(header, rows)
}
