package events_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/nodemedic/nodemedic/internal/cli/replay"
	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/notify"
)

// This file holds what happens in a healthy account every day, and must page nobody. Its events are synthetic.

// story is a deployment to which a test sends raw events, as EventBridge does.
type story struct {
	*replay.World
	t *testing.T
}

func newStory(t *testing.T, a *account.Account) story {
	t.Helper()
	s := story{replay.New(a, config.Default()), t}
	check(t, s.Watch(t.Context()))
	return s
}

// at delivers an event some time after sample.Now.
func (s story) at(d time.Duration, service, detailType, detail string) {
	s.t.Helper()
	check(s.t, s.RunUntil(s.t.Context(), sample.Now.Add(d)))
	check(s.t, s.Deliver(s.t.Context(), fmt.Appendf(nil,
		`{"source":"aws.%s","detail-type":%q,"account":%q,"region":%q,"time":%q,"detail":%s}`,
		service, detailType, sample.AccountID, sample.Region, sample.Now.Add(d).Format(time.RFC3339), detail)))
}

func (s story) call(d time.Duration, service, name, parameters, more string) {
	s.t.Helper()
	s.at(d, service, "AWS API Call via CloudTrail", fmt.Sprintf(
		`{"eventSource":"%s.amazonaws.com","eventName":%q,"requestParameters":%s%s}`, service, name, parameters, more))
}

func refused(code, message string) string {
	return fmt.Sprintf(`,"errorCode":%q,"errorMessage":%q`, code, message)
}

func invalid(message string) string { return refused("InvalidParameterException", message) }

// wantTold compares the types of the events that were published so far.
func (s story) wantTold(want ...string) {
	s.t.Helper()
	var got []string
	for _, published := range s.Sim.EventBridge.From(notify.Source) {
		if published.DetailType != "Nodegroup Status Changed" {
			got = append(got, published.DetailType)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("published %v, want %v: %+v", got, want, s.Sim.EventBridge.From(notify.Source))
	}
}

// wantInTheEnd is wantTold once the queue is empty, with nothing in the dead-letter queue.
func (s story) wantInTheEnd(want ...string) {
	s.t.Helper()
	check(s.t, s.Drain(s.t.Context()))
	s.wantTold(want...)
	if dead := s.DeadLetters.Messages(); len(dead) > 0 {
		s.t.Fatalf("dead letters: %+v", dead)
	}
}

const (
	opened     = "Finding Opened"
	newCluster = `{"name":"prod","roleArn":"` + sample.ClusterRoleARN + `","accessConfig":{"authenticationMode":"API"},
		"resourcesVpcConfig":{"subnetIds":["` + sample.PrivateSubnetA + `","` + sample.PrivateSubnetB + `"]}}`
)

// terraformRetries are the refusals on which Terraform calls CreateCluster again.
var terraformRetries = []string{
	"roleArn, " + sample.ClusterRoleARN + ", does not exist",
	"Error in role params",
	"Role could not be assumed because the trusted entity is not correct",
	"The provided role doesn't have the Amazon EKS Managed Policies associated with it.",
	"IAM role's policy must include the `ec2:DescribeSubnets` action",
}

func TestARefusedCreateOfWhatNowExistsIsNotTold(t *testing.T) {
	refusals := []string{refused("AccessDenied", ""), invalid("a text that nobody has seen")}
	for _, text := range terraformRetries {
		refusals = append(refusals, invalid(text))
	}
	for _, refusal := range refusals {
		s := newStory(t, sample.Managed())
		s.call(time.Minute, "eks", "CreateCluster", newCluster, refusal)
		s.call(time.Minute, "eks", "CreateNodegroup", `{"name":"prod","nodegroupName":"web"}`, refusal)
		s.wantInTheEnd()
	}
}

// beforeTheCluster is an account in which the cluster is yet to be created.
func beforeTheCluster() *account.Account {
	a := sample.Empty()
	sample.AddRole(a, sample.ClusterRoleName, "eks.amazonaws.com", "AmazonEKSClusterPolicy")
	return a
}

func TestACallerThatIsStillRetryingIsNotTold(t *testing.T) {
	for _, text := range terraformRetries {
		s := newStory(t, beforeTheCluster())
		for d := time.Duration(0); d < 2*time.Minute; d += 10 * time.Second {
			s.call(d, "eks", "CreateCluster", newCluster, invalid(text))
		}
		// The event of the call that is accepted is lost.
		_, err := eks.NewFromConfig(s.Sim.ConfigAs(sample.AdminRoleARN, sample.Region)).CreateCluster(t.Context(), &eks.CreateClusterInput{
			Name: new(sample.ClusterName), RoleArn: new(sample.ClusterRoleARN),
			ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: []string{sample.PrivateSubnetA, sample.PrivateSubnetB}},
		})
		check(t, err)
		s.wantInTheEnd()
	}
}

