package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

const sendKind queue.Kind = "send"

// SendJob posts one of a card's messages.
type SendJob struct {
	queue.Header
	// Send is the message's number among the card's.
	Send int           `cbor:"11,keyasint,omitempty"`
	To   card.Audience `cbor:"12,keyasint,omitzero"`
	// BegunAt is when the latest attempt began.
	BegunAt card.Time `cbor:"13,keyasint,omitempty"`
	// Note is set if the message is a note, and is the card that it tells of.
	Note *Frozen `cbor:"14,keyasint,omitempty"`
	// Roster holds the members of To's groups, if they are known.
	Roster Roster `cbor:"20,keyasint,omitempty" since:"2"`
	Alert  bool   `cbor:"21,keyasint,omitempty" since:"2"`
	// Attempt is the latest BeginSend's.
	Attempt uint64 `cbor:"22,keyasint,omitempty" since:"2"`
}

func (*SendJob) kind() queue.Kind { return sendKind }

func (j *SendJob) died(c *loadedCard) {
	c.send(j.Send).Job = 0
	c.messages().sendFailed(j.Send, j.LastError)
}

func (j *SendJob) retry(c *loadedCard, _ Control) {
	if s := &c.send(j.Send).Send; s.Delivery == card.NotSent {
		s.Delivery, s.Error = card.Queued, ""
	}
	c.tx.Queue.Requeue(j)
	c.messages().noteJob(j)
}

// messages is a card with the methods that send and redraw it.
type messages struct{ *loadedCard }

func (c *loadedCard) messages() messages { return messages{c} }

func (c messages) queue(m card.Message) {
	j := &SendJob{Header: queue.Header{Lane: c.sendLane(m)}, To: m.To, Roster: c.people().addGroups(m)}
	if m.Note {
		// Notes may pass the limit, so that reminders cannot crowd out word of the end.
		if c.Sends-c.Parts >= 2*card.MaxSends {
			return
		}
		j.Note = &Frozen{Status: c.Status}
	}
	if c.queueSend(j); m.Continues && c.Parts < maxParts {
		c.Parts++
	}
}

func (c messages) queueSend(j *SendJob) {
	j.Send = c.Sends
	c.send(j.Send).Send = card.Send{Delivery: card.Queued, Note: j.Note != nil, Chat: j.To.Chat}
	if j.Note == nil {
		c.send(j.Send).Send.Step = c.card().Step()
	}
	j.Alert = c.spec.Alert != nil && c.tx.Format() >= 2
	c.Sends++
	c.enqueue(c.spec.Channel, j)
	c.noteJob(j)
}

func (c messages) noteJob(j *SendJob) {
	if c.tx.Format() >= 2 {
		c.send(j.Send).Job = j.ID
	}
}

// sendLane makes a message wait only where its order matters: under an order key,
// and among one card's messages to a chat.
func (c messages) sendLane(m card.Message) string {
	inChat := m.To.Chat != ""
	switch {
	case c.spec.OrderKey != "":
	case c.tx.Format() >= 2 && !inChat:
		return ""
	case c.tx.Format() < 2 && inChat && (!m.Note || c.spec.Alert == nil):
		return "chat:" + m.To.Chat
	}
	return c.lane()
}

// reviseWaitingJobs drops the sends that have become pointless, and gives the
// rest, and the redraws, the card's priority.
func (c messages) reviseWaitingJobs() {
	priority := c.card().Urgency()
	for n := range c.Sends {
		s := c.send(n)
		for _, id := range []uint64{s.Job, s.Redraw} {
			if id == 0 {
				continue
			}
			switch j := c.waitingJob(id); {
			case id == s.Job && s.Send.Pointless(s.Send.Shows(c.card()), c.tx.Format()):
				s.Send.Delivery, s.Send.Error = card.NotSent, card.EndedUnsent
				c.tx.jobs.drop(j)
			case j.Head().Priority != priority:
				j.Head().Priority = priority
				c.tx.Queue.Save(j)
			}
		}
	}
}

