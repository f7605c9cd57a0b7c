package card_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/card/cardtest"
)

const opened card.Time = 1_700_000_000_000

// deal makes a card for a, b and c.
func deal(spec card.Spec) *cardtest.World {
	spec.Channel = card.App.Named("ops")
	w := cardtest.New(card.New(card.ID{1}, &spec, opened), opened)
	w.Departments, w.Held = map[int64][]string{2: {"a", "b", "c"}}, map[string]int{atLimit: 1}
	w.Decide(card.Created{To: users("a", "b", "c")})
	return w
}

// heard lists the events, all but the presses themselves.
func heard(w *cardtest.World) (types []card.EventType) {
	for _, event := range w.Events {
		if event.Type != card.EventPressed {
			types = append(types, event.Type)
		}
	}
	return types
}

type turn func(*testing.T, *cardtest.World)

func presses(user, key string, want card.Verdict, selections ...card.Selection) turn {
	return func(t *testing.T, c *cardtest.World) {
		if got := c.Press(user, key, selections...); got != want {
			t.Fatalf("%s pressing %s: %s, want %s", user, key, got, want)
		}
	}
}

func happens(in card.Input) turn {
	return func(t *testing.T, c *cardtest.World) {
		if refusal := c.Decide(in).Refusal; refusal != nil {
			t.Fatalf("%+v: %+v", in, refusal)
		}
	}
}

func ordered(verb card.Verb) turn { return happens(card.Order{Verb: verb}) }

func refused(verb card.Verb) turn {
	return func(t *testing.T, c *cardtest.World) {
		if c.Decide(card.Order{Verb: verb}).Refusal == nil {
			t.Fatalf("%s was not refused", verb)
		}
	}
}

func after(d time.Duration) turn {
	return func(_ *testing.T, c *cardtest.World) { c.Time = c.Time.Add(d) }
}

func chose(options ...string) card.Selection { return card.Selection{Question: "q", Options: options} }

