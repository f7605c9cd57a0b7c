package store

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"dibs/internal/card"
)

// AttemptsKept covers WeCom's longest limit on messages to one person, an hour.
const AttemptsKept = 65 * time.Minute

// ask queues a card's sends to an audience. It returns why it could not, or "".
func (tx *Tx) ask(e *entry, to card.Audience) (problem string) {
	if to, problem = tx.resolve(e, to); problem != "" {
		return problem
	}
	e.Status.Public = e.Status.Public || to.Public()
	tx.name(e, to.Users)
	for _, part := range to.Split() {
		tx.queueSend(e, Job{To: part, Lane: e.sendLane(part)})
	}
	return ""
}

// resolve takes an empty audience to mean those who have not answered, and says
// what keeps the card from being sent to it.
func (tx *Tx) resolve(e *entry, to card.Audience) (_ card.Audience, problem string) {
	if to.Empty() {
		if to = (card.Audience{Users: tx.pending(e), Chat: e.spec.Chat}); to.Empty() {
			return to, "nobody who was named is still pending; say in `to` who should get the card"
		}
	} else if named := e.Status.Named + tx.strangers(e, to.Users); named > card.MaxUsers {
		return to, fmt.Sprintf("the card would name %d people, over the limit of %d; post a new card", named, card.MaxUsers)
	}
	if e.Sends+len(to.Split()) > card.MaxSends {
		return to, fmt.Sprintf("the card has been sent %d times, and the limit is %d; post a new card", e.Sends, card.MaxSends)
	}
	return to, ""
}

func (tx *Tx) strangers(e *entry, users []string) (n int) {
	for _, user := range users {
		if !tx.has(peopleBucket, personKey(e.id, user)) {
			n++
		}
	}
	return n
}

// tell queues a note about the card as it is now.
func (tx *Tx) tell(e *entry, to card.Audience) {
	// Notes may pass the limit, so that reminders cannot crowd out the last word.
	if e.Sends >= 2*card.MaxSends {
		return
	}
	job := Job{To: to, Lane: e.sendLane(to), Frozen: &Frozen{Status: e.Status}}
	if e.spec.Alert != nil {
		job.Lane = e.lane() // in a storm, news of old alerts must not hold up new ones
	}
	tx.queueSend(e, job)
}

// sendLane keeps a chat's messages in order.
func (e *entry) sendLane(to card.Audience) string {
	if to.Chat != "" && e.spec.OrderKey == "" {
		return "chat:" + to.Chat
	}
	return e.lane()
}

func (tx *Tx) queueSend(e *entry, job Job) {
	job.Kind, job.Destination, job.Send = SendJob, e.spec.Channel, e.Sends
	tx.send(e, e.Sends).Send = card.Send{Delivery: card.Queued, Note: job.Frozen != nil, Chat: job.To.Chat}
	e.Sends++
	tx.enqueue(e, job)
}

// Attempt is one try at a send. A new leader paces itself by those of the last.
type Attempt struct {
	At          card.Time        `cbor:"1,keyasint"`
	Destination card.Destination `cbor:"2,keyasint"`
	To          card.Audience    `cbor:"3,keyasint"`
}

func (j Job) attemptKey() key { return newKey().time(j.BegunAt).number(j.ID) }

