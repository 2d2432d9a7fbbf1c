package tfplan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// This file follows references through variables, outputs and other resources' attributes.

// mostHits bounds the work on an expression that is past telling anyway.
const mostHits = 32

// hit is a block that a value may come from.
type hit struct {
	block     *block
	attribute string
	// key picks an instance. byOwner is set while the key of the instance that asks has yet to pick one.
	key     string
	byOwner bool
}

func (h hit) among(instances []*Resource) []*Resource {
	if r := h.block.byKey[h.key]; r != nil {
		return []*Resource{r}
	}
	return instances
}

// trail is all that an expression's references lead to.
type trail struct {
	hits []hit
	// rival is set if the value may be something else that is unknown, such as a data source that is read late.
	rival bool
	// literal is set if it may hold IDs that are known, but that the plan does not show here.
	literal bool
	// forked is set if its hits may be the arms of a condition.
	forked bool
	// scope is a module whose locals it passed by. A plan leaves locals out.
	scope *module
}

func (t *trail) join(other *trail) {
	for _, h := range other.hits {
		if len(t.hits) >= mostHits {
			t.rival = true
			break
		}
		if !slices.Contains(t.hits, h) {
			t.hits = append(t.hits, h)
		}
	}
	t.rival, t.literal, t.forked = t.rival || other.rival, t.literal || other.literal, t.forked || other.forked
	t.scope = cmp.Or(t.scope, other.scope)
}

// pairedWith picks the instances that go with one of count instances of a block or a module.
func (t *trail) pairedWith(key string, count int) *trail {
	paired := *t
	paired.hits = slices.Clone(t.hits)
	for i, h := range paired.hits {
		// Among numbered blocks of different sizes, the index may have an offset.
		alike := strings.HasPrefix(key, `["`) || count == len(h.block.instances) || count == 1
		if h.byOwner && alike && h.block.byKey[key] != nil {
			paired.hits[i].key = key
		}
		paired.hits[i].byOwner = false
	}
	return &paired
}

// at picks an instance by a literal index on an output or a variable.
func (t *trail) at(key string) *trail {
	if key == "" || len(t.hits) != 1 || t.hits[0].key != "" || t.hits[0].block.byKey[key] == nil {
		return t
	}
	picked := *t
	picked.hits = []hit{{block: t.hits[0].block, attribute: t.hits[0].attribute, key: key}}
	return &picked
}

type traceKey struct {
	module     *module
	expression *tfjson.Expression
	kind       *Kind
}

// remembered also ends a cycle, which only a damaged plan has.
func (m *module) remembered(expression *tfjson.Expression, kind *Kind, work func() *trail) *trail {
	key := traceKey{m, expression, kind}
	if m.plan.traces[key] == nil {
		m.plan.traces[key] = &trail{}
		m.plan.traces[key] = work()
	}
	return m.plan.traces[key]
}

// trace follows an expression of this module. ForEach is that of the block which it stands in.
func (m *module) trace(expression, forEach *tfjson.Expression, kind *Kind) *trail {
	if expression == nil {
		return &trail{}
	}
	return m.remembered(expression, kind, func() *trail {
		t := &trail{literal: mentions(data(expression).ConstantValue, kind.Prefix)}
		indexed, onlyParts := false, true
		for _, reference := range outermost(data(expression).References) {
			steps := split(reference)
			if len(steps) < 2 {
				continue
			}
			found := m.traceReference(steps, forEach, kind)
			switch steps[0].name {
			case "count", "each":
				indexed = true
				onlyParts = onlyParts && len(found.hits) == 0
			case "var", "local":
				onlyParts = false
			default:
				onlyParts = onlyParts && len(found.hits) > 0
			}
			t.join(found)
		}
		// Resources alone make a list. With a variable among them, they may as well be alternatives.
		t.forked = t.forked || !onlyParts && len(t.hits) > 1 && len(outermost(data(expression).References)) > 1
		for i := range t.hits {
			t.hits[i].byOwner = indexed && t.hits[i].key == ""
		}
		return t
	})
}

// outermost drops the shorter forms that follow each reference, as "aws_vpc.a" follows "aws_vpc.a.id".
func outermost(references []string) []string {
	var kept []string
	for i, reference := range references {
		if i > 0 {
			if rest, longer := strings.CutPrefix(references[i-1], reference); longer && strings.IndexAny(rest, ".[") == 0 {
				continue
			}
		}
		kept = append(kept, reference)
	}
	return kept
}

func mentions(value any, prefix string) bool {
	if prefix == "" || value == nil || value == tfjson.UnknownConstantValue {
		return false
	}
	spelled, _ := json.Marshal(value) // it came from JSON
	return strings.Contains(string(spelled), `"`+prefix)
}

func (m *module) traceReference(steps []step, forEach *tfjson.Expression, kind *Kind) *trail {
	name := steps[1].name
	switch steps[0].name {
	case "var":
		return m.traceVariable(name, kind).at(steps[1].key)
	case "local":
		if kind.isNamedBy(name) && !kind.isAspect(name) {
			return m.everything(kind)
		}
		return &trail{scope: m}
	case "each":
		if name == "value" {
			return m.trace(forEach, nil, kind)
		}
		return &trail{}
	case "count", "path", "terraform":
		return &trail{}
	case "module":
		return m.traceOutput(steps[1:], kind)
	case "data":
		if len(steps) < 3 {
			return &trail{}
		}
		deferred := m.blocks["data."+name+"."+steps[2].name]
		if deferred != nil && len(steps) > 3 && slices.Contains(kind.Attributes, name+"."+steps[3].name) {
			return &trail{hits: []hit{{block: deferred, key: steps[2].key, attribute: steps[3].name}}}
		}
		return &trail{rival: deferred != nil && kind.mayComeFrom(name), literal: kind.mayComeFrom(name)}
	}
	return m.traceResource(steps, kind)
}

