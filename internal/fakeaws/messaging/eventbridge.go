package messaging

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
)

const (
	maxEventBatch = 10
	maxEventBytes = 1 << 20
)

// EventBridge serves PutEvents to any bus, and the reads of the default bus's rules.
type EventBridge struct {
	now     func() time.Time
	account string

	mu        sync.Mutex
	rules     map[string][]Rule
	published []Event
	failures  []string
}

// Event is an event as a rule's target gets it.
type Event struct {
	Version    string          `json:"version"`
	ID         string          `json:"id"`
	DetailType string          `json:"detail-type"`
	Source     string          `json:"source"`
	Account    string          `json:"account"`
	Time       time.Time       `json:"time"`
	Region     string          `json:"region"`
	Resources  []string        `json:"resources"`
	Detail     json.RawMessage `json:"detail"`
	// Bus is the ARN of the bus that it was put on.
	Bus string `json:"-"`
}

// NewEventBridge has no rules.
func NewEventBridge(now func() time.Time, account string) *EventBridge {
	return &EventBridge{now: now, account: account, rules: map[string][]Rule{}}
}

// Published lists the events that were put, in order.
func (b *EventBridge) Published() []Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.published)
}

// From lists those of one source.
func (b *EventBridge) From(source string) []Event {
	return slices.DeleteFunc(b.Published(), func(e Event) bool { return e.Source != source })
}

// FailEntries gives the next entries these error codes, one each, inside a reply of 200. An empty code lets one pass.
func (b *EventBridge) FailEntries(codes ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures = slices.Clone(codes)
}

func (b *EventBridge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch operationOf(r) {
	case "PutEvents":
		serveJSON(w, r, b.putEvents)
	case "ListRules":
		serveJSON(w, r, b.listRules)
	case "DescribeRule":
		serveJSON(w, r, b.describeRule)
	case "ListTargetsByRule":
		serveJSON(w, r, b.listTargetsByRule)
	case "TestEventPattern":
		serveJSON(w, r, testEventPattern)
	default:
		notSimulated(w, r)
	}
}

type eventEntry struct {
	Source, DetailType, Detail, EventBusName string
	Resources                                []string
	Time                                     float64
}

type entryResult struct {
	EventID                 string `json:"EventId,omitempty"`
	ErrorCode, ErrorMessage string `json:",omitempty"`
}

type putOutput struct {
	FailedEntryCount int
	Entries          []entryResult
}

func (b *EventBridge) putEvents(region string, in struct{ Entries []eventEntry }) (out putOutput, refusal *fault) {
	if len(in.Entries) == 0 || len(in.Entries) > maxEventBatch {
		return out, refuse("ValidationException", "Value at 'entries' failed to satisfy constraint: Member must have length between 1 and 10")
	}
	size := 0
	for _, e := range in.Entries {
		size += 14 + len(e.Source) + len(e.DetailType) + len(e.Detail) + len(strings.Join(e.Resources, ""))
		if bus := arn.Parse(e.EventBusName); bus.Region != "" && bus.Region != region {
			return out, refuse("ValidationException", "Cross-region api call is not allowed.")
		}
	}
	if size >= maxEventBytes {
		return out, refuse("ValidationException", "Total size of the entries in the request is over the limit.")
	}
	for _, e := range in.Entries {
		result := b.put(region, e)
		if out.Entries = append(out.Entries, result); result.ErrorCode != "" {
			out.FailedEntryCount++
		}
	}
	return out, nil
}

// put does not ask whether the bus exists: nor does AWS, which drops such an event in silence.
func (b *EventBridge) put(region string, e eventEntry) entryResult {
	var injected string
	if len(b.failures) > 0 {
		injected, b.failures = b.failures[0], b.failures[1:]
	}
	switch {
	case injected != "":
		return entryResult{ErrorCode: injected, ErrorMessage: "The entry was not accepted."}
	case e.Source == "" || e.DetailType == "" || len(e.DetailType) > 128 || e.Detail == "":
		return entryResult{ErrorCode: "InvalidArgument", ErrorMessage: "Source, DetailType and Detail are required arguments."}
	case strings.HasPrefix(e.Source, "aws."):
		return entryResult{ErrorCode: "NotAuthorizedForSourceException", ErrorMessage: "Not authorized for the source."}
	case !json.Valid([]byte(e.Detail)) || strings.TrimSpace(e.Detail)[0] != '{':
		return entryResult{ErrorCode: "MalformedDetail", ErrorMessage: "Detail is malformed."}
	}
	event := Event{
		Version: "0", ID: serialID(len(b.published) + 1), DetailType: e.DetailType, Source: e.Source, Account: b.account,
		Time: b.now().UTC().Truncate(time.Second), Region: region, Resources: append([]string{}, e.Resources...),
		Detail: json.RawMessage(e.Detail), Bus: e.EventBusName,
	}
	if e.Time != 0 {
		event.Time = time.Unix(int64(math.Floor(e.Time)), 0).UTC()
	}
	if !strings.HasPrefix(event.Bus, "arn:") {
		event.Bus = arnOf("events", region, b.account, "event-bus/"+cmp.Or(event.Bus, "default"))
	}
	b.published = append(b.published, event)
	return entryResult{EventID: event.ID}
}
