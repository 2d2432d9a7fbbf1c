package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Check is one row of the catalogue: a code, its documentation, and the test that raises it.
type Check struct {
	Code finding.Code
	// Severity is the one that the catalogue lists it under. Empty means error. That of a finding is set in severity.go.
	Severity finding.Severity
	// Doc says what is wrong and why it stops nodes, Quiet when the check says nothing, and Remedy what to do.
	Doc, Quiet, Remedy string

	// Needs are the parts without which the check is not run. Uses are those that it reads and can do without.
	// A failed read of either makes its silence unknown. Every check needs the cluster itself, and none lists it.
	Needs, Uses []snapshot.Part
	// Moot, if set, tells a cluster in which the check has nothing to judge, whatever was read.
	Moot func(*snapshot.Snapshot) bool
	// HiddenBy are its causes. An error of theirs hides a finding on the same resource, and takes the groups that
	// it affects out of a finding; a finding left with no group is hidden.
	HiddenBy []finding.Code
	// Last has the check run after all others, so that it can ask what they found.
	Last bool
	// Changes are the CloudTrail event names that can bring the fault about.
	Changes []string

	Run func(*Pass)
}

// Pass is what a check sees, and where it puts what it finds.
type Pass struct {
	*snapshot.Snapshot
	// NodeRoles are the roles that the nodes use or are meant to.
	NodeRoles []noderole.Role

	// allRoles also holds those that only have a node entry or are only remembered.
	allRoles []noderole.Role

	// bystanders carry the cluster's tag and are no nodes. They are not among Groups.
	bystanders []snapshot.Group
	progress   map[string]progress.Group

	check   *Check
	drafts  []*Draft
	lacked  map[finding.Code][]lack
	derived map[string]any // of the type that derive's callers agree on for the key
}

// LiveGroups are the groups of EC2 nodes that are meant to stay: neither Fargate nor on their way out.
func (p *Pass) LiveGroups() []snapshot.Group {
	return slices.DeleteFunc(slices.Clone(p.Groups), func(g snapshot.Group) bool {
		return g.Kind == snapshot.Fargate || g.Status.Leaving()
	})
}

// Found is what the checks before this one have raised. Only a Last check may ask.
func (p *Pass) Found() []finding.Finding {
	var found []finding.Finding
	for _, draft := range p.drafts {
		if draft.check != p.check && draft.finding.Severity != quiet {
			found = append(found, draft.finding)
		}
	}
	return found
}

// lack is something that a check could not see, and the groups on which that bears. None means all.
type lack struct {
	what   string
	groups []string
}

// Lacks says that the running check could not see something, such as "aws-auth", and so has not passed.
func (p *Pass) Lacks(what string, groups ...string) {
	p.lacked[p.check.Code] = append(p.lacked[p.check.Code], lack{what, groups})
}

// derive works out once what several checks share, such as the traced paths.
func derive[V any](p *Pass, key string, compute func() V) V {
	value, done := p.derived[key].(V)
	if !done {
		value = compute()
		p.derived[key] = value
	}
	return value
}

// aws starts an AWS CLI command in the cluster's region.
func (p *Pass) aws(service, command string, arguments ...string) []string {
	return append([]string{"aws", service, command, "--region", p.Region}, arguments...)
}

// Raise reports a fault on a resource, as certain unless Is says otherwise. Findings of one code on one resource merge,
// and keep the gravest severity with its summary.
func (p *Pass) Raise(resource, summary string) *Draft {
	draft := &Draft{check: p.check, kind: certain, finding: finding.Finding{Code: p.check.Code, Resource: resource, Summary: summary}}
	p.drafts = append(p.drafts, draft)
	return draft
}

// Draft is a finding that a check is still describing.
type Draft struct {
	check *Check
	// finding gets its severity, and the groups that it affects, from judge.
	finding  finding.Finding
	involved []string
	offers   []Offer

	kind              certainty
	stops             []progress.Stage
	excuse            string
	groups, witnesses []string
}

// Is says what kind of fault it is.
func (d *Draft) Is(kind certainty) *Draft {
	d.kind = kind
	return d
}

// Stops names the stages that the fault would keep nodes from reaching. With none, it may be any.
func (d *Draft) Stops(stages ...progress.Stage) *Draft {
	d.stops = stages
	return d
}

// Unless names the unseen thing that would make up for the fault, on whichever resource the check finds it.
func (d *Draft) Unless(excuse string) *Draft {
	d.excuse = excuse
	return d
}

// Affects names groups that the fault keeps out.
func (d *Draft) Affects(groups ...string) *Draft {
	d.groups = append(d.groups, groups...)
	return d
}

// JudgedBy names groups whose nodes show whether a fault of the whole cluster does harm. It affects those that fail.
func (d *Draft) JudgedBy(groups ...string) *Draft {
	d.witnesses = append(d.witnesses, groups...)
	return d
}

// Saw adds lines of evidence.
func (d *Draft) Saw(evidence ...string) *Draft {
	d.finding.Evidence = append(d.finding.Evidence, evidence...)
	return d
}

// Along adds a traced path.
func (d *Draft) Along(path finding.Path) *Draft {
	d.finding.Paths = append(d.finding.Paths, path)
	return d
}

// Fix adds what to do.
func (d *Draft) Fix(fix finding.Fix) *Draft {
	d.finding.Fix = d.finding.Fix.And(fix)
	return d
}

// Involves names resources, besides the finding's own, whose changes may have brought the fault about.
func (d *Draft) Involves(resources ...string) *Draft {
	d.involved = append(d.involved, resources...)
	return d
}

// ChangedBy names the call behind the fault, where the check already knows it.
func (d *Draft) ChangedBy(change *finding.Change) *Draft {
	d.finding.ChangedBy = change
	return d
}
