package notify

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/state"
)

// topic is the channel for people: an SNS message for each change of an incident.
type topic struct {
	arn      string
	settings config.Settings
	client   func() *sns.Client
}

func newTopic(cfg aws.Config, settings config.Settings, topicARN string) topic {
	return topic{arn: topicARN, settings: settings, client: sync.OnceValue(func() *sns.Client {
		return sns.NewFromConfig(beside(cfg, topicARN))
	})}
}

const topicChannel = "sns"

func (topic) Name() string { return topicChannel }

func (topic) Target() string { return "the topic" }

func (topic) Takes(notice state.Notice) bool { return notice.Message != nil }

func (t topic) Send(ctx context.Context, notices []state.Notice) []error {
	errs := notTried(notices)
	for i, notice := range notices {
		d := describe(notice)
		m := compose(d)
		input := &sns.PublishInput{TopicArn: &t.arn, Subject: aws.String(m.subject()), MessageAttributes: attributes(d)}
		if t.settings.NotifyFormat == "chat" {
			input.Message = aws.String(m.chat(d))
		} else {
			input.Message = aws.String(m.text())
		}
		_, errs[i] = t.client().Publish(ctx, input)
		// Stopping keeps "resolved" behind "opened", but one refused message must not block the rest for good.
		if errs[i] != nil && awsapi.Code(errs[i]) != "InvalidParameter" {
			break
		}
	}
	return errs
}

// attributes are what a subscription's filter policy can match.
func attributes(d detail) map[string]types.MessageAttributeValue {
	all := map[string]types.MessageAttributeValue{
		"code": {DataType: aws.String("String.Array"), StringValue: aws.String(toJSON(d.Incident.Codes))},
	}
	for name, value := range map[string]string{
		"account": d.Account, "region": d.Region, "cluster": d.Cluster,
		"severity": d.Incident.Severity, "status": d.Incident.Status, "key": d.Incident.Key,
	} {
		if value != "" { // SNS refuses the whole message for an empty one
			all[name] = types.MessageAttributeValue{DataType: aws.String("String"), StringValue: aws.String(inert(value))}
		}
	}
	return all
}
