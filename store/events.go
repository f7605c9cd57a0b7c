package store

import (
	"bytes"
	"iter"
	"strconv"

	"dibs/internal/card"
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

// record appends an event to the history.
func (tx *Tx) record(e *entry, event card.Event) Event {
	t := tx.total()
	t.LastEvent++
	stored := Event{Seq: t.LastEvent, Epoch: t.Epoch, Card: e.id, Event: event}
	tx.put(eventsBucket, newKey().number(stored.Seq), &stored)
	if e.LastEvent == 0 || e.LastEvent+1 != stored.Seq {
		tx.mark(timelinesBucket, newKey().card(e.id).number(stored.Seq))
	}
	e.LastEvent = stored.Seq
	return stored
}

// note records an event that is the store's doing rather than a rule's.
func (tx *Tx) note(e *entry, event card.Event) {
	event.At, event.Version = tx.now, e.Status.Version
	tx.record(e, event)
}

// LastEvent is the sequence number of the latest event.
func (tx *Tx) LastEvent() uint64 { return tx.total().LastEvent }

// Events yields the events of all cards after a sequence number, in order.
// Purged cards leave gaps.
func (tx *Tx) Events(after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for _, data := range tx.scan(eventsBucket, nil, newKey().number(after+1)) {
			if !yield(tx.readEvent(data)) {
				return
			}
		}
	}
}

// Timeline yields one card's events after a sequence number, in order.
func (tx *Tx) Timeline(id card.ID, after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for after := after; ; {
			for event := range tx.Events(after) {
				if event.Card != id {
					break
				}
				if after = event.Seq; !yield(event) {
					return
				}
			}
			run, _ := tx.seek(timelinesBucket, newKey().card(id).number(after+1))
			if !bytes.HasPrefix(run, id[:]) {
				return
			}
			after = run.lastNumber() - 1
		}
	}
}

func (tx *Tx) readEvent(data []byte) (event Event) {
	check(decode(data, &event))
	if e := tx.load(event.Card); e != nil {
		event.Actor = tx.realUser(e.spec, event.Actor)
	}
	return event
}

// CutFeed queues the next batch of events for a feed, unless one is waiting.
// The batch is fixed here, so that every attempt sends the same one.
type CutFeed struct {
	Feed      card.Destination `cbor:"1,keyasint"`
	MaxEvents uint64           `cbor:"2,keyasint"`
}

// Batch is a range of events, for a feed.
type Batch struct {
	Epoch   card.Time `cbor:"1,keyasint"`
	After   uint64    `cbor:"2,keyasint"`
	Through uint64    `cbor:"3,keyasint"`
}

// ID is the webhook-id of the batch's request.
func (b Batch) ID() string { return "batch_" + Event{Seq: b.Through, Epoch: b.Epoch}.ID() }

func (c CutFeed) apply(tx *Tx) Done {
	q, t := tx.queue(c.Feed), tx.total()
	if q.Waiting > 0 || q.Cursor >= t.LastEvent {
		return Done{}
	}
	next, ok := t.LastEvent, false
	for k := range tx.scan(eventsBucket, nil, newKey().number(q.Cursor+1)) {
		next, ok = k.lastNumber(), true
		break
	}
	after := next - 1 // past what retention has purged
	q.Cursor = min(after+c.MaxEvents, t.LastEvent)
	if ok {
		tx.enqueue(nil, Job{Kind: FeedJob, Destination: c.Feed, Lane: "feed", Batch: &Batch{t.Epoch, after, q.Cursor}})
	}
	return Done{}
}
