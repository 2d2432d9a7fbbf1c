package render

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Without --details, one incident fits a screen of this size. What is left out is chosen for this width whatever the
// real one is, so that a terminal and a pipe get the same facts.
const (
	screenLines   = 25
	screenColumns = 100
	// usualFrame is what follows a finding in a cluster with one group: its line, what was not checked and the verdict.
	usualFrame = 7
	// longestList is how many lines of evidence are shown at most.
	longestList = 5
)

// What --details adds, as the line that says so names it.
const (
	moreEvidence  = "more evidence"
	moreGroups    = "every group"
	moreFindings  = "the other findings in full"
	otherFixes    = "other fixes"
	fixCommands   = "the fix's commands"
	probeCommands = "Reachability Analyzer commands"
	terraform     = "Terraform"
	importBlocks  = "import blocks"
)

// brief reports whether the printer leaves details out. A Markdown page is for keeping, so it has them all.
func (p Printer) brief() bool {
	return !p.Details && !p.Verbose && p.Format != Markdown && p.Format != JSON
}

// height is how many lines of the screen a drawing takes.
func height(draw func(*terminal)) int {
	t := &terminal{out: new(bytes.Buffer), width: screenColumns, brief: true}
	draw(t)
	lines := 0
	for line := range strings.Lines(t.out.String()) {
		lines += 1 + max(0, columns(strings.TrimSuffix(line, "\n"))-1)/screenColumns
	}
	return lines
}

func (c card) height() int { return height(func(t *terminal) { t.write(t.cardLines(c)...) }) }

// shortened is the card without its details, and cut to its room if it can be. A fix's commands go last, and all
// together: half of a fix could do harm.
func (c card) shortened() card {
	c = c.withoutDetails()
	most := cmp.Or(c.room, screenLines-usualFrame)
	for _, lines := range []int{most - c.above, most} {
		if short := c.cutTo(lines); short.height() <= lines {
			return short
		}
	}
	return c.withoutLongFix().cutTo(most)
}

func (c card) withoutDetails() card {
	c.rows, c.omitted = slices.Clone(c.rows), slices.Clone(c.omitted)
	for i := range c.rows {
		r := &c.rows[i]
		if r.detail && r.name != "" && !r.empty() {
			c.omitted = append(c.omitted, r.name)
		}
		if r.detail {
			r.lines, r.code, r.detail = r.instead, "", false
		}
		if len(r.paths) > 1 {
			c.omitted = append(c.omitted, moreEvidence)
			r.paths = r.paths[:1]
		}
	}
	for i, r := range c.rows {
		if !r.cuttable {
			continue
		}
		lines := slices.DeleteFunc(slices.Clone(r.lines), c.endsAPath)
		if len(lines) > longestList {
			lines, c.omitted = lines[:longestList], append(c.omitted, moreEvidence)
		}
		c.rows[i].lines = lines
	}
	return c
}

func (c card) endsAPath(line string) bool {
	return slices.ContainsFunc(c.rows, func(r row) bool {
		return slices.ContainsFunc(r.paths, func(path finding.Path) bool { return path.Blocked == line })
	})
}

// withoutLongFix leaves the commands out, unless they are so short that little would be won.
func (c card) withoutLongFix() card {
	const short = 3
	c.rows = slices.Clone(c.rows)
	for i, r := range c.rows {
		if r.mends && (card{rows: []row{{language: r.language, code: r.code}}}).height() > 1+short {
			count := Count(strings.Count(r.code, "\n")+1, "command")
			c.rows[i] = r.with("", "("+count+": add --details)")
			c.omitted = append(slices.Clip(c.omitted), fixCommands)
		}
	}
	return c
}

// cutTo drops what matters least until the card has at most that many lines, or nothing more can go.
func (c card) cutTo(lines int) card {
	c.rows = slices.Clone(c.rows)
	cutList := func(keep int) {
		for i := range c.rows {
			r := &c.rows[i]
			for r.cuttable && len(r.lines) > keep && c.height() > lines {
				r.lines = r.lines[:len(r.lines)-1]
				c.omitted = append(slices.Clip(c.omitted), moreEvidence)
			}
		}
	}
	cutList(3)
	for i, r := range c.rows {
		if r.spare && c.height() > lines {
			c.rows[i] = row{}
		}
	}
	cutList(1)
	if slices.ContainsFunc(c.rows, func(r row) bool { return len(r.paths) > 0 }) { // which is evidence too
		cutList(0)
	}
	return c
}

// headlineOnly is a finding that stands beside a graver one.
func (c card) headlineOnly() card {
	c.rows, c.omitted = nil, []string{moreFindings}
	return c
}

// asLead is the finding that another's fix points to: where it is, and what to do.
func (c card) asLead() card {
	c = c.withoutDetails().withoutLongFix()
	c.rows = slices.DeleteFunc(c.rows, func(r row) bool { return !r.mends && len(r.paths) == 0 })
	c.omitted = append(c.omitted, moreEvidence)
	return c
}

// fit shares the screen among a cluster's findings, below a story of that many lines. If it is too small for them all,
// those that only stand beside another are cut down first.
func (p Printer) fit(c result.Cluster, cards []card, above int) {
	frame := 1 + height(func(t *terminal) {
		t.omit(terraform) // keeps a line for what the cards will leave out
		p.drawRest(t, c, above > 0)
	})
	whole := frame - 1
	for _, card := range cards {
		whole += 1 + card.withoutDetails().height()
	}
	var main []int
	for i, f := range c.Findings {
		switch {
		case whole <= screenLines || !standsBeside(c, i):
			main = append(main, i)
			continue
		case slices.ContainsFunc(c.Remaining, func(other finding.Finding) bool { return diagnose.Leads(other, f) }):
			cards[i] = cards[i].asLead()
		default:
			cards[i] = cards[i].headlineOnly()
		}
		frame += 1 + cards[i].height()
	}
	// However much else there is, a finding gets the room for its evidence and a short fix.
	const least = 8
	smallest := func(i int) int { return 1 + cards[i].withoutDetails().cutTo(0).height() }
	for _, i := range main {
		above += smallest(i)
	}
	for _, i := range main {
		above -= smallest(i)
		cards[i].room, cards[i].above = max(screenLines-frame, least), above
		above += 1 + cards[i].shortened().height()
	}
}

// standsBeside reports whether a finding matters little while another stands: it is no error and the other is, it is
// the failed read behind the other, or the other's commands mend it too.
func standsBeside(c result.Cluster, i int) bool {
	f := c.Findings[i]
	sameFix := func(other finding.Finding) bool {
		return other.Code == f.Code && other.Fix.CLI == f.Fix.CLI && f.Fix.CLI != "" && stands(c, other)
	}
	switch {
	case f.Severity != finding.Error && c.Broken():
		return true
	case f.Code == diagnose.ReadFailed:
		return i > 0
	}
	return slices.ContainsFunc(c.Findings[:i], sameFix)
}
