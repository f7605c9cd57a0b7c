package store

import (
	"crypto/sha256"
	"time"

	"dibs/internal/card"
)

// summaryMemory is how long a summary that cannot be sent goes on collecting.
const summaryMemory = 24 * time.Hour

// Merge replaces a send for which there is no room by a line in a summary to
// the same audience. It does nothing to a send that may already have arrived.
type Merge struct {
	Job JobRef `cbor:"1,keyasint"`
	// Summary and Window are the id of a new summary, and how long it collects
	// before it is sent, in case none is collecting now.
	Summary card.ID       `cbor:"2,keyasint"`
	Window  time.Duration `cbor:"3,keyasint"`
}

func (c Merge) apply(tx *Tx) Done {
	job, ok := tx.Job(c.Job)
	if !ok {
		return Done{}
	}
	e := tx.edit(job.Card)
	s := &tx.send(e, job.Send).Send
	if s.MayExist() {
		return Done{}
	}
	summary := c.collecting(tx, e, job.To)
	summary.Status.Digest = summary.Status.Digest.With(e.spec.Title)
	s.Delivery, s.MergedInto = card.Merged, summary.id
	tx.note(e, card.Event{Type: card.EventMerged, Reason: summary.id.String()})
	tx.dequeue(job)
	return Done{}
}

// collecting returns the audience's summary that has not been sent yet.
func (c Merge) collecting(tx *Tx, merged *entry, to card.Audience) *entry {
	audience := sha256.Sum256(encode(to))
	k := newKey().text("summary").text(string(merged.spec.Channel)).bytes(audience[:])
	if r, ok := tx.recall(k); ok {
		if e := tx.edit(r.Summary); e != nil {
			if s := tx.send(e, 0).Send; s.Delivery == card.Queued && !s.MayExist() {
				return e
			}
		}
	}
	e := tx.insert(c.Summary, &card.Spec{Channel: merged.spec.Channel, Rule: card.RuleNotice, Client: merged.spec.Client, Chat: to.Chat})
	e.Status.Digest, e.Status.Public = &card.Digest{}, true
	tx.name(e, to.Users)
	tx.queueSend(e, Job{To: to, Due: tx.now.Add(c.Window)}) // no lane: it must hold up nothing while it collects
	tx.remember(k, receipt{Summary: e.id}, summaryMemory)
	return e
}
