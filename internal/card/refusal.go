package card

import (
	"fmt"
	"slices"
)

// Refusal says why a request changed nothing. It is a code, so that its wording
// is no part of what is stored.
type Refusal struct {
	Code RefusalCode `cbor:"1,keyasint"`
	// Subject and Count are the details that each code names.
	Subject string `cbor:"2,keyasint,omitempty"`
	Count   int    `cbor:"3,keyasint,omitempty"`
	State   State  `cbor:"4,keyasint,omitempty"`
}

// RefusalCode is a cause of refusal.
type RefusalCode string

// The refusals of format 1, each with its details.
const (
	WrongState     RefusalCode = "wrong_state"   // the order's verb; the card's state
	UnknownOrder   RefusalCode = "unknown_order" // the verb
	ContentUnknown RefusalCode = "content_unknown"
	IsSummary      RefusalCode = "is_summary"
	NobodyPending  RefusalCode = "nobody_pending"
	TooManyPeople  RefusalCode = "too_many_people" // how many the card would name; from format 2 on, perhaps the field
	TooManySends   RefusalCode = "too_many_sends"  // how many it has had
	NoSuchCard     RefusalCode = "no_such_card"    // its id
	NoSuchJob      RefusalCode = "no_such_job"     // the destination; the job's id
	UnknownAction  RefusalCode = "unknown_action"  // the action
	BacklogFull    RefusalCode = "backlog_full"    // the destination; how many jobs wait
	KeyReused      RefusalCode = "key_reused"
)

// The refusals that came with format 2.
const (
	OtherState       RefusalCode = "other_state"        // the state that the order asked for; the card's
	MembersUnknown   RefusalCode = "members_unknown"    // the request's field
	TooFewPeople     RefusalCode = "too_few_people"     // the field
	TooManyApprovers RefusalCode = "too_many_approvers" // the field
	TooManyCosigners RefusalCode = "too_many_cosigners"
	AlreadyAnswered  RefusalCode = "already_answered"  // the user
	AlreadyAsked     RefusalCode = "already_asked"     // the user
	NotPending       RefusalCode = "not_pending"       // the user
	OwnRequest       RefusalCode = "own_request"       // the user
	CannotBeReached  RefusalCode = "cannot_be_reached" // the user
	NeedsAll         RefusalCode = "needs_all"
	AtLimit          RefusalCode = "at_limit"      // the user; the limit
	AlreadySeen      RefusalCode = "already_seen"  // the field
	CannotExpire     RefusalCode = "cannot_expire" // the card's state
)

// Unfit reports whether the cause lies with the people whom a request names, and not
// with the card's state. The same request may succeed once the directory has changed.
func (r Refusal) Unfit() bool {
	return slices.Contains([]RefusalCode{MembersUnknown, TooFewPeople, TooManyApprovers, OwnRequest, CannotBeReached}, r.Code)
}

// abandon refuses an input that has already had effects.
func (ch *change) abandon(code RefusalCode, subject string) {
	ch.refuse(code, subject)
	ch.abandoned = true
}

func (ch *change) refuse(code RefusalCode, subject string) {
	ch.Refusal = &Refusal{Code: code, Subject: subject}
}

func (ch *change) refuseInState(verb Verb) {
	ch.Refusal = &Refusal{Code: WrongState, Subject: string(verb), State: ch.State}
}

// TextAtFormat1 is what format 1 stores in place of a code, and so must not change.
func (r Refusal) TextAtFormat1() string {
	switch r.Code {
	case WrongState:
		return fmt.Sprintf("the card is %s; %s needs %s", r.State, r.Subject, map[Verb]string{
			Cancel:   "a card that has not ended",
			Close:    "an open poll, or an open claim with some seats taken (cancel ends any card)",
			Complete: "a card that is processing, held, or failed in its backend",
			Release:  "a held card",
			Retry:    "a card that failed in its backend",
			Resend:   "a card that has not ended",
		}[Verb(r.Subject)])
	case UnknownOrder:
		return "unknown order " + r.Subject
	case ContentUnknown:
		return "another system sent this card, so its content is unknown; post a new card"
	case IsSummary:
		return "this card is a summary; send the cards that it stands for"
	case NobodyPending:
		return "nobody who was named is still pending; say in `to` who should get the card"
	case TooManyPeople:
		return fmt.Sprintf("the card would name %d people, over the limit of %d; post a new card", r.Count, MaxUsers)
	case TooManySends:
		return fmt.Sprintf("the card has been sent %d times, and the limit is %d; post a new card", r.Count, MaxSends)
	case NoSuchCard:
		return "there is no card " + r.Subject
	case NoSuchJob:
		return fmt.Sprintf("%s has no dead job %d; `dibs queue jobs` lists them", r.Subject, uint64(r.Count))
	case UnknownAction:
		return fmt.Sprintf("unknown action %q", r.Subject)
	case BacklogFull:
		return fmt.Sprintf("%s has %d jobs waiting, which is the limit (max_backlog); try again later, and see `dibs queue`", r.Subject, r.Count)
	case KeyReused:
		return "this Idempotency-Key was used for a different request; use a new key, or repeat that request unchanged"
	}
	return string(r.Code)
}
