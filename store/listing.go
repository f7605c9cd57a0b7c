package store

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
)

// maxScan bounds the work of one page whose filters have little in common.
const maxScan = 10_000

// Filter selects cards. Its empty fields select all.
type Filter struct {
	Ref string
	// User selects the cards that asked a person, or that they pressed.
	User string
	// Pending selects the open cards that wait for a person.
	Pending   string
	Winner    string
	Requester string
	// Called gives the ids that any of those four also means, if it is a name.
	Called  map[string][]string
	Client  string
	Channel card.Destination
	Rule    card.Rule
	State   card.State
	Outcome card.Outcome
	Pool    string
	Stuck   bool
	// Since and Until bound the time of creation: Since <= t < Until.
	Since, Until card.Time
}

// meant returns the user ids that one of the filter's people stands for.
func (f Filter) meant(who string) []string { return append([]string{who}, f.Called[who]...) }

// Cards lists up to limit cards, newest first, that were created before the
// card with id before, or from the newest if that is zero. If next is not zero
// there may be more, even after a short page: pass it as before.
func (tx *Tx) Cards(f Filter, before card.ID, limit int) (ids []card.ID, next card.ID) {
	end := card.ID(bytes.Repeat([]byte{0xff}, len(before)))
	if f.Until != 0 {
		end = card.FirstID(f.Until)
	}
	if !before.IsZero() && bytes.Compare(before[:], end[:]) < 0 {
		end = before
	}
	scanned, s := 0, tx.search(f)
	for id := range s.candidates(end) {
		if id.CreatedAt() < f.Since {
			break
		}
		if len(ids) == limit || scanned == maxScan {
			return ids, next
		}
		if next = id; s.selects(id) {
			ids = append(ids, id)
		}
		scanned++
	}
	return ids, card.ID{}
}

// search is a filter being applied.
type search struct {
	tx *Tx
	Filter
	// people holds an index for each person whom the filter names.
	people []userIndex
}

func (tx *Tx) search(f Filter) search {
	s := search{tx: tx, Filter: f}
	if f.Requester != "" {
		requesters := f.meant(f.Requester)
		for i, user := range requesters {
			requesters[i] = asRequester(user)
		}
		s.people = append(s.people, userIndex{tx: tx, users: requesters})
	}
	if f.Winner != "" {
		s.people = append(s.people, userIndex{tx: tx, users: f.meant(f.Winner)})
	}
	for _, user := range []string{f.Pending, f.User} {
		if user != "" {
			s.people = append(s.people, userIndex{tx, f.meant(user), map[Roster]bool{}})
		}
	}
	if f.Pending != "" {
		s.State = cmp.Or(f.State, card.Open)
	}
	return s
}

// candidates walks the most selective index that the filter can use.
func (s search) candidates(end card.ID) iter.Seq[card.ID] {
	under := func(b kv.Bucket, value string) iter.Seq[card.ID] {
		return s.tx.newestFirst(b, kv.NewKey().Text(value), end)
	}
	switch {
	case s.Ref != "":
		return under(kv.ByRef, s.Ref)
	case s.Stuck:
		return under(kv.ByState, stuckState)
	case len(s.people) > 0:
		return s.people[0].before(end, s.State)
	case s.State != "":
		return under(kv.ByState, string(s.State))
	case s.Client != "":
		return under(kv.ByClient, s.Client)
	}
	return s.tx.newestFirst(kv.Cards, nil, end)
}

// selects asks the indexes first, since they cost less than the card.
func (s search) selects(id card.ID) bool {
	indexed := func(b kv.Bucket, value string) bool { return value == "" || s.tx.kv.Has(b, byValue(value, id)) }
	if !indexed(kv.ByState, string(s.State)) || !indexed(kv.ByClient, s.Client) {
		return false
	}
	c := s.tx.load(id).shown()
	awaited := func(user string) bool {
		p, _ := s.tx.Person(id, user)
		return c.Awaits(p)
	}
	if s.Pending != "" && (c.State != card.Open || !slices.ContainsFunc(s.meant(s.Pending), awaited)) {
		return false
	}
	return matches(s.Channel, c.Spec.Channel) && matches(s.Rule, c.Spec.Rule) && matches(s.Outcome, c.Outcome) &&
		matches(s.Pool, c.Spec.Pool) && matches(s.Stuck, c.Stuck) && (s.Winner == "" || slices.ContainsFunc(s.meant(s.Winner), c.HasWinner)) &&
		!slices.ContainsFunc(s.people, func(u userIndex) bool { return !u.has(id) })
}

// matches takes the zero value for "any".
func matches[T comparable](wanted, value T) bool { return wanted == *new(T) || wanted == value }

// newestFirst yields the cards under a prefix that come before end.
func (tx *Tx) newestFirst(b kv.Bucket, prefix kv.Key, end card.ID) iter.Seq[card.ID] {
	return func(yield func(card.ID) bool) {
		for k := range tx.kv.ScanBack(b, prefix, prefix.Bytes(end[:])) {
			if !yield(lastCard(k)) {
				return
			}
		}
	}
}
