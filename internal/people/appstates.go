package people

import (
	"context"
	"errors"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// checkInterval is how often the leader asks whether a disabled app still is.
	checkInterval = time.Minute
	// WeCom does not say when it withdraws a warning. One lapses this long after
	// its time or, if it named none, after it came.
	warningGrace, undatedWarning = time.Hour, 30 * 24 * time.Hour
)

// AppStates knows which apps WeCom has disabled, or is about to.
type AppStates struct {
	*shared

	mu sync.Mutex
	// remembered stands in for the store at format 1, which has no room for this.
	remembered map[string]store.AppState
}

// State is how an app stands now.
func (a *AppStates) State(tx *store.Tx, app string) store.AppState {
	s := a.memory(app).Then(tx.AppState(card.App.Named(app)))
	lapses := s.DisableAt.Add(warningGrace)
	if s.DisableAt == 0 {
		lapses = s.At.Add(undatedWarning)
	}
	if lapses <= card.At(time.Now()) {
		s.Warned, s.DisableAt = false, 0
	}
	return s
}

func (a *AppStates) memory(app string) store.AppState {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.remembered[app]
}

// Remember takes word of a state that could not be stored.
func (a *AppStates) Remember(app string, state store.AppState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.remembered[app] = a.remembered[app].Then(state)
}

func (a *AppStates) hear(ctx context.Context, app string, e wecom.AppEvent) error {
	state := store.AppState{At: max(card.At(e.At), 1), Disabled: e.Kind == wecom.WasDisabled, Warned: e.Kind == wecom.WillBeDisabled}
	if !e.DisabledAt.IsZero() {
		state.DisableAt = card.At(e.DisabledAt)
	}
	a.Logger.Warn("WeCom has news of the app itself", "app", app, "event", e.Kind)
	return a.set(ctx, app, state)
}

// found records what WeCom answered when asked. It keeps the time of the last
// event, so that this node's clock cannot make the next one seem overtaken.
func (a *AppStates) found(ctx context.Context, app string, disabled bool) error {
	var s store.AppState
	if err := a.view(func(tx *store.Tx) { s = a.State(tx, app) }); err != nil || s.Disabled == disabled {
		return err
	}
	return a.set(ctx, app, store.AppState{At: max(s.At, 1), Disabled: disabled})
}

func (a *AppStates) set(ctx context.Context, app string, state store.AppState) error {
	err := a.needFormat(ctx)
	if err == nil {
		_, err = commit(ctx, a.shared, store.SetAppState{App: card.App.Named(app), State: state})
	} else if errors.Is(err, store.ErrFormat) {
		a.Remember(app, state)
		a.TellPeers(ctx, app, state)
		return nil
	}
	return err
}

func (a *AppStates) run(term context.Context) {
	for sleep(term, checkInterval) {
		for app := range a.settings.Load().apps {
			if err := a.check(term, app); err != nil {
				a.Logger.Debug("could not check whether the app is disabled", "app", app, "error", err)
			}
		}
	}
}

// check makes up for a lost event, and for an app that was enabled without one.
func (a *AppStates) check(ctx context.Context, app string) error {
	var s, stored store.AppState
	if err := a.view(func(tx *store.Tx) { s, stored = a.State(tx, app), tx.AppState(card.App.Named(app)) }); err != nil {
		return err
	}
	// What is only remembered goes to the nodes that have started since or, after the raise, to the store.
	if s.At > stored.At {
		if err := a.set(ctx, app, s); err != nil {
			return err
		}
	}
	client, ok := a.Apps.Client(app)
	if !ok || !s.Disabled {
		return nil
	}
	granted, err := client.VisibleRange(ctx)
	if err != nil {
		return err
	}
	return a.found(ctx, app, granted.Closed)
}
