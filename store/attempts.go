package store

import (
	"iter"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// AttemptsKept covers WeCom's longest limit on messages to one person, an hour.
const AttemptsKept = 65 * time.Minute

// Attempt is one try at a send. A new leader paces itself by those of the last.
// From format 2 on only a send's latest is kept, since at most one can arrive.
type Attempt struct {
	At          card.Time        `cbor:"1,keyasint"`
	Destination card.Destination `cbor:"2,keyasint"`
	To          card.Audience    `cbor:"3,keyasint"`
	Roster      Roster           `cbor:"4,keyasint,omitempty" since:"2"`
	// Job is part of the record's key.
	Job uint64 `cbor:"-"`
}

func (j *SendJob) attemptKey() kv.Key { return timeKey(j.BegunAt).Number(j.ID) }

// Attempts yields the attempts of at least the last AttemptsKept, oldest first.
func (tx *Tx) Attempts() iter.Seq[Attempt] {
	return func(yield func(Attempt) bool) {
		for k, a := range kv.Records[Attempt](tx.kv, kv.Attempts, nil, nil) {
			if a.Job = k.LastNumber(); !yield(a) {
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
	// Attempt is a random number, by which a repeat of the command is known.
	Attempt uint64 `cbor:"2,keyasint,omitempty" since:"2"`
}

func (cmd BeginSend) apply(tx *Tx) *card.Card {
	j, ok := tx.Queue.Job(cmd.Job).(*SendJob)
	if !ok {
		return nil
	}
	c := tx.edit(j.Card)
	s := &c.send(j.Send).Send
	drawn := s.Shows(c.shown())
	if s.Note {
		drawn = c.then(j.Note)
		drawn.Status = c.realStatus(drawn.Status)
	}
	switch {
	case s.Delivery == card.Accepted: // a press has shown that an earlier attempt arrived
		tx.jobs.drop(j)
		return nil
	case cmd.Attempt != 0 && cmd.Attempt == j.Attempt:
		return &drawn
	case s.Pointless(drawn, tx.Format()):
		s.Delivery, s.Error = card.NotSent, card.EndedUnsent
		tx.jobs.drop(j)
		return nil
	case !s.MayExist():
		s.Drawn = drawn.FaceVersion()
	}
	if s.UnknownAttempts++; tx.Format() >= 2 {
		j.forgetAttempt(tx)
	}
	j.BegunAt, j.Attempt = tx.now, cmd.Attempt
	tx.Queue.Save(j)
	tx.kv.Put(kv.Attempts, j.attemptKey(), Attempt{At: tx.now, Destination: j.Destination, To: j.To, Roster: j.Roster})
	j.countInDay(tx, +1)
	return &drawn
}

// takeBack forgets the latest attempt, which certainly did not arrive.
func (j *SendJob) takeBack(c *loadedCard) {
	s := &c.send(j.Send).Send
	s.UnknownAttempts = max(s.UnknownAttempts-1, 0)
	if s.UnknownAttempts == 0 || c.tx.Format() < 2 {
		j.forgetAttempt(c.tx)
	}
	c.messages().planRedraw(j.Send, 0)
}

func (j *SendJob) forgetAttempt(tx *Tx) {
	if tx.kv.Has(kv.Attempts, j.attemptKey()) {
		tx.kv.Delete(kv.Attempts, j.attemptKey())
		j.countInDay(tx, -1)
	}
}

// Day counts an app's messages in one of WeCom's days, one for each person.
type Day struct {
	Start    card.Time `cbor:"1,keyasint"`
	Messages int       `cbor:"2,keyasint"`
}

// DayStart is the midnight, in Beijing, that begins the day of t.
func DayStart(t card.Time) card.Time {
	const day, offset = card.Time(24 * time.Hour / time.Millisecond), card.Time(8 * time.Hour / time.Millisecond)
	return t - (t+offset)%day
}

func dayKey(app card.Destination) kv.Key { return kv.Key("day of " + app) }

// Day returns the count of the last day on which an app sent anything.
func (tx *Tx) Day(app card.Destination) (day Day) {
	tx.kv.Get(kv.Meta, dayKey(app), &day)
	return day
}

func (j *SendJob) countInDay(tx *Tx, sign int) {
	if tx.Format() < 2 || j.Destination.Kind() != card.App {
		return
	}
	day, start := tx.Day(j.Destination), DayStart(j.BegunAt)
	if day.Start < start {
		day = Day{Start: start}
	}
	if day.Start == start {
		roster, _ := tx.rosters.record(j.Roster)
		day.Messages += sign * max(len(j.To.Users)+roster.Size, 1)
		tx.kv.Put(kv.Meta, dayKey(j.Destination), day)
	}
}
