package messaging_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	bridge "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if awsapi.Code(err) != code || (err == nil) != (code == "") {
		t.Fatalf("got %v, want %q", err, code)
	}
}

func TestQueueDelaysHidesAndRedrives(t *testing.T) {
	cloud := fakeaws.New(sample.Empty())
	dead := cloud.SQS.CreateQueue(sample.Region, "dead", messaging.QueueOptions{})
	q := cloud.SQS.CreateQueue(sample.Region, "hints", messaging.QueueOptions{Visibility: time.Minute, DeadLetters: dead, MaxReceives: 3})
	_, err := sqs.NewFromConfig(cloud.Config(sample.Region)).SendMessage(t.Context(),
		&sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: aws.String("late"), DelaySeconds: 900})
	wantCode(t, err, "")
	q.Send("good", 0)
	q.Send("bad", 0)

	var got []string
	for due, waiting := q.NextDue(); waiting; due, waiting = q.NextDue() {
		cloud.AdvanceTo(due)
		batch := q.Receive(10)
		var response events.SQSEventResponse
		for _, record := range batch.Records {
			got = append(got, fmt.Sprint(due.Sub(sample.Now), " ", record.Body, record.Attributes["ApproximateReceiveCount"]))
			if record.Body == "bad" {
				response.BatchItemFailures = []events.SQSBatchItemFailure{{ItemIdentifier: record.MessageId}}
			}
		}
		q.Settle(batch, response)
	}
	if want := []string{"0s good1", "0s bad1", "1m0s bad2", "2m0s bad3", "15m0s late1"}; !slices.Equal(got, want) {
		t.Errorf("received %q", got)
	}

	batch := dead.Receive(10)
	dead.Settle(batch, events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{{ItemIdentifier: "not of this batch"}}})
	if left := dead.Messages(); len(left) != 1 || left[0].Body != "bad" {
		t.Errorf("dead letters: %+v", left)
	}
	if cloud.Advance(4 * 24 * time.Hour); len(dead.Messages()) > 0 {
		t.Error("a message outlived the retention period")
	}
}

func TestQueueBatches(t *testing.T) {
	cloud := fakeaws.New(sample.Empty())
	q := cloud.SQS.CreateQueue(sample.Region, "hints", messaging.QueueOptions{})
	type entries = []types.SendMessageBatchRequestEntry
	entry := func(id, body string, delay int32) types.SendMessageBatchRequestEntry {
		return types.SendMessageBatchRequestEntry{Id: &id, MessageBody: &body, DelaySeconds: delay}
	}
	send := func(region string, batch entries) (*sqs.SendMessageBatchOutput, error) {
		return sqs.NewFromConfig(cloud.Config(region)).SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: &q.URL, Entries: batch})
	}
	one, half := entry("a", "x", 0), strings.Repeat("x", 600<<10)
	for code, batch := range map[string]entries{
		"EmptyBatchRequest": {}, "TooManyEntriesInBatchRequest": slices.Repeat(entries{one}, 11), "BatchEntryIdsNotDistinct": {one, one},
		"InvalidBatchEntryId": {entry("a/b", "x", 0)}, "BatchRequestTooLong": {entry("a", half, 0), entry("b", half, 0)},
	} {
		_, err := send(sample.Region, batch)
		wantCode(t, err, "AWS.SimpleQueueService."+code)
	}
	_, err := send("us-east-1", entries{one})
	wantCode(t, err, "AWS.SimpleQueueService.NonExistentQueue")

	out, err := send(sample.Region, entries{one, entry("b", "x", 901), entry("c", "\x00", 0), entry("d", "", 0), entry("e", "x", 900)})
	wantCode(t, err, "")
	if len(out.Successful) != 2 || len(out.Failed) != 3 || *out.Failed[0].Id != "b" || !out.Failed[0].SenderFault || len(q.Messages()) != 2 {
		t.Errorf("%+v", out)
	}
}

