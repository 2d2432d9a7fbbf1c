package cases

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// These cases hold what a check finds against what became of the nodes.

// unproven is the case with instances that are too new to show whether they join.
func (c Case) unproven() Case {
	c.Account = broken(c.Account, func(a *account.Account) {
		for _, instance := range sample.Home(a).Instances {
			unjoined(instance).LaunchTime = minutesAgo(1)
		}
	})
	return c
}

// unjoined takes the signs of joining off an instance.
func unjoined(instance *account.Instance) *account.Instance {
	instance.Tags = slices.DeleteFunc(instance.Tags, func(tag account.Tag) bool {
		return tag.Key == "karpenter.sh/nodeclaim" || tag.Key == "aws:eks:cluster-name"
	})
	return instance
}

// finds is a case with these findings, of which the first has the severity.
func (change launchCase) finds(name string, severity finding.Severity, codes ...finding.Code) Case {
	return Case{Name: name, Account: change.account, Want: codes, Severity: severity}
}

func (c Case) saying(says ...string) Case {
	c.Says = says
	return c
}

func (c Case) withoutCode(quiet ...finding.Code) Case {
	c.Quiet = quiet
	return c
}

func (c Case) readingInside() Case {
	c.Settings = readInside
	return c
}

func inVPC(change func(vpc)) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) { change(vpc{site}) }
}

// karpenterStuck adds instances that have run for 13 minutes with no sign of joining, beside nodes that carry the signs.
func karpenterStuck(count int, role func(*account.Account) *account.Role) launchCase {
	return allJoined.and(func(site sample.Site, _ *account.Nodegroup) {
		uses := role(site.Account)
		for range count {
			unjoined(site.AddKarpenterInstance(uses)).LaunchTime = minutesAgo(13)
		}
	})
}

func karpenterRole(a *account.Account) *account.Role { return sample.AddNodeRole(a, "karpenter-node") }

// nodesReporting gives each instance a Node whose Ready condition took a status 20 minutes ago.
func nodesReporting(statuses ...string) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		site.Cluster.Kubernetes = append(site.Cluster.Kubernetes, []byte(vpcCniObject))
		for i, instance := range site.Region.Instances {
			condition := `"status":"` + statuses[i] + `","lastTransitionTime":"` + minutesAgo(20).Format("2006-01-02T15:04:05Z") + `"`
			if statuses[i] == "Unknown" {
				condition += `,"reason":"NodeStatusUnknown","message":"Kubelet stopped posting node status."`
			}
			site.Cluster.Kubernetes = append(site.Cluster.Kubernetes, nodeObject(instance, condition))
		}
	}
}

// runners adds an Auto Scaling group that has the cluster's tag, a private image and a role with no access.
func runners(userData string) launchCase {
	return allJoined.and(func(site sample.Site, _ *account.Nodegroup) {
		role := sample.AddRole(site.Account, "runner", "ec2.amazonaws.com")
		data := site.LaunchData(site.AddSelfManagedGroup("runners", role))
		data.ImageId, data.UserData = sample.AddPrivateImage(site.Region, "golden-ubuntu").ImageId, encodedFor(site, userData)
		dropEntry(site, role.Arn)
	})
}

func dropEntry(site sample.Site, roleARN string) {
	site.Cluster.AccessEntries = slices.DeleteFunc(site.Cluster.AccessEntries, func(e *account.AccessEntry) bool { return e.PrincipalArn == roleARN })
}

func fleetTry() event.Hint {
	hint := fleetFailed("Client.UnauthorizedOperation", "You are not authorized to perform: ec2:RunInstances with an explicit deny in a service control policy.")
	hint.Name, hint.Request.ByFleet = event.RunInstances, true
	return hint
}

func justNow(hint event.Hint) event.Hint {
	hint.Time = sample.Now
	return hint
}

