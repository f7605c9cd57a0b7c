package face

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"dibs/internal/card"
)

// Language is the language of the wording.
type Language string

// The languages. Anything else reads as Chinese.
const (
	Chinese Language = "zh"
	English Language = "en"
)

// Painter draws faces. The zero Painter writes Chinese, with times in China's
// zone.
type Painter struct {
	Language Language
	Zone     *time.Location
	// Page, if set, gives a card's address on the personal page, or "".
	Page func(card.Card) string
}

// People lists the users whose names c's face, replies and note need.
func People(c card.Card) []string {
	first := func(users []string) []string { return users[:min(len(users), card.NamesShown)] }
	var people []string
	if c.State != card.Open {
		people = slices.Clone(first(c.Winners))
	}
	for _, passed := range c.Passed {
		people = append(people, first(passed.Approvers)...)
	}
	people = slices.Concat(people, first(c.StepApprovers), first(c.Cosigners), []string{c.Spec.Requester, c.ActedBy, c.Assigned})
	return slices.DeleteFunc(people, func(user string) bool { return user == "" })
}

// drawing is one card being drawn.
type drawing struct {
	Painter
	card.Card
	names func(user string) string
}

// Face is what everybody's copy of c should show. names turns a user id into
// the name to show.
func (p Painter) Face(c card.Card, names func(user string) string) Face {
	d := drawing{p, c, names}
	return d.finish(d.face())
}

// Announce is Face for a chat, in answer to a press. A press gets one answer, so
// the face for everybody is also all that can tell a latecomer.
func (p Painter) Announce(c card.Card, verdict card.Verdict, names func(user string) string) Face {
	d := drawing{p, c, names}
	f := d.face()
	if verdict == card.VerdictTooLate && c.Outcome != card.Claimed {
		f.Heading.Text = join(separator, f.Heading.Text, p.say("结束后的点击未计入", "Late presses were not counted"))
	}
	return d.finish(f)
}

// Reply is the face for one presser: c's own, what came of the press, and what
// they chose, if that counted.
func (p Painter) Reply(c card.Card, verdict card.Verdict, names func(user string) string, own ...card.Selection) Face {
	d := drawing{p, c, names}
	f, line := d.face(), d.personalLine(verdict)
	move, waits := d.repeatedMove(verdict)
	switch {
	case line == "":
	case c.Spec.Adopted():
		f.ReplaceText = join(separator, line, f.ReplaceText)
	case f.ReplaceText != "" && c.State == card.Completed:
		f.ReplaceText = line
		// A button has room for one name.
		if verdict == card.VerdictTooLate && c.Outcome == card.Claimed && len(c.Winners) == 1 {
			f.ReplaceText = join(separator, line, d.decision())
		}
	default:
		if waits {
			// The button repeats the press, where a refresh would bring back
			// the question that this person has answered.
			f = d.content()
			asButtons(&f)
			f.Source, f.Heading.Text = d.source(f.Source), d.summary()
			d.drawPassed(&f)
			f.Buttons = d.withSideButton(Button{Text: d.answeredLabel(move), Style: Muted, Key: c.Key(move)})
		}
		f.Heading.Text = join(separator, line, f.Heading.Text)
	}
	// A decided claim or approval shows the choice that decided it.
	if waits || c.Spec.Rule == card.RulePoll && c.State != card.Open {
		f.Text = join("\n", d.ownAnswer(own), f.Text)
	}
	// A reply cannot carry link buttons, nor a card of buttons go without one.
	if f.Type == Buttons && !slices.ContainsFunc(f.Buttons, Button.callsBack) {
		f.Buttons = []Button{refreshButton(d.noticeLabel())}
	}
	return d.finish(f)
}

// Note is a short card of its own that tells what became of c, for a requester
// or for a chat whose card cannot be redrawn. It is never redrawn itself.
func (p Painter) Note(c card.Card, names func(user string) string) Face {
	return p.NoteReply(c, card.VerdictRefreshed, names)
}

