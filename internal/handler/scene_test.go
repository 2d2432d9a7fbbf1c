package handler_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/nodemedic/nodemedic/internal/cli/replay"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
)

const (
	node     = sample.NodeRoleARN
	pipeline = "arn:aws:iam::" + sample.AccountID + ":role/pipeline"
	security = "arn:aws:iam::" + sample.AccountID + ":role/security"
)

var prod = store.Key{Region: sample.Region, Cluster: sample.ClusterName}

// scene is a deployment in the simulated account, in which people act through the EKS API.
type scene struct {
	*replay.World
	t *testing.T

	mu sync.Mutex
	// undelivered holds CloudTrail's events that have not reached the queue.
	undelivered [][]byte
}

func newScene(t *testing.T, a *account.Account, settings ...func(*config.Settings)) *scene {
	t.Helper()
	s := config.Default()
	for _, change := range settings {
		change(&s)
	}
	sc := &scene{World: replay.New(a, s), t: t}
	sc.Sim.OnEvent(func(envelope []byte) {
		sc.mu.Lock()
		defer sc.mu.Unlock()
		sc.undelivered = append(sc.undelivered, envelope)
	})
	return sc
}

// watched is a scene whose cluster has been seen healthy, some time ago.
func watched(t *testing.T, a *account.Account, settings ...func(*config.Settings)) *scene {
	t.Helper()
	sc := newScene(t, a, settings...)
	sc.sweep()
	sc.wait(5 * time.Minute)
	return sc
}

func (sc *scene) must(err error) {
	sc.t.Helper()
	if err != nil {
		sc.t.Fatal(err)
	}
}

func (sc *scene) as(caller string) *eks.Client {
	return eks.NewFromConfig(sc.Sim.ConfigAs(caller, sample.Region))
}

func (sc *scene) deleteEntry(caller, principal string) {
	sc.t.Helper()
	_, err := sc.as(caller).DeleteAccessEntry(sc.t.Context(), &eks.DeleteAccessEntryInput{ClusterName: &prod.Cluster, PrincipalArn: &principal})
	sc.must(err)
}

func (sc *scene) createEntry(caller, principal, entryType string) {
	sc.t.Helper()
	_, err := sc.as(caller).CreateAccessEntry(sc.t.Context(), &eks.CreateAccessEntryInput{ClusterName: &prod.Cluster, PrincipalArn: &principal, Type: &entryType})
	sc.must(err)
}

func (sc *scene) associate(caller string) {
	sc.t.Helper()
	_, err := sc.as(caller).AssociateAccessPolicy(sc.t.Context(), &eks.AssociateAccessPolicyInput{
		ClusterName: &prod.Cluster, PrincipalArn: new(node), PolicyArn: new(sample.AutoNodePolicyARN),
		AccessScope: &types.AccessScope{Type: types.AccessScopeTypeCluster},
	})
	sc.must(err)
}

func (sc *scene) disassociate(caller string) {
	sc.t.Helper()
	_, err := sc.as(caller).DisassociateAccessPolicy(sc.t.Context(), &eks.DisassociateAccessPolicyInput{
		ClusterName: &prod.Cluster, PrincipalArn: new(node), PolicyArn: new(sample.AutoNodePolicyARN),
	})
	sc.must(err)
}

// take removes the undelivered events, so that a test can lose them or deliver them late.
func (sc *scene) take() [][]byte {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	taken := sc.undelivered
	sc.undelivered = nil
	return taken
}

// wait delivers the events so far, and lets time pass.
func (sc *scene) wait(d time.Duration) {
	sc.t.Helper()
	end := sc.Sim.Now().Add(d)
	sc.must(sc.Deliver(sc.t.Context(), sc.take()...))
	sc.must(sc.RunUntil(sc.t.Context(), end))
}

func (sc *scene) send(hint event.Hint) {
	sc.t.Helper()
	hint.Time = sc.Sim.Now()
	if hint.Subject == "" {
		hint.Subject, hint.Region, hint.Cluster = event.OneCluster, prod.Region, prod.Cluster
	}
	sc.must(sc.Deliver(sc.t.Context(), event.Encode(hint)))
}

