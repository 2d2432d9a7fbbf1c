package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/diagnose"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain [CODE]",
		Short: "Describe a finding's code, or list all codes",
		Example: `  nodemedic explain
  nodemedic explain AccessEntryMissing`,
		Args: takes("[CODE]"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completions(codes(), prefix)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.printer().Catalogue(diagnose.Catalogue())
			}
			for _, area := range diagnose.Catalogue() {
				for _, check := range area.Checks {
					if strings.EqualFold(string(check.Code), args[0]) {
						return a.printer().Explain(area.Name, check)
					}
				}
			}
			typed := fmt.Sprintf("%.80s", args[0])
			if near := nearest(typed, codes()); len(near) > 0 {
				return fmt.Errorf("there is no code %q; did you mean %s?", typed, render.List(near, "or"))
			}
			return fmt.Errorf("there is no code %q; nodemedic explain lists them all", typed)
		},
	}
}

func codes() []string { return diagnose.Codes() }
