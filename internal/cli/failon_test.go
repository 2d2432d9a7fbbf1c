package cli_test

import (
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

// warned is a cluster whose only finding is a warning.
func warned() *account.Account {
	a := sample.AutoMode()
	useOtherResolvers(sample.Home(a))
	return a
}

func useOtherResolvers(region *account.Region) {
	region.DhcpOptions[0].DhcpConfigurations[1].Values = []account.AttributeValue{{Value: "10.9.0.53"}}
}

func TestFailOnAWarning(t *testing.T) {
	s := newShell(t, warned())
	s.run(0, "diagnose", "prod").prints("warning[")
	s.run(0, "diagnose", "prod", "--fail-on", "error")
	s.run(1, "diagnose", "prod", "--fail-on", "warning")
	s.run(1, "diagnose", "--all", "--fail-on", "unknown")
	s.run(1, "repair", "prod", "--yes", "--fail-on", "WARNING")
	s.run(2, "diagnose", "prod", "--fail-on", "info").says("error, warning or unknown")
}

func TestFailOnWhatCouldNotBeRead(t *testing.T) {
	s := newShell(t, sample.Managed())
	s.run(0, "diagnose", "prod", "--fail-on", "unknown")
	s.deny("ec2:DescribeRouteTables")
	s.run(0, "diagnose", "prod", "--fail-on", "warning").prints("unknown[ReadFailed]")
	s.run(1, "diagnose", "prod", "--fail-on", "unknown")
}
