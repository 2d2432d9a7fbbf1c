package diagnose

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func cniMissingCheck() *Check {
	return &Check{
		Code: cniAddonMissing,
		Doc: "The cluster has no CNI, as after creation with bootstrapSelfManagedAddons off, so nodes register and never turn Ready. " +
			"Without a cluster read (readClusters) this is inferred from a group that reports unhealthy nodes while there is no vpc-cni add-on. " +
			"With a cluster read it is seen directly, and is a warning until a node or a group fails.",
		Quiet:  "All nodes are Auto Mode's or Fargate's, other nodes are healthy, or, without a cluster read, no group has failed: a self-managed CNI looks like none.",
		Remedy: "Install the vpc-cni add-on or another CNI, before the first node group. In terraform-aws-modules/eks, set the add-on's before_compute.",
		Needs:  []snapshot.Part{snapshot.GroupsPart},
		Uses:   []snapshot.Part{snapshot.CNIAddonPart, snapshot.CniPart, snapshot.KubeNodesPart},
		// Each of these also leaves nodes unhealthy, with a CNI that cannot start.
		HiddenBy: []finding.Code{
			cniPermissionsMissing, cniIPv6PermissionsMissing, cniRoleUnusable, nodeRoleCannotPullImages, nodeRoleLacksWorkerPermissions, permissionBlocked,
			noEgressRoute, routeBlackholed, transitPathBlocked, natGatewayNotPublic, publicSubnetWithoutPublicIP, vpcEndpointMissing, vpcEndpointBlocked,
			securityGroupBlocksEgress, networkACLBlocks, subnetOutOfAddresses,
		},
		Changes: []string{"DeleteAddon"},
		Run:     checkCniMissing,
	}
}

// cniUsers are the groups that need a CNI's DaemonSet. Auto Mode and Windows nodes bring their own plugin.
func (p *Pass) cniUsers() []snapshot.Group {
	return slices.DeleteFunc(p.LiveGroups(), func(g snapshot.Group) bool { return g.Kind == snapshot.AutoMode || g.OS == snapshot.Windows })
}

func checkCniMissing(p *Pass) {
	groups := slices.DeleteFunc(p.cniUsers(), func(g snapshot.Group) bool { return g.Status == snapshot.Requested })
	if p.Has(snapshot.CniPart) {
		checkSeenCni(p, groups)
		return
	}
	if !p.Has(snapshot.CNIAddonPart) || !p.Health.CNI.Missing {
		return
	}
	// A managed group turns active only once its nodes are Ready, which takes a CNI.
	if slices.ContainsFunc(groups, func(g snapshot.Group) bool {
		hasNodes := len(g.Instances) > 0 || g.Desired > 0
		return hasNodes && g.Kind == snapshot.Managed && g.Status == snapshot.Active && len(g.Issues) == 0
	}) {
		return
	}
	for _, group := range groups {
		p.Lacks(partInWords(snapshot.CniPart), group.Name)
		if said := unhealthyNodesIssue(group); said != "" {
			p.raiseNoCni("nodes join and stay unhealthy, and the cluster has no vpc-cni add-on").Affects(group.Name).
				Saw(said, "the cluster was not read, so a self-managed CNI that fails would look the same")
		}
	}
}

func checkSeenCni(p *Pass, groups []snapshot.Group) {
	// The add-on's DaemonSet may be yet to come.
	if len(p.Kube.Cni.DaemonSets) > 0 || p.Health.CNI.Status == snapshot.Creating {
		return
	}
	nodes := map[string]snapshot.KubeNode{}
	for _, node := range p.Kube.Nodes {
		nodes[node.InstanceID] = node
	}
	harm := map[string]string{}
	for _, group := range groups {
		harm[group.Name] = unhealthyNodesIssue(group)
		if isNew := group.Desired > 0 && len(group.Instances) == 0; p.Supposed && isNew && group.Kind == snapshot.Managed {
			harm[group.Name] = "EKS fails a new node group whose nodes do not turn Ready"
		}
		for _, instance := range group.Instances {
			switch node := nodes[instance.ID]; {
			case node.Ready: // so there is a CNI, if not as a DaemonSet
				return
			case node.NoNetwork:
				harm[group.Name] = "node " + node.Name + " reports NetworkPluginNotReady"
			}
		}
	}
	for _, group := range groups {
		lacksNodes := group.Desired != 0 && p.Has(snapshot.KubeNodesPart)
		if harm[group.Name] == "" && !lacksNodes {
			continue
		}
		draft := p.raiseNoCni("the cluster has no CNI, so its nodes cannot turn Ready").Affects(group.Name).Saw("no DaemonSet installs a CNI")
		if harm[group.Name] == "" {
			draft.Is(likely).Stops(progress.Ready)
		} else {
			draft.Saw(harm[group.Name])
		}
	}
}

// unhealthyNodesIssue is a group's report of nodes that registered and did not turn Ready, or "".
func unhealthyNodesIssue(group snapshot.Group) string {
	for _, issue := range group.Issues {
		if issue.Code == "NodeCreationFailure" && strings.Contains(strings.ToLower(issue.Message), "unhealthy nodes") {
			return group.Name + " reports: " + issue.Message
		}
	}
	return ""
}

func (p *Pass) raiseNoCni(summary string) *Draft {
	addon := []string{"--cluster-name", p.Name, "--addon-name", "vpc-cni", "--resolve-conflicts", "OVERWRITE"}
	draft := p.Raise(p.Cluster.ARN, summary).Involves(p.Name)
	if p.NoDefaultAddons {
		draft.Saw("the cluster was created with bootstrapSelfManagedAddons off")
	}
	if p.Health.CNI.ARN != "" {
		return draft.Saw("EKS has the vpc-cni add-on, and its DaemonSet aws-node is gone").
			Fix(finding.Advise("have EKS install the add-on again").Run(p.aws("eks", "update-addon", addon...)...))
	}
	const advice = "install the VPC CNI, unless you mean to run another; a group that has failed must then be created again"
	return draft.Fix(p.installAddon(advice, "vpc-cni", "--resolve-conflicts", "OVERWRITE"))
}
