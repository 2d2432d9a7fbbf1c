package doctor_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/deployment"
	"github.com/nodemedic/nodemedic/internal/cli/doctor"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/dynamo"
	"github.com/nodemedic/nodemedic/internal/fakeaws/messaging"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

const (
	home      = sample.Region
	forwarded = "us-west-2"
	iamRegion = "us-east-1"
	homeBus   = "arn:aws:events:eu-west-1:111122223333:event-bus/default"
)

// stack is a healthy deployment that forwards from one region.
type stack struct {
	*fakeaws.Sim
	doctor.Deployment
	t                  *testing.T
	queue, deadLetters *messaging.Queue
}

func deploy(t *testing.T) *stack {
	a := sample.Empty()
	sample.AddRegion(a, forwarded)
	sample.AddRegion(a, iamRegion)
	cloud := fakeaws.New(a)
	s := &stack{
		Sim: cloud, t: t,
		queue: cloud.SQS.CreateQueue(home, "hints", messaging.QueueOptions{}), deadLetters: cloud.SQS.CreateQueue(home, "dead", messaging.QueueOptions{}),
	}
	s.Deployment = doctor.Deployment{Clients: awsapi.New(cloud.Config(forwarded)), Clock: cloud, CLIVersion: "v1.0.0", Deployment: deployment.Deployment{
		Account: sample.AccountID, Region: home, Version: "v1.0.0", Settings: config.Default(), Table: "state",
		RoleARN: "arn:aws:iam::111122223333:role/nodemedic", QueueURL: s.queue.URL, DeadLetterQueueURL: s.deadLetters.URL,
	}}
	s.Settings.ForwardEventsFrom = []string{forwarded}
	s.TopicARN = cloud.SNS.CreateTopic(home, "alerts")
	cloud.SNS.Subscribe(s.TopicARN, true)
	s.createTable()
	for _, rule := range event.Rules() {
		s.putRule(home, rule.Name, func(*messaging.Rule) {})
		s.putRule(forwarded, rule.Name, func(*messaging.Rule) {})
		if rule.Global {
			s.putRule(iamRegion, rule.Name, func(*messaging.Rule) {})
		}
	}
	s.putRule(home, "sweep", func(r *messaging.Rule) { r.Schedule = "rate(15 minutes)" })
	s.sweep()
	return s
}

func (s *stack) createTable() {
	s.DynamoDB.CreateTable(s.Table, dynamo.Schema{PartitionKey: store.PartitionKey, SortKey: store.SortKey})
}

func (s *stack) putRule(region, name string, change func(*messaging.Rule)) {
	deployed := messaging.Rule{Name: "nodemedic-" + name, Targets: []string{homeBus}}
	if region == home {
		deployed.Targets = []string{s.queue.ARN}
	}
	for _, rule := range event.Rules() {
		if rule.Name == name {
			deployed.Pattern = rule.Pattern
		}
	}
	change(&deployed)
	s.EventBridge.PutRule(region, deployed)
}

func (s *stack) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stack) sweep(failed ...string) {
	s.must(s.Store(s.Clients, s.Sim).MarkSweep(s.t.Context(), store.Sweep{At: s.Now(), Clusters: 2, FailedRegions: failed}))
}

func (s *stack) pause(p state.Pause) { s.must(s.Store(s.Clients, s.Sim).Pause(s.t.Context(), p)) }

func (s *stack) editTrail(change func(*account.Trail)) {
	s.Edit(func(a *account.Account) { change(sample.Home(a).Trails[0]) })
}

func (s *stack) deny(calls string) { s.Before(fakeaws.Fail(calls, fakeaws.Always, fakeaws.ErrDenied)) }

// alone leaves forwarding out, so that a fault of all regions shows once.
func (s *stack) alone() *stack {
	s.Settings.ForwardEventsFrom = nil
	return s
}

