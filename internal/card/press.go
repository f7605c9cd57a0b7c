package card

import "slices"

// Verdict is what came of one press.
type Verdict string

// The verdicts.
const (
	VerdictWon       Verdict = "won"
	VerdictApproved  Verdict = "approved"
	VerdictRejected  Verdict = "rejected"
	VerdictAnswered  Verdict = "answered"
	VerdictDone      Verdict = "done"
	VerdictReleased  Verdict = "released"
	VerdictActed     Verdict = "acted"
	VerdictRenewed   Verdict = "renewed"
	VerdictNudged    Verdict = "nudged"
	VerdictWithdrawn Verdict = "withdrawn"

	VerdictTooLate         Verdict = "too_late" // others decided the card, or it ended
	VerdictAlreadyAnswered Verdict = "already_answered"
	VerdictNotAsked        Verdict = "not_asked"
	VerdictOwnRequest      Verdict = "own_request"
	VerdictNotHolder       Verdict = "not_holder"
	VerdictAtLimit         Verdict = "at_limit"     // the presser holds as many of the pool as they may
	VerdictTooSoon         Verdict = "too_soon"     // for another reminder
	VerdictIncomplete      Verdict = "incomplete"   // a question was left unanswered
	VerdictUnidentified    Verdict = "unidentified" // it matters who the presser is; press again
	VerdictRefreshed       Verdict = "refreshed"    // nothing to say beyond the present face

	// These two come with no card.
	VerdictGone   Verdict = "gone"
	VerdictPaused Verdict = "paused" // adoption is paused
)

// Counted reports whether the press did what its presser meant, now or before.
func (v Verdict) Counted() bool {
	return slices.Contains([]Verdict{
		VerdictWon, VerdictApproved, VerdictRejected, VerdictAnswered, VerdictDone,
		VerdictReleased, VerdictActed, VerdictRenewed, VerdictNudged, VerdictWithdrawn,
	}, v)
}

// Press is one person pressing one button, for the first time: the store
// recognises repeats.
type Press struct {
	User string
	// RealUser is the presser's id in the company's directory. It differs from
	// User where a bot gets encrypted ids, and is empty until known.
	RealUser   string
	Key        string
	Menu       bool
	Selections []Selection
	// Step is that of the pressed message.
	Step int
	// Comment comes from the personal page.
	Comment string
}

// pressing is a press, with what the card knows of the presser.
type pressing struct {
	Press
	Person Person
	// reason is what a rejecter chose among Spec.Reasons.
	reason string
}

func (press Press) apply(ch *change) {
	p := pressing{Press: press, Person: ch.person(press.User)}
	move, round := ch.move(press)
	p.Selections, p.reason = ch.takeReason(p.Selections, move)
	// The press comes before its consequences in the timeline.
	at := len(ch.Events)
	ch.emit(EventPressed, p.by())
	ch.Verdict = p.judge(ch, move, round)

	e := &ch.Events[at]
	e.Key, e.Selections, e.Verdict, e.Step = p.Key, p.Selections, ch.Verdict, p.Step
	if move == moveMenu {
		e.Type = EventMenu
	}
}

func (p pressing) by() By { return By{Actor: p.Person.User, Reason: p.Comment} }

func (p pressing) judge(ch *change, move Move, round uint32) Verdict {
	rule := ch.Spec.Rule
	switch {
	case move == moveMenu, move == MoveRefresh:
		return VerdictRefreshed
	case (move == MoveNudge || move == MoveWithdraw) && ch.world.Format() >= 2:
		return p.byRequester(ch, move)
	case p.Step > 0 && p.Step < ch.Step():
		return p.judgePassedStep(ch, move)
	case p.Step != ch.Step(), p.Person.HandedOver, !ch.Public && !ch.names(p.Person):
		return VerdictNotAsked
	case move == MoveAct:
		return p.act(ch)
	case rule == RuleClaim && move == MoveClaim:
		return p.claim(ch)
	case ch.Spec.Hold && (move == MoveDone || move == MoveRelease || move == MoveRenew && ch.Spec.HoldFor > 0):
		return p.byHolder(ch, move, round)
	case rule == RuleApprove && (move == MoveApprove || move == MoveReject):
		return p.approve(ch, move)
	case rule == RulePoll && move == MoveAnswer:
		return p.answer(ch)
	default:
		return VerdictRefreshed
	}
}

// count records a press that counts.
func (ch *change) count(p Person, move Move, selections []Selection) {
	ch.Answers++
	p.Answer = &Answer{Move: move, At: ch.now, Round: ch.Round, Selections: selections}
	ch.setPerson(p)
}

func (p pressing) act(ch *change) Verdict {
	switch {
	case ch.Spec.Action == nil:
		return VerdictRefreshed
	case SameUser(ch.ActedBy, p.Person.User):
		return VerdictActed
	case ch.ActedBy != "" || ch.State.Ended():
		return VerdictRefreshed
	}
	ch.ActedBy, ch.ActedAt, ch.ActionFailed = p.Person.User, ch.now, false
	_, ch.Covered = ch.revisionOf(p.Key)
	ch.redraw()
	ch.emit(EventActed, p.by())
	return VerdictActed
}
