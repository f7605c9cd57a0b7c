package store

import (
	"fmt"

	"dibs/internal/card"
	"dibs/store/kv"
	"dibs/store/queue"
)

// jobsPerCommand keeps one command, and so the presses behind it, short.
const jobsPerCommand = 500

// job is a kind of job. It may also be a mortal.
type job interface {
	queue.Job
	kind() queue.Kind
}

// mortal is a job whose death means something to its card.
type mortal interface {
	died(*loadedCard)
	// retry takes the job out of the dead ones, and undoes what died did.
	retry(*loadedCard, Control)
}

// jobs joins the queue to the cards that its jobs belong to. It is the queue's Owner.
type jobs struct{ tx *Tx }

func (js jobs) Now() card.Time { return js.tx.now }

func (js jobs) NextID() uint64 {
	t := js.tx.total()
	t.LastJob++
	return t.LastJob
}

func (js jobs) Format() int { return js.tx.Format() }

// Blank lists the kinds of job.
func (jobs) Blank(kind queue.Kind) queue.Job {
	switch kind {
	case sendKind:
		return &SendJob{}
	case redrawKind:
		return &RedrawJob{}
	case callKind:
		return &CallJob{}
	case feedKind:
		return &FeedJob{}
	case actKind:
		return &ActJob{}
	case checkKind:
		return &CheckJob{}
	case identifyKind:
		return &IdentifyJob{}
	}
	kv.Check(fmt.Errorf("%w: a job is of the unknown kind %q", kv.ErrDamaged, kind))
	return nil
}

// add adds a job, and returns its id.
func (js jobs) add(to card.Destination, j job) uint64 {
	h := j.Head()
	h.Kind, h.Destination = j.kind(), to
	js.tx.Queue.Add(j)
	return h.ID
}

// enqueue adds a job that keeps the card from being purged.
func (c *loadedCard) enqueue(to card.Destination, j job) uint64 {
	j.Head().Card = c.id
	if c.tx.Format() >= 2 {
		j.Head().Priority = c.card().Urgency()
	}
	c.Jobs++
	return c.tx.jobs.add(to, j)
}

// drop takes out a waiting job that is no longer wanted.
func (js jobs) drop(j queue.Job) {
	if c := js.tx.edit(j.Head().Card); c != nil {
		c.Jobs--
		if send, ok := j.(*SendJob); ok {
			c.send(send.Send).Job = 0
		}
	}
	js.tx.Queue.Remove(j)
}

// succeed ends a job whose destination answered.
func (js jobs) succeed(j queue.Job) {
	js.tx.Queue.Answered(j.Head().Destination)
	js.drop(j)
}

// setAside makes a waiting job a dead one.
func (js jobs) setAside(j queue.Job) {
	js.tx.Queue.SetAside(j)
	if m, ok := j.(mortal); ok {
		m.died(js.tx.edit(j.Head().Card))
	}
}

// removeDead forgets a dead job, and returns its card, if any.
func (js jobs) removeDead(j queue.Job) *loadedCard {
	js.tx.Queue.RemoveDead(j)
	c := js.tx.edit(j.Head().Card)
	if c != nil {
		c.Jobs--
	}
	return c
}

// Finish ends a job that has succeeded and has nothing more to record.
type Finish struct {
	Job queue.Ref `cbor:"1,keyasint"`
}

func (cmd Finish) apply(tx *Tx) Done {
	if j := tx.Queue.Job(cmd.Job); j != nil {
		tx.jobs.succeed(j)
		if silence, ok := j.(*ActJob); ok && tx.Format() >= 2 {
			silence.made(tx.edit(silence.Card))
		}
	}
	return Done{}
}

// Defer records a run of a job that did not finish it.
type Defer struct {
	Job queue.Ref `cbor:"1,keyasint"`
	// Runs is the job's count as the run saw it, so that it is recorded once.
	Runs int `cbor:"2,keyasint"`
	// NotSent takes back this run's BeginSend: the message certainly did not go.
	NotSent bool `cbor:"6,keyasint,omitempty"`
	queue.Setback
}

func (cmd Defer) apply(tx *Tx) Done {
	j := tx.Queue.Job(cmd.Job)
	if j == nil || j.Head().Runs != cmd.Runs {
		return Done{}
	}
	if send, ok := j.(*SendJob); ok && cmd.NotSent {
		send.takeBack(tx.edit(send.Card))
	}
	tx.Queue.Defer(j, cmd.Setback)
	switch cmd.Why {
	case queue.Exhausted:
		tx.jobs.setAside(j)
	case queue.Blocked:
		for _, ref := range tx.Queue.Overdue(cmd.Job.Destination, cmd.RetryFor, jobsPerCommand) {
			if j := tx.Queue.Job(ref); j != nil { // An earlier one's death may have removed it.
				j.Head().LastError = fmt.Sprintf("gave up after waiting %s (retry_for): %s", cmd.RetryFor, cmd.Error)
				tx.jobs.setAside(j)
			}
		}
	case queue.Postponed, queue.Failed:
	}
	return Done{}
}
