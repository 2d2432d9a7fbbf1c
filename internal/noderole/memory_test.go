package noderole_test

import (
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

func TestStoredEntryVouchesForARoleInUse(t *testing.T) {
	used, had := karpenter(linux), held(linux)
	wasOpen := func(c *cluster) { c.kept.Entry.MachineOnly = false }
	vouchingRows{
		"the same role, in use":   {given{used, had}, noderole.Memory, "entry in this cluster on 2026-05-31"},
		"a new role of that name": {given{used, had, roleRecreated}, noderole.Nobody, ""},
		"a role that is gone":     {given{used, had, roleGone}, noderole.Nobody, ""},
		"a role that is unread":   {given{used, had, roleUnread}, noderole.Nobody, ""},
		"others may assume it":    {given{used, had, notMachineOnly}, noderole.Nobody, "more than EC2"},
		"others could back then":  {given{used, had, wasOpen}, noderole.Nobody, "more than EC2"},
		"nothing uses it":         {given{had}, noderole.Nobody, "no instance"},
		"only a refused request":  {given{refused(linux), had}, noderole.Nobody, "no instance"},
		"nodes of another type":   {given{karpenter(windows), had}, noderole.Nobody, "need another type"},
	}.run(t)
}

func TestStoredEntryVouchesForAnIdleAutoModeRole(t *testing.T) {
	otherEntry := func(age time.Duration, policies ...snapshot.Association) func(*cluster) {
		return func(c *cluster) {
			c.Entries[other] = snapshot.Entry{Principal: other, Type: ec2, CreatedAt: ago(age), Policies: policies}
		}
	}
	newer, older := otherEntry(day, autoNodePolicy()...), otherEntry(20*day, autoNodePolicy()...)
	otherIsOld := func(c *cluster) {
		c.stored.Roles[other] = &state.Role{Entry: &state.Entry{Type: ec2, Since: ago(20 * day)}}
	}
	otherIsManaged := func(c *cluster) {
		managed(ec2)(c)
		c.group().RoleARN = other
	}
	succeeded := func(c *cluster) { c.kept.Entry.Succeeded = true }
	pool := group("auto-mode/custom", snapshot.AutoMode, ec2, false)
	idle := func(more ...func(*cluster)) given { return append(given{autoModeOn, heldWithPolicy}, more...) }
	const heldIt = "saw its EC2 entry"
	vouchingRows{
		"scaled to zero":              {idle(), noderole.Memory, heldIt},
		"Auto Mode is off":            {given{heldWithPolicy}, noderole.Nobody, "no instance"},
		"it never had the policy":     {given{autoModeOn, held(ec2)}, noderole.Nobody, "no instance"},
		"beside an older entry":       {idle(older), noderole.Memory, heldIt},
		"beside a newer entry":        {idle(newer), noderole.Nobody, "has replaced it (other)"},
		"which has no policy yet":     {idle(otherEntry(day)), noderole.Nobody, "has replaced it (other)"},
		"which was only restored":     {idle(newer, otherIsOld), noderole.Memory, heldIt},
		"which is not Auto Mode's":    {idle(otherEntry(day), otherIsManaged), noderole.Memory, heldIt},
		"its successor is gone too":   {idle(succeeded), noderole.Nobody, "has replaced it"},
		"succeeded, but it has nodes": {idle(newer, pool), noderole.Memory, heldIt},
	}.run(t)
}

func TestPolicyVouched(t *testing.T) {
	pool := group("auto-mode/custom", snapshot.AutoMode, ec2, false)
	for name, row := range map[string]struct {
		given given
		want  bool
	}{
		"built-in pools":           {given{builtInPools}, true},
		"declared as EC2":          {given{declaredAs(ec2)}, true},
		"a NodeClass alone":        {given{autoModeOn, pool}, false},
		"it had the policy":        {given{autoModeOn, pool, heldWithPolicy}, true},
		"it had only the entry":    {given{autoModeOn, pool, held(ec2)}, false},
		"EKS names it for a group": {given{autoModeOn, pool, managed(ec2)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := row.given.role(t).PolicyVouched(); got != row.want {
				t.Errorf("got %t, want %t", got, row.want)
			}
		})
	}
}
