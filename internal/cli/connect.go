package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/deployment"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/version"
)

// session is the handler, set up for one account: the caller's, or one in a file.
type session struct {
	*handler.Handler
	region string
	// deployed is nil where no deployment is in use.
	deployed *deployment.Deployment
	// journalled says that writes go into the deployment's journal, and so can be undone.
	journalled bool
	// accountFile is empty for the caller's account, and held is then nil.
	accountFile string
	held        *account.Account
	// readFlag is --read-cluster as it was given, or "".
	readFlag string
}

// need is what a command asks of the deployment.
type need int

const (
	// toRead goes on without a deployment that cannot be read.
	toRead need = iota
	// toWrite stops at one, since its guards may forbid the write.
	toWrite
	// toWriteAnyway is toWrite with --without-deployment.
	toWriteAnyway
	// toOperate has nothing to do without one.
	toOperate
	// toPause is toOperate for the one command that must work whatever the settings are.
	toPause
)

const withoutDeploymentUsage = "if a deployment cannot be read, write without its settings, pauses and journal"

func writing(withoutDeployment bool) need {
	if withoutDeployment {
		return toWriteAnyway
	}
	return toWrite
}

func newSession(cfg aws.Config, clk clock.Clock) *session {
	return &session{region: cfg.Region, Handler: &handler.Handler{
		Clients: awsapi.New(cfg), Store: store.NewMemory(clk), Clock: clk, Settings: config.Default(),
		Log: slog.New(slog.DiscardHandler), Version: version.String(),
	}}
}

// connect opens the caller's account, with the deployment's settings and table if there is one.
func (a *app) connect(ctx context.Context, need need) (*session, error) {
	file, err := readSettings(a.configFile)
	if err != nil {
		return nil, err
	}
	cfg, err := a.awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	return a.connectWith(ctx, cfg, file, need)
}

func (a *app) connectWith(ctx context.Context, cfg aws.Config, file settingsFile, need need) (s *session, err error) {
	s = newSession(cfg, clock.Wall{})
	a.progress("looking for a deployment")
	s.deployed, err = deployment.Find(ctx, s.Clients)
	if need == toPause && errors.Is(err, deployment.ErrSettings) {
		s.deployed.Settings, err = config.Default(), nil
	}
	switch {
	case err != nil:
		s.deployed = nil
		if err = a.doWithout(ctx, need, "settings, records and pauses", err); err != nil {
			return nil, err
		}
	case s.deployed != nil:
		if err := a.adopt(ctx, s, need); err != nil {
			return nil, err
		}
	case need >= toOperate:
		return nil, errors.New("nodemedic is not deployed in this account, and this command works on a deployment")
	default:
		a.note("no deployment in this account: using %s, with no record of earlier access entries and no journal", cmp.Or(file.name, "the default settings"))
	}
	if s.Settings, err = file.over(s.Settings); err != nil {
		return nil, err
	}
	if s.deployed != nil {
		for _, change := range overrides(s.deployed.Settings, s.Settings) {
			a.note("%s overrides the deployed %s", file.name, change)
		}
	}
	return s, nil
}

func (a *app) adopt(ctx context.Context, s *session, need need) error {
	table := s.deployed.Store(s.Clients, s.Clock)
	s.Account, s.Settings = s.deployed.Account, s.deployed.Settings
	switch need {
	case toRead:
		var once sync.Once
		s.Store = optionalTable{table, func(err error) {
			once.Do(func() { _ = a.doWithout(ctx, toRead, "records and pauses", err) })
		}}
		return nil
	case toWrite, toWriteAnyway:
		if _, err := table.Pauses(ctx); err != nil {
			return a.doWithout(ctx, need, "records and pauses", err)
		}
	}
	s.Store, s.journalled = table, true
	return nil
}

