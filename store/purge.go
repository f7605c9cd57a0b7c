package store

import (
	"math"

	"dibs/internal/card"
	"dibs/store/kv"
)

// purge removes a card, and returns about how many keys that took. An adopted card's
// tombstone stays. If the card needs more than limit, later sweeps go on with it. At
// every point between, the store is whole: first the card loses its people and its
// events, then it goes, and then so do the records that only it led to.
func (tx *Tx) purge(id card.ID, limit int) (removed int) {
	if tx.Format() < 2 {
		limit = math.MaxInt // Format 1 takes a card whole.
	}
	t := tx.total()
	t.Purging = nil
	if c := tx.load(id); c != nil {
		if c.purgeableSince() == 0 {
			return 0 // It has come to life since the last step.
		}
		removed = c.purgePeople(limit)
		events, all := c.purgeEvents(limit - removed)
		if removed += events; all {
			removed += c.unlink()
		}
	}
	for _, b := range []kv.Bucket{kv.Sends, kv.Unreachable, kv.Presses, kv.Audiences, kv.Revisions} {
		for _, k := range tx.kv.Keys(b, id[:], max(limit-removed, 0), nil) {
			tx.kv.Delete(b, k)
			removed++
		}
	}
	if removed += tx.releaseAliases(id, max(limit-removed, 0)); removed >= limit {
		t.Purging = &id
	}
	return removed
}

func (c *loadedCard) purgePeople(limit int) int {
	people := c.tx.kv.Keys(kv.People, c.id[:], limit, nil)
	for _, k := range people {
		p, _ := c.people().get(string(k[len(c.id):]))
		c.unlist(p.User)
		c.tx.kv.Delete(kv.People, k)
	}
	return len(people)
}

func (c *loadedCard) unlist(user string) {
	c.tx.kv.Delete(kv.ByUser, c.userKey(user))
	if real := c.realUser(user); real != user {
		c.tx.kv.Delete(kv.ByUser, c.userKey(real))
	}
}

// purgeEvents takes the oldest, and leaves the timeline beginning at the next.
func (c *loadedCard) purgeEvents(limit int) (removed int, all bool) {
	var events []Event
	next := uint64(math.MaxUint64)
	for event := range c.tx.history.timeline(c.id, 0) {
		if len(events) == limit {
			next = event.Seq
			break
		}
		events = append(events, event)
	}
	for _, event := range events {
		if event.Verdict.InVain() {
			c.unlist(event.Actor)
		}
		c.tx.kv.Delete(kv.Events, kv.NewKey().Number(event.Seq))
	}
	runs := c.tx.kv.Keys(kv.Timelines, c.id[:], kv.Unlimited, func(k kv.Key) bool { return k.LastNumber() < next })
	for _, k := range runs {
		c.tx.kv.Delete(kv.Timelines, k)
	}
	if all = next == math.MaxUint64; !all {
		c.tx.kv.Mark(kv.Timelines, cardKey(c.id).Number(next))
	}
	return len(events) + len(runs), all
}

// unlink removes the card's own records, and whatever still lists it.
func (c *loadedCard) unlink() (removed int) {
	for _, r := range c.Rosters {
		c.tx.kv.Delete(kv.ByUser, c.userKey(r.asUser()))
		c.tx.rosters.use(r, -1)
	}
	if c.spec.Requester != "" {
		c.tx.kv.Delete(kv.ByUser, c.userKey(asRequester(c.spec.Requester)))
	}
	if c.Series != "" {
		c.tx.kv.Delete(kv.Series, kv.Key(c.Series))
		c.leaveGroup()
	}
	c.tx.kv.Move(kv.ByRef, byValue(c.spec.Ref, c.id), nil)
	c.tx.kv.Move(kv.ByClient, byValue(c.spec.Client, c.id), nil)
	before := c.card()
	c.cardRecord = cardRecord{}
	c.pool().moveHolding(before)
	c.reindex()
	delete(c.tx.loaded, c.id)
	return c.tx.kv.DeleteAll(kv.Specs, c.id[:]) + c.tx.kv.DeleteAll(kv.Cards, c.id[:])
}
