package store

import (
	"bytes"
	"fmt"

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
	// Purging is the card of which a sweep has removed only a part.
	Purging *card.ID `cbor:"11,keyasint,omitempty" since:"2"`
}

// formatOnly is the part of totals that every release can read.
type formatOnly struct {
	Format int `cbor:"1,keyasint"`
}

func (t *totals) key() kv.Key {
	if t.Format < 2 {
		return kv.Key(plainTotalsKey)
	}
	return kv.Key(totalsKey)
}

func (tx *Tx) total() *totals {
	if tx.totals == nil {
		tx.totals = &totals{}
		if !tx.kv.Get(kv.Meta, kv.Key(totalsKey), tx.totals) {
			tx.kv.Get(kv.Meta, kv.Key(plainTotalsKey), tx.totals)
		}
	}
	return tx.totals
}

// checkFormat comes before any other reading, since a later format's totals may have more fields.
func (tx *Tx) checkFormat() error {
	data := tx.kv.Raw(kv.Meta, kv.Key(totalsKey))
	plain := tx.kv.Raw(kv.Meta, kv.Key(plainTotalsKey))
	var stated formatOnly
	if data != nil {
		kv.Check(kv.DecodePart(data, &stated))
		if !bytes.Equal(plain, kv.Encode(stated)) {
			return fmt.Errorf("%w: it states its format in two ways", kv.ErrDamaged)
		}
	} else if plain != nil {
		kv.Check(kv.DecodePart(plain, &stated))
	}
	if stated.Format > Format {
		return fmt.Errorf("the data has format %d, and this release knows only up to %d; %w", stated.Format, Format, errTooOld)
	}
	return nil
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

// Purged counts the cards that have been removed since the first was made.
func (tx *Tx) Purged() int { return int(tx.total().Made) - tx.total().Cards }

// Hash digests the whole contents, which the files of two nodes hold in
// different bytes. It leaves out the position, and reads every record.
func (tx *Tx) Hash() string {
	digest := NewDigest(kv.Place{})
	digest.Add(tx.kv, kv.Unlimited)
	return digest.Sum()
}

// NewDigest begins a digest of a stretch of the contents. Like Hash, it leaves out the position.
func NewDigest(from kv.Place) *kv.Digest { return kv.NewDigest(from, kv.Key(positionKey)) }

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
