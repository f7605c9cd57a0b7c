package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// kv.Holdings lists the cards of pools under their holders' real ids. It is kept
// up to date at each decision, and not only at a flush, since the next press in
// the same batch must count them.

func holderKey(channel card.Destination, user string) kv.Key {
	return kv.NewKey().Text(string(channel)).Text(card.UserKey(user))
}

// pool is a card with the methods that count it against its holder.
type pool struct{ *loadedCard }

func (c *loadedCard) pool() pool { return pool{c} }

func (c pool) key(user string) kv.Key {
	return holderKey(c.spec.Channel, c.realUser(user)).Text(c.spec.Pool)
}

func (c pool) holdings(user string, limit int) int {
	return len(c.tx.kv.Keys(kv.Holdings, c.key(user), limit, nil))
}

// moveHolding brings the index from how the card was to how it is.
func (c pool) moveHolding(before card.Card) {
	keys := func(of card.Card) (holder, assignee kv.Key) {
		if of.Holder() == "" {
			return nil, nil
		}
		if of.Assigned != "" && c.spec.InChat() {
			assignee = c.key(card.AnyAssignee).Bytes(c.id[:])
		}
		return c.key(of.Holder()).Bytes(c.id[:]), assignee
	}
	oldHolder, oldAssignee := keys(before)
	holder, assignee := keys(c.card())
	c.tx.kv.Move(kv.Holdings, oldHolder, holder)
	c.tx.kv.Move(kv.Holdings, oldAssignee, assignee)
}

// renameHolder moves what was held under an encrypted id to the real one.
func renameHolder(tx *Tx, channel card.Destination, user, real string) {
	prefix := holderKey(channel, user)
	for _, k := range tx.kv.Keys(kv.Holdings, prefix, kv.Unlimited, nil) {
		tx.kv.Move(kv.Holdings, k, holderKey(channel, real).Bytes(k[len(prefix):]))
	}
}
