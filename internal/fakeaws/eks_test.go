package fakeaws_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func TestAccessEntryLife(t *testing.T) {
	a := withoutEntry()
	role := sample.AddAutoNodeRole(a, "teams/blue/node")
	c := start(a)

	entry := must(c.eks.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{
		ClusterName: prod, PrincipalArn: &role.Arn, Type: aws.String("EC2"), Tags: map[string]string{"a": "1"},
	})).AccessEntry
	equal(t, *entry.Username, "system:node:{{SessionName}}")
	equal(t, *entry.CreatedAt, sample.Now)
	equal(t, *entry.AccessEntryArn, "arn:aws:eks:eu-west-1:111122223333:access-entry/prod/role/111122223333/node/"+account.LastSegment(*entry.AccessEntryArn))

	must(c.eks.TagResource(ctx, &eks.TagResourceInput{ResourceArn: entry.AccessEntryArn, Tags: map[string]string{"b": "2"}}))
	must(c.eks.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: entry.AccessEntryArn, TagKeys: []string{"a"}}))
	equal(t, must(c.eks.ListTagsForResource(ctx, &eks.ListTagsForResourceInput{ResourceArn: entry.AccessEntryArn})).Tags, map[string]string{"b": "2"})

	policy := aws.String(sample.AutoNodePolicyARN)
	must(c.eks.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
		ClusterName: prod, PrincipalArn: &role.Arn, PolicyArn: policy, AccessScope: &types.AccessScope{Type: "namespace", Namespaces: []string{"web"}},
	}))
	wantCode(t, c.associate(role.Arn, *policy), "")
	policies := must(c.eks.ListAssociatedAccessPolicies(ctx, &eks.ListAssociatedAccessPoliciesInput{ClusterName: prod, PrincipalArn: &role.Arn})).AssociatedAccessPolicies
	if len(policies) != 1 || policies[0].AccessScope.Type != "cluster" {
		t.Errorf("associating again did not change the scope: %+v", policies)
	}
	holders := &eks.ListAccessEntriesInput{ClusterName: prod, AssociatedPolicyArn: policy}
	equal(t, must(c.eks.ListAccessEntries(ctx, holders)).AccessEntries, []string{role.Arn})
	must(c.eks.DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{ClusterName: prod, PrincipalArn: &role.Arn, PolicyArn: policy}))
	equal(t, must(c.eks.ListAccessEntries(ctx, holders)).AccessEntries, nil)

	c.Edit(func(a *account.Account) { a.DeleteRole(role.Arn) })
	wantCode(t, c.describe(role.Arn), "")
	wantCode(t, c.delete(role.Arn), "")
	if _, ok := errors.AsType[*types.ResourceNotFoundException](c.describe(role.Arn)); !ok {
		t.Error("a deleted entry does not give the SDK's own error type")
	}
}

