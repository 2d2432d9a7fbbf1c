package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/cli/doctor"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/collect/kube"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/timing"
)

func (a *app) doctorCommand() *cobra.Command {
	var sendTest bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the deployment can do its job",
		Long: `Doctor checks the trail, the rules, the queues, the last sweep, the topic's subscribers, pauses and
the version, and gives a fix for each failure. It exits with 1 if a check fails.

It only reads, unless --send-test is given. That opens a test incident on the topic and on the event
bus, which pages as a real error does, and resolves it 15 seconds later.`,
		Example:           "  nodemedic doctor\n  nodemedic doctor --profile production -o json\n  nodemedic doctor --send-test",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.connect(cmd.Context(), toOperate)
			if err != nil {
				return err
			}
			a.progress("checking the deployment in %s", s.deployed.Region)
			d := doctor.Deployment{Deployment: *s.deployed, Clients: s.Clients, Clock: s.Clock, CLIVersion: s.Version}
			results := doctor.Run(cmd.Context(), d)
			if sendTest && cmd.Context().Err() == nil {
				a.progress("opening a test incident, and resolving it after %s", timing.TestIncident)
				results = append(results, doctor.SendTest(cmd.Context(), d)...)
			}
			var checks []render.Check
			for _, r := range results {
				checks = append(checks, render.Check{Name: r.Name, Status: string(r.Status), Detail: r.Detail, Fix: r.Fix})
				if r.Status == doctor.Failed {
					a.status = exitFinding
				}
			}
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return a.printer().Checks(checks)
		},
	}
	cmd.Flags().BoolVar(&sendTest, "send-test", false, "send a test incident through every channel; it pages")
	return cmd
}

func (a *app) setupReadsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "setup-reads CLUSTER",
		Short: "Print the script that lets the function read inside a cluster",
		Long: `Setup-reads prints a shell script that grants the deployed function read access to a cluster's
NodeClasses, nodes, aws-auth, webhooks and CNI DaemonSet. It changes nothing itself.`,
		Example:           "  nodemedic setup-reads prod > setup.sh    # read it, then run it with bash",
		Args:              takes("CLUSTER"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.connect(cmd.Context(), toRead)
			if err != nil {
				return err
			}
			if _, err := a.inspect(cmd.Context(), s, handler.Request{Region: s.region, Cluster: args[0], AccessOnly: true}); err != nil {
				return err
			}
			if s.deployed != nil {
				return a.printScript(kube.Setup(s.region, args[0], s.deployed.RoleARN))
			}
			if err := s.identify(cmd.Context()); err != nil {
				return err
			}
			role := arn.Role(arn.Parse(s.Actor).Partition, s.Account, config.RoleName)
			a.note("the script names %s, which must have been deployed before it runs", role)
			return a.printScript(kube.Setup(s.region, args[0], role))
		},
	}
}

func (a *app) printScript(script string) error {
	p := a.printer()
	switch p.Format {
	case render.JSON:
		return p.Message(struct {
			Script string `json:"script"`
		}{script})
	case render.Markdown:
		script = quote.Fence("sh", script)
	}
	_, err := io.WriteString(p.Out, script)
	return err
}
