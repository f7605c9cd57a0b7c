// Package view holds the public JSON of dibs: what the API takes and gives,
// what the command line reads, and what backends and feeds are sent.
//
// These are not the stored types, so either can change without the other.
// Times are RFC 3339 in UTC, a list is never null, and a conversion depends on
// nothing but its arguments, so a repeated backend call has the same body.
package view

import (
	"encoding/json"
	"time"

	"dibs/internal/card"
)

// Card is a card without its delivery.
type Card struct {
	ID      string       `json:"id"`
	App     string       `json:"app,omitempty"`
	Bot     string       `json:"bot,omitempty"`
	Chat    string       `json:"chat,omitempty"`
	Rule    card.Rule    `json:"rule" enum:"claim,approve,poll,notice"`
	State   card.State   `json:"state" enum:"open,processing,held,completed,expired,cancelled,failed"`
	Outcome card.Outcome `json:"outcome,omitempty" enum:"claimed,approved,rejected,closed"`
	Winners []string     `json:"winners" doc:"The claimers, the approvers, or the one who rejected, in order."`
	Version uint32       `json:"version" doc:"Rises whenever the card's face changes."`
	Round   uint32       `json:"round" doc:"Starts at 1, and rises with each release."`

	Title  string  `json:"title"`
	Text   string  `json:"text,omitempty"`
	Fields []Field `json:"fields"`
	Link   string  `json:"link,omitempty"`

	Seats     int    `json:"seats,omitempty"`
	Hold      bool   `json:"hold,omitempty"`
	Need      int    `json:"need,omitempty"`
	Requester string `json:"requester,omitempty"`

	Named      int         `json:"named" doc:"How many people were asked by name."`
	Answers    int         `json:"answers" doc:"How many presses counted in this round."`
	Escalated  int         `json:"escalated,omitempty" doc:"How many escalations were made in this round."`
	Selections []Selection `json:"selections" doc:"What came with the deciding press."`
	Tally      []Tally     `json:"tally" doc:"A poll's answers so far."`
	Result     *Result     `json:"result,omitempty"`
	Reason     string      `json:"reason,omitempty" doc:"Why the card was cancelled or failed."`

	Client   string          `json:"client,omitempty" doc:"The API client that asked for the card."`
	Backend  string          `json:"backend,omitempty"`
	Ref      string          `json:"ref,omitempty"`
	OrderKey string          `json:"order_key,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	TaskID   string          `json:"task_id,omitempty" doc:"The task_id of an adopted card, which another system sent."`
	Alert    *Alert          `json:"alert,omitempty"`
	Summary  *Summary        `json:"summary,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at" doc:"When version last rose."`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`

	// What follows came after format 1, so it must be left out while it is empty.

	Priority card.Priority `json:"priority,omitempty" enum:"high,normal,low"`
	EndedAt  time.Time     `json:"ended_at,omitzero"`
	Stuck    bool          `json:"stuck,omitempty" doc:"The card is open, and those whom it reached can no longer decide it."`

	Step            int      `json:"step,omitempty" doc:"The present step, from 1. need, answers and cosigners are that step's."`
	Steps           []Step   `json:"steps,omitempty"`
	Cosigners       []string `json:"cosigners,omitempty" doc:"They must approve too, and do not count towards need."`
	Reasons         []string `json:"reasons,omitempty"`
	RejectionReason string   `json:"rejection_reason,omitempty" doc:"The one of reasons that the rejecter chose."`

	Pool      string    `json:"pool,omitempty"`
	MaxHeld   int       `json:"max_held,omitempty"`
	HoldFor   Duration  `json:"hold_for,omitempty"`
	HeldUntil time.Time `json:"held_until,omitzero" doc:"When the card is released, unless its holder renews."`

	Cover *Cover `json:"cover,omitempty" doc:"Set on a card that asks for cover on a rota."`
}

// Field is one labelled row of a card.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value" required:"false"`
}

