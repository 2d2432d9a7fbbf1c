package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/diagnose/netpath"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/userdata"
)

func userDataParts() []snapshot.Part {
	return []snapshot.Part{snapshot.TemplatesPart, snapshot.ImagesPart, snapshot.NodeClassesPart, snapshot.ProfilesPart}
}

func userDataMissingCheck() *Check {
	return &Check{
		Code: userDataMissing,
		Doc: "The launch template names an image and nothing in its user data joins the node. EKS adds user data of its own only when " +
			"the template names no image, and never for self-managed nodes.",
		Quiet: "No image is named. The user data runs a script that cannot be seen from outside. " +
			"A private image may join by itself, so it gives a warning until the group fails, and no finding once a node has joined. " +
			"If only the cluster's tag suggests that a group holds nodes, the finding is info, and no other check looks at that group.",
		Remedy: "Add user data in the format of the image's operating system, or take the image out of the template. " +
			"In terraform-aws-modules/eks, set enable_bootstrap_user_data.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    userDataParts(),
		Changes: templateChanges(),
		Run: func(p *Pass) {
			for _, g := range p.bystanders {
				p.Raise(groupResource(g), g.Name+" carries the cluster's tag, but does not seem to hold nodes").Is(remark).
					Saw("nothing in its image or user data joins a cluster, none of its instances has joined, and its role has no node's access").
					Fix(finding.Advise("if they are no nodes, take the tag " + p.clusterTag() + " off them; if they are, give them user data that joins them"))
			}
			for _, b := range p.boots() {
				says := cmp.Or(b.Nodeadm, b.Bootstrap, b.Bottlerocket, b.Windows) != nil
				if b.Opaque && !b.merged && !says {
					p.Lacks("what the user data of "+b.Name+" goes on to run", b.Name)
				}
				if b.merged || !b.namesImage() || says || b.Opaque || b.RunsNodeadm || b.Fault != "" || b.foreignFormat() {
					continue
				}
				how := certain
				if !b.image.Public && !b.stock {
					how = guess
				}
				summary := b.source() + " names an image and has no user data to join it to the cluster"
				if b.Format != userdata.None {
					summary = "nothing in " + b.subject() + " joins the node to the cluster"
				}
				draft := p.raiseBoot(b, how, summary).Saw(b.imageEvidence()).Fix(p.rejoin(p.withConsoles(b)))
				if how != certain {
					draft.Saw("the image is not a public one, and may join by itself")
				}
			}
		},
	}
}

func userDataWrongFormatCheck() *Check {
	return &Check{
		Code: userDataWrongFormat,
		Doc: "The node cannot use its user data: it does not parse, is written for another operating system (bootstrap.sh on AL2023, " +
			"a script on Bottlerocket), is not MIME where EKS must merge it, or leaves out what the node cannot look up. " +
			"With a cluster read, an EC2NodeClass's user data and amiFamily are checked before it launches anything.",
		Quiet: "bootstrap.sh is only mentioned in a comment, or in text that is not run. A NodeConfig joins the node, and bootstrap.sh is " +
			"called only under a condition. On a private image, or beside a script that cannot be seen, it is a warning until the group fails, " +
			"and there is no finding while its nodes join.",
		Remedy: "Use a NodeConfig on AL2023, bootstrap.sh on AL2, TOML on Bottlerocket and PowerShell on Windows, with the cluster's endpoint and " +
			"certificate authority. With Karpenter, make amiFamily agree with the images.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    append(userDataParts(), snapshot.ConsolePart, snapshot.SubnetsPart, snapshot.RouteTablesPart, snapshot.EndpointsPart),
		Changes: templateChanges(),
		Run: func(p *Pass) {
			for _, b := range p.boots() {
				p.checkFamily(b)
				b = p.withConsoles(b)
				forgiven := b.Fault == userdata.UnquotedBoundary && b.OS != snapshot.AL2023
				if b.Fault != "" && !forgiven {
					p.reportUnparsed(b)
				} else if how, wrong, fix := p.misfit(b); wrong != "" {
					p.raiseBoot(b, how, b.subject()+" "+wrong).Saw(b.imageEvidence()).Fix(fix)
				}
			}
		},
	}
}

