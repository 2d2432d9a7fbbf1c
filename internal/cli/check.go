package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/forecast"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

func (a *app) checkCommand() *cobra.Command {
	var from source
	cmd := &cobra.Command{
		Use:   "check PLAN",
		Short: "Say whether nodes will still join after a Terraform apply",
		Long: `Check lays a Terraform or OpenTofu plan over your account, diagnoses each cluster that it bears on,
and lists what the plan would break, with the resource that causes it. Faults that are there already
do not fail the check. It writes nothing.

PLAN is the output of terraform show -json, or - for stdin.`,
		Example: `  terraform plan -out tfplan
  terraform show -json tfplan | nodemedic check -
  nodemedic check plan.json -o markdown > comment.md`,
		Args: takes("PLAN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := a.readPlan(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			s, err := a.openFor(cmd, from, plan)
			if err != nil {
				return err
			}
			return a.check(cmd.Context(), s, plan)
		},
	}
	from.addFlags(cmd, byDefault)
	a.addFailOnFlag(cmd)
	return cmd
}

func (a *app) readPlan(ctx context.Context, name string) (*tfplan.Plan, error) {
	var in io.Reader
	switch {
	case name != "-":
		file, err := os.Open(name)
		if err != nil {
			return nil, inFile(name, err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > tfplan.MaxBytes {
			return nil, inFile(name, tfplan.ErrTooLarge)
		}
		in = file
	case isTerminal(a.stdin):
		return nil, errors.New("stdin is a terminal; run `terraform show -json tfplan | nodemedic check -`")
	default:
		name, in = "stdin", a.input(ctx)
	}
	plan, err := tfplan.Read(in)
	if err != nil {
		return nil, inFile(name, err)
	}
	return plan, nil
}

// openFor starts in the plan's own region, unless another is asked for.
func (a *app) openFor(cmd *cobra.Command, from source, plan *tfplan.Plan) (*session, error) {
	if i := slices.IndexFunc(plan.Changes, func(r *tfplan.Resource) bool { return r.Region != "" }); i >= 0 && from.accountFile == "" {
		a.region = cmp.Or(a.region, plan.Changes[i].Region)
	}
	s, err := a.open(cmd, from, "")
	if err == nil && s.Account == "" {
		err = s.identify(cmd.Context())
	}
	return s, err
}

func (a *app) check(ctx context.Context, s *session, plan *tfplan.Plan) error {
	var d render.Document
	a.progress("checking %s", render.Count(len(plan.Changes), "change"))
	f, err := forecast.Check(ctx, s.Handler, forecast.Request{
		Plan: plan, Region: s.region, File: s.held, TryCluster: s.triesCluster(), Watched: s.deployed != nil || s.accountFile != "",
		Clusters: func(ctx context.Context, regions []string) (keys []store.Key, err error) {
			keys, d.Errors, err = a.clustersIn(ctx, s, regions)
			return keys, err
		},
	})
	if other, ok := errors.AsType[*forecast.OtherAccountError](err); ok {
		if s.accountFile != "" {
			return fmt.Errorf("%w, and %s holds account %s; capture that one with `nodemedic capture CLUSTER --profile NAME`", other, s.accountFile, s.Account)
		}
		return fmt.Errorf("%w, and your credentials are for %s; run `nodemedic check PLAN --profile NAME` with a profile of that account", other, s.Account)
	}
	if err != nil {
		return err
	}
	if f.Elsewhere > 0 {
		a.note("left out %s to other accounts; check the plan again with their profiles", render.Count(f.Elsewhere, "change"))
	}
	d.Clusters = f.Clusters
	for i := range d.Clusters {
		d.Clusters[i].Account = s.Account
	}
	for _, failure := range f.Failures {
		d.Errors = append(d.Errors, failuresOf(failure.Region, failure.Name, failure.Err)...)
	}
	err = a.printer().Forecast(d, s.Account)
	a.conclude(d.Clusters, d.Errors)
	return err
}

// clustersIn lists the watched clusters of some regions or, given none, of all.
func (a *app) clustersIn(ctx context.Context, s *session, regions []string) (keys []store.Key, unlisted []render.Failure, err error) {
	if len(regions) == 0 {
		return a.fleet(ctx, s)
	}
	narrowed := *s.Handler
	narrowed.Settings.Regions = regions
	keys, failed, err := narrowed.Clusters(ctx)
	return keys, regionFailures(failed), err
}
