package diagnose

import (
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func instanceProfileCheck() *Check {
	return &Check{
		Code:     instanceProfileInvalid,
		Doc:      "The instance profile that hands the nodes their role is missing or empty, or the one that EKS made holds a different role from the group's.",
		Quiet:    `RunInstances said "Invalid IAM Instance Profile name" only because the profile was seconds old, and a later launch succeeded.`,
		Remedy:   "Create the profile, or put the node role in it.",
		Needs:    []snapshot.Part{snapshot.GroupsPart, snapshot.ProfilesPart},
		Uses:     []snapshot.Part{snapshot.TemplatesPart, snapshot.NodeClassesPart},
		HiddenBy: []finding.Code{nodeRoleGone},
		Changes:  []string{"RemoveRoleFromInstanceProfile", "DeleteInstanceProfile", "AddRoleToInstanceProfile"},
		Run:      checkProfiles,
	}
}

func checkProfiles(p *Pass) {
	for _, g := range p.LiveGroups() {
		if g.Status == snapshot.Requested && slices.ContainsFunc(p.Instances, func(i snapshot.Instance) bool { return i.LaunchedAt.After(g.CreatedAt) }) {
			continue
		}
		// A managed group's template may name no profile at all: EKS adds its own.
		if t := g.Template; g.Kind != snapshot.Managed && t != nil && !t.Unread && !t.Missing {
			if t.Profile == "" && g.Kind == snapshot.SelfManaged && g.Status != snapshot.Requested {
				p.Raise(t.Source, t.Source+" has no instance profile, so its nodes have no credentials").Affects(g.Name).
					Saw(g.Name + " takes its nodes' settings from " + t.Source).Fix(finding.Advise("give it a profile that holds the node role"))
			}
			p.checkProfile(g, t.Profile, t.Source+" names it")
		}
		seen := map[string]bool{}
		for _, instance := range g.Instances {
			if !seen[instance.Profile] {
				seen[instance.Profile] = true
				p.checkProfile(g, instance.Profile, instance.ID+" runs with it")
			}
		}
		for _, issue := range g.Issues {
			if issue.Code == "IamInstanceProfileNotFound" && !slices.ContainsFunc(g.Instances, func(i snapshot.Instance) bool { return p.Profiles[i.Profile].Missing }) {
				p.Raise(g.ARN, "the instance profile that EKS made for node group "+g.Name+" is gone").Affects(g.Name).
					Saw("EKS reports " + issue.Code + ": " + issue.Message).Involves(issue.Resources...).
					Fix(finding.Advise("create the profile again under its name, with the node role in it, or replace the group"))
			}
		}
	}
	for _, class := range p.Kube.NodeClasses {
		if !class.Deleting {
			p.checkProfile(snapshot.Group{}, class.Profile, "NodeClass "+class.Name+" names it")
		}
	}
}

func (p *Pass) checkProfile(g snapshot.Group, name, evidence string) {
	profile, known := p.Profiles[name]
	if !known {
		return
	}
	// Another profile on a managed group's instance was swapped in, which is NodeRoleUnverified.
	foreign := g.Kind == snapshot.Managed && strings.HasPrefix(name, "eks-") && g.RoleARN != "" && !arn.SamePrincipal(profile.RoleARN, g.RoleARN)
	var problem string
	fix := finding.Advise("put the node role in the profile")
	switch {
	case profile.Missing:
		profile.ARN, problem = "arn:"+p.Partition+":iam::"+p.Account+":instance-profile/"+name, "does not exist"
		fix = finding.Advise("create the profile, with the node role in it").
			Run(p.aws("iam", "create-instance-profile", "--instance-profile-name", name)...)
	case profile.RoleARN == "":
		problem = "holds no role"
	case foreign:
		problem = "holds " + arn.Name(profile.RoleARN) + ", not the group's role " + arn.Name(g.RoleARN)
		fix = fix.Run(p.aws("iam", "remove-role-from-instance-profile", "--instance-profile-name", name, "--role-name", arn.Name(profile.RoleARN))...)
	default:
		return
	}
	if role := arn.Name(g.RoleARN); role != "" {
		fix = fix.Run(p.aws("iam", "add-role-to-instance-profile", "--instance-profile-name", name, "--role-name", role)...)
		if g.Kind == snapshot.SelfManaged {
			fix = fix.Declare(finding.Resource("aws_iam_instance_profile", name).Text("name", name).Text("role", role))
		}
	} else { // only the profile told which role it is
		fix = fix.Run(p.aws("iam", "add-role-to-instance-profile", "--instance-profile-name", name, "--role-name", "NODE_ROLE")...)
	}
	draft := p.Raise(profile.ARN, "instance profile "+name+" "+problem).Saw(evidence).Fix(fix)
	if g.Name != "" {
		draft.Affects(g.Name)
	}
}
