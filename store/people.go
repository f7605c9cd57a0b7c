package store

import (
	"iter"
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

func personKey(id card.ID, user string) kv.Key { return cardKey(id).Tail(card.UserKey(user)) }

// people is a card with the methods that read and change whom it knows.
type people struct{ *loadedCard }

func (c *loadedCard) people() people { return people{c} }

// get returns what the card knows of user, which may be nothing but the id.
func (c people) get(user string) (p card.Person, known bool) {
	p.User = user
	known = c.tx.kv.Get(kv.People, personKey(c.id, user), &p)
	return p, known
}

// put is quickest with people in key order: bbolt splits no page before
// the commit, so each insert shifts all that follow it.
func (c people) put(p card.Person) {
	k := personKey(c.id, p.User)
	if !c.tx.kv.Has(kv.People, k) {
		c.tx.kv.Mark(kv.ByUser, c.userKey(c.realUser(p.User)))
	}
	c.tx.kv.Put(kv.People, k, &p)
}

func (c people) setUnreachable(user string, unreachable bool) (changed bool) {
	p, known := c.get(user)
	if p.Unreachable == unreachable || !known && !c.inGroup(user) {
		return false
	}
	p.Unreachable = unreachable
	c.put(p)
	if unreachable {
		c.tx.kv.PutRaw(kv.Unreachable, personKey(c.id, user), []byte(p.User))
	} else {
		c.tx.kv.Delete(kv.Unreachable, personKey(c.id, user))
	}
	return true
}

func (c *loadedCard) directory() Directory { return c.tx.Directory(c.spec.Channel) }

func (c people) inGroup(user string) bool {
	return slices.ContainsFunc(c.Rosters, func(r Roster) bool { return c.tx.rosters.holds(r, user) })
}

// unexpected reports whether a review has not counted on a person's answer. Only
// such an answer can free a stuck card.
func (c people) unexpected(p card.Person) bool {
	return p.Unreachable || world{c.loadedCard}.Inactive(p.User) || !p.Named && !c.inGroup(p.User)
}

// knowsEverybody reports whether after yields all who may have the card. One
// that went to a group at format 1 has no roster.
func (c people) knowsEverybody() bool {
	return !c.Status.Public || len(c.Rosters) > 0 && !c.Unlisted
}

// members yields, in order, the UserKey of each member of the card's groups from a given one on.
func (c people) members(from string) iter.Seq[string] {
	if len(c.Rosters) == 1 {
		return c.tx.rosters.from(c.Rosters[0], from)
	}
	var all []string
	for _, r := range c.Rosters {
		all = slices.AppendSeq(all, c.tx.rosters.from(r, from))
	}
	slices.Sort(all)
	return slices.Values(slices.Compact(all))
}

// after yields those whom the card knows and the members of its groups, whose
// UserKey comes after the given one, each with that key. See card.World.People.
func (c people) after(after string) iter.Seq2[string, card.Person] {
	return func(yield func(string, card.Person) bool) {
		directory := c.directory()
		listed := directory.Read()
		give := func(key string, p card.Person) bool {
			c.tx.peopleRead++
			p.Unreachable = p.Unreachable || listed && directory.Inactive(key)
			return yield(key, p)
		}
		// Records are few beside members, so it is they that are sought one by one.
		recordAfter := func(key string) (string, card.Person) {
			for k, p := range kv.Records[card.Person](c.tx.kv, kv.People, c.id[:], append(personKey(c.id, key), 0)) {
				return string(k[len(c.id):]), p
			}
			return "", card.Person{}
		}
		key, record := recordAfter(after)
		for member := range c.members(after + "\x00") {
			for ; key != "" && key < member; key, record = recordAfter(key) {
				if !give(key, record) {
					return
				}
			}
			p := card.Person{User: member}
			if key == member {
				p = record
				key, record = recordAfter(key)
			}
			if p.Member = true; !give(member, p) {
				return
			}
		}
		for ; key != "" && give(key, record); key, record = recordAfter(key) {
		}
	}
}

// People yields those whom a card asked and those who answered it, in the order
// of their ids. Each comes with a place, after which a later call can go on.
func (tx *Tx) People(id card.ID, after string) iter.Seq2[string, card.Person] {
	return func(yield func(string, card.Person) bool) {
		c := tx.load(id)
		if c == nil {
			return
		}
		for place, p := range c.people().after(after) {
			p.User = c.realUser(p.User)
			if !yield(place, p) {
				return
			}
		}
	}
}

// Person returns what People would give for one user, and whether it has them.
func (tx *Tx) Person(id card.ID, user string) (card.Person, bool) {
	c := tx.load(id)
	if c == nil {
		return card.Person{}, false
	}
	p, known := c.people().get(user)
	p.Member, p.Unreachable = c.people().inGroup(user), p.Unreachable || world{c}.Inactive(user)
	return p, known || p.Member
}

// KnowsEverybody reports whether People holds all who may have a card.
func (tx *Tx) KnowsEverybody(id card.ID) bool {
	c := tx.load(id)
	return c != nil && c.people().knowsEverybody()
}

// Audience returns whom a card, or its present step, was first sent to. Of one made at format 1, only
// its chat and those whom it names are known.
func (tx *Tx) Audience(id card.ID) (to card.Audience) {
	c := tx.load(id)
	if c == nil || tx.kv.Get(kv.Audiences, id[:], &to) {
		return to
	}
	if step := c.card().Step(); step > 0 {
		return c.spec.Steps[step-1].To
	}
	for _, p := range c.people().after("") {
		if p.Named {
			to.Users = append(to.Users, p.User)
		}
	}
	to.Chat = c.spec.Chat
	return to
}

// unlistedGroups returns the groups that the card first went to, unless their members are known.
func (c people) unlistedGroups() card.Audience {
	if c.knowsEverybody() {
		return card.Audience{}
	}
	return c.tx.Audience(c.id).Groups()
}
