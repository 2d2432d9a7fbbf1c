package forecast_test

import (
	"fmt"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
)

const (
	defaultRoute = `{"route_table_id":"$privateTable","destination_cidr_block":"0.0.0.0/0","nat_gateway_id":"$nat"}`
	inlineRoute  = `{"id":"$privateTable","vpc_id":"$vpc","route":[{"cidr_block":"0.0.0.0/0","nat_gateway_id":"$nat"}]}`
	blocksAll    = `{"internet_gateway_block_mode":"block-bidirectional"}`
	allEgress    = `{"security_group_id":"$clusterGroup","type":"egress","protocol":"-1","from_port":0,"to_port":0,"cidr_blocks":["0.0.0.0/0"]}`
	aclReplies   = `{"network_acl_id":"$acl","rule_number":50,"egress":false,"protocol":"tcp","rule_action":"deny","from_port":1024,"to_port":65535}`
)

func noDefaultRoute(a *account.Account) {
	sample.DeleteDefaultRoute(sample.Home(a).RouteTable(sample.PrivateRouteTable))
}

// private is a cluster that reaches AWS only by endpoints.
func private(a *account.Account) {
	noDefaultRoute(a)
	site := sample.ProdSite(a)
	for _, service := range []string{"ec2", "ecr.api", "ecr.dkr", "sts"} {
		site.AddInterfaceEndpoint(service).VpcEndpointId = "vpce-" + service
	}
	gateway := site.AddS3Gateway(sample.PrivateRouteTable)
	table := sample.Home(a).RouteTable(sample.PrivateRouteTable)
	gateway.VpcEndpointId, table.Routes[len(table.Routes)-1].GatewayId = "vpce-s3", "vpce-s3"
}

// newSubnets adds two subnets to the sample's VPC, which leave by a new NAT gateway.
func newSubnets(connectivity string) *plans.Plan {
	p := plan().Create("aws_nat_gateway.batch", `{"subnet_id":"$publicA","connectivity_type":"`+connectivity+`"}`).
		Create("aws_route_table.batch", `{"vpc_id":"$vpc","route":[{"cidr_block":"0.0.0.0/0","nat_gateway_id":"?aws_nat_gateway.batch.id"}]}`)
	for i := range 2 {
		p.Create(fmt.Sprintf("aws_subnet.batch[%d]", i), fmt.Sprintf(`{"vpc_id":"$vpc","cidr_block":"10.0.20%d.0/24","availability_zone":"eu-west-1a"}`, i)).
			Create(fmt.Sprintf("aws_route_table_association.batch[%d]", i), `{"subnet_id":"?aws_subnet.batch count.index","route_table_id":"?aws_route_table.batch.id"}`)
	}
	return p
}

