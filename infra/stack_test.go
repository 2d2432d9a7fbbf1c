package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/infra/construct"
	"github.com/nodemedic/nodemedic/infra/internal/stack"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

const everything = `{"clusters": ["prod-*", "lab-[0-9]"], "replaceEntries": true, "createTrail": true, "sweepMinutes": 1, "logRetentionDays": 7,
	"memoryMB": 1024, "notifyEmails": ["a@example.com", "b/c@example.com"], "eventBus": "findings", "ignore": [{"cluster": "lab-*", "code": "ReadFailed"}],
	"vpc": {"subnetIds": ["subnet-0123456789abcdef0"], "securityGroupIds": ["sg-0123456789abcdef0"]}}`

// expect compares properties, given as "LogicalID.Path".
func expect(t *testing.T, s *template, want map[string]string) {
	t.Helper()
	for key, value := range want {
		id, path, _ := strings.Cut(key, ".")
		if got := s.text("Nodemedic"+id, path); got != value {
			t.Errorf("%s is %s, want %s", key, got, value)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func parse(t *testing.T, settings string) config.Settings {
	t.Helper()
	parsed, err := config.Parse([]byte(settings))
	if err != nil {
		t.Fatalf("%v in %s", err, settings)
	}
	return parsed
}

// settings is what the function runs with.
func (s *template) settings(t *testing.T) config.Settings {
	t.Helper()
	settings := parse(t, s.environment()[config.EnvSettings])
	var err error
	settings.MemoryMB, err = strconv.Atoi(s.text("NodemedicFunction", "MemorySize"))
	must(t, err)
	return settings
}

// A CLI refuses a deployment that has a setting it does not know, since that could be a guard.
func TestTheFunctionsSettingsHoldOnlyKeysOfTheFirstRelease(t *testing.T) {
	released := strings.Fields(`mode clusters regions forwardEventsFrom nodeRoles replaceEntries respectDeletesBy
		settleSeconds firstGrantSeconds sweepMinutes ignore createTrail notifyEmails notifyFormat notifySeverity
		eventBus monitoring logRetentionDays readClusters vpc`)
	var deployed map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(synth(t, everything).environment()[config.EnvSettings]), &deployed))
	for key := range deployed {
		if !slices.Contains(released, key) {
			t.Errorf("earlier CLIs would refuse the key %s", key)
		}
	}
}

func TestTheConstructDefaultsNewerSettingsThatAreLeftOut(t *testing.T) {
	app := newApp(t, map[string]any{"aws:cdk:bundling-stacks": []string{}})
	settings := construct.DefaultSettings()
	settings.MemoryMB, settings.JoinMinutes = 0, 0
	_, err := construct.New(awscdk.NewStack(app, jsii.String("Platform"), nil), "Medic", settings)
	must(t, err)
	expect(t, stacksOf(t, app)["Platform"], map[string]string{"Function.MemorySize": "512"})
}

func TestCdkJSONGivesOneStack(t *testing.T) {
	data, err := os.ReadFile("../cdk.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Context map[string]any }
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	stacks, err := tryApp(t, homeRegion, file.Context)
	if err != nil {
		t.Fatal(err)
	}
	if settings := parse(t, string(data)); len(settings.ForwardEventsFrom) == 0 {
		equal(t, "stacks", slices.Collect(maps.Keys(stacks)), []string{"nodemedic"})
	}
	equal(t, "the function's settings", stacks[name].settings(t), parse(t, string(data)))
}

func TestDefaults(t *testing.T) {
	s := synth(t, "{}")
	expect(t, s, map[string]string{
		"Function.FunctionName":                   config.FunctionName,
		"Function.Runtime":                        "provided.al2023",
		"Function.Architectures":                  `["arm64"]`,
		"Function.MemorySize":                     "512",
		"Function.Timeout":                        "120",
		"Function.ReservedConcurrentExecutions":   "null",
		"Function.RecursiveLoop":                  "Allow",
		"Function.VpcConfig":                      "null",
		"Function.LoggingConfig.LogGroup":         "/aws/lambda/nodemedic",
		"Logs.RetentionInDays":                    "30",
		"Poller.BatchSize":                        "10",
		"Poller.MaximumBatchingWindowInSeconds":   "null",
		"Poller.ScalingConfig":                    "null",
		"Poller.FunctionResponseTypes":            `["ReportBatchItemFailures"]`,
		"Poller.EventSourceArn":                   s.arnOf("NodemedicQueue"),
		"Queue.VisibilityTimeout":                 "180",
		"Queue.SqsManagedSseEnabled":              "true",
		"Queue.RedrivePolicy.deadLetterTargetArn": s.arnOf("NodemedicDeadLetters"),
		"DeadLetters.SqsManagedSseEnabled":        "true",
		"Table.KeySchema":                         `[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"sk","KeyType":"RANGE"}]`,
		"Table.AttributeDefinitions":              `[{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"sk","AttributeType":"S"}]`,
		"Table.TimeToLiveSpecification":           `{"AttributeName":"expires","Enabled":true}`,
		"Table.BillingMode":                       "PAY_PER_REQUEST",
		"Table.PointInTimeRecoverySpecification":  `{"PointInTimeRecoveryEnabled":true}`,
		"Role.RoleName":                           config.RoleName,
		"Role.Tags":                               `[{"Key":"nodemedic:region","Value":"eu-west-1"}]`,
		"Role.ManagedPolicyArns":                  "null",
		"RuleSweep.Name":                          "nodemedic-sweep",
		"RuleSweep.ScheduleExpression":            "rate(15 minutes)",
		"AlarmSilentSweep.TreatMissingData":       "breaching",
		"AlarmSilentSweep.Period":                 "900",
	})
	equal(t, "optional resources", slices.Concat(s.ids("AWS::CloudTrail"), s.ids("AWS::S3"), s.ids("AWS::SNS::Subscription")), nil)
	for _, id := range []string{"NodemedicQueuePolicy", "NodemedicDeadLettersPolicy", "NodemedicTopicPolicy"} {
		if policy := s.text(id, "PolicyDocument"); !strings.Contains(policy, `{"Bool":{"aws:SecureTransport":"false"}},"Effect":"Deny"`) {
			t.Errorf("%s does not insist on TLS: %s", id, policy)
		}
	}
	for _, id := range s.ids("AWS::Events::Rule") {
		equal(t, id+"'s targets", s.text(id, "Targets"), `[{"Arn":"`+s.arnOf("NodemedicQueue")+`","Id":"queue"}]`)
	}
	// Each alarm and the dashboard are billed by the month.
	equal(t, "monitoring", s.ids("AWS::CloudWatch"), []string{
		"NodemedicAlarmDeadLetters", "NodemedicAlarmErrors", "NodemedicAlarmNoTrail", "NodemedicAlarmNoticesDropped",
		"NodemedicAlarmNoticesUndelivered", "NodemedicAlarmSilentSweep", "NodemedicDashboard",
	})
	for _, id := range s.ids("AWS::CloudWatch::Alarm") {
		equal(t, id+"'s actions", s.text(id, "AlarmActions"), `["`+s.arnOf("NodemedicTopic")+`"]`)
	}
}

func TestNamesAreThoseThatTheFunctionUses(t *testing.T) {
	s := synth(t, "{}")
	expect(t, s, map[string]string{
		"Table.KeySchema": fmt.Sprintf(`[{"AttributeName":%q,"KeyType":"HASH"},{"AttributeName":%q,"KeyType":"RANGE"}]`, store.PartitionKey, store.SortKey),
		"Table.TimeToLiveSpecification.AttributeName": store.TTLAttribute,
		"AlarmSilentSweep.Namespace":                  notify.Namespace,
		"AlarmSilentSweep.MetricName":                 string(notify.Sweeps),
		"AlarmNoTrail.MetricName":                     string(notify.NoTrail),
		"AlarmNoticesUndelivered.MetricName":          string(notify.NoticesUndelivered),
		"AlarmNoticesDropped.MetricName":              string(notify.NoticesDropped),
	})
	dashboard := s.text("NodemedicDashboard", "DashboardBody")
	for _, metric := range []notify.Metric{notify.FindingsOpened, notify.Repairs, notify.RepairsFailed, notify.SecondsToRepair, notify.Sweeps, notify.EventsDropped} {
		if !strings.Contains(dashboard, fmt.Sprintf("[%q,%q", notify.Namespace, metric)) {
			t.Errorf("the dashboard lacks %s", metric)
		}
	}
}

func TestTheAppCompilesNoSDKClient(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".", "./construct").Output()
	must(t, err)
	for pkg := range strings.FieldsSeq(string(linked)) {
		if strings.Contains(pkg, "aws-sdk-go-v2/service/") || strings.Contains(pkg, "cdk-nag") {
			t.Errorf("the app imports %s", pkg)
		}
	}
}

func TestSettingsShapeTheStack(t *testing.T) {
	s := synth(t, everything)
	expect(t, s, map[string]string{
		"RuleSweep.ScheduleExpression":   "rate(1 minute)",
		"AlarmSilentSweep.Period":        "60",
		"AlarmNoticesUndelivered.Period": "60",
		"Logs.RetentionInDays":           "7",
		"Function.MemorySize":            "1024",
		"Function.VpcConfig":             `{"SecurityGroupIds":["sg-0123456789abcdef0"],"SubnetIds":["subnet-0123456789abcdef0"]}`,
		"Trail.IsLogging":                "true",
		"Trail.IsMultiRegionTrail":       "true",
		"Trail.EventSelectors":           `[{"IncludeManagementEvents":true,"ReadWriteType":"WriteOnly"}]`,
	})
	var addresses []string
	for _, id := range s.ids("AWS::SNS::Subscription") {
		addresses = append(addresses, s.text(id, "Endpoint"))
	}
	equal(t, "subscriptions", addresses, []string{"a@example.com", "b/c@example.com"})
	equal(t, "the function's settings", s.settings(t), parse(t, everything))
	equal(t, "monitoring, when off", synth(t, `{"monitoring": false}`).ids("AWS::CloudWatch"), []string{})
}

// A changed logical ID would replace the resource on upgrade: the table would lose what is remembered.
func TestLogicalIDsHoldWhereverTheConstructIs(t *testing.T) {
	app := newApp(t, map[string]any{"aws:cdk:bundling-stacks": []string{}})
	nested := constructs.NewConstruct(awscdk.NewStack(app, jsii.String("Platform"), nil), jsii.String("Tools"))
	if _, err := construct.New(nested, "Medic", parse(t, everything)); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*template{synth(t, everything), stacksOf(t, app)["Platform"]} {
		for id, kind := range map[string]string{
			"NodemedicTable": "DynamoDB::Table", "NodemedicQueue": "SQS::Queue", "NodemedicDeadLetters": "SQS::Queue",
			"NodemedicTopic": "SNS::Topic", "NodemedicLogs": "Logs::LogGroup", "NodemedicTrailBucket": "S3::Bucket",
			"NodemedicTrail": "CloudTrail::Trail", "NodemedicRole": "IAM::Role", "NodemedicFunction": "Lambda::Function",
		} {
			equal(t, id, s.Resources[id].Type, "AWS::"+kind)
		}
		table := s.Resources["NodemedicTable"]
		equal(t, "the table's policies", []string{table.DeletionPolicy, table.UpdateReplacePolicy}, []string{"Retain", "Retain"})
	}
}

func (s *template) outputs() map[string]string {
	values := map[string]string{}
	for id, output := range s.Outputs {
		values[id] = fmt.Sprint(s.resolve(output.Value))
	}
	return values
}

func TestTheOutputsAreTheSameWhereverTheConstructIs(t *testing.T) {
	app := newApp(t, map[string]any{"aws:cdk:bundling-stacks": []string{}})
	nested := constructs.NewConstruct(awscdk.NewStack(app, jsii.String("Platform"), nil), jsii.String("Tools"))
	_, err := construct.New(nested, "Medic", parse(t, everything))
	must(t, err)
	for _, s := range []*template{synth(t, everything), stacksOf(t, app)["Platform"]} {
		env := s.environment()
		equal(t, "outputs", s.outputs(), map[string]string{
			"NodemedicTopicArn": env[config.EnvTopicARN], "NodemedicTableName": env[config.EnvTable], "NodemedicRoleArn": env[config.EnvRoleARN],
			"NodemedicQueueUrl": env[config.EnvQueueURL], "NodemedicDeadLetterQueueUrl": env[config.EnvDeadLetterQueue],
			"NodemedicFunctionName": config.FunctionName, "NodemedicLogGroupName": "/aws/lambda/nodemedic",
			"NodemedicEventBusArn": "arn:aws:events:eu-west-1:111122223333:event-bus/findings",
		})
	}
}

func TestNothingAssumesAPartition(t *testing.T) {
	s := synth(t, everything).in(testAccount, "cn-north-1")
	for id, r := range s.Resources {
		if text := fmt.Sprint(s.resolve(r.Properties)); strings.Contains(text, "arn:aws:") {
			t.Errorf("%s names the aws partition: %s", id, text)
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	var many []string
	for i := range 60 {
		many = append(many, fmt.Sprintf("arn:aws:iam::111122223333:role/administrator-%d", i))
	}
	for _, test := range []struct {
		region, key string
		value       any
		want        string
	}{
		{homeRegion, "nodemedic", map[string]any{"mdoe": "report"}, `unknown key "mdoe"`},
		{homeRegion, "nodemedic", `{"mode": "off"}`, `mode: "off"`},
		{homeRegion, "nodemedic", `{"mode": `, "nodemedic: "},
		{homeRegion, "nodemedic", `{"ignore": [{"cluster": "*", "code": "ReadFaild"}]}`, `ignore[0].code: "ReadFaild"`},
		{homeRegion, "nodemedic", map[string]any{"respectDeletesBy": many}, "4 KB"},
		{homeRegion, "nodemedic", `{"forwardEventsFrom": ["cn-north-1"]}`, "cn-north-1 is not in the partition"},
		{"", "nodemedic", `{"forwardEventsFrom": ["us-west-2"]}`, "forwardEventsFrom: needs the stack's region"},
		{homeRegion, "nodemedic", map[string]any{"mode": nil}, "mode: null"},
		{homeRegion, "mode", "report", `"mode" belongs inside`},
		{homeRegion, "nodemedic.mode", "report", `"nodemedic.mode" is not read`},
	} {
		if _, err := tryApp(t, test.region, map[string]any{test.key: test.value}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.key, err, test.want)
		}
	}
}

func TestForwarding(t *testing.T) {
	var all, iam []string
	for _, rule := range event.Rules() {
		if all = append(all, "nodemedic-"+rule.Name); rule.Global {
			iam = append(iam, "nodemedic-"+rule.Name)
		}
	}
	slices.Sort(all)
	for _, test := range []struct {
		home, from, bus string
		want            map[string][]string
	}{
		{"eu-west-1", `"eu-west-1", "us-west-2"`, "arn:aws:events:eu-west-1", map[string][]string{"us-west-2": all, "us-east-1": iam}},
		{"eu-west-1", `"us-east-1"`, "arn:aws:events:eu-west-1", map[string][]string{"us-east-1": all}},
		{"us-east-1", `"eu-west-1"`, "arn:aws:events:us-east-1", map[string][]string{"eu-west-1": all}},
		{"us-gov-east-1", `"us-gov-east-1"`, "arn:aws-us-gov:events:us-gov-east-1", map[string][]string{"us-gov-west-1": iam}},
	} {
		stacks := synthAll(t, test.home, `{"forwardEventsFrom": [`+test.from+`]}`)
		delete(stacks, name)
		got := map[string][]string{}
		for stackName, s := range stacks {
			equal(t, "stack name", stackName, "nodemedic-forward-"+s.region)
			for _, id := range s.ids("AWS::Events::Rule") {
				got[s.region] = append(got[s.region], s.nameOf(id))
				if targets := s.text(id, "Targets"); !strings.Contains(targets, test.bus+":"+testAccount+":event-bus/default") {
					t.Errorf("%s in %s sends to %s", id, s.region, targets)
				}
			}
			equal(t, stackName+"'s parameters, which would need a bootstrap", len(s.Parameters), 0)
		}
		equal(t, "forwarding to "+test.home, got, test.want)
	}
}

// With the same settings, the plain template and the app must make the same resources.
func TestPlainTemplateMatchesTheApp(t *testing.T) {
	app := newApp(t, map[string]any{})
	if _, err := stack.Plain(app, config.Default(), "v1.2.3", "function.zip"); err != nil {
		t.Fatal(err)
	}
	stack.PlainForwarder(app)
	stacks := stacksOf(t, app)
	if _, ok := stacks[name].Parameters["BootstrapVersion"]; ok {
		t.Error("the plain template needs a CDK bootstrap")
	}

	const central = "arn:aws:events:eu-west-1:444455556666:event-bus/findings"
	const roles = `[{"cluster": "prod-*", "role": "{cluster}-node", "type": "EC2"}]`
	for settings, arguments := range map[string]map[string]string{
		`{}`: {},
		`{"mode": "report", "replaceEntries": true, "monitoring": false, "memoryMB": 256}`: {
			"Mode": "report", "ReplaceEntries": "true", "Monitoring": "false", "MemoryMB": "256",
		},
		`{"replaceEntries": true, "createTrail": true, "settleSeconds": 0, "regions": ["eu-west-1"], "eventBus": "` + central + `", "nodeRoles": ` + roles + `}`: {
			"ReplaceEntries": "true", "CreateTrail": "true", "SettleSeconds": "0", "Regions": `["eu-west-1"]`, "EventBusArn": central, "NodeRoles": roles,
		},
	} {
		plain, want := stacks[name].with(arguments), synth(t, settings)
		equal(t, "resources", plain.ids(""), want.ids(""))
		equal(t, "outputs", plain.outputs(), want.outputs())
		equal(t, "policies", plain.rolePolicies(), want.rolePolicies())
		equal(t, "settings", plain.settings(t), parse(t, settings))
		equal(t, "version", plain.environment()[config.EnvVersion], "v1.2.3")
	}

	forwarder := stacks["nodemedic-forward"].with(map[string]string{"HomeRegion": homeRegion})
	equal(t, "forwarding at home", forwarder.ids(""), []string{})
	equal(t, "rules elsewhere", len(forwarder.in(testAccount, "us-west-2").ids("AWS::Events::Rule")), len(event.Rules()))
	forwarder = forwarder.in(testAccount, "us-east-1").with(map[string]string{"HomeRegion": homeRegion, "Events": "iam"})
	equal(t, "rules for IAM alone", forwarder.ids("AWS::Events::Rule"), []string{"NodemedicRuleIamCalls"})
}
