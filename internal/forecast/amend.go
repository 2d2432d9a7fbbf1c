package forecast

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/forecast/mirror"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// amend adds to a snapshot what no read can show. It returns what the plan changes, also for the look without it: else
// a fault that today's nodes excuse would be blamed on any change to its resource.
func (s *subject) amend(read *snapshot.Snapshot, w *overlay.World, o *outcome) (changed []string) {
	read.Supposed = true
	// By then, whatever excuses a cluster for being new has run out.
	read.Now = read.Now.Add(timing.NewClusterTimeout + time.Minute)
	if planned := w.Clusters[s.key]; planned != nil {
		read.NoDefaultAddons = read.NoDefaultAddons || planned.NoDefaultAddons
		if planned.NoCNI != nil {
			withoutCNI(read)
		}
	}
	hideUserData(read, w.HiddenUserData)
	o.uses = usesOf(read)
	openUnknownGroups(read, w)
	for _, doubt := range w.Doubts {
		if len(doubt.Calls) > 0 || doubt.Scope != "" && !o.uses[doubt.Scope] {
			continue
		}
		o.unknown = append(o.unknown, doubt.What)
		if unread := (snapshot.Unread{Part: doubt.Part, Resource: "the plan", Reason: mirror.UnknownReason}); read.Has(doubt.Part) && !slices.Contains(read.Unread, unread) {
			read.Unread = append(read.Unread, unread)
		}
	}
	return slices.Collect(maps.Keys(s.planned.Changed))
}

// withoutCNI shows what a read of the cluster would, once it has no VPC CNI.
func withoutCNI(read *snapshot.Snapshot) {
	read.Kube.Cni.DaemonSets = slices.DeleteFunc(slices.Clone(read.Kube.Cni.DaemonSets), snapshot.DaemonSet.IsVpcCni)
	read.Kube.Nodes = nil
	for _, part := range []snapshot.Part{snapshot.CniPart, snapshot.KubeNodesPart} {
		if !read.Has(part) {
			read.Read = append(read.Read, part)
		}
	}
}

func hideUserData(read *snapshot.Snapshot, hidden map[string]bool) {
	for i := range read.Groups {
		g := &read.Groups[i]
		if g.Template == nil || !hidden[g.Template.ID+" "+g.Template.Version] {
			continue
		}
		g.Template.UserDataUnread = true
	}
}

// openUnknownGroups takes the best case for a security group that cannot be told: that it allows everything, and that it
// is each of the VPC's groups, since a rule may name any. Its failed read keeps the checks from passing.
func openUnknownGroups(read *snapshot.Snapshot, w *overlay.World) {
	if !read.Has(snapshot.SecurityGroupsPart) {
		return
	}
	all := slices.Sorted(maps.Keys(read.Network.SecurityGroups))
	everything := []snapshot.GroupRule{{
		Protocol: snapshot.AnyProtocol, Ports: snapshot.Ports{To: 65535},
		CIDRs: []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)},
	}}
	open := func(ids *[]string) {
		for _, id := range *ids {
			if w.IsUnknown(id) {
				read.Network.SecurityGroups[id] = snapshot.SecurityGroup{ID: id, VpcID: read.Cluster.VpcID, Ingress: everything, Egress: everything}
				*ids = slices.Compact(slices.Sorted(slices.Values(slices.Concat(*ids, all))))
			}
		}
	}
	open(&read.Cluster.SecurityGroups)
	for i := range read.Groups {
		open(&read.Groups[i].SecurityGroups)
	}
}
