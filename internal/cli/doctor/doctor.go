// Package doctor checks that a deployment is able to do its job. Only SendTest writes.
package doctor

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/deployment"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/collect/trail"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// Deployment is what to check, and the means to look at it.
type Deployment struct {
	deployment.Deployment
	Clients    *awsapi.Clients
	Clock      clock.Clock
	CLIVersion string
}

// Status is a check's verdict.
type Status string

// The statuses. Failed means that faults in clusters are missed or found late.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Unknown Status = "unknown"
)

// Result is one check's outcome. Its Detail is raw: whoever shows it must quote it.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Fix is set for every status but OK.
	Fix finding.Fix `json:"fix,omitzero"`
}

// Run makes all checks at once, and returns their results in the order in which an event travels.
func Run(ctx context.Context, d Deployment) []Result {
	var checks []func(context.Context) []Result
	for _, region := range event.Regions(d.Region, d.Settings.ForwardEventsFrom) {
		checks = append(checks,
			func(ctx context.Context) []Result { return []Result{d.checkTrail(ctx, region)} },
			func(ctx context.Context) []Result { return d.checkRules(ctx, region) })
	}
	for _, check := range []func(context.Context) Result{
		d.checkQueue, d.checkDeadLetters, d.checkSweep, d.checkTopic, d.checkPauses, d.checkVersion,
	} {
		checks = append(checks, func(ctx context.Context) []Result { return []Result{check(ctx)} })
	}
	results := make([][]Result, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		all.Go(func() { results[i] = check(ctx) })
	}
	all.Wait()
	return slices.Concat(results...)
}

func unknown(name string, err error) Result {
	action := awsapi.Action(err)
	if awsapi.IsDenied(err) {
		return Result{name, Unknown, action + " was denied", finding.Advise("run this again with credentials that allow " + action)}
	}
	return Result{name, Unknown, strings.TrimPrefix(action+": "+awsapi.Reason(err), ": "), finding.Advise("run this again")}
}

// gone is for a part of the stack that was deleted behind CloudFormation's back, which a deploy does not notice.
func gone(name, what string) Result {
	return Result{name, Failed, what + " does not exist", finding.Advise("delete the stack and deploy it again: a plain deploy does not bring back what was deleted by hand")}
}

// resource is the ARN of something in the home region.
func (d Deployment) resource(service, name string) string {
	return strings.Join([]string{"arn", arn.Parse(d.RoleARN).Partition, service, d.Region, d.Account, name}, ":")
}

func (d Deployment) queueARN(url string) string { return d.resource("sqs", arn.Name(url)) }

func (d Deployment) checkTrail(ctx context.Context, region string) Result {
	name := "trail in " + region
	c, err := trail.Read(ctx, d.Clients.In(region))
	const silent = ", so the rules for API calls never fire there"
	switch {
	case err != nil:
		return unknown(name, err)
	case c.By != "" && !c.IAM && c.Presumed == "" && slices.Contains(event.IAMRegions(region), region):
		return Result{name, Warning, c.By + " leaves out global services, so changes to IAM roles wait for the next full diagnosis",
			finding.Advise("have it log them").Run(trailCommand("update-trail", c.By, "--include-global-service-events")...)}
	case c.By != "":
		return Result{Name: name, Status: OK, Detail: c.By + " logs write management events"}
	case c.Presumed != "":
		return Result{name, Unknown, "the organisation's trail " + c.Presumed + " cannot be read from this account, and is taken to be logging",
			finding.Advise("confirm it from the account that owns the trail").Run(trailCommand("get-trail-status", c.Presumed)...)}
	case len(c.Stopped) > 0:
		return Result{name, Failed, c.Stopped[0] + " is stopped" + silent,
			finding.Advise("start it, from the account that owns it").Run(trailCommand("start-logging", c.Stopped[0])...)}
	}
	detail := "no trail logs write management events" + silent
	if len(c.Unselected) > 0 {
		detail += "; the event selectors of " + strings.Join(c.Unselected, " and ") + " leave them out"
	}
	return Result{name, Failed, detail, finding.Advise(
		`set "createTrail": true and deploy again; the first copy of management events is free, and S3 bills their storage`).
		Run("cdk", "deploy", "--all")}
}

// trailCommand runs in the trail's own region, the only one in which it can be changed.
func trailCommand(verb, trailARN string, more ...string) []string {
	return append([]string{"aws", "cloudtrail", verb, "--region", arn.Parse(trailARN).Region, "--name", trailARN}, more...)
}
