package finding

import "strings"

// The codes that only the check of a Terraform plan gives.
const (
	UnknownUntilApply    Code = "UnknownUntilApply"
	EntryWouldBeRestored Code = "EntryWouldBeRestored"
)

// InTerraform is the fix for a finding that a plan causes. Commands mend an account, and not a plan.
func (f Fix) InTerraform() Fix {
	if first, other, hasOthers := strings.Cut(f.Advice, orElse); hasOthers && strings.Contains(first, "`nodemedic repair") {
		f.Advice = other
	}
	f.CLI = ""
	return f
}
