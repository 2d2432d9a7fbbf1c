package overlay

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// This file has VPCs, subnets and gateways.

func tagMapOf(v tfplan.Values) map[string]string {
	tags := v.Map("tags_all")
	maps.Copy(tags, v.Map("tags"))
	return tags
}

func tagsOf(v tfplan.Values) []account.Tag {
	var list []account.Tag
	tags := tagMapOf(v)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, account.Tag{Key: key, Value: tags[key]})
	}
	return list
}

func putVpc(c *change) {
	v, id := c.After, c.self(vpcKind)
	c.touch(id)
	vpc := own(c, c.vpcs, id)
	if vpc == nil {
		return
	}
	vpc.EnableDnsSupport, vpc.EnableDnsHostnames = v.Bool("enable_dns_support"), new(v.True("enable_dns_hostnames"))
	if name := firstUnknown(v, "enable_dns_support", "enable_dns_hostnames"); name != "" {
		c.blind(v, name, id, "DescribeVpcAttribute")
	}
	if v.True("assign_generated_ipv6_cidr_block") && len(vpc.Ipv6CidrBlockAssociationSet) == 0 {
		vpc.Ipv6CidrBlockAssociationSet = []account.Ipv6CidrAssociation{{Ipv6CidrBlock: cmp.Or(v.Text("ipv6_cidr_block"), standInRange)}}
	}
	if !c.Creates() {
		return
	}
	vpc.VpcId, vpc.CidrBlock, vpc.DhcpOptionsId = id, v.Text("cidr_block"), "default"
	if v.Unknown("cidr_block") {
		c.blind(v, "cidr_block", id, "DescribeVpcs", "DescribeRouteTables")
	}
	table, acl, group := c.defaultOf(id, tableKind), c.defaultOf(id, aclKind), c.defaultOf(id, groupKind)
	c.tables.add(table, &account.RouteTable{RouteTableId: table, VpcId: id, Associations: []account.RouteTableAssociation{{Main: true}}})
	c.acls.add(acl, &account.NetworkAcl{NetworkAclId: acl, VpcId: id, IsDefault: true, Entries: openACL()})
	c.groups.add(group, selfAdmitting(group, "default", id))
}

// standInRange is for the IPv6 range that AWS will choose. It is set aside for documentation.
const standInRange = "2001:db8::/56"

func removeVpc(c *change) {
	c.touch(c.Before.Text("id"))
	c.vpcs.remove(c.Before.Text("id"))
}

func vpcRange(c *change, v tfplan.Values, present bool) {
	id := c.ref(v, "vpc_id", vpcKind)
	c.touch(id)
	vpc := c.vpcs.byID[id]
	switch {
	case c.IsUnknown(id), v.Unknown("cidr_block"):
		c.blind(v, "cidr_block", id, "DescribeVpcs", "DescribeRouteTables")
	case vpc != nil:
		vpc.CidrBlockAssociationSet = slices.DeleteFunc(vpc.CidrBlockAssociationSet, func(a account.CidrAssociation) bool { return a.CidrBlock == v.Text("cidr_block") })
		if present {
			vpc.CidrBlockAssociationSet = append(vpc.CidrBlockAssociationSet, account.CidrAssociation{CidrBlock: v.Text("cidr_block")})
		}
	}
}

func putDHCPOptions(c *change) {
	if !c.Creates() { // only its tags can change
		return
	}
	v, id := c.After, c.self(dhcpKind)
	c.touch(id)
	options := &account.DhcpOptions{DhcpOptionsId: id}
	add := func(key string, values ...string) {
		configuration := account.DhcpConfiguration{Key: key}
		for _, value := range values {
			configuration.Values = append(configuration.Values, account.AttributeValue{Value: value})
		}
		options.DhcpConfigurations = append(options.DhcpConfigurations, configuration)
	}
	add("domain-name", v.Text("domain_name"))
	add("domain-name-servers", v.Texts("domain_name_servers")...)
	c.held.DhcpOptions = append(c.held.DhcpOptions, options)
	for _, name := range []string{"domain_name", "domain_name_servers"} {
		if v.Unknown(name) {
			c.blind(v, name, id, "DescribeDhcpOptions")
		}
	}
}

func dhcpAssociation(c *change, v tfplan.Values, present bool) {
	id := c.ref(v, "vpc_id", vpcKind)
	c.touch(id)
	if vpc := c.vpcs.byID[id]; vpc != nil {
		if vpc.DhcpOptionsId = "default"; present {
			vpc.DhcpOptionsId = c.ref(v, "dhcp_options_id", dhcpKind)
		}
	}
}

// reservedAddresses are those that AWS keeps in every subnet.
const reservedAddresses = 5

