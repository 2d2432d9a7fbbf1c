package diagnose

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// This file is about Auto Mode without built-in node pools, whose role only a NodeClass names.

var autoNeed = noderole.Need{Type: snapshot.EC2, Policy: true}

// Offer is a role that `repair --role` would take, and what speaks for it.
type Offer struct {
	RoleARN  string
	Evidence []string
}

func (d *Draft) offer(r noderole.Role) {
	if r.Nameable() {
		d.offers = append(d.offers, Offer{r.ARN, slices.Clone(d.finding.Evidence)})
	}
}

func (p *Pass) repairCommand(roleARN string) string {
	words := []string{"nodemedic", "repair", p.Name, "--region", p.Region, "--role", arn.Name(roleARN)}
	// Until Karpenter has launched a node, only its class tells the entry's type.
	if slices.ContainsFunc(p.Kube.NodeClasses, func(c snapshot.NodeClass) bool {
		return c.Kind == snapshot.Karpenter && arn.SamePrincipal(p.NodeClassRole(c), roleARN)
	}) {
		words = append(words, "--read-cluster")
	}
	return "`" + quote.Shell(words...) + "`"
}

// lacksAutoEntry reports whether Auto Mode is on, and no role is known to be set up or meant for it.
func (p *Pass) lacksAutoEntry() bool {
	hasEC2Entry := slices.ContainsFunc(p.allRoles, func(r noderole.Role) bool {
		staleEC2 := r.Entry.Type == snapshot.EC2 && r.Fault() == noderole.EntryStale
		return p.idleEC2(r) || staleEC2
	})
	allRead := p.Whole(snapshot.EntriesPart) && p.Whole(snapshot.DeclaredPart)
	return p.Cluster.AutoMode && allRead && !hasEC2Entry && !p.hasAutoRole()
}

func (p *Pass) isNewCluster() bool { return p.Now.Sub(p.Cluster.CreatedAt) < timing.NewClusterTimeout }

// hasOtherNodes reports whether the cluster can get a node without Auto Mode, or a failed read may hide that.
func (p *Pass) hasOtherNodes() bool {
	for _, part := range []snapshot.Part{snapshot.NodegroupsPart, snapshot.FargatePart, snapshot.InstancesPart, snapshot.ScalingGroupsPart} {
		if !p.Whole(part) {
			return true
		}
	}
	return p.HasExternalNodes || slices.ContainsFunc(p.Groups, func(g snapshot.Group) bool {
		// An EC2NodeClass launches nothing until Karpenter has a node to run on.
		idleKarpenter := g.Kind == snapshot.Karpenter && len(g.Instances) == 0
		return g.Kind != snapshot.AutoMode && !idleKarpenter && !g.Status.Leaving() && g.Status != snapshot.Requested
	})
}

// weighAutoFault says whether anything waits for the nodes that Auto Mode cannot launch.
func (p *Pass) weighAutoFault(d *Draft) {
	waiting := slices.IndexFunc(p.Kube.NodeClasses, func(c snapshot.NodeClass) bool { return c.Kind == snapshot.AutoMode && !c.Deleting })
	switch {
	case waiting >= 0:
		d.Saw("NodeClass " + p.Kube.NodeClasses[waiting].Name + " waits for a role with access")
	case p.hasOtherNodes():
		d.Is(harmless)
	case p.isNewCluster():
		d.Is(harmless).Saw("the cluster is so new that whoever created it may still be setting it up")
	default:
		d.Saw("the cluster has no other way to get a node")
	}
}

// waitingNodeClasses quotes what the NodeClasses that name a role say of it.
func (p *Pass) waitingNodeClasses(r noderole.Role) []string {
	var lines []string
	for _, class := range p.Kube.NodeClasses {
		if class.Kind != snapshot.AutoMode || class.Deleting || !arn.SamePrincipal(p.NodeClassRole(class), r.ARN) {
			continue
		}
		line := "NodeClass " + class.Name + " names it"
		for _, condition := range class.Conditions {
			if condition.Type == "InstanceProfileReady" && condition.Status == "False" {
				line += ", and its " + sayCondition(condition)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// mistypedCandidate is the likeliest role for Auto Mode, if it was given an entry of another type. Beside other nodes
// that takes a sign of Auto Mode, since Karpenter's role is idle too until it launches one.
func (p *Pass) mistypedCandidate() (noderole.Candidate, bool) {
	c, found := noderole.Likeliest(noderole.Candidates(p.Snapshot, p.allRoles))
	if !found || !p.lacksAutoEntry() || c.Entry.Missing || c.Entry.Type == snapshot.EC2 {
		return c, false
	}
	return c, c.ForAutoMode || !p.hasOtherNodes()
}

func describeCandidate(c noderole.Candidate) string {
	return arn.Name(c.ARN) + " could be the role: " + strings.Join(c.Reasons, "; ")
}

func checkUndeclared(p *Pass) {
	if _, mistyped := p.mistypedCandidate(); mistyped || !p.lacksAutoEntry() {
		return
	}
	candidates := noderole.Candidates(p.Snapshot, p.allRoles)
	grantable := slices.DeleteFunc(slices.Clone(candidates), func(c noderole.Candidate) bool { return !c.Entry.Missing })
	summary := "Auto Mode has no built-in node pools, and no role has the entry that its nodes need"
	fix := finding.Advise("run `nodemedic repair` with --role and the role that your NodeClass names")
	best, clear := noderole.Likeliest(grantable)
	switch {
	case clear && best.Tied && !best.ForOtherNodes:
		summary = "Auto Mode has no built-in node pools, and its likely node role " + arn.Name(best.ARN) + " has no access entry"
		advice := "if your NodeClass names that role, run " + p.repairCommand(best.ARN)
		fix = p.grant(finding.Advise("give it access yourself"), best.ARN, autoNeed).After(advice)
	case len(grantable) > 0:
		fix.Advice += ", such as " + p.repairCommand(grantable[0].ARN)
	case p.Whole(snapshot.CandidatesPart):
		fix.Advice = "create a role that EC2 can assume, with " + snapshot.MinimalNodePolicy + " and AmazonEC2ContainerRegistryPullOnly; " +
			"name it in your NodeClass, and run `nodemedic repair` with --role"
	}
	draft := p.Raise(p.Cluster.ARN, summary).Saw("computeConfig names no node role, so EKS makes no EC2 access entry").Fix(fix)
	for _, c := range candidates {
		draft.Saw(describeCandidate(c))
	}
	for _, c := range grantable {
		draft.offers = append(draft.offers, Offer{c.ARN, c.Reasons})
	}
	if len(candidates) == 0 && p.Whole(snapshot.CandidatesPart) {
		draft.Saw("no unused role was found that only machines can assume and that has one of AWS's node policies")
	}
	for _, declared := range p.Declared {
		if why := noderole.Objection(p.Snapshot, declared); why != "" {
			draft.Saw(why)
		}
	}
	p.weighAutoFault(draft.Saw(noderole.Undiscovered(p.Snapshot, p.allRoles)...))
}
