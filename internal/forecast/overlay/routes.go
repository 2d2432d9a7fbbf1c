package overlay

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const (
	anywhere     = "0.0.0.0/0"
	anywhereIPv6 = "::/0"
	readRoutes   = "DescribeRouteTables"
)

// adopted is the default that an aws_default_… resource takes over.
func (c *change) adopted() string {
	switch c.Type {
	case "aws_default_route_table":
		return c.ref(c.After, "default_route_table_id", tableKind, isVpc)
	case "aws_default_network_acl":
		return c.ref(c.After, "default_network_acl_id", aclKind, isVpc)
	}
	return c.defaultGroup(c.ref(c.After, "vpc_id", vpcKind))
}

func (c *change) defaultGroup(vpc string) string {
	if IsStandIn(vpc) {
		return c.defaultOf(vpc, groupKind)
	}
	for id, group := range c.groups.byID {
		if group.VpcId == vpc && group.GroupName == "default" {
			return id
		}
	}
	return c.standIn(groupKind.Prefix, "the default security group of "+vpc, true)
}

func isVpc(s tfplan.Source) bool { return s.Type == "aws_vpc" }

func putRouteTable(c *change) {
	id := c.self(tableKind)
	table := own(c, c.tables, id)
	if c.Creates() {
		table.RouteTableId, table.VpcId = id, c.ref(c.After, "vpc_id", vpcKind)
		if c.IsUnknown(table.VpcId) {
			c.blind(c.After, "vpc_id", "", readRoutes)
		}
	}
	c.inlineRoutes(id)
}

// putDefaultRouteTable starts by deleting every route, as the provider does.
func putDefaultRouteTable(c *change) {
	id := c.self(tableKind)
	if table := c.tables.byID[id]; table != nil && c.Creates() {
		table.Routes = slices.DeleteFunc(table.Routes, func(r account.Route) bool { return r.GatewayId != "local" && r.DestinationPrefixListId == "" })
	}
	c.inlineRoutes(id)
}

func (c *change) inlineRoutes(table string) {
	c.touch(table)
	if v := c.After; v.WhollyUnknown("route") {
		if v.Set("route") {
			c.blind(v, "route", c.vpcOfTable(table), readRoutes)
		}
		return
	}
	read := func(blocks []tfplan.Values) (routes []account.Route) {
		for _, v := range blocks {
			if route, known := c.routeOf(v, table, ""); known {
				routes = append(routes, route)
			}
		}
		return routes
	}
	before, after := read(c.old.Blocks("route")), read(c.After.Blocks("route"))
	for _, route := range before {
		if !slices.Contains(after, route) {
			c.setRoute(table, route, false)
		}
	}
	for _, route := range after {
		if !slices.Contains(before, route) {
			c.setRoute(table, route, true)
		}
	}
}

func (c *change) vpcOfTable(id string) string {
	if table := c.tables.byID[id]; table != nil {
		return table.VpcId
	}
	return id
}

// routeOf reads a route. Prefix starts the names of its destinations.
func (c *change) routeOf(v tfplan.Values, table, prefix string) (r account.Route, known bool) {
	r = account.Route{
		DestinationCidrBlock: v.Text(prefix + "cidr_block"), DestinationIpv6CidrBlock: v.Text(prefix + "ipv6_cidr_block"),
		DestinationPrefixListId: v.Text("destination_prefix_list_id"),
		NatGatewayId:            c.ref(v, "nat_gateway_id", natKind), EgressOnlyInternetGatewayId: c.ref(v, "egress_only_gateway_id", egressKind),
		GatewayId:        cmp.Or(c.ref(v, "gateway_id", gatewayKind), c.opaque(v, "vpc_endpoint_id", "vpce-")),
		TransitGatewayId: c.opaque(v, "transit_gateway_id", "tgw-"), VpcPeeringConnectionId: c.opaque(v, "vpc_peering_connection_id", "pcx-"),
		LocalGatewayId: c.opaque(v, "local_gateway_id", "lgw-"), CarrierGatewayId: c.opaque(v, "carrier_gateway_id", "cagw-"),
		CoreNetworkArn: c.opaque(v, "core_network_arn", "core-network-"),
	}
	// The provider leaves the interface to AWS where the route has another target.
	if targetOf(r) == "" {
		r.NetworkInterfaceId = c.opaque(v, "network_interface_id", "eni-")
	}
	destination := destinationOf(r)
	isDefault := destination == anywhere || destination == anywhereIPv6
	switch {
	case c.IsUnknown(table) && isDefault:
		c.blind(v, "route_table_id", "", readRoutes)
	case c.IsUnknown(table):
	case c.IsUnknown(r.NatGatewayId) && isDefault:
		c.blind(v, "nat_gateway_id", c.vpcOfTable(table), readRoutes)
	case c.IsUnknown(c.ref(v, "gateway_id", gatewayKind)) && isDefault:
		c.blind(v, "gateway_id", c.vpcOfTable(table), readRoutes)
	case destination == "": // nobody computes 0.0.0.0/0
		c.assume(v, prefix+"cidr_block", table, snapshot.RouteTablesPart)
	case c.IsUnknown(targetOf(r)) && !isDefault:
		c.Doubts = append(c.Doubts, Doubt{What: c.InWords(targetOf(r)), Part: snapshot.RouteTablesPart, Scope: table})
	default:
		return r, true
	}
	return r, false
}

