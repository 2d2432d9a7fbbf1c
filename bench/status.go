package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/nodemedic/nodemedic/internal/cli/status"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func measureStatus(ctx context.Context, built *programs) ([]row, error) {
	const clusters, runs = 100, 9
	cli, err := built.cli()
	if err != nil {
		return nil, err
	}
	w, err := knownWorld(ctx, fleet(clusters), betweenSweeps)
	if err != nil {
		return nil, err
	}
	w.Sim.Edit(func(a *account.Account) { // what the CLI finds of a deployment
		sample.AddRole(a, config.RoleName, "lambda.amazonaws.com").Tags = sample.Tags(config.RegionTag, w.Region)
		a.Region(w.Region).Functions = []*account.Function{{
			FunctionName: config.FunctionName, Environment: account.Environment{Variables: w.Env},
		}}
	})
	c, err := startCloud(w, built.dir)
	if err != nil {
		return nil, err
	}
	defer c.server.Close()

	var times []time.Duration
	for range runs {
		c.Sim.ResetCalls()
		command := exec.CommandContext(ctx, cli, "status", "-o", "json")
		command.Env = c.awsEnv()
		began := time.Now()
		printed, err := command.Output()
		times = append(times, time.Since(began))
		var document struct{ Clusters []status.Cluster }
		err = errors.Join(err, json.Unmarshal(printed, &document))
		uncounted := slices.ContainsFunc(document.Clusters, func(c status.Cluster) bool { return c.Nodes.At.IsZero() })
		if err != nil || len(document.Clusters) != clusters || uncounted {
			return nil, errors.Join(fmt.Errorf("status did not list every cluster with its nodes: %.2000s", printed), err)
		}
	}
	detail(tally(c.Sim.Calls()))
	took := median(times)
	return []row{
		{"time, the median of 9", millis(took), fmt.Sprint(len(c.Sim.Calls()), " calls"), "< 1 s", took < time.Second},
		{what: "the slowest", value: millis(slices.Max(times))},
	}, nil
}
