package card

import "slices"

func (ch *change) approve(p pressing, move Move) Verdict {
	if earlier := p.Person.Answer; earlier != nil {
		if earlier.Move != move {
			return VerdictAlreadyAnswered
		}
		return approvalVerdict(move)
	}
	if ch.State != Open {
		return VerdictTooLate
	}
	// A requester may reject, and so withdraw, their own request.
	if move == MoveApprove && ch.Spec.Requester != "" {
		if p.RealUser == "" {
			return VerdictUnidentified
		}
		if SameUser(p.RealUser, ch.Spec.Requester) {
			return VerdictOwnRequest
		}
	}

	ch.count(p.Person, move, p.Selections)
	if move == MoveReject {
		ch.Winners, ch.Selections = []string{p.Person.User}, p.Selections
		ch.decide(Rejected, p.by())
	} else if ch.Winners = append(slices.Clip(ch.Winners), p.Person.User); len(ch.Winners) == ch.Need() {
		ch.Selections = p.Selections
		ch.decide(Approved, p.by())
	}
	return approvalVerdict(move)
}

func approvalVerdict(move Move) Verdict {
	if move == MoveReject {
		return VerdictRejected
	}
	return VerdictApproved
}
