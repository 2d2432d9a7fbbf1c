// Package plans writes synthetic plans in the form of `terraform show -json`. The tests under e2e use real ones.
//
// Attributes are given as JSON, in which the first character of a string or of a key may have a meaning:
//
//	"?aws_vpc.main.id var.x"  unknown, with these references; a lone "?" is left to the provider
//	"!hunter2"                sensitive
//	"~launch_template"        a key whose block is dynamic, and so has no expressions
package plans

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Plan is a plan for one region, with the AWS provider.
type Plan struct {
	plan   tfjson.Plan
	blocks map[string]*tfjson.ConfigResource
	last   *tfjson.ConfigResource
}

// tree is decoded JSON, as a plan's own types hold it.
type tree = map[string]any

// New has no changes.
func New(region string) *Plan {
	provider := &tfjson.ProviderConfig{Name: "aws", Expressions: map[string]*tfjson.Expression{"region": constant(region)}}
	return &Plan{blocks: map[string]*tfjson.ConfigResource{}, plan: tfjson.Plan{
		FormatVersion: "1.2", TerraformVersion: "1.11.5", Variables: map[string]*tfjson.PlanVariable{},
		PlannedValues: &tfjson.StateValues{RootModule: &tfjson.StateModule{}},
		PriorState:    &tfjson.State{FormatVersion: "1.0", Values: &tfjson.StateValues{RootModule: &tfjson.StateModule{}}},
		Config:        &tfjson.Config{RootModule: newModule(), ProviderConfigs: map[string]*tfjson.ProviderConfig{"aws": provider}},
	}}
}

func newModule() *tfjson.ConfigModule {
	return &tfjson.ConfigModule{Outputs: map[string]*tfjson.ConfigOutput{}, ModuleCalls: map[string]*tfjson.ModuleCall{}}
}

// Create adds a resource. Its id and arn are unknown. An address in "data." is read during the apply.
func (p *Plan) Create(address, after string) *Plan {
	return p.add(address, "", `{"id":"?","arn":"?"}`+after, tfjson.ActionCreate)
}

// Update changes the attributes in patch.
func (p *Plan) Update(address, before, patch string) *Plan {
	return p.add(address, before, before+patch, tfjson.ActionUpdate)
}

// Keep adds a resource that does not change.
func (p *Plan) Keep(address, values string) *Plan {
	return p.add(address, values, values, tfjson.ActionNoop)
}

// Destroy adds a resource that is no longer in the configuration.
func (p *Plan) Destroy(address, before string) *Plan {
	return p.add(address, before, "", tfjson.ActionDelete)
}

// Replace destroys a resource and then creates it.
func (p *Plan) Replace(address, before, patch string) *Plan {
	return p.add(address, before, before+`{"id":"?","arn":"?"}`+patch, tfjson.ActionDelete, tfjson.ActionCreate)
}

// ReplaceCreatingFirst is Replace with create_before_destroy.
func (p *Plan) ReplaceCreatingFirst(address, before, patch string) *Plan {
	return p.add(address, before, before+`{"id":"?","arn":"?"}`+patch, tfjson.ActionCreate, tfjson.ActionDelete)
}

// DependsOn and ForEach set those arguments of the last resource.
func (p *Plan) DependsOn(addresses ...string) *Plan {
	p.last.DependsOn = addresses
	return p
}

// ForEach takes the references of the expression.
func (p *Plan) ForEach(references string) *Plan {
	p.last.ForEachExpression = refer(references)
	return p
}

// Input gives a module's variable an expression with some references.
func (p *Plan) Input(module, name, references string) *Plan {
	p.call(module).Expressions[name] = refer(references)
	return p
}

// Output is Input for an output.
func (p *Plan) Output(module, name, references string) *Plan {
	p.call(module).Module.Outputs[name] = &tfjson.ConfigOutput{Expression: refer(references)}
	return p
}

// Variable sets a variable of the root module to a list.
func (p *Plan) Variable(name string, values ...string) *Plan {
	p.plan.Variables[name] = &tfjson.PlanVariable{Value: values}
	return p
}

// Caller adds an aws_caller_identity.
func (p *Plan) Caller(account string) *Plan {
	state := p.plan.PriorState.Values.RootModule
	state.Resources = append(state.Resources, &tfjson.StateResource{
		Address: "data.aws_caller_identity.this", Mode: tfjson.DataResourceMode, Type: "aws_caller_identity", AttributeValues: tree{"account_id": account},
	})
	return p
}

// JSON is the plan.
func (p *Plan) JSON() string {
	text, err := json.Marshal(&p.plan)
	if err != nil {
		panic(err)
	}
	return string(text)
}

var (
	moduleStep = regexp.MustCompile(`module\.([\w-]+)(\[[^\]]*\])?`)
	parts      = regexp.MustCompile(`^((?:module\.[\w-]+(?:\[[^\]]*\])?\.)*)(data\.)?(\w+)\.([\w-]+)`)
)

