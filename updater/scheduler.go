package updater

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

const (
	// farewell is how long a deposed leader lets its calls to WeCom run, and tries
	// to commit what it has heard. A send's response code cannot be had again.
	farewell = 3 * time.Second
	// afterError keeps a task whose result cannot be committed from spinning.
	afterError = time.Second
)

// term is the work of one spell as leader.
type term struct {
	*Updater
	// ctx ends with the term, and lingering a little later.
	ctx, lingering context.Context
	since          card.Time
	workers        sync.WaitGroup
	finished       chan finish
	rotaLook       atomic.Pointer[rotaLook]

	// mu guards the rest, which the scheduler holds while it dispatches.
	mu           sync.Mutex
	draining     bool
	destinations map[card.Destination]*destination
	running      map[task]bool
	sweptAt      card.Time
	choresAt     card.Time // when they may next be looked at
	// now and settings stay the same throughout a dispatch, which sets wakeAt.
	now, wakeAt card.Time
	settings    *setup
}

// task is a running job, or with the id 0 a chore.
type task = queue.Ref

type finish struct {
	task task
	work *work // nil for a chore
}

// Run drains the queue until ctx ends, and returns once its calls have stopped.
// Call it only on the leader, once that has applied all earlier terms.
func (u *Updater) Run(ctx context.Context) {
	lingering, stop := context.WithCancel(context.WithoutCancel(ctx))
	t := &term{
		Updater: u, ctx: ctx, lingering: lingering, since: now(), finished: make(chan finish),
		destinations: map[card.Destination]*destination{}, running: map[task]bool{},
	}
	u.term.Store(t)
	t.schedule()
	u.term.Store(nil)

	deadline := time.AfterFunc(farewell, stop)
	t.workers.Wait()
	deadline.Stop()
	stop()
	u.setup.Load().closeIdleConnections()
}

// Drain starts no more jobs in this term, and waits until those in flight have
// committed their results, or ctx ends.
func (u *Updater) Drain(ctx context.Context) {
	t := u.term.Load()
	if t == nil {
		return
	}
	t.mu.Lock()
	t.draining = true
	t.mu.Unlock()
	idle := make(chan struct{})
	go func() { t.workers.Wait(); close(idle) }() // It ends with the term at the latest.
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

func now() card.Time { return card.At(time.Now()) }

func (t *term) schedule() {
	watch := t.Store.WatchJobs()
	defer watch.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var finished []finish
	for t.ctx.Err() == nil {
		changed := t.Store.Changed()
		timer.Stop()
		if wakeAt := t.dispatch(watch, finished); wakeAt != 0 {
			timer.Reset(time.Until(wakeAt.Time()))
		}
		finished = finished[:0]
		select {
		case <-t.ctx.Done():
		case <-changed:
		case <-timer.C:
		case <-t.reloaded:
		case f := <-t.finished:
			finished = t.withOthers(append(finished, f))
		}
	}
}

// withOthers adds the tasks whose results were committed together with the given ones'.
func (t *term) withOthers(finished []finish) []finish {
	for {
		select {
		case f := <-t.finished:
			finished = append(finished, f)
		default:
			return finished
		}
	}
}

// dispatch starts whatever can run, and returns when to look again, or zero.
func (t *term) dispatch(watch *store.JobWatch, finished []finish) card.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.now, t.wakeAt = now(), 0
	changed, all := watch.Take()
	for _, f := range finished {
		if delete(t.running, f.task); f.work != nil {
			t.destination(f.task.Destination).finish(f.work)
			changed = append(changed, f.task)
		}
	}
	if all {
		t.forgetBacklogs()
	}
	if settings := t.setup.Load(); settings != t.settings {
		t.settings = settings
		t.tryAgain()
	}
	if t.draining {
		return 0
	}
	err := t.Store.View(func(tx *store.Tx) error {
		t.dispatchChores(tx)
		t.dispatchJobs(tx, changed)
		return nil
	})
	if err != nil {
		t.Logger.Error("could not read the queue", "error", err)
		t.forgetBacklogs()
		return t.now.Add(afterError)
	}
	return t.wakeAt
}

func (t *term) forgetBacklogs() {
	for _, d := range t.destinations {
		d.backlog = nil
	}
}

// tryAgain follows a reload, which may be the cure of whatever the jobs wait for.
func (t *term) tryAgain() {
	for _, d := range t.destinations {
		if d.probing.at = 0; d.backlog != nil {
			d.backlog.wakeLines(untilWoken)
		}
	}
}

func (t *term) dispatchJobs(tx *store.Tx, changed []queue.Ref) {
	ids := map[card.Destination][]uint64{}
	for _, name := range tx.Queue.Destinations() {
		ids[name] = nil
	}
	for _, ref := range changed {
		ids[ref.Destination] = append(ids[ref.Destination], ref.ID)
	}
	// In order of name, apps come first.
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		d := t.destination(name)
		d.follow(tx, ids[name])
		d.dispatch(tx)
	}
}

// due reports whether a time has come. If not, the scheduler wakes when it has.
func (t *term) due(at card.Time) bool {
	if at > t.now && at != untilWoken {
		t.wakeAt = card.Earliest(t.wakeAt, at)
	}
	return at <= t.now
}

// comeBack asks for another dispatch at once, for work that this one leaves undone.
func (t *term) comeBack() { t.wakeAt = t.now }

// spawn runs a task unless it is running. It counts as running until its result
// is in the store, so the scheduler cannot find it there and start it again.
func (t *term) spawn(id task, w *work, do func() error) {
	if t.running[id] {
		return
	}
	t.running[id] = true
	t.workers.Go(func() {
		if err := do(); err != nil && t.ctx.Err() == nil {
			t.Logger.Warn("could not record a result; the work will be done again", "destination", id.Destination, "job", id.ID, "error", err)
			select {
			case <-time.After(afterError):
			case <-t.ctx.Done():
			}
		}
		select {
		case t.finished <- finish{id, w}:
		case <-t.ctx.Done():
		}
	})
}