// checkFamily holds an EC2NodeClass's amiFamily against the images that it selects.
func (p *Pass) checkFamily(b boot) {
	if b.class == nil || !b.merged || b.class.Images.OS == "" || b.class.Images.OS == b.OS {
		return
	}
	family := b.OS
	b.OS = b.class.Images.OS
	p.raiseBoot(b, disprovable, fmt.Sprintf("%s has the amiFamily %s, and selects %s images", b.source(), family, b.OS)).
		Saw("Karpenter writes the user data for the family, and the images in status.amis do not read it").Fix(p.setFamily(b))
}

func (p *Pass) reportUnparsed(b boot) {
	format, join := b.joining()
	how := likely // cloud-init goes on past much that it cannot read
	scriptMayRun := format == userdata.Shell &&
		slices.Contains([]userdata.Fault{userdata.BrokenMIME, userdata.BrokenScript}, b.Fault)
	switch {
	case b.Fault == userdata.OverLimit:
		p.raiseBoot(b, opaque, b.subject()+" was not read").Saw(b.Problem).
			Fix(p.showTemplate(finding.Advise("check the user data by hand"), b.Group))
		return
	case b.merged && b.OS == snapshot.Windows && b.Fault == userdata.UnknownFormat:
		return // EKS puts the user's commands between its own tags
	case b.Fault == userdata.LateMIME, b.Fault == userdata.UnquotedBoundary:
		how = guess // what merges it may write the header anew
		if b.OS == snapshot.AL2023 && b.stock && !b.merged {
			how = disprovable
		}
	case !b.stock:
		if b.Fault == userdata.UnknownFormat {
			how = guess
		}
	case b.OS == snapshot.AL2023 && b.Fault.StopsNodeadm() && !b.RunsNodeadm:
		how = certain
		if b.merged && b.class == nil && b.MIME && b.Fault != userdata.BrokenNodeConfig {
			how = disprovable // what EKS does to a part as it merges is not documented
		}
	case b.merged:
		switch {
		case b.MIME:
		case b.Fault == userdata.BrokenMIME, b.class != nil && format == userdata.PowerShell: // a more lenient reader may take it
			how = excusable
		default:
			how = certain
		}
	case join == nil && !scriptMayRun:
		how = certain
	}
	draft := p.raiseBoot(b, how, b.subject()+" does not parse").Saw(b.Problem, b.imageEvidence()).Fix(p.changeUserData("mend the user data", b))
	if b.Kind == snapshot.Karpenter && b.Fault == userdata.NotNodeConfig {
		draft.Saw("Karpenter passes on any YAML that is not in MIME as a NodeConfig, even a cloud-config or a script of comments alone")
	}
}

// foreignFormat reports whether the user data is in a language that the operating system does not read at all.
func (b boot) foreignFormat() bool {
	switch {
	case b.Format == userdata.None:
		return false
	case b.OS == snapshot.Bottlerocket:
		return b.Format != userdata.TOML
	case b.OS == snapshot.Windows:
		forEC2Launch := !b.merged && b.Format == userdata.Other
		return b.Format != userdata.PowerShell && !forEC2Launch
	case b.Format == userdata.PowerShell:
		return b.OS != ""
	}
	return b.Format == userdata.TOML && b.stock
}

