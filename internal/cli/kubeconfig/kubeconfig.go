// Package kubeconfig tells which EKS cluster kubectl would talk to. It keeps no credential, and runs no exec command.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/textfile"
)

// maxSize is room for thousands of clusters with their certificates.
const maxSize = 32 << 20

// ErrNoContext says that no file sets a current context, or that there is no file.
var ErrNoContext = errors.New("no kubeconfig sets a current context")

// Target is the EKS cluster of a context. What the kubeconfig does not tell is empty.
type Target struct {
	Context, Cluster, Region, Account, Profile string
	// EndpointID tells the cluster from others of its name.
	EndpointID string
}

// file is the little that is kept of a kubeconfig.
type file struct {
	CurrentContext string `yaml:"current-context"`
	Contexts       []entry
	Clusters       []entry
	Users          []entry
}

// entry is an item of any of the three lists.
type entry struct {
	Name    string
	Context struct{ Cluster, User string }
	Cluster struct{ Server string }
	User    struct{ Exec command }
}

type command struct {
	Args []string
	Env  []struct{ Name, Value string }
}

// Paths lists the files that kubectl reads.
func Paths() []string {
	if list := os.Getenv("KUBECONFIG"); list != "" {
		return filepath.SplitList(list)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	return []string{filepath.Join(home, ".kube", "config")}
}

// Current merges the files as kubectl does: the first to set the current context, or an entry of some name, wins, and
// one that does not exist is passed over.
func Current(paths []string) (Target, error) {
	var all file
	for _, path := range paths {
		f, err := read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		if err != nil {
			return Target{}, fmt.Errorf("%s: %w", path, err)
		}
		all = file{
			CurrentContext: cmp.Or(all.CurrentContext, f.CurrentContext), Contexts: append(all.Contexts, f.Contexts...),
			Clusters: append(all.Clusters, f.Clusters...), Users: append(all.Users, f.Users...),
		}
	}
	if all.CurrentContext == "" {
		return Target{}, ErrNoContext
	}
	current := named(all.Contexts, all.CurrentContext)
	if current.Name == "" {
		return Target{}, fmt.Errorf("the kubeconfig does not define its current context, %.120q", all.CurrentContext)
	}
	cluster, user := current.Context.Cluster, current.Context.User
	target := targetOf(cluster, named(all.Clusters, cluster).Cluster.Server, named(all.Users, user).User.Exec)
	if target.Context = current.Name; target.Cluster == "" {
		return Target{}, fmt.Errorf("the kubeconfig's current context, %.120q, names no EKS cluster", current.Name)
	}
	return target, nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

func read(path string) (f file, err error) {
	in, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer in.Close()
	text, err := textfile.ReadAll(in, maxSize)
	if err != nil {
		return f, err
	}
	if err := yaml.Unmarshal(text, &f); err != nil { // its message may quote a token
		if line := lineNumber.FindString(err.Error()); line != "" {
			return f, errors.New("is not a valid kubeconfig, at " + line)
		}
		return f, errors.New("is not a valid kubeconfig")
	}
	return f, nil
}

func named(entries []entry, name string) entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return entry{}
}

var (
	eksctlName = regexp.MustCompile(`^([\w-]+)\.([a-z0-9-]+)\.eksctl\.io$`)
	// endpointHost is ID.SHARD.REGION under EKS's domain, or ID.SHARD.eks-cluster.REGION under the dual-stack one.
	endpointHost = regexp.MustCompile(`^([0-9a-f]{32})\.(?:[a-z0-9-]+\.)*?([a-z]+(?:-[a-z]+)+-[0-9]+)\.(?:eks\.amazonaws\.com|api\.)`)
)

// targetOf trusts the cluster's entry before the exec stanza, whose region is only that of the STS which it asks, and
// whose name is an ID on an Outpost.
func targetOf(entryName, server string, exec command) Target {
	var t Target
	if a := arn.Parse(entryName); a.Service == "eks" && a.Kind() == "cluster" {
		t.Cluster, t.Region, t.Account = arn.Name(entryName), a.Region, a.Account
	} else if parts := eksctlName.FindStringSubmatch(entryName); parts != nil {
		t.Cluster, t.Region = parts[1], parts[2]
	}
	id, region := Endpoint(server)
	t.EndpointID = id
	t.Region = cmp.Or(t.Region, region, exec.flag("--region"), exec.env("AWS_REGION"), exec.env("AWS_DEFAULT_REGION"))
	t.Profile = cmp.Or(exec.flag("--profile"), exec.env("AWS_PROFILE"), exec.env("AWS_DEFAULT_PROFILE"))
	switch {
	case t.Cluster != "":
	case slices.Contains(exec.Args, "get-token"): // the AWS CLI
		t.Cluster = exec.flag("--cluster-name")
	case slices.Contains(exec.Args, "token"): // aws-iam-authenticator
		t.Cluster = cmp.Or(exec.flag("-i"), exec.flag("--cluster-id"))
	}
	return t
}

// Endpoint takes apart the URL of an EKS cluster's API. Both parts are empty for any other, such as a tunnel's.
func Endpoint(server string) (id, region string) {
	address, err := url.Parse(server)
	if err != nil {
		return "", ""
	}
	if parts := endpointHost.FindStringSubmatch(strings.ToLower(address.Hostname())); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

func (c command) flag(name string) (value string) {
	for i, arg := range c.Args {
		if joined, found := strings.CutPrefix(arg, name+"="); found {
			value = joined
		} else if arg == name && i+1 < len(c.Args) {
			value = c.Args[i+1]
		}
	}
	return value
}

func (c command) env(name string) (value string) {
	for _, variable := range c.Env {
		if variable.Name == name {
			value = variable.Value
		}
	}
	return value
}
