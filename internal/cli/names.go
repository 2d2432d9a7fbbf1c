package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/arn"
	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/collect"
)

// hintTimeout bounds the reads that only make a message or a completion more helpful.
const hintTimeout = 4 * time.Second

// maxClusterName is EKS's limit.
const maxClusterName = 100

func isClusterName(name string) bool {
	return regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`).MatchString(name)
}

func checkClusterName(name string) error {
	if parsed := arn.Parse(name); parsed.Kind() == "cluster" {
		return fmt.Errorf("give the cluster's name and not its ARN: %s --region %s", arn.Name(name), parsed.Region)
	}
	if len(name) > maxClusterName {
		return fmt.Errorf("a cluster's name has at most %d characters", maxClusterName)
	}
	return nil
}

// nearest are the few known names that a mistyped one may have meant, the likeliest first.
func nearest(typed string, known []string) []string {
	typed = strings.ToLower(typed)
	distance := func(name string) int { return levenshtein.ComputeDistance(typed, strings.ToLower(name)) }
	near := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		lower := strings.ToLower(name)
		return distance(name) > max(2, len(name)/4) && !strings.Contains(lower, typed) && !strings.Contains(typed, lower)
	})
	slices.SortFunc(near, func(a, b string) int { return cmp.Or(distance(a)-distance(b), strings.Compare(a, b)) })
	near = slices.Compact(near)
	return near[:min(len(near), 5)]
}

// otherNames ends a sentence about a name that is not among the known ones.
func otherNames(typed string, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	switch near := nearest(typed, known); {
	case len(near) > 0:
		return "did you mean " + render.List(near, "or") + "?"
	case len(known) > 10:
		return fmt.Sprintf("the known ones are: %s and %d more", strings.Join(known[:9], ", "), len(known)-9)
	case len(known) > 0:
		return "the known ones are: " + render.List(known, "and")
	}
	return "check the name"
}

// noSuchCluster says where a cluster of that name is, or what the name may have meant.
func (s *session) noSuchCluster(ctx context.Context, name string) error {
	ctx, stop := context.WithTimeout(ctx, hintTimeout)
	defer stop()
	regions, _ := collect.Regions(ctx, s.Clients, s.Settings) // without them, the message is about this region alone
	regions = append(slices.DeleteFunc(regions, func(region string) bool { return region == s.region }), s.region)
	names := collect.Clusters(ctx, s.Clients, regions).Names

	message := fmt.Sprintf("there is no cluster %q in %s", name, s.region)
	if s.accountFile != "" {
		message = s.accountFile + ": " + message
	}
	var elsewhere, near []string
	for _, region := range slices.Sorted(maps.Keys(names)) {
		if region != s.region && slices.Contains(names[region], name) {
			elsewhere = append(elsewhere, "--region "+region)
		} else if region != s.region {
			for _, other := range nearest(name, names[region]) {
				near = append(near, other+" in "+region)
			}
		}
	}
	here, listed := names[s.region]
	switch near = append(nearest(name, here), near...); {
	case len(elsewhere) > 0:
		return fmt.Errorf("%s, but there is with %s", message, render.List(elsewhere, "or"))
	case len(near) > 0:
		return fmt.Errorf("%s; did you mean %s?", message, render.List(near[:min(len(near), 5)], "or"))
	case len(here) > 10:
		return fmt.Errorf("%s; the clusters there are: %s and %d more", message, strings.Join(here[:9], ", "), len(here)-9)
	case len(here) > 0:
		return fmt.Errorf("%s; the clusters there are: %s", message, strings.Join(here, ", "))
	case listed:
		return fmt.Errorf("%s, which has no clusters", message)
	}
	return fmt.Errorf("%s", message)
}

// clusterNames lists the clusters of the caller's region, or none if it cannot.
func (a *app) clusterNames(ctx context.Context) []string {
	cfg, err := a.awsConfig(ctx)
	if err != nil {
		return nil
	}
	return collect.Clusters(ctx, awsapi.New(cfg), []string{cfg.Region}).Names[cfg.Region]
}

func completions(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(strings.ToLower(name), strings.ToLower(prefix)) })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
