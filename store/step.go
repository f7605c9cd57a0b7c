package store

import (
	"slices"

	"dibs/internal/card"
)

// step applies an input that does not come from a press.
func (tx *Tx) step(e *entry, in card.Input) card.Effects {
	version := e.Status.Version
	effects := tx.advance(e, in)
	if e.Status.Version != version {
		tx.planRedraws(e)
		// Nothing but a press can redraw a bot's card.
		if e.spec.InChat() && e.Status.State != card.Processing {
			tx.tellChats(e)
		}
	}
	return effects
}

// advance steps a card and stores the effects, all but the redraws.
func (tx *Tx) advance(e *entry, in card.Input) card.Effects {
	before := e.Status
	next, effects := card.Step(e.card(), in, tx.now)
	e.Status = next.Status

	for _, event := range effects.Events {
		stored := tx.record(e, event)
		switch {
		case event.Type == card.EventRetried:
			tx.callAgain(e, stored)
		case event.Type == card.EventActed:
			tx.enqueue(e, Job{Kind: ActJob, Destination: e.spec.Action.Destination, Frozen: tx.freeze(e, stored)})
		case e.spec.BackendHears(event.Type):
			tx.call(e, stored, event.Type == effects.Await)
		}
	}
	if next.Version != before.Version {
		for n := range e.Sends {
			tx.send(e, n).Send.Outdate()
		}
	}
	for _, to := range effects.Ask {
		if problem := tx.ask(e, to); problem != "" {
			tx.note(e, card.Event{Type: card.EventSendFailed, Reason: problem})
		}
	}
	if requester := e.spec.Requester; requester != "" && !e.spec.InChat() && next.State.Ended() && next.State != before.State {
		tx.tell(e, card.Audience{Users: []string{requester}})
	}
	return effects
}

// tellChats posts a note to each chat that may have the card.
func (tx *Tx) tellChats(e *entry) {
	var chats []string
	for n := range e.Sends {
		if s := tx.send(e, n).Send; !s.Note && s.MayExist() && !slices.Contains(chats, s.Chat) {
			chats = append(chats, s.Chat)
		}
	}
	for _, chat := range chats {
		tx.tell(e, card.Audience{Chat: chat})
	}
}
