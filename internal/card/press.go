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
	// Person is what the card knows of the presser. User is always set.
	Person Person
	// RealUser is the presser's id in the company's directory. It differs from
	// Person.User where a bot gets encrypted ids, and is empty until known.
	RealUser   string
	Key        string
	Menu       bool
	Selections []Selection
}

func (p Press) apply(s *step) {
	// The press comes before its consequences in the timeline.
	at := len(s.Events)
	s.emit(EventPressed, p.by())
	move, round := s.move(p)
	s.Verdict = s.judge(p, move, round)

	e := &s.Events[at]
	e.Key, e.Selections, e.Verdict = p.Key, p.Selections, s.Verdict
	if move == moveMenu {
		e.Type = EventMenu
	}
}

func (p Press) by() By { return By{Actor: p.Person.User} }

func (s *step) judge(p Press, move Move, round uint32) Verdict {
	rule := s.Spec.Rule
	switch {
	case move == moveMenu, move == MoveRefresh:
		return VerdictRefreshed
	case !s.Public && !p.Person.Named:
		return VerdictNotAsked
	case move == MoveAct:
		return s.act(p)
	case rule == RuleClaim && move == MoveClaim:
		return s.claim(p)
	case s.Spec.Hold && (move == MoveDone || move == MoveRelease):
		return s.endHold(p, move, round)
	case rule == RuleApprove && (move == MoveApprove || move == MoveReject):
		return s.approve(p, move)
	case rule == RulePoll && move == MoveAnswer:
		return s.answer(p)
	default:
		return VerdictRefreshed
	}
}

// count records a press that counts.
func (s *step) count(move Move, selections []Selection) {
	s.Answers++
	s.Answer = &Answer{Move: move, At: s.now, Round: s.Round, Selections: selections}
}

func (s *step) act(p Press) Verdict {
	switch {
	case s.Spec.Action == nil:
		return VerdictRefreshed
	case SameUser(s.ActedBy, p.Person.User):
		return VerdictActed
	case s.ActedBy != "" || s.State.Ended():
		return VerdictRefreshed
	}
	s.ActedBy, s.ActedAt = p.Person.User, s.now
	s.enter(s.State)
	s.emit(EventActed, p.by())
	return VerdictActed
}
