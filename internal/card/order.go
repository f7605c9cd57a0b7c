package card

import "cmp"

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
	Assign   Verb = "assign"
	Cosign   Verb = "cosign"
	Edit     Verb = "edit"
)

// Order changes a card from outside.
type Order struct {
	Verb Verb `cbor:"1,keyasint"`
	By   By   `cbor:"2,keyasint"`
	// Result goes with Complete.
	Result *Result `cbor:"3,keyasint,omitempty"`
	// To goes with Resend. Empty means those who have not answered.
	To Audience `cbor:"4,keyasint"`

	// An order's JSON is its request's fingerprint, so the rest is left out while unused.

	// IfState refuses the order unless the card is in that state.
	IfState State `cbor:"5,keyasint,omitempty" json:",omitempty" since:"2"`
	// User goes with Assign and Cosign, and From is whose place they take.
	User string `cbor:"6,keyasint,omitempty" json:",omitempty" since:"2"`
	From string `cbor:"7,keyasint,omitempty" json:",omitempty" since:"2"`
	// Changes go with Edit.
	Changes *Changes `cbor:"8,keyasint,omitempty" json:",omitempty" since:"2"`
	// Personal marks an order that By.Actor gave on their own page.
	Personal bool `cbor:"9,keyasint,omitempty" json:",omitempty" since:"2"`
	// Round, if set, is the one that their page showed.
	Round uint32 `cbor:"10,keyasint,omitempty" json:",omitempty" since:"2"`
}

func (o Order) apply(ch *change) {
	if o.IfState != "" && o.IfState != ch.State {
		ch.Refusal = &Refusal{Code: OtherState, Subject: string(o.IfState), State: ch.State}
		return
	}
	if o.Personal && !ch.mayGive(o) {
		ch.refuse(NotPending, o.By.Actor)
		return
	}
	switch o.Verb {
	case Assign:
		ch.assign(o)
	case Cosign:
		ch.cosign(o)
	case Edit:
		ch.edit(*cmp.Or(o.Changes, &Changes{}), o.By)
	case Cancel:
		ch.cancel(o.By)
	case Close:
		ch.close(o.By)
	case Complete:
		ch.complete(o.By, o.Result)
	case Release:
		ch.releaseByOrder(o.By)
	case Retry:
		ch.retry(o.By)
	case Resend:
		ch.resend(o.By, o.To)
	default:
		ch.refuse(UnknownOrder, string(o.Verb))
	}
}

// FailedInBackend tells a failure that can be retried from an undeliverable card.
func (c Card) FailedInBackend() bool { return c.State == Failed && !c.Undeliverable }

func (ch *change) cancel(by By) {
	if ch.State.Ended() && !ch.FailedInBackend() {
		ch.refuseInState(Cancel)
		return
	}
	ch.Reason = by.Reason
	ch.enter(Cancelled)
	ch.emit(EventCancelled, by)
}

func (ch *change) close(by By) {
	switch {
	case ch.State == Open && ch.Spec.Rule == RulePoll:
		ch.decide(Closed, by)
	case ch.State == Open && ch.Spec.Rule == RuleClaim && len(ch.Winners) > 0:
		ch.decide(Claimed, by)
	default:
		ch.refuseInState(Close)
	}
}

func (ch *change) complete(by By, result *Result) {
	held := ch.State == Held
	if !held && ch.State != Processing && !ch.FailedInBackend() {
		ch.refuseInState(Complete)
		return
	}
	if result != nil {
		ch.Result = result
	}
	if held {
		ch.done(by)
		return
	}
	ch.Reason = ""
	ch.finish()
	ch.emit(EventProcessed, by)
}

func (ch *change) releaseByOrder(by By) {
	stranded := ch.Spec.Hold && ch.FailedInBackend() && ch.world.Format() >= 2
	if ch.State != Held && !stranded {
		ch.refuseInState(Release)
		return
	}
	if stranded {
		ch.Reason, ch.Unanswered = "", false
	}
	ch.takeBack(by)
}

func (ch *change) retry(by By) {
	if !ch.FailedInBackend() {
		ch.refuseInState(Retry)
		return
	}
	ch.Reason = ""
	ch.enter(Processing)
	ch.Await = EventType(ch.Outcome)
	ch.emit(EventRetried, by)
}

func (ch *change) resend(by By, to Audience) {
	switch {
	case ch.Spec.Adopted():
		ch.refuse(ContentUnknown, "")
	case ch.Digest != nil:
		ch.refuse(IsSummary, "")
	case ch.State.Ended() && ch.Spec.Rule != RuleNotice, ch.Undeliverable:
		ch.refuseInState(Resend)
	default:
		ch.emit(EventResent, by)
		ch.askOrAbandon(to)
	}
}

// Fail ends a card whose backend refused it or never answered.
type Fail struct {
	Reason     string
	Unanswered bool
}

func (f Fail) apply(ch *change) {
	if ch.State == Processing {
		ch.Unanswered = f.Unanswered
		ch.fail(f.Reason)
	}
}

// LateResult is what a backend made of a decision that the card has since moved
// on from. The work was done, so what it produced must not be lost.
type LateResult struct {
	Result *Result
	// Round is the one whose decision it was.
	Round uint32
}

func (l LateResult) apply(ch *change) {
	if l.Round == ch.Round && ch.Result == nil {
		ch.Result = l.Result
		ch.Version++ // ChangedAt stays, since it says when the card ended.
	}
	ch.emit(EventProcessed, By{})
	ch.Events[len(ch.Events)-1].Result = l.Result
}

// Undelivered ends an open card, or a notice, that reached nobody and will ask nobody else.
type Undelivered struct{ Reason string }

func (u Undelivered) apply(ch *change) {
	if ch.WillAskMore() {
		if ch.State == Open && ch.world.Format() >= 2 {
			ch.hurryAlert()
		}
	} else if ch.State == Open || ch.State == Completed && ch.Spec.Rule == RuleNotice {
		ch.Undeliverable = true
		ch.fail(u.Reason)
	}
}

func (ch *change) fail(reason string) {
	ch.Reason = reason
	ch.enter(Failed)
	ch.emit(EventFailed, By{Reason: reason})
}

// Resolve ends a card because what it reported is over, whether or not anyone
// has taken it.
type Resolve struct{ As Resolution }

func (r Resolve) apply(ch *change) {
	if ch.State.Ended() {
		return
	}
	if ch.Outcome == "" {
		ch.Outcome, ch.DecidedAt = Closed, ch.now
	}
	ch.Resolution = r.As
	ch.enter(Completed)
	ch.emit(EventClosed, By{Reason: string(r.As)})
}

// RewoundReason is the reason given for a card that Rewound cancelled.
const RewoundReason = "restored from a backup"

// Rewound cancels a card whose later history may have been lost.
type Rewound struct{}

func (Rewound) apply(ch *change) { ch.cancel(By{Reason: RewoundReason}) }
