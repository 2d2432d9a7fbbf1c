package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// nodes is an account with a node of each kind of name, in clusters of three regions.
type nodes struct {
	*account.Account
	managed, auto, virginian, faraway *account.Instance
}

func newNodes() nodes {
	n := nodes{Account: healthy("prod")}
	n.managed = sample.Home(n.Account).Instances[0]
	addJoinedGroup(sample.ProdSite(n.Account), "other", sample.NodeRole(n.Account))
	site, role := sample.AddCluster(n.Account, "auto"), sample.AddAutoNodeRole(n.Account, "auto-node")
	site.EnableAutoMode(role)
	n.auto = site.AddAutoModeInstance(role)
	sample.AddRegion(n.Account, "us-east-1")
	n.virginian = addJoined(n.Account, "us-east-1", "east").Region.Instances[0]
	sample.AddRegion(n.Account, "us-west-2")
	n.faraway = addJoined(n.Account, "us-west-2", "west").Region.Instances[0]
	return n
}

// diagnosed is "CLUSTER REGION GROUP…".
func (r ran) diagnosed(want string) ran {
	r.t.Helper()
	var got []string
	for _, c := range r.document().Clusters {
		got = append(got, c.Name, c.Region)
		for _, g := range c.Groups {
			got = append(got, g.Name)
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("%q diagnosed %q, want %q\n%s", r.args, got, want, r.stderr)
	}
	return r
}

func TestDiagnoseTakesWhatPeopleHaveAtHand(t *testing.T) {
	n := newNodes()
	s := newShell(t, n.Account)
	file := s.save("a.json", n.Account)
	host, _, _ := strings.Cut(n.managed.PrivateDnsName, ".")
	const inAccount = ":" + sample.AccountID + ":"
	for word, want := range map[string]string{
		sample.ClusterARN: "prod eu-west-1 other web",
		"arn:aws:eks:us-west-2" + inAccount + "cluster/west":                     "west us-west-2 web",
		"arn:aws:eks:eu-west-1" + inAccount + "nodegroup/prod/other/1a2b":        "prod eu-west-1 other",
		"arn:aws:ec2:us-west-2" + inAccount + "instance/" + n.faraway.InstanceId: "west us-west-2 web",

		n.managed.InstanceId:               "prod eu-west-1 web",
		n.managed.PrivateDnsName:           "prod eu-west-1 web",
		"node/" + n.managed.PrivateDnsName: "prod eu-west-1 web",
		host:                               "prod eu-west-1 web",
		host + ".corp.example":             "prod eu-west-1 web",
		n.auto.InstanceId:                  "auto eu-west-1 auto-mode",
		n.virginian.PrivateDnsName:         "east us-east-1 web",
		n.faraway.InstanceId:               "west us-west-2 web",
		n.faraway.InstanceId + ".us-west-2.compute.internal": "west us-west-2 web",
	} {
		s.run(0, "diagnose", word, "-o", "json").diagnosed(want)
		s.run(0, "diagnose", word, "-o", "json", "--account", file).diagnosed(want)
	}
	s.run(0, "diagnose", "--instance", n.faraway.InstanceId).says(n.faraway.InstanceId + " is tagged as a node of west in us-west-2")
	s.with("AWS_REGION=", "AWS_DEFAULT_REGION=").run(0, "diagnose", n.virginian.PrivateDnsName)
}

func TestANodeIsFoundInACapture(t *testing.T) {
	n := newNodes()
	s := newShell(t, n.Account)
	s.run(0, "capture", "prod", "--file", "prod.json")
	s.run(0, "capture", "auto", "--file", "auto.json")
	s.run(0, "diagnose", n.managed.PrivateDnsName, "--account", "prod.json", "-o", "json").diagnosed("prod eu-west-1 web")
	s.run(0, "diagnose", n.auto.InstanceId, "--account", "auto.json", "-o", "json").diagnosed("auto eu-west-1 auto-mode")
}

func TestANodeAndItsLog(t *testing.T) {
	n := newNodes()
	s := newShell(t, n.Account).piping("Jun 01 12:00:00 host systemd[1]: Started kubelet.service - Kubernetes Kubelet.\n")
	log := s.run(0, "diagnose", n.managed.PrivateDnsName, "--node-log", "-", "-o", "json").document().Clusters[0].NodeLog
	if log.Instance != n.managed.InstanceId || log.Group != "web" {
		t.Errorf("%+v", log)
	}
}

func TestAClusterNamedLikeANodeWins(t *testing.T) {
	a := healthy("prod")
	id := sample.Home(a).Instances[0].InstanceId
	addJoined(a, sample.Region, id)
	addJoined(a, sample.Region, "ip-10-0-0-10")
	s := newShell(t, a)
	s.run(0, "diagnose", id, "-o", "json").diagnosed(id + " eu-west-1 web")
	s.run(0, "diagnose", "ip-10-0-0-10", "--nodegroup", "web", "-o", "json").diagnosed("ip-10-0-0-10 eu-west-1 web")
	s.run(0, "diagnose", "--instance", id, "-o", "json").diagnosed("prod eu-west-1 web")
}

func TestASubjectThatCannotBeTold(t *testing.T) {
	a := healthy("prod", "twin")
	instances := sample.Home(a).Instances
	instances[2].PrivateIpAddress, instances[1].Tags = instances[0].PrivateIpAddress, nil
	s := newShell(t, a)
	s.write(".aws/config", expiredSSO)
	foreign := strings.Replace(sample.ClusterARN, sample.AccountID, thirdAccount, 1)
	for args, want := range map[string]string{
		foreign:          "is of account " + thirdAccount + ", and the credentials are of account 111122223333; pass --profile team-data",
		foreign + "-too": "is of account " + thirdAccount,
		foreign + " --account " + s.save("a.json", a): "a.json holds account 111122223333",
		sample.ClusterARN + " --region us-west-2":     "the ARN says eu-west-1, and --region says us-west-2",
		sample.ClusterARN + "o":                       "did you mean prod?",
		sample.NodeRoleARN:                            "is not the ARN of an EKS cluster",
		"--instance *":                                "--instance takes an instance's ID",
		"arn:aws:eks":                                 "is not the ARN of an EKS cluster",

		"i-0123456789abcdef0":       "no cluster of that name and no instance i-0123456789abcdef0 in eu-west-1 or any other",
		instances[0].PrivateDnsName: instances[0].InstanceId + " of prod or " + instances[2].InstanceId + " of twin",
		instances[1].InstanceId:     "nodemedic diagnose CLUSTER --instance " + instances[1].InstanceId,

		"ip-10-9-9-9.eu-west-1.compute.internal":         "no instance with the address 10.9.9.9 in eu-west-1",
		"ip-10-9-9-9.ec2.internal --nodegroup web":       "go with a cluster",
		"fargate-ip-10-0-0-9.eu-west-1.compute.internal": "is a Fargate node",
	} {
		s.run(2, append([]string{"diagnose"}, strings.Fields(args)...)...).says(want).prints("!no errors")
	}
	s.deny("ec2:DescribeInstances")
	s.run(2, "diagnose", instances[0].InstanceId).says("ec2:DescribeInstances failed", "!there is no")
}

// kubeconfigOf is synthetic. Its exec command would leave a file behind.
func kubeconfigOf(entry, server, profile string) string {
	return `current-context: work
contexts: [{name: work, context: {cluster: "` + entry + `", user: me}}]
clusters: [{name: "` + entry + `", cluster: {server: "` + server + `"}}]
users: [{name: me, user: {exec: {command: touch, args: [ran], env: [{name: AWS_PROFILE, value: "` + profile + `"}]}}}]
`
}

func TestDiagnoseTakesTheKubeconfigsCluster(t *testing.T) {
	t.Parallel()
	own, other := newNodes().Account, renumbered(t, lostEntry(), secondAccount)
	sample.Prod(own).Endpoint = "https://" + strings.Repeat("A", 32) + ".gr7.eu-west-1.eks.amazonaws.com"
	sample.Prod(other).Endpoint = "https://" + strings.Repeat("B", 32) + ".gr7.eu-west-1.eks.amazonaws.com"
	s := shellOver(t, fakeaws.New(own, fakeaws.WallClock()), fakeaws.New(other, fakeaws.WallClock()))
	s.write(".aws/credentials", keys("own", sample.AccountID)+keys("other", secondAccount))
	s.run(2, "diagnose").says("no kubeconfig sets a current context, so diagnose needs either CLUSTER or --all")

	s.write(".kube/config", kubeconfigOf("arn:aws:eks:us-west-2:111122223333:cluster/west", "", ""))
	s.run(0, "diagnose", "-o", "json").diagnosed("west us-west-2 web").says("diagnosing west in us-west-2, from the kubeconfig's current context work")
	s.run(0, "diagnose", "-o", "json", "--account", s.save("many.json", own)).diagnosed("west us-west-2 web")
	s.run(1, "diagnose", "--account", s.save("one.json", lostEntry())).says("diagnosing prod, the only cluster in one.json")
	s.run(2, "diagnose", "--region", "eu-west-1").says("context says us-west-2")

	s = s.with("KUBECONFIG=none" + string(os.PathListSeparator) + "eksctl")
	s.write("eksctl", kubeconfigOf("prod.eu-west-1.eksctl.io", sample.Prod(other).Endpoint, "other"))
	s.run(1, "diagnose").says("with the profile other", "nodemedic repair prod --region eu-west-1 --profile other")
	s.run(2, "diagnose", "--profile", "own").says("is of another cluster than the prod in account 111122223333")
	if _, err := os.Stat(filepath.Join(s.dir, "ran")); err == nil {
		t.Error("the exec command was run")
	}
}