// NoteReply answers a press on a note with the note as it now stands.
func (p Painter) NoteReply(c card.Card, verdict card.Verdict, names func(user string) string) Face {
	d := drawing{p, c, names}
	f := Face{
		Type:    Buttons,
		Source:  d.source(Source{}),
		Heading: Heading{Title: c.Spec.Title, Text: join(separator, d.personalLine(verdict), d.noteSummary())},
		Action:  d.content().Action,
	}
	if d.drawOutcome(&f); c.Stuck {
		f.Source = d.stuck()
	}
	switch {
	case c.State == card.Open && c.Step() > 0:
		d.drawProgress(&f)
	case f.Action.Type != 0 && verdict == card.VerdictRefreshed:
		f.Type = TextNotice
	default:
		f.Buttons = []Button{refreshButton(p.say("刷新", "Refresh"))}
	}
	return d.finish(f)
}

// Gone answers a press on a card that is no longer stored.
func (p Painter) Gone() Face {
	label := p.say("卡片已失效", "Card gone")
	return Face{
		Type:        Buttons,
		Heading:     Heading{Title: label, Text: p.say("这张卡片已被清理，本次操作未计入", "Nothing was recorded")},
		Buttons:     []Button{refreshButton(label)},
		ReplaceText: label,
	}
}

// finish is the last touch to every face of a card.
func (d drawing) finish(f Face) Face {
	d.linkToPage(&f)
	return d.spill(f)
}

func (d drawing) face() Face {
	if d.Spec.Adopted() {
		return d.adopted()
	}
	if d.Digest != nil {
		return d.digest()
	}
	f := d.content()
	switch {
	case d.asWritten():
		if d.Step() > 0 {
			f.Source.Text, _ = d.stepLabel()
			d.drawPassed(&f)
		}
	case d.Spec.Rule == card.RuleNotice:
		d.finishNotice(&f)
	case d.State == card.Open:
		d.drawOpen(&f)
	default:
		d.drawDecided(&f)
	}
	return f
}

// asWritten reports whether the face is its author's own JSON, untouched.
func (d drawing) asWritten() bool {
	return d.Spec.Template != nil && (d.State == card.Open || d.Spec.Rule == card.RuleNotice)
}

// content is the card as it was asked for, with nothing about its state.
func (d drawing) content() Face {
	if d.Spec.Template != nil {
		if f, ok := template(d.Spec); ok {
			return f
		}
	}
	f := Face{Type: Buttons, Heading: Heading{Title: d.Spec.Title}, Text: d.Spec.Text, Action: link(d.Spec.Link)}
	for _, field := range d.Spec.Fields {
		f.Rows = append(f.Rows, Row{Name: field.Name, Value: field.Value})
	}
	return f
}

func template(spec *card.Spec) (f Face, ok bool) {
	err := json.Unmarshal(spec.Template, &f)
	return f, err == nil
}

// adopted names the winner whatever happens later, since such a card is greyed
// only once.
func (d drawing) adopted() Face {
	switch {
	case d.State == card.Open:
		return Face{}
	case len(d.Winners) > 0:
		return Face{ReplaceText: d.decision()}
	}
	return Face{ReplaceText: d.stateLabel()}
}

func (d drawing) digest() Face {
	f := Face{
		Type:    Buttons,
		Source:  Source{Text: d.say("告警汇总", "Alert summary"), Colour: Red},
		Heading: d.digestHeading(),
		Text:    d.digestLines(),
	}
	d.finishNotice(&f)
	return f
}

// finishNotice gives a notice the link or the button that WeCom insists on.
func (d drawing) finishNotice(f *Face) {
	if f.Action.Type != 0 {
		f.Type = TextNotice
		return
	}
	f.Buttons = []Button{refreshButton(d.noticeLabel())}
	d.grey(f, d.noticeLabel())
}

func (d drawing) drawOpen(f *Face) {
	f.Source, f.Heading.Text = d.source(f.Source), d.summary()
	d.drawSilence(f)
	questions := d.Spec.Questions
	switch {
	case d.Spec.Rule == card.RulePoll && len(questions) > 0:
		d.drawQuestions(f)
		return
	case d.Spec.Rule == card.RulePoll:
		f.Buttons = []Button{d.button(card.MoveAnswer, Primary)}
	case d.Spec.Rule == card.RuleApprove:
		f.Buttons = []Button{d.button(card.MoveApprove, Primary), d.button(card.MoveReject, Danger)}
		if d.drawPassed(f); len(d.Spec.Reasons) > 0 {
			f.Selection = d.reasons()
		}
	default:
		f.Buttons = d.withSideButton(d.button(card.MoveClaim, Primary))
	}
	if len(questions) > 0 {
		f.Selection = selector(questions[0])
	}
}

