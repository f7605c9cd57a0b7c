package store

import (
	"iter"

	"dibs/internal/card"
)

// JobKind says what a job does.
type JobKind string

// The kinds of job.
const (
	SendJob     JobKind = "send"
	RedrawJob   JobKind = "redraw"
	CallJob     JobKind = "call"     // tells a backend of an event
	FeedJob     JobKind = "feed"     // gives a feed a batch of events
	ActJob      JobKind = "act"      // does what a side button stands for
	IdentifyJob JobKind = "identify" // decrypts a user id
)

// Job is work that waits for the leader. It leaves the queue only once it has
// succeeded or has been set aside as dead.
type Job struct {
	ID          uint64           `cbor:"1,keyasint"`
	Kind        JobKind          `cbor:"2,keyasint"`
	Destination card.Destination `cbor:"3,keyasint"`
	// Lane orders jobs: those that share one run one at a time, first in, first
	// out. A job without a lane waits for no other.
	Lane string  `cbor:"4,keyasint,omitempty"`
	Card card.ID `cbor:"5,keyasint,omitzero"`

	CreatedAt card.Time `cbor:"6,keyasint"`
	Due       card.Time `cbor:"7,keyasint"`
	// Runs counts the times that the job was deferred, and Attempts those of
	// them that were its own failures.
	Runs      int    `cbor:"8,keyasint,omitempty"`
	Attempts  int    `cbor:"9,keyasint,omitempty"`
	LastError string `cbor:"10,keyasint,omitempty"`

	// Send is the number of the send to make or redraw.
	Send int           `cbor:"11,keyasint,omitempty"`
	To   card.Audience `cbor:"12,keyasint,omitzero"`
	// BegunAt is when the latest attempt at a send began.
	BegunAt card.Time `cbor:"13,keyasint,omitempty"`
	Frozen  *Frozen   `cbor:"14,keyasint,omitempty"`
	Batch   *Batch    `cbor:"15,keyasint,omitempty"`
	// Unidentified holds encrypted user ids, to look up in Directory first.
	Unidentified []string         `cbor:"16,keyasint,omitempty"`
	Directory    card.Destination `cbor:"17,keyasint,omitempty"`
}

// Frozen is a card's status as it was at an event.
type Frozen struct {
	Status card.Status `cbor:"1,keyasint"`
	Event  Event       `cbor:"2,keyasint"`
	// Format is the one in force then, or zero for format 1.
	Format int `cbor:"3,keyasint,omitempty" since:"2"`
}

// JobRef names a job.
type JobRef struct {
	Destination card.Destination `cbor:"1,keyasint"`
	ID          uint64           `cbor:"2,keyasint"`
}

// Ref names the job.
func (j Job) Ref() JobRef { return JobRef{j.Destination, j.ID} }

// Queue is the state of one destination.
type Queue struct {
	Paused  bool    `cbor:"1,keyasint,omitempty"`
	Waiting int     `cbor:"2,keyasint,omitempty"`
	Dead    int     `cbor:"3,keyasint,omitempty"`
	Trouble Trouble `cbor:"4,keyasint,omitzero"`
	// Cursor is the last event that a feed has been given a job for.
	Cursor uint64 `cbor:"5,keyasint,omitempty"`
}

// Trouble says that a destination is unreachable or misconfigured, if Since is
// not zero. Its jobs wait meanwhile.
type Trouble struct {
	Since card.Time `cbor:"1,keyasint"`
	// Node is where the latest attempt was made from.
	Node  string `cbor:"2,keyasint"`
	Error string `cbor:"3,keyasint"`
}

func destinationKey(d card.Destination) key { return newKey().text(string(d)) }

func (r JobRef) key() key { return destinationKey(r.Destination).number(r.ID) }

func (j Job) lanePrefix() key { return destinationKey(j.Destination).text(j.Lane) }

func (j Job) readyKey() key { return destinationKey(j.Destination).time(j.Due).number(j.ID) }

func (tx *Tx) queue(d card.Destination) *Queue {
	q := tx.queues[d]
	if q == nil {
		q = &Queue{}
		tx.get(queuesBucket, key(d), q)
		tx.queues[d] = q
	}
	return q
}

