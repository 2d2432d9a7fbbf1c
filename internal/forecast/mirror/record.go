package mirror

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/smithy-go/middleware"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
)

// recorder copies one call's answer into the account. The account's types have the SDK's field names.
type recorder func(a *account.Account, r *account.Region, c call, out middleware.InitializeOutput) error

func on[In, Out any](record func(*account.Account, *account.Region, *In, *Out) error) recorder {
	return func(a *account.Account, r *account.Region, c call, out middleware.InitializeOutput) error {
		return record(a, r, c.in.Parameters.(*In), out.Result.(*Out))
	}
}

type (
	acct   = *account.Account
	region = *account.Region
)

// recorders are the reads whose answers a plan can change.
var recorders = map[string]recorder{
	"DescribeCluster": on(func(_ acct, r region, in *eks.DescribeClusterInput, out *eks.DescribeClusterOutput) error {
		return convert(out.Cluster, clusterOf(r, in.Name))
	}),
	"ListNodegroups": on(func(_ acct, r region, in *eks.ListNodegroupsInput, out *eks.ListNodegroupsOutput) error {
		for _, name := range out.Nodegroups {
			nodegroupOf(r, in.ClusterName, name)
		}
		return nil
	}),
	"DescribeNodegroup": on(func(_ acct, r region, in *eks.DescribeNodegroupInput, out *eks.DescribeNodegroupOutput) error {
		return convert(out.Nodegroup, nodegroupOf(r, in.ClusterName, *in.NodegroupName))
	}),
	"ListFargateProfiles": on(func(_ acct, r region, in *eks.ListFargateProfilesInput, out *eks.ListFargateProfilesOutput) error {
		for _, name := range out.FargateProfileNames {
			fargateProfileOf(r, in.ClusterName, name)
		}
		return nil
	}),
	"DescribeFargateProfile": on(func(_ acct, r region, in *eks.DescribeFargateProfileInput, out *eks.DescribeFargateProfileOutput) error {
		return convert(out.FargateProfile, fargateProfileOf(r, in.ClusterName, *in.FargateProfileName))
	}),
	"ListAccessEntries": on(func(_ acct, r region, in *eks.ListAccessEntriesInput, out *eks.ListAccessEntriesOutput) error {
		for _, principal := range out.AccessEntries {
			if entry, policy := entryOf(r, in.ClusterName, principal), aws.ToString(in.AssociatedPolicyArn); policy != "" && !entry.HasPolicy(policy) {
				entry.Associate(policy, account.AccessScope{}, account.Time{})
			}
		}
		return nil
	}),
	"DescribeAccessEntry": on(func(_ acct, r region, in *eks.DescribeAccessEntryInput, out *eks.DescribeAccessEntryOutput) error {
		return convert(out.AccessEntry, entryOf(r, in.ClusterName, *in.PrincipalArn))
	}),
	"ListAssociatedAccessPolicies": on(func(_ acct, r region, in *eks.ListAssociatedAccessPoliciesInput, out *eks.ListAssociatedAccessPoliciesOutput) error {
		entry := entryOf(r, in.ClusterName, *in.PrincipalArn)
		var policies []account.AssociatedAccessPolicy
		err := convert(out.AssociatedAccessPolicies, &policies)
		for _, policy := range policies {
			entry.Disassociate(policy.PolicyArn)
		}
		entry.AssociatedAccessPolicies = append(entry.AssociatedAccessPolicies, policies...)
		return err
	}),
	"DescribeAddon": on(func(_ acct, r region, in *eks.DescribeAddonInput, out *eks.DescribeAddonOutput) error {
		return convert(out.Addon, itemOf(&clusterOf(r, in.ClusterName).Addons, *in.AddonName, func(x *account.Addon) *string { return &x.AddonName }))
	}),
	"ListPodIdentityAssociations": on(func(_ acct, r region, in *eks.ListPodIdentityAssociationsInput, out *eks.ListPodIdentityAssociationsOutput) error {
		return merge(&clusterOf(r, in.ClusterName).PodIdentityAssociations, associationID, out.Associations...)
	}),
	"DescribePodIdentityAssociation": on(func(_ acct, r region, in *eks.DescribePodIdentityAssociationInput, out *eks.DescribePodIdentityAssociationOutput) error {
		return merge(&clusterOf(r, in.ClusterName).PodIdentityAssociations, associationID, out.Association)
	}),

	"GetRole": on(func(a acct, _ region, _ *iam.GetRoleInput, out *iam.GetRoleOutput) error {
		return merge(&a.IAM.Roles, roleName, out.Role)
	}),
	"ListRoles": on(func(a acct, _ region, _ *iam.ListRolesInput, out *iam.ListRolesOutput) (err error) {
		for _, listed := range out.Roles {
			// A list leaves out the tags, which may have been read.
			if role := itemOf(&a.IAM.Roles, aws.ToString(listed.RoleName), roleName); role.Arn == "" {
				err = cmp.Or(err, convert(listed, role))
			}
		}
		return err
	}),
	"ListAttachedRolePolicies": on(func(a acct, _ region, in *iam.ListAttachedRolePoliciesInput, out *iam.ListAttachedRolePoliciesOutput) error {
		role := cmp.Or(a.Role(*in.RoleName), &account.Role{RoleName: *in.RoleName})
		if !slices.Contains(a.IAM.Roles, role) {
			a.IAM.Roles = append(a.IAM.Roles, role)
		}
		for _, policy := range out.AttachedPolicies {
			role.Detach(aws.ToString(policy.PolicyArn))
			role.Attach(aws.ToString(policy.PolicyArn))
		}
		return nil
	}),
	"GetInstanceProfile": on(func(a acct, _ region, _ *iam.GetInstanceProfileInput, out *iam.GetInstanceProfileOutput) error {
		return merge(&a.IAM.InstanceProfiles, func(x *account.InstanceProfile) *string { return &x.InstanceProfileName }, out.InstanceProfile)
	}),
	"GetOpenIDConnectProvider": on(func(a acct, _ region, in *iam.GetOpenIDConnectProviderInput, _ *iam.GetOpenIDConnectProviderOutput) error {
		a.IAM.OpenIDConnectProviders = append(a.IAM.OpenIDConnectProviders, account.OpenIDConnectProvider{Arn: *in.OpenIDConnectProviderArn})
		return nil
	}),

	"DescribeVpcs": on(func(_ acct, r region, _ *ec2.DescribeVpcsInput, out *ec2.DescribeVpcsOutput) error {
		return merge(&r.Vpcs, vpcID, out.Vpcs...)
	}),
	"DescribeVpcAttribute": on(func(_ acct, r region, in *ec2.DescribeVpcAttributeInput, out *ec2.DescribeVpcAttributeOutput) error {
		vpc := itemOf(&r.Vpcs, *in.VpcId, vpcID)
		if out.EnableDnsSupport != nil {
			vpc.EnableDnsSupport = out.EnableDnsSupport.Value
		}
		if out.EnableDnsHostnames != nil {
			vpc.EnableDnsHostnames = out.EnableDnsHostnames.Value
		}
		return nil
	}),
	"DescribeDhcpOptions": on(func(_ acct, r region, _ *ec2.DescribeDhcpOptionsInput, out *ec2.DescribeDhcpOptionsOutput) error {
		return merge(&r.DhcpOptions, func(x *account.DhcpOptions) *string { return &x.DhcpOptionsId }, out.DhcpOptions...)
	}),
	"DescribeSubnets": on(func(_ acct, r region, _ *ec2.DescribeSubnetsInput, out *ec2.DescribeSubnetsOutput) error {
		return merge(&r.Subnets, func(x *account.Subnet) *string { return &x.SubnetId }, out.Subnets...)
	}),
	"DescribeRouteTables": on(func(_ acct, r region, _ *ec2.DescribeRouteTablesInput, out *ec2.DescribeRouteTablesOutput) error {
		return merge(&r.RouteTables, func(x *account.RouteTable) *string { return &x.RouteTableId }, out.RouteTables...)
	}),
	"DescribeNatGateways": on(func(_ acct, r region, _ *ec2.DescribeNatGatewaysInput, out *ec2.DescribeNatGatewaysOutput) error {
		return merge(&r.NatGateways, func(x *account.NatGateway) *string { return &x.NatGatewayId }, out.NatGateways...)
	}),
	"DescribeInternetGateways": on(func(_ acct, r region, _ *ec2.DescribeInternetGatewaysInput, out *ec2.DescribeInternetGatewaysOutput) error {
		return merge(&r.InternetGateways, func(x *account.InternetGateway) *string { return &x.InternetGatewayId }, out.InternetGateways...)
	}),
	"DescribeNetworkAcls": on(func(_ acct, r region, _ *ec2.DescribeNetworkAclsInput, out *ec2.DescribeNetworkAclsOutput) error {
		return merge(&r.NetworkAcls, func(x *account.NetworkAcl) *string { return &x.NetworkAclId }, out.NetworkAcls...)
	}),
	"DescribeSecurityGroups": on(func(_ acct, r region, _ *ec2.DescribeSecurityGroupsInput, out *ec2.DescribeSecurityGroupsOutput) error {
		return merge(&r.SecurityGroups, func(x *account.SecurityGroup) *string { return &x.GroupId }, out.SecurityGroups...)
	}),
	"DescribeVpcEndpoints": on(func(_ acct, r region, _ *ec2.DescribeVpcEndpointsInput, out *ec2.DescribeVpcEndpointsOutput) error {
		return merge(&r.VpcEndpoints, func(x *account.VpcEndpoint) *string { return &x.VpcEndpointId }, out.VpcEndpoints...)
	}),
	"DescribeVpcBlockPublicAccessExclusions": on(func(_ acct, r region, _ *ec2.DescribeVpcBlockPublicAccessExclusionsInput, out *ec2.DescribeVpcBlockPublicAccessExclusionsOutput) error {
		return merge(&r.BlockPublicAccessExclusions, func(x *account.BlockPublicAccessExclusion) *string { return &x.ExclusionId }, out.VpcBlockPublicAccessExclusions...)
	}),
	"DescribePrefixLists": on(func(_ acct, r region, _ *ec2.DescribePrefixListsInput, out *ec2.DescribePrefixListsOutput) error {
		for _, in := range out.PrefixLists {
			list := itemOf(&r.PrefixLists, aws.ToString(in.PrefixListId), func(x *account.PrefixList) *string { return &x.PrefixListId })
			list.PrefixListName, list.OwnerId, list.Entries = aws.ToString(in.PrefixListName), "AWS", nil
			for _, cidr := range in.Cidrs {
				list.Entries = append(list.Entries, account.PrefixListEntry{Cidr: cidr})
			}
		}
		return nil
	}),
	"DescribeLaunchTemplateVersions": on(func(_ acct, r region, _ *ec2.DescribeLaunchTemplateVersionsInput, out *ec2.DescribeLaunchTemplateVersionsOutput) error {
		var versions []*account.LaunchTemplateVersion
		err := convert(out.LaunchTemplateVersions, &versions)
		for _, version := range versions {
			t := itemOf(&r.LaunchTemplates, version.LaunchTemplateId, func(x *account.LaunchTemplate) *string { return &x.LaunchTemplateId })
			account.Remove(&t.Versions, t.Version(version.VersionNumber))
			t.LaunchTemplateName, t.Versions = version.LaunchTemplateName, append(t.Versions, version)
		}
		return err
	}),
	"DescribeAutoScalingGroups": on(func(_ acct, r region, _ *autoscaling.DescribeAutoScalingGroupsInput, out *autoscaling.DescribeAutoScalingGroupsOutput) error {
		return merge(&r.AutoScalingGroups, func(x *account.AutoScalingGroup) *string { return &x.AutoScalingGroupName }, out.AutoScalingGroups...)
	}),
}

