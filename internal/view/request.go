package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"dibs/internal/card"
)

// NewCard asks for a card.
type NewCard struct {
	App  string    `json:"app,omitempty" doc:"The app that sends the card to people. Give this or bot."`
	Bot  string    `json:"bot,omitempty" doc:"The bot that posts the card to a group chat."`
	To   Audience  `json:"to"`
	Rule card.Rule `json:"rule" enum:"claim,approve,poll,notice"`

	Title        string          `json:"title,omitempty" doc:"Required, unless template_card is given."`
	Text         string          `json:"text,omitempty"`
	Fields       []Field         `json:"fields,omitempty" doc:"Up to 6 rows."`
	Link         string          `json:"link,omitempty"`
	Labels       *Labels         `json:"labels,omitempty"`
	Select       *Question       `json:"select,omitempty" doc:"A drop-down on a claim or an approval."`
	TemplateCard json.RawMessage `json:"template_card,omitempty" doc:"WeCom's own card JSON, in place of title, text, fields, link and questions."`

	Seats     int        `json:"seats,omitempty" minimum:"1" doc:"claim: how many people win. 1 unless given."`
	Hold      bool       `json:"hold,omitempty" doc:"claim: the winner later presses Done or Release."`
	Need      Need       `json:"need,omitempty" doc:"approve: how many must approve, or \"all\". 1 unless given."`
	Requester string     `json:"requester,omitempty" doc:"approve: may not approve, and is told the end."`
	Options   []Option   `json:"options,omitempty" doc:"poll: makes it a vote."`
	Multiple  bool       `json:"multiple,omitempty" doc:"poll: a voter may choose several options."`
	Questions []Question `json:"questions,omitempty" doc:"poll: makes it a form of up to 3 drop-downs."`

	ExpiresIn Duration     `json:"expires_in,omitempty" example:"30m"`
	Escalate  []Escalation `json:"escalate,omitempty"`

	Backend  string          `json:"backend,omitempty" doc:"The backend that hears the card's events."`
	Ref      string          `json:"ref,omitempty" doc:"Your own id for the card, by which it can be listed."`
	Metadata json.RawMessage `json:"metadata,omitempty" doc:"A JSON object of up to 8 KiB, which comes back with the card."`
	OrderKey string          `json:"order_key,omitempty" doc:"Cards with the same key are sent in order."`

	Priority card.Priority `json:"priority,omitempty" enum:"high,normal,low" doc:"What waits leaves by priority. A notice is low unless given, and the rest normal."`
}

// Audience is who a card goes to: people of an app, or a bot's chat.
type Audience struct {
	Users       []string `json:"users,omitempty"`
	Departments []int64  `json:"departments,omitempty"`
	Tags        []int64  `json:"tags,omitempty"`
	Everyone    bool     `json:"everyone,omitempty"`
	Chat        string   `json:"chat,omitempty"`
}

// Labels rename buttons.
type Labels struct {
	Claim    string `json:"claim,omitempty"`
	Done     string `json:"done,omitempty"`
	Release  string `json:"release,omitempty"`
	Approve  string `json:"approve,omitempty"`
	Reject   string `json:"reject,omitempty"`
	Submit   string `json:"submit,omitempty"`
	Received string `json:"received,omitempty"`
}

// Question is a drop-down.
type Question struct {
	Key     string   `json:"key,omitempty" doc:"Names the answer. Unless given, it is \"select\", or \"q1\", \"q2\" and \"q3\" in a form."`
	Title   string   `json:"title,omitempty"`
	Options []Option `json:"options"`
}

// Option is one possible answer. Its id is its text, unless given.
type Option struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
}

// UnmarshalJSON takes a bare text as well as an object.
func (o *Option) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &o.Text) == nil {
		return nil
	}
	type object Option
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if dec.Decode((*object)(o)) != nil {
		return errors.New(`options: each must be a text, or an object with the texts "id" and "text"`)
	}
	return nil
}

// Need is a number of approvals in decimal, or "all". In JSON the first is a number.
type Need string

// MarshalJSON writes a number as a number.
func (n Need) MarshalJSON() ([]byte, error) {
	if count, err := strconv.Atoi(string(n)); err == nil {
		return json.Marshal(count)
	}
	return json.Marshal(string(n))
}

// UnmarshalJSON takes any value, so that Spec can name the field of a wrong one.
func (n *Need) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(n)) != nil || string(data) == `""` {
		*n = Need(data)
	}
	return nil
}

// Escalation asks more people if the card is still open.
type Escalation struct {
	After Duration `json:"after" example:"10m" doc:"Counted from the card's opening."`
	To    Audience `json:"to,omitzero" doc:"Left out, those who have not answered are reminded."`
}

// Duration is a length of time such as "90s", "1h30m" or "7d".
type Duration string

// Parse reads a duration. An empty one is zero.
func (d Duration) Parse() (time.Duration, error) {
	days, rest, hasDays := strings.Cut(string(d), "d")
	if !hasDays {
		days, rest = "0", days
	}
	n, daysErr := strconv.ParseUint(days, 10, 16)
	parsed, err := time.ParseDuration(cmp.Or(rest, "0"))
	total := time.Duration(n)*24*time.Hour + parsed
	if daysErr != nil || err != nil || parsed < 0 || total < 0 {
		return 0, errors.New(`must be a duration such as "90s", "1h30m" or "7d"`)
	}
	return total, nil
}

