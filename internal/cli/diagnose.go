package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/quote"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

// clustersAtOnce keeps a fleet's reads within AWS's rate limits.
const clustersAtOnce = 8

const allUsage = "every cluster in every enabled region, or those that the clusters and regions settings name"

// diagnoseFlags are the flags of diagnose.
type diagnoseFlags struct {
	from                         source
	all, watch                   bool
	profiles                     profilesFlag
	nodegroup, instance, nodeLog string
}

func (a *app) diagnoseCommand() *cobra.Command {
	var f diagnoseFlags
	cmd := &cobra.Command{
		Use:   "diagnose [CLUSTER | ARN | INSTANCE | NODE] | --all | --node-log FILE",
		Short: "Say why nodes cannot join, and what a repair would write",
		Long: `Diagnose reads a cluster, its roles, its network and its launch settings, and lists what keeps
nodes out, root cause first, each with its fix. It writes nothing and needs no deployment.

Give a cluster's name or ARN, or else an instance's ID or a node's name, to keep to its group.
With no argument, it takes the cluster of the current kubeconfig context.`,
		Example: `  nodemedic diagnose prod
  nodemedic diagnose              # the cluster that kubectl uses
  nodemedic diagnose ip-10-0-1-2.eu-west-1.compute.internal
  nodemedic diagnose prod --nodegroup web --watch
  nodemedic diagnose --all --profiles 'prod-*' --fail-on warning
  nodemedic diagnose prod --account prod.account.json
  journalctl -b | nodemedic diagnose --node-log -`,
		Args:              takes("[CLUSTER or NODE]"),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(len(args) > 0); err != nil {
				return usageError(cmd, err)
			}
			if f.all {
				return a.diagnoseAll(cmd, f)
			}
			return a.diagnoseOne(cmd, f, first(args))
		},
	}
	cmd.Flags().BoolVar(&f.all, "all", false, allUsage)
	f.profiles.add(cmd)
	cmd.Flags().StringVar(&f.nodegroup, "nodegroup", "", "keep to the node group or Auto Scaling group of this `NAME`")
	cmd.Flags().StringVar(&f.instance, "instance", "", "keep to the group of the instance with this `ID`")
	cmd.Flags().StringVar(&f.nodeLog, "node-log", "", "also read this `FILE`: a node's journal, console or log bundle, or - for stdin")
	cmd.Flags().BoolVar(&f.watch, "watch", false, "look again until the cluster and its groups have been created or updated")
	f.from.addFlags(cmd, byDefault)
	a.addFailOnFlag(cmd)
	return cmd
}

// check refuses the flags that have no meaning together.
func (f diagnoseFlags) check(named bool) error {
	hasLog, hasFile := f.nodeLog != "", f.from.accountFile != ""
	switch {
	case hasLog && (f.all || f.watch):
		return errors.New("--node-log is one node's log at one time, and goes with neither --all nor --watch")
	case hasLog && !named && (f.nodegroup != "" || hasFile):
		return errors.New("--nodegroup and --account need a CLUSTER")
	case f.all && named:
		return errors.New("diagnose needs either CLUSTER or --all")
	case f.all && (f.watch || f.nodegroup != "" || f.instance != ""):
		return errors.New("--watch, --nodegroup and --instance need one CLUSTER, and not --all")
	case f.nodegroup != "" && f.instance != "":
		return errors.New("give --nodegroup or --instance, not both")
	case f.profiles.given() && !f.all:
		return errors.New("--profiles goes with --all; for one cluster, pass --profile")
	case f.profiles.given() && hasFile:
		return errors.New("give --profiles or --account, not both")
	}
	return nil
}

