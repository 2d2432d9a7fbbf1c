package forecast_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/forecast"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
)

const (
	usesTemplate = `{"launch_template":[{"id":"?aws_launch_template.batch.id","name":"?","version":"?aws_launch_template.batch.latest_version"}]}`
	autoMode     = `{"compute_config":[{"enabled":true}],"storage_config":[{"block_storage":[{"enabled":true}]}],
		"kubernetes_network_config":[{"elastic_load_balancing":[{"enabled":true}]}]}`
	prod = `{"name":"prod","role_arn":"$clusterRole","access_config":[{"authentication_mode":"API"}],
		"vpc_config":[{"subnet_ids":["$privateA","$privateB"],"endpoint_private_access":true,"endpoint_public_access":true}]}`
	web   = `{"cluster_name":"prod","node_group_name":"web","node_role_arn":"$nodeRole","subnet_ids":["$privateA","$privateB"],"scaling_config":[{"desired_size":2}]}`
	entry = `{"cluster_name":"prod","principal_arn":"$nodeRole","type":"EC2_LINUX"}`
)

func group(patch string) string {
	return web + `{"node_group_name":"batch","ami_type":"?","version":"?","instance_types":["m6i.large"]}` + patch
}

func template(patch string) string {
	return `{"name":"?","name_prefix":"batch-","latest_version":"?","default_version":"?"}` + patch
}

// withRole adds a new role that has some of AWS's policies.
func withRole(p *plans.Plan, name string, trust account.Document, policies ...string) *plans.Plan {
	p.Create("aws_iam_role."+name, `{"name":"?","name_prefix":"lab-`+name+`-","managed_policy_arns":"?","inline_policy":"?","assume_role_policy":`+quoted(trust)+`}`)
	for _, policy := range policies {
		p.Create(`aws_iam_role_policy_attachment.`+name+`["`+policy+`"]`, attachment("?aws_iam_role."+name+".name", "$policy/"+policy))
	}
	return p
}

func withNodeRole(p *plans.Plan) *plans.Plan {
	return withRole(p, "node", sample.Trust("ec2.amazonaws.com"), "AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly")
}

// lab is a new cluster in the sample's network.
func lab(patch string) *plans.Plan {
	return withRole(plan(), "cluster", sample.TrustWithTags("eks.amazonaws.com"), "AmazonEKSClusterPolicy", "AmazonEKSComputePolicy",
		"AmazonEKSBlockStoragePolicy", "AmazonEKSLoadBalancingPolicy", "AmazonEKSNetworkingPolicy").
		Create("aws_eks_cluster.lab", prod+`{"name":"lab","role_arn":"?aws_iam_role.cluster.arn"}`+patch)
}

func autoLab(patch string) *plans.Plan {
	return withRole(lab(autoMode+patch), "node", sample.Trust("ec2.amazonaws.com"), "AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly")
}

