package snapshot

import (
	"cmp"
	"slices"

	"github.com/nodemedic/nodemedic/internal/arn"
)

// Job is something that a role must be able to do.
type Job string

// The jobs, worded to follow "cannot".
const (
	NameNode         Job = "look up its node's name"
	FindCluster      Job = "look up the cluster's endpoint"
	DescribeVpc      Job = "describe its VPC, which AWS requires of a node role"
	PullImages       Job = "pull images from ECR"
	AssignIPv4       Job = "attach interfaces and assign addresses"
	AssignIPv6       Job = "assign IPv6 addresses"
	DiscoverSubnets  Job = "discover subnets"
	TagInterfaces    Job = "tag interfaces"
	ServePodIdentity Job = "fetch the VPC CNI's credentials from Pod Identity"
	VerifyNodes      Job = "describe instances"
	LaunchNodes      Job = "launch nodes"
	LaunchTagged     Job = "launch nodes with a NodeClass's own tags"
	NetworkNodes     Job = "give pods addresses"
	ProvideStorage   Job = "provide volumes"
	ProvideBalancers Job = "provide load balancers"
	UseKey           Job = "use a volume's key"
)

// DescribeVpcAction stands for the reads of the VPC that only AmazonEKSWorkerNodePolicy gives a node.
const DescribeVpcAction = "ec2:DescribeVpcs"

// PerResource reports whether one role may do the job on several resources, with an answer for each.
func (j Job) PerResource() bool { return j == UseKey || j == PassNodeRole }

// Duty is a job of one role: the question that is put to the simulator, and that a check looks up.
type Duty struct {
	Job     Job
	RoleARN string
	Actions []string
	// Resources are ARNs like those of the real calls. A policy may be scoped to any one of them.
	Resources []string
	// Group is the one that needs it done, if one does.
	Group string
	// Presumed is set when another role may be the one that does the job.
	Presumed bool
	// Doubtful is set when nodes may well do without it.
	Doubtful bool
	// NodeClass and Tags are the NodeClass whose tags the calls carry.
	NodeClass string
	Tags      map[string]string
}

// imageAccount publishes EKS's container images in most regions.
const imageAccount = "602401143452"

// NodeDuties lists what a group's nodes, and the CNI on them, must be allowed.
func (s *Snapshot) NodeDuties(g Group) []Duty {
	if g.RoleARN == "" || g.Status.Leaving() || g.Kind == Fargate || g.Entry == FargateLinux {
		return nil
	}
	duty := func(job Job, resources []string, actions ...string) Duty {
		return Duty{Job: job, RoleARN: g.RoleARN, Group: g.Name, Resources: resources, Actions: actions}
	}
	repositories := []string{
		"arn:" + s.Partition + ":ecr:" + s.Region + ":" + imageAccount + ":repository/eks/kube-proxy",
		s.regional("ecr", "repository/eks/kube-proxy"),
	}
	duties := []Duty{
		duty(PullImages, nil, "ecr:GetAuthorizationToken"),
		duty(PullImages, repositories, "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"),
	}
	if g.Kind == AutoMode {
		return duties
	}
	if g.Entry == EC2Linux || g.Entry == EC2Windows {
		duties = append(duties, duty(NameNode, nil, "ec2:DescribeInstances"))
	}
	if slices.Contains(s.Stripped, RoleKey(g.RoleARN)) {
		duties = append(duties, duty(DescribeVpc, nil, DescribeVpcAction))
	}
	if t := g.Template; t != nil && t.UserData.CallsBootstrap && !t.UserData.HasEndpointAndCA && g.OS != AL2023 && g.OS != Bottlerocket {
		duties = append(duties, duty(FindCluster, []string{s.regional("eks", "cluster/"+s.Name)}, "eks:DescribeCluster"))
	}
	// On Windows the control plane assigns the addresses.
	if cni := s.CNI(); !cni.Absent && g.Entry != EC2Windows && g.OS != Windows {
		for _, d := range s.cniDuties() {
			d.RoleARN, d.Group, d.Presumed = cmp.Or(cni.RoleARN, g.RoleARN), g.Name, !cni.Known
			duties = append(duties, d)
		}
		if cni.ByPodIdentity {
			duties = append(duties, duty(ServePodIdentity, []string{s.regional("eks", "cluster/"+s.Name)}, "eks-auth:AssumeRoleForPodIdentity"))
		}
	}
	return duties
}

