package fakeaws

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/policy"
	"github.com/nodemedic/nodemedic/internal/fakeaws/wire"
)

// simulation is one call of the policy simulator.
type simulation struct {
	account       *account.Account
	set           policy.Set
	context       conditionKeys
	recorded      []account.EvaluationResult
	unknown       []string // attached policies whose text the account lacks
	otherBoundary bool     // the call replaces the boundary
	leftOut       bool     // the account lacks the principal's policies
	excluded      exclusionList
	err           error // the first policy that did not parse
}

// PoliciesLeftOut is the message of a simulation that a captured account cannot answer.
const PoliciesLeftOut = "The account file holds the simulator's answers for the role, and not its policies."

var errPoliciesLeftOut = fail(400, "PolicyEvaluation", PoliciesLeftOut)

// simulateCustomPolicy knows no principal, and so no service control policy.
func simulateCustomPolicy(r *request) (wire.Object, error) {
	if len(r.list("PolicyInputList.member")) == 0 {
		return nil, fail(400, "ValidationError", "Value null at 'policyInputList' failed to satisfy constraint: Member must not be null")
	}
	return (&simulation{account: r.account, context: conditionKeys{}}).answer(r)
}

// answer gives one result per action: the strictest over all resources.
func (s *simulation) answer(r *request) (wire.Object, error) {
	if s.addInputs(r); s.err != nil {
		return nil, s.err
	}
	var results []account.EvaluationResult
	for _, action := range r.list("ActionNames.member") {
		result, err := s.decide(action, r.list("ResourceArns.member"))
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return iamList(r, "EvaluationResults", results)
}

func simulatePrincipalPolicy(r *request) (wire.Object, error) {
	s := &simulation{account: r.account, context: conditionKeys{}, excluded: exclusionsOf(r)}
	arn := r.param("PolicySourceArn")
	name := account.LastSegment(arn)
	role, user := r.account.Role(name), r.account.User(name)
	switch {
	case role != nil && strings.HasPrefix(arn, r.account.ARN("iam", "", "role/")):
		s.recorded, s.leftOut = role.EvaluationResults, role.PoliciesLeftOut
		s.addPrincipal("role", name, role.AttachedManagedPolicies, role.RolePolicyList, role.PermissionsBoundary)
	case user != nil && strings.HasPrefix(arn, r.account.ARN("iam", "", "user/")):
		s.addPrincipal("user", name, user.AttachedManagedPolicies, user.UserPolicyList, user.PermissionsBoundary)
	case strings.Contains(arn, ":role/"), strings.Contains(arn, ":user/"):
		return nil, fail(404, "NoSuchEntity", "The entity with name %s cannot be found.", name)
	default:
		return nil, fail(400, "InvalidInput", "Invalid Entity Arn: %s does not clearly define entity type and name.", arn)
	}
	if (s.leftOut || len(s.recorded) > 0) && len(s.excluded)+len(r.list("PolicyInputList.member")) > 0 {
		return nil, errPoliciesLeftOut
	}
	for _, scp := range r.account.IAM.ServiceControlPolicies {
		s.set.SCPs = append(s.set.SCPs, s.parse(scp.PolicyName, "none", scp.PolicyDocument))
	}
	return s.answer(r)
}

func (s *simulation) addInputs(r *request) {
	for i, text := range r.list("PolicyInputList.member") {
		s.set.Identity = append(s.set.Identity, s.parse("PolicyInputList."+strconv.Itoa(i+1), "none", account.Document(text)))
	}
	for _, text := range r.list("PermissionsBoundaryPolicyInputList.member") {
		s.set.Boundary, s.otherBoundary = new(s.parse("PermissionsBoundaryPolicyInputList.1", "none", account.Document(text))), true
	}
	for i := 1; r.form.Has("ContextEntries.member." + strconv.Itoa(i) + ".ContextKeyName"); i++ {
		prefix := "ContextEntries.member." + strconv.Itoa(i)
		s.context[r.form.Get(prefix+".ContextKeyName")] = r.list(prefix + ".ContextKeyValues.member")
	}
}

// exclusionList holds the policies that a call leaves out: by ARN, by type, or as "kind/entity/name". It takes no wildcards.
type exclusionList map[string]bool

func exclusionsOf(r *request) exclusionList {
	excluded := exclusionList{}
	for i := 1; ; i++ {
		member := "PolicyExclusionList.member." + strconv.Itoa(i) + "."
		id := r.form.Get(member+"PolicyArn") + r.form.Get(member+"PolicyType")
		if inline := member + "InlinePolicyIdentifier."; r.form.Has(inline + "PolicyName") {
			id = r.form.Get(inline+"AttachmentType") + "/" + r.form.Get(inline+"AttachmentName") + "/" + r.form.Get(inline+"PolicyName")
		}
		if id == "" {
			return excluded
		}
		excluded[id] = true
	}
}

func managedType(arn string) string {
	if strings.Contains(arn, ":iam::aws:") {
		return "aws-managed"
	}
	return "user-managed"
}

func (s *simulation) addPrincipal(kind, name string, attached []account.AttachedPolicy, inline []account.InlinePolicy, boundary account.PermissionsBoundary) {
	for _, p := range attached {
		if !s.excluded[p.PolicyArn] && !s.excluded[managedType(p.PolicyArn)] {
			s.set.Identity = append(s.set.Identity, s.managed(p.PolicyArn))
		}
	}
	for _, p := range inline {
		if !s.excluded[kind+"/"+name+"/"+p.PolicyName] && !s.excluded["inline"] {
			s.set.Identity = append(s.set.Identity, s.parse(kind+"_"+name+"_"+p.PolicyName, kind, p.PolicyDocument))
		}
	}
	if boundary.PermissionsBoundaryArn != "" && !s.excluded["permission-boundary"] {
		s.set.Boundary = new(s.managed(boundary.PermissionsBoundaryArn))
	}
}

// managed prefers the account's copy of one of AWS's policies to the built-in one.
func (s *simulation) managed(arn string) policy.Policy {
	name, source := account.LastSegment(arn), managedType(arn)
	if own := s.account.Policy(arn); own != nil {
		return s.parse(name, source, own.Document())
	}
	document, known := policy.Managed(arn)
	if !known {
		s.unknown = append(s.unknown, arn)
	}
	return policy.Policy{ID: name, Type: source, Document: document}
}

func (s *simulation) parse(id, source string, text account.Document) policy.Policy {
	document, err := policy.Parse([]byte(text))
	if err != nil {
		s.err = cmp.Or(s.err, fail(400, "InvalidInput", "Policy %s is malformed: %v", id, err))
	}
	return policy.Policy{ID: id, Type: source, Document: document}
}

var strictness = []string{string(policy.Allowed), string(policy.ImplicitDeny), string(policy.ExplicitDeny)}

func (s *simulation) decide(action string, resources []string) (account.EvaluationResult, error) {
	if recorded, ok := s.recall(action, resources); ok {
		return recorded, nil
	}
	var overall account.EvaluationResult
	var specific []account.ResourceResult
	for _, resource := range resources {
		result := s.evaluate(action, resource)
		specific = append(specific, account.ResourceResult{
			EvalResourceName: resource, EvalResourceDecision: result.EvalDecision, MatchedStatements: result.MatchedStatements,
			MissingContextValues: result.MissingContextValues, PermissionsBoundaryDecisionDetail: result.PermissionsBoundaryDecisionDetail,
		})
		if slices.Index(strictness, result.EvalDecision) > slices.Index(strictness, overall.EvalDecision) {
			overall = result
		}
	}
	if len(resources) == 0 {
		overall = s.evaluate(action, "*")
	} else if !slices.Equal(resources, one("*")) {
		// With resources, what is missing is told per resource.
		overall.ResourceSpecificResults, overall.MissingContextValues = specific, nil
		overall.EvalResourceName, overall.MatchedStatements = "*", statementsBehind(overall.EvalDecision, specific)
	}
	if overall.EvalDecision == string(policy.ImplicitDeny) && s.leftOut {
		return overall, errPoliciesLeftOut
	}
	if overall.EvalDecision == string(policy.ImplicitDeny) && len(s.unknown) > 0 {
		// AWS would know these policies, so a denial here could be false.
		return overall, fail(500, "PolicyEvaluation", "The account file lacks the text of %s.", strings.Join(s.unknown, ", "))
	}
	return overall, nil
}

func statementsBehind(decision string, results []account.ResourceResult) []account.MatchedStatement {
	var statements []account.MatchedStatement
	for _, result := range results {
		for _, statement := range result.MatchedStatements {
			if result.EvalResourceDecision == decision && !slices.Contains(statements, statement) {
				statements = append(statements, statement)
			}
		}
	}
	return statements
}

// recall finds a recorded answer. Among several for one action it prefers the one about the same resources.
func (s *simulation) recall(action string, resources []string) (account.EvaluationResult, bool) {
	answers := where(s.recorded, func(r account.EvaluationResult) bool {
		return strings.EqualFold(r.EvalActionName, action) && r.OtherBoundary == s.otherBoundary
	})
	if len(answers) == 0 {
		return account.EvaluationResult{}, false
	}
	best := slices.IndexFunc(answers, func(r account.EvaluationResult) bool {
		return slices.Equal(resources, each(r.ResourceSpecificResults, func(r account.ResourceResult) string { return r.EvalResourceName }))
	})
	return answers[max(best, 0)], true
}

func (s *simulation) evaluate(action, resource string) account.EvaluationResult {
	decided := policy.Evaluate(s.set, policy.Request{Action: action, Resource: resource, Context: s.context})
	result := account.EvaluationResult{
		EvalActionName: action, EvalResourceName: resource, EvalDecision: string(decided.Decision), MissingContextValues: decided.MissingContext,
		MatchedStatements: each(decided.Matched, func(m policy.Match) account.MatchedStatement {
			return account.MatchedStatement{SourcePolicyId: m.ID, SourcePolicyType: m.Type}
		}),
	}
	if len(s.set.SCPs) > 0 {
		result.OrganizationsDecisionDetail = &account.OrganizationsDecision{AllowedByOrganizations: decided.AllowedByOrganizations}
	}
	if s.set.Boundary != nil {
		result.PermissionsBoundaryDecisionDetail = &account.BoundaryDecision{AllowedByPermissionsBoundary: decided.AllowedByBoundary}
	}
	return result
}
