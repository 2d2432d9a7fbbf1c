package notify

import (
	"time"

	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/state"
	"github.com/nodemedic/nodemedic/internal/state/store"
	"github.com/nodemedic/nodemedic/internal/timing"
)

// DrillCluster is the cluster that a test incident names.
const DrillCluster = "nodemedic-test"

// Drill is the start and the end of an incident that tests the channels. It is an error, so that it takes a real one's route.
func Drill(account, region string, now time.Time) (opened, resolved state.Notice) {
	incident := state.Incident{
		Key: incidentKey(account, region, DrillCluster, now), Since: now, Codes: []finding.Code{"Test"},
		Cause: finding.Finding{
			Code: "Test", Severity: finding.Error, Resource: DrillCluster, Summary: "this is a test from nodemedic doctor, and nothing is wrong",
		},
	}
	opened = state.Notice{
		ID: store.NewID(now), Kind: state.IncidentOpened, At: now, Account: account, Region: region, Cluster: DrillCluster,
		Message: &state.Message{Incident: incident},
	}
	resolved = opened
	resolved.At = now.Add(timing.TestIncident)
	resolved.ID, resolved.Kind = store.NewID(resolved.At), state.IncidentResolved
	resolved.Message = &state.Message{Incident: incident, Ending: state.FaultsGone}
	return opened, resolved
}
