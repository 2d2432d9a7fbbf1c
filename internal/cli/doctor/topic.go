package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// subscriptions counts the topic's. One that is not confirmed is listed with a word in place of its ARN.
func (d Deployment) subscriptions(ctx context.Context) (confirmed, pending int, err error) {
	pages := sns.NewListSubscriptionsByTopicPaginator(
		sns.NewFromConfig(d.Clients.In(d.Region).Config), &sns.ListSubscriptionsByTopicInput{TopicArn: &d.TopicARN})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return 0, 0, err
		}
		for _, subscription := range page.Subscriptions {
			switch listed := aws.ToString(subscription.SubscriptionArn); {
			case strings.HasPrefix(listed, "arn:"):
				confirmed++
			case strings.HasPrefix(strings.ToLower(listed), "pending"):
				pending++
			}
		}
	}
	return confirmed, pending, nil
}

func (d Deployment) checkTopic(ctx context.Context) Result {
	const name, unheard = "topic", ", so its messages and the stack's alarms reach nobody"
	if d.TopicARN == "" {
		return Result{name, Warning, "the function names none, so it sends no messages", finding.Advise("deploy again").Run("cdk", "deploy", "--all")}
	}
	confirmed, pending, err := d.subscriptions(ctx)
	switch {
	case awsapi.Code(err) == "NotFound":
		return gone(name, d.TopicARN)
	case err != nil:
		return unknown(name, err)
	case confirmed > 0 && pending > 0:
		return Result{Name: name, Status: OK, Detail: fmt.Sprintf("%s, and %d not confirmed", counted(confirmed, "subscriber"), pending)}
	case confirmed > 0:
		return Result{Name: name, Status: OK, Detail: counted(confirmed, "subscriber")}
	case pending > 0:
		return Result{name, Warning, "has " + counted(pending, "subscription") + " that nobody has confirmed" + unheard,
			finding.Advise("open the link in the mail from AWS; if it has expired, subscribe again").
				Run("aws", "sns", "list-subscriptions-by-topic", "--region", d.Region, "--topic-arn", d.TopicARN)}
	}
	return Result{name, Warning, "has no subscriber" + unheard,
		finding.Advise(`set "notifyEmails" and deploy again, or subscribe an address of yours`).
			Run("aws", "sns", "subscribe", "--region", d.Region, "--topic-arn", d.TopicARN, "--protocol", "email", "--notification-endpoint", "you@example.com")}
}

// SendTest opens a test incident on every channel for people, with the caller's credentials. It resolves the incident
// even if it is interrupted, so that it leaves no pager ringing.
func SendTest(ctx context.Context, d Deployment) []Result {
	opened, resolved := notify.Drill(d.Account, d.Region, d.Clock.Now())
	var channels []notify.Channel
	for _, channel := range notify.New(d.Clients.In(d.Region).Config, d.Settings, d.TopicARN, nil).Channels {
		if channel.Takes(opened) {
			channels = append(channels, channel)
		}
	}
	send := func(notice state.Notice) (errs []error) {
		for _, channel := range channels {
			sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.CallTimeout)
			errs = append(errs, channel.Send(sending, []state.Notice{notice})[0])
			cancel()
		}
		return errs
	}
	opening := send(opened)
	_ = d.Clock.Sleep(ctx, timing.TestIncident) // an interruption only shortens it
	closing := send(resolved)                   // also where the opening failed, since only its reply may have been lost

	var results []Result
	for i, channel := range channels {
		name := "test to " + channel.Target()
		switch err := cmp.Or(opening[i], closing[i]); {
		case err == nil:
			results = append(results, Result{Name: name, Status: OK, Detail: "AWS took both messages; see that they arrived"})
		case opening[i] == nil:
			results = append(results, Result{name, Failed, "the test incident was opened, and not resolved: " + awsapi.Reason(err),
				finding.Advise("resolve the alert " + opened.Message.Incident.Key + " by hand")})
		default:
			results = append(results, Result{name, Failed, "not sent: " + awsapi.Reason(err),
				finding.Advise("the test uses your credentials and not the function's, so see that they allow " + cmp.Or(awsapi.Action(err), "it"))})
		}
	}
	return results
}
