package faults

import (
	"fmt"
	"slices"
	"strings"
)

// The model is one card, or the cards of one pool, as the manual describes them,
// written afresh: were it to import the product's rules, it would agree with their mistakes.

// terms are what a card was asked for with.
type terms struct {
	rule       string // claim, approve or poll
	goal       int    // the seats or answers that decide a claim or a poll
	hold       bool
	maxHeld    int // 0 outside a pool
	hasBackend bool
	inChat     bool // where anybody may press, and nobody is named

	// An approval without steps has one all the same.
	steps       []step
	requester   string
	skipRepeats bool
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

const (
	// maxIntents bounds the distinct presses and orders of one game.
	maxIntents = 32
	poolSize   = 3
	// namesShown is how many winners a phone has room for.
	namesShown = 3
)

type input struct {
	action action
	card   int // of the pool
	// intent is the same for all deliveries of one press, and for all tries of one order.
	intent int
	user   string // who presses, or whom an order brings in
	from   string // whose place they take
	move   string // a button's meaning, an order's verb, or "refuse" from a backend
	round  int    // of the button, or of the decision that the backend answers
	node   string
}

// A crowd is people in order, in a form that can be compared.
type crowd string

func crowdOf(users []string) crowd { return crowd(strings.ToLower(strings.Join(users, " "))) }

func (c crowd) list() []string       { return strings.Fields(string(c)) }
func (c crowd) size() int            { return len(c.list()) }
func (c crowd) has(user string) bool { return slices.Contains(c.list(), user) }

func (c crowd) with(user string) crowd {
	if c.has(user) {
		return c
	}
	return crowdOf(append(c.list(), user))
}

func (c crowd) without(others ...string) crowd {
	return crowdOf(slices.DeleteFunc(c.list(), func(user string) bool { return slices.Contains(others, user) }))
}

// sight is a card as somebody saw it.
type sight struct {
	state     string
	winners   crowd
	round     int
	cosigners crowd
	approvers [maxSteps]crowd
}

type output struct {
	unknown bool
	// untold marks a chat's face for everybody, which has no word for the presser.
	untold  bool
	verdict string
	sight
}

type receipt struct {
	given   bool
	verdict string
	sight
}

type cardState struct {
	sight
	decided  bool
	asked    crowd  // those with a place in an approval's present step
	answered string // " user:move" for each answer to a step or a poll
}

// gameState is comparable, which is all that the checker needs of a state.
type gameState struct {
	cards    [poolSize]cardState
	receipts [maxIntents]receipt
}

func (t terms) begin() (g gameState) {
	for i := range g.cards {
		if g.cards[i].sight = (sight{state: "open", round: 1}); t.rule == "approve" {
			t.openStep(&g.cards[i])
		}
	}
	return g
}

func describe(in input, out output) string {
	asked := fmt.Sprintf("%s %s #%d on %d: %s %s/%d %s", in.node, in.action, in.intent, in.card, in.user, in.move, in.round, in.from)
	if out.unknown {
		return asked + " → ?"
	}
	return fmt.Sprintf("%s → %s %v", asked, out.verdict, out.sight)
}

func (t terms) apply(g *gameState, in input) output {
	c, first := &g.cards[in.card], &g.receipts[in.intent]
	switch in.action {
	case pressing:
		if !first.given {
			verdict := t.press(g, c, in)
			*first = receipt{true, verdict, sight{round: c.round}}
		}
		shown := t.face(*c)
		if t.onPassedStep(*c, in) {
			shown = passedFace(c.approvers[in.round-1])
		}
		if first.round != c.round {
			return output{sight: shown} // What it came to in an earlier round is no news.
		}
		return output{verdict: first.verdict, sight: shown}
	case ordering:
		if !first.given {
			// A request that could never be right is not remembered.
			if verdict := t.order(g, c, in); verdict == "obeyed" {
				*first = receipt{true, verdict, t.told(*c)}
			} else {
				*first = receipt{given: verdict != "unfit", verdict: verdict}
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
	return output{sight: t.told(*c)}
}

// told is as much as the API shows.
func (t terms) told(c cardState) sight {
	if len(t.steps) < 2 {
		c.approvers = [maxSteps]crowd{}
	}
	return c.sight
}

// face is as much as a phone shows: winners once they are settled, and the round
// while there is a button to carry it.
func (t terms) face(c cardState) sight {
	shown := sight{state: c.state}
	if c.decided {
		shown.winners = firstNames(c.winners)
	}
	if c.state == "open" || c.state == "held" {
		shown.round = c.round
	}
	if c.state == "open" {
		shown.cosigners = firstNames(c.cosigners)
	}
	return shown
}

func firstNames(c crowd) crowd { return crowdOf(c.list()[:min(c.size(), namesShown)]) }

func (t terms) press(g *gameState, c *cardState, in input) (verdict string) {
	switch in.move {
	case "claim":
		switch {
		case c.winners.has(in.user):
		case c.state != "open":
			return "late"
		case t.atLimit(g, in.user):
			return "at limit"
		default:
			t.takeSeat(c, in.user)
		}
		return "won"
	case "done", "release":
		switch {
		case c.state != "held" || c.round != in.round:
			return ""
		case !c.winners.has(in.user):
			return "not holder"
		case in.move == "done":
			c.state = "completed"
		default:
			c.reopen()
		}
		return in.move
	case "approve", "reject":
		return t.vote(c, in)
	case "answer":
		return t.answer(c, in.user)
	}
	return ""
}

func (c *cardState) hasAnswered(user string) bool { return strings.Contains(c.answered, " "+user+":") }

func (t terms) answer(c *cardState, user string) (verdict string) {
	switch {
	case c.hasAnswered(user):
		return "already"
	case c.state != "open":
		return "late"
	}
	if c.answered += " " + user + ":answer"; len(strings.Fields(c.answered)) == t.goal {
		t.decide(c)
	}
	return "answer"
}

func (t terms) order(g *gameState, c *cardState, in input) (verdict string) {
	switch state, verb := c.state, in.move; {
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
	case verb == "assign" && t.rule == "claim" && (state == "open" || state == "held"):
		return t.assign(g, c, in)
	case verb == "assign" && t.rule == "approve" && t.inChat:
		return "unfit" // Nobody has a place to hand over.
	case verb == "assign" && t.rule == "approve" && state == "open":
		return t.handOver(c, in.from, in.user)
	case verb == "cosign" && t.rule == "approve" && state == "open":
		return t.cosign(c, in.user)
	default:
		return "refused"
	}
	return "obeyed"
}

// assign gives somebody a seat, or the holder's card.
func (t terms) assign(g *gameState, c *cardState, in input) (verdict string) {
	switch {
	case c.winners.has(in.user), t.atLimit(g, in.user), in.from != "" && (c.state != "held" || !c.winners.has(in.from)):
		return "refused"
	case c.state == "held":
		c.winners = crowd(in.user)
	default:
		t.takeSeat(c, in.user)
	}
	return "obeyed"
}

func (t terms) atLimit(g *gameState, user string) bool {
	held := 0
	for _, c := range g.cards {
		if c.winners.has(user) && (c.state == "held" || c.state == "processing" || c.state == "failed") {
			held++
		}
	}
	return t.maxHeld > 0 && held >= t.maxHeld
}

func (t terms) takeSeat(c *cardState, user string) {
	if c.winners = c.winners.with(user); c.winners.size() == t.goal {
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
