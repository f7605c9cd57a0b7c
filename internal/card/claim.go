package card

import "slices"

func (s *step) claim(p Press) Verdict {
	user := p.Person.User
	if s.HasWinner(user) {
		return VerdictWon
	}
	if s.State != Open {
		return VerdictTooLate
	}
	s.count(MoveClaim, p.Selections)
	s.Winners = append(slices.Clip(s.Winners), user)
	if len(s.Winners) == s.Seats() {
		s.Selections = p.Selections
		s.decide(Claimed, p.by())
	}
	return VerdictWon
}

// endHold is Done or Release, which only the holder may press.
func (s *step) endHold(p Press, move Move, round uint32) Verdict {
	switch {
	case round != s.Round || s.State != Held:
		return VerdictRefreshed
	case !s.HasWinner(p.Person.User):
		return VerdictNotHolder
	case move == MoveDone:
		s.done(p.by())
		return VerdictDone
	default:
		s.release(p.by())
		return VerdictReleased
	}
}

func (s *step) done(by By) {
	s.enter(Completed)
	s.emit(EventDone, by)
}

func (s *step) release(by By) {
	s.Round++
	s.Outcome, s.Winners, s.Selections, s.Result = "", nil, nil, nil
	s.Answers, s.Escalated = 0, 0
	s.OpenedAt, s.DecidedAt = s.now, 0
	s.enter(Open)
	s.emit(EventReleased, by)
}
