package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/cli/kubeconfig"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/handler"
	"github.com/nodemedic/nodemedic/internal/quote"
)

// subject is what diagnose was pointed at. What that does not tell is empty.
type subject struct {
	// origin names it in a sentence, such as "the ARN".
	origin string
	// cluster and node are both set for a word that could be either. A cluster of that name then wins.
	cluster, nodegroup string
	node               node
	region, profile    string
	// account and endpointID tell the cluster from another of its name.
	account, endpointID string
}

// parseSubject reads diagnose's argument.
func parseSubject(word string) (subject, error) {
	if strings.HasPrefix(word, "arn:") {
		return subjectOfARN(word)
	}
	name := strings.TrimPrefix(word, "node/") // as kubectl get -o name prints it
	if strings.HasPrefix(name, "fargate-ip-") && !isClusterName(word) {
		return subject{}, fmt.Errorf("%.80q is a Fargate node, which has no instance to tell its cluster; give the cluster's name", name)
	}
	n, region := parseNode(name)
	t := subject{origin: "the node's name", node: n, region: region}
	if n == (node{}) || isClusterName(word) {
		t.cluster = word
		return t, checkClusterName(word)
	}
	return t, nil
}

func subjectOfARN(text string) (subject, error) {
	a := arn.Parse(text)
	t := subject{origin: "the ARN", region: a.Region, account: a.Account}
	switch parts, kind := strings.Split(a.Resource, "/"), a.Service+" "+a.Kind(); {
	case kind == "eks cluster" && len(parts) == 2:
		t.cluster = parts[1]
	case kind == "eks nodegroup" && len(parts) > 2:
		t.cluster, t.nodegroup = parts[1], parts[2]
	case kind == "ec2 instance" && len(parts) == 2:
		t.node, _ = parseNode(parts[1])
	}
	if named := isClusterName(t.cluster) || t.node.instance != ""; !named || t.region == "" || t.account == "" {
		return t, fmt.Errorf("%.160q is not the ARN of an EKS cluster, a node group or an instance", text)
	}
	return t, nil
}

// chooseSubject stands in for an argument that was left out.
func (a *app) chooseSubject(cmd *cobra.Command, from source, instance string) (subject, error) {
	if instance != "" {
		if !instanceID.MatchString(instance) {
			return subject{}, fmt.Errorf("--instance takes an instance's ID, and %.80q is none", instance)
		}
		return subject{node: node{name: instance, instance: instance}}, nil
	}
	if from.accountFile != "" {
		held, err := readAccount(from.accountFile)
		if err != nil {
			return subject{}, err
		}
		if names := clustersIn(held); len(names) == 1 {
			a.note("diagnosing %s, the only cluster in %s", names[0], from.accountFile)
			return subject{cluster: names[0]}, nil
		}
	}
	current, err := kubeconfig.Current(kubeconfig.Paths())
	if err != nil {
		return subject{}, usageError(cmd, fmt.Errorf("%w, so diagnose needs either CLUSTER or --all", err))
	}
	t := subject{
		origin: "the kubeconfig's context", cluster: current.Cluster, region: current.Region,
		account: current.Account, endpointID: current.EndpointID,
	}
	chosen := t.cluster
	if t.region != "" {
		chosen += " in " + t.region
	}
	if a.profile == "" && from.accountFile == "" && current.Profile != "" {
		t.profile, chosen = current.Profile, chosen+" with the profile "+current.Profile
	}
	a.note("diagnosing %s, from the kubeconfig's current context %s", chosen, current.Context)
	return t, nil
}

