// Package awsapi builds SDK clients and sorts their errors.
package awsapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
)

// Clients hands out one account's clients, region by region.
type Clients struct {
	config  aws.Config
	mu      sync.Mutex
	regions map[string]*Region
	bulky   chan struct{}
}

// bulkyCallsAtOnce bounds the memory that large replies take, in all regions and passes together.
const bulkyCallsAtOnce = 3

// Region holds one region's clients. Each is built when first asked for.
type Region struct {
	Config      aws.Config
	EKS         func() *eks.Client
	EC2         func() *ec2.Client
	IAM         func() *iam.Client
	AutoScaling func() *autoscaling.Client
	KMS         func() *kms.Client
	STS         func() *sts.Client
	CloudTrail  func() *cloudtrail.Client
	Logs        func() *cloudwatchlogs.Client
}

// New makes clients whose home is the config's region.
func New(config aws.Config) *Clients {
	config.APIOptions = append(slices.Clip(config.APIOptions), refuseWritesWhenReadOnly, limitCalls)
	return &Clients{config: config, regions: map[string]*Region{}, bulky: make(chan struct{}, bulkyCallsAtOnce)}
}

// With makes clients of the same account whose calls also pass through some middleware.
func (c *Clients) With(option func(*middleware.Stack) error) *Clients {
	config := c.config
	config.APIOptions = append(slices.Clip(config.APIOptions), option)
	return &Clients{config: config, regions: map[string]*Region{}, bulky: c.bulky}
}

// AdmitBulky waits until there is room for a call with a large reply. Call done once the reply has been used.
func (c *Clients) AdmitBulky(ctx context.Context) (done func(), err error) {
	select {
	case c.bulky <- struct{}{}:
		return func() { <-c.bulky }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Home is the config's own region.
func (c *Clients) Home() *Region { return c.In(c.config.Region) }

// In is a region's clients.
func (c *Clients) In(region string) *Region {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.regions[region] == nil {
		config := c.config
		config.Region = region
		c.regions[region] = &Region{
			Config:      config,
			EKS:         lazy(config, eks.NewFromConfig),
			EC2:         lazy(config, ec2.NewFromConfig),
			IAM:         lazy(config, iam.NewFromConfig),
			AutoScaling: lazy(config, autoscaling.NewFromConfig),
			KMS:         lazy(config, kms.NewFromConfig),
			STS:         lazy(config, sts.NewFromConfig),
			CloudTrail:  lazy(config, cloudtrail.NewFromConfig),
			Logs:        lazy(config, cloudwatchlogs.NewFromConfig),
		}
	}
	return c.regions[region]
}

func lazy[Client, Options any](config aws.Config, build func(aws.Config, ...func(*Options)) *Client) func() *Client {
	return sync.OnceValue(func() *Client { return build(config) })
}

type readOnlyKey struct{}

// ReadOnly is a context in which these clients refuse to send anything but a read.
func ReadOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

func refuseWritesWhenReadOnly(stack *middleware.Stack) error {
	for _, verb := range [...]string{"Describe", "List", "Get", "Simulate", "Lookup", "Filter", "Search", "Query", "Test"} {
		if strings.HasPrefix(stack.ID(), verb) {
			return nil
		}
	}
	refuse := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		if ctx.Value(readOnlyKey{}) != nil {
			return middleware.InitializeOutput{}, middleware.Metadata{}, fmt.Errorf("%s is a write, and this stage only reads", stack.ID())
		}
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ReadOnly", refuse), middleware.Before)
}
