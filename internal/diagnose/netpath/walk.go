package netpath

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// walk is a branch on its way. Where routes part, each goes on with a copy.
type walk struct {
	*Tracer
	branch
	done *[]branch

	node     Node
	to       Destination
	family   family
	port     int
	endpoint string

	// here is the subnet that the connections are in, and table and route are what they last followed.
	here  snapshot.Subnet
	table string
	route snapshot.Route
	// nats are the NAT gateways passed so far.
	nats []snapshot.NatGateway
	crossing
}

func (t *Tracer) start(node Node, f family, to Destination, done *[]branch) walk {
	return walk{Tracer: t, done: done, node: node, to: to, family: f, port: HTTPSPort}
}

func (w *walk) begin(in snapshot.Subnet, ports snapshot.Ports, servers []span, name string) {
	w.here, w.flows, w.hops, w.entered = in, connections(w.family.of(in), ports, servers), []string{name}, 1
}

func (w *walk) finish() { *w.done = append(*w.done, w.branch) }

// with appends without touching what another branch shares.
func with[V any](values []V, value V) []V { return append(slices.Clip(values), value) }

func (w *walk) hop(name string) { w.hops = with(w.hops, name) }

func (w *walk) fault(kind Kind, resource, reason string) Fault {
	return Fault{
		Kind: kind, Resource: resource, Hops: w.hops, Reason: reason,
		Subnet: w.here.ID, Endpoint: w.endpoint, Table: w.table, Route: w.route,
		Via: w.via, VPC: w.farVPC, Entry: w.entry, Central: w.central != nil,
	}
}

func (w *walk) block(fault Fault) { w.faults = with(w.faults, fault) }

func (w *walk) doubt(resource, reason string) {
	w.doubts = with(w.doubts, Doubt{Resource: resource, Hops: w.hops, Reason: reason})
}

// unseen notes that something on the path is not in the snapshot.
func (w *walk) unseen(part snapshot.Part, resource string) {
	if w.Shared && w.Has(part) {
		w.doubt(w.Cluster.VpcID, resource+" cannot be seen, since another account owns the VPC")
		return
	}
	w.doubts = with(w.doubts, Doubt{Resource: resource, Hops: w.hops, Reason: resource + " was not read", Unread: true})
}

// cross takes the connections to another interface in the VPC. Within one subnet they meet no route and no ACL.
func (w walk) cross(clientGroups, serverGroups []string, place snapshot.Subnet, name string, endpoint *snapshot.VpcEndpoint) {
	home := w.here
	w.passGroups(clientGroups, serverGroups, Rule{Egress: true, Peer: w.family.of(place)})
	arrive := func(w walk) {
		w.hop(name)
		w.here = place
		if home.ID != place.ID {
			w.passACL(client, w.vpcRange(home))
		}
		w.passGroups(serverGroups, clientGroups, Rule{Peer: w.family.of(home)})
		if endpoint != nil {
			w.passPolicy(*endpoint)
		}
		w.finish()
	}
	if home.ID == place.ID {
		arrive(w)
		return
	}
	w.passACL(server, w.vpcRange(place))
	table, ok := w.Network.RouteTableOf(home.ID)
	if !ok {
		// Only a route within the VPC's own range could divert them, which is rare: the rest still gets its answer.
		arrive(w)
		return
	}
	// No route wider than the VPC's range applies, whether or not the table shows the local one.
	local := snapshot.Route{To: w.vpcRange(place), Target: snapshot.LocalTarget}
	table.Routes = append(slices.DeleteFunc(slices.Clone(table.Routes), func(r snapshot.Route) bool { return r.PrefixList != "" }), local)
	w.follow(table, func(w walk) {
		if w.route.Target == snapshot.LocalTarget {
			arrive(w)
		} else {
			w.divert()
		}
	})
}

// vpcRange is the VPC's range that a subnet lies in.
func (w *walk) vpcRange(subnet snapshot.Subnet) netip.Prefix {
	own := w.family.of(subnet)
	if i := slices.IndexFunc(w.Network.VPC.CIDRs, own.Overlaps); i >= 0 {
		return w.Network.VPC.CIDRs[i]
	}
	return own
}

// choice is one range of a route.
type choice struct {
	to    netip.Prefix
	route int
}

