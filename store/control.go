package store

import (
	"dibs/internal/card"
	"dibs/store/queue"
)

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

// Control gives a destination an order. It needs a Once to be safe to repeat.
type Control struct {
	Once        Once             `cbor:"1,keyasint"`
	Destination card.Destination `cbor:"2,keyasint"`
	Action      Action           `cbor:"3,keyasint"`
	// Job is the dead job to retry or drop. Zero means all.
	Job uint64  `cbor:"4,keyasint,omitempty"`
	By  card.By `cbor:"5,keyasint"`
}

func (cmd Control) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		q := tx.Queue.Edit(cmd.Destination)
		switch cmd.Action {
		case Pause:
			q.Paused = true
			return Reply{}
		case Resume:
			q.Paused = false
			tx.Queue.Hasten(cmd.Destination)
			return Reply{}
		case RetryDead:
			if cmd.Job == 0 {
				tx.Queue.Hasten(cmd.Destination)
			}
			return cmd.eachDead(tx, cmd.retry)
		case DropDead:
			return cmd.eachDead(tx, drop)
		case Clear:
			return cmd.clear(tx, q)
		default:
			return tx.refuse(Conflict, card.Refusal{Code: card.UnknownAction, Subject: string(cmd.Action)})
		}
	})
}

func (cmd Control) eachDead(tx *Tx, do func(*Tx, queue.Job)) (reply Reply) {
	var refs []queue.Ref
	for j := range tx.Queue.DeadJobs(cmd.Destination, max(cmd.Job, 1)-1) {
		if len(refs) == jobsPerCommand || cmd.Job != 0 && cmd.Job != j.Head().ID {
			break
		}
		refs = append(refs, j.Head().Ref())
	}
	for _, ref := range refs {
		if j := tx.Queue.DeadJob(ref); j != nil {
			do(tx, j)
			reply.Jobs++
		}
	}
	if cmd.Job != 0 && reply.Jobs == 0 {
		return tx.refuse(NotFound, card.Refusal{Code: card.NoSuchJob, Subject: string(cmd.Destination), Count: int(cmd.Job)})
	}
	reply.More = cmd.Job == 0 && tx.Queue.State(cmd.Destination).Dead > 0
	return reply
}

func (cmd Control) retry(tx *Tx, j queue.Job) {
	if m, ok := j.(mortal); ok {
		m.retry(tx.edit(j.Head().Card), cmd)
	} else {
		tx.Queue.Requeue(j)
	}
}

func drop(tx *Tx, j queue.Job) {
	c := tx.jobs.removeDead(j)
	if send, ok := j.(*SendJob); ok {
		send.giveUp(c, send.LastError)
	}
}

func (cmd Control) clear(tx *Tx, q *queue.State) Reply {
	// Dropping one job can queue another, such as the news of its card's failure.
	for range jobsPerCommand {
		j := tx.Queue.Oldest(cmd.Destination)
		if j == nil {
			break
		}
		j.Head().LastError = "an operator cleared the queue"
		tx.jobs.setAside(j)
	}
	cmd.Job = 0
	reply := cmd.eachDead(tx, drop)
	reply.More = reply.More || q.Waiting > 0
	q.Trouble, q.Failing = queue.Trouble{}, queue.Failing{}
	if cmd.Destination.Kind() == card.Feed {
		q.Cursor = tx.LastEvent()
	}
	return reply
}
