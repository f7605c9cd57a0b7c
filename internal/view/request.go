package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/internal/card"
)

// NewCard asks for a card.
type NewCard struct {
	App  string    `json:"app,omitempty" doc:"The app that sends the card to people. Give this or bot."`
	Bot  string    `json:"bot,omitempty" doc:"The bot that posts the card to a group chat."`
	To   Audience  `json:"to" required:"false" doc:"Required, unless steps is given."`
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
	Need      Need       `json:"need,omitempty" doc:"approve: how many must approve, or \"all\". 1 unless given. poll: \"all\" ends it once every member of its groups has answered."`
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

	Steps       []NewStep `json:"steps,omitempty" doc:"approve: up to 10, one after another, in place of to, need and escalate."`
	SkipRepeats bool      `json:"skip_repeats,omitempty" doc:"An earlier approval counts at a later step whose own to holds the same person."`
	Reasons     []string  `json:"reasons,omitempty" doc:"approve: up to 9, offered to whoever rejects."`
	CC          Audience  `json:"cc,omitzero" doc:"approve: told the end."`

	Pool    string   `json:"pool,omitempty" doc:"With hold: the pool, of this app or bot, in which the card counts against its holder."`
	MaxHeld int      `json:"max_held,omitempty" minimum:"1" doc:"Nobody wins the card while they hold this many of its pool."`
	HoldFor Duration `json:"hold_for,omitempty" example:"30m" doc:"With hold: the card is released after this long, unless its holder renews."`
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

// DurationOf writes a duration without the units that are zero.
func DurationOf(d time.Duration) (text Duration) {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}, {time.Millisecond, "ms"}} {
		if d >= unit.length {
			text, d = text+Duration(fmt.Sprint(int64(d/unit.length), unit.name)), d%unit.length
		}
	}
	return text
}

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

// Spec converts everything but the audience, the template and the backend's
// events. It refuses what a spec cannot express; card.Spec.Prepare checks the
// rest. Errors are *card.FieldError.
func (n NewCard) Spec() (card.Spec, error) {
	s := card.Spec{
		Channel: n.Channel(), Rule: n.Rule,
		Title: n.Title, Text: n.Text, Fields: storedFields(n.Fields), Link: n.Link, Labels: (*card.Labels)(n.Labels),
		Seats: n.Seats, Hold: n.Hold, Requester: n.Requester,
		Questions: n.questions(), Backend: n.Backend, Ref: n.Ref, OrderKey: n.OrderKey, Priority: n.Priority,
		SkipRepeats: n.SkipRepeats, Reasons: n.Reasons, CC: n.CC.Stored(), Pool: n.Pool, MaxHeld: n.MaxHeld,
	}
	var errs [6]error
	errs[0] = n.checkCombinations()
	s.Need, s.NeedAll, errs[1] = n.Need.parse("need")
	s.Metadata, errs[2] = storedMetadata(n.Metadata)
	s.ExpiresIn, errs[3] = n.ExpiresIn.parseSpan("expires_in")
	s.HoldFor, errs[4] = n.HoldFor.parseSpan("hold_for")
	s.Escalate, errs[5] = storedEscalations("", n.Escalate)
	err := cmp.Or(errs[:]...)
	if n.Steps != nil {
		s.Steps = make([]card.Step, len(n.Steps))
	}
	for i := 0; i < len(n.Steps) && err == nil; i++ {
		s.Steps[i], err = n.Steps[i].stored(fmt.Sprintf("steps[%d].", i))
	}
	return s, err
}

// Channel is the app or the bot that the request names.
func (n NewCard) Channel() card.Destination {
	if n.Bot != "" {
		return card.Bot.Named(n.Bot)
	}
	return card.App.Named(n.App)
}

func (n Need) parse(field string) (count int, all bool, err error) {
	if n == "" || n == "all" {
		return 0, n == "all", nil
	}
	if count, err = strconv.Atoi(string(n)); err != nil || count < 1 {
		return 0, false, wrong(field, `must be a whole number from 1 up, or "all"`)
	}
	return count, false, nil
}

// parseSpan is for a field in which zero would mean "not given".
func (d Duration) parseSpan(field string) (time.Duration, error) {
	span, err := d.Parse()
	if err != nil {
		return 0, wrong(field, err.Error())
	}
	if d != "" && span == 0 {
		return 0, wrong(field, "is zero; leave it out for no limit")
	}
	return span, nil
}

func storedMetadata(metadata json.RawMessage) ([]byte, error) {
	if !given(metadata) {
		return nil, nil
	}
	var compact bytes.Buffer
	if json.Compact(&compact, metadata) != nil || compact.Bytes()[0] != '{' {
		return nil, wrong("metadata", "must be a JSON object")
	}
	return compact.Bytes(), nil
}

func storedEscalations(prefix string, all []Escalation) (stored []card.Escalation, err error) {
	for i, e := range all {
		after, err := e.After.Parse()
		if err != nil {
			return nil, wrong(fmt.Sprintf("%sescalate[%d].after", prefix, i), err.Error())
		}
		stored = append(stored, card.Escalation{After: after, To: e.To.Stored()})
	}
	return stored, nil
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
	case slices.ContainsFunc(n.Steps, NewStep.namesNobody):
		return wrong(fmt.Sprintf("steps[%d].to", slices.IndexFunc(n.Steps, NewStep.namesNobody)), "names nobody; give users, departments, tags, a rota or manager")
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
