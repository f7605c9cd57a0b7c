package card

import (
	"slices"
	"strings"
)

// Message is a send to queue.
type Message struct {
	To Audience
	// Note marks a short message about the card, in place of the card itself.
	Note bool
}

// Created asks a new card's first people.
type Created struct{ To Audience }

func (c Created) apply(ch *change) { ch.askOrAbandon(c.To) }

// askOrAbandon is for an input that is of no use unless the card is sent.
func (ch *change) askOrAbandon(to Audience) {
	ch.Refusal = ch.ask(to)
	ch.abandoned = ch.Refusal != nil
}

// ask sends the card to an audience, or says why it cannot. An empty audience
// means those who have not answered.
func (ch *change) ask(to Audience) *Refusal {
	if to.Empty() {
		if to = (Audience{Users: ch.pending(), Chat: ch.Spec.Chat}); to.Empty() {
			return &Refusal{Code: NobodyPending}
		}
	} else if named := ch.Named + ch.strangers(to.Users); named > MaxUsers {
		return &Refusal{Code: TooManyPeople, Count: named}
	}
	parts := to.Split()
	if sends := ch.world.Sends() + len(ch.Messages); sends+len(parts) > MaxSends {
		return &Refusal{Code: TooManySends, Count: sends}
	}
	ch.Public = ch.Public || to.Public()
	ch.name(to.Users)
	for _, part := range parts {
		ch.Messages = append(ch.Messages, Message{To: part})
	}
	return nil
}

// pending lists those who were named, can be reached and have not answered.
func (ch *change) pending() (users []string) {
	for p := range ch.people() {
		if p.Named && p.Standing(ch.Round) == Pending && !SameUser(p.User, ch.Spec.Requester) {
			users = append(users, p.User)
		}
	}
	return users
}

func (ch *change) strangers(users []string) (n int) {
	for _, user := range users {
		if p := ch.person(user); !p.Named && p.Answer == nil {
			n++
		}
	}
	return n
}

// name adds people to those whose presses count. It takes them in the order of
// their keys, which is the cheapest to store.
func (ch *change) name(users []string) {
	byKey := func(a, b string) int { return strings.Compare(UserKey(a), UserKey(b)) }
	for _, user := range slices.SortedStableFunc(slices.Values(users), byKey) {
		if p := ch.person(user); !p.Named {
			p.Named = true
			ch.Named++
			ch.setPerson(p)
		}
	}
}

// tellOfEnd sends the requester a note if the card, which was in the given state, has ended.
func (ch *change) tellOfEnd(was State) {
	if ch.Spec.Requester != "" && !ch.Spec.InChat() && ch.State.Ended() && ch.State != was {
		ch.Messages = append(ch.Messages, Message{To: Audience{Users: []string{ch.Spec.Requester}}, Note: true})
	}
}
