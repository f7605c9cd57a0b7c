package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

const feedKind queue.Kind = "feed"

// FeedJob gives a feed a batch of events.
type FeedJob struct {
	queue.Header
	Batch Batch `cbor:"15,keyasint"`
}

func (*FeedJob) kind() queue.Kind { return feedKind }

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

func (cmd CutFeed) apply(tx *Tx) Done {
	q, t := tx.Queue.Edit(cmd.Feed), tx.total()
	if q.Waiting > 0 || q.Cursor >= t.LastEvent {
		return Done{}
	}
	next, ok := t.LastEvent, false
	for k := range tx.kv.Scan(kv.Events, nil, kv.NewKey().Number(q.Cursor+1)) {
		next, ok = k.LastNumber(), true
		break
	}
	after := next - 1 // past what retention has purged
	q.Cursor = min(after+cmd.MaxEvents, t.LastEvent)
	if ok {
		tx.jobs.add(cmd.Feed, &FeedJob{Header: queue.Header{Lane: "feed"}, Batch: Batch{t.Epoch, after, q.Cursor}})
	}
	return Done{}
}
