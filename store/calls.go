package store

import "dibs/internal/card"

func (tx *Tx) freeze(e *entry, event Event) *Frozen {
	event.Actor = tx.realUser(e.spec, event.Actor)
	return &Frozen{Status: tx.realStatus(e.spec, e.Status), Event: event, Format: tx.total().Format}
}

// call queues an event for the card's backend. The answer to an awaited call
// takes the card out of Processing.
func (tx *Tx) call(e *entry, event Event, awaited bool) {
	job := Job{Kind: CallJob, Destination: card.Backend.Named(e.spec.Backend), Lane: e.lane(), Frozen: tx.freeze(e, event)}
	if job.Unidentified = tx.unidentified(e, event.Event); len(job.Unidentified) > 0 {
		job.Directory = e.Directory
	}
	if id := tx.enqueue(e, job); awaited {
		e.Call = id
	}
}

// callAgain repeats the deciding call of a retried card. A call that died may
// have had its effect, so it keeps its webhook-id. One that the backend refused
// gets a new id, or a backend that remembers its answers would refuse again.
func (tx *Tx) callAgain(e *entry, retried Event) {
	var dead Job
	if tx.get(deadBucket, JobRef{card.Backend.Named(e.spec.Backend), e.Call}.key(), &dead) {
		e.Call = tx.requeue(dead)
		return
	}
	retried.Type, retried.Actor = card.EventType(e.Status.Outcome), ""
	if winners := e.Status.Winners; len(winners) > 0 {
		retried.Actor = winners[len(winners)-1]
	}
	tx.call(e, retried, true)
}

// Answered ends a backend call that completed or refused its event. If the card
// was waiting for that call, it moves on.
type Answered struct {
	Job    JobRef       `cbor:"1,keyasint"`
	Result *card.Result `cbor:"2,keyasint,omitempty"`
	// Refusal is the backend's reason, if it refused.
	Refusal string `cbor:"3,keyasint,omitempty"`
}

func (c Answered) apply(tx *Tx) Done {
	job, ok := tx.Job(c.Job)
	if !ok {
		return Done{}
	}
	tx.succeed(job)
	switch e := tx.edit(job.Card); {
	case e == nil || e.Call != job.ID || e.Status.State != card.Processing:
	case c.Refusal != "":
		tx.step(e, card.Fail{Reason: c.Refusal})
	default:
		tx.step(e, card.Order{Verb: card.Complete, Result: c.Result})
	}
	return Done{}
}
