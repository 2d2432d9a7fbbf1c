package collect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

// Depth is how much a look reads.
type Depth int

// The depths.
const (
	// Access reads what a repair needs.
	Access Depth = iota
	// Progress adds the witnesses of how far each instance got. Every sweep reads them, so they cost a cluster whose
	// instances have all joined as few calls as can be.
	Progress
	// Full reads what every check needs.
	Full
)

// Target is the cluster to read, and what is already known of it.
type Target struct {
	// Account may be empty, and is then taken from the cluster's ARN.
	Account, Region, Name string
	Clock                 clock.Clock
	Settings              config.Settings
	State                 *state.Cluster
	// Hints are the events that led to the look.
	Hints []event.Hint
	// Instance is one that the user asked about. It is read even if it lacks the cluster's tags.
	Instance string
	// Role is one that a person vouches for, by name or ARN, and Type the entry type that they gave, if any.
	Role string
	Type snapshot.EntryType
	// TryCluster has the cluster's own API tried, briefly, even if the settings do not ask for it.
	TryCluster bool
	// Inside, if set, is an earlier look whose reads of the cluster's own API stand in for new ones.
	Inside *snapshot.Snapshot
	// Stripped is the snapshot's.
	Stripped []string
}

// Look is one round of reading.
type Look struct {
	Depth Depth
	// Only narrows the entries and roles that are read to these role ARNs.
	Only []string
	// CallLimit, if set, is the most time that one call gets. A call that runs out of it makes the snapshot partial.
	CallLimit time.Duration
	// Sample, if set, is read in place of all the instances and node groups of a large cluster, which makes the
	// snapshot partial.
	Sample *snapshot.Sample
	// Written holds the entries that the pass has written to, as they were before. The snapshot shows them so, since
	// reads may lag the write, and the nodes surely do.
	Written map[string]snapshot.Entry
}

// reader fills in one part. It writes only that part's fields, and reads only those of the parts that it waits for.
// Its IAM actions are the part's row in reads.ByPart.
type reader struct {
	Part  snapshot.Part
	Depth Depth
	// Needs are parts without which this one cannot be read. After are parts that it waits for and can do without.
	Needs, After []snapshot.Part
	// When, if set and false, leaves the part out: neither read nor a failure.
	When func(*Collector) bool
	// Again has the reader run on every look but one at progress, because Look.Only or the depth changes its result.
	Again bool
	// Read fails the whole part by returning an error, and one resource through Collector.unread.
	Read func(context.Context, *Collector) error
}

func readers(look Look) []reader {
	return slices.Concat(accessReaders(look), nodeReaders(), kubeReaders(), iamReaders(), networkReaders(), launchReaders(), joiningReaders())
}

// Collector reads one cluster. Each look adds to what the earlier ones read.
type Collector struct {
	Target
	// ClusterErr is why the cluster itself could not be read.
	ClusterErr error

	clients *awsapi.Clients
	aws     *awsapi.Region
	look    Look
	s       *snapshot.Snapshot
	// statusBefore is each managed group's status at the last pass. The state's own is overwritten after each look.
	statusBefore map[string]snapshot.Status

	mu     sync.Mutex // guards the snapshot's Read, Unread and Partial, and shared
	tried  []snapshot.Part
	shared map[string]*sharedRead
}

// New starts with nothing read.
func New(clients *awsapi.Clients, target Target) *Collector {
	if target.State == nil {
		target.State = &state.Cluster{}
	}
	s := &snapshot.Snapshot{
		Now: target.Clock.Now(), Partition: arn.PartitionOf(target.Region), Account: target.Account, Region: target.Region, Name: target.Name,
		JoinLimit: target.Settings.Join(), Asked: target.Instance, Stripped: target.Stripped,
	}
	if target.Inside != nil {
		s.Kube = target.Inside.Kube
	}
	s.Discover = target.Settings.DiscoverNodeRoles //guard:creatorSetting true
	for _, hint := range target.Hints {
		if hint.Failure != nil {
			s.Refused = append(s.Refused, hint)
		}
	}
	return &Collector{
		Target: target, clients: clients, aws: clients.In(target.Region), s: s, shared: map[string]*sharedRead{},
		statusBefore: maps.Clone(target.State.Nodegroups),
	}
}

