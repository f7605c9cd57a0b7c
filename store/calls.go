package store

import (
	"dibs/internal/card"
	"dibs/store/queue"
)

// Frozen is a card's status as it was at an event.
type Frozen struct {
	Status card.Status `cbor:"1,keyasint"`
	Event  Event       `cbor:"2,keyasint"`
	// Format is the one in force then, or zero for format 1.
	Format int `cbor:"3,keyasint,omitempty" since:"2"`
}

func (c *loadedCard) freeze(event Event) *Frozen {
	event.Actor = c.realUser(event.Actor)
	return &Frozen{Status: c.realStatus(c.Status), Event: event, Format: c.tx.total().Format}
}

// CardThen returns a card as it was when a job froze it, or as it is if then is nil.
func (tx *Tx) CardThen(id card.ID, then *Frozen) (card.Card, bool) {
	if c := tx.load(id); c != nil && then != nil {
		return c.then(then), true
	}
	return tx.Card(id)
}

const callKind queue.Kind = "call"

// CallJob tells a backend of an event.
type CallJob struct {
	queue.Header
	Then *Frozen `cbor:"14,keyasint"`
	// Lookup comes first, if it has any ids.
	Lookup
}

func (*CallJob) kind() queue.Kind { return callKind }

// decides reports whether the card waited for this call's answer.
func (j *CallJob) decides() bool {
	return j.Then.Status.State == card.Processing && j.Then.Event.Type == card.EventType(j.Then.Status.Outcome)
}

func (j *CallJob) died(c *loadedCard) {
	if c.Call == j.ID {
		c.decide(card.Fail{Reason: j.LastError, Unanswered: true})
	}
}

func (j *CallJob) retry(c *loadedCard, cmd Control) {
	switch deciding := c.Call == j.ID; {
	case deciding && c.Status.State == card.Failed:
		c.decide(card.Order{Verb: card.Retry, By: cmd.By})
	case deciding && c.calledOff() && cmd.Job == 0:
		c.tx.jobs.removeDead(j) // the backend would act on a decision that has been called off
	default:
		c.tx.Queue.Requeue(j)
	}
}

// calledOff reports whether the decision of the card's latest Call no longer stands.
func (c *loadedCard) calledOff() bool {
	return c.Status.State == card.Cancelled || c.Status.Outcome == "" && c.tx.Format() >= 2
}

// call queues an event for the card's backend. The answer to an awaited call
// takes the card out of Processing.
func (c *loadedCard) call(event Event, awaited bool) {
	j := &CallJob{Header: queue.Header{Lane: c.lane()}, Then: c.freeze(event), Lookup: c.lookupFor(event.Event)}
	if id := c.enqueue(card.Backend.Named(c.spec.Backend), j); awaited {
		c.Call = id
	}
}

// lane keeps a card's backend calls in order, and those of its order key.
func (c *loadedCard) lane() string {
	if c.spec.OrderKey != "" {
		return "key:" + c.spec.OrderKey
	}
	return c.id.String()
}

// callAgain repeats the deciding call of a retried card. A call that died may
// have had its effect, so it keeps its webhook-id. One that the backend refused
// gets a new id, or a backend that remembers its answers would refuse again.
func (c *loadedCard) callAgain(retried Event) {
	if dead := c.tx.Queue.DeadJob(queue.Ref{Destination: card.Backend.Named(c.spec.Backend), ID: c.Call}); dead != nil {
		c.tx.Queue.Requeue(dead)
		c.Call = dead.Head().ID
		return
	}
	retried.Type, retried.Actor = card.EventType(c.Status.Outcome), ""
	if winners := c.Status.Winners; len(winners) > 0 {
		retried.Actor = winners[len(winners)-1]
	}
	c.call(retried, true)
}

// Answered ends a backend call that completed or refused its event. If the card
// was waiting for that call, it moves on.
type Answered struct {
	Job    queue.Ref    `cbor:"1,keyasint"`
	Result *card.Result `cbor:"2,keyasint,omitempty"`
	// Refusal is the backend's reason, if it refused.
	Refusal string `cbor:"3,keyasint,omitempty"`
}

func (cmd Answered) apply(tx *Tx) Done {
	j, ok := tx.Queue.Job(cmd.Job).(*CallJob)
	if !ok {
		return Done{}
	}
	tx.jobs.succeed(j)
	switch c := tx.edit(j.Card); {
	case c.Call != j.ID || c.Status.State != card.Processing:
		if j.decides() && cmd.Result != nil && cmd.Refusal == "" && tx.Format() >= 2 {
			c.decide(card.LateResult{Result: cmd.Result, Round: j.Then.Status.Round})
		}
	case cmd.Refusal != "":
		c.decide(card.Fail{Reason: cmd.Refusal})
	default:
		c.decide(card.Order{Verb: card.Complete, Result: cmd.Result})
	}
	return Done{}
}
