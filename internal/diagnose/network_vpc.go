package diagnose

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func vpcChecks() []*Check {
	return []*Check{{
		Code: subnetInvalid,
		Doc: "A subnet of the nodes is gone, lies in another VPC than the cluster, has no IPv4 range, or has no IPv6 range in an IPv6 cluster. " +
			"Under custom networking, the nodes' zone has no ENIConfig, or one whose subnet is not in that zone of the VPC. " +
			"It is a warning when only the control plane names the subnet.",
		Quiet:   "In a shared VPC, a subnet that this account cannot see gives an unknown finding.",
		Remedy:  "Give the group subnets of the cluster's VPC. A managed group's subnets cannot change, so replace the group.",
		Needs:   []snapshot.Part{snapshot.GroupsPart, snapshot.NamedSubnetsPart},
		Uses:    []snapshot.Part{snapshot.SubnetsPart, snapshot.ENIConfigsPart},
		Changes: []string{"DeleteSubnet", "DisassociateSubnetCidrBlock", "ModifySubnetAttribute"},
		Run:     func(p *Pass) { checkSubnets(p); checkENIConfigs(p) },
	}, {
		Code: securityGroupNotFound,
		Doc:  "A security group of the cluster or of a launch template is gone, or lies in another VPC.",
		Quiet: "The group belongs to another VPC but nodes run with it, which a security group's VPC association allows. " +
			"In a shared VPC, a group that this account cannot see gives an unknown finding.",
		Remedy:  "Launch the nodes with a group that exists.",
		Needs:   []snapshot.Part{snapshot.GroupsPart, snapshot.NamedSecurityGroupsPart},
		Uses:    []snapshot.Part{snapshot.SecurityGroupsPart, snapshot.TemplatesPart},
		Changes: []string{"DeleteSecurityGroup"},
		Run:     checkSecurityGroupsExist,
	}, {
		Code:    vpcDNSDisabled,
		Doc:     "The VPC has DNS support or DNS hostnames switched off. Nodes need both, to resolve the cluster's endpoint and to get the name that they register under.",
		Quiet:   "Both are on.",
		Remedy:  "Switch both on, and replace the nodes that were launched without them.",
		Needs:   []snapshot.Part{snapshot.VpcDNSPart},
		Uses:    []snapshot.Part{snapshot.GroupsPart},
		Changes: []string{"ModifyVpcAttribute"},
		Run:     checkVpcDNS,
	}, {
		Code:     dhcpOptionsCustom,
		Severity: finding.Warning,
		Doc: "The VPC's DHCP options lack Amazon's resolver, or set a domain other than the region's. " +
			"Other resolvers may not know the cluster's private endpoint, and another domain may give nodes a name that the cluster refuses.",
		Quiet:   "Nodes are joining.",
		Remedy:  "Have the resolvers forward to Amazon's, or use AmazonProvidedDNS and the region's own domain name.",
		Needs:   []snapshot.Part{snapshot.VpcPart, snapshot.DHCPPart},
		Uses:    []snapshot.Part{snapshot.GroupsPart},
		Changes: []string{"AssociateDhcpOptions"},
		Run:     checkDHCPOptions,
	}}
}

// groupsNaming lists the groups whose list, as ids gives it, holds an ID.
func (p *Pass) groupsNaming(id string, ids func(snapshot.Group) []string) []snapshot.Group {
	return slices.DeleteFunc(p.networkedGroups(), func(g snapshot.Group) bool { return !slices.Contains(ids(g), id) })
}

func namesOfGroups(groups []snapshot.Group) []string {
	return distinctOf(groups, func(g snapshot.Group) string { return g.Name })
}

// allNamed lists the cluster's own IDs and then those of its groups.
func (p *Pass) allNamed(own []string, ids func(snapshot.Group) []string) []string {
	for _, group := range p.networkedGroups() {
		own = slices.Concat(own, ids(group))
	}
	return distinctOf(own, func(id string) string { return id })
}

