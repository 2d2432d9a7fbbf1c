package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func routeChanges(more ...string) []string {
	return append(more, "DeleteRoute", "ReplaceRoute", "CreateRoute", "AssociateRouteTable", "DisassociateRouteTable", "ReplaceRouteTableAssociation")
}

func routeChecks() []*Check {
	return []*Check{{
		Code:    noEgressRoute,
		Doc:     "A node subnet has no route out of the VPC, and the VPC has no endpoints to stand in for one. Nodes cannot reach EC2, ECR or S3.",
		Quiet:   "Endpoints cover all that the nodes need. It is NetworkPathUnknown in a shared VPC, and where a transit gateway may lead to endpoints in another VPC, unless CloudTrail shows that the default route was deleted. With a peering connection or a private image, it is a warning while nodes join.",
		Remedy:  "Put back the way out that the VPC's other private subnets have: a NAT gateway, a firewall or a transit gateway. Where there is none, add the VPC endpoints.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    []snapshot.Part{snapshot.EndpointsPart, snapshot.PrefixListsPart},
		Changes: routeChanges(),
		Run:     checkEgressRoute,
	}, {
		Code:    routeBlackholed,
		Doc:     "The route that the nodes take leads to a target that is deleted, detached or failed.",
		Quiet:   "No path that the nodes need takes the route.",
		Remedy:  "Restore the target, or point the route at the one that the other private subnets use.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    routingParts(snapshot.InternetGatewaysPart),
		Changes: []string{"DeleteNatGateway", "DetachInternetGateway", "DeleteVpcEndpoints", "DeleteTransitGatewayVpcAttachment", "DeleteVpcPeeringConnection", "TerminateInstances", "StopInstances", "ReplaceRoute"},
		Run:     checkBlackholes,
	}, {
		Code: natGatewayNotPublic,
		Doc: "The nodes' NAT gateway cannot reach the internet. It must be a public one, and its own subnet must route to an internet gateway. " +
			"Often that subnet routes back to the NAT gateway itself.",
		Quiet:   "The NAT gateway is regional, or hands the traffic on to another that is public.",
		Remedy:  "Give the NAT gateway's subnet a route table of its own that leads to the internet gateway, or use a NAT gateway in a public subnet.",
		Needs:   pathNeeds(snapshot.RouteTablesPart, snapshot.NatGatewaysPart),
		Uses:    []snapshot.Part{snapshot.EndpointsPart, snapshot.PrefixListsPart},
		Changes: routeChanges("CreateNatGateway"),
		Run:     checkNatGateways,
	}, {
		Code:    publicSubnetWithoutPublicIP,
		Doc:     "A node subnet routes to an internet gateway, which carries IPv4 traffic only for instances with a public address, and the nodes get none.",
		Quiet:   "The launch template or the NodeClass assigns a public address, or endpoints cover all that the nodes need.",
		Remedy:  "Move the nodes to subnets behind a NAT gateway. Give them public addresses only if the internet may reach them.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    []snapshot.Part{snapshot.EndpointsPart, snapshot.PrefixListsPart, snapshot.TemplatesPart},
		Changes: routeChanges("ModifySubnetAttribute"),
		Run:     checkPublicAddresses,
	}, {
		Code:    vpcPublicAccessBlocked,
		Doc:     "VPC Block Public Access stops the nodes' traffic at the internet gateway.",
		Quiet:   "An exclusion covers the VPC or the subnet that uses the gateway, or the mode is block-ingress and the nodes go through a NAT gateway.",
		Remedy:  "If whoever switched it on agrees, exclude the NAT gateway's subnet for outbound traffic. Otherwise use VPC endpoints.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    routingParts(snapshot.VpcPart, snapshot.ExclusionsPart),
		Changes: []string{"ModifyVpcBlockPublicAccessOptions", "DeleteVpcBlockPublicAccessExclusion", "ModifyVpcBlockPublicAccessExclusion"},
		Run:     checkBlockPublicAccess,
	}}
}

// onePerRoute keeps one blockage for each route that is at fault.
func onePerRoute(same []blockage) []blockage {
	return withoutRepeats(same, func(a, b blockage) bool { return a.Table == b.Table && a.Route == b.Route })
}

