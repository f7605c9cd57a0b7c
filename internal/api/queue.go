package api

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/queue"
)

// maxSteps bounds the commands of one order, and so how long its request takes.
const maxSteps = 20

func (s *Server) queueRoutes() {
	handle(s, on("GET /v1/queue", "get-queue", readers(), "List the destinations of queued work"), s.getQueue)
	handle(s, on("GET /v1/queue/{destination}/jobs", "list-jobs", readers(), "List a destination's jobs, oldest first"), s.listJobs)
	handle(s, on("POST /v1/queue/resume", "resume-all", admins(), "Resume every destination and adoption, as after a restore"), s.resumeAll)

	order := func(action store.Action, summary string) route {
		return on("POST /v1/queue/{destination}/"+string(action), string(action)+"-queue", admins(), summary)
	}
	whole := func(action store.Action, summary string) {
		handle(s, order(action, summary), func(ctx context.Context, in *controlInput[view.Order]) (*body[view.Controlled], error) {
			return s.control(ctx, in.DestinationPath, in.Keyed, store.Control{Action: action, By: by(ctx, orZero(in.Body))})
		})
	}
	dead := func(action store.Action, summary string) {
		handle(s, order(action, summary), func(ctx context.Context, in *controlInput[view.JobOrder]) (*body[view.Controlled], error) {
			given := orZero(in.Body)
			return s.control(ctx, in.DestinationPath, in.Keyed, store.Control{Action: action, Job: given.Job, By: by(ctx, given.Order)})
		})
	}
	whole(store.Pause, "Pause a destination; its jobs wait")
	whole(store.Resume, "Resume a destination")
	whole(store.Clear, "Drop every job of a destination, waiting or dead")
	dead(store.RetryDead, "Retry dead jobs")
	dead(store.DropDead, "Drop dead jobs")
}

// DestinationPath names a destination.
type DestinationPath struct {
	Destination card.Destination `path:"destination" example:"backend:erp" doc:"app:NAME, bot:NAME, backend:NAME, feed:NAME, alerts:NAME or adopt."`
}

func (p DestinationPath) check(ctx context.Context, tx *store.Tx) error {
	if slices.Contains(callerOf(ctx).destinations(tx), p.Destination) {
		return nil
	}
	return huma.Error404NotFound(fmt.Sprintf("there is no destination %.80q that this client may see; `dibs queue` lists them, as in app:NAME", p.Destination))
}

// destinations are those within the scope that are configured or have jobs.
func (c caller) destinations(tx *store.Tx) []card.Destination {
	all := slices.Concat(c.setup.Destinations, tx.Queue.Destinations(), []card.Destination{card.Adoption})
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(d card.Destination) bool { return !c.mayUse(d) })
}

func (c caller) queue(tx *store.Tx) []view.Destination {
	return view.Map(c.destinations(tx), func(d card.Destination) view.Destination { return c.setup.destination(tx, d) })
}

func (s *setup) destination(tx *store.Tx, d card.Destination) view.Destination {
	q := tx.Queue.State(d)
	v := view.Destination{Name: d, Configured: s.configured(d), Paused: q.Paused, Waiting: q.Waiting, Dead: q.Dead}
	if t := q.Trouble; t.Since != 0 {
		v.Trouble = &view.Trouble{Since: view.TimeOf(t.Since), Node: t.Node, Error: t.Error, Outage: q.Failing.Outage()}
	}
	if f := q.Failing; f.Runs > 0 {
		v.Failing = &view.Failing{Since: view.TimeOf(f.Since), Runs: f.Runs, Error: f.Error}
	}
	if job := tx.Queue.Oldest(d); job != nil {
		v.OldestAt = view.TimeOf(job.Head().CreatedAt)
	}
	return v
}

func (s *Server) getQueue(ctx context.Context, _ *struct{}) (*body[view.Queue], error) {
	var all view.Queue
	err := s.read(ctx, func(tx *store.Tx) error {
		all.Destinations = callerOf(ctx).queue(tx)
		return nil
	})
	s.addWaits(ctx, all.Destinations)
	return answer(all, err)
}

