package diagnose

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// This file builds the fixes that give nodes the endpoints that they lack.

// addInterfaceEndpoints says what is wrong with the endpoint of each blockage's service, and leaves the nodes admitted to all.
func (p *Pass) addInterfaceEndpoints(same []blockage) (lacks []string, fix finding.Fix) {
	var advice, absent []string
	var closed []blockage
	for _, to := range distinctOf(same, func(o blockage) netpath.Destination { return o.to }) {
		needing := slices.DeleteFunc(slices.Clone(same), func(o blockage) bool { return o.to != to })
		var endpoint snapshot.VpcEndpoint
		if existing := p.survey().EndpointsFor(to, snapshot.InterfaceEndpoint); len(existing) > 0 {
			endpoint = existing[0]
		}
		modify := p.aws("ec2", "modify-vpc-endpoint", "--vpc-endpoint-id", endpoint.ID)
		switch {
		case endpoint.ID == "":
			absent = append(absent, string(to))
			advice = append(advice, "create the endpoints, which AWS charges for by the hour")
			endpoint = p.planEndpoint(to, needing)
			fix = fix.And(p.createEndpoint(to, endpoint))
		case !endpoint.PrivateDNS:
			lacks = append(lacks, endpoint.ID+" for "+string(to)+" has private DNS off")
			advice = append(advice, "switch private DNS on (private_dns_enabled)")
			fix = fix.Run(append(modify, "--private-dns-enabled")...)
		default:
			lacks = append(lacks, endpoint.ID+" for "+string(to)+" is in no subnet")
			advice = append(advice, "give the endpoint a subnet")
			endpoint.Subnets = []string{needing[0].subnet}
			fix = fix.Run(append(modify, "--add-subnet-ids", needing[0].subnet)...)
		}
		closed = append(closed, p.groupsClosing(endpoint, needing)...)
	}
	if len(absent) > 0 {
		lacks = slices.Insert(lacks, 0, "there is no endpoint for "+strings.Join(absent, " or "))
	}
	if len(closed) > 0 {
		groups := distinctOf(closed, func(o blockage) string { return o.Resource })
		advice = append(advice, "let the nodes' port 443 through "+strings.Join(groups, " and ")+", or the endpoints will not help")
		fix = p.addGroupRules("", closed).And(fix) // first, since private DNS sends every caller in the VPC there
	}
	if slices.ContainsFunc(same, func(o blockage) bool { return o.to.FIPS() }) {
		advice = append(advice, "FIPS nodes call names that the ordinary endpoints do not serve: where the region offers no such "+
			"endpoint, use the image without FIPS, or set use_fips_endpoint=false in settings.aws.config")
	}
	fix.Advice = joinAdvice(advice)
	return lacks, fix
}

func joinAdvice(advice []string) string {
	return strings.Join(distinctOf(advice, func(sentence string) string { return sentence }), "; ")
}

// groupsClosing lists the security groups that would keep the nodes from an endpoint, once it is in use.
func (p *Pass) groupsClosing(endpoint snapshot.VpcEndpoint, needing []blockage) []blockage {
	var closed []blockage
	for _, o := range needing {
		for _, fault := range p.survey().Through(o.node, o.to, endpoint).Faults {
			if fault.Kind == netpath.GroupDenies {
				closed = append(closed, blockage{trip: o.trip, Fault: fault})
			}
		}
	}
	return closed
}

// planEndpoint puts a new endpoint where the others are, and behind security groups that admit the nodes: theirs, or
// else the control plane's.
func (p *Pass) planEndpoint(to netpath.Destination, needing []blockage) snapshot.VpcEndpoint {
	prefix := "com.amazonaws"
	if p.Partition == "aws-cn" {
		prefix = "cn.com.amazonaws"
	}
	var planned snapshot.VpcEndpoint
	sameZone := func(a, b blockage) bool { return p.Network.Subnets[a.subnet].Zone == p.Network.Subnets[b.subnet].Zone }
	for _, o := range withoutRepeats(needing, sameZone) {
		planned.Subnets = append(planned.Subnets, o.subnet) // an endpoint takes one subnet in each zone
	}
	var choices [][]string
	for _, sibling := range [...]netpath.Destination{netpath.ECRAPI, netpath.ECRRegistry, netpath.EC2, netpath.STS} {
		for _, endpoint := range p.survey().EndpointsFor(sibling, snapshot.InterfaceEndpoint) {
			if len(endpoint.Subnets) > 0 && len(endpoint.SecurityGroups) > 0 {
				planned.Subnets, choices = endpoint.Subnets, append(choices, endpoint.SecurityGroups)
			}
			if strings.HasPrefix(p.Partition, "aws-iso") { // each of these has a prefix of its own
				prefix, _, _ = strings.Cut(endpoint.Service, "."+p.Region+".")
			}
		}
	}
	planned.Service = prefix + "." + p.Region + "." + string(to)
	choices = append(choices, p.survey().ControlPlaneGroups())
	for _, planned.SecurityGroups = range choices {
		if len(planned.SecurityGroups) > 0 && len(p.groupsClosing(planned, needing)) == 0 {
			return planned
		}
	}
	planned.SecurityGroups = choices[0]
	return planned
}

