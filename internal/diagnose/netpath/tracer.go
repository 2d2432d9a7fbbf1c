package netpath

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Destination is what a node connects to. For AWS's services it is the end of the VPC endpoint's service name.
type Destination string

// The destinations.
const (
	API         Destination = "cluster API"
	EC2         Destination = "ec2"
	ECRAPI      Destination = "ecr.api"
	ECRRegistry Destination = "ecr.dkr"
	S3          Destination = "s3"
	STS         Destination = "sts"
	EKS         Destination = "eks"
	EKSAuth     Destination = "eks-auth"
	// The FIPS names of three of those have endpoints of their own.
	EC2FIPS         Destination = "ec2-fips"
	ECRAPIFIPS      Destination = "ecr-fips.api"
	ECRRegistryFIPS Destination = "ecr-fips.dkr"
	// Kubelet is the way back: from the control plane to the node.
	Kubelet Destination = "kubelet"
)

// FIPS reports whether the destination is a service's FIPS name.
func (to Destination) FIPS() bool { return to != to.Plain() }

// Plain is the service itself, by whichever name it is called.
func (to Destination) Plain() Destination {
	return Destination(strings.Replace(string(to), "-fips", "", 1))
}

// The ports that servers listen on.
const (
	HTTPSPort   = 443
	KubeletPort = 10250
)

// The ports that clients connect from.
var (
	linuxPorts   = snapshot.Ports{From: 32768, To: 60999}
	windowsPorts = snapshot.Ports{From: 49152, To: 65535}
	natPorts     = snapshot.Ports{From: 1024, To: 65535}
)

// Node is a node, present or to come.
type Node struct {
	Subnet snapshot.Subnet
	// SecurityGroups are empty when they are unknown.
	SecurityGroups []string
	// PublicIP is nil when it is unknown whether the node gets one. PublicIPs are those of the nodes that run.
	PublicIP  *bool
	PublicIPs []netip.Addr
	Windows   bool
	Proxy     bool
}

func (n Node) ports() snapshot.Ports {
	if n.Windows {
		return windowsPorts
	}
	return linuxPorts
}

// Tracer traces paths in one cluster's VPC.
type Tracer struct {
	*snapshot.Snapshot
	// Shared is set when another account owns the VPC. Its NAT gateways and endpoints are then out of sight.
	Shared bool

	// internet is where the public endpoints other than S3's may be.
	internet map[family][]span
	s3       []span
	s3List   string
	// outwards keeps the traces to public addresses, which most groups and services have in common.
	outwards map[string]Result
}

type family int

const (
	ipv4 family = iota
	ipv6
)

func (f family) of(subnet snapshot.Subnet) netip.Prefix {
	if f == ipv6 {
		return subnet.IPv6
	}
	return subnet.IPv4
}

