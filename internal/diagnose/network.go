package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func networkChecks() []*Check {
	checks := slices.Concat(vpcChecks(), routeChecks(), transitChecks(), endpointChecks(), filterChecks(), addressChecks(), unknownPathChecks())
	for _, check := range checks {
		// Unlike other areas, this one looks at Fargate's pods too.
		check.Uses = append(slices.Clip(check.Uses), snapshot.FargatePart)
		if slices.Contains(check.Needs, snapshot.RouteTablesPart) {
			check.Uses = append(check.Uses, snapshot.TemplatesPart, snapshot.ImagesPart, snapshot.LostRoutesPart, snapshot.TransitPart)
		}
	}
	return checks
}

// pathNeeds are the parts without which a check on traced paths has nothing to say.
func pathNeeds(more ...snapshot.Part) []snapshot.Part {
	return append([]snapshot.Part{snapshot.GroupsPart, snapshot.SubnetsPart}, more...)
}

// routingParts decide where a path goes. An unread one ends the paths that meet it.
func routingParts(more ...snapshot.Part) []snapshot.Part {
	return append([]snapshot.Part{snapshot.EndpointsPart, snapshot.NatGatewaysPart, snapshot.PrefixListsPart}, more...)
}

// trip is the connections of one group in one subnet to one destination.
type trip struct {
	group  string
	subnet string
	to     netpath.Destination
}

// blockage is a fault on a trip, and the finding that it belongs to.
type blockage struct {
	trip
	netpath.Fault
	node netpath.Node
	code finding.Code
	on   string
	how  certainty
	// excuse is what may make up for a fault that is excusable.
	excuse string
}

// cutsOff reports whether no connection that a node needs gets past it.
func (o blockage) cutsOff() bool { return o.how <= disprovable }

type openQuestion struct {
	trip
	netpath.Doubt
	// suspect is set when it is also among the blockages, for a group that fails.
	suspect bool
}

// stoppedBy lists the stages that nodes do not reach without a destination.
func stoppedBy(to netpath.Destination) []progress.Stage {
	switch to {
	case netpath.API, netpath.Kubelet:
		return []progress.Stage{connected}
	case netpath.STS, netpath.EKSAuth:
		return []progress.Stage{progress.Ready}
	}
	return []progress.Stage{progress.Booted, progress.Ready}
}

// survey is every path that the cluster's nodes need, traced once for all checks.
type survey struct {
	*netpath.Tracer
	blockages []blockage
	questions []openQuestion
}

func (p *Pass) survey() *survey {
	return derive(p, "network", func() *survey {
		s := &survey{Tracer: netpath.New(p.Snapshot)}
		for _, group := range p.networkedGroups() {
			for _, node := range p.nodesOf(group) {
				s.add(group, node, p.destinationsOf(group))
			}
		}
		s.foldConsequences()
		return s
	})
}

// cutOffFrom reports whether some subnet of a group surely cannot reach a destination.
func (p *Pass) cutOffFrom(group snapshot.Group, to netpath.Destination) bool {
	return slices.ContainsFunc(p.nodesOf(group), func(node netpath.Node) bool { return p.survey().Trace(node, to).Verdict == netpath.Blocked })
}

func (s *survey) add(group snapshot.Group, node netpath.Node, destinations []netpath.Destination) {
	var found []blockage
	for _, to := range destinations {
		t, result := trip{group.Name, node.Subnet.ID, to}, s.Trace(node, to)
		for _, fault := range result.Faults {
			if fault.Kind == netpath.NoRoute && userDataUnread(group) {
				continue // the user data may set a proxy, or spare the node this destination
			}
			o := blockage{trip: t, node: node, Fault: fault, on: fault.Resource}
			o.how, o.excuse = s.weigh(group, o, result.Verdict)
			if o.how == suspected {
				reason := fault.Reason + ", but private DNS may send the nodes to " + o.excuse
				s.questions = append(s.questions, openQuestion{t, netpath.Doubt{Resource: s.hubBehind(fault), Hops: fault.Hops, Reason: reason}, true})
			}
			found = append(found, o)
		}
		for _, doubt := range result.Doubts {
			suspect := doubt.Likely != nil && !doubt.Unread && !s.Shared
			if suspect {
				found = append(found, blockage{trip: t, node: node, Fault: *doubt.Likely, on: doubt.Resource, how: suspected})
			}
			if !doubt.Unread {
				s.questions = append(s.questions, openQuestion{t, doubt, suspect})
			}
		}
	}
	for _, o := range found {
		o.code, o.on = s.classify(o, found)
		s.blockages = append(s.blockages, o)
	}
}

