package store

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Roster names the members that some groups had at one time. It is a digest of
// them, so all the cards sent to the same people share one list.
type Roster uint64

const (
	// usersPerChunk bounds what is decoded to find one person.
	usersPerChunk = 128
	// chunksKept bounds what one transaction keeps decoded.
	chunksKept = 512
	// rosterMemory is how long groups are known to have a roster, while the directory stays the same.
	rosterMemory = 24 * time.Hour
)

// rosters holds those that cards use.
type rosters struct {
	tx *Tx
	// chunks are those decoded so far, by their keys. A roster never changes.
	chunks map[string][]string
}

type rosterRecord struct {
	Size int `cbor:"1,keyasint,omitempty"`
	// Cards counts those that use it.
	Cards int `cbor:"2,keyasint,omitempty"`
}

func (r Roster) key() kv.Key { return kv.NewKey().Number(uint64(r)) }

func (r Roster) chunks() kv.Key { return append(r.key(), 0) }

// roster returns the present members of an audience's groups, stored if they
// were not. The caller must see that a card uses it.
func (d Directory) roster(to card.Audience) (_ Roster, known bool) {
	state, file := d.State(), d.tx.kv
	if state.ReadAt == 0 {
		return 0, false
	}
	groups := sha256.Sum256(kv.Encode(to.Groups()))
	memo := kv.NewKey().Text("roster").Text(string(d.app)).Number(state.ChangedIn).Bytes(groups[:16])
	if r, ok := d.tx.receipts.recall(memo); ok && file.Has(kv.Rosters, r.Roster.key()) {
		return r.Roster, true
	}
	users, known := d.expand(to)
	if !known {
		return 0, false
	}
	digest := sha256.Sum256(kv.Encode(users))
	r := Roster(max(binary.BigEndian.Uint64(digest[:]), 1))
	if !file.Has(kv.Rosters, r.key()) {
		file.Put(kv.Rosters, r.key(), rosterRecord{Size: len(users)})
		for chunk := range slices.Chunk(users, usersPerChunk) {
			file.Put(kv.Rosters, r.chunks().Tail(chunk[len(chunk)-1]), chunk)
		}
	}
	d.tx.receipts.remember(memo, receipt{Roster: r}, rosterMemory)
	return r, true
}

func (rs *rosters) record(r Roster) (record rosterRecord, ok bool) {
	ok = rs.tx.kv.Get(kv.Rosters, r.key(), &record)
	return record, ok
}

// use counts a card in or out. A roster goes with its last card.
func (rs *rosters) use(r Roster, cards int) {
	record, _ := rs.record(r)
	if record.Cards += cards; record.Cards > 0 {
		rs.tx.kv.Put(kv.Rosters, r.key(), record)
	} else {
		rs.tx.kv.DeleteAll(kv.Rosters, r.key())
	}
}

// from yields the card.UserKey of each member from the given one on, in order.
func (rs *rosters) from(r Roster, from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for k, data := range rs.tx.kv.Scan(kv.Rosters, r.chunks(), r.chunks().Tail(from)) {
			chunk := rs.decode(k, data)
			first, _ := slices.BinarySearch(chunk, from)
			for _, user := range chunk[first:] {
				if !yield(user) {
					return
				}
			}
		}
	}
}

func (rs *rosters) holds(r Roster, user string) bool {
	key := card.UserKey(user)
	for next := range rs.from(r, key) {
		return next == key
	}
	return false
}

func (rs *rosters) decode(k kv.Key, data []byte) []string {
	chunk, decoded := rs.chunks[string(k)]
	if !decoded {
		if rs.chunks == nil || len(rs.chunks) == chunksKept {
			rs.chunks = map[string][]string{}
		}
		kv.Check(kv.Decode(data, &chunk))
		rs.chunks[string(k)] = chunk
	}
	return chunk
}

// Recipients lists the card.UserKey of everybody whom a message reaches, in
// order. It fails if that is not known.
func (tx *Tx) Recipients(to card.Audience, r Roster) (users []string, known bool) {
	for _, user := range to.Users {
		users = append(users, card.UserKey(user))
	}
	if to.HasGroups() {
		if _, ok := tx.rosters.record(r); !ok {
			return nil, false
		}
		users = slices.AppendSeq(users, tx.rosters.from(r, ""))
	}
	slices.Sort(users)
	return slices.Compact(users), true
}

// addGroups returns the roster of a message's groups, if their members are known,
// and keeps it for as long as the card.
func (c people) addGroups(m card.Message) Roster {
	if m.Note || !m.To.HasGroups() || c.tx.Format() < 2 {
		return 0
	}
	r, known := c.directory().roster(m.To)
	switch {
	case !known:
		c.Unlisted = true
	case !slices.Contains(c.Rosters, r):
		c.Rosters = append(slices.Clip(c.Rosters), r)
		c.tx.rosters.use(r, +1)
		c.tx.kv.Mark(kv.ByUser, c.userKey(r.asUser()))
	}
	return r
}
