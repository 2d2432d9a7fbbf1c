package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

const readGroups = "DescribeSecurityGroups"

// grant is one rule with one peer. EC2 merges and splits rules, so only these can be compared.
type grant struct {
	protocol string
	from, to int32
	// peer is a range, or the ID of a group or of a prefix list.
	peer string
}

func grantOf(protocol string, from, to int32, peer string) grant {
	if protocol = protocolNumber(protocol); protocol == "-1" {
		from, to = 0, 0
	}
	return grant{protocol, from, to, peer}
}

func grantsIn(rules []account.IpPermission) []grant {
	var grants []grant
	for _, rule := range rules {
		add := func(peer string) {
			grants = append(grants, grantOf(rule.IpProtocol, *cmp.Or(rule.FromPort, new(int32(0))), *cmp.Or(rule.ToPort, new(int32(65535))), peer))
		}
		for _, r := range rule.IpRanges {
			add(r.CidrIp)
		}
		for _, r := range rule.Ipv6Ranges {
			add(r.CidrIpv6)
		}
		for _, list := range rule.PrefixListIds {
			add(list.PrefixListId)
		}
		for _, pair := range rule.UserIdGroupPairs {
			add(pair.GroupId)
		}
	}
	return grants
}

func (g grant) rule() account.IpPermission {
	rule := account.IpPermission{IpProtocol: g.protocol}
	if g.protocol != "-1" {
		rule.FromPort, rule.ToPort = &g.from, &g.to
	}
	switch {
	case strings.HasPrefix(g.peer, "sg-"):
		rule.UserIdGroupPairs = []account.UserIdGroupPair{{GroupId: g.peer}}
	case strings.HasPrefix(g.peer, "pl-"):
		rule.PrefixListIds = []account.PrefixListId{{PrefixListId: g.peer}}
	case strings.Contains(g.peer, ":"):
		rule.Ipv6Ranges = []account.Ipv6Range{{CidrIpv6: g.peer}}
	default:
		rule.IpRanges = []account.IpRange{{CidrIp: g.peer}}
	}
	return rule
}

// selfAdmitting is a group as AWS makes it for a VPC or a cluster.
func selfAdmitting(id, name, vpc string) *account.SecurityGroup {
	return &account.SecurityGroup{
		GroupId: id, GroupName: name, VpcId: vpc,
		IpPermissions:       []account.IpPermission{grant{protocol: "-1", peer: id}.rule()},
		IpPermissionsEgress: []account.IpPermission{grant{protocol: "-1", peer: anywhere}.rule(), grant{protocol: "-1", peer: anywhereIPv6}.rule()},
	}
}

// putSecurityGroup makes a group with no rule at all: the provider revokes the egress that AWS gives it.
func putSecurityGroup(c *change) {
	id := c.self(groupKind)
	group := own(c, c.groups, id)
	if c.Creates() {
		group.GroupId, group.GroupName, group.VpcId = id, cmp.Or(c.After.Text("name"), id), c.ref(c.After, "vpc_id", vpcKind)
		if c.IsUnknown(group.VpcId) {
			c.blind(c.After, "vpc_id", id, readGroups)
		}
	}
	c.inlineRules(id)
}

// putDefaultGroup starts by revoking every rule, as the provider does.
func putDefaultGroup(c *change) {
	id := c.self(groupKind)
	if group := c.groups.byID[id]; group != nil && c.Creates() {
		group.IpPermissions, group.IpPermissionsEgress = nil, nil
	}
	c.inlineRules(id)
}

func removeSecurityGroup(c *change) {
	c.touch(c.Before.Text("id"))
	c.groups.remove(c.Before.Text("id"))
}

func (c *change) inlineRules(id string) {
	c.touch(id)
	for direction, egress := range map[string]bool{"ingress": false, "egress": true} {
		read := func(v tfplan.Values) (grants []grant) {
			for _, rule := range v.Blocks(direction) {
				grants = append(grants, c.grantsOfRule(rule, id, "protocol")...)
			}
			return grants
		}
		switch v := c.After; {
		case !v.WhollyUnknown(direction):
			c.changeRules(id, egress, read(c.old), read(v))
		case v.Set(direction):
			c.assume(v, direction, id, snapshot.SecurityGroupsPart)
			c.changeRules(id, egress, nil, []grant{{protocol: "-1", peer: anywhere}, {protocol: "-1", peer: anywhereIPv6}})
		}
	}
}

