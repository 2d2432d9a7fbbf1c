package noderole

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// Roles lists the roles that the snapshot covers, by ARN.
func Roles(s *snapshot.Snapshot, m *state.Cluster) []Role {
	b := builder{s: s, m: m, roles: map[string]*Role{}}
	for _, group := range s.Groups {
		b.claimFor(group)
	}
	for _, declared := range s.Declared {
		b.declare(declared)
	}
	for principal, entry := range s.Entries {
		if entry.Type.IsNode() {
			b.role(principal)
		}
	}
	for _, roleARN := range m.Watched() {
		b.role(roleARN)
	}
	b.addExternalRoles()
	var named *Role
	if s.Named.ARN != "" {
		named = b.named(s.Named.ARN)
	}
	discovered, claim := b.discover(named)

	var roles []Role
	for _, roleARN := range slices.Sorted(maps.Keys(b.roles)) {
		if role := b.roles[roleARN]; s.Covers(roleARN) {
			role.weighJoins()
			role.agreeOnNeed()
			b.addMemoryClaim(role)
			if role == named {
				b.addPersonClaim(role)
			}
			if role == discovered {
				role.add(claim)
				role.agreeOnNeed()
			}
			role.awaitsAutoMode = b.awaitsAutoMode(role)
			roles = append(roles, *role)
		}
	}
	return roles
}

type builder struct {
	s     *snapshot.Snapshot
	m     *state.Cluster
	roles map[string]*Role
}

// named finds the role that a group or a setting means, whose ARN may lack the path.
func (b builder) named(roleARN string) *Role {
	if role, known := b.s.Role(roleARN); known {
		return b.role(role.ARN)
	}
	for principal, entry := range b.s.Entries {
		if !entry.Missing && arn.SamePrincipal(principal, roleARN) {
			return b.role(principal)
		}
	}
	return b.role(roleARN)
}

func (b builder) role(roleARN string) *Role {
	if b.roles[roleARN] == nil {
		role := &Role{ARN: roleARN, Memory: b.m.Role(roleARN), Mapping: mapping(b.s, roleARN)}
		role.IAM, role.IAMKnown = b.s.Role(roleARN)
		if role.IAMKnown && role.IAM.ARN != roleARN {
			role.IAM = snapshot.Role{Missing: true, ARN: roleARN} // the name now belongs to a role on another path
		}
		role.Entry, role.EntryKnown = b.s.Entry(roleARN)
		b.roles[roleARN] = role
	}
	return b.roles[roleARN]
}

func mapping(s *snapshot.Snapshot, roleARN string) Mapping {
	switch {
	case s.Cluster.AuthMode == snapshot.API:
		return Unmapped
	case !s.Whole(snapshot.AwsAuthPart) || s.Kube.AwsAuth.Problem != "":
		return MaybeMapped
	case slices.ContainsFunc(s.Kube.AwsAuth.Mappings, func(m snapshot.RoleMapping) bool { return arn.SamePrincipal(m.ARN, roleARN) }):
		return Mapped
	}
	return Unmapped
}

func (b builder) claimFor(g snapshot.Group) {
	if g.Status.Leaving() { //guard:groupTeardown false
		return
	}
	claim := Claim{
		Group: g.Name, Need: Need{Type: g.Entry, Policy: g.Kind == snapshot.AutoMode},
		Requested: g.Status == snapshot.Requested,
		Ailing:    len(g.Issues) > 0 || g.Status == snapshot.CreateFailed || g.Status == snapshot.Degraded,
	}
	if t := g.Template; t != nil && g.Entry == snapshot.EC2Linux && g.OS != snapshot.AL2 {
		privateImage := t.ImageID != "" && !b.s.Images[t.ImageID].EKSOptimized
		claim.MayBeEC2 = t.UserData.Opaque || privateImage
	}
	var meant *Role
	if g.RoleARN != "" {
		own := claim
		own.Says = describe(g)
		isNew := g.Status == snapshot.Creating && b.s.Now.Sub(g.CreatedAt) < timing.NewGroupTimeout
		own.Starting = isNew || g.MayBeStarting
		own.Idle = g.Kind == snapshot.SelfManaged && g.Desired == 0 && len(g.Instances) == 0
		if g.RoleFromEKS { //guard:onlyEKSNamesRoles true
			own.Voucher = EKS
		}
		meant = b.named(g.RoleARN)
		own.launches = launchesOf(g.Instances, meant.ARN, b.s.Now)
		meant.add(own)
	}

	strays := map[string][]snapshot.Instance{}
	for _, instance := range g.Instances {
		if instance.RoleARN != "" && instance.RoleARN != g.RoleARN {
			strays[instance.RoleARN] = append(strays[instance.RoleARN], instance)
		}
	}
	for roleARN, instances := range strays {
		if role := b.named(roleARN); role != meant {
			claim.Says = fmt.Sprintf("%s of %s uses it through instance profile %s%s, though the group's role is %s",
				instances[0].ID, g.Name, instances[0].Profile, andMore(len(instances)-1), cmp.Or(arn.Name(g.RoleARN), "unknown"))
			claim.launches, claim.Stray = launchesOf(instances, roleARN, b.s.Now), g.RoleARN != ""
			role.add(claim)
		}
	}
}

