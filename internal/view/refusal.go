package view

import (
	"fmt"

	"dibs/internal/card"
	"dibs/store"
)

// Refusal words why a command changed nothing, and what to do about it. If the
// cause lies in one field of the request, whatever the card's state, it names that.
func Refusal(refusal *store.Refusal) (field, message string) {
	r := refusal.Cause
	if r == nil {
		return "", refusal.Message
	}
	switch r.Code {
	case card.MembersUnknown:
		return r.Subject, "needs the members of a department or a tag that is not in the app's directory; " +
			"check the id and the app's visible range, run `dibs directory sync`, and see `dibs doctor`"
	case card.TooFewPeople:
		return r.Subject, "has too few active people to decide it (a requester may not approve, nor may anyone who has left); ask others, or give a step a fallback"
	case card.TooManyApprovers:
		return r.Subject, fmt.Sprintf(`has more than the %d people who can all approve; give need a number, or use a poll`, card.MaxWinners)
	case card.TooManyPeople:
		return r.Subject, fmt.Sprintf(`the card would name %d people, over the limit of %d; post a new card, or send to departments or tags without steps or need "all"`, r.Count, card.MaxUsers)
	case card.OwnRequest:
		return "user", r.Subject + " is the requester, who may not approve; choose somebody else"
	case card.CannotBeReached:
		return "user", r.Subject + " cannot be reached by this app; check the id, and run `dibs directory sync` if they have just joined; " +
			"if the card has already failed to reach them, send it to them again first"
	case card.AlreadyOver:
		return "end", "has passed, and the past cannot be changed"
	}
	if message, ok := rotaRefusal(*r); ok {
		return "", message
	}
	return "", conflict(*r)
}

func conflict(r card.Refusal) string {
	switch r.Code {
	case card.WrongState:
		if needs := map[card.Verb]string{
			card.Release: "a held card, or one with hold that failed in its backend",
			card.Assign:  "an open or held claim, or an open approval",
			card.Cosign:  "an open approval",
			card.Edit:    "a card that has not ended",
		}[card.Verb(r.Subject)]; needs != "" {
			return fmt.Sprintf("the card is %s; %s needs %s", r.State, r.Subject, needs)
		}
	case card.OtherState:
		return fmt.Sprintf("the card is %s, and if_state asks for %s; read it again before deciding", r.State, r.Subject)
	case card.NeedsAll:
		return `the step needs "all" of its people, and a newcomer's approval would pass it without one of them; use assign to replace somebody, or cosign to add`
	case card.NobodyPending:
		return "nobody is known to be pending: all have answered or cannot be reached, or they are in a group that was not in the directory; say in `to` who should get the card"
	case card.TooManyCosigners:
		return fmt.Sprintf("the approval has its limit of %d cosigners; use steps for more", card.MaxCosigners)
	case card.AlreadyAnswered:
		return r.Subject + " has already answered or holds the card, and nobody counts twice; choose somebody else"
	case card.AlreadyAsked:
		return r.Subject + " is already needed for this approval, and nobody counts twice; choose somebody else"
	case card.NotPending:
		return r.Subject + " has no place to hand over: the card does not wait for them, nor do they hold it; `dibs card people` shows who does"
	case card.AtLimit:
		return fmt.Sprintf("%s already holds the limit of %d cards in this pool (max_held); choose somebody else, or release one", r.Subject, r.Count)
	case card.AlreadySeen:
		return r.Subject + " cannot change once a poll has an answer, since people answered what they saw; only priority and expires_in can"
	case card.CannotExpire:
		return fmt.Sprintf("the card is %s, and only an open one can expire; leave out expires_in", r.State)
	}
	return r.TextAtFormat1()
}