func TestTheRegionsThatSweepsLeaveOutAreNamed(t *testing.T) {
	s := deploy(t)
	denied := map[string]time.Time{"sa-east-1": s.Now(), "ap-south-1": s.Now()}
	s.must(s.Store(s.Clients, s.Sim).MarkSweep(t.Context(), store.Sweep{At: s.Now(), DeniedRegions: denied}))
	results := doctor.Run(t.Context(), s.Deployment)
	sweep := results[slices.IndexFunc(results, func(r doctor.Result) bool { return r.Name == "sweep" })]
	if sweep.Status != doctor.OK || !strings.HasSuffix(sweep.Detail, "once a day: ap-south-1, sa-east-1") {
		t.Errorf("%+v", sweep)
	}
}

func TestHealthyDeployment(t *testing.T) {
	s := deploy(t)
	s.Advance(44 * time.Minute)
	for range 500 {
		s.queue.Send("a sweep spread over its interval", time.Minute)
	}
	s.pause(state.Pause{Until: s.Now()})
	s.putRule(home, "EksCalls", func(r *messaging.Rule) {
		r.Pattern, r.Targets = strings.ReplaceAll(r.Pattern, ",", ", "), []string{"arn:aws:logs:::someone-elses", s.queue.ARN}
	})
	before := len(s.Calls())

	var names []string
	for _, result := range doctor.Run(t.Context(), s.Deployment) {
		if names = append(names, result.Name); result.Status != doctor.OK || result.Detail == "" {
			t.Errorf("%+v", result)
		}
	}
	const want = "trail in eu-west-1, rules in eu-west-1, trail in us-east-1, rules in us-east-1, trail in us-west-2, rules in us-west-2, " +
		"queue, dead-letter queue, sweep, topic, pause, version"
	if got := strings.Join(names, ", "); got != want {
		t.Errorf("checked: %s", got)
	}
	calls := s.Calls()[before:]
	if tests := len(calls.To("events:TestEventPattern")); tests != 2*len(event.Rules())+1 || len(calls.Writes()) > 0 {
		t.Errorf("%d patterns tested, and these writes:\n%s", tests, calls.Writes())
	}
}