// tellChats posts a note to each chat that may have the card, and is not getting
// one of the given messages.
func (c messages) tellChats(except ...card.Message) {
	var chats []string
	for n := range c.Sends {
		if s := c.send(n).Send; !s.Note && s.MayExist() && !slices.Contains(chats, s.Chat) {
			chats = append(chats, s.Chat)
		}
	}
	for _, chat := range chats {
		if !slices.ContainsFunc(except, func(m card.Message) bool { return m.To.Chat == chat }) {
			c.queue(card.Message{To: card.Audience{Chat: chat}, Note: true})
		}
	}
}

// Sent records WeCom's verdict on a send. The verdict is a fact, and is kept
// even if the job has gone meanwhile.
type Sent struct {
	Job  queue.Ref `cbor:"1,keyasint"`
	Card card.ID   `cbor:"2,keyasint"`
	Send int       `cbor:"3,keyasint"`
	// Delivery is Accepted, Unconfirmed, or NotSent for a refusal that is final.
	Delivery card.Delivery `cbor:"4,keyasint"`
	// Version is the face version that was sent.
	Version     uint32   `cbor:"5,keyasint,omitempty"`
	Code        string   `cbor:"6,keyasint,omitempty"`
	Unreachable []string `cbor:"7,keyasint,omitempty"`
	Error       string   `cbor:"8,keyasint,omitempty"`
}

func (cmd Sent) apply(tx *Tx) Done {
	c := tx.edit(cmd.Card)
	if c == nil || cmd.Send >= c.Sends {
		return Done{}
	}
	s := &c.send(cmd.Send).Send
	var addressed []string
	j, waiting := tx.Queue.Job(cmd.Job).(*SendJob)
	if waiting {
		addressed = j.To.Users
		tx.jobs.succeed(j)
	}
	if !s.Note && cmd.markUnreachable(c, addressed) {
		defer c.review()
	}
	switch {
	case cmd.Delivery == card.Accepted:
		s.Arrived(cmd.Code, cmd.Version)
	case !waiting || s.Delivery == card.Accepted:
	case cmd.Delivery == card.Unconfirmed:
		s.Delivery = card.Unconfirmed
	default:
		j.takeBack(c)
		c.messages().sendFailed(cmd.Send, cmd.Error)
		j.giveUp(c, cmd.Error)
		return Done{}
	}
	if waiting && !s.Note {
		c.record(card.Event{Type: card.EventSent, Reason: string(s.Delivery)})
	}
	c.messages().planRedraw(cmd.Send, card.RedrawWindow)
	return Done{}
}

// markUnreachable reports whether it may have changed whether the card is stuck.
func (cmd Sent) markUnreachable(c *loadedCard, addressed []string) bool {
	regained := false
	if _, anyBefore := c.tx.kv.First(kv.Unreachable, c.id[:]); anyBefore && cmd.Delivery == card.Accepted {
		for _, user := range addressed {
			regained = c.people().setUnreachable(user, false) || regained
		}
	}
	for _, user := range cmd.Unreachable {
		c.people().setUnreachable(user, true)
	}
	return c.Status.Stuck && regained || !c.Status.Stuck && len(cmd.Unreachable) > 0
}

func (c messages) sendFailed(n int, reason string) {
	if s := &c.send(n).Send; s.Delivery != card.Accepted {
		s.Delivery, s.Error = card.NotSent, reason
		c.record(card.Event{Type: card.EventSendFailed, Reason: reason})
	}
}

// giveUp follows a send that will never be made. If nobody has the card, or is going
// to get it, it fails. If that is so of a later step, the card is stuck.
func (j *SendJob) giveUp(c *loadedCard, reason string) {
	step, lastReached := c.card().Step(), -1
	for n := range c.Sends {
		if s := c.send(n).Send; (s.Delivery != card.NotSent || s.MayExist()) && (!s.Note || c.tx.Format() < 2) {
			lastReached = s.Step
		}
	}
	switch {
	case lastReached < 0 && (!c.card().WillAskMore() || c.tx.Format() >= 2):
		c.decide(card.Undelivered{Reason: reason})
	case lastReached >= 0 && lastReached < step && c.send(j.Send).Send.Step == step:
		for _, user := range j.To.Users {
			c.people().setUnreachable(user, true)
		}
		c.review()
	}
}
