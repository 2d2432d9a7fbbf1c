package cases

import (
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

const (
	layerBucket = "arn:aws:s3:::prod-eu-west-1-starport-layer-bucket/*"
	allowAll    = `{"Effect":"Allow","Principal":"*","Action":"*","Resource":"*"}`
)

func s3Policy(statements ...string) func(vpc) {
	return func(v vpc) {
		v.addEndpoints("s3")["s3"].PolicyDocument = account.Document(`{"Statement":[` + strings.Join(statements, ",") + `]}`)
	}
}

func (v vpc) nameNodesByID() {
	v.UseLaunchTemplate(v.web(), account.LaunchTemplateData{UserData: sample.UserData(sample.InstanceIDNodeName)})
	v.AddEntry(sample.NodeRoleARN, "EC2")
}

var _ = add(
	netQuiet("no way out, and all the endpoints", "NoEgressRoute VpcEndpointMissing VpcEndpointBlocked ApiEndpointUnreachable", func(v vpc) {
		v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")
		v.api().EndpointPublicAccess = false
	}),
	netCase("the S3 gateway is on another route table", "VpcEndpointMissing", func(v vpc) {
		v.closeOff("ec2", "ecr.api", "ecr.dkr")
		v.AddS3Gateway(sample.PublicRouteTable)
	}, "--add-route-table-ids "+sample.PrivateRouteTable),
	netCase("no S3 gateway", "VpcEndpointMissing", func(v vpc) { v.closeOff("ec2", "ecr.api", "ecr.dkr") }, "--service-name com.amazonaws.eu-west-1.s3"),
	netCase("no ECR endpoints", "VpcEndpointMissing", func(v vpc) { v.closeOff("ec2", "s3") },
		"com.amazonaws.eu-west-1.ecr.api", "com.amazonaws.eu-west-1.ecr.dkr", "--security-group-ids "+endpointGroup),
	netCase("an endpoint without private DNS", "VpcEndpointMissing", func(v vpc) {
		v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")["ecr.dkr"].PrivateDnsEnabled = false
	}, "has private DNS off", "--private-dns-enabled").unproven(),
	netCase("an endpoint that failed", "VpcEndpointMissing", func(v vpc) { v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")["ec2"].State = "failed" }),
	netCase("no ec2 endpoint for Bottlerocket", "VpcEndpointMissing", func(v vpc) {
		v.closeOff("ecr.api", "ecr.dkr", "s3")
		v.web().AmiType = "BOTTLEROCKET_x86_64"
	}),
	netCase("no ec2 endpoint for the VPC CNI of nodes named by ID", "VpcEndpointMissing", func(v vpc) { v.closeOff("ecr.api", "ecr.dkr", "s3"); v.nameNodesByID() }),
	netCase("no sts endpoint for a CNI with its own role", "VpcEndpointMissing", func(v vpc) {
		v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")
		v.Cluster.Addon("vpc-cni").ServiceAccountRoleArn = sample.AddCNIRole(v.Account, v.Cluster, "cni").Arn
	}, "com.amazonaws.eu-west-1.sts"),
	netQuiet("no ec2 endpoint for nodes named by ID, with another CNI", "VpcEndpointMissing", func(v vpc) {
		v.closeOff("ecr.api", "ecr.dkr", "s3")
		v.nameNodesByID()
		v.Cluster.Addons = nil
	}),
	netQuiet("no ec2 endpoint for Auto Mode and Fargate", "VpcEndpointMissing", func(v vpc) {
		v.switchToAutoMode()
		v.AddFargateProfile("apps", "pods")
		v.closeOff("ecr.api", "ecr.dkr", "s3")
	}),
	netQuiet("S3 by an interface endpoint", "VpcEndpointMissing", func(v vpc) { v.closeOff("ec2", "ecr.api", "ecr.dkr"); v.AddInterfaceEndpoint("s3") }),
	netQuiet("an endpoint without private DNS, and a NAT gateway", "VpcEndpointMissing VpcEndpointBlocked", func(v vpc) {
		v.addEndpoints("ec2")["ec2"].PrivateDnsEnabled = false
		v.Region.SecurityGroup(endpointGroup).IpPermissions = nil
	}),
	Case{
		Name: "no ecr.dkr endpoint in China", Want: []finding.Code{"VpcEndpointMissing"}, Says: []string{"no endpoint for ecr.dkr\n", "--service-name cn.com.amazonaws.cn-north-1.ecr.dkr"},
		Account: broken(func() *account.Account { return sample.EmptyIn("aws-cn", "cn-north-1") }, func(a *account.Account) {
			v := vpc{sample.AddClusterIn(a, "cn-north-1", sample.ClusterName)}
			v.AddNodegroup(sample.NodegroupName, sample.AddNodeRole(a, sample.NodeRoleName))
			for service, endpoint := range v.closeOff("ec2", "ecr.api", "s3") {
				if service != "s3" {
					endpoint.ServiceName = "cn.com.amazonaws.cn-north-1." + service
				}
			}
		}),
	},

	netCase("the endpoints' group admits nothing, and a NAT gateway does not help", "VpcEndpointBlocked", func(v vpc) {
		v.addAllEndpoints()
		v.Region.SecurityGroup(endpointGroup).IpPermissions = nil
	}, "authorize-security-group-ingress --region eu-west-1 --group-id "+endpointGroup),
	netCase("the endpoints' group admits one subnet", "VpcEndpointBlocked", func(v vpc) {
		v.addAllEndpoints()
		v.Region.SecurityGroup(endpointGroup).IpPermissions = []account.IpPermission{sample.TCP(443, "10.0.0.0/20")}
	}, "from "+sample.PrivateSubnetB+" to"),
	netCase("ECR's endpoint allows only S3", "VpcEndpointBlocked", func(v vpc) {
		v.addAllEndpoints()["ecr.api"].PolicyDocument = `{"Statement":{"Effect":"Allow","Principal":"*","Action":"s3:*","Resource":"*"}}`
	}, "ecr:GetAuthorizationToken", `"Action":"s3:*"`),
	netCase("S3's endpoint allows only our bucket", "VpcEndpointBlocked",
		s3Policy(`{"Effect":"Allow","Principal":"*","Action":"s3:*","Resource":["arn:aws:s3:::ours/*"]}`), layerBucket, "arn:aws:s3:::ours/*"),
	netCase("S3's endpoint allows only our organisation's buckets", "VpcEndpointBlocked",
		s3Policy(`{"Effect":"Allow","Principal":"*","Action":"*","Resource":"*","Condition":{"StringEquals":{"aws:ResourceOrgID":"o-1"}}}`)),
	netCase("S3's endpoint denies all but our bucket", "VpcEndpointBlocked",
		s3Policy(allowAll, `{"Effect":"Deny","Principal":{"AWS":"*"},"Action":"s3:Get*","NotResource":"arn:aws:s3:::ours/*"}`), "Deny statement"),
	netQuiet("S3's endpoint allows the layer bucket", "VpcEndpointBlocked",
		s3Policy(`{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::prod-*-starport-layer-bucket/*"}`)),
	netQuiet("S3's endpoint denies plain HTTP", "VpcEndpointBlocked",
		s3Policy(allowAll, `{"Effect":"Deny","Principal":"*","Action":"*","Resource":"*","Condition":{"Bool":{"aws:SecureTransport":false}}}`)),

	netCase("a public API, and only endpoints", "ApiEndpointUnreachable", func(v vpc) {
		v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")
		v.publicAPIOnly()
	}, `"endpointPrivateAccess":true`),
	netCase("a public API, and too few endpoints", "VpcEndpointMissing ApiEndpointUnreachable", func(v vpc) { v.closeOff("ec2", "s3"); v.publicAPIOnly() }),
	netQuiet("a public API behind a NAT gateway", "ApiEndpointUnreachable PublicAccessCidrExcludesNodes", func(v vpc) { v.publicAPIOnly() }),
	netQuiet("a public dual-stack API behind an egress-only gateway", "ApiEndpointUnreachable", func(v vpc) {
		v.makeIPv6()
		v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")
		v.publicAPIOnly(everywhere, "::/0")
		v.addRoute(account.Route{DestinationIpv6CidrBlock: "::/0", EgressOnlyInternetGatewayId: "eigw-01"})
	}),

	netCase("a public API for the office only", "PublicAccessCidrExcludesNodes", func(v vpc) { v.publicAPIOnly(officeRange) },
		`["`+officeRange+`","`+sample.NatPublicIP+`/32"]`),
	netCase("the allow-list has one of two NAT gateways", "PublicAccessCidrExcludesNodes", func(v vpc) {
		v.publicAPIOnly(sample.NatPublicIP + "/32")
		v.addNat(sample.PublicSubnetB)
		sample.SetDefaultRoute(sample.AddRouteTable(v.Region, "rtb-0d", sample.PrivateSubnetB), account.Route{NatGatewayId: secondNat})
	}, "lacks "+secondNatIP+", which"),
	netWarning("the allow-list has one of a NAT gateway's two addresses", "PublicAccessCidrExcludesNodes", func(v vpc) {
		v.publicAPIOnly(sample.NatPublicIP + "/32")
		v.nat().NatGatewayAddresses = append(v.nat().NatGatewayAddresses, account.NatGatewayAddress{PublicIp: secondNatIP})
	}),
	netCase("public nodes and an allow-list", "PublicAccessCidrExcludesNodes", func(v vpc) { v.makeNodesPublic(); v.publicAPIOnly(officeRange) }, `"endpointPrivateAccess":true`),
	netQuiet("the allow-list has each public node", "PublicAccessCidrExcludesNodes", func(v vpc) {
		v.makeNodesPublic()
		v.publicAPIOnly(officeRange)
		v.Region.Instances[0].PublicIpAddress, v.Region.Instances[1].PublicIpAddress = "192.0.2.1", "192.0.2.2"
	}),
	netQuiet("the allow-list has the NAT gateway", "PublicAccessCidrExcludesNodes", func(v vpc) { v.publicAPIOnly(officeRange, "203.0.113.0/28") }),
	netQuiet("an allow-list, and private access", "PublicAccessCidrExcludesNodes", func(v vpc) { v.api().PublicAccessCidrs = []string{officeRange} }),
)
