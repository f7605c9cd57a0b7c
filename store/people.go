package store

import (
	"iter"
	"slices"
	"strings"

	"dibs/internal/card"
)

func personKey(id card.ID, user string) key { return append(newKey().card(id), card.UserKey(user)...) }

// person returns what a card knows of user, which may be nothing but the id.
func (tx *Tx) person(e *entry, user string) (p card.Person, known bool) {
	p.User = user
	known = tx.get(peopleBucket, personKey(e.id, user), &p)
	return p, known
}

func (tx *Tx) savePerson(e *entry, p card.Person, known bool) {
	tx.put(peopleBucket, personKey(e.id, p.User), p)
	if !known {
		tx.mark(byUserBucket, e.userKey(tx.realUser(e.spec, p.User)))
	}
}

// name adds people to those whose presses count. It takes them in key order:
// bbolt splits no page before the commit, so each insert shifts all that follow it.
func (tx *Tx) name(e *entry, users []string) {
	byKey := func(a, b string) int { return strings.Compare(card.UserKey(a), card.UserKey(b)) }
	for _, user := range slices.SortedStableFunc(slices.Values(users), byKey) {
		if p, known := tx.person(e, user); !p.Named {
			p.Named = true
			e.Status.Named++
			tx.savePerson(e, p, known)
		}
	}
}

func (tx *Tx) setUnreachable(e *entry, user string, unreachable bool) {
	p, known := tx.person(e, user)
	if !known || p.Unreachable == unreachable {
		return
	}
	p.Unreachable = unreachable
	tx.savePerson(e, p, known)
	if unreachable {
		tx.putRaw(unreachableBucket, personKey(e.id, user), []byte(p.User))
	} else {
		tx.delete(unreachableBucket, personKey(e.id, user))
	}
}

// pending lists those who were named, can be reached and have not answered.
func (tx *Tx) pending(e *entry) (users []string) {
	for _, p := range tx.People(e.id, "") {
		if p.Named && p.Standing(e.Status.Round) == card.Pending && !card.SameUser(p.User, e.spec.Requester) {
			users = append(users, p.User)
		}
	}
	return users
}

// People yields those whom a card names and those who answered it, in the order
// of their ids. Each comes with a place, after which a later call can go on.
func (tx *Tx) People(id card.ID, after string) iter.Seq2[string, card.Person] {
	return func(yield func(string, card.Person) bool) {
		e := tx.load(id)
		if e == nil {
			return
		}
		for k, data := range tx.scan(peopleBucket, id[:], append(personKey(id, after), 0)) {
			var p card.Person
			check(decode(data, &p))
			p.User = tx.realUser(e.spec, p.User)
			if !yield(string(k[len(id):]), p) {
				return
			}
		}
	}
}
