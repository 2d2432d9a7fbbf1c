package forecast

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// trial is one way to lay the plan.
type trial struct {
	reading overlay.Reading
	without *tfplan.Resource
}

// laid is changes over the mirror's copy of the account.
type laid struct {
	trial
	changes []*tfplan.Resource

	*overlay.World
	sim     *fakeaws.Sim
	version int
}

// lay brings l up to date with the mirror.
func (r *run) lay(l *laid) *laid {
	r.mirror.Copied(func(copied *account.Account, version int) {
		if l.World == nil || l.version != version {
			l.World = overlay.Lay(copied, r.Plan, l.changes, overlay.Options{Region: r.Region, Now: r.now, Reading: l.reading, Without: l.without})
			l.sim, l.version = nil, version
		}
	})
	return l
}

// subject is one cluster under a plan.
type subject struct {
	*run
	key overlay.Key
	// today and before are empty for a cluster that the plan creates.
	today         handler.Supposed
	before, after outcome
	trials        map[trial]*outcome
	// stripped is for the snapshot's field of that name.
	stripped []string
	// differs is set if the plan causes or mends anything.
	differs bool
}

// outcome is a diagnosis of a cluster in a laid account.
type outcome struct {
	handler.Supposed
	// unknown names the values that it needed and the plan does not show.
	unknown []string
	// uses holds the IDs and names of what the cluster depends on.
	uses map[string]bool
}

// mostRounds is well above the longest chain of reads in which each needs the one before.
const mostRounds = 12

// look diagnoses the cluster until that reads nothing which the mirror lacked.
func (s *subject) look(ctx context.Context, l *laid) (outcome, error) {
	for range mostRounds {
		if err := s.copyWanted(ctx, s.lay(l)); err != nil {
			return outcome{}, err
		}
		if s.lay(l).sim == nil {
			l.sim = fakeaws.New(l.Account, fakeaws.StartAt(s.now))
		}
		viewing, view := s.mirror.View(ctx, l.World, l.sim)
		var o outcome
		given := handler.Supposition{Inside: s.inside(), Amend: func(read *snapshot.Snapshot) []string {
			view.WithdrawDenials(read)
			return s.amend(read, l.World, &o)
		}}
		if l != &s.unchanged {
			given.Stripped = s.stripped
		}
		given.Seen = s.today.Snapshot // the entries that roles hold today show them to be node roles
		var err error
		if o.Supposed, err = s.handler.Suppose(viewing, handler.Request{Region: s.key.Region, Cluster: s.key.Name}, given); err != nil {
			return o, err
		}
		if version := l.version; s.lay(l).version == version {
			o.unknown = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.unknown, view.Unknown()))))
			for _, policy := range view.Policies() {
				o.uses[policy] = true
			}
			return o, nil
		}
	}
	return outcome{}, errors.New("the account kept changing while it was read; try again")
}

// try is look for another way to lay the plan.
func (s *subject) try(ctx context.Context, t trial) (*outcome, error) {
	if s.trials[t] == nil {
		o, err := s.look(ctx, &laid{trial: t, changes: s.changes})
		if err != nil {
			return nil, err
		}
		s.trials[t] = &o
	}
	return s.trials[t], nil
}

// mostFilterValues is what EC2 takes in one call.
const mostFilterValues = 200

// copyWanted reads the subnets of new clusters, which alone tell their VPC.
func (s *subject) copyWanted(ctx context.Context, l *laid) error {
	wanted := slices.Compact(slices.Sorted(slices.Values(l.Wanted[s.key.Region])))
	for ids := range slices.Chunk(wanted, mostFilterValues) {
		input := &ec2.DescribeSubnetsInput{Filters: []types.Filter{{Name: new("subnet-id"), Values: ids}}}
		for pages := ec2.NewDescribeSubnetsPaginator(s.mirror.Clients.In(s.key.Region).EC2(), input); pages.HasMorePages(); {
			if _, err := pages.NextPage(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// strippedRoles are the node roles that meet AWS's guide today, and from which the plan only takes policies away.
func (s *subject) strippedRoles(ctx context.Context) []string {
	if s.today.Snapshot == nil {
		return nil
	}
	var keys []string
	for _, g := range s.today.Snapshot.Groups {
		key := snapshot.RoleKey(g.RoleARN)
		if grants := s.planned.Roles[key]; grants == nil || !grants.OnlyTakes() {
			continue
		}
		// If this fails, so does the look's own call, which reports it.
		out, err := s.mirror.Clients.In(s.key.Region).IAM().SimulatePrincipalPolicy(ctx, &iam.SimulatePrincipalPolicyInput{
			PolicySourceArn: &g.RoleARN, ActionNames: []string{snapshot.DescribeVpcAction},
		})
		if err == nil && len(out.EvaluationResults) == 1 && out.EvaluationResults[0].EvalDecision == "allowed" {
			keys = append(keys, key)
		}
	}
	return keys
}

// inside is what is known of the cluster's own API after the apply. Kubernetes objects are not followed, so of a plan that
// changes any, only the nodes are.
func (s *subject) inside() *snapshot.Snapshot {
	planned, known := cmp.Or(s.planned.Clusters[s.key], &overlay.Cluster{}), &snapshot.Snapshot{}
	if today := s.today.Snapshot; today != nil {
		known.Kube, known.Read = today.Kube, slices.Clone(today.Read)
	} else {
		known.Read = []snapshot.Part{snapshot.AwsAuthPart} // a new cluster's maps nobody
	}
	if planned.RewritesAwsAuth {
		known.Kube.AwsAuth, known.Read = snapshot.AwsAuth{}, slices.DeleteFunc(known.Read, func(p snapshot.Part) bool { return p == snapshot.AwsAuthPart })
	}
	if s.planned.ChangesInside {
		known.Kube, known.Read = snapshot.Kube{Nodes: known.Kube.Nodes}, slices.DeleteFunc(known.Read, func(p snapshot.Part) bool { return p != snapshot.KubeNodesPart })
	}
	return known
}

func usesOf(read *snapshot.Snapshot) map[string]bool {
	ids := []string{read.Name, read.Cluster.VpcID, read.Network.VPC.DHCPOptionsID, read.Network.InternetGateway, snapshot.RoleKey(read.Cluster.RoleARN)}
	ids = slices.AppendSeq(ids, maps.Keys(read.Dependencies().Digests))
	ids = slices.AppendSeq(ids, maps.Keys(read.Profiles))
	ids = slices.AppendSeq(ids, maps.Keys(read.IAM.Simulations))
	for role := range read.Roles {
		ids = append(ids, snapshot.RoleKey(role))
	}
	for _, g := range read.Groups {
		ids = append(ids, g.ScalingGroups...)
		if g.Template != nil {
			ids = append(ids, g.Template.ID)
		}
	}
	uses := map[string]bool{}
	for _, id := range ids {
		uses[id] = id != ""
	}
	return uses
}

func (s *subject) isUsed(id string) bool { return s.after.uses[id] || s.before.uses[id] }

func (s *subject) dependsOnPlan() bool {
	for _, ids := range s.planned.Touches {
		if slices.ContainsFunc(ids, s.isUsed) {
			return true
		}
	}
	return len(s.after.unknown) > 0
}
