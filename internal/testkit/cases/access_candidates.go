package cases

import (
	"encoding/json"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

var setUpAt = sample.Now.Add(-20 * time.Minute)

func withoutPools() *account.Account { return sample.WithoutPools(setUpAt) }

func discovering(s *config.Settings) { s.DiscoverNodeRoles = true }

// undiscovered is a cluster whose role fails one of the tests of discoverNodeRoles.
func undiscovered(name, says string, change func(*account.Account)) Case {
	return Case{
		Name: "no role is discovered when " + name, Account: broken(withoutPools, change), Settings: discovering,
		Want: []finding.Code{"NodeRoleUndeclared"}, Says: []string{says},
	}
}

func remakeRole(a *account.Account, name, caller string, at time.Time) {
	a.DeleteRole(sample.NodeRoleName)
	sample.AddAutoRoleBy(a, name, caller, at)
}

func swapProfiles(a *account.Account, group *account.AutoScalingGroup) {
	role := sample.AddRole(a, "AmazonSSMRoleForInstancesQuickSetup", "ec2.amazonaws.com", "AmazonSSMManagedInstanceCore")
	for _, instance := range sample.ProdSite(a).Instances(group) {
		instance.IamInstanceProfile.Arn = sample.AddInstanceProfile(a, role.RoleName, role).Arn
	}
}

// entryDeleted is the delete of the entry of a role that one service can assume.
func entryDeleted(name, service string, want []finding.Code, says ...string) Case {
	c := Case{
		Name: name, Want: want, Says: says,
		Account: broken(sample.Managed, func(a *account.Account) { sample.AddRole(a, "outside", service) }),
		Hints: []event.Hint{{
			Subject: event.OneCluster, Name: event.DeleteAccessEntry, Cluster: sample.ClusterName,
			Principal: sample.RoleARN("outside"), Caller: sample.AdminRoleARN, Time: sample.Now,
		}},
	}
	if want == nil {
		c.Quiet = []finding.Code{"ExternalEntryMissing"}
	}
	return c
}

var _ = add(
	Case{
		Name: "the role made with the cluster outranks the account's other node roles",
		Account: broken(withoutPools, func(a *account.Account) {
			sample.AddAutoNodeRole(a, "AmazonEKSAutoNodeRole")
			sample.AddNodeRole(a, "prod-karpenter")
		}),
		Want: []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Error,
		Says: []string{"likely node role prod-node", "created it with the cluster", "AmazonEKSAutoNodeRole could be", "no other way to get a node"},
	},
	Case{
		Name: "terraform-aws-modules/eks made the cluster without pools",
		Account: broken(withoutPools, func(a *account.Account) {
			role := sample.ClusterRole(a)
			role.RoleName += "-20260301120000000000000001"
			role.Arn = sample.RoleARN(role.RoleName)
			sample.Prod(a).RoleArn = role.Arn
		}),
		Want: []finding.Code{"NodeRoleUndeclared"}, Says: []string{`access_entries = { "prod-node" = {`, "policy_associations"},
	},
	Case{
		Name:    "no role could serve Auto Mode",
		Account: broken(withoutPools, func(a *account.Account) { a.DeleteRole(sample.NodeRoleName) }),
		Want:    []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Error, Says: []string{"create a role that EC2 can assume"},
	},
	Case{
		Name:    "a cluster without pools is still being set up",
		Account: func() *account.Account { return sample.WithoutPools(sample.Now.Add(-11 * time.Minute)) },
		Want:    []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Warning,
	},
	Case{
		Name: "Auto Mode is unused beside a managed group and Karpenter's idle role",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).EnableAutoMode(nil)
			sample.ProdSite(a).AddEntry(sample.AddNodeRole(a, "prod-karpenter").Arn, "EC2_LINUX")
		}),
		Want: []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Warning, Quiet: []finding.Code{"AccessEntryWrongType"},
	},
	Case{
		Name: "Auto Mode is unused beside hybrid nodes",
		Account: broken(withoutPools, func(a *account.Account) {
			sample.ProdSite(a).AddEntry(sample.AddRole(a, "on-premises", "ssm.amazonaws.com").Arn, "HYBRID_LINUX")
		}),
		Want: []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Warning,
	},
	Case{
		Name: "a NodeClass waits for its role's entry", Settings: func(s *config.Settings) { s.ReadClusters = []string{"*"} },
		Account: broken(withoutPools, func(a *account.Account) {
			sample.Prod(a).Kubernetes = []json.RawMessage{[]byte(`{"apiVersion": "eks.amazonaws.com/v1", "kind": "NodeClass",
				"metadata": {"name": "custom"}, "spec": {"role": "prod-node"}, "status": {"conditions": [
				{"type": "InstanceProfileReady", "status": "False", "reason": "UnauthorizedNodeRole"}]}}`)}
		}),
		Want: []finding.Code{"NodeRoleUnverified"}, Severity: finding.Error, Says: []string{"NodeClass custom", "UnauthorizedNodeRole", "--role prod-node"},
	},
	Case{
		Name: "the idle role for Auto Mode has a Linux entry", Settings: discovering,
		Account: broken(withoutPools, func(a *account.Account) {
			sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2_LINUX").CreatedAt = account.At(setUpAt)
		}),
		Want: []finding.Code{"AccessEntryWrongType"}, Severity: finding.Error, Says: []string{"of type EC2_LINUX", "delete-access-entry", "--type EC2\n"},
	},
	Case{
		Name: "the idle role for Auto Mode has a STANDARD entry",
		Account: broken(withoutPools, func(a *account.Account) {
			sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "STANDARD").CreatedAt = account.At(setUpAt)
		}),
		Want: []finding.Code{"AccessEntryWrongType"}, Says: []string{"of type STANDARD"},
	},

	Case{
		Name: "the creator's role is discovered", Settings: discovering,
		Account: broken(withoutPools, func(a *account.Account) {
			sample.AddCluster(a, "staging").EnableAutoMode(sample.NodeRole(a))
		}),
		Want: []finding.Code{"AccessEntryMissing"}, Severity: finding.Error, Says: []string{"called CreateCluster", "associate-access-policy"},
	},
	Case{
		Name: "the role of whoever switched Auto Mode on is discovered", Settings: discovering,
		Account: broken(customAutoMode, func(a *account.Account) {
			site, switcher := sample.ProdSite(a), sample.RoleARN("platform")
			site.RecordCall(event.CreateCluster, sample.AdminRoleARN, sample.Created, false)
			site.RecordCall(event.UpdateClusterConfig, switcher, setUpAt, true)
			site.RecordCall(event.UpdateClusterConfig, sample.AdminRoleARN, setUpAt.Add(time.Minute), true)
			remakeRole(a, sample.NodeRoleName, switcher, setUpAt)
		}),
		Want: []finding.Code{"AccessEntryMissing"}, Says: []string{"called UpdateClusterConfig"},
	},
	undiscovered("someone else made it", "role/developer created it", func(a *account.Account) {
		remakeRole(a, sample.NodeRoleName, sample.RoleARN("developer"), setUpAt)
	}),
	undiscovered("its maker only repeated computeConfig", "role/developer created it", func(a *account.Account) {
		remakeRole(a, sample.NodeRoleName, sample.RoleARN("developer"), setUpAt)
		sample.ProdSite(a).RecordCall(event.UpdateClusterConfig, sample.RoleARN("developer"), setUpAt.Add(time.Minute), true)
	}),
	undiscovered("it was made again under its name", "CloudTrail does not show", func(a *account.Account) {
		sample.RecreateRole(a, sample.NodeRole(a), account.At(setUpAt.Add(time.Minute)))
	}),
	undiscovered("it is two hours older", "CloudTrail does not show", func(a *account.Account) {
		remakeRole(a, sample.NodeRoleName, sample.AdminRoleARN, setUpAt.Add(-2*time.Hour))
	}),
	undiscovered("it has another name", "does not start with the cluster's", func(a *account.Account) {
		remakeRole(a, "nodes", sample.AdminRoleARN, setUpAt)
	}),
	undiscovered("two roles fit", "2 roles meet", func(a *account.Account) { sample.AddAutoRoleBy(a, "prod-gpu", sample.AdminRoleARN, setUpAt) }),
	undiscovered("another cluster's name fits better", "also fits the cluster prod-no in us-west-2", func(a *account.Account) {
		sample.AddClusterIn(a, "us-west-2", "prod-no")
	}),
	undiscovered("it serves another cluster's node group", "another kind of entry in the cluster staging", func(a *account.Account) {
		sample.AddCluster(a, "staging").AddNodegroup("web", sample.NodeRole(a))
	}),
	undiscovered("people can assume it", "0 roles meet", func(a *account.Account) {
		sample.NodeRole(a).AssumeRolePolicyDocument = a.Role(sample.AdminRoleName).AssumeRolePolicyDocument
	}),
	undiscovered("its policy only has the name of AWS's", "0 roles meet", func(a *account.Account) {
		sample.NodeRole(a).AttachedManagedPolicies = nil
		sample.NodeRole(a).Attach(sample.AddPolicy(a, "AmazonEKSWorkerNodePolicy", sample.Allow("s3:GetObject")).Arn)
	}),

	Case{
		Name: "Systems Manager swapped the profile in a cluster without entries",
		Account: broken(sample.Managed, func(a *account.Account) {
			swapProfiles(a, sample.ProdSite(a).AddSelfManagedGroup("workers", sample.NodeRole(a)))
			sample.Prod(a).AccessEntries = nil
			authMode(a, "CONFIG_MAP")
		}),
		Want: []finding.Code{"NodeRoleUnverified"}, Severity: finding.Error, Says: []string{"put the instance profile", "Quick Setup"},
	},
	entryDeleted("the entry of hybrid nodes is deleted", "ssm.amazonaws.com", []finding.Code{"ExternalEntryMissing"}, "--type HYBRID_LINUX"),
	entryDeleted("the entry of HyperPod nodes is deleted", "sagemaker.amazonaws.com", []finding.Code{"ExternalEntryMissing"}, "--type HYPERPOD_LINUX"),
	entryDeleted("the entry of a build role is deleted", "codebuild.amazonaws.com", nil),
)
