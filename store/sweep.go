package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"slices"
	"time"
)

// keysPerSweep keeps one command, and so the presses behind it, short.
const keysPerSweep = 2000

// NextSweep is when a Sweep next has something to remove, or zero.
func (tx *Tx) NextSweep(retention time.Duration) (next card.Time) {
	for _, t := range []card.Time{
		tx.firstTime(kv.Purgeable, retention), tx.firstTime(kv.Expiries, 0), tx.firstTime(kv.Attempts, AttemptsKept),
	} {
		if t != 0 && (next == 0 || t < next) {
			next = t
		}
	}
	return next
}

func (tx *Tx) firstTime(b kv.Bucket, plus time.Duration) card.Time {
	if k, ok := tx.kv.First(b, nil); ok {
		return firstTime(k).Add(plus)
	}
	return 0
}

// Sweep removes expired receipts, and cards that ended Retention ago and have
// no jobs. Its result says whether it stopped short of the end.
type Sweep struct {
	Retention time.Duration `cbor:"1,keyasint"`
}

func (cmd Sweep) apply(tx *Tx) (more bool) {
	tx.flush()
	budget := keysPerSweep - tx.forgetReceipts(keysPerSweep)
	for _, k := range tx.kv.Keys(kv.Attempts, nil, budget, dueBy(tx.now.Add(-AttemptsKept))) {
		tx.kv.Delete(kv.Attempts, k)
		budget--
	}
	for _, k := range tx.kv.Keys(kv.Purgeable, nil, budget, dueBy(tx.now.Add(-cmd.Retention))) {
		if budget -= tx.load(lastCard(k)).purge(); budget <= 0 {
			break
		}
	}
	return budget <= 0
}

// purge removes all trace of a card but an adopted one's tombstone, and returns
// roughly how many keys that took.
func (c *loadedCard) purge() (removed int) {
	for _, k := range c.tx.kv.Keys(kv.People, c.id[:], kv.Unlimited, nil) {
		p, _ := c.person(string(k[len(c.id):]))
		c.tx.kv.Delete(kv.ByUser, c.userKey(p.User))
		c.tx.kv.Delete(kv.ByUser, c.userKey(c.realUser(p.User)))
	}
	for _, r := range c.Rosters {
		c.tx.kv.Delete(kv.ByUser, c.userKey(r.asUser()))
		c.tx.useRoster(r, -1)
	}
	if c.spec.Requester != "" {
		c.tx.kv.Delete(kv.ByUser, c.userKey(asRequester(c.spec.Requester)))
	}
	for _, event := range slices.Collect(c.tx.storedTimeline(c.id, 0)) {
		if event.Verdict == card.VerdictTooLate {
			c.tx.kv.Delete(kv.ByUser, c.userKey(event.Actor))
			c.tx.kv.Delete(kv.ByUser, c.userKey(c.realUser(event.Actor)))
		}
		c.tx.kv.Delete(kv.Events, kv.NewKey().Number(event.Seq))
		removed++
	}
	for _, b := range []kv.Bucket{kv.Specs, kv.Cards, kv.Sends, kv.People, kv.Unreachable, kv.Presses, kv.Timelines, kv.Audiences, kv.Revisions} {
		removed += c.tx.kv.DeleteAll(b, c.id[:])
	}
	if c.Series != "" {
		c.tx.kv.Delete(kv.Series, kv.Key(c.Series))
		c.leaveGroup()
	}
	c.tx.kv.Move(kv.ByRef, byValue(c.spec.Ref, c.id), nil)
	c.tx.kv.Move(kv.ByClient, byValue(c.spec.Client, c.id), nil)
	before := c.card()
	c.cardRecord = cardRecord{}
	c.moveHolding(before)
	c.reindex()
	delete(c.tx.loaded, c.id)
	return removed
}
