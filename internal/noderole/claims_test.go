package noderole_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/noderole"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func TestWhichRolesAreListed(t *testing.T) {
	const withPath = "arn:aws:iam::111122223333:role/eks/node"
	onPath := func(c *cluster) { c.iam.ARN = withPath }
	onlyOther := func(c *cluster) { c.Only = []string{other} }
	for name, row := range map[string]struct {
		given given
		want  []string
	}{
		"a role nothing names":     {given{}, nil},
		"a group's":                {given{karpenter(linux)}, []string{node}},
		"a declared one":           {given{declaredAs(linux)}, []string{node}},
		"one with a node entry":    {given{entry(linux)}, []string{node}},
		"one with another entry":   {given{entry(snapshot.Standard)}, nil},
		"one with a stored entry":  {given{held(linux)}, []string{node}},
		"a leaving group":          {given{managed(linux), status(snapshot.Deleting)}, nil},
		"one that failed to leave": {given{managed(linux), status(snapshot.DeleteFailed)}, nil},
		"an instance's own role":   {given{managed(linux), instance(other, day, false)}, []string{node, other}},
		"a look at one role":       {given{managed(linux), instance(other, day, false), onlyOther}, []string{other}},
		"a role named without its path": {
			given{managed(linux), onPath, instance(withPath, day, false)}, []string{withPath},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, role := range row.given.roles() {
				got = append(got, role.ARN)
			}
			if !slices.Equal(got, row.want) {
				t.Errorf("roles = %v, want %v", got, row.want)
			}
		})
	}
}

type vouchingRows map[string]struct {
	given given
	want  noderole.Voucher
	// says is part of the evidence.
	says string
}

func (rows vouchingRows) run(t *testing.T) {
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			role := row.given.role(t)
			evidence := strings.Join(role.Evidence(), "\n")
			if role.Voucher() != row.want || !strings.Contains(evidence, row.says) {
				t.Errorf("voucher = %q, want %q with %q in:\n%s", role.Voucher(), row.want, row.says, evidence)
			}
		})
	}
}

func TestGroupsVouchOnlyThroughEKS(t *testing.T) {
	fargate := group("fargate/apps", snapshot.Fargate, snapshot.FargateLinux, true)
	running := instance(node, time.Hour, false)
	ofOther := func(c *cluster) { c.group().RoleARN = other }
	vouchingRows{
		"a managed group":   {given{managed(linux)}, noderole.EKS, "nodeRole of node group web"},
		"built-in pools":    {given{builtInPools}, noderole.EKS, "computeConfig.nodeRoleArn"},
		"a Fargate profile": {given{fargate}, noderole.EKS, "pod role of fargate/apps"},
		"a NodeClass":       {given{karpenter(linux)}, noderole.Nobody, "is set to launch nodes with it"},
		"instances":         {given{karpenter(linux), running, running}, noderole.Nobody, "uses it (and 1 more)"},
		"a refused request": {given{refused(linux)}, noderole.Nobody, "the refused request for asked"},
		"a stray instance of a managed group": {
			given{managed(linux), ofOther, running}, noderole.Nobody, "though the group's role is other",
		},
		"EKS outranks the rest": {given{held(linux), declaredAs(linux), managed(linux)}, noderole.EKS, "declares it"},
	}.run(t)
}

func TestSettingVouches(t *testing.T) {
	glob := func(matches []string, regions ...string) func(*cluster) {
		return declared(snapshot.Declared{
			Pattern: "n*", Glob: true, Type: linux, Matches: matches, SameNameRegions: regions,
		})
	}
	one, used := []string{node}, karpenter(linux)
	vouchingRows{
		"a name":                     {given{declaredAs(linux)}, noderole.Setting, "declares it as EC2_LINUX"},
		"a name, whatever it trusts": {given{declaredAs(linux), notMachineOnly}, noderole.Setting, "declares it"},
		"over the stored state":      {given{used, held(linux), declaredAs(linux)}, noderole.Setting, "saw its"},
		"a glob":                     {given{glob(one)}, noderole.Setting, "declares it"},
		"a glob with no match":       {given{used, glob(nil)}, noderole.Nobody, "is set to launch"},
		"a glob with two matches":    {given{used, glob([]string{node, other})}, noderole.Nobody, "2 roles match it"},
		"a glob of an unread role":   {given{used, glob(one), roleUnread}, noderole.Nobody, "could not be read"},
		"a glob of Lambda's role":    {given{used, glob(one), notMachineOnly}, noderole.Nobody, "more than EC2"},
		"a glob and a namesake":      {given{used, glob(one, "us-east-1")}, noderole.Nobody, "prod in us-east-1"},
	}.run(t)
}

