package view

import (
	"time"

	"dibs/internal/card"
)

// NewStep is one stage of an approval.
type NewStep struct {
	Name      string       `json:"name,omitempty" example:"财务"`
	To        Audience     `json:"to" doc:"Asked by user id: whoever it means when the step opens, less the requester."`
	Fallback  Audience     `json:"fallback,omitzero" doc:"Asked too if to holds too few people."`
	Need      Need         `json:"need,omitempty" doc:"How many must approve, or \"all\". 1 unless given."`
	ExpiresIn Duration     `json:"expires_in,omitempty" doc:"Counted from the step's opening. It ends the whole card."`
	Escalate  []Escalation `json:"escalate,omitempty"`
}

func (n NewStep) stored(prefix string) (s card.Step, err error) {
	s = card.Step{Name: n.Name, To: n.To.Stored(), Fallback: n.Fallback.Stored()}
	if s.Need, s.NeedAll, err = n.Need.parse(prefix + "need"); err != nil {
		return s, err
	}
	if s.ExpiresIn, err = n.ExpiresIn.parseSpan(prefix + "expires_in"); err != nil {
		return s, err
	}
	s.Escalate, err = storedEscalations(prefix, n.Escalate)
	return s, err
}

// Step is how far one stage of an approval has got.
type Step struct {
	Name       string         `json:"name"`
	State      card.StepState `json:"state" enum:"waiting,open,approved,rejected,ended"`
	Approvers  []string       `json:"approvers"`
	ApprovedAt time.Time      `json:"approved_at,omitzero"`
}

func stepsOf(c card.Card) (steps []Step) {
	for i, step := range c.Spec.Steps {
		state, approvers := c.StepAt(i + 1)
		steps = append(steps, Step{Name: step.Name, State: state, Approvers: List(approvers)})
		if state == card.StepApproved {
			steps[i].ApprovedAt = TimeOf(c.Passed[i].At)
		}
	}
	return steps
}

func (n NewStep) namesNobody() bool { return n.To.Stored().Empty() && !n.To.NeedsLookup() }
