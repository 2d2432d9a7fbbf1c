package tfplan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Values are the attributes of a resource, or of a block in it. An attribute that is absent, null, unknown or of another
// type reads as its zero value. The plan's untyped values go no further than this package.
type Values struct {
	resource       *Resource
	path           string
	known, unknown map[string]any
	// config is nil in a dynamic block, which a plan leaves out.
	config map[string]*tfjson.Expression
	// shared is the one expression of blocks that the provider declares as an attribute, such as `route`.
	shared *tfjson.Expression
}

func object(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

func text(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}

func texts(value any) []string {
	var all []string
	for _, item := range list(value) {
		if text(item) != "" {
			all = append(all, text(item))
		}
	}
	return all
}

// marked reports whether a tree of marks, such as after_unknown, has one anywhere.
func marked(marks any) bool {
	switch m := marks.(type) {
	case bool:
		return m
	case []any:
		return slices.ContainsFunc(m, marked)
	case map[string]any:
		for _, mark := range m {
			if marked(mark) {
				return true
			}
		}
	}
	return false
}

// Exists is false for the values before a creation, after a destruction, and of a block that is not there.
func (v Values) Exists() bool { return v.known != nil }

// Path names an attribute from the resource's top, as in "vpc_config.subnet_ids".
func (v Values) Path(name string) string { return v.path + name }

// Text also spells out a number or a boolean.
func (v Values) Text(name string) string { return text(v.known[name]) }

// Texts are the known items of a list or a set.
func (v Values) Texts(name string) []string { return texts(v.known[name]) }

// Int also reads a number that the provider keeps as text.
func (v Values) Int(name string) int32 {
	n, _ := strconv.ParseInt(v.Text(name), 10, 32)
	return int32(n)
}

// Bool is nil for an attribute that is not set. It also reads one that the provider keeps as text.
func (v Values) Bool(name string) *bool {
	if on, err := strconv.ParseBool(v.Text(name)); err == nil {
		return &on
	}
	return nil
}

// True reports whether an attribute is set and true.
func (v Values) True(name string) bool { return v.Text(name) == "true" }

// Map holds the known entries of a map, such as tags.
func (v Values) Map(name string) map[string]string {
	entries := map[string]string{}
	for key, value := range object(v.known[name]) {
		entries[key] = text(value)
	}
	return entries
}

// Unknown reports whether any part of an attribute is unknown until the apply.
func (v Values) Unknown(name string) bool { return marked(v.unknown[name]) }

// WhollyUnknown reports whether not even the length of a list is known.
func (v Values) WhollyUnknown(name string) bool { return v.unknown[name] == true }

// Computed reports whether an attribute is unknown only because nothing sets it, so that AWS's default will hold.
// A module passes null on through a variable or a local, so only a reference to something that can be unknown counts.
func (v Values) Computed(name string) bool {
	return v.Unknown(name) && !slices.ContainsFunc(v.references(name), func(reference string) bool {
		root, _, _ := strings.Cut(reference, ".")
		return !slices.Contains([]string{"var", "local", "each", "count"}, root)
	})
}

// Refers counts the things that the attribute's expression refers to.
func (v Values) Refers(name string) int { return len(outermost(v.references(name))) }

// Set reports whether the configuration shows an expression for the attribute.
func (v Values) Set(name string) bool { return v.config[name] != nil }

func (v Values) references(name string) []string {
	if v.shared != nil {
		return data(v.shared).References
	}
	return data(v.config[name]).References
}

// Block is the first block of a name. Where there is none, all its attributes are empty.
func (v Values) Block(name string) Values {
	if blocks := v.Blocks(name); len(blocks) > 0 {
		return blocks[0]
	}
	return Values{resource: v.resource, path: v.path + name + "."}
}

// Blocks are the nested blocks of a name.
func (v Values) Blocks(name string) []Values {
	var blocks []Values
	marks, expression := list(v.unknown[name]), data(v.config[name])
	for i, item := range list(v.known[name]) {
		b := Values{resource: v.resource, path: v.path + name + ".", known: object(item), shared: v.shared}
		if i < len(marks) {
			b.unknown = object(marks[i])
		}
		if len(expression.References) > 0 {
			b.shared = v.config[name]
		}
		b.config = b.configAmong(expression.NestedBlocks)
		blocks = append(blocks, b)
	}
	return blocks
}

// configAmong finds a block's expressions by its literals, since a set keeps no order. Those of blocks that cannot be
// told apart are joined.
func (v Values) configAmong(written []map[string]*tfjson.Expression) map[string]*tfjson.Expression {
	if len(written) == 1 {
		return written[0]
	}
	var joined map[string]*tfjson.Expression
	for _, candidate := range written {
		if v.contradicts(candidate) {
			continue
		}
		if joined == nil {
			joined = maps.Clone(candidate)
			continue
		}
		for name, expression := range candidate {
			references := slices.Concat(data(joined[name]).References, data(expression).References)
			joined[name] = &tfjson.Expression{ExpressionData: &tfjson.ExpressionData{References: references}}
		}
	}
	return joined
}

func (v Values) contradicts(written map[string]*tfjson.Expression) bool {
	for name, expression := range written {
		if literal := text(data(expression).ConstantValue); literal != "" && literal != v.Text(name) {
			return true
		}
	}
	return false
}
