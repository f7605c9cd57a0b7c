package store

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"

	"dibs/internal/card"
	"dibs/store/kv"
)

// segment numbers a stretch of cards in the order of their ids, and leads the keys
// of the index by user. With the user first, each person on a new card would
// cost a page write somewhere in the whole history; this way they share a few
// recent pages. A listing pays with one seek for each segment.
type segment uint64

// segments finds those that some cards lie in.
type segments struct{ tx *Tx }

const cardsPerSegment = 1024

// from is the segment of the first card from id on, which is also where a new
// card with that id belongs: ids come from several clocks, so not quite in order.
func (ss segments) from(id card.ID) segment {
	if next := ss.tx.kv.Seek(kv.Specs, nil, id[:]); next != nil {
		return ss.tx.load(lastCard(next)).Segment
	}
	return segment(ss.tx.total().Made / cardsPerSegment)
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

// indexLatecomer lists the card under somebody who pressed it in vain. Most are
// in its groups, under whose rosters it is listed already.
func (c *loadedCard) indexLatecomer(user string) {
	if !c.people().inGroup(user) {
		c.tx.kv.Mark(kv.ByUser, c.userKey(c.realUser(user)))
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

// in lists the user's cards in one segment, newest first: those in a state, or all if that is empty.
func (u userIndex) in(s segment, state card.State) (ids []card.ID) {
	for prefix := range u.prefixes(s) {
		if state != "" {
			ids = slices.AppendSeq(ids, u.tx.inState(prefix, state))
			continue
		}
		for k := range u.tx.kv.Scan(kv.ByUser, prefix, nil) {
			ids = append(ids, lastCard(k))
		}
	}
	slices.SortFunc(ids, func(a, b card.ID) int { return bytes.Compare(b[:], a[:]) })
	return slices.Compact(ids)
}

// prefixes yields the users' own in a segment, and that of each roster there that holds them.
func (u userIndex) prefixes(s segment) iter.Seq[kv.Key] {
	return func(yield func(kv.Key) bool) {
		for _, user := range u.users {
			if !yield(s.prefix(user)) {
				return
			}
		}
		if u.member == nil {
			return
		}
		sample := s.prefix(Roster(0).asUser())
		rosters := sample[:len(sample)-16]
		for k := u.tx.kv.Seek(kv.ByUser, rosters, rosters); k != nil; {
			prefix := slices.Clone(k[:len(sample)])
			if n, _ := strconv.ParseUint(string(prefix[len(rosters):]), 16, 64); u.holds(Roster(n)) && !yield(prefix) {
				return
			}
			k = u.tx.kv.Seek(kv.ByUser, rosters, append(prefix, 0xff)) // No id begins so.
		}
	}
}

// inState yields the cards under a prefix of the index by user that are in a state.
// Each index leaps to the other's next card, so the work is that of the shorter.
func (tx *Tx) inState(prefix kv.Key, state card.State) iter.Seq[card.ID] {
	from := func(b kv.Bucket, prefix kv.Key, id []byte) []byte {
		if k := tx.kv.Seek(b, prefix, slices.Concat(prefix, id)); k != nil {
			return k[len(prefix):]
		}
		return nil
	}
	return func(yield func(card.ID) bool) {
		for own := from(kv.ByUser, prefix, nil); own != nil; {
			next := from(kv.ByState, kv.NewKey().Text(string(state)), own)
			if next == nil {
				return
			}
			if bytes.Equal(next, own) {
				if next = slices.Concat(own, []byte{0}); !yield(card.ID(own)) {
					return
				}
			}
			own = from(kv.ByUser, prefix, next)
		}
	}
}

func (u userIndex) holds(r Roster) bool {
	held, met := u.member[r]
	if !met {
		held = slices.ContainsFunc(u.users, func(user string) bool { return u.tx.rosters.holds(r, user) })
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
// state of an unfinished card, it yields only those in it, and finding what waits for
// someone does not cost a look at the whole history.
func (u userIndex) before(end card.ID, state card.State) iter.Seq[card.ID] {
	segments := u.tx.segments.before(end)
	if state == "" || state.Ended() {
		state = ""
	} else {
		segments = u.tx.segments.with(state, end)
	}
	return func(yield func(card.ID) bool) {
		for s := range segments {
			for _, id := range u.in(s, state) {
				if bytes.Compare(id[:], end[:]) < 0 && !yield(id) {
					return
				}
			}
		}
	}
}

func (ss segments) before(end card.ID) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		oldest := ss.from(card.ID{})
		for s := ss.from(end) + 1; s > oldest && yield(s-1); s-- {
		}
	}
}

// stragglers is how many unfinished cards are worth finding one by one.
const stragglers = 64

// with yields, newest first, the segments that may have a card in a state
// from before end. It goes straight to those of the oldest such cards, which lie far
// apart, and takes every segment after them.
func (ss segments) with(state card.State, end card.ID) iter.Seq[segment] {
	prefix := kv.NewKey().Text(string(state))
	var oldest []card.ID
	for k := range ss.tx.kv.Scan(kv.ByState, prefix, nil) {
		if bytes.Compare(k[len(prefix):], end[:]) >= 0 || len(oldest) == stragglers {
			break
		}
		oldest = append(oldest, lastCard(k))
	}
	slices.Reverse(oldest)
	return func(yield func(segment) bool) {
		for newest := range ss.tx.newestFirst(kv.ByState, prefix, end) {
			for s := ss.tx.load(newest).Segment; s > ss.tx.load(oldest[0]).Segment; s-- {
				if !yield(s) {
					return
				}
			}
			break
		}
		ss.of(oldest)(yield)
	}
}

// of yields each segment of some cards once. Both come newest first.
func (ss segments) of(ids []card.ID) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for len(ids) > 0 {
			s := ss.tx.load(ids[0]).Segment
			if !yield(s) {
				return
			}
			ids = ids[sort.Search(len(ids), func(i int) bool { return ss.tx.load(ids[i]).Segment < s }):]
		}
	}
}