func (f family) everywhere() netip.Prefix {
	if f == ipv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

// New prepares to trace in a snapshot. What was not read there becomes a Doubt on the paths that meet it.
func New(s *snapshot.Snapshot) *Tracer {
	n := &s.Network
	foreign := func(owner string) bool { return owner != "" && owner != s.Account }
	t := &Tracer{Snapshot: s, Shared: foreign(n.VPC.Owner), outwards: map[string]Result{}}

	elsewhere := slices.Clone(n.VPC.CIDRs)
	for _, text := range [...]string{
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
	} {
		elsewhere = append(elsewhere, netip.MustParsePrefix(text))
	}
	for _, id := range slices.Sorted(maps.Keys(n.Subnets)) {
		t.Shared = t.Shared || foreign(n.Subnets[id].Owner)
		elsewhere = append(elsewhere, n.Subnets[id].IPv4, n.Subnets[id].IPv6)
	}
	for _, id := range slices.Sorted(maps.Keys(n.ServiceRanges)) {
		elsewhere = append(elsewhere, n.ServiceRanges[id].CIDRs...)
		if t.serves(n.ServiceRanges[id].Name, S3) && n.ServiceRanges[id].CIDRs[0].Addr().Is4() {
			t.s3List, t.s3 = id, spansOf(n.ServiceRanges[id].CIDRs)
		}
	}
	t.internet = map[family][]span{
		ipv4: without(ipv4.everywhere(), elsewhere),
		ipv6: without(netip.MustParsePrefix("2000::/3"), elsewhere),
	}
	return t
}

// serves matches a service name by its end, since its start differs between partitions and within China's.
func (t *Tracer) serves(service string, to Destination) bool {
	named := Destination(service)
	return named.FIPS() == to.FIPS() && strings.HasSuffix(string(named.Plain()), "."+t.Region+"."+string(to.Plain()))
}

// EndpointsFor lists the VPC's working endpoints for a service.
func (t *Tracer) EndpointsFor(to Destination, kind snapshot.EndpointType) []snapshot.VpcEndpoint {
	return slices.DeleteFunc(slices.Clone(t.Network.Endpoints), func(e snapshot.VpcEndpoint) bool {
		return e.Type != kind || !e.Working() || !t.serves(e.Service, to)
	})
}

// LostRoute reports whether a route is known to have been deleted from a table.
func (t *Tracer) LostRoute(table string) bool {
	_, recorded := t.Network.LostRoutes[table]
	call := t.Changed[table].Call
	return recorded || call == "DeleteRoute" || call == "DeleteTransitGatewayRoute"
}

// Trace follows a node's connections to a destination, or the control plane's to its kubelet.
func (t *Tracer) Trace(node Node, to Destination) Result {
	cluster := t.Cluster
	switch {
	case to == Kubelet:
		return t.eitherFamily(node, cluster.IPv6, func(f family) Result { return t.toKubelet(node, f) })
	case to != API:
		return t.toService(node, to)
	case cluster.PrivateAccess:
		return t.eitherFamily(node, t.dualStackAPI(), func(f family) Result {
			return t.within(node, f, API, end{"the control plane", cluster.Subnets, t.ControlPlaneGroups()}, nil)
		})
	case !cluster.PublicAccess: // one of them is always on, so EKS has not said yet
		return Result{}
	case node.Proxy:
		return viaProxy(node)
	}
	return t.eitherFamily(node, t.dualStackAPI(), func(f family) Result { return t.outward(node, f, API, t.internet[f]) })
}

// dualStackAPI reports whether the API has IPv6 addresses. Older IPv6 clusters keep an IPv4-only name under amazonaws.com.
func (t *Tracer) dualStackAPI() bool {
	return t.Cluster.IPv6 && !strings.Contains(t.Cluster.Endpoint, ".eks.amazonaws.com")
}

// ControlPlaneGroups are the security groups on the control plane's interfaces. They are empty when unknown.
func (t *Tracer) ControlPlaneGroups() []string {
	if t.Cluster.ClusterSecurityGroup != "" {
		return append([]string{t.Cluster.ClusterSecurityGroup}, t.Cluster.SecurityGroups...)
	}
	if t.Cluster.Running() {
		return t.Cluster.SecurityGroups
	}
	return nil
}

// eitherFamily takes the better of the IPv4 and the IPv6 path, as a client falls back from one to the other.
func (t *Tracer) eitherFamily(node Node, dualStack bool, trace func(family) Result) Result {
	first := trace(ipv4)
	if first.Verdict == Open || !dualStack || !node.Subnet.IPv6.IsValid() {
		return first
	}
	if second := trace(ipv6); second.Verdict == Open || second.Verdict == Unknown && first.Verdict == Blocked && len(second.Doubts) > 0 {
		return second
	}
	return first
}

func viaProxy(node Node) Result {
	return Result{Doubts: []Doubt{{Resource: "proxy", Hops: []string{node.Subnet.ID}, Reason: "the user data or the NodeClass sets an HTTP proxy"}}}
}

// toService uses IPv4 also in an IPv6 cluster: nodes there have both families, and the services' default names only one.
func (t *Tracer) toService(node Node, to Destination) Result {
	// Private DNS sends every node to the endpoint, whatever other way out there is.
	for _, endpoint := range t.EndpointsFor(to, snapshot.InterfaceEndpoint) {
		if endpoint.PrivateDNS && !endpoint.InboundDNSOnly && len(endpoint.Subnets) > 0 {
			r := t.Through(node, to, endpoint)
			if node.Proxy && r.Verdict != Open {
				return viaProxy(node)
			}
			return r
		}
	}
	servers := t.internet[ipv4]
	if to == S3 && t.s3 != nil {
		servers = t.s3
	}
	r := t.outward(node, ipv4, to, servers)
	if r.Verdict == Blocked && slices.ContainsFunc(r.Faults, t.mayBeByDesign) {
		if central, found := t.toCentralEndpoint(node, to); found {
			r = central
		}
	}
	switch {
	case node.Proxy && (to != S3 || r.Verdict != Open):
		return viaProxy(node)
	case t.Shared:
		return r.unless("the VPC's owner may have endpoints that this account cannot see", false)
	case !t.Has(snapshot.EndpointsPart):
		return r.unless("the VPC's endpoints could not be read", true)
	}
	return r
}

// Through follows a node's connections to an interface endpoint of the VPC, which need not exist yet.
func (t *Tracer) Through(node Node, to Destination, endpoint snapshot.VpcEndpoint) Result {
	return t.within(node, ipv4, to, end{endpoint.ID, endpoint.Subnets, endpoint.SecurityGroups}, &endpoint)
}

// unless turns a result's faults into doubts, for when the connections may not take that path at all.
func (r Result) unless(because string, unread bool) Result {
	if r.Verdict == Blocked {
		r.Verdict = Unknown
		for _, fault := range r.Faults {
			doubt := fault.doubted(because)
			doubt.Unread = unread && fault.Kind == NoRoute
			r.Doubts = append(r.Doubts, doubt)
		}
	}
	r.Faults = nil
	return r
}

// end is the far end of a path within the VPC.
type end struct {
	name            string
	subnets, groups []string
}

// placesOf leaves out the subnets that are gone or lack the family: no interface is there.
func (t *Tracer) placesOf(e end, f family) []snapshot.Subnet {
	var subnets []snapshot.Subnet
	for _, id := range e.subnets {
		if subnet := t.Network.Subnets[id]; f.of(subnet).IsValid() {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

func (t *Tracer) within(node Node, f family, to Destination, far end, endpoint *snapshot.VpcEndpoint) Result {
	var branches []branch
	places := t.placesOf(far, f)
	for _, place := range places {
		w := t.start(node, f, to, &branches)
		w.begin(node.Subnet, node.ports(), []span{spanOf(f.of(place))}, node.Subnet.ID)
		if endpoint != nil {
			w.endpoint = endpoint.ID
		}
		w.cross(node.SecurityGroups, far.groups, place, far.name+" in "+place.ID, endpoint)
	}
	return averaged(sortOut(branches).inVPC(), len(places))
}

func (t *Tracer) toKubelet(node Node, f family) Result {
	var branches []branch
	places := t.placesOf(end{subnets: t.Cluster.Subnets}, f)
	for _, place := range places {
		w := t.start(node, f, Kubelet, &branches)
		w.port = KubeletPort
		w.begin(place, linuxPorts, []span{spanOf(f.of(node.Subnet))}, "the control plane in "+place.ID)
		w.cross(t.ControlPlaneGroups(), node.SecurityGroups, node.Subnet, "the nodes in "+node.Subnet.ID, nil)
	}
	return averaged(sortOut(branches).inVPC(), len(places))
}

func averaged(r Result, places int) Result {
	r.Share /= float64(max(places, 1))
	return r
}

func (t *Tracer) outward(node Node, f family, to Destination, servers []span) Result {
	key := fmt.Sprintln(node.Subnet.ID, node.SecurityGroups, node.Windows, node.PublicIP != nil, node.PublicIP != nil && *node.PublicIP, f, to == S3)
	if known, ok := t.outwards[key]; ok && to != API {
		return known
	}
	var branches []branch
	w := t.start(node, f, to, &branches)
	w.begin(node.Subnet, node.ports(), servers, node.Subnet.ID)
	rule := Rule{Egress: true, Peer: f.everywhere()}
	if to == S3 {
		rule.PeerList = t.s3List
	}
	w.passGroups(node.SecurityGroups, nil, rule)
	w.leave()
	result := sortOut(branches).toRange(measure(servers))
	if to != API { // whose allow-list looks at each node's address
		t.outwards[key] = result
	}
	return result
}
