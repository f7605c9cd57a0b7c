package store_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/queue"
)

// story is one card's life, told for the sake of its explanations.
type story struct {
	*fixture
	id card.ID
}

func (s story) explain(user string) card.Explanation {
	return read(s.fixture, func(tx *store.Tx) card.Explanation { return tx.Explain(s.id, user, card.At(s.now)) })
}

func (s story) want(user string, why card.Why, other ...string) card.Explanation {
	s.t.Helper()
	x := s.explain(user)
	if x.Why != why || x.Other != strings.Join(other, "") {
		s.t.Errorf("%s: %s by %q, want %s by %q", user, x.Why, x.Other, why, other)
	}
	return x
}

func (s story) presses(user, key string) {
	s.pass(time.Second)
	do(s.fixture, s.press(s.id, user, key))
}

func (s story) give(o card.Order) {
	s.t.Helper()
	s.pass(time.Second)
	o.By = card.By{Client: "admin", Actor: "boss"}
	if reply := do(s.fixture, store.GiveOrder{Card: s.id, Order: o}); reply.Refusal != nil {
		s.t.Fatalf("%s: %+v", o.Verb, reply.Refusal.Cause)
	}
}

// sends returns the jobs of the card's messages that wait.
func (s story) sends() (jobs []*store.SendJob) {
	for _, job := range s.jobs(ops) {
		if job, ok := job.(*store.SendJob); ok && job.Card == s.id && job.Note == nil {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (s story) accept(job *store.SendJob, unreachable ...string) {
	do(s.fixture, store.Sent{Job: job.Ref(), Card: s.id, Send: job.Send, Delivery: card.Accepted, Version: 1, Unreachable: unreachable})
}

func (s story) kill(job queue.Job) {
	do(s.fixture, store.Defer{Job: job.Head().Ref(), Setback: queue.Setback{Why: queue.Exhausted, Error: "answered 500"}})
}

func atNewestFormat(t *testing.T) *fixture {
	t.Parallel()
	f := open(t)
	do(f, store.RaiseFormat{To: store.Format})
	return f
}

func TestExplain_FollowsAHeldClaim(t *testing.T) {
	f := atNewestFormat(t)
	s := story{f, f.post(card.Spec{Hold: true, HoldFor: time.Hour, Pool: "desk", MaxHeld: 1}, "a", "b", "c", "d", "e")}
	busy := story{f, f.post(card.Spec{Hold: true, Pool: "desk", MaxHeld: 1}, "e")}
	busy.presses("e", "claim")
	s.want("a", card.WhyNoPress)
	s.want("z", card.WhyNotAsked)
	s.presses("e", "claim")
	s.want("e", card.WhyAtLimit)

	s.presses("a", "claim")
	s.presses("b", "claim")
	s.presses("c", "done")
	s.want("A", card.WhyHolds)
	s.want("b", card.WhyTooLate, "a")
	s.want("c", card.WhyNotHolder, "a")

	s.presses("a", "release")
	s.presses("a", "done") // on an old copy
	if x := s.want("a", card.WhyReleased); x.LastPress.Verdict != card.VerdictRefreshed || x.At >= x.LastPress.At {
		t.Errorf("%+v", x)
	}
	s.presses("b", "claim_2")
	s.give(card.Order{Verb: card.Assign, User: "c"})
	s.presses("b", "done_2")
	s.want("b", card.WhyHandedOver, "c")
	s.want("c", card.WhyHolds)
	s.give(card.Order{Verb: card.Release})
	s.want("c", card.WhyTakenBack, "boss")

	s.presses("d", "claim_3")
	s.pass(2 * time.Hour)
	do(f, store.Tick{})
	s.want("d", card.WhyHoldLapsed)
	s.presses("d", "claim_4")
	s.presses("d", "done_4")
	s.want("d", card.WhyCounted)
}

func TestExplain_FollowsAWinIntoTheBackend(t *testing.T) {
	f := atNewestFormat(t)
	s := story{f, f.post(card.Spec{Backend: "erp"})}
	s.presses("a", "claim")
	s.want("a", card.WhyAwaitsBackend)
	s.kill(f.jobs(erp)[0])
	if x := s.want("a", card.WhyBackendFailed); x.Reason != "answered 500" {
		t.Errorf("the reason is %q", x.Reason)
	}
	s.give(card.Order{Verb: card.Cancel})
	s.want("a", card.WhyCancelledSince, "boss")
}

func TestExplain_FollowsSteps(t *testing.T) {
	f := atNewestFormat(t)
	users := func(users ...string) card.Audience { return card.Audience{Users: users} }
	s := story{f, f.post(card.Spec{Rule: card.RuleApprove, Requester: "r", Steps: []card.Step{{To: users("a", "b")}, {To: users("c", "a")}}})}
	s.want("r", card.WhyRequester)
	s.want("c", card.WhyNotYetAsked)
	s.presses("a", "approve")
	s.want("b", card.WhyExcused)
	s.want("a", card.WhyUnsent) // Their first approval is not the one that is wanted now.
	s.accept(s.sends()[0])
	s.want("a", card.WhyNoPress)

	s = story{f, f.post(card.Spec{Rule: card.RuleApprove, Need: 2, Requester: "c"})}
	s.presses("c", "approve")
	s.presses("a", "approve")
	s.want("c", card.WhyOwnRequest)
	s.want("a", card.WhyAwaitsOthers)
	s.presses("b", "reject")
	s.want("a", card.WhyRejectedByOther, "b")
	s.want("b", card.WhyCounted)
}

func TestExplain_FollowsEachPersonsOwnMessage(t *testing.T) {
	f := atNewestFormat(t)
	s := story{f, f.create(card.Spec{}, "a", "b", "c", "left")}
	do(f, store.DivideSend{Job: s.sends()[0].Ref(), Users: []string{"b"}})
	s.accept(s.sends()[0], "left")
	s.want("a", card.WhyNoPress)
	s.want("left", card.WhyUnreachable)
	if x := s.want("b", card.WhyUnsent); x.Job != s.sends()[0].ID {
		t.Errorf("b waits for job %d, want %d", x.Job, s.sends()[0].ID)
	}
	s.kill(s.sends()[0])
	s.want("b", card.WhySendFailed)
	s.want("a", card.WhyNoPress)

	s.give(card.Order{Verb: card.Resend, To: card.Audience{Users: []string{"a", "d"}}})
	s.want("a", card.WhyNoPress) // Only a reminder waits.
	s.want("d", card.WhyUnsent)

	s = story{f, f.create(card.Spec{})}
	s.give(card.Order{Verb: card.Cancel})
	s.want("a", card.WhyEndedUnsent)

	s = story{f, f.create(card.Spec{Alert: &card.Alert{}})}
	summary := f.newID()
	do(f, store.Merge{Job: s.sends()[0].Ref(), Summary: summary, Window: time.Minute, Only: []string{"a"}})
	s.accept(s.sends()[0])
	s.want("b", card.WhyNoPress)
	if x := s.want("a", card.WhyMerged); x.Summary != summary {
		t.Errorf("the summary is %s", x.Summary)
	}
}

func TestExplain_FindsASendThatWasQueuedAtFormat1(t *testing.T) {
	t.Parallel()
	f := open(t)
	s := story{f, f.create(card.Spec{})}
	if x := s.want("a", card.WhyUnsent); x.Job != s.sends()[0].ID {
		t.Errorf("a waits for job %d", x.Job)
	}
}

func TestExplain_AlwaysHasACauseThatFitsTheCard(t *testing.T) {
	f := atNewestFormat(t)
	traffic := newTraffic(f, rand.New(rand.NewPCG(7, 0)))
	field, _ := reflect.TypeFor[view.Explanation]().FieldByName("Cause")
	listed := strings.Split(field.Tag.Get("enum"), ",")
	counts := []card.Why{
		card.WhyCounted, card.WhyAwaitsOthers, card.WhyAwaitsBackend, card.WhyHolds, card.WhyBackendFailed, card.WhyCancelledSince, card.WhyExpiredSince,
	}
	for range 12 {
		traffic.play(50)
		for _, id := range f.list(store.Filter{}, 100) {
			c := f.detail(id).Card
			for _, user := range []string{"a", "B", "c", "d", "real-a", "stranger"} {
				x := story{f, id}.explain(user)
				if !slices.Contains(listed, string(x.Why)) || view.ExplanationOf(user, x).Message == "" {
					t.Fatalf("%s on %+v: %q is not a cause that the API describes", user, c.Status, x.Why)
				}
				if c.Spec.Rule == card.RuleClaim && c.HasWinner(user) != slices.Contains(counts, x.Why) {
					t.Fatalf("%s on %+v: %s", user, c.Status, x.Why)
				}
			}
		}
	}
	for _, cause := range listed {
		if view.ExplanationOf("a", card.Explanation{Why: card.Why(cause)}).Message == "" {
			t.Errorf("%s has no words", cause)
		}
	}
}

func TestOvertaken_MarksACallWhoseCardHasMovedOn(t *testing.T) {
	f := atNewestFormat(t)
	for verb, want := range map[card.Verb]struct {
		by      card.Overtaking
		dropped bool
	}{
		"": {}, card.Cancel: {card.SinceCancelled, true}, card.Release: {card.SinceReleased, true}, card.Complete: {card.SinceCompleted, false},
	} {
		s := story{f, f.post(card.Spec{Backend: "erp", Hold: true})}
		s.presses("a", "claim")
		calls := f.jobs(erp)
		call := calls[len(calls)-1].(*store.CallJob)
		if s.kill(call); verb != "" {
			s.give(card.Order{Verb: verb})
		}
		f.must(f.View(func(tx *store.Tx) error {
			if by, dropped := tx.Overtaken(call); by != want.by || dropped != want.dropped {
				t.Errorf("after %q: %q and %t, want %v", verb, by, dropped, want)
			}
			return nil
		}))
	}
}
