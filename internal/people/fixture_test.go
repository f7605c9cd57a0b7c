package people_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/people"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

const ops = "ops"

// fixture is a company, a store, and nodes that share it. Besides the rig's three
// in the root, it has ann and bob in department 7 under 6, and cy in 8 under 7.
type fixture struct {
	*presstest.Rig
	*people.People // of the leader
	t              *testing.T
	app            people.App
	stop           func()

	mu       sync.Mutex
	nodes    []*people.People
	commands [][]byte
	// before may refuse a command, which it is given with its number from 1.
	before func(n int) error
}

// atFormat1 runs a test in a bubble, with a leader that has not yet started.
func atFormat1(t *testing.T, test func(*fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Rig: presstest.New(t, presstest.Config{}), t: t, stop: func() {}}
		f.app = people.App{CorpID: f.Sim.CorpID(), Secret: f.SimApp.Secret, Directory: true, Every: time.Hour}
		f.Sim.PutDepartments(wecomsim.Department{ID: 6, Name: "研发"}, wecomsim.Department{ID: 7, Parent: 6, Name: "运维"}, wecomsim.Department{ID: 8, Parent: 7})
		f.Sim.AddUsers(
			wecomsim.User{ID: "Ann", Name: "安", Departments: []int{7, 6}, Mobile: "13800138000", Email: "ann@example.com"},
			wecomsim.User{ID: "bob", Departments: []int{7}, Leader: "Ann", Mobile: "+85251234567", PersonalEmail: "bob@example.org"},
			wecomsim.User{ID: "cy", Departments: []int{8}},
		)
		f.People = f.node()
		t.Cleanup(func() { f.stop() })
		test(f)
	})
}

// leading is atFormat1 at the newest format, once the first reading has been made.
func leading(t *testing.T, test func(*fixture)) {
	atFormat1(t, func(f *fixture) {
		presstest.Do(f.Rig, store.RaiseFormat{To: store.Format})
		f.lead()
		test(f)
	})
}

func (f *fixture) node() *people.People {
	p := people.New(map[string]people.App{ops: f.app}, people.Options{
		Cluster: cluster{f}, Apps: f.Names.Apps, Logger: slog.New(slog.DiscardHandler),
		TellPeers: func(_ context.Context, app string, state store.AppState) {
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, peer := range f.nodes {
				peer.AppStates.Remember(app, state)
			}
		},
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes = append(f.nodes, p)
	return p
}

// lead stops the leader, and starts another that remembers nothing.
func (f *fixture) lead() {
	f.stop()
	leader := f.node()
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { leader.Run(ctx) })
	f.People, f.stop = leader, func() {
		cancel()
		wg.Wait()
	}
	pass(time.Second)
}

func (f *fixture) reload(change func(*people.App)) {
	change(&f.app)
	f.Reload(map[string]people.App{ops: f.app})
	pass(time.Second)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// cluster refuses what a real one would, and keeps the commands.
type cluster struct{ *fixture }

func (c cluster) Store() *store.Store        { return c.Rig.Store }
func (c cluster) Sync(context.Context) error { return nil }

func (c cluster) Commit(ctx context.Context, command []byte) (store.Result, error) {
	if err := store.Validate(command, c.Store().Format()); err != nil {
		c.t.Errorf("the leader would refuse a command: %v", err)
		return store.Result{}, err
	}
	c.mu.Lock()
	c.commands = append(c.commands, command)
	n, before := len(c.commands), c.before
	c.mu.Unlock()
	if before != nil {
		if err := before(n); err != nil {
			return store.Result{}, err
		}
	}
	// As after an election, each is applied twice.
	if _, err := c.Log.Commit(ctx, command); err != nil {
		return store.Result{}, err
	}
	return c.Log.Commit(ctx, command)
}

func (f *fixture) beforeCommit(before func(n int) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.commands, f.before = nil, before
}

// logged returns the commands since it was last called.
func (f *fixture) logged() (commands [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	commands, f.commands = f.commands, nil
	return commands
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) look(at func(*store.Tx, store.Directory)) {
	f.t.Helper()
	f.must(f.Store.View(func(tx *store.Tx) error {
		at(tx, tx.Directory(presstest.App))
		return nil
	}))
}

func (f *fixture) sync() error { return f.Directories.Sync(f.t.Context(), ops) }

func (f *fixture) status() (s people.Status) {
	f.look(func(tx *store.Tx, _ store.Directory) { s = f.Directories.Status(tx, ops) })
	return s
}

// stored lists the members with their departments, those not active after a minus.
func (f *fixture) stored() string {
	var all []string
	f.look(func(_ *store.Tx, d store.Directory) {
		for m := range d.Members("") {
			text := fmt.Sprint(m.ID, m.Departments)
			if !d.Active(m.ID) {
				text = "-" + text
			}
			all = append(all, text)
		}
	})
	return strings.Join(all, " ")
}

func (f *fixture) wantStored(want string) {
	f.t.Helper()
	if got := f.stored(); got != want {
		f.t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func (f *fixture) wantError(err error, part string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		f.t.Errorf("got %v, want an error with %q", err, part)
	}
}
