package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// launchFailure is AWS's own word on why an instance was not launched, or did not last.
type launchFailure struct {
	// source says where it was read, and text holds the error's code and message.
	source, text string
	// at is zero for a health issue.
	at time.Time
}

func (f launchFailure) String() string { return f.source + ": " + f.text }

func (f launchFailure) says(phrases ...string) bool {
	text := strings.ToLower(f.text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, strings.ToLower(phrase)) })
}

// failedActivities lists a group's failed launches that no later one has outlived, and tells whether one was outlived.
func (p *Pass) failedActivities(g snapshot.Group) (failures []launchFailure, outlived bool) {
	for _, name := range g.ScalingGroups {
		activities := p.Launch.Activities[name]
		succeeded := slices.IndexFunc(activities, func(a snapshot.Activity) bool { return !a.Failed() })
		for _, activity := range activities {
			// Auto Scaling keeps trying while it wants an instance, and keeps its activities for six weeks.
			givenUp := p.Now.Sub(activity.At) > time.Hour && !p.shortOfInstances(g) && p.symptomOf(g.Name) == nil
			succeededSince := succeeded >= 0 && activities[succeeded].At.After(activity.At)
			switch {
			case !activity.Failed():
			case givenUp || succeededSince:
				outlived = true
			default:
				failures = append(failures, launchFailure{"a launch by Auto Scaling group " + name, activity.Message, activity.At})
			}
		}
	}
	return failures, outlived
}

func (p *Pass) shortOfInstances(g snapshot.Group) bool {
	return p.Has(snapshot.InstancesPart) && len(g.Instances) < g.Desired
}

// launchFailures gathers what still stands of a group's failed launches, health issues and lost instances.
func (p *Pass) launchFailures(g snapshot.Group) []launchFailure {
	failures, outlived := p.failedActivities(g)
	recovered := outlived && len(failures) == 0
	for _, issue := range g.Issues {
		failure := launchFailure{source: "EKS's health issue", text: issue.Code + ": " + issue.Message}
		passing := slices.Contains([]failureKind{overQuota, accountHeld, noCapacity, typeNotOffered}, failure.kind())
		if !recovered || !passing {
			failures = append(failures, failure)
		}
	}
	for _, hint := range p.Refused {
		named := hint.Nodegroup == g.Name && g.Kind == snapshot.Managed
		own := named || slices.Contains(g.ScalingGroups, hint.ScalingGroup)
		createdSince := hint.Name == event.CreateNodegroup && g.Status != snapshot.Requested
		if own && !createdSince && !p.launchedSince(g, hint.Time) {
			failures = append(failures, refusal(hint))
		}
	}
	for _, instance := range p.progressOf(g.Name).ShortLived {
		if instance.StateReason != "" && !p.launchedSince(g, instance.LaunchedAt) {
			failures = append(failures, launchFailure{instance.ID + " ended", instance.StateReason, instance.LaunchedAt})
		}
	}
	failures = append(failures, p.failedClaims(g)...)
	// Of a failure that repeats, the first tells how long it has lasted.
	slices.SortStableFunc(failures, func(a, b launchFailure) int { return a.at.Compare(b.at) })
	return withoutRepeats(failures, func(a, b launchFailure) bool { return a.text == b.text })
}

// failedClaims lists what the NodeClaims of a Karpenter group say of their launches, where that names a cause.
func (p *Pass) failedClaims(g snapshot.Group) []launchFailure {
	var failures []launchFailure
	for _, claim := range p.Kube.NodeClaims {
		if claim.Kind != snapshot.Karpenter || claim.InstanceID != "" || claim.NodeClass == "" || claim.NodeClass != karpenterClass(g) {
			continue
		}
		for _, condition := range claim.Conditions {
			failure := launchFailure{"NodeClaim " + claim.Name, condition.Reason + ": " + condition.Message, claim.CreatedAt}
			if condition.Type == "Launched" && failure.kind() != otherFailure && !p.launchedSince(g, claim.CreatedAt) {
				failures = append(failures, failure)
			}
		}
	}
	return failures
}

