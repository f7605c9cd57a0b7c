package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store/kv"
)

// ShiftsKept is how long past shifts stay readable: all through a year, the whole of the one before.
const ShiftsKept = 2 * 366 * 24 * time.Hour

// Plan is the turns of a rota's layers from From to Until. They are worked out
// outside Apply, since two nodes' zone data can differ.
type Plan struct {
	Rota  string       `cbor:"1,keyasint"`
	From  card.Time    `cbor:"2,keyasint"`
	Until card.Time    `cbor:"3,keyasint"`
	Turns []rota.Shift `cbor:"4,keyasint,omitempty"`
}

// editedRota is a rota that is settled up to the present, so that no change can reach its past.
type editedRota struct {
	tx *Tx
	Rota
}

// editRota returns a rota to change and then save, or nil.
func (tx *Tx) editRota(name string) *editedRota {
	stored, ok := tx.Rotas().Get(name)
	if !ok {
		return nil
	}
	r := &editedRota{tx, stored}
	if now := r.Present(tx.now); now < r.Settled {
		r.unsettle(now)
	} else {
		r.settle(now)
	}
	return r
}

func (r *editedRota) save() { r.tx.kv.Put(kv.Rotas, rotaKey(r.Name), r.Rota) }

func (r *editedRota) key(letter byte, end card.Time) kv.Key {
	return partOfRota(letter, r.Name).Number(uint64(end))
}

func (r *editedRota) put(letter byte, shifts []rota.Shift) {
	for _, s := range shifts {
		r.tx.kv.Put(kv.Rotas, r.key(letter, s.End), s)
	}
}

// drop removes the shifts that end after one time and by another.
func (r *editedRota) drop(letter byte, after, by card.Time) {
	var ends []card.Time
	for k := range r.tx.kv.Scan(kv.Rotas, partOfRota(letter, r.Name), r.key(letter, after+1)) {
		if card.Time(k.LastNumber()) > by {
			break
		}
		ends = append(ends, card.Time(k.LastNumber()))
	}
	for _, end := range ends {
		r.tx.kv.Delete(kv.Rotas, r.key(letter, end))
	}
}

// settle moves what has happened since the last change into the past, and forgets the oldest of that.
func (r *editedRota) settle(now card.Time) {
	shifts := r.tx.Rotas().Shifts(r.Rota, r.Settled, now)
	r.Told = stillOnCall(r.Told, shifts)
	var last rota.Shift
	if r.tx.kv.Get(kv.Rotas, r.key(pastLetter, r.Settled), &last) {
		r.tx.kv.Delete(kv.Rotas, r.key(pastLetter, r.Settled))
		shifts = rota.Append([]rota.Shift{last}, shifts...)
	}
	r.put(pastLetter, shifts)
	r.drop(aheadLetter, 0, now)
	r.Settled = now
	r.Overrides = slices.DeleteFunc(r.Overrides, func(o rota.Override) bool { return o.End <= now })

	if oldest := now.Add(-ShiftsKept); oldest > r.KeptFrom {
		r.KeptFrom = oldest
		r.drop(pastLetter, 0, oldest)
		r.tx.kv.Delete(kv.Rotas, partOfRota(originLetter, r.Name))
	}
}

// unsettle takes back a past that has not happened yet, and was the work of a clock
// far ahead. It leaves nothing planned, so the leader plans again at once.
func (r *editedRota) unsettle(now card.Time) {
	var last rota.Shift
	for _, s := range kv.Records[rota.Shift](r.tx.kv, kv.Rotas, partOfRota(pastLetter, r.Name), r.key(pastLetter, now+1)) {
		last = s
		break
	}
	r.drop(pastLetter, now, r.Settled)
	r.put(pastLetter, rota.Clip([]rota.Shift{last}, 0, now))
	r.KeptFrom, r.Settled = min(r.KeptFrom, now), now
	r.plan(Plan{})
}

// plan replaces the turns ahead.
func (r *editedRota) plan(p Plan) {
	r.tx.kv.DeleteAll(kv.Rotas, partOfRota(aheadLetter, r.Name))
	r.PlannedUntil = r.Settled
	// One from a node whose clock is far out is of no use, and the leader's takes its place.
	if p.From <= r.Settled && r.Settled < p.Until {
		r.PlannedUntil = p.Until
		r.put(aheadLetter, rota.Clip(p.Turns, r.Settled, p.Until))
	}
}

// override adds one, and returns it as it is stored, or nil if its time is over.
func (r *editedRota) override(o rota.Override) *rota.Override {
	if o.Start = max(o.Start, r.Settled); o.End <= o.Start {
		return nil
	}
	r.Overrides = append(r.Overrides, o)
	r.tx.Rotas().revise(false)
	return &o
}

// revise counts a change, and returns its revision.
func (rs Rotas) revise(ofCalendar bool) uint64 {
	revisions := rs.Revisions()
	if revisions.Latest++; ofCalendar {
		revisions.Calendar = revisions.Latest
	}
	rs.tx.kv.Put(kv.Rotas, kv.Key{revisionLetter}, revisions)
	return revisions.Latest
}
