package overlay

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// This file writes out an aws_iam_policy_document that Terraform reads only during the apply. One unknown value in it, or
// a depends_on on its module, is enough for that, and the plan still shows the rest.

var documentKind = &tfplan.Kind{
	Attributes: []string{"aws_iam_policy_document.json", "aws_iam_policy_document.minified_json"},
}

type statement struct {
	Effect                                   string
	Action, NotAction, Resource, NotResource []string                       `json:",omitempty"`
	Principal                                map[string][]string            `json:",omitempty"`
	Condition                                map[string]map[string][]string `json:",omitempty"`
}

// document is the best case of a policy: what is unknown in it allows everything, and denies nothing. Hedged is set if
// there was any such part. The text is empty if too much is unknown.
func document(v tfplan.Values, name string) (text string, hedged bool) {
	if !v.Unknown(name) {
		return v.Text(name), false
	}
	sources := v.Follow(name, documentKind)
	if len(sources) != 1 || v.Refers(name) != 1 { // else it may be only a part, or one arm
		return "", false
	}
	d := sources[0].After
	merges := func(name string) bool { return d.Unknown(name) || d.Text(name) != "" || len(d.Texts(name)) > 0 }
	if d.WhollyUnknown("statement") || slices.ContainsFunc([]string{"source_policy_documents", "override_policy_documents", "source_json", "override_json"}, merges) {
		return "", false
	}
	var statements []statement
	for _, s := range d.Blocks("statement") {
		if slices.ContainsFunc([]string{"effect", "actions", "not_actions", "principals"}, s.Unknown) || len(s.Blocks("not_principals")) > 0 {
			return "", false
		}
		open := slices.ContainsFunc([]string{"resources", "not_resources", "condition"}, s.Unknown)
		if hedged = hedged || open; !open || s.Text("effect") != "Deny" {
			statements = append(statements, statementOf(s))
		}
	}
	if len(statements) == 0 {
		return "", false
	}
	written, _ := json.Marshal(struct { // it holds only strings
		Version   string
		Statement []statement
	}{cmp.Or(d.Text("version"), "2012-10-17"), statements})
	return string(written), hedged
}

func statementOf(v tfplan.Values) statement {
	s := statement{
		Effect: cmp.Or(v.Text("effect"), "Allow"), Action: v.Texts("actions"), NotAction: v.Texts("not_actions"),
		Resource: v.Texts("resources"), NotResource: v.Texts("not_resources"),
		Principal: map[string][]string{}, Condition: map[string]map[string][]string{},
	}
	if v.Unknown("resources") || v.Unknown("not_resources") {
		s.Resource, s.NotResource = []string{"*"}, nil
	}
	for _, principal := range v.Blocks("principals") {
		kind := principal.Text("type")
		if kind == "*" {
			kind = "AWS"
		}
		s.Principal[kind] = append(s.Principal[kind], principal.Texts("identifiers")...)
	}
	for _, condition := range v.Blocks("condition") {
		if slices.ContainsFunc([]string{"test", "variable", "values"}, condition.Unknown) {
			continue
		}
		test, key := condition.Text("test"), condition.Text("variable")
		if s.Condition[test] == nil {
			s.Condition[test] = map[string][]string{}
		}
		s.Condition[test][key] = append(s.Condition[test][key], condition.Texts("values")...)
	}
	return s
}
