package cli_test

import (
	"fmt"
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

func TestOneFaultOfManyGroupsFitsTheScreen(t *testing.T) {
	a := failedGroup()
	site := sample.ProdSite(a)
	for i := range 12 {
		site.FailNodegroup(site.AddNodegroup(fmt.Sprint("workers-", i), sample.NodeRole(a)))
	}
	s := newShell(t, sample.Empty()).wide()
	file := s.save("account.json", a)
	r := s.run(1, "diagnose", "prod", "--account", file).prints("error[NatGatewayNotPublic]", "aws ec2 replace-route", "--details adds")
	if lines := strings.Count(r.stdout, "\n"); lines > 25 {
		t.Errorf("%d lines:\n%s", lines, r.stdout)
	}
	s.run(1, "diagnose", "prod", "--account", file, "--details").prints("workers-11  failing")
}

// A repair cannot be run again with --details, so its output must lead to what Terraform needs.
func TestARepairLeadsToItsImportBlocks(t *testing.T) {
	t.Run("with a journal", func(t *testing.T) {
		s := newShell(t, lostEntry()).deploy("{}")
		s.run(0, "repair", "prod", "--yes").prints("nodemedic history --details", "!import {")
		s.run(0, "history").prints("--details adds import blocks", "!import {")
		s.run(0, "history", "--details").prints("import {", `id = "prod:`+sample.NodeRoleARN+`"`)
	})
	t.Run("without one", func(t *testing.T) {
		newShell(t, lostEntry()).run(0, "repair", "prod", "--yes").prints(`with the ID "prod:`+sample.NodeRoleARN+`"`, `with the ID "prod#`, "!history")
	})
}
