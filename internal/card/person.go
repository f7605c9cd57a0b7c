package card

import (
	"iter"
	"slices"
	"strings"
)

// Person is what a card knows of one person who was asked or has answered.
type Person struct {
	User        string  `cbor:"1,keyasint"`
	Named       bool    `cbor:"2,keyasint,omitempty"`
	Unreachable bool    `cbor:"3,keyasint,omitempty"`
	Answer      *Answer `cbor:"4,keyasint,omitempty"`
	// Step is the last step in which they were named.
	Step int `cbor:"5,keyasint,omitempty" since:"2"`
	// HandedOver is set once somebody else has taken their place in an approval.
	HandedOver bool `cbor:"6,keyasint,omitempty" since:"2"`
	// Member is set by World.People for someone in a group that the card went to.
	Member bool `cbor:"-"`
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
	// Excused people were asked once, but their step passed or they handed over.
	Excused Standing = "excused"
)

// Standing says where p stands on the card.
func (c Card) Standing(p Person) Standing {
	switch {
	case c.answered(p), p.Answer != nil && p.Step < c.Step() && int(p.Answer.Round) == p.Step:
		return HasAnswered
	case p.HandedOver, p.Step != c.Step():
		return Excused
	case p.Unreachable:
		return Unreachable
	}
	return Pending
}

// Awaits reports whether the card, if it is open, waits for p's answer.
func (c Card) Awaits(p Person) bool {
	return (p.Named || p.Member) && c.Standing(p) == Pending && !SameUser(p.User, c.Spec.Requester)
}

func (c Card) answered(p Person) bool { return p.Answer != nil && p.Answer.Round == c.Round }

// names reports whether the card, or its present step, asks p by name.
func (c Card) names(p Person) bool { return p.Named && p.Step == c.Step() && !p.HandedOver }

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

// awaited yields those whose answer the card waits for, and who can give it.
func (ch *change) awaited(yield func(user string) bool) {
	for p := range ch.people() {
		if ch.Awaits(p) && !yield(p.User) {
			return
		}
	}
}

// people is World.People with this change's own effects.
func (ch *change) people() iter.Seq[Person] {
	if len(ch.People) == 0 {
		return ch.world.People()
	}
	var all []Person
	for _, p := range ch.People {
		p.Member, p.Unreachable = ch.world.InGroup(p.User), p.Unreachable || ch.world.Inactive(p.User)
		all = append(all, p)
	}
	for p := range ch.world.People() {
		if _, changed := ch.changed[UserKey(p.User)]; !changed {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Person) int { return byUserKey(a.User, b.User) })
	return slices.Values(all)
}

// UserKey folds a WeCom user id, which is case-insensitive.
func UserKey(user string) string { return strings.ToLower(user) }

// SameUser reports whether two ids name one person.
func SameUser(a, b string) bool { return strings.EqualFold(a, b) }

func byUserKey(a, b string) int { return strings.Compare(UserKey(a), UserKey(b)) }

func hasUser(users []string, user string) bool {
	return slices.ContainsFunc(users, func(u string) bool { return SameUser(u, user) })
}

func withoutUser(users []string, user string) []string {
	return slices.DeleteFunc(slices.Clone(users), func(u string) bool { return SameUser(u, user) })
}