// Restart returns a collector that reads everything afresh, but for CloudTrail's records: they lag by
// minutes in any case, and can take longer to read than a write may wait.
func (c *Collector) Restart() *Collector {
	fresh := New(c.clients, c.Target)
	fresh.statusBefore = c.statusBefore
	for key, read := range c.shared {
		if strings.HasPrefix(key, trailKey) && read.err == nil {
			fresh.shared[key] = read
		}
	}
	return fresh
}

// Read never fails: what it could not read is in the snapshot's Unread. A further look makes a new snapshot, and
// leaves the earlier one as it was. After a partial one, use Restart.
func (c *Collector) Read(ctx context.Context, look Look) *snapshot.Snapshot {
	ctx = awsapi.WithCallLimit(awsapi.ReadOnly(ctx), look.CallLimit)
	c.look, c.s = look, new(*c.s)
	c.s.Only, c.s.Read, c.s.Unread = look.Only, slices.Clone(c.s.Read), slices.Clone(c.s.Unread)

	due := slices.DeleteFunc(readers(look), func(r reader) bool {
		again := r.Again && look.Depth != Progress
		done := !again && slices.Contains(c.tried, r.Part)
		return done || r.Depth > look.Depth
	})
	c.runAll(ctx, due)

	c.forgoTriedReads()
	c.s.Refused = standingRefusals(c.s)
	c.s.Named.ARN, c.s.Named.Type = c.namedRole(), c.Type
	c.s.NoDefaultAddons = c.State.NoDefaultAddons
	slices.Sort(c.s.Read)
	slices.SortFunc(c.s.Unread, func(a, b snapshot.Unread) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Resource, b.Resource))
	})
	return c.s
}

// runAll starts each reader as soon as those that it waits for have finished.
func (c *Collector) runAll(ctx context.Context, due []reader) {
	done := map[snapshot.Part]chan struct{}{}
	for _, r := range due {
		done[r.Part] = make(chan struct{})
		c.tried = append(c.tried, r.Part)
	}
	c.s.Read = slices.DeleteFunc(c.s.Read, func(p snapshot.Part) bool { return done[p] != nil })
	c.s.Unread = slices.DeleteFunc(c.s.Unread, func(u snapshot.Unread) bool { return done[u.Part] != nil })

	var all sync.WaitGroup
	for _, r := range due {
		all.Go(func() {
			defer close(done[r.Part])
			for _, part := range slices.Concat(r.Needs, r.After) {
				if done[part] != nil {
					<-done[part]
				}
			}
			c.run(ctx, r)
		})
	}
	all.Wait()
}

func (c *Collector) run(ctx context.Context, r reader) {
	for _, need := range r.Needs {
		if !c.has(need) {
			c.inheritFailure(r.Part, need)
			return
		}
	}
	unseen := c.Inside != nil && r.Part.Inside() && !c.Inside.Has(r.Part)
	if unseen || r.When != nil && !r.When(c) {
		return
	}
	if _, err := recoverErr(func() (bool, error) { return true, r.Read(ctx, c) }); err != nil {
		c.unread(r.Part, "", err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.s.Read = append(c.s.Read, r.Part)
}

// inheritFailure marks a part as unread for the reason that the part it needs was, if that one failed.
func (c *Collector) inheritFailure(part, need snapshot.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.s.Unread, func(u snapshot.Unread) bool { return u.Part == need && u.Resource == "" }); i >= 0 {
		failure := c.s.Unread[i]
		failure.Part, failure.Cause = part, need
		c.s.Unread = append(c.s.Unread, failure)
	}
}

// has is the snapshot's Has, safe to call while other readers run.
func (c *Collector) has(part snapshot.Part) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.s.Has(part)
}

// unread records that one resource of a part could not be read.
func (c *Collector) unread(part snapshot.Part, resource string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.look.CallLimit > 0 && errors.Is(err, context.DeadlineExceeded) {
		c.s.Partial = true
	}
	c.s.Unread = append(c.s.Unread, snapshot.Unread{
		Part: part, Resource: resource, Call: awsapi.Action(err), Reason: awsapi.Reason(err), Denied: awsapi.IsDenied(err),
	})
}

// leaveOut records that a reader stopped at the look's sample.
func (c *Collector) leaveOut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.s.Partial = true
}
