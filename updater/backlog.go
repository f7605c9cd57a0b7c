package updater

import (
	"cmp"

	"github.com/google/btree"

	"dibs/internal/card"
	"dibs/internal/view"
)

// pool is a set of workers. Each kind of call has its own, so that none waits behind another.
type pool int

const (
	sendPool pool = iota
	redrawPool
	lookupPool
	endpointPool
	pools
)

// workers is how many of a pool's jobs may be running when one of a rank starts.
func (p pool) workers(rank int) int {
	// An app's stay well below the concurrency that WeCom refuses. A backend has
	// more, because it may think for a long time.
	all := [pools]int{sendPool: 16, redrawPool: 16, lookupPool: 2, endpointPool: 64}[p]
	if p == sendPool && rank > card.High.Rank() {
		return all - 2 // These are kept for the urgent.
	}
	return all
}

// ticket is what the scheduler remembers of a job that is first in its lane.
type ticket struct {
	id, age uint64
	due     card.Time
	key     lineKey
	// failed is set once the job has spent an attempt.
	failed bool
	// gathered is set once a send has waited for the rest of its people: see togetherWithin.
	gathered bool
	// line is nil until the job is due.
	line *line
}

// lineKey is what the jobs of one line have in common. If the first of them cannot
// run, none can, so the scheduler never looks past it.
type lineKey struct {
	pool pool
	rank int
	// The rest is for sends. audience digests their recipients.
	share    share
	audience [16]byte
	// alone is the id of a send that has a line to itself. One that has been tried
	// may have room where its like have none, and may not be divided where they can.
	alone uint64
}

// line holds due jobs, oldest first.
type line struct {
	lineKey
	tickets *btree.BTreeG[*ticket]
	// first is the oldest ticket.
	first *ticket
	// wait says why the line sleeps, and wakeAt until when. It is zero for one that is awake.
	wait   view.Wait
	wakeAt card.Time
}

// backlog is the leader's picture of one destination's ready jobs. Finding the
// next to run costs the same however many wait, and waiting costs no commit.
type backlog struct {
	tickets map[uint64]*ticket
	lines   map[lineKey]*line
	// early holds the tickets that are not due, soonest first.
	early *btree.BTreeG[*ticket]
	// awake holds each pool's lines by priority and then by age, and asleep the rest, soonest first.
	awake  [pools]*btree.BTreeG[*line]
	asleep *btree.BTreeG[*line]
	// unread holds the jobs that a new backlog has still to read. None of them is urgent.
	unread []uint64
}

const treeDegree = 16

func older(a, b *ticket) bool { return cmp.Or(cmp.Compare(a.age, b.age), cmp.Compare(a.id, b.id)) < 0 }

func newBacklog() *backlog {
	b := &backlog{
		tickets: map[uint64]*ticket{}, lines: map[lineKey]*line{},
		early: btree.NewG(treeDegree, func(a, b *ticket) bool { return a.due < b.due || a.due == b.due && older(a, b) }),
		asleep: btree.NewG(treeDegree, func(a, b *line) bool {
			return a.wakeAt < b.wakeAt || a.wakeAt == b.wakeAt && older(a.first, b.first)
		}),
	}
	for p := range pools {
		b.awake[p] = btree.NewG(treeDegree, func(a, b *line) bool { return a.rank < b.rank || a.rank == b.rank && older(a.first, b.first) })
	}
	return b
}

// add takes a job that the backlog does not have.
func (b *backlog) add(t *ticket, now card.Time) {
	b.tickets[t.id] = t
	if t.due > now {
		b.early.ReplaceOrInsert(t)
		return
	}
	if t.line = b.lines[t.key]; t.line == nil {
		t.line = &line{lineKey: t.key, tickets: btree.NewG(treeDegree, older)}
		b.lines[t.key] = t.line
	}
	b.change(t.line, func() { t.line.tickets.ReplaceOrInsert(t) })
}

func (b *backlog) remove(id uint64) {
	t := b.tickets[id]
	delete(b.tickets, id)
	switch {
	case t == nil:
	case t.line == nil:
		b.early.Delete(t)
	default:
		b.change(t.line, func() { t.line.tickets.Delete(t) })
	}
}

// change keeps a line in its right place while do alters what decides that place.
func (b *backlog) change(l *line, do func()) {
	place := func() *btree.BTreeG[*line] {
		if l.wakeAt != 0 {
			return b.asleep
		}
		return b.awake[l.pool]
	}
	if l.first != nil {
		place().Delete(l)
	}
	do()
	if l.first, _ = l.tickets.Min(); l.first != nil {
		place().ReplaceOrInsert(l)
	} else {
		delete(b.lines, l.lineKey)
	}
}

// sleep sets a line aside until a time. Zero wakes it.
func (b *backlog) sleep(l *line, until card.Time, why view.Wait) {
	b.change(l, func() { l.wakeAt, l.wait = until, why })
}

// wake brings forward all that is due, and returns when more will be, or zero.
func (b *backlog) wake(now card.Time) (next card.Time) {
	t, ok := b.early.Min()
	for ; ok && t.due <= now; t, ok = b.early.Min() {
		b.early.Delete(t)
		b.add(t, now)
	}
	if ok {
		next = t.due
	}
	return card.Earliest(next, b.wakeLines(now))
}

func (b *backlog) wakeLines(by card.Time) (next card.Time) {
	for l, ok := b.asleep.Min(); ok; l, ok = b.asleep.Min() {
		if l.wakeAt > by {
			return l.wakeAt
		}
		b.sleep(l, 0, view.Wait{})
	}
	return 0
}

// hasten makes the jobs that have failed due at once.
func (b *backlog) hasten(now card.Time) {
	var failed []*ticket
	b.early.Ascend(func(t *ticket) bool {
		if t.failed {
			failed = append(failed, t)
		}
		return true
	})
	for _, t := range failed {
		b.early.Delete(t)
		t.due = now
		b.add(t, now)
	}
}

// nextRetry returns the job, of those that have failed, that is due soonest.
func (b *backlog) nextRetry() (found *ticket) {
	b.early.Ascend(func(t *ticket) bool {
		if t.failed {
			found = t
		}
		return found == nil
	})
	return found
}
