package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-lambda-go/events"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/notify"
)

// sweepTries is fewer than the queue allows. The next sweep makes up for a failed one, and an alarm tells when several
// fail, so a dead letter would only page people for a spell of throttling.
const sweepTries = 4

// Invoke is the Lambda's entry point. It takes an SQS batch or a bare EventBridge event. Each message is acted on,
// dropped with a reason, or kept for another try, and none holds back the rest.
func (h *Handler) Invoke(ctx context.Context, payload json.RawMessage) (events.SQSEventResponse, error) {
	defer h.Metrics.Flush()
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	var batch events.SQSEvent
	if json.Unmarshal(payload, &batch) != nil || !isBatch(batch) {
		hint, relevant, err := h.decode(payload)
		if relevant {
			err = h.Handle(ctx, []event.Hint{hint})[0]
		}
		return response, err
	}

	keep := func(id string, err error) {
		h.Log.Error("message kept for another try", "message", id, "error", err.Error())
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: id})
	}
	var hints []event.Hint
	var ids []string
	var tries []int
	for _, message := range batch.Records {
		hint, relevant, err := h.decode([]byte(message.Body))
		if relevant {
			receives, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"]) // absent counts as the first
			hint.Redelivered = receives > 1
			hints, ids, tries = append(hints, hint), append(ids, message.MessageId), append(tries, receives)
		} else if err != nil && !h.setAside(ctx, message, err) {
			keep(message.MessageId, err)
		}
	}
	for i, err := range h.Handle(ctx, hints) {
		switch {
		case err == nil:
		case hints[i].Subject == event.Everything && tries[i] >= sweepTries:
			h.Log.Error("the sweep keeps failing, and is left to the next one", "error", err.Error())
		default:
			keep(ids[i], err)
		}
	}
	return response, nil
}

// isBatch is false for other payloads that have Records, such as a CloudTrail log.
func isBatch(batch events.SQSEvent) bool {
	if len(batch.Records) == 0 {
		return batch.Records != nil
	}
	return batch.Records[0].MessageId != ""
}

// decode fails only for a malformed event. An irrelevant one is counted and dropped.
func (h *Handler) decode(body []byte) (hint event.Hint, relevant bool, err error) {
	hint, err = event.Decode(body)
	if ignored, ok := errors.AsType[*event.Ignored](err); ok {
		h.drop(hint, ignored.Reason)
		return hint, false, nil
	}
	if err != nil {
		return hint, false, fmt.Errorf("malformed event: %w", err)
	}
	if arn.SamePrincipal(hint.Caller, h.Actor) {
		h.drop(hint, "nodemedic made the call")
		return hint, false, nil
	}
	return hint, true, nil
}

func (h *Handler) drop(hint event.Hint, reason string) {
	h.Metrics.Add(notify.EventsDropped, 1)
	h.Log.Info("event dropped", "event", hint.Name, "id", hint.ID, "reason", reason)
}

// setAside moves a malformed message to the dead-letter queue, since no retry can mend it.
func (h *Handler) setAside(ctx context.Context, message events.SQSMessage, cause error) bool {
	if h.DeadLetter == nil || h.DeadLetter(ctx, message.Body, cause.Error()) != nil {
		return false
	}
	h.Log.Error("message sent to the dead-letter queue", "message", message.MessageId, "error", cause.Error())
	return true
}
