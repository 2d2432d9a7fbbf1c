package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func TestGoldenDemo(t *testing.T) {
	s := newShell(t, sample.Empty()).wide()
	demo := s.run(0, "demo").golden("demo")
	first, second, _ := strings.Cut(demo.stdout, "\n\nan Auto Mode cluster")
	for _, incident := range []string{first + "\n", second} {
		if lines := strings.Count(incident, "\n"); lines == 0 || lines > 25 {
			t.Errorf("an incident takes %d lines:\n%s", lines, incident)
		}
	}
	s.run(0, "demo", "--details").prints("import {", `resource "aws_eks_access_entry"`, "applied[CreateAccessEntry]", "!--details")
}

// failedGroup has a managed group that failed to create, since the NAT gateway's own subnet routes back to it.
func failedGroup() *account.Account {
	a := sample.Managed()
	site, web, home := sample.ProdSite(a), sample.Web(a), sample.Home(a)
	home.RouteTable(sample.PublicRouteTable).Routes = home.RouteTable(sample.PrivateRouteTable).Routes
	launched := account.At(sample.Now.Add(-25 * time.Minute))
	web.CreatedAt = launched
	for _, instance := range site.Instances(site.ScalingGroup(web)) {
		instance.LaunchTime = launched
	}
	site.FailNodegroup(web)
	return a
}

func TestGoldenFailingGroup(t *testing.T) {
	s := newShell(t, sample.Empty()).wide()
	file := s.save("account.json", failedGroup())
	s.run(1, "diagnose", "prod", "--account", file).golden("failing-group")
	s.run(1, "diagnose", "prod", "--account", file, "--details").golden("failing-group-details")
}
