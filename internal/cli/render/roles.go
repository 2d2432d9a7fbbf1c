package render

import (
	"cmp"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Roles shows each node role, whether it would be restored, and on what evidence.
func (p Printer) Roles(d Document) error {
	return p.show(d.filled(), func(s surface) {
		for _, c := range d.Clusters {
			s.heading(title(c) + ": " + Count(len(c.Roles), "node role"))
			for _, role := range c.Roles {
				s.card(roleCard(role))
			}
			// Only entries were read, so it must not be taken for a clean bill.
			switch lacking := rolesWithoutEntry(c); {
			case c.Broken():
				_, verdict := verdict(c)
				s.line(wary, verdict+"; nodemedic diagnose has the details")
			case lacking > 0:
				s.line(wary, title(c)+": "+Count(lacking, "role")+" in use without an entry; nodemedic diagnose says whether nodes join")
			case len(c.Remaining) > 0:
				s.line(wary, title(c)+": "+Count(len(c.Remaining), "finding")+"; nodemedic diagnose has the details")
			}
		}
	})
}

func rolesWithoutEntry(c result.Cluster) (n int) {
	for _, role := range c.Roles {
		if role.Entry == "none" && len(role.Groups) > 0 {
			n++
		}
	}
	return n
}

func roleCard(r result.Role) card {
	needs := string(r.Needs)
	if r.NeedsPolicy {
		needs += " with " + arn.AutoNodePolicyName
	}
	source := map[string]string{
		"eks":     "the EKS API, which names it",
		"setting": "the nodeRoles setting",
		"person":  "repair --role",
		"memory":  "an access entry that nodemedic has seen it hold",
		"creator": "who created it, and when (discoverNodeRoles)",
		"":        "nothing that shows it to be meant for this cluster's nodes",
	}[r.VouchedBy]
	c := card{tone: good, tag: arn.Name(r.ARN), title: "would be restored", rows: []row{
		text("role", r.ARN), text("used by", List(r.Groups, "and")), text("entry", r.Entry), text("needs", needs),
		text("known by", cmp.Or(source, r.VouchedBy)), ruleRow(r.Guard), text("evidence", r.Evidence...),
	}}
	if !r.Restorable {
		c.tone, c.title = wary, "would not be restored"
	}
	return c
}
