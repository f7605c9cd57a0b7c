package card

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
