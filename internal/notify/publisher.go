// Package notify tells people and other systems what happened. The tracker opens and closes findings, gathers them
// into incidents and posts notices, and the publisher sends them through each channel. What it sends is public, and
// documented in docs/alerts.md and docs/events.md.
package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// Channel is one way to tell of a notice.
type Channel interface {
	// Name is stored in state.Notice.SentTo.
	Name() string
	// Target says in words where it sends.
	Target() string
	// Takes reports whether the channel is for such a notice at all.
	Takes(notice state.Notice) bool
	// Send returns an error for each notice, nil if it was sent. It keeps those about one subject in order.
	Send(ctx context.Context, notices []state.Notice) []error
}

// Publisher sends a cluster's outbox.
type Publisher struct {
	Channels []Channel
	Log      *slog.Logger
	Metrics  *Metrics
}

// New has the event bus as two channels, and the topic unless topicARN is empty. A bus whose policy lets in only the
// findings' source must not lose them because it refuses the incidents.
func New(cfg aws.Config, settings config.Settings, topicARN string, log *slog.Logger) *Publisher {
	findings := newBus(cfg, settings)
	incidents := findings
	incidents.forIncidents = true
	p := &Publisher{Channels: []Channel{findings, incidents}, Log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	if topicARN != "" {
		p.Channels = append(p.Channels, newTopic(cfg, settings, topicARN))
	}
	return p
}

// beside is the config for a resource's region. It gives up early: the outbox is the real retry.
func beside(cfg aws.Config, resource string) aws.Config {
	cfg.Region, cfg.RetryMaxAttempts = cmp.Or(arn.Parse(resource).Region, cfg.Region), 2
	return cfg
}

// Publish sends each notice to the channels that lack it. It returns, in order, those that some channel still lacks,
// with SentTo brought up to date. None is given up while every channel takes some.
func (p *Publisher) Publish(ctx context.Context, notices []state.Notice) (unsent []state.Notice) {
	notices = slices.DeleteFunc(slices.Clone(notices), func(notice state.Notice) bool {
		unknown := detailType(notice.Kind) == ""
		if unknown {
			p.Log.WarnContext(ctx, "dropped a notice of an unknown kind", "notice", notice.ID, "kind", notice.Kind)
		}
		return unknown
	})
	ctx, cancel := context.WithTimeout(ctx, timing.PublishTimeout)
	defer cancel()
	deliveries := make([]delivery, len(p.Channels))
	var all sync.WaitGroup
	for i, channel := range p.Channels {
		all.Go(func() { deliveries[i] = p.deliver(ctx, channel, notices) })
	}
	all.Wait()

	for place, notice := range notices {
		for i, channel := range p.Channels {
			if deliveries[i].sent[place] {
				notice.SentTo = append(slices.Clip(notice.SentTo), channel.Name())
			}
		}
		if slices.ContainsFunc(p.Channels, func(channel Channel) bool { return lacks(channel, notice) }) {
			unsent = append(unsent, notice)
		}
	}
	if slices.ContainsFunc(deliveries, delivery.down) {
		unsent = p.trim(ctx, unsent)
		p.Metrics.Add(NoticesUndelivered, float64(len(unsent)))
	}
	return unsent
}

func lacks(channel Channel, notice state.Notice) bool {
	return channel.Takes(notice) && !slices.Contains(notice.SentTo, channel.Name())
}

// delivery is how one channel fared.
type delivery struct {
	// sent is keyed by place in the outbox.
	sent   map[int]bool
	failed int
}

// down is false for a channel that only ran out of time on a long outbox.
func (d delivery) down() bool { return d.failed > 0 && len(d.sent) == 0 }

func (p *Publisher) deliver(ctx context.Context, channel Channel, notices []state.Notice) delivery {
	var due []state.Notice
	var places []int
	for place, notice := range notices {
		if lacks(channel, notice) {
			due, places = append(due, notice), append(places, place)
		}
	}
	d := delivery{sent: map[int]bool{}}
	for i, err := range channel.Send(ctx, due) {
		if err == nil {
			d.sent[places[i]] = true
			continue
		}
		if d.failed++; !errors.Is(err, errNotTried) {
			p.Log.WarnContext(ctx, "a notice was not sent, and stays in the outbox", "channel", channel.Name(),
				"notice", due[i].ID, "region", due[i].Region, "cluster", due[i].Cluster, "error", awsapi.Reason(err))
		}
	}
	return d
}

var errNotTried = errors.New("it waits behind a notice that was not sent")

// notTried is the result of a Send before it has sent anything.
func notTried(notices []state.Notice) []error {
	return slices.Repeat([]error{errNotTried}, len(notices))
}
