package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// cardsPerTick keeps one command, and so the presses behind it, short.
const cardsPerTick = 200

// NextTick is when a Tick is next needed, or zero.
func (tx *Tx) NextTick() card.Time {
	if t := tx.total(); t.ReviewFrom != nil {
		return 1
	}
	return tx.firstTime(kv.Timers, 0)
}

// Tick fires the timers that are due, and goes on with a review of the open cards.
type Tick struct{}

func (Tick) apply(tx *Tx) Done {
	tx.flush()
	for _, k := range tx.kv.Keys(kv.Timers, nil, cardsPerTick, dueBy(tx.now)) {
		tx.edit(lastCard(k)).decide(card.Tick{})
	}
	if tx.total().ReviewFrom != nil {
		tx.reviewSome()
	}
	return Done{}
}

// reviewOpenCards has later Ticks ask of each open card whether it is stuck.
func (tx *Tx) reviewOpenCards() { tx.total().ReviewFrom = &card.ID{} }

func (tx *Tx) reviewSome() {
	t, open := tx.total(), kv.NewKey().Text(string(card.Open))
	from := byValue(string(card.Open), *t.ReviewFrom)
	t.ReviewFrom = nil
	var ids []card.ID
	for k := range tx.kv.Scan(kv.ByState, open, from) {
		if len(ids) == cardsPerTick {
			t.ReviewFrom = new(lastCard(k))
			break
		}
		ids = append(ids, lastCard(k))
	}
	for _, id := range ids {
		tx.load(id).review()
	}
}
