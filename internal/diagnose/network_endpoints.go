package diagnose

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func endpointChecks() []*Check {
	return []*Check{{
		Code: vpcEndpointMissing,
		Doc: "The nodes have no route to the internet, and lack a VPC endpoint. " +
			"They need interface endpoints with private DNS for ec2, ecr.api and ecr.dkr, and S3's gateway on their own route table. " +
			"They need sts if the vpc-cni add-on has a role by IRSA, and eks-auth if it has one by Pod Identity. " +
			"Bottlerocket's FIPS variants call ecr-fips.api, ecr-fips.dkr and ec2-fips, which the ordinary endpoints do not serve.",
		Quiet:   "Nothing needs the absent endpoint. Auto Mode and Fargate need no ec2 endpoint, nor do nodes named by instance ID without the vpc-cni add-on.",
		Remedy:  "Create the endpoint behind a security group that admits the nodes, switch its private DNS on, or add the route table to S3's gateway.",
		Needs:   pathNeeds(snapshot.RouteTablesPart, snapshot.EndpointsPart),
		Uses:    []snapshot.Part{snapshot.PrefixListsPart, snapshot.CNIAddonPart},
		Changes: routeChanges("DeleteVpcEndpoints", "ModifyVpcEndpoint"),
		Run:     checkEndpointsExist,
	}, {
		Code: vpcEndpointBlocked,
		Doc: "A VPC endpoint on the nodes' path refuses them, by its security group or its policy. S3's policy must allow the bucket that holds ECR's image layers. " +
			"A NAT gateway does not help, because private DNS and the gateway's route send the nodes to the endpoint.",
		Quiet:   "The policy's answer depends on who calls, or on a condition that cannot be judged here.",
		Remedy:  "Admit port 443 from the nodes, or allow the action in the endpoint's policy.",
		Needs:   pathNeeds(snapshot.EndpointsPart),
		Uses:    []snapshot.Part{snapshot.RouteTablesPart, snapshot.SecurityGroupsPart, snapshot.PrefixListsPart, snapshot.TransitPart},
		Changes: groupChanges("CreateVpcEndpoint", "ModifyVpcEndpoint"),
		Run:     checkEndpointsAdmit,
	}, {
		Code:    apiEndpointUnreachable,
		Doc:     "The cluster's API has only its public endpoint, and the nodes have no way out to it. No VPC endpoint leads there.",
		Quiet:   "Private access is on, or the nodes have a way out.",
		Remedy:  "Switch private access on.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    []snapshot.Part{snapshot.PrefixListsPart},
		Changes: routeChanges("UpdateClusterConfig"),
		Run:     checkAPIEndpoint,
	}, {
		Code:    publicAccessCIDRExcludesNodes,
		Doc:     "The cluster's API has only its public endpoint, and its allow-list lacks the address that the nodes come from: the NAT gateway's, or their own.",
		Quiet:   "Private access is on.",
		Remedy:  "Add the NAT gateway's addresses to the list, or switch private access on.",
		Needs:   pathNeeds(snapshot.RouteTablesPart),
		Uses:    []snapshot.Part{snapshot.NatGatewaysPart, snapshot.PrefixListsPart, snapshot.NetworkACLsPart, snapshot.SecurityGroupsPart},
		Changes: []string{"UpdateClusterConfig", "ReplaceRoute"},
		Run:     checkAllowList,
	}}
}

func checkEndpointsExist(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		if same[0].to == netpath.S3 {
			return same[0].Table + " has no route to the internet and none to an S3 gateway endpoint", p.addS3Gateway(same[0].Table)
		}
		lacks, fix := p.addInterfaceEndpoints(same)
		return "the nodes have no route to the internet, and " + strings.Join(lacks, ", and "), fix
	})
}

