package diagnose

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// This file finds the way out that a route table had. EC2 keeps no record of a deleted route's target, so the
// evidence is what the rest of the VPC does. It builds no gateway.

// targetKind is the prefix of a route target's ID, or "arn" for a core network.
func targetKind(target string) string { return target[:max(strings.IndexAny(target, "-:"), 0)] }

// restore gives back its way out to a subnet whose table has no default route. It reports false if none shows.
func (w *routeWork) restore(o blockage) bool {
	table, _ := w.Network.RouteTable(o.Table)
	// A route in the main table would serve every other subnet that has no table of its own.
	if _, associated := table.Associations[o.subnet]; !associated && !w.survey().LostRoute(table.ID) {
		if own, found := w.tableMeantFor(o.subnet); found {
			w.say("associate " + o.subnet + " with " + own.ID + ", since it has fallen back to the main route table")
			w.associate(netRef{id: o.subnet}, "", netRef{id: own.ID})
			return true
		}
	}
	public := w.meantToBePublic(table) && !w.lacksInternetGateway() && w.firewall() == ""
	if public && !isCentral(table.Hub()) {
		w.toInternetGateway(table, anywhere())
		return true
	}
	if w.toKnownWayOut(table, anywhere(), o.subnet) {
		return true
	}
	if slices.ContainsFunc(w.Network.NatGateways, w.canBeMadePublic) || !w.Has(snapshot.NatGatewaysPart) || w.survey().Shared {
		w.toNat(table, anywhere(), o.subnet)
		return true
	}
	return false
}

// toKnownWayOut points a route at a way out that the VPC has, and reports false if it has none.
func (w *routeWork) toKnownWayOut(table snapshot.RouteTable, route snapshot.Route, subnet string) bool {
	sibling, hub := w.siblingTarget(table, subnet), w.centralHub(table)
	_, natReady := w.publicNat("")
	// A NAT gateway in the route or in the VPC, beside an internet gateway, shows that egress is not central.
	hasOwnNat := route.Target != "" || slices.ContainsFunc(w.Network.NatGateways, w.canBeMadePublic)
	switch {
	case sibling != "" && targetKind(sibling) != "nat":
		w.likeSibling(table, route, sibling)
	case w.firewall() != "" && sibling == "" && route.Target == "":
		w.say(pastFirewall(table, w.firewall()))
	case natReady:
		w.toNat(table, route, subnet)
	case hub != "" && (!hasOwnNat || w.lacksInternetGateway()):
		w.toHub(table, route, hub)
	default:
		return false
	}
	return true
}

func (w *routeWork) likeSibling(table snapshot.RouteTable, route snapshot.Route, target string) {
	w.say("route " + table.ID + " to " + target + ", as the VPC's other private subnets are")
	w.route(table, route, target)
}

func (w *routeWork) toHub(table snapshot.RouteTable, route snapshot.Route, hub string) {
	if w.survey().LostRoute(table.ID) {
		w.say("put back the default route of " + table.ID + "; it must have led to " + hub + ", the only way out that fits")
	} else {
		w.say("if you use central egress, route " + table.ID + " to " + hub + "; if you only use central endpoints, ask whoever runs them")
	}
	w.route(table, route, hub)
}

func pastFirewall(table snapshot.RouteTable, firewall string) string {
	return "put back the default route of " + table.ID + "; the VPC has the firewall endpoint " + firewall +
		", so ask its owner for the target, since a route straight to a gateway would go round it"
}

// privateWayOut is the target of a table's default route, if that works and is no internet gateway.
func (p *Pass) privateWayOut(table snapshot.RouteTable) string {
	route, _ := table.Default()
	nat, _ := p.Network.NatGateway(route.Target)
	kind := targetKind(route.Target)
	if route.Blackhole || routeFlag(route.Target) == "" || kind == "igw" || kind == "pcx" || kind == "nat" && !nat.Working() {
		return ""
	}
	return route.Target
}

