//go:build linux

package cli_test

import (
	"testing"

	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
	"github.com/nodemedic/nodemedic/internal/state"
)

func TestUndoAsksAtATerminal(t *testing.T) {
	s := newShell(t, lostEntry()).deploy(`{}`).with("NO_COLOR=1")
	s.run(0, "repair", "prod", "--yes")
	history := func() []state.Record {
		return decode[struct{ Records []state.Record }](s.run(0, "history", "-o", "json")).Records
	}
	records := history()
	association, entry := records[0].ID, records[1].ID

	s.ResetCalls()
	for _, answer := range []string{"\n", "n\n", "yesterday\n", ctrlD} {
		s.onTerminal(2, "[y/N] ", answer, "undo", entry).
			prints("create the EC2 access entry of prod-node", "will lose this access", "prod in eu-west-1, account 111122223333?", "nothing was undone")
	}
	s.onTerminal(2, "[y/N] ", ctrlC, "undo", entry).prints("interrupted")
	s.wantNoWrites()

	s.onTerminal(0, "[y/N] ", "y\n", "undo", association).prints("applied[DisassociateAccessPolicy]")
	s.onTerminal(0, "[y/N] ", "n\n", "undo", entry, "--yes").prints("applied[DeleteAccessEntry]", "![y/N]")
	if sample.Prod(s.Account()).AccessEntry(sample.NodeRoleARN) != nil {
		t.Error("the entry is still there")
	}

	s.ResetCalls()
	for _, record := range history() {
		if record.Undoes != "" {
			s.onTerminal(2, "[y/N] ", "n\n", "undo", record.ID).prints("undo never grants it", "![y/N]")
		}
	}
	s.wantNoWrites()
}
