// Package queue is the durable queue of jobs, inside the store's transactions:
// destinations, lanes and retries. What a job does is opaque to it.
//
// A job leaves only once it has succeeded, is no longer wanted, or has been set
// aside as dead. Of the jobs in one lane, only the first is ever ready.
package queue

import (
	"iter"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Owner is what the queue needs from the transaction that it is part of.
type Owner interface {
	Now() card.Time
	Format() int
	// NextID returns a number higher than any job's.
	NextID() uint64
	// Blank returns an empty job of a kind, to decode one into.
	Blank(Kind) Job
}

// Queue is the queue as one transaction sees it. Only commands may change it.
type Queue struct {
	kv    *kv.Tx
	owner Owner
	// states are decoded once, and written back once, by Flush.
	states  map[card.Destination]*State
	changed []Ref
}

// New returns the queue that tx holds.
func New(tx *kv.Tx, owner Owner) *Queue { return &Queue{kv: tx, owner: owner} }

// State is how one destination stands.
type State struct {
	Paused  bool    `cbor:"1,keyasint,omitempty"`
	Waiting int     `cbor:"2,keyasint,omitempty"`
	Dead    int     `cbor:"3,keyasint,omitempty"`
	Trouble Trouble `cbor:"4,keyasint,omitzero"`
	// Cursor is the last event that a feed has been given a job for.
	Cursor uint64 `cbor:"5,keyasint,omitempty"`

	Failing Failing `cbor:"6,keyasint,omitzero" since:"2"`
	// Hastened counts the calls of Hasten since no job was waiting.
	Hastened uint32 `cbor:"7,keyasint,omitempty" since:"2"`
}

// Trouble says that a destination is unreachable or misconfigured, if Since is
// not zero. Its jobs wait meanwhile.
type Trouble struct {
	Since card.Time `cbor:"1,keyasint"`
	// Node is where the latest attempt was made from.
	Node  string `cbor:"2,keyasint"`
	Error string `cbor:"3,keyasint"`
}

// State returns a destination's state, which is zero for an idle one.
func (q *Queue) State(d card.Destination) State { return *q.Edit(d) }

// Edit returns a destination's state, to change.
func (q *Queue) Edit(d card.Destination) *State {
	s := q.states[d]
	if s == nil {
		if q.states == nil {
			q.states = map[card.Destination]*State{}
		}
		s = &State{}
		q.kv.Get(kv.Queues, kv.Key(d), s)
		q.states[d] = s
	}
	return s
}

// Flush writes the states back.
func (q *Queue) Flush() {
	for d, s := range q.states {
		// A destination that was only looked at leaves no record.
		if *s == (State{}) {
			q.kv.Delete(kv.Queues, kv.Key(d))
		} else {
			q.kv.Put(kv.Queues, kv.Key(d), s)
		}
	}
}

// Destinations lists, in order, those whose State was not zero at the last Flush.
func (q *Queue) Destinations() (all []card.Destination) {
	for k := range q.kv.Scan(kv.Queues, nil, nil) {
		all = append(all, card.Destination(k))
	}
	return all
}

// Changed names the waiting jobs that the transaction has added, changed or removed.
func (q *Queue) Changed() []Ref { return q.changed }

// Job returns a waiting job, or nil.
func (q *Queue) Job(ref Ref) Job { return q.decode(q.kv.Raw(kv.Jobs, ref.key())) }

// Has reports whether a job is waiting.
func (q *Queue) Has(ref Ref) bool { return q.kv.Has(kv.Jobs, ref.key()) }

// Jobs yields a destination's waiting jobs after an id, oldest first.
func (q *Queue) Jobs(d card.Destination, after uint64) iter.Seq[Job] {
	return q.scan(kv.Jobs, d, after)
}

// Oldest returns a destination's oldest waiting job, or nil.
func (q *Queue) Oldest(d card.Destination) Job {
	for job := range q.Jobs(d, 0) {
		return job
	}
	return nil
}

// Ready yields the id and due time of each job that is first in its lane,
// soonest first.
func (q *Queue) Ready(d card.Destination) iter.Seq2[uint64, card.Time] {
	return func(yield func(uint64, card.Time) bool) {
		prefix := destinationKey(d)
		for k := range q.kv.Scan(kv.Ready, prefix, nil) {
			if !yield(k.LastNumber(), card.Time(k[len(prefix):].FirstNumber())) {
				return
			}
		}
	}
}

// Urgent yields the id of each waiting job of high priority. It decodes nothing else.
func (q *Queue) Urgent(d card.Destination) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for k, data := range q.kv.Scan(kv.Jobs, destinationKey(d), nil) {
			var head struct {
				Priority card.Priority `cbor:"0,keyasint"`
			}
			if kv.Check(kv.DecodePart(data, &head)); head.Priority == card.High && !yield(k.LastNumber()) {
				return
			}
		}
	}
}

