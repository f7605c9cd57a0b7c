package card

// Verb names an order.
type Verb string

// The orders that the API can give.
const (
	Cancel   Verb = "cancel"
	Close    Verb = "close"
	Complete Verb = "complete"
	Release  Verb = "release"
	Retry    Verb = "retry"
	Resend   Verb = "send"
)

// Order steers a card from outside.
type Order struct {
	Verb Verb `cbor:"1,keyasint"`
	By   By   `cbor:"2,keyasint"`
	// Result goes with Complete.
	Result *Result `cbor:"3,keyasint,omitempty"`
	// To goes with Resend. Empty means those who have not answered.
	To Audience `cbor:"4,keyasint"`
}

func (o Order) apply(s *step) {
	switch o.Verb {
	case Cancel:
		s.cancel(o.By)
	case Close:
		s.close(o.By)
	case Complete:
		s.complete(o.By, o.Result)
	case Release:
		if s.State != Held {
			s.refuse("release", "a held card")
			return
		}
		s.release(o.By)
	case Retry:
		s.retry(o.By)
	case Resend:
		s.resend(o.By, o.To)
	default:
		s.Refusal = "unknown order " + string(o.Verb)
	}
}

// FailedInBackend tells a failure that can be retried from an undeliverable card.
func (c Card) FailedInBackend() bool { return c.State == Failed && !c.Undeliverable }

func (s *step) cancel(by By) {
	if s.State.Ended() && !s.FailedInBackend() {
		s.refuse("cancel", "a card that has not ended")
		return
	}
	s.Reason = by.Reason
	s.enter(Cancelled)
	s.emit(EventCancelled, by)
}

func (s *step) close(by By) {
	switch {
	case s.State == Open && s.Spec.Rule == RulePoll:
		s.decide(Closed, by)
	case s.State == Open && s.Spec.Rule == RuleClaim && len(s.Winners) > 0:
		s.decide(Claimed, by)
	default:
		s.refuse("close", "an open poll, or an open claim with some seats taken (cancel ends any card)")
	}
}

func (s *step) complete(by By, result *Result) {
	held := s.State == Held
	if !held && s.State != Processing && !s.FailedInBackend() {
		s.refuse("complete", "a card that is processing, held, or failed in its backend")
		return
	}
	if result != nil {
		s.Result = result
	}
	if held {
		s.done(by)
		return
	}
	s.Reason = ""
	s.finish()
	s.emit(EventProcessed, by)
}

func (s *step) retry(by By) {
	if !s.FailedInBackend() {
		s.refuse("retry", "a card that failed in its backend")
		return
	}
	s.Reason = ""
	s.enter(Processing)
	s.Await = EventType(s.Outcome)
	s.emit(EventRetried, by)
}

func (s *step) resend(by By, to Audience) {
	switch {
	case s.Spec.Adopted():
		s.Refusal = "another system sent this card, so its content is unknown; post a new card"
	case s.Digest != nil:
		s.Refusal = "this card is a summary; send the cards that it stands for"
	case s.State.Ended() && s.Spec.Rule != RuleNotice, s.Undeliverable:
		s.refuse("send", "a card that has not ended")
	default:
		s.Ask = append(s.Ask, to)
		s.emit(EventResent, by)
	}
}

// Fail ends a card whose backend refused it or never answered.
type Fail struct {
	Reason     string
	Unanswered bool
}

func (f Fail) apply(s *step) {
	if s.State == Processing {
		s.Unanswered = f.Unanswered
		s.fail(f.Reason)
	}
}

// Undelivered ends an open card, or a notice, that reached nobody.
type Undelivered struct{ Reason string }

func (u Undelivered) apply(s *step) {
	if s.State == Open || s.State == Completed && s.Spec.Rule == RuleNotice {
		s.Undeliverable = true
		s.fail(u.Reason)
	}
}

func (s *step) fail(reason string) {
	s.Reason = reason
	s.enter(Failed)
	s.emit(EventFailed, By{Reason: reason})
}

// Resolve ends a card because what it reported is over, whether or not anyone
// has taken it.
type Resolve struct{ As Resolution }

func (r Resolve) apply(s *step) {
	if s.State.Ended() {
		return
	}
	if s.Outcome == "" {
		s.Outcome, s.DecidedAt = Closed, s.now
	}
	s.Resolution = r.As
	s.enter(Completed)
	s.emit(EventClosed, By{Reason: string(r.As)})
}

// RewoundReason is the reason given for a card that Rewound cancelled.
const RewoundReason = "restored from a backup"

// Rewound cancels a card whose later history may have been lost.
type Rewound struct{}

func (Rewound) apply(s *step) { s.cancel(By{Reason: RewoundReason}) }
