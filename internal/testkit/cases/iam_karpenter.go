package cases

import (
	"fmt"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

const (
	iamKarpenter finding.Code = "KarpenterControllerBlocked"

	classReady   = `{"type":"Ready","status":"True"},{"type":"SubnetsReady","status":"True"},{"type":"InstanceProfileReady","status":"True"}`
	classWaits   = `{"type":"Ready","status":"Unknown"},{"type":"InstanceProfileReady","status":"Unknown"}`
	classNoRange = `{"type":"Ready","status":"False","message":"Failed to detect the cluster CIDR"},{"type":"SubnetsReady","status":"True"}`
)

// controllerPolicy is scoped by tags and resources as Karpenter's own is. It lacks the statement of one name.
func controllerPolicy(lacks string) account.Document {
	tagged := func(holder string) string {
		return fmt.Sprintf(`"Condition":{"StringEquals":{"%s/kubernetes.io/cluster/prod":"owned"},"StringLike":{"%[1]s/karpenter.k8s.aws/ec2nodeclass":"*"}}`, holder)
	}
	var statements []string
	for _, s := range [][2]string{
		{"read", `"Action":"ec2:Describe*","Resource":"*","Condition":{"StringEquals":{"aws:RequestedRegion":"eu-west-1"}}`},
		{"launch", `"Action":["ec2:RunInstances","ec2:CreateFleet","ec2:CreateLaunchTemplate"],"Resource":"arn:aws:ec2:eu-west-1:*:*/*",` + tagged("aws:RequestTag")},
		{"profile", `"Action":"iam:*InstanceProfile","Resource":"arn:aws:iam::*:instance-profile/*",` + tagged("aws:ResourceTag")},
		{"pass", `"Action":"iam:PassRole","Resource":"` + sample.NodeRoleARN + `","Condition":{"StringEquals":{"iam:PassedToService":"ec2.amazonaws.com"}}`},
		{"cluster", `"Action":"eks:DescribeCluster","Resource":"` + sample.ClusterARN + `"`},
	} {
		if s[0] != lacks {
			statements = append(statements, `{"Effect":"Allow",`+s[1]+`}`)
		}
	}
	return policyOf(statements...)
}

func controllerRole(a *account.Account, lacks string) *account.Role {
	role := sample.AddRole(a, "launcher", "")
	role.AssumeRolePolicyDocument = trustsToken(sample.Prod(a).Identity.Oidc.Issuer, "kube-system:karpenter")
	putInline(role, controllerPolicy(lacks))
	return role
}

func controllerLacking(statement string) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		associate(site.Account, "karpenter", controllerRole(site.Account, statement))
	}
}

func controllerByIRSA(namespace string) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		iamKubeObjects(site.Account, `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"namespace":"`+namespace+`","name":"karpenter",
			"annotations":{"eks.amazonaws.com/role-arn":"`+controllerRole(site.Account, "").Arn+`"}}}`)
	}
}

func classInState(conditions string) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		iamKubeObjects(site.Account, vpcCniObject, nodeClassObject("karpenter.k8s.aws/v1", "EC2NodeClass", sample.NodeRoleName, time.Hour, conditions))
	}
}

// customerDefaultKey leaves encryption by default off.
var customerDefaultKey launchCase = func(site sample.Site, _ *account.Nodegroup) {
	site.Region.EbsDefaultKmsKeyId = addVolumeKey(site.Account, "Enabled").Arn
}

// karpenterEndedByKey adds an instance that a key ended, from a template that names the key, or from one that is gone.
func karpenterEndedByKey(templateKey string) launchCase {
	return func(site sample.Site, _ *account.Nodegroup) {
		ended := unjoined(site.AddKarpenterInstance(sample.NodeRole(site.Account)))
		ended.LaunchTime, ended.State = minutesAgo(1), account.InstanceState{Name: "terminated"}
		ended.StateReason = account.StateReason{Code: "Client.InvalidKMSKey.InvalidState"}
		id := "lt-0deadbeef00000001"
		if templateKey != "" {
			id = sample.AddLaunchTemplate(site.Region, "karpenter.k8s.aws/1", account.LaunchTemplateData{
				BlockDeviceMappings: []account.BlockDeviceMapping{{DeviceName: "/dev/xvda", Ebs: account.Ebs{Encrypted: new(true), KmsKeyId: templateKey}}},
			}).LaunchTemplateId
		}
		ended.Tags = append(ended.Tags, sample.Tags("aws:ec2launchtemplate:id", id, "aws:ec2launchtemplate:version", "1")...)
	}
}

