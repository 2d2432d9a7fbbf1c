// Package overlay lays a Terraform plan's changes over an account, to give the account as it will be after the apply.
//
// Each resource type has one entry in mappings. What the plan creates gets a stand-in for its ID. A value that cannot be
// told is never guessed in a way that could raise an error: it becomes a stand-in that cannot be read, or a Doubt.
package overlay

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// Reading is one way to take what a plan leaves open.
type Reading int

// The readings.
const (
	// Usual takes a list of subnets to hold all that it may, and lets every race end well.
	Usual Reading = iota
	// FirstOnly and LastOnly take such a list to hold only one.
	FirstOnly
	LastOnly
	// Unlucky lets every race end badly.
	Unlucky
)

// Options say how a plan is laid.
type Options struct {
	// Region is that of the resources that show none.
	Region  string
	Now     time.Time
	Reading Reading
	// Without is a change to leave out, to see what it causes.
	Without *tfplan.Resource
}

// Key names a cluster.
type Key struct{ Region, Name string }

// Doubt is a value that the plan does not show.
type Doubt struct {
	// What names it for a person.
	What string
	// Calls are the reads that cannot be answered, such as "DescribeRouteTables". Without any, the best case has been
	// assumed, and the checks on Part have not passed.
	Calls []string
	Part  snapshot.Part
	// Scope is the VPC, cluster, role or template that it bears on. Empty means any.
	Scope string
}

// World is the account after the apply, and what the account cannot hold.
type World struct {
	Options
	Account *account.Account
	// Clusters are those that the plan names.
	Clusters map[Key]*Cluster
	// Roles is keyed by snapshot.RoleKey, and Policies by ARN.
	Roles    map[string]*Grants
	Policies map[string]Policy
	// Unattached are the policies that go to a role that cannot be told.
	Unattached []string
	Doubts     []Doubt
	// Touches lists, for each change, the IDs and names of what it changes. Near has the VPC or cluster that it lies in.
	Touches, Near map[*tfplan.Resource][]string
	// WholeRegions are those in which it changes a setting of every VPC.
	WholeRegions map[string]bool
	// Changed holds those of them that exist today.
	Changed map[string]bool
	// HiddenUserData holds the template versions whose user data is unknown, each as its ID, a space and its number.
	HiddenUserData map[string]bool
	// Guessed names the lists that FirstOnly and LastOnly read otherwise, and Races what Unlucky does.
	Guessed []Guess
	Races   []Race
	// Wanted are the subnets, by region, that the account must hold for the plan's new clusters to be placed.
	Wanted map[string][]string
	// ChangesInside is set if the plan changes Kubernetes objects, and InstallsCNI if one of them may be a CNI.
	ChangesInside, InstallsCNI bool

	plan     *tfplan.Plan
	standIns map[string]standIn
	regions  map[string]*region
	roles    *table[account.Role]
	profiles *table[account.InstanceProfile]
	// goneRoles are destroyed, even if others of their names are created.
	goneRoles map[string]bool
	created   map[string]bool
}

// Guess is a list of subnets that may hold fewer than it is taken to.
type Guess struct {
	In   *tfplan.Resource
	What string
}

// Race is an outcome that depends on an order that nobody promises.
type Race struct {
	Cause *tfplan.Resource
	// If ends the sentence "this happens only if …".
	If string
}

// Lay leaves base as it is.
func Lay(base *account.Account, plan *tfplan.Plan, changes []*tfplan.Resource, options Options) *World {
	a := base.Clone()
	a.Complete()
	w := &World{
		Options: options, Account: a, plan: plan,
		Clusters: map[Key]*Cluster{}, Roles: map[string]*Grants{}, Policies: map[string]Policy{},
		Touches: map[*tfplan.Resource][]string{}, Near: map[*tfplan.Resource][]string{}, Changed: map[string]bool{},
		HiddenUserData: map[string]bool{}, Wanted: map[string][]string{}, standIns: map[string]standIn{}, regions: map[string]*region{},
		goneRoles: map[string]bool{}, created: map[string]bool{}, WholeRegions: map[string]bool{},
		roles:    tableOf(&a.IAM.Roles, func(r *account.Role) string { return snapshot.RoleKey(r.RoleName) }),
		profiles: tableOf(&a.IAM.InstanceProfiles, func(p *account.InstanceProfile) string { return p.InstanceProfileName }),
	}
	byType := map[string][]*tfplan.Resource{}
	for _, r := range changes {
		if r != options.Without {
			byType[r.Type] = append(byType[r.Type], r)
			w.noteUnfollowed(r)
		}
		if r.Creates() && slices.Contains([]string{"aws_iam_role", "aws_iam_instance_profile", "aws_launch_template"}, r.Type) {
			w.created[strings.ToLower(r.After.Text("name"))] = true
		}
	}
	w.apply(byType)
	for _, r := range w.regions {
		r.finishTables()
		r.finishACLs()
	}
	w.finishClusters()
	for _, r := range w.regions {
		r.flush()
	}
	w.roles.flush()
	w.profiles.flush()
	return w
}