var (
	webWantsMore launchCase = func(site sample.Site, web *account.Nodegroup) {
		web.ScalingConfig.DesiredSize++
		site.ScalingGroup(web).DesiredCapacity++
	}
	webUnhealthy = webFailed.and(func(_ sample.Site, web *account.Nodegroup) {
		web.Health.Issues[0].Message = "Unhealthy nodes in the kubernetes cluster"
	})
	idleGroup launchCase = func(site sample.Site, _ *account.Nodegroup) {
		idle := site.AddNodegroup("idle", sample.NodeRole(site.Account))
		site.RemoveInstances(site.ScalingGroup(idle))
		idle.ScalingConfig.DesiredSize, site.ScalingGroup(idle).DesiredCapacity = 0, 0
	}
	noCNIPolicy launchCase = func(site sample.Site, _ *account.Nodegroup) {
		role := sample.NodeRole(site.Account)
		role.AttachedManagedPolicies = sample.NodeRole(nodeRoleWith([]string{cniPolicy})()).AttachedManagedPolicies
	}
	noCNIAddon launchCase = func(site sample.Site, _ *account.Nodegroup) { site.Cluster.Addons = nil }
	// karpenterUnmapped takes Karpenter's entry away, in a mode where aws-auth could stand in for it.
	karpenterUnmapped launchCase = func(site sample.Site, _ *account.Nodegroup) {
		site.Cluster.AccessConfig.AuthenticationMode = "API_AND_CONFIG_MAP"
		dropEntry(site, sample.RoleARN("karpenter-node"))
	}
	karpenterRefused launchCase = func(site sample.Site, _ *account.Nodegroup) {
		site.KeepLogs(minutesAgo(20).Time, sample.Now)
		site.LogDenial(site.Region.Instances[len(site.Region.Instances)-1], sample.RoleARN("karpenter-node"), minutesAgo(2).Time, "ARN is not mapped")
	}
	templateIsNew launchCase = func(site sample.Site, web *account.Nodegroup) {
		for _, version := range site.Region.LaunchTemplate(web.LaunchTemplate.Id).Versions {
			version.CreateTime = minutesAgo(5)
		}
	}

	byTransitGateway = inVPC(func(v vpc) { v.routeOut(account.Route{TransitGatewayId: transit}) })
	byPeering        = inVPC(func(v vpc) {
		v.closeOff("s3")
		v.addRoute(account.Route{DestinationCidrBlock: "10.9.0.0/16", VpcPeeringConnectionId: "pcx-01"})
	})
	halfTheReplies = inVPC(nodeACL("in deny 0.0.0.0/0 32768-46000", allIn, allOut))
	oldKubelet     = bootsFrom("amazon-eks-node-1.29-v20250101", bootstrapScript("prod"))
)

const unexplainedCode, cniCode, pathCode finding.Code = "JoinFailureUnexplained", "CniPermissionsMissing", "NetworkPathUnknown"

// The symptom is an error.
var _ = add(
	karpenterStuck(6, sample.NodeRole).raises("six instances are late", unexplainedCode,
		"6 of 6 instances of karpenter/default", "13 minutes", "no fault found in access entries, IAM, the network", "--node-log"),
	karpenterLaunched(14).and(karpenterLaunched(14)).and(func(site sample.Site, _ *account.Nodegroup) {
		for range 18 {
			karpenterLaunched(13)(site, nil)
		}
	}).and(karpenterStuck(1, sample.NodeRole)).warns("one straggler among twenty", unexplainedCode, "karpenter/default"),
	byTransitGateway.and(webFailed).finds("a group fails behind a transit gateway", finding.Error, unexplainedCode, pathCode).
		saying("suspect: the nodes' path cannot be followed beyond "+transit, "not checked: the path past "+transit),
	byTransitGateway.and(idleGroup).finds("nodes join through a transit gateway that an idle group shares", finding.Info, pathCode),
	byTransitGateway.leavesOpen("no node has yet gone through the transit gateway", pathCode).unproven(),
	webFailed.and(func(site sample.Site, _ *account.Nodegroup) {
		setSCP(site.Account, everythingAllowed, `{"Effect":"Deny","Action":"ecr:*","Resource":"*"}`)
	}).finds("a group fails under an SCP", finding.Error, unexplainedCode, "PermissionBlocked").saying("suspect", "service control policy"),
	webFailed.and(clusterIssue("KmsKeyDisabled", "The key is disabled.")).
		raises("a fault of the whole cluster opens with the symptom", "ClusterUnhealthy", "web", "KmsKeyDisabled"),
	karpenterStuck(3, karpenterRole).and(webTemplate(account.LaunchTemplateData{ImageId: "ami-0dead00000000dead"})).
		finds("an error explains only its own group", finding.Error, "AmiInvalid", unexplainedCode),
	nodesReporting("Unknown", "Unknown").raises("all nodes stop reporting", "NodesNotReady", "2 of 2", "Kubelet stopped posting").readingInside(),
	nodesReporting("Unknown", "Unknown").and(byTransitGateway).
		finds("nodes stop reporting behind a transit gateway", finding.Error, "NodesNotReady", pathCode).saying("suspect").readingInside(),
	nodesReporting("True", "True").passes("all nodes are Ready", "NodesNotReady").readingInside(),
	nodesReporting("Unknown", "Unknown").and(inVPC(func(v vpc) { v.clusterGroup().IpPermissions = nil })).
		raises("a cause opens with the nodes that are not Ready", "SecurityGroupBlocksApi", "2 of 2 nodes of web are not Ready").readingInside(),
	webIssue("Ec2SecurityGroupDeletionFailure", "The group could not be deleted.").warns("a health issue that stops no node", unexplainedCode, "degraded"),
)