// weigh says what kind of fault a blockage is, and what could excuse it.
func (s *survey) weigh(group snapshot.Group, o blockage, verdict netpath.Verdict) (how certainty, excuse string) {
	switch {
	case o.to == netpath.Kubelet:
		return harmless, ""
	case verdict != netpath.Blocked:
		return likely, ""
	}
	if how, excuse, beyond := s.weighBeyond(o); beyond {
		return how, excuse
	}
	noWayOut := o.Kind == netpath.NoRoute || o.Kind == netpath.NoPublicIP
	if hub := s.hubBehind(o.Fault); hub != "" && o.to != netpath.API {
		if isCentral(hub) && !s.LostRoute(o.Table) {
			return suspected, "endpoints behind " + hub
		}
		if !s.LostRoute(o.Table) && slices.ContainsFunc(s.Unread, func(u snapshot.Unread) bool { return u.Part == snapshot.TransitPart }) {
			return presumed, "" // the read might have shown those endpoints
		}
		return excusable, "endpoints behind " + hub
	}
	if noWayOut && slices.ContainsFunc(s.EndpointsFor(o.to, snapshot.InterfaceEndpoint), func(e snapshot.VpcEndpoint) bool { return !e.PrivateDNS }) {
		return excusable, "a private hosted zone for the endpoint"
	}
	leavesVPC := o.to != netpath.API || !s.Cluster.PrivateAccess
	keptIn := noWayOut || o.Via != "" || (o.Kind == netpath.GroupDenies && o.Missing.Egress)
	if leavesVPC && keptIn && s.mayHideProxy(group) {
		return excusable, "a proxy that the image or a script of " + group.Name + " sets"
	}
	switch {
	case leavesVPC && keptIn && group.Kind == snapshot.AutoMode && len(group.NodeClasses) == 0:
		return excusable, "a proxy that a NodeClass names"
	case o.to == netpath.ECRAPIFIPS: // the image's settings can switch the FIPS names off
		return disprovable, ""
	case o.to.FIPS():
		return guess, ""
	}
	return certain, ""
}

// mayHideProxy reports whether a group's nodes run something that cannot be seen from outside.
func (s *survey) mayHideProxy(group snapshot.Group) bool {
	template, _ := readTemplate(group)
	image, known := s.Images[template.ImageID]
	private := known && !image.Missing && !image.Public && !image.EKSOptimized
	return private || template.UserData.Opaque
}

// hubBehind names the other network that a table with no default route leads to.
// Organisations often keep their endpoints in one VPC there.
func (s *survey) hubBehind(fault netpath.Fault) string {
	if fault.Kind == netpath.NoTransitRoute {
		return fault.Via
	}
	if fault.Kind != netpath.NoRoute {
		return ""
	}
	table, _ := s.Network.RouteTable(fault.Table)
	return table.Hub()
}

// isCentral reports whether a route's target can carry traffic on to another VPC's way out, which a peering cannot.
func isCentral(target string) bool {
	return strings.HasPrefix(target, "tgw-") || strings.Contains(target, ":core-network/")
}

