package overlay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// Grants is how a plan changes one role's policies. IAM's simulator takes it from there.
type Grants struct {
	// New is set for a role that starts with none.
	New bool
	// Managed says, by ARN, whether a policy ends attached. Inline is nil for one that ends deleted.
	Managed map[string]bool
	Inline  map[string]*Policy
	// OnlyManaged is set if every other managed policy is detached.
	OnlyManaged bool
	// OnlyInline, unless nil, names the inline policies that stay.
	OnlyInline []string
	// Boundary is nil if it stays, and empty if it goes.
	Boundary *string
}

// OnlyTakes reports whether the role loses a policy and gains none.
func (g *Grants) OnlyTakes() bool {
	for _, attached := range g.Managed {
		if attached {
			return false
		}
	}
	for _, policy := range g.Inline {
		if policy != nil {
			return false
		}
	}
	return !g.New && g.Boundary == nil && len(g.Managed)+len(g.Inline) > 0
}

// Policy is a document that the plan writes.
type Policy struct {
	Text string
	// Unknown names the value if the plan does not show it, and Hedged if Text is only its best case.
	Unknown, Hedged string
}

func (c *change) policy(v tfplan.Values, name string) Policy {
	text, hedged := document(v, name)
	if text == "" && v.Unknown(name) {
		return Policy{Unknown: c.what(v, name)}
	}
	if hedged {
		return Policy{Text: text, Hedged: c.what(v, name)}
	}
	return Policy{Text: text}
}

func putPolicy(c *change) {
	if text := c.After.Text("policy"); text == "" || text != c.old.Text("policy") {
		policyARN := c.self(policyKind)
		c.Policies[policyARN] = c.policy(c.After, "policy")
		c.touch(policyARN)
	}
}

func (c *change) grantsOf(role string) *Grants {
	key := snapshot.RoleKey(role)
	if c.Roles[key] == nil {
		c.Roles[key] = &Grants{Managed: map[string]bool{}, Inline: map[string]*Policy{}}
	}
	c.touch(key)
	return c.Roles[key]
}

func putRole(c *change) {
	v, roleARN := c.After, c.self(roleKind)
	grants, role := c.grantsOf(roleARN), own(c, c.roles, snapshot.RoleKey(roleARN))
	if c.Creates() {
		*grants = Grants{New: true, Managed: map[string]bool{}, Inline: map[string]*Policy{}}
		*role = account.Role{RoleName: arn.Name(roleARN), Arn: roleARN, CreateDate: c.now()}
	}
	boundary := c.ref(v, "permissions_boundary", policyKind)
	if boundary != c.old.Text("permissions_boundary") {
		grants.Boundary = &boundary
	}
	c.ownPolicies(roleARN)
	trust := c.policy(v, "assume_role_policy")
	if trust.Unknown != "" {
		c.blind(v, "assume_role_policy", arn.Name(roleARN), "GetRole")
	} else if trust.Hedged != "" {
		c.assume(v, "assume_role_policy", snapshot.RoleKey(roleARN), "")
	}
	if role != nil {
		role.AssumeRolePolicyDocument = account.Document(trust.Text)
		role.PermissionsBoundary.PermissionsBoundaryArn, role.Tags = boundary, tagsOf(v)
	}
}

// ownPolicies follows the role's own managed_policy_arns and inline_policy. Left unset, they mirror what is attached.
func (c *change) ownPolicies(role string) {
	v, grants := c.After, c.grantsOf(role)
	if !v.Unknown("managed_policy_arns") || v.Set("managed_policy_arns") {
		before := c.old.Texts("managed_policy_arns")
		after, _ := c.members(v, "managed_policy_arns", policyKind)
		if v.WhollyUnknown("managed_policy_arns") { // the literals among them are hidden too
			after = append(after, c.unknown(v, "managed_policy_arns", ""))
		}
		for _, policyARN := range slices.Concat(before, after) {
			if stays := slices.Contains(after, policyARN); stays != slices.Contains(before, policyARN) {
				c.attach(role, policyARN, stays)
			}
		}
	}
	if v.WhollyUnknown("inline_policy") {
		if v.Set("inline_policy") {
			grants.Inline[c.unnamed()] = new(c.policy(v, "inline_policy"))
		}
		return
	}
	was := map[string]string{}
	for _, inline := range c.old.Blocks("inline_policy") {
		was[inline.Text("name")], grants.Inline[inline.Text("name")] = inline.Text("policy"), nil
	}
	for _, inline := range v.Blocks("inline_policy") {
		if name, policy := inline.Text("name"), c.policy(inline, "policy"); policy.Unknown == "" && policy.Text == was[name] {
			delete(grants.Inline, name)
		} else {
			grants.Inline[cmp.Or(name, c.unnamed())] = &policy
		}
	}
	delete(grants.Inline, "") // an empty block, which asks for no inline policies
}

