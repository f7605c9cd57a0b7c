package card

import (
	"cmp"
	"slices"
	"time"
)

// Tick fires a card's timers that are due.
type Tick struct{}

func (Tick) apply(ch *change) {
	if ch.isDue(ch.remindsHolderAt()) {
		ch.HolderReminded = true
		ch.askOrSay(Audience{})
	}
	ch.ActionChecked = ch.ActionChecked || ch.isDue(ch.actionEndsAt())
	ch.RepeatDue = ch.RepeatDue || ch.isDue(ch.repeatsAt())
	first := ch.Escalated
	for ch.isDue(ch.escalatesAt()) {
		ch.Escalated++
		ch.emit(EventEscalated, By{})
	}
	for _, escalation := range ch.escalations()[first:ch.Escalated] {
		ch.askOrSay(escalation.To)
	}
}

func (ch *change) isDue(t Time) bool { return t != 0 && t <= ch.now }

// NextTick is when the card next needs a Tick, or zero.
func (c Card) NextTick() Time {
	if c.State != Open {
		return Earliest(c.remindsHolderAt(), c.HeldUntil, c.actionEndsAt(), c.repeatsAt())
	}
	return Earliest(c.escalatesAt(), c.ExpiresAt(), c.actionEndsAt())
}

// Earliest returns the first of some times, where zero means never.
func Earliest(times ...Time) (first Time) {
	for _, t := range times {
		if t != 0 && (first == 0 || t < first) {
			first = t
		}
	}
	return first
}

// ExpiresAt is when the present round runs out, or zero.
func (c Card) ExpiresAt() Time {
	after := func(from Time, d time.Duration) Time {
		if d == 0 {
			return 0
		}
		return from.Add(d)
	}
	whole := after(cmp.Or(c.ExpiresFrom, c.OpenedAt), c.Spec.ExpiresIn)
	if step := c.Step(); step > 0 {
		return Earliest(whole, after(c.OpenedAt, c.Spec.Steps[step-1].ExpiresIn))
	}
	return whole
}

// escalations are the card's or, if it has steps, the present one's.
func (c Card) escalations() []Escalation {
	if step := c.Step(); step > 0 {
		return c.Spec.Steps[step-1].Escalate
	}
	return c.Spec.Escalate
}

func (c Card) escalatesAt() Time {
	if c.State != Open || c.ActedBy != "" || c.Acknowledged || c.Escalated >= len(c.escalations()) {
		return 0
	}
	return c.OpenedAt.Add(c.escalations()[c.Escalated].After)
}

// WillAskMore reports whether an escalation to other people is still to come.
func (c Card) WillAskMore() bool {
	return slices.ContainsFunc(c.escalations()[c.Escalated:], Escalation.widens)
}

func (e Escalation) widens() bool { return !e.To.Empty() }

// remindsHolderAt leaves a fifth of the hold in which to renew it, within reason.
func (c Card) remindsHolderAt() Time {
	if c.HeldUntil == 0 || c.HolderReminded {
		return 0
	}
	return c.HeldUntil.Add(-min(c.Spec.HoldFor/5, time.Hour))
}

// expire ends a round or a hold whose time has run out.
func (ch *change) expire() {
	switch {
	case ch.isDue(ch.HeldUntil):
		ch.takeBack(By{Reason: HoldLapsedReason})
	case ch.State != Open || !ch.isDue(ch.ExpiresAt()):
	case ch.Spec.Rule == RulePoll:
		ch.decide(Closed, By{})
	default:
		ch.enter(Expired)
		ch.emit(EventExpired, By{})
	}
}

// ActionLapsed reports whether the side button's effect has run out with the card
// still untaken. Its escalation has stopped, so nothing more would call anyone to it.
func (c Card) ActionLapsed(now Time) bool {
	return c.State == Open && c.ActedBy != "" && now >= c.ActedAt.Add(c.Spec.Action.Lasts)
}
