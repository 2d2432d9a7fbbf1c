// Package forecast says what a Terraform plan will do to the nodes of each cluster that it bears on.
//
// It has no checks of its own. It diagnoses a cluster three times: as it is today; as the simulated account serves it
// with no change; and as that serves it with the plan laid over it. What the third has beyond the second is the plan's
// doing, so a flaw in the copy cannot be blamed on the plan.
package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/clock"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/forecast/mirror"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// Planned is the status of a cluster that the plan creates.
const Planned snapshot.Status = "PLANNED"

// Request is a plan, and where to check it.
type Request struct {
	Plan *tfplan.Plan
	// Region is that of the resources that show none.
	Region     string
	TryCluster bool
	// File is set if the account is an account file.
	File *account.Account
	// Watched is set if a function is deployed, or may be.
	Watched bool
	// Clusters lists the clusters of some regions or, given none, of all.
	Clusters func(ctx context.Context, regions []string) ([]store.Key, error)
}

// Forecast is the outcome. Its text holds no value that the plan marks as sensitive.
type Forecast struct {
	// Clusters are those that the plan bears on.
	Clusters []result.Cluster
	Failures []Failure
	// Elsewhere counts the changes that were left out because they are for another account.
	Elsewhere int
}

// Failure is a cluster that could not be checked.
type Failure struct {
	overlay.Key
	Err error
}

// OtherAccountError is a plan that is for none of the account's resources.
type OtherAccountError struct{ Accounts []string }

func (e *OtherAccountError) Error() string {
	return "the plan is for account " + strings.Join(e.Accounts, " and ")
}

// run is one check of one plan.
type run struct {
	Request
	handler handler.Handler
	mirror  *mirror.Mirror
	changes []*tfplan.Resource
	now     time.Time
	// unchanged and planned are laid again whenever the mirror has grown.
	unchanged, planned laid
}

// stopped keeps the time of each look the same, and with it the reads that ask for a span of time.
type stopped struct {
	clock.Clock
	at time.Time
}

func (s stopped) Now() time.Time { return s.at }

// Check only reads. The handler must know its account.
func Check(ctx context.Context, h *handler.Handler, request Request) (Forecast, error) {
	ctx = awsapi.ReadOnly(ctx)
	r := &run{Request: request, handler: *h, now: h.Clock.Now(), mirror: mirror.New(h.Clients, arn.PartitionOf(request.Region), h.Account)}
	r.handler.Clients, r.handler.Clock = r.mirror.Clients, stopped{h.Clock, r.now}
	if request.File != nil {
		r.mirror.ReadsFile(request.File)
	}
	elsewhere, err := r.chooseChanges()
	if err != nil {
		return Forecast{}, err
	}
	r.planned.changes = r.changes
	keys, err := r.clustersToRead(ctx)
	if err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Elsewhere: elsewhere}
	today, errs := r.readToday(ctx, keys)
	words := r.wording(keys)
	for i, key := range keys {
		var cluster *result.Cluster
		if errs[i] == nil {
			cluster, errs[i] = r.foresee(ctx, key, today[i])
		}
		if errs[i] != nil {
			forecast.Failures = append(forecast.Failures, Failure{overlay.Key{Region: key.Region, Name: words.text(key.Name)}, words.error(errs[i])})
		} else if cluster != nil {
			forecast.Clusters = append(forecast.Clusters, words.cluster(*cluster))
		}
	}
	return forecast, ctx.Err()
}

// chooseChanges keeps those that can bear on a cluster of this account.
func (r *run) chooseChanges() (elsewhere int, err error) {
	others, ours := map[string]bool{}, slices.Contains(r.Plan.Callers, r.handler.Account)
	for _, change := range r.Plan.Changes {
		switch {
		case !overlay.Follows(change):
		case change.Account != "" && change.Account != r.handler.Account:
			others[change.Account] = true
			elsewhere++
		default:
			ours = ours || change.Account != ""
			r.changes = append(r.changes, change)
		}
	}
	switch {
	case !ours && len(r.Plan.Callers) > 0:
		return 0, &OtherAccountError{r.Plan.Callers}
	case !ours && elsewhere > 0:
		return 0, &OtherAccountError{slices.Sorted(maps.Keys(others))}
	}
	return elsewhere, nil
}

