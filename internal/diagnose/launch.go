package diagnose

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func launchChecks() []*Check {
	return slices.Concat(userDataChecks(), launchSettingChecks(), []*Check{bootFailedCheck()})
}

func userDataChecks() []*Check {
	return []*Check{userDataMissingCheck(), userDataWrongFormatCheck(), userDataWrongClusterCheck(), kubeletArgumentInvalidCheck()}
}

func launchSettingChecks() []*Check {
	return []*Check{
		amiInvalidCheck(), amiVersionSkewCheck(), imdsDisabledCheck(), launchTemplateInvalidCheck(), clusterTagMissingCheck(),
		instanceTypeUnavailableCheck(), capacityOrQuotaExceededCheck(),
	}
}

// templateChanges are the calls that change what a group launches.
func templateChanges(more ...string) []string {
	return append([]string{
		"CreateLaunchTemplate", "CreateLaunchTemplateVersion", "ModifyLaunchTemplate", "CreateLaunchConfiguration", "UpdateAutoScalingGroup",
		"UpdateNodegroupVersion",
	}, more...)
}

// raiseFor reports a fault in how a group is launched, which keeps its nodes from booting or registering.
func (p *Pass) raiseFor(g snapshot.Group, how certainty, resource, summary string) *Draft {
	return p.Raise(resource, summary).Is(how).Stops(progress.Booted, progress.Registered).
		Affects(g.Name).Involves(g.ScalingGroups...).Involves(launchResource(g))
}

func groupResource(g snapshot.Group) string { return cmp.Or(g.ARN, g.Name) }

// launchResource is what a fault in how a group is launched is reported on.
func launchResource(g snapshot.Group) string {
	if g.Template == nil || g.Template.FromInstance() { // the instance that stands for a group changes from pass to pass
		return groupResource(g)
	}
	return g.Template.Source
}

// templateName names what a group is launched from.
func templateName(g snapshot.Group) string {
	switch t := g.Template; {
	case t == nil:
		return "node group " + g.Name
	case t.FromInstance():
		return "instance " + t.Source
	case t.Key() == "":
		return "launch configuration " + t.Source
	default:
		return "launch template " + t.Source + " version " + cmp.Or(t.Version, "$Default")
	}
}

// readTemplate is a group's template if its contents are known, and else an empty one.
func readTemplate(g snapshot.Group) (snapshot.Template, bool) {
	if t := g.Template; t != nil && !t.Unread && !t.Missing {
		return *t, true
	}
	return snapshot.Template{}, false
}

// imageOf is the image that a group's template names. It is the zero value if there is none or it is unknown.
func (p *Pass) imageOf(g snapshot.Group) snapshot.Image {
	template, _ := readTemplate(g)
	return p.Images[template.ImageID]
}

// templateChange holds the fields that a new version of a launch template sets.
type templateChange struct {
	UserData        string           `json:",omitempty"`
	MetadataOptions *metadataOptions `json:",omitempty"`
}

// metadataOptions asks for tokens too, in case a new version replaces the options as a whole.
type metadataOptions struct {
	HTTPEndpoint         string `json:"HttpEndpoint"`
	HTTPTokens           string `json:"HttpTokens"`
	InstanceMetadataTags string
}

// newVersion adds the command that makes a changed version of a group's launch template, if it has one.
func (p *Pass) newVersion(fix finding.Fix, g snapshot.Group, change templateChange) finding.Fix {
	template, _ := readTemplate(g)
	if template.ID == "" {
		return fix
	}
	data, _ := json.Marshal(change) // plain strings cannot fail
	return fix.Run(p.aws("ec2", "create-launch-template-version", "--launch-template-id", template.ID,
		"--source-version", template.Version, "--launch-template-data", string(data))...)
}

// rollOut adds the command that moves a group to its template's latest version.
func (p *Pass) rollOut(fix finding.Fix, g snapshot.Group) finding.Fix {
	template, _ := readTemplate(g)
	switch {
	case template.ID == "" || g.Status == snapshot.Requested:
	case g.Kind == snapshot.Managed && g.Status == snapshot.CreateFailed:
		fix.Advice += "; a group that failed to create cannot be updated, so delete it and create it again. First make the template version for it"
	case g.Kind == snapshot.Managed && g.Status == snapshot.Creating:
		fix.Advice += "; a group that is still being created cannot be updated, so delete it and create it again. First make the template version for it"
	case g.Kind == snapshot.Managed:
		return fix.Run(p.aws("eks", "update-nodegroup-version", "--cluster-name", p.Name, "--nodegroup-name", g.Name,
			"--launch-template", "id="+template.ID+",version=$Latest")...)
	default:
		// Naming a template here would drop a mixed instances policy.
		fix.Advice += "; then have the Auto Scaling group launch the new version, and replace its instances"
	}
	return fix
}

// showTemplate adds the command that prints a group's launch template.
func (p *Pass) showTemplate(fix finding.Fix, g snapshot.Group) finding.Fix {
	if template, _ := readTemplate(g); template.ID != "" {
		return fix.Run(p.aws("ec2", "describe-launch-template-versions", "--launch-template-id", template.ID, "--versions", template.Version)...)
	}
	return fix
}

// templateBlock starts the Terraform for a group's launch template.
func templateBlock(g snapshot.Group) finding.Block {
	template, _ := readTemplate(g)
	name := cmp.Or(template.Name, g.Name)
	return finding.Resource("aws_launch_template", name).Text("name", name)
}
