package store

import (
	"dibs/internal/card"
	"iter"
)

// world shows the rules what the store holds about one card.
type world struct{ *loadedCard }

func (w world) Now() card.Time { return w.tx.now }

func (w world) Format() int { return w.tx.Format() }

func (w world) Sends() int { return w.cardRecord.Sends }

func (w world) Person(user string) card.Person {
	p, _ := w.person(user)
	return p
}

func (w world) People() iter.Seq[card.Person] {
	return func(yield func(card.Person) bool) {
		for _, p := range w.people("") {
			if !yield(p) {
				return
			}
		}
	}
}

// decide has the rules judge an input that is not a press, and stores what they say.
func (c *loadedCard) decide(in card.Input) card.Effects {
	version := c.Status.Version
	next, effects := card.Decide(c.card(), in, world{c})
	c.store(next, effects)
	if c.Status.Version != version {
		c.planRedraws()
		// Nothing but a press can redraw a bot's card.
		if c.spec.InChat() && c.Status.State != card.Processing {
			c.tellChats()
		}
	}
	return effects
}

// store keeps a decision and queues the work that it causes, all but the redraws.
func (c *loadedCard) store(next card.Card, effects card.Effects) {
	if next.Version != c.Status.Version {
		for n := range c.Sends {
			c.send(n).Send.Outdate()
		}
	}
	c.Status = next.Status
	for _, event := range effects.Events {
		stored := c.record(event)
		switch {
		case event.Type == card.EventRetried:
			c.callAgain(stored)
		case event.Type == card.EventActed:
			c.enqueue(c.spec.Action.Destination, &ActJob{Then: c.freeze(stored)})
		case c.spec.BackendHears(event.Type):
			c.call(stored, event.Type == effects.Await)
		}
	}
	for _, p := range effects.People {
		c.savePerson(p)
	}
	for _, message := range effects.Messages {
		c.queueMessage(message)
	}
}

// review has the rules judge whether the card can still be decided.
func (c *loadedCard) review() {}