func TestEKSRefuses(t *testing.T) {
	create := func(principal, entryType string) func(cloud) error {
		return func(c cloud) error { return c.create(principal, entryType) }
	}
	spare := sample.RoleARN("eks/spare")
	status := func(s string) func(*account.Cluster) { return func(c *account.Cluster) { c.Status = s } }
	configMap := func(c *account.Cluster) { c.AccessConfig.AuthenticationMode = "CONFIG_MAP" }
	for name, test := range map[string]struct {
		given func(*account.Cluster)
		call  func(cloud) error
		code  string
	}{
		"a second entry":              {nil, create(sample.NodeRoleARN, "EC2"), "ResourceInUseException"},
		"an absent role":              {nil, create(sample.RoleARN("gone"), "EC2"), "InvalidParameterException"},
		"a role without its path":     {nil, create(sample.RoleARN("spare"), "EC2"), "InvalidParameterException"},
		"a service-linked role":       {nil, create(sample.RoleARN("aws-service-role/x/y"), "STANDARD"), "InvalidParameterException"},
		"another account's node role": {nil, create("arn:aws:iam::444455556666:role/x", "EC2_LINUX"), "InvalidParameterException"},
		"not another account's admin": {nil, create("arn:aws:iam::444455556666:role/x", "STANDARD"), ""},
		"an unknown type":             {nil, create(spare, "LINUX"), "InvalidParameterException"},
		"a create in CONFIG_MAP":      {configMap, create(spare, "EC2"), "InvalidRequestException"},
		"a read in CONFIG_MAP":        {configMap, func(c cloud) error { return c.describe(sample.NodeRoleARN) }, "InvalidRequestException"},
		"a create while CREATING":     {status("CREATING"), create(spare, "EC2"), "InvalidRequestException"},
		"a create while DELETING":     {status("DELETING"), create(spare, "EC2"), "InvalidRequestException"},
		"not a create while UPDATING": {status("UPDATING"), create(spare, "EC2"), ""},
		"an absent cluster":           {func(c *account.Cluster) { c.Name = "other" }, create(spare, "EC2"), "ResourceNotFoundException"},
		"a policy for EC2_LINUX":      {nil, func(c cloud) error { return c.associate(sample.NodeRoleARN, sample.AutoNodePolicyARN) }, "InvalidParameterException"},
		"a policy without an entry":   {nil, func(c cloud) error { return c.associate(spare, sample.AutoNodePolicyARN) }, "ResourceNotFoundException"},
		"an IAM policy":               {nil, func(c cloud) error { return c.associate(sample.AdminRoleARN, "arn:aws:iam::aws:policy/X") }, "InvalidParameterException"},
		"a delete without an entry":   {nil, func(c cloud) error { return c.delete(spare) }, "ResourceNotFoundException"},
		"groups for a node type": {nil, func(c cloud) error {
			return errOf(c.eks.UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{ClusterName: prod, PrincipalArn: node, KubernetesGroups: []string{"ops"}}))
		}, "InvalidParameterException"},
		"a reserved tag": {nil, func(c cloud) error {
			return errOf(c.eks.CreateAccessEntry(ctx, &eks.CreateAccessEntryInput{ClusterName: prod, PrincipalArn: &spare, Tags: map[string]string{"aws:x": "y"}}))
		}, "InvalidParameterException"},
		"entry 3,001": {func(c *account.Cluster) {
			for len(c.AccessEntries) < 3000 {
				c.AccessEntries = append(c.AccessEntries, &account.AccessEntry{PrincipalArn: sample.RoleARN(strconv.Itoa(len(c.AccessEntries)))})
			}
		}, create(spare, "EC2"), "ResourceLimitExceededException"},
		"deleting a cluster with a group": {nil, func(c cloud) error {
			return errOf(c.eks.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: prod}))
		}, "ResourceInUseException"},
		"going back to aws-auth": {nil, func(c cloud) error {
			return errOf(c.eks.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: prod, AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: "CONFIG_MAP"}}))
		}, "InvalidParameterException"},
		"one of Auto Mode's three switches": {nil, func(c cloud) error {
			return errOf(c.eks.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: prod, ComputeConfig: &types.ComputeConfigRequest{Enabled: new(true)}}))
		}, "InvalidParameterException"},
		"a node role that EC2 cannot assume": {nil, func(c cloud) error {
			return errOf(c.eks.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
				ClusterName: prod, NodegroupName: aws.String("b"), NodeRole: aws.String(sample.ClusterRoleARN), Subnets: []string{sample.PrivateSubnetA},
			}))
		}, "InvalidParameterException"},
	} {
		t.Run(name, func(t *testing.T) {
			a := sample.Managed()
			sample.AddNodeRole(a, "eks/spare")
			if test.given != nil {
				test.given(sample.Prod(a))
			}
			c := start(a)
			before := sample.Home(c.Account()).Clusters
			wantCode(t, test.call(c), test.code)
			if test.code != "" && len(before[0].AccessEntries) < 10 {
				equal(t, sample.Home(c.Account()).Clusters, before)
			}
		})
	}
}

