package notify_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodemedic/nodemedic/internal/config"
	"github.com/nodemedic/nodemedic/internal/fakeaws"
	"github.com/nodemedic/nodemedic/internal/finding"
	"github.com/nodemedic/nodemedic/internal/notify"
	"github.com/nodemedic/nodemedic/internal/state"
)

func about(id, resource string, kind state.NoticeKind, severity finding.Severity) state.Notice {
	return state.Notice{ID: id, Kind: kind, Finding: &finding.Finding{Code: "Synthetic", Resource: resource, Severity: severity}}
}

func standingErrors(n int) (notices []state.Notice) {
	for i := range n {
		notices = append(notices, about(fmt.Sprint(i), fmt.Sprint(i), state.FindingOpened, finding.Error))
	}
	return notices
}

func TestAFullOutboxDropsTheLeastGraveFirst(t *testing.T) {
	group := groupFailed()
	group.ID = "group"
	mixed := []state.Notice{
		about("root cause", "a", state.FindingOpened, finding.Error),
		about("past error", "b", state.FindingOpened, finding.Error),
		about("old warning", "c", state.FindingOpened, finding.Warning),
		group,
		about("end of an error", "b", state.FindingCleared, finding.Error),
		about("unknown", "d", state.FindingOpened, finding.Unknown),
		about("new warning", "e", state.FindingOpened, finding.Warning),
	}
	order := []string{"group", "unknown", "old warning", "new warning", "past error", "end of an error", fmt.Sprint(notify.OutboxSize - 1)}
	for over := range len(order) + 1 {
		r := newRig(t, config.Settings{})
		r.Before(fakeaws.Fail("events:*", fakeaws.Always, fakeaws.ErrDenied))
		notices := slices.Concat(mixed, standingErrors(notify.OutboxSize-len(mixed)+over))
		var want, got []string
		for _, notice := range notices {
			if !slices.Contains(order[:over], notice.ID) {
				want = append(want, notice.ID)
			}
		}
		for _, notice := range r.Publish(t.Context(), notices) {
			got = append(got, notice.ID)
		}
		if !slices.Equal(got, want) || strings.Count(r.log.String(), "dropped a notice") != over {
			t.Errorf("%d over: kept %v, want %v", over, got, want)
		}
	}
}

// slowChannel has time for ten notices.
type slowChannel struct{}

func (slowChannel) Name() string            { return "slow" }
func (slowChannel) Target() string          { return "nowhere" }
func (slowChannel) Takes(state.Notice) bool { return true }

func (slowChannel) Send(_ context.Context, notices []state.Notice) []error {
	errs := make([]error, len(notices))
	for i := 10; i < len(errs); i++ {
		errs[i] = context.DeadlineExceeded
	}
	return errs
}

func TestAChannelThatOnlyRunsOutOfTimeLosesNothing(t *testing.T) {
	r := newRig(t, config.Settings{})
	r.Channels = []notify.Channel{slowChannel{}}
	if unsent := r.Publish(t.Context(), standingErrors(2*notify.OutboxSize)); len(unsent) != 2*notify.OutboxSize-10 {
		t.Errorf("%d notices are left", len(unsent))
	}
}
