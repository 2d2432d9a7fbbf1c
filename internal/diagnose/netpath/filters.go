package netpath

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// LastACLRule is the number of the rule that ends every ACL and denies all.
const LastACLRule = 32767

// keep goes on with the connections that a filter passed. If it passed none, the walk goes on with them all,
// so that a second obstacle is found in the same trace.
func (w *walk) keep(passed flows, fault Fault) {
	if len(passed) == 0 {
		w.block(fault)
		return
	}
	// A few denied ports or hosts, such as a rule against RDP, are no loss worth a word.
	const nearlyAll = 0.9
	share := func(of side) float64 { return measure(passed.addresses(of)) / measure(w.flows.addresses(of)) }
	if kept := passed.weight() / w.flows.weight(); kept < nearlyAll {
		servers := share(server)
		partly := loss{Fault: fault, servers: kept/servers >= nearlyAll || servers < 0.5}
		switch {
		case partly.servers:
			partly.Reason += " for most addresses"
		case share(client) < nearlyAll:
			partly.Reason += " for some of the subnet's addresses"
		default:
			partly.Reason += fmt.Sprintf(" for %.0f%% of those ports", 100*(1-kept/servers))
		}
		w.losses = with(w.losses, partly)
	}
	w.flows = passed
}

func carriesTCP(protocol string) bool {
	return protocol == snapshot.AnyProtocol || protocol == snapshot.TCP
}

// CarriesHTTPS reports whether a security group's rule is about port 443.
func CarriesHTTPS(rule snapshot.GroupRule) bool {
	return carriesTCP(rule.Protocol) && holds(rule.Ports, HTTPSPort)
}

func holds(ports snapshot.Ports, port int) bool { return ports.From <= port && port <= ports.To }

// passACL takes the requests and their replies through the ACL of the subnet that the walk is in.
// The far side is the one outside that subnet, and peer is a range that covers it.
func (w *walk) passACL(far side, peer netip.Prefix) {
	acl, ok := w.Network.ACLOf(w.here.ID)
	if !ok {
		w.unseen(snapshot.NetworkACLsPart, "the network ACL of "+w.here.ID)
		return
	}
	for _, reply := range [...]bool{false, true} {
		missing := Rule{Egress: (far == server) != reply, Ports: snapshot.Ports{From: w.port, To: w.port}, Peer: peer}
		what := fmt.Sprintf("port %d", w.port)
		if reply {
			used := w.flows[0].ports
			for _, b := range w.flows {
				used = snapshot.Ports{From: min(used.From, b.ports.From), To: max(used.To, b.ports.To)}
			}
			missing.Ports, what = natPorts, fmt.Sprintf("replies to ports %d-%d", used.From, used.To)
		}
		var passed flows
		passed, missing.Before = w.matchACL(acl, missing.Egress, reply, far)
		direction, by := "into", "has no rule for"
		if missing.Egress {
			direction = "out of"
		}
		if missing.Before < LastACLRule {
			by = fmt.Sprintf("rule %d denies", missing.Before)
		}
		fault := w.fault(ACLDenies, acl.ID, fmt.Sprintf("%s %s %s %s %s", acl.ID, by, what, direction, w.here.ID))
		fault.Missing = missing
		w.keep(passed, fault)
	}
}

// matchACL gives each connection to the first rule that matches it. It returns those that are allowed, and the
// number of the rule that denies the most.
func (w *walk) matchACL(acl snapshot.NetworkACL, egress, reply bool, far side) (passed flows, denier int) {
	left, most := w.flows, 0.0
	for _, rule := range acl.Rules {
		if rule.Egress != egress || !carriesTCP(rule.Protocol) || !reply && !holds(rule.Ports, w.port) {
			continue
		}
		matched, rest := left.byAddress(far, rule.Peer)
		if reply {
			var otherPorts flows
			matched, otherPorts = matched.byPort(rule.Ports)
			rest = append(rest, otherPorts...)
		}
		left = rest
		if rule.Allow {
			passed = append(passed, matched...)
		} else if matched.weight() > most {
			most, denier = matched.weight(), rule.Number
		}
	}
	if left.weight() >= most {
		denier = LastACLRule
	}
	return passed, min(denier, LastACLRule)
}

// passGroups takes the requests through one end's security groups, of which any one may allow them.
// Groups keep state, so the replies need no rule. Of missing, the direction and the peer's ranges are given.
func (w *walk) passGroups(own, peers []string, missing Rule) {
	far, verb := client, "in from"
	if missing.Egress {
		far, verb = server, "out to"
	}
	var passed flows
	left, unseen := w.flows, ""
	if len(own) == 0 {
		unseen = "a security group"
	}
	for _, id := range own {
		group, ok := w.Network.SecurityGroup(id)
		if !ok || group.Missing {
			unseen = id
		}
		rules := group.Ingress
		if missing.Egress {
			rules = group.Egress
		}
		for _, rule := range rules {
			if !carriesTCP(rule.Protocol) || !holds(rule.Ports, w.port) {
				continue
			}
			if slices.ContainsFunc(rule.Groups, func(id string) bool { return slices.Contains(peers, id) }) {
				return
			}
			if len(rule.Groups) > 0 && len(peers) == 0 && missing.Peer.Bits() > 0 {
				unseen = "a security group"
			}
			ranges := rule.CIDRs
			for _, id := range rule.PrefixLists {
				list, ok := w.Network.PrefixList(id)
				if !ok {
					unseen = id
				}
				ranges = slices.Concat(ranges, list.CIDRs)
			}
			var in flows
			in, left = left.byAddress(far, ranges...)
			passed = append(passed, in...)
		}
	}
	if len(left) == 0 {
		return
	}
	// A group that is gone is the cause of whatever its rules would have allowed.
	if i := slices.IndexFunc(peers, func(id string) bool { group, _ := w.Network.SecurityGroup(id); return group.Missing }); i >= 0 {
		unseen = peers[i]
	}
	if unseen != "" {
		w.unseen(snapshot.SecurityGroupsPart, unseen)
		return
	}

	missing.Ports = snapshot.Ports{From: w.port, To: w.port}
	peer := missing.Peer.String()
	switch {
	case len(peers) > 0 && w.central == nil: // not every gateway lets a rule name another VPC's group
		missing.PeerGroup, peer = peers[0], "the members of "+strings.Join(peers, " and ")
	case missing.PeerList != "":
		peer = "S3 (" + missing.PeerList + ")"
	}
	fault := w.fault(GroupDenies, own[0], fmt.Sprintf("no rule of %s lets port %d %s %s", strings.Join(own, " or "), w.port, verb, peer))
	fault.Missing = missing
	w.keep(passed, fault)
}
