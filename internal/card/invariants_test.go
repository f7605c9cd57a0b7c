package card_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"dibs/internal/card"
	"dibs/internal/card/cardtest"
)

// decision is one input, and what the rules made of it.
type decision struct {
	in            card.Input
	before, after card.Card
	card.Effects
	world *cardtest.World
}

func (d decision) count(types ...card.EventType) (n int) {
	for _, event := range d.Events {
		if slices.Contains(types, event.Type) {
			n++
		}
	}
	return n
}

func (d decision) unchanged() bool {
	return reflect.DeepEqual(d.before, d.after)
}

func distinct(users []string) bool {
	keys := map[string]bool{}
	for _, user := range users {
		keys[card.UserKey(user)] = true
	}
	return len(keys) == len(users)
}

// invariants hold for every decision. They know nothing of how the rules work.
var invariants = map[string]func(d decision) bool{
	"nobody wins twice": func(d decision) bool { return distinct(d.after.Winners) },
	"there are no more winners than places": func(d decision) bool {
		return len(d.after.Winners) <= max(d.after.Seats(), d.after.Need())
	},
	"only those who were asked win": func(d decision) bool { return d.after.Public || !d.after.HasWinner("stranger") },
	"no requester approves": func(d decision) bool {
		return d.after.Outcome == card.Rejected || !d.after.HasWinner(d.after.Spec.Requester)
	},
	"nothing is approved without its approvals": func(d decision) bool {
		return d.after.Outcome != card.Approved || len(d.after.Winners) >= d.after.Need()
	},
	"a new state has a new version": func(d decision) bool {
		return d.after.Version > d.before.Version || d.after.Version == d.before.Version && d.after.State == d.before.State
	},
	"a round's decision stands": func(d decision) bool {
		return d.before.Outcome == "" || d.after.Round > d.before.Round ||
			d.after.Outcome == d.before.Outcome && slices.Equal(d.after.Winners, d.before.Winners)
	},
	"the backend hears of each decision once": func(d decision) bool {
		want := 0
		if d.before.Outcome == "" && d.after.Outcome != "" {
			want = 1
		}
		return d.count(card.EventClaimed, card.EventApproved, card.EventRejected, card.EventClosed) == want
	},
	"a card that has ended stays as it is, unless it failed": func(d decision) bool {
		return !d.before.State.Ended() || d.before.State == card.Failed || d.unchanged()
	},
	"a refusal changes nothing but what was due": func(d decision) bool {
		return d.Refusal == nil || d.unchanged() && len(d.Events)+len(d.Messages)+len(d.People) == 0 || d.before.NextTick() <= d.world.Time
	},
	"a tick leaves no timer due": func(d decision) bool {
		_, ticked := d.in.(card.Tick)
		return !ticked || d.after.NextTick() == 0 || d.after.NextTick() > d.world.Time
	},
}

var staff = []string{"a", "b", "B", "c", "d", "stranger"}

func anySpec(t *rapid.T) card.Spec {
	spec := rapid.SampledFrom([]card.Spec{
		{Rule: card.RuleClaim}, {Rule: card.RuleClaim, Seats: 2}, {Rule: card.RuleClaim, Hold: true},
		{Rule: card.RuleApprove, Need: 2, Requester: "a"}, {Rule: card.RulePoll},
	}).Draw(t, "spec")
	spec.ExpiresIn = time.Hour
	if rapid.Bool().Draw(t, "escalates") {
		spec.Escalate = []card.Escalation{{After: 5 * time.Minute}, {After: 10 * time.Minute, To: users("d")}}
	}
	if rapid.Bool().Draw(t, "backend") {
		spec.Backend, spec.Hears = "erp", []card.EventType{"claimed", "approved", "rejected", "closed"}
	}
	return spec
}

func anyInput(t *rapid.T, c card.Card) card.Input {
	user := rapid.SampledFrom(staff).Draw(t, "user")
	if rapid.IntRange(0, 2).Draw(t, "kind") > 0 {
		move := rapid.SampledFrom([]card.Move{"claim", "done", "release", "approve", "approve", "reject", "answer", "refresh"}).Draw(t, "move")
		return card.Press{User: user, RealUser: user, Key: c.Key(move)}
	}
	return rapid.SampledFrom([]card.Input{
		card.Tick{}, card.Tick{}, card.Fail{}, card.Order{Verb: card.Cancel}, card.Order{Verb: card.Close}, card.Order{Verb: card.Resend},
		card.Order{Verb: card.Complete}, card.Order{Verb: card.Release}, card.Order{Verb: card.Retry},
	}).Draw(t, "input")
}

func TestDecide_KeepsItsInvariants(t *testing.T) {
	for name, value := range map[string][2]string{"rapid.seed": {"0", "1"}, "rapid.checks": {"100", "1000"}} {
		if f := flag.Lookup(name).Value; f.String() == value[0] {
			_ = f.Set(value[1])
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		w := deal(anySpec(t))
		for range 30 {
			w.Time = w.Time.Add(time.Duration(rapid.IntRange(0, 4).Draw(t, "minutes")) * time.Minute)
			d := decision{in: anyInput(t, w.Card), before: w.Card, world: w}
			printed := fmt.Sprint(d.before.Status, *d.before.Spec)
			d.Effects = w.Decide(d.in)
			d.after = w.Card
			if fmt.Sprint(d.before.Status, *d.before.Spec) != printed {
				t.Fatal("Decide changed the card that it was given")
			}
			for name, holds := range invariants {
				if !holds(d) {
					t.Fatalf("it is not so that %s:\n%+v made\n%+v of\n%+v", name, d.in, d.after.Status, d.before.Status)
				}
			}
		}
	})
}
