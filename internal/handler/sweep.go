package handler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// thoroughPerSweep bounds the routine full diagnoses of one sweep, since IAM has one rate for all regions. A larger
// fleet takes turns.
const thoroughPerSweep = 50

// Clusters lists the watched clusters of every watched region, in order, and the regions that could not be listed.
func (h *Handler) Clusters(ctx context.Context) (keys []store.Key, failed map[string]error, err error) {
	regions, err := collect.Regions(ctx, h.Clients, h.Settings)
	if err != nil {
		return nil, nil, err
	}
	fleet := collect.Clusters(ctx, h.Clients, regions)
	return h.watchedKeys(fleet), fleet.Failed, nil
}

func (h *Handler) watchedKeys(fleet collect.Fleet) (keys []store.Key) {
	for _, region := range slices.Sorted(maps.Keys(fleet.Names)) {
		for _, name := range fleet.Names[region] {
			if h.Settings.Watches(name) {
				keys = append(keys, store.Key{Region: region, Cluster: name})
			}
		}
	}
	return keys
}

// sweep queues one message for each cluster, spread over the interval so that events never wait behind them.
func (h *Handler) sweep(ctx context.Context, hops int) error {
	regions, err := collect.Regions(ctx, h.Clients, h.Settings)
	if err != nil {
		return err
	}
	last := h.lastSweep(ctx)
	home := h.Clients.Home().Config.Region
	// One passing denial must not hide a region's clusters for a day, nor clear the alarm for its missing trail.
	listing := newDenials(last.DeniedRegions, h.Clock.Now(), append(last.ClusterRegions, home))
	checking := newDenials(last.DeniedTrails, h.Clock.Now(), append(last.NoTrail, home))

	// Beside the listing, so that a silent region is waited for once.
	var trails collect.Trails
	var trailCheck sync.WaitGroup
	defer trailCheck.Wait()
	trailCheck.Go(func() {
		trails = collect.CheckTrails(ctx, h.Clients, checking.toAsk(event.Regions(home, h.Settings.ForwardEventsFrom)))
	})

	known, err := h.Store.Known(ctx)
	if err != nil {
		h.Log.Error("the sweep could not list the known clusters", "error", err.Error())
	}
	listing.exempt = append(listing.exempt, regionsOf(slices.SortedFunc(maps.Keys(known), store.Key.Compare))...)
	fleet := collect.Clusters(ctx, h.Clients, listing.toAsk(regions))
	for region, err := range fleet.Failed {
		h.Log.Error("the sweep could not list a region", "region", region, "error", awsapi.Reason(err))
	}
	listed, now := h.watchedKeys(fleet), h.Clock.Now()
	if err := h.Queue.Send(ctx, h.spread(slices.Concat(listed, h.unlisted(known, listed)), now, hops)); err != nil {
		return err
	}

	h.sweepNetworks(ctx, listed, hops)

	trailCheck.Wait()
	h.reportTrails(trails)
	sweep := store.Sweep{
		At: now, Version: h.Version, Clusters: len(listed), ClusterRegions: regionsOf(listed),
		FailedRegions: slices.Sorted(maps.Keys(fleet.Failed)), NoTrail: trails.Missing,
		DeniedRegions: listing.with(fleet.Denied), DeniedTrails: checking.with(trails.Denied),
	}
	sweep.New, sweep.NewWhole = newAmong(listed, known)
	h.Log.Info("sweep", "clusters", len(listed))
	if len(listed) == 0 && len(fleet.Failed) > 0 {
		return errors.Join(slices.Collect(maps.Values(fleet.Failed))...) // a sweep that saw nothing must not count as one
	}
	h.Metrics.Add(notify.Sweeps, 1)
	return h.Store.MarkSweep(ctx, sweep)
}

// newAmong lists the clusters that no pass has read yet, as far as the sweep's item has room.
func newAmong(listed []store.Key, known map[store.Key][]string) (keys []store.Key, whole bool) {
	const most = 1000 // under 150 KB with the longest names
	for _, key := range listed {
		if _, isKnown := known[key]; !isKnown {
			keys = append(keys, key)
		}
	}
	return keys[:min(len(keys), most)], len(keys) <= most
}

// lastSweep is empty if it cannot be read. It only saves calls, so this sweep then asks every region.
func (h *Handler) lastSweep(ctx context.Context) store.Sweep {
	ctx, cancel := context.WithTimeout(ctx, timing.CallTimeout)
	defer cancel()
	last, err := h.Store.LastSweep(ctx)
	if err != nil {
		h.Log.Warn("the sweep could not read which regions are denied", "error", err.Error())
		return store.Sweep{}
	}
	return last
}