func (p *Plan) call(address string) *tfjson.ModuleCall {
	call := &tfjson.ModuleCall{Module: p.plan.Config.RootModule}
	for _, step := range moduleStep.FindAllStringSubmatch(address, -1) {
		calls := call.Module.ModuleCalls
		if calls[step[1]] == nil {
			calls[step[1]] = &tfjson.ModuleCall{Module: newModule(), Expressions: map[string]*tfjson.Expression{}}
		}
		if call = calls[step[1]]; step[2] != "" {
			call.ForEachExpression = refer("var.instances")
		}
	}
	return call
}

func (p *Plan) add(address, before, after string, actions ...tfjson.Action) *Plan {
	m := parts.FindStringSubmatch(address)
	change := &tfjson.ResourceChange{
		Address: address, ModuleAddress: strings.TrimSuffix(m[1], "."), Mode: tfjson.ManagedResourceMode, Type: m[3], Name: m[4],
		Change: &tfjson.Change{Actions: actions},
	}
	if m[2] != "" {
		change.Mode, change.Change.Actions = tfjson.DataResourceMode, tfjson.Actions{tfjson.ActionRead}
	}
	p.plan.ResourceChanges = append(p.plan.ResourceChanges, change)
	// The values are repeated, as in a real plan, so that a benchmark reads as much.
	repeat := func(in *tfjson.StateModule, values any) {
		in.Resources = append(in.Resources, &tfjson.StateResource{Address: address, Type: m[3], Name: m[4], AttributeValues: values.(tree)})
	}
	if before != "" {
		change.Change.Before, _, change.Change.BeforeSensitive = split(decode(before))
		repeat(p.plan.PriorState.Values.RootModule, change.Change.Before)
	}
	if after == "" {
		return p
	}
	values := decode(after)
	change.Change.After, change.Change.AfterUnknown, change.Change.AfterSensitive = split(values)
	repeat(p.plan.PlannedValues.RootModule, change.Change.After)
	block := moduleStep.ReplaceAllString(m[0], "$1")
	if p.blocks[block] == nil {
		p.blocks[block] = &tfjson.ConfigResource{Address: m[2] + m[3] + "." + m[4], ProviderConfigKey: "aws", Expressions: expressions(values)}
		module := p.call(m[1]).Module
		module.Resources = append(module.Resources, p.blocks[block])
	}
	p.last = p.blocks[block]
	return p
}

// decode lays each of several objects over those before it.
func decode(text string) tree {
	all := tree{}
	for objects := json.NewDecoder(strings.NewReader(text)); objects.More(); {
		var one tree
		if err := objects.Decode(&one); err != nil {
			panic(err.Error() + ": " + text)
		}
		maps.Copy(all, one)
	}
	return all
}

func split(value any) (known, unknown, sensitive any) {
	switch v := value.(type) {
	case tree:
		k, u, s := tree{}, tree{}, tree{}
		for name, field := range v {
			if _, dynamic := v["~"+name]; dynamic {
				continue
			}
			name = strings.TrimPrefix(name, "~")
			k[name], u[name], s[name] = split(field)
			if u[name] == false {
				delete(u, name)
			}
			if s[name] == false {
				delete(s, name)
			}
		}
		return k, u, s
	case []any:
		k, u, s := make([]any, len(v)), make([]any, len(v)), make([]any, len(v))
		for i, item := range v {
			k[i], u[i], s[i] = split(item)
		}
		return k, u, s
	case string:
		if strings.HasPrefix(v, "?") {
			return nil, true, false
		}
		return strings.TrimPrefix(v, "!"), false, strings.HasPrefix(v, "!")
	}
	return value, false, false
}

func expressions(values tree) map[string]*tfjson.Expression {
	written := map[string]*tfjson.Expression{}
	for name, value := range values {
		text, _ := value.(string)
		items, _ := value.([]any)
		switch {
		case name[0] == '~', text == "?", value == nil, items != nil && len(items) == 0:
		case strings.HasPrefix(text, "?"):
			written[name] = refer(text[1:])
		case slices.ContainsFunc(items, isObject):
			written[name] = &tfjson.Expression{ExpressionData: &tfjson.ExpressionData{}}
			for _, item := range items {
				written[name].NestedBlocks = append(written[name].NestedBlocks, expressions(item.(tree)))
			}
		default:
			written[name] = referAmong(value, items)
		}
	}
	return written
}

func isObject(value any) bool {
	_, is := value.(tree)
	return is
}

func referAmong(value any, items []any) *tfjson.Expression {
	var references []string
	for _, item := range items {
		if text, _ := item.(string); strings.HasPrefix(text, "?") {
			references = append(references, text[1:])
		}
	}
	if references == nil {
		known, _, _ := split(value)
		return constant(known)
	}
	return refer(strings.Join(references, " "))
}

func constant(value any) *tfjson.Expression {
	return &tfjson.Expression{ExpressionData: &tfjson.ExpressionData{ConstantValue: value}}
}

// refer follows each reference with its shorter forms, as Terraform does.
func refer(references string) *tfjson.Expression {
	e := &tfjson.ExpressionData{}
	for _, reference := range strings.Fields(references) {
		shortest := 1 + strings.Count(reference[:min(len(reference), len("data."))], "data.")
		for strings.Count(reference, ".") >= shortest {
			e.References = append(e.References, reference)
			reference = reference[:strings.LastIndexAny(reference, ".[")]
		}
	}
	return &tfjson.Expression{ExpressionData: e}
}