func TestEachFaultIsNamedWithItsFix(t *testing.T) {
	for _, test := range []struct {
		// want starts each result that is not OK, as "status name: detail".
		want  []string
		fix   string
		cause func(*stack)
	}{
		{[]string{"failed trail in eu-west-1: no trail"}, `"createTrail": true`, func(s *stack) {
			s.alone().Edit(func(a *account.Account) { sample.Home(a).Trails = nil })
		}},
		{[]string{"failed trail in us-east-1", "failed trail in us-west-2"}, "cdk deploy --all", func(s *stack) {
			s.editTrail(func(t *account.Trail) { t.IsMultiRegionTrail = false })
		}},
		{[]string{"failed trail in eu-west-1: arn:"}, "aws cloudtrail start-logging --region eu-west-1 --name arn:aws:cloudtrail:eu-west-1:111122223333:trail/management", func(s *stack) {
			s.alone().editTrail(func(t *account.Trail) { t.IsLogging = false })
		}},
		{[]string{"warning trail in us-east-1"}, "update-trail --region eu-west-1", func(s *stack) {
			s.editTrail(func(t *account.Trail) { t.IncludeGlobalServiceEvents = false })
		}},
		{[]string{"unknown trail in eu-west-1: the organisation's"}, "get-trail-status", func(s *stack) {
			s.alone().editTrail(func(t *account.Trail) { t.IsOrganizationTrail = true })
			s.deny("cloudtrail:Get*")
		}},
		{[]string{"failed rule nodemedic-EksCalls in eu-west-1: does not exist"}, "put-targets --region eu-west-1 --rule nodemedic-EksCalls --targets Id=queue,Arn=arn:aws:sqs:eu-west-1:111122223333:hints", func(s *stack) {
			s.EventBridge.DeleteRule(home, "nodemedic-EksCalls")
		}},
		{[]string{"failed rule nodemedic-sweep in eu-west-1: is disabled"}, "aws events enable-rule --region eu-west-1 --name nodemedic-sweep", func(s *stack) {
			s.putRule(home, "sweep", func(r *messaging.Rule) { r.Disabled = true })
		}},
		{[]string{"warning rule nodemedic-sweep in eu-west-1: runs at rate(1 day)"}, "--schedule-expression 'rate(15 minutes)'", func(s *stack) {
			s.putRule(home, "sweep", func(r *messaging.Rule) { r.Schedule = "rate(1 day)" })
		}},
		{[]string{"failed rule nodemedic-IamCalls in us-east-1: does not send to " + homeBus}, "forwarding stack in us-east-1", func(s *stack) {
			s.putRule(iamRegion, "IamCalls", func(r *messaging.Rule) { r.Targets = nil })
		}},
		{[]string{"failed rule nodemedic-EksCalls in us-west-2: does not match a sample of DeleteAccessEntry"}, "put-rule --region us-west-2", func(s *stack) {
			s.putRule(forwarded, "EksCalls", func(r *messaging.Rule) { r.Pattern = strings.Replace(r.Pattern, "DeleteAccessEntry", "Other", 1) })
		}},
		{[]string{"warning rule nodemedic-EksCalls in eu-west-1: has another pattern"}, "CreateNodegroup", func(s *stack) {
			s.putRule(home, "EksCalls", func(r *messaging.Rule) { r.Pattern = strings.Replace(r.Pattern, "CreateNodegroup", "Other", 1) })
		}},
		{[]string{"failed rules in us-east-1: there are none"}, "cdk deploy --all", func(s *stack) { s.EventBridge.DeleteRule(iamRegion, "nodemedic-IamCalls") }},
		{[]string{"warning queue: 51 messages"}, "list-event-source-mappings", func(s *stack) {
			for range 51 {
				s.queue.Send("hint", 0)
			}
		}},
		{[]string{"failed dead-letter queue: holds 1 message "}, "--source-arn arn:aws:sqs:eu-west-1:111122223333:dead", func(s *stack) { s.deadLetters.Send("{", 0) }},
		{[]string{"failed dead-letter queue: https:"}, "deploy it again", func(s *stack) { s.DeadLetterQueueURL += "-gone" }},
		{[]string{"failed sweep: the table gone does not exist", "failed pause"}, "deploy it again", func(s *stack) { s.Table = "gone" }},
		{[]string{"warning sweep: none has run"}, "aws logs tail", (*stack).createTable},
		{[]string{"failed sweep: the last ran 46m0s ago"}, "aws logs tail /aws/lambda/nodemedic --region eu-west-1", func(s *stack) { s.Advance(46 * time.Minute) }},
		{[]string{"warning sweep: the last ran 0s ago, and could not list the clusters in ap-south-1"}, `"regions"`, func(s *stack) { s.sweep("ap-south-1") }},
		{[]string{"warning pause: a paused all clusters until it is lifted; b paused prod until 2026-06-01T13:00:00Z"}, "nodemedic resume\nnodemedic resume prod", func(s *stack) {
			s.pause(state.Pause{By: "a"})
			s.pause(state.Pause{By: "b", Cluster: "prod", Until: s.Now().Add(time.Hour)})
		}},
		{[]string{"warning topic: has no subscriber"}, "aws sns subscribe --region eu-west-1 --topic-arn arn:aws:sns:eu-west-1:111122223333:quiet", func(s *stack) {
			s.TopicARN = s.SNS.CreateTopic(home, "quiet")
		}},
		{[]string{"warning topic: has 1 subscription that nobody has confirmed"}, "link", func(s *stack) {
			s.TopicARN = s.SNS.CreateTopic(home, "quiet")
			s.SNS.Subscribe(s.TopicARN, false)
		}},
		{[]string{"failed topic: arn:"}, "deploy it again", func(s *stack) { s.TopicARN += "-gone" }},
		{[]string{"warning version: the function is v0.9.0"}, "cdk deploy", func(s *stack) {
			s.Version = "v0.9.0"
			s.putRule(home, "EksCalls", func(r *messaging.Rule) { r.Pattern = strings.Replace(r.Pattern, "CreateNodegroup", "Other", 1) })
		}},
		{[]string{"unknown rules in eu-west-1: events:TestEventPattern was denied"}, "allow events:TestEventPattern", func(s *stack) { s.alone().deny("events:Test*") }},
		{[]string{"unknown rules in eu-west-1: events:ListTargetsByRule was denied"}, "allow events:", func(s *stack) { s.alone().deny("events:ListTargets*") }},
		{[]string{"unknown rules in eu-west-1: this endpoint's TestEventPattern matches nothing"}, "again", func(s *stack) {
			s.alone().Mount("events", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.Header.Get("X-Amz-Target"), "TestEventPattern") {
					s.EventBridge.ServeHTTP(w, r)
				}
			}))
		}},
		{[]string{"unknown trail", "unknown rules", "unknown queue", "unknown dead-letter queue", "unknown sweep", "unknown topic", "unknown pause"}, "credentials that allow", func(s *stack) {
			s.alone().deny("*")
		}},
	} {
		t.Run(test.want[0], func(t *testing.T) {
			s := deploy(t)
			test.cause(s)
			want := test.want
			for _, r := range doctor.Run(t.Context(), s.Deployment) {
				if r.Status == doctor.OK {
					continue
				}
				got, fix := string(r.Status)+" "+r.Name+": "+r.Detail, r.Fix.Advice+"\n"+r.Fix.CLI
				if len(want) == 0 || !strings.HasPrefix(got, want[0]) || !strings.Contains(fix, test.fix) {
					t.Fatalf("got %s\n%s\nwant %q with %q", got, fix, want, test.fix)
				}
				want = want[1:]
			}
			if len(want) > 0 {
				t.Errorf("not reported: %q", want)
			}
		})
	}
}