// denials keeps a sweep from repeating one kind of call in the regions that refused it within the last day.
type denials struct {
	since map[string]time.Time
	now   time.Time
	// exempt regions are asked whatever they said before.
	exempt []string
}

func newDenials(stored map[string]time.Time, now time.Time, exempt []string) denials {
	d := denials{since: map[string]time.Time{}, now: now, exempt: exempt}
	for region, at := range stored {
		if now.Sub(at).Abs() < timing.DeniedRegionTTL {
			d.since[region] = at
		}
	}
	return d
}

// toAsk picks the regions to call. It forgets every denial but those of the regions that it leaves out.
func (d *denials) toAsk(regions []string) (ask []string) {
	skipped := map[string]time.Time{}
	for _, region := range regions {
		if at, denied := d.since[region]; denied && !slices.Contains(d.exempt, region) {
			skipped[region] = at
		} else {
			ask = append(ask, region)
		}
	}
	if len(ask) == 0 {
		d.since = nil
		return regions // a sweep that asked nobody would pass for one of an empty account
	}
	d.since = skipped
	return ask
}

// with is what the next sweep is to remember, given the regions that denied this one.
func (d *denials) with(denied []string) map[string]time.Time {
	since := map[string]time.Time{}
	maps.Copy(since, d.since)
	for _, region := range denied {
		if !slices.Contains(d.exempt, region) {
			since[region] = d.now
		}
	}
	return since
}

func regionsOf(keys []store.Key) (regions []string) {
	for _, key := range keys {
		regions = append(regions, key.Region)
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// spread makes a sweep's messages.
func (h *Handler) spread(keys []store.Key, now time.Time, hops int) []Message {
	span := min(h.Settings.Sweep(), timing.LongestDelay)
	hasTurn := h.turns(len(keys), thoroughPerSweep, now)
	var messages []Message
	for i, key := range interleaved(keys) {
		messages = append(messages, Message{
			Delay: span * time.Duration(i) / time.Duration(len(keys)),
			Hint: event.Hint{
				Subject: event.OneCluster, Name: event.Sweep, Time: now, Region: key.Region, Cluster: key.Cluster,
				Hops: hops + 1, Thorough: hasTurn(i),
			},
		})
	}
	return messages
}

// turns tells which of many things this sweep takes, so that none takes more than most.
func (h *Handler) turns(things, most int, now time.Time) func(place int) bool {
	round := int(now.Unix() / int64(h.Settings.Sweep()/time.Second))
	turns := (things + most - 1) / most
	return func(place int) bool { return place%turns == round%turns }
}

// unlisted are the clusters that an earlier pass saw and the sweep did not: gone, or in a region that failed or is
// not swept. A pass closes the findings of those that are gone.
func (h *Handler) unlisted(known map[store.Key][]string, listed []store.Key) []store.Key {
	known = maps.Clone(known)
	for _, key := range listed {
		delete(known, key)
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(known)), func(key store.Key) bool {
		elsewhere := len(h.Settings.Regions) > 0 && !slices.Contains(h.Settings.Regions, key.Region)
		return elsewhere || !h.Settings.Watches(key.Cluster)
	})
}

// interleaved spreads each region's clusters over the whole list, since AWS's rate limits are per region.
func interleaved(keys []store.Key) []store.Key {
	total, seen, place := map[string]int{}, map[string]int{}, map[store.Key]int{}
	for _, key := range keys {
		total[key.Region]++
	}
	for _, key := range keys {
		place[key] = seen[key.Region] * len(keys) / total[key.Region]
		seen[key.Region]++
	}
	return slices.SortedStableFunc(slices.Values(keys), func(a, b store.Key) int { return place[a] - place[b] })
}

// reportTrails tells of the regions whose rules can never fire, because no trail logs their calls.
func (h *Handler) reportTrails(trails collect.Trails) {
	for region, err := range trails.Failed {
		h.Log.Warn("the sweep could not tell whether a trail is logging", "region", region, "error", awsapi.Reason(err))
	}
	for _, region := range trails.Missing {
		h.Log.Error("no trail logs write calls, so only the sweep finds faults", "region", region)
	}
	h.Metrics.Add(notify.NoTrail, float64(len(trails.Missing)))
}
