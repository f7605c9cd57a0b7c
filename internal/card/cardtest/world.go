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

	people map[string]card.Person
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
	w.Events, w.Messages = append(w.Events, effects.Events...), append(w.Messages, effects.Messages...)
	return effects
}

// Press presses a button as somebody whose real id is known.
func (w *World) Press(user, key string, selections ...card.Selection) card.Verdict {
	return w.Decide(card.Press{User: user, RealUser: user, Key: key, Selections: selections}).Verdict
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
		for _, key := range slices.Sorted(maps.Keys(w.people)) {
			if !yield(w.people[key]) {
				return
			}
		}
	}
}
