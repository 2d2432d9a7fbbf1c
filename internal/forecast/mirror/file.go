package mirror

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
)

// An account file answers that what it lacks does not exist. A plan may well name such a thing, and for two kinds of
// file that answer means nothing: none lists all of EC2's instance types, and a capture holds only what one cluster used.

var (
	typeLookups = []string{"DescribeInstanceTypes", "DescribeInstanceTypeOfferings"}
	lookups     = append([]string{
		"DescribeImages", "DescribeSubnets", "DescribeSecurityGroups", "DescribeLaunchTemplateVersions", "DescribeDhcpOptions",
		"GetRole", "SimulatePrincipalPolicy", "GetInstanceProfile", "DescribeKey",
	}, typeLookups...)
)

// ReadsFile says that the real account is this file.
func (m *Mirror) ReadsFile(file *account.Account) {
	text, _ := json.Marshal(file) // it was read from JSON
	m.file, m.fileLookups = strings.ToLower(string(text)), typeLookups
	if slices.ContainsFunc(file.IAM.Roles, func(r *account.Role) bool { return r.PoliciesLeftOut }) {
		m.fileLookups = lookups
	}
}

// notInFile names what a call asks about, and neither the file nor the plan has a word of.
func (v *View) notInFile(call, spelled string) (unknown []string) {
	if !slices.Contains(v.mirror.fileLookups, call) {
		return nil
	}
	var in struct {
		Filters                                                                                     []struct{ Values []string }
		InstanceTypes                                                                               []string
		RoleName, PolicySourceArn, InstanceProfileName, LaunchTemplateID, LaunchTemplateName, KeyID string
	}
	_ = json.Unmarshal([]byte(spelled), &in) // what does not fit names nothing
	names := append([]string{in.RoleName, in.PolicySourceArn, in.InstanceProfileName, in.LaunchTemplateID, in.LaunchTemplateName, in.KeyID}, in.InstanceTypes...)
	for _, filter := range in.Filters {
		names = append(names, filter.Values...)
	}
	for _, name := range names {
		name = account.LastSegment(name)
		lower := strings.ToLower(name)
		inFile := strings.Contains(v.mirror.file, `"`+lower+`"`) || strings.Contains(v.mirror.file, `/`+lower+`"`)
		if name != "" && !inFile && !overlay.IsStandIn(name) && !v.world.IsNewName(name) {
			unknown = append(unknown, name+", which the account file lacks")
		}
	}
	return unknown
}
