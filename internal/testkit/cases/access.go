package cases

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

func withoutEntry(a *account.Account) { sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN) }

// customAutoMode is Auto Mode without built-in pools: EKS knows no node role, and made no entry.
func customAutoMode() *account.Account {
	a := sample.AutoMode()
	sample.Prod(a).ComputeConfig = account.ComputeConfig{Enabled: true}
	withoutEntry(a)
	return a
}

func declaring(role string) func(*config.Settings) {
	return func(s *config.Settings) { s.NodeRoles = []config.NodeRole{{Cluster: "*", Role: role, Type: "EC2"}} }
}

func namedByInstanceID(a *account.Account) {
	sample.ProdSite(a).UseLaunchTemplate(sample.Web(a), account.LaunchTemplateData{UserData: sample.UserData(sample.InstanceIDNodeName)})
}

func addWindowsGroup(a *account.Account, role *account.Role) {
	sample.ProdSite(a).AddNodegroup("win", role).AmiType = "WINDOWS_CORE_2022_x86_64"
}

func authMode(a *account.Account, mode string) { sample.Prod(a).AccessConfig.AuthenticationMode = mode }

var autoModeRefused = []event.Hint{{
	Subject: event.OneCluster, Name: event.UpdateClusterConfig, Cluster: sample.ClusterName,
	Request: &event.Request{Compute: new(true), BlockStorage: new(true), LoadBalancing: new(true)},
	Failure: &event.Failure{Code: "InvalidParameterException", Message: "EKS Auto Mode is only supported for the authentication modes API and API_AND_CONFIG_MAP"},
}}

