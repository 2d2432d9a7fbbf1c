package noderole

import (
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// addMemoryClaim adds the memory's claim: a machine-only role held a node entry in this very cluster, is the same role,
// and is still in use.
func (b builder) addMemoryClaim(r *Role) {
	held := r.Memory.Entry
	if held == nil || !r.IAMKnown || r.IAM.Missing {
		return
	}
	if r.IAM.ID != held.RoleID { //guard:memorySameRole false
		return
	}
	hadPolicy := held.HadPolicy() //guard:memoryNeverMore true
	auto := hadPolicy && held.Type == snapshot.EC2 && b.s.Cluster.AutoMode
	//guard:memoryInUse true
	used := slices.ContainsFunc(r.Claims, func(c Claim) bool { return c.Group != "" && !c.Requested })
	successor := ""
	if auto {
		successor = b.successor(r)
	}
	r.Succeeded = successor != ""

	const prefix = "it once had an access entry, but nodemedic does not restore it: "
	switch {
	case !held.MachineOnly || !r.IAM.Trust.MachineOnly(): //guard:memoryMachineOnly false
		r.note(prefix + "its trust policy admits, or admitted, more than EC2")
	case !used && !auto:
		r.note(prefix + "no instance, Auto Scaling group or NodeClass of the cluster uses it")
	case !used && (r.Succeeded || held.Succeeded): //guard:memoryNotSucceeded false
		r.note(prefix + "it has no nodes, and a role with a newer EC2 entry has replaced it " + successor)
	case !auto && !r.Shared && r.Need.Type != held.Type: //guard:memoryInUse false
		r.note(prefix + "its nodes need another type than the " + string(held.Type) + " entry that it held")
	default:
		r.add(Claim{
			Says:    "nodemedic saw its " + string(held.Type) + " entry in this cluster on " + held.SeenAt.Format(time.DateOnly),
			Need:    Need{Type: held.Type, Policy: auto},
			Voucher: Memory,
		})
		r.agreeOnNeed()
	}
}

// note keeps a reason that matters only while nobody vouches for the role.
func (r *Role) note(why string) {
	if r.Voucher() == Nobody {
		r.Notes = append(r.Notes, why)
	}
}

// successor names a role whose EC2 entry is newer than the one that r held, in brackets, or is "".
func (b builder) successor(r *Role) string {
	var names []string
	for _, other := range b.roles {
		since, hasPolicy := other.Entry.CreatedAt, other.Entry.PoliciesUnread || len(other.Entry.Policies) > 0
		isEC2 := other.Entry.Type == snapshot.EC2
		if held := other.Memory.Entry; held != nil && held.Type == snapshot.EC2 {
			since, isEC2, hasPolicy = held.Since, true, hasPolicy || held.HadPolicy()
		}
		// An entry without the policy that serves nodes named by instance ID has nothing to do with Auto Mode.
		outside := !hasPolicy && len(other.Claims) > 0 && !slices.ContainsFunc(other.Claims, func(c Claim) bool { return c.Need.Policy })
		if other != r && isEC2 && !outside && since.After(r.Memory.Entry.Since) {
			names = append(names, "("+arn.Name(other.ARN)+")")
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}
