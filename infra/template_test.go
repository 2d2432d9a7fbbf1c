package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/nodemedic/nodemedic/infra/internal/gobuild"
	"github.com/nodemedic/nodemedic/internal/arn"
)

const (
	testAccount = "111122223333"
	homeRegion  = "eu-west-1"
)

func TestMain(m *testing.M) {
	// The Node process that the tests share must not inherit one test's context.
	awscdk.Aws_REGION()
	defer jsii.Close()
	m.Run()
}

// template is a stack as CloudFormation would make it in one account and region.
type template struct {
	account, region string
	arguments       map[string]string

	Parameters map[string]struct{ Default any }
	Conditions map[string]any
	Resources  map[string]resource
	Outputs    map[string]struct{ Value any }
}

type resource struct {
	Type, Condition, DeletionPolicy, UpdateReplacePolicy string
	Properties                                           map[string]any
}

func newApp(t *testing.T, context map[string]any) awscdk.App {
	return awscdk.NewApp(&awscdk.AppProps{Outdir: jsii.String(t.TempDir()), Context: &context})
}

// tryApp runs the app with a stand-in for the function, and returns its stacks by name.
func tryApp(t *testing.T, region string, context map[string]any) (map[string]*template, error) {
	t.Helper()
	function := t.TempDir()
	if err := os.WriteFile(filepath.Join(function, gobuild.Bootstrap), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(context)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("CDK_CONTEXT_JSON", string(encoded))
	app := newApp(t, map[string]any{})
	if err := define(app, region, function); err != nil {
		return nil, err
	}
	return stacksOf(t, app), nil
}

func stacksOf(t *testing.T, app awscdk.App) map[string]*template {
	t.Helper()
	stacks := map[string]*template{}
	for _, artifact := range *app.Synth(nil).Stacks() {
		stack := &template{account: testAccount, region: strings.Replace(*artifact.Environment().Region, "unknown-region", homeRegion, 1)}
		convert(t, artifact.Template(), stack)
		stacks[*artifact.StackName()] = stack
	}
	return stacks
}

func synthAll(t *testing.T, region, settings string) map[string]*template {
	t.Helper()
	stacks, err := tryApp(t, region, map[string]any{"nodemedic": settings})
	if err != nil {
		t.Fatal(err)
	}
	return stacks
}

var homeStacks = map[string]*template{}

// synth is the home stack, which is the same in every region.
func synth(t *testing.T, settings string) *template {
	t.Helper()
	if homeStacks[settings] == nil {
		homeStacks[settings] = synthAll(t, "", settings)[name]
	}
	return homeStacks[settings]
}

func convert(t *testing.T, from, into any) {
	t.Helper()
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s template) in(account, region string) *template {
	s.account, s.region = account, region
	return &s
}

func (s template) with(arguments map[string]string) *template {
	s.arguments = arguments
	return &s
}

// ids is the logical IDs of the resources that get made and whose type starts with a prefix.
func (s *template) ids(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Resources)), func(id string) bool {
		r := s.Resources[id]
		return !strings.HasPrefix(r.Type, prefix) || r.Condition != "" && !s.holds(r.Condition)
	})
}

// get is a resource's property at a dotted path, resolved.
func (s *template) get(id, path string) any {
	var value any = s.Resources[id].Properties
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return s.resolve(value)
}

func (s *template) text(id, path string) string {
	value := s.get(id, path)
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value)
	return string(data)
}

func (s *template) holds(condition string) bool { return s.resolve(s.Conditions[condition]).(bool) }

// resolve evaluates the intrinsic functions that our templates use, and panics at any other.
func (s *template) resolve(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = s.resolve(item)
		}
		return items
	case map[string]any:
		object := map[string]any{}
		for key, member := range value {
			if key == "Ref" {
				return s.ref(member.(string))
			}
			if function, ok := strings.CutPrefix(key, "Fn::"); ok {
				return s.call(function, s.resolve(member))
			}
			object[key] = s.resolve(member)
		}
		return object
	}
	return value
}

func (s *template) call(function string, argument any) any {
	args, _ := argument.([]any)
	switch function {
	case "Join":
		var parts []string
		for _, part := range args[1].([]any) {
			parts = append(parts, part.(string))
		}
		return strings.Join(parts, args[0].(string))
	case "Sub":
		return strings.NewReplacer("${AWS::AccountId}", s.account, "${AWS::Region}", s.region).Replace(argument.(string))
	case "GetAtt":
		if args[1] == "QueueName" {
			return args[0]
		}
		return s.arnOf(args[0].(string))
	case "If":
		if s.holds(args[0].(string)) {
			return args[1]
		}
		return args[2]
	case "Equals":
		return args[0] == args[1]
	case "Not":
		return args[0] == false
	case "And":
		return !slices.Contains(args, any(false))
	}
	panic("no evaluator for Fn::" + function)
}

func (s *template) ref(id string) string {
	if value, ok := s.arguments[id]; ok {
		return value
	}
	if parameter, ok := s.Parameters[id]; ok {
		return fmt.Sprint(parameter.Default)
	}
	switch id {
	case "AWS::AccountId":
		return s.account
	case "AWS::Region":
		return s.region
	case "AWS::Partition":
		return arn.PartitionOf(s.region)
	}
	switch s.Resources[id].Type {
	case "AWS::SQS::Queue":
		return "https://sqs." + s.region + ".amazonaws.com/" + s.account + "/" + id
	case "AWS::SNS::Topic":
		return s.arnOf(id)
	}
	return s.nameOf(id)
}

// nameOf stands the logical ID in for a generated name.
func (s *template) nameOf(id string) string {
	for _, key := range []string{"Name", "RoleName", "FunctionName", "LogGroupName", "AlarmName"} {
		if name, ok := s.Resources[id].Properties[key].(string); ok {
			return name
		}
	}
	return id
}

func (s *template) arnOf(id string) string {
	form := map[string]string{
		"AWS::SQS::Queue":        "sqs:REGION:ACCOUNT:NAME",
		"AWS::SNS::Topic":        "sns:REGION:ACCOUNT:NAME",
		"AWS::DynamoDB::Table":   "dynamodb:REGION:ACCOUNT:table/NAME",
		"AWS::Logs::LogGroup":    "logs:REGION:ACCOUNT:log-group:NAME:*",
		"AWS::CloudWatch::Alarm": "cloudwatch:REGION:ACCOUNT:alarm:NAME",
		"AWS::Events::Rule":      "events:REGION:ACCOUNT:rule/NAME",
		"AWS::IAM::Role":         "iam::ACCOUNT:role/NAME",
		"AWS::S3::Bucket":        "s3:::NAME",
	}[s.Resources[id].Type]
	if form == "" {
		panic("no ARN for " + id)
	}
	return "arn:" + arn.PartitionOf(s.region) + ":" + strings.NewReplacer("REGION", s.region, "ACCOUNT", s.account, "NAME", s.nameOf(id)).Replace(form)
}

func (s *template) environment() map[string]string {
	variables := map[string]string{}
	for name, value := range s.get("NodemedicFunction", "Environment.Variables").(map[string]any) {
		variables[name] = value.(string)
	}
	return variables
}

// rolePolicies is the JSON text of each policy of the function's role.
func (s *template) rolePolicies() []string {
	var documents []string
	for _, inline := range s.get("NodemedicRole", "Policies").([]any) {
		data, _ := json.Marshal(inline.(map[string]any)["PolicyDocument"])
		documents = append(documents, string(data))
	}
	for _, id := range s.ids("AWS::IAM::Policy") {
		documents = append(documents, s.text(id, "PolicyDocument"))
	}
	return documents
}
