package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// This file turns a reference to a resource that does not exist yet into that resource's stand-in.

// kind is a kind of value, and how a resource gives one.
type kind struct {
	tfplan.Kind
	// arn is the resource part that starts the ARN of an IAM kind.
	arn string
}

func ec2Kind(prefix string, nouns string, types ...string) *kind {
	k := &kind{Kind: tfplan.Kind{Prefix: prefix, Nouns: strings.Fields(nouns)}}
	for _, name := range types {
		if strings.Contains(name, ".") {
			k.Attributes = append(k.Attributes, name)
		} else {
			k.Types = append(k.Types, name)
		}
	}
	return k
}

func iamKind(arn, nouns, resource string) *kind {
	return &kind{Kind: tfplan.Kind{Nouns: strings.Fields(nouns), Types: []string{resource}}, arn: arn}
}

var (
	vpcKind      = ec2Kind("vpc-", "vpc", "aws_vpc")
	subnetKind   = ec2Kind("subnet-", "subnet", "aws_subnet")
	tableKind    = ec2Kind("rtb-", "route_table rt rtb", "aws_route_table", "aws_default_route_table", "aws_vpc.main_route_table_id", "aws_vpc.default_route_table_id")
	natKind      = ec2Kind("nat-", "nat", "aws_nat_gateway")
	gatewayKind  = ec2Kind("igw-", "internet_gateway igw", "aws_internet_gateway", "aws_vpn_gateway")
	egressKind   = ec2Kind("eigw-", "egress_only eigw", "aws_egress_only_internet_gateway")
	aclKind      = ec2Kind("acl-", "acl nacl", "aws_network_acl", "aws_default_network_acl", "aws_vpc.default_network_acl_id")
	groupKind    = ec2Kind("sg-", "security_group sg", "aws_security_group", "aws_default_security_group", "aws_vpc.default_security_group_id", "aws_eks_cluster.vpc_config")
	endpointKind = ec2Kind("vpce-", "endpoint vpce", "aws_vpc_endpoint")
	addressKind  = ec2Kind("eipalloc-", "eip", "aws_eip", "aws_eip.allocation_id")
	dhcpKind     = ec2Kind("dopt-", "dhcp", "aws_vpc_dhcp_options")
	templateKind = ec2Kind("lt-", "launch_template lt", "aws_launch_template")
	clusterKind  = ec2Kind("", "cluster_name cluster_id eks_cluster", "aws_eks_cluster")
	roleKind     = iamKind("role", "role", "aws_iam_role")
	policyKind   = iamKind("policy", "policy_arn iam_policy", "aws_iam_policy")
	profileKind  = iamKind("instance-profile", "instance_profile", "aws_iam_instance_profile")
)

// idOf is a resource's ID. For an IAM kind it is the ARN, and for a cluster the name.
func (w *World) idOf(s tfplan.Source, k *kind) string {
	switch {
	case k.arn != "":
		name := cmp.Or(s.After.Text("name"), w.standIn(s.After.Text("name_prefix"), s.Address, false))
		return w.Account.ARN("iam", "", k.arn+cmp.Or(s.After.Text("path"), "/")+name)
	case k == clusterKind:
		return cmp.Or(s.After.Text("name"), w.standIn("", s.Address, false))
	case s.Type == "aws_vpc" && s.Attribute != "":
		return cmp.Or(s.After.Text(s.Attribute), w.defaultOf(w.idOf(tfplan.Source{Resource: s.Resource}, vpcKind), k))
	case s.Type == "aws_eks_cluster":
		return cmp.Or(s.After.Block("vpc_config").Text("cluster_security_group_id"), w.standIn(k.Prefix, "the cluster security group of "+s.Address, false))
	case !s.Creates():
		return s.Before.Text("id")
	case strings.HasPrefix(s.Type, "aws_default_"):
		return w.change(s.Resource).adopted()
	case s.Type == "aws_vpn_gateway":
		return w.standIn("vgw-", s.Address, false)
	}
	return w.standIn(k.Prefix, s.Address, false)
}