// choices puts a table's ranges in the order in which they win: the longest first, and among equals a plain route,
// then a prefix list's, then a propagated one.
func (w *walk) choices(table snapshot.RouteTable) (choices []choice, unread string) {
	for i, route := range table.Routes {
		list, known := w.Network.PrefixList(route.PrefixList)
		switch gateway, toS3 := w.gatewayEndpoint(route); {
		case route.PrefixList == "":
			list.CIDRs = []netip.Prefix{route.To}
		case gateway && (!toS3 || w.to != S3):
			continue
		case gateway && w.s3 == nil: // S3's ranges are unknown, but this route holds them all
			return []choice{{ipv4.everywhere(), i}}, ""
		case !known:
			return nil, route.PrefixList
		}
		for _, to := range list.CIDRs {
			choices = append(choices, choice{to, i})
		}
	}
	rank := func(c choice) int {
		switch route := table.Routes[c.route]; {
		case route.Propagated:
			return 2
		case route.PrefixList != "":
			return 1
		}
		return 0
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Or(b.to.Bits()-a.to.Bits(), rank(a)-rank(b)) })
	return choices, ""
}

// gatewayEndpoint reports whether a route leads to a gateway endpoint, and whether that may be S3's.
func (w *walk) gatewayEndpoint(route snapshot.Route) (gateway, toS3 bool) {
	if route.PrefixList == "" || !strings.HasPrefix(route.Target, "vpce-") {
		return false, false
	}
	if endpoint, ok := w.Network.Endpoint(route.Target); ok {
		return endpoint.Type == snapshot.GatewayEndpoint, w.serves(endpoint.Service, S3)
	}
	_, listed := w.Network.ServiceRanges[route.PrefixList]
	return listed || w.s3 == nil, route.PrefixList == w.s3List || w.s3 == nil
}

// follow splits the connections among a table's routes. Those with no route go on with the zero route.
func (w walk) follow(table snapshot.RouteTable, next func(walk)) {
	w.table, w.route = table.ID, snapshot.Route{}
	if len(w.nats) == 0 {
		w.hop(table.ID)
	}
	choices, unread := w.choices(table)
	if unread != "" {
		w.unseen(snapshot.PrefixListsPart, unread)
		w.finish()
		return
	}
	taken, left := make([]flows, len(table.Routes)), w.flows
	var ranges []netip.Prefix
	for i, c := range choices {
		// A prefix list can be long, so a run of one route's ranges is taken at once.
		if ranges = append(ranges, c.to); i+1 < len(choices) && choices[i+1].route == c.route {
			continue
		}
		var in flows
		in, left = left.byAddress(server, ranges...)
		taken[c.route], ranges = append(taken[c.route], in...), nil
	}
	for i, part := range append(taken, left) {
		if len(part) == 0 {
			continue
		}
		fork := w
		fork.flows, fork.entered = part, w.entered*part.weight()/w.flows.weight()
		if i < len(table.Routes) {
			fork.route = table.Routes[i]
		}
		next(fork)
	}
}

// leave takes the connections out of the subnet that they are in, towards a public address.
func (w walk) leave() {
	table, ok := w.Network.RouteTableOf(w.here.ID)
	if !ok {
		w.passACL(server, w.family.everywhere())
		w.unseen(snapshot.RouteTablesPart, "the route table of "+w.here.ID)
		w.finish()
		return
	}
	w.follow(table, walk.takeRoute)
}

func (w walk) takeRoute() {
	target := w.route.Target
	gateway, _ := w.gatewayEndpoint(w.route)
	// With no route, what the ACL should allow depends on how that is mended.
	if w.route != (snapshot.Route{}) && w.here.ID != "" {
		w.passACL(server, w.family.everywhere())
	}
	switch {
	case w.route == snapshot.Route{} && len(w.nats) > 0:
		w.block(w.fault(NatNotPublic, w.lastNat().ID, w.table+" has no route to an internet gateway"))
	case w.route == snapshot.Route{}:
		w.block(w.fault(NoRoute, w.table, fmt.Sprintf("%s has no route for %s", w.table, w.family.everywhere())))
	case w.route.Blackhole:
		w.blackhole("is gone or detached")
	case strings.HasPrefix(target, "nat-") && w.family == ipv4:
		w.enterNat()
		return
	case w.untranslated() && strings.HasPrefix(target, "igw-"):
		w.block(w.fault(NoNatBeyond, w.table, fmt.Sprintf("%s sends %s straight to %s, which carries nothing for another VPC", w.table, w.route.Destination(), target)))
	case w.via == "" && w.family == ipv4 && strings.HasPrefix(target, "tgw-"):
		w.enterTransit()
		return
	case w.via == "" && len(w.nats) == 0 && strings.HasPrefix(target, "pcx-"):
		w.leaveByPeering()
	case strings.HasPrefix(target, "igw-"), strings.HasPrefix(target, "eigw-"):
		w.exit()
	case gateway && !w.untranslated():
		w.enterGatewayEndpoint()
	default:
		w.divert()
		return
	}
	w.finish()
}

