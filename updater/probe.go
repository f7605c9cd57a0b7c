package updater

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// While a destination is in trouble, one job at a time probes it, ever less often.
const (
	firstProbe = time.Second
	lastProbe  = 12 * time.Second
)

// probing is how the probes of a destination in trouble stand.
type probing struct {
	// at is when the next is due, and urgentAt when a high card may bring it forward.
	at, urgentAt card.Time
	gap          time.Duration
	// tried holds the jobs that have had their turn. They take turns, in case the
	// trouble is with some of them alone.
	tried map[uint64]bool
}

func (p *probing) failed(job uint64, rest time.Duration, now card.Time) {
	if p.tried == nil {
		p.tried = map[uint64]bool{}
	}
	p.tried[job], p.urgentAt = true, max(p.urgentAt, now.Add(rest))
	// The calls that were in flight together count as one probe.
	if p.at <= now || rest >= lastProbe {
		p.gap = min(max(2*p.gap, firstProbe), lastProbe)
		p.at = now.Add(max(p.gap, rest))
	}
}

// probe starts one job, if it is time to.
func (d *destination) probe(tx *store.Tx) {
	at := d.probing.at
	if l, ok := d.backlog.awake[sendPool].Min(); ok && l.rank == card.High.Rank() && !d.probing.tried[l.first.id] {
		at = min(at, d.probing.urgentAt)
	}
	if !d.due(at) || d.startUntried(tx) {
		return
	}
	if len(d.backlog.unread) > 0 {
		return // Some of those have not had their turn.
	}
	clear(d.probing.tried)
	if d.startUntried(tx) {
		return
	}
	// With nothing due, nobody would notice that the trouble is over.
	if t := d.backlog.nextRetry(); t != nil && t.key.pool != sendPool {
		d.start(tx, t, &work{early: true})
	}
}

func (d *destination) startUntried(tx *store.Tx) bool {
	for id := range d.probing.tried {
		if t := d.backlog.tickets[id]; t != nil && t.line != nil {
			d.backlog.remove(id)
			defer d.backlog.add(t, d.now)
		}
	}
	for p := range pools {
		if d.startNext(tx, p) {
			return true
		}
	}
	return false
}