func TestARetryAfterALostAnswerWritesOnce(t *testing.T) {
	c := start(withoutEntry())
	c.After(fakeaws.Fail("eks:CreateAccessEntry", 1, fakeaws.ErrTimeout))
	wantCode(t, c.create(sample.NodeRoleARN, "EC2"), "")
	equal(t, len(c.Calls().Writes()), 2)
	equal(t, len(c.Calls().Applied()), 1)

	reuse := &eks.CreateAccessEntryInput{ClusterName: prod, PrincipalArn: aws.String(sample.ClusterRoleARN), ClientRequestToken: aws.String("once")}
	must(c.eks.CreateAccessEntry(ctx, reuse))
	reuse.PrincipalArn = node
	wantCode(t, errOf(c.eks.CreateAccessEntry(ctx, reuse)), "InvalidParameterException")
}

func TestReadsLagWrites(t *testing.T) {
	c := start(withoutEntry())
	c.SetReadLag(3 * time.Second)
	wantCode(t, c.create(sample.NodeRoleARN, "EC2"), "")
	wantCode(t, c.describe(sample.NodeRoleARN), "ResourceNotFoundException")
	wantCode(t, c.associate(sample.NodeRoleARN, sample.AutoNodePolicyARN), "ResourceNotFoundException")
	wantCode(t, c.create(sample.NodeRoleARN, "EC2"), "ResourceInUseException")

	c.Advance(2 * time.Second)
	wantCode(t, c.delete(sample.NodeRoleARN), "")
	wantCode(t, c.describe(sample.NodeRoleARN), "ResourceNotFoundException")
	c.Advance(time.Second) // the create shows, the delete not yet
	wantCode(t, c.describe(sample.NodeRoleARN), "")
	c.Advance(2 * time.Second)
	wantCode(t, c.describe(sample.NodeRoleARN), "ResourceNotFoundException")
}

func TestAutoModeClusterLife(t *testing.T) {
	a := sample.Empty()
	sample.AddRole(a, sample.ClusterRoleName, "eks.amazonaws.com")
	sample.AddAutoNodeRole(a, sample.NodeRoleName)
	c := start(a)
	created := must(c.eks.CreateCluster(ctx, &eks.CreateClusterInput{
		Name: prod, RoleArn: aws.String(sample.ClusterRoleARN),
		ResourcesVpcConfig:      &types.VpcConfigRequest{SubnetIds: []string{sample.PrivateSubnetA, sample.PrivateSubnetB}},
		AccessConfig:            &types.CreateAccessConfigRequest{AuthenticationMode: "API"},
		ComputeConfig:           &types.ComputeConfigRequest{Enabled: new(true), NodePools: []string{"system"}, NodeRoleArn: node},
		StorageConfig:           &types.StorageConfigRequest{BlockStorage: &types.BlockStorage{Enabled: new(true)}},
		KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{ElasticLoadBalancing: &types.ElasticLoadBalancing{Enabled: new(true)}},
	}))
	equal(t, created.Cluster.Status, "CREATING")
	c.Advance(time.Hour)
	cluster := sample.Prod(c.Account())
	equal(t, cluster.AccessEntry(sample.NodeRoleARN).CreatedAt.Time, sample.Now.Add(fakeaws.Transition))
	equal(t, cluster.Status, "ACTIVE")
	equal(t, cluster.AccessEntry(sample.NodeRoleARN).HasPolicy(sample.AutoNodePolicyARN), true)
	equal(t, sample.Home(c.Account()).SecurityGroup(cluster.ResourcesVpcConfig.ClusterSecurityGroupId).VpcId, sample.VpcID)

	update := must(c.eks.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: prod, ComputeConfig: &types.ComputeConfigRequest{Enabled: new(true)}})).Update
	equal(t, sample.Prod(c.Account()).Status, "UPDATING")
	c.Advance(fakeaws.Transition)
	equal(t, must(c.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: prod, UpdateId: update.Id})).Update.Status, "Successful")
	equal(t, sample.Prod(c.Account()).ComputeConfig, account.ComputeConfig{Enabled: true})
	wantCode(t, c.describe(sample.NodeRoleARN), "") // the entry outlives the pools

	must(c.eks.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: prod}))
	wantCode(t, c.describeProd(), "")
	c.Advance(fakeaws.Transition)
	equal(t, must(c.eks.ListClusters(ctx, nil)).Clusters, nil)
}