func TestASubscriberOnALaterPageCounts(t *testing.T) {
	s := deploy(t)
	s.TopicARN = s.SNS.CreateTopic(home, "busy")
	for i := range 101 {
		s.SNS.Subscribe(s.TopicARN, i == 100)
	}
	results := doctor.Run(t.Context(), s.Deployment)
	topic := results[slices.IndexFunc(results, func(r doctor.Result) bool { return r.Name == "topic" })]
	if topic.Status != doctor.OK || topic.Detail != "1 subscriber, and 100 not confirmed" {
		t.Errorf("%+v", topic)
	}
}

func TestATestIncidentOpensAndResolvesOnEveryChannel(t *testing.T) {
	for name, c := range map[string]struct {
		trouble          func(s *stack, interrupt func())
		want             string
		events, messages int
	}{
		"all is well":       {func(*stack, func()) {}, "ok ok", 2, 2},
		"the bus refuses":   {func(s *stack, _ func()) { s.deny("events:PutEvents") }, "failed ok", 0, 2},
		"the topic refuses": {func(s *stack, _ func()) { s.deny("sns:Publish") }, "ok failed", 2, 0},
		"it is interrupted": {func(s *stack, interrupt func()) {
			s.After(func(fakeaws.Call) error { interrupt(); return nil })
		}, "ok ok", 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := deploy(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			c.trouble(s, interrupt)
			var got []string
			for _, r := range doctor.SendTest(ctx, s.Deployment) {
				got = append(got, string(r.Status))
			}
			events, mail := s.EventBridge.From(notify.IncidentSource), s.SNS.Published()
			if strings.Join(got, " ") != c.want || len(events) != c.events || len(mail) != c.messages || len(s.EventBridge.From(notify.Source)) > 0 {
				t.Fatalf("%v, with %d events and %d messages", got, len(events), len(mail))
			}
			if len(mail) > 0 && (mail[0].Attributes["key"] != mail[1].Attributes["key"] || mail[1].Attributes["status"].Value != "resolved") {
				t.Errorf("the second message does not resolve the first: %+v", mail)
			}
		})
	}
}