func checkSubnets(p *Pass) {
	subnetsOf := func(g snapshot.Group) []string { return g.Subnets }
	for _, id := range p.allNamed(p.Cluster.Subnets, subnetsOf) {
		subnet, known := p.Network.Subnet(id)
		groups := p.groupsNaming(id, subnetsOf)
		how, problem, fix := certain, "", p.leaveSubnet(id, groups)
		switch {
		case !known:
			continue
		case subnet.Missing && p.survey().Shared:
			how, problem = unanswered, "is gone, or no longer shared with this account"
		case subnet.Missing:
			problem = "does not exist"
		case p.Cluster.VpcID != "" && subnet.VpcID != p.Cluster.VpcID:
			problem = "is in " + subnet.VpcID + ", and the cluster in " + p.Cluster.VpcID
		case !subnet.IPv4.IsValid():
			problem = "has no IPv4 range, which nodes need also in an IPv6 cluster"
		case p.Cluster.IPv6 && !subnet.IPv6.IsValid():
			problem, fix = "has no IPv6 range, and the cluster is IPv6", p.addIPv6Range(subnet)
		case p.Cluster.IPv6 && !subnet.AssignsIPv6:
			// A launch template can ask for an address itself, as Karpenter's do.
			groups = slices.DeleteFunc(groups, func(g snapshot.Group) bool { return g.Kind != snapshot.Managed })
			if len(groups) == 0 {
				continue
			}
			how, problem, fix = guess, "assigns no IPv6 addresses, and the cluster is IPv6", p.assignIPv6(finding.Advise("have the subnet assign them"), id)
		default:
			continue
		}
		if len(groups) == 0 && p.Cluster.Exists() && how == certain {
			how = harmless
		}
		users := namesOfGroups(groups)
		if slices.Contains(p.Cluster.Subnets, id) {
			users = append(users, "the cluster")
		}
		p.Raise(id, id+" "+problem).Is(how).Affects(namesOfGroups(groups)...).Saw("it is named by " + strings.Join(users, ", ")).Fix(fix)
	}
}

func (p *Pass) leaveSubnet(id string, groups []snapshot.Group) finding.Fix {
	fix := finding.Advise("name subnets of the cluster's VPC instead; a managed group or a Fargate profile must be replaced for that")
	for _, group := range groups {
		rest := slices.DeleteFunc(slices.Clone(group.Subnets), func(other string) bool { return other == id || !p.Network.Subnets[other].IPv4.IsValid() })
		if group.Kind == snapshot.SelfManaged && len(group.ScalingGroups) == 1 && len(rest) > 0 {
			fix = fix.Run(p.aws("autoscaling", "update-auto-scaling-group", "--auto-scaling-group-name", group.ScalingGroups[0], "--vpc-zone-identifier", strings.Join(rest, ","))...)
		}
	}
	return fix
}

func (p *Pass) assignIPv6(fix finding.Fix, subnet string) finding.Fix {
	return fix.Run(p.aws("ec2", "modify-subnet-attribute", "--subnet-id", subnet, "--assign-ipv6-address-on-creation")...)
}

// addIPv6Range picks a /64 by the subnet's place among those without one, so that the fixes of several do not collide.
func (p *Pass) addIPv6Range(subnet snapshot.Subnet) finding.Fix {
	fix := finding.Advise("give the subnet an IPv6 range of the VPC's, and have it assign addresses")
	var taken []netip.Prefix
	skip := 0
	for _, other := range p.Network.Subnets {
		taken = append(taken, other.IPv6)
		if !other.IPv6.IsValid() && other.ID < subnet.ID {
			skip++
		}
	}
	for _, whole := range p.Network.VPC.CIDRs {
		for n, address := 0, whole.Addr().As16(); n < 256 && whole.Addr().Is6(); n++ {
			address[7] = byte(n)
			block := netip.PrefixFrom(netip.AddrFrom16(address), 64)
			if !whole.Contains(block.Addr()) || slices.ContainsFunc(taken, block.Overlaps) {
				continue
			}
			if skip--; skip < 0 {
				return p.assignIPv6(fix.Run(p.aws("ec2", "associate-subnet-cidr-block", "--subnet-id", subnet.ID, "--ipv6-cidr-block", block.String())...), subnet.ID)
			}
		}
	}
	return fix
}

