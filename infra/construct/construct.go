// Package construct adds nodemedic to a Go CDK app.
//
//	settings := construct.DefaultSettings()
//	settings.Mode = "report"
//	medic, err := construct.New(stack, "Nodemedic", settings)
//
// An account takes one deployment. Synthesis compiles the function from the module cache, so it needs the go
// command and no Docker. A unit test skips that by setting the context key "aws:cdk:bundling-stacks" to an empty list.
package construct

import (
	"cmp"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/nodemedic/nodemedic/infra/internal/stack"
	"github.com/nodemedic/nodemedic/internal/config"
)

type (
	// Settings holds the keys of docs/settings.md, as literal values and not tokens. Start from DefaultSettings.
	Settings = config.Settings
	// NodeRole is a row of Settings.NodeRoles.
	NodeRole = config.NodeRole
	// Ignore is a row of Settings.Ignore.
	Ignore = config.Ignore
	// VPC is the value of Settings.VPC.
	VPC = config.VPC
)

// DefaultSettings is what a deployment gets when nothing is set.
func DefaultSettings() Settings { return config.Default() }

// Nodemedic is a deployment.
type Nodemedic struct {
	// Function runs every pass.
	Function awslambda.IFunction
	// Topic carries incidents, repairs and alarms to people.
	Topic awssns.ITopic
}

// New adds a deployment to the stack that holds scope. Settings.ForwardEventsFrom adds a stack beside it for each
// further region, and needs that stack's region to be set. The error names each setting that is refused.
func New(scope constructs.Construct, id string, settings Settings) (*Nodemedic, error) {
	// An app that was written before these settings may fill in the struct without them.
	settings.JoinMinutes = cmp.Or(settings.JoinMinutes, config.Default().JoinMinutes)
	settings.MemoryMB = cmp.Or(settings.MemoryMB, config.Default().MemoryMB)
	deployment, err := stack.New(scope, id, stack.Options{Settings: settings})
	if err != nil {
		return nil, err
	}
	return &Nodemedic{Function: deployment.Function, Topic: deployment.Topic}, nil
}
