package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

var destinations = []card.Destination{ops, erp, "bot:oncall", "feed:audit", "alerts:prod"}

// churn commits random commands of every kind, as leaders and clients might,
// with repeats and results that come too late.
func churn(f *fixture, random *rand.Rand, commands int) {
	var ids []card.ID
	var seen []store.Job
	pick := func(n int) int { return random.IntN(n) }
	specs := []card.Spec{
		{}, {Hold: true, Backend: "erp", OrderKey: "k"}, {Seats: 2, Ref: "r"}, {Rule: card.RuleNotice, Client: "ci"},
		{Rule: card.RuleApprove, Need: 2, Requester: "c", Backend: "erp", ExpiresIn: time.Minute},
		{Rule: card.RulePoll, ExpiresIn: 5 * time.Minute, Escalate: []card.Escalation{{After: time.Minute}}},
		{Channel: "bot:oncall", Hold: true, Backend: "erp", ExpiresIn: time.Minute},
	}
	alert := card.Spec{Hold: true, Alert: &card.Alert{}, Action: &card.Action{Destination: "alerts:prod"}}
	for range commands {
		f.pass(time.Duration(pick(4000)) * time.Millisecond)
		if len(ids) == 0 || pick(12) == 0 {
			ids = append(ids, f.create(specs[pick(len(specs))]))
		}
		id, destination := ids[len(ids)-1-pick(min(len(ids), 5))], destinations[pick(len(destinations))]
		switch pick(20) {
		case 0, 1, 2, 3, 4:
			press := f.press(id, string(rune('a'+pick(4))), []string{"claim", "claim", "release", "done", "approve", "reject", "answer", "act"}[pick(8)])
			if press.Code = fmt.Sprint("code", pick(99)); pick(9) == 0 {
				press.Task, press.Adopt = fmt.Sprint("foreign", pick(3)), &store.Adopt{ID: f.newID(), Backend: "erp", Hears: everything}
			} else if d := f.detail(id); d != nil && d.Card.Spec.InChat() {
				press.Channel, press.Directory, press.Code = d.Card.Spec.Channel, ops, ""
			}
			do(f, press)
		case 5:
			verb := []card.Verb{card.Cancel, card.Close, card.Complete, card.Release, card.Retry, card.Resend}[pick(6)]
			do(f, store.Steer{Once: store.Once{Key: fmt.Sprint(pick(50)), Lasts: time.Minute}, Card: id, Order: card.Order{Verb: verb}})
		case 6:
			do(f, store.Tick{})
			do(f, store.Sweep{Retention: 2 * time.Minute})
		case 7:
			do(f, store.Control{Destination: destination, Action: []store.Action{"pause", "resume", "retry", "retry", "drop", "clear"}[pick(6)]})
		case 8:
			create, marks := f.request(alert), []uint64{uint64(pick(30))}
			track := store.Track{Series: "s", Live: marks, Create: &create}
			if pick(3) == 0 {
				track = store.Track{Series: "s", Gone: marks, Over: true}
			}
			if reply := do(f, track); reply.Created {
				ids = append(ids, create.ID)
			}
		case 9:
			do(f, store.CutFeed{Feed: "feed:audit", MaxEvents: 20})
			do(f, store.Drawn{Task: id.String(), Version: 1})
		case 10:
			if len(seen) > 0 {
				runJob(f, random, seen[pick(len(seen))])
			}
		default:
			if ready := slices.Concat(f.ready(ops), f.ready(destination)); len(ready) > 0 {
				seen = append(seen, ready[pick(len(ready))])
				runJob(f, random, seen[len(seen)-1])
			}
		}
	}
}

func runJob(f *fixture, random *rand.Rand, job store.Job) {
	begun := job.Kind == store.SendJob && random.IntN(5) > 0 && do(f, store.BeginSend{Job: job.Ref()}) != nil
	switch {
	case random.IntN(3) == 0:
		do(f, store.Defer{Job: job.Ref(), Runs: job.Runs, Why: store.Deferral(1 + random.IntN(4)), NotSent: begun && random.IntN(2) == 0, RetryFor: time.Minute})
	case len(job.Unidentified) > 0:
		do(f, store.Identify{Job: job.Ref(), Real: slices.Repeat([]string{"real"}, len(job.Unidentified))})
	case begun:
		delivery := []card.Delivery{card.Accepted, card.Accepted, card.Unconfirmed, card.NotSent}[random.IntN(4)]
		do(f, store.Sent{Job: job.Ref(), Card: job.Card, Send: job.Send, Delivery: delivery, Version: 1, Code: "own", Unreachable: []string{"b"}})
	case job.Kind == store.SendJob:
		if d := f.detail(job.Card); d != nil && d.Card.Spec.Alert != nil {
			do(f, store.Merge{Job: job.Ref(), Summary: f.newID(), Window: time.Second})
		}
	case job.Kind == store.RedrawJob:
		s := read(f, func(tx *store.Tx) card.Send { s, _ := tx.Send(job.Card, job.Send); return s })
		if len(s.Codes) > 0 {
			do(f, store.Redrawn{
				Card: job.Card, Send: job.Send, Code: s.Codes[0].Value, Accepted: random.IntN(4) > 0,
				Version: f.detail(job.Card).Card.FaceVersion(), Settled: random.IntN(2) == 0,
			})
		}
	case job.Kind == store.CallJob:
		do(f, store.Answered{Job: job.Ref(), Refusal: []string{"", "", "no"}[random.IntN(3)]})
	default:
		do(f, store.Finish{Job: job.Ref()})
	}
}