// classify picks an blockage's code and resource, given the others that the same nodes meet.
func (s *survey) classify(o blockage, others []blockage) (finding.Code, string) {
	alsoStopsServices := slices.ContainsFunc(others, func(other blockage) bool {
		counts := other.how != suspected || o.how == suspected
		return counts && other.to != netpath.API && other.to != netpath.Kubelet &&
			other.Kind == o.Kind && other.Resource == o.Resource && other.Missing.Egress == o.Missing.Egress
	})
	if o.Kind.OfTransit() {
		return transitPathBlocked, o.Resource
	}
	switch o.Kind {
	case netpath.NoRoute, netpath.NoPublicIP:
		switch {
		case o.VPC != "":
			return noEgressRoute, o.Resource
		case o.to == netpath.API && !alsoStopsServices,
			o.to == netpath.API && o.Kind == netpath.NoRoute && s.reliesOnEndpoints():
			return apiEndpointUnreachable, s.Cluster.ARN
		case o.Kind == netpath.NoPublicIP:
			return publicSubnetWithoutPublicIP, o.Resource
		case !s.reliesOnEndpoints(), isCentral(s.hubBehind(o.Fault)) && s.LostRoute(o.Table):
			return noEgressRoute, o.Resource
		case o.to == netpath.S3:
			return vpcEndpointMissing, o.Resource
		}
		return vpcEndpointMissing, s.Cluster.VpcID
	case netpath.Blackhole:
		return routeBlackholed, cmp.Or(o.Route.Target, o.Resource)
	case netpath.NatNotPublic:
		return natGatewayNotPublic, o.Resource
	case netpath.PublicAccess:
		return vpcPublicAccessBlocked, o.Resource
	case netpath.NotOnAllowList:
		return publicAccessCIDRExcludesNodes, o.Resource
	case netpath.ACLDenies:
		return networkACLBlocks, o.Resource
	case netpath.PolicyDenies:
		return vpcEndpointBlocked, o.Resource
	}
	switch {
	case o.to == netpath.Kubelet:
		return securityGroupBlocksKubelet, o.Resource
	case o.Missing.Egress && alsoStopsServices, o.Missing.Egress && !s.Cluster.PrivateAccess:
		return securityGroupBlocksEgress, o.Resource
	case o.to == netpath.API:
		return securityGroupBlocksAPI, o.Resource
	}
	return vpcEndpointBlocked, o.Resource
}

// reliesOnEndpoints tells a VPC that is closed by design from one that lacks its way out.
// An S3 gateway alone says little, since most VPCs with a NAT have one too.
func (s *survey) reliesOnEndpoints() bool {
	for _, to := range [...]netpath.Destination{
		netpath.EC2, netpath.ECRAPI, netpath.ECRRegistry, netpath.STS, netpath.EKS, netpath.EKSAuth, netpath.ECRAPIFIPS,
	} {
		if len(s.EndpointsFor(to, snapshot.InterfaceEndpoint)) > 0 {
			return true
		}
	}
	return len(s.EndpointsFor(netpath.S3, snapshot.GatewayEndpoint)) > 0 && s.Network.InternetGateway == "" && len(s.Network.NatGateways) == 0
}

// foldConsequences makes one finding of a security group that was never tied to the cluster, or lost its rules.
// The fix of that finding then holds every rule that is missing.
func (s *survey) foldConsequences() {
	for i, o := range s.blockages {
		for _, code := range [...]finding.Code{securityGroupBlocksAPI, securityGroupBlocksEgress} {
			cause := slices.IndexFunc(s.blockages, func(c blockage) bool {
				if c.code != code || !c.cutsOff() || c.to == netpath.Kubelet {
					return false
				}
				if o.code == securityGroupBlocksKubelet {
					return c.group == o.group || c.Resource == o.Resource
				}
				return o.code == vpcEndpointBlocked && code == securityGroupBlocksAPI && c.Resource == o.Resource
			})
			if cause >= 0 {
				s.blockages[i].code, s.blockages[i].on = code, s.blockages[cause].on
				break
			}
		}
	}
}

// raiseBlockages makes one finding for each resource that the running check's blockages are on.
// describe gets them gravest first, and a Pass on the VPC in which they stand.
func (p *Pass) raiseBlockages(describe func(p *Pass, same []blockage) (summary string, fix finding.Fix)) {
	byResource := map[string][]blockage{}
	for _, o := range p.survey().blockages {
		if o.code == p.check.Code {
			byResource[o.on] = append(byResource[o.on], o)
		}
	}
	p.lackPaths()
	for resource, same := range byResource {
		slices.SortStableFunc(same, func(a, b blockage) int { return cmp.Compare(a.how, b.how) })
		summary, fix := describe(p.where(same))
		if p.survey().Shared && !slices.Contains([]netpath.Kind{netpath.GroupDenies, netpath.NotOnAllowList, netpath.NoRoute}, same[0].Kind) {
			fix.Advice += "; only the VPC's owner can change " + resource
		}
		for _, how := range distinctOf(same, func(o blockage) certainty { return o.how }) {
			alike := slices.DeleteFunc(slices.Clone(same), func(o blockage) bool { return o.how != how })
			describeBlockages(p.Raise(resource, summary).Is(how).Fix(fix), alike)
		}
	}
}

