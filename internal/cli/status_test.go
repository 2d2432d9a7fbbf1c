package cli_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/cli/replay"
	"github.com/nodemedic/nodemedic/internal/cli/status"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/dynamo"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// watched is an account with the real handler deployed in it.
type watched struct {
	*replay.World
	t *testing.T
}

// watch deploys in report mode, so that faults stay open. The account's clock starts some time ago.
func watch(t *testing.T, a *account.Account, ago time.Duration, change ...func(*config.Settings)) watched {
	settings := config.Default()
	settings.Mode = config.Report
	for _, f := range change {
		f(&settings)
	}
	w := replay.New(a, settings, fakeaws.WallClockFrom(time.Now().Add(-ago)))
	w.Sim.Edit(func(a *account.Account) {
		role := sample.AddRole(a, config.RoleName, "lambda.amazonaws.com", "AdministratorAccess")
		role.Tags = sample.Tags(config.RegionTag, w.Region)
		a.Region(w.Region).Functions = []*account.Function{{FunctionName: config.FunctionName, Environment: account.Environment{Variables: w.Env}}}
	})
	return watched{w, t}
}

// sweepFor starts a sweep, and handles the messages that fall due within a time.
func (w watched) sweepFor(span time.Duration) watched {
	w.t.Helper()
	w.Queue.Send(fmt.Sprintf(`{"version":"0","id":"1","detail-type":"Scheduled Event","source":"aws.events","time":%q,"region":%q,"detail":{}}`,
		w.Sim.Now().UTC().Format(time.RFC3339), w.Region), 0)
	if err := w.RunUntil(w.t.Context(), w.Sim.Now().Add(span)); err != nil {
		w.t.Fatal(err)
	}
	return w
}

func (w watched) sweep() watched { w.t.Helper(); return w.sweepFor(15 * time.Minute) }

// shell is a person's, in the first account. A profile reaches the account whose ID is its access key.
func (w watched) shell(others ...watched) *shell {
	sims := []*fakeaws.Sim{w.Sim}
	for _, other := range others {
		sims = append(sims, other.Sim)
	}
	return shellOver(w.t, sims...)
}

func (r ran) status() render.Status { r.t.Helper(); return decode[render.Status](r) }

func (r ran) row(name string) status.Cluster {
	r.t.Helper()
	for _, c := range r.status().Clusters {
		if c.Name == name {
			return c
		}
	}
	r.t.Fatalf("no row for %s:\n%s", name, r.stdout)
	return status.Cluster{}
}

// addJoined adds a cluster whose two nodes bear the tag of those that have joined.
func addJoined(a *account.Account, region, name string) sample.Site {
	site := sample.AddClusterIn(a, region, name)
	site.AddAddon("vpc-cni")
	addJoinedGroup(site, "web", sample.AddNodeRole(a, name+"-node"))
	return site
}

func addJoinedGroup(site sample.Site, name string, role *account.Role) {
	for _, instance := range site.Instances(site.ScalingGroup(site.AddNodegroup(name, role))) {
		instance.Tags = append(instance.Tags, sample.Tags("aws:eks:cluster-name", site.Cluster.Name)...)
	}
}

func healthy(names ...string) *account.Account {
	a := sample.Empty()
	for _, name := range names {
		addJoined(a, sample.Region, name)
	}
	return a
}

// mixed has a cluster in each state that a good look can give.
func mixed() *account.Account {
	a := healthy("payments", "staging")
	site := sample.AddCluster(a, "prod")
	site.Cluster.CreatedAt = account.At(time.Now().Add(-84 * time.Hour)) // its nodes' age is in the golden files
	site.AddAddon("vpc-cni")
	site.FailNodegroup(site.AddNodegroup("web", sample.AddNodeRole(a, "prod-node")))
	site.Cluster.DeleteAccessEntry(sample.NodeRoleARN)
	addJoined(a, sample.Region, "sandbox").Cluster.Tags = map[string]string{config.ModeTag: "off"}
	useOtherResolvers(sample.AddRegion(a, "us-west-2"))
	sample.AddClusterIn(a, "us-west-2", "batch").EnableAutoMode(sample.AddAutoNodeRole(a, "batch-node"))
	return a
}

func denyDescribing(cluster string) func(fakeaws.Call) error {
	return func(call fakeaws.Call) error {
		if call.Is("eks:DescribeCluster") && call.Resource == cluster {
			return fakeaws.ErrDenied
		}
		return nil
	}
}

