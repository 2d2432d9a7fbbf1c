package cli_test

import (
	"testing"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/sample"
)

func TestDoctorSendsATestOnlyWhenAsked(t *testing.T) {
	s := newShell(t, sample.Empty()).deploy(`{}`)
	topic := s.SNS.CreateTopic(sample.Region, "alerts")
	s.Edit(func(a *account.Account) {
		sample.Home(a).Functions[0].Environment.Variables[config.EnvTopicARN] = topic
	})
	wantSent := func(n int) {
		t.Helper()
		if events, mail := s.EventBridge.Published(), s.SNS.Published(); len(events) != n || len(mail) != n {
			t.Errorf("sent %d events and %d messages, want %d of each", len(events), len(mail), n)
		}
	}
	s.run(1, "doctor").prints("has no subscriber", "aws sns subscribe")
	wantSent(0)
	s.run(1, "doctor", "--send-test").prints("test to the bus default", "test to the topic")
	wantSent(2)
}