func TestRoutes(t *testing.T) {
	play(t, map[string]situation{
		"the default route goes": {plan: plan().Destroy("aws_route.out", defaultRoute), errors: []string{"NoEgressRoute aws_route.out"},
			says: []string{"the plan destroys aws_route.out", "keep aws_route.out, or "}},
		"it is replaced": {plan: plan().Replace("aws_route.out", defaultRoute, "")},
		"it moves to another address": {
			plan: plan().Destroy("aws_route.out", defaultRoute).Create("module.net.aws_route.out", defaultRoute),
		},
		"an inline route goes": {
			plan: plan().Update("aws_route_table.private", inlineRoute, `{"route":[]}`), errors: []string{"NoEgressRoute aws_route_table.private"},
		},
		"only the harmful of two changes to a table is blamed": {
			plan:   plan().Update("aws_route_table.private", inlineRoute, `{"tags":{"a":"b"}}`).Destroy("aws_route.out", defaultRoute),
			errors: []string{"NoEgressRoute aws_route.out"},
		},
		"the plan puts a lost route back": {with: noDefaultRoute, plan: plan().Create("aws_route.out", defaultRoute), mended: []finding.Code{"NoEgressRoute"}},
		"a fault that nodes excuse is not blamed on a tag": {
			with: noDefaultRoute, plan: plan().Update("aws_route_table.private", `{"id":"$privateTable"}`, `{"tags":{"a":"b"}}`), existing: []finding.Code{"NoEgressRoute"},
		},
		"the NAT gateway goes": {plan: plan().Destroy("aws_nat_gateway.a", `{"id":"$nat"}`), errors: []string{"RouteBlackholed aws_nat_gateway.a"}},
		"it is replaced, and its route follows": {
			plan: plan().Replace("aws_nat_gateway.a", `{"id":"$nat","subnet_id":"$publicA"}`, `{"subnet_id":"$publicB"}`).
				Update("aws_route.out", defaultRoute, `{"nat_gateway_id":"?aws_nat_gateway.a.id"}`),
		},
		"the internet gateway goes": {
			plan: plan().Destroy("aws_internet_gateway.a", `{"id":"$igw","vpc_id":"$vpc"}`), errors: []string{"RouteBlackholed aws_internet_gateway.a"},
		},
		"a subnet falls back to the main table": {
			plan:   plan().Destroy("aws_route_table_association.a", `{"subnet_id":"$privateA","route_table_id":"$privateTable"}`),
			errors: []string{"NoEgressRoute aws_route_table_association.a"},
		},
		"the route's new gateway is one of two": {
			plan: plan().Create("aws_nat_gateway.a", `{"subnet_id":"$publicA"}`).Create("aws_nat_gateway.b", `{"subnet_id":"$privateA"}`).
				Update("aws_route.out", defaultRoute, `{"nat_gateway_id":"?var.first aws_nat_gateway.a.id aws_nat_gateway.b.id"}`),
			unknown: "nat_gateway_id of aws_route.out",
		},
		"the route goes to a new transit gateway": {
			plan:    plan().Create("aws_ec2_transit_gateway.hub", "").Update("aws_route.out", defaultRoute, `{"nat_gateway_id":"","transit_gateway_id":"?aws_ec2_transit_gateway.hub.id"}`),
			unknown: "aws_ec2_transit_gateway.hub",
		},
		"a group in new subnets": {plan: newSubnets("public").Create("aws_eks_node_group.batch", group(`{"subnet_ids":"?aws_subnet.batch"}`))},
		"their NAT gateway is private": {
			plan: newSubnets("private").Create("aws_eks_node_group.batch", group(`{"subnet_ids":"?aws_subnet.batch"}`)), errors: []string{"NatGatewayNotPublic aws_nat_gateway.batch"},
		},
		"a condition may pick subnets with no way out": {
			plan: newSubnets("public").Create("aws_subnet.closed", `{"vpc_id":"$vpc","cidr_block":"10.0.99.0/24","availability_zone":"eu-west-1a"}`).
				Create("aws_eks_node_group.batch", group(`{"subnet_ids":"?var.closed aws_subnet.closed.id aws_subnet.batch"}`)),
			unknown: "subnet_ids of aws_eks_node_group.batch, which raises NoEgressRoute",
		},
		"Block Public Access is switched on": {
			plan:   plan().Create("aws_vpc_block_public_access_options.all", blocksAll),
			errors: []string{"VpcPublicAccessBlocked aws_vpc_block_public_access_options.all"},
		},
		"with the VPC excluded": {
			plan: plan().Create("aws_vpc_block_public_access_options.all", blocksAll).
				Create("aws_vpc_block_public_access_exclusion.main", `{"vpc_id":"$vpc","subnet_id":"?","internet_gateway_exclusion_mode":"allow-egress"}`),
		},
		"a new NAT gateway's address is not in the endpoint's allow-list": {
			with: func(a *account.Account) {
				vpc := &sample.Prod(a).ResourcesVpcConfig
				vpc.EndpointPrivateAccess, vpc.PublicAccessCidrs = false, []string{sample.NatPublicIP + "/32"}
			},
			plan: plan().Create("aws_eip.b", "").Create("aws_nat_gateway.b", `{"subnet_id":"$publicB","allocation_id":"?aws_eip.b.id"}`).
				Update("aws_route.out", defaultRoute, `{"nat_gateway_id":"?aws_nat_gateway.b.id"}`),
			errors: []string{"PublicAccessCidrExcludesNodes aws_route.out aws_nat_gateway.b"}, neverSays: []string{"198.19."},
		},
		"DNS is switched off": {
			plan:   plan().Update("aws_vpc.main", `{"id":"$vpc","enable_dns_support":true,"enable_dns_hostnames":true}`, `{"enable_dns_support":false}`),
			errors: []string{"VpcDnsDisabled aws_vpc.main"},
		},
	})
}

