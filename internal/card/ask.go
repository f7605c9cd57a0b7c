package card

import "slices"

// Message is a send to queue.
type Message struct {
	To Audience
	// Note marks a short message about the card, in place of the card itself.
	Note bool
	// Continues marks a further part of the message before it, which named too many for one.
	Continues bool
	// Rota is the one through which some of To were found, if any.
	Rota string
}

// Created asks a new card's first people.
type Created struct{ To Audience }

func (c Created) apply(ch *change) {
	switch unknown := ch.unknownRota(c.To); {
	case unknown != "":
		ch.abandon(NoSuchRota, unknown)
	case len(ch.Spec.Steps) > 0:
		ch.beginSteps()
	case c.To.Rota != "" && ch.Spec.NeedAll:
		ch.askAll(c.To)
	case c.To.Rota != "" && ch.tooFewOnCall(c.To):
		ch.abandon(TooFewPeople, "to")
	case !ch.Spec.NeedsMembers(c.To):
		ch.askOrAbandon(c.To)
	case ch.Spec.NeedAll:
		ch.askAll(c.To)
	case !ch.world.Lists(c.To):
		ch.abandon(MembersUnknown, "escalate")
	default:
		ch.askOrAbandon(c.To)
	}
}

// askAll names every member, so that the card knows when all have answered.
func (ch *change) askAll(to Audience) {
	users, known := ch.expand(to)
	switch {
	case !known:
		ch.abandon(MembersUnknown, "to")
	case len(users) == 0:
		ch.abandon(TooFewPeople, "to")
	case ch.Spec.Rule == RuleApprove && len(users) > MaxWinners:
		ch.abandon(TooManyApprovers, "to")
	default:
		if ch.Spec.Rule == RuleApprove {
			ch.Needed = len(users)
		}
		ch.askOrAbandon(Audience{Users: users})
		ch.creditRota(0, to.Rota)
	}
}

// expand lists the people whom an audience means, less the requester.
func (ch *change) expand(to Audience) (users []string, known bool) {
	if to.HasGroups() {
		if !ch.world.Lists(to) {
			return nil, false
		}
		users = ch.world.Members(to)
	}
	return withoutUser(Distinct(slices.Concat(ch.withOnCall(to).Users, users)), ch.Spec.Requester), true
}

// askOrAbandon is for an input that is of no use unless the card is sent.
func (ch *change) askOrAbandon(to Audience) {
	ch.Refusal = ch.ask(to)
	ch.abandoned = ch.Refusal != nil
}

// askOrSay is for an input that stands even if the card cannot be sent.
func (ch *change) askOrSay(to Audience) {
	if refusal := ch.ask(to); refusal != nil {
		ch.emit(EventSendFailed, By{Reason: refusal.TextAtFormat1()})
	}
}

// ask sends the card to an audience, or says why it cannot. An empty audience
// means whoever the card waits for.
func (ch *change) ask(to Audience) *Refusal {
	if to.Empty() {
		if to = ch.reminded(); to.Empty() {
			return &Refusal{Code: NobodyPending}
		}
		return ch.send(to)
	}
	rota, sent := to.Rota, len(ch.Messages)
	if rota != "" && len(ch.world.OnCall(rota)) == 0 {
		return &Refusal{Code: NoSuchRota, Subject: rota}
	}
	if to = ch.withOnCall(to); ch.Step() > 0 {
		users, known := ch.expand(to)
		if !known {
			return &Refusal{Code: MembersUnknown, Subject: "to"}
		}
		if to = (Audience{Users: users}); to.Empty() {
			return &Refusal{Code: TooFewPeople, Subject: "to"}
		}
	}
	if named := ch.Named + ch.strangers(to.Users); named > MaxUsers {
		return &Refusal{Code: TooManyPeople, Count: named}
	}
	refusal := ch.send(to)
	if refusal == nil {
		ch.Public = ch.Public || to.Public()
		ch.name(to.Users)
		ch.creditRota(sent, rota)
	}
	return refusal
}

func (ch *change) reminded() Audience {
	switch {
	case ch.Spec.InChat():
		return Audience{Chat: ch.Spec.Chat}
	case ch.State == Held && ch.world.Format() >= 2:
		return Audience{Users: ch.Winners}
	}
	return Audience{Users: slices.Collect(ch.awaited)}
}

func (ch *change) send(to Audience) *Refusal {
	sends, more := ch.world.Sends()+len(ch.Messages), 1
	if ch.world.Format() < 2 {
		more = len(to.Split())
	}
	if sends+more > MaxSends {
		return &Refusal{Code: TooManySends, Count: sends}
	}
	ch.queue(Message{To: to})
	return nil
}

func (ch *change) tell(to Audience) { ch.queue(Message{To: to, Note: true}) }

func (ch *change) queue(m Message) {
	for i, part := range m.To.Split() {
		m.To, m.Continues = part, i > 0 && ch.world.Format() >= 2
		ch.Messages = append(ch.Messages, m)
	}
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
	for _, user := range slices.SortedStableFunc(slices.Values(users), byUserKey) {
		p := ch.person(user)
		if ch.names(p) {
			continue
		}
		if !p.Named {
			ch.Named++
		}
		p.Named, p.Step, p.HandedOver = true, ch.Step(), false
		ch.setPerson(p)
	}
}

// AskAgain sends a fresh card, once a round, for one that has opened again while
// its copies cannot be redrawn.
type AskAgain struct {
	// Unlisted holds the card's groups whose members are not known.
	Unlisted Audience
}

func (a AskAgain) apply(ch *change) {
	if ch.State != Open || ch.AskedAgain {
		return
	}
	ch.AskedAgain = true
	to := a.Unlisted
	if !to.Everyone {
		reminded := ch.reminded()
		to.Users, to.Chat = reminded.Users, reminded.Chat
	}
	if !to.Empty() {
		_ = ch.send(to) // At the limit on sends, the card is reported stale.
	}
}

// tellOfEnd tells the requester and cc if the card, which was in the given state, has ended.
func (ch *change) tellOfEnd(was State) {
	if !ch.State.Ended() || ch.State == was || ch.Spec.Requester == "" && ch.Spec.CC.Empty() || ch.Spec.InChat() {
		return
	}
	to := ch.withOnCall(ch.Spec.CC)
	// By user id where that can be done, so that a requester among them is told once.
	if users, known := ch.expand(to); known {
		to = Audience{Users: users}
	}
	if ch.Spec.Requester != "" && !to.Everyone {
		to.Users = slices.Concat([]string{ch.Spec.Requester}, to.Users)
	}
	if !to.Empty() {
		ch.tell(to)
	}
}
