package finding

import "strings"

// The codes that only the check of a Terraform plan gives.
const (
	UnknownUntilApply    Code = "UnknownUntilApply"
	EntryWouldBeRestored Code = "EntryWouldBeRestored"
)

// InTerraform is the fix for a finding that a plan causes. Commands mend an account, and not a plan.
func (f Fix) InTerraform() Fix {
	if condition, _, repairs := strings.Cut(f.Advice, "run `nodemedic repair"); repairs {
		_, inModule, _ := strings.Cut(f.Advice, "; in terraform-aws-modules")
		f.Advice = condition + "give the nodes' role its access in the plan"
		if inModule != "" {
			f.Advice += "; in terraform-aws-modules" + inModule
		}
	}
	f.CLI = ""
	return f
}
