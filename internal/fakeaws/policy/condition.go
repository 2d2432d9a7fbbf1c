package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// condition is one key under one operator.
type condition struct {
	operator, key string
	values        []string
	// test compares one value of the policy with one of the request. It is nil for Null.
	test                              func(want pattern, got string) bool
	negated, ifExists, forAll, forAny bool
}

func newCondition(operator, key string, values []string) (condition, error) {
	c := condition{operator: operator, key: key, values: values}
	if operator == "Null" {
		return c, nil
	}
	name := operator
	name, c.forAll = strings.CutPrefix(name, "ForAllValues:")
	name, c.forAny = strings.CutPrefix(name, "ForAnyValue:")
	name, c.ifExists = strings.CutSuffix(name, "IfExists")
	c.negated = strings.Contains(name, "Not")
	if c.test = comparison(strings.Replace(name, "Not", "", 1)); c.test == nil {
		return c, fmt.Errorf("%q is no condition operator", operator)
	}
	return c, nil
}

func comparison(operator string) func(pattern, string) bool {
	switch operator {
	case "StringEquals", "BinaryEquals":
		return func(want pattern, got string) bool { return want.String() == got }
	case "StringEqualsIgnoreCase", "Bool":
		return func(want pattern, got string) bool { return strings.EqualFold(want.String(), got) }
	case "StringLike", "ArnLike", "ArnEquals":
		return like
	case "IpAddress":
		return inRange
	}
	if relation, ok := strings.CutPrefix(operator, "Numeric"); ok {
		return ordered(relation, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
	}
	if relation, ok := strings.CutPrefix(operator, "Date"); ok {
		return ordered(relation, seconds)
	}
	return nil
}

func ordered(relation string, parse func(string) (float64, error)) func(pattern, string) bool {
	signs := map[string][]int{
		"Equals": {0}, "LessThan": {-1}, "LessThanEquals": {-1, 0}, "GreaterThan": {1}, "GreaterThanEquals": {0, 1},
	}[relation]
	if signs == nil {
		return nil
	}
	return func(want pattern, got string) bool {
		w, wantErr := parse(want.String())
		g, gotErr := parse(got)
		return wantErr == nil && gotErr == nil && slices.Contains(signs, cmp.Compare(g, w))
	}
}

func seconds(text string) (float64, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return float64(t.Unix()), nil
		}
	}
	return strconv.ParseFloat(text, 64)
}

func inRange(want pattern, got string) bool {
	address, err := netip.ParseAddr(got)
	if err != nil {
		return false
	}
	if prefix, err := netip.ParsePrefix(want.String()); err == nil {
		return prefix.Contains(address)
	}
	return want.String() == got
}

func (e *evaluation) holds(c condition) bool {
	got := e.lookup(c.key)
	if c.test == nil {
		return slices.ContainsFunc(c.values, func(v string) bool { return strings.EqualFold(v, strconv.FormatBool(len(got) == 0)) })
	}
	var wanted []pattern
	for _, value := range c.values {
		if p, ok := e.expand(value); ok {
			wanted = append(wanted, p)
		}
	}
	passing := 0
	for _, value := range got {
		if slices.ContainsFunc(wanted, func(want pattern) bool { return c.test(want, value) }) != c.negated {
			passing++
		}
	}
	switch {
	case len(got) == 0 && c.ifExists:
		return true
	case c.forAll, c.negated && !c.forAny:
		return passing == len(got)
	default:
		return passing > 0
	}
}
