package fakeaws

import (
	"slices"
	"strings"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/wire"
)

var iamService = service{
	protocol: queryProtocol, global: true,
	denied: queryDenied, throttled: queryThrottled, crashed: APIError{Status: 500, Code: "ServiceFailure"},
	names: params("RoleName", "InstanceProfileName", "PolicySourceArn"),
	needs: iamNeeds,
	operations: map[string]operation{
		"GetRole":                     onRole(getRole),
		"ListRoles":                   listRoles,
		"ListRoleTags":                onRole(listRoleTags),
		"ListAttachedRolePolicies":    onRole(listAttachedRolePolicies),
		"ListRolePolicies":            onRole(listRolePolicies),
		"ListInstanceProfilesForRole": onRole(listInstanceProfilesForRole),
		"GetInstanceProfile":          getInstanceProfile,
		"GetOpenIDConnectProvider":    getOpenIDConnectProvider,
		"GetPolicy":                   getPolicy,
		"GetPolicyVersion":            getPolicyVersion,
		"SimulatePrincipalPolicy":     simulatePrincipalPolicy,
		"SimulateCustomPolicy":        simulateCustomPolicy,
	},
}

func iamNeeds(r *request) []permission {
	resource := "*"
	switch {
	case r.form.Has("RoleName"):
		resource = r.account.ARN("iam", "", "role/"+r.param("RoleName"))
		if role := r.account.Role(r.param("RoleName")); role != nil {
			resource = role.Arn
		}
	case r.form.Has("InstanceProfileName"):
		resource = r.account.ARN("iam", "", "instance-profile/"+r.param("InstanceProfileName"))
		if profile := r.account.InstanceProfile(r.param("InstanceProfileName")); profile != nil {
			resource = profile.Arn
		}
	case r.form.Has("OpenIDConnectProviderArn"):
		resource = r.param("OpenIDConnectProviderArn")
	case r.form.Has("PolicyArn"):
		resource = r.param("PolicyArn")
	case r.form.Has("PolicySourceArn"):
		resource = r.param("PolicySourceArn")
	}
	return []permission{{action: r.Name(), resource: resource}}
}

var iamPager = pager{
	token: "Marker", limit: "MaxItems", least: 1, most: 1000, usual: 100,
	badToken: "InvalidInput", badLimit: "ValidationError",
}

func iamList[T any](r *request, member string, items []T) (wire.Object, error) {
	items, next, err := page(r, iamPager, items)
	return wire.Object{member: items, "Marker": next, "IsTruncated": next != ""}, err
}

// checkName refuses what IAM does not take as a name, such as an ARN or a path.
func checkName(r *request, param string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789+=,.@_-"
	if name := r.param(param); name == "" || strings.Trim(strings.ToLower(name), allowed) != "" {
		return fail(400, "ValidationError", "The specified value for %s is invalid. It must contain only alphanumeric characters and/or the following: +=,.@_-", param)
	}
	return nil
}

func onRole(answer func(*request, *account.Role) (wire.Object, error)) operation {
	return func(r *request) (wire.Object, error) {
		if err := checkName(r, "RoleName"); err != nil {
			return nil, err
		}
		role := r.account.Role(r.param("RoleName"))
		if role == nil {
			return nil, fail(404, "NoSuchEntity", "The role with name %s cannot be found.", r.param("RoleName"))
		}
		return answer(r, role)
	}
}

// listed is a role as lists show it: without its tags and boundary. IAM gives
// dates in whole seconds and documents percent-encoded.
func listed(role *account.Role) account.Role {
	return account.Role{
		RoleName: role.RoleName, Path: role.Path, RoleId: role.RoleId, Arn: role.Arn,
		CreateDate: account.At(role.CreateDate.Truncate(time.Second)), AssumeRolePolicyDocument: percentEncoded(role.AssumeRolePolicyDocument),
	}
}

func getRole(_ *request, role *account.Role) (wire.Object, error) {
	shown := listed(role)
	shown.Tags, shown.PermissionsBoundary = role.Tags, role.PermissionsBoundary
	return wire.Object{"Role": shown}, nil
}

func listRoles(r *request) (wire.Object, error) {
	roles := where(r.account.IAM.Roles, func(role *account.Role) bool { return strings.HasPrefix(role.Path, r.param("PathPrefix")) })
	roles, next, err := page(r, iamPager, roles)
	return wire.Object{"Roles": each(roles, listed), "Marker": next, "IsTruncated": next != ""}, err
}

func listRoleTags(r *request, role *account.Role) (wire.Object, error) {
	return iamList(r, "Tags", role.Tags)
}

func listAttachedRolePolicies(r *request, role *account.Role) (wire.Object, error) {
	return iamList(r, "AttachedPolicies", role.AttachedManagedPolicies)
}

func listRolePolicies(r *request, role *account.Role) (wire.Object, error) {
	return iamList(r, "PolicyNames", each(role.RolePolicyList, func(p account.InlinePolicy) string { return p.PolicyName }))
}

func showProfile(a *account.Account, profile *account.InstanceProfile) wire.Object {
	var roles []account.Role
	for _, held := range profile.Roles {
		if role := a.Role(held.RoleName); role != nil {
			roles = append(roles, listed(role))
		} else if held.Arn != "" { // a capture may hold a profile without its role
			roles = append(roles, account.Role{RoleName: held.RoleName, Arn: held.Arn})
		}
	}
	return wire.Object{
		"InstanceProfileName": profile.InstanceProfileName, "InstanceProfileId": profile.InstanceProfileId,
		"Path": profile.Path, "Arn": profile.Arn, "CreateDate": profile.CreateDate, "Roles": roles,
	}
}

func getInstanceProfile(r *request) (wire.Object, error) {
	if err := checkName(r, "InstanceProfileName"); err != nil {
		return nil, err
	}
	profile := r.account.InstanceProfile(r.param("InstanceProfileName"))
	if profile == nil {
		return nil, fail(404, "NoSuchEntity", "Instance Profile %s cannot be found.", r.param("InstanceProfileName"))
	}
	return wire.Object{"InstanceProfile": showProfile(r.account, profile)}, nil
}

func listInstanceProfilesForRole(r *request, role *account.Role) (wire.Object, error) {
	var profiles []wire.Object
	for _, profile := range r.account.IAM.InstanceProfiles {
		if len(profile.Roles) > 0 && profile.Roles[0].RoleName == role.RoleName {
			profiles = append(profiles, showProfile(r.account, profile))
		}
	}
	return iamList(r, "InstanceProfiles", profiles)
}

func getOpenIDConnectProvider(r *request) (wire.Object, error) {
	asked := account.OpenIDConnectProvider{Arn: r.param("OpenIDConnectProviderArn")}
	if !slices.Contains(r.account.OpenIDConnectProviders(), asked) {
		return nil, fail(404, "NoSuchEntity", "OpenIDConnect Provider not found for arn %s", asked.Arn)
	}
	_, issuer, _ := strings.Cut(asked.Arn, ":oidc-provider/")
	return wire.Object{"Url": issuer}, nil
}
