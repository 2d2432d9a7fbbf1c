package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func transitChecks() []*Check {
	return []*Check{{
		Code: transitPathBlocked,
		Doc: "A transit gateway or a peering drops the nodes' traffic or the replies: the attachment is not available, has no subnet in the nodes' zone " +
			"or no route table, or a route is missing or a blackhole, in the gateway or on the way back from the VPC beyond.",
		Quiet: "The fault lies in another account. A gateway with no default route may lead to central endpoints, so that is NetworkPathUnknown " +
			"until nodes fail or the route is seen to be deleted.",
		Remedy: "Attach the zone, or put back the route. Ask the gateway's owner which route table the VPC should use, and whether it is meant to reach the internet.",
		Needs:  pathNeeds(snapshot.RouteTablesPart),
		Uses:   routingParts(),
		Changes: []string{
			"DeleteTransitGatewayRoute", "ReplaceTransitGatewayRoute", "DisableTransitGatewayRouteTablePropagation",
			"DisassociateTransitGatewayRouteTable", "ModifyTransitGatewayVpcAttachment", "DeleteVpcPeeringConnection", "DeleteRoute", "ReplaceRoute",
		},
		Run: func(p *Pass) { p.raiseBlockages((*Pass).describeTransit) },
	}}
}

// weighBeyond weighs an obstacle past the attachment, which nodes that use central endpoints may never meet.
func (s *survey) weighBeyond(o blockage) (how certainty, excuse string, beyond bool) {
	atAttachment := o.VPC == "" && !o.Kind.OfTransit() || o.Kind == netpath.NotAttached || o.Kind == netpath.ZoneNotAttached
	switch {
	case o.Central:
		return disprovable, "", true
	case o.Via == "" || atAttachment:
		return 0, "", false
	case o.to == netpath.API: // to which no endpoint leads
		return certain, "", true
	case o.Kind == netpath.NoTransitRoute && !s.LostRoute(o.Table):
		return suspected, "endpoints behind " + o.Via, true
	}
	return excusable, "endpoints behind " + o.Via, true
}

// where gives the VPC in which some blockages stand, and the blockages as if their paths began where they enter it.
func (p *Pass) where(same []blockage) (*Pass, []blockage) {
	s, beyond := p.Beyond(same[0].VPC)
	if !beyond {
		return p, same
	}
	far, entering := *p, slices.Clone(same)
	far.Snapshot = s
	for i := range entering {
		entering[i].subnet = entering[i].Entry
	}
	return &far, entering
}

// isBeyond reports whether the pass is on another VPC than the cluster's.
func (p *Pass) isBeyond() bool { return p.Cluster.VpcID != p.survey().Cluster.VpcID }

// describeTransit gives commands only for what the nodes' own traffic needs. A gateway's associations, default routes
// and blackholes are how its owner keeps networks apart.
func (p *Pass) describeTransit(same []blockage) (string, finding.Fix) {
	work := p.routeWork()
	sameZone := func(a, b blockage) bool { return p.Network.Subnets[a.Subnet].Zone == p.Network.Subnets[b.Subnet].Zone }
	for i, o := range same {
		switch o.Kind {
		case netpath.NotAttached:
			work.say("have the other side accept " + o.Resource + ", or make it again if it is gone")
		case netpath.ZoneNotAttached:
			if !slices.ContainsFunc(same[:i], func(earlier blockage) bool { return earlier.Kind == o.Kind && sameZone(earlier, o) }) {
				work.say("add a subnet of the zone to the attachment (subnet_ids): this one, or one that you keep for attachments")
				work.run(p.ec2("modify-transit-gateway-vpc-attachment", "--transit-gateway-attachment-id", o.Resource, "--add-subnet-ids", o.Subnet))
			}
		case netpath.NotAssociated:
			work.say("associate " + o.Resource + " with the route table that it had (associate-transit-gateway-route-table); another may let it reach other networks")
		case netpath.NoTransitRoute:
			work.say("if these VPCs are meant to have a way out, put back the route for 0.0.0.0/0 to the egress VPC's attachment " +
				"(create-transit-gateway-route); it serves every VPC that is associated with " + o.Resource)
		case netpath.TransitBlackhole:
			work.say("if the route's attachment was deleted, restore it and point the route at it (replace-transit-gateway-route); if the blackhole is meant, ask its owner")
		case netpath.NoNatBeyond:
			work.say("give the attachment's subnets in " + o.VPC + " a route table that leads to a NAT gateway there")
		case netpath.NoReturnRoute:
			table, _ := p.Network.RouteTable(o.Resource)
			work.say("route the replies back to " + o.Via)
			work.route(table, o.Back, o.Via)
		case netpath.NoTransitReturn:
			work.say("route the replies back to the VPC's attachment, or have that propagate to " + o.Resource + " again")
			work.run(p.ec2("create-transit-gateway-route", "--transit-gateway-route-table-id", o.Resource,
				"--destination-cidr-block", o.Back.Destination(), "--transit-gateway-attachment-id", o.Back.Target))
			work.declare(finding.Resource("aws_ec2_transit_gateway_route", o.Resource+"_"+o.Back.Destination()).
				Text("transit_gateway_route_table_id", o.Resource).Text("destination_cidr_block", o.Back.Destination()).
				Text("transit_gateway_attachment_id", o.Back.Target))
		}
	}
	return same[0].Reason, work.fix()
}
