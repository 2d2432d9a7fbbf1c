package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// AWS's policies, which fixes attach. No check goes by their names.
const (
	workerPolicy  = "AmazonEKSWorkerNodePolicy"
	minimalPolicy = "AmazonEKSWorkerNodeMinimalPolicy"
	pullPolicy    = "AmazonEC2ContainerRegistryPullOnly"
	cniPolicy     = "AmazonEKS_CNI_Policy"
)

func nodePermissionSources() []snapshot.Part {
	return append(roleSources(), snapshot.IdlePermissionsPart)
}

// cniSources are the parts that say which role the VPC CNI uses.
func cniSources() []snapshot.Part {
	return []snapshot.Part{snapshot.CNIAddonPart, snapshot.PodIdentityPart, snapshot.CniPart, snapshot.AddonsPart}
}

func nodePermissionChecks() []*Check {
	return onNodePermissions(&Check{
		Code: nodeRoleLacksWorkerPermissions,
		Doc: "The node role lacks an action that a node needs to start. " +
			"A node calls ec2:DescribeInstances to learn its own name, " +
			"and AL2's bootstrap.sh calls eks:DescribeCluster unless it is given the endpoint and CA. " +
			"Where the VPC CNI uses Pod Identity, the agent calls eks-auth:AssumeRoleForPodIdentity.",
		Quiet:  "Any policy allows the actions, whatever its name; the nodes are Auto Mode's or are named by instance ID.",
		Remedy: "Attach " + workerPolicy + ".",
		Uses:   []snapshot.Part{snapshot.PodIdentityPart, snapshot.CniPart},
		Run:    checkWorkerPermissions,
	}, &Check{
		Code:   nodeRoleCannotPullImages,
		Doc:    "The node role lacks ecr:GetAuthorizationToken, ecr:BatchGetImage or ecr:GetDownloadUrlForLayer, so the nodes cannot pull the CNI, kube-proxy or other images.",
		Quiet:  "The role has " + pullPolicy + ", or a policy scoped to EKS's or the account's repositories. The finding is unknown for a policy that may name other repositories.",
		Remedy: "Attach " + pullPolicy + ".",
		Run:    checkImagePulls,
	})
}

// onNodePermissions adds what all checks of the simulator's answers on nodes have in common.
func onNodePermissions(checks ...*Check) []*Check {
	for _, check := range checks {
		check.Needs, check.Uses = []snapshot.Part{snapshot.NodePermissionsPart}, slices.Concat(check.Uses, nodePermissionSources())
		check.HiddenBy, check.Changes = []finding.Code{nodeRoleGone}, policyChanges()
	}
	return checks
}

func checkWorkerPermissions(p *Pass) {
	for _, d := range p.nodeDenials() {
		policy := workerPolicy
		if d.Job == snapshot.ServePodIdentity {
			policy = minimalPolicy
		}
		ofWorker := []snapshot.Job{snapshot.NameNode, snapshot.FindCluster, snapshot.ServePodIdentity, snapshot.DescribeVpc}
		if !slices.Contains(ofWorker, d.Job) || d.obstacle != notGranted {
			continue
		}
		draft := p.raiseDenial(d, "node role "+arn.Name(d.RoleARN)+" lacks "+d.actions()+" ("+policy+")").
			Saw(d.ungranted() + ", so it cannot " + string(d.Job)).Fix(p.attachToNodeRole("attach "+policy, d.RoleARN, policy))
		if d.Job == snapshot.DescribeVpc {
			draft.Saw("today's nodes joined with that permission; a node that may still call ec2:DescribeInstances may join without it")
		}
	}
}

func (p *Pass) attachToNodeRole(advice, roleARN, policy string) finding.Fix {
	return p.unlessAnothers(roleARN, p.attachPolicy(advice, roleARN, policy))
}

func checkImagePulls(p *Pass) {
	for _, d := range p.nodeDenials() {
		role := "node role " + arn.Name(d.RoleARN)
		switch {
		case d.Job != snapshot.PullImages:
		case d.obstacle == notGranted:
			p.raiseDenial(d, role+" cannot "+string(d.Job)).Saw(d.ungranted()).Fix(p.attachToNodeRole("attach "+pullPolicy, d.RoleARN, pullPolicy))
		case d.obstacle == maybeScoped:
			p.raiseDenial(d, role+" can log in to ECR, and can pull from no repository that nodemedic knows").Is(opaque).Stops(progress.Booted, progress.Ready).
				Saw("refused on " + d.refused[0].Resource + " and on the account's own copy: " + d.actions()).
				Fix(p.attachToNodeRole("unless its policies and boundary name the repositories that the nodes pull from, attach "+pullPolicy, d.RoleARN, pullPolicy))
		}
	}
}