// drawQuestions makes f a vote or a form. Those have a title, one text and no
// link, so all the rest is written into that text.
func (d drawing) drawQuestions(f *Face) {
	first := d.Spec.Questions[0]
	asking := Face{
		Type: Form, Source: f.Source, Heading: f.Heading,
		Submit: Item{Text: d.moveLabel(card.MoveAnswer), Key: d.Key(card.MoveAnswer)},
	}
	lines := []string{f.Heading.Text}
	if first.Widget == card.Dropdown {
		for _, q := range d.Spec.Questions {
			asking.Selectors = append(asking.Selectors, selector(q))
		}
	} else {
		asking.Type, asking.Checkbox = Vote, checkbox(first)
		const voteTitleLength = 16
		if utf8.RuneCountInString(d.Spec.Title) > voteTitleLength {
			lines = append(lines, d.Spec.Title)
		}
		if first.Title != d.Spec.Title {
			lines = append(lines, first.Title)
		}
	}
	lines = append(lines, f.Text)
	for _, row := range f.Rows {
		lines = append(lines, d.labelled(row.Name, row.Value))
	}
	asking.Heading.Text = join("\n", append(lines, d.Spec.Link)...)
	*f = asking
}

func selector(q card.Question) Selector {
	s := Selector{Key: q.Key, Title: q.Title}
	for _, o := range q.Options {
		s.Options = append(s.Options, Option(o))
	}
	return s
}

func checkbox(q card.Question) Checkbox {
	box := Checkbox{Key: q.Key}
	if q.Widget == card.Checkboxes {
		box.Mode = 1
	}
	for _, o := range q.Options {
		box.Choices = append(box.Choices, Choice{ID: o.ID, Text: o.Text})
	}
	return box
}

func (d drawing) drawDecided(f *Face) {
	asButtons(f)
	f.Source, f.Heading.Text = d.source(f.Source), d.summary()
	d.drawOutcome(f)
	switch {
	case d.State == card.Held:
		f.Buttons = []Button{d.button(card.MoveDone, Primary), d.button(card.MoveRelease, Secondary)}
		if d.Spec.HoldFor > 0 {
			f.Buttons = append(f.Buttons, d.button(card.MoveRenew, Secondary))
		}
		f.Buttons = d.withSideButton(f.Buttons...)
	case d.State == card.Processing:
		f.Buttons = d.withSideButton(refreshButton(d.say("处理中 · 刷新", "Refresh")))
	case d.FailedInBackend():
		// It may yet be retried, and by then only a press can redraw it.
		f.Buttons = []Button{refreshButton(d.say("处理失败 · 刷新", "Refresh"))}
	default:
		f.Buttons = []Button{refreshButton(d.stateLabel())}
		d.grey(f, d.stateLabel())
	}
}

// asButtons takes the questions off a card, and frees the line under its title.
func asButtons(f *Face) {
	f.Type, f.Text, f.Heading.Text = Buttons, join("\n", f.Heading.Text, f.Text), ""
	f.Selection, f.Checkbox, f.Selectors, f.Submit = Selector{}, Checkbox{}, nil, Item{}
}

// drawOutcome adds what was chosen, what the backend said, and why it ended.
func (d drawing) drawOutcome(f *Face) {
	// The tally leads, so that it is not what a length limit cuts off.
	f.Text = join("\n", d.tally(), f.Text)
	if d.Result != nil {
		f.Quote = cmp.Or(d.quote(d.say("处理结果", "Result"), d.Result.Text), f.Quote)
		f.Action = cmp.Or(link(d.Result.Link), f.Action)
	}
	if reason := d.reason(); reason != "" && d.Result != nil && d.Result.Text != "" {
		f.Quote.Text = join("\n", f.Quote.Text, d.labelled(d.say("原因", "Reason"), reason))
	} else {
		f.Quote = cmp.Or(d.quote(d.say("原因", "Reason"), reason), f.Quote)
	}
	if d.Result != nil {
		for _, field := range d.Result.Fields {
			d.addRow(f, field.Name, field.Value)
		}
	}
	for _, q := range d.Spec.Questions {
		if chosen := d.chosen(q, d.Selections); chosen != "" {
			d.addRow(f, cmp.Or(q.Title, d.say("选择", "Chose")), chosen)
		}
	}
	d.drawSilence(f)
}