// misfit says what is wrong with user data that parses, or "".
func (p *Pass) misfit(b boot) (how certainty, wrong string, fix finding.Fix) {
	format, join := b.joining()
	// What cannot be seen may make up for what is wrong.
	plain := certainIf(b.stock && !b.Opaque && !b.RunsNodeadm)
	configured := b.merged || join != nil
	forAnotherSystem := b.BootstrapInBranch && configured
	switch {
	case b.foreignFormat():
		fix = p.rejoin(b)
		if b.merged {
			fix = p.changeUserData("choose another AMI type, or write the user data in the format of "+string(b.OS), b)
		}
		return certainIf(b.stock), fmt.Sprintf("is %s, which %s does not read", formatName(b.Format), b.OS), fix
	case b.merged && b.Format != userdata.None && !b.MIME && format != userdata.TOML && format != userdata.PowerShell:
		return certain, "is not MIME multipart, so " + b.merger() + " cannot merge its own into it",
			p.changeUserData("wrap the user data in a multipart/mixed document", b)
	case b.OS == snapshot.AL2023 && b.CallsBootstrap && !b.RunsNodeadm && !forAnotherSystem:
		how = certainIf(b.stock)
		if b.stock && configured {
			how = excusable // a NodeConfig joins the node, and the script's options are lost
		}
		if configured && b.Kind == snapshot.Karpenter {
			how = likely
		}
		if fix = p.rejoin(b); configured {
			fix = p.changeUserData("take the call out, and move its options to a NodeConfig part", b)
		}
		return how, "calls /etc/eks/bootstrap.sh, which AL2023 does not have", fix
	case b.merged:
	case b.OS == snapshot.AL2 && join == nil && b.Nodeadm != nil:
		return plain, "is a NodeConfig, which AL2 does not read", p.rejoin(b)
	case join == nil:
	case b.OS == snapshot.AL2023 && b.ClusterInFile && !b.RunsNodeadm:
		return plain, "gives the cluster's settings only in a file that it writes, and nodeadm needs them before any script runs",
			p.changeUserData("move the cluster's settings to a MIME part of the type application/node.eks.aws", b)
	case len(lacking(format, join)) > 0 && b.LaterNodeConfig:
		return plain, "lacks the cluster's " + strings.Join(lacking(format, join), ", ") + " in its first YAML document, and nodeadm reads no other",
			p.changeUserData("make the NodeConfigs one document, or give each a MIME part of its own", b)
	case len(lacking(format, join)) > 0:
		return plain, "lacks the cluster's " + strings.Join(lacking(format, join), ", "), p.rejoin(b)
	case format == userdata.Shell && !b.HasEndpointAndCA && !b.Proxy && p.cutOffFrom(b.Group, netpath.EKS):
		return certain, "calls bootstrap.sh without the cluster's endpoint and certificate authority, and the nodes cannot reach EKS's API to ask", p.rejoin(b)
	}
	return guess, "", fix
}

func formatName(format userdata.Format) string {
	switch format {
	case userdata.Shell:
		return "a shell script"
	case userdata.NodeConfig:
		return "a NodeConfig"
	case userdata.TOML:
		return "TOML"
	case userdata.PowerShell:
		return "PowerShell"
	default:
		return "meant for cloud-init"
	}
}

// lacking names the settings that a way of joining must be given and is not. The scripts look up all but the name.
func lacking(format userdata.Format, join *userdata.Join) []string {
	var lacks []string
	need := func(needed bool, value userdata.Value, name string) {
		if needed && !value.Given() {
			lacks = append(lacks, name)
		}
	}
	looksUp := format == userdata.Shell || format == userdata.PowerShell
	need(true, join.Name, "name")
	need(!looksUp, join.Endpoint, "endpoint")
	need(!looksUp, join.CA, "certificate authority")
	need(format == userdata.NodeConfig, join.ServiceCIDR, "service range (cidr)")
	return lacks
}

