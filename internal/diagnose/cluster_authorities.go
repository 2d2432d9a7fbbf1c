package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/userdata"
)

func authorityNotTrustedCheck() *Check {
	return &Check{
		Code: authorityNotTrusted,
		Doc: "The cluster's certificate authority is being rotated, or has been, and nodes trust only the old one: their user data lacks the new one, " +
			"or they booted before it was made. They lose the cluster when the new one is activated, which EKS does by itself before the old one expires. " +
			"Until then it is a warning.",
		Quiet:  "The nodes are Auto Mode's or Fargate's, which EKS updates. The user data looks the authority up at boot, and the nodes are new enough.",
		Remedy: "Put both authorities in the user data, and replace the nodes that are older than the new one.",
		Uses:   append(userDataParts(), snapshot.GroupsPart, snapshot.AuthoritiesPart, snapshot.InstancesPart),
		Run: func(p *Pass) {
			for _, b := range p.boots() {
				p.checkBootAuthority(b)
			}
			for _, g := range p.LiveGroups() {
				if g.Kind != snapshot.AutoMode {
					p.checkOlderThanAuthority(g)
				}
			}
		},
	}
}

func (p *Pass) checkBootAuthority(b boot) {
	_, join := b.joining()
	// User data with none of the cluster's authorities is UserDataWrongCluster.
	if join == nil || !join.CA.Fixed() || !join.Trusts(p.Cluster.CA) {
		return
	}
	lacks := func(a snapshot.Authority) bool { return a.Data != "" && !join.Trusts(a.Data) }
	raise := func(kind certainty, fault string) *Draft {
		return p.raiseBoot(b, kind, b.subject()+" "+fault).Stops(connected)
	}
	signer, signerKnown := p.Health.Authorities.Signer()
	successor, _ := p.Health.Authorities.Successor()
	switch {
	case lacks(signer):
		raise(certain, "lacks the certificate authority that now signs").Saw(p.rotation(signer)...).Fix(p.addAuthority(b, signer))
	case lacks(successor):
		raise(harmless, "lacks the cluster's next certificate authority").Saw(p.rotation(successor)...).Fix(p.addAuthority(b, successor))
	case !signerKnown && p.Has(snapshot.AuthoritiesPart) && lacksPartOf(p.Cluster.CA, join):
		raise(guess, "holds only one of the cluster's certificate authorities").
			Saw("the cluster has several, as it does during a rotation, and which of them signs was not seen").
			Fix(p.addAuthority(b, snapshot.Authority{Data: p.Cluster.CA}))
	}
}

func lacksPartOf(bundle string, join *userdata.Join) bool {
	held := strings.Split(string(join.CA), "+")
	return slices.ContainsFunc(strings.Split(userdata.Fingerprint(bundle), "+"), func(digest string) bool { return !slices.Contains(held, digest) })
}

// addAuthority keeps the old authority too, so that the nodes outlast both an activation and its rollback.
func (p *Pass) addAuthority(b boot, a snapshot.Authority) finding.Fix {
	fix := finding.Advise("give the user data both certificate authorities, as one bundle in base64, and replace the nodes")
	if b.Kind == snapshot.Karpenter {
		fix = finding.Advise("have Karpenter launch with both certificate authorities: correct its CLUSTER_CA_BUNDLE or the EC2NodeClass's " +
			"user data if they hold one, or else restart it; then replace the nodes")
	}
	if strings.Contains(userdata.Fingerprint(p.Cluster.CA), "+") {
		return fix.Run(p.aws("eks", "describe-cluster", "--name", p.Name, "--query", "cluster.certificateAuthority.data", "--output", "text")...)
	}
	return fix.Run(p.aws("eks", "describe-certificate-authority", "--cluster-name", p.Name, "--certificate-authority-id", a.ID)...)
}

// checkOlderThanAuthority goes by launch times: a node keeps the authorities that it booted with, unless its owner
// changes them in place.
func (p *Pass) checkOlderThanAuthority(g snapshot.Group) {
	all := p.Health.Authorities
	if len(all) < 2 {
		return
	}
	authority, kind, which := all[len(all)-1], harmless, "the cluster's next certificate authority"
	if authority.Signs {
		kind, which = likely, "the certificate authority that now signs"
	}
	older := launchedBefore(g, authority.CreatedAt)
	if len(older) == 0 {
		return
	}
	advice := "replace these nodes with ones that trust both certificate authorities"
	if g.Kind == snapshot.Managed {
		advice += ", by updating the node group's version"
	}
	p.Raise(groupResource(g), fmt.Sprintf("%d of %d instances of %s booted before %s was made", len(older), len(g.Instances), g.Name, which)).
		Is(kind).Stops(connected).Affects(g.Name).Saw(p.rotation(authority)...).
		Saw("unless they were updated in place, they do not trust it: " + strings.Join(older[:min(len(older), instancesShown)], ", ")).
		Fix(finding.Advise(advice))
}

func launchedBefore(g snapshot.Group, at time.Time) []string {
	var ids []string
	for _, instance := range g.Instances {
		if instance.LaunchedAt.Before(at) {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

// rotation says where an authority stands, as evidence.
func (p *Pass) rotation(a snapshot.Authority) []string {
	const layout = "2006-01-02 15:04 MST"
	line := "certificate authority " + a.ID + " was made at " + a.CreatedAt.Format(layout)
	switch {
	case a.Signs && !a.ActivatedAt.IsZero():
		line += ", and signs since " + a.ActivatedAt.Format(layout)
	case !a.Signs && !a.ActivatesFrom.IsZero():
		line += ", and EKS may activate it unasked from " + a.ActivatesFrom.Format(layout)
	}
	if a.Signs && slices.ContainsFunc(p.Health.Authorities, func(other snapshot.Authority) bool { return other.CanRollBack }) {
		return []string{line, "the activation can still be rolled back, which would cut off whatever trusts only the new authority"}
	}
	return []string{line}
}

func insightFailingCheck() *Check {
	return &Check{
		Code:     insightFailing,
		Severity: finding.Warning,
		Doc:      "One of EKS's own insights finds that the cluster is not ready for its next certificate authority, or that its hybrid nodes are set up wrongly.",
		Quiet:    "The insight passes, or is about an upgrade. Insights are read only during a rotation, and in a cluster with remote node networks.",
		Remedy:   "Follow the insight's recommendation. EKS refreshes insights once a day.",
		Uses:     []snapshot.Part{snapshot.AuthoritiesPart, snapshot.InsightsPart},
		Run: func(p *Pass) {
			for _, insight := range p.Health.Insights {
				topic := "hybrid nodes"
				if insight.Category == snapshot.RotationInsight {
					topic = "the rotation of the certificate authority"
				}
				p.Raise(insight.ID, "an EKS insight about "+topic+" does not pass: "+insight.Name).Is(harmless).
					Saw(strings.TrimSuffix(insight.Status+": "+insight.Reason, ": ")).
					Fix(finding.Advise("follow its recommendation for the resources that it lists").
						Run(p.aws("eks", "describe-insight", "--cluster-name", p.Name, "--id", insight.ID)...))
			}
		},
	}
}