func destinationOf(r account.Route) string {
	return cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId)
}

func targetOf(r account.Route) string {
	return cmp.Or(r.NatGatewayId, r.GatewayId, r.EgressOnlyInternetGatewayId, r.TransitGatewayId, r.VpcPeeringConnectionId,
		r.LocalGatewayId, r.CarrierGatewayId, r.CoreNetworkArn, r.NetworkInterfaceId)
}

func (c *change) setRoute(id string, route account.Route, present bool) {
	c.touch(id)
	table := c.tables.byID[id]
	if table == nil {
		return
	}
	c.near(table.VpcId)
	table.Routes = slices.DeleteFunc(table.Routes, func(other account.Route) bool { return destinationOf(other) == destinationOf(route) })
	if present {
		table.Routes = append(table.Routes, route)
	}
}

func route(c *change, v tfplan.Values, present bool) {
	table := c.ref(v, "route_table_id", tableKind)
	if r, known := c.routeOf(v, table, "destination_"); known {
		c.setRoute(table, r, present)
	}
}

func removeRouteTable(c *change) {
	id := c.Before.Text("id")
	c.touch(id)
	c.near(c.vpcOfTable(id))
	c.tables.remove(id)
}

func tableAssociation(c *change, v tfplan.Values, present bool) {
	subnet, table := c.ref(v, "subnet_id", subnetKind), c.ref(v, "route_table_id", tableKind)
	c.touch(subnet)
	c.near(c.vpcOfTable(table))
	switch {
	case subnet == "": // it is a gateway's
	case c.IsUnknown(subnet):
		c.blind(v, "subnet_id", c.vpcOfTable(table), readRoutes)
	case c.IsUnknown(table):
		c.blind(v, "route_table_id", c.vpcOfSubnet(subnet), readRoutes)
	case present:
		c.tableOfSubnet[subnet] = table
	default:
		c.tableOfSubnet[subnet] = ""
	}
}

func (c *change) vpcOfSubnet(id string) string {
	if subnet := c.subnets.byID[id]; subnet != nil {
		return subnet.VpcId
	}
	return id
}

// mainAssociation gives the VPC its first main table back when it goes, as the provider does.
func mainAssociation(c *change, v tfplan.Values, present bool) {
	vpc, table := c.ref(v, "vpc_id", vpcKind), v.Text("original_route_table_id")
	if present {
		table = c.ref(v, "route_table_id", tableKind)
	}
	c.touch(table)
	c.near(vpc)
	if c.mainTables[vpc] = table; c.IsUnknown(vpc + table) {
		c.blind(v, "route_table_id", vpc, readRoutes)
	}
}

func (r *region) finishTables() {
	for _, table := range r.tables.byID {
		main := r.mainTables[table.VpcId]
		table.Associations = slices.DeleteFunc(table.Associations, func(a account.RouteTableAssociation) bool {
			_, moved := r.tableOfSubnet[a.SubnetId]
			return moved || a.Main && main != ""
		})
		if main == table.RouteTableId {
			table.Associations = append(table.Associations, account.RouteTableAssociation{Main: true})
		}
		for i, route := range table.Routes {
			if r.deadTargets[targetOf(route)] {
				table.Routes[i].State = "blackhole"
			}
		}
		if vpc := r.vpcs.byID[table.VpcId]; vpc != nil {
			addLocalRoutes(table, vpc)
		}
	}
	for _, subnet := range slices.Sorted(maps.Keys(r.tableOfSubnet)) {
		if table := r.tables.byID[r.tableOfSubnet[subnet]]; table != nil {
			table.Associations = append(table.Associations, account.RouteTableAssociation{SubnetId: subnet, RouteTableAssociationId: "rtbassoc-" + account.Digest(subnet)[:17]})
		}
	}
}

func addLocalRoutes(table *account.RouteTable, vpc *account.Vpc) {
	local := []account.Route{{DestinationCidrBlock: vpc.CidrBlock}}
	for _, block := range vpc.CidrBlockAssociationSet {
		local = append(local, account.Route{DestinationCidrBlock: block.CidrBlock})
	}
	for _, block := range vpc.Ipv6CidrBlockAssociationSet {
		local = append(local, account.Route{DestinationIpv6CidrBlock: block.Ipv6CidrBlock})
	}
	for _, route := range local {
		if !slices.ContainsFunc(table.Routes, func(other account.Route) bool { return destinationOf(other) == destinationOf(route) }) {
			route.GatewayId = "local"
			table.Routes = append(table.Routes, route)
		}
	}
}
