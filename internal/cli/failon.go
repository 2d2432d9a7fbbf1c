package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/result"
)

// failOn is the mildest severity that makes the exit status 1. The zero value is error.
type failOn finding.Severity

func failOnValues() []string {
	return []string{string(finding.Error), string(finding.Warning), string(finding.Unknown)}
}

func (f *failOn) String() string { return cmp.Or(string(*f), string(finding.Error)) }
func (f *failOn) Type() string   { return "SEVERITY" }

func (f *failOn) Set(value string) error {
	if value = strings.ToLower(value); !slices.Contains(failOnValues(), value) {
		return errors.New("it names a severity, which is " + render.List(failOnValues(), "or"))
	}
	*f = failOn(value)
	return nil
}

func (f *failOn) takes(severity finding.Severity) bool {
	return severity.Rank() <= finding.Severity(f.String()).Rank()
}

// fails reports whether a finding remains that is grave enough.
func (f *failOn) fails(c result.Cluster) bool {
	return slices.ContainsFunc(c.Remaining, func(remaining finding.Finding) bool { return f.takes(remaining.Severity) })
}

// addFailOnFlag is for a command that ends in conclude.
func (a *app) addFailOnFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&a.failOn, "fail-on", "exit with 1 at this `SEVERITY` or a graver one: error, warning or unknown")
	_ = cmd.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(failOnValues(), cobra.ShellCompDirectiveNoFileComp))
}