var _ = func() bool {
	const node, notReady = sample.NodeRoleName, finding.Code("NodeClassNotReady")
	whole := controllerLacking("")
	bounded := func(site sample.Site, _ *account.Nodegroup) {
		setBoundary(site.Account, site.Account.Role("launcher"), sample.Allow("ec2:*", "iam:*"))
	}
	mayUseKey := func(site sample.Site, _ *account.Nodegroup) {
		role := site.Account.Role("launcher")
		role.RolePolicyList = append(role.RolePolicyList, account.InlinePolicy{PolicyName: "key", PolicyDocument: sample.Allow("kms:*")})
	}
	return add(
		whole.and(classInState(classReady)).passes("Karpenter's controller has a scoped policy", iamKarpenter).readingInside(),
		controllerByIRSA("kube-system").and(classInState(classReady)).passes("Karpenter's controller has its role by IRSA", iamKarpenter).readingInside(),
		whole.and(bounded).and(classInState(classNoRange)).
			raises("a boundary keeps Karpenter from describing the cluster", iamKarpenter, "eks:DescribeCluster", "launcher", "team-boundary").readingInside(),
		controllerLacking("cluster").and(classInState(classNoRange)).
			raises("Karpenter may not describe the cluster", iamKarpenter, "put-role-policy", sample.ClusterARN).readingInside(),
		classInState(classNoRange).
			raises("an unknown controller cannot find the service range", notReady, "eks:DescribeCluster").readingInside(),
		controllerLacking("pass").and(classInState(classWaits)).
			raises("Karpenter may not pass the node role", iamKarpenter, "iam:PassedToService", sample.NodeRoleARN).readingInside(),
		controllerLacking("launch").and(classInState(classWaits)).
			raises("Karpenter may not launch", iamKarpenter, "ec2:CreateFleet", "Karpenter publishes").readingInside().neverSaying("put-role-policy"),
		controllerLacking("read").and(karpenterLaunched(60)).warns("Karpenter has nodes, and may no longer read EC2", iamKarpenter, "ec2:DescribeImages"),
		controllerByIRSA("karpenter").and(classInState("")).
			raises("Karpenter's role trusts another namespace", iamKarpenter, "system:serviceaccount:karpenter:karpenter").readingInside(),
		whole.and(noIdentityAgent).and(classInState("")).
			raises("Karpenter uses Pod Identity without the agent", iamKarpenter, identityAgent).readingInside(),

		classInState("").raises("no controller serves an EC2NodeClass", notReady, "no controller serves", "name=karpenter").readingInside(),
		classInState("").and(webFailed).
			finds("Karpenter has no node to run on", finding.Error, "JoinFailureUnexplained", notReady).readingInside(),
		Case{
			Name: "an EC2NodeClass in an Auto Mode cluster without Karpenter", Settings: readInside, Want: []finding.Code{notReady}, Severity: finding.Error,
			Account: holding(sample.AutoMode, nodeClassObject("karpenter.k8s.aws/v1", "EC2NodeClass", node, time.Hour, "")),
			Says:    []string{"NodeClass of eks.amazonaws.com"}, Quiet: []finding.Code{"NodeRoleSharedAcrossKinds"},
		},
		Case{
			Name: "an EC2NodeClass was only just applied", Settings: readInside, Quiet: []finding.Code{notReady},
			Account: holding(sample.Managed, vpcCniObject, nodeClassObject("karpenter.k8s.aws/v1", "EC2NodeClass", node, time.Minute, "")),
		},

		whole.and(customerDefaultKey).and(classInState(classReady)).
			raises("the default key may not be used by Karpenter, before any launch", iamKey, "closed to launcher", "kms:ViaService").readingInside(),
		whole.and(mayUseKey).and(customerDefaultKey).and(classInState(classReady)).
			passes("Karpenter may use the default key", iamKey).readingInside(),
		whole.and(customerDefaultKey).and(func(site sample.Site, _ *account.Nodegroup) {
			iamKubeObjects(site.Account, vpcCniObject, `{"apiVersion":"karpenter.k8s.aws/v1","kind":"EC2NodeClass","metadata":{"name":"own"},
				"spec":{"role":"prod-node","amiFamily":"AL2023","blockDeviceMappings":[{"deviceName":"/dev/xvda","ebs":{"encrypted":true,"kmsKeyID":"alias/aws/ebs"}}]},
				"status":{"conditions":[`+classReady+`]}}`)
		}).passes("an EC2NodeClass names another key than the closed default", iamKey).readingInside(),
		customerDefaultKey.and(karpenterEndedByKey("")).
			raises("Karpenter encrypts with the default key, though the account does not", iamKey, volumeKeyID, "default key", "Karpenter's controller"),
		whole.and(karpenterEndedByKey(volumeKeyARN)).and(func(site sample.Site, _ *account.Nodegroup) { addVolumeKey(site.Account, "Enabled") }).
			raises("Karpenter's template names a key that may not be used by it", iamKey, volumeKeyID, "closed to launcher").neverSaying("default key"),
	)
}()
