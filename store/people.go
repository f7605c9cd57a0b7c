package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"iter"
)

func personKey(id card.ID, user string) kv.Key { return cardKey(id).Tail(card.UserKey(user)) }

// person returns what the card knows of user, which may be nothing but the id.
func (c *loadedCard) person(user string) (p card.Person, known bool) {
	p.User = user
	known = c.tx.kv.Get(kv.People, personKey(c.id, user), &p)
	return p, known
}

// savePerson is quickest with people in key order: bbolt splits no page before
// the commit, so each insert shifts all that follow it.
func (c *loadedCard) savePerson(p card.Person) {
	k := personKey(c.id, p.User)
	if !c.tx.kv.Has(kv.People, k) {
		c.tx.kv.Mark(kv.ByUser, c.userKey(c.realUser(p.User)))
	}
	c.tx.kv.Put(kv.People, k, &p)
}

func (c *loadedCard) setUnreachable(user string, unreachable bool) {
	p, known := c.person(user)
	if !known || p.Unreachable == unreachable {
		return
	}
	p.Unreachable = unreachable
	c.savePerson(p)
	if unreachable {
		c.tx.kv.PutRaw(kv.Unreachable, personKey(c.id, user), []byte(p.User))
	} else {
		c.tx.kv.Delete(kv.Unreachable, personKey(c.id, user))
	}
}

// people yields the card's people whose UserKey comes after the given one, each with that key.
func (c *loadedCard) people(after string) iter.Seq2[string, card.Person] {
	return func(yield func(string, card.Person) bool) {
		for k, p := range kv.Records[card.Person](c.tx.kv, kv.People, c.id[:], append(personKey(c.id, after), 0)) {
			if !yield(string(k[len(c.id):]), p) {
				return
			}
		}
	}
}

// People yields those whom a card names and those who answered it, in the order
// of their ids. Each comes with a place, after which a later call can go on.
func (tx *Tx) People(id card.ID, after string) iter.Seq2[string, card.Person] {
	return func(yield func(string, card.Person) bool) {
		c := tx.load(id)
		if c == nil {
			return
		}
		for place, p := range c.people(after) {
			p.User = c.realUser(p.User)
			if !yield(place, p) {
				return
			}
		}
	}
}
