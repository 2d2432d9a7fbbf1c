package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/google/go-cmp/cmp"

	"github.com/nodemedic/nodemedic/internal/diagnose"
	"github.com/nodemedic/nodemedic/internal/finding"
)

// The texts are synthetic, in the wording of public reports.

func failedGroup(id, lastError string) string {
	return "\x1b[31m╷\x1b[0m\x1b[0m\r\n\x1b[31m│\x1b[0m \x1b[0m\x1b[1m\x1b[31mError: \x1b[0m\x1b[0m\x1b[1mwaiting for EKS Node Group (" + id +
		") create: unexpected state 'CREATE_FAILED', wanted target 'ACTIVE'. last error: " + lastError + "\x1b[0m\r\n\x1b[31m│\x1b[0m \r\n" +
		"│   with module.eks.aws_eks_node_group.this[0],\r\n│   on main.tf line 4, in resource \"aws_eks_node_group\" \"this\":\r\n╵\r\n"
}

const notJoined = "i-0123456789abcdef0: NodeCreationFailure: Instances failed to join the kubernetes cluster"

func TestRecognise(t *testing.T) {
	const web, anyCluster = "nodemedic diagnose prod --nodegroup web", "nodemedic diagnose CLUSTER"
	for _, c := range []struct{ text, name, next string }{
		{"NodeCreationFailure", "NodeCreationFailure", anyCluster},
		{"node creation failure", "NodeCreationFailure", anyCluster},
		{"Instances failed to join", "NodeCreationFailure", anyCluster},
		{"my nodes won't join", "NodeCreationFailure", anyCluster},
		{notJoined, "NodeCreationFailure", "nodemedic diagnose i-0123456789abcdef0"},
		{failedGroup("prod:web", notJoined), "NodeCreationFailure", web},
		{strings.ReplaceAll(failedGroup("prod:web", notJoined), "\x1b", `\u001b`), "NodeCreationFailure", web},
		{strings.ReplaceAll(failedGroup("prod:web", notJoined), "\x1b", ""), "NodeCreationFailure", web},
		{failedGroup("prod:w\n│ eb", "Instances failed\n│ to join"), "NodeCreationFailure", web},
		{"Error: error waiting for EKS Node Group (prod:web) to create: 1 error occurred:\n\t* " + notJoined, "NodeCreationFailure", web},
		{failedGroup("prod:web", "NodeCreationFailure: Unhealthy nodes in the kubernetes cluster"), "Unhealthy nodes in the kubernetes cluster", web},
		{failedGroup("prod:web", "AsgInstanceLaunchFailures: Client.InvalidKMSKey.InvalidState: bad\n"+notJoined), "InvalidKMSKey", web},
		{failedGroup("prod:web", "AsgInstanceLaunchFailures: Could not launch. VcpuLimitExceeded"), "a quota of EC2's is reached", web},
		{failedGroup("prod:web", "SomethingNew"), "a node group did not become ACTIVE", web},
		{failedGroup("prod:web", "PodEvictionFailure: Reached max retries"), "PodEvictionFailure", "kubectl get poddisruptionbudgets --all-namespaces"},
		{"Error: creating EKS Node Group (prod:web): operation error EKS: CreateNodegroup, InvalidParameterException: no", "EKS refused the request", "nodemedic diagnose prod"},
		{"Error: waiting for EKS Add-On (prod:coredns) create: timeout while waiting for state to become 'ACTIVE'", "InsufficientNumberOfReplicas", "nodemedic diagnose prod"},
		{
			"Error: creating EKS Access Entry (prod:arn:aws:iam::111122223333:role/node): ResourceInUseException: The specified access entry resource is already in use on this cluster.",
			"access entry is already in use", "nodemedic history prod --details",
		},
		{
			`CREATE_FAILED – "Nodegroup web failed to stabilize: [{Code: NodeCreationFailure,Message: Instances failed to join the kubernetes cluster}]"` +
				"\nto cleanup resources, run 'eksctl delete nodegroup --region=us-gov-west-1 --cluster=prod --name=<name>'",
			"NodeCreationFailure", web + " --region us-gov-west-1",
		},
		{`{"nodegroupArn": "arn:aws:eks:eu-west-1:111122223333:nodegroup/prod/web/1a", "code": "AccessDenied"}`, "AccessDenied", web + " --region eu-west-1"},
		{"UnauthorizedNodeRole", "UnauthorizedNodeRole", anyCluster + "\nnodemedic repair CLUSTER --role ROLE"},
		{
			"Message: Role prod-auto is unauthorized to join nodes to the cluster\nStatus: False\nType: InstanceProfileReady\nType: SubnetsReady",
			"UnauthorizedNodeRole", anyCluster + "\nnodemedic repair CLUSTER --role prod-auto",
		},
		{"SubnetsReady", "a NodeClass's selector finds nothing", anyCluster + " --read-cluster"},
		{"Ready False UnhealthyDependents: SubnetsReady=False", "a NodeClass's selector finds nothing", ""},
		{"EC2NodeClass AwaitingReconciliation SubnetsReady=Unknown", "a NodeClass is not ready", ""},
		{"Reason: RunInstancesAuthCheckFailed, Message: Controller isn't authorized to call ec2:RunInstances", "a NodeClass fails its validation", ""},
		{`"Error getting node" err="node \"ip-10-0-0-1\" not found"`, "node not found", ""},
		{"cni plugin not initialized\n" + `"Unable to register node with API server" err="Unauthorized"`, "Unauthorized", ""},
		{`"Unable to register node with API server" err="nodes \"a\" is forbidden"`, "the node is forbidden to register", ""},
		{`"Unable to register node with API server" err="Post \"https://A.gr7.eu-west-1.eks.amazonaws.com/api\": dial tcp 10.0.0.1:443: i/o timeout"`, "i/o timeout", ""},
		{"UnauthorizedOperation: You are not authorized to perform this operation", "UnauthorizedOperation", ""},
		{`nodeadm[1]: fatal Command failed {"error": "CIDR is missing in cluster configuration"}`, "nodeadm has no usable NodeConfig", ""},
		{"Failed to start nodeadm-config.service\nERROR: bootstrap.sh has been removed from AL2023-based EKS AMIs.", "bootstrap.sh has been removed", ""},
		{"Failed to start nodeadm-config.service", "a node's set-up failed", ""},
		{"kubelet[1]: Error: unknown flag: --container-runtime", "kubelet refuses its arguments", ""},
		// What could not be a name is left out.
		{failedGroup("prod;id:web", notJoined[21:]), "NodeCreationFailure", anyCluster},
		{failedGroup("--all:web", notJoined[21:]), "NodeCreationFailure", anyCluster},
		{failedGroup("prod:`id`", notJoined), "NodeCreationFailure", "nodemedic diagnose prod"},
	} {
		got := Recognise(c.text, Options{})
		if len(got) != 1 || got[0].Name != c.name || c.next != "" && strings.Join(got[0].Next, "\n") != c.next {
			t.Errorf("%q:\ngot  %+v\nwant %s, then %s", c.text, got, c.name, c.next)
		}
	}
}