func (drawing) quote(title, text string) Quote {
	if text == "" {
		return Quote{}
	}
	return Quote{Title: title, Text: text}
}

func (d drawing) drawSilence(f *Face) {
	if d.ActedBy != "" && d.Spec.Action != nil {
		d.addRow(f, d.say("已静默", "Muted"), join(separator, d.names(d.ActedBy), d.span(d.Spec.Action.Lasts)))
	} else if d.ActionFailed {
		d.addRow(f, d.say("静默失败", "Mute"), d.say("告警未被静默", "Failed: not muted"))
	}
}

// addRow falls back on the quoted block once the rows are full.
func (d drawing) addRow(f *Face, name, value string) {
	room := maxRows
	if f.Action.Type != 0 && d.pageLink() != "" {
		room-- // The link that the card began with must stay.
	}
	if len(f.Rows) < room {
		f.Rows = append(f.Rows, Row{Name: name, Value: value})
	} else {
		f.Quote.Text = join("\n", f.Quote.Text, d.labelled(name, value))
	}
}

// chosen is what a press selected for q.
func (d drawing) chosen(q card.Question, selections []card.Selection) string {
	var texts []string
	for _, selection := range selections {
		for _, o := range q.Options {
			if selection.Question == q.Key && slices.Contains(selection.Options, o.ID) {
				texts = append(texts, o.Text)
			}
		}
	}
	return d.list(texts)
}

// grey makes a face unpressable. A bot has no way to, and needs the presses.
func (d drawing) grey(f *Face, text string) {
	if !d.Spec.InChat() {
		f.ReplaceText = text
	}
}

// source keeps a template's own line above the title.
func (d drawing) source(own Source) Source {
	if own.Text == "" {
		own.Text, own.Colour = d.stateLine(), d.colour()
	}
	return own
}

func (d drawing) colour() Colour {
	switch {
	case d.State == card.Failed, d.Outcome == card.Rejected:
		return Red
	case d.State == card.Expired, d.State == card.Cancelled, d.Resolution == card.Superseded:
		return Grey
	case d.State == card.Completed:
		return Green
	case d.State == card.Open && d.Spec.Alert != nil:
		_, colour := d.severity()
		return colour
	}
	return Black
}

// repeatedMove is the move of somebody who has had their say on an open card.
func (d drawing) repeatedMove(verdict card.Verdict) (card.Move, bool) {
	if d.State != card.Open {
		return "", false
	}
	switch verdict {
	case card.VerdictWon:
		return card.MoveClaim, d.Seats() > 1
	case card.VerdictApproved, card.VerdictAnswered, card.VerdictAlreadyAnswered:
		if d.Spec.Rule == card.RuleApprove {
			return card.MoveApprove, true
		}
		return card.MoveAnswer, true
	}
	return "", false
}

func (d drawing) button(move card.Move, style Style) Button {
	return Button{Text: d.moveLabel(move), Style: style, Key: d.Key(move)}
}

func (d drawing) withSideButton(buttons ...Button) []Button {
	if d.Spec.Action != nil && d.ActedBy == "" {
		buttons = append(buttons, d.button(card.MoveAct, Secondary))
	}
	return buttons
}

func refreshButton(text string) Button {
	return Button{Text: text, Style: Muted, Key: string(card.MoveRefresh)}
}

func (b Button) callsBack() bool { return b.Type != OpensURL }

func link(url string) Target {
	if url == "" {
		return Target{}
	}
	return Target{Type: OpensURL, URL: url}
}

// join joins the parts that are not empty.
func join(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), between)
}
