package view

import (
	"cmp"
	"encoding/json"
	"time"

	"dibs/internal/card"
)

// Explanations has one for each person who was meant, since two may share a name.
type Explanations struct {
	Items []Explanation `json:"items"`
}

// Explanation says how things stand for one person on one card, and why.
type Explanation struct {
	User    string    `json:"user"`
	Name    string    `json:"name,omitempty"`
	Cause   card.Why  `json:"cause" enum:"counted,awaits_others,awaits_backend,holds,backend_failed,rejected_by_other,cancelled_since,expired_since,silenced,withdrew,released,taken_back,hold_lapsed,handed_over,excused,too_late,at_limit,own_request,not_holder,incomplete,unidentified,too_soon,not_asked,not_yet_asked,requester,unsent,ended_unsent,send_failed,merged,unreachable,inactive,notice,unlisted,no_press"`
	Message string    `json:"message" doc:"The cause in English, with what to do about it."`
	At      time.Time `json:"at,omitzero" doc:"When the cause came about."`

	Other      string `json:"other,omitempty" doc:"Who won, rejected, took over or gave the order."`
	OtherName  string `json:"other_name,omitempty"`
	Reason     string `json:"reason,omitempty" doc:"The words that came with the cause, or an error. With no_press, unlisted and notice it is that of a failed message which may have been theirs."`
	Waiting    *Wait  `json:"waiting,omitempty" doc:"unsent: what their message waits for."`
	MergedInto string `json:"merged_into,omitempty" doc:"merged: the summary that they got."`

	PressedAt time.Time    `json:"pressed_at,omitzero" doc:"Their latest press, if they made any."`
	Verdict   card.Verdict `json:"verdict,omitempty" doc:"What came of that press."`
}

// ExplanationOf returns the public form of x, without the names.
func ExplanationOf(user string, x card.Explanation) Explanation {
	return Explanation{
		User: user, Cause: x.Why, Message: whyText(x), At: TimeOf(x.At), Other: x.Other, Reason: x.Reason, MergedInto: idOf(x.Summary),
		PressedAt: TimeOf(x.LastPress.At), Verdict: x.LastPress.Verdict,
	}
}

func whyText(x card.Explanation) string {
	other := cmp.Or(x.Other, "somebody else")
	tooLate := "Their press came too late: the card had ended."
	if x.Other != "" {
		tooLate = "Their press came too late: " + other + " had decided it."
	}
	const lost = " If they did press, WeCom could not reach dibs, or there was no leader: run `dibs doctor`, and have them press again."
	return map[card.Why]string{
		card.WhyCounted:         "Their answer counted, and the card is completed. If their copy has not changed, another press redraws it.",
		card.WhyAwaitsOthers:    "Their answer counted, and the card waits for other people.",
		card.WhyAwaitsBackend:   "Their answer counted, and the card waits for its backend; see `dibs queue`.",
		card.WhyHolds:           "They hold the card, and have not pressed Done.",
		card.WhyBackendFailed:   "Their answer counted, but the backend then failed; mend it, and run `dibs card retry`.",
		card.WhyRejectedByOther: "Their approval counted, but " + other + " rejected the card.",
		card.WhyCancelledSince:  "Their answer counted, but the card was then cancelled.",
		card.WhyExpiredSince:    "Their answer counted, but the card expired before enough others answered.",
		card.WhySilenced:        "They silenced the alert, which does not take it.",
		card.WhyWithdrew:        "They are the requester, and withdrew the request.",

		card.WhyReleased:   "They won the card, and released it.",
		card.WhyTakenBack:  "They won the card, and an order took it back.",
		card.WhyHoldLapsed: "They won the card, and lost it when the hold ran out.",
		card.WhyHandedOver: "Their place was handed over to " + other + ".",
		card.WhyExcused:    "They were asked in a step that passed without them.",

		card.WhyTooLate:      tooLate,
		card.WhyAtLimit:      "Their press changed nothing: they held as many of the pool's cards as they may. They must finish or release one.",
		card.WhyOwnRequest:   "Their press changed nothing: a requester cannot approve their own request.",
		card.WhyNotHolder:    "Their press changed nothing: " + other + " held the card.",
		card.WhyIncomplete:   "Their press changed nothing: a question was left unanswered. They should choose, and submit again.",
		card.WhyUnidentified: "Their press changed nothing: the bot had not learned who they are. They should press again.",
		card.WhyTooSoon:      "Their press changed nothing: a requester may remind once an hour.",
		card.WhyNotAsked:     "The card never asked them. Check the user id; `dibs card send --to` adds people.",

		card.WhyNotYetAsked: "The card has not asked them yet: they belong to a later step or an escalation.",
		card.WhyRequester:   "They are the requester, so the card does not wait for them.",
		card.WhyUnsent:      "Their message is still in the queue.",
		card.WhyEndedUnsent: "They never got the card: it ended before their message was sent.",
		card.WhySendFailed:  "They never got the card: their message could not be sent.",
		card.WhyMerged:      "In a storm of alerts, they were sent a summary in place of this card.",
		card.WhyUnreachable: "They never got the card: WeCom refused the recipient. Check the user id, and that the app is visible to them.",
		card.WhyInactive:    "The directory has them as disabled, not activated, or gone.",
		card.WhyNotice:      "The notice was sent, and has nothing to press.",
		card.WhyUnlisted:    "No press of theirs is on record. The card went to people whom dibs cannot list, so it is not known whether they got it." + lost,
		card.WhyNoPress:     "The card was sent to them, and no answer of theirs is on record." + lost,
	}[x.Why]
}

// Outdated says that a dead call no longer tells how its card stands.
type Outdated struct {
	Since   card.Overtaking `json:"since" enum:"cancelled,released,completed,decided" doc:"What has happened to the card since. A retry sends the call as it was."`
	Dropped bool            `json:"dropped" doc:"A retry of all dead jobs drops this one, since its decision was called off. Only a retry of this job sends it."`
}

// Preview is what a request for a card would make.
type Preview struct {
	Face      json.RawMessage `json:"face" doc:"WeCom's template_card JSON, with its text cut as it would be sent."`
	People    int             `json:"people" doc:"How many would be asked at once."`
	Unlisted  bool            `json:"unlisted" doc:"It would also go to people who cannot be counted: a chat, or a group that the directory lacks."`
	Strangers []string        `json:"strangers" doc:"Those who are named, and whom the directory does not have as active."`
}
