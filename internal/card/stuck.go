package card

import "slices"

// Review judges whether those whom an open card reached can still decide it.
type Review struct{}

func (Review) apply(ch *change) {
	if ch.State != Open {
		return
	}
	stuck := ch.world.KnowsEverybody() && ch.undecidable("")
	switch {
	case stuck && ch.WillAskMore():
		ch.Stuck = false
		ch.hurryAlert()
	case stuck && !ch.Stuck:
		ch.Stuck = true
		ch.emit(EventStuck, By{})
		if ch.Spec.Requester != "" {
			ch.tell(Audience{Users: []string{ch.Spec.Requester}})
		}
	default:
		ch.Stuck = stuck
	}
}

// undecidable reports whether the card would be stuck without the answer of
// except, if that is given, counting towards what it needs.
func (ch *change) undecidable(except string) bool {
	missing := ch.Seats() - len(ch.Winners)
	switch ch.Spec.Rule {
	case RulePoll:
		return !ch.Public && ch.anyUnreachable()
	case RuleApprove:
		missing = ch.Need() - ch.approvals()
		for _, cosigner := range ch.awaitedCosigners() {
			if ch.person(cosigner).Unreachable || ch.world.Inactive(cosigner) {
				return true
			}
		}
	case RuleClaim, RuleNotice:
	}
	for user := range ch.awaited {
		if missing <= 0 {
			break
		}
		if !SameUser(user, except) && !hasUser(ch.Cosigners, user) {
			missing--
		}
	}
	return missing > 0
}

func (ch *change) anyUnreachable() bool {
	for p := range ch.people() {
		if ch.Standing(p) == Unreachable {
			return true
		}
	}
	return false
}

// hurryAlert brings an alert's next escalation to other people forward to now.
func (ch *change) hurryAlert() {
	if ch.Spec.Alert == nil || ch.ActedBy != "" || ch.Acknowledged {
		return
	}
	escalations := ch.escalations()
	ch.Escalated += slices.IndexFunc(escalations[ch.Escalated:], Escalation.widens) + 1
	ch.emit(EventEscalated, By{})
	ch.askOrSay(escalations[ch.Escalated-1].To)
}
