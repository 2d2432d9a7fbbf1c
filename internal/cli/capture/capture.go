// Package capture turns a snapshot back into an account file, which gives the same findings offline.
// It builds the file from the snapshot's fields, so what a diagnosis does not keep cannot reach it.
package capture

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

// Options says how much is taken out.
type Options struct {
	// Anonymize replaces account IDs, names, resource IDs, host names and public addresses, each by one stand-in throughout.
	Anonymize bool
}

// Account is the account that a snapshot was read from, as far as a diagnosis can tell. Removed says, in lines for
// a person, what the file leaves out or changes. The snapshot is left as it is.
func Account(s *snapshot.Snapshot, options Options) (a *account.Account, removed []string) {
	b := build(s, options)
	return b.account, b.removed
}

// builder fills in one account.
type builder struct {
	*snapshot.Snapshot
	options Options
	account *account.Account
	region  *account.Region
	cluster *account.Cluster
	// userData points at the fields that hold user data, which stays plain text until names have been replaced in it.
	userData []*string
	aliases  *aliases
	removed  []string
}

func build(s *snapshot.Snapshot, options Options) *builder {
	b := &builder{
		Snapshot: s, options: options, cluster: &account.Cluster{}, aliases: newAliases(),
		account: &account.Account{AccountID: s.Account, Partition: s.Partition, Now: account.At(s.Now), Regions: map[string]*account.Region{}},
	}
	if b.account.AccountID == "" { // only a cluster's ARN would have told
		b.account.AccountID = "000000000000"
	}
	b.region = b.in(s.Region)
	b.note("every field that no check reads, such as tags, descriptions and other people's access policies")
	for _, add := range []func(){
		b.addCluster, b.addEntries, b.addRoles, b.addKeys, b.addNetwork, b.addTransit, b.addInstances, b.addScalingGroups, b.addTemplates,
		b.addImages, b.addInstanceTypes, b.addKubernetes, b.addJoining, b.addHistory, b.addCandidates, b.addDenials,
	} {
		add()
	}
	for _, role := range b.account.IAM.Roles {
		role.PoliciesLeftOut = len(role.RolePolicyList) == 0 // a synthetic one stands for answers, denials too
	}
	b.account.Comment = "Read by `nodemedic capture` from cluster " + s.Name + " in " + s.Region + "."
	if options.Anonymize {
		b.anonymize()
	}
	for _, text := range b.userData {
		*text = base64.StdEncoding.EncodeToString([]byte(*text))
	}
	b.account.Complete()

	b.note("nodemedic's settings, and the roles that a deployment has seen before: give the same --config, and expect no finding about those roles")
	if len(s.Refused) > 0 {
		b.note("the refused calls that led to the look: replay their events against the file")
	}
	return b
}

// note says once that something is left out.
func (b *builder) note(removed string) {
	if !slices.Contains(b.removed, removed) {
		b.removed = append(b.removed, removed)
	}
}

// in is a region of the account, which is added if it is new.
func (b *builder) in(region string) *account.Region {
	if b.account.Regions[region] == nil {
		b.account.Regions[region] = &account.Region{}
	}
	return b.account.Regions[region]
}

// addDenials has the reads that failed fail again.
func (b *builder) addDenials() {
	for _, unread := range b.Unread {
		service, operation, _ := strings.Cut(unread.Call, ":")
		switch {
		case unread.Cause != "":
			continue
		case unread.Call == "":
			b.note("the failed read of the " + string(unread.Part) + ", which named no call")
			continue
		case service == "kubernetes":
			b.denyInside(operation)
		default:
			b.denyCall(unread)
		}
		if !unread.Denied {
			b.note("why reads failed: each one is saved as denied")
		}
	}
}

func (b *builder) denyCall(unread snapshot.Unread) {
	denial := account.Denial{Action: unread.Call, Resource: unread.Resource}
	switch unread.Part {
	case snapshot.TemplatesPart:
		denial.Resource, _, _ = strings.Cut(strings.TrimPrefix(unread.Resource, snapshot.ConfigurationKey("")), " version ")
	case snapshot.DeclaredPart, snapshot.RemovalsPart, snapshot.UpdatesPart: // their calls name something else
		denial.Resource = ""
	case snapshot.KeysPart:
		if strings.HasPrefix(unread.Call, "kms:") && unread.Call != "kms:DescribeKey" {
			denial.Resource = b.addClosedKey(unread.Resource)
		}
	case snapshot.RolesPart, snapshot.WorkloadRolesPart:
		denial.Resource = account.LastSegment(unread.Resource)
	case snapshot.EntriesPart:
		// The call was made because the entry is listed.
		if unread.Resource != "" && b.cluster.AccessEntry(unread.Resource) == nil {
			b.cluster.AccessEntries = append(b.cluster.AccessEntries, &account.AccessEntry{PrincipalArn: unread.Resource})
		}
	case snapshot.NodegroupsPart:
		if unread.Resource != "" {
			b.cluster.Nodegroups = append(b.cluster.Nodegroups, &account.Nodegroup{NodegroupName: unread.Resource})
		}
	case snapshot.FargatePart:
		if unread.Resource != "" {
			b.cluster.FargateProfiles = append(b.cluster.FargateProfiles, &account.FargateProfile{FargateProfileName: unread.Resource})
		}
	}
	if !slices.Contains(b.account.Denied, denial) {
		b.account.Denied = append(b.account.Denied, denial)
	}
}

// ownTags keeps nodemedic's, the only ones that change what it does.
func ownTags(tags map[string]string) map[string]string {
	own := maps.Clone(tags)
	maps.DeleteFunc(own, func(key, _ string) bool { return !strings.HasPrefix(key, "nodemedic:") })
	return own
}

// clusterTags also keeps the signs of the tool that made the cluster, to which fixes are fitted.
func clusterTags(tags map[string]string) map[string]string {
	kept := ownTags(tags)
	if tags["terraform-aws-modules"] == "eks" {
		kept["terraform-aws-modules"] = "eks"
	}
	if tags["alpha.eksctl.io/cluster-name"] != "" {
		kept["alpha.eksctl.io/cluster-name"] = removedText
	}
	return kept
}

// removedText takes the place of a value that no check reads.
const removedText = "removed"

func convert[From, To any](from []From, one func(From) To) []To {
	var to []To
	for _, value := range from {
		to = append(to, one(value))
	}
	return to
}

// sortedKeys keeps the file the same from run to run.
func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }
