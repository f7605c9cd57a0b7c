package card

// Part is what one person has to do with a card.
type Part struct {
	Person
	// Asked is set if the card itself went to them, and not only word of it.
	Asked bool
}

// Moves lists the presses of theirs that would count, as far as the card can tell.
func (c Card) Moves(p Part) (moves []Move) {
	switch {
	case c.State == Open && SameUser(p.User, c.Spec.Requester):
		return []Move{MoveNudge, MoveWithdraw}
	case !c.listensTo(p) || c.State.Ended():
		return nil
	case c.State == Held && c.HasWinner(p.User):
		if moves = []Move{MoveDone, MoveRelease}; c.Spec.HoldFor > 0 {
			moves = append(moves, MoveRenew)
		}
	case c.State != Open || c.answered(p.Person):
	case c.Spec.Rule == RuleClaim:
		moves = []Move{MoveClaim}
	case c.Spec.Rule == RuleApprove:
		moves = []Move{MoveApprove, MoveReject}
	case c.Spec.Rule == RulePoll:
		moves = []Move{MoveAnswer}
	}
	if c.Spec.Action != nil && c.ActedBy == "" {
		moves = append(moves, MoveAct)
	}
	return moves
}

// Orders lists those that they may give on their own page.
func (c Card) Orders(p Part) []Verb {
	switch {
	case !c.listensTo(p):
		return nil
	case c.State == Held && c.HasWinner(p.User):
		return []Verb{Assign}
	case c.State == Open && c.Spec.Rule == RuleApprove && !c.answered(p.Person) && !SameUser(p.User, c.Spec.Requester):
		return []Verb{Assign, Cosign}
	}
	return nil
}

func (c Card) listensTo(p Part) bool {
	return p.Asked && !p.HandedOver && (c.Public || c.names(p.Person))
}
