package overlay

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// publicAccessOptions clears the mode that each VPC and subnet shows today, so that the simulated account works it out
// from the region's and from the exclusions.
func publicAccessOptions(c *change, v tfplan.Values, present bool) {
	c.WholeRegions[c.regionName] = true
	if c.held.BlockPublicAccessOptions.InternetGatewayBlockMode = "off"; present {
		c.held.BlockPublicAccessOptions.InternetGatewayBlockMode = v.Text("internet_gateway_block_mode")
	}
	for id, vpc := range c.vpcs.byID {
		vpc.BlockPublicAccessStates = account.BlockPublicAccessStates{}
		c.touch(id)
	}
	for _, subnet := range c.subnets.byID {
		subnet.BlockPublicAccessStates = account.BlockPublicAccessStates{}
	}
}

func publicAccessExclusion(c *change, v tfplan.Values, present bool) {
	name, k := "subnet_id", subnetKind
	if v.Text("vpc_id") != "" || v.Unknown("vpc_id") && !v.Set("subnet_id") && v.Text("subnet_id") == "" {
		name, k = "vpc_id", vpcKind
	}
	id := c.ref(v, name, k)
	c.touch(id)
	// No diagnosis reads the region's own mode, so what an exclusion hides is known only if the plan sets that.
	if c.IsUnknown(id) || !c.WholeRegions[c.regionName] && !IsStandIn(id) {
		c.blind(v, name, c.vpcOfSubnet(id), "DescribeVpcs", "DescribeSubnets")
	}
	list := &c.held.BlockPublicAccessExclusions
	*list = slices.DeleteFunc(*list, func(e *account.BlockPublicAccessExclusion) bool { return account.LastSegment(e.ResourceArn) == id })
	if present {
		*list = append(*list, &account.BlockPublicAccessExclusion{
			ExclusionId: c.standIn("vpcbpa-exclude-", c.Address, false), InternetGatewayExclusionMode: v.Text("internet_gateway_exclusion_mode"),
			ResourceArn: c.World.Account.ARN("ec2", c.regionName, k.Nouns[0]+"/"+id), State: "create-complete",
		})
	}
}