func putSubnet(c *change) {
	v, id := c.After, c.self(subnetKind)
	c.touch(id)
	subnet := own(c, c.subnets, id)
	if subnet == nil {
		return
	}
	subnet.MapPublicIpOnLaunch, subnet.AssignIpv6AddressOnCreation = v.True("map_public_ip_on_launch"), v.True("assign_ipv6_address_on_creation")
	subnet.Ipv6Native, subnet.EnableDns64, subnet.Tags = v.True("ipv6_native"), v.True("enable_dns64"), tagsOf(v)
	if c.Creates() {
		subnet.SubnetId, subnet.VpcId, subnet.CidrBlock = id, c.ref(v, "vpc_id", vpcKind), v.Text("cidr_block")
		subnet.AvailabilityZone, subnet.AvailabilityZoneId = v.Text("availability_zone"), v.Text("availability_zone_id")
		if prefix, err := netip.ParsePrefix(subnet.CidrBlock); err == nil && prefix.Addr().Is4() && prefix.Bits() >= 16 {
			subnet.AvailableIpAddressCount = 1<<(32-prefix.Bits()) - reservedAddresses
		} else if !subnet.Ipv6Native {
			c.blind(v, "cidr_block", subnet.VpcId, "DescribeSubnets")
		}
		if subnet.AvailabilityZone == "" {
			subnet.AvailabilityZone = cmp.Or(subnet.AvailabilityZoneId, c.standIn("", "the zone of "+c.Address, false))
			c.blind(v, "availability_zone", "", "DescribeInstanceTypeOfferings")
		}
		c.aclOfSubnet[id] = ""
		if vpc := c.vpcs.byID[subnet.VpcId]; vpc != nil {
			subnet.BlockPublicAccessStates = vpc.BlockPublicAccessStates
		}
	}
	c.near(subnet.VpcId)
	if block := c.subnetRange(subnet); block != "" {
		subnet.Ipv6CidrBlockAssociationSet = []account.Ipv6CidrAssociation{{Ipv6CidrBlock: block}}
	}
}

// subnetRange makes up an IPv6 range for a subnet that gets a part of one which AWS has yet to choose.
func (c *change) subnetRange(subnet *account.Subnet) string {
	vpc := c.vpcs.byID[subnet.VpcId]
	if !c.After.Unknown("ipv6_cidr_block") || !c.After.Set("ipv6_cidr_block") || vpc == nil || len(vpc.Ipv6CidrBlockAssociationSet) == 0 {
		return c.After.Text("ipv6_cidr_block")
	}
	return fmt.Sprintf("2001:db8:0:%x::/64", len(c.subnets.byID)%256)
}

func removeSubnet(c *change) {
	c.touch(c.Before.Text("id"))
	c.subnets.remove(c.Before.Text("id"))
}

func internetGateway(c *change, v tfplan.Values, present bool) {
	id := v.Text("id")
	if present {
		id = c.self(gatewayKind)
	}
	if present && c.Creates() {
		c.gateways.add(id, &account.InternetGateway{InternetGatewayId: id})
	}
	if present && v.Unknown("vpc_id") && !v.Set("vpc_id") { // a separate resource attaches it
		return
	}
	c.attachGateway(v, id, present)
}

func gatewayAttachment(c *change, v tfplan.Values, present bool) {
	c.attachGateway(v, c.ref(v, "internet_gateway_id", gatewayKind), present)
}

func (c *change) attachGateway(v tfplan.Values, id string, present bool) {
	vpc := c.ref(v, "vpc_id", vpcKind)
	c.touch(id)
	c.near(vpc)
	if c.IsUnknown(id) || c.IsUnknown(vpc) {
		c.blind(v, "vpc_id", vpc, "DescribeInternetGateways")
		return
	}
	gateway := c.gateways.add(id, &account.InternetGateway{InternetGatewayId: id})
	if c.deadTargets[id] = !present; present {
		gateway.Attachments = []account.GatewayAttachment{{VpcId: vpc, State: "available"}}
	}
}

func putNatGateway(c *change) {
	if !c.Creates() {
		return
	}
	v, id := c.After, c.self(natKind)
	c.touch(id)
	nat := c.nats.add(id, &account.NatGateway{
		NatGatewayId: id, ConnectivityType: v.Text("connectivity_type"), AvailabilityMode: v.Text("availability_mode"),
	})
	if nat.AvailabilityMode == "regional" {
		nat.VpcId = c.ref(v, "vpc_id", vpcKind)
		// AWS makes its route table, which leads to the internet gateway.
		nat.RouteTableId = c.standIn(tableKind.Prefix, "the route table of "+c.Address, false)
		c.tables.add(nat.RouteTableId, &account.RouteTable{RouteTableId: nat.RouteTableId, VpcId: nat.VpcId})
		for _, gateway := range c.gateways.byID {
			if len(gateway.Attachments) > 0 && gateway.Attachments[0].VpcId == nat.VpcId {
				c.tables.byID[nat.RouteTableId].Routes = []account.Route{{DestinationCidrBlock: anywhere, GatewayId: gateway.InternetGatewayId}}
			}
		}
	} else if nat.SubnetId = c.ref(v, "subnet_id", subnetKind); c.subnets.byID[nat.SubnetId] != nil {
		nat.VpcId = c.subnets.byID[nat.SubnetId].VpcId
	}
	c.near(nat.VpcId)
	if c.IsUnknown(nat.SubnetId) || c.IsUnknown(nat.VpcId) {
		c.blind(v, "subnet_id", "", "DescribeNatGateways")
	}
	if nat.ConnectivityType != "private" && getsNewAddress(v) {
		nat.NatGatewayAddresses = []account.NatGatewayAddress{{PublicIp: standInAddress, IsPrimary: true}}
	}
}

// getsNewAddress reports whether AWS has yet to choose a NAT gateway's address, which then no allow-list can hold.
func getsNewAddress(v tfplan.Values) bool {
	if !v.Unknown("allocation_id") {
		return false
	}
	sources := v.Follow("allocation_id", &addressKind.Kind)
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(s tfplan.Source) bool {
		return s.After.Text("address") != "" || s.After.Set("public_ipv4_pool") || s.After.Text("ipam_pool_id") != ""
	})
}

func removeNatGateway(c *change) {
	if nat := c.nats.byID[c.Before.Text("id")]; nat != nil {
		nat.State = "deleted"
	}
	removeTarget(c)
}

func removeTarget(c *change) {
	c.touch(c.Before.Text("id"))
	c.deadTargets[c.Before.Text("id")] = true
}
