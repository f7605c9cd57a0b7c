package store

import (
	"crypto/sha256"
	"encoding/hex"

	"dibs/internal/card"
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
}

func (tx *Tx) total() *totals {
	if tx.totals == nil {
		tx.totals = &totals{}
		tx.get(metaBucket, key("totals"), tx.totals)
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
	tx.get(metaBucket, key("position"), &p)
	return p
}

func (tx *Tx) setPosition(p Position) { tx.put(metaBucket, key("position"), p) }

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
	for _, destination := range tx.Destinations() {
		q := tx.Queue(destination)
		s.WaitingJobs += q.Waiting
		s.DeadJobs += q.Dead
	}
	return s
}

// Hash digests the whole contents, which the files of two nodes hold in
// different bytes. It leaves out the position, and reads every record.
func (tx *Tx) Hash() string {
	h := sha256.New()
	var header key
	for b := range bucketCount {
		for k, v := range tx.scan(b, nil, nil) {
			if b == metaBucket && string(k) == "position" {
				continue
			}
			header = header[:0].number(uint64(b)).text(string(k)).number(uint64(len(v)))
			h.Write(header)
			h.Write(v)
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
