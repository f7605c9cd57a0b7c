package card

// Tick fires a card's timers that are due.
type Tick struct{}

func (Tick) apply(s *step) {
	for due := s.escalatesAt(); due != 0 && due <= s.now; due = s.escalatesAt() {
		s.Ask = append(s.Ask, s.Spec.Escalate[s.Escalated].To)
		s.Escalated++
		s.emit(EventEscalated, By{})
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

func (s *step) expire() {
	if due := s.ExpiresAt(); s.State != Open || due == 0 || s.now < due {
		return
	}
	if s.Spec.Rule == RulePoll {
		s.decide(Closed, By{})
		return
	}
	s.enter(Expired)
	s.emit(EventExpired, By{})
}

// ActionLapsed reports whether the side button's effect has run out with the card
// still untaken. Its escalation has stopped, so nothing more would call anyone to it.
func (c Card) ActionLapsed(now Time) bool {
	return c.State == Open && c.ActedBy != "" && now >= c.ActedAt.Add(c.Spec.Action.Lasts)
}
