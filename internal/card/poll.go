package card

import "slices"

// answer counts a person's first complete answer. It cannot be changed later.
func (p pressing) answer(ch *change) Verdict {
	if p.Person.Answer != nil {
		return VerdictAlreadyAnswered
	}
	if ch.State != Open {
		return VerdictTooLate
	}

	var kept []Selection
	tally := make([][]int, len(ch.Spec.Questions))
	for i, q := range ch.Spec.Questions {
		tally[i] = make([]int, len(q.Options))
		if i < len(ch.Tally) {
			copy(tally[i], ch.Tally[i])
		}
		chosen, selection := p.chosen(q), Selection{Question: q.Key}
		for j, option := range q.Options {
			if slices.Contains(chosen, option.ID) {
				tally[i][j]++
				selection.Options = append(selection.Options, option.ID)
			}
		}
		if n := len(selection.Options); n == 0 || n > 1 && q.Widget == Radio {
			return VerdictIncomplete
		}
		kept = append(kept, selection)
	}

	ch.Tally = tally
	ch.count(p.Person, MoveAnswer, kept)
	if !ch.Public && ch.Answers >= ch.Named {
		ch.decide(Closed, p.by())
	}
	return VerdictAnswered
}

func (p Press) chosen(q Question) []string {
	if q.Widget == ButtonRow {
		return []string{p.Key}
	}
	for _, selection := range p.Selections {
		if selection.Question == q.Key {
			return selection.Options
		}
	}
	return nil
}
