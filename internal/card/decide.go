package card

import "iter"

// Input is something that can happen to a card.
type Input interface{ apply(*change) }

// World is all that the rules may know besides the card and the input. It only
// answers questions: whatever is to change comes back as Effects.
type World interface {
	Now() Time
	// Format is the stored format in force. At each, the rules must go on doing
	// exactly what the release that froze it did.
	Format() int
	// Person returns what the card knows of user, which may be only the id.
	Person(user string) Person
	// People yields all whom the card knows, the members of its groups too, in the
	// order of their UserKey. Whoever is Inactive comes as Unreachable.
	People() iter.Seq[Person]
	// InGroup reports whether user was in one of the card's groups when it was sent.
	InGroup(user string) bool
	// KnowsEverybody reports whether People holds all whose presses count.
	KnowsEverybody() bool
	// RealUser turns an id from a bot's press into the directory's, if that is known.
	RealUser(user string) string
	// Sends counts the times that the card, or a note about it, has been sent.
	Sends() int

	// Lists reports whether the directory has every group of an audience, and
	// Members returns their active members.
	Lists(to Audience) bool
	Members(to Audience) []string
	// Inactive is true of someone whom the directory has as disabled or gone.
	// Reachable is true of its active members, or of anyone if there is none.
	Inactive(user string) bool
	Reachable(user string) bool
	// OnCall returns who is on call now: somebody, unless there is no such rota.
	OnCall(rota string) []string
	// Holdings counts, up to limit, the cards of the card's pool whose Holder is user.
	Holdings(user string, limit int) int
}

// Effects is what a decision changes besides the card. It commits with the card.
type Effects struct {
	Events []Event
	// Refusal says why an order changed nothing.
	Refusal *Refusal
	// Verdict is a press's own result.
	Verdict Verdict
	// People are those of whom the card now knows something new.
	People   []Person
	Messages []Message
	// Await is the event whose backend call now holds the card in Processing.
	Await EventType
}

// By says who gave an order and why.
type By struct {
	Actor  string `cbor:"1,keyasint,omitempty"`
	Reason string `cbor:"2,keyasint,omitempty"`
	Client string `cbor:"3,keyasint,omitempty"`
}

// Decide returns what an input makes of a card.
func Decide(c Card, in Input, world World) (Card, Effects) {
	ch := change{Card: c, world: world, now: world.Now()}
	// The deadline binds even if its timer has not fired yet. But old data
	// cannot tell whether the card was decided in time.
	if _, rewound := in.(Rewound); !rewound {
		ch.expire()
	}
	in.apply(&ch)
	if ch.abandoned {
		return c, Effects{Refusal: ch.Refusal}
	}
	ch.tellOfEnd(c.State)
	return ch.Card, ch.Effects
}

// change is a card being decided, with the effects so far.
type change struct {
	Card
	Effects
	world World
	now   Time
	// changed holds the place in Effects.People of each UserKey.
	changed map[string]int
	// abandoned takes the whole change back.
	abandoned bool
}

func (ch *change) enter(state State) {
	ch.State = state
	ch.redraw()
	ch.Stuck = ch.Stuck && state == Open
	ch.HeldUntil, ch.HolderReminded = 0, false
}

// redraw says that the card's face has changed.
func (ch *change) redraw() {
	ch.Version++
	ch.ChangedAt = ch.now
}

// nextRound opens the card afresh.
func (ch *change) nextRound() {
	ch.Round++
	ch.Answers, ch.Escalated, ch.Cosigners, ch.AskedAgain, ch.Stuck = 0, 0, nil, false, false
	ch.OpenedAt = ch.now
	ch.enter(Open)
}

func (ch *change) emit(t EventType, by By) {
	ch.Events = append(ch.Events, Event{
		Type: t, At: ch.now, Version: ch.Version, Actor: by.Actor, Client: by.Client, Reason: by.Reason,
	})
}

// decide closes the round. The backend, if it listens, has the next word.
func (ch *change) decide(o Outcome, by By) {
	ch.Outcome, ch.DecidedAt = o, ch.now
	if ch.Spec.BackendHears(EventType(o)) {
		ch.enter(Processing)
		ch.Await = EventType(o)
	} else {
		ch.finish()
	}
	ch.emit(EventType(o), by)
}

// finish moves a decided card on, once no backend is left to wait for.
func (ch *change) finish() {
	if ch.Spec.Hold {
		ch.hold()
	} else {
		ch.enter(Completed)
	}
}
