package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Detail is a card with the state of its delivery.
type Detail struct {
	Card     card.Card `cbor:"1,keyasint"`
	Delivery Delivery  `cbor:"2,keyasint"`
}

// Delivery sums up a card's sends.
type Delivery struct {
	// State is that of the send that has got least far, except that one failure
	// among successes shows only in Error.
	State card.Delivery `cbor:"1,keyasint"`
	Error string        `cbor:"2,keyasint,omitempty"`
	Sends int           `cbor:"3,keyasint"`
	// Unreachable holds the first maxUnreachable; People lists them all.
	Unreachable []string `cbor:"4,keyasint,omitempty"`
	// Stale means that some copy may be outdated and no redraw can run.
	Stale bool `cbor:"5,keyasint,omitempty"`
	// Redrawing means that some copy may be outdated, and a redraw is queued.
	Redrawing  bool    `cbor:"6,keyasint,omitempty"`
	MergedInto card.ID `cbor:"7,keyasint,omitzero"`
	// Job is the first send that waits. It is for a reader, and no part of a reply.
	Job uint64 `cbor:"-"`
}

const maxUnreachable = 1000

// Card returns a card, with real user ids wherever they are known.
func (tx *Tx) Card(id card.ID) (card.Card, bool) {
	c := tx.load(id)
	if c == nil {
		return card.Card{}, false
	}
	return c.shown(), true
}

// Detail returns a card with its delivery, or nil.
func (tx *Tx) Detail(id card.ID) *Detail {
	c := tx.load(id)
	if c == nil {
		return nil
	}
	return c.detail()
}

func (c *loadedCard) detail() *Detail {
	d := Delivery{State: card.NotSent, Stale: c.StaleSends > 0}
	precedence := []card.Delivery{card.NotSent, card.Merged, card.Accepted, card.Unconfirmed, card.Queued}
	for n := range c.Sends {
		s := c.send(n)
		if s.Send.Note {
			continue
		}
		d.Sends++
		if s.Job != 0 && d.Job == 0 {
			d.Job = s.Job
		}
		d.Redrawing = d.Redrawing || s.Redraw != 0 && s.Send.Behind(s.Send.Shows(c.card()))
		if slices.Index(precedence, s.Send.Delivery) > slices.Index(precedence, d.State) {
			d.State = s.Send.Delivery
		}
		if s.Send.Error != "" && s.Send.Step == c.card().Step() {
			d.Error = s.Send.Error
		}
		if s.Send.Delivery == card.Merged {
			d.MergedInto = s.Send.MergedInto
		}
	}
	for _, user := range c.tx.kv.Scan(kv.Unreachable, c.id[:], nil) {
		if d.Unreachable = append(d.Unreachable, string(user)); len(d.Unreachable) == maxUnreachable {
			break
		}
	}
	return &Detail{Card: c.shown(), Delivery: d}
}
