package store

import (
	"slices"
	"time"

	"dibs/internal/card"
)

const (
	// MaxMarks bounds each list of marks in a Track.
	MaxMarks = 2000
	// markMemory outlasts any late copy of a report. It is short because a mark
	// can rightly come back, such as when a silence runs out.
	markMemory = 30 * time.Minute
)

// Track reports on a series: something outside that comes and goes, and needs
// one card for each episode. A mark names one occurrence within it. A report
// that shares a live mark with the present episode belongs to that episode.
//
// Reports may be repeated and late. The reply has the episode's card, if any.
type Track struct {
	Series string   `cbor:"1,keyasint"`
	Live   []uint64 `cbor:"2,keyasint,omitempty"`
	Gone   []uint64 `cbor:"3,keyasint,omitempty"`
	// Over says that nothing is live any more.
	Over bool `cbor:"4,keyasint,omitempty"`
	// Create is the card to make if the report begins an episode.
	Create *Create `cbor:"5,keyasint,omitempty"`
	// Once is needed only for a client's own key.
	Once Once `cbor:"6,keyasint,omitzero"`
	// Newest is when the latest occurrence in the report began, by its sender's clock.
	Newest card.Time `cbor:"7,keyasint,omitempty"`
}

type episode struct {
	Card   card.ID   `cbor:"1,keyasint"`
	Marks  []uint64  `cbor:"2,keyasint"`
	Newest card.Time `cbor:"3,keyasint,omitempty"`
}

func (c Track) markKey(mark uint64) key { return newKey().text("mark").text(c.Series).number(mark) }

func (c Track) apply(tx *Tx) Reply { return tx.once(c.Once, func() Reply { return c.track(tx) }) }

func (c Track) track(tx *Tx) (reply Reply) {
	var present episode
	var e *entry
	if tx.get(seriesBucket, key(c.Series), &present) {
		e = tx.edit(present.Card)
	}
	live := slices.DeleteFunc(slices.Clone(c.Live), func(mark uint64) bool {
		_, gone := tx.recall(c.markKey(mark))
		return gone
	})

	switch {
	// What went and came back between two reports ends under a mark that was never seen live.
	case c.Over && (overlap(c.Gone, present.Marks) || c.Newest > present.Newest):
		c.end(tx, e, present.Marks, card.Resolved)
	case len(live) == 0 || c.Create == nil:
	case overlap(live, present.Marks) && !e.Status.Undeliverable && !e.card().ActionLapsed(tx.now):
		present.Newest = max(present.Newest, c.Newest)
		present.Marks = slices.Concat(live, without(present.Marks, live))
		present.Marks = present.Marks[:min(len(present.Marks), MaxMarks)]
		tx.put(seriesBucket, key(c.Series), present)
	default:
		if reply = c.Create.apply(tx); reply.Refusal != nil {
			return reply
		}
		c.end(tx, e, without(present.Marks, live), card.Superseded)
		e = tx.edit(c.Create.ID)
		e.Series = c.Series
		tx.put(seriesBucket, key(c.Series), episode{Card: e.id, Marks: live, Newest: c.Newest})
	}
	c.forget(tx, c.Gone)
	if e != nil {
		reply.Card = tx.detail(e)
	}
	return reply
}

func (c Track) end(tx *Tx, e *entry, marks []uint64, as card.Resolution) {
	if e == nil {
		return
	}
	tx.step(e, card.Resolve{As: as})
	e.Series = ""
	tx.delete(seriesBucket, key(c.Series))
	c.forget(tx, marks)
}

// forget keeps a late report of these marks from beginning an episode.
func (c Track) forget(tx *Tx, marks []uint64) {
	for _, mark := range marks {
		tx.remember(c.markKey(mark), receipt{}, markMemory)
	}
}

func overlap(a, b []uint64) bool { return len(without(a, b)) < len(a) }

func without(marks, others []uint64) []uint64 {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(marks), func(mark uint64) bool {
		_, found := slices.BinarySearch(others, mark)
		return found
	})
}