func checkSecurityGroupsExist(p *Pass) {
	groupsOf := func(g snapshot.Group) []string { return g.SecurityGroups }
	clusters := append([]string{p.Cluster.ClusterSecurityGroup}, p.Cluster.SecurityGroups...)
	for _, id := range p.allNamed(clusters, groupsOf) {
		found, known := p.Network.SecurityGroup(id)
		groups := p.groupsNaming(id, groupsOf)
		how, problem := certain, "does not exist"
		switch {
		case !known:
			continue
		case found.Missing && p.survey().Shared:
			how, problem = unanswered, "is gone, or belongs to the VPC's owner"
		case found.Missing:
		case p.Cluster.VpcID == "" || found.VpcID == p.Cluster.VpcID || len(groups) == 0 || slices.ContainsFunc(p.Instances, func(i snapshot.Instance) bool {
			return slices.Contains(i.SecurityGroups, id)
		}):
			continue
		default:
			problem = "is of " + found.VpcID + ", and the cluster is in " + p.Cluster.VpcID
			if !slices.ContainsFunc(groups, func(g snapshot.Group) bool { return len(g.Issues) > 0 || g.Status == snapshot.Requested }) {
				how = guess // it may be associated with this VPC too
			}
		}
		draft := p.Raise(id, "security group "+id+" "+problem).Is(how).Affects(namesOfGroups(groups)...)
		switch {
		case id == p.Cluster.ClusterSecurityGroup:
			draft.Saw("it is the cluster security group").Fix(finding.Advise("EKS cannot be given another cluster security group: ask AWS Support, or create the cluster again"))
		case slices.Contains(clusters, id):
			draft.Saw("it is one of the cluster's additional security groups").Fix(finding.Advise("take it out of the cluster's securityGroupIds"))
		}
		for _, group := range groups {
			if group.Template != nil && slices.Contains(group.Template.SecurityGroups, id) {
				draft.Saw(group.Template.Source + " of " + group.Name + " names it").Fix(finding.Advise("make a version of the launch template that names " +
					cmp.Or(p.Cluster.ClusterSecurityGroup, "a group of the cluster's VPC") + " instead, and move the group to that version"))
			}
		}
		draft.Fix(finding.Advise("launch the nodes with a security group that exists"))
	}
}

func checkVpcDNS(p *Pass) {
	vpc, fix := p.Cluster.VpcID, finding.Advise("switch both on (enable_dns_support, enable_dns_hostnames), and replace the nodes that were launched without them")
	var off []string
	if !p.Network.DNSSupport { // first, since hostnames need it
		off, fix = append(off, "enableDnsSupport"), fix.Run(p.aws("ec2", "modify-vpc-attribute", "--vpc-id", vpc, "--enable-dns-support")...)
	}
	if !p.Network.DNSHostnames {
		off, fix = append(off, "enableDnsHostnames"), fix.Run(p.aws("ec2", "modify-vpc-attribute", "--vpc-id", vpc, "--enable-dns-hostnames")...)
	}
	if len(off) == 0 {
		return
	}
	draft := p.Raise(vpc, vpc+" has "+strings.Join(off, " and ")+" off").Affects(namesOfGroups(p.networkedGroups())...).Fix(fix)
	for _, attribute := range off {
		draft.Saw(attribute + " is false")
	}
}

func checkDHCPOptions(p *Pass) {
	options, id := p.Network.DHCP, p.Network.VPC.DHCPOptionsID
	amazons := []string{"AmazonProvidedDNS", "169.254.169.253", "fd00:ec2::253"}
	for _, whole := range p.Network.VPC.CIDRs {
		amazons = append(amazons, whole.Addr().Next().Next().String())
	}
	domain := p.Region + ".compute.internal"
	if p.Region == "us-east-1" {
		domain = "ec2.internal"
	}
	var odd []string
	if len(options.Servers) > 0 && !slices.ContainsFunc(options.Servers, func(server string) bool { return slices.Contains(amazons, server) }) {
		odd = append(odd, "domain-name-servers is "+strings.Join(options.Servers, ", ")+", without AmazonProvidedDNS")
	}
	if len(options.DomainNames) > 0 && options.DomainNames[0] != domain {
		odd = append(odd, "domain-name is "+strings.Join(options.DomainNames, " ")+", not "+domain)
	}
	if len(odd) == 0 {
		return
	}
	// No command: other options for the whole VPC would break whatever relies on these.
	p.Raise(id, id+" gives the nodes DNS settings that differ from Amazon's").Is(guess).Stops(progress.Booted, connected, progress.Registered).
		Affects(namesOfGroups(p.networkedGroups())...).Saw(odd...).Involves(p.Cluster.VpcID).
		Fix(finding.Advise("if nodes fail to join, have these resolvers forward to Amazon's, or associate DHCP options with AmazonProvidedDNS and the domain " + domain))
}