func TestACallerWhoseRetriesFailIsTold(t *testing.T) {
	for name, last := range map[string]time.Duration{"one try": 0, "it gives up": 2 * time.Minute, "it goes on": 10 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, beforeTheCluster())
			for d := time.Duration(0); d <= last; d += 10 * time.Second {
				s.call(d, "eks", "CreateCluster", newCluster, invalid(terraformRetries[1]))
			}
			check(t, s.RunUntil(t.Context(), sample.Now.Add(max(last, 4*time.Minute))))
			s.wantTold(opened)
			s.wantInTheEnd(opened)
		})
	}
}

func TestARefusedUpdateIsToldOnlyIfNodesDependOnIt(t *testing.T) {
	for _, c := range []struct {
		call, parameters, message string
		want                      []string
	}{
		{"UpdateClusterConfig", `{"name":"prod"}`, "The type for cluster update was not provided.", nil},
		{"UpdateClusterConfig", `{"name":"prod","upgradePolicy":{}}`, "a text that nobody has seen", nil},
		{"UpdateNodegroupConfig", `{"name":"prod","nodegroupName":"web"}`, "You cannot specify an empty request", nil},
		{"UpdateClusterConfig", `{"name":"prod","resourcesVpcConfig":{"endpointPrivateAccess":false}}`, "no", []string{opened}},
		{"UpdateClusterConfig", `null`, "not for " + sample.ClusterARN, []string{opened}},
	} {
		s := newStory(t, sample.Managed())
		s.call(time.Minute, "eks", c.call, c.parameters, invalid(c.message))
		s.wantInTheEnd(c.want...)
	}
}

func launchFor(cluster string) string {
	return `{"tagSpecificationSet":{"items":[{"tags":[{"key":"kubernetes.io/cluster/` + cluster + `","value":"owned"}]}]}}`
}

func TestADeniedLaunchIsToldOnlyForAClusterOfEKS(t *testing.T) {
	for cluster, want := range map[string][]string{"prod": {opened}, "openshift-x7k2p": nil, "kops.example.com": nil} {
		s := newStory(t, sample.Managed())
		s.call(time.Minute, "ec2", "RunInstances", launchFor(cluster), refused("Client.UnauthorizedOperation", ""))
		s.wantInTheEnd(want...)
	}
}

func TestAFleetsRefusedTryIsToldOnlyIfItLaunchedNothing(t *testing.T) {
	for launched, want := range map[time.Duration][]string{time.Minute: nil, -time.Hour: {opened}} {
		a := karpenter()
		sample.Home(a).Instances[0].LaunchTime = after(launched)
		s := newStory(t, a)
		s.call(time.Minute, "ec2", "RunInstances", launchFor("prod"),
			refused("Server.InsufficientInstanceCapacity", "")+`,"userIdentity":{"invokedBy":"ec2fleet.amazonaws.com"}`)
		s.wantInTheEnd(want...)
	}
}

func TestAnotherKindOfClustersScalingGroupIsLeftAlone(t *testing.T) {
	for _, cluster := range []string{"kops.example.com", "openshift-x7k2p"} {
		a := sample.Managed()
		group := sample.ProdSite(a).AddSelfManagedGroup("nodes", sample.NodeRole(a))
		group.Tags = []account.GroupTag{{Key: "kubernetes.io/cluster/" + cluster, Value: "owned"}}
		s := newStory(t, a)
		for _, d := range []time.Duration{time.Minute, time.Minute + time.Second} { // the second would need a follow-up
			s.at(d, "autoscaling", "EC2 Instance Launch Unsuccessful",
				`{"AutoScalingGroupName":"nodes","StatusMessage":"You are not authorized to perform this operation."}`)
		}
		s.wantInTheEnd()
	}
}

func TestAnEventOfAnUnexpectedShapeIsNoDeadLetter(t *testing.T) {
	s := newStory(t, sample.Managed())
	for _, detail := range []string{`{}`, `null`, `"text"`, `{"clusterName":{}}`, `{"clusterName":"a b"}`, `{"name":1}`} {
		s.at(time.Minute, "eks", "EKS Addon Health Degraded", detail)
	}
	s.call(time.Minute, "eks", "UpdateNodegroupConfig", `{"omitted":true}`, "")
	s.wantInTheEnd()
}

func TestAClustersARNInAnyFieldLeadsToALook(t *testing.T) {
	broken := func() story {
		s := newStory(t, sample.Managed())
		s.Sim.Edit(func(a *account.Account) {
			sample.NodeRole(a).AssumeRolePolicyDocument = sample.Trust("eks.amazonaws.com")
		})
		return s
	}
	s := broken()
	s.at(time.Minute, "eks", "EKS Cluster Update Failed", `{"subject":{"id":"`+sample.ClusterARN+`"}}`)
	s.wantInTheEnd(opened)

	s = broken()
	s.call(time.Minute, "eks", "CreateCluster", `{"omitted":true}`, `,"responseElements":{"cluster":{"arn":"`+sample.ClusterARN+`"}}`)
	s.wantInTheEnd(opened)
}
