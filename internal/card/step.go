package card

import "fmt"

// Input is something that can happen to a card.
type Input interface{ apply(*step) }

// Effects is the work that a step causes. It commits with the new card.
type Effects struct {
	Events []Event
	// Refusal says why an order changed nothing.
	Refusal string
	// Verdict is a press's own result.
	Verdict Verdict
	// Answer is set if the press counted.
	Answer *Answer
	// Ask holds audiences to send the card to. An empty one means those who
	// have not answered.
	Ask []Audience
	// Await is the event whose backend call now holds the card in Processing.
	Await EventType
}

// By says who gave an order and why.
type By struct {
	Actor  string `cbor:"1,keyasint,omitempty"`
	Reason string `cbor:"2,keyasint,omitempty"`
	Client string `cbor:"3,keyasint,omitempty"`
}

// Step applies one input at the time now.
func Step(c Card, in Input, now Time) (Card, Effects) {
	s := step{Card: c, now: now}
	// The deadline binds even if its timer has not fired yet. But old data
	// cannot tell whether the card was decided in time.
	if _, rewound := in.(Rewound); !rewound {
		s.expire()
	}
	in.apply(&s)
	return s.Card, s.Effects
}

type step struct {
	Card
	Effects
	now Time
}

func (s *step) enter(state State) {
	s.State = state
	s.Version++
	s.ChangedAt = s.now
}

func (s *step) emit(t EventType, by By) {
	s.Events = append(s.Events, Event{
		Type: t, At: s.now, Version: s.Version, Actor: by.Actor, Client: by.Client, Reason: by.Reason,
	})
}

// decide closes the round. The backend, if it listens, has the next word.
func (s *step) decide(o Outcome, by By) {
	s.Outcome, s.DecidedAt = o, s.now
	if s.Spec.BackendHears(EventType(o)) {
		s.enter(Processing)
		s.Await = EventType(o)
	} else {
		s.finish()
	}
	s.emit(EventType(o), by)
}

// finish moves a decided card on, once no backend is left to wait for.
func (s *step) finish() {
	if s.Spec.Hold {
		s.enter(Held)
	} else {
		s.enter(Completed)
	}
}

func (s *step) refuse(order, needs string) {
	s.Refusal = fmt.Sprintf("the card is %s; %s needs %s", s.State, order, needs)
}
