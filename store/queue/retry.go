package queue

import (
	"cmp"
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
	// Gateway marks an answer of 502, 503 or 504.
	Gateway bool `cbor:"9,keyasint,omitempty" since:"2"`
}

// Failing describes a destination's runs since the last that succeeded.
type Failing struct {
	Since card.Time `cbor:"1,keyasint"`
	Runs  int       `cbor:"2,keyasint"`
	// Gateway counts the latest runs, in a row, that met a gateway error.
	Gateway int    `cbor:"3,keyasint,omitempty"`
	Error   string `cbor:"4,keyasint,omitempty"`
}

// outageRuns is how many gateway errors in a row make an outage.
const outageRuns = 3

// Outage reports whether the destination answers with nothing but gateway errors.
func (f Failing) Outage() bool { return f.Gateway >= outageRuns }

// Answered records that a destination took a job.
func (q *Queue) Answered(d card.Destination) {
	q.endTrouble(d)
	q.Edit(d).Failing = Failing{}
}

func (q *Queue) endTrouble(d card.Destination) {
	if state := q.Edit(d); state.Trouble.Since != 0 {
		state.Trouble = Trouble{}
		q.Hasten(d)
	}
}

// Hasten makes the jobs that wait for another attempt due at once. It takes the
// same short time however many they are: see State.DueAt.
func (q *Queue) Hasten(d card.Destination) {
	if state := q.Edit(d); state.Waiting > 0 && q.owner.Format() >= 2 {
		state.Hastened++
	}
}

// DueAt is when one of the destination's jobs may run.
func (s State) DueAt(h *Header) card.Time {
	if h.Attempts > 0 && h.Hastened != s.Hastened {
		return h.CreatedAt
	}
	return h.Due
}

// Defer records a setback. An exhausted job is left for the caller to SetAside.
func (q *Queue) Defer(job Job, s Setback) {
	h, now := job.Head(), q.owner.Now()
	state := q.Edit(h.Destination)
	due := state.DueAt(h)
	if s.Error != "" && q.owner.Format() >= 2 {
		state.Failing.add(s, now)
	}
	switch {
	case s.Why == Blocked || s.Gateway && state.Failing.Outage():
		state.Trouble = Trouble{Since: cmp.Or(state.Trouble.Since, now), Node: s.Node, Error: s.Error}
	case s.Why != Postponed && !s.Gateway:
		q.endTrouble(h.Destination)
	}

	h.Runs++
	h.Hastened = state.Hastened
	if s.Why != Postponed || s.Gateway {
		h.LastError = s.Error
	}
	if s.Why == Failed || s.Why == Exhausted {
		h.Attempts++
	}
	switch s.Why {
	case Postponed, Failed:
		q.Reschedule(job, now.Add(s.Delay))
	case Blocked:
		q.Reschedule(job, due)
	case Exhausted:
	}
}

func (f *Failing) add(s Setback, now card.Time) {
	f.Since, f.Runs, f.Error = cmp.Or(f.Since, now), f.Runs+1, s.Error
	if f.Gateway++; !s.Gateway {
		f.Gateway = 0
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
	h.Due, h.Runs, h.Attempts, h.Place = 0, 0, 0, 0
	q.Add(job)
}