// grantsOfRule reads any of the three forms of rule. What is unknown in it is taken to allow everything.
func (c *change) grantsOfRule(v tfplan.Values, group, protocolName string) []grant {
	peers := slices.Concat(v.Texts("cidr_blocks"), v.Texts("ipv6_cidr_blocks"), v.Texts("prefix_list_ids"),
		[]string{v.Text("cidr_ipv4"), v.Text("cidr_ipv6"), v.Text("prefix_list_id"), c.ref(v, "referenced_security_group_id", groupKind)})
	if v.True("self") {
		peers = append(peers, group)
	}
	groups, list := c.members(v, "security_groups", groupKind)
	peers = append(peers, groups...)
	open := []string{"cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "cidr_ipv4", "cidr_ipv6", "prefix_list_id"}
	unknown := slices.IndexFunc(open, v.Unknown)
	// The provider leaves the source group to AWS where the rule has another peer.
	if unknown < 0 && !slices.ContainsFunc(peers, func(peer string) bool { return peer != "" }) {
		peers = append(peers, c.ref(v, "source_security_group_id", groupKind))
	}
	switch hidden := c.UnknownIn(strings.Join(peers, " ")); {
	case len(hidden) > 0:
		c.Doubts = append(c.Doubts, Doubt{What: hidden[0], Part: snapshot.SecurityGroupsPart, Scope: group})
		peers = []string{anywhere, anywhereIPv6}
	case unknown >= 0:
		c.assume(v, open[unknown], group, snapshot.SecurityGroupsPart)
		peers = []string{anywhere, anywhereIPv6}
	case list.Open:
		c.assume(v, "security_groups", group, snapshot.SecurityGroupsPart)
		peers = []string{anywhere, anywhereIPv6}
	}
	protocol := v.Text(protocolName)
	if scope := []string{protocolName, "from_port", "to_port"}; slices.ContainsFunc(scope, v.Unknown) {
		protocol = "-1"
		c.assume(v, scope[slices.IndexFunc(scope, v.Unknown)], group, snapshot.SecurityGroupsPart)
	}
	var grants []grant
	for _, peer := range peers {
		if peer != "" {
			if strings.Contains(peer, "/sg-") { // a group of another account
				peer = account.LastSegment(peer)
			}
			grants = append(grants, grantOf(protocol, v.Int("from_port"), v.Int("to_port"), peer))
		}
	}
	return grants
}

func (c *change) changeRules(id string, egress bool, before, after []grant) {
	c.touch(id)
	group := c.groups.byID[id]
	if group == nil {
		return
	}
	c.near(group.VpcId)
	rules := &group.IpPermissions
	if egress {
		rules = &group.IpPermissionsEgress
	}
	grants := after
	if len(before) > 0 {
		grants = grantsIn(*rules)
		update(&grants, before, after)
		*rules = nil
	}
	for _, g := range grants {
		*rules = append(*rules, g.rule())
	}
}

func (c *change) separateRule(v tfplan.Values, protocolName string, egress, present bool) {
	id := c.ref(v, "security_group_id", groupKind)
	switch grants := c.grantsOfRule(v, id, protocolName); {
	case c.IsUnknown(id):
		c.blind(v, "security_group_id", "", readGroups)
	case present:
		c.changeRules(id, egress, nil, grants)
	default:
		c.changeRules(id, egress, grants, nil)
	}
}

func groupRule(c *change, v tfplan.Values, present bool) {
	c.separateRule(v, "protocol", v.Text("type") == "egress", present)
}

func singleRule(egress bool) func(*change, tfplan.Values, bool) {
	return func(c *change, v tfplan.Values, present bool) { c.separateRule(v, "ip_protocol", egress, present) }
}
