package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// nodeKind is a way to run nodes, and so a kind of repair.
type nodeKind struct {
	name string
	add  func(a *account.Account, region, cluster string, holds size) (roleARN string)
	// lastWrite is the call that gives the role its access back.
	lastWrite string
	// needs are the reads that the repair may wait for. doc.go says why.
	needs []string
}

var everyRepairNeeds = []string{"eks:DescribeCluster", "eks:DescribeAccessEntry", "iam:GetRole"}

// nodegroupReads show whether a managed group uses the role, and whether it is being deleted.
var nodegroupReads = []string{"eks:ListNodegroups", "eks:DescribeNodegroup"}

var nodeKinds = []nodeKind{
	{"Auto Mode", addAutoMode, event.AssociateAccessPolicy, everyRepairNeeds},
	{"managed group", addManaged, event.CreateAccessEntry, slices.Concat(everyRepairNeeds, nodegroupReads)},
	// Stored state vouches for a role only while the role is in use.
	{"Karpenter", addKarpenter, event.CreateAccessEntry,
		slices.Concat(everyRepairNeeds, nodegroupReads, []string{"ec2:DescribeInstances", "iam:GetInstanceProfile"})},
}

// trial is one deleted entry in a deployment of its own, whose first sandbox the event starts.
type trial struct {
	kind  nodeKind
	holds size
	// hanging is a read that is never answered, or "".
	hanging string
	// latency, if set, replaces the usual one.
	latency time.Duration
	// patience is how long the trial goes on after settleSeconds.
	patience time.Duration
}

// outcome is how a trial ended.
type outcome struct {
	repaired bool
	// hung is whether the function made the hanging read at all.
	hung bool
	// over is the time from the event to the last write, less settleSeconds.
	over time.Duration
	// calls end with the last write.
	calls fakeaws.Calls
}

func (o outcome) within(target time.Duration) bool { return o.repaired && o.over <= target }

// slowerThan counts a repair that was never made as the slowest.
func (o outcome) slowerThan(other outcome) bool {
	if o.repaired != other.repaired {
		return other.repaired
	}
	return o.over > other.over
}

func (o outcome) String() string {
	if !o.repaired {
		return "not repaired"
	}
	return fmt.Sprintf("%+.1f s", o.over.Seconds())
}

func (o outcome) row(what, baseline string, target time.Duration) row {
	return row{what, o.String(), baseline, fmt.Sprintf("≤ +%.0f s", target.Seconds()), o.within(target)}
}

func measureRepair(ctx context.Context, built *programs) ([]row, error) {
	var rows []row
	for _, c := range []struct {
		holds         size
		target, apart time.Duration
	}{{usual, 3 * time.Second, time.Second}, {largest, 8 * time.Second, 10 * time.Second}} {
		var trials []trial
		for _, kind := range nodeKinds {
			trials = append(trials, trial{kind: kind, holds: c.holds, patience: time.Minute})
		}
		if c.holds == usual {
			counting := trials[0]
			counting.latency = countingLatency
			trials = append(trials, counting)
		}
		outcomes, err := runTrials(ctx, built, trials, c.apart)
		if err != nil {
			return rows, err
		}
		for i, o := range outcomes {
			what := fmt.Sprintf("%s, %d nodes", trials[i].kind.name, c.holds.nodes)
			if trials[i].latency != 0 {
				rows = append(rows, roundTrips("round trips, "+what, o.calls))
				continue
			}
			detail(what + "\n" + timeline(o.calls))
			rows = append(rows, o.row(what, fmt.Sprint(len(o.calls), " calls"), c.target))
		}
	}
	return rows, nil
}

func runTrials(ctx context.Context, built *programs, trials []trial, apart time.Duration) ([]outcome, error) {
	if _, err := built.function(); err != nil { // the trials would all wait for it, and then start at once
		return nil, err
	}
	outcomes := make([]outcome, len(trials))
	err := staggered(ctx, len(trials), apart, func(ctx context.Context, i int) (err error) {
		outcomes[i], err = trials[i].run(ctx, built)
		return err
	})
	return outcomes, err
}

func (t trial) run(parent context.Context, built *programs) (outcome, error) {
	a := sample.Empty()
	role := t.kind.add(a, sample.Region, sample.ClusterName, t.holds)
	world, err := knownWorld(parent, a, betweenSweeps)
	if err != nil {
		return outcome{}, err
	}
	s, err := deploy(built, world)
	if err != nil {
		return outcome{}, err
	}
	defer s.stop()
	if t.latency != 0 {
		s.Sim.SetLatency(t.latency)
	}
	s.Sim.Edit(func(a *account.Account) { sample.Prod(a).DeleteAccessEntry(role) })

	ctx, end := context.WithTimeout(parent, settings.Settle()+t.patience)
	defer end()
	var hung atomic.Bool
	s.Sim.Before(func(call fakeaws.Call) error {
		if call.Name() != t.hanging {
			return nil
		}
		hung.Store(true)
		<-ctx.Done()
		return fakeaws.ErrConnection
	})
	written := make(chan time.Time, 1)
	s.Sim.After(func(call fakeaws.Call) error {
		if call.Applied && call.Action == t.kind.lastWrite && ctx.Err() == nil {
			written <- time.Now()
			end()
		}
		return nil
	})

	// An event's time is in whole seconds. One that is sent later in its second would seem to have waited already.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	began := time.Now()
	s.Queue.Send(entryDeleted(sample.ClusterName, role), 0)
	err = s.poll(ctx, polling{batchSize: batchSize, atOnce: pollers})
	if ctx.Err() != nil {
		err = parent.Err()
	}
	end()
	s.server.Close() // waits for the last write to be logged
	result := outcome{hung: hung.Load(), calls: s.take().calls}
	select {
	case at := <-written:
		result.repaired, result.over = true, at.Sub(began)-settings.Settle()
	default:
	}
	return result, err
}

// timeline lists when each kind of call was made, in runs with no pause of two seconds.
func timeline(calls fakeaws.Calls) (text string) {
	calls = slices.SortedStableFunc(slices.Values(calls), func(a, b fakeaws.Call) int { return a.Time.Compare(b.Time) })
	var runs []fakeaws.Calls
	latest := map[string]int{}
	for _, call := range calls {
		i, seen := latest[call.Name()]
		if !seen || call.Time.Sub(runs[i][len(runs[i])-1].Time) > 2*time.Second {
			i, runs = len(runs), append(runs, nil)
		}
		latest[call.Name()], runs[i] = i, append(runs[i], call)
	}
	for _, run := range runs {
		first, last := run[0].Time.Sub(calls[0].Time), run[len(run)-1].Time.Sub(calls[0].Time)
		text += fmt.Sprintf("%6.2f to %5.2f s %4d %s\n", first.Seconds(), last.Seconds(), len(run), run[0].Name())
	}
	return text
}
