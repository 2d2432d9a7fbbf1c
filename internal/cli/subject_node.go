package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/collect"
	"github.com/nodemedic/nodemedic/internal/event"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// node is a name that holds an instance's ID or its private address.
type node struct{ name, instance, address string }

var (
	instanceID     = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)
	regionalDomain = regexp.MustCompile(`^([a-z0-9-]+)\.compute\.internal$`)
)

// parseNode is zero for any other name. The region is empty for a domain of the VPC's own, or none.
func parseNode(name string) (n node, region string) {
	host, domain, _ := strings.Cut(strings.TrimSuffix(name, "."), ".")
	digits, byAddress := strings.CutPrefix(host, "ip-")
	switch address, err := netip.ParseAddr(strings.ReplaceAll(digits, "-", ".")); {
	case instanceID.MatchString(host):
		n = node{name: name, instance: host}
	case byAddress && err == nil && address.Is4():
		n = node{name: name, address: address.String()}
	default:
		return node{}, ""
	}
	if domain == "ec2.internal" {
		return n, "us-east-1"
	}
	if parts := regionalDomain.FindStringSubmatch(domain); parts != nil {
		return n, parts[1]
	}
	return n, ""
}

// machine is an instance, and the cluster that its tags name, if any.
type machine struct{ id, region, cluster string }

func (m machine) title(asked node) string {
	if asked.name == m.id {
		return m.id
	}
	return asked.name + " (" + m.id + ")"
}

// findNode looks in the session's region and then, for an ID, in the others. An address may be in use in each of them.
func (a *app) findNode(ctx context.Context, s *session, n node, mayBeCluster bool) (machine, error) {
	a.progress("looking for %s", n.name)
	found, err := s.machines(ctx, s.region, n)
	if err != nil {
		return machine{}, fmt.Errorf("looking for %s: %w", n.name, err)
	}
	where := s.region
	if len(found) == 0 && n.instance != "" && a.region == "" {
		var everywhere bool
		if found, everywhere = s.machinesElsewhere(ctx, n); everywhere {
			where += " or any other watched region"
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(found), func(m machine) bool { return m.cluster == "" })
	switch {
	case len(nodes) == 1:
		return nodes[0], nil
	case len(nodes) > 1: // VPCs may overlap
		var choices []string
		for _, m := range nodes {
			choices = append(choices, m.id+" of "+m.cluster)
		}
		return machine{}, fmt.Errorf("%s could be %s; give the instance's ID", n.name, render.List(choices, "or"))
	case len(found) > 0:
		m := found[0]
		return machine{}, fmt.Errorf("no tag of %s names a cluster; if it is meant to be a node, run %s",
			m.title(n), render.Command(a.profile, "diagnose", "CLUSTER", "--instance", m.id, "--region", m.region))
	}
	missing := "instance " + n.instance
	why := "EC2 forgets an instance about an hour after its end"
	if n.address != "" {
		missing, why = "instance with the address "+n.address, "an instance loses its address at its end"
	}
	if mayBeCluster {
		missing = "cluster of that name and no " + missing
	}
	err = errors.New("there is no " + missing + " in " + where + "; " + why + ", so try its cluster's name")
	if s.accountFile != "" {
		err = inFile(s.accountFile, err)
	}
	return machine{}, err
}

// machinesElsewhere also reports whether every region answered, or is closed.
func (s *session) machinesElsewhere(ctx context.Context, n node) (found []machine, everywhere bool) {
	ctx, stop := context.WithTimeout(ctx, timing.RegionTimeout)
	defer stop()
	regions, err := collect.Regions(ctx, s.Clients, s.Settings)
	regions = slices.DeleteFunc(regions, func(region string) bool { return region == s.region })
	everywhere = err == nil
	var mu sync.Mutex
	var searches sync.WaitGroup
	for _, region := range regions {
		searches.Go(func() {
			there, err := s.machines(ctx, region, n)
			mu.Lock()
			defer mu.Unlock()
			if found = append(found, there...); len(there) > 0 {
				stop() // a silent region need not be waited for
			}
			if err != nil && !awsapi.IsRegionClosed(err) {
				everywhere = false
			}
		})
	}
	searches.Wait()
	return found, everywhere
}

// machines asks by address and not by DNS name, since a VPC's own domain is in the node's name and not in EC2's.
func (s *session) machines(ctx context.Context, region string, n node) ([]machine, error) {
	filter := ec2types.Filter{Name: new("instance-id"), Values: []string{n.instance}}
	if n.address != "" {
		filter = ec2types.Filter{Name: new("private-ip-address"), Values: []string{n.address}}
	}
	input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{filter}, IncludeManagedResources: new(true)}
	var found []machine
	for pages := ec2.NewDescribeInstancesPaginator(s.Clients.In(region).EC2(), input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				tags := map[string]string{}
				for _, tag := range instance.Tags {
					tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
				}
				found = append(found, machine{id: aws.ToString(instance.InstanceId), region: region, cluster: event.ClusterOfTags(tags)})
			}
		}
	}
	return found, nil
}
