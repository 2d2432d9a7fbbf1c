package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// obstacle is why the simulator did not allow an action.
type obstacle int

const (
	notGranted obstacle = iota
	// maybeScoped is a refusal on the repositories that we can guess, of a role that may well pull from others.
	maybeScoped
	outsideBoundary
	explicitlyDenied
	needsContext
	outsideOrganization
)

// denial is the actions of one duty that meet one obstacle.
type denial struct {
	snapshot.Duty
	obstacle obstacle
	refused  []snapshot.Permission
}

// obstacles reads an answer. A boundary can stand in the way of an action that no policy grants either.
func obstacles(answer snapshot.Permission) []obstacle {
	ownDeny := answer.Decision == snapshot.ExplicitDeny && len(answer.Policies) > 0
	switch {
	case answer.Decision == snapshot.Allowed:
		return nil
	case answer.OrganizationRefuses && !ownDeny:
		return []obstacle{outsideOrganization}
	case len(answer.MissingContext) > 0:
		return []obstacle{needsContext}
	case answer.Decision == snapshot.ExplicitDeny && len(answer.Policies) == 0 && !answer.BoundaryRefuses:
		return []obstacle{outsideOrganization} // the only policies whose statements the simulator withholds
	case answer.BoundaryRefuses && answer.Unbounded == snapshot.ImplicitDeny:
		return []obstacle{notGranted, outsideBoundary}
	case answer.Decision == snapshot.ExplicitDeny && answer.Unbounded != snapshot.Allowed:
		return []obstacle{explicitlyDenied}
	case answer.BoundaryRefuses:
		return []obstacle{outsideBoundary}
	}
	return []obstacle{notGranted}
}

func (p *Pass) denialsOf(duty snapshot.Duty) []denial {
	if role, known := p.Role(duty.RoleARN); known && !role.Missing {
		duty.RoleARN = role.ARN
	}
	var denials []denial
	for _, action := range duty.Actions {
		answer, known := p.Permission(duty, action)
		if !known {
			continue
		}
		for _, o := range obstacles(answer) {
			i := slices.IndexFunc(denials, func(d denial) bool { return d.obstacle == o })
			if i < 0 {
				i, denials = len(denials), append(denials, denial{Duty: duty, obstacle: o})
			}
			denials[i].refused = append(denials[i].refused, answer)
		}
	}
	return denials
}

func (p *Pass) clusterDenials() []denial {
	return derive(p, "cluster role denials", func() []denial {
		var denials []denial
		for _, duty := range p.ClusterDuties() {
			denials = append(denials, p.denialsOf(duty)...)
		}
		return denials
	})
}

func (p *Pass) nodeDuties() []snapshot.Duty {
	groups := p.LiveGroups()
	for _, r := range p.NodeRoles {
		if len(r.Groups) == 0 && r.Voucher() != noderole.Nobody {
			groups = append(groups, snapshot.IdleGroup(r.ARN, r.Need.Type, r.Need.Policy))
		}
	}
	var duties []snapshot.Duty
	for _, g := range groups {
		if p.isMisnamed(g.RoleARN) { // what it lacks is beside the point
			continue
		}
		for _, duty := range p.NodeDuties(g) {
			if isCNIJob(duty.Job) && !p.Has(snapshot.PodIdentityPart) {
				duty.Presumed = true
			}
			duties = append(duties, duty)
		}
	}
	return duties
}

func isAssigning(job snapshot.Job) bool {
	return job == snapshot.AssignIPv4 || job == snapshot.AssignIPv6
}

func isCNIJob(job snapshot.Job) bool {
	return isAssigning(job) || job == snapshot.DiscoverSubnets || job == snapshot.TagInterfaces
}

// isSure reports whether the real call is refused too.
func (o obstacle) isSure() bool {
	return o == notGranted || o == outsideBoundary || o == explicitlyDenied
}

func (p *Pass) nodeDenials() []denial {
	return derive(p, "node role denials", func() []denial {
		var denials []denial
		for _, duty := range p.nodeDuties() {
			for _, d := range p.denialsOf(duty) {
				if p.mayPullElsewhere(d) {
					d.obstacle = maybeScoped
				}
				if !addsNothing(d, denials) {
					denials = append(denials, d)
				}
			}
		}
		return denials
	})
}

