package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/nodemedic/nodemedic/internal/cli/nodelog"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/snapshot/bootlog"
)

// readNodeLog reads the file of --node-log.
func (a *app) readNodeLog(ctx context.Context, name string) (*snapshot.NodeLog, error) {
	in, err := a.openNodeLog(ctx, name)
	if err != nil {
		return nil, inFile(name, err)
	}
	defer in.Close()
	defer context.AfterFunc(ctx, func() { in.Close() })() // Ctrl-C ends the read
	if name == "-" {
		name = "standard input"
	} else {
		a.progress("reading %s", name) // and not over what a person pastes
	}
	log, err := nodelog.Read(in)
	if err != nil {
		return nil, inFile(name, err)
	}
	log.File = name
	return &log, nil
}

// assignLog lets the instance that the person named, if any, overrule the one that the log names.
func (a *app) assignLog(log *snapshot.NodeLog, instance string) {
	if instance != "" && log.Instance != "" && log.Instance != instance {
		a.note("%s names the instance %s, and is taken for a log of %s", log.File, log.Instance, instance)
	}
	log.Instance = cmp.Or(instance, log.Instance)
}

func (a *app) openNodeLog(ctx context.Context, name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(a.input(ctx)), nil
	}
	switch info, err := os.Stat(name); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("is a folder; give the bundle itself, or one log such as kubelet/kubelet.log")
	case info.Size() > nodelog.MaxFile:
		return nil, nodelog.ErrTooLarge
	}
	return os.Open(name)
}

// diagnoseNodeLog judges a log with no cluster, and so with no credentials.
func (a *app) diagnoseNodeLog(log snapshot.NodeLog) error {
	if log.Reached == bootlog.Silent {
		return inFile(log.File, errors.New("nothing in it was recognised as a node's journal, console or log bundle"))
	}
	findings := diagnose.NodeLog(log)
	results := []result.Cluster{{NodeLog: result.NodeLogOf(log, ""), Findings: findings, Remaining: findings}}
	err := a.printer().Clusters(render.Document{Clusters: results})
	a.conclude(results, nil)
	return err
}
