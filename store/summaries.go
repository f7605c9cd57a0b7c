package store

import (
	"crypto/sha256"
	"slices"
	"time"

	"dibs/internal/card"
)

// summaryMemory is how long a summary that cannot be sent goes on collecting.
const summaryMemory = 24 * time.Hour

// Merge replaces a send for which there is no room by a line in a summary to
// the same people. It does nothing to a send that may already have arrived.
type Merge struct {
	Job JobRef `cbor:"1,keyasint"`
	// Summary and Window are the id of a new summary, and how long it collects
	// before it is sent, in case none is collecting now.
	Summary card.ID       `cbor:"2,keyasint"`
	Window  time.Duration `cbor:"3,keyasint"`
	// Only, if given, are the users who have no room. The others still get the send.
	Only []string `cbor:"4,keyasint,omitempty"`
}

func (c Merge) apply(tx *Tx) Done {
	job, ok := tx.Job(c.Job)
	if !ok {
		return Done{}
	}
	e := tx.edit(job.Card)
	s := &tx.send(e, job.Send).Send
	merged, others := c.divide(job.To)
	if s.MayExist() || merged.Empty() {
		return Done{}
	}
	summary := c.collecting(tx, e, merged)
	summary.Status.Digest = summary.Status.Digest.With(e.spec.Title)
	tx.note(e, card.Event{Type: card.EventMerged, Reason: summary.id.String()})
	if job.To = others; others.Empty() {
		s.Delivery, s.MergedInto = card.Merged, summary.id
		tx.dequeue(job)
	} else {
		tx.put(jobsBucket, job.Ref().key(), &job)
	}
	return Done{}
}

func (c Merge) divide(to card.Audience) (merged, others card.Audience) {
	if len(c.Only) == 0 {
		return to, others
	}
	only := slices.Sorted(slices.Values(c.Only))
	for _, user := range to.Users {
		if _, found := slices.BinarySearch(only, user); found {
			merged.Users = append(merged.Users, user)
		} else {
			others.Users = append(others.Users, user)
		}
	}
	return merged, others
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