// unnamed is the name of an inline policy that the provider will make up.
func (c *change) unnamed() string { return c.standIn("", c.Address, false) }

// removeRole does as the provider does, which first takes the role out of its instance profiles.
func removeRole(c *change) {
	key := snapshot.RoleKey(c.Before.Text("name"))
	c.touch(key)
	c.roles.remove(key)
	c.goneRoles[key] = true
}

// RoleIsGone reports whether the plan destroys a role, and makes none of its name.
func (w *World) RoleIsGone(key string) bool { return w.goneRoles[key] && w.roles.byID[key] == nil }

func (c *change) attach(role, policyARN string, attached bool) {
	if c.IsUnknown(role) {
		c.Unattached = append(c.Unattached, c.UnknownIn(role)...)
		return
	}
	c.grantsOf(role).Managed[policyARN] = attached
	if held := c.roles.byID[snapshot.RoleKey(role)]; held != nil {
		if held.Detach(policyARN); attached {
			held.Attach(policyARN)
		}
	}
}

func roleAttachment(c *change, v tfplan.Values, present bool) {
	c.attach(c.ref(v, "role", roleKind), c.ref(v, "policy_arn", policyKind), present)
}

func policyAttachment(c *change) {
	roles, _ := c.members(c.After, "roles", roleKind)
	c.detachFrom(slices.DeleteFunc(c.old.Texts("roles"), func(role string) bool { return slices.Contains(roles, role) }))
	for _, role := range roles {
		c.attach(role, c.ref(c.After, "policy_arn", policyKind), true)
	}
}

func (c *change) detachFrom(roles []string) {
	for _, role := range roles {
		c.attach(role, c.Before.Text("policy_arn"), false)
	}
}

func rolePolicy(c *change, v tfplan.Values, present bool) {
	role, name := c.ref(v, "role", roleKind), cmp.Or(v.Text("name"), c.unnamed())
	switch {
	case c.IsUnknown(role):
		c.Unattached = append(c.Unattached, c.UnknownIn(role)...)
	case present:
		c.grantsOf(role).Inline[name] = new(c.policy(v, "policy"))
	default:
		c.grantsOf(role).Inline[name] = nil
	}
}

func exclusiveAttachments(c *change) {
	role := c.ref(c.After, "role_name", roleKind)
	policies, _ := c.members(c.After, "policy_arns", policyKind)
	if c.After.WhollyUnknown("policy_arns") {
		policies = append(policies, c.unknown(c.After, "policy_arns", ""))
	}
	grants := c.grantsOf(role)
	grants.OnlyManaged, grants.Managed = true, map[string]bool{}
	if held := c.roles.byID[snapshot.RoleKey(role)]; held != nil {
		held.AttachedManagedPolicies = nil
	}
	for _, policyARN := range policies {
		c.attach(role, policyARN, true)
	}
}

func exclusivePolicies(c *change) {
	if !c.After.Unknown("policy_names") {
		c.grantsOf(c.ref(c.After, "role_name", roleKind)).OnlyInline = append([]string{}, c.After.Texts("policy_names")...)
	}
}

func putProfile(c *change) {
	profileARN := c.self(profileKind)
	name := arn.Name(profileARN)
	c.touch(name)
	if c.old.Exists() && c.old.Text("role") == c.After.Text("role") && !c.After.Unknown("role") {
		return
	}
	profile := c.profiles.add(name, &account.InstanceProfile{InstanceProfileName: name, Arn: profileARN, CreateDate: c.now()})
	if role := c.ref(c.After, "role", roleKind); role != "" {
		profile.Roles = []account.ProfileRole{{RoleName: arn.Name(role), Arn: c.World.Account.ARN("iam", "", "role/"+arn.Name(role))}}
	}
}

func removeProfile(c *change) {
	c.touch(c.Before.Text("name"))
	c.profiles.remove(c.Before.Text("name"))
}

// emptyProfiles takes each destroyed role out of the profiles that the plan does not write again.
func (w *World) emptyProfiles() {
	for _, profile := range w.profiles.byID {
		if !profile.CreateDate.Equal(w.Now) {
			profile.Roles = slices.DeleteFunc(profile.Roles, func(r account.ProfileRole) bool { return w.goneRoles[snapshot.RoleKey(r.RoleName)] })
		}
	}
}

// identityProvider takes a provider whose address is unknown to be that of every cluster.
func identityProvider(c *change, v tfplan.Values, present bool) {
	issuers := []string{v.Text("url")}
	if v.Unknown("url") {
		for _, cluster := range c.clusters.byID {
			issuers = append(issuers, cluster.Identity.Oidc.Issuer)
		}
	}
	for _, issuer := range issuers {
		provider := c.World.Account.ARN("iam", "", "oidc-provider/"+strings.TrimPrefix(issuer, "https://"))
		toggle(&c.World.Account.IAM.OpenIDConnectProviders, account.OpenIDConnectProvider{Arn: provider}, present)
		c.touch(provider)
	}
}
