package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/result"
)

const notSeen = "not seen"

// drawGroups gives each group one line. Below an error, brief text sums up all but a few.
func (p Printer) drawGroups(s surface, c result.Cluster) {
	var rows [][]string
	shown, others := c.Groups, ""
	if p.brief() && c.Broken() {
		shown, others = groupsThatMatter(c)
	}
	for _, g := range shown {
		rows = append(rows, []string{g.Name, verdictWord(g.Verdict), howFar(g) + outlook(c, g)})
	}
	if len(rows) == 0 {
		return
	}
	if others != "" {
		rows = append(rows, []string{fmt.Sprintf("%d more", len(c.Groups)-len(shown)), "", others})
		s.omit(moreGroups)
	}
	if p.Format != Markdown { // which has a heading for each cluster, and a header for each table
		s.heading("groups of " + title(c))
	}
	s.table([]string{"group", "nodes", "progress"}, rows)
}

// outlook keeps "joining" from contradicting an error that came after the group's last node.
func outlook(c result.Cluster, g result.Group) string {
	keptOut := slices.ContainsFunc(c.Remaining, func(f finding.Finding) bool {
		return f.Severity == finding.Error && slices.Contains(f.Affects, g.Name)
	})
	if g.Verdict == progress.Joining && keptOut {
		return " so far; new nodes will meet the error above"
	}
	return ""
}

func verdictWord(verdict progress.Verdict) string {
	if verdict == progress.Unseen {
		return notSeen
	}
	return string(verdict)
}

// groupsThatMatter picks the failing groups first, then those that a finding affects, and counts the others.
func groupsThatMatter(c result.Cluster) (shown []result.Group, others string) {
	const few = 4
	if len(c.Groups) <= few {
		return c.Groups, ""
	}
	rank := func(g result.Group) int {
		switch {
		case g.Verdict == progress.Failing:
			return 0
		case slices.ContainsFunc(c.Remaining, func(f finding.Finding) bool { return slices.Contains(f.Affects, g.Name) }):
			return 1
		}
		return 2
	}
	sorted := slices.SortedStableFunc(slices.Values(c.Groups), func(a, b result.Group) int { return rank(a) - rank(b) })
	count := map[string]int{}
	for _, g := range sorted[few-1:] {
		count[verdictWord(g.Verdict)]++
	}
	var counts []string
	for _, word := range slices.Sorted(maps.Keys(count)) {
		counts = append(counts, fmt.Sprintf("%d %s", count[word], word))
	}
	return sorted[:few-1], strings.Join(counts, ", ")
}

func howFar(g result.Group) string {
	switch {
	case g.Symptom != nil && g.Chain() != "":
		return g.Chain()
	case g.Symptom != nil:
		return g.Symptom.Summary
	case g.Bystander:
		return "its instances have the cluster's tag, but nothing shows that they are meant to be nodes"
	case len(g.Instances) == 0 && len(g.Stages) > 0:
		return fmt.Sprintf("%d asked for, and none seen running", g.Stages[0].Count)
	case len(g.Instances) == 0:
		return "no instances"
	}
	at := map[progress.Stage]int{}
	for _, instance := range g.Instances {
		at[instance.Stage]++
	}
	var counts []string
	for _, stage := range slices.Backward(progress.Stages()) {
		switch {
		case at[stage] == 0:
		case stage == progress.AskedFor: // EC2 has the instance, and it is pending
			counts = append(counts, fmt.Sprintf("%d starting", at[stage]))
		default:
			counts = append(counts, fmt.Sprintf("%d %s", at[stage], stage))
		}
	}
	line := strings.Join(counts, ", ")
	if g.Verdict == progress.Unseen && at[progress.Registered]+at[progress.Ready] == 0 {
		line += ", with no sign of whether they join"
	}
	return line
}

// drawUnchecked names what could not be seen and, if verbose, the checks that lacked it.
func (p Printer) drawUnchecked(s surface, c result.Cluster) {
	var lacks []string
	codes := map[string][]string{}
	for _, u := range c.Unchecked {
		for _, lack := range u.Lacks {
			if codes[lack] == nil {
				lacks = append(lacks, lack)
			}
			codes[lack] = append(codes[lack], string(u.Code))
		}
	}
	if len(lacks) == 0 {
		return
	}
	if !p.Verbose {
		s.line(wary, "not checked: "+strings.Join(lacks, ", "))
		return
	}
	for _, lack := range lacks {
		s.line(wary, "not checked: "+lack+", which "+List(codes[lack], "and")+" would need")
	}
}