func TestPutEvents(t *testing.T) {
	cloud := fakeaws.New(sample.Empty())
	put := func(entries ...bridge.PutEventsRequestEntry) (*eventbridge.PutEventsOutput, error) {
		return eventbridge.NewFromConfig(cloud.Config(sample.Region)).PutEvents(t.Context(), &eventbridge.PutEventsInput{Entries: entries})
	}
	entry := func(source, detail string) bridge.PutEventsRequestEntry {
		return bridge.PutEventsRequestEntry{Source: &source, DetailType: aws.String("type"), Detail: &detail}
	}
	afar := entry("ours", "{}")
	afar.EventBusName = aws.String("arn:aws:events:us-east-1:111122223333:event-bus/default")
	for _, refused := range [][]bridge.PutEventsRequestEntry{
		{afar}, slices.Repeat([]bridge.PutEventsRequestEntry{entry("ours", "{}")}, 11), {entry("ours", strings.Repeat(" ", 1<<20)+"{}")},
	} {
		_, err := put(refused...)
		wantCode(t, err, "ValidationException")
	}
	out, err := put(entry("ours", "{}"), entry("aws.eks", "{}"), entry("ours", "[]"), entry("", "{}"))
	wantCode(t, err, "")
	var codes []string
	for _, result := range out.Entries {
		codes = append(codes, aws.ToString(result.ErrorCode))
	}
	if want := []string{"", "NotAuthorizedForSourceException", "MalformedDetail", "InvalidArgument"}; !slices.Equal(codes, want) ||
		out.FailedEntryCount != 3 || len(cloud.EventBridge.Published()) != 1 {
		t.Errorf("codes %q, %d failed", codes, out.FailedEntryCount)
	}
}

func TestRules(t *testing.T) {
	cloud := fakeaws.New(sample.Empty())
	client := eventbridge.NewFromConfig(cloud.Config(sample.Region))
	for _, name := range []string{"our-b", "theirs", "our-a"} {
		cloud.EventBridge.PutRule(sample.Region, messaging.Rule{Name: name, Disabled: true})
	}
	input := &eventbridge.ListRulesInput{NamePrefix: aws.String("our-"), Limit: aws.Int32(1)}
	for _, want := range []string{"our-a", "our-b"} {
		page, err := client.ListRules(t.Context(), input)
		wantCode(t, err, "")
		if input.NextToken = page.NextToken; len(page.Rules) != 1 || *page.Rules[0].Name != want || (page.NextToken == nil) != (want == "our-b") {
			t.Errorf("want a page of %s, got %+v", want, page)
		}
	}
	rule, err := client.DescribeRule(t.Context(), &eventbridge.DescribeRuleInput{Name: aws.String("theirs")})
	if wantCode(t, err, ""); rule.State != bridge.RuleStateDisabled {
		t.Errorf("%+v", rule)
	}
	_, err = client.DescribeRule(t.Context(), &eventbridge.DescribeRuleInput{Name: aws.String("absent")})
	wantCode(t, err, "ResourceNotFoundException")

	const whole = `{"id":"1","account":"1","source":"s","time":"t","region":"r","resources":[],"detail-type":"d"}`
	for code, test := range map[string][2]string{
		"": {`{"source":["s"]}`, whole}, "ValidationException": {`{"source":["s"]}`, `{"source":"s"}`}, "InvalidEventPatternException": {`{"source":"s"}`, whole},
	} {
		_, err := client.TestEventPattern(t.Context(), &eventbridge.TestEventPatternInput{EventPattern: &test[0], Event: &test[1]})
		wantCode(t, err, code)
	}
}

func TestPublish(t *testing.T) {
	cloud := fakeaws.New(sample.Empty())
	topic := cloud.SNS.CreateTopic(sample.Region, "alerts")
	type message struct{ TopicARN, Subject, Message string }
	good := message{TopicARN: topic, Subject: strings.Repeat("s", 99), Message: strings.Repeat("m", 256<<10)}
	for n, code := range map[message]string{
		good: "",
		{TopicARN: topic, Subject: good.Subject + "s", Message: "m"}:             "InvalidParameter",
		{TopicARN: topic, Subject: "two\nlines", Message: "m"}:                   "InvalidParameter",
		{TopicARN: topic, Subject: "s", Message: good.Message + "m"}:             "InvalidParameter",
		{TopicARN: "arn:aws:sns:us-east-1:1:alerts", Subject: "s", Message: "m"}: "InvalidParameter",
		{TopicARN: topic + "-gone", Subject: "s", Message: "m"}:                  "NotFound",
	} {
		_, err := sns.NewFromConfig(cloud.Config(sample.Region)).Publish(t.Context(), &sns.PublishInput{TopicArn: &n.TopicARN, Subject: &n.Subject, Message: &n.Message})
		wantCode(t, err, code)
	}
	if got := cloud.SNS.Published(); len(got) != 1 || (message{got[0].TopicARN, got[0].Subject, got[0].Message}) != good {
		t.Errorf("%d published", len(cloud.SNS.Published()))
	}
}