// Order says who gives an order to a card or a queue, and why.
type Order struct {
	Actor  string `json:"actor,omitempty" doc:"The person on whose behalf the call is made."`
	Reason string `json:"reason,omitempty"`
}

// Completion is the order that completes a card, with a result to draw on it.
type Completion struct {
	Order
	Result
}

// Resend is the order that sends a card again.
type Resend struct {
	Order
	To Audience `json:"to,omitzero" doc:"Left out, those who have not answered are reminded."`
}

// Spec converts everything but the audience, the template and the backend's
// events. It refuses what a spec cannot express; card.Spec.Prepare checks the
// rest. Errors are *card.FieldError.
func (n NewCard) Spec() (card.Spec, error) {
	s := card.Spec{
		Channel: card.App.Named(n.App), Rule: n.Rule,
		Title: n.Title, Text: n.Text, Fields: storedFields(n.Fields), Link: n.Link, Labels: (*card.Labels)(n.Labels),
		Seats: n.Seats, Hold: n.Hold, NeedAll: n.Need == "all", Requester: n.Requester,
		Questions: n.questions(), Backend: n.Backend, Ref: n.Ref, OrderKey: n.OrderKey, Priority: n.Priority,
	}
	if n.Bot != "" {
		s.Channel = card.Bot.Named(n.Bot)
	}
	err := n.checkCombinations()
	if err != nil {
		return s, err
	}
	if n.Need != "" && !s.NeedAll {
		if s.Need, err = strconv.Atoi(string(n.Need)); err != nil || s.Need < 1 {
			return s, wrong("need", `must be a whole number from 1 up, or "all"`)
		}
	}
	if given(n.Metadata) {
		var compact bytes.Buffer
		if json.Compact(&compact, n.Metadata) != nil || compact.Bytes()[0] != '{' {
			return s, wrong("metadata", "must be a JSON object")
		}
		s.Metadata = compact.Bytes()
	}
	if s.ExpiresIn, err = n.ExpiresIn.Parse(); err != nil {
		return s, wrong("expires_in", err.Error())
	}
	if n.ExpiresIn != "" && s.ExpiresIn == 0 {
		return s, wrong("expires_in", "is zero; leave it out for a card that never expires")
	}
	for i, e := range n.Escalate {
		after, err := e.After.Parse()
		if err != nil {
			return s, wrong(fmt.Sprintf("escalate[%d].after", i), err.Error())
		}
		s.Escalate = append(s.Escalate, card.Escalation{After: after, To: card.Audience(e.To)})
	}
	return s, nil
}

// HasTemplate reports whether the content is given as WeCom's own JSON.
func (n NewCard) HasTemplate() bool { return given(n.TemplateCard) }

func (n NewCard) checkCombinations() error {
	vote, form, poll := n.Options != nil, n.Questions != nil, n.Rule == card.RulePoll
	content := n.Title+n.Text+n.Link != "" || len(n.Fields) > 0 || vote || form || n.Select != nil
	switch {
	case (n.App == "") == (n.Bot == ""):
		return wrong("app", "give either app, to reach people, or bot, to reach a group chat")
	case n.HasTemplate() && content:
		return wrong("template_card", "takes the place of title, text, fields, link, select, options and questions; remove those")
	case vote && !poll:
		return wrong("options", `belongs to rule "poll"; for a drop-down on this card use select`)
	case form && !poll:
		return wrong("questions", `belongs to rule "poll"; for a drop-down on this card use select`)
	case vote && form:
		return wrong("questions", "cannot go with options; a poll is a vote or a form")
	case form && len(n.Questions) == 0:
		return wrong("questions", `is empty; give 1 to 3, or leave it out for a single "received" button`)
	case n.Select != nil && poll:
		return wrong("select", `belongs to rules "claim" and "approve"; a poll takes options or questions`)
	case n.Multiple && !vote:
		return wrong("multiple", "needs options to choose from")
	}
	return nil
}

func (n NewCard) questions() (all []card.Question) {
	add := func(q Question, key string, widget card.Widget) {
		options := Map(q.Options, func(o Option) card.Option { return card.Option{ID: cmp.Or(o.ID, o.Text), Text: o.Text} })
		all = append(all, card.Question{Key: cmp.Or(q.Key, key), Title: q.Title, Widget: widget, Options: options})
	}
	switch {
	case n.Select != nil:
		add(*n.Select, "select", card.Dropdown)
	case n.Multiple:
		add(Question{Options: n.Options}, "vote", card.Checkboxes)
	case n.Options != nil:
		add(Question{Options: n.Options}, "vote", card.Radio)
	}
	for i, q := range n.Questions {
		add(q, "q"+strconv.Itoa(i+1), card.Dropdown)
	}
	return all
}

func given(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func wrong(field, problem string) error { return &card.FieldError{Field: field, Problem: problem} }
