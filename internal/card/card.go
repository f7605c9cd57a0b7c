// Package card holds what a card says, the state it is in, and the rules that
// move it: Decide(card, input, world) gives the next card and its effects.
//
// Everything here is pure: no clock, no storage and no wording. Decide never
// changes the card it is given, so a Card may be shared between goroutines.
// The types are stored as they are, so their cbor keys are part of the format.
package card

import (
	"cmp"
	"slices"
	"time"
)

// Time is an instant in Unix milliseconds. Zero means never.
type Time int64

// At converts a wall-clock time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Time converts back to a wall-clock time, in UTC.
func (t Time) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns t+d, to the millisecond.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// State is where a card is in its life.
type State string

// The states of a card.
const (
	Open       State = "open"
	Processing State = "processing"
	Held       State = "held"
	Completed  State = "completed"
	Expired    State = "expired"
	Cancelled  State = "cancelled"
	Failed     State = "failed"
)

// Ended reports whether nothing more happens to a card unless someone retries it.
func (s State) Ended() bool { return s != Open && s != Processing && s != Held }

// Outcome is how a card was decided.
type Outcome string

// The outcomes. A notice and an undecided card have none.
const (
	Claimed  Outcome = "claimed"
	Approved Outcome = "approved"
	Rejected Outcome = "rejected"
	Closed   Outcome = "closed"
)

// Resolution says why the source of a card in a series ended it.
type Resolution string

// The resolutions.
const (
	Resolved   Resolution = "resolved"
	Superseded Resolution = "superseded" // a later episode began before word of this one's end
)

// Card is one card as of some command.
type Card struct {
	ID     ID    `cbor:"1,keyasint"`
	Spec   *Spec `cbor:"2,keyasint"`
	Status `cbor:"3,keyasint"`
}

// Status is the part of a card that changes. Its size does not grow with the
// number of answers or recipients, which are stored beside it.
type Status struct {
	State State `cbor:"1,keyasint"`
	// Version rises whenever the shared face changes.
	Version uint32 `cbor:"2,keyasint"`
	// Round starts at 1 and rises with each release, or each step.
	Round   uint32  `cbor:"3,keyasint"`
	Outcome Outcome `cbor:"4,keyasint,omitempty"`
	// Winners are those whose presses decide the card, in order: the claimers,
	// the approvers, or the one who rejected.
	Winners []string `cbor:"5,keyasint,omitempty"`
	// Selections came with the deciding press of a claim or an approval.
	Selections []Selection `cbor:"6,keyasint,omitempty"`
	// Tally counts a poll's answers, by question and then by option.
	Tally [][]int `cbor:"7,keyasint,omitempty"`
	// Answers counts the presses that counted in this round.
	Answers int `cbor:"8,keyasint,omitempty"`
	// Named counts the people who were asked by name.
	Named int `cbor:"9,keyasint,omitempty"`
	// Public is set once the card went to a department, a tag, everyone or a
	// chat. Until then only named people's presses count.
	Public bool `cbor:"10,keyasint,omitempty"`

	// OpenedAt starts the timers: when the round began.
	OpenedAt  Time `cbor:"11,keyasint"`
	DecidedAt Time `cbor:"12,keyasint,omitempty"`
	// ChangedAt is when Version last rose.
	ChangedAt Time `cbor:"13,keyasint"`
	// Escalated counts the escalations made in this round.
	Escalated int `cbor:"14,keyasint,omitempty"`

	// Result is what the backend, or whoever completed the card, had to say.
	Result *Result `cbor:"15,keyasint,omitempty"`
	// Reason explains a cancellation or a failure.
	Reason string `cbor:"16,keyasint,omitempty"`
	// Undeliverable marks a card that failed because it reached nobody.
	Undeliverable bool       `cbor:"17,keyasint,omitempty"`
	Resolution    Resolution `cbor:"18,keyasint,omitempty"`
	// ActedBy pressed the side button, Spec.Action.
	ActedBy string `cbor:"19,keyasint,omitempty"`
	// Digest is set on a summary, which stands for cards that were not sent.
	Digest *Digest `cbor:"20,keyasint,omitempty"`
	// ActedAt goes with ActedBy.
	ActedAt Time `cbor:"21,keyasint,omitempty"`
	// Unanswered marks a failure whose Reason is ours, and not the backend's.
	Unanswered bool `cbor:"22,keyasint,omitempty"`

	// Stuck marks an open card that those it reached can no longer decide.
	Stuck bool `cbor:"23,keyasint,omitempty" since:"2"`
	// Needed takes the place of Spec.Need, if that depends on who was asked.
	Needed int `cbor:"24,keyasint,omitempty" since:"2"`
	// Passed holds the steps that are over, and StepApprovers the present one's approvers.
	Passed        []PassedStep `cbor:"25,keyasint,omitempty" since:"2"`
	StepApprovers []string     `cbor:"26,keyasint,omitempty" since:"2"`
	// Cosigners must all approve in this round, besides those whom it needs.
	Cosigners       []string `cbor:"27,keyasint,omitempty" since:"2"`
	RejectionReason string   `cbor:"28,keyasint,omitempty" since:"2"`
	// NudgedAt and Withdrawn are the requester's doing.
	NudgedAt  Time `cbor:"29,keyasint,omitempty" since:"2"`
	Withdrawn bool `cbor:"30,keyasint,omitempty" since:"2"`
	// Assigned is the latest winner who was given the claim by an order.
	Assigned string `cbor:"31,keyasint,omitempty" since:"2"`
	// HeldUntil is when a hold runs out, under Spec.HoldFor.
	HeldUntil      Time `cbor:"32,keyasint,omitempty" since:"2"`
	HolderReminded bool `cbor:"33,keyasint,omitempty" since:"2"`
	// AskedAgain is set once this round has had a fresh card: see AskAgain.
	AskedAgain bool `cbor:"34,keyasint,omitempty" since:"2"`
	// Revision counts the edits of the spec.
	Revision uint32 `cbor:"35,keyasint,omitempty" since:"2"`
	// ExpiresFrom, if set, takes the place of OpenedAt for Spec.ExpiresIn.
	ExpiresFrom Time `cbor:"36,keyasint,omitempty" since:"2"`

	// Covered is the Revision of an alert's card that somebody closed or silenced.
	Covered uint32 `cbor:"50,keyasint,omitempty" since:"2"`
	// RepeatDue is set once Alert.RepeatAfter has passed.
	RepeatDue    bool `cbor:"51,keyasint,omitempty" since:"2"`
	Acknowledged bool `cbor:"52,keyasint,omitempty" since:"2"`
	// ActionChecked is set once the side button's effect has run out, and
	// ActionFailed if it could not be had.
	ActionChecked bool `cbor:"53,keyasint,omitempty" since:"2"`
	ActionFailed  bool `cbor:"54,keyasint,omitempty" since:"2"`
}

