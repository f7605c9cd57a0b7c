// Package cardtest plays the store's part for tests of the rules and the faces.
package cardtest

import (
	"iter"
	"maps"
	"slices"

	"dibs/internal/card"
)

// World keeps one card in memory, with all that its decisions have caused.
type World struct {
	Card card.Card
	Time card.Time
	// Version is the format in force.
	Version  int
	Events   []card.Event
	Messages []card.Message

	// Departments holds each one's active members, and Gone those who have left.
	Departments map[int64][]string
	Gone        []string
	// Held is how many other cards of the pool each person holds.
	Held map[string]int
	// Rotas holds who is on call for each.
	Rotas map[string][]string

	people map[string]card.Person
	// members are those of the groups that the card went to.
	members []string
}

// New returns a world with a card that has asked nobody yet.
func New(c card.Card, now card.Time) *World {
	return &World{Card: c, Time: now, Version: 2, people: map[string]card.Person{}}
}

// Decide applies an input, and keeps its effects.
func (w *World) Decide(in card.Input) (effects card.Effects) {
	w.Card, effects = card.Decide(w.Card, in, w)
	for _, p := range effects.People {
		w.people[card.UserKey(p.User)] = p
	}
	for _, m := range effects.Messages {
		if !m.Note {
			w.members = append(w.members, w.Members(m.To)...)
		}
	}
	w.Events, w.Messages = append(w.Events, effects.Events...), append(w.Messages, effects.Messages...)
	return effects
}

// Press presses a button of the present step, as somebody whose real id is known.
func (w *World) Press(user, key string, selections ...card.Selection) card.Verdict {
	return w.Decide(card.Press{User: user, RealUser: user, Key: key, Selections: selections, Step: w.Card.Step()}).Verdict
}

// Now implements card.World.
func (w *World) Now() card.Time { return w.Time }

// Format implements card.World.
func (w *World) Format() int { return w.Version }

// Sends implements card.World.
func (w *World) Sends() int { return len(w.Messages) }

// Person implements card.World.
func (w *World) Person(user string) card.Person {
	if p, known := w.people[card.UserKey(user)]; known {
		return p
	}
	return card.Person{User: user}
}

// People implements card.World.
func (w *World) People() iter.Seq[card.Person] {
	return func(yield func(card.Person) bool) {
		keys := slices.Concat(slices.Collect(maps.Keys(w.people)), w.members)
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			p := w.Person(key)
			p.Member, p.Unreachable = w.InGroup(key), p.Unreachable || w.Inactive(key)
			if !yield(p) {
				return
			}
		}
	}
}

// InGroup implements card.World.
func (w *World) InGroup(user string) bool { return slices.Contains(w.members, card.UserKey(user)) }

// KnowsEverybody implements card.World.
func (w *World) KnowsEverybody() bool { return !w.Card.Public || len(w.members) > 0 }

// RealUser implements card.World.
func (w *World) RealUser(user string) string { return user }

// Lists implements card.World.
func (w *World) Lists(to card.Audience) bool {
	return !slices.ContainsFunc(to.Departments, func(id int64) bool { return w.Departments[id] == nil })
}

// Members implements card.World.
func (w *World) Members(to card.Audience) (users []string) {
	for _, id := range to.Departments {
		users = append(users, w.Departments[id]...)
	}
	return slices.DeleteFunc(users, w.Inactive)
}

// Inactive implements card.World.
func (w *World) Inactive(user string) bool { return slices.Contains(w.Gone, card.UserKey(user)) }

// Reachable implements card.World.
func (w *World) Reachable(user string) bool { return !w.Inactive(user) }

// OnCall implements card.World.
func (w *World) OnCall(rota string) []string { return w.Rotas[rota] }

// Holdings implements card.World.
func (w *World) Holdings(user string, limit int) int { return min(w.Held[card.UserKey(user)], limit) }