func (p *Pass) createEndpoint(to netpath.Destination, e snapshot.VpcEndpoint) finding.Fix {
	command := slices.Concat(p.aws("ec2", "create-vpc-endpoint", "--vpc-id", p.Cluster.VpcID, "--vpc-endpoint-type", "Interface",
		"--service-name", e.Service, "--private-dns-enabled", "--subnet-ids"), e.Subnets)
	if len(e.SecurityGroups) > 0 {
		command = slices.Concat(command, []string{"--security-group-ids"}, e.SecurityGroups)
	}
	return finding.Fix{}.Run(command...).
		Declare(finding.Resource("aws_vpc_endpoint", string(to)).Text("vpc_id", p.Cluster.VpcID).Text("vpc_endpoint_type", "Interface").
			Text("service_name", e.Service).Bool("private_dns_enabled", true).
			List("subnet_ids", e.Subnets...).List("security_group_ids", e.SecurityGroups...))
}

// addS3Gateway gives a new gateway a policy, since without one it is a way out to every bucket of every account.
func (p *Pass) addS3Gateway(tables ...string) finding.Fix {
	if existing := p.survey().EndpointsFor(netpath.S3, snapshot.GatewayEndpoint); len(existing) > 0 {
		id := existing[0].ID
		fix := finding.Advise("add the route table to " + id + ", since ECR keeps image layers in S3").
			Run(append(p.aws("ec2", "modify-vpc-endpoint", "--vpc-endpoint-id", id, "--add-route-table-ids"), tables...)...)
		for _, table := range tables {
			fix = fix.Declare(finding.Resource("aws_vpc_endpoint_route_table_association", "s3_"+table).
				Text("vpc_endpoint_id", id).Text("route_table_id", table))
		}
		return fix
	}
	service := "com.amazonaws." + p.Region + ".s3"
	for _, list := range p.Network.ServiceRanges {
		if strings.HasSuffix(list.Name, "."+p.Region+".s3") {
			service = list.Name
		}
	}
	policy := p.policyWithGrant(`{"Version":"2012-10-17"}`, netpath.S3)
	return finding.Advise("create a gateway endpoint for the bucket in which ECR keeps image layers, and add to its policy any other that you need").
		Run(append(p.aws("ec2", "create-vpc-endpoint", "--vpc-id", p.Cluster.VpcID, "--vpc-endpoint-type", "Gateway", "--service-name", service,
			"--policy-document", policy, "--route-table-ids"), tables...)...).
		Declare(finding.Resource("aws_vpc_endpoint", "s3_"+tables[0]).Text("vpc_id", p.Cluster.VpcID).Text("vpc_endpoint_type", "Gateway").
			Text("service_name", service).Text("policy", policy).List("route_table_ids", tables...))
}

// endpointsInstead gives nodes what they need in a VPC that shows no way out to put back.
func (p *Pass) endpointsInstead(same []blockage) finding.Fix {
	var fix finding.Fix
	var services, toS3 []blockage
	for _, o := range same {
		switch o.to {
		case netpath.API:
			fix = fix.And(p.setAPIAccess(switchPrivateAccessOn, true, p.Cluster.PublicCIDRs))
		case netpath.S3:
			toS3 = append(toS3, o)
		default:
			services = append(services, o)
		}
	}
	_, interfaces := p.addInterfaceEndpoints(services)
	fix = fix.And(interfaces)
	if len(toS3) > 0 {
		fix = fix.And(p.addS3Gateway(distinctOf(toS3, func(o blockage) string { return o.Table })...))
	}
	fix.Advice = "if the nodes are meant to reach the internet, route 0.0.0.0/0 to a NAT gateway in a public subnet, or to your central egress " +
		"(the VPC shows neither); if they are not, add VPC endpoints, which AWS charges for by the hour"
	return fix
}
