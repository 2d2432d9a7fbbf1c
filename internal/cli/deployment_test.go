package cli_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nodemedic/nodemedic/internal/cli/render"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/result"
	"github.com/nodemedic/nodemedic/internal/state"
)

func TestRepair(t *testing.T) {
	s := newShell(t, lostEntry())
	s.piping("y\n").run(2, "repair", "prod").prints("planned[CreateAccessEntry]").says("no terminal", "--yes")
	s.run(2, "repair", "prod", "-o", "json").document()
	s.wantNoWrites()

	c := s.run(0, "repair", "prod", "--yes", "-o", "json").says("plan: create the EC2 access entry").document().Clusters[0]
	if !s.restored() || c.Findings[0].Code != "AccessEntryMissing" || len(c.Actions) != 2 {
		t.Fatalf("%+v", c)
	}
	for _, action := range c.Actions {
		if action.Status != result.Applied || !action.Verified || action.ID != "" {
			t.Errorf("want it applied and verified, with no journal ID: %+v", action)
		}
	}
	s.ResetCalls()
	s.run(0, "repair", "prod").says("nothing was written")
	s.wantNoWrites()
}

func TestARefusedWriteIsAFailure(t *testing.T) {
	s := newShell(t, lostEntry())
	s.deny("eks:CreateAccessEntry")
	s.run(2, "repair", "prod", "--yes").prints("failed[CreateAccessEntry]").says("could not create the EC2 access entry")
}

func TestDeployedGuardsHold(t *testing.T) {
	s := newShell(t, lostEntry()).deploy(`{"ignore": [{"cluster": "prod", "code": "AccessEntryMissing"}], "settleSeconds": 5}`)
	s.run(0, "repair", "prod", "--yes").says("!no deployment")
	s.run(0, "repair", "prod", "--yes", "--config", s.write("c.json", `{"settleSeconds": 0}`)).
		says("c.json overrides the deployed settleSeconds: 0 in place of 5", "!ignore")
	s.wantNoWrites()
	s.run(0, "repair", "prod", "--yes", "--config", s.write("c.json", `{"ignore": []}`)).says(`overrides the deployed ignore: none in place of [{"cluster":"prod"`)
	if !s.restored() {
		t.Error("the override did not hold")
	}
}

func TestADeploymentThatCannotBeRead(t *testing.T) {
	for _, denied := range []string{"lambda:GetFunctionConfiguration", "dynamodb:*"} {
		t.Run(denied, func(t *testing.T) {
			s := newShell(t, lostEntry()).deploy(`{}`)
			s.deny(denied)
			event := s.write("e.json", deletion(sample.AccountID, "prod", sample.NodeRoleARN))
			s.run(1, "diagnose", "prod").prints("AccessEntryMissing").says("going on without")
			s.run(1, "replay", event, "--live").says("going on without")
			s.run(2, "repair", "prod", "--yes").says("nothing was written", "--without-deployment")
			s.run(2, "replay", event, "--live", "--yes").says("nothing was written")
			s.run(2, "pause")
			s.wantNoWrites()
			s.run(0, "repair", "prod", "--yes", "--without-deployment").prints("!nodemedic undo").says("which might forbid a write")
			if !s.restored() {
				t.Error("not restored")
			}
		})
	}
}

func TestOperatingNeedsADeployment(t *testing.T) {
	s := newShell(t, sample.Managed())
	for _, args := range []string{"history", "undo x", "forget prod r", "pause", "resume", "doctor"} {
		s.run(2, strings.Fields(args)...).says("not deployed in this account")
	}
}

