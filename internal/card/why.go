package card

import "slices"

// Why is the cause of how things stand for one person on one card.
type Why string

// Their answer counts.
const (
	WhyCounted         Why = "counted" // and nothing is left to wait for
	WhyAwaitsOthers    Why = "awaits_others"
	WhyAwaitsBackend   Why = "awaits_backend"
	WhyHolds           Why = "holds"
	WhyBackendFailed   Why = "backend_failed"
	WhyRejectedByOther Why = "rejected_by_other"
	WhyCancelledSince  Why = "cancelled_since"
	WhyExpiredSince    Why = "expired_since"
	WhySilenced        Why = "silenced"
	WhyWithdrew        Why = "withdrew"
)

// They had a part, and no longer do.
const (
	WhyReleased   Why = "released"
	WhyTakenBack  Why = "taken_back"
	WhyHoldLapsed Why = "hold_lapsed"
	WhyHandedOver Why = "handed_over"
	WhyExcused    Why = "excused"
)

// Their press changed nothing. Each of these is spelled as its verdict.
const (
	WhyTooLate      = Why(VerdictTooLate)
	WhyAtLimit      = Why(VerdictAtLimit)
	WhyOwnRequest   = Why(VerdictOwnRequest)
	WhyNotHolder    = Why(VerdictNotHolder)
	WhyIncomplete   = Why(VerdictIncomplete)
	WhyUnidentified = Why(VerdictUnidentified)
	WhyTooSoon      = Why(VerdictTooSoon)
	WhyNotAsked     = Why(VerdictNotAsked) // whether or not they pressed
)

// They have not answered.
const (
	WhyNotYetAsked Why = "not_yet_asked" // a later step or an escalation is for them
	WhyRequester   Why = "requester"
	WhyUnsent      Why = "unsent"
	WhyEndedUnsent Why = "ended_unsent"
	WhySendFailed  Why = "send_failed"
	WhyMerged      Why = "merged"
	WhyUnreachable Why = "unreachable"
	WhyInactive    Why = "inactive"
	WhyNotice      Why = "notice"   // which asks for no press
	WhyUnlisted    Why = "unlisted" // the card went to people who are not known, and they may be one
	WhyNoPress     Why = "no_press"
)

// InVain reports whether a press was meant to count, and did not.
func (v Verdict) InVain() bool {
	return slices.Contains([]Verdict{
		VerdictTooLate, VerdictAtLimit, VerdictOwnRequest, VerdictNotHolder, VerdictIncomplete, VerdictUnidentified, VerdictTooSoon, VerdictNotAsked,
	}, v)
}

// Evidence is what the store knows of one person and one card, with real user ids.
type Evidence struct {
	Person Person
	// KnowsEverybody and Inactive are as in World.
	KnowsEverybody, Inactive bool
	// InFirstAudience is set if the card, or its present step, went to them at once.
	InFirstAudience bool
	// AskedLater is set if a step or an escalation that has not come is for them.
	AskedLater bool
	// Timeline may lack other people's presses.
	Timeline []Event
	// Sends are the card's messages that ask, in the present step.
	Sends []SendEvidence
	// Summary is the card that went to them in place of this one, if any.
	Summary ID
}

// SendEvidence is a send with what is known of its people, who are kept only in its job.
type SendEvidence struct {
	Send
	// Job is set while the send waits, or is dead, and ForThem is then known.
	Job      uint64
	QueuedAt Time
	ForThem  bool
}

// Explanation answers "I pressed and nothing happened", and "I never got it".
type Explanation struct {
	Why Why
	// At is when the cause came about, if that is known.
	At Time
	// Other is who won, rejected, took over or gave the order.
	Other string
	// Reason is the words that came with the cause, or an error.
	Reason string
	// Job is the send that waits, and Summary the card that stands for this one.
	Job     uint64
	Summary ID
	// LastPress has no Type if they never pressed.
	LastPress Event
}

