package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/trust"
)

const controllerName = "Karpenter's controller"

// controllerSources are the parts that say which role Karpenter's controller uses.
func controllerSources() []snapshot.Part {
	return []snapshot.Part{snapshot.KarpenterAssociationPart, snapshot.KarpenterPart, snapshot.NodeClassesPart}
}

func karpenterCheck() *Check {
	return &Check{
		Code: karpenterControllerBlocked,
		Doc: "Karpenter's controller cannot assume its role, or the role lacks an action that a launch needs, so no node is launched. " +
			"nodemedic finds the role from a Pod Identity association or, with a cluster read (readClusters), from the karpenter service account. " +
			"A refused action is a warning until an EC2NodeClass is not ready or launches fail.",
		Quiet:  "nodemedic cannot find the controller's role, or the refusal depends on conditions or a service control policy.",
		Remedy: "Give the role the policy that Karpenter publishes for your version, which is limited to this cluster's resources.",
		Needs:  []snapshot.Part{snapshot.GroupsPart},
		Uses: append(controllerSources(),
			snapshot.KarpenterPermissionsPart, snapshot.WorkloadRolesPart, snapshot.AddonsPart, snapshot.CniPart, snapshot.RolesPart),
		Changes: append(policyChanges(), "UpdateAssumeRolePolicy", "PutRolePermissionsBoundary"),
		Run:     checkKarpenter,
	}
}

func checkKarpenter(p *Pass) {
	controller, groups := p.Controller(), p.namesOfKind(snapshot.Karpenter)
	if len(groups) == 0 {
		return
	}
	if controller.RoleARN == "" {
		for _, name := range groups {
			if g := p.group(name); len(g.Instances)+len(g.Ended) == 0 { // an instance shows that it can launch
				p.Lacks("which role "+controllerName+" uses", name)
			}
		}
		return
	}
	if draft := p.raiseUnassumable(controllerName, controller); draft != nil {
		draft.Affects(groups...).Stops(progress.Running)
		// Its name alone made an association the controller's, and it may be left over.
		if draft.kind == certain && !p.anyClassWaits() {
			draft.Is(excusable)
		}
		return
	}
	// Auto Mode's nodes have an agent built in, and a controller that finds subnets has credentials.
	works := slices.ContainsFunc(p.Kube.NodeClasses, func(c snapshot.NodeClass) bool { return c.Kind == snapshot.Karpenter && c.Meets("SubnetsReady") })
	if controller.ByPodIdentity && !p.Cluster.AutoMode && !works {
		if draft := p.raiseNoAgent(controllerName, controller); draft != nil {
			draft.Affects(groups...).Stops(progress.Running)
		}
	}
	for _, g := range p.LiveGroups() {
		for _, duty := range p.ControllerDuties(g) {
			if duty.Job == snapshot.PassNodeRole && p.isMisnamed(g.RoleARN) {
				continue
			}
			for _, d := range p.denialsOf(duty) {
				p.raiseControllerDenial(g, d)
			}
		}
	}
}

func (p *Pass) anyClassWaits() bool {
	return slices.ContainsFunc(p.Kube.NodeClasses, func(c snapshot.NodeClass) bool { return c.Kind == snapshot.Karpenter && p.isStuck(c) })
}

func (p *Pass) raiseControllerDenial(g snapshot.Group, d denial) {
	if !d.obstacle.isSure() {
		p.Lacks("whether conditions or a service control policy keep "+controllerName+" from launching nodes", g.Name)
		return
	}
	summary := "the role " + arn.Name(d.RoleARN) + " of " + controllerName + " cannot " + string(d.Job)
	if d.obstacle != notGranted {
		summary += ": " + d.blocker()
	}
	draft := p.Raise(d.RoleARN, summary).Affects(g.Name).Stops(progress.Running).Saw(p.Controller().Source + " names the role")
	if d.obstacle == notGranted {
		draft.Saw(d.ungranted()).Fix(p.allowController(g, d))
	} else {
		p.describeBlock(draft, d)
	}
	class, seen := p.EC2NodeClassOf(g)
	// The resources of these calls are made up, and a policy may well name the real ones.
	guessed := d.obstacle == notGranted && (d.Job == snapshot.LaunchInstances || d.Job == snapshot.MakeProfile)
	switch {
	case seen && p.isStuck(class) && !findsNothing(class):
		draft.Saw("EC2NodeClass " + class.Name + " is not ready")
		for _, condition := range unmetConditions(class) {
			draft.Saw(sayCondition(condition))
		}
	case guessed:
		draft.Is(guess)
	default:
		draft.Is(likely)
	}
}

// allowController has a command only for reads, and for passing a role that already has a node's access.
func (p *Pass) allowController(g snapshot.Group, d denial) finding.Fix {
	advice := "allow " + d.actions()
	switch d.Job {
	case snapshot.FindServiceRange:
		return p.inlinePolicy(advice+" on this cluster", d.RoleARN, "karpenter-describe-"+p.Name, allowing(d.Resources[0], d.Actions...))
	case snapshot.FindCapacity:
		return p.inlinePolicy(advice, d.RoleARN, "karpenter-reads-"+p.Region, allowing("*", d.Actions...).when("aws:RequestedRegion", p.Region))
	case snapshot.PassNodeRole:
		r := p.nodeRole(g.RoleARN)
		advice = "if the nodes are meant to use " + arn.Name(g.RoleARN) + ", " + advice + " on that role alone; otherwise correct the EC2NodeClass"
		if !r.Entry.Type.IsNode() {
			return finding.Advise(advice)
		}
		return p.inlinePolicy(advice, d.RoleARN, "karpenter-pass-"+arn.Name(r.ARN),
			allowing(d.Resources[0], d.Actions...).when("iam:PassedToService", trust.ServiceIn(p.Partition, trust.EC2)))
	}
	return finding.Advise("give the role the policy that Karpenter publishes for your version and for cluster " + p.Name +
		", which allows these actions only on what carries the cluster's tags")
}
