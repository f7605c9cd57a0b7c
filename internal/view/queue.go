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
	Failing    *Failing         `json:"failing,omitempty"`
	Waits      []Wait           `json:"waits,omitempty" doc:"The ten largest groups of sends that wait for room, each with the time of its last."`
}

// Failing says that no job of a destination has succeeded since some failed.
type Failing struct {
	Since time.Time `json:"since"`
	Runs  int       `json:"runs" doc:"How many have failed in a row."`
	Error string    `json:"error"`
}

// Wait says what a job waits for.
type Wait struct {
	For   Cause     `json:"for" enum:"paused,outage,order_key,retry,time,allowance,daily_limit,turn"`
	Who   string    `json:"who,omitempty" doc:"allowance: the person or the chat that has no room."`
	Until time.Time `json:"until,omitzero" doc:"The earliest that it can go, if that is known."`
	Jobs  int       `json:"jobs,omitempty" doc:"In a destination's waits: how many wait alike."`
}

// Cause is something that a job can wait for.
type Cause string

// The causes.
const (
	ForResume     Cause = "paused"
	ForOutage     Cause = "outage"
	ForOrderKey   Cause = "order_key" // an earlier job of its lane
	ForRetry      Cause = "retry"
	ForTime       Cause = "time"
	ForAllowance  Cause = "allowance"
	ForDailyLimit Cause = "daily_limit"
	ForTurn       Cause = "turn" // a worker, or the answer to its call
)

// WaitOf says what a job waits for, as far as the store knows. What it takes for
// the job's turn, the leader may know to be a lack of room.
func WaitOf(tx *store.Tx, h *queue.Header, now time.Time) *Wait {
	state := tx.Queue.State(h.Destination)
	switch due := TimeOf(state.DueAt(h)); {
	case state.Paused:
		return &Wait{For: ForResume}
	case state.Trouble.Since != 0:
		return &Wait{For: ForOutage}
	case !tx.Queue.IsReady(h):
		return &Wait{For: ForOrderKey}
	case due.After(now) && h.LastError != "":
		return &Wait{For: ForRetry, Until: due}
	case due.After(now):
		return &Wait{For: ForTime, Until: due}
	}
	return &Wait{For: ForTurn}
}

// Trouble says that a destination is unreachable or misconfigured.
type Trouble struct {
	Since  time.Time `json:"since"`
	Node   string    `json:"node" doc:"Where the latest attempt was made from."`
	Error  string    `json:"error"`
	Outage bool      `json:"outage,omitempty" doc:"It answers only with 502, 503 or 504."`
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
	Kind        queue.Kind       `json:"kind" enum:"send,redraw,call,feed,act,check,identify"`
	Destination card.Destination `json:"destination"`
	CardID      string           `json:"card_id,omitempty"`
	Event       string           `json:"event,omitempty" doc:"The type of the event that a call carries."`
	Attempts    int              `json:"attempts"`
	LastError   string           `json:"last_error,omitempty"`
	CreatedAt   time.Time        `json:"created_at"`
	DueAt       time.Time        `json:"due_at"`
	Priority    card.Priority    `json:"priority,omitempty" enum:"high,normal,low"`
	Waiting     *Wait            `json:"waiting,omitempty"`
	Outdated    *Outdated        `json:"outdated,omitempty" doc:"Marks a dead call whose card has moved on."`
}

// JobOf returns the public form of a job.
func JobOf(job queue.Job, state JobState) Job {
	h := job.Head()
	v := Job{
		ID: h.ID, State: state, Kind: h.Kind, Destination: h.Destination, CardID: idOf(h.Card),
		Attempts: h.Attempts, LastError: h.LastError, CreatedAt: TimeOf(h.CreatedAt), DueAt: TimeOf(h.Due), Priority: h.Priority,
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
