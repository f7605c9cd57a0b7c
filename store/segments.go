package store

import (
	"bytes"
	"dibs/internal/card"
	"dibs/store/kv"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
)

// segment numbers a stretch of cards in the order of their ids, and leads the keys
// of the index by user. With the user first, each person on a new card would
// cost a page write somewhere in the whole history; this way they share a few
// recent pages. A listing pays with one seek for each segment.
type segment uint64

const cardsPerSegment = 1024

// segmentFrom is the segment of the first card from id on, which is also where a new
// card with that id belongs: ids come from several clocks, so not quite in order.
func (tx *Tx) segmentFrom(id card.ID) segment {
	if next, _ := tx.kv.Seek(kv.Specs, id[:]); next != nil {
		return tx.load(lastCard(next)).Segment
	}
	return segment(tx.total().Made / cardsPerSegment)
}

func (s segment) prefix(user string) kv.Key {
	return kv.NewKey().Number(uint64(s)).Text(card.UserKey(user))
}

func (c *loadedCard) userKey(user string) kv.Key { return c.Segment.prefix(user).Bytes(c.id[:]) }

// The index by user also lists a card under its requester and under its rosters.
// No user id can begin as these do.

func asRequester(user string) string { return " from " + user }

const rosterMark = " roster "

func (r Roster) asUser() string { return fmt.Sprintf("%s%016x", rosterMark, uint64(r)) }

// indexLatecomer lists the card under somebody who pressed it in vain.
func (c *loadedCard) indexLatecomer(user string) {
	if k := c.userKey(c.realUser(user)); !c.tx.kv.Has(kv.ByUser, k) {
		c.tx.kv.Mark(kv.ByUser, k)
	}
}

// userIndex finds the cards of one user or requester, or of several who share a name.
type userIndex struct {
	tx    *Tx
	users []string
	// member says of each roster met so far whether it holds any of them. It is nil
	// if rosters do not count.
	member map[Roster]bool
}

// in lists the user's cards in one segment, newest first.
func (u userIndex) in(s segment) (ids []card.ID) {
	for _, user := range u.users {
		for k := range u.tx.kv.Scan(kv.ByUser, s.prefix(user), nil) {
			ids = append(ids, lastCard(k))
		}
	}
	if u.member != nil {
		sample := s.prefix(Roster(0).asUser())
		rosters := sample[:len(sample)-16]
		for k := range u.tx.kv.Scan(kv.ByUser, rosters, nil) {
			n, _ := strconv.ParseUint(string(k[len(rosters):len(sample)]), 16, 64)
			if u.holds(Roster(n)) {
				ids = append(ids, lastCard(k))
			}
		}
	}
	slices.SortFunc(ids, func(a, b card.ID) int { return bytes.Compare(b[:], a[:]) })
	return slices.Compact(ids)
}

func (u userIndex) holds(r Roster) bool {
	held, met := u.member[r]
	if !met {
		held = slices.ContainsFunc(u.users, func(user string) bool { return u.tx.inRoster(r, user) })
		u.member[r] = held
	}
	return held
}

// has reports whether the index lists a card.
func (u userIndex) has(id card.ID) bool {
	c := u.tx.load(id)
	listed := func(user string) bool { return u.tx.kv.Has(kv.ByUser, c.userKey(user)) }
	return slices.ContainsFunc(u.users, listed) || u.member != nil && slices.ContainsFunc(c.Rosters, u.holds)
}

// before yields the user's cards that come before end, newest first. Given the
// state of an unfinished card, it passes over the segments that have none in it,
// so that finding what waits for someone does not cost a look at the whole history.
func (u userIndex) before(end card.ID, state card.State) iter.Seq[card.ID] {
	segments := u.tx.segmentsBefore(end)
	if state != "" && !state.Ended() {
		segments = u.tx.segmentsOf(slices.Collect(u.tx.newestFirst(kv.ByState, kv.NewKey().Text(string(state)), end)))
	}
	return func(yield func(card.ID) bool) {
		for s := range segments {
			for _, id := range u.in(s) {
				if bytes.Compare(id[:], end[:]) < 0 && !yield(id) {
					return
				}
			}
		}
	}
}

func (tx *Tx) segmentsBefore(end card.ID) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		oldest := tx.segmentFrom(card.ID{})
		for s := tx.segmentFrom(end) + 1; s > oldest && yield(s-1); s-- {
		}
	}
}

// segmentsOf yields each segment of some cards once. Both come newest first.
func (tx *Tx) segmentsOf(ids []card.ID) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for len(ids) > 0 {
			s := tx.load(ids[0]).Segment
			if !yield(s) {
				return
			}
			ids = ids[sort.Search(len(ids), func(i int) bool { return tx.load(ids[i]).Segment < s }):]
		}
	}
}
