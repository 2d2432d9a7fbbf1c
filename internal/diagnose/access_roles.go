package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/progress"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func nodeRoleChecks() []*Check {
	entries := []snapshot.Part{snapshot.EntriesPart}
	return []*Check{{
		Code: nodeRoleSharedAcrossKinds,
		Doc: "Different kinds of node share one role and need different entry types, but a role can have only one entry. " +
			"nodemedic writes nothing for such a role. It is a warning when nodes have joined under the entry and none is known to be shut out.",
		Quiet:    "Groups of one kind share the role, or Linux and Windows nodes share it through aws-auth or an EC2_WINDOWS entry.",
		Remedy:   "Give each kind of node a role of its own.",
		Needs:    entries,
		Uses:     roleSources(),
		HiddenBy: []finding.Code{nodeRoleGone},
		Run:      checkSharedRoles,
	}, {
		Code: nodeRoleUndeclared,
		Doc: "Auto Mode is on without built-in node pools, so EKS makes no access entry and knows no node role. " +
			"The finding ranks the roles that could be the one. It is only a warning if the cluster is under 15 minutes old or has other nodes, " +
			"unless a NodeClass is waiting for the role.",
		Quiet:  "Some role has a working EC2 entry. It need not have nodes, since there may be no workload.",
		Remedy: "Run `nodemedic repair CLUSTER --role ROLE` with the role that your NodeClass names, or set discoverNodeRoles or nodeRoles.",
		Needs:  entries,
		Uses:   roleSources(),
		Run:    checkUndeclared,
	}, {
		Code: nodeRoleUnverified,
		Doc: "Instances, an Auto Scaling group or a NodeClass of this cluster use a role that has no access entry. " +
			"Neither EKS nor the settings name that role, so nodemedic gives it access only when you ask. " +
			"It is often a new role for Karpenter or Auto Mode, or the role of an instance profile that Systems Manager swapped in.",
		Quiet:    "The role has an entry, or aws-auth may map it and the cluster is not seen to refuse it. The instances only carry the cluster's tag, and are no nodes.",
		Remedy:   "If the role is meant for nodes, run `nodemedic repair CLUSTER --role ROLE`. If it was swapped in, put the right instance profile back.",
		Uses:     slices.Concat(entries, roleSources(), refusalWitnesses()),
		HiddenBy: []finding.Code{nodeRoleGone, nodeRoleUntrusting},
		Changes:  []string{event.DeleteAccessEntry, "ReplaceIamInstanceProfileAssociation", "AssociateIamInstanceProfile"},
		Run:      checkUnverified,
	}, {
		Code:   authModeLacksAccessEntries,
		Doc:    "The cluster's authentication mode is CONFIG_MAP, and Auto Mode or a declared role needs an access entry. The switch is one-way, so nodemedic only advises it.",
		Quiet:  "No entry is needed.",
		Remedy: "Switch to API_AND_CONFIG_MAP, which keeps aws-auth working.",
		Uses:   []snapshot.Part{snapshot.DeclaredPart, snapshot.AwsAuthPart},
		Run:    checkAuthMode,
	}}
}

func checkSharedRoles(p *Pass) {
	for _, r := range p.NodeRoles {
		mayUseAwsAuth := r.Entry.Missing && r.Mapping != noderole.Unmapped && !r.Need.Policy
		if !r.EntryKnown || mayUseAwsAuth {
			continue
		}
		unserved := func(c noderole.Claim) bool { return c.Need.Type != "" && !c.Need.ServedBy(r.Entry.Type) }
		// EKS refuses a group whose role already has another kind's entry.
		refused := !r.Entry.Missing && r.Fault() == "" && slices.ContainsFunc(r.Claims, unserved) &&
			slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return !c.Requested })
		if !r.Shared && !refused {
			continue
		}
		draft := p.Raise(r.ARN, "node role "+arn.Name(r.ARN)+" serves nodes that need different entry types").
			Saw("its entry: " + cmp.Or(string(r.Entry.Type), "none")).
			Fix(finding.Advise("a role has one entry: move each kind of node to a role of its own"))
		if r.HasWorkingType() && !r.ShutsOutNodes() {
			draft.Is(likely).Stops(progress.Registered).Saw("nodes of this role have joined under that entry")
		}
		for _, claim := range r.Claims {
			if claim.Need.Type != "" {
				draft.Saw(fmt.Sprintf("needs %s: %s", claim.Need.Type, claim.Says))
			}
			if claim.Group != "" && unserved(claim) {
				draft.Affects(claim.Group)
			}
		}
	}
}

