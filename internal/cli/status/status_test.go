package status_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/cli/status"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

var (
	now  = time.Now()
	prod = store.Key{Region: "eu-west-1", Cluster: "prod"}
)

// read reports on a table of one healthy cluster, after a change.
func read(t *testing.T, change func(*state.Cluster), sweep store.Sweep, settings config.Settings) status.Report {
	table := store.NewMemory(clock.Wall{})
	lease, err := table.Acquire(t.Context(), prod, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	lease.State.RoleNames, lease.State.LastFull = []string{"node"}, now.Add(-23*time.Hour)
	lease.State.Overview = state.Overview{LookedAt: now, Status: snapshot.Active, Nodes: state.Nodes{At: now}}
	change(lease.State)
	if err := errors.Join(table.Release(t.Context(), lease), table.MarkSweep(t.Context(), sweep)); err != nil {
		t.Fatal(err)
	}
	report, err := status.Read(t.Context(), table, status.Query{Settings: settings, Now: now})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestHealth(t *testing.T) {
	type cluster = state.Cluster
	fault := finding.Finding{Code: "X", Severity: finding.Error}
	hourAgo := now.Add(-61 * time.Minute)
	for name, c := range map[string]struct {
		change   func(*cluster)
		health   status.Health
		severity finding.Severity
		current  bool
	}{
		"nothing wrong":       {func(*cluster) {}, status.OK, finding.Info, true},
		"two missed sweeps":   {func(c *cluster) { c.Overview.LookedAt = now.Add(-45 * time.Minute) }, status.OK, finding.Info, true},
		"three missed sweeps": {func(c *cluster) { c.Overview.LookedAt = now.Add(-46 * time.Minute) }, status.Stale, finding.Unknown, false},
		"stale with an error": {
			func(c *cluster) { c.Overview.LookedAt = hourAgo; c.OpenFinding(fault, false, hourAgo) }, status.Error, finding.Error, false,
		},
		"stale and off":      {func(c *cluster) { c.Overview = state.Overview{LookedAt: hourAgo, Off: true} }, status.Stale, finding.Unknown, false},
		"off with an error":  {func(c *cluster) { c.Overview.Off = true; c.OpenFinding(fault, false, hourAgo) }, status.Off, finding.Info, true},
		"never diagnosed":    {func(c *cluster) { c.LastFull = time.Time{} }, status.Unknown, finding.Unknown, true},
		"diagnosed long ago": {func(c *cluster) { c.LastFull = now.Add(-50 * time.Hour) }, status.Unknown, finding.Unknown, true},
		"counted long ago":   {func(c *cluster) { c.Overview.Nodes.At = hourAgo }, status.Unknown, finding.Unknown, true},
		"a read failed":      {func(c *cluster) { c.Overview.Unread = "iam:GetRole" }, status.Unknown, finding.Unknown, true},
		"being deleted":      {func(c *cluster) { c.Overview.Status = snapshot.Deleting }, status.Unknown, finding.Unknown, true},
		"an ignored failure": {
			func(c *cluster) { c.Symptoms = map[string]state.Symptom{"web": {Failing: true}} }, status.Failing, finding.Info, true,
		},
		"a refused call":           {func(c *cluster) { c.OpenFinding(fault, true, now) }, status.Error, finding.Error, true},
		"one that has lapsed":      {func(c *cluster) { c.OpenFinding(fault, true, hourAgo) }, status.OK, finding.Info, true},
		"an older release, stale":  {func(c *cluster) { c.Overview = state.Overview{} }, status.Stale, finding.Unknown, false},
		"an older release, recent": {func(c *cluster) { c.Overview, c.LastProgress = state.Overview{}, now }, status.Unknown, finding.Unknown, true},
	} {
		got := read(t, c.change, store.Sweep{At: now}, config.Default()).Clusters[0]
		if got.Health != c.health || got.Severity != c.severity || got.Current != c.current {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestWhichClustersAreListed(t *testing.T) {
	same := func(*state.Cluster) {}
	deleted := func(c *state.Cluster) {
		c.RoleNames, c.Overview = nil, state.Overview{LookedAt: now.Add(-time.Minute), Status: snapshot.Absent}
	}
	elsewhere := config.Default()
	elsewhere.Regions = []string{"us-west-2"}
	listedAt := func(at time.Time) store.Sweep {
		return store.Sweep{At: at, Clusters: 1, New: []store.Key{prod}, NewWhole: true}
	}
	for name, c := range map[string]struct {
		report         status.Report
		clusters, gaps int
	}{
		"new and known":                    {read(t, same, listedAt(now), config.Default()), 1, 0},
		"deleted since the sweep":          {read(t, deleted, listedAt(now.Add(-time.Hour/4)), config.Default()), 0, 0},
		"created again":                    {read(t, deleted, listedAt(now), config.Default()), 1, 0},
		"no longer watched":                {read(t, same, store.Sweep{At: now}, elsewhere), 0, 0},
		"an older release's sweep saw two": {read(t, same, store.Sweep{At: now, Clusters: 2}, config.Default()), 1, 1},
	} {
		if len(c.report.Clusters) != c.clusters || len(c.report.Gaps) != c.gaps {
			t.Errorf("%s: %+v", name, c.report)
		}
	}
}
