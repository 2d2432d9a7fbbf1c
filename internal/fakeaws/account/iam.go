package account

import "strings"

// Role is an item of RoleDetailList in `aws iam get-account-authorization-details`.
type Role struct {
	RoleName                 string              `json:",omitempty"`
	Path                     string              `json:",omitempty"`
	RoleId                   string              `json:",omitempty"`
	Arn                      string              `json:",omitempty"`
	CreateDate               Time                `json:",omitzero"`
	AssumeRolePolicyDocument Document            `json:",omitempty"`
	PermissionsBoundary      PermissionsBoundary `json:",omitzero"`
	Tags                     []Tag               `json:",omitempty"`

	AttachedManagedPolicies []AttachedPolicy   `json:",omitempty" wire:"-"`
	RolePolicyList          []InlinePolicy     `json:",omitempty" wire:"-"`
	InstanceProfileList     []*InstanceProfile `json:",omitempty" wire:"-"` // Complete moves these to IAM.InstanceProfiles
	EvaluationResults       []EvaluationResult `json:",omitempty" wire:"-"` // recorded answers, given instead of the evaluator's
	PoliciesLeftOut         bool               `json:",omitempty" wire:"-"` // so an action with no recorded answer is not known to be denied
}

// User is an item of UserDetailList in `aws iam get-account-authorization-details`.
type User struct {
	UserName            string              `json:",omitempty"`
	Path                string              `json:",omitempty"`
	UserId              string              `json:",omitempty"`
	Arn                 string              `json:",omitempty"`
	CreateDate          Time                `json:",omitzero"`
	PermissionsBoundary PermissionsBoundary `json:",omitzero"`

	AttachedManagedPolicies []AttachedPolicy `json:",omitempty" wire:"-"`
	UserPolicyList          []InlinePolicy   `json:",omitempty" wire:"-"`
}

// PermissionsBoundary names the policy that bounds a role or user.
type PermissionsBoundary struct {
	PermissionsBoundaryType string `json:",omitempty"`
	PermissionsBoundaryArn  string `json:",omitempty"`
}

// AttachedPolicy refers to a managed policy, AWS's or the account's.
type AttachedPolicy struct {
	PolicyName string `json:",omitempty"`
	PolicyArn  string `json:",omitempty"`
}

// InlinePolicy is a named policy document: an inline policy or a service control policy.
type InlinePolicy struct {
	PolicyName     string   `json:",omitempty"`
	PolicyDocument Document `json:",omitempty"`
}

// ManagedPolicy is an item of Policies in `aws iam get-account-authorization-details`.
type ManagedPolicy struct {
	PolicyName       string `json:",omitempty"`
	Path             string `json:",omitempty"`
	Arn              string `json:",omitempty"`
	DefaultVersionId string `json:",omitempty"`

	PolicyVersionList []PolicyVersion `json:",omitempty" wire:"-"`
}

// PolicyVersion is one version of a managed policy.
type PolicyVersion struct {
	VersionId        string `json:",omitempty"`
	IsDefaultVersion bool
	Document         Document `json:",omitempty"`
}

// InstanceProfile is the result of `aws iam get-instance-profile`.
type InstanceProfile struct {
	InstanceProfileName string        `json:",omitempty"`
	Path                string        `json:",omitempty"`
	InstanceProfileId   string        `json:",omitempty"`
	Arn                 string        `json:",omitempty"`
	CreateDate          Time          `json:",omitzero"`
	Roles               []ProfileRole `json:",omitempty"`
}

// ProfileRole refers to the role in an instance profile.
type ProfileRole struct {
	RoleName string `json:",omitempty"`
	Arn      string `json:",omitempty"`
}

// OpenIDConnectProvider is an item of `aws iam list-open-id-connect-providers`.
type OpenIDConnectProvider struct {
	Arn string `json:",omitempty"`
}

// OpenIDConnectProviders are those that the account lists or, without a list, one for each cluster's issuer.
func (a *Account) OpenIDConnectProviders() []OpenIDConnectProvider {
	if a.IAM.OpenIDConnectProviders != nil {
		return a.IAM.OpenIDConnectProviders
	}
	var providers []OpenIDConnectProvider
	for _, region := range a.Regions {
		for _, c := range region.Clusters {
			issuer := strings.TrimPrefix(c.Identity.Oidc.Issuer, "https://")
			providers = append(providers, OpenIDConnectProvider{Arn: a.ARN("iam", "", "oidc-provider/"+issuer)})
		}
	}
	return providers
}

// EvaluationResult is an item of `aws iam simulate-principal-policy`.
type EvaluationResult struct {
	EvalActionName                    string                 `json:",omitempty"`
	EvalResourceName                  string                 `json:",omitempty"`
	EvalDecision                      string                 `json:",omitempty"`
	MatchedStatements                 []MatchedStatement     `json:",omitempty"`
	MissingContextValues              []string               `json:",omitempty"`
	OrganizationsDecisionDetail       *OrganizationsDecision `json:",omitempty"`
	PermissionsBoundaryDecisionDetail *BoundaryDecision      `json:",omitempty"`
	ResourceSpecificResults           []ResourceResult       `json:",omitempty"`

	OtherBoundary bool `json:",omitempty" wire:"-"` // it answers calls that bring their own boundary
}

// ResourceResult is the part of a simulation's result that is about one resource.
type ResourceResult struct {
	EvalResourceName                  string             `json:",omitempty"`
	EvalResourceDecision              string             `json:",omitempty"`
	MatchedStatements                 []MatchedStatement `json:",omitempty"`
	MissingContextValues              []string           `json:",omitempty"`
	PermissionsBoundaryDecisionDetail *BoundaryDecision  `json:",omitempty"`
}

// MatchedStatement names a policy that decided a simulation.
type MatchedStatement struct {
	SourcePolicyId   string `json:",omitempty"`
	SourcePolicyType string `json:",omitempty"`
}

// OrganizationsDecision says whether the service control policies allow an action.
type OrganizationsDecision struct {
	AllowedByOrganizations bool
}

// BoundaryDecision says whether the boundary allows an action.
type BoundaryDecision struct {
	AllowedByPermissionsBoundary bool
}
