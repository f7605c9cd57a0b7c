package store

import (
	"slices"
	"time"

	"dibs/internal/card"
)

// Send returns a card's nth send.
func (tx *Tx) Send(id card.ID, n int) (card.Send, bool) {
	e := tx.load(id)
	if e == nil || n >= e.Sends {
		return card.Send{}, false
	}
	s := tx.send(e, n).Send
	s.Codes = slices.Clone(s.Codes)
	return s, true
}

func (tx *Tx) planRedraws(e *entry) {
	for n := range e.Sends {
		tx.planRedraw(e, n, card.RedrawWindow)
	}
}

// planRedraw keeps one job for a send exactly while it can be redrawn. The job
// has no lane: it may wait for the send to settle, and must not delay others.
func (tx *Tx) planRedraw(e *entry, n int, window time.Duration) {
	s := tx.send(e, n)
	possible, onceSettled := s.Send.Redraw(e.card())
	due := tx.now.Add(window)
	if onceSettled {
		due = max(due, s.Send.SettlesAt)
	} else if !s.Send.Behind(e.card()) {
		due = max(due, s.Send.TouchUpAt)
	}
	if possible && s.Send.Codes[0].FromSend {
		s.Send.Pinned = true
	}

	if s.Redraw != 0 {
		job, _ := tx.Job(JobRef{e.spec.Channel, s.Redraw})
		if !possible {
			tx.dequeue(job)
			s.Redraw = 0
		} else if job.Attempts == 0 && due < job.Due {
			tx.reschedule(job, due)
		}
	} else if possible {
		s.Redraw = tx.enqueue(e, Job{Kind: RedrawJob, Destination: e.spec.Channel, Send: n, Due: due})
	}
	e.markStale(s)
}

func (e *entry) markStale(s *sendRecord) {
	if s.Stale {
		e.StaleSends--
	}
	if s.Stale = s.Redraw == 0 && s.Send.Behind(e.card()); s.Stale {
		e.StaleSends++
	}
}

// redrawLost leaves a send stale until the next press or change of state.
func (tx *Tx) redrawLost(e *entry, job Job) {
	s := tx.send(e, job.Send)
	s.Redraw = 0
	e.markStale(s)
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

func (c Redrawn) apply(tx *Tx) Done {
	e := tx.edit(c.Card)
	if e == nil || c.Send >= e.Sends {
		return Done{}
	}
	s := tx.send(e, c.Send)
	// Only a verdict on the code in use says anything of the job in hand.
	if job, ok := tx.Job(JobRef{e.spec.Channel, s.Redraw}); ok && s.Send.Codes[0].Value == c.Code {
		tx.succeed(job)
		s.Redraw = 0
		if c.Accepted {
			tx.record(e, card.Event{Type: card.EventRedrawn, At: tx.now, Version: c.Version})
		}
	}
	s.Send.Spend(c.Code)
	if c.Accepted {
		s.Send.Redrawn(c.Version, c.Settled)
		if tx.now >= s.Send.TouchUpAt {
			s.Send.TouchUpAt = 0
		}
	}
	tx.planRedraw(e, c.Send, 0)
	return Done{}
}

// Drawn records that a bot's update of a message for everybody was acknowledged.
type Drawn struct {
	Task    string `cbor:"1,keyasint"`
	Version uint32 `cbor:"2,keyasint"`
}

func (c Drawn) apply(tx *Tx) Done {
	id, n, _ := card.ParseTaskID(c.Task)
	e := tx.edit(id)
	if e == nil || n >= e.Sends {
		return Done{}
	}
	if s := tx.send(e, n); c.Version > s.Send.Drawn {
		s.Send.Redrawn(c.Version, true)
		tx.record(e, card.Event{Type: card.EventRedrawn, At: tx.now, Version: c.Version})
		e.markStale(s)
	}
	return Done{}
}