func (m *module) traceVariable(name string, kind *Kind) *trail {
	if m.parent == nil {
		given := m.plan.variables[name]
		return &trail{literal: given != nil && mentions(given.Value, kind.Prefix)}
	}
	t := m.parent.trace(m.call.Expressions[name], m.call.ForEachExpression, kind)
	return t.pairedWith(m.key, len(m.parent.children[m.name]))
}

// traceOutput takes the steps after "module". With no output named, it may be any.
func (m *module) traceOutput(steps []step, kind *Kind) *trail {
	t := &trail{}
	call := m.config.ModuleCalls[steps[0].name]
	if call == nil {
		return t
	}
	instances := m.children[steps[0].name]
	if steps[0].key != "" || call.CountExpression == nil && call.ForEachExpression == nil {
		instances = []*module{m.child(steps[0].name, steps[0].key)}
	}
	for _, child := range instances {
		names := slices.Sorted(maps.Keys(child.config.Outputs))
		if len(steps) > 1 {
			names = []string{steps[1].name}
		}
		for _, name := range names {
			if output := child.config.Outputs[name]; output != nil && !t.rival {
				t.join(child.trace(output.Expression, nil, kind))
			}
		}
	}
	if len(steps) > 1 {
		return t.at(steps[1].key)
	}
	t.forked = len(t.hits) > 1
	return t
}

func (m *module) traceResource(steps []step, kind *Kind) *trail {
	b := m.blocks[steps[0].name+"."+steps[1].name]
	if b == nil || len(b.instances) == 0 {
		return &trail{}
	}
	key, attribute := steps[1].key, ""
	if len(steps) > 2 {
		attribute = steps[2].name
	}
	switch {
	case key != "" && b.byKey[key] == nil:
		return &trail{}
	case slices.Contains(kind.Types, b.kind) && slices.Contains([]string{"", "id", "arn", "name"}, attribute):
		return &trail{hits: []hit{{block: b, key: key}}}
	case slices.Contains(kind.Attributes, b.kind+"."+attribute):
		return &trail{hits: []hit{{block: b, key: key, attribute: attribute}}}
	case b.kind == "terraform_data" && attribute == "output":
		attribute = "input"
	case slices.Contains(holdAnything, b.kind) && b.config.Expressions[attribute] == nil:
		return &trail{rival: len(b.changing) > 0, literal: true}
	}
	// The attribute passes on what it was given, as an access entry's principal_arn does.
	t := m.trace(b.config.Expressions[attribute], b.config.ForEachExpression, kind)
	return t.pairedWith(cmp.Or(key, b.instances[0].keyIfAlone()), len(b.instances))
}

func (r *Resource) keyIfAlone() string {
	if len(r.block.instances) == 1 {
		return r.key
	}
	return ""
}

// everything is all that a local of the module can hold: its own resources, its variables and its children's outputs.
func (m *module) everything(kind *Kind) *trail {
	return m.remembered(nil, kind, func() *trail {
		t := &trail{}
		for _, b := range m.ordered {
			switch {
			case b.deferred, slices.Contains(holdAnything, b.kind):
				t.rival = t.rival || len(b.changing) > 0 && kind.mayComeFrom(b.kind)
			case slices.Contains(kind.Types, b.kind) && len(b.changing) > 0:
				t.join(&trail{hits: []hit{{block: b}}})
			}
		}
		if m.parent != nil {
			for _, name := range slices.Sorted(maps.Keys(m.call.Expressions)) {
				t.join(m.traceVariable(name, kind))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(m.config.ModuleCalls)) {
			t.join(m.traceOutput([]step{{name: name}}, kind))
		}
		t.literal, t.forked = true, len(t.hits) > 1
		return t
	})
}

// holdAnything are the resources and data sources whose values may be of any kind.
var holdAnything = []string{"terraform_remote_state", "tfe_outputs", "external", "aws_ssm_parameter", "aws_cloudformation_stack", "aws_cloudformation_export"}

func (k *Kind) mayComeFrom(source string) bool {
	return k.isNamedBy(source) || slices.Contains(holdAnything, source)
}

func (k *Kind) isNamedBy(name string) bool {
	words := "_" + strings.ReplaceAll(strings.ToLower(name), "-", "_") + "_"
	return slices.ContainsFunc(k.Nouns, func(noun string) bool {
		return strings.Contains(words, "_"+noun+"_") || strings.Contains(words, "_"+noun+"s_")
	})
}

// isAspect reports whether a name is that of something about the kind, as vpc_cidr and create_role are.
func (k *Kind) isAspect(name string) bool {
	words := strings.Split(strings.ToLower(name), "_")
	first, last := words[0], strings.TrimSuffix(words[len(words)-1], "s")
	isName := last == "name" && k.Prefix != ""
	return isName || slices.Contains([]string{"create", "enable", "len", "num"}, first) || slices.Contains([]string{"cidr", "block", "tag", "count", "length"}, last)
}
