package store

import "dibs/internal/card"

// Preview is what a Create would make.
type Preview struct {
	Card card.Card
	// People counts those who would be asked at once. Unlisted is set if there are
	// more, in a chat or in a group that the directory lacks.
	People   int
	Unlisted bool
	// Strangers are those who are named, and whom the directory has not as active.
	Strangers []string
}

// Preview judges a new card as Create would at the given time, and stores nothing.
func (tx *Tx) Preview(cmd Create, now card.Time) (Preview, *Refusal) {
	tx.now = now
	c := tx.draft(cmd.ID, &cmd.Spec)
	next, effects := card.Decide(c.card(), card.Created{To: cmd.To}, world{c})
	if effects.Refusal != nil {
		return Preview{}, tx.refuse(Unfit, *effects.Refusal).Refusal
	}
	p, asked := Preview{Card: next}, map[string]bool{}
	for _, m := range effects.Messages {
		if m.Note {
			continue
		}
		members, known := c.directory().expand(m.To)
		p.Unlisted = p.Unlisted || m.To.Public() && !known
		for _, user := range members {
			asked[user] = true
		}
		for _, user := range m.To.Users {
			if asked[card.UserKey(user)] = true; !(world{c}).Reachable(user) {
				p.Strangers = append(p.Strangers, user)
			}
		}
	}
	p.People = len(asked)
	return p, nil
}
