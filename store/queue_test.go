package store_test

import (
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

func cardsOf(jobs []queue.Job) (ids []card.ID) {
	for _, job := range jobs {
		ids = append(ids, job.Head().Card)
	}
	return ids
}

func TestQueue_ALaneGoesOnOnlyAfterSuccessOrDeath(t *testing.T) {
	f := open(t)
	question, answer, other := f.create(card.Spec{OrderKey: "k"}), f.create(card.Spec{OrderKey: "k"}), f.create(card.Spec{})
	expect := func(want ...card.ID) {
		t.Helper()
		if got := cardsOf(f.ready(ops)); !slices.Equal(got, want) {
			t.Fatalf("ready %v, want %v", got, want)
		}
	}
	expect(question, other)
	failure := store.Defer{Job: f.ready(ops)[0].Head().Ref(), Setback: queue.Setback{Why: queue.Failed, Delay: time.Minute}}
	do(f, failure)
	do(f, failure)
	expect(other, question)
	if job := f.jobs(ops)[0]; job.Head().Attempts != 1 {
		t.Errorf("one failure, recorded twice, spent %d attempts", job.Head().Attempts)
	}

	failure.Runs, failure.Why = 1, queue.Exhausted
	do(f, failure)
	expect(answer, other)
	do(f, store.Control{Destination: ops, Action: store.RetryDead})
	expect(answer, other)
	if d := f.detail(question); d.Delivery.State != card.Queued || len(f.jobs(ops)) != 3 {
		t.Errorf("the retried send is %s", d.Delivery.State)
	}
}

func TestQueue_DroppingTheOnlySendFailsItsCard(t *testing.T) {
	f := open(t)
	id := f.create(card.Spec{})
	do(f, store.Defer{Job: f.ready(ops)[0].Head().Ref(), Setback: queue.Setback{Why: queue.Exhausted, Error: "boom"}})
	if d := f.detail(id); d.Card.State != card.Open || d.Delivery.State != card.NotSent {
		t.Fatalf("with a dead send the card is %s and %s", d.Card.State, d.Delivery.State)
	}
	do(f, store.Control{Destination: ops, Action: store.DropDead})
	if c := f.detail(id).Card; c.State != card.Failed || !c.Undeliverable || c.Reason != "boom" {
		t.Errorf("after the drop: %+v", c.Status)
	}
}

func TestQueue_ARetriedCallKeepsItsIDUnlessItWasRefused(t *testing.T) {
	f := open(t)
	id := f.post(card.Spec{Backend: "erp"})
	do(f, f.press(id, "a", "claim"))
	retry := func() *store.CallJob {
		t.Helper()
		if refusal := f.order(id, card.Retry).Refusal; refusal != nil {
			t.Fatal(refusal.Message)
		}
		do(f, store.Finish{Job: f.ready(erp)[0].Head().Ref()}) // the news of the failure
		return f.ready(erp)[0].(*store.CallJob)
	}
	first := f.ready(erp)[0].(*store.CallJob)
	do(f, store.Defer{Job: first.Ref(), Setback: queue.Setback{Why: queue.Exhausted}})
	second := retry()
	do(f, store.Answered{Job: second.Ref(), Refusal: "no stock"})
	third := retry()
	if a, b, c := first.Then.Event, second.Then.Event, third.Then.Event; a.ID() != b.ID() || b.ID() == c.ID() || c.Type != card.EventClaimed || c.Actor != "a" {
		t.Errorf("calls %+v, %+v and %+v", a, b, c)
	}

	do(f, store.Answered{Job: first.Ref(), Refusal: "too late"})
	do(f, store.Answered{Job: third.Ref(), Result: &card.Result{Text: "PO-1"}})
	if c := f.detail(id).Card; c.State != card.Completed || c.Result.Text != "PO-1" {
		t.Errorf("the card is %+v", c.Status)
	}
}

func TestQueue_RetryingAllSkipsADecisionThatWasCalledOff(t *testing.T) {
	for _, singledOut := range []bool{false, true} {
		f := open(t)
		id := f.post(card.Spec{Backend: "erp"})
		do(f, f.press(id, "a", "claim"))
		decision := f.ready(erp)[0].Head()
		do(f, store.Defer{Job: decision.Ref(), Setback: queue.Setback{Why: queue.Exhausted}})
		f.order(id, card.Cancel)
		retry := store.Control{Destination: erp, Action: store.RetryDead}
		if singledOut {
			retry.Job = decision.ID
		}
		do(f, retry)
		again := slices.ContainsFunc(f.jobs(erp), func(j queue.Job) bool { return j.(*store.CallJob).Then.Event.Type == card.EventClaimed })
		if again != singledOut || f.summary().DeadJobs != 0 {
			t.Errorf("singled out: %v, called again: %v, leaving %+v", singledOut, again, f.summary())
		}
	}
}