// What aws-auth may do is settled only by the cluster's answer.
var _ = add(
	karpenterStuck(3, karpenterRole).and(karpenterUnmapped).
		finds("late instances whose role aws-auth may map", finding.Error, unexplainedCode, "NodeRoleUnverified").
		saying("suspect: node role karpenter-node has no access entry", "not checked: aws-auth", "no fault found in IAM"),
	karpenterStuck(3, karpenterRole).and(karpenterUnmapped).and(karpenterRefused).
		raises("the authenticator refuses a role with no entry", "NodeRoleUnverified", "3 of 3 instances", "access denied"),
)

// A warning turns into the error only at the stage that it would stop.
var _ = add(
	halfTheReplies.and(webFailed).raises("an ACL drops some replies, and the group failed", "NetworkAclBlocks", "some of the nodes' traffic"),
	halfTheReplies.warns("an ACL drops some replies, and nodes join", "NetworkAclBlocks"),
	noCNIPolicy.and(noCNIAddon).and(webUnhealthy).raises("nodes stay unhealthy, and the CNI may use their role", cniCode),
	noCNIPolicy.and(noCNIAddon).and(webFailed).finds("the CNI is not why instances never register", finding.Error, unexplainedCode, cniCode),
	webLaunch(30, noCapacityMessage).and(webFailed).finds("a missed launch is not why the others failed", finding.Error, unexplainedCode, "CapacityOrQuotaExceeded"),
)

// Nodes that join excuse what something unseen could.
var _ = add(
	noCNIPolicy.and(noCNIAddon).and(idleGroup).finds("another CNI runs, and nodes join", finding.Info, cniCode),
	noCNIPolicy.and(idleGroup).warns("the CNI may have a role by annotation, and nodes join", cniCode, "annotation"),
	noCNIPolicy.and(nodesReporting("True", "True")).raises("the cluster shows that the CNI has no role of its own", cniCode).readingInside(),
	byPeering.and(idleGroup).warns("endpoints behind a peering connection, and nodes join", "NoEgressRoute", "pcx-01"),
	byPeering.raises("a peering connection, and no node has joined", "NoEgressRoute").unproven(),
	inVPC(func(v vpc) { sample.DeleteDefaultRoute(v.private()) }).and(allJoined).raises("nodes that joined excuse no missing route", "NoEgressRoute"),
	inVPC(func(v vpc) { v.closeOff("ec2", "ecr.api", "ecr.dkr", "s3")["ecr.dkr"].PrivateDnsEnabled = false }).
		warns("a hosted zone may stand in for private DNS", "VpcEndpointMissing", "hosted zone"),
	bootsFrom(privateImage, nodeConfig()).and(inVPC(func(v vpc) { sample.DeleteDefaultRoute(v.private()) })).
		warns("a private image may set a proxy", "NoEgressRoute", "proxy"),
	oldKubelet.and(allJoined).and(templateIsNew).raises("nodes that joined before the template changed", "AmiVersionSkew"),
	cniAddon("CREATE_FAILED", "ConfigurationConflict").warns("the old CNI runs on after a conflict", "CniAddonUnhealthy"),
	clusterIssue("InsufficientFreeAddresses", "A subnet is full.").warns("a cluster's health issue, and nodes join", "ClusterUnhealthy"),
	inVPC(func(v vpc) {
		v.addRoute(account.Route{DestinationCidrBlock: "172.16.0.0/12", TransitGatewayId: transit})
	}).
		passes("a summary route covers the service range", "ServiceCidrOverlap"),
	runners("#!/bin/bash\nsystemctl start runner\n").finds("tagged CI runners", finding.Info, "UserDataMissing").
		withoutCode("NodeRoleUnverified", "NodeRoleCannotPullImages", unexplainedCode).saying("no nodes"),
	runners(nodeConfig()).finds("the same group with a node's user data", finding.Error,
		"NodeRoleUnverified", "NodeRoleLacksWorkerPermissions", "NodeRoleCannotPullImages", cniCode),
)

// One missed launch is no outage.
var _ = add(
	webLaunch(40, noCapacityMessage).warns("an early replacement fails at full size", "CapacityOrQuotaExceeded"),
	webWantsMore.and(webLaunch(1, noCapacityMessage)).warns("a scale-up has just missed", "CapacityOrQuotaExceeded"),
	karpenterLaunched(60).warns("a fleet has just missed", "CapacityOrQuotaExceeded").
		prompted(justNow(fleetFailed("InsufficientInstanceCapacity", noCapacityMessage))),
	karpenterLaunched(4).passes("one offer of a fleet is denied", "CallerLacksPermission").prompted(fleetTry()),
	karpenterLaunched(60).raises("every offer of a fleet is denied", "CallerLacksPermission").prompted(fleetTry()),
)