var ec2ID = regexp.MustCompile(`^[a-z]+-[0-9a-f]+$`)

// clustersToRead are those that the plan names and, if it changes what exists, all that could depend on that.
func (r *run) clustersToRead(ctx context.Context) ([]overlay.Key, error) {
	w := r.lay(&r.planned).World
	regions, everywhere := maps.Clone(w.WholeRegions), false
	for _, grants := range w.Roles {
		everywhere = everywhere || !grants.New
	}
	for _, change := range r.changes {
		ids := slices.Concat(w.Touches[change], w.Near[change])
		addsToExisting := slices.ContainsFunc(ids, func(id string) bool { return ec2ID.MatchString(id) && !overlay.IsStandIn(id) })
		switch {
		case change.Provider != "aws", strings.HasPrefix(change.Type, "aws_eks_"):
		case strings.HasPrefix(change.Type, "aws_iam_"):
			everywhere = everywhere || !change.Actions.Create()
		case !change.Actions.Create(), addsToExisting, overlay.IsUnfollowed(change):
			regions[cmp.Or(change.Region, r.Region)] = true
		}
	}
	keys := slices.Collect(maps.Keys(w.Clusters))
	if everywhere {
		clear(regions)
	}
	if everywhere || len(regions) > 0 {
		listed, err := r.Clusters(ctx, slices.Sorted(maps.Keys(regions)))
		if err != nil {
			return nil, err
		}
		for _, key := range listed {
			keys = append(keys, overlay.Key{Region: key.Region, Name: key.Cluster})
		}
	}
	slices.SortFunc(keys, func(a, b overlay.Key) int {
		return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(keys), nil
}

// clustersAtOnce keeps the reads within AWS's rate limits.
const clustersAtOnce = 8

// readToday leaves out the clusters that the plan creates or destroys.
func (r *run) readToday(ctx context.Context, keys []overlay.Key) ([]handler.Supposed, []error) {
	today, errs := make([]handler.Supposed, len(keys)), make([]error, len(keys))
	var reads errgroup.Group
	reads.SetLimit(clustersAtOnce)
	for i, key := range keys {
		if planned := r.planned.Clusters[key]; planned != nil && (planned.New || planned.Destroyed) {
			continue
		}
		reads.Go(func() error {
			request := handler.Request{Region: key.Region, Cluster: key.Name, TryCluster: r.TryCluster}
			today[i], errs[i] = r.handler.Suppose(ctx, request, handler.Supposition{})
			return nil
		})
	}
	_ = reads.Wait() // errs has the failures
	return today, errs
}

// foresee is nil for a cluster that the plan does not bear on.
func (r *run) foresee(ctx context.Context, key overlay.Key, today handler.Supposed) (*result.Cluster, error) {
	named := r.planned.Clusters[key]
	planned := cmp.Or(named, &overlay.Cluster{})
	s := &subject{run: r, key: key, today: today, trials: map[trial]*outcome{}}
	switch {
	case planned.Destroyed:
		return &result.Cluster{Name: key.Name, Region: key.Region, Note: "the plan destroys the cluster"}, nil
	case planned.New:
	case today.Snapshot.Cluster.Exists():
	case planned.Needed != nil:
		return nil, fmt.Errorf("%s needs this cluster, and account %s has none of that name there; is the plan for another account?",
			planned.Needed.Address, r.handler.Account)
	default:
		return nil, nil //nolint:nilnil // it is gone already
	}
	s.stripped = s.strippedRoles(ctx)
	var err error
	if s.after, err = s.look(ctx, &r.planned); err != nil {
		return nil, err
	}
	if !planned.New {
		if s.before, err = s.look(ctx, &r.unchanged); err != nil {
			return nil, err
		}
	}
	cluster, err := s.compare(ctx)
	if err != nil || named == nil && !s.dependsOnPlan() && !s.differs {
		return nil, err
	}
	return cluster, nil
}
