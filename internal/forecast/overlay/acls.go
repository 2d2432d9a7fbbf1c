package overlay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const readACLs = "DescribeNetworkAcls"

func openACL() []account.NetworkAclEntry {
	var entries []account.NetworkAclEntry
	for _, egress := range []bool{false, true} {
		entries = append(entries,
			account.NetworkAclEntry{RuleNumber: 100, Egress: egress, Protocol: "-1", RuleAction: "allow", CidrBlock: anywhere},
			account.NetworkAclEntry{RuleNumber: 101, Egress: egress, Protocol: "-1", RuleAction: "allow", Ipv6CidrBlock: anywhereIPv6})
	}
	return entries
}

func putACL(c *change) {
	id := c.self(aclKind)
	acl := own(c, c.acls, id)
	if c.Creates() {
		acl.NetworkAclId, acl.VpcId = id, c.ref(c.After, "vpc_id", vpcKind)
		if c.IsUnknown(acl.VpcId) {
			c.blind(c.After, "vpc_id", "", readACLs)
		}
	}
	c.inlineACL(id)
}

// putDefaultACL starts by deleting every rule, as the provider does.
func putDefaultACL(c *change) {
	id := c.self(aclKind)
	if acl := c.acls.byID[id]; acl != nil && c.Creates() {
		acl.Entries = nil
	}
	c.inlineACL(id)
}

func (c *change) inlineACL(id string) {
	v := c.After
	c.touch(id)
	for direction, egress := range map[string]bool{"ingress": false, "egress": true} {
		if v.WhollyUnknown(direction) {
			if v.Set(direction) {
				c.blind(v, direction, c.vpcOfACL(id), readACLs)
			}
			continue
		}
		for _, rule := range c.old.Blocks(direction) {
			c.setACLRule(id, rule, account.NetworkAclEntry{RuleNumber: rule.Int("rule_no"), Egress: egress}, false)
		}
		for _, rule := range v.Blocks(direction) {
			c.setACLRule(id, rule, account.NetworkAclEntry{RuleNumber: rule.Int("rule_no"), Egress: egress, RuleAction: rule.Text("action")}, true)
		}
	}
	if v.WhollyUnknown("subnet_ids") && !v.Set("subnet_ids") {
		return
	}
	before, after := c.old.Texts("subnet_ids"), c.subnetsIn(v, "subnet_ids")
	for _, subnet := range slices.Concat(before, after) {
		if stays := slices.Contains(after, subnet); stays != slices.Contains(before, subnet) {
			c.associateACL(v, "subnet_ids", subnet, id, stays)
		}
	}
}

func (c *change) vpcOfACL(id string) string {
	if acl := c.acls.byID[id]; acl != nil {
		return acl.VpcId
	}
	return id
}

var protocolNumbers = map[string]string{"all": "-1", "icmp": "1", "tcp": "6", "udp": "17", "icmpv6": "58"}

func protocolNumber(name string) string {
	return cmp.Or(protocolNumbers[strings.ToLower(name)], name)
}

// setACLRule takes a rule with an unknown range to allow everything, or to deny nothing.
func (c *change) setACLRule(id string, v tfplan.Values, rule account.NetworkAclEntry, present bool) {
	c.touch(id)
	if c.IsUnknown(id) {
		c.blind(v, "network_acl_id", "", readACLs)
	}
	acl := c.acls.byID[id]
	if acl == nil {
		return
	}
	c.near(acl.VpcId)
	acl.Entries = slices.DeleteFunc(acl.Entries, func(other account.NetworkAclEntry) bool {
		return other.RuleNumber == rule.RuleNumber && other.Egress == rule.Egress
	})
	rule.Protocol, rule.CidrBlock, rule.Ipv6CidrBlock = protocolNumber(v.Text("protocol")), v.Text("cidr_block"), v.Text("ipv6_cidr_block")
	rule.PortRange = &account.PortRange{From: v.Int("from_port"), To: v.Int("to_port")}
	for _, name := range []string{"rule_no", "rule_number", "action", "rule_action", "protocol", "from_port", "to_port"} {
		if v.Unknown(name) {
			c.blind(v, name, acl.VpcId, readACLs)
		}
	}
	switch {
	case v.Unknown("cidr_block"):
		rule.CidrBlock, present = anywhere, strings.EqualFold(rule.RuleAction, "allow")
		c.assume(v, "cidr_block", id, snapshot.NetworkACLsPart)
	case v.Unknown("ipv6_cidr_block"):
		rule.Ipv6CidrBlock, present = anywhereIPv6, strings.EqualFold(rule.RuleAction, "allow")
		c.assume(v, "ipv6_cidr_block", id, snapshot.NetworkACLsPart)
	}
	if present {
		acl.Entries = append(acl.Entries, rule)
	}
}

func aclRule(c *change, v tfplan.Values, present bool) {
	rule := account.NetworkAclEntry{RuleNumber: v.Int("rule_number"), Egress: v.True("egress"), RuleAction: v.Text("rule_action")}
	c.setACLRule(c.ref(v, "network_acl_id", aclKind), v, rule, present)
}

func aclAssociation(c *change, v tfplan.Values, present bool) {
	c.associateACL(v, "subnet_id", c.ref(v, "subnet_id", subnetKind), c.ref(v, "network_acl_id", aclKind), present)
}

func (c *change) associateACL(v tfplan.Values, name, subnet, acl string, present bool) {
	c.touch(subnet, acl)
	c.near(c.vpcOfACL(acl))
	switch {
	case c.IsUnknown(subnet + acl):
		c.blind(v, name, c.vpcOfACL(acl), readACLs)
	case present:
		c.aclOfSubnet[subnet] = acl
	case c.aclOfSubnet[subnet] == "": // unless another ACL has just taken it
		c.aclOfSubnet[subnet] = ""
	}
}

func removeACL(c *change) {
	id := c.Before.Text("id")
	c.touch(id)
	if acl := c.acls.byID[id]; acl != nil {
		for _, association := range acl.Associations {
			c.associateACL(c.Before, "subnet_ids", association.SubnetId, id, false)
		}
	}
	c.acls.remove(id)
}

func (r *region) finishACLs() {
	defaults := map[string]*account.NetworkAcl{}
	for _, acl := range r.acls.byID {
		acl.Associations = slices.DeleteFunc(acl.Associations, func(a account.NetworkAclAssociation) bool {
			_, moved := r.aclOfSubnet[a.SubnetId]
			return moved
		})
		if acl.IsDefault {
			defaults[acl.VpcId] = acl
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.aclOfSubnet)) {
		subnet := r.subnets.byID[id]
		if subnet == nil {
			continue
		}
		if acl := cmp.Or(r.acls.byID[r.aclOfSubnet[id]], defaults[subnet.VpcId]); acl != nil {
			acl.Associations = append(acl.Associations, account.NetworkAclAssociation{SubnetId: id, NetworkAclAssociationId: "aclassoc-" + account.Digest(id)[:17]})
		}
	}
}
