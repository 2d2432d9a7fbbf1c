package cases

import (
	"fmt"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

const (
	allIn  = "in allow 0.0.0.0/0 0-65535"
	allOut = "out allow 0.0.0.0/0 0-65535"
)

func nodeACL(rules ...string) func(vpc) { return func(v vpc) { v.setACL(nodeSubnets(), rules...) } }

func natACL(rules ...string) func(vpc) {
	return func(v vpc) { v.setACL([]string{sample.PublicSubnetA}, rules...) }
}

// admitNodesBy replaces the cluster group's rule for the nodes' own group.
func (v vpc) admitNodesBy(rules ...account.IpPermission) {
	v.useAdmittedGroup()
	v.clusterGroup().IpPermissions = rules
}

var _ = add(
	netCase("the template's group is not admitted", "SecurityGroupBlocksApi", func(v vpc) { v.useOwnGroup() },
		"--group-id "+sample.ClusterSecurityGroup+" --ip-permissions 'IpProtocol=tcp,FromPort=443,ToPort=443,UserIdGroupPairs=[{GroupId="+ownGroup+"}]'",
		"--group-id "+ownGroup+" --ip-permissions 'IpProtocol=tcp,FromPort=10250", "aws_vpc_security_group_ingress_rule"),
	netCase("the cluster group lost its own rule", "SecurityGroupBlocksApi", func(v vpc) {
		v.AddInterfaceEndpoint("ec2")
		v.clusterGroup().IpPermissions = nil
	}),
	netCase("the nodes are admitted on UDP", "SecurityGroupBlocksApi", func(v vpc) {
		rule := sample.TCP(443, ownGroup)
		rule.IpProtocol = "udp"
		v.admitNodesBy(rule, sample.TCP(80, ownGroup), sample.TCP(443, "10.1.0.0/16"))
	}),
	netCase("the nodes may send anywhere but to the control plane", "SecurityGroupBlocksApi", func(v vpc) {
		v.addAllEndpoints()
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{sample.TCP(443, endpointGroup), sample.TCP(443, sample.S3CIDR)}
	}, "authorize-security-group-egress"),
	netCase("a self-managed template names no group, and gets the default one", "SecurityGroupBlocksApi", func(v vpc) {
		scaling := v.AddSelfManagedGroup("batch", sample.NodeRole(v.Account))
		v.LaunchData(scaling).SecurityGroupIds = nil
		v.RemoveInstances(scaling)
	}, sample.DefaultSecurityGroup),
	netWarning("part of a subnet is admitted", "SecurityGroupBlocksApi", func(v vpc) { v.admitNodesBy(sample.TCP(443, "10.0.0.0/21"), sample.TCP(443, "10.0.16.0/20")) }),
	netQuiet("the nodes are admitted by group", "SecurityGroupBlocksApi SecurityGroupBlocksKubelet", func(v vpc) { v.useAdmittedGroup() }),
	netQuiet("the nodes are admitted by range", "SecurityGroupBlocksApi", func(v vpc) { v.admitNodesBy(sample.TCP(443, sample.VpcCIDR)) }),
	netQuiet("the nodes are admitted by prefix list", "SecurityGroupBlocksApi", func(v vpc) {
		rule := sample.TCP(443, officeRange)
		rule.PrefixListIds = []account.PrefixListId{{PrefixListId: v.addPrefixList("10.0.0.0/21", "10.0.8.0/21", "10.0.16.0/20")}}
		v.admitNodesBy(rule)
	}),
	netQuiet("an additional group admits the nodes", "SecurityGroupBlocksApi", func(v vpc) {
		v.admitNodesBy()
		sample.AddSecurityGroup(v.Region, endpointGroup, "additional").IpPermissions = []account.IpPermission{sample.TCP(443, ownGroup)}
		v.api().SecurityGroupIds = []string{endpointGroup}
	}),
	netQuiet("the template names the cluster group too", "SecurityGroupBlocksApi SecurityGroupNotFound", func(v vpc) {
		sample.AddSecurityGroup(v.Region, ownGroup, "nodes")
		v.UseLaunchTemplate(v.web(), account.LaunchTemplateData{SecurityGroupIds: []string{ownGroup, sample.ClusterSecurityGroup}})
	}),
	netQuiet("the nodes use the public endpoint, past the cluster group", "SecurityGroupBlocksApi", func(v vpc) { v.admitNodesBy(); v.publicAPIOnly() }),

	netCase("the cluster group may send nothing", "SecurityGroupBlocksEgress", func(v vpc) { v.clusterGroup().IpPermissionsEgress = nil }, "CidrIp=0.0.0.0/0", "FromPort=10250"),
	netCase("the nodes may send to the VPC and S3, and have no other endpoints", "SecurityGroupBlocksEgress", func(v vpc) {
		v.addEndpoints("s3")
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{sample.TCP(443, sample.VpcCIDR), sample.TCP(443, sample.S3CIDR)}
	}),
	netCase("the nodes may send to the endpoints and not to S3", "SecurityGroupBlocksEgress", func(v vpc) {
		v.addAllEndpoints()
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{sample.TCP(443, sample.VpcCIDR)}
	}, "PrefixListId="+sample.S3PrefixListID),
	netQuiet("the nodes may send to the endpoints and to S3's list", "SecurityGroupBlocksEgress", func(v vpc) {
		v.addAllEndpoints()
		rule := sample.TCP(443, sample.VpcCIDR)
		rule.PrefixListIds = []account.PrefixListId{{PrefixListId: sample.S3PrefixListID}}
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{rule}
	}),
	netCase("the nodes may send to some public ranges", "NetworkPathUnknown", func(v vpc) {
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{sample.TCP(443, sample.VpcCIDR), sample.TCP(443, sample.S3CIDR), sample.TCP(443, "52.0.0.0/8")}
	}),
	netCase("prefix lists of the largest size, in a rule and a route", "NetworkPathUnknown", func(v vpc) {
		var ranges []string
		for i := range 1000 {
			ranges = append(ranges, fmt.Sprintf("52.%d.%d.0/%d", i/8, i%8*32, 20+i%5))
		}
		list, rule := v.addPrefixList(append(ranges[1:], sample.S3CIDR)...), sample.TCP(443, sample.VpcCIDR)
		rule.PrefixListIds = []account.PrefixListId{{PrefixListId: list}}
		v.useAdmittedGroup().IpPermissionsEgress = []account.IpPermission{rule}
		v.addRoute(account.Route{DestinationPrefixListId: list, NatGatewayId: sample.NatGatewayID})
	}),
	netWarning("the kubelets are closed", "SecurityGroupBlocksKubelet", func(v vpc) { v.useAdmittedGroup().IpPermissions = nil }, "FromPort=10250"),

	netCase("an ACL allows only 443, both ways", "NetworkAclBlocks", nodeACL("in allow 0.0.0.0/0 443-443", "out allow 0.0.0.0/0 443-443"),
		"replies to ports 32768-60999", "--ingress --rule-number 110 --rule-action allow --protocol tcp --port-range From=1024,To=65535 --cidr-block 0.0.0.0/0"),
	netCase("an ACL denies 443 before it allows all", "NetworkAclBlocks", nodeACL("out deny 0.0.0.0/0 443-443", allOut, allIn), "rule 100 denies port 443", "--egress --rule-number 99"),
	netCase("an ACL allows only the VPC", "NetworkAclBlocks", nodeACL("in allow 10.0.0.0/16 0-65535", "out allow 10.0.0.0/16 0-65535")),
	netCase("an ACL allows the wrong high ports", "NetworkAclBlocks", nodeACL(allOut, "in allow 0.0.0.0/0 0-30000")),
	netCase("the NAT gateway's ACL does not let the nodes in", "NetworkAclBlocks", natACL(allOut, "in allow 0.0.0.0/0 1024-65535"), "port 443 into "+sample.PublicSubnetA),
	netCase("the NAT gateway's ACL does not let replies back to the nodes", "NetworkAclBlocks", natACL(allIn, "out allow 0.0.0.0/0 443-443"), "out of "+sample.PublicSubnetA),
	netWarning("the NAT gateway's ACL allows only Linux's ports", "NetworkAclBlocks", natACL(allOut, "in allow 0.0.0.0/0 443-443", "in allow 0.0.0.0/0 32768-61000"), "56% of those ports"),
	netWarning("an ACL allows only Windows's ports to Linux nodes", "NetworkAclBlocks", nodeACL(allOut, "in allow 10.0.0.0/16 0-65535", "in allow 0.0.0.0/0 49152-65535")),
	netWarning("an ACL closes the kubelets", "NetworkAclBlocks", nodeACL("in deny 0.0.0.0/0 10250-10250", allIn, allOut), "kubelets"),
	netQuiet("an ACL allows before it denies", "NetworkAclBlocks", nodeACL(allIn, allOut, "out deny 0.0.0.0/0 443-443")),
	netQuiet("an ACL allows 443 and the high ports", "NetworkAclBlocks",
		nodeACL("in allow 0.0.0.0/0 443-443", "out allow 0.0.0.0/0 443-443", "in allow 0.0.0.0/0 1024-65535", "out allow 0.0.0.0/0 1024-65535")),
	netQuiet("an ACL allows the ports in two rules", "NetworkAclBlocks", nodeACL(allOut, "in allow 0.0.0.0/0 0-40000", "in allow 0.0.0.0/0 40001-65535")),
	netQuiet("an ACL denies RDP and a hostile range", "NetworkAclBlocks", natACL("in deny 0.0.0.0/0 3389-3389", "in deny 185.0.0.0/8 0-65535", allIn, allOut)),
	netQuiet("a closed ACL on a subnet that nothing uses", "NetworkAclBlocks", func(v vpc) { v.setACL([]string{sample.PublicSubnetB}) }),
)
