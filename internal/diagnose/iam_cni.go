package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func cniPermissionChecks() []*Check {
	const quiet = "Another CNI runs, or the nodes are Auto Mode's or Windows. nodemedic learns the CNI's role from the vpc-cni add-on or from a cluster read; with neither, the finding is unknown. If the cluster was not read and nodes are joining, it is only a warning (info if there is no add-on), unless the coredns add-on shows that pods do not run."
	uses := append(cniSources(), snapshot.WorkloadRolesPart)
	return onNodePermissions(&Check{
		Code: cniPermissionsMissing,
		Doc: "The role that the VPC CNI uses (the node's, or its own by IRSA or Pod Identity) is gone, or cannot attach interfaces, assign addresses " +
			"or, from version 1.22, discover subnets. Nodes join and stay NotReady.",
		Quiet:  quiet,
		Remedy: "Attach " + cniPolicy + " to the role that the finding names, or add the actions that it names to your own policy.",
		Uses:   uses,
		Run: func(p *Pass) {
			checkCNIPermissions(p, snapshot.AssignIPv4, snapshot.DiscoverSubnets, snapshot.TagInterfaces)
		},
	}, &Check{
		Code:   cniIPv6PermissionsMissing,
		Doc:    "The cluster uses IPv6, and the VPC CNI's role cannot assign IPv6 addresses. " + cniPolicy + " covers only IPv4.",
		Quiet:  quiet,
		Remedy: "Give the role a policy that allows ec2:AssignIpv6Addresses; AWS has no managed one.",
		Uses:   uses,
		Run:    func(p *Pass) { checkCNIPermissions(p, snapshot.AssignIPv6) },
	})
}

func checkCNIPermissions(p *Pass, jobs ...snapshot.Job) {
	cni := p.CNI()
	for _, duty := range p.nodeDuties() {
		if !isAssigning(duty.Job) || !slices.Contains(jobs, duty.Job) {
			continue
		}
		if duty.Presumed {
			p.Lacks("which role the CNI uses", duty.Group)
		}
		if cni.RoleARN != "" && p.IAM.Simulations[snapshot.RoleKey(cni.RoleARN)].Missing {
			p.raiseDenial(denial{Duty: duty}, "the VPC CNI's role "+arn.Name(cni.RoleARN)+" does not exist").Saw(cni.Source + " names the role").
				Fix(finding.Advise("create the role again, or name another in " + cni.Source))
		}
	}
	if p.otherOwnerOf(cni.Workload) != "" { // CniRoleUnusable says so
		return
	}
	for _, d := range p.nodeDenials() {
		if !slices.Contains(jobs, d.Job) || d.obstacle != notGranted {
			continue
		}
		job := string(d.Job)
		summary, whose := "the VPC CNI's role "+arn.Name(d.RoleARN)+" cannot "+job, "the CNI has no role of its own, so it uses the node's"
		switch {
		case cni.RoleARN != "":
			whose = cni.Source + " names the role"
		case d.Presumed:
			summary = "node role " + arn.Name(d.RoleARN) + " cannot " + job + ", and the VPC CNI may be using that role"
			whose = "that is fine if the aws-node service account has a role of its own, or another CNI runs"
		case !p.Has(snapshot.CniPart):
			whose = "the vpc-cni add-on names no role, so the CNI uses the node's, unless an annotation on the aws-node service account gives it one"
		}
		draft := p.raiseDenial(d, summary).Saw(whose, d.ungranted()).Fix(p.unlessAnothers(d.RoleARN, p.allowCNI(d)))
		if d.Job == snapshot.DiscoverSubnets {
			draft.Saw("the CNI is at " + p.CNIVersion() + ", and since 1.22 it discovers subnets as it starts")
		}
	}
}

func (p *Pass) allowCNI(d denial) finding.Fix {
	proviso := ""
	if d.Presumed {
		proviso = "if the VPC CNI uses the node role, "
	}
	tagging := allowing("arn:"+p.Partition+":ec2:*:*:network-interface/*", "ec2:CreateTags")
	switch d.Job {
	case snapshot.AssignIPv4:
		return p.attachPolicy(proviso+"attach "+cniPolicy, d.RoleARN, cniPolicy)
	case snapshot.DiscoverSubnets:
		return p.inlinePolicy(proviso+"allow the two reads, or set ENABLE_SUBNET_DISCOVERY to false", d.RoleARN, "vpc-cni-subnet-discovery",
			allowing("*", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets"))
	case snapshot.TagInterfaces:
		return p.inlinePolicy(proviso+"let it tag network interfaces", d.RoleARN, "vpc-cni-tags", tagging)
	}
	return p.inlinePolicy(proviso+"allow the IPv6 actions, which "+cniPolicy+" lacks", d.RoleARN, "vpc-cni-ipv6",
		allowing("*", "ec2:AssignIpv6Addresses", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeNetworkInterfaces",
			"ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeTags"), tagging)
}

func cniRoleCheck() *Check {
	return &Check{
		Code: cniRoleUnusable,
		Doc: "The VPC CNI has a role of its own and cannot assume it. By IRSA, the role does not trust this cluster's OIDC issuer or the aws-node service account, " +
			"or IAM has no provider for the issuer. By Pod Identity, the role does not trust pods.eks.amazonaws.com, or the agent does not run. Nodes join and stay NotReady.",
		Quiet:   "The CNI uses the node's role or another account's, or the trust depends on other conditions than the token's subject and audience.",
		Remedy:  "Trust this cluster's aws-node service account, or install what is missing. If the role is another service account's, name the CNI's own.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    append(cniSources(), snapshot.WorkloadRolesPart, snapshot.WebhooksPart, snapshot.KubeNodesPart),
		Changes: []string{"UpdateAssumeRolePolicy"},
		Run:     checkCNIRole,
	}
}

func checkCNIRole(p *Pass) {
	cni, groups := p.CNI(), namesOfGroups(p.cniUsers())
	if cni.RoleARN == "" || len(groups) == 0 {
		return
	}
	// The simulator finds a role that is gone, so CniPermissionsMissing reports that.
	if cni.TrustingARN == cni.RoleARN && p.IAM.WorkloadRoles[snapshot.RoleKey(cni.RoleARN)].Missing {
		return
	}
	if draft := p.raiseUnassumable("the VPC CNI", cni.Workload); draft != nil {
		draft.Affects(groups...).Stops(progress.Ready)
		if !p.Has(snapshot.PodIdentityPart) { // an association would outrank the role
			draft.Is(presumed)
		}
	}
	if !cni.ByPodIdentity {
		return
	}
	if draft := p.raiseNoAgent("the VPC CNI", cni.Workload); draft != nil {
		draft.Affects(groups...).Stops(progress.Ready)
	}
	if agent := p.Kube.Cni.IdentityAgent; agent != nil && p.keptOffNodes(*agent) {
		p.raiseKeptOut(*agent, "the Pod Identity agent has no pod on some nodes, so the VPC CNI gets no credentials there")
	}
}