func userDataWrongClusterCheck() *Check {
	return &Check{
		Code: userDataWrongCluster,
		Doc: "The user data holds another cluster's name, endpoint, certificate authority or service range, or gives Bottlerocket another region. " +
			"A cluster that is created again under its old name has a new endpoint and a new certificate authority.",
		Quiet:   "The value is worked out on the node, or is a variable that may be set in more than one place. An endpoint that is not EKS's may be a proxy: a warning until the group fails.",
		Remedy:  "Take the values from the cluster when the template is built, rather than copying them.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    userDataParts(),
		Changes: templateChanges(),
		Run: func(p *Pass) {
			for _, b := range p.boots() {
				format, join := b.joining()
				if join == nil || !p.Cluster.Exists() {
					continue
				}
				p.checkRegion(b)
				if b.class != nil && b.merged { // Karpenter's own settings win
					continue
				}
				names, evidence, sure := p.mismatches(format, join)
				// On Bottlerocket the user's settings win over EKS's. Elsewhere the order is not documented.
				how := certainIf(sure)
				if b.merged && format != userdata.TOML {
					how = unlessJoined(how)
				}
				// A script may yet replace what stands in a file, unless it is an address already.
				if b.ClusterInFile && (!join.Endpoint.Fixed() || join.Endpoint == userdata.Malformed) {
					how = guess
				}
				if len(names) > 0 {
					p.raiseBoot(b, how, fmt.Sprintf("%s does not hold this cluster's %s", b.subject(), strings.Join(names, ", "))).
						Stops(connected, progress.Authenticated).Saw(evidence...).Fix(p.retarget(b))
				}
			}
		},
	}
}

func (p *Pass) retarget(b boot) finding.Fix {
	if b.Kind != snapshot.Karpenter {
		return p.rejoin(b)
	}
	return p.showClass("correct clusterName, clusterEndpoint and clusterCABundle in Karpenter's settings, and restart it; "+
		"if the amiFamily of "+className(b.Group)+" is Custom, correct its spec.userData instead", b.Group)
}

// checkRegion looks at Bottlerocket, which asks that region's EC2 for its node's name before kubelet starts.
func (p *Pass) checkRegion(b boot) {
	if !b.Region.Fixed() || string(b.Region) == p.Region || b.foreignFormat() {
		return
	}
	how := disprovable
	if b.InstanceIDNodeName {
		how = guess
	}
	p.raiseBoot(b, how, fmt.Sprintf("%s sets settings.aws.region to %s, and the cluster is in %s", b.subject(), b.Region, p.Region)).
		Saw("Bottlerocket asks that region's EC2 for its node's name, and signs its token for that region").
		Fix(p.changeUserData("take settings.aws.region out, so that Bottlerocket finds the region itself", b))
}

// mismatches names the settings that differ from the cluster's. Sure is false if a proxy would explain it.
func (p *Pass) mismatches(format userdata.Format, join *userdata.Join) (names, evidence []string, sure bool) {
	differs := func(name string, given userdata.Value, own string) bool {
		if !given.Fixed() || own == "" || string(given) == own {
			return false
		}
		names, evidence = append(names, name), append(evidence, fmt.Sprintf("the %s is %s in the user data, and %s in EKS", name, given, own))
		return true
	}
	sure = differs("name", join.Name, p.Name)

	// A cluster's host names all start with its ID.
	own := userdata.Host(p.Cluster.Endpoint)
	if id, _, _ := strings.Cut(own, "."); !strings.HasPrefix(string(join.Endpoint), id+".") && differs("endpoint", join.Endpoint, own) {
		sure = sure || join.Endpoint == userdata.Malformed || strings.Contains(string(join.Endpoint), ".eks.") || strings.Contains(string(join.Endpoint), ".api.")
	}
	if join.CA.Fixed() && p.Cluster.CA != "" && !join.Trusts(p.Cluster.CA) {
		names, evidence, sure = append(names, "certificate authority"), append(evidence, "the certificate authority in the user data is not the cluster's"), true
	}
	// The scripts take a range for each family, and use the cluster's.
	used := format == userdata.NodeConfig || strings.Contains(string(join.ServiceCIDR), ":") == p.Cluster.IPv6
	if used && differs("service range", join.ServiceCIDR, p.Cluster.ServiceCIDR) {
		sure = true
	}
	return names, evidence, sure
}
