package faults

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// The model is one card as the manual describes it, written afresh: were it to
// import the product's rules, it would agree with their mistakes.

// terms are what a card was asked for with.
type terms struct {
	rule       string // claim, approve or poll
	goal       int    // the seats, approvals or answers that decide it
	hold       bool
	hasBackend bool
}

type action string

const (
	pressing action = "press"
	ordering action = "order"
	reading  action = "read"
	// Nobody sees these two take effect. They may at any time after they begin.
	answering action = "backend answers"
	expiring  action = "time is up"
)

// maxIntents bounds the distinct presses and orders on one card.
const maxIntents = 32

type input struct {
	action action
	// intent is the same for all deliveries of one press, and for all tries of one order.
	intent int
	user   string
	move   string // a button's meaning, an order's verb, or "refuse" from a backend
	round  int    // of the button, or of the decision that the backend answers
	node   string
}

// sight is a card as somebody saw it.
type sight struct {
	state   string
	winners string
	round   int
}

type output struct {
	unknown bool
	verdict string
	sight
}

type receipt struct {
	given   bool
	verdict string
	sight
}

// cardState is comparable, which is all that the checker needs of a state.
type cardState struct {
	sight
	decided  bool
	answered string // " user:move" for each answer to an approval or a poll
	receipts [maxIntents]receipt
}

// never is when an operation returns if its outcome is unknown.
const never = math.MaxInt64

func (t terms) model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return cardState{sight: sight{state: "open", round: 1}} },
		Step: func(state, in, out any) (bool, any) {
			next, got := state.(cardState), out.(output)
			want := t.step(&next, in.(input))
			return got.unknown || got == want, next
		},
		DescribeOperation: func(in, out any) string { return describe(in.(input), out.(output)) },
		DescribeState:     func(state any) string { return fmt.Sprint(state.(cardState).sight) },
	}
}

func describe(in input, out output) string {
	asked := fmt.Sprintf("%s %s #%d %s %s/%d", in.node, in.action, in.intent, in.user, in.move, in.round)
	if out.unknown {
		return asked + " → ?"
	}
	return fmt.Sprintf("%s → %s %v", asked, out.verdict, out.sight)
}

func (t terms) step(c *cardState, in input) output {
	first := &c.receipts[in.intent]
	switch in.action {
	case pressing:
		if !first.given {
			verdict := t.press(c, in)
			*first = receipt{true, verdict, c.sight}
		}
		if first.round != c.round {
			return output{sight: t.face(*c)} // What it came to in an earlier round is no news.
		}
		return output{verdict: first.verdict, sight: t.face(*c)}
	case ordering:
		if !first.given {
			if *first = (receipt{given: true, verdict: "refused"}); t.order(c, in.move) {
				*first = receipt{true, "obeyed", c.sight}
			}
		}
		return output{verdict: first.verdict, sight: first.sight}
	case answering:
		if c.state == "processing" && c.round == in.round {
			if t.finish(c); in.move == "refuse" {
				c.state = "failed"
			}
		}
	case expiring:
		if c.state == "open" {
			c.state = "expired"
		}
	case reading:
	}
	return output{sight: c.sight}
}

// face is as much as a phone shows: winners once they are settled, and the round
// while there is a button to carry it.
func (t terms) face(c cardState) sight {
	if !c.decided {
		c.winners = ""
	}
	if c.state != "open" && c.state != "held" {
		c.round = 0
	}
	return c.sight
}

func (t terms) press(c *cardState, in input) (verdict string) {
	isWinner := slices.Contains(strings.Fields(c.winners), in.user)
	switch in.move {
	case "claim":
		switch {
		case isWinner:
		case c.state != "open":
			return "late"
		default:
			t.addWinner(c, in.user)
		}
		return "won"
	case "done", "release":
		switch {
		case c.state != "held" || c.round != in.round:
			return ""
		case !isWinner:
			return "not holder"
		case in.move == "done":
			c.state = "completed"
		default:
			c.reopen()
		}
		return in.move
	case "approve", "reject", "answer":
		return t.answer(c, in.user, in.move)
	}
	return ""
}

func (t terms) answer(c *cardState, user, move string) (verdict string) {
	switch {
	case move != "answer" && strings.Contains(c.answered, " "+user+":"+move):
		return move
	case strings.Contains(c.answered, " "+user+":"):
		return "already"
	case c.state != "open":
		return "late"
	}
	c.answered += " " + user + ":" + move
	switch move {
	case "approve":
		t.addWinner(c, user)
	case "reject":
		c.winners = user
		t.decide(c)
	default:
		if len(strings.Fields(c.answered)) == t.goal {
			t.decide(c)
		}
	}
	return move
}

func (t terms) order(c *cardState, verb string) (obeyed bool) {
	switch state := c.state; {
	case verb == "cancel" && state != "completed" && state != "expired" && state != "cancelled":
		c.state = "cancelled"
	case verb == "close" && state == "open" && (t.rule == "poll" || t.rule == "claim" && c.winners != ""):
		t.decide(c)
	case verb == "release" && (state == "held" || state == "failed" && t.hold):
		c.reopen()
	case verb == "complete" && state == "held":
		c.state = "completed"
	case verb == "complete" && (state == "processing" || state == "failed"):
		t.finish(c)
	default:
		return false
	}
	return true
}

func (t terms) addWinner(c *cardState, user string) {
	c.winners = strings.TrimSpace(c.winners + " " + user)
	if len(strings.Fields(c.winners)) == t.goal {
		t.decide(c)
	}
}

func (t terms) decide(c *cardState) {
	c.decided = true
	if t.finish(c); t.hasBackend {
		c.state = "processing"
	}
}

func (t terms) finish(c *cardState) {
	if c.state = "completed"; t.hold {
		c.state = "held"
	}
}

func (c *cardState) reopen() {
	c.sight, c.decided = sight{state: "open", round: c.round + 1}, false
}
