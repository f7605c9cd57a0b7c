package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"iter"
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

// cardsOf yields a user's cards that come before end, newest first.
func (tx *Tx) cardsOf(user string, end card.ID) iter.Seq[card.ID] {
	return func(yield func(card.ID) bool) {
		oldest := tx.segmentFrom(card.ID{})
		for s := tx.segmentFrom(end) + 1; s > oldest; s-- {
			for id := range tx.newestFirst(kv.ByUser, (s - 1).prefix(user), end) {
				if !yield(id) {
					return
				}
			}
		}
	}
}
