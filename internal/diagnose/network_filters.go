package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func groupChanges(more ...string) []string {
	return append(more, "RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress", "ModifySecurityGroupRules")
}

func filterChecks() []*Check {
	groupUses := []snapshot.Part{snapshot.TemplatesPart, snapshot.NamedSecurityGroupsPart, snapshot.PrefixListsPart}
	return []*Check{{
		Code: securityGroupBlocksAPI,
		Doc: "Security groups do not let port 443 through from the nodes to the control plane. " +
			"A launch template's security groups replace the cluster security group, which would have allowed it.",
		Quiet:   "A rule of any of the groups allows it, by range, by group or by prefix list; or private access is off, so that nodes use the public endpoint.",
		Remedy:  "Add the rules, or add the cluster security group to the launch template.",
		Needs:   pathNeeds(snapshot.SecurityGroupsPart),
		Uses:    groupUses,
		Changes: groupChanges(),
		Run: func(p *Pass) {
			p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
				return same[0].Resource + " does not let the nodes reach the cluster's API", p.addGroupRules("let the nodes and the control plane reach each other", same)
			})
		},
	}, {
		Code:    securityGroupBlocksEgress,
		Doc:     "The nodes' security groups do not let them send to port 443 of EC2, ECR, S3 or the cluster's public endpoint.",
		Quiet:   "The rules reach the endpoints and S3's prefix list, and the nodes need no more. Rules for only some public ranges give NetworkPathUnknown.",
		Remedy:  "Put back the outbound rule for port 443. If the group is closed by design, add VPC endpoints and allow those.",
		Needs:   pathNeeds(snapshot.SecurityGroupsPart),
		Uses:    append([]snapshot.Part{snapshot.EndpointsPart, snapshot.ServiceRangesPart, snapshot.ImagesPart, snapshot.TransitPart}, groupUses...),
		Changes: groupChanges(),
		Run: func(p *Pass) {
			p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
				return same[0].Resource + " does not let the nodes make the outbound HTTPS calls that they need", p.addGroupRules("allow the outbound traffic", same)
			})
		},
	}, {
		Code:     securityGroupBlocksKubelet,
		Severity: finding.Warning,
		Doc:      "Security groups do not let port 10250 through from the control plane to the nodes. Nodes join, but kubectl logs, exec and port-forward fail.",
		Quiet:    "A rule allows it. Where the same groups also keep the nodes from the API, that finding's fix holds this rule too.",
		Remedy:   "Allow port 10250 from the cluster security group.",
		Needs:    pathNeeds(snapshot.SecurityGroupsPart),
		Uses:     groupUses,
		Changes:  groupChanges(),
		Run: func(p *Pass) {
			p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
				return same[0].Resource + " does not let the control plane reach the kubelets", p.addGroupRules("allow port 10250 from the control plane", same)
			})
		},
	}, {
		Code: networkACLBlocks,
		Doc: "A network ACL on the nodes' path drops their requests or the replies. ACLs keep no state, so replies need a rule of their own: " +
			"to ports 32768-60999 on Linux, 49152-65535 on Windows and 1024-65535 on a NAT gateway. It is a warning when only some connections are dropped, until nodes fail to join, or when only the control plane's are.",
		Quiet:   "A rule with a lower number allows the traffic, or the rules deny under a tenth of the ports or only some public ranges.",
		Remedy:  "Allow port 443 one way and ports 1024-65535 the other, before the rule that denies.",
		Needs:   pathNeeds(snapshot.NetworkACLsPart),
		Uses:    routingParts(snapshot.RouteTablesPart, snapshot.ServiceRangesPart, snapshot.SecurityGroupsPart, snapshot.TransitPart),
		Changes: []string{"CreateNetworkAclEntry", "DeleteNetworkAclEntry", "ReplaceNetworkAclEntry", "ReplaceNetworkAclAssociation"},
		Run:     func(p *Pass) { p.raiseBlockages((*Pass).describeACL) },
	}}
}

// ruleCovers reports whether rule a allows all that b does.
func ruleCovers(a, b netpath.Rule) bool {
	return a.Egress == b.Egress && a.Ports.From <= b.Ports.From && b.Ports.To <= a.Ports.To && a.Peer.Bits() <= b.Peer.Bits() && a.Peer.Overlaps(b.Peer)
}

// opensClosedGroup reports whether the missing rule is one to the whole internet, for a group that seems never to have
// had one: its owner chose where port 443 may go, or made it for the control plane.
func (p *Pass) opensClosedGroup(o blockage) bool {
	rule := o.Missing
	if !rule.Egress || rule.Peer.Bits() > 0 || rule.PeerList != "" || p.Changed[o.Resource].Call == "RevokeSecurityGroupEgress" {
		return false
	}
	group, _ := p.Network.SecurityGroup(o.Resource)
	return slices.Contains(p.Cluster.SecurityGroups, group.ID) || slices.ContainsFunc(group.Egress, netpath.CarriesHTTPS)
}

func (p *Pass) keepGroupClosed(o blockage) finding.Fix {
	for _, id := range slices.Sorted(maps.Keys(p.Network.SecurityGroups)) {
		node := o.node
		node.SecurityGroups = []string{id}
		reaches := func(to netpath.Destination) bool { return p.survey().Trace(node, to).Verdict != netpath.Blocked }
		meantForNodes := id != p.Cluster.ClusterSecurityGroup && !p.Network.SecurityGroups[id].Default
		if slices.Contains(p.Cluster.SecurityGroups, o.Resource) && meantForNodes && reaches(o.to) && reaches(netpath.API) && reaches(netpath.Kubelet) {
			return finding.Advise(o.Resource + " is the control plane's own: launch the nodes with " + id + ", which the control plane admits")
		}
	}
	if slices.Contains(p.Cluster.SecurityGroups, o.Resource) {
		return finding.Advise(o.Resource + " is the control plane's own: launch the nodes with the cluster security group too, or with one of their own")
	}
	return finding.Advise(o.Resource + " limits where port 443 may go, so add VPC endpoints for the services that the nodes cannot reach, and allow those; " +
		"only if the nodes are meant to reach the internet, allow port 443 to " + o.Missing.Peer.String() + " (authorize-security-group-egress)")
}

