package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func accessChecks() []*Check { return slices.Concat(entryChecks(), nodeRoleChecks(), externalChecks()) }

// roleSources are the parts that say which roles the nodes use and what entry each needs.
func roleSources() []snapshot.Part { return append(roleUsers(), snapshot.RolesPart) }

// roleUsers are those sources but for IAM's own records.
func roleUsers() []snapshot.Part {
	return []snapshot.Part{
		snapshot.GroupsPart, snapshot.FargatePart, snapshot.TemplatesPart, snapshot.ImagesPart, snapshot.ProfilesPart,
		snapshot.DeclaredPart, snapshot.AwsAuthPart, snapshot.NodeClassesPart, snapshot.CandidatesPart,
	}
}

func entryChecks() []*Check {
	entries := []snapshot.Part{snapshot.EntriesPart}
	return []*Check{{
		Code: noderole.EntryMissing,
		Doc: "A node role has no access entry, so the API server refuses its nodes. " +
			"nodemedic repairs this, because it knows that the role is meant for them: EKS or the nodeRoles setting names it, " +
			"it has held an entry before, or discoverNodeRoles found it.",
		Quiet:   "aws-auth may map the role, the group or the cluster is being deleted, or EKS is still making the entry: the group is new, or Auto Mode is being switched on.",
		Remedy:  "Create the entry, of the type that the nodes need, or run `nodemedic repair`.",
		Needs:   entries,
		Uses:    append(roleSources(), refusalWitnesses()...),
		Changes: []string{event.DeleteAccessEntry},
		Run:     checkEntryMissing,
	}, {
		Code: noderole.PolicyMissing,
		Doc: "An Auto Mode role's EC2 entry lacks AmazonEKSAutoNodePolicy at cluster scope. " +
			"nodemedic repairs this if it knows that the role is meant for Auto Mode, as when EKS or the nodeRoles setting names it.",
		Quiet:   "The EC2 entry serves nodes named by instance ID, outside Auto Mode; or Auto Mode is still being switched on.",
		Remedy:  "Associate the policy at cluster scope, or run `nodemedic repair`.",
		Needs:   entries,
		Uses:    roleSources(),
		Changes: []string{event.DisassociateAccessPolicy},
		Run:     checkPolicyMissing,
	}, {
		Code: noderole.EntryWrongType,
		Doc: "The role's entry is not of the type that its nodes need, and an entry's type cannot change. " +
			"With replaceEntries, nodemedic replaces an entry of a node type; it never touches a STANDARD one. " +
			"If nodes have joined with the present type, this is only a warning, and the entry is never replaced.",
		Quiet:   "An EC2_WINDOWS entry serves Linux nodes, or nodes that are configured like these have joined under the entry.",
		Remedy:  "Delete the entry and create it again with the right type.",
		Needs:   entries,
		Uses:    roleSources(),
		Changes: []string{event.CreateAccessEntry},
		Run:     checkEntryType,
	}, {
		Code:    noderole.EntryStale,
		Doc:     "The role was deleted and created again under its name. An entry is bound to the role's hidden ID, so the old entry grants nothing. With replaceEntries, nodemedic replaces it. It is a warning when no node is known to use the role.",
		Quiet:   "The entry is newer than the role.",
		Remedy:  "Delete the entry and create it again.",
		Needs:   []snapshot.Part{snapshot.EntriesPart, snapshot.RolesPart},
		Uses:    roleUsers(),
		Changes: []string{"CreateRole"},
		Run:     checkEntryStale,
	}, {
		Code:     noderole.EntryOrphaned,
		Severity: finding.Info,
		Doc: "The roles of some node access entries have been deleted, so those entries grant nothing. " +
			"One finding lists them all, and nobody is notified. nodemedic removes those that it made.",
		Quiet:  "The role exists, or nodes still need it: that is NodeRoleNotFound.",
		Remedy: "Delete the entries.",
		Needs:  []snapshot.Part{snapshot.EntriesPart, snapshot.RolesPart},
		Uses:   roleUsers(),
		Run:    checkOrphans,
	}}
}

