package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/repair/plan"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// guardRow is a cluster in which a guard stops the repair, and the one further change with which the repair is due.
type guardRow struct {
	guard string
	// says is part of the reason.
	says   string
	stops  given
	passes func(*cluster)
}

func guardRows() []guardRow {
	const minute = time.Minute
	var forever time.Time
	noPolicy := func(c *cluster) { autoMode(c); entry(ec2)(c) }
	wrongType := func(c *cluster) { replacing(c); entry(ec2)(c) }
	stale := func(c *cluster) { entry(linux)(c); roleRecreated(c) }
	idleAutoMode := func(c *cluster) { autoMode(c); heldWithPolicy(c); noGroup(c) }
	allRead := func(c *cluster) { c.Snapshot.Unread = nil }
	lookupDenied := func(c *cluster) { c.Snapshot.Unread[0].Denied = true }
	lifted := func(c *cluster) { c.kept.Suppression = nil }
	noRespect := func(c *cluster) { c.Settings.RespectDeletesBy = nil }
	disassociated := called(event.DisassociateAccessPolicy, security, 2*time.Hour)
	remade := called(event.CreateAccessEntry, "", 2*time.Hour)
	byPipeline := deletedBy(pipeline, 2*time.Hour)
	return []guardRow{
		{"clusters", "leaves this cluster out", given{watching("dev*")}, watching("pro*")},

		{"ignore", "AccessEntryMissing",
			given{ignoring(noderole.EntryMissing, "prod")}, ignoring(noderole.EntryMissing, "dev")},
		{"ignore", "AccessPolicyMissing",
			given{noPolicy, ignoring(noderole.PolicyMissing, "*")}, ignoring(noderole.EntryMissing, "*")},

		{"modeTag", "the cluster is tagged", given{clusterTag("off")}, clusterTag("repair")},
		{"modeTag", "the role is tagged", given{roleTag("off")}, roleTag("repair")},

		{"hold", "ran `nodemedic forget`", given{forgotten}, lifted},
		{"hold", "gives the role access again", given{noPolicy, forgotten}, lifted},
		{"hold", "that stands", given{forgotten, stale}, func(c *cluster) { ours(c); roleGone(c) }},

		{"entryType", "STANDARD entry is never touched", given{replacing, entry(snapshot.Standard)}, entry(ec2)},
		{"entryType", "STANDARD entry is never made", given{needs(snapshot.Standard)}, needs(snapshot.FargateLinux)},

		{"sharedRole", "different entry types", given{alsoUsedBy(windows)}, alsoUsedBy(linux)},

		{"vouching", "repair --role", given{karpenter}, held(linux)},
		{"vouching", "meant for Auto Mode", given{customPool, entry(ec2), held(ec2)}, heldWithPolicy},

		{"unknown", "the role could not be read", given{roleUnread}, func(c *cluster) { c.iam.ARN = node }},
		{"unknown", "cannot tell", given{needs("")}, held(linux)},
		{"unknown", "policies could not be read", given{wrongType, policiesUnread}, entry(ec2)},
		{"unknown", "it may share the role", given{failed(snapshot.NodegroupsPart)}, held(linux)},
		{"unknown", "be going away", given{karpenter, held(linux), failed(snapshot.NodegroupsPart)}, allRead},
		{"unknown", "may have replaced", given{idleAutoMode, failed(snapshot.EntriesPart)}, allRead},
		{"unknown", "only partial", given{func(c *cluster) { c.Snapshot.Partial, c.kept.Drift.Blocked = true, true }},
			func(c *cluster) { c.Snapshot.Partial = false }},

		{"joinedType", "joined under an EC2 entry", given{held(linux), joinedUnder(ec2)}, joinedUnder(linux)},

		{"newGroup", "EKS makes a new group's entry", given{creatingFor(minute)}, creatingFor(2 * minute)},

		{"awsAuth", "aws-auth maps the role", given{awsAuthMaps(node)}, awsAuthMaps(pipeline)},
		{"awsAuth", "aws-auth was not read", given{awsAuthUnread}, held(linux)},

		{"replaceEntries", "needs the replaceEntries setting", given{entry(ec2), ours, byPerson}, replacing},
		{"replaceEntries", "replacing an entry", given{stale, byPerson}, ours},
		{"replaceEntries", "someone else made the entry", given{replacing, entry(linux), roleGone}, ours},

		{"wouldLose", "AmazonEKSViewPolicy",
			given{replacing, autoMode, stale, entry(ec2, viewPolicy)}, entry(ec2, autoNodePolicy)},
		{"wouldLose", "AmazonEKSAutoNodePolicy", given{replacing, entry(ec2, autoNodePolicy)}, entry(ec2)},
		{"wouldLose", "no room", given{wrongType, entryTags(50)}, func(c *cluster) { delete(c.entry.Tags, "0") }},

		{"respectDeletesBy", "security called DeleteAccessEntry",
			given{respecting, deletedBy(security, 3*time.Hour)}, byPipeline},
		{"respectDeletesBy", "security called DisassociateAccessPolicy",
			given{respecting, noPolicy, disassociated, deletedBy(pipeline, time.Hour)}, noRespect},

		{"unattributed", "shown who removed the access", given{respecting}, byPipeline},
		{"unattributed", "neither an event", given{respecting, deletedBy("", 3*time.Hour)}, byPipeline},
		{"unattributed", "LookupEvents failed",
			given{respecting, byPipeline, failed(snapshot.RemovalsPart)}, lookupDenied},
		{"unattributed", "may yet show",
			given{respecting, remade, byPipeline, missedFor(14 * minute)}, missedFor(15 * minute)},

		{"flapLimit", "restored 3 times within an hour; " + pipeline,
			given{restored(3), byPipeline}, func(c *cluster) { c.kept.Restores = c.kept.Restores[1:] }},

		{"paused", "security paused writes", given{pausedIn("prod", forever)}, pausedIn("dev", forever)},
		{"paused", "paused writes at", given{byPerson, pausedIn("", now.Add(time.Second))}, pausedIn("", now)},

		{"mode", "the mode is report", given{reporting}, func(c *cluster) { c.Settings.Mode = config.Repair }},
		{"mode", "the cluster is tagged", given{clusterTag("report")}, clusterTag("repair")},
		{"mode", "the role is tagged", given{roleTag("of")}, roleTag("repair")},

		{"wait", "firstGrantSeconds", given{missedFor(599 * time.Second)}, missedFor(600 * time.Second)},
		{"wait", "settleSeconds", given{held(linux), missedFor(19 * time.Second)}, missedFor(20 * time.Second)},
		{"wait", "waiting until", given{missedFor(0)}, byPerson},
	}
}