// Explain gives the true cause for one person. What they have done outranks
// whatever became of the messages, since a press proves that one arrived.
func (c Card) Explain(e Evidence) (x Explanation) {
	past := pastOf(e.Person.User, e.Timeline)
	standing := c.Standing(e.Person)
	switch {
	case standing == HasAnswered:
		x = c.afterAnswer(e.Person, past)
	case c.Withdrawn && SameUser(e.Person.User, c.Spec.Requester):
		x = Explanation{Why: WhyWithdrew, At: c.ChangedAt}
	case SameUser(e.Person.User, c.ActedBy):
		x = Explanation{Why: WhySilenced, At: c.ActedAt}
	case past.latest.Why == WhyNotAsked && c.Awaits(e.Person): // They have been asked since.
		x = c.withoutAnswer(e, past)
	case past.latest.Why != "" && (past.latest.At >= past.askedAt || standing == Excused):
		x = past.latest
	default:
		x = c.withoutAnswer(e, past)
	}
	x.LastPress = past.lastPress
	return x
}

func (c Card) afterAnswer(p Person, past past) Explanation {
	x := Explanation{Why: WhyCounted, At: p.Answer.At}
	switch {
	case c.State == Cancelled:
		x = Explanation{Why: WhyCancelledSince, At: c.ChangedAt, Other: past.canceller, Reason: c.Reason}
	case c.State == Expired:
		x = Explanation{Why: WhyExpiredSince, At: c.ChangedAt}
	case c.Outcome == Rejected && p.Answer.Move != MoveReject:
		x = Explanation{Why: WhyRejectedByOther, At: c.DecidedAt, Other: c.Winners[0], Reason: c.RejectionReason}
	case c.FailedInBackend():
		x = Explanation{Why: WhyBackendFailed, At: c.ChangedAt, Reason: c.Reason}
	case c.State == Open:
		x.Why = WhyAwaitsOthers
	case c.State == Processing:
		x.Why = WhyAwaitsBackend
	case c.State == Held:
		x.Why = WhyHolds
	}
	return x
}

func (c Card) withoutAnswer(e Evidence, past past) Explanation {
	p := e.Person
	asked := p.Named || p.Member
	switch {
	case SameUser(p.User, c.Spec.Requester):
		return Explanation{Why: WhyRequester}
	case e.AskedLater && c.State == Open && (!asked || c.Standing(p) == Excused):
		return Explanation{Why: WhyNotYetAsked}
	case !asked && e.KnowsEverybody:
		return Explanation{Why: WhyNotAsked}
	case asked && c.Standing(p) == Excused:
		return Explanation{Why: WhyExcused}
	case e.Inactive:
		return Explanation{Why: WhyInactive}
	case p.Unreachable:
		return Explanation{Why: WhyUnreachable}
	}
	if x := undelivered(e, past); x.Why != "" && (past.lastPress.At <= past.askedAt || past.lastPress.Verdict == VerdictNotAsked) {
		return x
	}
	x := Explanation{Why: WhyNoPress}
	if c.Spec.Rule == RuleNotice {
		x.Why = WhyNotice
	} else if !asked && past.lastPress.Type == "" {
		x.Why = WhyUnlisted
	}
	// One that WeCom refused for good has lost its job, and may have been theirs.
	if i := slices.IndexFunc(e.Sends, func(s SendEvidence) bool { return s.Delivery == NotSent && s.Job == 0 }); i >= 0 {
		x.Reason = e.Sends[i].Error
	}
	return x
}