func checkEgressRoute(p *Pass) {
	// Tables that all wait for the same new endpoints are one fault.
	s := p.survey()
	var closed []blockage
	for _, o := range s.blockages {
		if o.code == noEgressRoute && o.VPC == "" && !p.routeWork().restore(o) {
			closed = append(closed, o)
		}
	}
	if len(onePerRoute(closed)) > 1 {
		for i, o := range s.blockages {
			if o.code == noEgressRoute && slices.ContainsFunc(closed, func(c blockage) bool { return c.Table == o.Table }) {
				s.blockages[i].on = p.Cluster.VpcID
			}
		}
	}
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		summary := "there is no route out of the VPC in " + strings.Join(distinctOf(same, func(o blockage) string { return o.Table }), ", ")
		work := p.routeWork()
		for _, o := range withoutRepeats(same, func(a, b blockage) bool { return a.subnet == b.subnet }) {
			switch {
			case work.restore(o):
			case p.isBeyond():
				work.say("put back the way out of " + p.Cluster.VpcID + ", to which " + o.Via + " sends the nodes")
			default:
				return summary, p.endpointsInstead(same)
			}
		}
		return summary, work.fix()
	})
}

func checkBlackholes(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		work := p.routeWork()
		for _, o := range onePerRoute(same) {
			table, _ := p.Network.RouteTable(o.Table)
			target := cmp.Or(o.Route.Target, "the target")
			sibling := p.siblingTarget(table, o.subnet)
			switch kind := targetKind(o.Route.Target); {
			case kind == "igw":
				work.toInternetGateway(table, o.Route)
			case o.Route.To.Addr().Is6() || o.Route.To.Addr().IsPrivate() || o.Route.PrefixList != "" && kind == "vpce":
				work.say("restore " + target + ", or remove its route from " + o.Table)
			case kind == "nat":
				if !work.toKnownWayOut(table, o.Route, o.subnet) {
					work.toNat(table, o.Route, o.subnet)
				}
			case targetKind(sibling) == kind && sibling != "":
				work.likeSibling(table, o.Route, sibling)
			case kind == "tgw":
				work.say("attach the VPC to " + target + " again; a NAT gateway would go round central egress")
			default:
				work.say("restore " + target + ", or point the route of " + o.Table + " at what has taken its place")
			}
		}
		return same[0].Reason, work.fix()
	})
}

func checkNatGateways(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		nat, _ := p.Network.NatGateway(same[0].Resource)
		summary, work := nat.ID+" has no route to the internet", p.routeWork()
		own, _ := p.Network.RouteTable(same[0].Table)
		_, otherReady := p.publicNat("")
		bestInPlace := p.meantToBePublic(own) || !otherReady
		hub := p.centralHub(own)
		switch {
		case hub != "" && (nat.Private || p.lacksInternetGateway()) && !p.isPublic(own):
			work.toHub(own, anywhere(), hub)
		case p.firewall() != "" && !p.isPublic(own):
			work.say(pastFirewall(own, p.firewall()))
		case nat.Private && !otherReady:
			work.say(nat.ID + " is private, and reaches only other networks: route " + own.ID + " to your central egress, " +
				"or replace it with a public NAT gateway if the nodes are meant to reach the internet from this VPC")
		case nat.Regional && !nat.Private:
			work.toInternetGateway(own, anywhere())
		case p.canBeMadePublic(nat) && bestInPlace:
			work.makePublic(nat.SubnetID)
		default:
			for _, o := range same {
				table, _ := p.Network.RouteTableOf(o.subnet)
				for _, route := range table.Routes {
					inQuestion := route.Target == nat.ID || route.To.Bits() == 0
					if inQuestion && strings.HasPrefix(route.Target, "nat-") && route.To.Addr().Is4() {
						work.toNat(table, route, o.subnet)
					}
				}
			}
		}
		return summary, work.fix()
	})
}