func TestNeed(t *testing.T) {
	privateImage := func(c *cluster) { c.group().Template = &snapshot.Template{ImageID: "ami-1"} }
	optimized := func(c *cluster) { c.Images = map[string]snapshot.Image{"ami-1": {EKSOptimized: true}} }
	al2 := func(c *cluster) { c.group().OS = snapshot.AL2 }
	opaque := func(c *cluster) {
		c.group().Template = &snapshot.Template{}
		c.group().Template.UserData.Opaque = true
	}
	wasWrong := func(c *cluster) { c.kept.Entry.WrongType = true }
	type need = noderole.Need
	for name, row := range map[string]struct {
		given  given
		want   need
		shared bool
	}{
		"a group's type":            {given: given{managed(linux)}, want: need{Type: linux}},
		"Auto Mode":                 {given: given{builtInPools}, want: need{Type: ec2, Policy: true}},
		"declared as EC2":           {given: given{declaredAs(ec2)}, want: need{Type: ec2, Policy: true}},
		"named by instance ID":      {given: given{managed(ec2)}, want: need{Type: ec2}},
		"such nodes and Auto Mode":  {given: given{builtInPools, managed(ec2)}, want: need{Type: ec2, Policy: true}},
		"an entry that nobody uses": {given: given{entry(linux)}},

		"two groups agree":      {given: given{managed(linux), karpenter(linux)}, want: need{Type: linux}},
		"two groups disagree":   {given: given{managed(linux), karpenter(ec2)}, shared: true},
		"the setting disagrees": {given: given{managed(linux), declaredAs(windows)}, shared: true},
		"Linux and Windows":     {given: given{managed(linux), karpenter(windows), entry(linux)}, shared: true},
		"a Windows entry serves both": {
			given: given{managed(linux), karpenter(windows), entry(windows)}, want: need{Type: windows},
		},
		"so does a stored one": {
			given: given{managed(linux), karpenter(windows), held(windows)}, want: need{Type: windows},
		},

		"a refused request alone":   {given: given{refused(windows)}, want: need{Type: windows}},
		"beside a group it is moot": {given: given{managed(linux), refused(windows)}, want: need{Type: linux}},

		"an untold type":                    {given: given{managed("")}},
		"an untold type of a vouched group": {given: given{managed(""), karpenter(linux)}},
		"an untold type of another group":   {given: given{managed(linux), karpenter("")}, want: need{Type: linux}},
		"the stored type stands in":         {given: given{managed(""), held(linux)}, want: need{Type: linux}},
		"not if it was wrong":               {given: given{managed(""), held(linux), wasWrong}},
		"not for a new role":                {given: given{managed(""), held(linux), roleRecreated}},

		"a private image":            {given: given{managed(linux), privateImage}, want: need{Type: linux}},
		"one with an EC2 entry":      {given: given{managed(linux), privateImage, entry(ec2)}, want: need{Type: ec2}},
		"one that held an EC2 entry": {given: given{managed(linux), privateImage, held(ec2)}, want: need{Type: ec2}},
		"a fetched script":           {given: given{managed(linux), opaque, entry(ec2)}, want: need{Type: ec2}},
		"AL2 cannot name by ID":      {given: given{managed(linux), opaque, al2, entry(ec2)}, want: need{Type: linux}},
		"AWS's image hides nothing": {
			given: given{managed(linux), privateImage, optimized, entry(ec2)}, want: need{Type: linux},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if role := row.given.role(t); role.Need != row.want || role.Shared != row.shared {
				t.Errorf("need = %+v, shared = %t; want %+v, %t", role.Need, role.Shared, row.want, row.shared)
			}
		})
	}
}
