package overlay

import (
	"cmp"
	"time"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

var readEntries = []string{"ListAccessEntries", "DescribeAccessEntry", "ListAssociatedAccessPolicies"}

// ensureEntry makes an entry as EKS itself does: only for a role that has none. It returns the one that it made.
func (c *change) ensureEntry(cluster *account.Cluster, role string, kind snapshot.EntryType) *account.AccessEntry {
	if cluster.AccessConfig.AuthenticationMode == string(snapshot.ConfigMap) {
		c.named(cluster.Name).RewritesAwsAuth = true
		return nil
	}
	if cluster.AccessEntry(role) != nil {
		return nil
	}
	// An entry that is not younger than its role would read as left over from an earlier one.
	entry := &account.AccessEntry{PrincipalArn: role, Type: string(kind), CreatedAt: account.At(c.Now.Add(time.Minute))}
	cluster.AccessEntries = append(cluster.AccessEntries, entry)
	return entry
}

func putEntry(c *change) {
	v := c.After
	kind := snapshot.EntryType(cmp.Or(v.Text("type"), "STANDARD"))
	cluster, _ := c.cluster(v, true, readEntries...)
	if cluster == nil || !c.Creates() {
		return
	}
	forNodes := kind != "STANDARD" || v.Unknown("type")
	var fits []func(tfplan.Source) bool
	if kind == snapshot.EC2 || kind == snapshot.EC2Linux || kind == snapshot.EC2Windows {
		fits = append(fits, trusting("ec2"))
	}
	role := c.ref(v, "principal_arn", roleKind, fits...)
	c.touch(snapshot.RoleKey(role))
	switch {
	case v.Unknown("type"):
		c.blind(v, "type", cluster.Name, readEntries...)
	case c.IsUnknown(role) && forNodes:
		c.blind(v, "principal_arn", cluster.Name, readEntries...)
	case !c.IsUnknown(role):
		if entry := c.ensureEntry(cluster, role, kind); entry != nil {
			entry.Tags = tagMapOf(v)
		}
	}
}

func removeEntry(c *change) {
	role := c.Before.Text("principal_arn")
	c.touch(snapshot.RoleKey(role))
	if cluster, planned := c.cluster(c.Before, false); cluster != nil {
		cluster.DeleteAccessEntry(role)
		planned.Revoked[role] = c.Resource
	}
}

func policyAssociation(c *change, v tfplan.Values, present bool) {
	policy := v.Text("policy_arn")
	if policy != arn.AutoNodePolicy(c.World.Account.Partition) && !v.Unknown("policy_arn") {
		return // no check reads another
	}
	cluster, planned := c.cluster(v, present, readEntries...)
	if cluster == nil {
		return
	}
	role := c.ref(v, "principal_arn", roleKind, trusting("ec2"))
	c.touch(snapshot.RoleKey(role))
	switch entry, scope := cluster.AccessEntry(role), v.Block("access_scope"); {
	case c.IsUnknown(role):
		c.blind(v, "principal_arn", cluster.Name, readEntries...)
	case entry == nil, entry.Type == "STANDARD" && v.Unknown("policy_arn"):
	case v.Unknown("policy_arn"):
		c.blind(v, "policy_arn", cluster.Name, readEntries...)
	case present:
		entry.Associate(policy, account.AccessScope{Type: scope.Text("type"), Namespaces: scope.Texts("namespaces")}, account.At(c.Now.Add(time.Minute)))
	default:
		entry.Disassociate(policy)
		planned.Revoked[role] = c.Resource
	}
}
