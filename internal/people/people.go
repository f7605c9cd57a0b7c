// Package people knows who is who: it keeps each app's directory up to date, turns
// ids into names and mobiles and emails into ids, and hears of an app's being disabled.
//
// What it learns goes through the log, so every node answers from its own store
// and a new leader carries on. No press waits for anything here.
package people

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/wecom"
	"dibs/store"
)

// commitTimeout outlasts an election.
const commitTimeout = 4 * time.Second

// Cluster is the replicated store.
type Cluster interface {
	store.Log
	Store() *store.Store
	// Sync returns once Store holds all that was committed before the call.
	Sync(ctx context.Context) error
}

// Options is what People works with for as long as it lives.
type Options struct {
	Cluster Cluster
	Apps    *wecom.Apps
	Logger  *slog.Logger
	// TellPeers has the other nodes, as far as they can, call AppStates.Remember.
	TellPeers func(ctx context.Context, app string, state store.AppState)
}

// App is the settings of one app.
type App struct {
	CorpID string
	// Secret keys the digests of mobiles and emails, which are too few to hide otherwise.
	Secret string
	// Directory says whether to read it, and Every how often.
	Directory bool
	Every     time.Duration
}

// People is a node's part in all that.
type People struct {
	Directories *Directories
	Contacts    *Contacts
	AppStates   *AppStates

	shared *shared
}

// shared is what the parts have in common.
type shared struct {
	Options
	settings atomic.Pointer[settings]
}

type settings struct {
	apps map[string]App
	// replaced is closed at the next reload.
	replaced chan struct{}
}

// New takes the apps by name. Nothing is read until Run.
func New(apps map[string]App, options Options) *People {
	s := &shared{Options: options}
	s.settings.Store(&settings{apps, make(chan struct{})})
	states := &AppStates{shared: s, remembered: map[string]store.AppState{}}
	return &People{Directories: newDirectories(s, states), Contacts: newContacts(s), AppStates: states, shared: s}
}

// Reload replaces the apps.
func (p *People) Reload(apps map[string]App) {
	close(p.shared.settings.Swap(&settings{apps, make(chan struct{})}).replaced)
}

// Run does the leader's work until term ends.
func (p *People) Run(term context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { p.Directories.run(term) })
	wg.Go(func() { p.AppStates.run(term) })
	wg.Wait()
}

// OnAppEvent takes an event about an app, on whichever node it arrived.
func (p *People) OnAppEvent(ctx context.Context, app string, e wecom.AppEvent) error {
	if e.Kind == wecom.Subscribed || e.Kind == wecom.Unsubscribed {
		return p.Directories.hasten(ctx, app)
	}
	return p.AppStates.hear(ctx, app, e)
}

// view reads this node's store.
func (s *shared) view(look func(*store.Tx)) error {
	return s.Cluster.Store().View(func(tx *store.Tx) error {
		look(tx)
		return nil
	})
}

// canStore reports whether the format in force has room for any of this.
func (s *shared) canStore() bool { return s.Cluster.Store().Format() >= 2 }

// needFormat is canStore for a request, which may follow the raise closely.
func (s *shared) needFormat(ctx context.Context) error {
	if s.canStore() {
		return nil
	}
	if err := s.sync(ctx); err != nil || s.canStore() {
		return err
	}
	return store.ErrFormat
}

func (s *shared) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return s.Cluster.Sync(ctx)
}

func commit[R any](ctx context.Context, s *shared, command store.Command[R]) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return store.Do(ctx, s.Cluster, command)
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