var _ = add(
	Case{
		Name: "Auto Mode is being switched on, and EKS has yet to make the entry",
		Account: broken(sample.AutoMode, func(a *account.Account) {
			sample.Prod(a).Status = "UPDATING"
			sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN)
		}),
		Quiet: []finding.Code{"AccessEntryMissing"},
	},
	Case{
		Name: "a bootstrap container may name Bottlerocket nodes by instance ID",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).UseLaunchTemplate(sample.Web(a), account.LaunchTemplateData{
				UserData: sample.Base64("[settings.bootstrap-containers.names]\nmode = 'once'"),
			})
			sample.Web(a).AmiType = "BOTTLEROCKET_x86_64"
			sample.Prod(a).AccessEntry(sample.NodeRoleARN).Type = "EC2"
			sample.ProdSite(a).RemoveInstances(sample.ProdSite(a).ScalingGroup(sample.Web(a)))
		}),
		Quiet: []finding.Code{"AccessEntryWrongType"},
	},
	Case{
		Name: "a healthy managed group", Account: sample.Managed,
		Quiet: []finding.Code{"AccessEntryMissing", "AccessEntryWrongType", "AccessEntryStale", "AccessEntryOrphaned", "ReadFailed"},
	},
	Case{
		Name: "a managed group without its entry", Account: broken(sample.Managed, withoutEntry),
		Want: []finding.Code{"AccessEntryMissing"}, Severity: finding.Error,
		Says: []string{"create-access-entry --region eu-west-1 --cluster-name prod --principal-arn " + sample.NodeRoleARN + " --type EC2_LINUX", "web"},
	},
	Case{
		Name: "Auto Mode without its entry", Account: broken(sample.AutoMode, withoutEntry),
		Want: []finding.Code{"AccessEntryMissing"}, Says: []string{"--type EC2\n", sample.AutoNodePolicyARN, "aws_eks_access_policy_association"},
	},
	Case{
		Name: "a Fargate profile without its entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.Prod(a).DeleteAccessEntry(sample.ProdSite(a).AddFargateProfile("apps", "pods").PodExecutionRoleArn)
		}),
		Want: []finding.Code{"AccessEntryMissing"}, Says: []string{"--type FARGATE_LINUX"},
	},
	Case{
		Name: "a declared Auto Mode role without an entry", Account: customAutoMode, Settings: declaring("{cluster}-node"),
		Want: []finding.Code{"AccessEntryMissing"}, Quiet: []finding.Code{"NodeRoleUndeclared"},
	},
	Case{
		Name: "a role declared for Auto Mode, which is off", Account: sample.Managed, Settings: declaring("absent"),
		Quiet: []finding.Code{"AccessEntryMissing"},
	},
	Case{
		Name: "the entry of a group that is being deleted is gone",
		Account: broken(sample.Managed, func(a *account.Account) {
			withoutEntry(a)
			sample.Web(a).Status = "DELETING"
		}),
		Quiet: []finding.Code{"AccessEntryMissing", "NodeRoleUnverified"},
	},
	Case{
		Name: "EKS has not yet made a new group's entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			withoutEntry(a)
			sample.ProdSite(a).RemoveInstances(sample.ProdSite(a).ScalingGroup(sample.Web(a)))
			sample.Web(a).Status, sample.Web(a).CreatedAt = "CREATING", account.At(sample.Now.Add(-5*time.Second))
		}),
		Quiet: []finding.Code{"AccessEntryMissing"},
	},
	Case{
		Name: "aws-auth may map a healthy old group",
		Account: broken(sample.Managed, func(a *account.Account) {
			withoutEntry(a)
			authMode(a, "API_AND_CONFIG_MAP")
		}),
		Quiet: []finding.Code{"AccessEntryMissing"},
	},
	Case{
		Name: "an Auto Mode entry without its policy", Settings: declaring(sample.NodeRoleName),
		Account: broken(customAutoMode, func(a *account.Account) { sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2") }),
		Want:    []finding.Code{"AccessPolicyMissing"}, Severity: finding.Error,
	},
	Case{
		Name: "the Auto Mode policy holds for one namespace",
		Account: broken(sample.AutoMode, func(a *account.Account) {
			scope := account.AccessScope{Type: "namespace", Namespaces: []string{"default"}}
			sample.Prod(a).AccessEntry(sample.NodeRoleARN).Associate(sample.AutoNodePolicyARN, scope, account.At(sample.Created))
		}),
		Want: []finding.Code{"AccessPolicyMissing"}, Says: []string{"only in the namespaces [default]"},
	},
	Case{
		Name:    "a half-made entry that nothing vouches for",
		Account: broken(customAutoMode, func(a *account.Account) { sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2") }),
		Want:    []finding.Code{"AccessPolicyMissing"}, Severity: finding.Error, Says: []string{"--role prod-node"},
	},
	Case{
		Name: "an EC2 entry serves nodes named by instance ID",
		Account: broken(sample.Managed, func(a *account.Account) {
			namedByInstanceID(a)
			sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2")
		}),
		Quiet: []finding.Code{"AccessPolicyMissing", "AccessEntryWrongType"},
	},
	Case{
		Name: "nodes named by instance ID have a Linux entry", Account: broken(sample.Managed, namedByInstanceID),
		Want: []finding.Code{"AccessEntryWrongType"}, Says: []string{"delete-access-entry", "--type EC2\n"},
	},
	Case{
		Name:    "nodes named by DNS have an EC2 entry",
		Account: broken(sample.Managed, func(a *account.Account) { sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2") }),
		Want:    []finding.Code{"AccessEntryWrongType"}, Says: []string{"--type EC2_LINUX"},
	},
	Case{
		Name: "a private image may name its nodes by instance ID",
		Account: broken(sample.Managed, func(a *account.Account) {
			site, image := sample.ProdSite(a), sample.AddPrivateImage(sample.Home(a), "hardened-node")
			site.UseLaunchTemplate(sample.Web(a), account.LaunchTemplateData{ImageId: image.ImageId, UserData: sample.UserData(site.NodeConfig())})
			site.AddEntry(sample.NodeRoleARN, "EC2")
		}),
		Quiet: []finding.Code{"AccessEntryWrongType"},
	},
	Case{
		Name:    "a node role has a STANDARD entry",
		Account: broken(sample.Managed, func(a *account.Account) { sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "STANDARD") }),
		Want:    []finding.Code{"AccessEntryWrongType"},
	},
	Case{
		Name:    "Auto Mode has a Linux entry",
		Account: broken(sample.AutoMode, func(a *account.Account) { sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2_LINUX") }),
		Want:    []finding.Code{"AccessEntryWrongType"}, Says: []string{"associate-access-policy"},
	},
	Case{
		Name:    "Windows nodes have a Linux entry",
		Account: broken(sample.Managed, func(a *account.Account) { addWindowsGroup(a, sample.AddNodeRole(a, "win-node")) }),
		Want:    []finding.Code{"AccessEntryWrongType"}, Says: []string{"--type EC2_WINDOWS"},
	},
	Case{
		Name: "the node role was made again",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.RecreateRole(a, sample.NodeRole(a), account.At(sample.Now.Add(-time.Hour)))
		}),
		Want: []finding.Code{"AccessEntryStale"}, Severity: finding.Error,
	},
	Case{
		Name: "two entries have outlived their roles",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).AddEntry(sample.RoleARN("old-a"), "EC2_LINUX")
			sample.ProdSite(a).AddEntry(sample.RoleARN("old-b"), "FARGATE_LINUX")
		}),
		Want: []finding.Code{"AccessEntryOrphaned"}, Severity: finding.Info, Says: []string{"old-a", "old-b"},
	},
	Case{
		Name: "Auto Mode and a managed group share a role",
		Account: broken(sample.AutoMode, func(a *account.Account) {
			role := sample.AddNodeRole(a, "both")
			sample.ProdSite(a).AddNodegroup("web", role)
			sample.Prod(a).ComputeConfig.NodeRoleArn = role.Arn
		}),
		Want: []finding.Code{"NodeRoleSharedAcrossKinds"}, Says: []string{"needs EC2:", "needs EC2_LINUX:"},
	},
	Case{
		Name:    "Linux and Windows share a Linux entry",
		Account: broken(sample.Managed, func(a *account.Account) { addWindowsGroup(a, sample.NodeRole(a)) }),
		Want:    []finding.Code{"NodeRoleSharedAcrossKinds"},
	},
	Case{
		Name: "Linux and Windows share a Windows entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			addWindowsGroup(a, sample.NodeRole(a))
			sample.ProdSite(a).AddEntry(sample.NodeRoleARN, "EC2_WINDOWS")
		}),
		Quiet: []finding.Code{"NodeRoleSharedAcrossKinds", "AccessEntryWrongType"},
	},
	Case{
		Name: "Linux and Windows may share a role through aws-auth",
		Account: broken(sample.Managed, func(a *account.Account) {
			addWindowsGroup(a, sample.NodeRole(a))
			withoutEntry(a)
			authMode(a, "API_AND_CONFIG_MAP")
		}),
		Quiet: []finding.Code{"NodeRoleSharedAcrossKinds"},
	},
	Case{
		Name:    "two Linux groups share a role",
		Account: broken(sample.Managed, func(a *account.Account) { sample.ProdSite(a).AddNodegroup("batch", sample.NodeRole(a)) }),
		Quiet:   []finding.Code{"NodeRoleSharedAcrossKinds"},
	},
	Case{
		Name: "Auto Mode without pools, entry or declaration", Account: customAutoMode,
		Want: []finding.Code{"NodeRoleUndeclared"}, Severity: finding.Error,
		Says: []string{"nodemedic repair prod --region eu-west-1 --role prod-node", "create-access-entry", "associate-access-policy"},
	},
	Case{
		Name: "a glob matches two roles", Account: customAutoMode, Settings: declaring("prod-*"),
		Want: []finding.Code{"NodeRoleUndeclared"}, Says: []string{"2 roles match it"},
	},
	Case{
		Name: "a glob matches a role that people can assume", Account: customAutoMode, Settings: declaring("adm*"),
		Want: []finding.Code{"NodeRoleUndeclared"}, Says: []string{"more than EC2"},
	},
	Case{
		Name: "a glob for a cluster whose name is also used in another region", Settings: declaring("{cluster}-no*"),
		Account: broken(customAutoMode, func(a *account.Account) { sample.AddClusterIn(a, "us-west-2", sample.ClusterName) }),
		Want:    []finding.Code{"NodeRoleUndeclared"}, Says: []string{"also a cluster prod in us-west-2"},
	},
	Case{
		Name: "a glob matches one machine-only role", Account: customAutoMode, Settings: declaring("{cluster}-no*"),
		Want: []finding.Code{"AccessEntryMissing"},
	},
	Case{
		Name:    "the built-in pools were removed and the entry stays",
		Account: broken(sample.AutoMode, func(a *account.Account) { sample.Prod(a).ComputeConfig = account.ComputeConfig{Enabled: true} }),
		Quiet:   []finding.Code{"NodeRoleUndeclared", "AccessPolicyMissing"},
	},
	Case{
		Name: "a Karpenter role has no entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).AddKarpenterInstance(sample.AddNodeRole(a, "karpenter-node"))
			sample.Prod(a).DeleteAccessEntry(sample.RoleARN("karpenter-node"))
		}),
		Want: []finding.Code{"NodeRoleUnverified"}, Says: []string{"--role karpenter-node", `"role":"karpenter-node","type":"EC2_LINUX"`},
	},
	Case{
		Name: "a Karpenter role has its entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).AddKarpenterInstance(sample.AddNodeRole(a, "karpenter-node"))
		}),
		Quiet: []finding.Code{"NodeRoleUnverified"},
	},
	Case{
		Name: "Systems Manager swapped the instances' profile",
		Account: broken(sample.Managed, func(a *account.Account) {
			role := sample.AddRole(a, "AmazonSSMRoleForInstancesQuickSetup", "ec2.amazonaws.com", "AmazonSSMManagedInstanceCore")
			for _, instance := range sample.ProdSite(a).Instances(sample.ProdSite(a).ScalingGroup(sample.Web(a))) {
				instance.IamInstanceProfile.Arn = sample.AddInstanceProfile(a, role.RoleName, role).Arn
			}
		}),
		Want: []finding.Code{"NodeRoleUnverified"}, Says: []string{"though the group's role is prod-node"},
	},
	Case{
		Name: "Auto Mode is refused in mode CONFIG_MAP", Hints: autoModeRefused,
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.ProdSite(a).EnableAutoMode(nil)
			sample.Prod(a).ComputeConfig.Enabled, sample.Prod(a).AccessEntries = false, nil
			sample.Prod(a).StorageConfig.BlockStorage, sample.Prod(a).KubernetesNetworkConfig.ElasticLoadBalancing = nil, nil
			authMode(a, "CONFIG_MAP")
		}),
		Want: []finding.Code{"AuthModeLacksAccessEntries"}, Says: []string{"authenticationMode=API_AND_CONFIG_MAP"},
	},
	Case{
		Name: "mode CONFIG_MAP with no need of an entry",
		Account: broken(sample.Managed, func(a *account.Account) {
			sample.Prod(a).AccessEntries = nil
			authMode(a, "CONFIG_MAP")
		}),
		Quiet: []finding.Code{"AuthModeLacksAccessEntries", "AccessEntryMissing"},
	},
	Case{
		Name: "the entries may not be listed",
		Account: broken(sample.Managed, func(a *account.Account) {
			withoutEntry(a)
			a.Deny("eks:ListAccessEntries")
		}),
		Want: []finding.Code{"ReadFailed"}, Severity: finding.Unknown, Says: []string{"eks:ListAccessEntries", "AccessEntryMissing"},
	},
)
