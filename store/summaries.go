package store

import (
	"crypto/sha256"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// summaryMemory is how long a summary that cannot be sent goes on collecting.
const summaryMemory = 24 * time.Hour

// Merge replaces a send for which there is no room by a line in a summary to
// the same people. It does nothing to a send that may already have arrived.
type Merge struct {
	Job queue.Ref `cbor:"1,keyasint"`
	// Summary and Window are the id of a new summary, and how long it collects
	// before it is sent, in case none is collecting now.
	Summary card.ID       `cbor:"2,keyasint"`
	Window  time.Duration `cbor:"3,keyasint"`
	// Only, if given, are the users who have no room. The others still get the send.
	Only []string `cbor:"4,keyasint,omitempty"`
}

func (cmd Merge) apply(tx *Tx) Done {
	j, ok := tx.Queue.Job(cmd.Job).(*SendJob)
	if !ok {
		return Done{}
	}
	c := tx.edit(j.Card)
	s := &c.send(j.Send).Send
	merged, others := cmd.divide(j.To)
	if s.MayExist() || merged.Empty() {
		return Done{}
	}
	summary := cmd.collecting(tx, c, merged)
	summary.Status.Digest = summary.Status.Digest.With(c.spec.Title)
	c.record(card.Event{Type: card.EventMerged, Reason: summary.id.String()})
	if j.To = others; others.Empty() {
		s.Delivery, s.MergedInto = card.Merged, summary.id
		tx.jobs.drop(j)
	} else {
		tx.Queue.Save(j)
	}
	return Done{}
}

func (cmd Merge) divide(to card.Audience) (merged, others card.Audience) {
	if len(cmd.Only) == 0 {
		return to, others
	}
	only := slices.Sorted(slices.Values(cmd.Only))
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
func (cmd Merge) collecting(tx *Tx, merged *loadedCard, to card.Audience) *loadedCard {
	audience := sha256.Sum256(kv.Encode(to))
	k := kv.NewKey().Text("summary").Text(string(merged.spec.Channel)).Bytes(audience[:])
	if r, ok := tx.receipts.recall(k); ok {
		if c := tx.edit(r.Summary); c != nil {
			if s := c.send(0).Send; s.Delivery == card.Queued && !s.MayExist() {
				return c
			}
		}
	}
	c := tx.draft(cmd.Summary, &card.Spec{Channel: merged.spec.Channel, Rule: card.RuleNotice, Client: merged.spec.Client, Chat: to.Chat}).insert()
	c.Status.Digest, c.Status.Public = &card.Digest{}, true
	next, effects := card.Decide(c.card(), card.Created{To: to}, world{c})
	c.store(next, card.Effects{People: effects.People})
	// It has no lane, since it must hold up nothing while it collects.
	c.messages().queueSend(&SendJob{Header: queue.Header{Due: tx.now.Add(cmd.Window)}, To: to, Roster: c.people().addGroups(card.Message{To: to})})
	tx.receipts.remember(k, receipt{Summary: c.id}, summaryMemory)
	return c
}
