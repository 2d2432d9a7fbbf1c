package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/cli/status"
)

func (a *app) statusCommand() *cobra.Command {
	var profiles profilesFlag
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "List each cluster with its nodes, what is open, pauses and the last look",
		Long: `Status shows what the deployed function last saw, in all regions. It reads the deployment's table
and no cluster, so it is quick; diagnose looks now. With CLUSTER it lists each open finding.

Exit status: 1 if an error is open. 2 if an account could not be read, or if the last look at a
cluster failed, never happened or is more than three sweeps old.`,
		Example: `  nodemedic status
  nodemedic status prod
  nodemedic status --profiles 'prod-*' --fail-on warning`,
		Args:              takes("[CLUSTER]"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), first(args)
			d := render.Status{OneCluster: name != "", Profiles: profiles.given()}
			var accounts []accountStatus
			if d.Profiles {
				var err error
				read := func(ctx context.Context, a *app, s *session) (accountStatus, error) {
					return a.readStatus(ctx, s, name)
				}
				if accounts, d.Unread, err = inAccounts(cmd, a, profiles, toOperate, read); err != nil {
					return err
				}
			} else {
				s, err := a.connect(ctx, toOperate)
				if err != nil {
					return err
				}
				one, err := a.readStatus(ctx, s, name)
				if err != nil {
					return err
				}
				accounts = []accountStatus{one}
			}
			return a.showStatus(d, accounts, name)
		},
	}
	profiles.add(cmd)
	a.addFailOnFlag(cmd)
	return cmd
}

// accountStatus is one deployment's report.
type accountStatus struct {
	status.Report
	account, profile string
}

func (s accountStatus) unread() bool { return false } // a table that cannot be read is an error

func (a *app) readStatus(ctx context.Context, s *session, name string) (accountStatus, error) {
	a.progress("reading the deployment's table")
	settings := s.Settings
	settings.SweepMinutes = s.deployed.Settings.SweepMinutes // --config cannot change how often the function looks
	report, err := status.Read(ctx, s.Store, status.Query{Settings: settings, Name: name, Region: s.region, Now: s.Clock.Now()})
	if err == nil && name == "" && len(report.Clusters)+len(report.Gaps) == 0 {
		a.note("the last sweep found no clusters to watch")
	}
	for i := range report.Clusters {
		report.Clusters[i].Account, report.Clusters[i].Profile = s.Account, a.profile
	}
	return accountStatus{Report: report, account: s.Account, profile: a.profile}, err
}

func (s accountStatus) failure(region, message string) render.Failure {
	return render.Failure{
		Account: s.account, Profile: s.profile, Region: region, Message: message + "; to see why: " + render.Command(s.profile, "doctor"),
	}
}

func (a *app) showStatus(d render.Status, accounts []accountStatus, name string) error {
	var names []string
	var outdated []render.Failure
	for _, account := range accounts {
		d.Clusters, names = append(d.Clusters, account.Clusters...), append(names, account.Names...)
		for _, gap := range account.Gaps {
			d.Unread = append(d.Unread, account.failure(gap.Region, gap.Reason))
		}
		if old := slices.DeleteFunc(slices.Clone(account.Clusters), func(c status.Cluster) bool { return c.Current }); len(old) > 0 {
			outdated = append(outdated, account.failure("", "the present state of "+render.Count(len(old), "cluster")+" is not known"))
		}
	}
	d.Errors, d.Now = slices.Concat(d.Unread, outdated), time.Now()
	if name != "" && len(d.Clusters) == 0 {
		unknown := fmt.Errorf("no cluster %q is watched; %s", name, otherNames(name, names))
		if len(d.Errors) == 0 {
			return unknown
		}
		d.Errors = append(d.Errors, failuresOf("", "", unknown)...)
	}
	err := a.printer().Status(d)
	a.conclude(nil, d.Errors)
	if slices.ContainsFunc(d.Clusters, func(c status.Cluster) bool { return a.failOn.takes(c.Severity) }) {
		a.status = max(a.status, exitFinding)
	}
	return err
}