func (a *app) diagnoseOne(cmd *cobra.Command, f diagnoseFlags, word string) (err error) {
	ctx, request := cmd.Context(), handler.Request{Nodegroup: f.nodegroup, Instance: f.instance}
	if f.nodeLog != "" {
		if request.NodeLog, err = a.readNodeLog(ctx, f.nodeLog); err != nil {
			return err
		}
		if word == "" {
			a.assignLog(request.NodeLog, f.instance)
			return a.diagnoseNodeLog(*request.NodeLog)
		}
	}
	var t subject
	if word == "" {
		t, err = a.chooseSubject(cmd, f.from, f.instance)
	} else {
		t, err = parseSubject(word)
	}
	if err != nil {
		return err
	}
	s, err := a.openSubject(cmd, f.from, t, &request)
	if err != nil {
		return err
	}
	if request.NodeLog != nil {
		a.assignLog(request.NodeLog, request.Instance)
	}
	request.Region, request.TryCluster = s.region, s.triesCluster()
	if f.watch {
		return a.watch(ctx, s, request)
	}
	d, err := a.survey(ctx, s, request)
	if err != nil {
		return err
	}
	err = a.printer().Clusters(d)
	a.offerRepair(s, d.Clusters)
	a.conclude(d.Clusters, d.Errors)
	return err
}

// accountDiagnosis is what --all found in one account.
type accountDiagnosis struct {
	render.Document
	session *session
}

func (d accountDiagnosis) unread() bool { return len(d.Clusters) == 0 && len(d.Errors) > 0 }

func (a *app) diagnoseAccount(ctx context.Context, s *session) (accountDiagnosis, error) {
	d, err := a.survey(ctx, s, handler.Request{TryCluster: s.triesCluster()})
	d.Errors = a.own(s.Account, d.Errors)
	return accountDiagnosis{d, s}, err
}

func (a *app) diagnoseAll(cmd *cobra.Command, f diagnoseFlags) error {
	accounts, failures, err := a.diagnoseAccounts(cmd, f)
	if err != nil {
		return err
	}
	var d render.Document
	for _, account := range accounts {
		d.Clusters, d.Errors = append(d.Clusters, account.Clusters...), append(d.Errors, account.Errors...)
	}
	d.Errors = append(d.Errors, failures...)
	err = a.printer().Fleet(d, f.profiles.given())
	for _, account := range accounts {
		a.offerRepair(account.session, account.Clusters)
	}
	a.conclude(d.Clusters, d.Errors)
	return err
}

func (a *app) diagnoseAccounts(cmd *cobra.Command, f diagnoseFlags) ([]accountDiagnosis, []render.Failure, error) {
	if f.profiles.given() {
		return inAccounts(cmd, a, f.profiles, toRead, func(ctx context.Context, a *app, s *session) (accountDiagnosis, error) {
			f.from.readCluster.apply(cmd, s)
			return a.diagnoseAccount(ctx, s)
		})
	}
	s, err := a.open(cmd, f.from, "")
	if err != nil {
		return nil, nil, err
	}
	one, err := a.diagnoseAccount(cmd.Context(), s)
	return []accountDiagnosis{one}, nil, err
}

func (a *app) rolesCommand() *cobra.Command {
	var from source
	var all bool
	cmd := &cobra.Command{
		Use:   "roles CLUSTER | --all",
		Short: "List node roles, and whether a deleted entry would be restored",
		Long: `Roles lists each node role with the access entry that it holds and needs, whether nodemedic
would restore that entry, and on what evidence. It writes nothing.`,
		Example: `  nodemedic roles prod
  nodemedic roles --all --config cdk.json`,
		Args:              clusterOrAll(&all),
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.open(cmd, from, first(args))
			if err != nil {
				return err
			}
			request := handler.Request{Region: s.region, Cluster: first(args), AccessOnly: true, TryCluster: s.triesCluster()}
			d, err := a.survey(cmd.Context(), s, request)
			if err != nil {
				return err
			}
			err = a.printer().Roles(d)
			a.conclude(d.Clusters, d.Errors)
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, allUsage)
	from.addFlags(cmd, byDefault)
	a.addFailOnFlag(cmd)
	return cmd
}

func clusterOrAll(all *bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return usageError(cmd, fmt.Errorf("%s needs either CLUSTER or --all", cmd.Name()))
		}
		return takes("[CLUSTER]")(cmd, args)
	}
}

func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// inspect looks at a cluster that must exist.
func (a *app) inspect(ctx context.Context, s *session, request handler.Request) (result.Cluster, error) {
	a.progress("reading %s in %s", request.Cluster, request.Region)
	c, err := s.Inspect(awsapi.ReadOnly(ctx), request)
	if err == nil && c.Status == snapshot.Absent {
		err = s.noSuchCluster(ctx, request.Cluster)
	}
	return a.withProfile(c), err
}

