package render

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Forecast shows what a plan does to each cluster.
func (p Printer) Forecast(d Document, account string) error {
	return p.show(d.filled(), func(s surface) {
		for _, c := range d.Clusters {
			p.drawForecast(s, c)
		}
		switch {
		case len(d.Errors) > 0 && p.Format == Markdown: // whoever reads the page does not see stderr
			for _, failure := range d.Errors {
				s.line(bad, "not checked: "+strings.TrimLeft(failure.Cluster+" "+failure.Region+": "+failure.Message, " :"))
			}
		case len(d.Clusters)+len(d.Errors) == 0:
			s.line(good, "the plan changes nothing that an EKS cluster of account "+account+" depends on")
		}
	})
}

func (p Printer) drawForecast(s surface, c result.Cluster) {
	if p.Format == Markdown {
		s.heading(title(c))
	}
	var unknown []finding.Finding
	for _, f := range c.Findings {
		if f.Code == finding.UnknownUntilApply && !p.Verbose {
			unknown = append(unknown, f)
		} else {
			s.card(findingCard(c, f))
		}
	}
	apart := func(tone tone, label string, findings []finding.Finding) {
		for _, f := range findings {
			if f.Severity.Rank() <= finding.Warning.Rank() || p.Verbose {
				s.line(tone, label+": "+string(f.Severity)+"["+string(f.Code)+"]: "+f.Summary)
			}
		}
	}
	apart(good, "mended by the plan", c.Mended)
	apart(wary, "there already", c.Existing)
	for _, f := range unknown {
		s.line(wary, f.Summary)
	}
	if len(unknown) == 0 {
		p.drawUnchecked(s, c)
	}
	s.nameOmitted()
	s.line(forecastVerdict(c))
}

func forecastVerdict(c result.Cluster) (tone, string) {
	if c.Note != "" {
		return plain, title(c) + ": " + c.Note
	}
	count := func(findings []finding.Finding, severity finding.Severity) int {
		return len(slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return f.Severity != severity }))
	}
	tone, line := good, "the plan causes no error"
	switch errors := count(c.Findings, finding.Error); {
	case errors > 0:
		tone, line = bad, "the plan causes "+Count(errors, "error")
	case count(c.Findings, finding.Unknown) > 0:
		tone, line = wary, line+" in what could be checked"
	}
	if n := count(c.Findings, finding.Warning); n > 0 {
		line += ", " + Count(n, "warning")
	}
	if n := count(c.Existing, finding.Error); n > 0 {
		line += "; the cluster has " + Count(n, "error") + " already"
		if tone == good {
			tone = wary
		}
	}
	return tone, title(c) + ": " + line
}