// setting is the nodeRoles setting that would vouch for a role.
func (p *Pass) setting(role string, entryType snapshot.EntryType) string {
	row, _ := json.Marshal(config.NodeRole{Cluster: p.Name, Role: role, Type: string(entryType)}) // strings always marshal
	return `"nodeRoles": [` + string(row) + `]`
}

func checkUnverified(p *Pass) {
	if !p.Has(snapshot.EntriesPart) {
		p.Lacks(partInWords(snapshot.EntriesPart))
	}
	for _, r := range p.NodeRoles {
		takesNoEntries := p.Cluster.AuthMode == snapshot.ConfigMap && !r.IAM.Missing
		switch lacksEntry := r.Fault() == noderole.EntryMissing; {
		case r.Voucher() != noderole.Nobody:
		case r.SwappedIn() && (lacksEntry || takesNoEntries):
			p.raiseSwapped(r)
		case lacksEntry && !r.Shared:
			p.raiseUnverified(r)
		}
	}
}

func (p *Pass) raiseUnverified(r noderole.Role) {
	doubtful := r.Mapping != noderole.Unmapped && !r.Need.Policy
	if doubtful && r.Mapping == noderole.Mapped {
		return
	}
	refusal := p.refusalOf(r)
	if doubtful && refusal == "" {
		p.Lacks(string(snapshot.AwsAuthPart), r.Groups...)
		if !p.inTrouble(r) {
			return
		}
	}
	draft := p.raiseOn(r, "has no access entry"+OnlyWhenAsked).Saw(p.waitingNodeClasses(r)...).
		ChangedBy(r.Memory.EntryRemovals().Last()).Involves(p.instancesUsing(r.ARN)...)
	if p.onlyTagged(r) {
		draft.Fix(finding.Advise(onlyTaggedAdvice))
	} else {
		draft.Fix(p.admit(r)).offer(r)
	}
	switch {
	case doubtful && refusal != "":
		draft.Saw(refusal)
	case doubtful:
		draft.Is(opaque).Stops(progress.Authenticated).Saw("aws-auth, which may map it, was not read")
	case !slices.ContainsFunc(r.Claims, func(c noderole.Claim) bool { return !c.Idle }):
		draft.Is(harmless)
	}
}

// admit is the fix for a role that nodes use and that nothing vouches for.
func (p *Pass) admit(r noderole.Role) finding.Fix {
	const condition = "if the role is meant for these nodes, "
	advice := "give it an entry yourself"
	// To declare a role as EC2 is to give it the Auto Mode policy.
	declarable := r.Need.Type != snapshot.EC2 || r.Need.Policy
	if r.Need.Type != "" && declarable {
		advice = "declare it with " + p.setting(arn.Name(r.ARN), r.Need.Type) + ", or " + advice
	}
	if !r.Nameable() {
		return p.grant(finding.Advise(condition+advice), r.ARN, r.Need)
	}
	return p.grant(finding.Advise(advice), r.ARN, r.Need).After(condition + "run " + p.repairCommand(r.ARN))
}

const onlyTaggedAdvice = "only the cluster's tag says that these instances are nodes; if they are not, remove that tag and give their role no node access"

// onlyTagged reports whether nothing but a tag makes nodes of a role's instances, as it does of a stack's CI runners.
func (p *Pass) onlyTagged(r noderole.Role) bool {
	areNodes := slices.ContainsFunc(r.Groups, func(group string) bool { return !p.progressOf(group).Bystander })
	return r.Voucher() == noderole.Nobody && len(r.Groups) > 0 && !areNodes
}

