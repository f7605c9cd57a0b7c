package faults

import "strings"

// This is the model's part for approvals. Each step is a round.

const maxSteps = 3

type step struct {
	to   crowd
	need int
}

func (t terms) onPassedStep(c cardState, in input) bool {
	return t.rule == "approve" && in.move != "refresh" && in.round < c.round
}

// passedFace is what the copies of a step show once the next has opened.
func passedFace(approvers crowd) sight { return sight{state: "passed", winners: firstNames(approvers)} }

func (t terms) vote(c *cardState, in input) (verdict string) {
	passed := t.onPassedStep(*c, in)
	switch {
	case passed && !c.approvers[in.round-1].has(in.user):
		return "late"
	case passed && in.move == "approve":
		return "approve"
	case passed:
		return "already"
	case !t.inChat && !c.asked.has(in.user):
		return "not asked"
	case strings.Contains(c.answered, " "+in.user+":"+in.move):
		return in.move
	case c.hasAnswered(in.user):
		return "already"
	case c.state != "open":
		return "late"
	case in.move == "reject":
		c.answered, c.winners = c.answered+" "+in.user+":reject", crowd(in.user)
		t.decide(c)
	case in.user == t.requester:
		return "own request"
	default:
		c.approve(in.user)
		t.passIfApproved(c)
	}
	return in.move
}

func (c *cardState) approve(user string) {
	c.answered += " " + user + ":approve"
	c.winners, c.approvers[c.round-1] = c.winners.with(user), c.approvers[c.round-1].with(user)
}

// missing is how many more must approve the present step, cosigners aside.
func (t terms) missing(c *cardState) int {
	return t.steps[c.round-1].need - c.approvers[c.round-1].without(c.cosigners.list()...).size()
}

func (t terms) passIfApproved(c *cardState) {
	switch {
	case t.missing(c) > 0 || c.cosigners.without(c.approvers[c.round-1].list()...) != "":
	case c.round == len(t.steps):
		t.decide(c)
	default:
		c.round, c.cosigners, c.answered = c.round+1, "", ""
		t.openStep(c)
	}
}

func (t terms) openStep(c *cardState) {
	if c.asked = t.steps[c.round-1].to; len(t.steps) > 1 {
		c.asked = c.asked.without(t.requester)
	}
	for _, user := range c.winners.list() {
		if t.skipRepeats && t.missing(c) > 0 && c.asked.has(user) {
			c.approve(user)
		}
	}
	t.passIfApproved(c)
}

// pending are those who have a place in the present step, and may yet approve.
func (t terms) pending(c *cardState) crowd {
	return c.asked.without(append(c.approvers[c.round-1].list(), t.requester)...)
}

// needs reports whether the step could not get its approvals if this one did not count towards them.
func (t terms) needs(c *cardState, user string) bool {
	return t.pending(c).without(append(c.cosigners.list(), user)...).size() < t.missing(c)
}

// bars says why somebody may not be brought into the present step, if anything does.
func (t terms) bars(c *cardState, user string) (verdict string) {
	switch {
	case user == t.requester:
		return "unfit"
	case c.hasAnswered(user), c.cosigners.has(user):
		return "refused"
	}
	return ""
}

func (t terms) handOver(c *cardState, from, to string) (verdict string) {
	if !t.pending(c).has(from) {
		return "refused"
	}
	if verdict := t.bars(c, to); verdict != "" {
		return verdict
	}
	// Somebody with two places still counts once, so the step must be able to spare one.
	spared, cosigned := from, c.cosigners.has(from)
	if cosigned {
		spared = to
	}
	if from == to || t.pending(c).has(to) && t.needs(c, spared) {
		return "refused"
	}
	if c.asked = c.asked.without(from).with(to); cosigned {
		c.cosigners = c.cosigners.without(from).with(to)
	}
	return "obeyed"
}

func (t terms) cosign(c *cardState, user string) (verdict string) {
	if verdict := t.bars(c, user); verdict != "" {
		return verdict
	}
	if t.pending(c).has(user) && t.needs(c, user) {
		return "refused"
	}
	if c.cosigners = c.cosigners.with(user); !t.inChat {
		c.asked = c.asked.with(user)
	}
	return "obeyed"
}
