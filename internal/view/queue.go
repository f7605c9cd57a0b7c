package view

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

// Queue lists every destination that is configured or has jobs.
type Queue struct {
	Destinations []Destination `json:"destinations"`
}

// Destination is somewhere that queued work goes.
type Destination struct {
	Name       card.Destination `json:"name" example:"backend:erp"`
	Configured bool             `json:"configured" doc:"False if only old jobs name it."`
	Paused     bool             `json:"paused"`
	Waiting    int              `json:"waiting"`
	Dead       int              `json:"dead"`
	OldestAt   time.Time        `json:"oldest_at,omitzero" doc:"When the oldest waiting job was queued."`
	Trouble    *Trouble         `json:"trouble,omitempty"`
}

// Trouble says that a destination is unreachable or misconfigured.
type Trouble struct {
	Since time.Time `json:"since"`
	Node  string    `json:"node" doc:"Where the latest attempt was made from."`
	Error string    `json:"error"`
}

// JobState says whether a job will still be tried.
type JobState string

// The states of a job.
const (
	Waiting JobState = "waiting"
	Dead    JobState = "dead"
)

// Job is one piece of queued work.
type Job struct {
	ID          uint64           `json:"id"`
	State       JobState         `json:"state" enum:"waiting,dead"`
	Kind        queue.Kind       `json:"kind" enum:"send,redraw,call,feed,act,identify"`
	Destination card.Destination `json:"destination"`
	CardID      string           `json:"card_id,omitempty"`
	Event       string           `json:"event,omitempty" doc:"The type of the event that a call carries."`
	Attempts    int              `json:"attempts"`
	LastError   string           `json:"last_error,omitempty"`
	CreatedAt   time.Time        `json:"created_at"`
	DueAt       time.Time        `json:"due_at"`
}

// JobOf returns the public form of a job.
func JobOf(job queue.Job, state JobState) Job {
	h := job.Head()
	v := Job{
		ID: h.ID, State: state, Kind: h.Kind, Destination: h.Destination, CardID: idOf(h.Card),
		Attempts: h.Attempts, LastError: h.LastError, CreatedAt: TimeOf(h.CreatedAt), DueAt: TimeOf(h.Due),
	}
	switch j := job.(type) {
	case *store.CallJob:
		v.Event = EventOf(j.Then.Event, nil).Type
	case *store.ActJob:
		v.Event = EventOf(j.Then.Event, nil).Type
	}
	return v
}

// JobOrder retries or drops dead jobs.
type JobOrder struct {
	Order
	Job uint64 `json:"job,omitempty" minimum:"1" doc:"One dead job. Left out, all of them."`
}

// Controlled is a destination after an order.
type Controlled struct {
	Destination
	Jobs int  `json:"jobs" doc:"How many jobs the order changed."`
	More bool `json:"more" doc:"The order stopped at its limit. Give it again, with another Idempotency-Key."`
}
