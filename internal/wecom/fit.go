package wecom

import (
	"slices"
	"unicode/utf8"

	"dibs/internal/face"
)

// lengths are the most characters that WeCom recommends for each text. It does
// not say what happens beyond them, so they are treated as limits.
type lengths struct {
	source, title, voteTitle, desc, formDesc, text int
	emphasis, emphasisDesc, paragraph, rowValue    int
	jump, option, choice, selectorTitle            int
}

// Lengths that the two channels share. WeCom states none for a menu or for the
// text of a greyed button: the latter must hold a user id.
const (
	rowNameLength = 5
	buttonLength  = 10
	menuLength    = 20
	replaceLength = 40
)

func appLengths() lengths {
	room := face.RoomIn(false)
	return lengths{
		source: room.State, title: 36, voteTitle: 16, desc: room.Summary, formDesc: 160, text: room.Text,
		emphasis: 14, emphasisDesc: 22, paragraph: 38, rowValue: 30,
		jump: 18, option: 16, choice: 17, selectorTitle: 16,
	}
}

func botLengths() lengths {
	room := face.RoomIn(true)
	return lengths{
		source: room.State, title: 26, voteTitle: 26, desc: room.Summary, formDesc: 30, text: room.Text,
		emphasis: 10, emphasisDesc: 15, paragraph: 26, rowValue: 26,
		jump: 13, option: 10, choice: 11, selectorTitle: 13,
	}
}

// AsSent returns f with its texts cut as an app or a bot would send them.
func AsSent(f face.Face, inChat bool) face.Face {
	if inChat {
		return newCard(botLengths(), "", f).Face
	}
	return newCard(appLengths(), "", f).Face
}

// fit returns a copy of f whose texts are clean and short enough. Keys, ids and
// links are never touched: a cut one would be another.
func (n lengths) fit(f face.Face) face.Face {
	title, desc := n.title, n.desc
	if f.Type == face.Vote {
		title = n.voteTitle
	}
	if f.Type == face.Vote || f.Type == face.Form {
		desc = n.formDesc
		f.Source.Colour = face.Grey
	}
	f.Source.Text = cut(f.Source.Text, n.source)
	f.Heading = fitHeading(f.Heading, title, desc)
	f.Text = cut(f.Text, n.text)
	f.Emphasis = fitHeading(f.Emphasis, n.emphasis, n.emphasisDesc)
	f.Quote.Title, f.Quote.Text = cut(f.Quote.Title, n.title), cut(f.Quote.Text, n.text)
	f.ImageText.Heading = fitHeading(f.ImageText.Heading, n.title, n.text)
	f.Menu.Text = cut(f.Menu.Text, menuLength)
	f.Menu.Items = each(f.Menu.Items, func(i *face.Item) { i.Text = cut(i.Text, menuLength) })
	f.Paragraphs = each(f.Paragraphs, func(h *face.Heading) { *h = fitHeading(*h, n.paragraph, n.text) })
	f.Rows = each(f.Rows, n.fitRow)
	f.Jumps = each(f.Jumps, func(j *face.Jump) { j.Title = cut(j.Title, n.jump) })
	f.Buttons = each(f.Buttons, func(b *face.Button) { b.Text = cut(b.Text, buttonLength) })
	n.fitSelector(&f.Selection)
	f.Selectors = each(f.Selectors, n.fitSelector)
	f.Checkbox.Choices = each(f.Checkbox.Choices, func(c *face.Choice) { c.Text = cutMiddle(c.Text, n.choice) })
	f.Submit.Text = cut(f.Submit.Text, buttonLength)
	f.ReplaceText = cut(f.ReplaceText, replaceLength)
	return f
}

func fitHeading(h face.Heading, title, text int) face.Heading {
	return face.Heading{Title: cut(h.Title, title), Text: cut(h.Text, text)}
}

func (n lengths) fitRow(r *face.Row) {
	// Five characters hold a Chinese name, but few English words. The value has room to spare.
	whole := r.Name + ": " + r.Value
	if utf8.RuneCountInString(r.Name) > rowNameLength && r.Type == 0 && r.Value != "" && utf8.RuneCountInString(whole) <= n.rowValue {
		r.Name, r.Value = "•", whole
	}
	r.Name = cut(r.Name, rowNameLength)
	if r.Type == face.OpensAttachment {
		// The value is a file name, and must keep its extension.
		r.Value = clean(r.Value)
		return
	}
	r.Value = cut(r.Value, n.rowValue)
}

func (n lengths) fitSelector(s *face.Selector) {
	s.Title = cut(s.Title, n.selectorTitle)
	s.Options = each(s.Options, func(o *face.Option) { o.Text = cutMiddle(o.Text, n.option) })
}

// each returns a copy of list with change applied to every element.
func each[T any](list []T, change func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		change(&list[i])
	}
	return list
}
