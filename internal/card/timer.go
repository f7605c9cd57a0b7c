package card

import "slices"

// Tick fires a card's timers that are due.
type Tick struct{}

func (Tick) apply(ch *change) {
	first := ch.Escalated
	for due := ch.escalatesAt(); due != 0 && due <= ch.now; due = ch.escalatesAt() {
		ch.Escalated++
		ch.emit(EventEscalated, By{})
	}
	for _, escalation := range ch.Spec.Escalate[first:ch.Escalated] {
		if refusal := ch.ask(escalation.To); refusal != nil {
			ch.emit(EventSendFailed, By{Reason: refusal.TextAtFormat1()})
		}
	}
}

// NextTick is when the card next needs a Tick, or zero.
func (c Card) NextTick() Time {
	if c.State != Open {
		return 0
	}
	if due := c.escalatesAt(); due != 0 {
		return due // Prepare keeps escalations ahead of the expiry
	}
	return c.ExpiresAt()
}

func (c Card) escalatesAt() Time {
	if c.State != Open || c.ActedBy != "" || c.Escalated >= len(c.Spec.Escalate) {
		return 0
	}
	return c.OpenedAt.Add(c.Spec.Escalate[c.Escalated].After)
}

func (ch *change) expire() {
	if due := ch.ExpiresAt(); ch.State != Open || due == 0 || ch.now < due {
		return
	}
	if ch.Spec.Rule == RulePoll {
		ch.decide(Closed, By{})
		return
	}
	ch.enter(Expired)
	ch.emit(EventExpired, By{})
}

// ActionLapsed reports whether the side button's effect has run out with the card
// still untaken. Its escalation has stopped, so nothing more would call anyone to it.
func (c Card) ActionLapsed(now Time) bool {
	return c.State == Open && c.ActedBy != "" && now >= c.ActedAt.Add(c.Spec.Action.Lasts)
}

// WillAskMore reports whether an escalation to other people is still to come.
func (c Card) WillAskMore() bool {
	return slices.ContainsFunc(c.Spec.Escalate[c.Escalated:], func(e Escalation) bool { return !e.To.Empty() })
}
