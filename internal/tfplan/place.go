package tfplan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/nodemedic/nodemedic/internal/arn"
)

// This file works out which account and region each resource is in.

// stateModule is as much of the prior state as names the caller.
type stateModule struct {
	Resources []struct {
		Type   string
		Values struct {
			AccountID lenient `json:"account_id"`
		}
	}
	ChildModules []stateModule `json:"child_modules"`
}

// lenient is a string where any provider may have put a value of another type.
type lenient string

func (l *lenient) UnmarshalJSON(data []byte) error {
	*l = lenient(strings.Trim(string(data), `"`))
	return nil
}

func (m stateModule) addCallers(accounts map[string]bool) {
	for _, r := range m.Resources {
		if r.Type == "aws_caller_identity" {
			accounts[string(r.Values.AccountID)] = true
		}
	}
	for _, child := range m.ChildModules {
		child.addCallers(accounts)
	}
}

// ownRoles are the attributes whose role AWS takes only from the resource's own account.
var ownRoles = map[string]string{
	"aws_eks_cluster": "role_arn", "aws_eks_node_group": "node_role_arn", "aws_eks_fargate_profile": "pod_execution_role_arn",
	"aws_eks_access_entry": "access_entry_arn",
}

func (p *Plan) place(providers map[string]*tfjson.ProviderConfig, prior stateModule) {
	accounts := map[string]bool{}
	prior.addCallers(accounts)
	// What one resource shows holds for the others of its provider configuration.
	accountOf, regionOf := map[string]string{}, map[string]string{}
	for key, provider := range providers {
		if provider != nil && provider.Name == "aws" {
			regionOf[key], accountOf[key] = p.constant(provider.Expressions["region"]), p.providerAccount(provider)
		}
	}
	for _, r := range p.resources {
		if r.Provider != "aws" || r.block.deferred {
			continue
		}
		own := arn.Parse(r.Before.Text("arn"))
		role := cmp.Or(r.Before.Text(ownRoles[r.Type]), r.After.Text(ownRoles[r.Type]))
		r.Account = cmp.Or(accountID(own.Account), accountID(arn.Parse(role).Account))
		r.Region = cmp.Or(r.After.Text("region"), r.Before.Text("region"), own.Region)
		if key := r.block.config.ProviderConfigKey; key != "" {
			accountOf[key], regionOf[key] = cmp.Or(accountOf[key], r.Account), cmp.Or(regionOf[key], r.Region)
		}
	}
	for _, r := range p.Changes {
		key := r.block.config.ProviderConfigKey
		if key == "" && len(regionOf) == 1 { // it is no longer in the configuration
			key = "aws"
		}
		r.Account, r.Region = cmp.Or(r.Account, accountOf[key]), cmp.Or(r.Region, regionOf[cmp.Or(key, "aws")])
	}
	maps.DeleteFunc(accounts, func(id string, _ bool) bool { return accountID(id) == "" })
	p.Callers = slices.Sorted(maps.Keys(accounts))
}

// accountID is "" for anything but twelve digits, such as the "aws" of AWS's own resources.
func accountID(text string) string {
	if len(text) != 12 || strings.Trim(text, "0123456789") != "" {
		return ""
	}
	return text
}

func (p *Plan) providerAccount(provider *tfjson.ProviderConfig) string {
	// Of several roles, the last is the one that acts.
	if roles := data(provider.Expressions["assume_role"]).NestedBlocks; len(roles) > 0 {
		return accountID(arn.Parse(p.constant(roles[len(roles)-1]["role_arn"])).Account)
	}
	if allowed := texts(data(provider.Expressions["allowed_account_ids"]).ConstantValue); len(allowed) == 1 {
		return accountID(allowed[0])
	}
	return ""
}

// constant is the text of an expression that is a literal or a root variable, and otherwise "".
func (p *Plan) constant(expression *tfjson.Expression) string {
	e := data(expression)
	if len(e.References) == 1 {
		if name, isVariable := strings.CutPrefix(e.References[0], "var."); isVariable && p.variables[name] != nil {
			return text(p.variables[name].Value)
		}
	}
	return text(e.ConstantValue)
}

// data is empty for an expression that is not there.
func data(expression *tfjson.Expression) *tfjson.ExpressionData {
	if expression == nil || expression.ExpressionData == nil {
		return &tfjson.ExpressionData{}
	}
	return expression.ExpressionData
}