// siblings lists the other tables that have a private way out and may be like a node subnet's, the likeliest first:
// those of other nodes, and then those in its zone.
func (p *Pass) siblings(table snapshot.RouteTable, subnet string) []snapshot.RouteTable {
	nodeSubnets, zone := p.allNamed(nil, func(g snapshot.Group) []string { return g.Subnets }), p.Network.Subnets[subnet].Zone
	const ofNodes, inZone = 2, 1
	likeness, beyondNodes := map[string]int{}, map[string]bool{}
	for id, other := range p.Network.Subnets {
		own, _ := p.Network.RouteTableOf(id)
		if slices.Contains(nodeSubnets, id) {
			likeness[own.ID] |= ofNodes
		}
		if other.Zone == zone {
			likeness[own.ID] |= inZone
		}
		beyondNodes[own.ID] = beyondNodes[own.ID] || p.holdsGateway(id)
	}
	tables := slices.DeleteFunc(slices.Clone(p.Network.RouteTables), func(t snapshot.RouteTable) bool {
		return t.ID == table.ID || p.privateWayOut(t) == "" || beyondNodes[t.ID] && likeness[t.ID] < ofNodes
	})
	slices.SortStableFunc(tables, func(a, b snapshot.RouteTable) int { return likeness[b.ID] - likeness[a.ID] })
	return tables
}

// siblingTarget is where the likeliest sibling leads, or "".
func (p *Pass) siblingTarget(table snapshot.RouteTable, subnet string) string {
	if siblings := p.siblings(table, subnet); len(siblings) > 0 {
		return p.privateWayOut(siblings[0])
	}
	return ""
}

// tableMeantFor finds the table that a subnet has lost: one that no subnet uses, or else a sibling's.
func (p *Pass) tableMeantFor(subnet string) (snapshot.RouteTable, bool) {
	main, _ := p.Network.RouteTableOf(subnet)
	siblings := p.siblings(main, subnet)
	if len(siblings) == 0 {
		return snapshot.RouteTable{}, false
	}
	unused := slices.IndexFunc(siblings, func(t snapshot.RouteTable) bool {
		return len(t.Associations) == 0 && targetKind(p.privateWayOut(t)) == targetKind(p.privateWayOut(siblings[0]))
	})
	return siblings[max(unused, 0)], true
}

// holdsGateway reports whether a NAT gateway or a firewall stands in a subnet, whose table then shows a later hop.
func (p *Pass) holdsGateway(subnet string) bool {
	hasNat := slices.ContainsFunc(p.Network.NatGateways, func(nat snapshot.NatGateway) bool { return nat.Working() && nat.SubnetID == subnet })
	return hasNat || slices.ContainsFunc(p.Network.Endpoints, func(e snapshot.VpcEndpoint) bool {
		return e.Type == snapshot.FirewallEndpoint && slices.Contains(e.Subnets, subnet)
	})
}

// firewall is one of the VPC's firewall endpoints, or "".
func (p *Pass) firewall() string {
	for _, endpoint := range p.Network.Endpoints {
		if endpoint.Type == snapshot.FirewallEndpoint && endpoint.Working() {
			return endpoint.ID
		}
	}
	return ""
}

// centralHub is the transit gateway or core network that a table, or else its VPC, is tied to, or "".
func (p *Pass) centralHub(table snapshot.RouteTable) string {
	if p.isBeyond() { // whose routes to the hub lead back to the spokes
		return ""
	}
	for _, t := range append([]snapshot.RouteTable{table}, p.Network.RouteTables...) {
		if isCentral(t.Hub()) {
			return t.Hub()
		}
	}
	for _, attachment := range p.Network.Transit.Attachments {
		if attachment.VPC == p.Cluster.VpcID && attachment.Working() {
			return attachment.Gateway
		}
	}
	return ""
}

func (p *Pass) lacksInternetGateway() bool {
	return p.Has(snapshot.InternetGatewaysPart) && p.Network.InternetGateway == ""
}

func (p *Pass) isUnused(nat snapshot.NatGateway) bool {
	return !slices.ContainsFunc(p.Network.RouteTables, func(t snapshot.RouteTable) bool {
		return slices.ContainsFunc(t.Routes, func(r snapshot.Route) bool { return r.Target == nat.ID })
	})
}

func (p *Pass) hasPublicSubnet(table snapshot.RouteTable) bool {
	for id, subnet := range p.Network.Subnets {
		if own, _ := p.Network.RouteTableOf(id); own.ID == table.ID && (subnet.AssignsPublicIP || p.holdsGateway(id)) {
			return true
		}
	}
	return false
}

// privateSubnets lists one subnet with a private way out for each zone.
func (p *Pass) privateSubnets() []string {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(p.Network.Subnets)), func(id string) bool {
		table, _ := p.Network.RouteTableOf(id)
		return p.privateWayOut(table) == "" || p.holdsGateway(id)
	})
	return withoutRepeats(ids, func(a, b string) bool { return p.Network.Subnets[a].Zone == p.Network.Subnets[b].Zone })
}