func (s *Snapshot) cniDuties() []Duty {
	job, actions := AssignIPv4, []string{"ec2:CreateNetworkInterface", "ec2:AttachNetworkInterface", "ec2:AssignPrivateIpAddresses"}
	if s.Cluster.IPv6 {
		job, actions = AssignIPv6, []string{"ec2:AssignIpv6Addresses"}
	}
	interfaces := s.ec2("network-interface/eni-0")
	sure, doubtful := s.discoveryActions()
	return []Duty{
		{Job: job, Resources: interfaces, Actions: actions},
		{Job: job, Actions: []string{"ec2:DescribeNetworkInterfaces"}},
		{Job: DiscoverSubnets, Actions: sure},
		{Job: DiscoverSubnets, Actions: doubtful, Doubtful: true},
		// It stops if it cannot tag the node's first interface, unless that has its tags or it is set to make no interfaces.
		{Job: TagInterfaces, Resources: interfaces, Actions: []string{"ec2:CreateTags"}, Doubtful: true},
	}
}

// IdleGroup stands for the nodes of a role that no group names, given the entry that they need.
func IdleGroup(roleARN string, entry EntryType, autoNodePolicy bool) Group {
	g := Group{RoleARN: roleARN, Entry: entry, Kind: SelfManaged}
	if autoNodePolicy {
		g.Kind = AutoMode
	}
	return g
}

// ClusterDuties lists what the cluster's role must be allowed.
func (s *Snapshot) ClusterDuties() []Duty {
	if s.Cluster.RoleARN == "" {
		return nil
	}
	duty := func(job Job, resources []string, actions ...string) Duty {
		return Duty{Job: job, RoleARN: s.Cluster.RoleARN, Resources: resources, Actions: actions}
	}
	duties := []Duty{duty(VerifyNodes, nil, "ec2:DescribeInstances")}
	if !s.WantsAutoMode() {
		return duties
	}
	assign := "ec2:AssignPrivateIpAddresses"
	if s.Cluster.IPv6 {
		assign = "ec2:AssignIpv6Addresses"
	}
	launch := duty(LaunchNodes, s.ec2("instance/i-0", "launch-template/lt-0"), "ec2:CreateLaunchTemplate", "ec2:CreateFleet", "ec2:RunInstances")
	balancer := s.regional("elasticloadbalancing", "loadbalancer/app/k8s/0")
	// EKS switches compute, storage and load balancing only together.
	duties = append(duties, launch,
		duty(NetworkNodes, s.ec2("network-interface/eni-0"), "ec2:CreateNetworkInterface", "ec2:AttachNetworkInterface", assign),
		duty(ProvideStorage, s.ec2("volume/vol-0"), "ec2:CreateVolume", "ec2:AttachVolume", "ec2:CreateSnapshot"),
		duty(ProvideBalancers, []string{balancer}, "elasticloadbalancing:CreateLoadBalancer", "elasticloadbalancing:CreateListener"),
		duty(ProvideBalancers, []string{s.regional("elasticloadbalancing", "listener/app/k8s/0/0")}, "elasticloadbalancing:CreateRule"))
	if arn.Parse(s.Cluster.AutoRoleARN).IsRole() {
		duties = append(duties, duty(LaunchNodes, []string{s.Cluster.AutoRoleARN}, "iam:PassRole"))
	}
	for _, class := range s.Kube.NodeClasses {
		if class.Kind == AutoMode && !class.Deleting && len(class.Tags) > 0 {
			launch.Job, launch.NodeClass, launch.Tags = LaunchTagged, class.Name, class.Tags
			duties = append(duties, launch)
		}
	}
	return duties
}

func (s *Snapshot) regional(service, resource string) string {
	return "arn:" + s.Partition + ":" + service + ":" + s.Region + ":" + s.Account + ":" + resource
}

func (s *Snapshot) ec2(resources ...string) []string {
	arns := slices.Clone(resources)
	for i, resource := range resources {
		arns[i] = s.regional("ec2", resource)
	}
	return arns
}
