package face

import (
	"cmp"
	"slices"

	"dibs/internal/card"
)

// Headline is a card in three lines, for a list.
type Headline struct {
	State          Source
	Title, Summary string
}

// Sheet is a card for the personal page, where nothing has to be cut.
type Sheet struct {
	Headline
	// Content has the text, the rows and the links, as they were asked for.
	Content Section
	// Outcome has the tally, the result and the reason.
	Outcome Section
}

// Section is paragraphs, then rows, then links.
type Section struct {
	Texts []string
	Rows  []Row
	Links []Row
}

// Headline says how c stands.
func (p Painter) Headline(c card.Card, names func(user string) string) Headline {
	d := drawing{p, c, names}
	switch {
	case c.Digest != nil:
		f := d.digest()
		return Headline{f.Source, f.Heading.Title, f.Heading.Text}
	case c.Spec.Rule == card.RuleNotice:
		return Headline{State: Source{Text: p.say("通知", "Notice")}, Title: c.Spec.Title}
	case c.Stuck:
		return Headline{d.stuck(), c.Spec.Title, join(separator, d.summary(), d.stuckAdvice())}
	case c.State != card.Open:
		return Headline{d.source(Source{}), c.Spec.Title, join(separator, d.summary(), d.from())}
	}
	return Headline{d.source(Source{}), c.Spec.Title, d.summary()}
}

// Sheet is all that anybody who got c may read of it.
func (p Painter) Sheet(c card.Card, names func(user string) string) Sheet {
	p.Page = nil
	d := drawing{p, c, names}
	content, outcome := d.content(), Face{}
	if c.Digest != nil {
		content = Face{Text: d.digestLines()}
	}
	if content.Heading.Title == "" && content.Text == c.Spec.Title {
		content.Text = "" // It serves as the title.
	}
	d.drawOutcome(&outcome)
	return Sheet{p.Headline(c, names), d.section(content), d.section(outcome)}
}

func (d drawing) section(f Face) (s Section) {
	s.Texts = []string{
		f.Heading.Text, join(" ", f.Emphasis.Title, f.Emphasis.Text), join("\n", f.ImageText.Title, f.ImageText.Text),
		f.Text, d.labelled(f.Quote.Title, f.Quote.Text),
	}
	for _, paragraph := range f.Paragraphs {
		s.Texts = append(s.Texts, join("\n", paragraph.Title, paragraph.Text))
	}
	s.Texts, s.Rows = slices.DeleteFunc(s.Texts, func(text string) bool { return text == "" }), f.Rows

	addLink := func(text, url string) {
		if url != "" {
			s.Links = append(s.Links, Row{Name: cmp.Or(text, d.say("打开链接", "Open the link")), URL: url})
		}
	}
	addLink("", f.Action.URL)
	addLink(f.Quote.Title, f.Quote.URL)
	addLink(f.ImageText.Title, f.ImageText.URL)
	addLink(d.say("查看图片", "See the picture"), cmp.Or(f.Image.URL, f.ImageText.ImageURL))
	for _, jump := range f.Jumps {
		addLink(jump.Title, jump.URL)
	}
	for _, b := range f.Buttons {
		addLink(b.Text, b.URL)
	}
	return s
}

// Buttons returns those that make some moves on c, with a template's own texts and keys.
func (p Painter) Buttons(c card.Card, moves []card.Move) (buttons []Button) {
	d := drawing{Painter: p, Card: c}
	f := d.content()
	own := append(f.Buttons, Button{Text: f.Submit.Text, Key: f.Submit.Key})
	for i, move := range moves {
		style := Secondary
		if move == card.MoveReject || move == card.MoveWithdraw {
			style = Danger
		} else if i == 0 && move != card.MoveAct {
			style = Primary
		}
		before := len(buttons)
		for _, b := range own {
			if slices.Contains(c.Spec.Buttons, card.Button{Key: b.Key, Means: move}) {
				buttons = append(buttons, Button{Text: b.Text, Key: b.Key, Style: style})
			}
		}
		if len(buttons) == before {
			buttons = append(buttons, d.button(move, style))
		}
	}
	return buttons
}

// Told is what a reply tells a presser of their press. It is empty for a refresh.
func (p Painter) Told(c card.Card, verdict card.Verdict) string {
	return drawing{Painter: p, Card: c}.personalLine(verdict)
}

// Chose says what somebody selected on c, if anything.
func (p Painter) Chose(c card.Card, own []card.Selection) string {
	return drawing{Painter: p, Card: c}.ownAnswer(own)
}

// Questions returns what the page asks beside c's buttons.
func (p Painter) Questions(c card.Card) []card.Question {
	if len(c.Spec.Reasons) == 0 {
		return slices.DeleteFunc(slices.Clone(c.Spec.Questions), func(q card.Question) bool { return q.Widget == card.ButtonRow })
	}
	reasons := drawing{Painter: p, Card: c}.reasons()
	q := card.Question{Key: reasons.Key, Title: reasons.Title, Widget: card.Dropdown}
	for _, o := range reasons.Options {
		q.Options = append(q.Options, card.Option(o))
	}
	return []card.Question{q}
}

// pageLink is where a face leads on the personal page, if anywhere. WeCom's votes
// and forms have no links, and a template is its author's.
func (d drawing) pageLink() string {
	if d.Page == nil || d.Spec.Template != nil || d.Spec.Adopted() || d.Spec.Rule == card.RulePoll && len(d.Spec.Questions) > 0 {
		return ""
	}
	return d.Page(d.Card)
}

// linkToPage takes the whole face, unless that leads elsewhere, and then a spare row.
func (d drawing) linkToPage(f *Face) {
	switch url := d.pageLink(); {
	case url == "":
	case f.Action.Type == 0:
		f.Action = link(url)
	case len(f.Rows) < maxRows:
		f.Rows = append(f.Rows, Row{Name: d.say("详情", "More"), Value: d.say("查看全文和进展", "Read all, and follow it"), Type: OpensURL, URL: url})
	}
}