func checkPublicAddresses(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		subnet := p.Network.Subnets[same[0].Resource]
		summary := subnet.ID + " routes to an internet gateway, and nodes there get no public address"
		table, _ := p.Network.RouteTableOf(subnet.ID)
		work := p.routeWork()
		if nat, ready := p.publicNat(subnet.Zone); ready && p.isUnused(nat) && !p.hasPublicSubnet(table) && p.firewall() == "" {
			work.say("no route leads to " + nat.ID + ", so send the nodes through it, unless a load balancer in these subnets needs the internet gateway")
			work.route(table, same[0].Route, nat.ID)
			return summary, work.fix()
		}
		private := p.privateSubnets()
		for _, name := range distinctOf(same, func(o blockage) string { return o.group }) {
			group := p.group(name)
			switch {
			case group.Kind == snapshot.Fargate:
				work.say("recreate " + name + " in subnets behind a NAT gateway, since Fargate assigns no public addresses")
			case p.assignedPublicAddresses(subnet) && !setsPublicAddresses(group):
				work.say("have the subnet assign public addresses again (map_public_ip_on_launch), and replace the nodes that were launched without one")
				work.run(p.ec2("modify-subnet-attribute", "--subnet-id", subnet.ID, "--map-public-ip-on-launch"))
			case len(private) > 0:
				work.say("move " + name + " to subnets that have a private way out: " + strings.Join(private, ", "))
				work.say("public addresses (" + publicAddressSetting(group, subnet) + ") would also do, and would let the internet reach the nodes")
			default:
				work.say("put " + name + " behind a NAT gateway, or, if the internet may reach its nodes, give them public addresses (" +
					publicAddressSetting(group, subnet) + ") and replace those without one")
			}
		}
		return summary, work.fix()
	})
}

// assignedPublicAddresses reports whether a subnet shows that its nodes were meant to get public addresses from it.
func (p *Pass) assignedPublicAddresses(subnet snapshot.Subnet) bool {
	table, _ := p.Network.RouteTableOf(subnet.ID)
	publicNeighbour := slices.ContainsFunc(p.Instances, func(i snapshot.Instance) bool {
		own, _ := p.Network.RouteTableOf(i.SubnetID)
		return i.PublicIP != "" && own.ID == table.ID
	})
	switchedOff := p.Changed[subnet.ID].Call == "ModifySubnetAttribute"
	return !subnet.AssignsPublicIP && (switchedOff || publicNeighbour)
}

// setsPublicAddresses reports whether a group's launch overrides its subnets.
func setsPublicAddresses(group snapshot.Group) bool {
	byClass := slices.ContainsFunc(group.NodeClasses, func(class snapshot.NodeClass) bool { return class.PublicIP != nil })
	return byClass || group.Template != nil && group.Template.PublicIP != nil && !group.Template.FromInstance()
}

// publicAddressSetting names the setting that keeps a group's nodes from getting a public address.
func publicAddressSetting(group snapshot.Group, subnet snapshot.Subnet) string {
	switch {
	case len(group.NodeClasses) > 0:
		return "associatePublicIPAddress in the NodeClass"
	case subnet.AssignsPublicIP, setsPublicAddresses(group):
		return "AssociatePublicIpAddress where the nodes are launched"
	}
	return "modify-subnet-attribute --map-public-ip-on-launch, or map_public_ip_on_launch"
}

func checkBlockPublicAccess(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		summary := "Block Public Access cuts the nodes in " + p.Cluster.VpcID + " off from the internet"
		// Only NAT and egress-only gateways count as outbound.
		if slices.ContainsFunc(same, func(o blockage) bool { return o.Direct }) {
			return summary, finding.Advise("move the nodes behind a NAT gateway, or give them VPC endpoints; " +
				"where they are, only an allow-bidirectional exclusion helps, which lets the internet into their subnets")
		}
		fix := finding.Advise("if whoever switched it on agrees, exclude what uses the internet gateway, for outbound traffic only")
		for _, o := range same {
			const mode = "allow-egress"
			flag, attribute := "--subnet-id", "subnet_id"
			if o.Subnet == "" {
				flag, attribute = "--vpc-id", "vpc_id"
			}
			resource := cmp.Or(o.Subnet, p.Cluster.VpcID)
			fix = fix.Run(p.aws("ec2", "create-vpc-block-public-access-exclusion", flag, resource, "--internet-gateway-exclusion-mode", mode)...).
				Declare(finding.Resource("aws_vpc_block_public_access_exclusion", resource).Text(attribute, resource).Text("internet_gateway_exclusion_mode", mode))
		}
		return summary, fix
	})
}
