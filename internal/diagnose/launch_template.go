package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// The values of a metadata option.
const metadataOn, metadataOff = "enabled", "disabled"

func imdsDisabledCheck() *Check {
	return &Check{
		Code:    imdsDisabled,
		Doc:     "The instance metadata endpoint is off, in the launch template or by the account's default. A node reads its user data and its role's credentials from it.",
		Quiet:   "Only the hop limit is 1, or tokens are required. The template turns on what the account's default turns off.",
		Remedy:  "Turn the endpoint on for the nodes alone, not in the account's default. To keep pods away from it, require tokens and leave the hop limit at 1.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    []snapshot.Part{snapshot.TemplatesPart, snapshot.MetadataDefaultsPart},
		Changes: templateChanges("ModifyInstanceMetadataDefaults", "ModifyInstanceMetadataOptions"),
		Run: func(p *Pass) {
			for _, g := range p.LiveGroups() {
				p.checkMetadataEndpoint(g)
			}
		},
	}
}

func (p *Pass) checkMetadataEndpoint(g snapshot.Group) {
	template, read := readTemplate(g)
	off := slices.DeleteFunc(slices.Clone(g.Instances), func(i snapshot.Instance) bool { return !i.MetadataDisabled })
	unread := !read && g.Template != nil
	switch {
	case template.MetadataEndpoint == metadataOff && g.WillLaunch():
		p.raiseFor(g, certain, launchResource(g), templateName(g)+" turns the instance metadata endpoint off").Saw("HttpEndpoint is disabled").
			Fix(p.setMetadata("turn the endpoint on", g, cmp.Or(template.MetadataTags, metadataOff)))
	case template.MetadataEndpoint == "" && p.Launch.MetadataEndpoint == metadataOff && g.WillLaunch() && !unread:
		// What EKS puts in the template that it launches is not documented.
		how := certain
		if g.Kind == snapshot.Managed && len(off) == 0 {
			how = excusable
		}
		p.raiseFor(g, how, "instance metadata defaults", "the account's default turns the instance metadata endpoint off in "+p.Region).
			Saw(templateName(g) + " does not turn it on").
			Fix(p.setMetadata("leave the default, which protects every other instance, and turn the endpoint on in a launch template for this group",
				g, cmp.Or(template.MetadataTags, metadataOff)))
	case len(off) > 0:
		draft := p.raiseFor(g, certain, groupResource(g), "instances of "+g.Name+" have the instance metadata endpoint off")
		advice := "turn the endpoint on, here and in whatever launches the instances"
		if g.Kind == snapshot.Karpenter {
			advice = "turn the endpoint on, here and in " + metadataSetting.nodeClass + " of " + className(g)
		}
		for _, instance := range off[:min(len(off), instancesShown)] {
			draft.Saw(instance.ID + " has HttpEndpoint disabled").Involves(instance.ID).
				Fix(finding.Advise(advice).Run(p.aws("ec2", "modify-instance-metadata-options", "--instance-id", instance.ID,
					"--http-endpoint", metadataOn, "--http-tokens", "required")...))
		}
	}
}

// instancesShown bounds the instances that one finding lists.
const instancesShown = 5

// setMetadata is the fix that gives a group's template a working metadata endpoint, with or without tags.
func (p *Pass) setMetadata(advice string, g snapshot.Group, tags string) finding.Fix {
	fix := p.newVersion(finding.Advise(advice), g, templateChange{MetadataOptions: &metadataOptions{metadataOn, "required", tags}})
	if fix.CLI == "" {
		return fix
	}
	fix.Advice += ", and set the hop limit again if pods need the endpoint"
	fix = p.rollOut(fix, g).Declare(templateBlock(g).With(finding.Nested("metadata_options").
		Text("http_endpoint", metadataOn).Text("http_tokens", "required").Text("instance_metadata_tags", tags)))
	return p.inMakersWords(fix, g, metadataSetting)
}

