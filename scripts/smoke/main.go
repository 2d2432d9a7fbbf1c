package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/quote"
)

// runTag is on all that a run makes, with the run's name as its value. Nothing without it is deleted.
const runTag = "nodemedic:smoke"

// validName leaves room for "-cluster" in a role's name, and keeps wildcards out of EC2's filters.
var validName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]{0,55}$`)

const offer = `
This builds %s: an EKS Auto Mode cluster, two IAM roles, and a VPC with two subnets and an
internet gateway. It deletes the node role's access entry, waits for nodemedic to put it back, and removes
what it built. Expect about half an hour, and notifications from nodemedic.

Cost: about $0.05. The cluster's list price is $0.10 an hour until it is deleted. It runs no pods, so it starts
no nodes, and the rest is free. EKS may add its service-linked role to the account, which stays.

Use a sandbox account. `

// smoke is one run.
type smoke struct {
	*awsapi.Region
	name, account, caller, partition string
	// Reads may not show what is new, so the clean-up also has the VPC's ID, and waits for a cluster that was
	// created and has not been seen.
	vpc       string
	clusterBy time.Time
}

func main() {
	prefix := flag.String("prefix", "nodemedic-smoke-", "start the cluster's name with this, to fit the clusters setting")
	wait := flag.Duration("wait", 20*time.Minute, "wait this long for the repair")
	clean := flag.String("clean", "", "only remove what the run of this `name` left")
	flag.Parse()
	name := *prefix + strings.ToLower(rand.Text()[:8])
	if *clean != "" {
		name = *clean
	}
	var err error
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is no flag; see -help", flag.Arg(0))
	case !validName.MatchString(name):
		err = fmt.Errorf("the name %q must be at most 56 letters, digits, hyphens and underscores, and start with a letter or digit", name)
	case *wait <= 0:
		err = errors.New("-wait must be above zero")
	default:
		err = run(name, *clean != "", *wait)
	}
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(os.Stderr, "smoke:", quote.Line(strings.TrimSuffix(line, "\n")))
		}
		os.Exit(1)
	}
}

func run(name string, onlyClean bool, wait time.Duration) error {
	ctx := context.Background()
	s, err := connect(ctx, name)
	if err != nil {
		return err
	}
	if onlyClean {
		fmt.Printf("\nThis deletes the cluster, roles and network that are tagged %s=%s.\n", runTag, name)
		if err := s.confirm(); err != nil {
			return err
		}
		return s.cleanUp(ctx)
	}
	if err := s.checkDeployment(ctx); err != nil {
		return err
	}
	fmt.Printf(offer, name)
	if err := s.confirm(); err != nil {
		return err
	}
	say("if this process is killed, clean up with: %s", s.cleanCommand())

	working, cleaning := interruptions()
	failure := s.try(working, wait)
	if failure != nil && working.Err() != nil {
		failure = errors.New("interrupted")
	}
	if err := errors.Join(failure, s.cleanUp(cleaning)); err != nil {
		return err
	}
	say("passed")
	return nil
}

func connect(ctx context.Context, name string) (*smoke, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRetryer(awsapi.Retryer),
		awsconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(30*time.Second)))
	if err != nil {
		return nil, err
	}
	if cfg.Region == "" {
		return nil, errors.New("no region is set: set AWS_REGION, or give your profile one")
	}
	s := &smoke{Region: awsapi.New(cfg).Home(), name: name}
	me, err := s.STS().GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, plain(err)
	}
	s.account, s.caller = aws.ToString(me.Account), aws.ToString(me.Arn)
	s.partition = arn.Parse(s.caller).Partition
	say("account  %s", s.account)
	say("region   %s", cfg.Region)
	say("caller   %s", s.caller)
	if cfg.BaseEndpoint != nil {
		say("endpoint %s", *cfg.BaseEndpoint)
	}
	return s, nil
}

// confirm asks for the account's ID, which a habitual "yes" does not give.
func (s *smoke) confirm() error {
	fmt.Print("Type the account's ID to go on: ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no input is a refusal
	fmt.Println()
	if answer = strings.TrimSpace(answer); answer == "" || answer != s.account {
		return errors.New("that is not the account's ID, so nothing was changed")
	}
	return nil
}

// interruptions ends the work at the first signal, and the clean-up at a further Ctrl-C.
func interruptions() (working, cleaning context.Context) {
	cleaning, abandon := context.WithCancel(context.Background())
	working, stop := context.WithCancel(cleaning)
	// A Ctrl-C also ends a `| tee` that reads our output.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		stop()
		say("stopping; another Ctrl-C abandons the clean-up, and a cluster that stays is billed")
		for <-signals != os.Interrupt {
		}
		abandon()
	}()
	return working, cleaning
}

func (s *smoke) try(ctx context.Context, wait time.Duration) error {
	nodeRole, err := s.build(ctx)
	if err == nil {
		err = s.breakAndWait(ctx, nodeRole, wait)
	}
	return plain(err)
}

func say(format string, args ...any) { fmt.Println(quote.Line(fmt.Sprintf(format, args...))) }

// plain names a failed call and its cause, without the SDK's wrapping.
func plain(err error) error {
	if action := awsapi.Action(err); action != "" {
		return errors.New(action + ": " + awsapi.Reason(err))
	}
	return err
}

var errTimeout = errors.New("gave up waiting")

// poll tries until done or an error, at first quickly.
func poll(ctx context.Context, what string, limit time.Duration, try func() (done bool, err error)) error {
	end := time.Now().Add(limit)
	for pause := 200 * time.Millisecond; ; pause = min(pause*3/2, 10*time.Second) {
		if done, err := try(); done || err != nil {
			return err
		}
		if time.Now().After(end) {
			return fmt.Errorf("%w for %s after %s", errTimeout, what, limit)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// retry repeats a call for as long as its error is a passing one, and returns the last error.
func retry(ctx context.Context, limit time.Duration, passing func(error) bool, call func() error) error {
	var last error
	_ = poll(ctx, "", limit, func() (bool, error) { // however it ends, the call's own error says more
		last = call()
		return last == nil || !passing(last), nil
	})
	return last
}
