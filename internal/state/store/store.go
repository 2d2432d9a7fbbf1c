// Package store keeps each cluster's memory, the journal and the pauses: in DynamoDB, or in memory when nothing
// is deployed.
package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

// Errors that callers act on.
var (
	ErrLocked    = errors.New("another pass holds the cluster")
	ErrLeaseLost = errors.New("the lease on the cluster was lost")
	ErrPaused    = errors.New("writes are paused")
	ErrNoRecord  = errors.New("the journal has no such record")
	ErrNewer     = errors.New("a newer nodemedic wrote this item, so upgrade this one")
	ErrDamaged   = errors.New("damaged")
	ErrTooLarge  = errors.New("too large to store")
)

// Retention is how long a record is kept, and how long a memory outlives its last pass.
const Retention = 400 * 24 * time.Hour

// MaxRecords is the most that one Intend or Save takes: a DynamoDB transaction has 100 parts, and the memory and
// the two pauses are three.
const MaxRecords = 97

// Key names a cluster.
type Key struct {
	Region  string `json:"region"`
	Cluster string `json:"cluster"`
}

func (k Key) String() string { return k.Region + "/" + k.Cluster }

// Compare orders keys by region, and then by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Region, other.Region), cmp.Compare(k.Cluster, other.Cluster))
}

// Lease is the right to run a pass over one cluster. It ends by itself if its holder crashes.
type Lease struct {
	Key Key
	// State is the holder's to change. It is never nil.
	State *state.Cluster

	token string
	known knownMark
}

// Store is the contract that both kinds keep.
type Store interface {
	// Acquire takes the lease for a time and loads the memory, in one round trip. It fails with ErrLocked.
	Acquire(ctx context.Context, key Key, ttl time.Duration) (*Lease, error)
	// Intend saves the memory and the records, all or nothing, in one round trip, and keeps the lease.
	// It fails with ErrLeaseLost once the lease has run out, and with ErrPaused while a pause holds for the cluster.
	Intend(ctx context.Context, lease *Lease, records []state.Record) error
	// Save is Intend without regard to pauses, and works after that until another pass takes the lease.
	// A record replaces the one with its ID, which comes from NewID.
	Save(ctx context.Context, lease *Lease, records []state.Record) error
	// Release saves the memory and ends the lease. It fails with ErrLeaseLost. A repeat changes nothing.
	Release(ctx context.Context, lease *Lease) error
	// Peek loads a cluster's memory without a lease. It is empty, not nil, for a cluster never seen.
	Peek(ctx context.Context, key Key) (*state.Cluster, error)

	// Known lists the clusters whose released state has KnownAs names, with those names.
	// A cluster whose names cannot be read has the glob "*", since it may use any role.
	Known(ctx context.Context) (map[Key][]string, error)
	// Networks gives what the nodes of each known cluster depend on. It leaves out those of which that is unknown.
	Networks(ctx context.Context) (map[Key]snapshot.Dependencies, error)

	// History is the journal, newest first. With ErrDamaged, it also returns the records that can be read.
	History(ctx context.Context, filter Filter) ([]state.Record, error)
	// Record finds one record by its ID. It fails with ErrNoRecord.
	Record(ctx context.Context, id string) (state.Record, error)

	// Pauses lists the pauses that hold now. A damaged one holds for as long as it stops Intend.
	Pauses(ctx context.Context) ([]state.Pause, error)
	Pause(ctx context.Context, pause state.Pause) error
	// Resume lifts the pause of a cluster or, for "", the pause of all. It reports whether there was one.
	Resume(ctx context.Context, cluster string) (bool, error)

	// LastSweep is the zero Sweep before the first one.
	LastSweep(ctx context.Context) (Sweep, error)
	MarkSweep(ctx context.Context, sweep Sweep) error
}

// Filter narrows History. Its zero fields leave all in.
type Filter struct {
	Region, Cluster string
	Since           time.Time
	Limit           int
}

// firstID is below the ID of every record that the filter takes at a time.
func (f Filter) firstID(now time.Time) string {
	return max(idPrefix(f.Since), idPrefix(now.Add(-Retention)))
}

func (f Filter) takes(record state.Record) bool {
	return (f.Region == "" || f.Region == record.Region) && (f.Cluster == "" || f.Cluster == record.Cluster) &&
		!record.At.Before(f.Since)
}

func (f Filter) full(records []state.Record) bool { return f.Limit > 0 && len(records) >= f.Limit }

// Sweep is what the last sweep saw.
type Sweep struct {
	At       time.Time `json:"at"`
	Version  string    `json:"version,omitempty"`
	Clusters int       `json:"clusters"`
	// New are those of them that were not Known, and so would be missed by a reader of the table if their passes
	// fail. NewWhole is set if none was left out for room.
	New      []Key `json:"new,omitempty"`
	NewWhole bool  `json:"newWhole,omitempty"`
	// FailedRegions could not be listed.
	FailedRegions []string `json:"failedRegions,omitempty"`
	// NoTrail lists the regions with rules in which no trail logs write management events.
	NoTrail []string `json:"noTrail,omitempty"`
	// ClusterRegions had watched clusters.
	ClusterRegions []string `json:"clusterRegions,omitempty"`
	// DeniedRegions holds when each region that sweeps leave out refused to list its clusters, and DeniedTrails the same
	// for its trails. A policy may deny one service and not the other.
	DeniedRegions map[string]time.Time `json:"deniedRegions,omitempty"`
	DeniedTrails  map[string]time.Time `json:"deniedTrails,omitempty"`
}

var _, _ Store = (*Memory)(nil), (*Dynamo)(nil)