func launchTemplateInvalidCheck() *Check {
	return &Check{
		Code: launchTemplateInvalid,
		Doc: "The group cannot launch from its template: the template or the Auto Scaling group is gone, it sets what managed groups " +
			"forbid (an instance profile, a subnet, Spot, shutdown or hibernation), or tags are served as instance metadata and a key holds a slash or a space.",
		Quiet:   "The group is being deleted. The template serves a self-managed group, which may set all of these. Karpenter has cleaned up its own template.",
		Remedy:  "Make a version of the template without the setting. A managed group whose template or Auto Scaling group is gone must be created again.",
		Needs:   []snapshot.Part{snapshot.GroupsPart},
		Uses:    []snapshot.Part{snapshot.TemplatesPart, snapshot.MetadataDefaultsPart, snapshot.ActivitiesPart, snapshot.NodeClaimsPart},
		Changes: templateChanges("DeleteLaunchTemplate", "DeleteLaunchTemplateVersions", "DeleteAutoScalingGroup", "ModifyInstanceMetadataDefaults"),
		Run: func(p *Pass) {
			for _, g := range p.LiveGroups() {
				if g.WillLaunch() {
					p.checkLauncherExists(g)
					p.checkForbiddenSettings(g)
					p.checkMetadataTags(g)
				}
			}
			p.reportLaunchFailures(badTemplate, p.adviseLaunch(launchSetting{}))
		},
	}
}

func (p *Pass) checkLauncherExists(g snapshot.Group) {
	recreate := finding.Advise("create a new node group, and delete this one once its pods have moved")
	if g.Template != nil && g.Template.Missing {
		fix := recreate
		if g.Kind != snapshot.Managed || g.Status == snapshot.Requested {
			fix = finding.Advise("name a launch template and a version that exist")
		}
		if id := g.Template.ID; id != "" {
			fix = fix.Run(p.aws("ec2", "describe-launch-template-versions", "--launch-template-id", id, "--query", "LaunchTemplateVersions[].VersionNumber")...)
		}
		p.raiseFor(g, certain, launchResource(g), templateName(g)+" does not exist").Saw(g.Name + " names it").Fix(fix)
	}
	for _, scaling := range p.ScalingGroups {
		// One that was made a moment ago may not be listed yet.
		if scaling.Missing && slices.Contains(g.ScalingGroups, scaling.Name) && g.Status != snapshot.Creating {
			p.raiseFor(g, certain, scaling.Name, "the Auto Scaling group of node group "+g.Name+" is gone").Saw("EKS names " + scaling.Name).Fix(recreate)
		}
	}
}

func (p *Pass) checkForbiddenSettings(g snapshot.Group) {
	template, read := readTemplate(g)
	at := slices.IndexFunc(p.Nodegroups, func(n snapshot.Nodegroup) bool { return n.Name == g.Name })
	if !read || g.Kind != snapshot.Managed || at < 0 {
		return
	}
	nodegroup := p.Nodegroups[at]
	for _, setting := range []struct {
		set           bool
		what, instead string
	}{
		{template.Profile != "", "an instance profile", "EKS makes the profile from the group's node role"},
		{len(template.Subnets) > 0, "a subnet", "subnets belong to the node group"},
		{template.Spot, "Spot market options", "the node group's capacity type asks for Spot"},
		{template.ShutdownBehavior != "", "a shutdown behaviour", "EKS controls the instances' life"},
		{template.Hibernation, "hibernation", "EKS controls the instances' life"},
		{template.InstanceType != "" && len(nodegroup.InstanceTypes) > 0 && g.Status == snapshot.Requested, "an instance type beside the group's own", "only one of them may name instance types"},
	} {
		if setting.set {
			p.raiseFor(g, certain, launchResource(g), fmt.Sprintf("%s sets %s, which a managed node group forbids", templateName(g), setting.what)).
				Saw("it sets " + setting.what + ": " + setting.instead).
				Fix(p.showTemplate(finding.Advise("make a version of the template without it; a version made from this one would inherit it"), g))
		}
	}
}

