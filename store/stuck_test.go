package store_test

import (
	"fmt"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

func atFormat2(t *testing.T) *fixture {
	t.Parallel()
	f := open(t)
	do(f, store.RaiseFormat{To: 2})
	return f
}

// update changes the directory of ops, and has the open cards reviewed.
func (f *fixture) update(u store.UpdateDirectory) (ticks int) {
	u.App, u.Revision = ops, read(f, func(tx *store.Tx) uint64 { return tx.Directory(ops).State().Revision })
	for do(f, u); read(f, (*store.Tx).NextTick) == 1; ticks++ {
		do(f, store.Tick{})
	}
	return ticks
}

// department is a whole reading with one department, number 2, of the people u0, u1 and so on.
func department(size int) store.UpdateDirectory {
	const id = 2
	u := store.UpdateDirectory{Last: true, Departments: []store.Department{{ID: id}}}
	for i := range size {
		u.Members = append(u.Members, store.Member{ID: fmt.Sprint("u", i), Active: true, Departments: []int64{id}})
	}
	return u
}

func (f *fixture) createFor(spec card.Spec, to card.Audience) card.ID {
	create := f.request(spec)
	create.To = to
	return do(f, create).Card.Card.ID
}

func (f *fixture) wantStuck(id card.ID, want bool, when string) {
	f.t.Helper()
	if d := f.detail(id); d.Card.Stuck != want {
		f.t.Fatalf("%s: %+v", when, d)
	}
}

func TestStuck_FollowsTheDirectorysComingAndGoing(t *testing.T) {
	f := atFormat2(t)
	id := f.post(card.Spec{}, "a")
	f.update(store.UpdateDirectory{Members: []store.Member{{ID: "a"}}})
	f.wantStuck(id, false, "during the first reading")
	f.update(store.UpdateDirectory{Last: true})
	f.wantStuck(id, true, "after it")
	f.update(store.UpdateDirectory{Off: true})
	f.wantStuck(id, false, "without a directory")
}

func TestStuck_OnceTheLastEscalationHasFoundNobody(t *testing.T) {
	f := atFormat2(t)
	f.update(department(0))
	id := f.post(card.Spec{Rule: card.RuleApprove, Steps: []card.Step{
		{To: card.Audience{Users: []string{"a"}}, Escalate: []card.Escalation{{After: time.Hour, To: card.Audience{Departments: []int64{2}}}}},
	}})
	f.update(store.UpdateDirectory{Members: []store.Member{{ID: "a"}}})
	f.wantStuck(id, false, "before the escalation")
	f.pass(time.Hour)
	do(f, store.Tick{})
	f.wantStuck(id, true, "after it")
}

func TestStuck_NeverForACardWhoseFirstGroupIsUnknown(t *testing.T) {
	f := open(t)
	id := f.createFor(card.Spec{}, card.Audience{Departments: []int64{3}})
	do(f, store.RaiseFormat{To: 2})
	f.update(department(0))
	do(f, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Resend, To: card.Audience{Departments: []int64{2}}}})
	f.wantStuck(id, false, "sent to one group at each format")
}

func TestStuck_WhenALaterStepsMessageIsGivenUp(t *testing.T) {
	f := atFormat2(t)
	id := f.post(card.Spec{Rule: card.RuleApprove, Steps: []card.Step{{To: card.Audience{Users: []string{"a"}}}, {To: card.Audience{Users: []string{"b"}}}}})
	f.order(id, card.Resend)
	do(f, f.press(id, "a", "approve"))
	if d := f.detail(id).Delivery; d.Error != "" {
		t.Errorf("a reminder that step 1 no longer needs left %+v", d)
	}
	do(f, store.Control{Destination: ops, Action: store.Clear})
	f.wantStuck(id, true, "with the queue cleared")
	do(f, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Resend, To: card.Audience{Users: []string{"b"}}}})
	job := f.jobs(ops)[0].(*store.SendJob)
	do(f, store.Sent{Job: job.Ref(), Card: id, Send: job.Send, Delivery: card.Accepted})
	f.wantStuck(id, false, "once it has arrived")
}

func TestStuck_EndsWhenTheOneWhoWasMissingAnswers(t *testing.T) {
	f := atFormat2(t)
	id := f.post(card.Spec{Rule: card.RulePoll})
	f.update(store.UpdateDirectory{Members: []store.Member{{ID: "b"}}, Last: true})
	do(f, f.press(id, "a", "answer"))
	f.wantStuck(id, true, "after another's answer")
	do(f, f.press(id, "b", "answer"))
	f.wantStuck(id, false, "after theirs")
}

func TestTick_ReviewsLargeCardsInSeveralCommands(t *testing.T) {
	f := atFormat2(t)
	f.update(department(3000))
	var ids []card.ID
	for range 4 {
		ids = append(ids, f.createFor(card.Spec{Rule: card.RulePoll, NeedAll: true}, card.Audience{Departments: []int64{2}}))
	}
	if ticks := f.update(store.UpdateDirectory{Members: []store.Member{{ID: "u999"}}}); ticks != 2 {
		t.Errorf("%d ticks", ticks)
	}
	for _, id := range ids {
		f.wantStuck(id, true, "after the review")
	}
}
