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
	if o.Personal && !o.isOwnPart(ch) {
		ch.refuse(NotPending, o.By.Actor)
		return
	}
	switch o.Verb {
	case Assign:
		o.assign(ch)
	case Cosign:
		o.cosign(ch)
	case Edit:
		cmp.Or(o.Changes, &Changes{}).edit(ch, o.By)
	case Cancel:
		ch.cancel(o.By)
	case Close:
		o.close(ch)
	case Complete:
		o.complete(ch)
	case Release:
		o.release(ch)
	case Retry:
		o.retry(ch)
	case Resend:
		o.resend(ch)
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

func (o Order) close(ch *change) {
	switch {
	case ch.State == Open && ch.Spec.Rule == RulePoll:
		ch.decide(Closed, o.By)
	case ch.State == Open && ch.Spec.Rule == RuleClaim && len(ch.Winners) > 0:
		ch.decide(Claimed, o.By)
	default:
		ch.refuseInState(Close)
	}
}

func (o Order) complete(ch *change) {
	held := ch.State == Held
	if !held && ch.State != Processing && !ch.FailedInBackend() {
		ch.refuseInState(Complete)
		return
	}
	if o.Result != nil {
		ch.Result = o.Result
	}
	if held {
		ch.done(o.By)
		return
	}
	ch.Reason = ""
	ch.finish()
	ch.emit(EventProcessed, o.By)
}

func (o Order) release(ch *change) {
	stranded := ch.Spec.Hold && ch.FailedInBackend() && ch.world.Format() >= 2
	if ch.State != Held && !stranded {
		ch.refuseInState(Release)
		return
	}
	if stranded {
		ch.Reason, ch.Unanswered = "", false
	}
	ch.takeBack(o.By)
}

func (o Order) retry(ch *change) {
	if !ch.FailedInBackend() {
		ch.refuseInState(Retry)
		return
	}
	ch.Reason = ""
	ch.enter(Processing)
	ch.Await = EventType(ch.Outcome)
	ch.emit(EventRetried, o.By)
}

func (o Order) resend(ch *change) {
	switch {
	case ch.Spec.Adopted():
		ch.refuse(ContentUnknown, "")
	case ch.Digest != nil:
		ch.refuse(IsSummary, "")
	case ch.State.Ended() && ch.Spec.Rule != RuleNotice, ch.Undeliverable:
		ch.refuseInState(Resend)
	case ch.wouldStandIn(o.To):
		ch.refuse(NeedsAll, "")
	default:
		ch.emit(EventResent, o.By)
		ch.askOrAbandon(o.To)
	}
}
