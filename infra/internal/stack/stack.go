// Package stack defines nodemedic's AWS resources, for the CDK app, the construct and the plain templates.
//
// It imports no package that imports an SDK client, which would add minutes to a first deployment. So the table's
// keys and the metrics' names are spelled out, and tests hold them to those of store and notify.
package stack

import (
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/diagnose"
)

// Description is the home stack's description.
const Description = "nodemedic: names why EKS nodes fail to join, and restores node access entries"

// Options shape a deployment.
type Options struct {
	Settings config.Settings
	// FunctionDir holds the built function. Without it, New builds the function.
	FunctionDir string
	// SkipForwarderBootstrap deploys the forwarding stacks with the caller's own credentials, so that their
	// regions need no `cdk bootstrap`.
	SkipForwarderBootstrap bool
}

// Deployment is the resources of the home region.
type Deployment struct {
	Function awslambda.Function
	Topic    awssns.Topic

	scope              constructs.Construct
	table              awsdynamodb.Table
	queue, deadLetters awssqs.Queue
	logs               awslogs.CfnLogGroup
	role               awsiam.Role
}

// New adds a deployment to the stack that holds scope, and its forwarding stacks beside that one.
func New(scope constructs.Construct, id string, o Options) (*Deployment, error) {
	s, home := o.Settings, awscdk.Stack_Of(scope)
	encoded, err := check(s)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	regions, err := forwardedRegions(home, s)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}

	scope = constructs.NewConstruct(scope, &id)
	scratch, err := os.MkdirTemp("", "nodemedic-function-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	code, err := functionCode(home, o.FunctionDir, scratch)
	if err != nil {
		return nil, err
	}

	d := newDeployment(scope, s, code, encoded, busARN(s.EventBus))
	if s.Mode == config.Repair {
		d.allowRepair(s.Clusters)
		if s.ReplaceEntries {
			d.allowReplace(s.Clusters)
		}
	}
	for _, address := range s.NotifyEmails {
		d.subscribe("Email "+address, address)
	}
	if s.CreateTrail {
		d.addTrail()
	}
	if s.Monitoring {
		d.addMonitoring(s.Sweep())
	}
	for _, region := range regions {
		addForwardingStack(home, region, o)
	}
	return d, nil
}

// newDeployment adds what every deployment has. The plain template passes tokens for the last two.
func newDeployment(scope constructs.Construct, s config.Settings, code awslambda.Code, encodedSettings, bus string) *Deployment {
	d := &Deployment{scope: scope}
	d.addTable()
	d.addLogGroup(s.LogRetentionDays)
	d.addTopic()
	d.addQueues()
	d.addRole(bus, s.VPC != nil)
	d.addFunction(s, code, encodedSettings)
	d.addRules(s.SweepMinutes)
	d.addOutputs(bus)
	return d
}

// check refuses what the function would refuse when it starts, and returns the settings as it will read them.
func check(s config.Settings) (encoded string, err error) {
	if err := s.Validate(); err != nil {
		return "", err
	}
	if err := s.CheckCodes(diagnose.Codes()); err != nil {
		return "", err
	}
	return encodeSettings(s)
}

func busARN(nameOrARN string) string {
	if strings.HasPrefix(nameOrARN, "arn:") {
		return nameOrARN
	}
	return localARN("events", "event-bus/"+nameOrARN)
}

// ownARN names a resource of the stack's account. The region may be "*", or "" for a global service.
func ownARN(service, region, resource string) string {
	return strings.Join([]string{"arn", *awscdk.Aws_PARTITION(), service, region, *awscdk.Aws_ACCOUNT_ID(), resource}, ":")
}

// localARN names a resource of the stack's account and region.
func localARN(service, resource string) string {
	return ownARN(service, *awscdk.Aws_REGION(), resource)
}

// resourceOf is the CloudFormation resource that a construct is, or stands for.
func resourceOf(c constructs.IConstruct) awscdk.CfnResource {
	if resource, ok := c.(awscdk.CfnResource); ok {
		return resource
	}
	return c.Node().DefaultChild().(awscdk.CfnResource)
}

// pin fixes a logical ID, so that moving or renaming a construct never replaces a resource that holds state or
// has a fixed name.
func pin(c constructs.IConstruct, id string) {
	resourceOf(c).OverrideLogicalId(jsii.String("Nodemedic" + id))
}

// waiver is a rule of cdk-nag's AwsSolutions pack that does not apply, and why.
type waiver struct{ rule, reason string }

// waive writes the metadata that cdk-nag reads, which keeps cdk-nag itself out of importers' builds.
func waive(c constructs.IConstruct, waivers ...waiver) {
	var rules []map[string]string
	for _, w := range waivers {
		rules = append(rules, map[string]string{"id": "AwsSolutions-" + w.rule, "reason": w.reason})
	}
	resourceOf(c).AddMetadata(jsii.String("cdk_nag"), map[string]any{"rules_to_suppress": rules})
}
