package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// Rewind makes old data safe to serve again, after a restore or a recovery.
type Rewind struct {
	Now time.Time
	// KeepOpen leaves unfinished cards as they are, although they may have been
	// decided in the history that is lost.
	KeepOpen bool
	// Destinations are those configured. The ones in the data are paused too.
	Destinations []card.Destination
}

// Rewind cancels unfinished cards, pauses every destination and adoption, and
// starts a new epoch. It returns how many cards it cancelled. The change is not
// in the log, so use it only on a file that no cluster is serving yet.
func (s *Store) Rewind(r Rewind) (cancelled int, err error) {
	err = s.update(func(tx *Tx) error {
		t := tx.total()
		t.Epoch = max(card.At(r.Now), t.Epoch+1)
		// A job of the lost history may still be running, and must not end one of the new.
		t.LastJob = max(t.LastJob, uint64(t.Epoch))
		tx.setTime(card.At(r.Now))
		if !r.KeepOpen {
			cancelled = tx.cancelUnfinished()
		}
		tx.flush()
		for _, destination := range slices.Concat(tx.Queue.Destinations(), r.Destinations, []card.Destination{card.Adoption}) {
			q := tx.Queue.Edit(destination)
			q.Paused, q.Trouble, q.Failing = true, queue.Trouble{}, queue.Failing{}
		}
		return nil
	})
	return cancelled, err
}

func (tx *Tx) cancelUnfinished() int {
	var unfinished []kv.Key
	for _, state := range []card.State{card.Open, card.Processing, card.Held} {
		unfinished = append(unfinished, tx.kv.Keys(kv.ByState, kv.NewKey().Text(string(state)), kv.Unlimited, nil)...)
	}
	for _, k := range unfinished {
		tx.edit(lastCard(k)).decide(card.Rewound{})
	}
	return len(unfinished)
}
