package cli_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/kubesim"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/result"
)

const unreadNote = "could not read the Kubernetes API of "

// endpoint puts the API of every cluster in the account on loopback, and counts its requests.
func endpoint(t *testing.T, a *account.Account, api http.Handler) *atomic.Int32 {
	requests := new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		api.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for _, c := range sample.Home(a).Clusters {
		c.Endpoint, c.CertificateAuthority.Data = server.URL, sample.Base64(string(ca))
	}
	return requests
}

func neverAnswers(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// unmapped is a cluster whose node role has lost its entry, which only a look into aws-auth makes safe to restore.
func unmapped() (*account.Account, []json.RawMessage) {
	a := sample.Managed()
	sample.Prod(a).AccessConfig.AuthenticationMode = "API_AND_CONFIG_MAP"
	sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN)
	return a, []json.RawMessage{json.RawMessage(`{"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": {"name": "aws-auth", "namespace": "kube-system"}, "data": {"mapRoles": "[]"}}`)}
}

func TestAFailedDefaultReadIsOneLineAndNoFinding(t *testing.T) {
	for reason, api := range map[string]http.HandlerFunc{
		"no answer in time": neverAnswers, "no access entry": answers(http.StatusUnauthorized), "forbidden": answers(http.StatusForbidden),
	} {
		t.Run(reason, func(t *testing.T) {
			a := sample.Managed()
			endpoint(t, a, api)
			s := newShell(t, a)
			r := s.run(0, "diagnose", "prod", "-o", "json").says(unreadNote+"prod", reason)
			if c := r.document().Clusters[0]; len(c.Findings) > 0 || c.ClusterRead != result.NotRead || c.ClusterReadError == "" {
				t.Errorf("%+v", c)
			}
			if n := strings.Count(r.stderr, "Kubernetes"); n != 1 {
				t.Errorf("said it %d times:\n%s", n, r.stderr)
			}
		})
	}
}

func TestAFleetWaitsOnceForEndpointsThatNeverAnswer(t *testing.T) {
	const clusters = 20
	a := sample.Empty()
	for i := range clusters {
		sample.AddCluster(a, fmt.Sprint("private-", i))
	}
	var waiting, most atomic.Int32
	requests := endpoint(t, a, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == clusters {
			most.Store(clusters)
		}
		neverAnswers(w, r)
		waiting.Add(-1)
	}))
	newShell(t, a).run(0, "roles", "--all").says(unreadNote + "private-0 and of 19 other clusters")
	if requests.Load() != clusters || most.Load() != clusters {
		t.Errorf("want one request for each cluster, and all at once; got %d, and at once: %v", requests.Load(), most.Load() > 0)
	}
}

func TestAReadThatWasAskedForFailsAsAFinding(t *testing.T) {
	a := sample.AutoMode()
	requests := endpoint(t, a, answers(http.StatusUnauthorized))
	s := newShell(t, a)
	s.run(0, "diagnose", "prod", "--read-cluster=false", "--config", s.write("c.json", `{"readClusters": ["*"]}`)).says("!Kubernetes")
	if requests.Load() > 0 {
		t.Error("--read-cluster=false read the cluster")
	}
	s.run(0, "diagnose", "prod", "--read-cluster").prints("unknown[ReadFailed]", "no errors in what could be checked").says("!" + unreadNote)
	s.run(0, "diagnose", "prod", "--config", "c.json").prints("unknown[ReadFailed]")
}

func TestADefaultReadKeepsWhatItWasAllowed(t *testing.T) {
	a, objects := unmapped()
	endpoint(t, a, kubesim.API{Objects: objects, Forbidden: []string{"nodes", "daemonsets"}})
	newShell(t, a).run(1, "diagnose", "prod").prints("planned[CreateAccessEntry]", "!ReadFailed").
		says("could not read part of the Kubernetes API of prod", "Kubernetes nodes")
}

func TestADefaultReadLetsNoCommandWriteMore(t *testing.T) {
	a, objects := unmapped()
	requests := endpoint(t, a, kubesim.API{Objects: objects})
	s := newShell(t, a)
	s.run(0, "capture", "prod").prints("!aws-auth").says("--read-cluster adds it")
	s.command("repair", "prod", "--yes").Run() //nolint:errcheck // only its writes matter
	s.wantNoWrites()
	if requests.Load() > 0 {
		t.Error("a command that writes read the cluster unasked")
	}
	c := s.run(1, "diagnose", "prod", "-o", "json").document().Clusters[0]
	if c.ClusterRead != result.ReadWhole || c.Roles[0].Restorable {
		t.Errorf("want a whole read, and no promise that the function, which lacks it, would restore the entry: %+v", c)
	}
	s.run(1, "diagnose", "prod").says("nodemedic repair prod --region eu-west-1 --read-cluster\n")
	s.run(0, "capture", "prod", "--read-cluster").prints("aws-auth")
	s.command("repair", "prod", "--yes", "--read-cluster").Run() //nolint:errcheck // as above
	if sample.Prod(s.Account()).AccessEntry(sample.NodeRoleARN) == nil {
		t.Error("the command that diagnose offered did not make its plan")
	}
}

func TestAnAccountFileIsReadInsideUnlessThatIsTurnedOff(t *testing.T) {
	a, objects := unmapped()
	sample.Prod(a).Kubernetes = objects
	s := newShell(t, sample.Empty())
	args := []string{"diagnose", "prod", "--account", s.save("a.json", a)}
	s.run(1, args...).prints("planned[CreateAccessEntry]").says("!" + unreadNote)
	s.run(0, append(args, "--read-cluster=false", "-o", "json")...).prints("!clusterRead", "!planned").says("!" + unreadNote)
	s.run(0, "diagnose", "prod", "--account", s.save("b.json", sample.Managed())).prints("not checked: the inside of the cluster").says("!" + unreadNote)
}

func TestAnEndpointThatNoMockServesIsNotContacted(t *testing.T) {
	a := sample.Managed()
	requests := endpoint(t, a, kubesim.API{})
	// Whatever left for another host would arrive at this proxy.
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(proxy.Close)
	onLoopback := account.Copy(a)
	sample.Prod(a).Endpoint = "https://prod.eks.invalid"
	s := newShell(t, a).with("HTTPS_PROXY=" + proxy.URL)
	s.run(0, "diagnose", "prod").says("EKS is a local stand-in")
	s.run(0, "diagnose", "--all").says("EKS is a local stand-in")
	s.run(0, "diagnose", "prod", "--account", s.save("a.json", a))
	s.run(0, "diagnose", "--all", "--account", s.save("b.json", onLoopback))
	if requests.Load() > 0 {
		t.Errorf("%d requests went out", requests.Load())
	}
}