// survey looks at the request's cluster or, if it names none, at all.
func (a *app) survey(ctx context.Context, s *session, request handler.Request) (render.Document, error) {
	if request.Cluster != "" {
		c, err := a.inspect(ctx, s, request)
		return render.Document{Clusters: []result.Cluster{c}}, err
	}
	keys, unlisted, err := a.fleet(ctx, s)
	if err != nil {
		return render.Document{}, err
	}
	requests := make([]handler.Request, len(keys))
	for i, key := range keys {
		requests[i] = request
		requests[i].Region, requests[i].Cluster = key.Region, key.Cluster
	}
	d := a.inspectAll(ctx, s, requests)
	d.Errors = append(unlisted, d.Errors...)
	return d, ctx.Err()
}

// fleet lists the watched clusters, and the regions that could not be listed.
func (a *app) fleet(ctx context.Context, s *session) (keys []store.Key, unlisted []render.Failure, err error) {
	if !slices.Contains(s.Settings.Clusters, "*") {
		a.note("the clusters setting keeps this to %s", render.List(s.Settings.Clusters, "and"))
	}
	if len(s.Settings.Regions) > 0 {
		a.note("the regions setting keeps this to %s", render.List(s.Settings.Regions, "and"))
	}
	a.progress("listing clusters")
	keys, failed, err := s.Clusters(ctx)
	if awsapi.IsDenied(err) {
		unlisted = []render.Failure{{Message: plainly(err) + "; only " + s.region + " was searched, and the regions setting can name more"}}
		narrowed := *s.Handler
		narrowed.Settings.Regions = []string{s.region}
		keys, failed, err = narrowed.Clusters(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	unlisted = append(unlisted, regionFailures(failed)...)
	if len(keys) == 0 && len(unlisted) == 0 {
		a.note("there are no clusters to look at")
	}
	return keys, unlisted, nil
}

// regionFailures tells of the regions whose clusters could not be listed.
func regionFailures(failed map[string]error) (failures []render.Failure) {
	for _, region := range slices.Sorted(maps.Keys(failed)) {
		failures = append(failures, failuresOf(region, "", failed[region])...)
	}
	return failures
}

// inspectAll goes on past a cluster that cannot be read.
func (a *app) inspectAll(ctx context.Context, s *session, requests []handler.Request) render.Document {
	results, errs := make([]result.Cluster, len(requests)), make([]error, len(requests))
	var jobs errgroup.Group
	var done atomic.Int32
	jobs.SetLimit(clustersAtOnce)
	a.progress("reading %s", render.Count(len(requests), "cluster"))
	unreachable := s.Knock(ctx, requests, clustersAtOnce)
	for i, request := range requests {
		request.TryCluster = request.TryCluster && unreachable[i] == ""
		jobs.Go(func() error {
			defer func() {
				if fault := recover(); fault != nil {
					errs[i] = fmt.Errorf("a fault in nodemedic: %v", fault)
				}
			}()
			results[i], errs[i] = s.Inspect(awsapi.ReadOnly(ctx), request)
			results[i].ClusterReadError = cmp.Or(unreachable[i], results[i].ClusterReadError)
			a.progress("read %d of %d clusters", done.Add(1), len(requests))
			return nil
		})
	}
	_ = jobs.Wait() // each job's error is in errs
	var d render.Document
	for i, request := range requests {
		if errs[i] != nil {
			d.Errors = append(d.Errors, failuresOf(request.Region, request.Cluster, errs[i])...)
		} else {
			d.Clusters = append(d.Clusters, a.withProfile(results[i]))
		}
	}
	return d
}

// offerRepair names the command that would make the planned writes.
func (a *app) offerRepair(s *session, clusters []result.Cluster) {
	for _, c := range clusters {
		if len(due(c)) == 0 || s.accountFile != "" || !a.printsText() {
			continue
		}
		words := []string{"nodemedic", "repair", c.Name, "--region", c.Region}
		if c.Profile != "" {
			words = append(words, "--profile", c.Profile)
		}
		if a.configFile != "" {
			words = append(words, "--config", a.configFile)
		}
		if flag := s.flagToReadAs(c); flag != "" {
			words = append(words, flag)
		}
		a.note("nothing was written; to make the planned writes: %s", quote.Shell(words...))
	}
}
