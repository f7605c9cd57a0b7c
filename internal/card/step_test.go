package card_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"dibs/internal/card"
)

const opened card.Time = 1_700_000_000_000

// table plays the store's part: it keeps a card and what it knows of people.
type table struct {
	card.Card
	now    card.Time
	people map[string]card.Person
	heard  []card.EventType // all but the presses themselves
}

// deal makes a card for a, b and c.
func deal(spec card.Spec) *table {
	spec.Channel = card.App.Named("ops")
	t := &table{Card: card.New(card.ID{1}, &spec, opened), now: opened, people: map[string]card.Person{}}
	for _, user := range []string{"a", "b", "c"} {
		t.people[user] = card.Person{User: user, Named: true}
		t.Named++
	}
	return t
}

func (t *table) step(in card.Input) (effects card.Effects) {
	t.Card, effects = card.Step(t.Card, in, t.now)
	for _, event := range effects.Events {
		if event.Type != card.EventPressed {
			t.heard = append(t.heard, event.Type)
		}
	}
	return effects
}

func (t *table) press(user, key string, selections ...card.Selection) card.Verdict {
	person, known := t.people[card.UserKey(user)]
	if !known {
		person.User = user
	}
	effects := t.step(card.Press{Person: person, RealUser: user, Key: key, Selections: selections})
	if effects.Answer != nil {
		person.Answer = effects.Answer
		t.people[card.UserKey(user)] = person
	}
	return effects.Verdict
}

type turn func(*testing.T, *table)

func presses(user, key string, want card.Verdict, selections ...card.Selection) turn {
	return func(t *testing.T, c *table) {
		if got := c.press(user, key, selections...); got != want {
			t.Fatalf("%s pressing %s: %s, want %s", user, key, got, want)
		}
	}
}

func happens(in card.Input) turn {
	return func(t *testing.T, c *table) {
		if refusal := c.step(in).Refusal; refusal != "" {
			t.Fatalf("%+v: %s", in, refusal)
		}
	}
}

func ordered(verb card.Verb) turn { return happens(card.Order{Verb: verb}) }

func refused(verb card.Verb) turn {
	return func(t *testing.T, c *table) {
		if c.step(card.Order{Verb: verb}).Refusal == "" {
			t.Fatalf("%s was not refused", verb)
		}
	}
}

func after(d time.Duration) turn { return func(_ *testing.T, c *table) { c.now = c.now.Add(d) } }

func chose(options ...string) card.Selection { return card.Selection{Question: "q", Options: options} }

func TestStep_Rules(t *testing.T) {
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
			if c.State != tc.state || !slices.Equal(c.Winners, tc.winners) || !slices.Equal(c.heard, tc.heard) || !cmp.Equal(c.Tally, tc.tally) {
				t.Errorf("%s, winners %v, events %v, tally %v; want %s, %v, %v, %v", c.State, c.Winners, c.heard, c.Tally, tc.state, tc.winners, tc.heard, tc.tally)
			}
		})
	}
}

func TestStep_KeepsItsInvariants(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]card.Spec{
			{Rule: card.RuleClaim}, {Rule: card.RuleClaim, Seats: 2}, {Rule: card.RuleClaim, Hold: true},
			{Rule: card.RuleApprove, Need: 2, Requester: "a"}, {Rule: card.RulePoll},
		}).Draw(t, "spec")
		spec.ExpiresIn = time.Hour
		if rapid.Bool().Draw(t, "backend") {
			spec.Backend, spec.Hears = "erp", []card.EventType{"claimed", "approved", "rejected", "closed"}
		}
		c := deal(spec)
		for range 30 {
			before := c.Card
			printed := fmt.Sprint(before.Status)
			c.now = c.now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "minutes")) * time.Minute)
			if rapid.IntRange(0, 3).Draw(t, "kind") > 0 {
				move := rapid.SampledFrom([]card.Move{"claim", "done", "release", "approve", "reject", "answer", "refresh"}).Draw(t, "move")
				c.press(rapid.SampledFrom([]string{"a", "b", "B", "c", "stranger"}).Draw(t, "user"), c.Key(move))
			} else {
				c.step(rapid.SampledFrom([]card.Input{
					card.Tick{}, card.Fail{}, card.Order{Verb: card.Cancel}, card.Order{Verb: card.Close},
					card.Order{Verb: card.Complete}, card.Order{Verb: card.Release}, card.Order{Verb: card.Retry},
				}).Draw(t, "input"))
			}

			switch {
			case fmt.Sprint(before.Status) != printed:
				t.Fatal("Step changed the card that it was given")
			case len(c.Winners) > max(c.Seats(), c.Need()) || c.HasWinner("stranger") || len(slices.Compact(slices.Sorted(slices.Values(c.Winners)))) < len(c.Winners):
				t.Fatalf("winners %v", c.Winners)
			case (c.State != before.State) != (c.Version > before.Version):
				t.Fatalf("%s at version %d became %s at %d", before.State, before.Version, c.State, c.Version)
			case before.Outcome != "" && c.Round == before.Round && (c.Outcome != before.Outcome || !slices.Equal(c.Winners, before.Winners)):
				t.Fatalf("a decision changed from %+v to %+v", before.Status, c.Status)
			case before.State.Ended() && before.State != card.Failed && !cmp.Equal(before.Status, c.Status, cmpopts.EquateEmpty()):
				t.Fatalf("an ended card changed from %+v to %+v", before.Status, c.Status)
			}
		}
	})
}