func (p *Pass) addGroupRules(advice string, same []blockage) finding.Fix {
	if i := slices.IndexFunc(same, p.opensClosedGroup); i >= 0 {
		return p.keepGroupClosed(same[i])
	}
	fix := finding.Advise(advice)
	for _, o := range same {
		rule := o.Missing
		narrow := rule.PeerGroup != "" || rule.PeerList != ""
		if narrow && slices.ContainsFunc(same, func(wide blockage) bool {
			return wide.Resource == o.Resource && wide.Missing.PeerGroup+wide.Missing.PeerList == "" && ruleCovers(wide.Missing, rule)
		}) {
			continue
		}
		direction, port := "ingress", rule.Ports.From
		if rule.Egress {
			direction = "egress"
		}
		peer, shorthand, attribute := rule.Peer.String(), "IpRanges=[{CidrIp=%s}]", "cidr_ipv4"
		switch {
		case rule.PeerGroup != "":
			peer, shorthand, attribute = rule.PeerGroup, "UserIdGroupPairs=[{GroupId=%s}]", "referenced_security_group_id"
		case rule.PeerList != "":
			peer, shorthand, attribute = rule.PeerList, "PrefixListIds=[{PrefixListId=%s}]", "prefix_list_id"
		case rule.Peer.Addr().Is6():
			shorthand, attribute = "Ipv6Ranges=[{CidrIpv6=%s}]", "cidr_ipv6"
		}
		permission := fmt.Sprintf("IpProtocol=tcp,FromPort=%d,ToPort=%d,"+shorthand, port, port, peer)
		fix = fix.Run(p.aws("ec2", "authorize-security-group-"+direction, "--group-id", o.Resource, "--ip-permissions", permission)...).
			Declare(finding.Resource("aws_vpc_security_group_"+direction+"_rule", fmt.Sprintf("%s_%d_%s", o.Resource, port, peer)).
				Text("security_group_id", o.Resource).Text("ip_protocol", "tcp").Number("from_port", port).Number("to_port", port).Text(attribute, peer))
	}
	return fix
}

func (p *Pass) describeACL(same []blockage) (string, finding.Fix) {
	acl, _ := p.Network.ACLOf(same[0].Subnet)
	summary := acl.ID + " drops the nodes' traffic"
	switch {
	case same[0].cutsOff():
	case !slices.ContainsFunc(same, func(o blockage) bool { return o.to != netpath.Kubelet }):
		summary = acl.ID + " drops the control plane's traffic to the kubelets"
	default:
		summary = acl.ID + " drops some of the nodes' traffic"
	}

	fix := finding.Advise("allow the requests and their replies, before the rule that denies them")
	if before := same[0].Missing.Before; before < netpath.LastACLRule {
		fix.Advice += fmt.Sprintf("; this overrides rule %d for these ports, so first ask why it is there", before)
	}
	rules := distinctOf(same, func(o blockage) netpath.Rule { return o.Missing })
	for _, rule := range rules {
		if slices.ContainsFunc(rules, func(wide netpath.Rule) bool {
			return wide != rule && ruleCovers(wide, rule) && wide.Before <= rule.Before
		}) {
			continue
		}
		direction := "--ingress"
		if rule.Egress {
			direction = "--egress"
		}
		number := freeRuleNumber(acl, rule)
		if number == 0 {
			fix.Advice += fmt.Sprintf("; no number is free before %s rule %d, so renumber or delete that rule", direction[2:], rule.Before)
			continue
		}
		acl.Rules = append(slices.Clip(acl.Rules), snapshot.ACLRule{Number: number, Egress: rule.Egress})
		flag, attribute := "--cidr-block", "cidr_block"
		if rule.Peer.Addr().Is6() {
			flag, attribute = "--ipv6-cidr-block", "ipv6_cidr_block"
		}
		fix = fix.Run(p.aws("ec2", "create-network-acl-entry", "--network-acl-id", acl.ID, direction, "--rule-number", strconv.Itoa(number), "--rule-action", "allow",
			"--protocol", "tcp", "--port-range", fmt.Sprintf("From=%d,To=%d", rule.Ports.From, rule.Ports.To), flag, rule.Peer.String())...).
			Declare(finding.Resource("aws_network_acl_rule", fmt.Sprintf("%s_%s_%d", acl.ID, direction[2:], number)).
				Text("network_acl_id", acl.ID).Bool("egress", rule.Egress).Number("rule_number", number).Text("rule_action", "allow").
				Text("protocol", "tcp").Number("from_port", rule.Ports.From).Number("to_port", rule.Ports.To).Text(attribute, rule.Peer.String()))
	}
	return summary, fix
}

// freeRuleNumber is as late as will work, so that the ACL's other denials stay in force. It is 0 if there is none.
func freeRuleNumber(acl snapshot.NetworkACL, rule netpath.Rule) int {
	taken, last := map[int]bool{}, 90
	for _, r := range acl.Rules {
		if r.Egress == rule.Egress && r.Number < rule.Before {
			taken[r.Number], last = true, max(last, r.Number)
		}
	}
	if next := last + 10 - last%10; next < rule.Before {
		return next
	}
	number := rule.Before - 1
	for taken[number] {
		number--
	}
	return max(number, 0)
}
