package card

import (
	"iter"
	"slices"
	"strings"
)

// Person is what a card knows of one person who was named or has answered.
type Person struct {
	User        string  `cbor:"1,keyasint"`
	Named       bool    `cbor:"2,keyasint,omitempty"`
	Unreachable bool    `cbor:"3,keyasint,omitempty"`
	Answer      *Answer `cbor:"4,keyasint,omitempty"`
}

// Answer is a press that counted.
type Answer struct {
	Move       Move        `cbor:"1,keyasint"`
	At         Time        `cbor:"2,keyasint"`
	Round      uint32      `cbor:"3,keyasint"`
	Selections []Selection `cbor:"4,keyasint,omitempty"`
}

// Standing sorts the people of a card.
type Standing string

// The standings.
const (
	HasAnswered Standing = "answered"
	Pending     Standing = "pending"
	Unreachable Standing = "unreachable"
)

// Standing says where p stands in the given round.
func (p Person) Standing(round uint32) Standing {
	switch {
	case p.Answer != nil && p.Answer.Round == round:
		return HasAnswered
	case p.Unreachable:
		return Unreachable
	default:
		return Pending
	}
}

// person is World.Person with this change's own effects.
func (ch *change) person(user string) Person {
	if i, ok := ch.changed[UserKey(user)]; ok {
		return ch.People[i]
	}
	return ch.world.Person(user)
}

func (ch *change) setPerson(p Person) {
	key := UserKey(p.User)
	if i, ok := ch.changed[key]; ok {
		ch.People[i] = p
		return
	}
	if ch.changed == nil {
		ch.changed = map[string]int{}
	}
	ch.changed[key] = len(ch.People)
	ch.People = append(ch.People, p)
}

// people is World.People with this change's own effects.
func (ch *change) people() iter.Seq[Person] {
	if len(ch.People) == 0 {
		return ch.world.People()
	}
	all := slices.Clone(ch.People)
	for p := range ch.world.People() {
		if _, changed := ch.changed[UserKey(p.User)]; !changed {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Person) int { return strings.Compare(UserKey(a.User), UserKey(b.User)) })
	return slices.Values(all)
}