func checkEndpointsAdmit(p *Pass) {
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		first := same[0]
		if first.Kind == netpath.GroupDenies {
			endpoints := distinctOf(same, func(o blockage) string { return o.Endpoint })
			return first.Resource + " keeps the nodes from " + strings.Join(endpoints, ", "), p.addGroupRules("admit port 443 from the nodes", same)
		}
		grant := p.survey().GrantFor(first.to)
		if first.Denied {
			return first.Reason, finding.Advise("take " + strings.Join(grant.Actions, " and ") + " on " + grant.Resource + " out of the policy's Deny statement for the nodes, and leave the rest of it")
		}
		endpoint, _ := p.Network.Endpoint(first.Resource)
		policy := p.policyWithGrant(endpoint.Policy, first.to)
		return first.Reason, finding.Advise("add a statement to the endpoint's policy").
			Run(p.aws("ec2", "modify-vpc-endpoint", "--vpc-endpoint-id", endpoint.ID, "--policy-document", policy)...).
			Declare(finding.Resource("aws_vpc_endpoint_policy", endpoint.ID).Text("vpc_endpoint_id", endpoint.ID).Text("policy", policy))
	})
}

// policyWithGrant keeps all of a policy, which the tracer has already parsed, and adds one statement.
func (p *Pass) policyWithGrant(document string, to netpath.Destination) string {
	grant := p.survey().GrantFor(to)
	// The links to image layers are signed by AWS, and a web identity belongs to no account.
	var onlyOurs map[string]map[string]string
	if to != netpath.S3 && to != netpath.STS {
		onlyOurs = map[string]map[string]string{"StringEquals": {"aws:PrincipalAccount": p.Account}}
	}
	policy := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(document), &policy)
	var statements []json.RawMessage
	if json.Unmarshal(policy["Statement"], &statements) != nil && policy["Statement"] != nil {
		statements = []json.RawMessage{policy["Statement"]}
	}
	added, _ := json.Marshal(struct {
		Effect, Principal string
		Action            []string
		Resource          string
		Condition         map[string]map[string]string `json:",omitempty"`
	}{"Allow", "*", grant.Actions, grant.Resource, onlyOurs})
	if policy == nil {
		policy = map[string]json.RawMessage{}
	}
	policy["Statement"], _ = json.Marshal(append(statements, added))
	text, _ := json.Marshal(policy)
	return string(text)
}

// setAPIAccess gives all three settings, so that none falls back to its default.
func (p *Pass) setAPIAccess(advice string, private bool, allowed []string) finding.Fix {
	config, _ := json.Marshal(struct {
		Private bool     `json:"endpointPrivateAccess"`
		Public  bool     `json:"endpointPublicAccess"`
		Allowed []string `json:"publicAccessCidrs,omitempty"`
	}{private, true, allowed})
	return finding.Advise(advice).Run(p.aws("eks", "update-cluster-config", "--name", p.Name, "--resources-vpc-config", string(config))...)
}

const switchPrivateAccessOn = "switch private access on (endpoint_private_access), so that the nodes reach the API within the VPC"

func checkAPIEndpoint(p *Pass) {
	p.raiseBlockages(func(p *Pass, _ []blockage) (string, finding.Fix) {
		return "the cluster's API is public only, and the nodes have no route to the internet", p.setAPIAccess(switchPrivateAccessOn, true, p.Cluster.PublicCIDRs)
	})
}

func checkAllowList(p *Pass) {
	const quota = 40 // ranges in one cluster's list
	p.raiseBlockages(func(p *Pass, same []blockage) (string, finding.Fix) {
		var addresses []netip.Addr
		fixed := true
		for _, o := range same {
			addresses, fixed = append(addresses, o.Addresses...), fixed && len(o.Addresses) > 0
		}
		names := distinctOf(addresses, netip.Addr.String)
		if !fixed || len(p.Cluster.PublicCIDRs)+len(names) > quota {
			return "the public endpoint's allow-list lacks the addresses that the nodes come from", p.setAPIAccess(switchPrivateAccessOn, true, p.Cluster.PublicCIDRs)
		}
		allowed := slices.Concat(p.Cluster.PublicCIDRs, distinctOf(names, func(address string) string { return address + "/32" }))
		return "the public endpoint's allow-list lacks " + strings.Join(names, ", ") + ", which the nodes come from",
			p.setAPIAccess("add the NAT gateway's address to the list (public_access_cidrs), or switch private access on", false, allowed)
	})
}