// faulty lists the roles with a fault. A role that is shared across kinds has that one finding instead.
func (p *Pass) faulty(fault finding.Code) []noderole.Role {
	return slices.DeleteFunc(slices.Clone(p.allRoles), func(r noderole.Role) bool { return r.Fault() != fault || r.Shared })
}

func (p *Pass) raiseOn(r noderole.Role, summary string) *Draft {
	return p.Raise(r.ARN, "node role "+arn.Name(r.ARN)+" "+summary).Affects(r.Groups...).Saw(r.Evidence()...)
}

func checkEntryMissing(p *Pass) {
	for _, r := range p.faulty(noderole.EntryMissing) {
		if r.Voucher() == noderole.Nobody {
			continue
		}
		removal := r.Memory.EntryRemovals().Last()
		switch {
		case r.Starting():
			p.Lacks(awaitedEntry(r), r.Groups...)
		case !r.MayRelyOnAwsAuth():
			draft := p.raiseOn(r, "has no access entry").Saw("the cluster's authentication mode is " + string(p.Cluster.AuthMode)).
				ChangedBy(removal).Fix(p.grant(finding.Advise("give the role its entry"), r.ARN, r.Need))
			if r.Voucher() == noderole.Creator && len(r.Groups) == 0 && p.isNewCluster() {
				draft.Is(harmless)
			}
		case r.Mapping == noderole.Mapped:
		case p.refusalOf(r) != "":
			p.raiseOn(r, "has no access entry, and the cluster refuses it").Saw(p.refusalOf(r)).
				ChangedBy(removal).Fix(p.grant(finding.Advise("give the role its entry"), r.ARN, r.Need))
		default:
			p.Lacks(string(snapshot.AwsAuthPart), r.Groups...)
			if p.inTrouble(r) || removal != nil {
				p.raiseOn(r, "has no access entry, and aws-auth, which may map it, was not read").
					Is(opaque).Stops(progress.Authenticated).ChangedBy(removal).
					Fix(p.grant(finding.Advise("look for the role in aws-auth; if it is not there, give it an entry"), r.ARN, r.Need))
			}
		}
	}
}

func awaitedEntry(r noderole.Role) string {
	return "the access that EKS is still setting up for " + arn.Name(r.ARN)
}

// inTrouble reports whether one of a role's groups fails, or has a health issue.
func (p *Pass) inTrouble(r noderole.Role) bool {
	return slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return c.Ailing || p.symptomOf(c.Group) != nil })
}

func refusalWitnesses() []snapshot.Part {
	return []snapshot.Part{snapshot.AuthenticatorLogPart, snapshot.ConsolePart}
}

// refusalOf is a line of evidence that the cluster turns a role's nodes away, or "". It settles what aws-auth does.
func (p *Pass) refusalOf(r noderole.Role) string {
	if at := p.RefusedAt(r.ARN); !at.IsZero() {
		return "the authenticator refused the role at " + at.UTC().Format("15:04 UTC") + ", so aws-auth does not map it either"
	}
	if answers, _ := p.RoleRefusal(r.ARN); answers.Mapped {
		return ""
	}
	for _, group := range r.Groups {
		if g := p.group(group); arn.SamePrincipal(g.RoleARN, r.ARN) && p.isRefused(g) {
			return "the cluster answers the kubelets of " + group + " with Unauthorized, so aws-auth does not map the role either"
		}
	}
	return ""
}

