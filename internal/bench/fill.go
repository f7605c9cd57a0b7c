package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

const (
	// commandsPerCommit bounds the memory of a transaction.
	commandsPerCommit = 10_000
	// oldCardPresses is how many people pressed each old card.
	oldCardPresses = 2
	// historySpan is the age of the oldest, which is within the default retention.
	historySpan = 300 * 24 * time.Hour
)

// filler makes cards by applying the commands of a real cluster to a store file,
// in big batches. Given the same times, it writes the same contents.
type filler struct {
	ctx    context.Context
	store  *store.Store
	now    time.Time
	random *rand.ChaCha8
	batch  [][]byte
	saving errgroup.Group
	err    error // the first
}

func withStore(path string, use func(*store.Store) error) error {
	s, err := store.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

// fill adds to the store at path, and leaves its queue paused.
func fill(ctx context.Context, path string, format int, firm company, now time.Time, add func(*filler)) error {
	return withStore(path, func(s *store.Store) error {
		f := &filler{ctx: ctx, store: s, now: now, random: rand.NewChaCha8([32]byte{})}
		f.add(store.Encode(store.RaiseFormat{To: format}))
		if format >= 2 {
			f.add(store.Encode(firm.reading()))
			f.add(store.Encode(store.Tick{})) // The review that a first reading begins must not be left to the timed work.
		}
		for _, queue := range []card.Destination{appQueue, backendQueue} {
			f.add(store.Encode(store.Control{Destination: queue, Action: store.Pause}))
		}
		add(f)
		f.commit()
		return errors.Join(f.err, f.saving.Wait())
	})
}

func (f *filler) add(command []byte) {
	if f.batch = append(f.batch, command); len(f.batch) == commandsPerCommit {
		f.commit()
	}
}

// commit saves each batch while the next is applied. So records grow on pages that
// are already written, as they do in a node.
func (f *filler) commit() {
	if f.err == nil {
		entry := store.Entry{Index: f.store.Position().Index + 1, Term: 1, Data: store.EncodeEntry(f.now, f.batch)}
		_, err := f.store.Apply([]store.Entry{entry})
		f.err = errors.Join(err, f.saving.Wait(), f.ctx.Err())
		f.saving.Go(f.store.Save)
	}
	f.batch = f.batch[:0]
}

// view commits what has been added, and then reads.
func (f *filler) view(read func(*store.Tx) error) {
	if f.commit(); f.err == nil {
		f.err = f.store.View(read)
	}
}

// answer adds a command for each of a destination's waiting jobs of one type.
func answer[J queue.Job](f *filler, d card.Destination, command func(*store.Tx, J) []byte) {
	var commands [][]byte
	f.view(func(tx *store.Tx) error {
		for job := range tx.Queue.Jobs(d, 0) {
			if j, ok := job.(J); ok {
				commands = append(commands, command(tx, j))
			}
		}
		return nil
	})
	for _, c := range commands {
		f.add(c)
	}
}

// code is as long as the response codes of the presses.
func (f *filler) code() string {
	var code [39]byte
	_, _ = f.random.Read(code[:]) // it cannot fail
	return base64.URLEncoding.EncodeToString(code[:])
}

func toStaff() card.Audience { return card.Audience{Departments: []int64{staffDepartment}} }

// create makes cards that wait to be sent.
func (f *filler) create(spec card.Spec, to card.Audience, ids ...card.ID) {
	if err := spec.Prepare(to); err != nil && f.err == nil {
		f.err = err
	}
	for _, id := range ids {
		spec.Ref = fmt.Sprintf("T-%d", id.CreatedAt())
		f.add(store.Encode(store.Create{ID: id, Spec: spec, To: to}))
	}
}

// deliver ends the waiting sends as WeCom's acceptance would.
func (f *filler) deliver() {
	answer(f, appQueue, func(tx *store.Tx, job *store.SendJob) []byte {
		c, _ := tx.Card(job.Card)
		return store.Encode(store.Sent{Job: job.Ref(), Card: job.Card, Send: job.Send, Delivery: card.Accepted, Version: c.FaceVersion(), Code: f.code()})
	})
}

// send makes cards that WeCom has delivered.
func (f *filler) send(spec card.Spec, to card.Audience, ids ...card.ID) {
	f.create(spec, to, ids...)
	f.deliver()
}

func (f *filler) press(task, user string, move card.Move) {
	f.add(store.Encode(store.Press{Channel: appQueue, Task: task, User: user, CreateTime: f.now.Unix(), Key: string(move), Code: f.code()}))
}

// claim makes tickets that so many people have pressed. Each leaves a backend
// call and a redraw waiting.
func (f *filler) claim(to card.Audience, ids []card.ID, pressers int) {
	f.send(fixture.Ticket(), to, ids...)
	for _, id := range ids {
		first := int(f.random.Uint64() % staff)
		for i := range pressers {
			f.press(id.String(), person((first+i)%staff), card.MoveClaim)
		}
	}
}

// redraw ends the waiting redraws as WeCom's acceptance would.
func (f *filler) redraw() {
	answer(f, appQueue, func(tx *store.Tx, job *store.RedrawJob) []byte {
		c, _ := tx.Card(job.Card)
		send, _ := tx.Send(job.Card, job.Send)
		return store.Encode(store.Redrawn{
			Card: c.ID, Send: job.Send, Code: send.Codes[0].Value, Accepted: true, Version: send.Shows(c).FaceVersion(), Settled: true,
		})
	})
}

// history makes tickets that were sent, raced for, completed and redrawn, spread
// over the time before now.
func (f *filler) history(count int) {
	const cardsPerStep = 2000
	began, gap := f.now.Add(-historySpan), historySpan/time.Duration(count)
	to := card.Audience{Departments: []int64{staffDepartment, visitorDepartment}}
	for made := 0; made < count && f.err == nil; {
		ids := make([]card.ID, min(cardsPerStep, count-made))
		for i := range ids {
			made++
			f.now = began.Add(time.Duration(made) * gap)
			ids[i] = card.FirstID(card.At(f.now))
			_, _ = f.random.Read(ids[i][6:]) // the part after the time
		}
		f.claim(to, ids, oldCardPresses)
		answer(f, backendQueue, func(_ *store.Tx, job *store.CallJob) []byte {
			return store.Encode(store.Answered{Job: job.Ref(), Result: &card.Result{Text: "已派单，预计 30 分钟内到场"}})
		})
		f.now = f.now.Add(card.SettleTime) // so that one redraw is the last
		f.redraw()
	}
	f.expectFinished(count)
}

// expectFinished fails unless the store holds so many cards, and nothing left to do.
func (f *filler) expectFinished(count int) {
	f.view(func(tx *store.Tx) error {
		if s := tx.Summary(); s.Cards != count || s.Unfinished+s.Stale+s.WaitingJobs > 0 {
			return fmt.Errorf("expected %d finished cards, but the store holds %+v", count, s)
		}
		return nil
	})
}
