package diagnose

import (
	"cmp"
	"fmt"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/userdata"
)

// This file fits a fix to whatever launches a group, and to the tool that made it.

// launchSetting is one thing about a launch, as each tool spells it. A tool that has no word for it is left empty.
type launchSetting struct{ module, eksctl, nodeClass string }

var (
	imageSetting    = launchSetting{"ami_id or ami_type", "ami or amiFamily", "spec.amiSelectorTerms"}
	metadataSetting = launchSetting{module: "metadata_options", nodeClass: "spec.metadataOptions"}
)

func userDataSetting(os snapshot.OS) launchSetting {
	switch os {
	case snapshot.AL2023:
		return launchSetting{"cloudinit_pre_nodeadm or cloudinit_post_nodeadm", "overrideBootstrapCommand or preBootstrapCommands", "spec.userData"}
	case snapshot.Bottlerocket:
		return launchSetting{"bootstrap_extra_args", "bottlerocket.settings", "spec.userData"}
	}
	return launchSetting{"bootstrap_extra_args or pre_bootstrap_user_data", "overrideBootstrapCommand or preBootstrapCommands", "spec.userData"}
}

// inMakersWords adds where the tool that made a group keeps a setting. It would undo a change made by hand.
func (p *Pass) inMakersWords(fix finding.Fix, g snapshot.Group, setting launchSetting) finding.Fix {
	switch made := p.groupMaker(g); {
	case made == eksModule && setting.module != "":
		fix.Advice += "; in terraform-aws-modules/eks that is the group's " + setting.module
		fix.Terraform = "" // the module owns the template
	case made == eksctl && setting.eksctl != "":
		fix.Advice += "; with eksctl that is " + setting.eksctl + ", in a new node group"
		fix.Terraform = ""
	}
	return fix
}

// changeLaunch is the fix that has the owner change a setting, wherever the group takes it from.
func (p *Pass) changeLaunch(advice string, g snapshot.Group, setting launchSetting) finding.Fix {
	switch t := g.Template; {
	case g.Kind == snapshot.Karpenter:
		return p.showClass(advice+", in "+cmp.Or(setting.nodeClass, "the spec")+" of "+className(g), g)
	case t == nil:
	case t.FromInstance():
		advice += ", in whatever launches the instances"
	case t.Key() == "":
		advice += ", in a new launch configuration"
	default:
		advice += ", in a new version of the template"
	}
	return p.inMakersWords(p.showTemplate(finding.Advise(advice), g), g, setting)
}

func className(g snapshot.Group) string {
	if name := karpenterClass(g); name != "" {
		return "EC2NodeClass " + name
	}
	return "the EC2NodeClass"
}

func (p *Pass) showClass(advice string, g snapshot.Group) finding.Fix {
	resource := "ec2nodeclasses.karpenter.k8s.aws"
	if name := karpenterClass(g); name != "" {
		resource += "/" + name
	}
	return p.kubectl(finding.Advise(advice), "get", resource, "--output", "yaml")
}

func (p *Pass) changeUserData(advice string, b boot) finding.Fix {
	return p.changeLaunch(advice, b.Group, userDataSetting(b.OS))
}

// formatUnknown reports whether neither the image nor the user data tells what joins the node.
func (b boot) formatUnknown() bool {
	_, join := b.joining()
	return join == nil && b.OS.UserDataFormat() == userdata.None
}

func (b boot) joinWith() string {
	switch format, _ := b.joining(); {
	case b.formatUnknown():
		return "what their image reads (a NodeConfig if it is built on AL2023, or else a call of its own bootstrap script)"
	case format == userdata.NodeConfig:
		return "a NodeConfig"
	case format == userdata.TOML:
		return "TOML with [settings.kubernetes]"
	case format == userdata.PowerShell:
		return "PowerShell that calls Start-EKSBootstrap.ps1"
	}
	return "a script that calls /etc/eks/bootstrap.sh"
}

// rejoin is the fix for user data that does not join a group's nodes to this cluster.
func (p *Pass) rejoin(b boot) finding.Fix {
	switch {
	case b.merged:
		return p.changeUserData("leave the cluster's settings to "+b.merger()+", and take them out of the user data", b)
	case b.Kind == snapshot.Karpenter:
		return p.setFamily(b)
	}
	fix := p.leastUserData(b)
	family := "the image's system"
	if !b.formatUnknown() && b.OS != snapshot.Linux {
		family = "the image's system, " + string(b.OS)
	}
	switch p.groupMaker(b.Group) {
	case eksModule:
		inputs := "ami_type to match " + family + amiTypeFor(b)
		if b.Kind == snapshot.Managed { // for the others it is always on
			inputs = "enable_bootstrap_user_data = true, and " + inputs
		}
		fix.Advice = "in this group of terraform-aws-modules/eks, set " + inputs + "; without the module, " + fix.Advice
		fix.Terraform = ""
	case eksctl:
		fix.Advice = "with eksctl, create the group anew with an amiFamily, and any overrideBootstrapCommand, to match " + family + "; without it, " + fix.Advice
		fix.Terraform = ""
	}
	return fix
}

// setFamily is rejoin for Karpenter, which writes the user data for the class's amiFamily whatever the image is.
func (p *Pass) setFamily(b boot) finding.Fix {
	family := "the family of its images"
	switch b.OS {
	case snapshot.AL2, snapshot.AL2023, snapshot.Bottlerocket:
		family = string(b.OS)
	default:
	}
	return p.showClass("set spec.amiFamily of "+className(b.Group)+" to "+family+", so that Karpenter writes the user data that the image reads, "+
		"or have spec.amiSelectorTerms select images of the family that it names; with the family Custom, spec.userData must join the node by itself", b.Group)
}

// leastUserData gives a group the least user data that joins it.
func (p *Pass) leastUserData(b boot) finding.Fix {
	advice := finding.Advise("give the nodes " + b.joinWith() + ", with this cluster's name, endpoint, certificate authority and service range")
	if b.Template.ID == "" || p.Cluster.Endpoint == "" || b.formatUnknown() {
		return advice.Run(p.aws("eks", "describe-cluster", "--name", p.Name,
			"--query", "cluster.[name,endpoint,certificateAuthority.data,kubernetesNetworkConfig]")...)
	}
	format, _ := b.joining()
	data := userdata.Minimal(format, userdata.Cluster{Name: p.Name, Endpoint: p.Cluster.Endpoint, CA: p.Cluster.CA, ServiceCIDR: p.Cluster.ServiceCIDR})
	fix := p.newVersion(advice, b.Group, templateChange{UserData: data}).Declare(templateBlock(b.Group).Text("user_data", data))
	if b.Format == userdata.None {
		return p.rollOut(fix, b.Group)
	}
	fix.Advice += "; the command's user data only joins the node, so add the rest of yours (a proxy, taints, hardening) before the group launches it"
	return fix
}

// amiTypeFor gives the plain AMI type of an image's system and processor, as " (AL2_x86_64)", or "".
func amiTypeFor(b boot) string {
	form := map[snapshot.OS]string{snapshot.AL2: "AL2_%s", snapshot.AL2023: "AL2023_%s_STANDARD", snapshot.Bottlerocket: "BOTTLEROCKET_%s"}[b.OS]
	processor := map[string]string{"x86_64": "x86_64", "arm64": "ARM_64"}[b.image.Architecture]
	if form == "" || processor == "" || b.formatUnknown() {
		return ""
	}
	return " (" + fmt.Sprintf(form, processor) + ")"
}