// Attempts yields the attempts of at least the last AttemptsKept, oldest first.
func (tx *Tx) Attempts() iter.Seq[Attempt] {
	return func(yield func(Attempt) bool) {
		for _, data := range tx.scan(attemptsBucket, nil, nil) {
			var a Attempt
			check(decode(data, &a))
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
	Job JobRef `cbor:"1,keyasint"`
}

func (c BeginSend) apply(tx *Tx) *card.Card {
	job, ok := tx.Job(c.Job)
	if !ok {
		return nil
	}
	e := tx.edit(job.Card)
	s := &tx.send(e, job.Send).Send
	drawn := tx.present(e)
	if s.Note {
		drawn.Status = tx.realStatus(e.spec, job.Frozen.Status)
	}
	// Nobody needs to be asked a question that is over. An alert is news even so.
	over := drawn.State.Ended() && e.spec.Rule != card.RuleNotice && e.spec.Alert == nil
	switch {
	case s.Delivery == card.Accepted: // a press has shown that an earlier attempt arrived
		tx.dequeue(job)
		return nil
	case over && !s.Note && !s.MayExist():
		s.Delivery, s.Error = card.NotSent, "the card ended before it was sent"
		tx.dequeue(job)
		return nil
	case !s.MayExist():
		s.Drawn = drawn.FaceVersion()
	}
	s.Doubts++
	job.BegunAt = tx.now
	tx.put(jobsBucket, job.Ref().key(), &job)
	tx.put(attemptsBucket, job.attemptKey(), Attempt{At: tx.now, Destination: job.Destination, To: job.To})
	return &drawn
}

func (tx *Tx) takeBackSend(job Job) {
	e := tx.edit(job.Card)
	s := &tx.send(e, job.Send).Send
	s.Doubts = max(s.Doubts-1, 0)
	tx.delete(attemptsBucket, job.attemptKey())
	tx.planRedraw(e, job.Send, 0)
}

// Sent records WeCom's verdict on a send. The verdict is a fact, and is kept
// even if the job has gone meanwhile.
type Sent struct {
	Job  JobRef  `cbor:"1,keyasint"`
	Card card.ID `cbor:"2,keyasint"`
	Send int     `cbor:"3,keyasint"`
	// Delivery is Accepted, Unconfirmed, or NotSent for a refusal that is final.
	Delivery card.Delivery `cbor:"4,keyasint"`
	// Version is the face version that was sent.
	Version     uint32   `cbor:"5,keyasint,omitempty"`
	Code        string   `cbor:"6,keyasint,omitempty"`
	Unreachable []string `cbor:"7,keyasint,omitempty"`
	Error       string   `cbor:"8,keyasint,omitempty"`
}

func (c Sent) apply(tx *Tx) Done {
	e := tx.edit(c.Card)
	if e == nil || c.Send >= e.Sends {
		return Done{}
	}
	s := &tx.send(e, c.Send).Send
	job, waiting := tx.Job(c.Job)
	if waiting {
		tx.succeed(job)
	}
	if !s.Note {
		c.markUnreachable(tx, e, job.To.Users)
	}
	switch {
	case c.Delivery == card.Accepted:
		s.Arrived(c.Code, c.Version)
	case !waiting || s.Delivery == card.Accepted:
	case c.Delivery == card.Unconfirmed:
		s.Delivery = card.Unconfirmed
	default:
		tx.takeBackSend(job)
		tx.sendFailed(e, c.Send, c.Error)
		tx.failIfUndelivered(e, c.Error)
		return Done{}
	}
	if waiting && !s.Note {
		tx.note(e, card.Event{Type: card.EventSent, Reason: string(s.Delivery)})
	}
	tx.planRedraw(e, c.Send, card.RedrawWindow)
	return Done{}
}

func (c Sent) markUnreachable(tx *Tx, e *entry, addressed []string) {
	if _, anyBefore := tx.first(unreachableBucket, e.id[:]); anyBefore && c.Delivery == card.Accepted {
		for _, user := range addressed {
			tx.setUnreachable(e, user, false)
		}
	}
	for _, user := range c.Unreachable {
		tx.setUnreachable(e, user, true)
	}
}

func (tx *Tx) sendFailed(e *entry, n int, reason string) {
	if s := &tx.send(e, n).Send; s.Delivery != card.Accepted {
		s.Delivery, s.Error = card.NotSent, reason
		tx.note(e, card.Event{Type: card.EventSendFailed, Reason: reason})
	}
}

// failIfUndelivered ends a card that nobody has, and nobody is going to get.
func (tx *Tx) failIfUndelivered(e *entry, reason string) {
	for n := range e.Sends {
		if s := tx.send(e, n).Send; s.Delivery != card.NotSent || s.MayExist() {
			return
		}
	}
	widens := func(step card.Escalation) bool { return !step.To.Empty() }
	if !slices.ContainsFunc(e.spec.Escalate[e.Status.Escalated:], widens) {
		tx.step(e, card.Undelivered{Reason: reason})
	}
}
