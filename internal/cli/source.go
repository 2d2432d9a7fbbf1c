package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
)

// source holds the flags that say where a cluster is read from.
type source struct {
	accountFile string
	readCluster readCluster
}

func (f *source) addFlags(cmd *cobra.Command, tries bool) {
	cmd.Flags().StringVar(&f.accountFile, "account", "", "read the account `FILE` that capture wrote, and not AWS")
	f.readCluster.addFlag(cmd, tries)
}

// open is a session for reading. The cluster, which may be empty, picks an account file's region.
func (a *app) open(cmd *cobra.Command, from source, cluster string) (s *session, err error) {
	if from.accountFile != "" {
		s, err = a.openFile(from.accountFile, cluster)
	} else {
		s, err = a.connect(cmd.Context(), toRead)
	}
	if err == nil {
		from.readCluster.apply(cmd, s)
	}
	return s, err
}

func readAccount(name string) (*account.Account, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, inFile(name, err)
	}
	defer file.Close()
	a, err := account.Read(file)
	if err != nil {
		return nil, inFile(name, err)
	}
	return a, nil
}

func clustersIn(held *account.Account) (names []string) {
	for _, region := range held.Regions {
		for _, c := range region.Clusters {
			names = append(names, c.Name)
		}
	}
	return names
}

// openFile serves an account file in memory. It looks at nothing in the AWS configuration.
func (a *app) openFile(name, cluster string) (*session, error) {
	a.profile = "" // so no result may say that it read the account
	settings, err := loadSettings(a.configFile)
	if err != nil {
		return nil, err
	}
	held, err := readAccount(name)
	if err != nil {
		return nil, err
	}
	region, err := a.regionIn(held, cluster)
	if err != nil {
		return nil, inFile(name, err)
	}
	cloud := fakeaws.New(held)
	s := newSession(cloud.Config(region), cloud)
	s.Settings, s.Account, s.accountFile, s.held = settings, held.AccountID, name, held
	// Whoever put a cluster's objects in the file has opted in. Without any, there is no failed read to speak of.
	a.notedUnread = true
	for _, region := range held.Regions {
		for _, c := range region.Clusters {
			if c.Kubernetes != nil {
				s.Settings.ReadClusters, a.notedUnread = append(s.Settings.ReadClusters, c.Name), false
			}
		}
	}
	return s, nil
}

func (a *app) regionIn(held *account.Account, cluster string) (string, error) {
	regions := slices.Sorted(maps.Keys(held.Regions))
	where := func(keep func(*account.Region) bool) []string {
		return slices.DeleteFunc(slices.Clone(regions), func(name string) bool { return !keep(held.Regions[name]) })
	}
	holding := where(func(r *account.Region) bool { return r.Cluster(cluster) != nil })
	switch {
	case len(regions) == 0:
		return "", errors.New("the account has no regions, and so no clusters")
	case slices.Contains(regions, a.region):
		return a.region, nil
	case a.region != "":
		return "", fmt.Errorf("the account has no region %.80q, only %s", a.region, render.List(regions, "and"))
	case len(holding) > 1:
		return "", fmt.Errorf("there is a cluster %s in %s; choose one with --region", cluster, render.List(holding, "and"))
	}
	return slices.Concat(holding, where(func(r *account.Region) bool { return len(r.Clusters) > 0 && !r.Denied }), regions)[0], nil
}

// completeCluster offers the names of clusters for a command's first argument.
func (a *app) completeCluster(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	a.redraws = false
	var found []string
	if flag := cmd.Flags().Lookup("account"); flag != nil && flag.Changed {
		if held, err := readAccount(flag.Value.String()); err == nil {
			found = clustersIn(held)
		}
	} else {
		ctx, stop := context.WithTimeout(cmd.Context(), hintTimeout)
		defer stop()
		found = a.clusterNames(ctx)
	}
	return completions(slices.DeleteFunc(found, func(name string) bool { return !isClusterName(name) }), prefix)
}
