package card

// Verdict is what came of one press.
type Verdict string

// The verdicts.
const (
	VerdictWon      Verdict = "won"
	VerdictApproved Verdict = "approved"
	VerdictRejected Verdict = "rejected"
	VerdictAnswered Verdict = "answered"
	VerdictDone     Verdict = "done"
	VerdictReleased Verdict = "released"
	VerdictActed    Verdict = "acted"

	VerdictTooLate         Verdict = "too_late" // others decided the card, or it ended
	VerdictAlreadyAnswered Verdict = "already_answered"
	VerdictNotAsked        Verdict = "not_asked"
	VerdictOwnRequest      Verdict = "own_request"
	VerdictNotHolder       Verdict = "not_holder"
	VerdictIncomplete      Verdict = "incomplete"   // a question was left unanswered
	VerdictUnidentified    Verdict = "unidentified" // the presser might be the requester; press again
	VerdictRefreshed       Verdict = "refreshed"    // nothing to say beyond the present face

	// These two come with no card.
	VerdictGone   Verdict = "gone"
	VerdictPaused Verdict = "paused" // adoption is paused
)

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
}

// pressing is a press, with what the card knows of the presser.
type pressing struct {
	Press
	Person Person
}

func (press Press) apply(ch *change) {
	p := pressing{press, ch.person(press.User)}
	// The press comes before its consequences in the timeline.
	at := len(ch.Events)
	ch.emit(EventPressed, p.by())
	move, round := ch.move(press)
	ch.Verdict = ch.judge(p, move, round)

	e := &ch.Events[at]
	e.Key, e.Selections, e.Verdict = p.Key, p.Selections, ch.Verdict
	if move == moveMenu {
		e.Type = EventMenu
	}
}

func (p pressing) by() By { return By{Actor: p.Person.User} }

func (ch *change) judge(p pressing, move Move, round uint32) Verdict {
	rule := ch.Spec.Rule
	switch {
	case move == moveMenu, move == MoveRefresh:
		return VerdictRefreshed
	case !ch.Public && !p.Person.Named:
		return VerdictNotAsked
	case move == MoveAct:
		return ch.act(p)
	case rule == RuleClaim && move == MoveClaim:
		return ch.claim(p)
	case ch.Spec.Hold && (move == MoveDone || move == MoveRelease):
		return ch.endHold(p, move, round)
	case rule == RuleApprove && (move == MoveApprove || move == MoveReject):
		return ch.approve(p, move)
	case rule == RulePoll && move == MoveAnswer:
		return ch.answer(p)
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

func (ch *change) act(p pressing) Verdict {
	switch {
	case ch.Spec.Action == nil:
		return VerdictRefreshed
	case SameUser(ch.ActedBy, p.Person.User):
		return VerdictActed
	case ch.ActedBy != "" || ch.State.Ended():
		return VerdictRefreshed
	}
	ch.ActedBy, ch.ActedAt = p.Person.User, ch.now
	ch.enter(ch.State)
	ch.emit(EventActed, p.by())
	return VerdictActed
}
