package notify

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/state"
)

// One PutEvents call takes ten entries. Its size limit was 256 KB before it became 1 MB; the lower is safe everywhere.
const (
	maxBatch      = 10
	maxBatchBytes = 240_000
)

// bus is the channel for other systems: every notice becomes an EventBridge event.
type bus struct {
	name   string
	client func() *eventbridge.Client
	// forIncidents has it take the messages for people, and nothing else.
	forIncidents bool
}

func newBus(cfg aws.Config, settings config.Settings) bus {
	return bus{name: settings.EventBus, client: sync.OnceValue(func() *eventbridge.Client {
		return eventbridge.NewFromConfig(beside(cfg, settings.EventBus))
	})}
}

func (b bus) Name() string {
	if b.forIncidents {
		return "eventbridge-incidents"
	}
	return "eventbridge"
}

func (b bus) Target() string { return "the bus " + arn.Name(b.name) }

func (b bus) Takes(notice state.Notice) bool { return b.forIncidents == (notice.Message != nil) }

// Send holds back what follows a failed notice on the same subject, which would else be told out of order.
func (b bus) Send(ctx context.Context, notices []state.Notice) []error {
	errs, stuck := notTried(notices), map[string]bool{}
	for next := 0; next < len(notices); {
		var places []int
		var entries []types.PutEventsRequestEntry
		for size := 0; next < len(notices) && len(entries) < maxBatch; next++ {
			about := subject(notices[next])
			if stuck[about] {
				continue
			}
			entry := b.entry(notices[next])
			size += len(*entry.Detail) + len(notices[next].ClusterARN)
			tooLarge := size > maxBatchBytes && len(entries) > 0
			// The entries of one call fail singly.
			if tooLarge || slices.ContainsFunc(places, func(i int) bool { return subject(notices[i]) == about }) {
				break
			}
			places, entries = append(places, next), append(entries, entry)
		}
		if len(entries) == 0 {
			break
		}
		out, err := b.client().PutEvents(ctx, &eventbridge.PutEventsInput{Entries: entries})
		if err != nil {
			errs[places[0]] = err
			break
		}
		for n, i := range places {
			errs[i] = entryError(out.Entries, n)
			stuck[subject(notices[i])] = errs[i] != nil
		}
	}
	return errs
}

func entryError(results []types.PutEventsResultEntry, n int) error {
	if n >= len(results) {
		return errors.New("the reply does not mention it")
	}
	if code := aws.ToString(results[n].ErrorCode); code != "" {
		return errors.New(code + ": " + aws.ToString(results[n].ErrorMessage))
	}
	return nil
}

func (b bus) entry(notice state.Notice) types.PutEventsRequestEntry {
	d := describe(notice)
	entry := types.PutEventsRequestEntry{
		EventBusName: &b.name, Source: aws.String(Source), DetailType: aws.String(detailType(d.kind)), Detail: &d.json,
	}
	if b.forIncidents {
		entry.Source = aws.String(IncidentSource)
	}
	if !d.At.IsZero() {
		entry.Time = &d.At
	}
	if d.ClusterARN != "" {
		entry.Resources = []string{d.ClusterARN}
	}
	return entry
}
