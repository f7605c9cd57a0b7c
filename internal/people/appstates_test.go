package people_test

import (
	"testing"
	"time"

	"dibs/internal/people"
	"dibs/internal/press/presstest"
	"dibs/internal/wecom"
	"dibs/store"
)

func (f *fixture) wantApp(node *people.People, warned, disabled bool) {
	f.t.Helper()
	var s store.AppState
	f.look(func(tx *store.Tx, _ store.Directory) { s = node.AppStates.State(tx, ops) })
	if s.Warned != warned || s.Disabled != disabled {
		f.t.Errorf("got %+v; want warned %v and disabled %v", s, warned, disabled)
	}
}

func (f *fixture) hear(kind wecom.AppEventKind, ago time.Duration, disabledAt time.Time) {
	f.must(f.nodes[0].OnAppEvent(f.t.Context(), ops, wecom.AppEvent{Kind: kind, At: time.Now().Add(-ago), DisabledAt: disabledAt}))
}

func TestAppStates_FollowTheLatestEvent(t *testing.T) {
	leading(t, func(f *fixture) {
		f.hear(wecom.WillBeDisabled, 0, time.Now().Add(72*time.Hour))
		pass(72 * time.Hour)
		f.wantApp(f.node(), true, false)
		pass(time.Hour)
		f.wantApp(f.node(), false, false)

		f.hear(wecom.WasDisabled, 0, time.Time{})
		f.hear(wecom.WillBeDisabled, time.Hour, time.Time{})
		f.wantApp(f.node(), false, true)
		f.hear(wecom.WasEnabled, 0, time.Time{})
		f.hear(wecom.WasDisabled, time.Second, time.Time{})
		f.wantApp(f.node(), false, false)
	})
}

func TestAppStates_LostEventsAreMadeUpFor(t *testing.T) {
	leading(t, func(f *fixture) {
		f.SimApp.CloseInactive(f.t.Context()) // the rig's callback passes it over
		f.wantError(f.sync(), "the app is disabled")
		pass(10 * time.Minute)
		f.wantApp(f.node(), false, true)
		f.SimApp.Reopen(f.t.Context(), "Ann")
		pass(time.Minute)
		f.wantApp(f.node(), false, false)
	})
}

func TestAppStates_AreRememberedUntilTheyCanBeStored(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		f.lead()
		f.hear(wecom.WillBeDisabled, 0, time.Time{})
		f.wantApp(f.People, true, false)
		restarted := f.node()
		pass(time.Minute)
		f.wantApp(restarted, true, false)
		presstest.Do(f.Rig, store.RaiseFormat{To: 2})
		pass(time.Minute)
		f.wantApp(f.node(), true, false)
	})
}
