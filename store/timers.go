package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// ticksPerCommand keeps one command, and so the presses behind it, short.
const ticksPerCommand = 200

// NextTick is when a Tick is next needed, or zero.
func (tx *Tx) NextTick() card.Time { return tx.firstTime(kv.Timers, 0) }

// Tick fires the expiries and escalations that are due.
type Tick struct{}

func (Tick) apply(tx *Tx) Done {
	tx.flush()
	for _, k := range tx.kv.Keys(kv.Timers, nil, ticksPerCommand, dueBy(tx.now)) {
		tx.edit(lastCard(k)).decide(card.Tick{})
	}
	return Done{}
}
