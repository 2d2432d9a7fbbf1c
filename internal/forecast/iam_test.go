package forecast_test

import (
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
)

const (
	workerPolicy = "$policy/AmazonEKSWorkerNodePolicy"
	pullPolicy   = "$policy/AmazonEC2ContainerRegistryPullOnly"
	cniPolicy    = "$policy/AmazonEKS_CNI_Policy"
)

var pulls = sample.Allow("ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer")

func attachment(role, policy string) string {
	return `{"role":"` + role + `","policy_arn":"` + policy + `"}`
}

func nodeRole(service string) string {
	return `{"name":"prod-node","path":"/","assume_role_policy":` + quoted(sample.Trust(service+".amazonaws.com")) + `}`
}

func cannotPull(a *account.Account) { sample.NodeRole(a).Detach("AmazonEC2ContainerRegistryPullOnly") }

func pullsByOwnPolicy(a *account.Account) {
	cannotPull(a)
	sample.NodeRole(a).Attach(sample.AddPolicy(a, "pull", pulls).Arn)
}

func TestPolicies(t *testing.T) {
	pull, own := attachment("prod-node", pullPolicy), `{"name":"pull","path":"/","policy":`+quoted(pulls)+`}`
	play(t, map[string]situation{
		"an attachment goes": {plan: plan().Destroy("aws_iam_role_policy_attachment.pull", pull), errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachment.pull"}},
		"it is replaced":     {plan: plan().Replace("aws_iam_role_policy_attachment.pull", pull, "")},
		"it is created before it is destroyed": {
			plan: plan().ReplaceCreatingFirst("aws_iam_role_policy_attachment.pull", pull, ""), errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachment.pull"},
			says: []string{"take create_before_destroy off"},
		},
		"another is created before it is destroyed": {
			plan: plan().ReplaceCreatingFirst("aws_iam_role_policy_attachment.pull", pull, `{"policy_arn":"$policy/AmazonEC2ContainerRegistryReadOnly"}`),
		},
		"it is renamed with no moved block": {
			plan:     plan().Destroy("aws_iam_role_policy_attachment.old", pull).Create("aws_iam_role_policy_attachment.new", pull),
			warnings: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachment.old"}, says: []string{"moved block"},
		},
		"its new policy is unknown": {
			plan: plan().Replace("aws_iam_role_policy_attachment.pull", pull, `{"policy_arn":"?data.aws_partition.this.partition"}`), unknown: "policy_arn of aws_iam_role_policy_attachment.pull",
		},
		"only the harmful of two is blamed": {
			plan:   plan().Create("aws_iam_role_policy_attachment.ssm", attachment("prod-node", "$policy/AmazonSSMManagedInstanceCore")).Destroy("aws_iam_role_policy_attachment.pull", pull),
			errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachment.pull"},
		},
		"the plan attaches what is lacking": {with: cannotPull, plan: plan().Create("aws_iam_role_policy_attachment.pull", pull), mended: []finding.Code{"NodeRoleCannotPullImages"}},
		"it attaches something else": {
			with: cannotPull, plan: plan().Create("aws_iam_role_policy_attachment.ssm", attachment("prod-node", "$policy/AmazonSSMManagedInstanceCore")),
			existing: []finding.Code{"NodeRoleCannotPullImages"},
		},
		"the worker policy goes, and the CNI's stays": {
			plan:   plan().Destroy("aws_iam_role_policy_attachment.worker", attachment("prod-node", workerPolicy)),
			errors: []string{"NodeRoleLacksWorkerPermissions aws_iam_role_policy_attachment.worker"}, says: []string{"may join without it"},
		},
		"it makes way for a narrow one": {
			plan: plan().Destroy("aws_iam_role_policy_attachment.worker", attachment("prod-node", workerPolicy)).
				Create("aws_iam_role_policy.worker", `{"role":"prod-node","name":"?","policy":`+quoted(sample.Allow("ec2:DescribeInstances"))+`}`),
		},
		"a role that never had it loses something else": {
			with: func(a *account.Account) { sample.NodeRole(a).Detach("AmazonEKSWorkerNodePolicy") },
			plan: plan().Destroy("aws_iam_role_policy_attachment.ssm", attachment("prod-node", "$policy/AmazonSSMManagedInstanceCore")),
		},
		"a managed policy is narrowed": {
			with: pullsByOwnPolicy, plan: plan().Update("aws_iam_policy.pull", own, `{"policy":`+quoted(sample.Allow("s3:GetObject"))+`}`),
			errors: []string{"NodeRoleCannotPullImages aws_iam_policy.pull"},
		},
		"it is widened": {with: pullsByOwnPolicy, plan: plan().Update("aws_iam_policy.pull", own, `{"policy":`+quoted(sample.Allow("ecr:*"))+`}`)},
		"an inline policy denies": {
			plan: plan().Create("aws_iam_role_policy.no", `{"role":"prod-node","name":"no-ecr","policy":`+
				quoted(`{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":"ecr:*","Resource":"*"}]}`)+`}`),
			errors: []string{"PermissionBlocked aws_iam_role_policy.no"}, says: []string{"no-ecr"},
		},
		"an inline policy goes": {
			with: func(a *account.Account) {
				cannotPull(a)
				sample.NodeRole(a).RolePolicyList = []account.InlinePolicy{{PolicyName: "pull", PolicyDocument: pulls}}
			},
			plan: plan().Destroy("aws_iam_role_policy.pull", own+`{"role":"prod-node"}`), errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy.pull"},
		},
		"an exclusive list leaves one out": {
			plan:   plan().Create("aws_iam_role_policy_attachments_exclusive.node", `{"role_name":"prod-node","policy_arns":["`+workerPolicy+`","`+cniPolicy+`"]}`),
			errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachments_exclusive.node"},
		},
		"a new boundary leaves ECR out": {
			plan: plan().Create("aws_iam_policy.limit", `{"name":"limit","policy":`+quoted(sample.Allow("ec2:*", "eks:*"))+`}`).
				Update("aws_iam_role.node", nodeRole("ec2"), `{"permissions_boundary":"?aws_iam_policy.limit.arn"}`),
			errors: []string{"PermissionBlocked aws_iam_role.node"},
		},
		"a service control policy still counts": {
			with: func(a *account.Account) {
				a.IAM.ServiceControlPolicies = []account.InlinePolicy{{PolicyName: "scp", PolicyDocument: sample.Allow("ec2:*", "eks:*")}}
			},
			plan: plan().Create("aws_iam_role_policy_attachment.more", attachment("prod-node", "$policy/AmazonEC2ContainerRegistryReadOnly")), says: []string{"service control policy"},
		},
		"a capture has answers and no policies": {
			with: func(a *account.Account) {
				sample.NodeRole(a).EvaluationResults = []account.EvaluationResult{{EvalActionName: "ecr:GetAuthorizationToken", EvalDecision: "allowed"}}
			},
			plan: plan().Destroy("aws_iam_role_policy_attachment.pull", pull), says: []string{"ReadFailed", "not its policies"},
		},
	})
}

func TestRoles(t *testing.T) {
	const trustsLate = `{"assume_role_policy":"?data.aws_iam_policy_document.trust.json"}`
	lateTrust := func(service, condition string) string {
		return `{"json":"?","statement":[{"actions":["sts:AssumeRole"],"condition":[` + condition + `],
			"principals":[{"type":"Service","identifiers":["` + service + `.amazonaws.com"]}]}]}`
	}
	play(t, map[string]situation{
		"EC2 may no longer assume it": {
			plan: plan().Update("aws_iam_role.node", nodeRole("ec2"), nodeRole("lambda")), errors: []string{"NodeRoleTrustInvalid aws_iam_role.node"},
		},
		"its trust is unknown": {
			plan: plan().Update("aws_iam_role.node", nodeRole("ec2"), `{"assume_role_policy":"?data.aws_iam_policy_document.trust.json"}`), unknown: "assume_role_policy of aws_iam_role.node",
		},
		"its trust is read late, and shows another service": {
			plan:   plan().Create("data.aws_iam_policy_document.trust", lateTrust("lambda", "")).Update("aws_iam_role.node", nodeRole("ec2"), trustsLate),
			errors: []string{"NodeRoleTrustInvalid aws_iam_role.node"},
		},
		"only a condition of it is unknown": {
			plan: plan().Create("data.aws_iam_policy_document.trust", lateTrust("ec2", `{"test":"ArnLike","variable":"aws:SourceArn","values":["?x_y.z.arn"]}`)).
				Update("aws_iam_role.node", nodeRole("ec2"), trustsLate),
			unknown: "assume_role_policy of aws_iam_role.node",
		},
		"it goes while a group uses it": {plan: plan().Destroy("aws_iam_role.node", nodeRole("ec2")), errors: []string{"NodeRoleNotFound aws_iam_role.node"}},
		"a sensitive trust policy is not quoted": {
			plan: plan().Update("aws_iam_role.node", nodeRole("ec2"), `{"assume_role_policy":`+
				quoted(`!{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"arn:aws:iam::999988887777:role/partner"},"Condition":{"StringEquals":{"sts:ExternalId":"hunter2"}}}]}`)+`}`),
			errors: []string{"NodeRoleTrustInvalid aws_iam_role.node"}, neverSays: []string{"hunter2", "999988887777"},
		},
		"a sensitive name is not printed": {
			plan:   plan().Destroy("aws_iam_role_policy_attachment.pull", attachment("!prod-node", pullPolicy)),
			errors: []string{"NodeRoleCannotPullImages aws_iam_role_policy_attachment.pull"}, neverSays: []string{"prod-node", "prod_node"}, says: []string{"(sensitive)"},
		},
	})
}
