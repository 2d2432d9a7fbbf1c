package diagnose

import (
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// reconcileTimeout is how long a controller may leave a NodeClass undecided.
const reconcileTimeout = 10 * time.Minute

func nodeClassCheck() *Check {
	return &Check{
		Code: nodeClassNotReady,
		Doc: "An Auto Mode NodeClass or a Karpenter EC2NodeClass is not Ready, so no node is launched from it: a selector finds nothing, " +
			"its role or instance profile is refused, or no controller runs for it. If its status has been Unknown for ten minutes, that is a warning. " +
			"It needs a cluster read (readClusters).",
		Quiet:  "It is being deleted, is still being reconciled, or waits for the entry that EKS makes when Auto Mode is switched on.",
		Remedy: "Correct what the failing condition names. Auto Mode does not read an EC2NodeClass: give it a NodeClass.",
		Needs:  []snapshot.Part{snapshot.NodeClassesPart},
		Uses:   []snapshot.Part{snapshot.GroupsPart, snapshot.NodeClaimsPart, snapshot.EntriesPart},
		HiddenBy: []finding.Code{
			noderole.EntryMissing, noderole.PolicyMissing, noderole.EntryWrongType, noderole.EntryStale, nodeRoleUnverified, nodeRoleGone, nodeRoleUntrusting,
			clusterRoleInvalid, clusterRoleCannotTag, clusterRoleLacksAuto, karpenterControllerBlocked,
		},
		Run: checkNodeClasses,
	}
}

// readyCondition is dated by the class's creation if it has none.
func readyCondition(class snapshot.NodeClass) snapshot.Condition {
	if at := slices.IndexFunc(class.Conditions, func(c snapshot.Condition) bool { return c.Type == "Ready" }); at >= 0 {
		return class.Conditions[at]
	}
	return snapshot.Condition{Since: class.CreatedAt}
}

// unmetConditions say why a class is not ready. Ready itself only sums the others up, if there are any.
func unmetConditions(class snapshot.NodeClass) []snapshot.Condition {
	unmet := slices.DeleteFunc(slices.Clone(class.Conditions), func(c snapshot.Condition) bool { return c.Status == "True" })
	if len(unmet) > 1 {
		return slices.DeleteFunc(unmet, func(c snapshot.Condition) bool { return c.Type == "Ready" })
	}
	return unmet
}

func hasFailed(class snapshot.NodeClass) bool {
	return slices.ContainsFunc(class.Conditions, func(c snapshot.Condition) bool { return c.Status == "False" })
}

// findsNothing reports whether one of a class's selectors has come back empty.
func findsNothing(class snapshot.NodeClass) bool {
	return slices.ContainsFunc(class.Conditions, func(c snapshot.Condition) bool { return c.Status == "False" && selectorOf(c) != "" })
}

// isStuck reports whether a class is not ready, and is not just being reconciled.
func (p *Pass) isStuck(class snapshot.NodeClass) bool {
	ready := readyCondition(class)
	if class.Deleting || ready.Status == "True" {
		return false
	}
	return hasFailed(class) || p.Now.Sub(ready.Since) >= reconcileTimeout
}

func checkNodeClasses(p *Pass) {
	for _, class := range p.Kube.NodeClasses {
		if !p.isStuck(class) {
			continue
		}
		if class.Kind == snapshot.AutoMode && slices.ContainsFunc(p.NodeRoles, func(r noderole.Role) bool {
			return r.Starting() && arn.SamePrincipal(r.ARN, p.NodeClassRole(class))
		}) {
			p.Lacks("NodeClass " + class.Name + ", which waits for the entry that EKS is still making")
			continue
		}
		kind, resource := "EC2NodeClass", "ec2nodeclasses.karpenter.k8s.aws/"+class.Name
		if class.Kind == snapshot.AutoMode {
			kind, resource = "NodeClass", "nodeclasses.eks.amazonaws.com/"+class.Name
		}
		// Karpenter writes a status on its first look at a class.
		if class.Kind == snapshot.Karpenter && len(class.Conditions) == 0 {
			p.raiseUnserved(class, resource)
			continue
		}
		failing := unmetConditions(class)
		draft := p.Raise(resource, kind+" "+class.Name+" is not ready, so no node is launched from it").
			Fix(p.kubectl(finding.Advise(nodeClassAdvice(failing)), "describe", resource))
		if !hasFailed(class) {
			draft.Is(likely).Stops(progress.Running).Saw("its status has been Unknown since " + readyCondition(class).Since.Format(time.RFC3339))
		}
		for _, condition := range failing {
			draft.Saw(sayCondition(condition))
		}
		if at := slices.IndexFunc(p.Kube.NodeClaims, func(c snapshot.NodeClaim) bool {
			return c.Kind == class.Kind && c.NodeClass == class.Name && len(c.Conditions) > 0
		}); at >= 0 {
			draft.Saw("NodeClaim " + p.Kube.NodeClaims[at].Name + " waits: " + sayCondition(p.Kube.NodeClaims[at].Conditions[0]))
		}
		// A fault of the role does not explain a selector that finds nothing, so it must not hide one.
		if !findsNothing(class) {
			draft.Affects(p.groupsOfClass(class)...)
		}
	}
}

func (p *Pass) groupsOfClass(class snapshot.NodeClass) []string {
	var names []string
	for _, group := range p.Groups {
		own, seen := p.EC2NodeClassOf(group)
		ofAnother := seen && own.Name != class.Name
		if group.Kind == class.Kind && !ofAnother && arn.SamePrincipal(group.RoleARN, p.NodeClassRole(class)) {
			names = append(names, group.Name)
		}
	}
	return names
}

func (p *Pass) raiseUnserved(class snapshot.NodeClass, resource string) {
	draft := p.Raise(resource, "no controller serves EC2NodeClass "+class.Name+", so no node is launched from it").
		Saw("it has had no status since it was made at " + class.CreatedAt.Format(time.RFC3339)).Affects(p.groupsOfClass(class)...)
	if p.LacksKarpenter() {
		advice := "Auto Mode's controller reads only a NodeClass of eks.amazonaws.com: write this class as one, and name that in the NodePool's " +
			"nodeClassRef. If you do mean to run Karpenter beside Auto Mode, install it, with a node role of its own"
		draft.Saw("the cluster runs Auto Mode, and shows no sign of Karpenter").Fix(p.kubectl(finding.Advise(advice), "get", "nodepools"))
		return
	}
	// A controller that has no node to run on only follows from whatever keeps those nodes out.
	if slices.ContainsFunc(p.Groups, func(g snapshot.Group) bool { return g.Kind != snapshot.Karpenter && p.symptomOf(g.Name) != nil }) {
		draft.Is(likely).Stops(progress.Running)
	}
	advice := "install Karpenter's controller, or find out why it does not run: it needs a node that it does not launch itself, and credentials"
	draft.Fix(p.kubectl(finding.Advise(advice), "get", "pods", "--all-namespaces", "--selector", "app.kubernetes.io/name=karpenter"))
}

func sayCondition(c snapshot.Condition) string {
	return strings.Join(slices.DeleteFunc([]string{c.Type + " is " + c.Status, c.Reason, c.Message}, func(s string) bool { return s == "" }), ": ")
}

// selectorOf names the field behind a condition, if that is a selector.
func selectorOf(c snapshot.Condition) string {
	switch c.Type {
	case "SubnetsReady":
		return "subnetSelectorTerms"
	case "SecurityGroupsReady":
		return "securityGroupSelectorTerms"
	case "AMIsReady":
		return "amiSelectorTerms"
	}
	return ""
}

func nodeClassAdvice(failing []snapshot.Condition) string {
	for _, c := range failing {
		switch {
		case c.Status != "False":
		case selectorOf(c) != "":
			return "correct spec." + selectorOf(c) + ", or tag the resources that it should find"
		case strings.Contains(c.Message, "detect the cluster CIDR"):
			return "allow eks:DescribeCluster on this cluster to the role of Karpenter's controller, and see that the controller can reach EKS's API"
		case strings.HasSuffix(c.Reason, "AuthCheckFailed"):
			return "allow ec2:" + strings.TrimSuffix(c.Reason, "AuthCheckFailed") + " to the role of Karpenter's controller, as the policy that Karpenter publishes does"
		case c.Type == "InstanceProfileReady":
			return "check that spec.role or spec.instanceProfile exists, and that the controller may pass the role"
		default:
			return "correct what the condition " + c.Type + " names"
		}
	}
	return "check that its controller runs, and read its events"
}