// IsReady reports whether a waiting job is first in its lane.
func (q *Queue) IsReady(h *Header) bool { return h.Lane == "" || q.kv.Has(kv.Ready, h.readyKey()) }

// Header is Job for a caller that needs no more. It costs less.
func (q *Queue) Header(ref Ref) *Header {
	data := q.kv.Raw(kv.Jobs, ref.key())
	if data == nil {
		return nil
	}
	h := &Header{}
	kv.Check(kv.DecodePart(data, h))
	return h
}

func (q *Queue) scan(b kv.Bucket, d card.Destination, after uint64) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for _, data := range q.kv.Scan(b, destinationKey(d), Ref{d, after + 1}.key()) {
			if !yield(q.decode(data)) {
				return
			}
		}
	}
}

func (q *Queue) decode(data []byte) Job {
	if data == nil {
		return nil
	}
	var head struct {
		Kind Kind `cbor:"2,keyasint"`
	}
	kv.Check(kv.DecodePart(data, &head))
	job := q.owner.Blank(head.Kind)
	kv.Check(kv.Decode(data, job))
	return job
}

// Add puts a job at the back of its lane, and gives it a new id.
func (q *Queue) Add(job Job) {
	h, now := job.Head(), q.owner.Now()
	h.ID, h.CreatedAt, h.Due = q.owner.NextID(), now, max(h.Due, now)
	q.Edit(h.Destination).Waiting++
	q.Save(job)

	behindAnother := false
	if h.Lane != "" {
		_, behindAnother = q.kv.First(kv.Lanes, h.lanePrefix())
		q.kv.Mark(kv.Lanes, h.laneKey())
	}
	if !behindAnother {
		q.kv.Mark(kv.Ready, h.readyKey())
	}
}

// Save stores a change to a waiting job, other than to its lane or due time.
func (q *Queue) Save(job Job) {
	q.kv.Put(kv.Jobs, job.Head().Ref().key(), job)
	q.changed = append(q.changed, job.Head().Ref())
}

// Reschedule saves a job that is first in its lane, with a new due time.
func (q *Queue) Reschedule(job Job, due card.Time) {
	h := job.Head()
	from := h.readyKey()
	h.Due = due
	q.kv.Move(kv.Ready, from, h.readyKey())
	q.Save(job)
}

// Remove takes a waiting job out of the queue, and lets its lane go on.
func (q *Queue) Remove(job Job) {
	h := job.Head()
	state := q.Edit(h.Destination)
	if state.Waiting--; state.Waiting == 0 {
		state.Hastened = 0
	}
	q.changed = append(q.changed, h.Ref())
	q.kv.Delete(kv.Jobs, h.Ref().key())
	q.kv.Delete(kv.Ready, h.readyKey())
	if h.Lane == "" {
		return
	}
	q.kv.Delete(kv.Lanes, h.laneKey())
	if k, ok := q.kv.First(kv.Lanes, h.lanePrefix()); ok {
		next := q.Header(Ref{h.Destination, k.LastNumber()})
		q.kv.Mark(kv.Ready, next.readyKey())
		q.changed = append(q.changed, next.Ref())
	}
}
