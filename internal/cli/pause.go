package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/state"
)

func (a *app) pauseCommand() *cobra.Command {
	var term string
	cmd := &cobra.Command{
		Use:   "pause [CLUSTER]",
		Short: "Stop all writes at once, in one cluster or in all",
		Long: `Pause stops the deployed function and repair from writing. Findings are still reported.
CLUSTER stands for the clusters of that name in every region.`,
		Example: `  nodemedic pause                 # every cluster, until resume
  nodemedic pause prod --for 2h`,
		Args:              takes("[CLUSTER]"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			pause := state.Pause{Cluster: first(args)}
			if len(args) > 0 && !isClusterName(pause.Cluster) {
				return usageError(cmd, fmt.Errorf("%q is no cluster's name; give one name, or none for all clusters", pause.Cluster))
			}
			length, err := parseDuration(term)
			if term != "" && err != nil {
				return usageError(cmd, err)
			}
			s, err := a.connect(cmd.Context(), toPause)
			if err != nil {
				return err
			}
			if err := s.identify(cmd.Context()); err != nil { // no reason to leave writes running
				a.note("%s; the pause will not name you", plainly(err))
				s.Actor = "an unknown caller"
			}
			if pause.By, pause.At = s.Actor, s.Clock.Now(); length > 0 {
				pause.Until = pause.At.Add(length)
			}
			if err := s.Store.Pause(cmd.Context(), pause); err != nil {
				return err
			}
			err = a.showPauses(cmd.Context(), s)
			if len(args) > 0 { // last, since the lines above read as if the right cluster were paused
				a.doubtCluster(cmd.Context(), s, pause.Cluster, ", so this pause stops nothing yet")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&term, "for", "", "lift the pause after this `TIME`, such as 30m, 2h or 7d")
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume [CLUSTER]",
		Short: "Lift a pause",
		Long:  "Resume lifts the pause of one cluster or, with no name, the pause of all. Each is lifted on its own.",
		Example: `  nodemedic resume
  nodemedic resume prod`,
		Args:              takes("[CLUSTER]"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.connect(cmd.Context(), toOperate)
			if err != nil {
				return err
			}
			lifted, err := s.Store.Resume(cmd.Context(), first(args))
			if err != nil {
				return err
			}
			outcome := "lifted the pause of "
			if !lifted {
				outcome = "there was no pause of "
			}
			return a.showPauses(cmd.Context(), s, outcome+cmp.Or(first(args), "all clusters"))
		},
	}
}

// parseDuration reads Go's durations, and days.
func parseDuration(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(text, "d"); inDays && !strings.ContainsAny(days, "hms") {
		if length, err = time.ParseDuration(days + "h"); length > 3650*time.Hour {
			return 0, errors.New("--for is over ten years; leave it out to pause until resume")
		}
		length *= 24
	}
	if err != nil || length < time.Second {
		return 0, fmt.Errorf("--for is %.40q, which is no length of time such as 30m, 2h or 7d", text)
	}
	return length, nil
}

// showPauses lists every pause that holds, since lifting one may leave another.
func (a *app) showPauses(ctx context.Context, s *session, lines ...string) error {
	pauses, err := s.Store.Pauses(ctx)
	if err != nil {
		return fmt.Errorf("the change was made, but the pauses could not be listed: %w", err)
	}
	for _, pause := range pauses {
		lines = append(lines, render.Pause(pause, a.profile))
	}
	if len(pauses) == 0 {
		lines = append(lines, "no pause holds")
	}
	data := struct {
		Pauses []state.Pause `json:"pauses"`
	}{append([]state.Pause{}, pauses...)}
	return a.printer().Message(data, lines...)
}

// doubtCluster warns of a name that may be mistyped. It is no error: the cluster may be gone, or yet to be made.
func (a *app) doubtCluster(ctx context.Context, s *session, name, consequence string) {
	ctx, stop := context.WithTimeout(ctx, hintTimeout)
	defer stop()
	known, _ := s.Store.Known(ctx) // either list will do
	names := collect.Clusters(ctx, s.Clients, []string{s.region}).Names[s.region]
	for key := range known {
		names = append(names, key.Cluster)
	}
	if slices.Contains(names, name) {
		return
	}
	a.note("no cluster %q is known%s; %s", name, consequence, otherNames(name, names))
}
