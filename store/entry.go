package store

import "dibs/internal/card"

// record is a card's status with the store's own bookkeeping.
type record struct {
	Status card.Status `cbor:"1,keyasint"`
	Sends  int         `cbor:"2,keyasint,omitempty"`
	// StaleSends counts the sends that are behind and cannot be redrawn.
	StaleSends int `cbor:"3,keyasint,omitempty"`
	// Jobs counts the card's jobs, waiting or dead.
	Jobs int `cbor:"4,keyasint,omitempty"`
	// Call is the latest job whose answer decides between done and failed.
	Call uint64 `cbor:"5,keyasint,omitempty"`
	// Directory is the app that can turn the pressers' ids into real ones.
	Directory card.Destination `cbor:"6,keyasint,omitempty"`
	Series    string           `cbor:"7,keyasint,omitempty"`
	Shelf     shelf            `cbor:"8,keyasint,omitempty"`
	LastEvent uint64           `cbor:"9,keyasint,omitempty"`
}

// sendRecord is a send with the store's own bookkeeping.
type sendRecord struct {
	Send card.Send `cbor:"1,keyasint"`
	// Redraw is the waiting job that brings the send up to date.
	Redraw uint64 `cbor:"2,keyasint,omitempty"`
	Stale  bool   `cbor:"3,keyasint,omitempty"`
}

// entry is a card that a transaction has loaded.
type entry struct {
	id   card.ID
	spec *card.Spec
	record
	// saved is the record that the indexes reflect. Its state is empty if the
	// card is new.
	saved record
	sends map[int]*sendRecord
	dirty bool
}

func (e *entry) card() card.Card { return card.Card{ID: e.id, Spec: e.spec, Status: e.Status} }

// load returns a card to read, or nil.
func (tx *Tx) load(id card.ID) *entry {
	if e, ok := tx.entries[id]; ok {
		return e
	}
	e := &entry{id: id, spec: &card.Spec{}}
	if !tx.get(cardsBucket, id[:], &e.record) || !tx.get(specsBucket, id[:], e.spec) {
		return nil
	}
	e.saved = e.record
	tx.entries[id] = e
	return e
}

// edit returns a card to change, or nil.
func (tx *Tx) edit(id card.ID) *entry {
	e := tx.load(id)
	if e != nil && !e.dirty {
		e.dirty = true
		tx.touched = append(tx.touched, e)
	}
	return e
}

// insert stores a new card, which has been sent to nobody yet.
func (tx *Tx) insert(id card.ID, spec *card.Spec) *entry {
	tx.entries[id] = &entry{id: id, spec: spec, record: record{Status: card.New(id, spec, tx.now).Status, Shelf: tx.shelfFrom(id)}}
	tx.put(specsBucket, id[:], spec)
	tx.total().Made++
	e := tx.edit(id)
	tx.move(byRefBucket, nil, indexKey(spec.Ref, id))
	tx.move(byClientBucket, nil, indexKey(spec.Client, id))
	tx.note(e, card.Event{Type: card.EventCreated, Client: spec.Client})
	return e
}

func sendKey(id card.ID, n int) key { return newKey().card(id).send(n) }

// send returns a card's nth send. Changes to it are saved with the card.
func (tx *Tx) send(e *entry, n int) *sendRecord {
	s := e.sends[n]
	if s == nil {
		s = &sendRecord{}
		tx.get(sendsBucket, sendKey(e.id, n), s)
		if e.sends == nil {
			e.sends = map[int]*sendRecord{}
		}
		e.sends[n] = s
	}
	return s
}

func (tx *Tx) save(e *entry) {
	tx.put(cardsBucket, e.id[:], e.record)
	for n, s := range e.sends {
		tx.put(sendsBucket, sendKey(e.id, n), s)
	}
	tx.reindex(e)
	e.dirty = false
}

// reindex brings the indexes and totals from e.saved to e.record.
func (tx *Tx) reindex(e *entry) {
	from, to := e.saved, e.record
	timer := func(r record) key { return timeKey(card.Card{Spec: e.spec, Status: r.Status}.NextTick(), e.id) }
	tx.move(byStateBucket, indexKey(string(from.Status.State), e.id), indexKey(string(to.Status.State), e.id))
	tx.move(timersBucket, timer(from), timer(to))
	tx.move(purgeableBucket, timeKey(from.purgeableSince(), e.id), timeKey(to.purgeableSince(), e.id))
	tx.total().count(from, -1)
	tx.total().count(to, +1)
	e.saved = to
}

func (r record) purgeableSince() card.Time {
	if !r.Status.State.Ended() || r.Jobs > 0 {
		return 0
	}
	return r.Status.ChangedAt
}

func (t *totals) count(r record, by int) {
	if r.Status.State == "" {
		return
	}
	t.Cards += by
	if !r.Status.State.Ended() {
		t.Unfinished += by
	}
	if r.StaleSends > 0 {
		t.Stale += by
	}
}

// indexKey is nil for an empty value, which is not indexed.
func indexKey(value string, id card.ID) key {
	if value == "" {
		return nil
	}
	return newKey().text(value).card(id)
}

// timeKey is nil for "never".
func timeKey(t card.Time, id card.ID) key {
	if t == 0 {
		return nil
	}
	return newKey().time(t).card(id)
}
