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
	world       *cardtest.World
	stuckBefore bool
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

// approvers lists who has approved in a round, from the presses alone.
func (d decision) approvers(round uint32) (users []string) {
	for p := range d.world.People() {
		if p.Answer != nil && p.Answer.Move == card.MoveApprove && p.Answer.Round == round {
			users = append(users, card.UserKey(p.User))
		}
	}
	return users
}

// invariants hold for every decision. They know nothing of how the rules work.
var invariants = map[string]func(d decision) bool{
	"nobody wins twice, or counts twice in a step": func(d decision) bool {
		return distinct(d.after.Winners) && distinct(d.after.Approvers()) &&
			!slices.ContainsFunc(d.after.Passed, func(p card.PassedStep) bool { return !distinct(p.Approvers) })
	},
	"there are no more claimers than seats": func(d decision) bool {
		return d.after.Spec.Rule != card.RuleClaim || len(d.after.Winners) <= d.after.Seats()
	},
	"only those who were asked win": func(d decision) bool {
		return d.after.Public || !slices.ContainsFunc(d.after.Winners, func(user string) bool { return !d.world.Person(user).Named })
	},
	"whoever handed over no longer counts": func(d decision) bool {
		press, pressed := d.in.(card.Press)
		return !pressed || !d.world.Person(press.User).HandedOver || len(d.People) == 0 || d.after.Round > d.before.Round
	},
	"no requester approves": func(d decision) bool {
		return d.after.Outcome == card.Rejected || !d.after.HasWinner(d.after.Spec.Requester)
	},
	"nothing passes without its approvals and its cosigners": func(d decision) bool {
		if d.count(card.EventApproved, card.EventStepApproved) == 0 {
			return true
		}
		press, pressed := d.in.(card.Press)
		approvers := append(slices.Clone(d.before.Approvers()), press.User)
		return pressed && len(approvers) >= d.before.Need()+len(d.before.Cosigners) && !slices.ContainsFunc(d.before.Cosigners, func(cosigner string) bool {
			return !slices.ContainsFunc(approvers, func(user string) bool { return card.SameUser(user, cosigner) })
		})
	},
	"a step's approvers are those who answered it": func(d decision) bool {
		return d.after.State != card.Open || d.after.Spec.Rule != card.RuleApprove || len(d.approvers(d.after.Round)) == len(d.after.Approvers())
	},
	"a step is skipped only for earlier approvers, and only if that was asked for": func(d decision) bool {
		skipped := d.after.Passed[min(len(d.before.Passed)+1, len(d.after.Passed)):]
		return len(skipped) == 0 || d.after.Spec.SkipRepeats && len(d.after.Winners) <= len(d.before.Winners)+1
	},
	"a press counts only for its own step": func(d decision) bool {
		press, pressed := d.in.(card.Press)
		return !pressed || press.Step == d.before.Step() || len(d.People) == 0
	},
	"what a round needs never changes": func(d decision) bool {
		return d.after.Round != d.before.Round || d.after.Need() == d.before.Need()
	},
	"no order makes a card stuck": func(d decision) bool {
		_, ordered := d.in.(card.Order)
		return !ordered || d.stuckBefore || !d.stuck() || d.before.State != card.Open || d.before.Spec.Rule != card.RuleApprove
	},
	"nobody exceeds a cap": func(d decision) bool {
		return d.after.Spec.MaxHeld == 0 || !d.after.HasWinner(atLimit)
	},
	"a new state has a new version": func(d decision) bool {
		return d.after.Version > d.before.Version || d.after.Version == d.before.Version && d.after.State == d.before.State
	},
	"a round's decision stands, but for a hand-over": func(d decision) bool {
		return d.before.Outcome == "" || d.after.Round > d.before.Round ||
			d.after.Outcome == d.before.Outcome && (slices.Equal(d.after.Winners, d.before.Winners) || d.count(card.EventAssigned) == 1)
	},
	"the backend hears of each decision once": func(d decision) bool {
		want := 0
		if d.after.Outcome != "" && (d.before.Outcome == "" || d.count(card.EventReleased) == 1) {
			want = 1
		}
		return d.count(card.EventClaimed, card.EventApproved, card.EventRejected, card.EventClosed) == want
	},
	"a card that has ended stays as it is, unless it failed": func(d decision) bool {
		return !d.before.State.Ended() || d.before.State == card.Failed || d.unchanged()
	},
	"a refusal changes nothing but what was due": func(d decision) bool {
		due := d.before.NextTick() != 0 && d.before.NextTick() <= d.world.Time
		return d.Refusal == nil || due || d.unchanged() && len(d.Events)+len(d.Messages)+len(d.People) == 0
	},
	"a tick leaves no timer due": func(d decision) bool {
		_, ticked := d.in.(card.Tick)
		return !ticked || d.after.NextTick() == 0 || d.after.NextTick() > d.world.Time
	},
}

// stuck is what a review would say of the card now.
func (d decision) stuck() bool {
	reviewed, _ := card.Decide(d.world.Card, card.Review{}, d.world)
	return reviewed.Stuck
}

// atLimit holds as many cards of the pool as anybody may.
const atLimit = "c"

var staff = []string{"a", "b", "B", "c", "d", "stranger"}