func describeBlockages(draft *Draft, alike []blockage) {
	draft.Affects(distinctOf(alike, func(o blockage) string { return o.group })...).Unless(alike[0].excuse).
		Saw(tripsInWords(distinctOf(alike, func(o blockage) trip { return o.trip })))
	var stages []progress.Stage
	for _, o := range alike {
		stages = append(stages, stoppedBy(o.to)...)
		draft.Saw(o.Reason)
		for _, id := range [...]string{o.Resource, o.subnet, o.Subnet, o.Table, o.Endpoint, o.Missing.PeerGroup, o.Via} {
			if id != "" && id != draft.finding.Resource && !slices.Contains(draft.involved, id) {
				draft.Involves(id)
			}
		}
		alongOnce(draft, o.to, o.Hops, o.Reason)
	}
	draft.Stops(distinctOf(stages, func(stage progress.Stage) progress.Stage { return stage })...)
	if alike[0].how == excusable {
		draft.Saw("this stops the nodes unless they use " + alike[0].excuse)
	}
}

// lackPaths keeps the running check from passing on a path that it judges and that could not be followed to its end.
func (p *Pass) lackPaths() {
	for _, q := range p.survey().questions {
		judged := q.to != netpath.Kubelet
		switch p.check.Code {
		case apiEndpointUnreachable, publicAccessCIDRExcludesNodes:
			judged = q.to == netpath.API
		case securityGroupBlocksAPI, securityGroupBlocksEgress, securityGroupBlocksKubelet: // the nodes' own come first on a path
			judged = false
		}
		if judged {
			p.Lacks("the path past "+q.Resource, q.group)
		}
	}
}

// alongOnce keeps one path for each reason, since the others differ only in where they start.
func alongOnce(draft *Draft, to netpath.Destination, hops []string, reason string) {
	const enough = 4
	paths := draft.finding.Paths
	if len(paths) < enough && !slices.ContainsFunc(paths, func(path finding.Path) bool { return path.Blocked == reason }) {
		draft.Along(finding.Path{To: destinationName(to), Hops: hops, Blocked: reason})
	}
}

func destinationName(to netpath.Destination) string {
	if to.FIPS() {
		return destinationName(to.Plain()) + " (FIPS)"
	}
	switch to {
	case netpath.API, netpath.Kubelet:
		return string(to)
	case netpath.ECRAPI:
		return "ECR API"
	case netpath.ECRRegistry:
		return "ECR registry"
	case netpath.EKSAuth:
		return "EKS Auth"
	}
	return strings.ToUpper(string(to))
}

func tripsInWords(trips []trip) string {
	subnets := strings.Join(distinctOf(trips, func(t trip) string { return t.subnet }), ", ")
	outbound := slices.DeleteFunc(slices.Clone(trips), func(t trip) bool { return t.to == netpath.Kubelet })
	if len(outbound) == 0 {
		return "traced from the control plane to the kubelets in " + subnets
	}
	words := "traced from " + subnets + " to " + strings.Join(distinctOf(outbound, func(t trip) string { return destinationName(t.to) }), ", ")
	if len(outbound) < len(trips) {
		words += ", and from the control plane to the kubelets"
	}
	return words
}

// distinctOf lists what key gives for the items, in order, without repeats and zero values.
func distinctOf[Item any, Key comparable](items []Item, key func(Item) Key) []Key {
	var keys []Key
	var none Key
	for _, item := range items {
		if k := key(item); k != none && !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}

func userDataUnread(g snapshot.Group) bool {
	if g.Template == nil {
		return false
	}
	return g.Template.Unread || g.Template.UserDataUnread
}