// doWithout decides whether a command may go on when part of a deployment cannot be read.
func (a *app) doWithout(ctx context.Context, need need, lost string, cause error) error {
	switch {
	case need >= toOperate || credentialTrouble(cause) != "" || ctx.Err() != nil:
		return cause
	case need == toWrite:
		return fmt.Errorf("%s; a deployment's %s may forbid a write, so nothing was written (--without-deployment goes on without them)", plainly(cause), lost)
	}
	a.note("%s; going on without a deployment's %s, which might forbid a write", plainly(cause), lost)
	return nil
}

// optionalTable lets a command that only reads go on when the table cannot be read.
type optionalTable struct {
	store.Store
	unread func(error)
}

func (t optionalTable) Peek(ctx context.Context, key store.Key) (*state.Cluster, error) {
	remembered, err := t.Store.Peek(ctx, key)
	if err != nil {
		t.unread(err)
		return store.NewMemory(clock.Wall{}).Peek(ctx, key)
	}
	return remembered, nil
}

func (t optionalTable) Pauses(ctx context.Context) ([]state.Pause, error) {
	pauses, err := t.Store.Pauses(ctx)
	if err != nil {
		t.unread(err)
	}
	return pauses, err
}

// awsConfig follows the SDK's usual chain, and fails early for want of a region or credentials.
func (a *app) awsConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := a.loadAWSConfig(ctx)
	if err != nil {
		return cfg, err
	}
	return cfg, a.checkCredentials(ctx, cfg)
}

func (a *app) loadAWSConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithSharedConfigProfile(a.profile), awsconfig.WithRegion(a.region), awsconfig.WithRetryer(awsapi.Retryer),
		awsconfig.WithHTTPClient(awsapi.HTTPClient()), awsconfig.WithLogger(logging.Nop{}))
	if missing, ok := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); ok {
		return cfg, fmt.Errorf("the AWS configuration has no profile %q", missing.Profile)
	}
	switch {
	case err != nil:
		return cfg, fmt.Errorf("the AWS configuration cannot be used: %w", err)
	case cfg.Region == "":
		return cfg, errors.New("no AWS region is set; pass --region, or set AWS_REGION or the profile's region")
	case !regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`).MatchString(cfg.Region):
		return cfg, fmt.Errorf("%.80q is not the name of a region, such as eu-west-1", cfg.Region)
	}
	return cfg, nil
}

func (a *app) checkCredentials(ctx context.Context, cfg aws.Config) error {
	a.progress("looking for AWS credentials")
	_, cause := cfg.Credentials.Retrieve(ctx)
	if cause == nil {
		return nil
	}
	profile := cmp.Or(a.profile, os.Getenv("AWS_PROFILE"), "default")
	switch text := cause.Error(); {
	case strings.Contains(text, "IMDS") && a.profile != "":
		return fmt.Errorf("no AWS credentials were found for the profile %q", profile)
	case strings.Contains(text, "IMDS"): // the end of the SDK's chain, which has no error type
		return errors.New("no AWS credentials were found; pass --profile or set AWS_PROFILE, or try nodemedic demo, which needs none")
	case strings.Contains(text, "SSO"):
		return fmt.Errorf("the SSO session of the profile %q has expired or never began; %s", profile, howToSignIn(cfg))
	case sourceProfile(cfg).LoginSession != "":
		return fmt.Errorf("the AWS credentials of the profile %q could not be loaded: %w; %s", profile, cause, howToSignIn(cfg))
	}
	return fmt.Errorf("the AWS credentials of the profile %q could not be loaded: %w", profile, cause)
}

// identify asks who the caller is, for the journal and to tell this account's events from others.
func (s *session) identify(ctx context.Context) error {
	caller, err := s.Clients.Home().STS().GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return err
	}
	s.Account, s.Actor = aws.ToString(caller.Account), aws.ToString(caller.Arn)
	return nil
}

// connectAs is connect for a command that needs the caller's identity.
func (a *app) connectAs(ctx context.Context, need need) (*session, error) {
	s, err := a.connect(ctx, need)
	if err != nil {
		return nil, err
	}
	return s, s.identify(ctx)
}
