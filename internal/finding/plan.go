package finding

import (
	"regexp"
	"strings"
)

// The codes that only the check of a Terraform plan gives.
const (
	UnknownUntilApply    Code = "UnknownUntilApply"
	EntryWouldBeRestored Code = "EntryWouldBeRestored"
)

var entryType = regexp.MustCompile(`(?m)^ +type += "(EC2\w*|\w+_LINUX)"$`)

// InTerraform is the fix for a finding that a plan causes. Commands, nodemedic's too, mend an account and not a plan.
func (f Fix) InTerraform() Fix {
	if condition, _, repairs := strings.Cut(f.Advice, "run `nodemedic repair"); repairs {
		var resources []string
		if kind := entryType.FindStringSubmatch(f.Terraform); kind != nil {
			resources = append(resources, "an aws_eks_access_entry of type "+kind[1])
		}
		if strings.Contains(f.Terraform, "aws_eks_access_policy_association") {
			resources = append(resources, "an aws_eks_access_policy_association with AmazonEKSAutoNodePolicy")
		}
		if resources == nil {
			resources = []string{"an aws_eks_access_entry"}
		}
		const module = " (in terraform-aws-modules"
		advice := condition + "give the nodes' role " + strings.Join(resources, " and ")
		if _, inModule, found := strings.Cut(f.Advice, module); found {
			advice += module + inModule
		}
		f.Advice = advice
	}
	f.CLI = ""
	return f
}
