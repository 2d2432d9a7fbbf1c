package render

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
)

// Describe says in a few words what an action writes.
func Describe(a result.Action) string {
	role := arn.Name(a.PrincipalARN)
	entry, policy := strings.TrimSpace(string(a.Type)+" access entry"), cmp.Or(arn.Name(a.PolicyARN), "the policy")
	switch a.Kind {
	case result.CreateEntry:
		return "create the " + entry + " of " + role
	case result.DeleteEntry:
		return "delete the " + entry + " of " + role
	case result.Associate:
		return "associate " + policy + " with " + role
	case result.Disassociate:
		return "disassociate " + policy + " from " + role
	}
	return string(a.Kind) + " for " + role
}

func actionHeadline(a result.Action) card {
	return card{tone: toneOf(string(a.Status)), tag: string(a.Status), code: string(a.Kind), title: Describe(a)}
}

func actionCard(a result.Action, profile string) card {
	c := actionHeadline(a)
	c.rows = []row{text("role", a.PrincipalARN), text("why", a.Reason), ruleRow(a.Guard)}
	c.rows = append(c.rows, writtenRows(profile, a)...)
	if a.Terraform != "" {
		const advice = "if Terraform manages the cluster, add this, or its next apply may conflict:"
		c.rows = append(c.rows, text("import", advice).with("hcl", a.Terraform).asDetail(importBlocks))
	}
	return c
}

// ruleRow has the name under which JSON and the manual know what held a write back. The reason says it in words.
func ruleRow(name string) row { return text("rule", name).asDetail("") }

// writtenRows say whether applied writes showed, and how to take them back.
func writtenRows(profile string, actions ...result.Action) []row {
	if actions[0].Status != result.Applied {
		return nil
	}
	verified := "no: the write was accepted, but no read has shown it yet"
	if actions[0].Verified {
		verified = "yes, read back from EKS"
	}
	var undo []string
	for _, a := range slices.Backward(actions) {
		if a.ID != "" {
			undo = append(undo, command(profile, "undo", a.ID))
		}
	}
	return []row{text("verified", verified), text("undo").with("sh", strings.Join(undo, "\n"))}
}

// drawActions gives each write a card or, in brief text, each run of writes that fared alike.
func (p Printer) drawActions(s surface, c result.Cluster) {
	for actions := c.Actions; len(actions) > 0; {
		if !p.brief() {
			s.card(actionCard(actions[0], c.Profile))
			actions = actions[1:]
			continue
		}
		n := 1
		for n < len(actions) && faredAlike(actions[0], actions[n]) {
			n++
		}
		s.card(sharedCard(c, actions[:n]))
		actions = actions[n:]
	}
}

func faredAlike(a, b result.Action) bool {
	return a.PrincipalARN == b.PrincipalARN && a.Status == b.Status && a.Guard == b.Guard && a.Verified == b.Verified
}

func sharedCard(cluster result.Cluster, actions []result.Action) card {
	c, role := actionHeadline(actions[0]), actions[0].PrincipalARN
	for _, a := range actions[1:] {
		c.also = append(c.also, actionHeadline(a))
	}
	if !slices.ContainsFunc(cluster.Findings, func(f finding.Finding) bool { return f.Resource == role }) {
		c.rows = append(c.rows, text("role", role))
	}
	var reasons, imports []string
	for _, a := range actions {
		if !slices.ContainsFunc(reasons, func(said string) bool { return strings.HasSuffix(a.Reason, said) }) && a.Reason != "" {
			reasons = append(reasons, a.Reason)
		}
		if a.Terraform != "" {
			c.omitted = []string{importBlocks}
			if hint := importHint(a, cluster.Profile); !slices.Contains(imports, hint) {
				imports = append(imports, hint)
			}
		}
	}
	c.rows = slices.Concat(c.rows, []row{text("why", reasons...)}, writtenRows(cluster.Profile, actions...), []row{text("import", imports...)})
	return c
}

var importID = regexp.MustCompile(`(?m)^  id = (".*")$`)

// importHint stands in for the import block of a write that has been made, which a second run would not print.
func importHint(a result.Action, profile string) string {
	if id := importID.FindStringSubmatch(a.Terraform); id != nil && a.ID == "" {
		return "in Terraform with the ID " + id[1]
	}
	return "in Terraform with the blocks that `" + command(profile, "history", "--details") + "` prints"
}

// command is one of nodemedic's, for the account that the profile leads to.
func command(profile string, words ...string) string {
	if profile != "" {
		words = append(words, "--profile", profile)
	}
	return "nodemedic " + quote.Shell(words...)
}
