package diagnose

import (
	"maps"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// NetworkPathUnknown is the code of a path that could not be followed. Its commands mend nothing: they trace the rest.
const NetworkPathUnknown finding.Code = "NetworkPathUnknown"

func unknownPathChecks() []*Check {
	return []*Check{{
		Code:     NetworkPathUnknown,
		Severity: finding.Unknown,
		Doc: "nodemedic cannot trace the nodes' network path to its end: it leaves by another account's transit gateway or VPC, a VPN, a firewall, " +
			"a NAT instance or a proxy, " +
			"it meets what only the owner of a shared VPC can see, or it is open for only some of the addresses that the service may have.",
		Quiet:  "No path that the nodes need goes that way. It is only info while nodes join. When they do not, it is named as the first suspect.",
		Remedy: "If nodes fail to join, have Reachability Analyzer follow the path, or ask whoever runs the network beyond it.",
		Needs:  pathNeeds(snapshot.RouteTablesPart),
		Uses:   routingParts(snapshot.NetworkACLsPart, snapshot.SecurityGroupsPart, snapshot.ServiceRangesPart),
		Last:   true,
		Run:    checkUnknownPaths,
	}}
}

func checkUnknownPaths(p *Pass) {
	s := p.survey()
	byResource := map[string][]openQuestion{}
	for _, q := range s.questions {
		if slices.ContainsFunc(s.blockages, func(o blockage) bool {
			return o.Resource == q.Resource && o.cutsOff() && o.on != p.Cluster.VpcID
		}) {
			continue // that finding's fix settles it
		}
		if q.suspect && p.explained(p.group(q.group)) {
			continue
		}
		byResource[q.Resource] = append(byResource[q.Resource], q)
	}
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		same := byResource[resource]
		draft := p.Raise(resource, "the nodes' path cannot be followed beyond "+same[0].Hops[len(same[0].Hops)-1]).Is(opaque).Fix(p.analyzePath(same[0]))
		draft.Saw(tripsInWords(distinctOf(same, func(q openQuestion) trip { return q.trip })))
		for _, q := range same {
			draft.Affects(q.group).Saw(q.Reason).Involves(q.Hops...).Stops(slices.Concat(draft.stops, stoppedBy(q.to))...)
			alongOnce(draft, q.to, q.Hops, q.Reason)
		}
	}
}

// analyzePath asks Reachability Analyzer, which needs an instance to start from.
func (p *Pass) analyzePath(q openQuestion) finding.Fix {
	const advice = "if nodes fail to join, have Reachability Analyzer follow the path (AWS charges for each analysis)"
	source := netRef{lookup: p.aws("ec2", "describe-instances", "--filters", "Name=subnet-id,Values="+q.subnet, "Name=instance-state-name,Values=running",
		"--query", "Reservations[0].Instances[0].InstanceId", "--output", "text")}
	fix := finding.Advise(advice + ", once an instance runs in " + q.subnet)
	for _, group := range p.Groups {
		for _, instance := range group.Instances {
			if group.Name == q.group && instance.SubnetID == q.subnet {
				source, fix = netRef{id: instance.ID}, finding.Advise(advice)
			}
		}
	}
	// The services' addresses are not known, so one of Amazon's stands for them.
	const towardsAWS = "DestinationAddress=52.94.0.1,DestinationPortRange={FromPort=443,ToPort=443}"
	name := "nodemedic-" + q.subnet
	path := netRef{lookup: p.aws("ec2", "describe-network-insights-paths", "--query",
		"NetworkInsightsPaths[?Tags[?Value=='"+name+"']] | [0].NetworkInsightsPathId", "--output", "text")}
	fix = p.ec2("create-network-insights-path").ref("--source", source).
		with("--protocol", "tcp", "--filter-at-source", towardsAWS).
		named("network-insights-path", name).addTo(fix)
	fix = p.ec2("start-network-insights-analysis").ref("--network-insights-path-id", path).addTo(fix)
	return p.ec2("describe-network-insights-analyses").ref("--network-insights-path-id", path).addTo(fix)
}