func TestPauseAndResume(t *testing.T) {
	s := newShell(t, lostEntry()).deploy(`{}`)
	s.run(0, "pause").prints("writes to all clusters are paused until you run nodemedic resume (by " + person)
	s.run(1, "repair", "prod", "--yes", "--without-deployment").prints("skipped[CreateAccessEntry]", "paused writes at")
	for _, pause := range decode[struct{ Pauses []state.Pause }](s.run(0, "pause", "prod", "--for", "2d", "-o", "json")).Pauses {
		if pause.Cluster == "prod" && pause.Until.Sub(pause.At) != 48*time.Hour {
			t.Errorf("%+v", pause)
		}
	}
	s.run(0, "resume").prints("lifted the pause of all clusters", "writes to prod are paused until 20")
	s.run(1, "repair", "prod", "--yes")
	s.wantNoWrites()
	s.run(0, "pause", "prdo").prints("writes to prdo are paused").says("so this pause stops nothing yet; did you mean prod?")
	s.run(0, "pause", "zzzzzz").says("the known ones are: prod")
	s.run(0, "resume", "zzzzzz")
	s.run(0, "resume", "prdo")
	s.run(0, "resume", "prod").prints("no pause holds")
	s.run(0, "resume", "prod").prints("there was no pause of prod")
	s.run(0, "repair", "prod", "--yes")
}

func TestPauseNeedsNoSTS(t *testing.T) {
	s := newShell(t, sample.Empty()).deploy(`{}`)
	s.deny("sts:*")
	s.run(0, "pause").prints("are paused").says("will not name you")
}

func TestHistoryAndUndo(t *testing.T) {
	s := newShell(t, lostEntry()).deploy(`{}`)
	s.run(0, "history").prints("no writes")
	s.run(0, "repair", "prod", "--yes").prints("nodemedic undo ")
	s.run(0, "history", "prod", "--limit", "1").prints("applied[AssociateAccessPolicy]", "repair by "+person, "!CreateAccessEntry").says("older records")
	records := decode[struct{ Records []state.Record }](s.run(0, "history", "-o", "json")).Records
	if len(records) != 2 {
		t.Fatalf("%+v", records)
	}
	s.run(2, "undo", "nonsense").says(`no record "nonsense"`)
	s.run(0, "undo", records[1].ID).prints("applied[DeleteAccessEntry]")
	if sample.Prod(s.Account()).AccessEntry(sample.NodeRoleARN) != nil {
		t.Error("the entry is still there")
	}
	s.run(2, "undo", records[1].ID).says("has since been deleted")
}

func TestForget(t *testing.T) {
	s := newShell(t, sample.AutoMode()).deploy(`{}`)
	s.run(2, "forget", "prod", "nobody").says("its node roles are: prod-node")
	s.run(2, "forget", "prdo", "prod-node").says("did you mean prod?")
	s.run(0, "forget", "prod", "prod-node").prints("forgot " + sample.NodeRoleARN)
	s.run(0, "roles", "prod").prints("would not be restored")
	s.Edit(func(a *account.Account) { sample.Prod(a).DeleteAccessEntry(sample.NodeRoleARN) })
	s.run(1, "diagnose", "prod").prints("skipped[CreateAccessEntry]")
}

func TestDoctor(t *testing.T) {
	s := newShell(t, sample.Empty()).deploy(`{}`) // with no rules
	s.run(1, "doctor").prints("  ok  queue", "failed[", "  fix ")
	if checks := decode[struct{ Checks []render.Check }](s.run(1, "doctor", "-o", "json")).Checks; len(checks) < 6 {
		t.Errorf("%+v", checks)
	}
}

func TestSetupReads(t *testing.T) {
	s := newShell(t, sample.AutoMode())
	before := s.run(0, "setup-reads", "prod").prints("--principal-arn arn:aws:iam::111122223333:role/nodemedic", "kind: ClusterRole").says("must have been deployed")
	if after := s.deploy(`{}`).run(0, "setup-reads", "prod"); after.stdout != before.stdout || after.stderr != "" {
		t.Errorf("got:\n%s%s", after.stdout, after.stderr)
	}
	if out, err := exec.Command("bash", "-n", "-c", before.stdout).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	s.wantNoWrites()
}

func TestPauseWorksOnANewerDeployment(t *testing.T) {
	s := newShell(t, lostEntry()).deploy(`{"aLaterGuard": true}`)
	s.run(2, "repair", "prod", "--yes").says("aLaterGuard")
	s.run(0, "pause")
	if pauses := s.DynamoDB.Items("state"); len(pauses) != 1 {
		t.Errorf("the table holds %v", pauses)
	}
}