func (p *Pass) checkMetadataTags(g snapshot.Group) {
	template, read := readTemplate(g)
	byDefault := template.MetadataTags == ""
	unread := !read && g.Template != nil
	if unread || cmp.Or(template.MetadataTags, p.Launch.MetadataTags) != metadataOn {
		return
	}
	refused, how := slices.DeleteFunc(slices.Clone(template.InstanceTagKeys), fitsMetadata), certain
	getsClusterTag := g.Kind == snapshot.Managed || p.tagsInstances(g)
	if len(refused) == 0 && getsClusterTag {
		// Running nodes disprove this, unless the default has changed since they were launched.
		refused, how = []string{p.clusterTag()}, disprovable
		if byDefault {
			how = excusable
		}
	}
	if len(refused) == 0 {
		return
	}
	source, fix := templateName(g), p.setMetadata("stop serving tags as instance metadata", g, metadataOff)
	if byDefault {
		source = "the account's default"
		fix = p.setMetadata("leave the default, on which other instances may rely, and stop serving tags as metadata in a launch template for this group", g, metadataOff)
	}
	p.raiseFor(g, how, launchResource(g), fmt.Sprintf("%s serves tags as instance metadata, which refuses the tag key %s", source, refused[0])).
		Saw("InstanceMetadataTags is enabled, and the instances get the tags "+strings.Join(refused, ", "), "such a key may hold only letters, digits and + - = . , _ : @").Fix(fix)
}

func fitsMetadata(key string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789+-=.,_:@"
	return strings.Trim(strings.ToLower(key), allowed) == "" && key != "." && key != ".." && key != "_index"
}

func (p *Pass) clusterTag() string { return "kubernetes.io/cluster/" + p.Name }

// tagsInstances reports whether a group's Auto Scaling group or template gives its instances the cluster's tag.
func (p *Pass) tagsInstances(g snapshot.Group) bool {
	template, _ := readTemplate(g)
	return slices.Contains(template.InstanceTagKeys, p.clusterTag()) || slices.ContainsFunc(p.ScalingGroups, func(s snapshot.ScalingGroup) bool {
		return s.HasClusterTag && slices.Contains(g.ScalingGroups, s.Name)
	})
}

func clusterTagMissingCheck() *Check {
	return &Check{
		Code:     clusterTagMissing,
		Severity: finding.Warning,
		Doc:      "Self-managed nodes lack the tag kubernetes.io/cluster/NAME, by which the AWS cloud provider knows its cluster's instances.",
		Quiet:    "The nodes are seen to join.",
		Remedy:   "Tag the Auto Scaling group, with the tag passed on at launch.",
		Needs:    []snapshot.Part{snapshot.GroupsPart},
		Uses:     []snapshot.Part{snapshot.TemplatesPart},
		Changes:  []string{"DeleteTags", "CreateOrUpdateTags"},
		Run: func(p *Pass) {
			for _, g := range p.LiveGroups() {
				untagged := slices.DeleteFunc(slices.Clone(g.Instances), func(i snapshot.Instance) bool { return i.HasClusterTag })
				_, read := readTemplate(g)
				willLack := len(g.Instances) == 0 && len(g.ScalingGroups) > 0 && read && !p.tagsInstances(g)
				lacksTag := len(untagged) > 0 || willLack
				if g.Kind == snapshot.SelfManaged && lacksTag {
					p.reportMissingTag(g, untagged[:min(len(untagged), instancesShown)])
				}
			}
		},
	}
}

func (p *Pass) reportMissingTag(g snapshot.Group, untagged []snapshot.Instance) {
	draft := p.raiseFor(g, guess, groupResource(g), "the instances of "+g.Name+" lack the tag "+p.clusterTag()).Stops(progress.Registered)
	fix := finding.Advise("tag the instances, and what launches them")
	if !p.tagsInstances(g) {
		for _, name := range g.ScalingGroups {
			draft.Saw("Auto Scaling group " + name + " does not pass it on")
			tag := fmt.Sprintf(`[{"ResourceId":%q,"ResourceType":"auto-scaling-group","Key":%q,"Value":"owned","PropagateAtLaunch":true}]`, name, p.clusterTag())
			fix = fix.Run(p.aws("autoscaling", "create-or-update-tags", "--tags", tag)...).
				Declare(finding.Resource("aws_autoscaling_group_tag", name).Text("autoscaling_group_name", name).
					With(finding.Nested("tag").Text("key", p.clusterTag()).Text("value", "owned").Bool("propagate_at_launch", true)))
		}
	}
	for _, instance := range untagged {
		draft.Saw(instance.ID + " does not have it")
		fix = fix.Run(p.aws("ec2", "create-tags", "--resources", instance.ID, "--tags", "Key="+p.clusterTag()+",Value=owned")...)
	}
	draft.Fix(fix)
}
