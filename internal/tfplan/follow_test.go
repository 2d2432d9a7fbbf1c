package tfplan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/testkit/plans"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

var subnet = &tfplan.Kind{Types: []string{"aws_subnet"}, Nouns: []string{"subnet"}, Prefix: "subnet-"}

// subnets has two blocks of two new subnets, one lone new one, and one that exists.
func subnets() *plans.Plan {
	p := plans.New("eu-west-1").Create("aws_subnet.lone", "").Keep("aws_subnet.old", `{"id":"subnet-1"}`)
	for _, address := range []string{"a[0]", "a[1]", `b["x.y"]`, `b["z"]`} {
		p.Create("aws_subnet."+address, "")
	}
	return p
}

func inModule() *plans.Plan {
	return plans.New("eu-west-1").Create("module.vpc.aws_subnet.s[0]", "").Create("module.vpc.aws_subnet.s[1]", "").Output("module.vpc", "ids", "aws_subnet.s")
}

func read(t *testing.T, p *plans.Plan) *tfplan.Plan {
	t.Helper()
	plan, err := tfplan.Read(strings.NewReader(p.JSON()))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func addresses(sources []tfplan.Source) string {
	var all []string
	for _, s := range sources {
		all = append(all, strings.Replace(s.Address, "aws_subnet.", "", 1))
	}
	return strings.Join(all, " ")
}

func TestFollow(t *testing.T) {
	// The last resource's attribute v is followed.
	for name, c := range map[string]struct {
		plan *plans.Plan
		want string
	}{
		"a plain reference":         {subnets().Create("x_y.z", `{"v":"?aws_subnet.lone.id"}`), "lone"},
		"a literal index":           {subnets().Create("x_y.z", `{"v":"?aws_subnet.a[1].id"}`), "a[1]"},
		"a key with a dot":          {subnets().Create(`x_y.z["x.y"]`, `{"v":"?aws_subnet.b each.key"}`), `b["x.y"]`},
		"each.value":                {subnets().Create(`x_y.z["z"]`, `{"v":"?each.value.id"}`).ForEach("aws_subnet.b"), `b["z"]`},
		"count.index, like counts":  {subnets().Create("x_y.z[0]", `{"v":"?aws_subnet.a count.index"}`).Create("x_y.z[1]", `{"v":"?"}`), "a[1]"},
		"count.index, other counts": {subnets().Create("aws_subnet.a[2]", "").Create("x_y.z[0]", `{"v":"?aws_subnet.a count.index"}`).Create("x_y.z[1]", `{"v":"?"}`), "a[0] a[1] a[2]"},
		"one arm is known":          {subnets().Create("x_y.z", `{"v":"?var.new aws_subnet.lone.id aws_subnet.old.id"}`), "lone"},
		"both arms are unknown":     {subnets().Create("x_y.z", `{"v":"?var.new aws_subnet.lone.id aws_subnet.a[0].id"}`), "lone a[0]"},
		"an arm is read late":       {subnets().Create("data.aws_subnet.d", "").Create("x_y.z", `{"v":"?var.new aws_subnet.lone.id data.aws_subnet.d.id"}`), ""},
		"an arm is a local":         {subnets().Create("x_y.z", `{"v":"?var.new aws_subnet.lone.id local.subnet_id"}`), `lone a[0] a[1] b["x.y"] b["z"]`},
		"the condition is a local":  {subnets().Create("x_y.z", `{"v":"?local.create_subnet aws_subnet.lone.id"}`), "lone"},
		"a local that can be one":   {plans.New("").Create("aws_subnet.lone", "").Create("x_y.z", `{"v":"?local.it"}`), "lone"},
		"a local and a late read":   {plans.New("").Create("aws_subnet.lone", "").Create("data.aws_subnets.d", "").Create("x_y.z", `{"v":"?local.it"}`), ""},
		"something else":            {subnets().Create("random_pet.p", "").Create("x_y.z", `{"v":"?random_pet.p.id"}`), ""},
		"through an attribute":      {subnets().Create("x_y.a", `{"s":"?aws_subnet.lone.id"}`).Create("x_y.z", `{"v":"?x_y.a.s"}`), "lone"},
		"an output's item":          {inModule().Create("x_y.z", `{"v":"?module.vpc.ids[1]"}`), "module.vpc.s[1]"},
		"an output and a variable":  {inModule().Input("module.m", "id", "module.vpc.ids[0]").Create("module.m.x_y.z", `{"v":"?var.id"}`), "module.vpc.s[0]"},
		"a module's each.key":       {subnets().Input(`module.m["z"]`, "id", "aws_subnet.b each.key").Create(`module.m["z"].x_y.z`, `{"v":"?var.id"}`), `b["z"]`},
		"a module's own local":      {subnets().Create("module.m.aws_subnet.own", "").Create("module.m.x_y.z", `{"v":"?local.it"}`), "module.m.own"},
		"a cycle":                   {plans.New("").Create("x_y.z", `{"v":"?x_y.z.v"}`), ""},
	} {
		changes := read(t, c.plan).Changes
		if got := addresses(changes[len(changes)-1].After.Follow("v", subnet)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFollowList(t *testing.T) {
	for name, c := range map[string]struct {
		value, want string
		exact, open bool
	}{
		"single resources":     {`"?aws_subnet.lone.id aws_subnet.old.id"`, "lone old", true, false},
		"a splat or a filter":  {`"?aws_subnet.a"`, "a[0] a[1]", false, false},
		"a length that agrees": {`["?aws_subnet.a", "?aws_subnet.a"]`, "a[0] a[1]", true, false},
		"a length that is off": {`["subnet-9", "?aws_subnet.a"]`, "a[0] a[1]", false, false},
		"two arms":             {`"?var.public aws_subnet.lone.id aws_subnet.a[0].id"`, "lone a[0]", false, false},
		"three arms":           {`"?var.which aws_subnet.lone.id aws_subnet.a aws_subnet.b"`, "", false, false},
		"a variable with IDs":  {`"?var.more aws_subnet.lone.id"`, "lone", true, true},
	} {
		changes := read(t, subnets().Variable("more", "subnet-7").Create("x_y.z", `{"v":`+c.value+`}`)).Changes
		got := changes[len(changes)-1].After.FollowList("v", subnet)
		if addresses(got.Sources) != c.want || got.Exact != c.exact || got.Open != c.open {
			t.Errorf("%s: got %q, exact %t, open %t; want %+v", name, addresses(got.Sources), got.Exact, got.Open, c)
		}
	}
}

func TestBlocksOfASetFindTheirExpressions(t *testing.T) {
	text := subnets().Create("x_y.z", `{"rule":[{"port":1,"v":"?aws_subnet.lone.id"},{"port":2,"v":"?aws_subnet.a[0].id"}]}`).JSON()
	swapped := strings.ReplaceAll(text, `[{"port":1,"v":null},{"port":2,"v":null}]`, `[{"port":2,"v":null},{"port":1,"v":null}]`)
	plan, err := tfplan.Read(strings.NewReader(swapped))
	if err != nil || swapped == text {
		t.Fatalf("the blocks were not swapped: %v", err)
	}
	var got []string
	for _, rule := range plan.Changes[len(plan.Changes)-1].After.Blocks("rule") {
		got = append(got, rule.Text("port")+" "+addresses(rule.Follow("v", subnet)))
	}
	if want := []string{"2 a[0]", "1 lone"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
