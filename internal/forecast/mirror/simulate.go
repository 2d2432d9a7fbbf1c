package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// This file has IAM's own simulator judge a role as it will be: with the policies that go left out, and those that come
// passed in. Service control policies then still count, but for a role that does not exist yet.

// question is how a role's policies will differ from today's.
type question struct {
	view *View
	iam  *iam.Client
	role string

	names, added []string
	excluded     []types.PolicyIdentifier
	boundary     []string
	// unknown names the policies that could not be passed in.
	unknown []string
}

func (v *View) simulate(ctx context.Context, c call, in iam.SimulatePrincipalPolicyInput) (middleware.InitializeOutput, error) {
	key := snapshot.RoleKey(*in.PolicySourceArn)
	grants := cmp.Or(v.world.Roles[key], &overlay.Grants{})
	if v.world.RoleIsGone(key) {
		return middleware.InitializeOutput{}, &smithy.GenericAPIError{Code: "NoSuchEntity", Message: "the plan destroys the role"}
	}
	ctx = context.WithValue(ctx, viewKey{}, (*View)(nil))
	q := &question{view: v, iam: v.mirror.Clients.In(c.region).IAM(), role: arn.Name(*in.PolicySourceArn)}
	if v.world.Roles[key] != nil {
		q.unknown = slices.Clone(v.world.Unattached)
	}
	if err := q.prepare(ctx, grants); err != nil {
		return middleware.InitializeOutput{}, err
	}
	if in.PermissionsBoundaryPolicyInputList == nil {
		in.PermissionsBoundaryPolicyInputList = q.boundary
	}
	out, err := q.ask(ctx, c, in, grants.New)
	if err != nil {
		return middleware.InitializeOutput{}, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unseen[key] = q.unknown
	return middleware.InitializeOutput{Result: out}, nil
}

// WithdrawDenials marks a role's permissions as unread if it lacks one that a policy which is unknown may allow.
func (v *View) WithdrawDenials(read *snapshot.Snapshot) {
	for key, unknown := range v.unseen {
		lacks := slices.ContainsFunc(read.IAM.Simulations[key].Permissions, func(p snapshot.Permission) bool { return p.Decision == snapshot.ImplicitDeny })
		if !lacks || len(unknown) == 0 {
			continue
		}
		part := snapshot.NodePermissionsPart
		if key == snapshot.RoleKey(read.Cluster.RoleARN) {
			part = snapshot.ClusterPermissionsPart
		} else if key == snapshot.RoleKey(read.Controller().RoleARN) {
			part = snapshot.KarpenterPermissionsPart
		}
		delete(read.IAM.Simulations, key)
		read.Unread = append(read.Unread, snapshot.Unread{Part: part, Resource: key, Reason: UnknownReason})
		v.note(v.unknown, unknown...)
	}
}

// prepare works out what to pass in and what to leave out.
func (q *question) prepare(ctx context.Context, grants *overlay.Grants) error {
	managed, boundary := map[string]bool{}, grants.Boundary
	maps.Copy(managed, grants.Managed)
	if rewritten := q.view.world.Policies; !grants.New && len(rewritten) > 0 {
		attached, bound, err := q.heldToday(ctx, grants)
		if err != nil {
			return err
		}
		for _, policyARN := range attached {
			_, changes := rewritten[policyARN]
			if _, settled := managed[policyARN]; changes && !settled {
				managed[policyARN] = true
			}
		}
		if _, changes := rewritten[bound]; changes && boundary == nil {
			boundary = &bound
		}
	}
	if grants.OnlyManaged {
		q.exclude(types.PolicyIdentifierPolicyTypeAwsManaged, types.PolicyIdentifierPolicyTypeUserManaged)
	}
	for _, policyARN := range slices.Sorted(maps.Keys(managed)) {
		if arn.Parse(policyARN).Service != "" && !overlay.IsStandIn(policyARN) {
			q.excluded = append(q.excluded, &types.PolicyIdentifierMemberPolicyArn{Value: policyARN})
		}
		if managed[policyARN] {
			policy, err := q.managedPolicy(ctx, policyARN)
			if err != nil {
				return err
			}
			q.add(arn.Name(policyARN), policy)
		}
	}
	if err := q.prepareInline(ctx, grants); err != nil || boundary == nil {
		return err
	}
	return q.prepareBoundary(ctx, *boundary)
}

func (q *question) prepareInline(ctx context.Context, grants *overlay.Grants) error {
	gone := slices.Collect(maps.Keys(grants.Inline))
	if grants.OnlyInline != nil && !grants.New {
		for pages := iam.NewListRolePoliciesPaginator(q.iam, &iam.ListRolePoliciesInput{RoleName: &q.role}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, name := range page.PolicyNames {
				if !slices.Contains(grants.OnlyInline, name) {
					gone = append(gone, name)
				}
			}
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(gone))) {
		if !overlay.IsStandIn(name) {
			q.excluded = append(q.excluded, &types.PolicyIdentifierMemberInlinePolicyIdentifier{Value: types.InlinePolicyIdentifierType{
				AttachmentType: types.AttachmentTypeRole, AttachmentName: &q.role, PolicyName: &name,
			}})
		}
		if policy := grants.Inline[name]; policy != nil {
			q.add(name, *policy)
		}
	}
	return nil
}

// prepareBoundary takes one that is unknown to allow everything.
func (q *question) prepareBoundary(ctx context.Context, policyARN string) error {
	var policy overlay.Policy
	if policyARN != "" {
		var err error
		if policy, err = q.managedPolicy(ctx, policyARN); err != nil {
			return err
		}
	}
	if unknown := cmp.Or(policy.Unknown, policy.Hedged); unknown != "" {
		q.view.note(q.view.unknown, unknown)
	}
	if policy.Text == "" {
		q.exclude(types.PolicyIdentifierPolicyTypePermissionBoundary)
	} else {
		q.boundary = []string{policy.Text}
	}
	return nil
}

func (q *question) exclude(kinds ...types.PolicyIdentifierPolicyType) {
	for _, kind := range kinds {
		q.excluded = append(q.excluded, &types.PolicyIdentifierMemberPolicyType{Value: kind})
	}
}

func (q *question) add(name string, policy overlay.Policy) {
	if policy.Hedged != "" {
		q.view.note(q.view.unknown, policy.Hedged)
	}
	if policy.Unknown != "" {
		q.unknown = append(q.unknown, policy.Unknown)
	} else if policy.Text != "" {
		q.names, q.added = append(q.names, name), append(q.added, policy.Text)
	}
}

// heldToday lists the managed policies that a role has now, and its boundary.
func (q *question) heldToday(ctx context.Context, grants *overlay.Grants) (attached []string, boundary string, err error) {
	role, err := q.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &q.role})
	if err != nil {
		return nil, "", err
	}
	if role.Role != nil && role.Role.PermissionsBoundary != nil {
		boundary = aws.ToString(role.Role.PermissionsBoundary.PermissionsBoundaryArn)
	}
	pages := iam.NewListAttachedRolePoliciesPaginator(q.iam, &iam.ListAttachedRolePoliciesInput{RoleName: &q.role})
	for !grants.OnlyManaged && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, "", err
		}
		for _, policy := range page.AttachedPolicies {
			attached = append(attached, aws.ToString(policy.PolicyArn))
		}
	}
	return attached, boundary, nil
}

