package diagnose

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func webhookCheck() *Check {
	return &Check{
		Code: admissionWebhookBlocks,
		Doc: "A fail-closed admission webhook has no backend, so the API server refuses the CNI's pods, or new nodes themselves. When the backend " +
			"needs a Ready node to run on, the cluster stays stuck. It is a warning when match conditions may exempt them. " +
			"A webhook that does have a backend is named as a suspect when nodes lack their CNI pod and the webhook applies to that pod. " +
			"It needs a cluster read (readClusters).",
		Quiet:  "The webhook fails open, is served from outside the cluster, or leaves the CNI's namespace or pods out. It has a ready endpoint, and the CNI has its pods.",
		Remedy: "Bring the backend back, and leave the CNI's namespace out of the webhook. A webhook that applies to nodes must fail open until its backend runs.",
		Needs:  []snapshot.Part{snapshot.WebhooksPart, snapshot.GroupsPart},
		Uses:   []snapshot.Part{snapshot.CniPart, snapshot.KubeNodesPart},
		Run:    checkWebhooks,
	}
}

func checkWebhooks(p *Pass) {
	for _, hook := range p.Kube.Webhooks {
		// A node's labels are not known before it registers, so only a webhook without a selector surely stops it.
		if hook.NoBackend && hook.Nodes && len(hook.Objects) == 0 && len(p.LiveGroups()) > 0 {
			// A webhook's name is a DNS name, which Go and JSON quote alike.
			patch := fmt.Sprintf(`{"webhooks":[{"name":%q,"failurePolicy":"Ignore"}]}`, hook.Name)
			advice := "bring " + hook.Service + " back; if it has no node to run on, let the webhook fail open until it has, which suspends what it enforces"
			p.raiseWebhook(hook, "new nodes", progress.Registered, p.LiveGroups()).
				Fix(p.kubectl(finding.Advise(advice), "patch", hook.Resource+"/"+hook.Configuration, "--patch", patch))
		}
	}
	if len(p.cniUsers()) == 0 {
		return
	}
	for _, set := range p.Kube.Cni.DaemonSets {
		asked := slices.DeleteFunc(slices.Clone(p.Kube.Webhooks), func(hook snapshot.Webhook) bool { return !p.isAskedAbout(hook, set) })
		down := slices.DeleteFunc(slices.Clone(asked), func(hook snapshot.Webhook) bool { return !hook.NoBackend })
		for _, hook := range down {
			advice := "bring " + hook.Service + " back; if it has no node to run on, exempt " + set.Namespace + " from the webhook, which goes on enforcing elsewhere"
			p.raiseWebhook(hook, "the CNI's pods", progress.Ready, p.cniUsers()).Saw(podCount(set)).
				Fix(p.exemptNamespace(finding.Advise(advice), hook, set.Namespace))
		}
		if len(down) == 0 && len(asked) > 0 && set.LacksPods() && len(p.withoutNetwork()) > 0 {
			p.raiseKeptOut(set, "the CNI has no pod on some nodes, and an admission webhook may be refusing it")
		}
	}
}

// isAskedAbout reports whether the creation of a DaemonSet's pods goes through a webhook.
func (p *Pass) isAskedAbout(hook snapshot.Webhook, set snapshot.DaemonSet) bool {
	labels, known := p.Kube.NamespaceLabels[set.Namespace]
	return known && hook.Pods && hook.Namespaces.Matches(labels) && hook.Objects.Matches(set.PodLabels)
}

func (p *Pass) raiseWebhook(hook snapshot.Webhook, refused string, stops progress.Stage, groups []snapshot.Group) *Draft {
	draft := p.Raise(hook.Resource+"/"+hook.Configuration, "webhook "+hook.Name+" has no backend and fails closed, so "+refused+" are refused").
		Saw(hook.Name + " has the failure policy Fail, and its service " + hook.Service + " has no ready endpoint").Affects(namesOfGroups(groups)...)
	if hook.Conditional {
		draft.Is(likely).Stops(stops).Saw("it has match conditions, which were not evaluated")
	}
	return draft
}

// exemptNamespace adds the command that takes one namespace out of a webhook. A patch replaces the selector's list of
// terms, so it repeats those that are there.
func (p *Pass) exemptNamespace(fix finding.Fix, hook snapshot.Webhook, namespace string) finding.Fix {
	type term struct {
		Key      string   `json:"key"`
		Operator string   `json:"operator"`
		Values   []string `json:"values,omitempty"`
	}
	var terms []term
	for _, requirement := range hook.Namespaces {
		terms = append(terms, term(requirement))
	}
	list, _ := json.Marshal(append(terms, term{"kubernetes.io/metadata.name", "NotIn", []string{namespace}})) // strings always encode
	patch := fmt.Sprintf(`{"webhooks":[{"name":%q,"namespaceSelector":{"matchExpressions":%s}}]}`, hook.Name, list)
	return p.kubectl(fix, "patch", hook.Resource+"/"+hook.Configuration, "--patch", patch)
}
