package store

import (
	"iter"

	"dibs/internal/card"
)

// shelf numbers a stretch of cards in the order of their ids, and leads the keys
// of the index by user. With the user first, each person on a new card would
// cost a page write somewhere in the whole history; this way they share a few
// recent pages. A listing pays with one seek for each shelf.
type shelf uint64

const cardsPerShelf = 1024

// shelfFrom is the shelf of the first card from id on, which is also where a new
// card with that id belongs: ids come from several clocks, so not quite in order.
func (tx *Tx) shelfFrom(id card.ID) shelf {
	if next, _ := tx.seek(specsBucket, id[:]); next != nil {
		return tx.load(next.lastCard()).Shelf
	}
	return shelf(tx.total().Made / cardsPerShelf)
}

func (s shelf) prefix(user string) key { return newKey().number(uint64(s)).text(card.UserKey(user)) }

func (e *entry) userKey(user string) key { return e.Shelf.prefix(user).card(e.id) }

// cardsOf yields a user's cards that come before end, newest first.
func (tx *Tx) cardsOf(user string, end card.ID) iter.Seq[card.ID] {
	return func(yield func(card.ID) bool) {
		oldest := tx.shelfFrom(card.ID{})
		for s := tx.shelfFrom(end) + 1; s > oldest; s-- {
			for id := range tx.newestFirst(byUserBucket, (s - 1).prefix(user), end) {
				if !yield(id) {
					return
				}
			}
		}
	}
}
