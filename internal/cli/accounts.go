package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/clock"
)

// accountsAtOnce bounds this machine's connections and memory. AWS's rate limits are each account's own.
const accountsAtOnce = 8

// login is one profile of --profiles.
type login struct {
	// app is the command as if it had been given that --profile. Its console holds its notes back.
	*app
	cfg     aws.Config
	account string
	err     error
}

// accountResult is what a command gets of one account.
type accountResult interface {
	// unread is true if the profile was refused everything, so that another of the same account may do better.
	unread() bool
}

// accountWork is a command's work in one account. The app has that account's profile.
type accountWork[T accountResult] func(context.Context, *app, *session) (T, error)

// inAccounts does the work once in each account of the profiles, in their order. A profile that fails costs only its
// own account, and nothing if another profile reads that account.
func inAccounts[T accountResult](
	cmd *cobra.Command, a *app, profiles profilesFlag, need need, work accountWork[T],
) (results []T, failures []render.Failure, err error) {
	if a.profile != "" {
		return nil, nil, usageError(cmd, errors.New("give --profile or --profiles, not both"))
	}
	file, err := readSettings(a.configFile)
	if err != nil {
		return nil, nil, err
	}
	names, err := profiles.expand()
	if err != nil {
		return nil, nil, err
	}
	ctx := cmd.Context()
	accounts := byAccount(a.signInAll(ctx, names))

	used, outcomes := make([]*login, len(accounts)), make([]T, len(accounts))
	a.inParallel(len(accounts), "finished %d of %d accounts", func(i int) {
		for _, l := range accounts[i] {
			outcome := attempt(ctx, l, file, need, work)
			if used[i] == nil || l.err == nil {
				used[i], outcomes[i] = l, outcome
			}
			if l.err == nil && !outcome.unread() {
				return
			}
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	a.sayHeldNotes(used)
	for i, l := range used {
		if len(accounts[i]) > 1 {
			a.note("%s are one account, %s, which was read as %s", render.List(profileNames(accounts[i]), "and"), l.account, l.profile)
		}
		if l.err == nil {
			results = append(results, outcomes[i])
		} else {
			failures = append(failures, l.failures()...)
		}
	}
	return results, failures, nil
}

// attempt leaves its error in the login.
func attempt[T accountResult](ctx context.Context, l *login, file settingsFile, need need, work accountWork[T]) (outcome T) {
	if l.err != nil {
		return outcome
	}
	var s *session
	if s, l.err = l.connectWith(ctx, l.cfg, file, need); l.err == nil {
		s.Account = l.account
		outcome, l.err = work(ctx, l.app, s)
	}
	return outcome
}

// inParallel runs numbered jobs under a line of progress, whose format takes how many are done and of how many.
func (a *app) inParallel(count int, format string, job func(i int)) {
	var jobs errgroup.Group
	var done atomic.Int32
	jobs.SetLimit(accountsAtOnce)
	a.progress(format, 0, count)
	for i := range count {
		jobs.Go(func() error {
			job(i)
			a.progress(format, done.Add(1), count)
			return nil
		})
	}
	_ = jobs.Wait() // no job fails
}

// signInAll learns each profile's account.
func (a *app) signInAll(ctx context.Context, names []string) []*login {
	logins := make([]*login, len(names))
	var mu sync.Mutex
	renewals := map[string]*sync.Once{}
	a.inParallel(len(names), "tried %d of %d profiles", func(i int) {
		l := &login{app: new(*a)}
		l.profile, l.console, logins[i] = names[i], &console{holds: true}, l
		if l.cfg, l.err = l.loadAWSConfig(ctx); l.err != nil {
			return
		}
		// Profiles of one SSO session share a token, which one of them is left to renew.
		if name := sourceProfile(l.cfg).SSOSessionName; name != "" {
			mu.Lock()
			if renewals[name] == nil {
				renewals[name] = new(sync.Once)
			}
			renewal := renewals[name]
			mu.Unlock()
			renewal.Do(func() { _, _ = l.cfg.Credentials.Retrieve(ctx) }) // the next line meets a failure again
		}
		if l.err = l.checkCredentials(ctx, l.cfg); l.err != nil {
			return
		}
		s := newSession(l.cfg, clock.Wall{})
		l.err = s.identify(ctx)
		l.account = s.Account
	})
	return logins
}

// byAccount puts the profiles of one account together. One whose account is not known stands alone.
func byAccount(logins []*login) (accounts [][]*login) {
	for _, l := range logins {
		i := slices.IndexFunc(accounts, func(others []*login) bool { return l.account != "" && others[0].account == l.account })
		if i < 0 {
			i, accounts = len(accounts), append(accounts, nil)
		}
		accounts[i] = append(accounts[i], l)
	}
	return accounts
}

func profileNames(logins []*login) (names []string) {
	for _, l := range logins {
		names = append(names, l.profile)
	}
	return names
}

func (l *login) failures() []render.Failure {
	err := l.err
	if isExpired(err) {
		err = fmt.Errorf("the AWS credentials have expired; %s", howToSignIn(l.cfg))
	}
	return l.own(l.account, failuresOf("", "", err))
}

// own marks failures as those of an account and of the profile that met them.
func (a *app) own(account string, failures []render.Failure) []render.Failure {
	for i := range failures {
		failures[i].Account, failures[i].Profile = account, a.profile
	}
	return failures
}

// sayHeldNotes says each note once, after the profiles that it is about.
func (a *app) sayHeldNotes(logins []*login) {
	var notes []string
	about := map[string][]string{}
	for _, l := range logins {
		for _, note := range l.held {
			if about[note] == nil {
				notes = append(notes, note)
			}
			about[note] = append(about[note], l.profile)
		}
	}
	for _, note := range notes {
		a.note("%s: %s", strings.Join(about[note], ", "), note)
	}
}