// defaultOf is the route table, ACL or security group that a new VPC comes with.
func (w *World) defaultOf(vpc string, k *kind) string {
	noun := map[*kind]string{tableKind: "main route table", aclKind: "default network ACL", groupKind: "default security group"}[k]
	return w.standIn(k.Prefix, "the "+noun+" of "+w.InWords(vpc), false)
}

// self is the ID of the resource that changes.
func (c *change) self(k *kind) string { return c.idOf(tfplan.Source{Resource: c.Resource}, k) }

// ref is an attribute that names one thing: as it is written, or as its source will give it. Among several sources,
// fits may pick the only one with which the apply can succeed.
func (c *change) ref(v tfplan.Values, name string, k *kind, fits ...func(tfplan.Source) bool) string {
	if !v.Unknown(name) {
		return v.Text(name)
	}
	sources := v.Follow(name, &k.Kind)
	for _, fit := range fits {
		if len(sources) > 1 {
			sources = slices.DeleteFunc(sources, func(s tfplan.Source) bool { return !fit(s) })
		}
	}
	if len(sources) == 1 {
		return c.idOf(sources[0], k)
	}
	if k.arn != "" {
		return c.World.Account.ARN("iam", "", k.arn+"/"+c.unknown(v, name, ""))
	}
	return c.unknown(v, name, k.Prefix)
}

func (c *change) unknown(v tfplan.Values, name, prefix string) string {
	return c.standIn(prefix, c.what(v, name), true)
}

// opaque is an attribute that names something which is never followed, such as a new KMS key.
func (c *change) opaque(v tfplan.Values, name, prefix string) string {
	if v.Unknown(name) {
		return c.unknown(v, name, prefix)
	}
	return v.Text(name)
}

// trusting picks the roles that a service may assume.
func trusting(service string) func(tfplan.Source) bool {
	return func(s tfplan.Source) bool {
		trust, _ := document(s.After, "assume_role_policy")
		return trust == "" || strings.Contains(trust, `"`+service+".amazonaws.com")
	}
}

// members is all that a list may hold, and what is known of that.
func (c *change) members(v tfplan.Values, name string, k *kind) ([]string, tfplan.List) {
	ids := v.Texts(name)
	if !v.Unknown(name) {
		return ids, tfplan.List{Exact: true}
	}
	list := v.FollowList(name, &k.Kind)
	if len(list.Sources) == 0 {
		return append(ids, c.unknown(v, name, k.Prefix)), list
	}
	for _, s := range list.Sources {
		ids = append(ids, c.idOf(s, k))
	}
	// A set with one unknown item hides the others too. Those that no resource of the plan gave are probably still there.
	if v.WhollyUnknown(name) {
		was := c.old
		if block, _, nested := strings.Cut(v.Path(name), "."); nested {
			was = was.Block(block)
		}
		for _, id := range was.Texts(name) {
			if !c.plan.Manages(id) {
				ids = append(ids, id)
			}
		}
	}
	return ids, list
}

// subnetsIn reads a list of the subnets that something runs in. One too many could raise an error.
func (c *change) subnetsIn(v tfplan.Values, name string) []string {
	ids, list := c.members(v, name, subnetKind)
	if list.Exact || len(list.Sources) == 0 {
		return ids
	}
	c.Guessed = append(c.Guessed, Guess{c.Resource, c.what(v, name)})
	switch c.Reading {
	case FirstOnly:
		return ids[:1]
	case LastOnly:
		return ids[len(ids)-1:]
	}
	return ids
}

// groupsIn reads a list of security groups. One too few could raise an error.
func (c *change) groupsIn(v tfplan.Values, name string) []string {
	ids, list := c.members(v, name, groupKind)
	if len(list.Sources) > 0 && (list.Open || !list.Exact) {
		ids = append(ids, c.unknown(v, name, groupKind.Prefix))
	}
	return ids
}
