package store

import (
	"bytes"

	"dibs/internal/card"
	"dibs/store/kv"
)

// cardRecord is a card's status with the store's own bookkeeping.
type cardRecord struct {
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
	Segment   segment          `cbor:"8,keyasint,omitempty"`
	LastEvent uint64           `cbor:"9,keyasint,omitempty"`

	// Rosters hold the members of the groups that the card went to. Unlisted is
	// set if it also went to one whose members are not known.
	Rosters  []Roster `cbor:"10,keyasint,omitempty" since:"2"`
	Unlisted bool     `cbor:"11,keyasint,omitempty" since:"2"`
	// Parts counts the sends that are further parts of another, and so do not count
	// towards card.MaxSends.
	Parts int `cbor:"12,keyasint,omitempty" since:"2"`
	// Rotas are those that the card has been sent to.
	Rotas []string `cbor:"20,keyasint,omitempty" since:"2"`
	// Silencing is set from the press that asks for a silence until that is made.
	Silencing bool `cbor:"30,keyasint,omitempty" since:"2"`
}

// sendRecord is a send with the store's own bookkeeping.
type sendRecord struct {
	Send card.Send `cbor:"1,keyasint"`
	// Redraw is the waiting job that brings the send up to date.
	Redraw uint64 `cbor:"2,keyasint,omitempty"`
	Stale  bool   `cbor:"3,keyasint,omitempty"`
	// Job is the one that makes the send, while it waits.
	Job uint64 `cbor:"4,keyasint,omitempty" since:"2"`

	// stored is the record as it was read. A change of the card looks at all its sends,
	// and leaves those of earlier steps as they were.
	stored []byte
}

// loadedCard is a card that a transaction has loaded.
type loadedCard struct {
	tx   *Tx
	id   card.ID
	spec *card.Spec
	cardRecord
	// saved and savedTick are what the indexes reflect. The state is empty if the
	// card is new.
	saved     cardRecord
	savedTick card.Time
	sends     map[int]*sendRecord
	edited    bool
}

func (c *loadedCard) card() card.Card { return card.Card{ID: c.id, Spec: c.spec, Status: c.Status} }

// load returns a card to read, or nil.
func (tx *Tx) load(id card.ID) *loadedCard {
	if c, ok := tx.loaded[id]; ok {
		return c
	}
	c := &loadedCard{tx: tx, id: id, spec: &card.Spec{}}
	if !tx.kv.Get(kv.Cards, id[:], &c.cardRecord) || !tx.kv.Get(kv.Specs, id[:], c.spec) {
		return nil
	}
	c.saved, c.savedTick = c.cardRecord, c.card().NextTick()
	tx.loaded[id] = c
	return c
}

// edit returns a card to change, or nil.
func (tx *Tx) edit(id card.ID) *loadedCard {
	c := tx.load(id)
	if c != nil && !c.edited {
		c.edited = true
		tx.edited = append(tx.edited, c)
	}
	return c
}

// draft returns a new card, which is not stored and has been sent to nobody.
func (tx *Tx) draft(id card.ID, spec *card.Spec) *loadedCard {
	return &loadedCard{tx: tx, id: id, spec: spec, cardRecord: cardRecord{Status: card.New(id, spec, tx.now).Status}}
}

// insert stores a draft.
func (c *loadedCard) insert() *loadedCard {
	tx, id, spec := c.tx, c.id, c.spec
	c.Segment = tx.segments.from(id)
	tx.loaded[id] = c
	tx.edit(id)
	tx.kv.Put(kv.Specs, id[:], spec)
	tx.total().Made++
	if spec.Requester != "" && tx.Format() >= 2 {
		tx.kv.Mark(kv.ByUser, c.userKey(asRequester(spec.Requester)))
	}
	tx.kv.Move(kv.ByRef, nil, byValue(spec.Ref, id))
	tx.kv.Move(kv.ByClient, nil, byValue(spec.Client, id))
	c.record(card.Event{Type: card.EventCreated, Client: spec.Client})
	return c
}

// send returns the card's nth send. Changes to it are saved with the card.
func (c *loadedCard) send(n int) *sendRecord {
	s := c.sends[n]
	if s == nil {
		s = &sendRecord{stored: c.tx.kv.Raw(kv.Sends, cardKey(c.id).Short(n))}
		if s.stored != nil {
			kv.Check(kv.Decode(s.stored, s))
		}
		if c.sends == nil {
			c.sends = map[int]*sendRecord{}
		}
		c.sends[n] = s
	}
	return s
}

func (c *loadedCard) save() {
	c.tx.kv.Put(kv.Cards, c.id[:], &c.cardRecord)
	for n, s := range c.sends {
		if record := kv.Encode(s); !bytes.Equal(record, s.stored) {
			c.tx.kv.PutRaw(kv.Sends, cardKey(c.id).Short(n), record)
			s.stored = record
		}
	}
	c.reindex()
	c.edited = false
}

// reindex brings the indexes and totals from the saved record to the present one.
func (c *loadedCard) reindex() {
	file, from, to := c.tx.kv, &c.saved, &c.cardRecord
	tick := c.card().NextTick()
	file.Move(kv.ByState, byValue(string(from.Status.State), c.id), byValue(string(to.Status.State), c.id))
	file.Move(kv.ByState, from.stuckKey(c.id), to.stuckKey(c.id))
	file.Move(kv.Timers, byTime(c.savedTick, c.id), byTime(tick, c.id))
	file.Move(kv.Purgeable, byTime(from.purgeableSince(), c.id), byTime(to.purgeableSince(), c.id))
	c.reindexRotas()
	c.tx.total().count(from, -1)
	c.tx.total().count(to, +1)
	c.saved, c.savedTick = *to, tick
}

// stuckState is under which kv.ByState lists the stuck cards once more.
const stuckState = "stuck"

func (r *cardRecord) stuckKey(id card.ID) kv.Key {
	if !r.Status.Stuck {
		return nil
	}
	return byValue(stuckState, id)
}

func (r *cardRecord) purgeableSince() card.Time {
	if !r.Status.State.Ended() || r.Jobs > 0 {
		return 0
	}
	return r.Status.ChangedAt
}