// addsNothing is true of a doubt about a doubtful duty, and of a lesser job of a CNI that cannot do its main one.
func addsNothing(d denial, earlier []denial) bool {
	if d.Doubtful && !d.obstacle.isSure() {
		return true
	}
	return isCNIJob(d.Job) && !isAssigning(d.Job) && slices.ContainsFunc(earlier, func(e denial) bool {
		return isAssigning(e.Job) && e.Group == d.Group && e.RoleARN == d.RoleARN && e.obstacle == d.obstacle
	})
}

// mayPullElsewhere recognises the shape of a policy that is scoped to repositories: a token, and neither read.
func (p *Pass) mayPullElsewhere(d denial) bool {
	if d.Job != snapshot.PullImages || d.Resources == nil || len(d.refused) < len(d.Actions) {
		return false
	}
	unlisted := d.obstacle == notGranted || d.obstacle == outsideBoundary
	if !unlisted || d.refused[0].Decision != snapshot.ImplicitDeny {
		return false
	}
	token, _ := p.Permission(d.Duty, "ecr:GetAuthorizationToken")
	if d.obstacle == outsideBoundary {
		return !token.BoundaryRefuses && !p.cniFailsOn(d.Group)
	}
	getsToken := token.Decision == snapshot.Allowed || token.Unbounded == snapshot.Allowed
	return getsToken && !p.cniFailsOn(d.Group)
}

// cniFailsOn reports whether a group's nodes joined and stayed unhealthy, as they do when the CNI's image cannot be pulled.
func (p *Pass) cniFailsOn(group string) bool {
	return slices.ContainsFunc(p.Groups, func(g snapshot.Group) bool {
		return g.Name == group && slices.ContainsFunc(g.Issues, func(i snapshot.Issue) bool { return strings.Contains(i.Message, "Unhealthy nodes") })
	})
}

// raiseDenial starts a finding on the denial's role.
func (p *Pass) raiseDenial(d denial, summary string) *Draft {
	draft := p.Raise(d.RoleARN, summary)
	switch {
	case d.Group != "":
		draft.Affects(d.Group)
	case d.Job == snapshot.VerifyNodes:
		draft.Affects(p.namesOfKind("")...)
	case slices.Contains([]snapshot.Job{snapshot.LaunchNodes, snapshot.LaunchTagged, snapshot.NetworkNodes}, d.Job):
		draft.Affects(p.namesOfKind(snapshot.AutoMode)...)
	}
	if d.Job == snapshot.ServePodIdentity {
		return draft.Stops(progress.Ready)
	}
	if !isCNIJob(d.Job) {
		return draft
	}
	draft.Stops(progress.Ready)
	const ownRole = "the CNI has a role of its own, or another CNI runs"
	switch {
	case d.Doubtful:
		draft.Is(suspected)
	case isAssigning(d.Job) && p.podsDoNotRun():
		draft.Saw("nodes have registered, and the coredns add-on still lacks replicas")
	case d.Presumed:
		draft.Is(presumed).Unless(ownRole)
	case p.CNI().RoleARN == "" && !p.Has(snapshot.CniPart): // only the cluster shows the service account's annotation
		draft.Is(excusable).Unless(ownRole)
	}
	return draft
}

// podsDoNotRun reports whether nodes that registered long ago seem to be without a network. Registering takes no CNI, so
// without a cluster read this is all that tells.
func (p *Pass) podsDoNotRun() bool {
	settled := false
	for _, g := range p.LiveGroups() {
		if g.Kind == snapshot.Managed && g.Status == snapshot.Active && len(g.Instances) > 0 { // its nodes were Ready
			return false
		}
		settled = settled || slices.ContainsFunc(g.Instances, func(i snapshot.Instance) bool {
			return i.Joined && p.Now.Sub(i.LaunchedAt) > reconcileTimeout
		})
	}
	return settled && p.Health.Addons[snapshot.DNSAddon].LacksReplicas
}

func (d denial) actions() string {
	var actions []string
	for _, answer := range d.refused {
		actions = append(actions, answer.Action)
	}
	return strings.Join(actions, ", ")
}

func (d denial) ungranted() string {
	if d.NodeClass != "" {
		return "no policy allows " + d.actions() + " with the tags of NodeClass " + d.NodeClass
	}
	return "no policy allows " + d.actions()
}

