package handler

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// Handler holds what every pass needs.
type Handler struct {
	Clients  *awsapi.Clients
	Store    store.Store
	Clock    clock.Clock
	Log      *slog.Logger
	Settings config.Settings
	// Queue carries the hints that the handler sends to itself. Only Invoke and Handle need it.
	Queue Queue
	// DeadLetter, if set, takes a malformed message at once. Otherwise the message fails until SQS moves it.
	DeadLetter func(ctx context.Context, body, reason string) error
	// Notifier may be nil: notices then wait in the store for a handler that has one.
	Notifier Notifier
	Metrics  *notify.Metrics

	// Account, if set, is the only one whose events count.
	Account string
	// Actor is the ARN under which writes are made.
	Actor   string
	Version string
	// Observe, if set, is given the result of every pass. Passes may run in parallel.
	Observe func(result.Cluster)
}

// Notifier tells people. It returns the notices that are to be tried again.
type Notifier interface {
	Publish(ctx context.Context, notices []state.Notice) (unsent []state.Notice)
}

// FromEnvironment builds the deployed function's handler.
func FromEnvironment(cfg aws.Config, getenv func(string) string, clk clock.Clock, logs io.Writer) (*Handler, error) {
	for _, name := range []string{config.EnvTable, config.EnvQueueURL} {
		if getenv(name) == "" {
			return nil, fmt.Errorf("the environment variable %s is not set", name)
		}
	}
	settings, err := config.Parse([]byte(cmp.Or(getenv(config.EnvSettings), "{}")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.EnvSettings, err)
	}
	log := slog.New(slog.NewJSONHandler(logs, nil))
	queues := sqs.NewFromConfig(cfg)
	h := &Handler{
		Clients:  awsapi.New(cfg),
		Store:    store.NewDynamo(dynamodb.NewFromConfig(cfg), getenv(config.EnvTable), clk),
		Clock:    clk,
		Log:      log,
		Settings: settings,
		Queue:    SQS(queues, getenv(config.EnvQueueURL)),
		Account:  arn.Parse(getenv(config.EnvRoleARN)).Account,
		Actor:    getenv(config.EnvRoleARN),
		Version:  getenv(config.EnvVersion),
	}
	if url := getenv(config.EnvDeadLetterQueue); url != "" {
		h.DeadLetter = deadLetters(queues, url)
	}
	if settings.Monitoring {
		h.Metrics = notify.NewMetrics(logs, clk)
	}
	publisher := notify.New(cfg, settings, getenv(config.EnvTopicARN), log)
	publisher.Metrics, h.Notifier = h.Metrics, publisher
	return h, nil
}
