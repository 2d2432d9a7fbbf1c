package mirror

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
)

// UnknownReason is in the reason of each read that fails only because the plan does not show enough.
const UnknownReason = "it is unknown until the apply"

// View is one look at the account as a plan leaves it.
type View struct {
	mirror *Mirror
	world  *overlay.World
	sim    *fakeaws.Sim

	mu       sync.Mutex
	unknown  map[string]bool
	policies map[string]bool
	// unseen names, by role, the policies that the simulator could not be given.
	unseen map[string][]string
}

type (
	viewKey      struct{}
	simulatedKey struct{}
)

// View returns a context in which the mirror's clients read the world. The simulated account must serve the world's.
func (m *Mirror) View(ctx context.Context, world *overlay.World, sim *fakeaws.Sim) (context.Context, *View) {
	v := &View{mirror: m, world: world, sim: sim, unknown: map[string]bool{}, policies: map[string]bool{}, unseen: map[string][]string{}}
	return context.WithValue(ctx, viewKey{}, v), v
}

// Unknown names the values that the look needed, and that the plan does not show.
func (v *View) Unknown() []string { return v.keys(v.unknown) }

// Policies are the ARNs of the policies that the plan writes, and that the look's roles hold.
func (v *View) Policies() []string { return v.keys(v.policies) }

func (v *View) keys(set map[string]bool) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(set))
}

func (v *View) note(set map[string]bool, items ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, item := range items {
		set[item] = true
	}
}

func (v *View) refuse(unknown []string) error {
	v.note(v.unknown, unknown...)
	return &smithy.GenericAPIError{Code: "UnknownValue", Message: UnknownReason}
}

func (v *View) answer(ctx context.Context, c call) (middleware.InitializeOutput, error) {
	spelled := c.spelled()
	if unknown := v.unknownFor(c.name, spelled); len(unknown) > 0 {
		return middleware.InitializeOutput{}, v.refuse(unknown)
	}
	switch in := c.in.Parameters.(type) {
	case *iam.SimulatePrincipalPolicyInput:
		return v.simulate(ctx, c, *in)
	case *ec2.DescribeInstancesInput:
		return v.survivors(ctx, c)
	}
	changeable := recorders[c.name] != nil
	// A later page's token is the simulated account's own.
	if overlay.IsStandIn(spelled) || v.namesNewCluster(c.region, spelled) || changeable && tokenOf(c.in.Parameters) != "" {
		return v.simulated(ctx, c)
	}
	if !changeable {
		if out, err := v.mirror.real(ctx, c); !awsapi.IsAbsent(err) {
			return out, err
		}
		return v.simulated(ctx, c)
	}
	// EKS refuses calls about entries until the authentication mode has changed.
	if err := v.mirror.copyPages(ctx, c); err != nil && !awsapi.IsAbsent(err) && awsapi.Code(err) != "InvalidRequestException" {
		return middleware.InitializeOutput{}, err
	}
	return v.simulated(ctx, c)
}

func (v *View) unknownFor(name, spelled string) []string {
	unknown := append(v.world.UnknownIn(spelled), v.notInFile(name, spelled)...)
	for _, doubt := range v.world.Doubts {
		if slices.Contains(doubt.Calls, name) && (doubt.Scope == "" || strings.Contains(spelled, `"`+doubt.Scope+`"`)) {
			unknown = append(unknown, doubt.What)
		}
	}
	return unknown
}

func (v *View) namesNewCluster(region, spelled string) bool {
	for key, cluster := range v.world.Clusters {
		forms := []string{`"ClusterName":"` + key.Name + `"`, `{"Name":"` + key.Name + `"}`, `"/aws/eks/` + key.Name + `/cluster"`}
		if cluster.New && key.Region == region && slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(spelled, form) }) {
			return true
		}
	}
	return false
}

func (v *View) simulated(ctx context.Context, c call) (middleware.InitializeOutput, error) {
	out, _, err := c.next.HandleInitialize(context.WithValue(ctx, simulatedKey{}, v.sim), c.in)
	return out, err
}

// divert stands just before the network, and hands a request for the simulated account to that instead.
func divert(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
	sim, _ := ctx.Value(simulatedKey{}).(*fakeaws.Sim)
	if sim == nil {
		return next.HandleDeserialize(ctx, in)
	}
	response, metadata, err := smithyhttp.NewClientHandlerWithOptions(sim).Handle(ctx, in.Request)
	return middleware.DeserializeOutput{RawResponse: response}, metadata, err
}

// survivors are the real instances but for those that the apply ends. A plan changes no other, and there may be thousands.
func (v *View) survivors(ctx context.Context, c call) (middleware.InitializeOutput, error) {
	out, err := v.mirror.real(ctx, c)
	if err != nil {
		return out, err
	}
	page := *out.Result.(*ec2.DescribeInstancesOutput)
	page.Reservations = slices.Clone(page.Reservations)
	for i, reservation := range page.Reservations {
		page.Reservations[i].Instances = nil
		for _, instance := range reservation.Instances {
			tag := func(key string) string {
				for _, t := range instance.Tags {
					if aws.ToString(t.Key) == key {
						return aws.ToString(t.Value)
					}
				}
				return ""
			}
			if !v.world.Ends(c.region, tag) {
				page.Reservations[i].Instances = append(page.Reservations[i].Instances, instance)
			}
		}
	}
	return middleware.InitializeOutput{Result: &page}, nil
}