func TestAutoMode(t *testing.T) {
	const (
		labEntry    = `{"cluster_name":"lab","principal_arn":"?aws_iam_role.node.arn","type":"EC2"}`
		association = `{"cluster_name":"lab","principal_arn":"?aws_eks_access_entry.node.principal_arn","policy_arn":"$autoPolicy","access_scope":[{"type":"cluster"}]}`
		pools       = `[{"enabled":true,"node_pools":["system"],"node_role_arn":"?aws_iam_role.node.arn"}]}`
	)
	play(t, map[string]situation{
		"no pools and no entry": {
			plan: autoLab(""), errors: []string{"NodeRoleUndeclared aws_eks_cluster.lab"}, says: []string{"principal_arn = aws_iam_role.node.arn", "PLANNED"}, neverSays: []string{"nodemedic repair"},
		},
		"an entry and its policy": {plan: autoLab("").Create("aws_eks_access_entry.node", labEntry).Create("aws_eks_access_policy_association.node", association)},
		"an entry alone":          {plan: autoLab("").Create("aws_eks_access_entry.node", labEntry), errors: []string{"AccessPolicyMissing aws_iam_role.node aws_eks_access_entry.node"}},
		"an entry for a role that is read late": {
			plan:    autoLab("").Create("data.aws_iam_role.node", "").Create("aws_eks_access_entry.node", labEntry+`{"principal_arn":"?data.aws_iam_role.node.arn"}`),
			unknown: "principal_arn of aws_eks_access_entry.node",
		},
		"built-in pools":              {plan: autoLab(`{"compute_config":` + pools)},
		"the same in a dynamic block": {plan: autoLab(`{"compute_config":null,"~compute_config":` + pools)},
		"switched on without sts:TagSession": {
			with: func(a *account.Account) {
				for _, name := range []string{"Compute", "BlockStorage", "LoadBalancing", "Networking"} {
					sample.ClusterRole(a).Attach(a.ManagedPolicyARN("AmazonEKS" + name + "Policy"))
				}
				sample.AddAutoNodeRole(a, "auto")
			},
			plan:   plan().Update("aws_eks_cluster.prod", prod, autoMode+`{"compute_config":[{"enabled":true,"node_pools":["system"],"node_role_arn":"`+sample.RoleARN("auto")+`"}]}`),
			errors: []string{"ClusterRoleLacksTagSession aws_eks_cluster.prod"},
		},
		"a replaced entry loses the policy that is not replaced": {
			account: sample.AutoMode, plan: plan().Replace("aws_eks_access_entry.node", entry+`{"type":"EC2"}`, ""), errors: []string{"AccessPolicyMissing aws_eks_access_entry.node"},
		},
	})
}

