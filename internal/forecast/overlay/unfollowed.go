package overlay

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// unfollowedCalls are the reads whose answers a type changes, though it has no mapping.
func unfollowedCalls(resource string) []string {
	is := func(prefix string) bool { return strings.HasPrefix(resource, prefix) }
	switch {
	case is("aws_kms_key"), is("aws_kms_grant"), is("aws_kms_alias"):
		return []string{"DescribeKey", "GetKeyPolicy", "ListGrants"}
	case is("aws_ebs_encryption_by_default"), is("aws_ebs_default_kms_key"):
		return []string{"GetEbsEncryptionByDefault", "GetEbsDefaultKmsKeyId"}
	case is("aws_ec2_transit_gateway"):
		return []string{"DescribeTransitGatewayAttachments", "DescribeTransitGatewayVpcAttachments", "SearchTransitGatewayRoutes"}
	case is("aws_vpc_peering_connection"):
		return []string{"DescribeVpcPeeringConnections"}
	case is("aws_ec2_managed_prefix_list"):
		return []string{"GetManagedPrefixListEntries"}
	case is("aws_ec2_instance_metadata_defaults"):
		return []string{"GetInstanceMetadataDefaults"}
	case is("aws_launch_configuration"):
		return []string{"DescribeLaunchConfigurations"}
	case is("aws_vpc_endpoint_private_dns"):
		return []string{"DescribeVpcEndpoints"}
	case is("aws_vpc_ipv6_cidr_block_association"):
		return []string{"DescribeVpcs"}
	case is("aws_vpc_security_group_rules_exclusive"):
		return []string{"DescribeSecurityGroups"}
	case is("aws_vpn_gateway_route_propagation"):
		return []string{"DescribeRouteTables"}
	}
	return nil
}

// IsUnfollowed reports whether a change can bear on a cluster in a way that no mapping follows.
func IsUnfollowed(r *tfplan.Resource) bool {
	// Nothing that exists can use a key that does not, and whatever will has a stand-in for it.
	newKey := r.Actions.Create() && (r.Type == "aws_kms_key" || r.Type == "aws_kms_alias" && r.After.Unknown("target_key_id"))
	return unfollowedCalls(r.Type) != nil && !newKey
}

// isInside reports whether a change may be one to Kubernetes objects.
func isInside(r *tfplan.Resource) bool {
	return slices.Contains([]string{"kubernetes", "kubectl", "helm", "cilium"}, r.Provider) || r.Provider != "aws" && r.RunsCommands()
}

var cniNames = regexp.MustCompile(`(?i)cni|cilium|calico|tigera|flannel|antrea|weave`)

func (w *World) noteUnfollowed(r *tfplan.Resource) {
	if isInside(r) {
		w.ChangesInside = true
		w.InstallsCNI = w.InstallsCNI || r.After.Exists() && cniNames.MatchString(r.Address+" "+r.After.Text("chart"))
	}
	if IsUnfollowed(r) {
		w.Doubts = append(w.Doubts, Doubt{What: "the effect of " + r.Address, Calls: unfollowedCalls(r.Type)})
	}
}
