package diagnose

import (
	"slices"

	"github.com/nodemedic/nodemedic/internal/finding"
)

// Area is a section of the catalogue.
type Area struct {
	Name   string
	Checks []*Check
}

// Catalogue lists every code.
func Catalogue() []Area { return append(areas(), planArea()) }

// areas lists every check. Findings of one severity come in its order, so causes stand before what follows from them.
func areas() []Area {
	return []Area{
		{"Access", slices.Concat(accessChecks(), kubeAccessChecks())},
		{"IAM", iamChecks()},
		{"Network", networkChecks()},
		{"Launch", launchChecks()},
		{"Cluster", slices.Concat(clusterChecks(), kubeClusterChecks(), symptomChecks(), callChecks(), unknownChecks())},
	}
}

// planArea describes the codes that the check of a Terraform plan raises itself. They have no Run.
func planArea() Area {
	return Area{"Plan", []*Check{{
		Code:     finding.UnknownUntilApply,
		Severity: finding.Unknown,
		Doc:      "A value that a check needs is not in the plan, because Terraform works it out during the apply. The checks that need it were not made.",
		Remedy:   "Run `nodemedic diagnose` after the apply, or first apply the resource that the value comes from.",
	}, {
		Code:     finding.EntryWouldBeRestored,
		Severity: finding.Warning,
		Doc:      "The plan removes an access entry, or its policy, that the deployed function would put back.",
		Quiet:    "nodemedic is not deployed, or would not restore that role.",
		Remedy:   "To retire the role, stop its nodes from using it, and run `nodemedic forget CLUSTER ROLE` before the apply.",
	}}}
}

// Checks are those that judge a snapshot, as one list.
func Checks() []*Check {
	var checks []*Check
	for _, area := range areas() {
		checks = append(checks, area.Checks...)
	}
	return checks
}

// Codes names every code of the catalogue.
func Codes() []string {
	var codes []string
	for _, area := range Catalogue() {
		for _, check := range area.Checks {
			codes = append(codes, string(check.Code))
		}
	}
	return codes
}