func TestEachGuardStopsAndItsNearMissPasses(t *testing.T) {
	for _, row := range guardRows() {
		t.Run(row.guard+"/"+row.says, func(t *testing.T) {
			status := result.Skipped
			if row.guard == "mode" || row.guard == "wait" {
				status = result.Planned
			}
			got := row.stops.first(t)
			if got.Guard != row.guard || got.Status != status || !strings.Contains(got.Reason, row.says) {
				t.Errorf("got %+v, want it %s by this guard", got, status)
			}
			if stopped := row.stops.actions(); slices.ContainsFunc(stopped, plan.Due) {
				t.Errorf("a write is due all the same: %+v", stopped)
			}
			if got := append(row.stops, row.passes).first(t); !plan.Due(got) {
				t.Errorf("the near miss is not due: %+v", got)
			}
		})
	}
}

func TestEveryGuardHasARow(t *testing.T) {
	for _, name := range plan.GuardNames() {
		if !slices.ContainsFunc(guardRows(), func(row guardRow) bool { return row.guard == name }) {
			t.Errorf("guardRows has no row for the guard %s", name)
		}
	}
}

// Users match on the guard that is named, so a new guard may come between these, and none of them may move.
func TestGuardsKeepTheirOrder(t *testing.T) {
	want := strings.Fields(`clusters ignore modeTag hold entryType sharedRole vouching unknown joinedType newGroup
		awsAuth replaceEntries wouldLose respectDeletesBy unattributed flapLimit paused mode wait`)
	got := slices.DeleteFunc(plan.GuardNames(), func(name string) bool { return !slices.Contains(want, name) })
	if !slices.Equal(got, want) {
		t.Errorf("guards = %v, want %v", got, want)
	}
}