// undelivered says why they have no copy, if that is so.
func undelivered(e Evidence, past past) Explanation {
	anyArrived := slices.ContainsFunc(e.Sends, func(s SendEvidence) bool { return s.Delivery == Accepted || s.Delivery == Unconfirmed })
	var x Explanation
	for _, s := range e.Sends {
		// A reminder that waits, or has failed, takes nothing from the copy that they have.
		reminder := anyArrived && e.InFirstAudience && past.askedAgainAt != 0 && s.QueuedAt >= past.askedAgainAt
		switch {
		case s.Job != 0 && !s.ForThem, s.Job == 0 && anyArrived, reminder:
		case s.Delivery == Queued:
			return Explanation{Why: WhyUnsent, At: s.QueuedAt, Reason: s.Error, Job: s.Job}
		case s.Delivery == NotSent && s.Error == EndedUnsent:
			x = Explanation{Why: WhyEndedUnsent}
		case s.Delivery == NotSent:
			x = Explanation{Why: WhySendFailed, Reason: s.Error}
		}
	}
	if !e.Summary.IsZero() {
		return Explanation{Why: WhyMerged, Summary: e.Summary}
	}
	return x
}

// past is what a card's timeline says about one person.
type past struct {
	user      string
	lastPress Event
	// latest is their latest press in vain, or the latest loss of their part.
	latest Explanation
	// holder has the card, decider ended the last round, and canceller the card.
	holder, decider, canceller string
	// askedAt is when the present step opened, and askedAgainAt when more messages first followed.
	askedAt, askedAgainAt Time
}

func pastOf(user string, timeline []Event) past {
	p := past{user: user}
	for _, event := range timeline {
		p.hear(event)
	}
	return p
}

func (p *past) hear(e Event) {
	switch e.Type {
	case EventPressed:
		if SameUser(e.Actor, p.user) {
			p.pressed(e)
		}
	case EventClaimed, EventApproved, EventRejected:
		if e.Client == "" { // Otherwise the actor is whoever closed it.
			p.holder, p.decider = e.Actor, e.Actor
		}
	case EventStepApproved:
		p.decider, p.askedAt, p.askedAgainAt = e.Actor, e.At, 0
	case EventCancelled:
		p.canceller = e.Actor
	case EventAssigned:
		if p.holder = e.User; SameUser(e.From, p.user) {
			p.latest = Explanation{Why: WhyHandedOver, At: e.At, Other: e.User, Reason: e.Reason}
		} else if SameUser(e.User, p.user) {
			p.latest = Explanation{}
		}
	case EventReleased:
		p.released(e)
	case EventResent, EventEscalated, EventEdited:
		p.askedAgainAt = Earliest(p.askedAgainAt, e.At)
	default:
	}
}

func (p *past) pressed(e Event) {
	p.lastPress = e
	switch {
	case !e.Verdict.InVain():
	case p.latest.Why == WhyHandedOver: // which is why it was in vain
	case e.Verdict == VerdictTooLate:
		p.latest = Explanation{Why: WhyTooLate, At: e.At, Other: p.decider}
	case e.Verdict == VerdictNotHolder:
		p.latest = Explanation{Why: WhyNotHolder, At: e.At, Other: p.holder}
	default:
		p.latest = Explanation{Why: Why(e.Verdict), At: e.At}
	}
}

func (p *past) released(e Event) {
	switch {
	case !SameUser(p.holder, p.user):
	case e.Client != "":
		p.latest = Explanation{Why: WhyTakenBack, At: e.At, Other: e.Actor, Reason: e.Reason}
	case e.Actor == "" && e.Reason == HoldLapsedReason:
		p.latest = Explanation{Why: WhyHoldLapsed, At: e.At}
	default:
		p.latest = Explanation{Why: WhyReleased, At: e.At, Reason: e.Reason}
	}
	p.holder, p.decider, p.askedAgainAt = "", "", Earliest(p.askedAgainAt, e.At)
}

// LaterAudiences are those of the escalations and the steps that have not come.
func (c Card) LaterAudiences() (later []Audience) {
	for _, e := range c.escalations()[c.Escalated:] {
		later = append(later, e.To)
	}
	for _, step := range c.Spec.Steps[c.Step():] {
		later = append(later, step.To)
	}
	return later
}
