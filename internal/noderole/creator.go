package noderole

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state"
)

// Whoever set a cluster up could have made its entries, so a role that they made with it gains nothing that they could
// not give. That is the one case in which evidence about a role is enough for a write.

// discover finds the role that the cluster's creator vouches for, or nil.
func (b builder) discover(named *Role) (*Role, Claim) {
	if named != nil || !b.s.Has(snapshot.CandidatesPart) {
		return nil, Claim{}
	}
	var used []Role
	for _, role := range b.roles {
		used = append(used, *role)
	}
	found, why := b.discovery(used)
	if why != "" {
		return nil, Claim{}
	}
	role := b.role(found.ARN)
	// The role was listed and then read, and may have changed in between.
	same := role.IAMKnown && role.IAM.ID == found.ID
	machineOnly := role.IAM.Trust.MachineOnly() //guard:creatorMachineOnly true
	if !same || !machineOnly {
		return nil, Claim{}
	}
	call := b.s.Candidates.SetUpBy(found)
	return role, Claim{
		Says: fmt.Sprintf("%s created it at %s and called %s at %s, and no other role fits (discoverNodeRoles)",
			call.By, found.Creation.At.Format(time.RFC3339), call.Call, call.At.UTC().Format(time.RFC3339)),
		Need: Need{Type: snapshot.EC2, Policy: true}, Voucher: Creator,
	}
}

// discovery gives the one role that passes, or says why none does.
func (b builder) discovery(roles []Role) (found snapshot.Candidate, why string) {
	s := b.s
	allRead := s.Whole(snapshot.CandidatesPart) && s.Whole(snapshot.EntriesPart) && b.sawAllNodes() //guard:creatorAllRead true
	switch {
	case !s.Discover:
		return found, "it is off"
	case !b.m.AwaitsAutoRole():
		return found, "the cluster has had an entry for Auto Mode before"
	case s.Cluster.Status != snapshot.Active:
		return found, "the cluster is being updated"
	case !allRead || s.Candidates.Cut || s.Principals == nil || s.Undescribed > 0:
		return found, "not all that it depends on could be read"
	case slices.ContainsFunc(s.Declared, func(d snapshot.Declared) bool { return d.Type == snapshot.EC2 }):
		return found, "the nodeRoles setting declares a role for Auto Mode"
	}
	// Anyone can make a call that is refused. It may keep a role from being discovered, and never clears the way for another.
	rivals, passing := b.passing(withoutRequests(roles)), b.passing(roles)
	several := len(rivals) > 1 //guard:creatorOneRole false
	switch {
	case several:
		return found, fmt.Sprintf("%d roles meet its conditions", len(rivals))
	case len(passing) == 0:
		return found, "0 roles meet its conditions"
	}
	found = passing[0]
	if s.Partial && b.m.Role(found.ARN).Drift == nil {
		return found, "not all of the cluster's nodes were read"
	}
	for _, other := range roles {
		hasEntry := other.Entry.Type == snapshot.EC2 //guard:creatorFirstEntry false
		inAutoMode := slices.ContainsFunc(other.Claims, func(c Claim) bool { return c.Need.Policy })
		if other.ARN != found.ARN && (hasEntry || inAutoMode) {
			return found, arn.Name(other.ARN) + " may be the role for Auto Mode"
		}
	}
	return found, ""
}

func (b builder) passing(roles []Role) []snapshot.Candidate {
	return slices.DeleteFunc(slices.Clone(b.s.Candidates.Roles), func(c snapshot.Candidate) bool { return b.objection(c, roles) != "" })
}

func withoutRequests(roles []Role) []Role {
	roles = slices.Clone(roles)
	for i := range roles {
		roles[i].Claims = slices.DeleteFunc(slices.Clone(roles[i].Claims), func(c Claim) bool { return c.Requested })
	}
	return roles
}

// objection says which test a candidate fails, or is "".
func (b builder) objection(c snapshot.Candidate, roles []Role) string {
	held := b.m.Role(c.ARN).Entry
	lostOne := held != nil && !c.Entry.HalfMade() //guard:creatorFirstEntry false
	switch rival := b.s.RivalFor(c.ARN); {
	case !snapshot.NamedAfter(c.ARN, b.s.Name): //guard:creatorName false
		return "its name does not start with the cluster's"
	case rival != nil: //guard:creatorNoRival false
		return "its name also fits the cluster " + rival.Name + " in " + rival.Region
	case servesOthers(c.ARN, roles) || mapping(b.s, c.ARN) == Mapped: //guard:creatorNoOtherUse false
		return "it serves another kind of node"
	case c.Elsewhere.Name != "": //guard:creatorNoOtherUse false
		return "it has another kind of entry in the cluster " + c.Elsewhere.Name + " in " + c.Elsewhere.Region
	case !c.Entry.Missing && !c.Entry.HalfMade(), lostOne:
		return "it has had an entry in this cluster"
	case b.s.Candidates.SetUpBy(c) != nil:
		return ""
	case c.Creation.By != "":
		return c.Creation.By + " created it, and did not set the cluster up"
	}
	return "CloudTrail does not show that it was created within an hour of the cluster, or of the switch to Auto Mode"
}

// servesOthers reports whether nodes outside Auto Mode use a role, are meant to, or have joined with it.
func servesOthers(roleARN string, roles []Role) bool {
	return slices.ContainsFunc(roles, func(r Role) bool {
		others := slices.ContainsFunc(r.Claims, func(c Claim) bool { return !c.Need.Policy })
		return r.ARN == roleARN && (others || r.JoinedType != "" && r.JoinedType != snapshot.EC2)
	})
}

// Undiscovered says why discoverNodeRoles gives no role access, given the roles of the same snapshot.
func Undiscovered(s *snapshot.Snapshot, roles []Role) []string {
	if !s.Discover || !s.Has(snapshot.CandidatesPart) {
		return nil
	}
	b, prefix := builder{s: s, m: &state.Cluster{HadAutoEntry: s.HadAutoEntry}}, "discoverNodeRoles "
	var lines []string
	if _, why := b.discovery(roles); why != "" {
		lines = append(lines, prefix+"writes nothing: "+why)
	}
	for _, c := range Candidates(s, roles) {
		if why := b.objection(c.Candidate, roles); why != "" && !s.HadAutoEntry {
			lines = append(lines, prefix+"skips "+arn.Name(c.ARN)+": "+why)
		}
	}
	return lines
}