func TestDecide_Rules(t *testing.T) {
	claim, hold := card.Spec{Rule: card.RuleClaim}, card.Spec{Rule: card.RuleClaim, Hold: true}
	slow := card.Spec{Rule: card.RuleClaim, Backend: "erp", Hears: []card.EventType{card.EventClaimed}}
	vote := card.Spec{Rule: card.RulePoll, ExpiresIn: time.Hour, Questions: []card.Question{
		{Key: "q", Widget: card.Radio, Options: []card.Option{{ID: "x"}, {ID: "y"}}},
	}}
	timed := card.Spec{Rule: card.RuleClaim, Hold: true, ExpiresIn: time.Hour, Escalate: []card.Escalation{{After: time.Minute}}}
	type events = []card.EventType
	for _, tc := range []struct {
		name    string
		spec    card.Spec
		turns   []turn
		state   card.State
		winners []string
		heard   events
		tally   [][]int
	}{
		{name: "the first claim wins, and wins again in any spelling", spec: claim, turns: []turn{
			presses("b", "claim", card.VerdictWon), presses("a", "claim", card.VerdictTooLate), presses("B", "claim", card.VerdictWon),
			refused(card.Cancel), refused(card.Resend),
		}, state: card.Completed, winners: []string{"b"}, heard: events{"claimed"}},
		{name: "strangers and unknown keys decide nothing", spec: claim, turns: []turn{
			presses("z", "claim", card.VerdictNotAsked), presses("a", "approve", card.VerdictRefreshed), refused(card.Close),
		}, state: card.Open},
		{name: "seats go to different people", spec: card.Spec{Rule: card.RuleClaim, Seats: 2}, turns: []turn{
			presses("a", "claim", card.VerdictWon), presses("a", "claim", card.VerdictWon),
			presses("c", "claim", card.VerdictWon), presses("b", "claim", card.VerdictTooLate),
		}, state: card.Completed, winners: []string{"a", "c"}, heard: events{"claimed"}},
		{name: "a partly filled claim can be closed", spec: card.Spec{Rule: card.RuleClaim, Seats: 3}, turns: []turn{
			presses("a", "claim", card.VerdictWon), ordered(card.Close),
		}, state: card.Completed, winners: []string{"a"}, heard: events{"claimed"}},
		{name: "only the holder ends a hold, and only in its round", spec: hold, turns: []turn{
			presses("a", "claim", card.VerdictWon), presses("b", "done", card.VerdictNotHolder), presses("a", "release", card.VerdictReleased),
			presses("a", "claim_2", card.VerdictWon), presses("a", "release", card.VerdictRefreshed), presses("a", "done_2", card.VerdictDone),
		}, state: card.Completed, winners: []string{"a"}, heard: events{"claimed", "released", "claimed", "done"}},
		{name: "a release restarts the timers", spec: timed, turns: []turn{
			after(time.Minute), happens(card.Tick{}), happens(card.Tick{}), presses("a", "claim", card.VerdictWon),
			after(2 * time.Hour), happens(card.Tick{}), ordered(card.Release), after(59 * time.Minute), happens(card.Tick{}),
			after(time.Minute), happens(card.Tick{}),
		}, state: card.Expired, heard: events{"escalated", "claimed", "released", "escalated", "expired"}},
		{name: "a deadline binds before its timer fires", spec: timed, turns: []turn{
			after(time.Hour), presses("a", "claim", card.VerdictTooLate),
		}, state: card.Expired, heard: events{"expired"}},
		{name: "a backend holds the card until it answers", spec: slow, turns: []turn{
			presses("a", "claim", card.VerdictWon), refused(card.Retry), happens(card.Fail{Reason: "no stock"}),
			presses("b", "claim", card.VerdictTooLate), ordered(card.Retry), ordered(card.Complete), refused(card.Complete),
		}, state: card.Completed, winners: []string{"a"}, heard: events{"claimed", "failed", "retried", "processed"}},
		{name: "an undeliverable card cannot be retried", spec: slow, turns: []turn{
			happens(card.Undelivered{}), refused(card.Retry), refused(card.Complete),
		}, state: card.Failed, heard: events{"failed"}},
		{name: "approvals come from different people, never the requester", spec: card.Spec{Rule: card.RuleApprove, Need: 2, Requester: "A"}, turns: []turn{
			presses("a", "approve", card.VerdictOwnRequest), presses("b", "approve", card.VerdictApproved), presses("b", "approve", card.VerdictApproved),
			presses("b", "reject", card.VerdictAlreadyAnswered), presses("c", "approve", card.VerdictApproved),
		}, state: card.Completed, winners: []string{"b", "c"}, heard: events{"approved"}},
		{name: "one rejection decides", spec: card.Spec{Rule: card.RuleApprove, Need: 2}, turns: []turn{
			presses("a", "approve", card.VerdictApproved), presses("b", "reject", card.VerdictRejected), presses("c", "approve", card.VerdictTooLate),
		}, state: card.Completed, winners: []string{"b"}, heard: events{"rejected"}},
		{name: "a vote closes once everybody has answered", spec: vote, turns: []turn{
			presses("a", "answer", card.VerdictIncomplete), presses("a", "answer", card.VerdictIncomplete, chose("x", "y")),
			presses("a", "answer", card.VerdictAnswered, chose("y")), presses("a", "answer", card.VerdictAlreadyAnswered, chose("x")),
			presses("b", "answer", card.VerdictAnswered, chose("y")), presses("c", "answer", card.VerdictAnswered, chose("x")),
		}, state: card.Completed, heard: events{"closed"}, tally: [][]int{{1, 2}}},
		{name: "a vote whose time is up closes, and does not expire", spec: vote, turns: []turn{
			presses("a", "answer", card.VerdictAnswered, chose("x")), after(time.Hour), presses("b", "answer", card.VerdictTooLate, chose("x")),
		}, state: card.Completed, heard: events{"closed"}, tally: [][]int{{1, 0}}},
		{name: "the side button acts once, claims nothing and stops escalation", spec: card.Spec{
			Rule: card.RuleClaim, Action: &card.Action{}, Escalate: timed.Escalate,
		}, turns: []turn{
			presses("a", "act", card.VerdictActed), presses("b", "act", card.VerdictRefreshed), after(time.Hour), happens(card.Tick{}),
		}, state: card.Open, heard: events{"acted"}},
		{name: "old data cancels a card that looks expired", spec: timed, turns: []turn{
			after(2 * time.Hour), happens(card.Rewound{}),
		}, state: card.Cancelled, heard: events{"cancelled"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := deal(tc.spec)
			for _, turn := range tc.turns {
				turn(t, c)
			}
			if c.Card.State != tc.state || !slices.Equal(c.Card.Winners, tc.winners) || !slices.Equal(heard(c), tc.heard) || !cmp.Equal(c.Card.Tally, tc.tally) {
				t.Errorf("%s, winners %v, events %v, tally %v; want %s, %v, %v, %v", c.Card.State, c.Card.Winners, heard(c), c.Card.Tally, tc.state, tc.winners, tc.heard, tc.tally)
			}
		})
	}
}

