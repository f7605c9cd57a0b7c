package store

import (
	"slices"
	"time"

	"dibs/internal/card"
)

// These keep one command, and so the presses behind it, short.
const (
	ticksPerCommand = 200
	keysPerSweep    = 2000
)

// NextTick is when a Tick is next needed, or zero.
func (tx *Tx) NextTick() card.Time { return tx.firstTime(timersBucket, 0) }

// Tick fires the expiries and escalations that are due.
type Tick struct{}

func (Tick) apply(tx *Tx) Done {
	tx.flush()
	for _, k := range tx.keys(timersBucket, nil, ticksPerCommand, func(k key) bool { return k.firstTime() <= tx.now }) {
		tx.step(tx.edit(k.lastCard()), card.Tick{})
	}
	return Done{}
}

// NextSweep is when a Sweep next has something to remove, or zero.
func (tx *Tx) NextSweep(retention time.Duration) (next card.Time) {
	for _, t := range []card.Time{
		tx.firstTime(purgeableBucket, retention), tx.firstTime(expiriesBucket, 0), tx.firstTime(attemptsBucket, AttemptsKept),
	} {
		if t != 0 && (next == 0 || t < next) {
			next = t
		}
	}
	return next
}

func (tx *Tx) firstTime(b bucket, plus time.Duration) card.Time {
	if k, ok := tx.first(b, nil); ok {
		return k.firstTime().Add(plus)
	}
	return 0
}

// Sweep removes expired receipts, and cards that ended Retention ago and have
// no jobs. Its result says whether it stopped short of the end.
type Sweep struct {
	Retention time.Duration `cbor:"1,keyasint"`
}

func (c Sweep) apply(tx *Tx) (more bool) {
	tx.flush()
	olderThan := func(age time.Duration) func(key) bool {
		return func(k key) bool { return k.firstTime().Add(age) <= tx.now }
	}
	budget := keysPerSweep - tx.forgetReceipts(keysPerSweep)
	for _, k := range tx.keys(attemptsBucket, nil, budget, olderThan(AttemptsKept)) {
		tx.delete(attemptsBucket, k)
		budget--
	}
	for _, k := range tx.keys(purgeableBucket, nil, budget, olderThan(c.Retention)) {
		if budget -= tx.purge(tx.load(k.lastCard())); budget <= 0 {
			break
		}
	}
	return budget <= 0
}

// purge removes all trace of a card but an adopted one's tombstone, and returns
// roughly how many keys that took.
func (tx *Tx) purge(e *entry) (removed int) {
	for _, k := range tx.keys(peopleBucket, e.id[:], unlimited, nil) {
		p, _ := tx.person(e, string(k[len(e.id):]))
		tx.delete(byUserBucket, e.userKey(p.User))
		tx.delete(byUserBucket, e.userKey(tx.realUser(e.spec, p.User)))
	}
	for _, event := range slices.Collect(tx.Timeline(e.id, 0)) {
		tx.delete(eventsBucket, newKey().number(event.Seq))
		removed++
	}
	for _, b := range []bucket{specsBucket, cardsBucket, sendsBucket, peopleBucket, unreachableBucket, pressesBucket, timelinesBucket} {
		for _, k := range tx.keys(b, e.id[:], unlimited, nil) {
			tx.delete(b, k)
			removed++
		}
	}
	if e.Series != "" {
		tx.delete(seriesBucket, key(e.Series))
	}
	tx.move(byRefBucket, indexKey(e.spec.Ref, e.id), nil)
	tx.move(byClientBucket, indexKey(e.spec.Client, e.id), nil)
	e.record = record{}
	tx.reindex(e)
	delete(tx.entries, e.id)
	return removed
}
