package store

import (
	"iter"
	"strconv"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Event is a card's event with its place in the history of all cards.
type Event struct {
	Seq uint64 `cbor:"1,keyasint"`
	// Epoch tells the event from one that had its number before a restore.
	Epoch      card.Time `cbor:"2,keyasint"`
	Card       card.ID   `cbor:"3,keyasint"`
	card.Event `cbor:"4,keyasint"`
}

// ID is unique to the event. It is also its backend call's webhook-id.
func (e Event) ID() string {
	return "evt_" + strconv.FormatInt(int64(e.Epoch), 36) + "_" + strconv.FormatUint(e.Seq, 10)
}

// history reads events as they are stored, with user ids as they came.
type history struct{ tx *Tx }

// record appends an event to the history. One that is the store's doing, rather
// than a rule's, may leave out its time and version.
func (c *loadedCard) record(event card.Event) Event {
	if event.At == 0 {
		event.At, event.Version = c.tx.now, c.Status.Version
	}
	t := c.tx.total()
	t.LastEvent++
	stored := Event{Seq: t.LastEvent, Epoch: t.Epoch, Card: c.id, Event: event}
	c.tx.kv.Put(kv.Events, kv.NewKey().Number(stored.Seq), &stored)
	if c.LastEvent == 0 || c.LastEvent+1 != stored.Seq {
		c.tx.kv.Mark(kv.Timelines, cardKey(c.id).Number(stored.Seq))
	}
	c.LastEvent = stored.Seq
	return stored
}

// LastEvent is the sequence number of the latest event.
func (tx *Tx) LastEvent() uint64 { return tx.total().LastEvent }

// Events yields the events of all cards after a sequence number, in order.
// Purged cards leave gaps.
func (tx *Tx) Events(after uint64) iter.Seq[Event] {
	return tx.history.withRealActors(tx.history.events(after))
}

// Timeline yields one card's events after a sequence number, in order.
func (tx *Tx) Timeline(id card.ID, after uint64) iter.Seq[Event] {
	return tx.history.withRealActors(tx.history.timeline(id, after))
}

func (h history) events(after uint64) iter.Seq[Event] {
	return values(kv.Records[Event](h.tx.kv, kv.Events, nil, kv.NewKey().Number(after+1)))
}

// timeline goes from one unbroken run of the card's events to the next.
func (h history) timeline(id card.ID, after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for after := after; ; {
			for event := range h.events(after) {
				if event.Card != id {
					break
				}
				if after = event.Seq; !yield(event) {
					return
				}
			}
			run := h.tx.kv.Seek(kv.Timelines, id[:], cardKey(id).Number(after+1))
			if run == nil {
				return
			}
			after = run.LastNumber() - 1
		}
	}
}

func (h history) withRealActors(events iter.Seq[Event]) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for event := range events {
			if c := h.tx.load(event.Card); c != nil {
				event.Actor = c.realUser(event.Actor)
			}
			if !yield(event) {
				return
			}
		}
	}
}
