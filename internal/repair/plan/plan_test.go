package plan_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/result"
)

// brief is an action's verb and object, and its guard if it has one.
func brief(a result.Action) string {
	verbs := map[result.Kind]string{
		result.CreateEntry: "create", result.DeleteEntry: "delete", result.Associate: "associate",
	}
	object := cmp.Or(string(a.Type), strings.ReplaceAll(a.PolicyARN, autoNodePolicy, "policy"))
	if a.Guard != "" {
		return fmt.Sprintf("%s %s (%s)", verbs[a.Kind], object, a.Guard)
	}
	return verbs[a.Kind] + " " + object
}

func TestActionsForEachFault(t *testing.T) {
	const (
		missing, noPolicy = noderole.EntryMissing, noderole.PolicyMissing
		wrongType, stale  = noderole.EntryWrongType, noderole.EntryStale
	)
	unreported := func(c *cluster) { c.Findings = nil }
	inChina := func(c *cluster) { c.Snapshot.Partition = "aws-cn" }
	for name, row := range map[string]struct {
		given given
		code  finding.Code
		want  string
	}{
		"nothing is wrong":     {given{entry(linux)}, "", ""},
		"the entry is unread":  {given{entryUnread}, "", ""},
		"no entry":             {given{}, missing, "create EC2_LINUX"},
		"no Windows entry":     {given{needs(windows)}, missing, "create EC2_WINDOWS"},
		"no EC2 entry":         {given{needs(ec2)}, missing, "create EC2"},
		"the type that worked": {given{joinedUnder(ec2)}, missing, "create EC2"},
		"no Auto Mode entry":   {given{autoMode}, missing, "create EC2, associate policy"},
		"no policy":            {given{autoMode, entry(ec2)}, noPolicy, "associate policy"},
		"another partition": {
			given{autoMode, entry(ec2), inChina}, noPolicy,
			"associate arn:aws-cn:eks::aws:cluster-access-policy/AmazonEKSAutoNodePolicy",
		},

		"the wrong type": {
			given{replacing, autoMode, entry(linux)}, wrongType, "delete EC2_LINUX, create EC2, associate policy",
		},
		"a type that works is kept": {given{replacing, entry(ec2), joinedUnder(ec2)}, "", ""},
		"a stale entry": {
			given{replacing, entry(linux), roleRecreated}, stale, "delete EC2_LINUX, create EC2_LINUX",
		},
		"our stale entry goes in any case": {given{entry(linux), ours, roleRecreated}, stale, "delete EC2_LINUX"},
		"but not in a cluster tagged off": {
			given{entry(linux), ours, roleRecreated, clusterTag("off")}, stale, "delete EC2_LINUX (modeTag)",
		},
		"our stale entry goes from a role that is shared": {
			given{entry(linux), ours, roleRecreated, alsoUsedBy(windows)}, stale, "delete EC2_LINUX",
		},
		"our orphan": {given{entry(linux), ours, roleGone}, noderole.EntryOrphaned, "delete EC2_LINUX"},

		"a replacement is stopped whole": {
			given{replacing, karpenter, entry(ec2)}, wrongType, "delete EC2 (vouching), create EC2_LINUX (vouching)",
		},
		"the policy waits with its entry": {
			given{autoMode, held(ec2), missedFor(0)}, missing, "create EC2 (wait), associate policy (wait)",
		},
		"the policy has its own voucher": {
			given{customPool, held(ec2)}, missing, "create EC2, associate policy (vouching)",
		},
		"and its own code to ignore": {
			given{autoMode, ignoring(noPolicy, "*")}, missing, "create EC2, associate policy (ignore)",
		},

		"no finding, and due":     {given{unreported}, missing, "create EC2_LINUX"},
		"no finding, and stopped": {given{unreported, karpenter}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, action := range row.given.actions() {
				got = append(got, brief(action))
				if action.Code != row.code || action.PrincipalARN != node || action.Reason == "" {
					t.Errorf("got %+v, want the role, the code %s and a reason", action, row.code)
				}
			}
			if got := strings.Join(got, ", "); got != row.want {
				t.Errorf("actions = %q, want %q", got, row.want)
			}
		})
	}
}

func TestReasonNamesTheVoucher(t *testing.T) {
	for want, changes := range map[string]given{
		"it is the nodeRole of node group web": {alsoUsedBy(linux), held(linux)},
		"saw its EC2_LINUX entry":              {karpenter, held(linux)},
	} {
		if got := changes.first(t).Reason; !strings.Contains(got, want) {
			t.Errorf("reason = %q, want %q", got, want)
		}
	}
}

func TestTagsOfANewEntry(t *testing.T) {
	type tags = map[string]string
	old := tags{"team": "web", "AWS:stack": "x", config.ModeTag: "repair", config.OwnerTag: "someone"}
	onEntry := func(c *cluster) { c.entry.Tags = old }
	stored := func(c *cluster) { c.kept.Tags = old }
	own := tags{config.OwnerTag: config.OwnerValue}
	carried := tags{config.OwnerTag: config.OwnerValue, "team": "web"}
	for name, row := range map[string]struct {
		given given
		want  tags
	}{
		"a restore":                      {given{}, own},
		"a replacement":                  {given{replacing, entry(ec2), onEntry}, carried},
		"a replacement that was cut off": {given{replacing, stored}, carried},
		"replaceEntries is now off":      {given{stored}, own},
		"the entry's tags are newer":     {given{replacing, entry(ec2), stored}, own},
	} {
		t.Run(name, func(t *testing.T) {
			actions := row.given.actions()
			i := slices.IndexFunc(actions, func(a result.Action) bool { return a.Kind == result.CreateEntry })
			if i < 0 || !maps.Equal(actions[i].Tags, row.want) {
				t.Errorf("actions = %+v, want a create with the tags %v", actions, row.want)
			}
			if len(old) != 4 {
				t.Errorf("the old tags were changed to %v", old)
			}
		})
	}
}