func describe(g snapshot.Group) string {
	switch {
	case g.Status == snapshot.Requested:
		return "the refused request for " + g.Name + " names it"
	case g.RoleFromEKS && g.Kind == snapshot.AutoMode:
		return "the cluster's computeConfig.nodeRoleArn names it"
	case g.RoleFromEKS && g.Kind == snapshot.Fargate:
		return "it is the pod role of " + g.Name
	case g.RoleFromEKS:
		return "it is the nodeRole of node group " + g.Name
	case len(g.Instances) > 0:
		return g.Instances[0].ID + " of " + g.Name + " uses it" + andMore(len(g.Instances)-1)
	}
	return g.Name + " is set to launch nodes with it"
}

func andMore(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", others)
}

func (r *Role) add(claim Claim) {
	r.Claims = append(r.Claims, claim)
	if claim.Group != "" && !slices.Contains(r.Groups, claim.Group) {
		r.Groups = append(r.Groups, claim.Group)
	}
}

func (b builder) declare(d snapshot.Declared) {
	if why := Objection(b.s, d); why == "" {
		need := Need{Type: d.Type, Policy: d.Type == snapshot.EC2}
		b.named(d.Matches[0]).add(Claim{Says: "the nodeRoles setting declares it as " + string(d.Type), Need: need, Voucher: Setting})
	} else {
		for _, match := range d.Matches {
			if role := b.roles[match]; role != nil {
				role.Notes = append(role.Notes, why)
			}
		}
	}
}

// Objection says why a nodeRoles row vouches for nobody, or is "" if it does vouch.
func Objection(s *snapshot.Snapshot, d snapshot.Declared) string {
	prefix := "the nodeRoles glob " + d.Pattern + " does not count: "
	ambiguous := len(d.Matches) > 1 //guard:globMatchesOne false
	if ambiguous || len(d.Matches) == 0 {
		return prefix + fmt.Sprintf("%d roles match it", len(d.Matches))
	}
	if !d.Glob {
		return ""
	}
	role, known := s.Role(d.Matches[0])
	switch {
	case !known:
		return prefix + "its role could not be read"
	case !role.Trust.MachineOnly(): //guard:globMachineOnly false
		return prefix + arn.Name(role.ARN) + " can be assumed by more than EC2"
	case len(d.SameNameRegions) > 0: //guard:globNoTwin false
		return prefix + "there is also a cluster " + s.Name + " in " + strings.Join(d.SameNameRegions, ", ")
	}
	return ""
}

// agreeOnNeed works out the one entry that serves all of a role's users.
func (r *Role) agreeOnNeed() {
	var held snapshot.EntryType
	if e := r.Memory.Entry; e != nil && e.RoleID == r.IAM.ID && !e.WrongType {
		held = e.Type
	}
	if r.EntryKnown && !r.Entry.Missing {
		held = r.Entry.Type
	}
	for i, claim := range r.Claims {
		if claim.MayBeEC2 && held == snapshot.EC2 {
			r.Claims[i].Need.Type = held // whoever made the entry knows more than we can read
		}
	}

	var types []snapshot.EntryType
	open := false
	r.Need = Need{}
	claims := slices.DeleteFunc(slices.Clone(r.Claims), func(c Claim) bool { return c.Requested })
	if len(claims) == 0 {
		claims = r.Claims
	}
	for _, claim := range claims {
		r.Need.Policy = r.Need.Policy || claim.Need.Policy
		if claim.Need.Type != "" {
			types = append(types, claim.Need.Type)
		}
		if claim.Need.Type == "" && claim.Voucher != Nobody {
			open = true
		}
	}
	types = slices.Compact(slices.Sorted(slices.Values(types)))

	heldServesAll := held.IsNode() && !slices.ContainsFunc(types, func(t snapshot.EntryType) bool { return !Need{Type: t}.ServedBy(held) })
	r.Shared = len(types) > 1 && !heldServesAll
	switch {
	case heldServesAll && len(claims) > 0:
		r.Need.Type = held
	case len(types) == 1 && !open:
		r.Need.Type = types[0]
	}
}
