package card

import "slices"

// answer counts a person's first complete answer. It cannot be changed later.
func (s *step) answer(p Press) Verdict {
	if p.Person.Answer != nil {
		return VerdictAlreadyAnswered
	}
	if s.State != Open {
		return VerdictTooLate
	}

	var kept []Selection
	tally := make([][]int, len(s.Spec.Questions))
	for i, q := range s.Spec.Questions {
		tally[i] = make([]int, len(q.Options))
		if i < len(s.Tally) {
			copy(tally[i], s.Tally[i])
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

	s.Tally = tally
	s.count(MoveAnswer, kept)
	if !s.Public && s.Answers >= s.Named {
		s.decide(Closed, p.by())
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
