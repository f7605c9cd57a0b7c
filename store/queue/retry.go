package queue

import (
	"iter"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Deferral is why a job did not finish.
type Deferral uint8

// The deferrals.
const (
	// Postponed jobs were not tried, and are due again after the delay.
	Postponed Deferral = iota + 1
	// Failed jobs have spent an attempt, and are due again after the delay.
	Failed
	// Blocked jobs found their destination in trouble, and spend no attempt.
	Blocked
	// Exhausted jobs have spent their last attempt, and are set aside as dead.
	Exhausted
)

// Setback is a run of a job that did not finish it.
type Setback struct {
	Why   Deferral      `cbor:"3,keyasint"`
	Delay time.Duration `cbor:"4,keyasint,omitempty"`
	Error string        `cbor:"5,keyasint,omitempty"`
	// Node and RetryFor go with Blocked. Jobs that have waited out the trouble
	// for RetryFor are set aside.
	Node     string        `cbor:"7,keyasint,omitempty"`
	RetryFor time.Duration `cbor:"8,keyasint,omitempty"`
}

// Answered records that a destination took a job.
func (q *Queue) Answered(d card.Destination) { q.Edit(d).Trouble = Trouble{} }

// Defer records a setback. An exhausted job is left for the caller to SetAside.
func (q *Queue) Defer(job Job, s Setback) {
	h, now := job.Head(), q.owner.Now()
	h.Runs++
	trouble := &q.Edit(h.Destination).Trouble
	switch s.Why {
	case Postponed:
		q.Reschedule(job, now.Add(s.Delay))
	case Blocked:
		h.LastError = s.Error
		q.Reschedule(job, h.Due)
		trouble.Node, trouble.Error = s.Node, s.Error
		if trouble.Since == 0 {
			trouble.Since = now
		}
	case Failed, Exhausted:
		*trouble = Trouble{}
		h.Attempts++
		h.LastError = s.Error
		if s.Why == Failed {
			q.Reschedule(job, now.Add(s.Delay))
		}
	}
}

// Overdue names up to limit jobs that have waited out a destination's trouble
// for retryFor.
func (q *Queue) Overdue(d card.Destination, retryFor time.Duration, limit int) (refs []Ref) {
	now := q.owner.Now()
	if now < q.State(d).Trouble.Since.Add(retryFor) {
		return nil
	}
	for id, due := range q.Ready(d) {
		if len(refs) == limit || now < due.Add(retryFor) {
			break
		}
		refs = append(refs, Ref{d, id})
	}
	return refs
}

// SetAside makes a waiting job a dead one.
func (q *Queue) SetAside(job Job) {
	q.Remove(job)
	q.kv.Put(kv.Dead, job.Head().Ref().key(), job)
	q.Edit(job.Head().Destination).Dead++
}

// DeadJob returns a job that was set aside, or nil.
func (q *Queue) DeadJob(ref Ref) Job { return q.decode(q.kv.Raw(kv.Dead, ref.key())) }

// DeadJobs is Jobs for those that were set aside.
func (q *Queue) DeadJobs(d card.Destination, after uint64) iter.Seq[Job] {
	return q.scan(kv.Dead, d, after)
}

// RemoveDead forgets a dead job.
func (q *Queue) RemoveDead(job Job) {
	q.kv.Delete(kv.Dead, job.Head().Ref().key())
	q.Edit(job.Head().Destination).Dead--
}

// Requeue gives a dead job fresh attempts and a new id, at the back of its lane.
func (q *Queue) Requeue(job Job) {
	q.RemoveDead(job)
	h := job.Head()
	h.Due, h.Runs, h.Attempts = 0, 0, 0
	q.Add(job)
}