func refusal(hint event.Hint) launchFailure {
	return launchFailure{hint.Name, strings.TrimSuffix(hint.Failure.Code+": "+hint.Failure.Message, ": "), cmp.Or(hint.FirstRefused, hint.Time)}
}

// launchedSince reports whether a group has launched an instance that lives. A time that is not known is never outlived.
func (p *Pass) launchedSince(g snapshot.Group, at time.Time) bool {
	return !at.IsZero() && slices.ContainsFunc(g.Instances, func(i snapshot.Instance) bool { return i.LaunchedAt.After(at) })
}

// failuresShown bounds the failures that one finding quotes for one group.
const failuresShown = 3

// reportLaunchFailures raises the failures of one kind for the groups of which the check has found nothing better.
func (p *Pass) reportLaunchFailures(kind failureKind, fix failureFix) {
	for _, g := range p.LiveGroups() {
		failures := slices.DeleteFunc(p.launchFailures(g), func(f launchFailure) bool { return f.kind() != kind })
		earlier := slices.IndexFunc(p.drafts, func(d *Draft) bool { return d.check == p.check && slices.Contains(d.groups, g.Name) })
		for _, failure := range failures[:min(len(failures), failuresShown)] {
			how := p.weighFailure(g, failure)
			if earlier >= 0 {
				p.drafts[earlier].Is(min(how, p.drafts[earlier].kind)).Saw(failure.String())
				continue
			}
			why := failure.cause().why
			summary := g.Name + " cannot launch instances: " + why
			if how != certain {
				summary = "a launch by " + g.Name + " failed: " + why
			}
			if failure.isDrift() {
				summary = "the Auto Scaling group of " + g.Name + " was changed outside EKS"
			}
			p.raiseFor(g, how, groupResource(g), summary).Stops(progress.Running).Saw(failure.String()).Fix(fix(g, failure))
		}
	}

	// Karpenter and Auto Mode launch by themselves, and their calls name no group.
	pools := slices.DeleteFunc(p.LiveGroups(), func(g snapshot.Group) bool {
		return g.Kind == snapshot.Managed || len(g.ScalingGroups) > 0 || g.Status == snapshot.Requested
	})
	for _, hint := range p.Refused {
		byEC2 := hint.Name == event.RunInstances || hint.Name == event.CreateFleet
		direct := byEC2 && hint.Nodegroup == "" && !strings.Contains(strings.ToLower(hint.Caller), "autoscaling")
		failure := refusal(hint)
		if !direct || failure.kind() != kind || slices.ContainsFunc(pools, func(g snapshot.Group) bool { return p.launchedSince(g, hint.Time) }) {
			continue
		}
		how := certain
		switch {
		case !p.Has(snapshot.InstancesPart): // a later launch may have succeeded
			how = unanswered
		case p.mayPass(failure):
			how = likely
		}
		p.Raise(p.Name, "a launch for the cluster failed: "+failure.cause().why).Is(how).Stops(progress.Running).
			Affects(namesOfGroups(pools)...).Saw(failure.String()).Fix(fix(snapshot.Group{}, failure))
	}
}

// weighFailure tells a group that goes without the instances that it wants from one that has missed a launch.
func (p *Pass) weighFailure(g snapshot.Group, failure launchFailure) certainty {
	scarce := failure.kind() == noCapacity || failure.kind() == overQuota
	atFullSize := len(g.ScalingGroups) > 0 && !p.shortOfInstances(g)
	if failure.isDrift() || p.mayPass(failure) || (scarce && atFullSize) {
		return likely
	}
	return certain
}

// mayPass reports whether a lack of capacity is so new that the next try may well succeed.
func (p *Pass) mayPass(failure launchFailure) bool {
	return failure.kind() == noCapacity && p.Now.Sub(failure.at) < timing.CallerRetryDelay
}

// isDrift reports whether EKS only objects to a change that was made without it. Launches go on.
func (f launchFailure) isDrift() bool { return f.says("Ec2LaunchTemplateVersionMismatch") }
