package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// A symptom is an error, with or without a cause. A cause opens with it, and these checks report it when none was found.

func symptomChecks() []*Check {
	return []*Check{{
		Code: joinFailureUnexplained,
		Doc: "Nodes do not join, and no check found why: a group or its update has failed, instances or NodeClaims are late, " +
			"launches keep failing, or instances keep being replaced. The finding says how many, since when, at which stage they stop, " +
			"and what was not checked. It names a suspect if it has one: something that could not be read or traced, " +
			"or a difference from the nodes that do join. A few stragglers among nodes that join are a warning.",
		Quiet:  "An error that names the group explains it. The instances had joined, were stopped, scaled in or interrupted, or are no nodes.",
		Remedy: "Start with the suspect, if the finding names one. Otherwise read the log of the stage at which the nodes stop, which the fix names.",
		Needs:  []snapshot.Part{snapshot.GroupsPart},
		Uses:   append(progress.Parts(), snapshot.ActivitiesPart, snapshot.CniPart),
		Last:   true,
		Run:    checkJoinFailures,
	}, {
		Code: nodesNotReady,
		Doc: "Most of a group's nodes turned NotReady together, and no check found why. Nodes that fail at the same moment " +
			"have lost something that they share: the path to the cluster, their access, or the CNI.",
		Quiet:  "An error that names the group explains it. Only a few nodes are NotReady, or they are new or on their way out.",
		Remedy: "Look for what changed at that time, and read a node's conditions and kubelet's journal.",
		Needs:  []snapshot.Part{snapshot.GroupsPart},
		Uses:   []snapshot.Part{snapshot.KubeNodesPart, snapshot.AuditLogPart},
		Last:   true,
		Run:    checkNodesNotReady,
	}}
}

func isSymptom(code finding.Code) bool {
	return code == joinFailureUnexplained || code == nodesNotReady
}

func checkJoinFailures(p *Pass) {
	for _, g := range p.LiveGroups() {
		seen := p.progressOf(g.Name)
		switch symptom := seen.Symptom; {
		case p.explained(g):
		case symptom != nil && symptom.Kind == progress.NotReady:
		case symptom != nil:
			p.reportSymptom(g, *symptom)
		case p.cannotLaunch(g):
			p.reportSymptom(g, progress.Symptom{Summary: g.Name + " cannot launch instances", StopsAt: progress.Running})
		case g.Status == snapshot.Degraded && !p.warnedOf(g, launchTemplateInvalid, capacityOrQuotaExceeded, nodegroupUnhealthy):
			p.reportSymptom(g, progress.Symptom{Summary: "node group " + g.Name + " is degraded"}).Is(harmless)
		case seen.Verdict == progress.Unseen && len(g.Instances) > 0:
			p.Lacks("whether the instances of " + g.Name + " have joined")
		}
	}
}

func checkNodesNotReady(p *Pass) {
	for _, g := range p.LiveGroups() {
		symptom := p.progressOf(g.Name).Symptom
		switch {
		case symptom != nil && symptom.Kind == progress.NotReady && !p.explained(g):
			p.reportSymptom(g, *symptom)
		case len(g.Instances) > 0 && !p.Has(snapshot.KubeNodesPart):
			p.Lacks(partInWords(snapshot.KubeNodesPart))
		}
	}
}

func (p *Pass) cannotLaunch(g snapshot.Group) bool {
	failures, _ := p.failedActivities(g)
	unnamed := slices.ContainsFunc(failures, func(f launchFailure) bool { return f.kind() == otherFailure })
	// A new group's first launch often fails once, on an instance profile that EC2 does not know yet.
	return unnamed && p.shortOfInstances(g) && p.Now.Sub(g.CreatedAt) > timing.ShortLife
}

// explained reports whether another check has found an error that names a group. Only a Last check may ask.
func (p *Pass) explained(g snapshot.Group) bool {
	return slices.ContainsFunc(p.drafts, func(d *Draft) bool {
		names := d.finding.Severity == finding.Error && slices.Contains(d.finding.Affects, g.Name)
		return names && d.check != p.check && p.canExplain(d, g.Name)
	})
}

func (p *Pass) warnedOf(g snapshot.Group, codes ...finding.Code) bool {
	return slices.ContainsFunc(p.Found(), func(f finding.Finding) bool {
		return slices.Contains(codes, f.Code) && slices.Contains(f.Affects, g.Name)
	})
}

func (p *Pass) reportSymptom(g snapshot.Group, symptom progress.Symptom) *Draft {
	leads, others := p.leadsFor(g)
	summary, fix := symptom.Summary+", and no check explains it", p.nextStep(g, symptom)
	contrasts := p.contrasts(g, symptom)
	switch {
	case len(leads) > 0:
		summary = symptom.Summary + "; suspect: " + leads[0].Summary
		fix = fix.After(startWith(leads[0]))
	case len(contrasts) > 0:
		summary = symptom.Summary + "; suspect: " + contrasts[0].summary
		fix = fix.After(contrasts[0].advice)
		contrasts = contrasts[1:]
	}
	draft := p.Raise(groupResource(g), summary).Affects(g.Name).Saw(symptom.Evidence...)
	if symptom.Stragglers {
		draft.Is(harmless)
	}
	if symptom.StopsAt != "" && symptom.Kind != progress.NotReady {
		draft.Saw("they stop before the stage " + strconv.Quote(string(symptom.StopsAt)))
	}
	failures := p.launchFailures(g)
	for _, failure := range failures[:min(len(failures), instancesShown)] {
		if !slices.ContainsFunc(symptom.Evidence, func(line string) bool { return strings.Contains(line, failure.text) }) {
			draft.Saw(failure.String())
		}
	}
	for _, lead := range leads {
		draft.Saw(fmt.Sprintf("a suspect: %s (%s)", lead.Summary, lead.Code))
	}
	for _, lead := range contrasts {
		draft.Saw("a suspect: " + lead.summary)
	}
	for _, other := range others {
		draft.Saw(fmt.Sprintf("also found: %s (%s)", other.Summary, other.Code))
	}
	return draft.Saw(p.coverage(g)).Fix(fix)
}

