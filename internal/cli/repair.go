package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/repair/plan"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
)

func (a *app) repairCommand() *cobra.Command {
	var inside readCluster
	var yes, withoutDeployment bool
	var role, entryType string
	cmd := &cobra.Command{
		Use:   "repair CLUSTER",
		Short: "Restore node access entries: show the plan, ask, apply, verify",
		Long: `Repair restores the access entries of node roles, and Auto Mode's access policy. It shows the
plan and asks; then it reads again, makes the approved writes that are still needed, and reads
them back. Unlike the deployed function, it does not wait for other tools to act first. Pauses,
the settings and every other limit on writes still apply.

--role gives access to a role that EKS does not name: that of an Auto Mode NodeClass, of Karpenter or
of self-managed nodes. Its trust policy must let only machines assume it, such as EC2. A deployment
then keeps its entry restored. At a terminal, repair without --role offers the likely roles.

It writes nothing else. Findings about IAM, the network or launch settings carry a fix for you to run.`,
		Example: `  nodemedic repair prod
  nodemedic repair prod --role prod-eks-auto
  nodemedic repair prod --yes -o json`,
		Args:              takes("CLUSTER"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkRoleFlags(role, entryType); err != nil {
				return usageError(cmd, err)
			}
			s, err := a.connect(cmd.Context(), writing(withoutDeployment))
			if err != nil {
				return err
			}
			inside.apply(cmd, s)
			request := handler.Request{Region: s.region, Cluster: args[0], Role: role, Type: snapshot.EntryType(entryType)}
			return a.repair(cmd.Context(), s, request, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "apply the plan without asking")
	cmd.Flags().StringVar(&role, "role", "", "give this `ROLE`, a name or an ARN, the access that its nodes need")
	cmd.Flags().StringVar(&entryType, "type", "", "with --role: the entry `TYPE`, if no node shows it: EC2, EC2_LINUX or EC2_WINDOWS")
	cmd.Flags().BoolVar(&withoutDeployment, "without-deployment", false, withoutDeploymentUsage)
	inside.addFlag(cmd, onlyIfAsked)
	a.addFailOnFlag(cmd)
	return cmd
}

func due(c result.Cluster) []result.Action {
	return slices.DeleteFunc(slices.Clone(c.Actions), func(action result.Action) bool { return !plan.Due(action) })
}

func (a *app) repair(ctx context.Context, s *session, request handler.Request, yes bool) error {
	before, err := a.inspect(ctx, s, request)
	if err != nil {
		return err
	}
	planned, approved := render.Document{Clusters: []result.Cluster{before}}, due(before)
	if len(approved) == 0 && len(before.Candidates) > 0 && request.Role == "" && !yes && isTerminal(a.stdin) {
		return a.offerCandidates(ctx, s, request, planned)
	}
	if len(approved) == 0 || !yes && !isTerminal(a.stdin) {
		if len(approved) > 0 {
			planned.Errors = []render.Failure{{Message: "nothing was written: there is no terminal to ask on, so pass --yes to apply the plan"}}
		}
		err := a.printer().Clusters(planned)
		if len(approved) == 0 {
			a.note("nothing was written: %s", whyNoRepair(before))
		}
		a.conclude(planned.Clusters, planned.Errors)
		return err
	}
	if s.journalled || !yes { // the journal names the caller, and the question the account
		if err := s.identify(ctx); err != nil {
			return err
		}
	}
	// Where stdout is not the screen, the plan goes to stderr, beside the question.
	onScreen := !yes && a.printsText() && isTerminal(a.stdout)
	if yes {
		for _, action := range approved {
			a.note("plan: %s", render.Describe(action))
		}
	} else if agreed, err := a.ask(ctx, s, planned, onScreen); err != nil {
		return err
	} else if !agreed {
		a.note("nothing was written")
		if a.conclude(planned.Clusters, nil); onScreen {
			return nil
		}
		return a.printer().Clusters(planned)
	}

	a.progress("repairing %s", request.Cluster)
	after, err := s.Repair(ctx, request, approved)
	if after.Name == "" {
		return err
	}
	return a.showRepair(s, a.withProfile(after), err, onScreen)
}

// showRepair shows what was written even if the command then failed, since the writes stand.
func (a *app) showRepair(s *session, after result.Cluster, failure error, findingsShown bool) (err error) {
	d := render.Document{Clusters: []result.Cluster{after}}
	if !s.journalled {
		dropIDs(d.Clusters)
	}
	if d.Errors = failedWrites(d.Clusters); failure != nil {
		d.Errors = append(d.Errors, failuresOf(after.Region, after.Name, failure)...)
	}
	if findingsShown {
		err = a.printer().Outcome(after)
	} else {
		err = a.printer().Clusters(d)
	}
	if len(due(after)) > 0 {
		a.note("the cluster changed after the plan was shown, and writes that were not in it were left out; run repair again")
	}
	a.conclude(d.Clusters, d.Errors)
	return err
}

func whyNoRepair(c result.Cluster) string {
	switch {
	case len(c.Candidates) > 0:
		return "a role that EKS does not name gets access only if you name it, as in --role " + arn.Name(c.Candidates[0].ARN)
	case len(c.Actions) > 0:
		return "each write was skipped, for the reason that it shows"
	case c.Broken():
		return "repair restores only node access, and these errors need their fixes run by you"
	}
	return "no node access was found to restore"
}

func (a *app) ask(ctx context.Context, s *session, planned render.Document, onScreen bool) (bool, error) {
	if err := a.show(planned, onScreen); err != nil {
		return false, err
	}
	c := planned.Clusters[0]
	question := fmt.Sprintf("Make %s to %s in %s, account %s?", render.Count(len(due(c)), "write"), c.Name, c.Region, s.Account)
	answer, err := a.prompt(ctx, question+" [y/N]")
	return isYes(answer), err
}

func isYes(answer string) bool { return answer == "y" || answer == "yes" }

// show puts what a question is about on the screen.
func (a *app) show(d render.Document, onScreen bool) error {
	a.clearProgress()
	if onScreen {
		return a.printer().Clusters(d)
	}
	return a.printerTo(a.stderr, render.Text).Clusters(d)
}

// prompt gives the answer in lower case, and "" at the end of the input.
func (a *app) prompt(ctx context.Context, question string) (string, error) {
	if a.answers == nil {
		a.answers = bufio.NewReader(a.input(ctx))
	}
	fmt.Fprintf(a.stderr, "\n%s ", quote.Line(question))
	answer, err := a.answers.ReadString('\n')
	if err != nil {
		fmt.Fprintln(a.stderr)
		return "", ctx.Err()
	}
	return strings.ToLower(strings.TrimSpace(answer)), nil
}

// dropIDs keeps a report from offering an undo that no journal could serve.
func dropIDs(clusters []result.Cluster) {
	for _, c := range clusters {
		for i := range c.Actions {
			c.Actions[i].ID = ""
		}
	}
}

func failedWrites(clusters []result.Cluster) []render.Failure {
	var failures []render.Failure
	for _, c := range clusters {
		for _, action := range c.Actions {
			if action.Status == result.Failed {
				failures = append(failures, failuresOf(c.Region, c.Name, errors.New("could not "+render.Describe(action)+": "+action.Reason))...)
			}
		}
	}
	return failures
}
