package diagnose

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func addressChecks() []*Check {
	return []*Check{{
		Code: subnetOutOfAddresses,
		Doc: "A group's subnets have too few free addresses for the nodes still to come, or, under prefix delegation, a subnet has no free /28. " +
			"Under custom networking the same holds for the pods' subnets. It is a warning when other subnets of the group have room, or no node is waiting.",
		Quiet:   "The group has all its nodes and they are healthy.",
		Remedy:  "Free addresses, or give the nodes larger subnets, if need be in a further range of the VPC.",
		Needs:   pathNeeds(),
		Uses:    []snapshot.Part{snapshot.CNIAddonPart, snapshot.CniPart, snapshot.ENIConfigsPart, snapshot.InterfacesPart},
		Changes: []string{"UpdateNodegroupConfig"},
		Run:     checkFreeAddresses,
	}, {
		Code:     serviceCIDROverlap,
		Severity: finding.Warning,
		Doc: "The cluster's service range overlaps the VPC or a range that the nodes route to. " +
			"Pods cannot reach an address in that range once a service has the same one.",
		Quiet:   "Only a default route, or a summary route such as 172.16.0.0/12, covers the service range.",
		Remedy:  "The service range cannot change: keep what pods must reach out of it, or create the cluster again with another.",
		Needs:   []snapshot.Part{snapshot.GroupsPart, snapshot.VpcPart},
		Uses:    []snapshot.Part{snapshot.RouteTablesPart, snapshot.PrefixListsPart},
		Changes: []string{"AssociateVpcCidrBlock", "CreateRoute"},
		Run:     checkServiceRange,
	}}
}

func checkFreeAddresses(p *Pass) {
	const advice = "free addresses in the subnet, or give the nodes larger subnets, if need be in a further range of the VPC"
	pods := p.PodNetwork()
	for _, group := range p.LiveGroups() {
		nodes, room := p.nodesOf(group), 0
		for _, node := range nodes {
			room += node.Subnet.Free
		}
		toCome := 0
		if p.Has(snapshot.InstancesPart) {
			toCome = max(group.Desired-len(group.Instances), 0)
		}
		onDemand := group.Kind == snapshot.AutoMode || group.Kind == snapshot.Karpenter
		refused := slices.ContainsFunc(group.Issues, func(i snapshot.Issue) bool { return i.Code == "InsufficientFreeAddresses" })
		// A full subnet does no harm until a node or a pod needs an address, as on demand one may at any time.
		waiting, full := toCome > 0 || refused, suspected
		if waiting || onDemand {
			full = likely
		}
		// Auto Mode falls back to single addresses, and custom networking takes the prefixes from other subnets.
		byPrefix := pods.Prefixes && !pods.Custom && usesVpcCni(group)
		if pods.Custom && usesVpcCni(group) {
			p.checkPodAddresses(group, pods, full)
		}
		for _, node := range nodes {
			subnet := node.Subnet
			var draft *Draft
			switch {
			case room < max(toCome, 1):
				draft = p.Raise(subnet.ID, subnet.ID+" has too few free addresses for the nodes").
					Saw(fmt.Sprintf("%s has %d of %d nodes, and its subnets have %d free addresses", group.Name, len(group.Instances), group.Desired, room))
				if !waiting {
					draft.Is(full)
				}
			case byPrefix && !p.hasFreeBlock(subnet):
				draft = p.Raise(subnet.ID, subnet.ID+" has no free /28, which prefix delegation needs for each node").
					Fix(finding.Advise("reserve a range for prefixes, move the nodes to a new subnet, or switch ENABLE_PREFIX_DELEGATION off"))
				if !waiting {
					draft.Is(likely)
				}
			case subnet.Free == 0:
				draft = p.Raise(subnet.ID, subnet.ID+" has no free address").Stops(progress.Running, progress.Ready)
				if !refused {
					draft.Is(full)
				}
			default:
				continue
			}
			draft.Affects(group.Name).Saw(fmt.Sprintf("%s (%s) has %d free addresses", subnet.ID, subnet.IPv4, subnet.Free)).Fix(finding.Advise(advice))
		}
	}
}

const blockBits, blockSize = 28, 16

// blocksOf yields the /28s of an IPv4 range.
func blocksOf(whole netip.Prefix) iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		const widest = 16 // that AWS allows a VPC's range to be
		for at := whole.Addr(); at.Is4() && whole.Bits() >= widest && whole.Contains(at) && yield(netip.PrefixFrom(at, blockBits)); {
			for range blockSize {
				at = at.Next()
			}
		}
	}
}

// hasFreeBlock is true unless the subnet is seen to have none. AWS keeps addresses in its first and its last /28.
func (p *Pass) hasFreeBlock(subnet snapshot.Subnet) bool {
	taken := map[netip.Prefix]bool{}
	for _, held := range p.Network.Taken[subnet.ID] {
		taken[netip.PrefixFrom(held.Addr(), blockBits).Masked()] = true
	}
	blocks := slices.Collect(blocksOf(subnet.IPv4))
	return subnet.Free >= blockSize && len(blocks) > 2 && slices.ContainsFunc(blocks[1:len(blocks)-1], func(block netip.Prefix) bool { return !taken[block] })
}

func checkServiceRange(p *Pass) {
	services, err := netip.ParsePrefix(p.Cluster.ServiceCIDR)
	if err != nil {
		return
	}
	raise := func(evidence, involved string) {
		p.Raise(p.Cluster.ARN, "the service range "+services.String()+" overlaps addresses that the nodes can reach").Is(harmless).Saw(evidence).Involves(involved).
			Fix(finding.Advise("keep what pods must reach out of " + services.String() + ", or create the cluster again with another serviceIpv4Cidr"))
	}
	for _, whole := range p.Network.VPC.CIDRs {
		if whole.Overlaps(services) {
			raise(p.Cluster.VpcID+" has the range "+whole.String(), p.Cluster.VpcID)
		}
	}
	for _, subnet := range p.allNamed(nil, func(g snapshot.Group) []string { return g.Subnets }) {
		table, _ := p.Network.RouteTableOf(subnet)
		for _, route := range table.Routes {
			list, _ := p.Network.PrefixList(route.PrefixList)
			for _, routed := range append([]netip.Prefix{route.To}, list.CIDRs...) {
				if !isSummary(routed, services) && routed.Overlaps(services) && route.Target != snapshot.LocalTarget && !route.Blackhole {
					raise(fmt.Sprintf("%s sends %s to %s", table.ID, routed, route.Target), table.ID)
				}
			}
		}
	}
}

// isSummary reports whether a route takes in a whole block, which says nothing of whether the service range is in use there.
func isSummary(routed, services netip.Prefix) bool {
	const widestNetwork = 16 // that AWS allows a VPC's range to be
	return routed.Bits() < min(services.Bits(), widestNetwork)
}