// raiseSwapped never offers the role access: it is on other machines too, and all of them would become nodes.
func (p *Pass) raiseSwapped(r noderole.Role) {
	answers, _ := p.RoleRefusal(r.ARN)
	if r.Mapping == noderole.Mapped || answers.Mapped {
		return
	}
	refusal := p.refusalOf(r)
	unsure := r.Mapping == noderole.MaybeMapped && refusal == ""
	if unsure && !r.OfSystemsManager() {
		p.Lacks(string(snapshot.AwsAuthPart), r.Groups...)
		if !p.inTrouble(r) {
			return
		}
	}
	own := "the nodes' own instance profile"
	for _, name := range r.Groups {
		if t := p.group(name).Template; t != nil && t.Profile != "" && p.Profiles[t.Profile].RoleARN != r.ARN {
			own = "the instance profile " + t.Profile + " of " + t.Source
		}
	}
	advice := "put " + own + " back with `aws ec2 replace-iam-instance-profile-association`, or replace the instances"
	if r.OfSystemsManager() {
		advice += "; first take the nodes out of Systems Manager's Quick Setup, or it swaps the profile again"
	}
	instances := p.instancesUsing(r.ARN)
	fix := finding.Advise(advice)
	if len(instances) > 0 {
		const shown = 20
		fix = fix.Run(p.aws("ec2", "describe-iam-instance-profile-associations",
			"--filters", "Name=instance-id,Values="+strings.Join(instances[:min(len(instances), shown)], ","))...)
	}
	draft := p.Raise(r.ARN, "nodes run with the instance profile of "+arn.Name(r.ARN)+", which is not their role").
		Affects(r.Groups...).Saw(r.Evidence()...).Fix(fix).Involves(instances...)
	switch {
	case refusal != "":
		draft.Saw(refusal)
	case !unsure:
		draft.Saw("the role has no access to the cluster")
	case r.OfSystemsManager():
		draft.Saw("the role is Systems Manager's and has no access entry; aws-auth was not read")
	default:
		draft.Is(opaque).Stops(progress.Authenticated).Saw("aws-auth, which may map it, was not read")
	}
}

func (p *Pass) instancesUsing(roleARN string) []string {
	var ids []string
	for _, group := range p.Groups {
		for _, instance := range group.Instances {
			if instance.RoleARN == roleARN {
				ids = append(ids, instance.ID)
			}
		}
	}
	return ids
}

func checkAuthMode(p *Pass) {
	// A refused call that also asked for the switch failed for another reason.
	switching := slices.ContainsFunc(p.Refused, func(h event.Hint) bool {
		return h.Request != nil && h.Request.AuthenticationMode != "" && h.Request.AuthenticationMode != string(snapshot.ConfigMap)
	})
	if p.Cluster.AuthMode != snapshot.ConfigMap || switching {
		return
	}
	fix := finding.Advise("create the cluster with the authentication mode API or API_AND_CONFIG_MAP")
	if p.Cluster.Exists() {
		fix = finding.Advise("switch access entries on; aws-auth keeps working, and the switch cannot be undone").
			Run(p.aws("eks", "update-cluster-config", "--name", p.Name, "--access-config", "authenticationMode=API_AND_CONFIG_MAP")...)
	}
	resource := cmp.Or(p.Cluster.ARN, p.Name)
	if p.WantsAutoMode() {
		p.Raise(resource, "Auto Mode needs access entries, which the authentication mode CONFIG_MAP does not allow").
			Saw("the cluster's authentication mode is CONFIG_MAP").Fix(fix)
	}
	for _, r := range p.NodeRoles {
		if r.VouchedBy(noderole.Setting) && r.Mapping != noderole.Mapped {
			p.Raise(resource, "a declared node role cannot have an access entry in the authentication mode CONFIG_MAP").
				Is(harmless).Saw("the nodeRoles setting declares " + r.ARN).Fix(fix)
		}
	}
}

// OnlyWhenAsked ends the summary of a missing entry that nodemedic does not restore.
const OnlyWhenAsked = ", and nodemedic adds none until you confirm the role"
