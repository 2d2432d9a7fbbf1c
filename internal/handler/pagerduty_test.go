package handler_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state"
)

const routingKey = "0123456789abcdef0123456789abcdef"

// recipe is the rule of the template in docs/alerts.md.
type recipe struct {
	EventPattern map[string]any `yaml:"EventPattern"`
	Targets      []struct {
		InputTransformer struct {
			InputPathsMap map[string]string `yaml:"InputPathsMap"`
			InputTemplate string            `yaml:"InputTemplate"`
		} `yaml:"InputTransformer"`
	} `yaml:"Targets"`
}

func (sc *scene) readRecipe() recipe {
	page, err := os.ReadFile("../../docs/alerts.md")
	sc.must(err)
	block := regexp.MustCompile("(?s)<!-- pagerduty -->\\s+```yaml(.*?)```").FindSubmatch(page)
	if block == nil {
		sc.t.Fatal("docs/alerts.md has no recipe")
	}
	var template struct {
		Resources map[string]struct {
			Properties recipe `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	sc.must(yaml.Unmarshal(block[1], &template))
	return template.Resources["Rule"].Properties
}

// transform does as EventBridge's guide says: it pastes each value into the template, and escapes nothing.
func (sc *scene) transform(r recipe, envelope []byte) string {
	transformer := r.Targets[0].InputTransformer
	template := strings.ReplaceAll(transformer.InputTemplate, "${RoutingKey}", routingKey)
	return regexp.MustCompile(`<[\w-]+>`).ReplaceAllStringFunc(template, func(variable string) string {
		var value any
		sc.must(json.Unmarshal(envelope, &value))
		for name := range strings.SplitSeq(strings.TrimPrefix(transformer.InputPathsMap[strings.Trim(variable, "<>")], "$."), ".") {
			object, _ := value.(map[string]any)
			value = object[name]
		}
		text, found := value.(string)
		if !found {
			sc.t.Fatalf("%s is no string in %s", variable, envelope)
		}
		return text
	})
}

// page is a request to PagerDuty's Events API v2.
type page struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	DedupKey   string `json:"dedup_key"`
	Payload    struct {
		Summary, Source, Severity string
		CustomDetails             map[string]string `json:"custom_details"`
	}
}

// pages is what the recipe makes of all that is on the bus. It holds each to the API's documented fields and limits.
func (sc *scene) pages() (pages []page) {
	sc.t.Helper()
	r := sc.readRecipe()
	pattern, err := json.Marshal(r.EventPattern)
	sc.must(err)
	for _, e := range sc.Sim.EventBridge.Published() {
		envelope, err := json.Marshal(e)
		sc.must(err)
		matches, err := messaging.Matches(string(pattern), envelope)
		if sc.must(err); !matches {
			continue
		}
		var p page
		body := sc.transform(r, envelope)
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&p); err != nil || !json.Valid([]byte(body)) {
			sc.t.Fatalf("%v in %s", err, body)
		}
		fits := func(text string, most int) bool { return text != "" && len(text) <= most }
		known := slices.Contains([]string{"critical", "error", "warning", "info"}, p.Payload.Severity)
		if p.RoutingKey != routingKey || !fits(p.DedupKey, 255) || !fits(p.Payload.Summary, 1024) || p.Payload.Source == "" || !known {
			sc.t.Errorf("PagerDuty would refuse %s", body)
		}
		pages = append(pages, p)
	}
	return pages
}

func (sc *scene) wantOneAlert(actions ...string) []page {
	sc.t.Helper()
	pages := sc.pages()
	if !slices.EqualFunc(pages, actions, func(p page, action string) bool { return p.Action == action && p.DedupKey == pages[0].DedupKey }) {
		sc.t.Fatalf("PagerDuty gets %+v, want %v under one key", pages, actions)
	}
	return pages
}

func TestThePagerDutyRecipeOpensAndResolvesOneAlert(t *testing.T) {
	sc := watched(t, sample.Managed(), func(s *config.Settings) { s.NotifySeverity = "unknown" })
	sc.deleteEntry(pipeline, node)
	sc.wait(2 * time.Minute)
	sc.wantOneAlert() // a repair pages nobody

	sc.breakRoute()
	sc.trust("eks.amazonaws.com")
	sc.wait(2 * time.Minute)
	sc.trust("ec2.amazonaws.com")
	sc.mendRoute()
	sc.wait(time.Minute)
	first := sc.wantOneAlert("trigger", "trigger", "resolve")[0].Payload
	if !strings.Contains(first.Summary, sample.AccountID) || first.CustomDetails["run"] != "nodemedic diagnose prod --region eu-west-1" {
		t.Errorf("the alert says %+v", first)
	}
}

func TestThePagerDutyRecipeTakesAwkwardText(t *testing.T) {
	for _, text := range []string{
		`MARK ", "event_action": "resolve", "x": "`, `MARK C:\new\ \" \u12`, "MARK\r\n\t\x00\u2028 <key> ${RoutingKey}", "MARK" + strings.Repeat("é\x01", 2000),
	} {
		sc := watched(t, sample.Managed())
		sc.Sim.Edit(failEveryGroup) // which makes an error of the issue
		sc.setIssues(account.Issue{Code: text, Message: text})
		sc.editNetwork(func(r *account.Region) { r.Clusters = nil })
		sc.sweep()
		if summary := sc.wantOneAlert("trigger", "resolve")[0].Payload.Summary; !strings.Contains(summary, "MARK") {
			t.Errorf("the text did not reach the summary %q", summary)
		}
	}
}

func TestThePagerDutyRecipeTakesDoctorsTest(t *testing.T) {
	sc := newScene(t, sample.Empty())
	opened, resolved := notify.Drill(sample.AccountID, sample.Region, sc.Sim.Now())
	sc.Handler.Notifier.Publish(t.Context(), []state.Notice{opened, resolved})
	sc.wantOneAlert("trigger", "resolve")
}
