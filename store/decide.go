package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

// decide has the rules judge an input that is not a press, and stores what they say.
func (c *loadedCard) decide(in card.Input) card.Effects {
	before := c.Status
	next, effects := card.Decide(c.card(), in, world{c})
	c.store(next, effects)
	if c.Status.Version == before.Version {
		return effects
	}
	c.messages().planRedraws()
	// Nothing but a press can redraw a bot's card.
	news := c.Status.State != before.State || c.Status.Result != before.Result || c.Status.ActionFailed && !before.ActionFailed
	if c.spec.InChat() && news && c.Status.State != card.Processing {
		c.messages().tellChats(effects.Messages...)
	}
	return effects
}

// store keeps a decision and queues the work that it causes, all but the redraws.
func (c *loadedCard) store(next card.Card, effects card.Effects) {
	before := c.card()
	if next.Version != before.Version {
		for n := range c.Sends {
			c.send(n).Send.Outdate()
		}
	}
	if next.Spec != before.Spec {
		c.replaceSpec(next.Spec)
	}
	c.Status = next.Status
	c.pool().moveHolding(before)
	for _, event := range effects.Events {
		c.act(c.record(event), event.Type == effects.Await)
	}
	for _, p := range effects.People {
		c.people().put(p)
	}
	if c.tx.Format() >= 2 && (next.Version != before.Version || next.Urgency() != before.Urgency()) {
		c.messages().reviseWaitingJobs()
	}
	if c.tx.Format() >= 2 && len(effects.Messages) > 0 && before.Public && len(c.Rosters) == 0 {
		c.Unlisted = true // It may have gone to a group at format 1, which kept no roster.
	}
	for _, message := range effects.Messages {
		c.messages().queue(message)
		c.addRota(message.Rota)
	}
	asked := next.Round != before.Round || next.Escalated != before.Escalated || len(effects.Messages) > 0
	if asked || next.Stuck && slices.ContainsFunc(effects.People, c.people().unexpected) {
		c.review()
	}
	if next.ActionChecked && !before.ActionChecked {
		c.checkSilence()
	}
	c.tendAlerts(before)
}

// act does what an event calls for, if anything.
func (c *loadedCard) act(event Event, awaited bool) {
	switch {
	case event.Type == card.EventRetried:
		c.callAgain(event)
	case event.Type == card.EventActed:
		c.silence(event)
	case event.Type == card.EventClaimed && c.spec.Cover != nil:
		c.cover()
	case c.spec.BackendHears(event.Type):
		c.call(event, awaited)
	}
}

// review has the rules judge whether an open card can still be decided.
func (c *loadedCard) review() {
	if c.tx.Format() < 2 || c.Status.State != card.Open {
		return
	}
	next, effects := card.Decide(c.card(), card.Review{}, world{c})
	if len(effects.Events) > 0 || next.Stuck != c.Status.Stuck {
		version := c.Status.Version
		if c.tx.edit(c.id).store(next, effects); next.Version != version {
			c.messages().planRedraws()
		}
	}
}

// replaceSpec keeps the old spec if a queued job may have to show it.
func (c *loadedCard) replaceSpec(next *card.Spec) {
	if c.Jobs > 0 {
		c.tx.kv.Put(kv.Revisions, cardKey(c.id).Number(uint64(c.Status.Revision)), c.spec)
	} else {
		c.tx.kv.DeleteAll(kv.Revisions, c.id[:])
	}
	c.spec = next
	c.tx.kv.Put(kv.Specs, c.id[:], next)
}

// then returns the card as it was when a job froze it.
func (c *loadedCard) then(frozen *Frozen) card.Card {
	then := card.Card{ID: c.id, Spec: c.spec, Status: frozen.Status}
	if then.Revision != c.Status.Revision {
		then.Spec = &card.Spec{}
		c.tx.kv.Get(kv.Revisions, cardKey(c.id).Number(uint64(then.Revision)), then.Spec)
	}
	return then
}
