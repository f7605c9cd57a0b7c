package store_test

import (
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

func TestPress_ARepeatHasNoEffect(t *testing.T) {
	f := open(t)
	id := f.post(card.Spec{Hold: true, Backend: "erp"})
	press := f.press(id, "a", "claim")
	for i, code := range []string{"first", "second", "third"} {
		press.Code = code
		if got := do(f, press); got.Verdict != card.VerdictWon || got.Repeat != (i > 0) {
			t.Fatalf("delivery %d: %+v", i, got)
		}
	}
	if calls := f.jobs(erp); len(calls) != 1 {
		t.Fatalf("%d backend calls, want 1", len(calls))
	}

	f.order(id, card.Complete)
	f.order(id, card.Release)
	if got := do(f, press); got.Verdict != card.VerdictRefreshed || got.Card.State != card.Open {
		t.Errorf("a repeat after the release: %s, with the card %s", got.Verdict, got.Card.State)
	}
}

func TestPress_FindsOnlyItsOwnChannelsCards(t *testing.T) {
	f := open(t)
	id := f.post(card.Spec{})
	otherApp, otherSend := f.press(id, "a", "claim"), f.press(id, "a", "claim")
	otherApp.Channel, otherSend.Task = "app:hr", id.TaskID(1)
	for _, press := range []store.Press{otherApp, otherSend, f.press(f.newID(), "a", "claim")} {
		if got := do(f, press); got.Verdict != card.VerdictGone {
			t.Errorf("%+v: %s", press, got.Verdict)
		}
	}
}

func TestCreate_HonoursAKeyUntilItExpires(t *testing.T) {
	f := open(t)
	keyed := func(fingerprint string) store.Reply {
		create := f.request(card.Spec{})
		create.Once = store.Once{Key: "k", Fingerprint: []byte(fingerprint), Lasts: time.Hour}
		return do(f, create)
	}
	first := keyed("x").Card.Card.ID
	if again := keyed("x").Card.Card.ID; again != first {
		t.Errorf("the repeat made %s", again)
	}
	if refusal := keyed("y").Refusal; refusal == nil || refusal.Kind != store.KeyReused {
		t.Errorf("another request under the key: %+v", refusal)
	}
	f.pass(time.Hour)
	if keyed("y").Refusal != nil || f.summary().Cards != 2 {
		t.Error("the key outlived its time")
	}
}

func TestCreate_ABacklogRefusesCardsButNotPresses(t *testing.T) {
	f := open(t)
	id := f.post(card.Spec{})
	f.create(card.Spec{})
	create := f.request(card.Spec{})
	create.MaxBacklog, create.Once = 1, store.Once{Key: "k", Lasts: time.Hour}
	if refusal := do(f, create).Refusal; refusal == nil || refusal.Kind != store.Busy {
		t.Fatalf("refusal %+v", refusal)
	}
	if got := do(f, f.press(id, "a", "claim")); got.Verdict != card.VerdictWon {
		t.Errorf("a press: %s", got.Verdict)
	}
	do(f, store.Control{Destination: ops, Action: store.Clear})
	if refusal := do(f, create).Refusal; refusal != nil {
		t.Errorf("the refusal was remembered: %+v", refusal)
	}
}

func TestSweep_PurgesOnlyWhatIsOverAndKeepsTombstones(t *testing.T) {
	f := open(t)
	ended, unfinished, busy := f.post(card.Spec{Ref: "r"}), f.post(card.Spec{}), f.post(card.Spec{Backend: "erp"})
	do(f, f.press(ended, "a", "claim"))
	f.order(busy, card.Cancel)
	foreign := store.Press{Channel: ops, Task: "theirs", User: "a", Key: "grab", Adopt: &store.Adopt{ID: f.newID()}}
	do(f, foreign)
	do(f, store.Control{Destination: ops, Action: store.Clear})

	f.pass(time.Hour - time.Second)
	if do(f, store.Sweep{Retention: time.Hour}); f.summary().Cards != 4 {
		t.Fatal("a card went before its time")
	}
	f.pass(time.Second)
	do(f, store.Sweep{Retention: time.Hour})
	if f.summary().Cards != 2 || f.detail(unfinished) == nil || f.detail(busy) == nil {
		t.Errorf("kept %+v", f.summary())
	}
	for _, event := range read(f, func(tx *store.Tx) []store.Event { return slices.Collect(tx.Events(0)) }) {
		if event.Card == ended {
			t.Errorf("kept the event %+v", event)
		}
	}
	foreign.User, foreign.Adopt.ID = "b", f.newID()
	if got := do(f, foreign); got.Verdict != card.VerdictGone {
		t.Errorf("a purged foreign card was adopted again: %s", got.Verdict)
	}
}

func TestReportSeries_MakesOneCardAnEpisode(t *testing.T) {
	f := open(t)
	fire := func(marks ...uint64) store.Reply {
		create := f.request(card.Spec{Hold: true, Alert: &card.Alert{}})
		return do(f, store.ReportSeries{Series: "s", Live: marks, Create: &create})
	}
	first := fire(1).Card.Card.ID
	if fire(1).Created || fire(1, 2).Created || fire(2).Created {
		t.Fatal("a report of the same episode made a card")
	}
	second := fire(3)
	if !second.Created || f.detail(first).Card.Resolution != card.Superseded {
		t.Fatalf("a later episode: %+v, with the first %+v", second, f.detail(first).Card.Status)
	}
	do(f, store.ReportSeries{Series: "s", Gone: []uint64{3}, Over: true})
	if fire(3).Created || fire(1).Created || f.detail(second.Card.Card.ID).Card.Resolution != card.Resolved {
		t.Errorf("late reports left %+v", f.summary())
	}
}

func TestReportSeries_EndsOnAnOccurrenceThatWasNeverSeenLive(t *testing.T) {
	f := open(t)
	create := f.request(card.Spec{Hold: true, Alert: &card.Alert{}})
	do(f, store.ReportSeries{Series: "s", Live: []uint64{2}, Newest: 200, Create: &create})
	if do(f, store.ReportSeries{Series: "s", Gone: []uint64{1}, Newest: 100, Over: true}); f.detail(create.ID).Card.State != card.Open {
		t.Fatal("the end of an older occurrence ended the card")
	}
	if do(f, store.ReportSeries{Series: "s", Gone: []uint64{3}, Newest: 300, Over: true}); f.detail(create.ID).Card.Resolution != card.Resolved {
		t.Error("the end of a later occurrence left the card open")
	}
}

func TestReportSeries_AsksAgainOnceAnActionHasLapsed(t *testing.T) {
	f := open(t)
	fire := func() store.Reply {
		create := f.request(card.Spec{Hold: true, Alert: &card.Alert{}, Action: &card.Action{Destination: "alerts:prod", Lasts: time.Hour}})
		return do(f, store.ReportSeries{Series: "s", Live: []uint64{1}, Create: &create})
	}
	first := fire().Card.Card.ID
	do(f, f.press(first, "a", "act"))
	if f.pass(time.Hour - time.Second); fire().Created {
		t.Fatal("a new card while the action lasts")
	}
	if f.pass(time.Second); !fire().Created || fire().Created || f.detail(first).Card.Resolution != card.Superseded {
		t.Errorf("after the action: %+v", f.summary())
	}
}

func TestGiveOrder_ARefusedSendLeavesNoEvent(t *testing.T) {
	f := open(t)
	create := f.request(card.Spec{})
	create.To = card.Audience{Departments: []int64{2}}
	do(f, create)
	before := f.summary().LastEvent
	if f.order(create.ID, card.Resend).Refusal == nil || f.summary().LastEvent != before {
		t.Errorf("reminding nobody left %+v", f.summary())
	}
}

func TestGiveOrder_AReminderCountsOnceHoweverManyMessagesItTakes(t *testing.T) {
	f := atFormat2(t)
	f.update(department(2001))
	id := f.createFor(card.Spec{Rule: card.RulePoll}, card.Audience{Departments: []int64{2}})
	var commands [][]byte
	for range card.MaxSends - 3 {
		commands = append(commands, store.Encode(store.GiveOrder{Card: id, Order: card.Order{Verb: card.Resend, To: card.Audience{Users: []string{"u1"}}}}))
	}
	_, err := f.Apply([]store.Entry{{Index: f.Position().Index + 1, Term: 1, Data: store.EncodeEntry(f.now, commands)}})
	f.must(err)
	for _, refused := range []bool{false, false, true} {
		if reply := f.order(id, card.Resend); (reply.Refusal != nil) != refused {
			t.Fatalf("after %d messages: %+v", f.detail(id).Delivery.Sends, reply.Refusal)
		}
	}
}

func TestGiveOrder_ARefusalOfItsPeopleLeavesTheKeyUnused(t *testing.T) {
	f := atFormat2(t)
	f.update(department(1))
	assign := store.GiveOrder{Once: store.Once{Key: "k", Lasts: time.Hour}, Card: f.post(card.Spec{}), Order: card.Order{Verb: card.Assign, User: "u1"}}
	if do(f, assign).Refusal == nil {
		t.Fatal("a stranger was given the card")
	}
	if f.update(department(2)); do(f, assign).Refusal != nil {
		t.Error("it is still refused once they have joined")
	}
}
