package store

import (
	"fmt"
	"slices"

	"dibs/internal/card"
)

// Reply is the result of a command that an API client asked for.
type Reply struct {
	Refusal *Refusal `cbor:"1,keyasint,omitempty"`
	// Card is the card as the command left it.
	Card *Detail `cbor:"2,keyasint,omitempty"`
	// Created is set if the command made Card.
	Created bool `cbor:"3,keyasint,omitempty"`
	// Jobs counts the jobs that a Control changed, and More is set if it
	// stopped at its limit and should be given again, under another Once.
	Jobs int  `cbor:"4,keyasint,omitempty"`
	More bool `cbor:"5,keyasint,omitempty"`
}

// Refusal says why a command changed nothing.
type Refusal struct {
	Kind    RefusalKind `cbor:"1,keyasint"`
	Message string      `cbor:"2,keyasint"`
}

// RefusalKind sorts refusals by what the client should do.
type RefusalKind string

// The kinds of refusal.
const (
	NotFound  RefusalKind = "not_found"
	Conflict  RefusalKind = "conflict"   // not in this state
	KeyReused RefusalKind = "key_reused" // the same Once.Key with another fingerprint
	Busy      RefusalKind = "busy"       // the backlog is full; not remembered
)

func refuse(kind RefusalKind, format string, args ...any) Reply {
	return Reply{Refusal: &Refusal{kind, fmt.Sprintf(format, args...)}}
}

// Create makes a card and queues its sends. The ID alone makes it safe to
// repeat, so Once is needed only for a client's own key.
type Create struct {
	Once Once    `cbor:"1,keyasint"`
	ID   card.ID `cbor:"2,keyasint"`
	// Spec has been through Prepare.
	Spec card.Spec     `cbor:"3,keyasint"`
	To   card.Audience `cbor:"4,keyasint"`
	// MaxBacklog refuses the card if its channel or its backend has this many
	// jobs waiting. Zero means no limit.
	MaxBacklog int `cbor:"5,keyasint,omitempty"`
}

func (c Create) apply(tx *Tx) Reply {
	return tx.once(c.Once, func() Reply {
		e := tx.load(c.ID)
		if e == nil {
			if reply, busy := c.busy(tx); busy {
				return reply
			}
			e = tx.insert(c.ID, &c.Spec)
			tx.ask(e, c.To)
		}
		return Reply{Card: tx.detail(e), Created: true}
	})
}

func (c Create) busy(tx *Tx) (Reply, bool) {
	for _, destination := range []card.Destination{c.Spec.Channel, card.Backend.Named(c.Spec.Backend)} {
		if waiting := tx.Queue(destination).Waiting; c.MaxBacklog > 0 && waiting >= c.MaxBacklog {
			return refuse(Busy, "%s has %d jobs waiting, which is the limit (max_backlog); try again later, and see `dibs queue`", destination, waiting), true
		}
	}
	return Reply{}, false
}

// Steer gives a card an order. It needs a Once to be safe to repeat.
type Steer struct {
	Once  Once       `cbor:"1,keyasint"`
	Card  card.ID    `cbor:"2,keyasint"`
	Order card.Order `cbor:"3,keyasint"`
}

func (c Steer) apply(tx *Tx) Reply {
	return tx.once(c.Once, func() Reply {
		e := tx.edit(c.Card)
		if e == nil {
			return refuse(NotFound, "there is no card %s", c.Card)
		}
		// A trial first, so that a send which cannot be made leaves no event.
		_, trial := card.Step(e.card(), c.Order, tx.now)
		for _, to := range trial.Ask {
			if _, problem := tx.resolve(e, to); problem != "" {
				return refuse(Conflict, "%s", problem)
			}
		}
		if refusal := tx.step(e, c.Order).Refusal; refusal != "" {
			return refuse(Conflict, "%s", refusal)
		}
		return Reply{Card: tx.detail(e)}
	})
}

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
}

const maxUnreachable = 1000

// Card returns a card, with real user ids wherever they are known.
func (tx *Tx) Card(id card.ID) (card.Card, bool) {
	e := tx.load(id)
	if e == nil {
		return card.Card{}, false
	}
	return tx.present(e), true
}

// Detail returns a card with its delivery, or nil.
func (tx *Tx) Detail(id card.ID) *Detail {
	e := tx.load(id)
	if e == nil {
		return nil
	}
	return tx.detail(e)
}

func (tx *Tx) detail(e *entry) *Detail {
	d := Delivery{State: card.NotSent, Stale: e.StaleSends > 0}
	precedence := []card.Delivery{card.NotSent, card.Merged, card.Accepted, card.Unconfirmed, card.Queued}
	for n := range e.Sends {
		s := tx.send(e, n)
		if s.Send.Note {
			continue
		}
		d.Sends++
		d.Redrawing = d.Redrawing || s.Redraw != 0 && s.Send.Behind(e.card())
		if slices.Index(precedence, s.Send.Delivery) > slices.Index(precedence, d.State) {
			d.State = s.Send.Delivery
		}
		if s.Send.Error != "" {
			d.Error = s.Send.Error
		}
		if s.Send.Delivery == card.Merged {
			d.MergedInto = s.Send.MergedInto
		}
	}
	for _, user := range tx.scan(unreachableBucket, e.id[:], nil) {
		if d.Unreachable = append(d.Unreachable, string(user)); len(d.Unreachable) == maxUnreachable {
			break
		}
	}
	return &Detail{Card: tx.present(e), Delivery: d}
}