// apply keeps Terraform's order: what goes is destroyed first, unless its successor is to be created before.
func (w *World) apply(byType map[string][]*tfplan.Resource) {
	all := mappings()
	var last []func()
	for _, m := range slices.Backward(all) {
		made := m.madeAnew(byType[m.resource])
		for _, r := range byType[m.resource] {
			if !r.Destroys() {
				continue
			}
			remove := func() { m.remove(w.change(r)) }
			late := m.identity != nil && r.Actions.CreateBeforeDestroy()
			if twin := made[m.identityOf(r.Before)]; twin != nil && twin != r {
				w.Races = append(w.Races, Race{r, "Terraform destroys " + r.Address + " after it has created " + twin.Address +
					", which is the same thing to AWS; a moved block prevents that"})
				late = w.Reading == Unlucky
			}
			if late {
				last = append(last, remove)
			} else {
				remove()
			}
		}
	}
	for _, m := range all {
		for _, r := range byType[m.resource] {
			if !r.Actions.Delete() {
				m.put(w.change(r))
			}
		}
	}
	for _, remove := range last {
		remove()
	}
}

// Follows reports whether a change can bear on a cluster.
func Follows(r *tfplan.Resource) bool {
	return followed()[r.Type] || IsUnfollowed(r) || isInside(r)
}

// change is one resource's change, while it is being laid.
type change struct {
	*World
	*region
	*tfplan.Resource
	// old holds the values before an update, and nothing for a creation.
	old tfplan.Values
}

func (w *World) change(r *tfplan.Resource) *change {
	c := &change{World: w, region: w.in(cmp.Or(r.Region, w.Region)), Resource: r}
	if r.Actions.Update() {
		c.old = r.Before
	}
	return c
}

// IsNewName reports whether the plan creates a role, an instance profile or a launch template of that name.
func (w *World) IsNewName(name string) bool { return w.created[strings.ToLower(name)] }

// touch records what the change bears on.
func (c *change) touch(ids ...string) {
	for _, id := range ids {
		if id == "" {
			continue
		}
		c.Touches[c.Resource] = append(c.Touches[c.Resource], id)
		if !IsStandIn(id) {
			c.Changed[id] = true
		}
	}
}

func (c *change) near(id string) { c.Near[c.Resource] = append(c.Near[c.Resource], id) }

func (c *change) what(v tfplan.Values, name string) string { return v.Path(name) + " of " + c.Address }

// blind makes reads fail for want of an attribute.
func (c *change) blind(v tfplan.Values, name, scope string, calls ...string) {
	if c.IsUnknown(scope) {
		scope = ""
	}
	c.Doubts = append(c.Doubts, Doubt{What: c.what(v, name), Calls: calls, Scope: scope})
}

// assume records that the best case has been taken for an attribute.
func (c *change) assume(v tfplan.Values, name, scope string, part snapshot.Part) {
	c.Doubts = append(c.Doubts, Doubt{What: c.what(v, name), Part: part, Scope: scope})
}

// firstUnknown is the first of the attributes that is unknown, and not just left to AWS's default, or "".
func firstUnknown(v tfplan.Values, names ...string) string {
	for _, name := range names {
		if v.Unknown(name) && !v.Computed(name) {
			return name
		}
	}
	return ""
}

func (c *change) now() account.Time { return account.At(c.Now) }
