package view

import (
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// Detail is a card with its delivery.
type Detail struct {
	Card
	WinnerNames []string  `json:"winner_names,omitempty" doc:"The names of winners, with the id in place of one that this node has not looked up yet. Left out if it knows none."`
	Delivery    Delivery  `json:"delivery"`
	To          *Audience `json:"to,omitempty" doc:"Whom the card, or its present step, was first sent to. Only a card that is read alone has it."`
	Template    bool      `json:"template,omitempty" doc:"It came as a template_card, so its content cannot be edited."`
	NeedAll     bool      `json:"need_all,omitempty" doc:"It needs all whom it first asked, so no people can be added."`
	ToGroups    bool      `json:"to_groups,omitempty" doc:"It has gone to a department, a tag, everyone or a chat, so it asked more people than named counts."`
}

// Delivery sums up the messages that carry a card.
type Delivery struct {
	State       card.Delivery `json:"state" enum:"queued,accepted,unconfirmed,failed,merged"`
	Unreachable []string      `json:"unreachable" doc:"The first 1,000 named people who got nothing."`
	Stale       bool          `json:"stale" doc:"Some copy may be out of date, and cannot be redrawn until someone presses it."`
	Redrawing   bool          `json:"redrawing" doc:"A redraw is queued."`
	Error       string        `json:"error,omitempty"`
	MergedInto  string        `json:"merged_into,omitempty" doc:"The summary that was sent in place of this alert."`
	Waiting     *Wait         `json:"waiting,omitempty" doc:"What a queued send waits for. Only a card that is read alone has it."`
}

// DetailOf returns the public form of d.
func DetailOf(d *store.Detail) Detail {
	c, from := d.Card, d.Delivery
	// Anybody may press an adopted card or a summary, whomever it went to.
	toGroups := c.Public && !c.Spec.Adopted() && c.Digest == nil
	return Detail{Card: CardOf(c), Template: c.Spec.Template != nil, NeedAll: c.Spec.NeedAll, ToGroups: toGroups, Delivery: Delivery{
		State: from.State, Unreachable: List(from.Unreachable), Stale: from.Stale, Redrawing: from.Redrawing,
		Error: from.Error, MergedInto: idOf(from.MergedInto),
	}}
}

// Over reports whether a wait for the card is at an end. A notice is completed from
// the start, but fails if it then reaches nobody.
func (d Detail) Over() bool {
	return d.State.Ended() && (d.Rule != card.RuleNotice || d.Delivery.State != card.Queued)
}

// Person is someone whom a card asked, or who answered it.
type Person struct {
	User        string        `json:"user"`
	Name        string        `json:"name,omitempty" doc:"The person's name, if this node has looked it up."`
	Departments []string      `json:"departments,omitempty" doc:"The names of their departments, if the directory has them."`
	Status      card.Standing `json:"status" enum:"answered,pending,unreachable,excused" doc:"Excused: their step passed without them, or they handed over."`
	Step        int           `json:"step,omitempty" doc:"The last step in which they were asked."`
	Named       bool          `json:"named" doc:"Asked by name, and not only through a department, a tag or a chat."`
	Answer      card.Move     `json:"answer,omitempty" enum:"claim,approve,reject,answer"`
	AnsweredAt  time.Time     `json:"answered_at,omitzero"`
	Selections  []Selection   `json:"selections"`
	Chosen      []string      `json:"chosen,omitempty" doc:"The texts of the options that they chose."`
}

// PersonOf returns where p stands on a card.
func PersonOf(p card.Person, c card.Card) Person {
	v := Person{User: p.User, Status: c.Standing(p), Step: p.Step, Named: p.Named, Selections: []Selection{}}
	if v.Status == card.HasAnswered {
		v.Answer, v.AnsweredAt, v.Selections = p.Answer.Move, TimeOf(p.Answer.At), selectionsOf(p.Answer.Selections)
		v.Chosen = c.Spec.Chosen("", p.Answer.Selections)
	}
	return v
}

// People is a page of a card's people.
type People struct {
	Page[Person]
	Counts *PeopleCounts `json:"counts,omitempty" doc:"Of all the card's people, whatever the filter. Only the first page has it."`
	// Warning is set if the list is not whole.
	Warning string `json:"warning,omitempty" doc:"Says why, if the card went to people who cannot be listed until they answer."`
}

// PeopleCounts counts a card's people by their status.
type PeopleCounts struct {
	Answered    int `json:"answered"`
	Pending     int `json:"pending"`
	Unreachable int `json:"unreachable"`
	Excused     int `json:"excused"`
}

// Add counts one person.
func (c *PeopleCounts) Add(status card.Standing) {
	switch status {
	case card.HasAnswered:
		c.Answered++
	case card.Pending:
		c.Pending++
	case card.Unreachable:
		c.Unreachable++
	case card.Excused:
		c.Excused++
	}
}

// Page is one part of a listing.
type Page[T any] struct {
	Items      []T    `json:"items"`
	More       bool   `json:"more" doc:"Whether to ask for another page. It can be true after a short or empty one."`
	NextCursor string `json:"next_cursor,omitempty" doc:"The cursor of the next page. Events always have one, from which to ask again later."`
}

// AlertReceipt answers an alert's webhook.
type AlertReceipt struct {
	CardID  string     `json:"card_id,omitempty" doc:"The card of the group, or of an array's first event. A late or unknown report has none."`
	State   card.State `json:"state,omitempty"`
	Created bool       `json:"created"`

	Status   string `json:"status,omitempty" doc:"Only with format = \"events\", as are message and dedup_key."`
	Message  string `json:"message,omitempty"`
	DedupKey string `json:"dedup_key,omitempty"`
}

func idOf(id card.ID) string {
	if id.IsZero() {
		return ""
	}
	return id.String()
}
