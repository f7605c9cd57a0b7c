package card

import "slices"

func (ch *change) claim(p pressing) Verdict {
	user := p.Person.User
	if ch.HasWinner(user) {
		return VerdictWon
	}
	if ch.State != Open {
		return VerdictTooLate
	}
	ch.count(p.Person, MoveClaim, p.Selections)
	ch.Winners = append(slices.Clip(ch.Winners), user)
	if len(ch.Winners) == ch.Seats() {
		ch.Selections = p.Selections
		ch.decide(Claimed, p.by())
	}
	return VerdictWon
}

// endHold is Done or Release, which only the holder may press.
func (ch *change) endHold(p pressing, move Move, round uint32) Verdict {
	switch {
	case round != ch.Round || ch.State != Held:
		return VerdictRefreshed
	case !ch.HasWinner(p.Person.User):
		return VerdictNotHolder
	case move == MoveDone:
		ch.done(p.by())
		return VerdictDone
	default:
		ch.release(p.by())
		return VerdictReleased
	}
}

func (ch *change) done(by By) {
	ch.enter(Completed)
	ch.emit(EventDone, by)
}

func (ch *change) release(by By) {
	ch.Round++
	ch.Outcome, ch.Winners, ch.Selections, ch.Result = "", nil, nil, nil
	ch.Answers, ch.Escalated = 0, 0
	ch.OpenedAt, ch.DecidedAt = ch.now, 0
	ch.enter(Open)
	ch.emit(EventReleased, by)
}
