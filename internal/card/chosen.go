package card

import "slices"

// Chosen gives the texts of what a press or an answer chose. A key counts only where
// the buttons are a poll's options.
func (s *Spec) Chosen(key string, selections []Selection) (texts []string) {
	for _, q := range s.Questions {
		chosen := Press{Key: key, Selections: selections}.chosen(q)
		if q.Widget == ButtonRow && key == "" && len(selections) > 0 {
			chosen = selections[0].Options
		}
		for _, option := range q.Options {
			if slices.Contains(chosen, option.ID) {
				texts = append(texts, option.Text)
			}
		}
	}
	return texts
}

// Chose reports whether p's answer holds an option of a question.
func (p Person) Chose(question, option string) bool {
	return p.Answer != nil && slices.ContainsFunc(p.Answer.Selections, func(s Selection) bool {
		return s.Question == question && slices.Contains(s.Options, option)
	})
}
