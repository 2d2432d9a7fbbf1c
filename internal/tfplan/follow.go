package tfplan

import (
	"cmp"
	"slices"
)

// Kind describes the values that name one kind of thing, such as a subnet.
type Kind struct {
	// Types are the resource types whose ID, name or ARN is such a value.
	Types []string
	// Attributes hold one on other resources, as "aws_vpc.main_route_table_id" does.
	Attributes []string
	// Nouns are what the name of a local or of a data source has in it if it holds one.
	Nouns []string
	// Prefix starts such a value where it is written out.
	Prefix string
}

// Source is where an unknown value will come from.
type Source struct {
	*Resource
	// Attribute is one of the kind's Attributes, without its type. It is empty for the resource itself.
	Attribute string
}

// Follow lists what an unknown attribute can be. One source is a certain answer, and none means that it cannot be told.
//
// A plan shows which blocks an expression refers to, but not how. A value that is unknown cannot come from a resource
// whose own is known, which settles most conditions. An instance is picked by a literal index, or by count.index or
// each.key where both blocks have the same instances.
func (v Values) Follow(name string, kind *Kind) []Source {
	t := v.trail(name, kind)
	if t.rival {
		return nil
	}
	var sources []Source
	for _, h := range t.hits {
		for _, r := range h.among(h.block.changing) {
			if s := (Source{r, h.attribute}); s.unknown() && !slices.Contains(sources, s) {
				sources = append(sources, s)
			}
			if len(sources) > mostHits {
				return nil
			}
		}
	}
	return sources
}

// List is what an unknown list or set can hold.
type List struct {
	// Sources holds all that it may, also resources that exist already. It is empty if that cannot be told.
	Sources []Source
	// Exact is set if it holds every one of them. Otherwise a condition, a filter or a slice may leave some out.
	Exact bool
	// Open is set if it may also hold values that the plan does not show.
	Open bool
}

// FollowList is Follow for a list or a set.
func (v Values) FollowList(name string, kind *Kind) List {
	t := v.trail(name, kind)
	if t.rival || t.forked && len(t.hits) > 2 {
		return List{}
	}
	l := List{Exact: !t.forked, Open: t.literal}
	seen, unknown := map[Source]bool{}, 0
	for _, h := range t.hits {
		instances := h.among(h.block.instances)
		l.Exact = l.Exact && len(instances) <= 1
		for _, r := range instances {
			if s := (Source{r, h.attribute}); !seen[s] {
				seen[s], l.Sources = true, append(l.Sources, s)
				if s.unknown() {
					unknown++
				}
			}
		}
	}
	if unknown == 0 {
		return List{}
	}
	if marks := list(v.unknown[name]); marks != nil {
		// The list's length is known, and so are its other items.
		l.Sources = slices.DeleteFunc(l.Sources, func(s Source) bool { return !s.unknown() })
		l.Exact, l.Open = len(marks)-len(v.Texts(name)) == unknown, false
	}
	return l
}

func (s Source) unknown() bool {
	if s.Attribute != "" {
		return s.After.Unknown(s.Attribute)
	}
	return s.Creates()
}

func (v Values) trail(name string, kind *Kind) *trail {
	r := v.resource
	b := r.block
	// A dynamic block hides its expressions, as a local does.
	hidden := v.shared == nil && v.config[name] == nil
	t := &trail{}
	if !hidden {
		t = b.module.trace(cmp.Or(v.shared, v.config[name]), b.config.ForEachExpression, kind)
	}
	if len(t.hits) == 0 && (hidden || t.scope != nil) {
		everything := *cmp.Or(t.scope, b.module).everything(kind)
		everything.rival = everything.rival || t.rival
		t = &everything
	}
	return t.pairedWith(r.key, len(b.instances))
}