// audit holds the counters and indexes to the records.
func audit(f *fixture) {
	f.must(f.View(func(tx *store.Tx) error {
		ids, _ := tx.Cards(store.Filter{}, card.ID{}, 10_000)
		want := tx.Summary()
		want.Cards, want.Unfinished, want.Stale, want.WaitingJobs, want.DeadJobs = len(ids), 0, 0, 0, 0
		for _, id := range ids {
			d := tx.Detail(id)
			if !d.Card.State.Ended() {
				want.Unfinished++
			}
			if d.Delivery.Stale {
				want.Stale++
			}
			if listed, _ := tx.Cards(store.Filter{State: d.Card.State}, card.ID{}, 10_000); !slices.Contains(listed, id) {
				return fmt.Errorf("%s is not listed as %s", id, d.Card.State)
			}
			for n := 0; ; n++ {
				s, ok := tx.Send(id, n)
				if !ok {
					break
				}
				// A send in flight is looked at when its verdict comes.
				if s.Behind(d.Card) && s.Delivery != card.Queued && !d.Delivery.Stale && !d.Delivery.Redrawing {
					return fmt.Errorf("%s is behind, and neither stale nor being redrawn: %+v", id, s)
				}
			}
		}
		for _, destination := range destinations {
			var heads, ready []uint64
			lanes := map[string]bool{}
			for job := range tx.Jobs(destination, 0) {
				if want.WaitingJobs++; job.Lane == "" || !lanes[job.Lane] {
					heads, lanes[job.Lane] = append(heads, job.ID), true
				}
				if !job.Card.IsZero() && tx.Detail(job.Card) == nil {
					return fmt.Errorf("job %d has lost its card", job.ID)
				}
			}
			for id := range tx.Ready(destination) {
				ready = append(ready, id)
			}
			if slices.Sort(ready); !slices.Equal(ready, heads) {
				return fmt.Errorf("%s: jobs %v are ready, and %v lead their lanes", destination, ready, heads)
			}
			want.DeadJobs += len(slices.Collect(tx.DeadJobs(destination, 0)))
		}
		if got := tx.Summary(); got != want {
			return fmt.Errorf("the totals say %+v, and the records %+v", got, want)
		}
		return nil
	}))
}

// Each node cuts the log into batches in its own way.
func TestStore_ContentsDoNotDependOnBatching(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, leader, follower := rand.New(rand.NewPCG(seed, 0)), open(t), open(t)
			for range 5 {
				churn(leader, random, 80)
				audit(leader)
			}
			for rest := leader.entries; len(rest) > 0; {
				n := min(1+random.IntN(120), len(rest))
				_, err := follower.Apply(rest[:n])
				follower.must(err)
				rest = rest[n:]
			}
			if leader.hash() != follower.hash() {
				t.Errorf("after %d entries the leader holds %+v, and the follower %+v", len(leader.entries), leader.summary(), follower.summary())
			}
		})
	}
}

func TestStore_ReplayAfterARestartChangesNothing(t *testing.T) {
	f := open(t)
	do(f, f.press(f.post(card.Spec{Backend: "erp"}), "a", "claim"))
	want := f.hash()

	f.must(f.Close())
	var err error
	f.Store, err = store.Open(f.path)
	f.must(err)
	_, err = f.Apply(append(f.entries, store.Entry{Index: uint64(len(f.entries)) + 1, Term: 2}))
	f.must(err)
	if f.hash() != want || f.Position().Term != 2 {
		t.Errorf("holds %+v at %+v", f.summary(), f.Position())
	}
}

func TestStore_RefusesWhatItCannotApply(t *testing.T) {
	f := open(t)
	if err := store.Validate(store.Encode(store.Press{User: "\xff"})); err == nil {
		t.Error("invalid UTF-8 would reach the log")
	}
	_, err := store.Do(t.Context(), f, store.RaiseFormat{To: store.Format + 1})
	if err == nil || !strings.Contains(err.Error(), "install a newer dibs") || f.Position().Index != 0 {
		t.Errorf("a later format gave %v, at %+v", err, f.Position())
	}
}

func TestStore_RewindCancelsPausesAndStartsAnEpoch(t *testing.T) {
	f := open(t)
	unfinished, won := f.post(card.Spec{}), f.post(card.Spec{})
	do(f, f.press(won, "a", "claim"))
	before := f.summary()

	cancelled, err := f.Rewind(store.Rewind{Now: f.now, Destinations: []card.Destination{erp}})
	f.must(err)
	if cancelled != 1 || f.summary().Epoch <= before.Epoch {
		t.Errorf("cancelled %d, with %+v", cancelled, f.summary())
	}
	if got := do(f, f.press(unfinished, "b", "claim")); got.Verdict != card.VerdictTooLate || f.detail(won).Card.State != card.Completed {
		t.Errorf("a press on the card that was open: %s", got.Verdict)
	}
	for _, d := range []card.Destination{ops, erp, card.Adoption} {
		if !read(f, func(tx *store.Tx) bool { return tx.Queue(d).Paused }) {
			t.Errorf("%s is not paused", d)
		}
	}
}

func TestStore_RewindReusesNoJobOfTheLostHistory(t *testing.T) {
	lost, restored := open(t), open(t)
	lost.create(card.Spec{})
	_, err := restored.Rewind(store.Rewind{Now: restored.now})
	restored.must(err)
	restored.create(card.Spec{})
	if do(restored, store.Finish{Job: lost.jobs(ops)[0].Ref()}); len(restored.jobs(ops)) != 1 {
		t.Error("the end of a lost job ended a new one")
	}
}
