package store

import (
	"bytes"
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

// recentSegments is how far back an Inbox looks for requests that have ended.
const recentSegments = 4

// Inbox is the head of each of one person's lists, newest first.
type Inbox struct {
	Waiting, Held Listing
	// Asked has their unfinished requests, and those of the last few thousand cards that have ended.
	Asked Listing
}

// Listing is some cards, and what to give Tx.Cards for more, unless that is zero.
type Listing struct {
	Cards []card.Card
	Next  card.ID
}

// Listing is Cards, with the cards themselves.
func (tx *Tx) Listing(f Filter, before card.ID, limit int) Listing {
	return tx.listing(tx.Cards(f, before, limit))
}

func (tx *Tx) listing(ids []card.ID, next card.ID) Listing {
	l := Listing{Next: next}
	for _, id := range ids {
		l.Cards = append(l.Cards, tx.load(id).shown())
	}
	return l
}

// Inbox lists up to limit of each kind of a person's cards. It never looks
// through the history, so cards that have ended do not slow it.
func (tx *Tx) Inbox(app card.Destination, user string, limit int) Inbox {
	return Inbox{
		Waiting: tx.Listing(Filter{Channel: app, Pending: user}, card.ID{}, limit),
		Held:    tx.Listing(Filter{Channel: app, Winner: user, State: card.Held}, card.ID{}, limit),
		Asked:   tx.listing(tx.requests(app, user, limit), card.ID{}),
	}
}

func (tx *Tx) requests(app card.Destination, user string, limit int) []card.ID {
	var ids []card.ID
	for _, state := range []card.State{card.Open, card.Processing} {
		found, _ := tx.Cards(Filter{Channel: app, Requester: user, State: state}, card.ID{}, limit)
		ids = append(ids, found...)
	}
	index, newest := userIndex{tx: tx, users: []string{asRequester(user)}}, segment(tx.total().Made/cardsPerSegment)
	for back := range min(newest+1, recentSegments) {
		for _, id := range index.in(newest-back, "") {
			if len(ids) < limit && !slices.Contains(ids, id) && tx.load(id).spec.Channel == app {
				ids = append(ids, id)
			}
		}
	}
	slices.SortFunc(ids, func(a, b card.ID) int { return bytes.Compare(b[:], a[:]) })
	return ids[:min(len(ids), limit)]
}

// Part returns what a person has to do with one of an app's cards. It fails
// unless the card, or word of its end, was sent to them, or they asked for it.
func (tx *Tx) Part(app card.Destination, id card.ID, user string) (_ card.Card, _ card.Part, ok bool) {
	c := tx.load(id)
	if c == nil || c.spec.Channel != app || c.spec.Adopted() {
		return card.Card{}, card.Part{}, false
	}
	var p card.Part
	p.Person, p.Asked = tx.Person(id, user)
	p.Asked = p.Asked || c.people().unlistedGroups().Everyone
	requested := card.SameUser(user, c.spec.Requester) || c.spec.Cover != nil && card.SameUser(user, c.spec.Cover.User)
	if !p.Asked && !requested && !c.toldOfEnd(user) {
		return card.Card{}, card.Part{}, false
	}
	return c.shown(), p, true
}

// toldOfEnd reports whether user is in the cc of a card that has ended. Its groups are taken as they now are.
func (c *loadedCard) toldOfEnd(user string) bool {
	cc, at := c.spec.CC, c.Status.ChangedAt
	if !c.Status.State.Ended() || cc.Empty() {
		return false
	}
	members, _ := c.directory().expand(cc.Groups())
	told := slices.Concat(cc.Users, members)
	if r, ok := c.tx.Rotas().Get(cc.Rota); ok {
		told = append(told, c.tx.Rotas().onCallAt(r, at)...)
	}
	return cc.Everyone || slices.ContainsFunc(told, func(u string) bool { return card.SameUser(u, user) })
}

func (rs Rotas) onCallAt(r Rota, at card.Time) []string {
	if shifts := rs.Shifts(r, at, at+1); len(shifts) > 0 {
		return shifts[0].Users
	}
	return nil
}

// Covers lists the open cards with which a person asks for cover on a rota.
func (rs Rotas) Covers(name, user string) (covers []card.Card) {
	for k := range rs.tx.kv.Scan(kv.Rotas, partOfRota(namedLetter, name), nil) {
		if c := rs.tx.load(lastCard(k)); c.spec.Cover != nil && card.SameUser(c.spec.Cover.User, user) {
			covers = append(covers, c.shown())
		}
	}
	return covers
}
