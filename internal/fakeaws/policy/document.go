// Package policy evaluates IAM policies for the simulated account. The Lambda asks IAM instead.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Document is an identity policy, a permissions boundary or a service control policy.
type Document struct {
	statements []statement
	// literal is set for documents older than policy variables, in which ${…} is plain text.
	literal bool
}

type statement struct {
	deny                   bool
	actions, resources     []string
	notAction, notResource bool
	conditions             []condition
}

// Parse reads a policy's JSON, and refuses what IAM refuses to store.
func Parse(text []byte) (Document, error) {
	var raw struct {
		Version   string
		Statement oneOrMore[rawStatement]
	}
	if err := json.Unmarshal(text, &raw); err != nil {
		return Document{}, fmt.Errorf("policy does not parse: %w", err)
	}
	if len(raw.Statement) == 0 {
		return Document{}, errors.New("policy has no Statement")
	}
	document := Document{literal: raw.Version != "2012-10-17"}
	for i, r := range raw.Statement {
		s, err := r.statement()
		if err != nil {
			return Document{}, fmt.Errorf("statement %d of the policy: %w", i+1, err)
		}
		document.statements = append(document.statements, s)
	}
	return document, nil
}

// JSON is text that Parse reads as the same document.
func (d Document) JSON() []byte {
	raw := struct {
		Version   string
		Statement []rawStatement
	}{Version: "2012-10-17"}
	if d.literal {
		raw.Version = "2008-10-17"
	}
	for _, s := range d.statements {
		raw.Statement = append(raw.Statement, s.raw())
	}
	text, _ := json.Marshal(raw) // it holds only strings
	return text
}

type rawStatement struct {
	Effect                                   string
	Action, NotAction, Resource, NotResource oneOrMore[string]                       `json:",omitempty"`
	Condition                                map[string]map[string]oneOrMore[scalar] `json:",omitempty"`
}

func (s statement) raw() rawStatement {
	r := rawStatement{Effect: "Allow", Action: s.actions, Resource: s.resources, Condition: map[string]map[string]oneOrMore[scalar]{}}
	if s.deny {
		r.Effect = "Deny"
	}
	if s.notAction {
		r.Action, r.NotAction = nil, s.actions
	}
	if s.notResource {
		r.Resource, r.NotResource = nil, s.resources
	}
	for _, c := range s.conditions {
		if r.Condition[c.operator] == nil {
			r.Condition[c.operator] = map[string]oneOrMore[scalar]{}
		}
		for _, value := range c.values {
			r.Condition[c.operator][c.key] = append(r.Condition[c.operator][c.key], scalar(value))
		}
	}
	return r
}

func (r rawStatement) statement() (statement, error) {
	switch {
	case r.Effect != "Allow" && r.Effect != "Deny":
		return statement{}, fmt.Errorf("its Effect is %q, not Allow or Deny", r.Effect)
	case (r.Action == nil) == (r.NotAction == nil):
		return statement{}, errors.New("it needs either Action or NotAction")
	case (r.Resource == nil) == (r.NotResource == nil):
		return statement{}, errors.New("it needs either Resource or NotResource")
	}
	s := statement{
		deny:    r.Effect == "Deny",
		actions: slices.Concat(r.Action, r.NotAction), notAction: r.NotAction != nil,
		resources: slices.Concat(r.Resource, r.NotResource), notResource: r.NotResource != nil,
	}
	for _, operator := range slices.Sorted(maps.Keys(r.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(r.Condition[operator])) {
			var values []string
			for _, value := range r.Condition[operator][key] {
				values = append(values, string(value))
			}
			c, err := newCondition(operator, key, values)
			if err != nil {
				return statement{}, err
			}
			s.conditions = append(s.conditions, c)
		}
	}
	return s, nil
}

// oneOrMore is a list that may be written as its only item.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(list))
}

// scalar is a condition's value: a string, or a number or boolean without quotes.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if bytes.ContainsAny(text[:1], `"{[`) {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}