func checkPolicyMissing(p *Pass) {
	raise := func(r noderole.Role) *Draft {
		draft := p.raiseOn(r, "lacks "+arn.AutoNodePolicyName+" at cluster scope").ChangedBy(r.Memory.PolicyRemovals().Last()).
			Saw(p.waitingNodeClasses(r)...)
		advice := "associate the policy with the role's entry"
		if !r.PolicyVouched() && r.Nameable() {
			advice = "if your NodeClass names the role, run " + p.repairCommand(r.ARN) + ", or " + advice
			draft.offer(r)
		}
		if p.clusterMaker() == eksModule {
			advice += "; in terraform-aws-modules/eks that is " + p.moduleEntry(r.ARN, autoNeed)
		}
		draft.Fix(p.associate(finding.Advise(advice), r.ARN, nil))
		for _, policy := range r.Entry.Policies {
			if !policy.ClusterScope {
				draft.Saw(fmt.Sprintf("its entry has %s only in the namespaces %v", arn.Name(policy.PolicyARN), policy.Namespaces))
			}
		}
		return draft
	}
	for _, r := range p.faulty(noderole.PolicyMissing) {
		if r.Starting() {
			p.Lacks(awaitedEntry(r), r.Groups...)
			continue
		}
		raise(r).Saw("it has an EC2 entry")
	}
	if !p.Cluster.AutoMode || p.hasAutoRole() {
		return
	}
	for _, r := range p.allRoles {
		if _, has := r.Entry.AutoNodePolicy(); p.idleEC2(r) && !has && !r.Entry.PoliciesUnread {
			p.weighAutoFault(raise(r).Saw("it has an EC2 entry, and no other role is set up for Auto Mode"))
		}
	}
}

// idleEC2 reports whether a role holds a working EC2 entry that nothing is known to use.
func (p *Pass) idleEC2(r noderole.Role) bool {
	return len(r.Claims) == 0 && r.Entry.Type == snapshot.EC2 && r.Fault() == ""
}

// hasAutoRole reports whether some role is known to serve Auto Mode. A look at a few roles cannot rule that out.
func (p *Pass) hasAutoRole() bool {
	return p.Only != nil || slices.ContainsFunc(p.allRoles, func(r noderole.Role) bool {
		_, has := r.Entry.AutoNodePolicy()
		setUp := has && r.Fault() == ""
		return r.Need.Policy || setUp
	})
}

func checkEntryType(p *Pass) {
	for _, r := range p.NodeRoles {
		if r.Need.Type == "" && !r.Shared && r.Entry.Type.IsNode() {
			p.Lacks("the entry type that the nodes of "+arn.Name(r.ARN)+" need", r.Groups...)
		}
	}
	for _, r := range p.faulty(noderole.EntryWrongType) {
		needed := "a node type"
		if r.Need.Type != "" {
			needed = string(r.Need.Type)
		}
		if p.onlyTagged(r) || r.SwappedIn() && r.OfSystemsManager() {
			p.raiseOn(r, fmt.Sprintf("has an entry of type %s, which lets no node join", r.Entry.Type)).Is(guess).Stops(progress.Authenticated, progress.Registered).
				Fix(finding.Advise("the role does not seem to be meant for nodes: leave its entry, and give any nodes among these instances a node role"))
			continue
		}
		if r.HasWorkingType() {
			p.raiseOn(r, fmt.Sprintf("has an entry of type %s, and its nodes now seem to need %s", r.Entry.Type, needed)).
				Is(outranked).Stops(progress.Registered).
				Fix(finding.Advise("if new nodes do not work, give them a role of their own with an entry of type " + needed +
					"; replacing this entry would shut out the nodes that joined under it"))
			continue
		}
		p.raiseOn(r, fmt.Sprintf("has an entry of type %s, and its nodes need %s", r.Entry.Type, needed)).
			Fix(p.replace("an entry's type cannot change: delete the entry and create it again", r.ARN, r.Need))
	}
	if c, found := p.mistypedCandidate(); found {
		draft := p.Raise(c.ARN, fmt.Sprintf("node role %s has an entry of type %s, and Auto Mode needs EC2", arn.Name(c.ARN), c.Entry.Type)).
			Saw("Auto Mode has no built-in node pools, and no role has an EC2 entry", describeCandidate(c)).
			Fix(p.replace("if your NodeClass names the role, delete its entry and create it again: an entry's type cannot change", c.ARN, autoNeed))
		p.weighAutoFault(draft)
	}
}

