package kubeconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/cli/kubeconfig"
)

const (
	id       = "0123456789abcdef0123456789abcdef"
	endpoint = "https://0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com"
	prodARN  = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"
)

// config is a synthetic kubeconfig of one context.
func config(entry, server, exec string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: work
contexts:
- context:
    cluster: %[1]s
    user: me
  name: work
clusters:
- cluster:
    server: %[2]s
  name: %[1]s
users:
- name: me
  user:
    exec: {%[3]s}
`, entry, server, exec)
}

func current(t *testing.T, files ...string) (kubeconfig.Target, error) {
	dir := t.TempDir()
	paths := []string{"", filepath.Join(dir, "absent")}
	for i, text := range files {
		path := filepath.Join(dir, fmt.Sprint("config", i))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	return kubeconfig.Current(paths)
}

func TestCurrent(t *testing.T) {
	prod := config(prodARN, endpoint, `command: aws, args: [--region, eu-west-1, eks, get-token, --cluster-name, prod], env: null`)
	wantProd := kubeconfig.Target{Cluster: "prod", Region: "eu-west-1", Account: "111122223333", EndpointID: id}
	for name, c := range map[string]struct {
		files []string
		want  kubeconfig.Target
	}{
		"update-kubeconfig": {[]string{prod}, wantProd},
		"saved on Windows":  {[]string{"\ufeff" + strings.ReplaceAll(prod, "\n", "\r\n")}, wantProd},
		"an Outpost, whose token is for an ID": {
			[]string{config(prodARN, "https://10.0.0.5", `args: [eks, get-token, --cluster-id, 1a2b], env: [{name: AWS_PROFILE, value: 123}]`)},
			kubeconfig.Target{Cluster: "prod", Region: "eu-west-1", Account: "111122223333", Profile: "123"},
		},
		"eksctl": {
			[]string{config("my_prod.eu-west-1.eksctl.io", endpoint, `args: [token, -i, my_prod], env: [{name: AWS_PROFILE, value: a}]`)},
			kubeconfig.Target{Cluster: "my_prod", Region: "eu-west-1", Profile: "a", EndpointID: id},
		},
		"a tunnel, and a flag that outranks the variable": {
			[]string{config("x", "https://127.0.0.1:8443",
				`args: [eks, get-token, --cluster-name=prod, --region=us-west-2, --profile, b], env: [{name: AWS_PROFILE, value: a}]`)},
			kubeconfig.Target{Cluster: "prod", Region: "us-west-2", Profile: "b"},
		},
		"another region's STS": {
			[]string{config("x", endpoint, `args: [eks, get-token, --cluster-name, prod, --region, us-east-1]`)},
			kubeconfig.Target{Cluster: "prod", Region: "eu-west-1", EndpointID: id},
		},
		"the authenticator": {
			[]string{config("x", "", `args: [token, --cluster-id, prod], env: [{name: AWS_DEFAULT_REGION, value: us-west-2}]`)},
			kubeconfig.Target{Cluster: "prod", Region: "us-west-2"},
		},
		"the first file to set something wins": {
			[]string{"", "current-context: work", strings.Replace(prod, "current-context: work", "current-context: home", 1),
				config("dev.us-west-2.eksctl.io", "", "")},
			wantProd,
		},
	} {
		c.want.Context = "work"
		if got, err := current(t, c.files...); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "no kubeconfig sets a current context",
		"current-context: gone": `does not define its current context, "gone"`,
		config("kind-kind", "https://127.0.0.1:6443", ""): "names no EKS cluster",
		"users:\n- user: SECRET":                          "config0: is not a valid kubeconfig, at line 2",
		"users: *SECRET":                                  "config0: is not a valid kubeconfig",
	} {
		if _, err := current(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEndpoint(t *testing.T) {
	for host, want := range map[string]string{
		id + ".yl4.us-gov-west-1.eks.amazonaws.com:443": "us-gov-west-1",
		id + ".gr7.cn-north-1.eks.amazonaws.com.cn":     "cn-north-1",
		id + ".gr7.eks-cluster.eu-west-1.api.aws":       "eu-west-1",
		"proxy.eu-west-1.example":                       "",
	} {
		if gotID, region := kubeconfig.Endpoint("https://" + host); region != want || (gotID == id) != (want != "") {
			t.Errorf("%s: got %q in %q", host, gotID, region)
		}
	}
}
