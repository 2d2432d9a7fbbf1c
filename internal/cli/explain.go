package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/explain"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/textfile"
)

// maxPaste has room for the whole output of a large apply.
const maxPaste = 16 << 20

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain [CODE | ERROR... | -]",
		Short: "Say what an error or a finding's code means, or list all codes",
		Long: `Explain takes a finding's code, or an error as you met it: a health issue of EKS, a NodeClass's
condition, a line of kubelet or nodeadm, or a whole Terraform error. It says what that means, which
findings may lie behind it, and what to run next. It needs no credentials and no network.

With -, it reads the error from stdin, where quotes and dashes need no care.`,
		Example: `  nodemedic explain NodeCreationFailure
  nodemedic explain instances failed to join
  nodemedic explain -                   # then paste the error
  nodemedic explain AccessEntryMissing
  nodemedic explain                     # lists all codes`,
		Args: cobra.ArbitraryArgs,
		ValidArgsFunction: func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completions(slices.Concat(codes(), explain.Names()), prefix)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			text := strings.Join(args, " ")
			switch {
			case len(args) == 0:
				return a.printer().Catalogue(diagnose.Catalogue())
			case text == "-":
				return a.explainStdin(cmd.Context())
			case strings.TrimSpace(text) == "":
				return usageError(cmd, errors.New("CODE is empty"))
			}
			if known, err := a.explain(text); known {
				return err
			}
			return a.explainUnknown(text)
		},
	}
}

func (a *app) explain(text string) (known bool, err error) {
	if codes := explain.Codes(text); len(codes) > 0 {
		return true, a.printer().Explain(codes)
	}
	if matches := explain.Recognise(text, explain.Options{Profile: a.profile, Region: a.region}); len(matches) > 0 {
		return true, a.printer().Matches(matches)
	}
	return false, nil
}

const unknownErrorAdvice = "nodemedic diagnose looks at the cluster itself, and nodemedic explain lists all codes"

func (a *app) explainStdin(ctx context.Context) error {
	if isTerminal(a.stdin) {
		a.note("paste the error, then press Ctrl-D on a line of its own")
	}
	text, err := textfile.ReadAll(a.input(ctx), maxPaste)
	if err != nil {
		return fmt.Errorf("stdin: %w", err)
	}
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("stdin is empty; Terraform writes its errors to stderr, which 2>&1 adds to a pipe")
	}
	if known, err := a.explain(string(text)); known {
		return err
	}
	return errors.New("stdin holds no error that nodemedic knows; " + unknownErrorAdvice)
}

// explainUnknown takes the text for a mistyped name, or else for words to look up in the catalogue.
func (a *app) explainUnknown(text string) error {
	typed := fmt.Sprintf("%.80s", text)
	oneWord := len(strings.Fields(text)) == 1
	if near := nearest(typed, slices.Concat(codes(), explain.Names())); oneWord && len(near) > 0 {
		return fmt.Errorf("there is no code %q; did you mean %s?", typed, render.List(near, "or"))
	}
	if found := explain.Search(text); len(found) > 0 {
		return a.printer().Found(found)
	}
	return fmt.Errorf("there is no code or known error %q; %s", typed, unknownErrorAdvice)
}

func codes() []string { return diagnose.Codes() }
