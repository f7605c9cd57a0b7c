package card

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Step is one stage of an approval. Each step is a round of the card.
type Step struct {
	Name string   `cbor:"1,keyasint,omitempty"`
	To   Audience `cbor:"2,keyasint,omitzero"`
	// Fallback is asked too if To holds too few people.
	Fallback  Audience      `cbor:"3,keyasint,omitzero"`
	Need      int           `cbor:"4,keyasint,omitempty"`
	NeedAll   bool          `cbor:"5,keyasint,omitempty"`
	ExpiresIn time.Duration `cbor:"6,keyasint,omitempty"`
	Escalate  []Escalation  `cbor:"7,keyasint,omitempty"`
}

// PassedStep is a step that has its approvals.
type PassedStep struct {
	Approvers []string `cbor:"1,keyasint"`
	At        Time     `cbor:"2,keyasint"`
	// Version is the one that the step's copies show from then on.
	Version uint32 `cbor:"3,keyasint"`
	Need    int    `cbor:"4,keyasint"`
}

// Step is the present step, from 1, or 0 on a card without steps.
func (c Card) Step() int {
	if len(c.Spec.Steps) == 0 {
		return 0
	}
	return int(c.Round)
}

// StepState is how far a step has got.
type StepState string

// The states of a step.
const (
	StepWaiting  StepState = "waiting"
	StepOpen     StepState = "open"
	StepApproved StepState = "approved"
	StepRejected StepState = "rejected"
	StepEnded    StepState = "ended" // the card ended before the step was decided
)

// StepAt returns the state and the approvers of a step, counted from 1.
func (c Card) StepAt(step int) (state StepState, approvers []string) {
	if step == c.Step() {
		approvers = c.StepApprovers
	}
	switch {
	case step <= len(c.Passed):
		return StepApproved, c.Passed[step-1].Approvers
	case step == c.Step() && c.Outcome == Rejected:
		return StepRejected, approvers
	case c.State != Open:
		return StepEnded, approvers
	case step == c.Step():
		return StepOpen, approvers
	}
	return StepWaiting, nil
}

// AsOfStep is the card that a step's copies show: once a later step has opened,
// one that ended with that step's approval.
func (c Card) AsOfStep(step int) Card {
	if step == 0 || step >= c.Step() {
		return c
	}
	passed := c.Passed[step-1]
	c.Status = Status{
		State: Completed, Outcome: Approved, Round: uint32(step), Version: passed.Version, ChangedAt: passed.At,
		Winners: passed.Approvers, Passed: c.Passed[:step], Needed: passed.Need,
	}
	return c
}

// beginSteps refuses a line of steps that, as things stand, nobody could decide.
func (ch *change) beginSteps() {
	asked := 0
	for i, step := range ch.Spec.Steps {
		field := fmt.Sprintf("steps[%d]", i)
		for _, to := range step.audiences() {
			if to.HasGroups() && !ch.world.Lists(to) {
				ch.abandon(MembersUnknown, field)
				return
			}
		}
		_, people, need := ch.peopleOf(step)
		switch asked += len(people); {
		case len(people) < need, step.NeedAll && slices.ContainsFunc(people, ch.world.Inactive):
			ch.abandon(TooFewPeople, field+".to")
		case need > MaxWinners:
			ch.abandon(TooManyApprovers, field+".to")
		case asked > MaxUsers:
			ch.Refusal, ch.abandoned = &Refusal{Code: TooManyPeople, Subject: field + ".to", Count: asked}, true
		}
		if ch.abandoned {
			return
		}
	}
	ch.ExpiresFrom = ch.now
	ch.openStep()
	if ch.Spec.Requester != "" {
		ch.tell(Audience{Users: []string{ch.Spec.Requester}})
	}
}

func (s Step) audiences() []Audience {
	all := []Audience{s.To, s.Fallback}
	for _, e := range s.Escalate {
		all = append(all, e.To)
	}
	return all
}

// peopleOf returns whom a step's To means now, all whom it asks, and how many of
// them must approve.
func (ch *change) peopleOf(step Step) (own, people []string, need int) {
	own, _ = ch.expand(step.To)
	// Someone who was named and has left still counts towards "all".
	active := slices.DeleteFunc(slices.Clone(own), ch.world.Inactive)
	if people, need = active, max(step.Need, 1); len(active) < need {
		fallback, _ := ch.expand(step.Fallback)
		people = Distinct(slices.Concat(active, slices.DeleteFunc(fallback, ch.world.Inactive)))
	} else if step.NeedAll {
		people = own
	}
	if step.NeedAll {
		need = max(len(people), 1)
	}
	return own, people, need
}

func (ch *change) openStep() {
	step := ch.Spec.Steps[ch.Step()-1]
	own, people, need := ch.peopleOf(step)
	ch.Needed = need
	var repeats []string
	for _, user := range ch.Winners {
		if ch.Spec.SkipRepeats && len(repeats) < need && hasUser(own, user) {
			repeats, people = append(repeats, user), withoutUser(people, user)
		}
	}
	ch.name(repeats)
	for _, user := range repeats {
		ch.addApproval(ch.person(user), nil)
	}
	if len(repeats) == need {
		ch.pass(By{Actor: repeats[need-1]})
	} else if len(people) > 0 {
		sent := len(ch.Messages)
		ch.askOrSay(Audience{Users: people})
		if fellBack := !hasUser(own, people[len(people)-1]); fellBack {
			step.To.Rota = cmp.Or(step.Fallback.Rota, step.To.Rota)
		}
		ch.creditRota(sent, step.To.Rota)
	}
}

// wouldStandIn reports whether an audience holds somebody new to a step that needs all
// of its people. Their approval would pass it without one of those, which only a stuck
// card may call for.
func (ch *change) wouldStandIn(to Audience) bool {
	if ch.Step() == 0 || !ch.Spec.Steps[ch.Step()-1].NeedAll || ch.Stuck {
		return false
	}
	users, _ := ch.expand(to)
	return slices.ContainsFunc(users, func(user string) bool { return !ch.names(ch.person(user)) })
}

// pass ends an approval, or its present step, that has all its approvals.
func (ch *change) pass(by By) {
	step := ch.Step()
	if step > 0 {
		ch.Passed = append(slices.Clip(ch.Passed), PassedStep{ch.StepApprovers, ch.now, ch.Version + 1, ch.Need()})
		ch.StepApprovers = nil
	}
	if step == len(ch.Spec.Steps) {
		ch.decide(Approved, by)
		return
	}
	ch.nextRound()
	ch.emit(EventStepApproved, by)
	ch.Events[len(ch.Events)-1].Step = step
	ch.openStep()
}

// judgePassedStep answers a press on the message of a step that is over.
func (p pressing) judgePassedStep(ch *change, move Move) Verdict {
	switch approved := hasUser(ch.Passed[p.Step-1].Approvers, p.User); {
	case approved && move == MoveApprove:
		return VerdictApproved
	case approved:
		return VerdictAlreadyAnswered
	}
	return VerdictTooLate
}