func TestFirstGuardToObjectIsNamed(t *testing.T) {
	obstacles := []struct {
		guard string
		add   func(*cluster)
	}{
		{"wait", missedFor(0)},
		{"mode", reporting},
		{"paused", pausedIn("", time.Time{})},
		{"flapLimit", restored(3)},
		{"unattributed", respecting},
		{"respectDeletesBy", deletedBy(security, time.Minute)},
		{"awsAuth", awsAuthUnread},
		{"unknown", roleUnread},
		{"vouching", karpenter},
		{"sharedRole", alsoUsedBy(windows)},
		{"hold", forgotten},
		{"modeTag", clusterTag("off")},
		{"ignore", ignoring(noderole.EntryMissing, "*")},
		{"clusters", watching("dev")},
	}
	var all given
	for _, obstacle := range obstacles {
		all = append(all, obstacle.add)
		if got := all.first(t).Guard; got != obstacle.guard {
			t.Errorf("guard = %q, want %q before all that were added earlier", got, obstacle.guard)
		}
	}
}

func TestWhenTheWaitEnds(t *testing.T) {
	const second = time.Second
	unseen := func(c *cluster) { c.kept.Drift = nil }
	begun := func(c *cluster) { c.kept.Drift.TriedAt = ago(second) }
	noSettling := func(c *cluster) { c.Settings.SettleSeconds = 0 }
	for name, row := range map[string]struct {
		given given
		// left is zero for a repair that is due. The fault was first read five seconds ago.
		left time.Duration
	}{
		"a first grant":               {given{}, 595 * second},
		"a fault that was just read":  {given{unseen}, 600 * second},
		"an entry that was seen":      {given{held(linux)}, 15 * second},
		"a delete that was heard of":  {given{deletedBy(pipeline, time.Minute)}, 15 * second},
		"a later delete starts again": {given{deletedBy(pipeline, 2*second)}, 18 * second},
		"a repair that was begun":     {given{begun}, 15 * second},
		"a policy never seen":         {given{autoMode, entry(ec2), held(ec2)}, 595 * second},
		"a policy that was seen":      {given{autoMode, entry(ec2), heldWithPolicy}, 15 * second},
		"a replacement":               {given{replacing, entry(ec2)}, 15 * second},
		"an orphan":                   {given{entry(linux), ours, roleGone}, 15 * second},
		"settleSeconds is 0":          {given{noSettling, held(linux)}, 0},
		"even so, an entry that reads may show after its delete": {
			given{noSettling, replacing, entry(ec2), deletedBy(pipeline, 2*second)}, 4 * second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var want time.Time
			if row.left > 0 {
				want = now.Add(row.left)
			}
			got := append(given{missedFor(5 * second)}, row.given...).first(t)
			if !got.NotBefore.Equal(want) || plan.Due(got) != want.IsZero() {
				t.Errorf("got %+v, want it to wait %s", got, row.left)
			}
		})
	}
}

func TestTaggedMode(t *testing.T) {
	type tags = map[string]string
	key, upper := config.ModeTag, strings.ToUpper(config.ModeTag)
	for _, row := range []struct {
		tags tags
		want config.Mode
	}{
		{nil, config.Repair},
		{tags{"mode": "off"}, config.Repair},
		{tags{key: "repair"}, config.Repair},
		{tags{key: "report"}, config.Report},
		{tags{key: "off"}, config.Off},
		{tags{upper: " Off "}, config.Off},
		{tags{key: "disabled"}, config.Report},
		{tags{key: ""}, config.Report},
		{tags{key: "repair", upper: "report"}, config.Report},
		{tags{key: "report", upper: "off"}, config.Off},
	} {
		if got := plan.TaggedMode(row.tags); got != row.want {
			t.Errorf("TaggedMode(%q) = %s, want %s", row.tags, got, row.want)
		}
	}
}
