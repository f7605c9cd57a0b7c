package store

import (
	"bytes"

	"dibs/internal/card"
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
	type index struct {
		bucket bucket
		value  string
	}
	// The first index in use is walked and the others probed, so the most
	// selective comes first.
	var used []index
	for _, i := range []index{{byRefBucket, f.Ref}, {byUserBucket, card.UserKey(f.User)}, {byStateBucket, string(f.State)}, {byClientBucket, f.Client}} {
		if i.value != "" {
			used = append(used, i)
		}
	}
	walked, prefix := cardsBucket, newKey()
	if len(used) > 0 {
		walked, prefix, used = used[0].bucket, prefix.text(used[0].value), used[1:]
	}
	matches := func(id card.ID) bool {
		for _, i := range used {
			if !tx.has(i.bucket, indexKey(i.value, id)) {
				return false
			}
		}
		return true
	}

	end := card.ID(bytes.Repeat([]byte{0xff}, len(before)))
	if f.Until != 0 {
		end = card.FirstID(f.Until)
	}
	if !before.IsZero() && bytes.Compare(before[:], end[:]) < 0 {
		end = before
	}
	c := tx.bucket(walked).Cursor()
	k, _ := c.Seek(prefix.card(end))
	if k == nil {
		k, _ = c.Last()
	} else {
		k, _ = c.Prev()
	}
	for scanned := 0; k != nil && bytes.HasPrefix(k, prefix); scanned++ {
		id := key(k).lastCard()
		if id.CreatedAt() < f.Since {
			break
		}
		if len(ids) == limit || scanned == maxScan {
			return ids, next
		}
		if next = id; matches(id) {
			ids = append(ids, id)
		}
		k, _ = c.Prev()
	}
	return ids, card.ID{}
}