func TestOtherTextIsNotRecognised(t *testing.T) {
	for _, text := range []string{"", "│", "Error: Unsupported argument", "the status is unknown", "Error: creating S3 Bucket (logs): BucketAlreadyExists"} {
		if got := Recognise(text, Options{}); len(got) > 0 {
			t.Errorf("%q: %+v", text, got)
		}
	}
}

func TestEachErrorOfAnApplyKeepsItsOwnGroup(t *testing.T) {
	text := failedGroup("prod:web", notJoined) + failedGroup("test:gpu", "VcpuLimitExceeded") + failedGroup("prod:api", notJoined)
	var got []string
	for _, m := range Recognise(text, Options{Profile: "my team"}) {
		got = append(append(got, m.Name), m.Next...)
	}
	want := []string{
		"NodeCreationFailure", "nodemedic diagnose prod --nodegroup web --profile 'my team'", "nodemedic diagnose prod --nodegroup api --profile 'my team'",
		"a quota of EC2's is reached", "nodemedic diagnose test --nodegroup gpu --profile 'my team'",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func spelled[S ~string](values []S) (names []string) {
	for _, value := range values {
		names = append(names, string(value))
	}
	return names
}

func TestEveryHealthIssueOfTheSDKIsKnown(t *testing.T) {
	for _, code := range slices.Concat(
		spelled(types.NodegroupIssueCode("").Values()), spelled(types.ClusterIssueCode("").Values()),
		spelled(types.AddonIssueCode("").Values()), spelled(types.ErrorCode("").Values()),
	) {
		if len(Recognise(code, Options{}))+len(Codes(code)) == 0 {
			t.Errorf("%s is not known", code)
		}
	}
}

func TestTheTableIsSound(t *testing.T) {
	for _, e := range knownErrors() {
		for _, code := range e.likely() {
			if !slices.Contains(diagnose.Codes(), string(code)) {
				t.Errorf("%s names %s, which is no code", e.name, code)
			}
		}
		for _, phrase := range e.phrases() {
			if got, _ := identify("it says: " + phrase + "."); got.name != e.name {
				t.Errorf("%q of %s is taken for %s", phrase, e.name, got.name)
			}
		}
	}
}

func TestCodes(t *testing.T) {
	for text, want := range map[string][]finding.Code{
		"accessentrymissing":        {"AccessEntryMissing"},
		"access entry missing":      {"AccessEntryMissing"},
		"NodeClassNotReady":         {"NodeClassNotReady"},
		"NoEgressRoute, BootFailed": {"NoEgressRoute", "BootFailed"},
		"\x1b[1;31merror[BootFailed]\x1b[0m: NodeCreationFailure": {"BootFailed"},
		"Reason: NodeClassNotReady, SubnetsReady=False":           nil,
		"": nil,
	} {
		if got := Codes(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