func checkEntryStale(p *Pass) {
	for _, r := range p.allRoles {
		if r.Fault() != noderole.EntryStale {
			continue
		}
		_, auto := r.Entry.AutoNodePolicy()
		need := r.Need
		if need.Type == "" {
			need = noderole.Need{Type: r.Entry.Type, Policy: auto}
		}
		draft := p.raiseOn(r, "was created after its access entry, which belongs to an earlier role of that name").
			Saw("the entry dates from "+r.Entry.CreatedAt.Format(time.RFC3339), "the role dates from "+r.IAM.CreatedAt.Format(time.RFC3339)).
			Fix(p.replace("delete the entry and create it again", r.ARN, need))
		if soleAutoRole := auto && p.Cluster.AutoMode && !p.hasAutoRole(); len(r.Claims) == 0 && !soleAutoRole {
			draft.Is(harmless)
		}
	}
}

func checkOrphans(p *Pass) {
	for _, r := range p.faulty(noderole.EntryOrphaned) {
		if len(r.Claims) == 0 {
			p.Raise(p.Cluster.ARN, "access entries are left over from deleted node roles").Is(remark).Saw(r.ARN + " is gone").
				Fix(finding.Advise("delete the entries").Run(p.onEntry("delete-access-entry", r.ARN)...))
		}
	}
}

func (p *Pass) onEntry(command, principal string, arguments ...string) []string {
	return append(p.aws("eks", command, "--cluster-name", p.Name, "--principal-arn", principal), arguments...)
}

// grant adds the commands that make an entry. It adds none when the type is unknown: a guess could be run.
func (p *Pass) grant(fix finding.Fix, principal string, need noderole.Need) finding.Fix {
	if need.Type == "" {
		fix.Advice += "; nodemedic cannot tell which type its nodes need"
		return fix
	}
	fix = fix.Run(p.onEntry("create-access-entry", principal, "--type", string(need.Type))...)
	if need.Type == snapshot.HyperPod { // Terraform's AWS provider refuses this type
		return fix
	}
	if p.clusterMaker() == eksModule {
		fix.Advice += " (in terraform-aws-modules/eks, by access_entries)"
		fix = fix.Note("With terraform-aws-modules/eks, use this input in place of the resources below:", p.moduleEntry(principal, need))
	}
	entry := finding.EntryResource(p.Name, principal, string(need.Type))
	fix = fix.Declare(entry)
	if need.Policy {
		fix = p.associate(fix, principal, &entry)
	}
	return fix
}

// moduleEntry is the input with which terraform-aws-modules/eks makes an entry.
func (p *Pass) moduleEntry(principal string, need noderole.Need) string {
	fields := "principal_arn = " + quote.HCL(principal) + ", type = " + quote.HCL(string(need.Type))
	if need.Policy {
		fields += ", policy_associations = { auto = { policy_arn = " + quote.HCL(arn.AutoNodePolicy(p.Partition)) +
			`, access_scope = { type = "cluster" } } }`
	}
	return "access_entries = { " + quote.HCL(arn.Name(principal)) + " = { " + fields + " } }"
}

func (p *Pass) associate(fix finding.Fix, principal string, entry *finding.Block) finding.Fix {
	policy := arn.AutoNodePolicy(p.Partition)
	association := finding.AssociationResource(p.Name, principal, policy)
	if entry != nil {
		association = association.Ref("principal_arn", *entry, "principal_arn")
	} else {
		association = association.Text("principal_arn", principal)
	}
	return fix.Run(p.onEntry("associate-access-policy", principal, "--policy-arn", policy, "--access-scope", "type=cluster")...).Declare(association)
}

func (p *Pass) replace(advice, principal string, need noderole.Need) finding.Fix {
	fix := finding.Advise(advice)
	if need.Type != "" {
		fix = fix.Run(p.onEntry("delete-access-entry", principal)...)
	}
	return p.grant(fix, principal, need)
}
