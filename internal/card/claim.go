package card

import (
	"cmp"
	"slices"
)

// HoldLapsedReason is the reason of a release that Spec.HoldFor caused.
const HoldLapsedReason = "the hold ran out"

func (p pressing) claim(ch *change) Verdict {
	switch {
	case p.isWinner(ch):
		return VerdictWon
	case ch.State != Open:
		return VerdictTooLate
	case p.RealUser == "" && ch.mayHaveBeenAssigned():
		return VerdictUnidentified
	case ch.atLimit(cmp.Or(p.RealUser, p.User)):
		return VerdictAtLimit
	}
	ch.takeSeat(p.Person, p.Selections, p.by())
	return VerdictWon
}

func (ch *change) takeSeat(p Person, selections []Selection, by By) {
	ch.count(p, MoveClaim, selections)
	ch.Winners = append(slices.Clip(ch.Winners), p.User)
	if len(ch.Winners) == ch.Seats() {
		ch.Selections = selections
		ch.decide(Claimed, by)
	}
}

// isWinner allows for a bot's presser, who may have been assigned the card under their real id.
func (p pressing) isWinner(ch *change) bool {
	return ch.HasWinner(p.User) || ch.Assigned != "" && ch.HasWinner(p.RealUser)
}

// mayHaveBeenAssigned reports whether a presser's real id matters to a claim.
func (ch *change) mayHaveBeenAssigned() bool {
	return ch.Assigned != "" || ch.Spec.MaxHeld > 0 && ch.world.Holdings(AnyAssignee, 1) > 0
}

// AnyAssignee stands, in World.Holdings, for all who were assigned a bot's card.
const AnyAssignee = ""

func (ch *change) atLimit(user string) bool {
	return ch.Spec.MaxHeld > 0 && ch.world.Holdings(user, ch.Spec.MaxHeld) >= ch.Spec.MaxHeld
}

// Holder is the winner against whose limit the card counts in its pool, or empty.
func (c Card) Holder() string {
	if c.Spec.Pool == "" || len(c.Winners) == 0 || c.State != Held && c.State != Processing && !c.FailedInBackend() {
		return ""
	}
	return c.Winners[0]
}

// byHolder is Done, Release or Renew, which only the holder may press.
func (p pressing) byHolder(ch *change, move Move, round uint32) Verdict {
	switch {
	case round != ch.Round || ch.State != Held:
		return VerdictRefreshed
	case p.RealUser == "" && ch.Assigned != "":
		return VerdictUnidentified
	case !p.isWinner(ch):
		return VerdictNotHolder
	case move == MoveDone:
		ch.done(p.by())
		_, ch.Covered = ch.revisionOf(p.Key)
		return VerdictDone
	case move == MoveRenew:
		ch.hold()
		return VerdictRenewed
	default:
		ch.release(p.by())
		return VerdictReleased
	}
}

// hold begins a hold, or its time afresh.
func (ch *change) hold() {
	ch.enter(Held)
	if ch.Spec.HoldFor > 0 {
		ch.HeldUntil = ch.now.Add(ch.Spec.HoldFor)
	}
}

func (ch *change) done(by By) {
	ch.enter(Completed)
	if ch.Spec.Alert != nil {
		ch.Covered = ch.Revision
	}
	ch.emit(EventDone, by)
}

func (ch *change) release(by By) {
	ch.Outcome, ch.Winners, ch.Selections, ch.Result, ch.Assigned = "", nil, nil, nil, ""
	ch.DecidedAt, ch.ExpiresFrom = 0, 0
	ch.nextRound()
	ch.emit(EventReleased, by)
}

// takeBack is a release that comes with no press on the card.
func (ch *change) takeBack(by By) {
	ch.release(by)
	if ch.Spec.InChat() && ch.world.Format() >= 2 {
		AskAgain{}.apply(ch) // Nothing but a press can redraw a bot's card.
	}
}
