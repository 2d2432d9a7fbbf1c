package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

func (a *app) historyCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "history [CLUSTER]",
		Short: "List what nodemedic wrote, newest first",
		Long:  "History lists the deployment's journal, for all regions: each write with its cause, its outcome and its ID.",
		Example: `  nodemedic history
  nodemedic history prod --limit 0 -o json`,
		Args:              takes("[CLUSTER]"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if limit < 0 {
				return usageError(cmd, errors.New("--limit cannot be negative"))
			}
			s, err := a.connect(cmd.Context(), toOperate)
			if err != nil {
				return err
			}
			filter := store.Filter{Cluster: first(args)}
			if limit > 0 {
				filter.Limit = limit + 1 // one more tells whether there are more
			}
			records, err := s.Store.History(cmd.Context(), filter)
			if err != nil && !errors.Is(err, store.ErrDamaged) {
				return err
			}
			if limit > 0 && len(records) > limit {
				records = records[:limit]
				defer a.note("there are older records; --limit 0 lists all")
			}
			if len(records) == 0 && len(args) > 0 {
				a.doubtCluster(cmd.Context(), s, args[0], "")
			}
			return errors.Join(a.printer().History(records), err)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 20, "list at most `N` records; 0 lists all")
	return cmd
}

func (a *app) undoCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Revert one of nodemedic's writes",
		Long: `Undo reverts the write that history lists under ID, if what it made is unchanged since.
That takes access away from the role's nodes, and nodemedic does not give it back.
At a terminal it shows the write and asks first.`,
		Example:           "  nodemedic history prod\n  nodemedic undo 20260601-120020-4k2m9b",
		Args:              takes("ID"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.connectAs(cmd.Context(), toOperate)
			if err != nil {
				return err
			}
			record, err := s.Store.Record(cmd.Context(), args[0])
			if errors.Is(err, store.ErrNoRecord) {
				return fmt.Errorf("the journal has no record %.80q; nodemedic history lists the IDs", args[0])
			} else if err != nil {
				return err
			}
			if !yes && isTerminal(a.stdin) {
				if err := a.confirmUndo(cmd.Context(), s, record); err != nil {
					return err
				}
			}
			actions, err := s.Undo(cmd.Context(), args[0])
			if len(actions) == 0 {
				return err
			}
			if actions[0].Status != result.Applied {
				err = errors.Join(fmt.Errorf("could not %s: %s", render.Describe(actions[0]), actions[0].Reason), err)
			}
			return errors.Join(a.printer().Actions(result.Cluster{Name: record.Cluster, Region: record.Region, Account: s.Account, Actions: actions}), err)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirmUndo fails unless the person agrees, so that exit status 0 always means that the write was undone.
func (a *app) confirmUndo(ctx context.Context, s *session, record state.Record) error {
	tookAccess := record.Undoes != "" || record.Kind == result.DeleteEntry
	if tookAccess || record.Status != result.Applied {
		return nil // Undo refuses these, and says why
	}
	a.clearProgress()
	if err := a.printerTo(a.stderr, render.Text).History([]state.Record{record}); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "\nNodes with the role %s will lose this access, and nodemedic will not restore it.", quote.Line(arn.Name(record.PrincipalARN)))
	answer, err := a.prompt(ctx, fmt.Sprintf("Undo this write to %s in %s, account %s? [y/N]", record.Cluster, record.Region, s.Account))
	if err == nil && !isYes(answer) {
		return errors.New("nothing was undone")
	}
	return err
}

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget CLUSTER ROLE",
		Short: "Retire a node role, so that its entry is not restored",
		Long: `Forget stops nodemedic from restoring a role's access entry until someone makes a new one.
ROLE is a name or an ARN. The present entry is left as it is.`,
		Example:           "  nodemedic forget prod old-node-role",
		Args:              takes("CLUSTER", "ROLE"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.connectAs(cmd.Context(), toOperate)
			if err != nil {
				return err
			}
			if _, err := a.inspect(cmd.Context(), s, handler.Request{Region: s.region, Cluster: args[0], AccessOnly: true}); err != nil {
				return err
			}
			role, err := s.Forget(cmd.Context(), store.Key{Region: s.region, Cluster: args[0]}, args[1])
			if err != nil {
				return err
			}
			forgotten := struct {
				Cluster string `json:"cluster"`
				Region  string `json:"region"`
				Role    string `json:"role"`
			}{args[0], s.region, role}
			return a.printer().Message(forgotten, fmt.Sprintf("forgot %s in %s (%s)", role, args[0], s.region),
				"any entry that it holds stays; once deleted, it is not restored until someone makes a new one")
		},
	}
}