func (sc *scene) sweep() {
	sc.t.Helper()
	sc.send(event.Hint{Subject: event.Everything, Name: event.Sweep})
}

// sweepFor lets time pass with a sweep every quarter of an hour.
func (sc *scene) sweepFor(d time.Duration) {
	sc.t.Helper()
	for ; d > 0; d -= 15 * time.Minute {
		sc.sweep()
		sc.wait(15 * time.Minute)
	}
}

func (sc *scene) entry(principal string) *account.AccessEntry {
	return sample.Prod(sc.Sim.Account()).AccessEntry(principal)
}

func (sc *scene) wantEntry(principal, entryType string, policy bool) {
	sc.t.Helper()
	entry := sc.entry(principal)
	if entry == nil || entry.Type != entryType || entry.HasPolicy(sample.AutoNodePolicyARN) != policy {
		sc.t.Fatalf("entry = %+v, want type %s with policy %t\nactions: %+v", entry, entryType, policy, sc.actions())
	}
}

// wantWrites compares the EKS writes that nodemedic tried, in order.
func (sc *scene) wantWrites(want ...string) {
	sc.t.Helper()
	var got []string
	for _, call := range sc.Sim.Calls().To("eks:*").Writes() {
		if call.AccessKey == fakeaws.DefaultAccessKey {
			got = append(got, call.Action)
		}
	}
	if !slices.Equal(got, want) {
		sc.t.Fatalf("writes = %v, want %v\nactions: %+v", got, want, sc.actions())
	}
}

// actions are those of the latest pass that had any.
func (sc *scene) actions() []result.Action {
	for _, step := range slices.Backward(sc.Steps) {
		if step.Cluster != nil && len(step.Cluster.Actions) > 0 {
			return step.Cluster.Actions
		}
	}
	return nil
}

func (sc *scene) wantGuard(guard string) {
	sc.t.Helper()
	actions := sc.actions()
	if len(actions) == 0 || actions[len(actions)-1].Guard != guard || actions[len(actions)-1].Reason == "" {
		sc.t.Fatalf("actions = %+v, want the guard %s with its reason", actions, guard)
	}
}

func (sc *scene) wantFound(want ...finding.Code) {
	sc.t.Helper()
	var got []finding.Code
	for _, step := range sc.Steps {
		if step.Cluster != nil {
			for _, f := range step.Cluster.Findings {
				if !slices.Contains(got, f.Code) {
					got = append(got, f.Code)
				}
			}
		}
	}
	if !slices.Equal(got, want) {
		sc.t.Fatalf("found %v, want %v", got, want)
	}
}

// wantTold compares the last word of the detail-types of the events that were published, in order.
func (sc *scene) wantTold(want ...string) {
	sc.t.Helper()
	var got []string
	for _, published := range sc.Sim.EventBridge.From(notify.Source) {
		got = append(got, published.DetailType[strings.LastIndex(published.DetailType, " ")+1:])
	}
	if !slices.Equal(got, want) {
		sc.t.Fatalf("published %v, want %v", got, want)
	}
}

func (sc *scene) journal() []state.Record {
	sc.t.Helper()
	records, err := sc.Handler.Store.History(sc.t.Context(), store.Filter{})
	sc.must(err)
	slices.Reverse(records)
	return records
}

// customAutoMode is Auto Mode without built-in pools, whose role has its entry.
func customAutoMode() *account.Account {
	a := sample.AutoMode()
	sample.Prod(a).ComputeConfig = account.ComputeConfig{Enabled: true}
	return a
}

func withKarpenter() (*account.Account, string) {
	a := sample.Managed()
	role := sample.AddNodeRole(a, "karpenter-node")
	sample.ProdSite(a).AddKarpenterInstance(role)
	return a, role.Arn
}

func declared(s *config.Settings) {
	s.NodeRoles = []config.NodeRole{{Cluster: "*", Role: "{cluster}-node", Type: "EC2"}}
}
func replacing(s *config.Settings)  { s.ReplaceEntries = true }
func respecting(s *config.Settings) { s.RespectDeletesBy = []string{security} }

const (
	create    = "CreateAccessEntry"
	associate = "AssociateAccessPolicy"
	remove    = "DeleteAccessEntry"
)