func (m *Mirror) record(c call, out middleware.InitializeOutput) error {
	record := recorders[c.name]
	if record == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.copied.Regions[c.region] == nil {
		m.copied.Regions[c.region] = &account.Region{}
	}
	m.version++
	return record(m.copied, m.copied.Regions[c.region], c, out)
}

func roleName(x *account.Role) *string                        { return &x.RoleName }
func vpcID(x *account.Vpc) *string                            { return &x.VpcId }
func associationID(x *account.PodIdentityAssociation) *string { return &x.AssociationId }

func clusterOf(r region, name *string) *account.Cluster {
	return itemOf(&r.Clusters, *name, func(x *account.Cluster) *string { return &x.Name })
}

func nodegroupOf(r region, cluster *string, name string) *account.Nodegroup {
	return itemOf(&clusterOf(r, cluster).Nodegroups, name, func(x *account.Nodegroup) *string { return &x.NodegroupName })
}

func fargateProfileOf(r region, cluster *string, name string) *account.FargateProfile {
	return itemOf(&clusterOf(r, cluster).FargateProfiles, name, func(x *account.FargateProfile) *string { return &x.FargateProfileName })
}

func entryOf(r region, cluster *string, principal string) *account.AccessEntry {
	return itemOf(&clusterOf(r, cluster).AccessEntries, principal, func(x *account.AccessEntry) *string { return &x.PrincipalArn })
}

// itemOf finds an item by its ID, or adds one of which nothing else is known yet.
func itemOf[T any](items *[]*T, id string, field func(*T) *string) *T {
	if i := slices.IndexFunc(*items, func(item *T) bool { return *field(item) == id }); i >= 0 {
		return (*items)[i]
	}
	item := new(T)
	*field(item), *items = id, append(*items, item)
	return item
}

// merge adds the SDK's items to a list, or lays them over those with their IDs.
func merge[T, From any](items *[]*T, field func(*T) *string, from ...From) error {
	for _, source := range from {
		var probe T
		if err := cmp.Or(convert(source, &probe), convert(source, itemOf(items, *field(&probe), field))); err != nil {
			return err
		}
	}
	return nil
}

func convert[From, To any](from From, to *To) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