func (w *walk) lastNat() snapshot.NatGateway { return w.nats[len(w.nats)-1] }

func (w *walk) blackhole(fate string) {
	w.block(w.fault(Blackhole, w.table, fmt.Sprintf("%s sends %s to %s, which %s", w.table, w.route.Destination(), cmp.Or(w.route.Target, "a target"), fate)))
}

// divert ends the walk at a target that has rules of its own.
func (w walk) divert() {
	if w.route.Blackhole {
		w.blackhole("is gone or detached")
		w.finish()
		return
	}
	kind := "a target whose own rules are not traced"
	switch prefix, _, _ := strings.Cut(w.route.Target, "-"); {
	case prefix == "tgw":
		kind = "a transit gateway"
	case prefix == "pcx":
		kind = "a peering connection"
	case prefix == "vpce":
		kind = "a firewall's endpoint"
	case prefix == "vgw":
		kind = "a virtual private gateway"
	case prefix == "i", prefix == "eni":
		kind = "a NAT instance or an appliance"
	case strings.Contains(w.route.Target, ":core-network/"):
		kind = "a Cloud WAN core network"
	}
	target := cmp.Or(w.route.Target, w.table)
	w.hop(target)
	w.doubt(target, "the path leaves by "+kind)
	w.finish()
}

func (w *walk) enterGatewayEndpoint() {
	endpoint, seen := w.Network.Endpoint(w.route.Target)
	if seen && !endpoint.Working() || !seen && !w.Shared && w.Has(snapshot.EndpointsPart) {
		w.blackhole("is " + cmp.Or(endpoint.State, "gone"))
		return
	}
	w.hop(w.route.Target)
	w.endpoint = w.route.Target
	w.passPolicy(endpoint)
}

func (w walk) enterNat() {
	nat, seen := w.Network.NatGateway(w.route.Target)
	place, placed := w.Network.Subnets[nat.SubnetID]
	switch {
	case !seen && (w.Shared || !w.Has(snapshot.NatGatewaysPart)):
		w.hop(w.route.Target)
		w.unseen(snapshot.NatGatewaysPart, w.route.Target)
	case !seen:
		w.blackhole("is gone")
	case nat.State == "failed":
		w.blackhole(strings.TrimSuffix("has failed: "+nat.Failure, ": "))
	case !nat.Working():
		w.blackhole("is " + nat.State)
	case slices.ContainsFunc(w.nats, func(passed snapshot.NatGateway) bool { return passed.ID == nat.ID }):
		w.block(w.fault(NatNotPublic, w.lastNat().ID, fmt.Sprintf("%s sends %s back to %s", w.table, w.route.Destination(), nat.ID)))
	case nat.Regional:
		w.passRegionalNat(nat)
		return
	case !placed:
		w.hop(nat.ID)
		w.unseen(snapshot.SubnetsPart, nat.SubnetID)
	default:
		w.hop(nat.ID + " in " + place.ID)
		from := w.here
		w.here = place
		peer := w.vpcRange(from)
		if w.untranslated() {
			peer = w.homeRange
			w.passReturnRoute(w.Network.RouteTableOf(place.ID))
		}
		if from.ID != place.ID {
			w.passACL(client, peer)
		}
		address := place.IPv4
		if len(nat.PrivateIPs) == 1 && address.Contains(nat.PrivateIPs[0]) {
			address = netip.PrefixFrom(nat.PrivateIPs[0], 32)
		}
		w.nats, w.flows = with(w.nats, nat), w.flows.translated(address)
		w.leave()
		return
	}
	w.finish()
}

// passRegionalNat meets no subnet. AWS gives such a gateway a route table that leads to the internet gateway.
func (w walk) passRegionalNat(nat snapshot.NatGateway) {
	w.hop(nat.ID)
	if w.untranslated() {
		w.passReturnRoute(w.Network.RouteTable(nat.RouteTable))
	}
	w.here, w.nats = snapshot.Subnet{}, with(w.nats, nat)
	if table, ok := w.Network.RouteTable(nat.RouteTable); ok {
		w.follow(table, walk.takeRoute)
		return
	}
	w.route = snapshot.Route{To: ipv4.everywhere(), Target: w.Network.InternetGateway}
	w.exit()
	w.finish()
}
