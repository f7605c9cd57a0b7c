package store

import (
	"fmt"
	"time"

	"dibs/internal/card"
)

// jobsPerCommand keeps one command, and so the presses behind it, short.
const jobsPerCommand = 500

// Deferral is why a job did not finish.
type Deferral uint8

// The deferrals.
const (
	// Postponed jobs were not tried, and are due again after Delay.
	Postponed Deferral = iota + 1
	// Failed jobs have spent an attempt, and are due again after Delay.
	Failed
	// Blocked jobs found their destination in trouble, and spend no attempt.
	Blocked
	// Exhausted jobs have spent their last attempt, and are set aside as dead.
	Exhausted
)

// Defer records a run of a job that did not finish it.
type Defer struct {
	Job JobRef `cbor:"1,keyasint"`
	// Runs is the job's count as the run saw it, so that it is recorded once.
	Runs  int           `cbor:"2,keyasint"`
	Why   Deferral      `cbor:"3,keyasint"`
	Delay time.Duration `cbor:"4,keyasint,omitempty"`
	Error string        `cbor:"5,keyasint,omitempty"`
	// NotSent takes back this run's BeginSend: the message certainly did not go.
	NotSent bool `cbor:"6,keyasint,omitempty"`
	// Node and RetryFor go with Blocked. Jobs that have waited out the trouble
	// for RetryFor are set aside.
	Node     string        `cbor:"7,keyasint,omitempty"`
	RetryFor time.Duration `cbor:"8,keyasint,omitempty"`
}

func (c Defer) apply(tx *Tx) Done {
	job, ok := tx.Job(c.Job)
	if !ok || job.Runs != c.Runs {
		return Done{}
	}
	job.Runs++
	if c.NotSent {
		tx.takeBackSend(job)
	}
	q := tx.queue(job.Destination)
	switch c.Why {
	case Postponed:
		tx.reschedule(job, tx.now.Add(c.Delay))
	case Blocked:
		job.LastError = c.Error
		tx.reschedule(job, job.Due)
		tx.block(job.Destination, c)
	case Failed, Exhausted:
		q.Trouble = Trouble{}
		job.Attempts++
		job.LastError = c.Error
		if c.Why == Failed {
			tx.reschedule(job, tx.now.Add(c.Delay))
		} else {
			tx.bury(job)
		}
	}
	return Done{}
}

func (tx *Tx) block(d card.Destination, c Defer) {
	trouble := &tx.queue(d).Trouble
	trouble.Node, trouble.Error = c.Node, c.Error
	if trouble.Since == 0 {
		trouble.Since = tx.now
	}
	if tx.now < trouble.Since.Add(c.RetryFor) {
		return
	}
	prefix := destinationKey(d)
	overdue := func(k key) bool { return k[len(prefix):].firstTime().Add(c.RetryFor) <= tx.now }
	for _, k := range tx.keys(readyBucket, prefix, jobsPerCommand, overdue) {
		if job, ok := tx.Job(JobRef{d, k.lastNumber()}); ok {
			job.LastError = fmt.Sprintf("gave up after waiting %s (retry_for): %s", c.RetryFor, c.Error)
			tx.bury(job)
		}
	}
}

// bury sets a waiting job aside as dead.
func (tx *Tx) bury(job Job) {
	tx.dequeue(job)
	tx.put(deadBucket, job.Ref().key(), &job)
	tx.queue(job.Destination).Dead++
	e := tx.edit(job.Card)
	if e == nil {
		return
	}
	e.Jobs++
	switch job.Kind {
	case SendJob:
		tx.sendFailed(e, job.Send, job.LastError)
	case RedrawJob:
		tx.redrawLost(e, job)
	case CallJob:
		if e.Call == job.ID {
			tx.step(e, card.Fail{Reason: job.LastError, Unanswered: true})
		}
	case FeedJob, ActJob, IdentifyJob:
	}
}

// exhume takes a job out of the dead ones, and returns its card, if any.
func (tx *Tx) exhume(job Job) *entry {
	tx.delete(deadBucket, job.Ref().key())
	tx.queue(job.Destination).Dead--
	e := tx.edit(job.Card)
	if e != nil {
		e.Jobs--
	}
	return e
}

// requeue gives a dead job fresh attempts, at the back of its lane.
func (tx *Tx) requeue(job Job) uint64 {
	e := tx.exhume(job)
	job.Due, job.Runs, job.Attempts = 0, 0, 0
	return tx.enqueue(e, job)
}

// revive retries a dead job, and undoes what its death did to its card.
func (tx *Tx) revive(job Job, by card.By, singledOut bool) {
	e := tx.edit(job.Card)
	switch {
	case job.Kind == RedrawJob:
		tx.exhume(job)
		tx.planRedraw(e, job.Send, 0)
	case job.Kind == CallJob && e.Call == job.ID && e.Status.State == card.Failed:
		tx.step(e, card.Order{Verb: card.Retry, By: by})
	case job.Kind == CallJob && e.Call == job.ID && e.Status.State == card.Cancelled && !singledOut:
		tx.exhume(job) // the backend would act on a decision that has been called off
	case job.Kind == SendJob:
		if s := &tx.send(e, job.Send).Send; s.Delivery == card.NotSent {
			s.Delivery, s.Error = card.Queued, ""
		}
		fallthrough
	default:
		tx.requeue(job)
	}
}

// drop forgets a dead job.
func (tx *Tx) drop(job Job) {
	if e := tx.exhume(job); job.Kind == SendJob {
		tx.failIfUndelivered(e, job.LastError)
	}
}