func anySpec(t *rapid.T) card.Spec {
	spec := rapid.SampledFrom([]card.Spec{
		{Rule: card.RuleClaim}, {Rule: card.RuleClaim, Seats: 2}, {Rule: card.RuleClaim, Hold: true},
		{Rule: card.RuleClaim, Hold: true, Pool: "desk", MaxHeld: 1, HoldFor: 10 * time.Minute},
		{Rule: card.RuleApprove, Need: 2, Requester: "a"}, {Rule: card.RuleApprove}, {Rule: card.RulePoll},
		{Rule: card.RuleApprove, Requester: "a", Steps: []card.Step{}}, {Rule: card.RuleApprove, SkipRepeats: true, Steps: []card.Step{}},
	}).Draw(t, "spec")
	spec.ExpiresIn = time.Hour
	if spec.Steps != nil {
		spec.Steps = rapid.SliceOfN(rapid.SampledFrom([]card.Step{
			{To: users("b")}, {To: users("b", "c", "d"), Need: 2}, {To: users("a"), Fallback: users("d")},
			{To: card.Audience{Departments: []int64{2}}, NeedAll: true, ExpiresIn: 30 * time.Minute},
		}), 1, 4).Draw(t, "steps")
	} else if rapid.Bool().Draw(t, "escalates") {
		spec.Escalate = []card.Escalation{{After: 5 * time.Minute}, {After: 10 * time.Minute, To: users("d")}}
	}
	if rapid.Bool().Draw(t, "backend") {
		spec.Backend, spec.Hears = "erp", []card.EventType{"claimed", "approved", "rejected", "closed"}
	}
	return spec
}

func anyInput(t *rapid.T, c card.Card) card.Input {
	user, other := rapid.SampledFrom(staff).Draw(t, "user"), rapid.SampledFrom(staff).Draw(t, "other")
	switch rapid.IntRange(0, 9).Draw(t, "kind") {
	case 0:
		return rapid.SampledFrom([]card.Input{
			card.Fail{}, card.Order{Verb: card.Cancel}, card.Order{Verb: card.Close}, card.Order{Verb: card.Complete},
			card.Order{Verb: card.Release}, card.Order{Verb: card.Retry},
			card.Press{User: user, RealUser: user, Key: "withdraw"}, card.Press{User: user, RealUser: user, Key: "reject", Step: c.Step()},
		}).Draw(t, "ending")
	case 1, 2, 3:
		return rapid.SampledFrom([]card.Input{
			card.Order{Verb: card.Assign, User: user, From: other}, card.Order{Verb: card.Assign, User: user}, card.Order{Verb: card.Cosign, User: user},
			card.Tick{}, card.Review{}, card.Order{Verb: card.Resend}, card.Order{Verb: card.Resend, To: users(user)},
			card.Order{Verb: card.Edit, Changes: &card.Changes{ExpiresIn: 20 * time.Minute}},
		}).Draw(t, "change")
	}
	move := map[card.Rule][]card.Move{
		card.RuleClaim: {"claim", "done", "release", "renew"}, card.RuleApprove: {"approve", "approve", "approve", "nudge"}, card.RulePoll: {"answer"},
	}[c.Spec.Rule]
	step := c.Step()
	if step > 1 && rapid.IntRange(0, 3).Draw(t, "old copy") == 0 {
		step--
	}
	return card.Press{User: user, RealUser: user, Key: c.Key(rapid.SampledFrom(move).Draw(t, "move")), Step: step}
}

// checkOffers holds what the personal page offers to what the rules then take.
func checkOffers(t *rapid.T, w *cardtest.World) {
	c := w.Card
	if next := c.NextTick(); next != 0 && next <= w.Time {
		return
	}
	for _, user := range staff {
		p := card.Part{Person: w.Person(user)}
		p.Member = w.InGroup(user)
		if p.Asked = p.Named || p.Member || p.Answer != nil; !p.Asked && user != c.Spec.Requester {
			continue
		}
		for _, move := range c.Moves(p) {
			_, effects := card.Decide(c, card.Press{User: user, RealUser: user, Key: c.Key(move), Step: c.Step()}, w)
			if v := effects.Verdict; !v.Counted() && v != card.VerdictAtLimit && move != card.MoveNudge {
				t.Fatalf("%s is offered %s, and gets %s of %+v", user, move, v, c.Status)
			}
		}
		if c.State == card.Open && c.Awaits(p.Person) && len(c.Moves(p)) == 0 {
			t.Fatalf("the card waits for %s, who is offered nothing: %+v", user, c.Status)
		}
		for _, verb := range []card.Verb{card.Assign, card.Cosign} {
			_, effects := card.Decide(c, card.Order{Verb: verb, User: "newcomer", From: user, Personal: true, By: card.By{Actor: user}}, w)
			if slices.Contains(c.Orders(p), verb) != (effects.Refusal == nil) {
				t.Fatalf("%s is offered %v, and %s gets %+v of %+v", user, c.Orders(p), verb, effects.Refusal, c.Status)
			}
		}
	}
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
			w.Time = w.Time.Add(time.Duration(rapid.IntRange(0, 3).Draw(t, "minutes")) * time.Minute)
			d := decision{in: anyInput(t, w.Card), before: w.Card, world: w}
			d.stuckBefore = d.stuck()
			printed := fmt.Sprint(d.before.Status, *d.before.Spec)
			d.Effects = w.Decide(d.in)
			d.after = w.Card
			if fmt.Sprint(d.before.Status, *d.before.Spec) != printed {
				t.Fatal("Decide changed the card that it was given")
			}
			checkOffers(t, w)
			for name, holds := range invariants {
				if !holds(d) {
					t.Fatalf("it is not so that %s:\n%+v made\n%+v of\n%+v", name, d.in, d.after.Status, d.before.Status)
				}
			}
		}
	})
}