func TestGroups(t *testing.T) {
	const (
		newRole = `{"node_role_arn":"?aws_iam_role.node.arn"}`
		inLab   = newRole + `{"cluster_name":"lab"}`
		bare    = `{"bootstrap_self_managed_addons":false}`
		cni     = `{"cluster_name":"lab","addon_name":"vpc-cni"}`
	)
	selfManaged := func(userData string) *plans.Plan {
		return withNodeRole(plan()).Create("aws_iam_instance_profile.node", `{"name":"workers","role":"?aws_iam_role.node.name"}`).
			Create("aws_launch_template.batch", template(`{"image_id":"$image","instance_type":"m6i.large","vpc_security_group_ids":["$clusterGroup"],
				"iam_instance_profile":[{"arn":"?aws_iam_instance_profile.node.arn"}],"user_data":"`+userData+`"}`)).
			Create("aws_autoscaling_group.workers", usesTemplate+`{"name":"workers","min_size":1,"vpc_zone_identifier":["$privateA"],
				"tag":[{"key":"kubernetes.io/cluster/prod","value":"owned","propagate_at_launch":true}]}`)
	}
	site := sample.ProdSite(sample.Managed())
	joins, workersEntry := sample.UserData(site.NodeConfig()), entry+`{"principal_arn":"?aws_iam_role.node.arn"}`
	strays := sample.UserData(strings.Replace(site.NodeConfig(), "name: prod", "name: hunter2", 1))
	ownTemplate := func(a *account.Account) {
		t := sample.ProdSite(a).UseLaunchTemplate(sample.Web(a), account.LaunchTemplateData{})
		t.LaunchTemplateId, t.Versions[0].LaunchTemplateId, sample.Web(a).LaunchTemplate.Id = "lt-0a", "lt-0a", "lt-0a"
	}
	noMetadata := func() *plans.Plan {
		return plan().Update("aws_launch_template.web", `{"id":"lt-0a","name":"web","latest_version":1,"default_version":1}`, `{"latest_version":"?","metadata_options":[{"http_endpoint":"disabled"}]}`)
	}
	play(t, map[string]situation{
		"EKS makes a managed group's entry": {plan: withNodeRole(plan()).Create("aws_eks_node_group.batch", group(newRole))},
		"and a Fargate profile's": {
			plan: withRole(plan(), "pods", sample.Trust("eks-fargate-pods.amazonaws.com"), "AmazonEKSFargatePodExecutionRolePolicy").
				Create("aws_eks_fargate_profile.jobs", `{"cluster_name":"prod","fargate_profile_name":"jobs","pod_execution_role_arn":"?aws_iam_role.pods.arn","subnet_ids":["$privateA"]}`),
		},
		"and no self-managed group's": {plan: selfManaged(joins), errors: []string{"NodeRoleUnverified aws_iam_role.node"}},
		"which the plan gives one":    {plan: selfManaged(joins).Create("aws_eks_access_entry.workers", workersEntry)},
		"its user data is unknown": {
			plan: selfManaged("?aws_eks_cluster.prod.endpoint").Create("aws_eks_access_entry.workers", workersEntry), unknown: "user_data of aws_launch_template.batch",
		},
		"its user data is sensitive, and names another cluster": {
			plan:   selfManaged("!"+strays).Create("aws_eks_access_entry.workers", workersEntry),
			errors: []string{"UserDataWrongCluster aws_launch_template.batch"}, neverSays: []string{"hunter2", strays},
		},
		"an image and no user data": {
			plan:   plan().Create("aws_launch_template.batch", template(`{"image_id":"$image"}`)).Create("aws_eks_node_group.batch", group(usesTemplate)),
			errors: []string{"UserDataMissing aws_launch_template.batch"},
		},
		"a bad version that no group takes": {with: ownTemplate, plan: noMetadata()},
		"a bad version that the group takes": {
			with: ownTemplate, plan: noMetadata().Update("aws_eks_node_group.web", web, `{"launch_template":[{"id":"lt-0a","version":"?aws_launch_template.web.latest_version"}]}`),
			errors: []string{"ImdsDisabled aws_launch_template.web"},
		},
		"a new group in a subnet that is broken already": {
			with: func(a *account.Account) { sample.Home(a).NatGateway(sample.NatGatewayID).ConnectivityType = "private" },
			plan: plan().Create("aws_eks_node_group.batch", group("")), errors: []string{"NatGatewayNotPublic aws_eks_node_group.batch"}, existing: codes("NatGatewayNotPublic"),
		},
		"mending a failed group leaves its failure, and causes none": {
			with: func(a *account.Account) { cannotPull(a); sample.ProdSite(a).FailNodegroup(sample.Web(a)) },
			plan: plan().Create("aws_iam_role_policy_attachment.pull", attachment("prod-node", pullPolicy)), mended: codes("NodeRoleCannotPullImages"),
		},
		"a new cluster with its default add-ons": {plan: withNodeRole(lab("")).Create("aws_eks_node_group.batch", group(inLab))},
		"without them": {
			plan: withNodeRole(lab(bare)).Create("aws_eks_node_group.batch", group(inLab)), errors: []string{"CniAddonMissing aws_eks_cluster.lab"},
		},
		"with the add-on": {plan: withNodeRole(lab(bare)).Create("aws_eks_node_group.batch", group(inLab)).Create("aws_eks_addon.cni", cni)},
		"with Cilium":     {plan: withNodeRole(lab(bare)).Create("aws_eks_node_group.batch", group(inLab)).Create("helm_release.network", `{"chart":"cilium"}`)},
		"with an add-on that waits for the group": {
			plan:   withNodeRole(lab(bare)).Create("module.nodes.aws_eks_node_group.batch", group(`{"cluster_name":"lab"}`)).Create("aws_eks_addon.cni", cni).DependsOn("module.nodes"),
			errors: []string{"CniAddonMissing aws_eks_addon.cni"},
		},
		"a managed group in a new cluster that has only aws-auth": {
			plan: withNodeRole(lab(`{"access_config":"?"}`)).Create("aws_eks_node_group.batch", group(inLab)),
		},
	})
}