// Result is drawn on every copy of a card.
type Result struct {
	Text   string  `cbor:"1,keyasint,omitempty"`
	Fields []Field `cbor:"2,keyasint,omitempty"`
	Link   string  `cbor:"3,keyasint,omitempty"`
}

// Digest counts the cards merged into a summary, and names the first few.
type Digest struct {
	Count  int      `cbor:"1,keyasint"`
	Titles []string `cbor:"2,keyasint"`
}

// With returns the digest with one more card in it.
func (d Digest) With(title string) *Digest {
	const titlesKept = 5
	d.Count++
	if len(d.Titles) < titlesKept {
		d.Titles = append(slices.Clip(d.Titles), title)
	}
	return &d
}

// New returns a card at version 1, before anyone is asked.
func New(id ID, spec *Spec, now Time) Card {
	c := Card{ID: id, Spec: spec, Status: Status{State: Open, Version: 1, Round: 1, OpenedAt: now, ChangedAt: now}}
	if spec.Rule == RuleNotice {
		c.State = Completed
	}
	return c
}

// FinalFace reports whether the card's face is unpressable. An adopted card is
// greyed as soon as it is won, because its content is not ours to redraw.
func (c Card) FinalFace() bool { return c.State.Ended() || c.Spec.Adopted() && c.State != Open }

// FaceVersion is the version that a copy must show to be up to date.
func (c Card) FaceVersion() uint32 {
	if c.Spec.Adopted() {
		return min(c.Version, 2)
	}
	return c.Version
}

// faceMayChange is wider than !FinalFace: a failed card can still be retried.
func (c Card) faceMayChange() bool {
	return !c.FinalFace() || c.FailedInBackend() && !c.Spec.Adopted()
}

// Need is how many approvals decide the card, or its present step.
func (c Card) Need() int { return cmp.Or(c.Needed, c.Spec.Need, 1) }

// Seats is how many claims decide the card.
func (c Card) Seats() int { return max(c.Spec.Seats, 1) }

// NamesShown is how many winners a face names before it counts the rest.
const NamesShown = 3

// HasWinner reports whether user is among the winners.
func (c Card) HasWinner(user string) bool { return hasUser(c.Winners, user) }
