package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// readsAtOnce makes two round trips of a hundred clusters, and stays within the connections that a client keeps.
const readsAtOnce = 50

// Query says which clusters to report on.
type Query struct {
	// Settings give the watched clusters and regions, and the time between sweeps.
	Settings config.Settings
	// Name keeps to the clusters of that name. Region is tried for it too, in case no sweep has listed it there.
	Name, Region string
	Now          time.Time
}

// Report is what one deployment's table says.
type Report struct {
	// Clusters has the gravest first.
	Clusters []Cluster
	// Names are those of all the watched clusters, whichever was asked for.
	Names []string
	// Gaps say why clusters may be missing from the report.
	Gaps []Gap
}

// Gap is a reason why the table may not list every cluster, in one region or in any.
type Gap struct{ Region, Reason string }

// Read takes one round trip for the lists, and one for every readsAtOnce clusters. An item that is damaged, or of a
// newer release, costs only its own row.
func Read(ctx context.Context, table store.Store, q Query) (Report, error) {
	var (
		known  map[store.Key][]string
		pauses []state.Pause
		sweep  store.Sweep
		lists  errgroup.Group
	)
	lists.Go(func() (err error) { known, err = table.Known(ctx); return err })
	lists.Go(func() (err error) { pauses, err = table.Pauses(ctx); return err })
	lists.Go(func() (err error) { sweep, err = table.LastSweep(ctx); return err })
	if err := lists.Wait(); err != nil {
		return Report{}, err
	}

	var report Report
	listed := slices.DeleteFunc(slices.AppendSeq(slices.Clone(sweep.New), maps.Keys(known)), q.leavesOut)
	var keys []store.Key
	for _, key := range listed {
		report.Names = append(report.Names, key.Cluster)
		if q.Name == "" || q.Name == key.Cluster {
			keys = append(keys, key)
		}
	}
	if guess := (store.Key{Region: q.Region, Cluster: q.Name}); q.Name != "" && !q.leavesOut(guess) {
		keys = append(keys, guess)
	}
	slices.SortFunc(keys, store.Key.Compare)
	keys = slices.Compact(keys)

	items, err := peekAll(ctx, table, keys)
	if err != nil {
		return Report{}, err
	}
	m := moment{now: q.Now, sweep: q.Settings.Sweep()}
	for i, key := range keys {
		if old := items[i].stored; old != nil && isSuccessor(old.Overview, key, sweep) {
			items[i].stored = new(state.Cluster)
		}
		c, exists := m.row(items[i], slices.Contains(listed, key))
		if !exists {
			continue
		}
		c.Name, c.Region = key.Cluster, key.Region
		c.Pauses = slices.DeleteFunc(slices.Clone(pauses), func(p state.Pause) bool { return !p.Stops(key.Cluster, q.Now) })
		report.Clusters = append(report.Clusters, c)
	}
	slices.SortStableFunc(report.Clusters, func(a, b Cluster) int { return cmp.Compare(a.Health.rank(), b.Health.rank()) })
	if q.Name == "" || len(report.Clusters) == 0 {
		report.Gaps = m.gaps(sweep, len(known)+len(sweep.New))
	}
	return report, nil
}

// leavesOut is true of a cluster that no sweep visits any more, though the table may still list it.
func (q Query) leavesOut(key store.Key) bool {
	elsewhere := len(q.Settings.Regions) > 0 && !slices.Contains(q.Settings.Regions, key.Region)
	return elsewhere || !q.Settings.Watches(key.Cluster)
}

// item is a cluster's state, or why it cannot be decoded.
type item struct {
	stored *state.Cluster
	flaw   error
}

func peekAll(ctx context.Context, table store.Store, keys []store.Key) ([]item, error) {
	items := make([]item, len(keys))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, key := range keys {
		reads.Go(func() (err error) {
			items[i].stored, err = table.Peek(ctx, key)
			if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer) {
				items[i].flaw, err = err, nil
			}
			return err
		})
	}
	return items, reads.Wait()
}

// isSuccessor reports whether the sweep has listed a cluster since a look found its name free.
func isSuccessor(o state.Overview, key store.Key, sweep store.Sweep) bool {
	return gone(o) && sweep.At.After(o.LookedAt) && slices.Contains(sweep.New, key)
}

// row is false for a cluster that is gone with nothing open, and for a name that nothing has listed or looked at.
func (m moment) row(i item, listed bool) (c Cluster, exists bool) {
	if i.flaw != nil {
		return Cluster{Health: Unread, Note: i.flaw.Error(), Open: []Open{}, Severity: finding.Unknown}, true
	}
	c = m.judge(i.stored)
	if gone(i.stored.Overview) {
		return c, len(c.Open) > 0
	}
	return c, listed || !c.LastLook.IsZero()
}

// gaps takes the number of clusters that the table names.
func (m moment) gaps(sweep store.Sweep, named int) []Gap {
	switch {
	case sweep.At.IsZero():
		return []Gap{{Reason: "no sweep has listed the clusters yet"}}
	case m.overdue(sweep.At, 0):
		return []Gap{{Reason: "no sweep has listed the clusters since " + sweep.At.UTC().Format("2006-01-02 15:04 UTC")}}
	}
	var gaps []Gap
	for _, region := range sweep.FailedRegions {
		gaps = append(gaps, Gap{Region: region, Reason: "the last sweep could not list this region's clusters"})
	}
	// Where the sweep named all its new clusters, a shortfall is of clusters that were deleted since.
	if !sweep.NewWhole && sweep.Clusters > named {
		gaps = append(gaps, Gap{Reason: fmt.Sprintf("the last sweep listed %d clusters, and the table names only %d", sweep.Clusters, named)})
	}
	return gaps
}
