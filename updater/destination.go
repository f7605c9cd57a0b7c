package updater

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

// jobsPerDispatch bounds how many of a destination's jobs the scheduler reads, or
// finds no room for, before it looks for what is new. An urgent card waits no longer.
const jobsPerDispatch = 1000

// destination is the scheduler's view of one destination.
type destination struct {
	*term
	name card.Destination
	// state is as of the latest dispatch.
	state   queue.State
	backlog *backlog
	// pacer is nil until an app or a bot has something to send.
	pacer *pacer
	busy  [pools]int
	// posting holds the chats with a send in flight, and the lines that wait for it.
	posting map[string][]lineKey
	// whole holds the sends that could not be divided.
	whole map[uint64]bool

	probing probing
	// redrawsAt is when WeCom may take redraws again, after it has refused one for their rate.
	redrawsAt card.Time
	// cutAt is when a feed's window closes.
	cutAt card.Time
}

func (t *term) destination(name card.Destination) *destination {
	if t.destinations[name] == nil {
		t.destinations[name] = &destination{term: t, name: name, posting: map[string][]lineKey{}, whole: map[uint64]bool{}}
	}
	return t.destinations[name]
}

func (d *destination) isChannel() bool { return d.name.Kind() == card.App || d.name.Kind() == card.Bot }

// follow brings the backlog up to date with the store.
func (d *destination) follow(tx *store.Tx, changed []uint64) {
	hastened := d.state.Hastened
	if d.state = tx.Queue.State(d.name); d.state.Paused {
		d.backlog = nil
		return
	}
	switch {
	case d.backlog == nil:
		d.backlog, d.probing.at = newBacklog(), 0
		changed = slices.Collect(tx.Queue.Urgent(d.name))
		for id := range tx.Queue.Ready(d.name) {
			d.backlog.unread = append(d.backlog.unread, id)
		}
	case d.state.Hastened != hastened:
		d.backlog.hasten(d.now)
		d.probing.at = 0
	}
	n := min(len(d.backlog.unread), jobsPerDispatch)
	changed = append(changed, d.backlog.unread[:n]...)
	if d.backlog.unread = d.backlog.unread[n:]; len(d.backlog.unread) > 0 {
		d.comeBack()
	}
	slices.Sort(changed)
	for _, id := range slices.Compact(changed) {
		d.read(tx, queue.Ref{Destination: d.name, ID: id})
	}
}

// read replaces what the backlog has of a job.
func (d *destination) read(tx *store.Tx, ref queue.Ref) {
	if d.running[ref] {
		return // It is read again when it ends.
	}
	d.backlog.remove(ref.ID)
	var job queue.Job
	if d.isChannel() {
		job = tx.Queue.Job(ref)
	} else if h := tx.Queue.Header(ref); h != nil { // The rest of a call is most of a card.
		job = h
	}
	if job == nil {
		delete(d.whole, ref.ID)
	} else if h := job.Head(); tx.Queue.IsReady(h) {
		d.backlog.add(&ticket{id: h.ID, age: h.Age(), due: d.state.DueAt(h), key: d.lineOf(tx, job), failed: h.Attempts > 0}, d.now)
	}
}

func (d *destination) lineOf(tx *store.Tx, job queue.Job) lineKey {
	key := lineKey{pool: endpointPool, rank: job.Head().Priority.Rank()}
	if !d.isChannel() {
		return key
	}
	switch j := job.(type) {
	case *store.SendJob:
		if j.Priority == "" { // It was queued at format 1.
			c, _ := tx.Card(j.Card)
			j.Priority, j.Alert = c.Urgency(), c.Spec.Alert != nil
		}
		audience := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %d", j.To.Users, j.To.Chat, j.To.HasGroups(), j.Roster))
		key.pool, key.rank, key.share, key.audience = sendPool, j.Priority.Rank(), shareOf(j.Priority, j.Alert), [16]byte(audience[:])
		if j.BegunAt != 0 || d.whole[j.ID] {
			key.alone = j.ID
		}
		if j.Alert && j.Note != nil {
			key.audience[0]++ // A note cannot be merged, and must not hold up the alerts that can.
		}
	case *store.RedrawJob:
		key.pool = redrawPool
	default:
		key.pool = lookupPool
	}
	return key
}

// dispatch starts whichever of the destination's jobs can run.
func (d *destination) dispatch(tx *store.Tx) {
	if d.state.Paused || d.state.Waiting == 0 {
		return
	}
	d.due(d.backlog.wake(d.now))
	troubled := d.state.Trouble.Since != 0
	if !troubled {
		d.probing = probing{}
	}
	// A gateway error may be a backend's own answer to one call, so its attempts go on.
	if !troubled || d.state.Failing.Outage() && !d.isChannel() {
		for p := range pools {
			for d.startNext(tx, p) {
			}
		}
	}
	if troubled && d.busy == [pools]int{} {
		d.probe(tx)
	}
}

func (d *destination) ref(t *ticket) queue.Ref { return queue.Ref{Destination: d.name, ID: t.id} }

// startNext starts a pool's most urgent job that can run, and reports whether there was one.
func (d *destination) startNext(tx *store.Tx, p pool) bool {
	if p == redrawPool && !d.due(d.redrawsAt) {
		return false
	}
	for range jobsPerDispatch {
		l, ok := d.backlog.awake[p].Min()
		// What is still unread may come before any job but an urgent one.
		if !ok || d.busy[p] >= p.workers(l.rank) || len(d.backlog.unread) > 0 && l.rank > card.High.Rank() {
			return false
		}
		if d.start(tx, l.first, &work{}) {
			return true
		}
	}
	d.comeBack()
	return false
}

// start runs a job, unless it has gone or is a send that must wait.
func (d *destination) start(tx *store.Tx, t *ticket, w *work) bool {
	w.job = tx.Queue.Job(d.ref(t))
	if j, ok := w.job.(*store.SendJob); ok && !d.admit(tx, t.line, j, w) {
		return false
	}
	if d.backlog.remove(t.id); w.job == nil { // Word of its removal is on its way.
		return false
	}
	d.busy[t.key.pool]++
	w.term, w.setup, w.head, w.pool, w.failing = d.term, d.settings, w.job.Head(), t.key.pool, d.state.Failing
	d.spawn(d.ref(t), w, w.run)
	return true
}

// finish takes back what a job's run had been given.
func (d *destination) finish(w *work) {
	d.busy[w.pool]--
	if j, ok := w.job.(*store.SendJob); ok {
		d.finishSend(j, w)
	}
	d.redrawsAt = max(d.redrawsAt, w.redrawsAt)
	if w.rest > 0 {
		d.probing.failed(w.head.ID, w.rest, d.now)
	}
}
