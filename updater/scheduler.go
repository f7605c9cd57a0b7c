package updater

import (
	"context"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

const (
	// workersPerChannel stays well below the concurrency that WeCom refuses.
	workersPerChannel = 16
	// workersPerEndpoint is higher because a backend may think for a long time.
	workersPerEndpoint = 64
	// farewell is how long a deposed leader still tries to commit what it has
	// heard. A send's response code cannot be had again.
	farewell = 2 * time.Second
	// afterError keeps a task whose result cannot be committed from spinning.
	afterError = time.Second

	firstProbe = time.Second
	lastProbe  = 15 * time.Second
)

// term is the work of one spell as leader.
type term struct {
	*Updater
	// ctx ends with the term, and cancels calls. commits ends a little later.
	ctx, commits context.Context
	since        card.Time
	pacer        *pacer
	workers      sync.WaitGroup
	finished     chan finish

	// Only the scheduler's goroutine touches the rest.
	destinations map[card.Destination]*destination
	running      map[task]bool
	sweptAt      card.Time
	wakeAt       card.Time
}

// task is a running job, or with the id 0 a chore.
type task = queue.Ref

type finish struct {
	task task
	// rest is the least time before a destination in trouble is tried again.
	rest time.Duration
}

// destination is the scheduler's view of one destination.
type destination struct {
	running int
	// While it is in trouble, one job at a time probes it, ever less often.
	probeAt   card.Time
	probeGap  time.Duration
	lastProbe uint64
	// cutAt is when a feed's window closes.
	cutAt card.Time
}

// Run drains the queue until ctx ends, and returns once its calls have stopped.
// Call it only on the leader, once that has applied all earlier terms.
func (u *Updater) Run(ctx context.Context) {
	commits, stopCommits := context.WithCancel(context.WithoutCancel(ctx))
	t := &term{
		Updater: u, ctx: ctx, commits: commits, since: now(), pacer: newPacer(), finished: make(chan finish),
		destinations: map[card.Destination]*destination{}, running: map[task]bool{},
	}
	t.view(func(tx *store.Tx) { t.pacer.recall(tx.Attempts()) })
	t.schedule()

	deadline := time.AfterFunc(farewell, stopCommits)
	t.workers.Wait()
	deadline.Stop()
	stopCommits()
	u.setup.Load().closeIdleConnections()
}

func now() card.Time { return card.At(time.Now()) }

func (t *term) schedule() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.ctx.Err() == nil {
		changed := t.Store.Changed()
		t.wakeAt = 0
		if !t.view(t.dispatch) {
			t.wakeAt = now().Add(afterError)
		}
		if timer.Stop(); t.wakeAt != 0 {
			timer.Reset(time.Until(t.wakeAt.Time()))
		}
		select {
		case <-t.ctx.Done():
		case <-changed:
		case <-timer.C:
		case <-t.reloaded:
			for _, d := range t.destinations {
				d.probeAt = 0 // the reload may be the cure
			}
		case f := <-t.finished:
			t.collect(f)
		}
	}
}

// collect takes f, and the others whose results were committed with it.
func (t *term) collect(f finish) {
	for {
		delete(t.running, f.task)
		if f.task.ID != 0 {
			t.destination(f.task.Destination).finish(f.rest)
		}
		select {
		case f = <-t.finished:
		default:
			return
		}
	}
}

func (d *destination) finish(rest time.Duration) {
	d.running--
	if at := now(); rest > 0 && (d.probeAt <= at || rest > lastProbe) {
		d.probeGap = min(max(2*d.probeGap, firstProbe), lastProbe)
		d.probeAt = at.Add(max(d.probeGap, rest))
	}
}

func (t *term) destination(name card.Destination) *destination {
	if t.destinations[name] == nil {
		t.destinations[name] = &destination{}
	}
	return t.destinations[name]
}

// due reports whether a time has come. If not, the scheduler wakes when it has.
func (t *term) due(at card.Time) bool {
	if at <= now() {
		return true
	}
	if t.wakeAt == 0 || at < t.wakeAt {
		t.wakeAt = at
	}
	return false
}

// dispatch starts whatever can run. It looks only at the front of each index,
// so its cost does not grow with the queue.
func (t *term) dispatch(tx *store.Tx) {
	setup := t.setup.Load()
	t.dispatchChores(tx, setup)
	for _, name := range tx.Queue.Destinations() {
		if q := tx.Queue.State(name); !q.Paused && q.Waiting > 0 {
			t.dispatchJobs(tx, setup, name, q.Trouble.Since != 0)
		}
	}
}

func (t *term) dispatchJobs(tx *store.Tx, setup *setup, name card.Destination, troubled bool) {
	d, workers := t.destination(name), workersPerEndpoint
	if kind := name.Kind(); kind == card.App || kind == card.Bot {
		workers = workersPerChannel
	}
	if !troubled {
		d.probeAt, d.probeGap = 0, 0
	} else if d.running > 0 || !t.due(d.probeAt) {
		return
	}

	var ready []uint64
	for id, due := range tx.Queue.Ready(name) {
		if d.running+len(ready) == workers || !t.due(due) {
			break
		}
		if !t.running[task{Destination: name, ID: id}] {
			ready = append(ready, id)
		}
	}
	if troubled && len(ready) > 0 {
		// Take turns, in case the trouble is with one kind of call alone.
		if len(ready) > 1 && ready[0] == d.lastProbe {
			ready = ready[1:]
		}
		ready, d.lastProbe = ready[:1], ready[0]
	}
	for _, id := range ready {
		job := tx.Queue.Job(queue.Ref{Destination: name, ID: id})
		d.running++
		t.start(job.Head().Ref(), func() (time.Duration, error) { return t.run(setup, job) })
	}
}

// start runs a task unless it is running. It counts as running until its result
// is in the store, so the scheduler cannot find it there and start it again.
func (t *term) start(id task, do func() (rest time.Duration, err error)) {
	if t.running[id] {
		return
	}
	t.running[id] = true
	t.workers.Go(func() {
		rest, err := do()
		if err != nil && t.ctx.Err() == nil {
			t.Logger.Warn("could not record a result; the work will be done again", "destination", id.Destination, "job", id.ID, "error", err)
			select {
			case <-time.After(afterError):
			case <-t.ctx.Done():
			}
		}
		select {
		case t.finished <- finish{id, rest}:
		case <-t.ctx.Done():
		}
	})
}

// view reads the store, and reports whether it could.
func (t *term) view(read func(*store.Tx)) bool {
	err := t.Store.View(func(tx *store.Tx) error { read(tx); return nil })
	if err != nil {
		t.Logger.Error("could not read the queue", "error", err)
	}
	return err == nil
}