func (d denial) listed(field func(snapshot.Permission) []string) string {
	var all []string
	for _, answer := range d.refused {
		all = append(all, field(answer)...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

func permissionBlockedCheck() *Check {
	return &Check{
		Code: permissionBlocked,
		Doc: "A permissions boundary or an explicit deny blocks an action that the node role, the CNI's role or the cluster role needs. " +
			"No attached policy can override that. " +
			"The finding is unknown when the refusal depends on request context that nodemedic cannot supply, or comes from a service control policy, whose statements the simulator does not show.",
		Quiet:    "The boundary, deny or service control policy leaves the needed actions alone in the cluster's region.",
		Remedy:   "Ask the owner of the policy that the finding names to exempt this role, for these actions alone. Attaching more policies does not help.",
		Needs:    []snapshot.Part{snapshot.NodePermissionsPart},
		Uses:     slices.Concat(nodePermissionSources(), cniSources(), []snapshot.Part{snapshot.ClusterPermissionsPart}),
		HiddenBy: []finding.Code{nodeRoleGone},
		Changes:  []string{"PutRolePermissionsBoundary", "PutRolePolicy", "CreatePolicyVersion"},
		Run:      checkBlocked,
	}
}

func checkBlocked(p *Pass) {
	for _, d := range slices.Concat(p.nodeDenials(), p.clusterDenials()) {
		name, job := "role "+arn.Name(d.RoleARN), string(d.Job)
		confirm := p.aws("cloudtrail", "lookup-events", "--lookup-attributes",
			"AttributeKey=EventName,AttributeValue="+d.refused[0].Action[strings.Index(d.refused[0].Action, ":")+1:], "--max-items", "20")
		switch d.obstacle {
		case outsideBoundary, explicitlyDenied:
			p.describeBlock(p.raiseDenial(d, name+" cannot "+job+": "+d.blocker()), d)
		case needsContext:
			keys := d.listed(func(a snapshot.Permission) []string { return a.MissingContext })
			p.raiseDenial(d, name+" may be unable to "+job+": that depends on a policy's conditions").Is(opaque).
				Saw("the simulator refuses " + d.actions() + " without a value for " + keys).
				Fix(finding.Advise("compare the conditions with the real calls, which CloudTrail shows with any denial").Run(confirm...))
		case outsideOrganization:
			p.raiseDenial(d, name+" may be unable to "+job+": a service control policy refuses it in simulation").Is(opaque).
				Saw("a service control policy (SCP) refuses " + d.actions() + "; the simulator shows neither its statements nor the context that they test").
				Fix(finding.Advise("look for denied calls in CloudTrail, and if there are any, ask whoever manages the organisation").Run(confirm...))
		case notGranted, maybeScoped: // each job's own check reports these
		}
	}
}

// blocker words a boundary's refusal, or an explicit deny.
func (d denial) blocker() string {
	if d.obstacle == outsideBoundary {
		return "its permissions boundary forbids it"
	}
	return "a policy explicitly denies it"
}

// describeBlock adds the evidence and the advice for such a refusal. Someone meant the limit, and other roles may be
// under it, so there is no command.
func (p *Pass) describeBlock(draft *Draft, d denial) {
	if d.obstacle == explicitlyDenied {
		policies := cmp.Or(d.listed(func(a snapshot.Permission) []string { return a.Policies }), "one of its policies")
		advice := "ask the owner of " + policies + " to exempt this role from the Deny, for these actions alone; no Allow overrides it"
		draft.Saw("an explicit deny in " + policies + " covers " + d.actions()).Fix(p.unlessAnothers(d.RoleARN, finding.Advise(advice)))
		return
	}
	role, _ := p.Role(d.RoleARN)
	boundaryARN := cmp.Or(role.BoundaryARN, p.IAM.WorkloadRoles[snapshot.RoleKey(d.RoleARN)].BoundaryARN)
	boundary := cmp.Or(boundaryARN, "of the role")
	advice := "ask the owner of the boundary " + boundary + " to allow these actions to this role alone, since others may share it; " +
		"attaching policies does not help"
	draft.Involves(boundaryARN).Saw("the boundary " + boundary + " does not allow " + d.actions()).
		Fix(p.unlessAnothers(d.RoleARN, finding.Advise(advice)))
}
