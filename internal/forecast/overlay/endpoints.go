package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const readEndpoints = "DescribeVpcEndpoints"

func putEndpoint(c *change) {
	v, id := c.After, c.self(endpointKind)
	c.touch(id)
	e := own(c, c.endpoints, id)
	if e == nil {
		return
	}
	if c.Creates() {
		e.VpcEndpointId, e.VpcId, e.ServiceName = id, c.ref(v, "vpc_id", vpcKind), v.Text("service_name")
		e.VpcEndpointType = cmp.Or(v.Text("vpc_endpoint_type"), string(snapshot.GatewayEndpoint))
	}
	c.near(e.VpcId)
	if c.IsUnknown(e.VpcId) || v.Unknown("service_name") {
		c.blind(v, "service_name", e.VpcId, readEndpoints)
	}
	e.PrivateDnsEnabled = v.True("private_dns_enabled")
	e.DnsOptions.PrivateDnsOnlyForInboundResolverEndpoint = v.Block("dns_options").True("private_dns_only_for_inbound_resolver_endpoint")
	if e.PolicyDocument = account.Document(v.Text("policy")); firstUnknown(v, "policy") != "" {
		c.assume(v, "policy", id, snapshot.EndpointsPart)
	}
	// Each list is left to AWS unless it is set, and only one kind of endpoint has each.
	isSet := func(name string) bool { return !v.Unknown(name) || v.Set(name) }
	if e.VpcEndpointType == string(snapshot.GatewayEndpoint) {
		if isSet("route_table_ids") {
			c.endpointTables(e)
		}
		return
	}
	if isSet("subnet_ids") {
		update(&e.SubnetIds, c.old.Texts("subnet_ids"), c.subnetsIn(v, "subnet_ids"))
	}
	if isSet("security_group_ids") {
		update(&e.Groups, groupIdentifiers(c.old.Texts("security_group_ids")), groupIdentifiers(c.groupsIn(v, "security_group_ids")))
	} else if c.Creates() {
		e.Groups = groupIdentifiers([]string{c.defaultGroup(e.VpcId)})
	}
	c.doubtEndpoint(e)
}

// doubtEndpoint is needed because no read names an endpoint's subnets or groups, and so none would fail.
func (c *change) doubtEndpoint(e *account.VpcEndpoint) {
	ids := slices.Clone(e.SubnetIds)
	for _, group := range e.Groups {
		ids = append(ids, group.GroupId)
	}
	for _, what := range c.UnknownIn(strings.Join(ids, " ")) {
		c.Doubts = append(c.Doubts, Doubt{What: what, Calls: []string{readEndpoints}, Scope: e.VpcId})
	}
}

func groupIdentifiers(ids []string) []account.GroupIdentifier {
	var groups []account.GroupIdentifier
	for _, id := range ids {
		groups = append(groups, account.GroupIdentifier{GroupId: id})
	}
	return groups
}

// endpointTables takes a list that cannot be told to hold every table of the VPC.
func (c *change) endpointTables(e *account.VpcEndpoint) {
	before := c.old.Texts("route_table_ids")
	after, list := c.members(c.After, "route_table_ids", tableKind)
	if !list.Exact {
		c.assume(c.After, "route_table_ids", e.VpcId, snapshot.EndpointsPart)
	}
	if c.After.Unknown("route_table_ids") && (list.Open || len(list.Sources) == 0) {
		for id, table := range c.tables.byID {
			if table.VpcId == e.VpcId {
				after = append(after, id)
			}
		}
	}
	for _, table := range slices.Concat(before, after) {
		if stays := slices.Contains(after, table); stays != slices.Contains(before, table) {
			c.routeToEndpoint(e, table, stays)
		}
	}
}

// routeToEndpoint adds the route that EC2 keeps for a gateway endpoint.
func (c *change) routeToEndpoint(e *account.VpcEndpoint, id string, present bool) {
	toggle(&e.RouteTableIds, id, present)
	c.touch(id)
	table := c.tables.byID[id]
	if table == nil {
		return
	}
	table.Routes = slices.DeleteFunc(table.Routes, func(r account.Route) bool { return r.GatewayId == e.VpcEndpointId })
	if present {
		table.Routes = append(table.Routes, account.Route{DestinationPrefixListId: c.serviceList(e.ServiceName), GatewayId: e.VpcEndpointId})
	}
}

// serviceList finds AWS's prefix list of a service, which an account file may lack.
func (c *change) serviceList(service string) string {
	for _, list := range c.held.PrefixLists {
		if list.PrefixListName == service {
			return list.PrefixListId
		}
	}
	id := c.standIn("pl-", "the prefix list of "+service, false)
	c.held.PrefixLists = append(c.held.PrefixLists, &account.PrefixList{PrefixListId: id, PrefixListName: service, OwnerId: "AWS"})
	return id
}

func removeEndpoint(c *change) {
	id := c.Before.Text("id")
	if e := c.endpoints.byID[id]; e != nil {
		c.near(e.VpcId)
		for _, table := range slices.Concat(e.RouteTableIds, c.Before.Texts("route_table_ids")) {
			c.routeToEndpoint(e, table, false)
		}
	}
	c.endpoints.remove(id)
	removeTarget(c)
}

// endpointPart is a resource that changes an endpoint.
func endpointPart(set func(c *change, e *account.VpcEndpoint, v tfplan.Values, present bool)) func(*change, tfplan.Values, bool) {
	return func(c *change, v tfplan.Values, present bool) {
		id := c.ref(v, "vpc_endpoint_id", endpointKind)
		if c.touch(id); c.IsUnknown(id) {
			c.blind(v, "vpc_endpoint_id", "", readEndpoints)
		}
		if e := c.endpoints.byID[id]; e != nil {
			c.near(e.VpcId)
			set(c, e, v, present)
			c.doubtEndpoint(e)
		}
	}
}

func endpointTable(c *change, e *account.VpcEndpoint, v tfplan.Values, present bool) {
	table := c.ref(v, "route_table_id", tableKind)
	if c.routeToEndpoint(e, table, present); c.IsUnknown(table) {
		c.blind(v, "route_table_id", e.VpcId, readRoutes)
	}
}

func endpointSubnet(c *change, e *account.VpcEndpoint, v tfplan.Values, present bool) {
	toggle(&e.SubnetIds, c.ref(v, "subnet_id", subnetKind), present)
}

func endpointGroup(c *change, e *account.VpcEndpoint, v tfplan.Values, present bool) {
	toggle(&e.Groups, account.GroupIdentifier{GroupId: c.ref(v, "security_group_id", groupKind)}, present)
}

func endpointPolicy(c *change, e *account.VpcEndpoint, v tfplan.Values, present bool) {
	if e.PolicyDocument = ""; present {
		e.PolicyDocument = account.Document(v.Text("policy"))
	}
	if v.Unknown("policy") {
		c.assume(v, "policy", e.VpcEndpointId, snapshot.EndpointsPart)
	}
}
