package view

import (
	"encoding/json"

	"dibs/internal/card"
)

// Order says who gives an order to a card or a queue, and why.
type Order struct {
	Actor  string `json:"actor,omitempty" doc:"The person on whose behalf the call is made."`
	Reason string `json:"reason,omitempty"`
}

// CardOrder is what every order to a card may say.
type CardOrder struct {
	Order
	IfState card.State `json:"if_state,omitempty" enum:"open,processing,held,completed,expired,cancelled,failed" doc:"Answer 409 unless the card is in this state."`
}

// Completion is the order that completes a card, with a result to draw on it.
type Completion struct {
	CardOrder
	Result
}

// Resend is the order that sends a card again.
type Resend struct {
	CardOrder
	To Audience `json:"to,omitzero" doc:"Left out, those who have not answered are reminded, or the holder."`
}

// Assignment is the order that gives a claim, or a place in an approval, to somebody.
type Assignment struct {
	CardOrder
	User string `json:"user"`
	From string `json:"from,omitempty" doc:"approve: whose place the user takes. On a held claim, it refuses the order if somebody else holds it."`
}

// Cosigning is the order that makes an approval need one more person.
type Cosigning struct {
	CardOrder
	User string `json:"user"`
}

// Edit changes a card. What it leaves out stays as it is.
type Edit struct {
	CardOrder
	Title     *string         `json:"title,omitempty"`
	Text      *string         `json:"text,omitempty" doc:"An empty text removes it; likewise fields and link."`
	Fields    *[]Field        `json:"fields,omitempty"`
	Link      *string         `json:"link,omitempty"`
	Metadata  json.RawMessage `json:"metadata,omitempty" doc:"Replaces the whole object."`
	Priority  card.Priority   `json:"priority,omitempty" enum:"high,normal,low"`
	ExpiresIn Duration        `json:"expires_in,omitempty" doc:"Counted from now."`
}

// Changes converts the edit. Errors are *card.FieldError.
func (e Edit) Changes() (c card.Changes, err error) {
	c = card.Changes{Title: e.Title, Text: e.Text, Link: e.Link, Priority: e.Priority}
	if e.Fields != nil {
		c.Fields = new(storedFields(*e.Fields))
	}
	if c.Metadata, err = storedMetadata(e.Metadata); err != nil {
		return c, err
	}
	c.ExpiresIn, err = e.ExpiresIn.parseSpan("expires_in")
	return c, err
}
