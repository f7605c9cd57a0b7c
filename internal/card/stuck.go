package card

import "slices"

// Review judges whether those whom an open card reached can still decide it.
type Review struct{}

func (Review) apply(ch *change) {
	if ch.State != Open {
		return
	}
	stuck := ch.world.KnowsEverybody() && ch.undecidable()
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

func (ch *change) undecidable() bool {
	if ch.Spec.Rule == RulePoll {
		return !ch.Public && ch.anyUnreachable()
	}
	lost := func(cosigner string) bool { return ch.person(cosigner).Unreachable || ch.world.Inactive(cosigner) }
	return slices.ContainsFunc(ch.awaitedCosigners(), lost) || ch.tooFewWithout("")
}

// tooFewWithout reports whether a claim or an approval cannot get the answers that
// it still needs, if that of except does not count towards them.
func (ch *change) tooFewWithout(except string) bool {
	missing := ch.Seats() - len(ch.Winners)
	if ch.Spec.Rule == RuleApprove {
		missing = ch.Need() - ch.approvals()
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
