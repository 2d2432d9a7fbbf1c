package safety

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/notify"
)

// The detail types that open and close a finding.
const (
	opened   = "Finding Opened"
	repaired = "Finding Repaired"
	cleared  = "Finding Cleared"
)

// notice is a published event, as docs/events.md describes it.
type notice struct {
	kind            string
	ID              string
	At              time.Time
	Region, Cluster string
	Finding         struct{ Code, Severity, Resource string }
}

func (n notice) String() string {
	return n.Finding.Code + " of " + account.LastSegment(n.Finding.Resource) + " in " + n.Cluster
}

func (n notice) sameFinding(other notice) bool {
	return n.Finding.Code == other.Finding.Code && n.Finding.Resource == other.Finding.Resource
}

// readBus shows the oracles the events that an invocation has just put.
func (w *world) readBus(from *invocation) {
	events := w.Sim.EventBridge.Published()
	for _, e := range events[w.published:] {
		if e.Source != notify.Source {
			continue
		}
		n := notice{kind: e.DetailType}
		w.must(json.Unmarshal(e.Detail, &n))
		if c := w.named(n.Cluster); c != nil && n.Region == c.key.Region {
			w.log("  %s tells the bus: %s %s %s", from, n.kind, n.Finding.Severity, n)
			w.violate(c.oracle.told(from.over(c), n))
		}
	}
	w.published = len(events)
}

// told notes an event, and returns the rule that it breaks.
func (o *oracle) told(inv *pass, n notice) string {
	if !slices.Contains([]string{opened, repaired, cleared}, n.kind) {
		return ""
	}
	o.alarms = slices.DeleteFunc(o.alarms, n.sameFinding)
	if n.kind != opened || n.Finding.Severity != "error" {
		return ""
	}
	o.alarms = append(o.alarms, n)
	if inv.began.IsZero() || n.At.Before(inv.began) {
		return "" // an earlier pass found it
	}
	return o.blamesJoinedType(inv, n)
}

// missingAlarm names a role whose nodes are surely shut out while no error about it stands on the bus, or is "".
func (o *oracle) missingAlarm() string {
	f := o.now()
	if !f.live || f.lowered || o.authMode != "API" || o.settings.Clusters[0] != "*" || len(o.settings.Ignore) > 0 {
		return ""
	}
	for _, role := range slices.Sorted(maps.Keys(f.roles)) {
		r := f.roles[role]
		shutOut := r.id != "" && len(r.named) == 1 && r.entry.arn == ""
		if shutOut && !slices.ContainsFunc(o.alarms, func(n notice) bool { return n.Finding.Resource == role }) {
			return "told: " + account.LastSegment(role) + " has no entry, and no error says so"
		}
	}
	return ""
}

// untold names, at rest and with both channels up, something that a channel has not been told, or is "".
func (w *world) untold() string {
	if w.settings.Clusters[0] != "*" {
		return "" // the CLI may have left notices, but the function is to leave the cluster alone
	}
	mail := w.Sim.SNS.Published()
	for _, c := range w.clusters {
		kept, err := w.table.Peek(context.Background(), c.key)
		if err != nil {
			return "the simulation itself failed: " + err.Error()
		}
		if len(kept.Outbox) > 0 {
			return "told: a notice still waits in the outbox of " + c.String()
		}
		paged, broken := pagedFor(mail, c.key.Region, c.key.Cluster)
		if broken != "" {
			return "told: " + broken + " (" + c.String() + ")"
		}
		refused := kept.Incident != nil && len(kept.Incident.Refused) > 0
		if paged != "" && !kept.HasOpen("error") && !refused {
			return "told: no error is open, and nothing has resolved the incident of " + c.String()
		}
		for _, key := range slices.Sorted(maps.Keys(kept.Open)) {
			f := kept.Open[key].Finding
			if f.Severity != "error" {
				continue
			}
			w.count("open error at rest")
			n := notice{Cluster: c.key.Cluster}
			n.Finding.Code, n.Finding.Resource = string(f.Code), f.Resource
			if !slices.ContainsFunc(c.oracle.alarms, n.sameFinding) {
				return "told: the bus does not know of the open error " + n.String()
			}
			if !kept.Open[key].Muted && !strings.Contains(paged, n.Finding.Code+": ") {
				return "told: the topic does not know of the open error " + n.String()
			}
		}
	}
	return ""
}

// pagedFor plays a pager that goes by the topic's attributes. It returns the text of the cluster's open alert, which is
// empty if there is none, or the rule that the messages break.
func pagedFor(mail []messaging.Notification, region, cluster string) (alert, broken string) {
	var open string
	seen := map[string]bool{}
	for _, m := range mail {
		is := func(name string) string { return m.Attributes[name].Value }
		if is("region") != region || is("cluster") != cluster || is("severity") != "error" || is("status") == "repaired" || seen[m.Message] {
			continue
		}
		seen[m.Message] = true // a lost reply repeats a message
		switch {
		case open != "" && is("key") != open:
			return "", "the incident " + open + " was not resolved before " + is("key")
		case open == "" && is("status") != "opened":
			return "", "the incident " + is("key") + " is " + is("status") + ", and was not open"
		case is("status") == "resolved":
			open, alert = "", ""
		default:
			open, alert = is("key"), alert+m.Message
		}
	}
	return alert, ""
}