// openSubject opens the subject's account, and completes the request with its region, cluster and group.
func (a *app) openSubject(cmd *cobra.Command, from source, t subject, request *handler.Request) (*session, error) {
	ctx, narrowed := cmd.Context(), request.Nodegroup != "" || cmp.Or(request.Instance, t.node.instance) != t.node.instance
	tooNarrow := usageError(cmd, errors.New("--nodegroup and --instance go with a cluster, and not with a node or a group"))
	switch {
	case narrowed && (t.cluster == "" || t.nodegroup != ""):
		return nil, tooNarrow
	case t.region != "" && a.region != "" && t.region != a.region:
		return nil, fmt.Errorf("%s says %s, and --region says %s", t.origin, t.region, a.region)
	}
	a.region, a.profile = cmp.Or(t.region, a.region), cmp.Or(t.profile, a.profile)
	s, err := a.open(cmd, from, t.cluster)
	if err != nil {
		return nil, err
	}
	request.Cluster, request.Nodegroup = t.cluster, cmp.Or(t.nodegroup, request.Nodegroup)
	if plainName := t.node == (node{}) && t.account == "" && t.endpointID == ""; plainName {
		return s, nil
	}

	var described *ekstypes.Cluster
	if t.cluster != "" {
		a.progress("looking for %s", t.cluster)
		// A failure is met again, and told, by the read that follows.
		if out, err := s.Clients.In(s.region).EKS().DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &t.cluster}); err == nil {
			described = out.Cluster
		}
	}
	if err := s.checkIsSubject(ctx, t, described); err != nil {
		return nil, err
	}
	if t.node == (node{}) || described != nil || narrowed {
		return s, nil
	}
	found, err := a.findNode(ctx, s, t.node, t.cluster != "")
	if err != nil {
		return nil, err
	}
	s.region, request.Cluster, request.Instance = found.region, found.cluster, found.id
	a.note("%s is tagged as a node of %s in %s", found.title(t.node), found.cluster, found.region)
	return s, nil
}

// checkIsSubject keeps a cluster of the same name in another account from being diagnosed in the subject's place.
func (s *session) checkIsSubject(ctx context.Context, t subject, described *ekstypes.Cluster) error {
	if described != nil {
		s.Account = cmp.Or(arn.Parse(aws.ToString(described.Arn)).Account, s.Account)
	}
	if t.account != "" && s.Account == "" {
		if err := s.identify(ctx); err != nil {
			return err
		}
	}
	if t.account != "" && t.account != s.Account {
		if s.accountFile != "" {
			return fmt.Errorf("%s is of account %s, and %s holds account %s", t.origin, t.account, s.accountFile, s.Account)
		}
		return fmt.Errorf("%s is of account %s, and the credentials are of account %s; %s", t.origin, t.account, s.Account, howToReach(ctx, t.account))
	}
	if described == nil || t.account != "" || t.endpointID == "" {
		return nil
	}
	if id, _ := kubeconfig.Endpoint(aws.ToString(described.Endpoint)); id != "" && id != t.endpointID {
		return fmt.Errorf("%s is of another cluster than the %s in account %s, since their endpoints differ; "+
			"pass the --profile of its account, or name the cluster", t.origin, t.cluster, s.Account)
	}
	return nil
}

// howToReach names the profiles whose configuration says that they are of an account. It signs in to none.
func howToReach(ctx context.Context, account string) string {
	names, _ := configuredProfiles() // it is only a hint
	config, credentials := awsConfigFiles()
	ctx, stop := context.WithTimeout(ctx, hintTimeout)
	defer stop()
	var flags []string
	for _, name := range names {
		if ctx.Err() != nil || len(flags) == 3 {
			break
		}
		profile, err := awsconfig.LoadSharedConfigProfile(ctx, name, func(o *awsconfig.LoadSharedConfigOptions) {
			o.ConfigFiles, o.CredentialsFiles = []string{config}, []string{credentials}
		})
		if err == nil && cmp.Or(arn.Parse(profile.RoleARN).Account, profile.SSOAccountID) == account {
			flags = append(flags, quote.Shell("--profile", name))
		}
	}
	return "pass " + cmp.Or(render.List(flags, "or"), "the --profile of that account")
}
