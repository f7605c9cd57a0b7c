package store

import (
	"bytes"
	"iter"

	"dibs/internal/card"
	"dibs/store/kv"
)

// maxScan bounds the work of one page whose filters have little in common.
const maxScan = 20_000

// Filter selects cards. Its empty fields select all.
type Filter struct {
	Ref string
	// User selects the cards that name a person, or that they answered.
	User   string
	Client string
	State  card.State
	// Since and Until bound the time of creation: Since <= t < Until.
	Since, Until card.Time
}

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
	scanned := 0
	for id := range tx.candidates(f, end) {
		if id.CreatedAt() < f.Since {
			break
		}
		if len(ids) == limit || scanned == maxScan {
			return ids, next
		}
		if next = id; tx.selects(f, id) {
			ids = append(ids, id)
		}
		scanned++
	}
	return ids, card.ID{}
}

// candidates walks the most selective index that a filter can use.
func (tx *Tx) candidates(f Filter, end card.ID) iter.Seq[card.ID] {
	switch {
	case f.Ref != "":
		return tx.newestFirst(kv.ByRef, kv.NewKey().Text(f.Ref), end)
	case f.User != "":
		return tx.cardsOf(f.User, end)
	case f.State != "":
		return tx.newestFirst(kv.ByState, kv.NewKey().Text(string(f.State)), end)
	case f.Client != "":
		return tx.newestFirst(kv.ByClient, kv.NewKey().Text(f.Client), end)
	}
	return tx.newestFirst(kv.Cards, nil, end)
}

// selects checks what the index that gave a candidate may not have.
func (tx *Tx) selects(f Filter, id card.ID) bool {
	return (f.State == "" || tx.kv.Has(kv.ByState, byValue(string(f.State), id))) &&
		(f.Client == "" || tx.kv.Has(kv.ByClient, byValue(f.Client, id))) &&
		(f.User == "" || f.Ref == "" || tx.kv.Has(kv.ByUser, tx.load(id).userKey(f.User)))
}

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