func TestANodegroupBringsItsEntryAndLeavesIt(t *testing.T) {
	a := sample.Managed()
	role := sample.AddNodeRole(a, "windows")
	c := start(a, fakeaws.TransitionsTake(0))
	must(c.eks.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
		ClusterName: prod, NodegroupName: aws.String("win"), NodeRole: &role.Arn, AmiType: "WINDOWS_CORE_2022_x86_64", Subnets: []string{sample.PrivateSubnetA},
	}))
	must(c.eks.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: prod, NodegroupName: aws.String(sample.NodegroupName)}))

	equal(t, must(c.eks.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: prod})).Nodegroups, []string{"win"})
	after := c.Account()
	equal(t, sample.Prod(after).Nodegroup("win").Status, "ACTIVE")
	equal(t, sample.Prod(after).AccessEntry(role.Arn).Type, "EC2_WINDOWS")
	equal(t, sample.Prod(after).AccessEntry(sample.NodeRoleARN).Type, "EC2_LINUX")
	equal(t, sample.Home(after).Instances[0].State.Name, "terminated")
}

func TestANodegroupMovesOnlyToAVersionOfItsOwnTemplate(t *testing.T) {
	a := sample.Managed()
	sample.Prod(a).Nodegroup(sample.NodegroupName).LaunchTemplate = account.NodegroupTemplate{Id: "lt-1", Version: "1"}
	c, group := start(a), aws.String(sample.NodegroupName)
	update := func(template string) (*eks.UpdateNodegroupVersionOutput, error) {
		return c.eks.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
			ClusterName: prod, NodegroupName: group, LaunchTemplate: &types.LaunchTemplateSpecification{Id: &template, Version: aws.String("2")},
		})
	}
	wantCode(t, errOf(update("lt-2")), "InvalidParameterException")
	id := must(update("lt-1")).Update.Id
	wantCode(t, errOf(update("lt-1")), "ResourceInUseException")

	c.Advance(fakeaws.Transition)
	equal(t, must(c.eks.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: prod, NodegroupName: group, UpdateId: id})).Update.Status, "Successful")
	after := must(c.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: prod, NodegroupName: group})).Nodegroup
	equal(t, after.Status, "ACTIVE")
	equal(t, *after.LaunchTemplate.Version, "2")
}

func TestLeavingConfigMapMakesEntriesForManagedNodesOnly(t *testing.T) {
	a := sample.Managed()
	site := sample.ProdSite(a)
	site.AddFargateProfile("jobs", "pods")
	site.AddSelfManagedGroup("own", sample.AddNodeRole(a, "own"))
	site.Cluster.AccessConfig.AuthenticationMode, site.Cluster.AccessEntries = "CONFIG_MAP", nil
	c := start(a, fakeaws.TransitionsTake(0))
	must(c.eks.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: prod, AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: "API_AND_CONFIG_MAP"}}))
	equal(t, must(c.eks.ListAccessEntries(ctx, &eks.ListAccessEntriesInput{ClusterName: prod})).AccessEntries, []string{sample.RoleARN("pods"), sample.NodeRoleARN})
}

func TestPodIdentityAssociationsAreFiltered(t *testing.T) {
	a := sample.Managed()
	sample.Prod(a).PodIdentityAssociations = []*account.PodIdentityAssociation{
		{Namespace: "kube-system", ServiceAccount: "aws-node", RoleArn: sample.RoleARN("cni")}, {Namespace: "web", ServiceAccount: "aws-node"},
	}
	c := start(a)
	found := must(c.eks.ListPodIdentityAssociations(ctx, &eks.ListPodIdentityAssociationsInput{ClusterName: prod, Namespace: aws.String("kube-system")})).Associations
	equal(t, len(found), 1)
	whole := must(c.eks.DescribePodIdentityAssociation(ctx, &eks.DescribePodIdentityAssociationInput{ClusterName: prod, AssociationId: found[0].AssociationId}))
	equal(t, *whole.Association.RoleArn, sample.RoleARN("cni"))
}