func TestSteps_SkipARepeatOnlyAtAStepThatNamesThem(t *testing.T) {
	w := deal(card.Spec{Rule: card.RuleApprove, Requester: "d", SkipRepeats: true, Steps: []card.Step{
		{To: users("a")}, {To: users("A")}, {To: users("a", "b"), Need: 2}, {To: users("d"), Fallback: users("a")},
	}})
	for _, next := range []struct {
		user       string
		step, left int
	}{{"a", 3, 1}, {"b", 4, 1}} {
		w.Press(next.user, "approve")
		if last := w.Messages[len(w.Messages)-1]; w.Card.Step() != next.step || len(last.To.Users) != next.left {
			t.Fatalf("after %s, step %d asked %v", next.user, w.Card.Step(), last.To.Users)
		}
	}
	if w.Press("a", "approve"); w.Card.Outcome != card.Approved || !slices.Equal(w.Card.Winners, []string{"a", "b"}) {
		t.Errorf("%+v", w.Card.Status)
	}
}

func TestSteps_OneWhosePeopleHaveLeftIsStuckUntilSomebodyIsAdded(t *testing.T) {
	w := deal(card.Spec{Rule: card.RuleApprove, Steps: []card.Step{{To: users("d")}, {To: card.Audience{Departments: []int64{2}}, NeedAll: true}}})
	w.Gone = []string{"a", "b", "c"}
	w.Press("d", "approve")
	if w.Decide(card.Review{}); w.Card.State != card.Open || !w.Card.Stuck || w.Card.Need() != 1 {
		t.Fatalf("%+v", w.Card.Status)
	}
	w.Decide(card.Order{Verb: card.Resend, To: users("e")})
	if w.Decide(card.Review{}); w.Card.Stuck || w.Press("e", "approve") != card.VerdictApproved || w.Card.Outcome != card.Approved {
		t.Errorf("%+v", w.Card.Status)
	}
}

func TestSteps_OneThatNeedsAllTakesNoStandInUnlessItIsStuck(t *testing.T) {
	spec := card.Spec{Rule: card.RuleApprove, Steps: []card.Step{{To: users("a", "b"), NeedAll: true}}}
	w := deal(spec)
	send := func(user string) *card.Refusal {
		return w.Decide(card.Order{Verb: card.Resend, To: users(user)}).Refusal
	}
	if send("B") != nil || send("c") == nil {
		t.Error("it must remind one of its people, and refuse another")
	}
	w.Gone = []string{"b"}
	if w.Decide(card.Review{}); send("c") != nil {
		t.Error("a stuck step took nobody")
	}
	w.Card = card.New(card.ID{2}, w.Card.Spec, opened)
	if refusal := w.Decide(card.Created{}).Refusal; refusal == nil || refusal.Code != card.TooFewPeople {
		t.Errorf("a new card that needs somebody who has left got %+v", refusal)
	}
}

func TestAssign_GivesALostCosignersPlaceToAnApproverWhoCanBeSpared(t *testing.T) {
	w := deal(card.Spec{Rule: card.RuleApprove})
	happens(card.Order{Verb: card.Cosign, User: "d"})(t, w)
	w.Gone = []string{"d"}
	happens(card.Order{Verb: card.Assign, From: "d", User: "b"})(t, w)
	w.Press("a", "approve")
	if w.Press("b", "approve"); w.Card.Outcome != card.Approved {
		t.Errorf("%+v", w.Card.Status)
	}
}

func TestSend_OfAnAlertThatEndedIsMadeOnlyIfItResolved(t *testing.T) {
	spec := &card.Spec{Alert: &card.Alert{}}
	for _, tc := range []struct {
		card.Status
		pointless bool
	}{
		{card.Status{State: card.Completed, Resolution: card.Resolved}, false},
		{card.Status{State: card.Completed, Resolution: card.Superseded}, true},
		{card.Status{State: card.Cancelled}, true},
	} {
		if got := (card.Send{}).Pointless(card.Card{Spec: spec, Status: tc.Status}, 2); got != tc.pointless {
			t.Errorf("%s, %s: pointless is %v", tc.State, tc.Resolution, got)
		}
	}
}