// managedPolicy is a policy's text after the apply.
func (q *question) managedPolicy(ctx context.Context, policyARN string) (overlay.Policy, error) {
	if policy, written := q.view.world.Policies[policyARN]; written {
		q.view.note(q.view.policies, policyARN)
		return policy, nil
	}
	if unknown := q.view.world.UnknownIn(policyARN); len(unknown) > 0 {
		return overlay.Policy{Unknown: unknown[0]}, nil
	}
	described, err := q.iam.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &policyARN})
	if awsapi.IsAbsent(err) || err == nil && described.Policy == nil {
		return overlay.Policy{Unknown: "the text of " + policyARN}, nil
	}
	if err != nil {
		return overlay.Policy{}, err
	}
	version, err := q.iam.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: &policyARN, VersionId: described.Policy.DefaultVersionId})
	if err != nil {
		return overlay.Policy{}, err
	}
	var read struct{ Document account.Document }
	err = convert(version.PolicyVersion, &read)
	return overlay.Policy{Text: string(read.Document)}, err
}

// allowsNothing fills the list of policies that IAM will not take empty. Every caller may make this call anyway.
const allowsNothing = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:GetCallerIdentity","Resource":"*"}]}`

func (q *question) ask(ctx context.Context, c call, in iam.SimulatePrincipalPolicyInput, isNew bool) (*iam.SimulatePrincipalPolicyOutput, error) {
	out := &iam.SimulatePrincipalPolicyOutput{}
	if isNew {
		custom, err := q.iam.SimulateCustomPolicy(ctx, &iam.SimulateCustomPolicyInput{
			ActionNames: in.ActionNames, ResourceArns: in.ResourceArns, ContextEntries: in.ContextEntries, Marker: in.Marker,
			PolicyInputList: append(q.added, allowsNothing), PermissionsBoundaryPolicyInputList: in.PermissionsBoundaryPolicyInputList,
		})
		if err != nil {
			return nil, err
		}
		out.EvaluationResults, out.IsTruncated, out.Marker = custom.EvaluationResults, custom.IsTruncated, custom.Marker
	} else {
		in.PolicyInputList, in.PolicyExclusionList = q.added, q.excluded
		c.in.Parameters = &in
		answer, err := q.view.mirror.real(ctx, c)
		if err != nil {
			return nil, err
		}
		*out = *answer.Result.(*iam.SimulatePrincipalPolicyOutput)
	}
	out.EvaluationResults = slices.Clone(out.EvaluationResults)
	for i := range out.EvaluationResults {
		result := &out.EvaluationResults[i]
		result.MatchedStatements, result.ResourceSpecificResults = q.named(result.MatchedStatements), slices.Clone(result.ResourceSpecificResults)
		for j, specific := range result.ResourceSpecificResults {
			result.ResourceSpecificResults[j].MatchedStatements = q.named(specific.MatchedStatements)
		}
	}
	return out, nil
}

// named gives the policies that were passed in their names back.
func (q *question) named(statements []types.Statement) []types.Statement {
	statements = slices.Clone(statements)
	for i, statement := range statements {
		number, passed := strings.CutPrefix(aws.ToString(statement.SourcePolicyId), "PolicyInputList.")
		if n, _ := strconv.Atoi(number); passed && n >= 1 && n <= len(q.names) {
			statements[i].SourcePolicyId = &q.names[n-1]
		}
	}
	return statements
}
