package diagnose

import (
	"fmt"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func kubeProxyCheck() *Check {
	return &Check{
		Code: kubeProxyMissing,
		Doc: "Nodes have no network, and kube-proxy does not run on them: the cluster has none, or an admission webhook, a taint or a node selector " +
			"keeps its pods out. The VPC CNI reaches the API server by its service address, which kube-proxy sets up. " +
			"It needs a cluster read (readClusters), unless the cluster was seen to be created with bootstrapSelfManagedAddons off.",
		Quiet:  "The nodes turn Ready, another CNI runs, or CLUSTER_ENDPOINT tells the VPC CNI where the API server is.",
		Remedy: "Install the kube-proxy add-on, or let its pods in. Its DaemonSet's events say what refuses them.",
		Needs:  []snapshot.Part{snapshot.GroupsPart},
		Uses: []snapshot.Part{
			snapshot.CniPart, snapshot.KubeNodesPart, snapshot.WebhooksPart, snapshot.AddonsPart, snapshot.CNIAddonPart,
		},
		HiddenBy: []finding.Code{
			admissionWebhookBlocks, cniPermissionsMissing, cniIPv6PermissionsMissing, cniRoleUnusable, subnetOutOfAddresses, subnetInvalid,
		},
		Changes: []string{"DeleteAddon"},
		Run:     checkKubeProxy,
	}
}

func checkKubeProxy(p *Pass) {
	cni, seen := p.VpcCni()
	proxy, groups := p.Kube.Cni.KubeProxy, p.withoutNetwork()
	addon, addonRead := p.Health.Addons[snapshot.KubeProxyAddon]
	raiseAbsent := func(saw string) {
		fix := p.installAddon("install kube-proxy", snapshot.KubeProxyAddon)
		if addonRead && !addon.Missing {
			fix = finding.Advise("have EKS install the add-on again").
				Run(p.aws("eks", "update-addon", "--cluster-name", p.Name, "--addon-name", snapshot.KubeProxyAddon, "--resolve-conflicts", "OVERWRITE")...)
		}
		p.Raise(p.Cluster.ARN, "the cluster has no kube-proxy, so the VPC CNI cannot reach the API server").
			Is(suspected).Stops(progress.Ready).Affects(groups...).Involves(p.Name).Saw(saw).Fix(fix)
	}
	noAddon := !seen && addon.Missing && p.Health.CNI.ARN != ""
	switch {
	case len(groups) == 0, cni.OwnEndpoint, p.CNI().Absent:
	case noAddon && p.NoDefaultAddons:
		raiseAbsent("it was created with bootstrapSelfManagedAddons off, and has no kube-proxy add-on")
	case noAddon:
		p.Lacks("whether kube-proxy runs, as it has no add-on", groups...)
	case !seen:
	case proxy == nil:
		raiseAbsent("no DaemonSet runs kube-proxy")
	case p.keptOffNodes(*proxy):
		p.raiseKeptOut(*proxy, "kube-proxy has no pod on some nodes, so the VPC CNI cannot reach the API server from them")
	}
}

// withoutNetwork names the groups whose nodes registered and seem to wait for the CNI.
func (p *Pass) withoutNetwork() []string {
	waiting := map[string]bool{}
	for _, node := range p.Kube.Nodes {
		waiting[node.InstanceID] = node.NoNetwork
	}
	var names []string
	for _, g := range p.cniUsers() {
		if unhealthyNodesIssue(g) != "" || slices.ContainsFunc(g.Instances, func(i snapshot.Instance) bool { return waiting[i.ID] }) {
			names = append(names, g.Name)
		}
	}
	return names
}

// keptOffNodes reports whether nodes wait for the VPC CNI while a DaemonSet that it needs has fewer pods than it.
func (p *Pass) keptOffNodes(set snapshot.DaemonSet) bool {
	cni, _ := p.VpcCni()
	return set.Scheduled < cni.Scheduled && len(p.withoutNetwork()) > 0
}

// raiseKeptOut reports a DaemonSet that has no pod on the nodes without a network. New nodes are like that for a
// moment, so it counts only once they fail.
func (p *Pass) raiseKeptOut(set snapshot.DaemonSet, summary string) {
	cni, _ := p.VpcCni()
	draft := p.Raise("daemonset/"+set.Namespace+"/"+set.Name, summary).Is(suspected).Stops(progress.Ready).Affects(p.withoutNetwork()...).
		Saw(podCount(set))
	describe := func(advice string) finding.Fix {
		return p.kubectl(finding.Advise(advice), "describe", "--namespace", set.Namespace, "daemonset", set.Name)
	}
	if !set.LacksPods() {
		draft.Saw(podCount(cni)).Fix(describe("let it tolerate the nodes' taints, and check that its node selector and affinity match them"))
		return
	}
	hooks := slices.DeleteFunc(slices.Clone(p.Kube.Webhooks), func(hook snapshot.Webhook) bool { return !p.isAskedAbout(hook, set) })
	for _, hook := range hooks {
		draft.Saw("webhook " + hook.Name + " of " + hook.Resource + "/" + hook.Configuration + " applies to its pods, and can refuse them")
	}
	if len(hooks) != 1 {
		draft.Fix(describe("read in the DaemonSet's events what refuses its pods, and exempt " + set.Namespace + " from that"))
		return
	}
	advice := "if the DaemonSet's events name " + hooks[0].Name + ", exempt " + set.Namespace + " from it, or make the pods meet its rule"
	draft.Fix(p.exemptNamespace(describe(advice), hooks[0], set.Namespace))
}

func podCount(set snapshot.DaemonSet) string {
	return fmt.Sprintf("DaemonSet %s/%s has a pod on %d of %d nodes", set.Namespace, set.Name, set.Scheduled, set.Desired)
}
