package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/collect/kube"
	"github.com/nodemedic/nodemedic/internal/snapshot"
	"github.com/nodemedic/nodemedic/internal/timing"
)

func kubeReaders() []reader {
	awsAuth := inside(snapshot.AwsAuthPart, Access, readAwsAuth)
	awsAuth.When = func(c *Collector) bool { return c.readsInside() && c.s.Cluster.AuthMode != snapshot.API }
	webhooks := inside(snapshot.WebhooksPart, Full, readWebhooks)
	webhooks.After = []snapshot.Part{snapshot.CniPart}
	karpenter := inside(snapshot.KarpenterPart, Full, readKarpenterAccount)
	karpenter.After, karpenter.When = []snapshot.Part{snapshot.NodeClassesPart}, func(c *Collector) bool {
		return slices.ContainsFunc(c.s.Kube.NodeClasses, func(class snapshot.NodeClass) bool { return class.Kind == snapshot.Karpenter })
	}
	return []reader{
		awsAuth,
		karpenter,
		inside(snapshot.NodeClassesPart, Access, readNodeClasses),
		inside(snapshot.NodeClaimsPart, Progress, readNodeClaims),
		inside(snapshot.KubeNodesPart, Progress, readKubeNodes),
		inside(snapshot.CniPart, Full, readCni),
		webhooks,
	}
}

func (c *Collector) readsInside() bool {
	wanted := c.TryCluster || c.Settings.Reads(c.Name) || c.Inside != nil
	return wanted && c.s.Cluster.Running()
}

// onlyTries reports whether the cluster's own API is read though nobody asked for that.
func (c *Collector) onlyTries() bool { return c.TryCluster && !c.Settings.Reads(c.Name) }

// forgoTriedReads leaves the snapshot as if the parts that were only tried, and failed, had never been wanted.
func (c *Collector) forgoTriedReads() {
	if !c.onlyTries() {
		return
	}
	failed := c.s.Unread
	c.s.Unread, c.s.Forgone = nil, slices.Clone(c.s.Forgone)
	for _, u := range failed {
		switch {
		case u.Cause.Inside(): // a part that needed one of them
		case u.Part.Inside() && u.Cause == "":
			c.s.Forgone = append(c.s.Forgone, u)
			c.s.Read = slices.DeleteFunc(c.s.Read, func(part snapshot.Part) bool { return part == u.Part })
		default:
			c.s.Unread = append(c.s.Unread, u)
		}
	}
	slices.SortFunc(c.s.Forgone, func(a, b snapshot.Unread) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Resource, b.Resource))
	})
	if !c.s.Has(snapshot.WebhooksPart) { // the one part that can fail halfway
		c.s.Kube.Webhooks, c.s.Kube.NamespaceLabels = nil, nil
	}
}

// inside is a reader of the cluster's own API. All share one client, so an unreachable cluster is waited for once.
func inside(part snapshot.Part, depth Depth, read func(context.Context, *Collector, *kube.Client) error) reader {
	return reader{
		Part: part, Depth: depth, Needs: []snapshot.Part{snapshot.ClusterPart}, When: (*Collector).readsInside,
		Read: func(ctx context.Context, c *Collector) error {
			if c.Inside != nil {
				return nil
			}
			ctx, cancel := awsapi.ForOneCall(ctx)
			defer cancel()
			client, err := once(c, "Kubernetes client", func() (*kube.Client, error) { return c.kubeClient(ctx) })
			if err != nil {
				return err
			}
			return read(ctx, c, client)
		},
	}
}

func (c *Collector) kubeClient(ctx context.Context) (*kube.Client, error) {
	client, err := kube.New(ctx, c.aws, c.Name, c.s.Cluster.Endpoint, c.s.Cluster.CA)
	if err == nil && c.onlyTries() {
		client.Timeout = timing.ClusterTryTimeout
	}
	return client, err
}

// Knock tries the own API of all the targets at once, so that the waits for those that never answer overlap. It says
// why each is out of reach, or "". One that cannot be described is left for its look to report.
func Knock(ctx context.Context, clients *awsapi.Clients, targets []Target, describesAtOnce int) []string {
	ctx = awsapi.ReadOnly(ctx)
	reasons := make([]string, len(targets))
	turns := make(chan struct{}, describesAtOnce)
	var all sync.WaitGroup
	for i, target := range targets {
		all.Go(func() {
			c := New(clients, target)
			if !c.onlyTries() {
				return
			}
			turns <- struct{}{}
			_, err := recoverErr(func() (bool, error) { return true, readCluster(ctx, c) })
			<-turns
			if err != nil || !c.readsInside() {
				return
			}
			client, err := c.kubeClient(ctx)
			if err == nil {
				err = client.Knock(ctx)
			}
			if err != nil {
				reasons[i] = awsapi.Reason(err)
			}
		})
	}
	all.Wait()
	return reasons
}

func readAwsAuth(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	c.s.Kube.AwsAuth, err = client.AwsAuth(ctx)
	return err
}

func readNodeClasses(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	kinds := []snapshot.Kind{snapshot.Karpenter}
	if c.s.Cluster.AutoMode {
		kinds = append(kinds, snapshot.AutoMode)
	}
	c.s.Kube.NodeClasses, err = listEach(kinds, func(kind snapshot.Kind) ([]snapshot.NodeClass, error) { return client.NodeClasses(ctx, kind) })
	return err
}

func readNodeClaims(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	c.s.Kube.NodeClaims, err = client.NodeClaims(ctx)
	return err
}

func readKubeNodes(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	c.s.Kube.Nodes, err = client.Nodes(ctx)
	return err
}

func readCni(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	c.s.Kube.Cni, err = client.Cni(ctx)
	return err
}

func readKarpenterAccount(ctx context.Context, c *Collector, client *kube.Client) (err error) {
	c.s.Kube.Karpenter, err = client.KarpenterAccount(ctx)
	return err
}

func readWebhooks(ctx context.Context, c *Collector, client *kube.Client) error {
	hooks, err := listEach([]string{kube.Mutating, kube.Validating}, func(kind string) ([]snapshot.Webhook, error) { return client.Webhooks(ctx, kind) })
	if err != nil {
		return err
	}
	services := convert(hooks, func(hook snapshot.Webhook) string { return hook.Service })
	lacking := each(c, snapshot.WebhooksPart, services, func(service string) (bool, error) { return client.LacksBackend(ctx, service) })
	for i, hook := range hooks {
		hooks[i].NoBackend = lacking[hook.Service]
	}
	sets := c.s.Kube.Cni.All()
	mayRefuse := func(hook snapshot.Webhook) bool {
		return hook.NoBackend || slices.ContainsFunc(sets, snapshot.DaemonSet.LacksPods)
	}
	if slices.ContainsFunc(hooks, mayRefuse) {
		namespaces := convert(sets, func(set snapshot.DaemonSet) string { return set.Namespace })
		c.s.Kube.NamespaceLabels = each(c, snapshot.WebhooksPart, namespaces, func(name string) (map[string]string, error) {
			return client.NamespaceLabels(ctx, name)
		})
	}
	c.s.Kube.Webhooks = hooks
	return nil
}

// listEach lists a few kinds in parallel, and gives all or nothing.
func listEach[Kind, Item any](kinds []Kind, list func(Kind) ([]Item, error)) ([]Item, error) {
	lists := make([][]Item, len(kinds))
	var reads errgroup.Group
	for i, kind := range kinds {
		reads.Go(func() (err error) {
			lists[i], err = list(kind)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(lists...), nil
}
