package store

import (
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/queue"
)

const redrawKind queue.Kind = "redraw"

// RedrawJob brings every copy of one send up to date.
type RedrawJob struct {
	queue.Header
	Send int `cbor:"11,keyasint,omitempty"`
}

func (*RedrawJob) kind() queue.Kind { return redrawKind }

// died leaves the send stale until the next press or change of state.
func (j *RedrawJob) died(c *loadedCard) {
	s := c.send(j.Send)
	s.Redraw = 0
	c.messages().markStale(s)
}

func (j *RedrawJob) retry(c *loadedCard, _ Control) {
	c.tx.jobs.removeDead(j)
	c.messages().planRedraw(j.Send, 0)
}

// waitingJob returns one of the card's sends or redraws, or nil.
func (c messages) waitingJob(id uint64) queue.Job {
	return c.tx.Queue.Job(queue.Ref{Destination: c.spec.Channel, ID: id})
}

// Send returns a card's nth send.
func (tx *Tx) Send(id card.ID, n int) (card.Send, bool) {
	c := tx.load(id)
	if c == nil || n >= c.Sends {
		return card.Send{}, false
	}
	s := c.send(n).Send
	s.Codes = slices.Clone(s.Codes)
	return s, true
}

func (c messages) planRedraws() {
	for n := range c.Sends {
		c.planRedraw(n, card.RedrawWindow)
	}
}

// planRedraw keeps one job for a send exactly while it can be redrawn. The job
// has no lane: it may wait for the send to settle, and must not delay others.
func (c messages) planRedraw(n int, window time.Duration) {
	s := c.send(n)
	shown := s.Send.Shows(c.card())
	possible, onceSettled := s.Send.Redraw(shown)
	due := max(c.tx.now.Add(window), c.redrawsHeldUntil())
	if onceSettled {
		due = max(due, s.Send.SettlesAt)
	} else if !s.Send.Behind(shown) {
		due = max(due, s.Send.NameRedrawAt)
	}
	if possible && s.Send.Codes[0].FromSend {
		s.Send.Pinned = true
	}

	if s.Redraw != 0 {
		j := c.waitingJob(s.Redraw)
		if !possible {
			c.tx.jobs.drop(j)
			s.Redraw = 0
		} else if j.Head().Attempts == 0 && due < j.Head().Due {
			c.tx.Queue.Reschedule(j, due)
		}
	} else if possible {
		s.Redraw = c.enqueue(c.spec.Channel, &RedrawJob{Header: queue.Header{Due: due}, Send: n})
	}
	c.markStale(s)
}

func (c messages) markStale(s *sendRecord) {
	if s.Stale {
		c.StaleSends--
	}
	if s.Stale = s.Redraw == 0 && s.Send.Behind(s.Send.Shows(c.card())); s.Stale {
		c.StaleSends++
	}
	// In a chat, the answer to the press that released the card redraws it.
	if s.Stale && c.tx.Format() >= 2 && !c.spec.InChat() && !c.Status.AskedAgain && s.Send.MayShowNoClaim(c.card()) {
		c.decide(card.AskAgain{Unlisted: c.people().unlistedGroups()})
	}
}

// Redrawn records WeCom's verdict on a response code: accepted, or else used
// or expired. The verdict is a fact, whichever leader heard it.
type Redrawn struct {
	Card     card.ID `cbor:"1,keyasint"`
	Send     int     `cbor:"2,keyasint"`
	Code     string  `cbor:"3,keyasint"`
	Accepted bool    `cbor:"4,keyasint,omitempty"`
	// Version is the face version that was drawn, and Settled whether the send
	// was settled when the call began.
	Version uint32 `cbor:"5,keyasint"`
	Settled bool   `cbor:"6,keyasint,omitempty"`
}

func (cmd Redrawn) apply(tx *Tx) Done {
	c := tx.edit(cmd.Card)
	if c == nil || cmd.Send >= c.Sends {
		return Done{}
	}
	s := c.send(cmd.Send)
	// Only a verdict on the code in use says anything of the job in hand.
	if j := c.messages().waitingJob(s.Redraw); j != nil && s.Send.Codes[0].Value == cmd.Code {
		tx.jobs.succeed(j)
		s.Redraw = 0
		if cmd.Accepted {
			c.record(card.Event{Type: card.EventRedrawn, At: tx.now, Version: cmd.Version})
		}
	}
	s.Send.Spend(cmd.Code)
	if cmd.Accepted {
		s.Send.Redrawn(cmd.Version, cmd.Settled)
		if tx.now >= s.Send.NameRedrawAt {
			s.Send.NameRedrawAt = 0
		}
	}
	c.messages().planRedraw(cmd.Send, 0)
	return Done{}
}

// Drawn records that a bot's update of a message for everybody was acknowledged.
type Drawn struct {
	Task    string `cbor:"1,keyasint"`
	Version uint32 `cbor:"2,keyasint"`
}

func (cmd Drawn) apply(tx *Tx) Done {
	id, n, _ := card.ParseTaskID(cmd.Task)
	c := tx.edit(id)
	if c == nil || n >= c.Sends {
		return Done{}
	}
	if s := c.send(n); cmd.Version > s.Send.Drawn {
		s.Send.Redrawn(cmd.Version, true)
		c.record(card.Event{Type: card.EventRedrawn, At: tx.now, Version: cmd.Version})
		c.messages().markStale(s)
	}
	return Done{}
}
