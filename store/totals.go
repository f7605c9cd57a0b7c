package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// totals is the store's one record about itself.
type totals struct {
	Format int `cbor:"1,keyasint,omitempty"`
	// Epoch is when this history began: the first command, or the last restore.
	Epoch      card.Time `cbor:"2,keyasint"`
	Now        card.Time `cbor:"3,keyasint"`
	LastEvent  uint64    `cbor:"4,keyasint"`
	LastJob    uint64    `cbor:"5,keyasint"`
	Cards      int       `cbor:"6,keyasint"`
	Unfinished int       `cbor:"7,keyasint"`
	Stale      int       `cbor:"8,keyasint"`
	// Made counts purged cards too.
	Made uint64 `cbor:"9,keyasint"`
	// ReviewFrom is set while the open cards from it on are still to be reviewed.
	ReviewFrom *card.ID `cbor:"10,keyasint,omitempty" since:"2"`
}

func (tx *Tx) total() *totals {
	if tx.totals == nil {
		tx.totals = &totals{}
		tx.kv.Get(kv.Meta, kv.Key(totalsKey), tx.totals)
	}
	return tx.totals
}

func (tx *Tx) setTime(now card.Time) {
	t := tx.total()
	tx.now, t.Now = now, now
	if t.Epoch == 0 {
		t.Epoch = now
	}
}

// Position is how much of the log this view holds.
func (tx *Tx) Position() (p Position) {
	tx.kv.Get(kv.Meta, kv.Key(positionKey), &p)
	return p
}

func (tx *Tx) setPosition(p Position) { tx.kv.Put(kv.Meta, kv.Key(positionKey), p) }

// Summary says what a store holds.
type Summary struct {
	Format int
	Epoch  card.Time
	// LastCommit is the leader's time at the latest command.
	LastCommit card.Time
	// LastEvent is the sequence number of the latest event.
	LastEvent                uint64
	Cards, Unfinished, Stale int
	WaitingJobs, DeadJobs    int
}

// Summary takes the same short time on a store of any size.
func (tx *Tx) Summary() Summary {
	t := tx.total()
	s := Summary{
		Format: tx.Format(), Epoch: t.Epoch, LastCommit: t.Now, LastEvent: t.LastEvent,
		Cards: t.Cards, Unfinished: t.Unfinished, Stale: t.Stale,
	}
	for _, destination := range tx.Queue.Destinations() {
		q := tx.Queue.State(destination)
		s.WaitingJobs += q.Waiting
		s.DeadJobs += q.Dead
	}
	return s
}

// Hash digests the whole contents, which the files of two nodes hold in
// different bytes. It leaves out the position, and reads every record.
func (tx *Tx) Hash() string { return tx.kv.Hash(kv.Key(positionKey)) }

func (t *totals) count(r *cardRecord, by int) {
	if r.Status.State == "" {
		return
	}
	t.Cards += by
	if !r.Status.State.Ended() {
		t.Unfinished += by
	}
	if r.StaleSends > 0 {
		t.Stale += by
	}
}
