package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// measureReplay replays a day's log as CloudTrail delivers it: one object, on one line.
func measureReplay(ctx context.Context, built *programs) (rows []row, err error) {
	cli, err := built.cli()
	if err != nil {
		return nil, err
	}
	accountFile, logFile := filepath.Join(built.dir, "account.json"), filepath.Join(built.dir, "trail.json")
	encoded, err := json.Marshal(sample.Managed())
	if err = cmp.Or(err, os.WriteFile(accountFile, encoded, 0o600)); err != nil {
		return nil, err
	}
	defer os.Remove(logFile)
	// A replay calls nothing. If it did, it would reach only this.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	replay := func(size, triggerEvery int) (peak int64, took time.Duration, err error) {
		if err := writeTrail(logFile, size, triggerEvery); err != nil {
			return 0, 0, err
		}
		command := exec.CommandContext(ctx, cli, "replay", logFile, "--account", accountFile)
		command.Env = append((&fakeaws.Server{URL: nowhere.URL}).Env(sample.Region), "HOME="+built.dir)
		began := time.Now()
		peak, err = peakOfRun(command, 0)
		return peak, time.Since(began), err
	}
	baseline, _, err := replay(1*mb, 100)
	if err != nil {
		return nil, err
	}
	for _, log := range []struct {
		what         string
		triggerEvery int
	}{{"peak, one record in 100 a trigger", 100}, {"peak, every record a trigger", 1}} {
		peak, took, err := replay(100*mb, log.triggerEvery)
		if err != nil {
			return rows, err
		}
		rows = append(rows, row{
			log.what, fmt.Sprintf("%s, in %.1f s", megabytes(peak), took.Seconds()),
			"1 MB log " + megabytes(baseline), "≤ 100 MB", peak <= 100*mb,
		})
	}
	return rows, nil
}

func writeTrail(name string, size, triggerEvery int) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	separator := `{"Records":[`
	for i, written := 0, 0; written < size; i++ {
		at := sample.Now.Add(time.Duration(float64(24*time.Hour) * ratio(written, size)))
		text := record(at, "ec2", "DescribeInstances",
			`{"instancesSet":{"items":[{"instanceId":"i-0a000000000000001"}]},"filterSet":{}}`)
		if i%triggerEvery == 0 {
			developer := sample.RoleARN(fmt.Sprint("developer-", i%47))
			text = record(at, "eks", event.DeleteAccessEntry, aboutEntry(sample.ClusterName, developer))
		}
		n, _ := out.WriteString(separator + text) // Flush reports a failure
		separator, written = ",", written+n
	}
	_, _ = out.WriteString("]}")
	return errors.Join(out.Flush(), file.Close())
}

// peakOfRun samples the high-water mark until the program ends, and so misses only its last two milliseconds.
func peakOfRun(command *exec.Cmd, status int) (peak int64, err error) {
	var complaints bytes.Buffer
	command.Stderr = &complaints
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for unseen := error(nil); ; {
		select {
		case err := <-ended:
			if command.ProcessState.ExitCode() != status {
				return 0, errors.Join(err, fmt.Errorf("%s did not exit with %d\n%.2000s", command, status, &complaints))
			}
			if peak == 0 {
				return 0, cmp.Or(unseen, errors.New("the program ended before it was measured"))
			}
			return peak, nil
		case <-time.After(2 * time.Millisecond):
			var now int64
			now, unseen = peakMemory(command.Process.Pid)
			peak = max(peak, now)
		}
	}
}
