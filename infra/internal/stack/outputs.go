package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

// addOutputs gives each output the same name wherever the construct is. None is exported, since a stack that imported
// one would block an upgrade.
func (d *Deployment) addOutputs(bus string) {
	for _, output := range []struct {
		name, meaning string
		value         *string
	}{
		{"TopicArn", "The SNS topic for incidents and alarms. Subscribe to it.", d.Topic.TopicArn()},
		{"EventBusArn", "The bus that gets nodemedic's events.", &bus},
		{"FunctionName", "The Lambda function.", d.Function.FunctionName()},
		{"RoleArn", "The function's role.", d.role.RoleArn()},
		{"LogGroupName", "The function's log.", d.logs.Ref()},
		{"TableName", "The table with each cluster's state, the journal and the pauses.", d.table.TableName()},
		{"QueueUrl", "The queue of events for the function.", d.queue.QueueUrl()},
		{"DeadLetterQueueUrl", "The queue of events that the function could not handle.", d.deadLetters.QueueUrl()},
	} {
		awscdk.NewCfnOutput(d.scope, jsii.String(output.name+"Output"), &awscdk.CfnOutputProps{Value: output.value, Description: &output.meaning}).
			OverrideLogicalId(jsii.String("Nodemedic" + output.name))
	}
}
