package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
	"iter"
	"time"
)

// AttemptsKept covers WeCom's longest limit on messages to one person, an hour.
const AttemptsKept = 65 * time.Minute

// Attempt is one try at a send. A new leader paces itself by those of the last.
type Attempt struct {
	At          card.Time        `cbor:"1,keyasint"`
	Destination card.Destination `cbor:"2,keyasint"`
	To          card.Audience    `cbor:"3,keyasint"`
}

func (j *SendJob) attemptKey() kv.Key { return timeKey(j.BegunAt).Number(j.ID) }

// Attempts yields the attempts of at least the last AttemptsKept, oldest first.
func (tx *Tx) Attempts() iter.Seq[Attempt] {
	return func(yield func(Attempt) bool) {
		for _, a := range kv.Records[Attempt](tx.kv, kv.Attempts, nil, nil) {
			if !yield(a) {
				return
			}
		}
	}
}

// BeginSend comes before each attempt at a send, so that the store knows of
// every message that may be on a phone, whatever happens to the leader. Its
// result is the card to draw, or nil if the send is no longer wanted.
type BeginSend struct {
	Job queue.Ref `cbor:"1,keyasint"`
}

func (cmd BeginSend) apply(tx *Tx) *card.Card {
	j, ok := tx.Queue.Job(cmd.Job).(*SendJob)
	if !ok {
		return nil
	}
	c := tx.edit(j.Card)
	s := &c.send(j.Send).Send
	drawn := c.shown()
	if s.Note {
		drawn.Status = c.realStatus(j.Note.Status)
	}
	switch {
	case s.Delivery == card.Accepted: // a press has shown that an earlier attempt arrived
		tx.dequeue(j)
		return nil
	case s.Pointless(drawn):
		s.Delivery, s.Error = card.NotSent, card.EndedUnsent
		tx.dequeue(j)
		return nil
	case !s.MayExist():
		s.Drawn = drawn.FaceVersion()
	}
	s.UnknownAttempts++
	j.BegunAt = tx.now
	tx.Queue.Save(j)
	tx.kv.Put(kv.Attempts, j.attemptKey(), Attempt{At: tx.now, Destination: j.Destination, To: j.To})
	return &drawn
}

// takeBack forgets the latest attempt, which certainly did not arrive.
func (j *SendJob) takeBack(c *loadedCard) {
	s := &c.send(j.Send).Send
	s.UnknownAttempts = max(s.UnknownAttempts-1, 0)
	c.tx.kv.Delete(kv.Attempts, j.attemptKey())
	c.planRedraw(j.Send, 0)
}