type jobsInput struct {
	DestinationPath
	State view.JobState `query:"state" enum:"waiting,dead" default:"waiting"`
	Paging
}

func (s *Server) listJobs(ctx context.Context, in *jobsInput) (*body[view.Page[view.Job]], error) {
	var page view.Page[view.Job]
	waits := map[uint64]*view.Wait{}
	err := s.read(ctx, func(tx *store.Tx) error {
		if err := in.check(ctx, tx); err != nil {
			return err
		}
		after, err := jobListing.number(tx, in.Cursor)
		if err != nil {
			return err
		}
		jobs := tx.Queue.Jobs(in.Destination, after)
		if in.State == view.Dead {
			jobs = tx.Queue.DeadJobs(in.Destination, after)
		}
		id := func(j queue.Job) uint64 { return j.Head().ID }
		page = fill(tx, jobListing, in.Limit, numbered(jobs, id), func(j queue.Job) (view.Job, bool) {
			job := view.JobOf(j, in.State)
			if in.State == view.Waiting {
				job.Waiting = view.WaitOf(tx, j.Head(), time.Now())
				waits[job.ID] = job.Waiting
			}
			if call, ok := j.(*store.CallJob); ok && in.State == view.Dead {
				if since, dropped := tx.Overtaken(call); since != "" {
					job.Outdated = &view.Outdated{Since: since, Dropped: dropped}
				}
			}
			return job, true
		})
		return nil
	})
	s.refineWaits(ctx, in.Destination, waits)
	return answer(page, err)
}

type controlInput[Body any] struct {
	DestinationPath
	Keyed
	Body *Body
}

func (s *Server) control(ctx context.Context, path DestinationPath, key Keyed, command store.Control) (*body[view.Controlled], error) {
	command.Destination = path.Destination
	if err := command.By.Check(); err != nil {
		return nil, err
	}
	if command.Destination == card.Adoption && command.Action != store.Pause && command.Action != store.Resume {
		return nil, huma.Error409Conflict("adopt has no jobs; it can only be paused and resumed")
	}
	once, err := key.once(ctx, command)
	if err != nil {
		return nil, err
	}
	if err := s.read(ctx, func(tx *store.Tx) error { return path.check(ctx, tx) }); err != nil {
		return nil, err
	}
	controlled := view.Controlled{More: true}
	for n := 0; controlled.More && n < maxSteps; n++ {
		command.Once = step(once, n, strconv.Itoa(n))
		reply, err := s.write(ctx, command)
		if err != nil {
			return nil, err
		}
		controlled.Jobs, controlled.More = controlled.Jobs+reply.Jobs, reply.More
	}
	s.logControl(command, controlled.Jobs)
	err = s.read(ctx, func(tx *store.Tx) error {
		controlled.Destination = callerOf(ctx).setup.destination(tx, command.Destination)
		return nil
	})
	return answer(controlled, err)
}

// logControl is the only record of who gave the queue an order.
func (s *Server) logControl(c store.Control, jobs int) {
	s.log.Info("the queue was given an order", "action", c.Action, "destination", c.Destination, "jobs", jobs,
		"client", c.By.Client, "actor", c.By.Actor, "reason", c.By.Reason)
}

type resumeInput struct {
	Keyed
	Body *view.Order
}

func (s *Server) resumeAll(ctx context.Context, in *resumeInput) (*body[view.Queue], error) {
	command := store.Control{Action: store.Resume, By: by(ctx, orZero(in.Body))}
	if err := command.By.Check(); err != nil {
		return nil, err
	}
	once, err := in.once(ctx, command)
	if err != nil {
		return nil, err
	}
	all, err := s.getQueue(ctx, nil)
	if err != nil {
		return nil, err
	}
	// Those that are running get a receipt too, so that a late repeat of this
	// request cannot undo a pause made since.
	for n, d := range all.Body.Destinations {
		command.Destination, command.Once = d.Name, step(once, n, string(d.Name))
		if _, err := s.write(ctx, command); err != nil {
			return nil, err
		}
		if d.Paused {
			s.logControl(command, 0)
		}
	}
	return s.getQueue(ctx, nil)
}
