package face

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dibs/internal/card"
)

// MaxTemplateBytes bounds a template_card, which every press must read.
const MaxTemplateBytes = 32 << 10

// Import checks a template_card in WeCom's own JSON, and fills in spec's
// Template, Title, Buttons, MenuKeys and Questions. spec's Channel and Rule must
// be set. Errors are *card.FieldError.
//
// What a button means depends on the rule. In a claim, the button with the key
// "claim", or else the first, claims, and the others are only recorded. In an
// approval the keys must say which is which, since a guess could turn a no into
// a yes. In a poll each button is an answer.
func Import(raw []byte, spec *card.Spec) error {
	f, err := decodeTemplate(raw)
	if err != nil {
		return err
	}
	c := checker{inChat: spec.InChat(), keys: map[string]bool{}}
	c.face(f)
	buttons := c.meanings(f, spec.Rule)
	if c.err != nil {
		return c.err
	}
	canonical, err := json.Marshal(f)
	if err != nil {
		return fieldError("", "%v", err)
	}
	spec.Template, spec.Title = canonical, cmp.Or(f.Heading.Title, f.Text)
	spec.Buttons, spec.Questions, spec.MenuKeys = buttons, questions(f, spec.Rule), nil
	for _, item := range f.Menu.Items {
		spec.MenuKeys = append(spec.MenuKeys, item.Key)
	}
	return nil
}

func fieldError(path, format string, args ...any) error {
	return &card.FieldError{Field: join(".", "template_card", path), Problem: fmt.Sprintf(format, args...)}
}

func decodeTemplate(raw []byte) (Face, error) {
	if len(raw) > MaxTemplateBytes {
		return Face{}, fieldError("", "is %d bytes, over the limit of %d; shorten it", len(raw), MaxTemplateBytes)
	}
	var given struct {
		Face
		TaskID string `json:"task_id"`
	}
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(raw, []byte("\ufeff"))))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&given); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			// The path names embedded Go types too, which alone have capitals.
			path := slices.DeleteFunc(strings.Split(mismatch.Field, "."), func(s string) bool { return s != strings.ToLower(s) })
			return Face{}, fieldError(join(".", path...), "cannot be a JSON %s; see WeCom's description of template cards", mismatch.Value)
		}
		return Face{}, fieldError("", "%s; give the template_card object of WeCom's message/send", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return Face{}, fieldError("", "has more after its closing brace; give one object")
	}
	if given.TaskID != "" {
		return Face{}, fieldError("task_id", "is set by dibs; remove it, and put your own id in ref")
	}
	return given.Face, nil
}

// meanings gives each callback button its move under rule.
func (c *checker) meanings(f Face, rule card.Rule) []card.Button {
	var buttons []card.Button
	var paths []string
	for i, b := range f.Buttons {
		if b.callsBack() {
			buttons, paths = append(buttons, card.Button{Key: b.Key}), append(paths, at("button_list", i)+".key")
		}
	}
	if f.Submit.Key != "" {
		buttons, paths = append(buttons, card.Button{Key: f.Submit.Key}), append(paths, "submit_button.key")
	}
	switch {
	case rule == card.RuleNotice && len(buttons) > 0:
		c.fail(paths[0], `a notice asks nothing; use rule "poll", or a text_notice`)
	case rule != card.RuleNotice && len(buttons) == 0:
		c.fail("card_type", `rule %q needs a button that calls back; add one, or use rule "notice"`, rule)
	}

	claims := max(0, slices.IndexFunc(buttons, func(b card.Button) bool { return b.Key == string(card.MoveClaim) }))
	for i := range buttons {
		b := &buttons[i]
		switch {
		case rule == card.RulePoll:
			b.Means = card.MoveAnswer
		case rule == card.RuleApprove:
			if b.Means = approvalMove(b.Key); b.Means == "" {
				c.fail(paths[i], `must be "approve" or "reject" on an approval; put other actions in action_menu`)
			}
		case i == claims:
			b.Means = card.MoveClaim
		default:
			b.Means = card.MoveRefresh
		}
		c.unreserved(paths[i], b.Key, b.Means)
	}
	if rule == card.RuleApprove && !slices.ContainsFunc(buttons, func(b card.Button) bool { return b.Means == card.MoveApprove }) {
		c.fail("button_list", `needs a button with the key "approve"`)
	}
	return buttons
}

func approvalMove(key string) card.Move {
	switch strings.ToLower(key) {
	case "approve", "agree", "accept", "yes":
		return card.MoveApprove
	case "reject", "refuse", "deny", "no":
		return card.MoveReject
	}
	return ""
}

// buttonQuestion is the key of the question that a poll's buttons answer.
const buttonQuestion = "button_list"

func questions(f Face, rule card.Rule) []card.Question {
	var all []card.Question
	pressed := card.Question{Key: buttonQuestion, Widget: card.ButtonRow}
	for _, b := range f.Buttons {
		if b.callsBack() {
			pressed.Options = append(pressed.Options, card.Option{ID: b.Key, Text: b.Text})
		}
	}
	if rule == card.RulePoll && len(pressed.Options) > 1 {
		all = append(all, pressed)
	}
	for _, s := range append([]Selector{f.Selection}, f.Selectors...) {
		if s.Key == "" {
			continue
		}
		q := card.Question{Key: s.Key, Title: s.Title, Widget: card.Dropdown}
		for _, o := range s.Options {
			q.Options = append(q.Options, card.Option(o))
		}
		all = append(all, q)
	}
	if f.Type == Vote {
		q := card.Question{Key: f.Checkbox.Key, Widget: card.Radio}
		if f.Checkbox.Mode == 1 {
			q.Widget = card.Checkboxes
		}
		for _, choice := range f.Checkbox.Choices {
			q.Options = append(q.Options, card.Option{ID: choice.ID, Text: choice.Text})
		}
		all = append(all, q)
	}
	return all
}
