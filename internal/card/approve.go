package card

import "slices"

func (s *step) approve(p Press, move Move) Verdict {
	if earlier := p.Person.Answer; earlier != nil {
		if earlier.Move != move {
			return VerdictAlreadyAnswered
		}
		return approvalVerdict(move)
	}
	if s.State != Open {
		return VerdictTooLate
	}
	// A requester may reject, and so withdraw, their own request.
	if move == MoveApprove && s.Spec.Requester != "" {
		if p.RealUser == "" {
			return VerdictUnidentified
		}
		if SameUser(p.RealUser, s.Spec.Requester) {
			return VerdictOwnRequest
		}
	}

	s.count(move, p.Selections)
	if move == MoveReject {
		s.Winners, s.Selections = []string{p.Person.User}, p.Selections
		s.decide(Rejected, p.by())
	} else if s.Winners = append(slices.Clip(s.Winners), p.Person.User); len(s.Winners) == s.Need() {
		s.Selections = p.Selections
		s.decide(Approved, p.by())
	}
	return approvalVerdict(move)
}

func approvalVerdict(move Move) Verdict {
	if move == MoveReject {
		return VerdictRejected
	}
	return VerdictApproved
}