// Queue returns the state of a destination, which is zero for an idle one.
func (tx *Tx) Queue(d card.Destination) Queue { return *tx.queue(d) }

// Destinations lists, in order, those whose Queue is not zero.
func (tx *Tx) Destinations() (all []card.Destination) {
	for k := range tx.scan(queuesBucket, nil, nil) {
		all = append(all, card.Destination(k))
	}
	return all
}

// Job returns a waiting job.
func (tx *Tx) Job(ref JobRef) (job Job, ok bool) {
	ok = tx.get(jobsBucket, ref.key(), &job)
	return job, ok
}

// Jobs yields a destination's waiting jobs after an id, oldest first.
func (tx *Tx) Jobs(d card.Destination, after uint64) iter.Seq[Job] {
	return tx.jobs(jobsBucket, d, after)
}

// DeadJobs is Jobs for those that were set aside.
func (tx *Tx) DeadJobs(d card.Destination, after uint64) iter.Seq[Job] {
	return tx.jobs(deadBucket, d, after)
}

func (tx *Tx) jobs(b bucket, d card.Destination, after uint64) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for _, data := range tx.scan(b, destinationKey(d), JobRef{d, after + 1}.key()) {
			var job Job
			check(decode(data, &job))
			if !yield(job) {
				return
			}
		}
	}
}

// Ready yields the id and due time of each job that is first in its lane,
// soonest first.
func (tx *Tx) Ready(d card.Destination) iter.Seq2[uint64, card.Time] {
	return func(yield func(uint64, card.Time) bool) {
		prefix := destinationKey(d)
		for k := range tx.scan(readyBucket, prefix, nil) {
			if !yield(k.lastNumber(), k[len(prefix):].firstTime()) {
				return
			}
		}
	}
}

// enqueue adds a job, for e if it belongs to a card, and returns its id.
func (tx *Tx) enqueue(e *entry, job Job) uint64 {
	t := tx.total()
	t.LastJob++
	job.ID, job.CreatedAt, job.Due = t.LastJob, tx.now, max(job.Due, tx.now)
	if e != nil {
		job.Card = e.id
		e.Jobs++
	}
	tx.queue(job.Destination).Waiting++
	tx.put(jobsBucket, job.Ref().key(), &job)

	behindAnother := false
	if job.Lane != "" {
		_, behindAnother = tx.first(lanesBucket, job.lanePrefix())
		tx.mark(lanesBucket, job.lanePrefix().number(job.ID))
	}
	if !behindAnother {
		tx.mark(readyBucket, job.readyKey())
	}
	return job.ID
}

// dequeue takes a waiting job out of the queue, and lets its lane go on.
func (tx *Tx) dequeue(job Job) {
	if e := tx.edit(job.Card); e != nil {
		e.Jobs--
	}
	tx.queue(job.Destination).Waiting--
	tx.delete(jobsBucket, job.Ref().key())
	tx.delete(readyBucket, job.readyKey())
	if job.Lane == "" {
		return
	}
	tx.delete(lanesBucket, job.lanePrefix().number(job.ID))
	if k, ok := tx.first(lanesBucket, job.lanePrefix()); ok {
		next, _ := tx.Job(JobRef{job.Destination, k.lastNumber()})
		tx.mark(readyBucket, next.readyKey())
	}
}

// succeed ends a job whose destination answered.
func (tx *Tx) succeed(job Job) {
	tx.queue(job.Destination).Trouble = Trouble{}
	tx.dequeue(job)
}

// reschedule saves a job that is first in its lane, with a new due time.
func (tx *Tx) reschedule(job Job, due card.Time) {
	from := job.readyKey()
	job.Due = due
	tx.move(readyBucket, from, job.readyKey())
	tx.put(jobsBucket, job.Ref().key(), &job)
}

// lane is the lane of a card's sends and backend calls.
func (e *entry) lane() string {
	if e.spec.OrderKey != "" {
		return "key:" + e.spec.OrderKey
	}
	return e.id.String()
}

// Finish ends a job that has succeeded and has nothing more to record.
type Finish struct {
	Job JobRef `cbor:"1,keyasint"`
}

func (c Finish) apply(tx *Tx) Done {
	if job, ok := tx.Job(c.Job); ok {
		tx.succeed(job)
	}
	return Done{}
}