func TestTeardown(t *testing.T) {
	play(t, map[string]situation{
		"the cluster goes with its network and roles": {
			plan: plan().Destroy("aws_eks_node_group.web", web).Destroy("aws_eks_cluster.prod", prod).Destroy("aws_iam_role.node", nodeRole("ec2")).
				Destroy("aws_route.out", defaultRoute).Destroy("aws_eks_access_entry.node", entry),
			watched: true, says: []string{"destroys the cluster"},
		},
		"a group goes with its role and entry": {
			plan:    plan().Destroy("aws_eks_node_group.web", web).Destroy("aws_iam_role.node", nodeRole("ec2")).Destroy("aws_eks_access_entry.node", entry),
			watched: true,
		},
		"a group is replaced": {plan: plan().Replace("aws_eks_node_group.web", web, `{"ami_type":"?"}`)},
		"a group goes, and self-managed nodes share its role": {
			with: func(a *account.Account) { sample.ProdSite(a).AddSelfManagedGroup("workers", sample.NodeRole(a)) },
			plan: plan().Destroy("aws_eks_node_group.web", web),
		},
		"a role is made again under its name, and EKS keeps the old entry": {
			plan: plan().Replace("aws_iam_role.node", nodeRole("ec2"), `{"managed_policy_arns":["`+workerPolicy+`","`+pullPolicy+`","`+cniPolicy+`"]}`).
				Replace("aws_eks_node_group.web", web, `{"node_role_arn":"?aws_iam_role.node.arn"}`),
			errors: []string{"AccessEntryStale aws_iam_role.node"},
		},
		"the entry of self-managed nodes goes, where aws-auth is unread": {
			with: func(a *account.Account) {
				sample.Prod(a).AccessConfig.AuthenticationMode = "API_AND_CONFIG_MAP"
				sample.ProdSite(a).AddSelfManagedGroup("workers", sample.AddNodeRole(a, "workers"))
			},
			plan:   plan().Destroy("aws_eks_access_entry.workers", entry+`{"principal_arn":"`+sample.RoleARN("workers")+`"}`),
			errors: []string{"AccessEntryMissing aws_eks_access_entry.workers"},
		},
		"only the entry goes": {plan: plan().Destroy("aws_eks_access_entry.node", entry), errors: []string{"AccessEntryMissing aws_eks_access_entry.node"}},
		"and the function would put it back": {
			plan: plan().Destroy("aws_eks_access_entry.node", entry), watched: true, says: []string{"nodemedic forget prod prod-node"},
			errors: []string{"AccessEntryMissing aws_eks_access_entry.node"}, warnings: []string{"EntryWouldBeRestored aws_eks_access_entry.node"},
		},
	})
}

func TestAPlanForAnotherAccountIsRefused(t *testing.T) {
	const other = "999988887777"
	for name, p := range map[string]*plans.Plan{
		"by its caller":      plan().Caller(other).Destroy("aws_route.out", defaultRoute),
		"by what it changes": plan().Destroy("aws_subnet.a", `{"id":"subnet-1","arn":"arn:aws:ec2:eu-west-1:`+other+`:subnet/subnet-1"}`),
		"by what it keeps":   plan().Keep("aws_vpc.a", `{"arn":"arn:aws:ec2:eu-west-1:`+other+`:vpc/vpc-1"}`).Destroy("aws_route.out", defaultRoute),
		"by a group's role":  plan().Create("aws_eks_node_group.a", group(`{"node_role_arn":"arn:aws:iam::`+other+`:role/node"}`)),
	} {
		_, err := check(t, fakeaws.New(sample.Managed()), p.JSON(), false)
		if refusal, ok := errors.AsType[*forecast.OtherAccountError](err); !ok || refusal.Accounts[0] != other {
			t.Errorf("%s: %v", name, err)
		}
	}
	f, err := check(t, fakeaws.New(sample.Managed()), plan().Create("aws_eks_node_group.a", group(`{"cluster_name":"nowhere"}`)).JSON(), false)
	if err != nil || len(f.Failures) != 1 || !strings.Contains(f.Failures[0].Err.Error(), "aws_eks_node_group.a needs this cluster") {
		t.Errorf("a group for a cluster that does not exist: %v %v", err, f)
	}
}
