package overlay

import (
	"slices"
	"strings"
	"sync"

	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// mapping says what one resource type does to the account.
type mapping struct {
	resource string
	// put creates or updates.
	put, remove func(*change)
	// identity, if set, names the attributes of a resource that AWS lets one create twice. The second creation changes
	// nothing, and either destruction ends both.
	identity []string
}

// mappings stand in the order of creation: each after those that it refers to.
func mappings() []mapping {
	return []mapping{
		whole("aws_iam_policy", putPolicy, func(*change) {}), // IAM deletes only a policy that is attached to nothing
		whole("aws_iam_role", putRole, removeRole),
		part("aws_iam_role_policy", rolePolicy, "role", "name"),
		part("aws_iam_role_policy_attachment", roleAttachment, "role", "policy_arn"),
		whole("aws_iam_policy_attachment", policyAttachment, func(c *change) { c.detachFrom(c.Before.Texts("roles")) }),
		whole("aws_iam_role_policy_attachments_exclusive", exclusiveAttachments, func(*change) {}),
		whole("aws_iam_role_policies_exclusive", exclusivePolicies, func(*change) {}),
		whole("aws_iam_instance_profile", putProfile, removeProfile),

		whole("aws_vpc", putVpc, removeVpc),
		part("aws_vpc_ipv4_cidr_block_association", vpcRange),
		whole("aws_vpc_dhcp_options", putDHCPOptions, func(*change) {}),
		part("aws_vpc_dhcp_options_association", dhcpAssociation, "vpc_id"),
		whole("aws_subnet", putSubnet, removeSubnet),
		part("aws_vpc_block_public_access_options", publicAccessOptions),
		part("aws_vpc_block_public_access_exclusion", publicAccessExclusion),
		part("aws_internet_gateway", internetGateway),
		part("aws_internet_gateway_attachment", gatewayAttachment),
		whole("aws_egress_only_internet_gateway", func(*change) {}, removeTarget),
		whole("aws_nat_gateway", putNatGateway, removeNatGateway),
		whole("aws_default_route_table", putDefaultRouteTable, func(*change) {}), // destroying a default only forgets it
		whole("aws_route_table", putRouteTable, removeRouteTable),
		part("aws_route", route),
		part("aws_route_table_association", tableAssociation),
		part("aws_main_route_table_association", mainAssociation),
		whole("aws_default_network_acl", putDefaultACL, func(*change) {}),
		whole("aws_network_acl", putACL, removeACL),
		part("aws_network_acl_rule", aclRule),
		part("aws_network_acl_association", aclAssociation),
		whole("aws_default_security_group", putDefaultGroup, func(*change) {}),
		whole("aws_security_group", putSecurityGroup, removeSecurityGroup),

		whole("aws_eks_cluster", putCluster, removeCluster), // it makes a security group
		part("aws_security_group_rule", groupRule),
		part("aws_vpc_security_group_ingress_rule", singleRule(false)),
		part("aws_vpc_security_group_egress_rule", singleRule(true)),
		whole("aws_vpc_endpoint", putEndpoint, removeEndpoint),
		part("aws_vpc_endpoint_route_table_association", endpointPart(endpointTable)),
		part("aws_vpc_endpoint_subnet_association", endpointPart(endpointSubnet)),
		part("aws_vpc_endpoint_security_group_association", endpointPart(endpointGroup)),
		part("aws_vpc_endpoint_policy", endpointPart(endpointPolicy), "vpc_endpoint_id"),

		whole("aws_launch_template", putTemplate, removeTemplate),
		whole("aws_autoscaling_group", putScalingGroup, removeScalingGroup),
		part("aws_iam_openid_connect_provider", identityProvider),
		whole("aws_eks_access_entry", putEntry, removeEntry),
		whole("aws_eks_node_group", putNodegroup, removeNodegroup),
		whole("aws_eks_fargate_profile", putFargateProfile, removeFargateProfile),
		part("aws_eks_access_policy_association", policyAssociation, "cluster_name", "principal_arn", "policy_arn"),
		part("aws_eks_pod_identity_association", podIdentity),
		whole("aws_eks_addon", putAddon, removeAddon),
	}
}

func whole(resource string, put, remove func(*change)) mapping {
	return mapping{resource: resource, put: put, remove: remove}
}

// part is a resource that only adds something to another. An update takes the old out and puts the new in.
func part(resource string, set func(c *change, v tfplan.Values, present bool), identity ...string) mapping {
	return mapping{
		resource: resource, identity: identity,
		remove: func(c *change) { set(c, c.Before, false) },
		put: func(c *change) {
			if c.old.Exists() {
				set(c, c.old, false)
			}
			set(c, c.After, true)
		},
	}
}

// identityOf is empty unless the type has an identity and all of it is known.
func (m mapping) identityOf(v tfplan.Values) string {
	var parts []string
	for _, name := range m.identity {
		parts = append(parts, v.Text(name))
	}
	if slices.Contains(parts, "") {
		return ""
	}
	return strings.Join(parts, " ")
}

func (m mapping) madeAnew(changes []*tfplan.Resource) map[string]*tfplan.Resource {
	made := map[string]*tfplan.Resource{}
	for _, r := range changes {
		if identity := m.identityOf(r.After); identity != "" && r.Creates() {
			made[identity] = r
		}
	}
	return made
}

// EndsGone reports whether a change creates what exists already, and then destroys it.
func EndsGone(r *tfplan.Resource) bool {
	return r.Actions.CreateBeforeDestroy() && slices.ContainsFunc(mappings(), func(m mapping) bool {
		return m.resource == r.Type && m.identityOf(r.Before) != "" && m.identityOf(r.Before) == m.identityOf(r.After)
	})
}

var followed = sync.OnceValue(func() map[string]bool {
	types := map[string]bool{}
	for _, m := range mappings() {
		types[m.resource] = true
	}
	return types
})
