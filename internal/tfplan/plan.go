package tfplan

import (
	"cmp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Plan is not safe for concurrent use: it remembers the references that it has followed.
type Plan struct {
	// Changes are the managed resources that the plan creates, updates, replaces or destroys, in the plan's order.
	Changes []*Resource
	// Callers are the AWS accounts that its aws_caller_identity data sources name.
	Callers []string

	root      *module
	modules   map[string]*module
	variables map[string]*tfjson.PlanVariable
	resources []*Resource
	traces    map[traceKey]*trail
	owned     map[string]bool
}

// Resource is one instance of a resource or, if it is read during the apply, of a data source.
type Resource struct {
	Address, Type string
	// Provider is the provider's own name, such as "aws".
	Provider string
	// Region and Account are empty where the plan does not show them.
	Region, Account string
	// Deposed is set for what an earlier apply failed to destroy.
	Deposed       bool
	Actions       tfjson.Actions
	Before, After Values

	change *tfjson.Change
	block  *block
	// key is the index in its address, such as `[0]` or `["a"]`.
	key string
}

// Creates reports whether the apply makes the resource, also in place of another.
func (r *Resource) Creates() bool { return slices.Contains(r.Actions, tfjson.ActionCreate) }

// Destroys reports whether the apply destroys the resource, also to replace it.
func (r *Resource) Destroys() bool { return slices.Contains(r.Actions, tfjson.ActionDelete) }

// Module is the address of the module that the resource stands in. It is empty for the root.
func (r *Resource) Module() string { return r.block.module.address }

// RunsCommands reports whether the resource has a provisioner, which may do anything.
func (r *Resource) RunsCommands() bool { return len(r.block.config.Provisioners) > 0 }

// block is a resource block in one instance of a module.
type block struct {
	module    *module
	config    *tfjson.ConfigResource
	kind      string
	deferred  bool
	instances []*Resource
	byKey     map[string]*Resource
	// changing are the instances that have a value that is unknown.
	changing []*Resource
}

// module is one instance of a module.
type module struct {
	plan    *Plan
	address string
	key     string
	name    string
	parent  *module
	// call is nil for the root, and config for a module that the plan removes.
	call     *tfjson.ModuleCall
	config   *tfjson.ConfigModule
	configs  map[string]*tfjson.ConfigResource
	blocks   map[string]*block
	ordered  []*block
	children map[string][]*module
}

func newPlan(d *document) *Plan {
	p := &Plan{modules: map[string]*module{}, variables: d.Variables, traces: map[traceKey]*trail{}}
	config := cmp.Or(d.Config, &tfjson.Config{})
	p.root = p.newModule("", config.RootModule)
	for _, change := range d.ResourceChanges {
		r := p.add(change)
		managed := change.Mode != tfjson.DataResourceMode
		if managed && (r.Creates() || r.Destroys() || r.Actions.Update()) {
			p.Changes = append(p.Changes, r)
		}
	}
	p.place(config.ProviderConfigs, d.PriorState.Values.RootModule)
	return p
}

func (p *Plan) newModule(address string, config *tfjson.ConfigModule) *module {
	m := &module{
		plan: p, address: address, config: cmp.Or(config, &tfjson.ConfigModule{}),
		configs: map[string]*tfjson.ConfigResource{}, blocks: map[string]*block{}, children: map[string][]*module{},
	}
	for _, resource := range m.config.Resources {
		if resource != nil {
			m.configs[resource.Address] = resource
		}
	}
	p.modules[address] = m
	return m
}

// moduleAt finds or adds the instance with an address such as `module.a["x"].module.b`.
func (p *Plan) moduleAt(address string) *module {
	if m := p.modules[address]; m != nil {
		return m
	}
	m := p.root
	for steps := split(address); len(steps) >= 2; steps = steps[2:] {
		m = m.child(steps[1].name, steps[1].key)
	}
	return m
}

func (m *module) child(name, key string) *module {
	address := strings.TrimPrefix(m.address+".module."+name+key, ".")
	if known := m.plan.modules[address]; known != nil {
		return known
	}
	call := cmp.Or(m.config.ModuleCalls[name], &tfjson.ModuleCall{})
	child := m.plan.newModule(address, call.Module)
	child.parent, child.call, child.name, child.key = m, call, name, key
	m.children[name] = append(m.children[name], child)
	return child
}

func (p *Plan) add(change *tfjson.ResourceChange) *Resource {
	m := p.moduleAt(change.ModuleAddress)
	name := change.Type + "." + change.Name
	if change.Mode == tfjson.DataResourceMode {
		name = "data." + name
	}
	b := m.blocks[name]
	if b == nil {
		b = &block{
			module: m, config: cmp.Or(m.configs[name], &tfjson.ConfigResource{}), kind: change.Type,
			deferred: change.Mode == tfjson.DataResourceMode, byKey: map[string]*Resource{},
		}
		m.blocks[name], m.ordered = b, append(m.ordered, b)
	}
	provider, _, _ := strings.Cut(change.Type, "_")
	r := &Resource{
		Address: change.Address, Type: change.Type, Provider: provider, Deposed: change.DeposedKey != "", Actions: change.Change.Actions,
		change: change.Change, block: b, key: strings.TrimPrefix(strings.TrimPrefix(change.Address[min(len(change.ModuleAddress), len(change.Address)):], "."), name),
	}
	r.Before = Values{resource: r, known: object(change.Change.Before)}
	r.After = Values{resource: r, known: object(change.Change.After), unknown: object(change.Change.AfterUnknown), config: b.config.Expressions}
	if !r.Deposed && !r.Actions.Delete() && !r.Actions.Forget() {
		b.instances, b.byKey[r.key] = append(b.instances, r), r
		if !r.Actions.NoOp() {
			b.changing = append(b.changing, r)
		}
	}
	p.resources = append(p.resources, r)
	return r
}

// Manages reports whether the ID is that of a resource in the plan's state.
func (p *Plan) Manages(id string) bool {
	if p.owned == nil {
		p.owned = map[string]bool{}
		for _, r := range p.resources {
			p.owned[r.Before.Text("id")] = true
		}
	}
	return p.owned[id]
}

// WaitsFor reports whether the resource's own depends_on names the other, or a module that holds it.
func (r *Resource) WaitsFor(other *Resource) bool {
	prefix := strings.TrimPrefix(r.block.module.address+".", ".")
	return slices.ContainsFunc(r.block.config.DependsOn, func(dependency string) bool {
		rest, within := strings.CutPrefix(other.Address, prefix+dependency)
		return within && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// step is a part of an address or a reference, with its index.
type step struct{ name, key string }

// split takes apart text such as `module.vpc["a.b"].subnets[0]`.
func split(text string) []step {
	var steps []step
	for text != "" {
		end := strings.IndexAny(text+".", ".[")
		s := step{name: text[:end]}
		for text = text[end:]; strings.HasPrefix(text, "["); text = text[end:] {
			end = endOfIndex(text)
			s.key = cmp.Or(s.key, text[:end])
		}
		steps, text = append(steps, s), strings.TrimPrefix(text, ".")
	}
	return steps
}

func endOfIndex(text string) int {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == '"':
			quoted = !quoted
		case text[i] == ']' && !quoted:
			return i + 1
		}
	}
	return len(text)
}
