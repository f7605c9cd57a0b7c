package store

import "dibs/internal/card"

// Action is something that an operator does to a destination.
type Action string

// The actions.
const (
	Pause  Action = "pause"
	Resume Action = "resume"
	// RetryDead and DropDead take one dead job, or all of them.
	RetryDead Action = "retry"
	DropDead  Action = "drop"
	// Clear drops every job, waiting or dead, and moves a feed to the present.
	// Cards are left as if their jobs had died.
	Clear Action = "clear"
)

// Control steers a destination. It needs a Once to be safe to repeat.
type Control struct {
	Once        Once             `cbor:"1,keyasint"`
	Destination card.Destination `cbor:"2,keyasint"`
	Action      Action           `cbor:"3,keyasint"`
	// Job is the dead job to retry or drop. Zero means all.
	Job uint64  `cbor:"4,keyasint,omitempty"`
	By  card.By `cbor:"5,keyasint"`
}

func (c Control) apply(tx *Tx) Reply {
	return tx.once(c.Once, func() Reply {
		q := tx.queue(c.Destination)
		switch c.Action {
		case Pause, Resume:
			q.Paused = c.Action == Pause
			return Reply{}
		case RetryDead:
			return c.eachDead(tx, func(job Job) { tx.revive(job, c.By, c.Job != 0) })
		case DropDead:
			return c.eachDead(tx, tx.drop)
		case Clear:
			return c.clear(tx, q)
		default:
			return refuse(Conflict, "unknown action %q", c.Action)
		}
	})
}

func (c Control) eachDead(tx *Tx, do func(Job)) (reply Reply) {
	prefix := destinationKey(c.Destination)
	if c.Job != 0 {
		prefix = prefix.number(c.Job)
	}
	for _, k := range tx.keys(deadBucket, prefix, jobsPerCommand, nil) {
		var job Job
		if tx.get(deadBucket, k, &job) {
			do(job)
			reply.Jobs++
		}
	}
	if c.Job != 0 && reply.Jobs == 0 {
		return refuse(NotFound, "%s has no dead job %d; `dibs queue jobs` lists them", c.Destination, c.Job)
	}
	reply.More = c.Job == 0 && tx.queue(c.Destination).Dead > 0
	return reply
}

func (c Control) clear(tx *Tx, q *Queue) Reply {
	// Dropping one job can queue another, such as the news of its card's failure.
	for range jobsPerCommand {
		k, ok := tx.first(jobsBucket, destinationKey(c.Destination))
		if !ok {
			break
		}
		job, _ := tx.Job(JobRef{c.Destination, k.lastNumber()})
		job.LastError = "an operator cleared the queue"
		tx.bury(job)
	}
	c.Job = 0
	reply := c.eachDead(tx, tx.drop)
	reply.More = reply.More || q.Waiting > 0
	q.Trouble = Trouble{}
	if c.Destination.Kind() == card.Feed {
		q.Cursor = tx.LastEvent()
	}
	return reply
}