// Result is what a backend has to say. It is drawn on every copy of the card.
type Result struct {
	Text   string  `json:"text,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	Link   string  `json:"link,omitempty"`
}

// Selection is what a person chose for one question.
type Selection struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}

// Tally counts the answers to one question.
type Tally struct {
	Question string  `json:"question"`
	Title    string  `json:"title,omitempty"`
	Options  []Count `json:"options"`
}

// Count is how many people chose an option.
type Count struct {
	ID    string `json:"id"`
	Text  string `json:"text"`
	Count int    `json:"count"`
}

// Alert is what a card made from an alert adds.
type Alert struct {
	Severity   string          `json:"severity,omitempty"`
	Resolution card.Resolution `json:"resolution,omitempty" enum:"resolved,superseded"`
	SilencedBy string          `json:"silenced_by,omitempty"`
	// These came after format 1.
	SilenceFailed bool `json:"silence_failed,omitempty" doc:"Alertmanager did not take the silence, so the card is live again."`
	Acknowledged  bool `json:"acknowledged,omitempty" doc:"Its sender acknowledged it, which stops the escalation."`
}

// Summary describes the alerts that one card stands for in a storm.
type Summary struct {
	Count  int      `json:"count"`
	Titles []string `json:"titles" doc:"The first few."`
}

// CardOf returns the public form of c.
func CardOf(c card.Card) Card {
	v := cardAtFormat1(c)
	v.Priority, v.Stuck = c.Urgency(), c.Stuck
	v.Step, v.Steps, v.Cosigners, v.Reasons, v.RejectionReason = c.Step(), stepsOf(c), c.Cosigners, c.Spec.Reasons, c.RejectionReason
	v.Pool, v.MaxHeld, v.HoldFor, v.HeldUntil = c.Spec.Pool, c.Spec.MaxHeld, DurationOf(c.Spec.HoldFor), TimeOf(c.HeldUntil)
	if v.Alert != nil {
		v.Alert.SilenceFailed, v.Alert.Acknowledged = c.ActionFailed, c.Acknowledged
	}
	v.Cover = coverOf(c.Spec.Cover)
	if c.State.Ended() {
		v.EndedAt = TimeOf(c.ChangedAt)
	}
	if c.State == card.Held {
		v.ExpiresAt = time.Time{}
	}
	if c.Step() > 0 {
		v.Round = 1 // Inside, each step is a round.
	}
	return v
}

// cardAtFormat1 is all that a backend call has of a card if it was queued at
// format 1. It must not change.
func cardAtFormat1(c card.Card) Card {
	s := c.Spec
	v := Card{
		ID: c.ID.String(), Chat: s.Chat, Rule: s.Rule, State: c.State, Outcome: c.Outcome,
		Winners: List(c.Winners), Version: c.Version, Round: c.Round,
		Title: s.Title, Text: s.Text, Fields: fieldsOf(s.Fields), Link: s.Link,
		Hold: s.Hold, Requester: s.Requester,
		Named: c.Named, Answers: c.Answers, Escalated: c.Escalated,
		Selections: selectionsOf(c.Selections), Tally: []Tally{}, Reason: c.Reason,
		Client: s.Client, Backend: s.Backend, Ref: s.Ref, OrderKey: s.OrderKey, Metadata: s.Metadata, TaskID: s.ForeignTask,
		CreatedAt: TimeOf(c.ID.CreatedAt()), UpdatedAt: TimeOf(c.ChangedAt),
		DecidedAt: TimeOf(c.DecidedAt), ExpiresAt: TimeOf(c.ExpiresAt()),
	}
	if s.InChat() {
		v.Bot = s.Channel.Name()
	} else {
		v.App = s.Channel.Name()
	}
	switch s.Rule {
	case card.RuleClaim:
		v.Seats = c.Seats()
	case card.RuleApprove:
		v.Need = c.Need()
	case card.RulePoll:
		v.Tally = tallyOf(c)
	case card.RuleNotice:
	}
	v.Result = resultOf(c.Result)
	if s.Alert != nil {
		v.Alert = &Alert{Severity: s.Alert.Severity, Resolution: c.Resolution, SilencedBy: c.ActedBy}
	}
	if d := c.Digest; d != nil {
		v.Summary = &Summary{Count: d.Count, Titles: List(d.Titles)}
	}
	return v
}

func resultOf(r *card.Result) *Result {
	if r == nil {
		return nil
	}
	return &Result{Text: r.Text, Fields: fieldsOf(r.Fields), Link: r.Link}
}

// Stored returns the result as a card holds it.
func (r Result) Stored() card.Result {
	return card.Result{Text: r.Text, Fields: storedFields(r.Fields), Link: r.Link}
}

func tallyOf(c card.Card) []Tally {
	all := make([]Tally, len(c.Spec.Questions))
	for i, q := range c.Spec.Questions {
		all[i] = Tally{Question: q.Key, Title: q.Title, Options: make([]Count, len(q.Options))}
		for j, option := range q.Options {
			all[i].Options[j] = Count{ID: option.ID, Text: option.Text}
			if i < len(c.Tally) {
				all[i].Options[j].Count = c.Tally[i][j]
			}
		}
	}
	return all
}

func fieldsOf(fields []card.Field) []Field {
	return Map(fields, func(f card.Field) Field { return Field(f) })
}

func storedFields(fields []Field) []card.Field {
	return Map(fields, func(f Field) card.Field { return card.Field(f) })
}

func selectionsOf(selections []card.Selection) []Selection {
	return Map(selections, func(s card.Selection) Selection { return Selection{s.Question, List(s.Options)} })
}
