package view

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// Event says who did what to a card, and when.
type Event struct {
	ID        string    `json:"id" doc:"Unique to the event."`
	Type      string    `json:"type" enum:"card.created,card.sent,card.send_failed,card.resent,card.merged,card.pressed,card.menu,card.acted,card.claimed,card.approved,card.rejected,card.closed,card.processed,card.released,card.done,card.escalated,card.expired,card.cancelled,card.failed,card.retried,card.redrawn,card.stuck,card.step_approved,card.assigned,card.cosigned,card.edited,card.acknowledged"`
	Timestamp time.Time `json:"timestamp"`
	CardID    string    `json:"card_id"`
	Ref       string    `json:"ref,omitempty"`
	Version   uint32    `json:"version" doc:"The card's version once the event had happened."`
	Actor     string    `json:"actor,omitempty" doc:"The presser, or the name given with an API call."`
	ActorName string    `json:"actor_name,omitempty" doc:"The presser's name, if this node has looked it up. Feeds never have it."`
	Client    string    `json:"client,omitempty" doc:"The API client that made the call."`
	Reason    string    `json:"reason,omitempty"`

	Key        string       `json:"key,omitempty" doc:"The key of the button that was pressed."`
	Selections []Selection  `json:"selections,omitempty"`
	Chosen     []string     `json:"chosen,omitempty" doc:"The texts of the options that the press chose. Feeds never have it."`
	Verdict    card.Verdict `json:"verdict,omitempty" doc:"What came of a press." enum:"won,approved,rejected,answered,done,released,acted,too_late,already_answered,not_asked,own_request,not_holder,incomplete,unidentified,refreshed,at_limit,renewed,nudged,too_soon,withdrawn"`
	Particulars
	UserName string  `json:"user_name,omitempty" doc:"Like actor_name."`
	FromName string  `json:"from_name,omitempty" doc:"Like actor_name."`
	Result   *Result `json:"result,omitempty" doc:"card.processed: a backend's answer that came when the card no longer waited for it."`
}

// Particulars are what some events add. Backend calls have them too.
type Particulars struct {
	User string `json:"user,omitempty" doc:"Who was assigned the card, or made a cosigner."`
	From string `json:"from,omitempty" doc:"Whose place they took."`
	Step int    `json:"step,omitempty" doc:"The step that the event is about."`
}

func particularsOf(e card.Event) Particulars {
	return Particulars{User: e.User, From: e.From, Step: e.Step}
}

// EventOf returns the public form of e. The spec is that of its card, or nil if
// the card is gone.
func EventOf(e store.Event, spec *card.Spec) Event {
	v := Event{
		ID: e.ID(), Type: "card." + string(e.Type), Timestamp: TimeOf(e.At), CardID: e.Card.String(),
		Version: e.Version, Actor: e.Actor, Client: e.Client, Reason: e.Reason,
		Key: e.Key, Selections: selectionsOf(e.Selections), Verdict: e.Verdict, Particulars: particularsOf(e.Event), Result: resultOf(e.Result),
	}
	if spec != nil {
		v.Ref = spec.Ref
	}
	return v
}
