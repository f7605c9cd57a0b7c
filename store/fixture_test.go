package store_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

const (
	ops card.Destination = "app:ops"
	erp card.Destination = "backend:erp"
)

var everything = []card.EventType{"claimed", "approved", "rejected", "closed", "released", "done", "expired", "cancelled", "failed"}

// fixture is a store on a real file, with a clock that the test moves.
type fixture struct {
	*store.Store
	t       *testing.T
	path    string
	now     time.Time
	entries []store.Entry // all that it has applied
	serial  int
}

func open(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "dibs.db"), now: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	var err error
	f.Store, err = store.Open(f.path)
	f.must(err)
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) Commit(_ context.Context, command []byte) (store.Result, error) {
	if err := store.Validate(command, f.Format()); err != nil {
		return store.Result{}, err
	}
	entry := store.Entry{Index: f.Position().Index + 1, Term: 1, Data: store.EncodeEntry(f.now, [][]byte{command})}
	results, err := f.Apply([]store.Entry{entry})
	if err != nil {
		return store.Result{}, err
	}
	f.entries = append(f.entries, entry)
	return store.ResultOf(results[0][0].Bytes()), nil
}

func do[R any](f *fixture, command store.Command[R]) R {
	f.t.Helper()
	result, err := store.Do(f.t.Context(), f, command)
	f.must(err)
	return result
}

func read[T any](f *fixture, look func(*store.Tx) T) (value T) {
	f.t.Helper()
	f.must(f.View(func(tx *store.Tx) error {
		value = look(tx)
		return nil
	}))
	return value
}

func (f *fixture) pass(d time.Duration) { f.now = f.now.Add(d) }

// newID is card.NewID without the chance.
func (f *fixture) newID() card.ID {
	f.serial++
	id := card.FirstID(card.At(f.now))
	id[14], id[15] = byte(f.serial>>8), byte(f.serial)
	return id
}

// request is a card for a, b and c, unless to is given. The default is an app's claim.
func (f *fixture) request(spec card.Spec, to ...string) store.Create {
	f.t.Helper()
	create := store.Create{ID: f.newID(), Spec: spec, To: card.Audience{Users: to}}
	if create.Spec.Title = "T"; spec.Rule == "" {
		create.Spec.Rule = card.RuleClaim
	}
	switch {
	case spec.InChat():
		create.To.Chat = "wr1"
	case spec.Steps != nil:
		create.Spec.Channel = ops
	case to == nil:
		create.To.Users = []string{"a", "b", "c"}
		fallthrough
	default:
		create.Spec.Channel = ops
	}
	if spec.Backend != "" {
		create.Spec.Hears = everything
	}
	f.must(create.Spec.Prepare(create.To))
	return create
}

func (f *fixture) create(spec card.Spec, to ...string) card.ID {
	return do(f, f.request(spec, to...)).Card.Card.ID
}

// post creates a card, and has WeCom accept it.
func (f *fixture) post(spec card.Spec, to ...string) card.ID {
	id := f.create(spec, to...)
	for _, job := range f.jobs(ops) {
		if job, ok := job.(*store.SendJob); ok && job.Card == id {
			do(f, store.BeginSend{Job: job.Ref()})
			do(f, store.Sent{Job: job.Ref(), Card: id, Send: job.Send, Delivery: card.Accepted, Version: 1, Code: "own"})
		}
	}
	return id
}

func (f *fixture) press(id card.ID, user, key string) store.Press {
	return store.Press{Channel: ops, Task: id.String(), User: user, CreateTime: f.now.Unix(), Key: key}
}

func (f *fixture) order(id card.ID, verb card.Verb) store.Reply {
	return do(f, store.GiveOrder{Card: id, Order: card.Order{Verb: verb}})
}

func (f *fixture) detail(id card.ID) *store.Detail {
	return read(f, func(tx *store.Tx) *store.Detail { return tx.Detail(id) })
}

func (f *fixture) jobs(d card.Destination) []queue.Job {
	return read(f, func(tx *store.Tx) []queue.Job { return slices.Collect(tx.Queue.Jobs(d, 0)) })
}

// ready returns the jobs that are first in their lanes.
func (f *fixture) ready(d card.Destination) []queue.Job {
	return read(f, func(tx *store.Tx) (jobs []queue.Job) {
		for id := range tx.Queue.Ready(d) {
			jobs = append(jobs, tx.Queue.Job(queue.Ref{Destination: d, ID: id}))
		}
		return jobs
	})
}

func (f *fixture) summary() store.Summary { return read(f, (*store.Tx).Summary) }

func (f *fixture) hash() string { return read(f, (*store.Tx).Hash) }