func startWith(lead finding.Finding) string {
	return "start with the " + string(lead.Code) + " finding on " + lead.Resource
}

// Leads reports whether a finding's fix is to start with another finding.
func Leads(from, to finding.Finding) bool {
	first, _ := from.Fix.First()
	return first == startWith(to)
}

// leadsFor sorts what was found of a group, short of an error. A lead fits the symptom, and cannot be shown to cause it.
func (p *Pass) leadsFor(g snapshot.Group) (leads, others []finding.Finding) {
	for _, d := range p.drafts {
		f := d.finding
		open := f.Severity == finding.Warning || f.Severity == finding.Unknown
		switch {
		case !open || !slices.Contains(f.Affects, g.Name):
		case (d.kind == opaque || d.kind == outranked) && p.standingOf(d, g.Name) == failing:
			leads = append(leads, f)
		default:
			others = append(others, f)
		}
	}
	return leads, others
}

// nextStep is what to try for the stage at which nodes stop.
func (p *Pass) nextStep(g snapshot.Group, symptom progress.Symptom) finding.Fix {
	const journals = "`journalctl -u kubelet -u nodeadm-config -u nodeadm-run` and /var/log/cloud-init-output.log"
	const readJournals = "save " + journals + " from an instance, and give them to `nodemedic diagnose --node-log`"
	switch {
	case symptom.Kind == progress.NotReady:
		fix := finding.Advise("look for what changed then in the nodes' path to the cluster, their access and the CNI; " + readJournals)
		return p.kubectl(p.addConsole(fix, g, symptom), "describe", "nodes")
	case symptom.StopsAt == progress.Running:
		return p.addLaunches(finding.Advise("read why the launches fail"), g)
	case symptom.StopsAt == progress.Booted:
		return p.addConsole(finding.Advise("read an instance's console; if it shows nothing, "+readJournals), g, symptom)
	case symptom.StopsAt == progress.Authenticated && !p.isRefused(g):
		advice := "they have booted, so see whether they can reach the cluster's endpoint; " + readJournals
		return p.addConsole(finding.Advise(advice), g, symptom)
	case symptom.StopsAt == progress.Authenticated:
		return p.addLog(finding.Advise("see which role the authenticator refuses, and compare it with the access entries and aws-auth"))
	case symptom.StopsAt == progress.Ready:
		fix := finding.Advise("the nodes register, so read their conditions and the log of the CNI's pod on one of them")
		return p.kubectl(fix, "get", "pods", "--namespace", "kube-system", "--output", "wide")
	}
	fix := finding.Advise("check that the instances finish booting and reach the authenticator; then " + readJournals)
	return p.addLog(p.addConsole(fix, g, symptom))
}

func (p *Pass) addConsole(fix finding.Fix, g snapshot.Group, symptom progress.Symptom) finding.Fix {
	for _, instance := range slices.Backward(slices.Concat(g.Ended, g.Instances)) {
		if len(symptom.Instances) == 0 || slices.Contains(symptom.Instances, instance.ID) {
			return fix.Run(p.readConsole(instance)...)
		}
	}
	return p.addLaunches(fix, g)
}

func (p *Pass) addLaunches(fix finding.Fix, g snapshot.Group) finding.Fix {
	if g.Kind == snapshot.Karpenter || g.Kind == snapshot.AutoMode {
		return p.kubectl(fix, "describe", "nodeclaims")
	}
	for _, name := range g.ScalingGroups {
		fix = fix.Run(p.aws("autoscaling", "describe-scaling-activities", "--auto-scaling-group-name", name, "--max-items", "10")...)
	}
	return fix
}

// addLog adds the command that reads the authenticator's log, or the one that switches it on.
func (p *Pass) addLog(fix finding.Fix) finding.Fix {
	if p.Cluster.AuthenticatorLogs {
		return fix.Run(p.aws("logs", "tail", "/aws/eks/"+p.Name+"/cluster", "--log-stream-name-prefix", "authenticator", "--since", "1h")...)
	}
	const switchOn = `{"clusterLogging":[{"types":["authenticator"],"enabled":true}]}`
	return fix.Run(p.aws("eks", "update-cluster-config", "--name", p.Name, "--logging", switchOn)...)
}

// openWithSymptom has an error on a failing group say first what is seen of it.
func (p *Pass) openWithSymptom(d *Draft, f *finding.Finding) {
	// A partial look has counted only a sample of the instances.
	if f.Severity != finding.Error || isSymptom(f.Code) || p.Partial {
		return
	}
	var symptoms []*progress.Symptom
	for _, group := range f.Affects {
		if symptom := p.symptomOf(group); symptom != nil && p.canExplain(d, group) {
			symptoms = append(symptoms, symptom)
		}
	}
	if len(symptoms) == 0 {
		return
	}
	f.Summary = symptoms[0].Summary + ": " + f.Summary
	evidence := slices.Concat(f.Evidence, symptoms[0].Evidence)
	for _, symptom := range symptoms[1:] {
		evidence = append(evidence, symptom.Summary)
	}
	f.Evidence = distinctOf(evidence, func(line string) string { return line })
}
