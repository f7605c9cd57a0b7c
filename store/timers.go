package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// These keep one command, and so the presses behind it, short.
const (
	cardsPerTick  = 200
	peoplePerTick = 5000
)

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
	tx.peopleRead = 0
	for _, k := range tx.kv.Keys(kv.Timers, nil, cardsPerTick, dueBy(tx.now)) {
		if tx.edit(lastCard(k)).decide(card.Tick{}); tx.peopleRead >= peoplePerTick && tx.Format() >= 2 {
			return Done{}
		}
	}
	if t := tx.total(); t.ReviewFrom != nil {
		t.ReviewFrom = reviewFrom(tx, *t.ReviewFrom)
	}
	return Done{}
}

// reviewOpenCards has later Ticks ask of each open card whether it is stuck.
func (t *totals) reviewOpenCards() { t.ReviewFrom = &card.ID{} }

// reviewFrom reviews some of the open cards, and returns the next, or nil.
func reviewFrom(tx *Tx, first card.ID) *card.ID {
	var ids []card.ID
	for k := range tx.kv.Scan(kv.ByState, kv.NewKey().Text(string(card.Open)), byValue(string(card.Open), first)) {
		if ids = append(ids, lastCard(k)); len(ids) > cardsPerTick {
			break
		}
	}
	for i, id := range ids {
		if i == cardsPerTick || tx.peopleRead >= peoplePerTick {
			return &id
		}
		tx.load(id).review()
	}
	return nil
}
