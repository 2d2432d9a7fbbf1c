// Package cli is the nodemedic command. It reads flags and files, calls the handler, and hands the result to report.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/version"
)

// The exit statuses.
const (
	exitHealthy = 0
	exitFinding = 1
	exitFailure = 2
)

// app is one run of the command.
type app struct {
	// answers is stdin, once a question has been asked.
	answers *bufio.Reader
	stdin   *os.File
	stdout  *os.File
	*console

	profile, region, configFile string
	format                      formatFlag
	verbose, details            bool
	failOn                      failOn

	// printed is set once a result has gone to stdout.
	printed bool
	// notedUnread is set once stderr has said that a cluster's own API could not be read.
	notedUnread bool
	status      int
}

// Main runs the command of this process and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	a := &app{stdin: os.Stdin, stdout: os.Stdout, console: newConsole(os.Stderr), format: formatFlag(render.Text)}
	err := a.root().ExecuteContext(ctx)
	a.clearProgress()
	if err == nil {
		return a.status
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	failures := failuresOf("", "", err)
	if render.Format(a.format) == render.JSON && !a.printed {
		_ = a.printer().Clusters(render.Document{Errors: failures}) // stderr has them too
	}
	a.conclude(nil, failures)
	return exitFailure
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "nodemedic",
		Short: "Name why EKS nodes fail to join, and restore their access entries",
		Long: `nodemedic names why EKS nodes fail to join their cluster, and restores node access entries.

It takes credentials and the region as the AWS CLI does. Where nodemedic is deployed in the
account, it keeps to the deployed settings and shares the deployment's records.

Exit status: 0 no error finding remains, 1 one does, 2 the command could not do its job.`,
		Example: `  nodemedic demo                  # needs no AWS account
  nodemedic diagnose prod         # only reads
  nodemedic repair prod           # shows the plan and asks`,
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true,
		SuggestionsMinimumDistance: 2,
		Args:                       knownCommand,
		PersistentPreRunE:          noEmptyFlags,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetVersionTemplate("nodemedic {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	flags := root.PersistentFlags()
	flags.StringVar(&a.profile, "profile", "", "use this `NAME` from the AWS configuration")
	flags.StringVar(&a.region, "region", "", "use this AWS `REGION`")
	flags.StringVar(&a.configFile, "config", "", "take settings from `FILE`: a cdk.json, or its nodemedic object")
	flags.VarP(&a.format, "output", "o", "print the result as text, json or markdown")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "also show --details and what passed, and shorten nothing")
	flags.BoolVar(&a.details, "details", false, "also show Terraform, import blocks and commands that confirm a finding")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats(), cobra.ShellCompDirectiveNoFileComp))

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Without an AWS account:", a.demoCommand(), a.replayCommand(), a.explainCommand())
	group("With AWS credentials:", a.diagnoseCommand(), a.checkCommand(), a.rolesCommand(), a.repairCommand(), a.captureCommand())
	group("With a deployment:", a.statusCommand(), a.doctorCommand(), a.historyCommand(), a.undoCommand(),
		a.forgetCommand(), a.pauseCommand(), a.resumeCommand(), a.setupReadsCommand())
	return root
}

func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	near := cmd.SuggestionsFor(args[0])
	if args[0] == "version" {
		near = []string{"--version"}
	}
	if len(near) > 0 {
		return fmt.Errorf("there is no command %.80q; did you mean %s?", args[0], render.List(near, "or"))
	}
	return usageError(cmd, fmt.Errorf("there is no command %.80q", args[0]))
}

// noEmptyFlags keeps an unset shell variable from choosing another account, region or set of guards.
func noEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = usageError(cmd, fmt.Errorf("--%s is empty", flag.Name))
		}
	})
	return err
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// takes checks the arguments against their names, of which those in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return usageError(cmd, fmt.Errorf("%.80q is one argument too many", args[len(names)]))
		}
		for i, name := range names {
			var err error
			switch bare := strings.Trim(name, "[]"); {
			case i >= len(args) && bare == name:
				err = fmt.Errorf("%s needs %s", cmd.Name(), render.List(names, "and"))
			case i >= len(args):
			case args[i] == "": // an unset shell variable must not come to mean every cluster
				err = fmt.Errorf("%s is empty", bare)
			case bare == "CLUSTER":
				err = checkClusterName(args[i])
			}
			if err != nil {
				return usageError(cmd, err)
			}
		}
		return nil
	}
}

type formatFlag render.Format

func formats() []string {
	return []string{string(render.Text), string(render.JSON), string(render.Markdown)}
}

func (f *formatFlag) String() string { return string(*f) }
func (f *formatFlag) Type() string   { return "FORMAT" }

func (f *formatFlag) Set(value string) error {
	if value = strings.ToLower(value); !slices.Contains(formats(), value) {
		return errors.New("it names a format, which is " + render.List(formats(), "or"))
	}
	*f = formatFlag(value)
	return nil
}

// printer is the way to stdout.
func (a *app) printer() render.Printer {
	a.clearProgress()
	a.printed = true
	return a.printerTo(a.stdout, render.Format(a.format))
}

func (a *app) printerTo(out *os.File, format render.Format) render.Printer {
	return render.Printer{
		Out: out, Format: format, Color: takesColor(out), Width: columnsOf(out), Verbose: a.verbose, Details: a.details || a.verbose,
	}
}

func (a *app) printsText() bool { return render.Format(a.format) == render.Text }

// conclude reports what could not be done, and sets the exit status.
func (a *app) conclude(clusters []result.Cluster, failures []render.Failure) {
	a.noteUnreadClusters(clusters...)
	for _, f := range failures {
		where := f.Region
		if f.Cluster != "" {
			where = f.Cluster + " (" + f.Region + ")"
		}
		parts := slices.DeleteFunc([]string{f.Profile, where, f.Message}, func(part string) bool { return part == "" })
		a.note("%s", strings.Join(parts, ": "))
	}
	switch {
	case len(failures) > 0:
		a.status = exitFailure
	case slices.ContainsFunc(clusters, a.failOn.fails):
		a.status = exitFinding
	default:
		a.status = exitHealthy
	}
}

// input is stdin, with reads that end at Ctrl-C.
func (a *app) input(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, a.stdin)
		w.CloseWithError(err)
	}()
	return r
}
