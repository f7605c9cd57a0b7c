package updater

import (
	"crypto/sha256"
	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
	"fmt"
	"slices"
)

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
	if d.backlog == nil || d.state.Hastened != hastened {
		d.backlog, d.probing.at, changed = newBacklog(), 0, nil
		for id := range tx.Queue.Ready(d.name) {
			changed = append(changed, id)
		}
	}
	slices.Sort(changed)
	for _, id := range slices.Compact(changed) {
		ref := queue.Ref{Destination: d.name, ID: id}
		if d.running[ref] {
			continue // It is read again when it ends.
		}
		d.backlog.remove(id)
		if h := tx.Queue.Header(ref); h == nil {
			delete(d.whole, id)
		} else if tx.Queue.IsReady(h) {
			d.backlog.add(&ticket{id: id, age: h.Age(), due: d.state.DueAt(h), key: d.lineOf(tx, h), failed: h.Attempts > 0}, d.now)
		}
	}
}

func (d *destination) lineOf(tx *store.Tx, h *queue.Header) lineKey {
	key := lineKey{pool: endpointPool, rank: h.Priority.Rank()}
	if !d.isChannel() {
		return key
	}
	switch j := tx.Queue.Job(h.Ref()).(type) {
	case *store.SendJob:
		if j.Priority == "" { // It was queued at format 1.
			c, _ := tx.Card(j.Card)
			j.Priority, j.Alert = c.Urgency(), c.Spec.Alert != nil
		}
		audience := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %d", j.To.Users, j.To.Chat, j.To.HasGroups(), j.Roster))
		key.pool, key.rank, key.share, key.audience = sendPool, j.Priority.Rank(), shareOf(j.Priority, j.Alert), [16]byte(audience[:])
		key.whole = d.whole[j.ID] || tx.Format() < 2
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
	for {
		l, ok := d.backlog.awake[p].Min()
		if !ok || d.busy[p] >= p.workers(l.rank) {
			return false
		}
		t := l.first
		w := &work{job: tx.Queue.Job(d.ref(t))}
		switch j := w.job.(type) {
		case nil: // Word of its removal is on its way.
			d.backlog.remove(t.id)
			continue
		case *store.SendJob:
			if !d.admit(tx, l, j, w) {
				continue
			}
		}
		d.start(t, w)
		return true
	}
}

func (d *destination) start(t *ticket, w *work) {
	d.backlog.remove(t.id)
	d.busy[t.key.pool]++
	w.term, w.setup, w.head, w.pool, w.failing = d.term, d.settings, w.job.Head(), t.key.pool, d.state.Failing
	d.spawn(d.ref(t), w, w.run)
}

// finish takes back what a job's run had been given.
func (d *destination) finish(w *work) {
	d.busy[w.pool]--
	if j, ok := w.job.(*store.SendJob); ok {
		d.finishSend(j, w)
	}
	if w.rest > 0 {
		d.probing.failed(w.head.ID, w.rest, d.now)
	}
}