func TestFilters(t *testing.T) {
	const (
		single = `{"security_group_id":"$clusterGroup","ip_protocol":"-1","cidr_ipv4":"0.0.0.0/0"}`
		inline = `{"id":"$clusterGroup","egress":[{"protocol":"-1","from_port":0,"to_port":0,"cidr_blocks":["0.0.0.0/0"]}]}`
		inside = `{"protocol":"-1","from_port":0,"to_port":0,"cidr_blocks":["10.0.0.0/16"]}`
	)
	play(t, map[string]situation{
		"a rule is narrowed": {
			plan:   plan().Replace("aws_security_group_rule.out", allEgress, inside),
			errors: []string{"SecurityGroupBlocksEgress aws_security_group_rule.out"},
		},
		"a single rule is narrowed": {
			plan:   plan().Update("aws_vpc_security_group_egress_rule.out", single, `{"cidr_ipv4":"10.0.0.0/16"}`),
			errors: []string{"SecurityGroupBlocksEgress aws_vpc_security_group_egress_rule.out"},
		},
		"an inline rule is narrowed": {
			plan:   plan().Update("aws_security_group.nodes", inline, `{"egress":[`+inside+`]}`),
			errors: []string{"SecurityGroupBlocksEgress aws_security_group.nodes"},
		},
		"a rule changes its form": {plan: plan().Destroy("aws_security_group_rule.out", allEgress).Create("aws_vpc_security_group_egress_rule.out", single)},
		"a rule's range is unknown": {
			plan: plan().Replace("aws_security_group_rule.out", allEgress, `{"cidr_blocks":"?aws_eip.proxy.public_ip"}`), unknown: "cidr_blocks of aws_security_group_rule.out",
		},
		"a new group's own security group has no way to the API": {
			plan: plan().Create("aws_security_group.batch", `{"vpc_id":"$vpc","ingress":"?","egress":[{"protocol":"-1","cidr_blocks":["0.0.0.0/0"]}]}`).
				Create("aws_launch_template.batch", template(`{"vpc_security_group_ids":"?aws_security_group.batch.id"}`)).Create("aws_eks_node_group.batch", group(usesTemplate)),
			errors: []string{"SecurityGroupBlocksApi aws_security_group.batch"}, says: []string{"hides a literal ID"},
		},
		"a variable may add the group that has one": {
			plan: plan().Variable("groups", sample.ClusterSecurityGroup).Create("aws_security_group.batch", `{"vpc_id":"$vpc"}`).
				Create("aws_launch_template.batch", template(`{"vpc_security_group_ids":"?var.groups aws_security_group.batch.id"}`)).Create("aws_eks_node_group.batch", group(usesTemplate)),
			unknown: "vpc_security_group_ids of aws_launch_template.batch",
		},
		"an ACL rule drops replies": {
			plan: plan().Create("aws_network_acl_rule.high", aclReplies+`{"cidr_block":"0.0.0.0/0"}`), errors: []string{"NetworkAclBlocks aws_network_acl_rule.high"},
		},
		"it drops only one stranger's": {plan: plan().Create("aws_network_acl_rule.high", aclReplies+`{"cidr_block":"192.168.7.7/32"}`)},
		"a new ACL has no rules": {
			plan:   plan().Create("aws_network_acl.private", `{"vpc_id":"$vpc","subnet_ids":["$privateA","$privateB"],"ingress":"?","egress":"?"}`),
			errors: []string{"NetworkAclBlocks aws_network_acl.private"},
		},
	})
}

func TestEndpoints(t *testing.T) {
	const s3 = `{"id":"vpce-s3","vpc_id":"$vpc","service_name":"com.amazonaws.eu-west-1.s3","vpc_endpoint_type":"Gateway","route_table_ids":["$privateTable"]}`
	toPrivate := plan().Destroy("aws_route.out", defaultRoute).Create("aws_vpc_endpoint.s3", s3+`{"id":"?"}`)
	for _, service := range []string{"ec2", "ecr.api", "ecr.dkr", "sts"} {
		toPrivate.Create(`aws_vpc_endpoint.this["`+service+`"]`, `{"vpc_id":"$vpc","service_name":"com.amazonaws.eu-west-1.`+service+`","vpc_endpoint_type":"Interface",
			"private_dns_enabled":true,"subnet_ids":["$privateA"],"security_group_ids":["$clusterGroup"],"policy":"?","route_table_ids":"?"}`)
	}
	play(t, map[string]situation{
		"endpoints take the route's place": {plan: toPrivate},
		"ECR's goes":                       {with: private, plan: plan().Destroy("aws_vpc_endpoint.ecr", `{"id":"vpce-ecr.api"}`), errors: []string{"VpcEndpointMissing aws_vpc_endpoint.ecr"}},
		"S3's is replaced":                 {with: private, plan: plan().Replace("aws_vpc_endpoint.s3", s3, "")},
		"S3's leaves the table": {
			with: private, plan: plan().Update("aws_vpc_endpoint.s3", s3, `{"route_table_ids":["$publicTable"]}`), errors: []string{"VpcEndpointMissing aws_vpc_endpoint.s3"},
		},
	})
}
