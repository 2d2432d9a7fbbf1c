package overlay_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/forecast/overlay"
	"github.com/nodemedic/nodemedic/internal/testkit/plans"
	"github.com/nodemedic/nodemedic/internal/tfplan"
)

// However odd a plan is, laying it leaves the account that it was laid over as it was.
func FuzzLay(f *testing.F) {
	const values = `{"id":"` + sample.PrivateRouteTable + `","name":"prod","cluster_name":"prod","node_group_name":"web","role":"prod-node"}`
	for _, resource := range overlay.Types() {
		address := resource + ".a"
		f.Add(plans.New(sample.Region).Create(address, "").JSON())
		f.Add(plans.New(sample.Region).Destroy(address, "{}").JSON())
		f.Add(plans.New(sample.Region).Update(address, values, `{"vpc_id":"?local.a","subnet_ids":"?local.b"}`).JSON())
		f.Add(plans.New(sample.Region).ReplaceCreatingFirst(address, values, "").JSON())
	}
	base := sample.Managed()
	unchanged := base.Clone()
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := tfplan.Read(strings.NewReader(text))
		if err != nil {
			return
		}
		overlay.Lay(base, plan, plan.Changes, overlay.Options{Region: sample.Region, Now: sample.Now})
		if !reflect.DeepEqual(base, unchanged) {
			t.Fatal("it changed the account")
		}
	})
}