// timeless fixes what depends on when, and how fast, a test runs.
func (r ran) timeless() ran {
	r.t.Helper()
	r.stdout = regexp.MustCompile(`\b\d\dm\b`).ReplaceAllString(r.stdout, "12m")
	r.stdout = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`).ReplaceAllString(r.stdout, "2026-06-01 11:48:00")
	return r
}

// narrow wants every line within 100 columns.
func (r ran) narrow() ran {
	r.t.Helper()
	for line := range strings.Lines(r.stdout) {
		if len([]rune(strings.TrimSuffix(line, "\n"))) > 100 {
			r.t.Errorf("over 100 columns: %s", line)
		}
	}
	return r
}

func TestGoldenStatus(t *testing.T) {
	t.Parallel()
	s := watch(t, mixed(), 26*time.Minute).sweep().shell().wide()
	s.run(0, "pause", "staging")
	s.run(1, "status").timeless().narrow().golden("status")
	s.run(1, "status", "prod").timeless().narrow().golden("status-cluster")
}

func TestStatusAnswersFromTheTable(t *testing.T) {
	t.Parallel()
	began := time.Now()
	s := watch(t, mixed(), 26*time.Minute).sweep().shell()
	s.run(0, "pause", "staging", "--for", "2h")
	s.ResetCalls()
	r := s.run(1, "status", "-o", "json").prints(`"open": []`)
	if calls := s.Calls(); len(calls.Writes()) > 0 || len(calls.To("eks:*", "ec2:*")) > 0 {
		t.Errorf("want only reads of the deployment, got:\n%s", calls)
	}
	for name, want := range map[string]status.Health{
		"prod": status.Error, "batch": status.Warning, "sandbox": status.Off, "payments": status.OK, "staging": status.OK,
	} {
		if c := r.row(name); c.Health != want || !c.Current || c.Account != sample.AccountID || (len(c.Pauses) > 0) != (name == "staging") {
			t.Errorf("want %s: %+v", want, c)
		}
	}
	prod := r.row("prod")
	if open := prod.Open[0]; open.Code != "AccessEntryMissing" || open.Since.Before(began.Add(-26*time.Minute)) || open.Since.After(prod.LastLook) {
		t.Errorf("%+v", prod)
	}
	if nodes := r.row("payments").Nodes; nodes.Joined != 2 || nodes.Stuck+nodes.Unseen != 0 || prod.Nodes.Stuck != 2 {
		t.Errorf("payments has %+v, and prod %+v", nodes, prod.Nodes)
	}

	s.run(1, "status", "-o", "markdown").prints("| cluster | region | state |", "| prod | eu-west-1 | error |")
	s.run(0, "status", "batch").prints("us-west-2", "warning[DhcpOptionsCustom]", "!prod")
	s.run(1, "status", "batch", "--fail-on", "warning")
	s.run(0, "status", "payments", "--fail-on", "unknown")
	s.run(0, "status", "sandbox", "--fail-on", "unknown").prints("tagged off")
	s.run(2, "status", "prdo").says("did you mean prod?")
	s.deny("dynamodb:GetItem")
	s.run(2, "status").prints("!ok").says("dynamodb:GetItem failed")
}

func TestStatusFollowsAFaultToItsEnd(t *testing.T) {
	t.Parallel()
	w := watch(t, mixed(), 40*time.Minute).sweep()
	w.Sim.Edit(func(a *account.Account) {
		home := sample.Home(a)
		home.Clusters = []*account.Cluster{home.Cluster("payments")}
	})
	w.sweep().shell().run(0, "status").prints("payments", "!prod", "!staging", "2 clusters")
}

func TestWhatWasNotSeenLatelyIsNotHealthy(t *testing.T) {
	want := func(t *testing.T, w watched, health status.Health, note string) {
		t.Helper()
		s := w.shell()
		s.run(2, "status").prints(note).says("nodemedic doctor")
		if c := s.run(2, "status", "prod", "-o", "json").row("prod"); c.Health != health || c.Current {
			t.Errorf("want %s: %+v", health, c)
		}
	}
	for name, test := range map[string]func(*testing.T){
		"the sweeps have stopped": func(t *testing.T) {
			want(t, watch(t, healthy("prod"), 3*time.Hour).sweep(), status.Stale, "no sweep has listed the clusters since")
		},
		"the sweep lists it, and its passes do not come": func(t *testing.T) {
			w := watch(t, healthy("other", "prod"), 3*time.Hour).sweep()
			w.Sim.AdvanceTo(time.Now().Add(-2 * time.Minute))
			want(t, w.sweepFor(time.Minute), status.Stale, "1 stale, 1 ok")
		},
		"its first pass has not come": func(t *testing.T) {
			want(t, watch(t, healthy("other", "prod"), 2*time.Minute).sweepFor(time.Minute), status.Never, "1 never seen, 1 ok")
		},
		"it could never be read": func(t *testing.T) {
			w := watch(t, healthy("prod"), 40*time.Minute)
			w.Sim.Before(denyDescribing("prod"))
			want(t, w.sweep().sweep(), status.Unread, "eks:DescribeCluster")
		},
		"it can no longer be read, and that finding is ignored": func(t *testing.T) {
			w := watch(t, healthy("prod"), 40*time.Minute, func(s *config.Settings) {
				s.Ignore = []config.Ignore{{Cluster: "*", Code: "ReadFailed"}}
			}).sweep()
			w.Sim.Before(denyDescribing("prod"))
			want(t, w.sweep(), status.Unread, "eks:DescribeCluster")
		},
		"its item is damaged": func(t *testing.T) {
			w := watch(t, healthy("other", "prod"), 20*time.Minute).sweep()
			for _, item := range w.Sim.DynamoDB.Items(replay.Table) {
				if *item[store.PartitionKey].S == "cluster#eu-west-1/prod" {
					item["packed"] = dynamo.Value{B: []byte("x")}
					w.Sim.DynamoDB.Put(replay.Table, item)
				}
			}
			want(t, w, status.Unread, "1 not read, 1 ok")
		},
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
	}
}

func TestStatusSaysWhenClustersMayBeMissing(t *testing.T) {
	t.Parallel()
	watch(t, healthy("prod"), 0).shell().run(2, "status").prints("no sweep has listed the clusters yet", "the list is incomplete")

	w := watch(t, mixed(), 20*time.Minute)
	w.Sim.Before(func(call fakeaws.Call) error {
		if call.Is("eks:ListClusters") && call.Region == "us-west-2" {
			return &fakeaws.APIError{Status: 400, Code: "Odd"}
		}
		return nil
	})
	s := w.sweep().shell()
	s.run(2, "status").prints("the list is incomplete").says("us-west-2: the last sweep could not list")
	s.run(0, "status", "payments")
}

func TestAPartlyFailedLookIsUnknown(t *testing.T) {
	t.Parallel()
	w := watch(t, healthy("prod"), 20*time.Minute)
	w.Sim.Before(fakeaws.Fail("ec2:DescribeInstances", fakeaws.Always, fakeaws.ErrDenied))
	s := w.sweep().shell()
	s.run(0, "status").prints("1 unknown", "not counted", "ec2:DescribeInstances")
	s.run(1, "status", "--fail-on", "unknown")
}

func TestStatusOfItemsOfAnOlderRelease(t *testing.T) {
	t.Parallel()
	w := watch(t, mixed(), 20*time.Minute).sweep()
	for _, name := range []string{"prod", "payments"} {
		lease, err := w.Handler.Store.Acquire(t.Context(), store.Key{Region: sample.Region, Cluster: name}, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		lease.State.Overview = state.Overview{}
		if err := w.Handler.Store.Release(t.Context(), lease); err != nil {
			t.Fatal(err)
		}
	}
	r := w.shell().run(1, "status", "-o", "json")
	if c := r.row("prod"); c.Health != status.Error || c.LastLook.IsZero() || len(c.FailingGroups) != 1 {
		t.Errorf("%+v", c)
	}
	if c := r.row("payments"); c.Health != status.Unknown || !c.Current || !strings.Contains(c.Note, "older release") {
		t.Errorf("%+v", c)
	}
}

func TestStatusKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	w := watch(t, healthy("prod"), 20*time.Minute)
	w.Sim.Before(fakeaws.Fail("eks:DescribeCluster", fakeaws.Always, &fakeaws.APIError{Status: 400, Code: "Odd", Message: "x|\nFORGED\x1b[2J\u202e"}))
	s := w.sweep().shell()
	for _, format := range []string{"text", "json", "markdown"} {
		s.run(2, "status", "-o", format).prints("FORGED", "!\nFORGED")
	}
}
