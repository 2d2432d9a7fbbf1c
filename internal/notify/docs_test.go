package notify_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
)

var update = flag.Bool("update", false, "rewrite the examples in testdata")

func readPage(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

const eventsPage = "../../docs/events.md"

// example matches the code block after a comment that names it.
func example(name string) *regexp.Regexp {
	return regexp.MustCompile("(?s)(<!-- " + name + " -->\n```[a-z]*\n)(.*?)(\n```\n)")
}

func indented(t *testing.T, value any) string {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// docs/events.md and docs/alerts.md link to these files.
func TestTheExamplesAreWhatIsSent(t *testing.T) {
	text, chat := newRig(t, config.Settings{}), newRig(t, config.Settings{NotifyFormat: "chat"})
	text.send(opened(), repaired(), groupFailed())
	denied := opened()
	denied.Actions[0].Status, denied.Actions[0].Guard, denied.Actions[0].NotBefore = result.Skipped, "paused", time.Time{}
	denied.Actions[0].Reason = "ana paused writes at 2026-06-01T11:00:00Z"
	text.send(asIncident(denied), asIncident(repaired()))
	chat.send(asIncident(denied))
	var log bytes.Buffer
	metrics := notify.NewMetrics(&log, text.Sim)
	metrics.Add(notify.Repairs, 1)
	metrics.Add(notify.SecondsToRepair, 23)
	metrics.Add(notify.NoTrail, 0)
	metrics.Flush()

	events, mails := text.EventBridge.Published(), text.SNS.Published()
	mail := func(i int) string {
		return "Subject: " + mails[i].Subject + "\n\n" + strings.TrimSpace(mails[i].Message)
	}
	for file, sent := range map[string]string{
		"finding-repaired.json": indented(t, events[1]), "nodegroup-detail.json": indented(t, events[2].Detail),
		"incident-opened.json": indented(t, events[3]), "opened.txt": mail(0), "resolved.txt": mail(1),
		"opened-chat.json": indented(t, json.RawMessage(chat.SNS.Published()[0].Message)), "metrics.json": strings.TrimSpace(log.String()),
	} {
		path := filepath.Join("testdata", file)
		if *update {
			if err := os.WriteFile(path, []byte(sent+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(readPage(t, path), sent+"\n"); diff != "" {
			t.Errorf("what is sent is a public promise; if %s only gained, run go test ./internal/notify -update:\n%s", file, diff)
		}
	}
	if shown := example("opened").FindStringSubmatch(readPage(t, "../../docs/alerts.md"))[2]; !strings.HasPrefix(mail(0), shown) {
		t.Errorf("docs/alerts.md shows another start than that of:\n%s", mail(0))
	}

	pattern := example("pattern").FindStringSubmatch(readPage(t, eventsPage))[2]
	for i, want := range []bool{true, false, false, false} {
		if got, err := messaging.Matches(pattern, []byte(indented(t, events[i]))); got != want || err != nil {
			t.Errorf("the documented pattern on %s: %v, %v", events[i].DetailType, got, err)
		}
	}
}

func fieldNames(value any) (names []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			names = append(append(names, name), fieldNames(inner)...)
		}
	case []any:
		for _, inner := range value {
			names = append(names, fieldNames(inner)...)
		}
	}
	return names
}

func TestEveryTypeFieldAndMetricIsDocumented(t *testing.T) {
	r := newRig(t, config.Settings{})
	r.send(groupFailed(), repaired())
	for _, kind := range []state.NoticeKind{state.FindingOpened, state.FindingCleared, state.RepairHalted, state.NodesReady} {
		n := filledWith("text", 40)
		n.Kind, n.Actions[0] = kind, opened().Actions[0]
		n.Actions[0].PolicyARN = "policy"
		r.send(n)
	}
	r.send(asIncident(opened()), asIncident(repaired()))
	for _, kind := range []state.NoticeKind{state.IncidentUpdated, state.IncidentRepaired} {
		n := asIncident(opened())
		n.Kind, n.Message.Omitted = kind, 1
		n.Message.Awaited, n.Message.Standing = []finding.Finding{*opened().Finding}, []finding.Finding{*opened().Finding}
		r.send(n)
	}
	r.wantSent(10, 4)
	var names []string
	for _, metric := range []notify.Metric{
		notify.FindingsOpened, notify.Repairs, notify.RepairsFailed, notify.SecondsToRepair, notify.Sweeps, notify.NoTrail, notify.EventsDropped,
	} {
		names = append(names, string(metric))
	}
	for _, event := range r.EventBridge.Published() {
		names = append(append(names, event.DetailType), fieldNames(decode[any](t, event.Detail))...)
	}
	text := readPage(t, eventsPage)
	for _, name := range names {
		if !strings.Contains(text, "`"+name+"`") && !strings.Contains(text, "."+name+"`") {
			t.Errorf("docs/events.md does not describe %s", name)
		}
	}
}
