package store

import (
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// keysPerSweep keeps one command, and so the presses behind it, short.
const keysPerSweep = 2000

// NextSweep is when a Sweep next has something to remove, or zero.
func (tx *Tx) NextSweep(retention time.Duration) (next card.Time) {
	if tx.total().Purging != nil {
		return 1
	}
	for _, t := range []card.Time{
		tx.firstTime(kv.Purgeable, retention), tx.firstTime(kv.Expiries, 0), tx.firstTime(kv.Attempts, AttemptsKept),
	} {
		if t != 0 && (next == 0 || t < next) {
			next = t
		}
	}
	return next
}

func (tx *Tx) firstTime(b kv.Bucket, plus time.Duration) card.Time {
	if k, ok := tx.kv.First(b, nil); ok {
		return firstTime(k).Add(plus)
	}
	return 0
}

// Sweep removes expired receipts, and cards that ended Retention ago and have
// no jobs. Its result says whether it stopped short of the end.
type Sweep struct {
	Retention time.Duration `cbor:"1,keyasint"`
}

func (cmd Sweep) apply(tx *Tx) (more bool) {
	tx.flush()
	budget := keysPerSweep - tx.receipts.forget(keysPerSweep)
	for _, k := range tx.kv.Keys(kv.Attempts, nil, budget, dueBy(tx.now.Add(-AttemptsKept))) {
		tx.kv.Delete(kv.Attempts, k)
		budget--
	}
	if begun := tx.total().Purging; begun != nil {
		budget -= tx.purge(*begun, budget)
	}
	for _, k := range tx.kv.Keys(kv.Purgeable, nil, max(budget, 0), dueBy(tx.now.Add(-cmd.Retention))) {
		if budget -= tx.purge(lastCard(k), budget); budget <= 0 {
			break
		}
	}
	return budget <= 0
}

// maxLingering is where Lingering stops counting.
const maxLingering = 10_000

// Lingering counts the unfinished cards that were made before a time, up to 10,000, and
// returns the oldest. No sweep removes such a card.
func (tx *Tx) Lingering(before card.Time) (count int, oldest card.ID) {
	for _, state := range []card.State{card.Open, card.Processing, card.Held} {
		for k := range tx.kv.Scan(kv.ByState, kv.NewKey().Text(string(state)), nil) {
			id := lastCard(k)
			if id.CreatedAt() >= before || count == maxLingering {
				break
			}
			if count++; count == 1 || id.CreatedAt() < oldest.CreatedAt() {
				oldest = id
			}
		}
	}
	return count, oldest
}
