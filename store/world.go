package store

import (
	"iter"

	"dibs/internal/card"
)

// world shows the rules what the store holds about one card. See card.World.
type world struct{ c *loadedCard }

func (w world) Now() card.Time { return w.c.tx.now }

func (w world) Format() int { return w.c.tx.Format() }

func (w world) Sends() int { return w.c.Sends - w.c.Parts }

func (w world) Person(user string) card.Person {
	p, _ := w.c.people().get(user)
	return p
}

func (w world) People() iter.Seq[card.Person] { return values(w.c.people().after("")) }

func (w world) InGroup(user string) bool { return w.c.people().inGroup(user) }

func (w world) KnowsEverybody() bool { return w.c.people().knowsEverybody() }

func (w world) RealUser(user string) string { return w.c.realUser(user) }

func (w world) Lists(to card.Audience) bool { return w.c.directory().lists(to) }

func (w world) Members(to card.Audience) []string {
	directory := w.c.directory()
	users, _ := directory.expand(to)
	w.c.tx.peopleRead += len(users)
	// More than this are refused whatever their spelling.
	for i := range users[:min(len(users), card.MaxUsers+1)] {
		m, _ := directory.Member(users[i])
		users[i] = m.ID
	}
	return users
}

func (w world) Inactive(user string) bool {
	directory := w.c.directory()
	return directory.Inactive(user) && directory.Read()
}

func (w world) Reachable(user string) bool {
	directory := w.c.directory()
	return directory.Active(user) || !directory.Read()
}

func (w world) OnCall(rota string) []string { return w.c.tx.Rotas().reachable(rota) }

func (w world) Holdings(user string, limit int) int { return w.c.pool().holdings(user, limit) }
