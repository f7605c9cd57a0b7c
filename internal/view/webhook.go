package view

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// Webhook is the body of a request that dibs makes.
type Webhook[Data any] struct {
	Type      string    `json:"type" example:"card.approved"`
	Timestamp time.Time `json:"timestamp"`
	Data      Data      `json:"data"`
}

// Call is the "data" of a backend call.
type Call struct {
	Card   Card   `json:"card"`
	Actor  string `json:"actor"`
	Reason string `json:"reason,omitempty"`
	Particulars
}

// CallOf returns the call for an event, given its card as it was then. A call
// keeps the shape of the format in which it was queued, so that one webhook-id
// has one body across an upgrade.
func CallOf(c card.Card, then *store.Frozen) Call {
	show := CardOf
	if then.Format < 2 {
		show = cardAtFormat1
	}
	return Call{Card: show(c), Actor: then.Event.Actor, Reason: then.Event.Reason, Particulars: particularsOf(then.Event.Event)}
}

// Feed is the "data" of a request to a feed.
type Feed struct {
	Events []Event `json:"events"`
}

// FeedOf reads a batch's events, less those that retention has taken.
func FeedOf(tx *store.Tx, batch store.Batch) (feed Feed) {
	for event := range tx.Events(batch.After) {
		if event.Seq > batch.Through {
			break
		}
		c, _ := tx.Card(event.Card)
		feed.Events = append(feed.Events, EventOf(event, c.Spec))
	}
	return feed
}
