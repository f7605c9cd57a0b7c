package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// Tx is a consistent view of the store, valid until the function that got it
// returns. What its methods return is the caller's to keep, but not to change.
// They return no errors: see kv.Tx.
type Tx struct {
	Queue *queue.Queue

	kv  *kv.Tx
	now card.Time

	// Each of these has the methods for one kind of record.
	jobs     jobs
	receipts receipts
	rosters  rosters
	segments segments
	history  history

	// A burst of presses touches the same few records, so each is decoded once
	// and written back once, by flush.
	totals *totals
	loaded map[card.ID]*loadedCard
	edited []*loadedCard
	// peopleRead measures the work that cards' people have cost: see Tick.
	peopleRead int
}

func inTx(do func(*Tx) error) func(*kv.Tx) error {
	return func(file *kv.Tx) error {
		tx := &Tx{kv: file, loaded: map[card.ID]*loadedCard{}}
		tx.jobs, tx.receipts, tx.rosters, tx.segments, tx.history = jobs{tx}, receipts{tx}, rosters{tx: tx}, segments{tx}, history{tx}
		tx.Queue = queue.New(file, tx.jobs)
		return do(tx)
	}
}

// flush writes the cached records back. Commands that read a card index call it
// first, so that results do not depend on how entries were batched.
func (tx *Tx) flush() {
	for _, c := range tx.edited {
		c.save()
	}
	tx.edited = tx.edited[:0]
	tx.Queue.Flush()
	if tx.totals != nil {
		tx.kv.Put(kv.Meta, tx.totals.key(), tx.totals)
	}
}
