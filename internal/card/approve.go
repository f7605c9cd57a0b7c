package card

import (
	"cmp"
	"slices"
	"time"
)

// The drop-down of Spec.Reasons.
const (
	ReasonKey = "reason"
	NoReason  = "none" // the option on which it starts
)

// nudgeGap is the least time between a requester's reminders.
const nudgeGap = time.Hour

// Approvers are those who have approved the card or, if it has steps, the present one.
func (c Card) Approvers() []string {
	if step := c.Step(); step > 0 {
		_, approvers := c.StepAt(step)
		return approvers
	}
	return c.Winners
}

func (p pressing) approve(ch *change, move Move) Verdict {
	if ch.answered(p.Person) {
		if p.Person.Answer.Move != move {
			return VerdictAlreadyAnswered
		}
		return approvalVerdict(move)
	}
	if ch.State != Open || len(ch.Approvers()) >= MaxWinners+MaxCosigners && !hasUser(ch.Cosigners, p.RealUser) {
		return VerdictTooLate
	}
	// A requester may reject, and so withdraw, their own request.
	if move == MoveApprove && (ch.Spec.Requester != "" || len(ch.Cosigners) > 0) {
		if p.RealUser == "" {
			return VerdictUnidentified
		}
		if SameUser(p.RealUser, ch.Spec.Requester) {
			return VerdictOwnRequest
		}
	}

	if move == MoveReject {
		ch.count(p.Person, move, p.Selections)
		ch.Winners, ch.Selections, ch.RejectionReason = []string{p.Person.User}, p.Selections, p.reason
		by := p.by()
		by.Reason = cmp.Or(by.Reason, p.reason)
		ch.decide(Rejected, by)
		return VerdictRejected
	}
	if ch.addApproval(p.Person, p.Selections); ch.approvals() >= ch.Need() && len(ch.awaitedCosigners()) == 0 {
		ch.Selections = p.Selections
		ch.pass(p.by())
	}
	return VerdictApproved
}

func approvalVerdict(move Move) Verdict {
	if move == MoveReject {
		return VerdictRejected
	}
	return VerdictApproved
}

func (ch *change) addApproval(p Person, selections []Selection) {
	ch.count(p, MoveApprove, selections)
	if ch.Step() > 0 {
		ch.StepApprovers = append(slices.Clip(ch.StepApprovers), p.User)
	}
	if !ch.HasWinner(p.User) {
		ch.Winners = append(slices.Clip(ch.Winners), p.User)
	}
}

// approvals counts those that go towards Need, which a cosigner's does not.
func (ch *change) approvals() int {
	return len(ch.Approvers()) - len(ch.Cosigners) + len(ch.awaitedCosigners())
}

func (ch *change) awaitedCosigners() []string {
	return slices.DeleteFunc(slices.Clone(ch.Cosigners), func(cosigner string) bool { return ch.among(ch.Approvers(), cosigner) })
}

// among reports whether ids as they came in presses hold a real one.
func (ch *change) among(pressers []string, real string) bool {
	return slices.ContainsFunc(pressers, func(user string) bool { return SameUser(ch.world.RealUser(user), real) })
}

// takeReason parts the drop-down of reasons from a press's selections, since it
// means nothing without a rejection.
func (c Card) takeReason(selections []Selection, move Move) (others []Selection, reason string) {
	if len(c.Spec.Reasons) == 0 {
		return selections, ""
	}
	for _, s := range selections {
		if move == MoveReject && s.Question == ReasonKey && len(s.Options) == 1 && slices.Contains(c.Spec.Reasons, s.Options[0]) {
			reason = s.Options[0]
		}
	}
	return nil, reason
}

// byRequester is a requester's reminder or withdrawal.
func (p pressing) byRequester(ch *change, move Move) Verdict {
	switch {
	case ch.Spec.Requester == "" || !SameUser(p.RealUser, ch.Spec.Requester):
		return VerdictNotAsked
	case ch.Withdrawn && move == MoveWithdraw:
		return VerdictWithdrawn
	case ch.State != Open:
		return VerdictTooLate
	case move == MoveWithdraw:
		ch.Withdrawn = true
		ch.cancel(p.by())
		return VerdictWithdrawn
	case ch.NudgedAt != 0 && ch.now < ch.NudgedAt.Add(nudgeGap):
		return VerdictTooSoon
	case ch.ask(Audience{}) != nil:
		return VerdictRefreshed
	}
	ch.NudgedAt = ch.now
	ch.emit(EventResent, p.by())
	return VerdictNudged
}
