package face

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"dibs/internal/card"
)

// WeCom's limits on the parts that only a bot's card has.
const (
	maxQuestionBytes = 200
	maxFeedbackBytes = 256
)

// checker holds a template to WeCom's rules, and keeps the first fault. WeCom
// itself would tell only later, from the queue, and only by an error number.
type checker struct {
	inChat bool
	// keys are those of buttons and menu items, which a bot's press does not
	// tell apart.
	keys map[string]bool
	err  error
}

func (c *checker) fail(path, format string, args ...any) {
	if c.err == nil {
		c.err = fieldError(path, format, args...)
	}
}

func at(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func (c *checker) face(f Face) {
	if !slices.Contains([]Type{TextNotice, NewsNotice, Buttons, Vote, Form}, f.Type) {
		c.fail("card_type", "must be %s, %s, %s, %s or %s", TextNotice, NewsNotice, Buttons, Vote, Form)
	}
	c.parts(f)
	if f.Type == TextNotice {
		c.text("main_title.title", f.Heading.Title+f.Text)
	} else {
		c.text("main_title.title", f.Heading.Title)
	}
	c.url("source.icon_url", f.Source.IconURL, false)
	c.within("source.desc_color", int(f.Source.Colour), int(Green))
	c.content(f)
	c.menu(f.Menu)
	if f.Feedback.ID != "" && !c.inChat {
		c.fail("feedback", "is part of a bot's cards only; remove it")
	}
	c.id("feedback.id", f.Feedback.ID, maxFeedbackBytes, false)

	switch f.Type {
	case TextNotice, NewsNotice:
		if f.Action.Type == 0 {
			c.fail("card_action", "is required in a %s; give type 1 and a url", f.Type)
		}
		if f.Type == NewsNotice && f.Image == (Image{}) && f.ImageText == (ImageText{}) {
			c.fail("card_image", "or image_text_area is required in a news_notice")
		}
	case Buttons:
		c.buttons(f.Buttons)
		if f.Selection.given() {
			c.selector("button_selection", f.Selection, map[string]bool{buttonQuestion: true})
		}
	case Vote:
		c.checkbox(f.Checkbox)
		c.item("submit_button", f.Submit)
	case Form:
		c.count("select_list", len(f.Selectors), 1, maxSelectors)
		keys := map[string]bool{}
		for i, s := range f.Selectors {
			c.selector(at("select_list", i), s, keys)
		}
		c.item("submit_button", f.Submit)
	}
}

func (s Selector) given() bool { return s.Key != "" || s.Title != "" || len(s.Options) > 0 }

// parts refuses what the card's type would not show.
func (c *checker) parts(f Face) {
	only := func(path string, given bool, types ...Type) {
		if given && !slices.Contains(types, f.Type) {
			c.fail(path, "is not part of a %s; remove it, or use a %s", f.Type, types[0])
		}
	}
	only("sub_title_text", f.Text != "", Buttons, TextNotice)
	only("action_menu", f.Menu.Text != "" || len(f.Menu.Items) > 0, Buttons, TextNotice, NewsNotice)
	only("quote_area", f.Quote != Quote{}, Buttons, TextNotice, NewsNotice)
	only("horizontal_content_list", len(f.Rows) > 0, Buttons, TextNotice, NewsNotice)
	only("card_action", f.Action != Target{}, Buttons, TextNotice, NewsNotice)
	only("emphasis_content", f.Emphasis != Heading{}, TextNotice)
	only("jump_list", len(f.Jumps) > 0, TextNotice, NewsNotice)
	only("card_image", f.Image != Image{}, NewsNotice)
	only("image_text_area", f.ImageText != ImageText{}, NewsNotice)
	only("vertical_content_list", len(f.Paragraphs) > 0, NewsNotice)
	only("button_selection", f.Selection.given(), Buttons)
	only("button_list", len(f.Buttons) > 0, Buttons)
	only("checkbox", f.Checkbox.Key != "" || len(f.Checkbox.Choices) > 0, Vote)
	only("select_list", len(f.Selectors) > 0, Form)
	only("submit_button", f.Submit != Item{}, Vote, Form)
	c.unsendable("replace_text", f.ReplaceText != "")
}

func (c *checker) content(f Face) {
	c.target("card_action", f.Action)
	c.target("quote_area", f.Quote.Target)
	if f.Image != (Image{}) {
		c.url("card_image.url", f.Image.URL, true)
		if ratio := f.Image.AspectRatio; ratio != 0 && (ratio < 1.3 || ratio > 2.25) {
			c.fail("card_image.aspect_ratio", "must be from 1.3 to 2.25")
		}
	}
	if f.ImageText != (ImageText{}) {
		c.url("image_text_area.image_url", f.ImageText.ImageURL, true)
		c.target("image_text_area", f.ImageText.Target)
	}
	c.count("vertical_content_list", len(f.Paragraphs), 0, maxParagraphs)
	for i, p := range f.Paragraphs {
		c.text(at("vertical_content_list", i)+".title", p.Title)
	}
	c.count("jump_list", len(f.Jumps), 0, maxJumps)
	for i, j := range f.Jumps {
		c.jump(at("jump_list", i), j)
	}
	c.count("horizontal_content_list", len(f.Rows), 0, maxRows)
	for i, r := range f.Rows {
		c.row(at("horizontal_content_list", i), r)
	}
}

func (c *checker) jump(path string, j Jump) {
	c.text(path+".title", j.Title)
	asks := j.Type == AsksBot
	switch {
	case asks && !c.inChat:
		c.fail(path+".type", "3 asks a bot a question, and an app has none; use type 1 and a url")
	case asks:
		j.Type = 0
	case j.Question != "":
		c.fail(path+".question", "belongs to type 3, on a bot's card; remove it")
	case c.inChat:
		c.within(path+".type", j.Type, AsksBot)
	}
	c.id(path+".question", j.Question, maxQuestionBytes, asks)
	c.target(path, j.Target)
}

func (c *checker) row(path string, r Row) {
	c.text(path+".keyname", r.Name)
	c.within(path+".type", r.Type, OpensProfile)
	if r.Type == OpensAttachment && c.inChat {
		c.fail(path+".type", "a bot cannot attach files; link to the file with type 1")
	}
	c.url(path+".url", r.URL, r.Type == OpensURL)
	c.id(path+".media_id", r.MediaID, maxKeyBytes, r.Type == OpensAttachment)
	c.id(path+".userid", r.UserID, maxKeyBytes, r.Type == OpensProfile)
}

func (c *checker) target(path string, t Target) {
	c.within(path+".type", t.Type, OpensMiniProgram)
	c.url(path+".url", t.URL, t.Type == OpensURL)
	c.id(path+".appid", t.AppID, maxKeyBytes, t.Type == OpensMiniProgram)
	c.id(path+".pagepath", t.PagePath, maxURLBytes, false)
}

func (c *checker) menu(m Menu) {
	if m.Text == "" && len(m.Items) == 0 {
		return
	}
	if c.inChat {
		c.text("action_menu.desc", m.Text)
	}
	c.count("action_menu.action_list", len(m.Items), 1, maxMenuItems)
	for i, item := range m.Items {
		path := at("action_menu.action_list", i)
		c.item(path, item)
		c.unreserved(path+".key", item.Key, card.MoveRefresh)
	}
}

func (c *checker) buttons(buttons []Button) {
	c.count("button_list", len(buttons), 1, maxButtons)
	for i, b := range buttons {
		path := at("button_list", i)
		c.within(path+".type", b.Type, OpensURL)
		c.within(path+".style", int(b.Style), int(Muted))
		c.url(path+".url", b.URL, !b.callsBack())
		if !b.callsBack() && c.inChat {
			c.fail(path+".type", "a bot has no link buttons; use card_action, or a row of type 1")
		}
		c.text(path+".text", b.Text)
		if b.callsBack() || b.Key != "" {
			c.key(path+".key", b.Key, maxKeyBytes, c.keys)
		}
	}
}

func (c *checker) item(path string, item Item) {
	c.text(path+".text", item.Text)
	c.key(path+".key", item.Key, maxKeyBytes, c.keys)
}

func (c *checker) selector(path string, s Selector, keys map[string]bool) {
	c.key(path+".question_key", s.Key, maxKeyBytes, keys)
	c.unsendable(path+".disable", s.Disabled)
	ids := c.options(path, s.Options, maxOptions)
	if s.Selected != "" && !ids[s.Selected] {
		c.fail(path+".selected_id", "is not the id of one of the options")
	}
}

func (c *checker) checkbox(box Checkbox) {
	c.id("checkbox.question_key", box.Key, maxKeyBytes, true)
	c.within("checkbox.mode", box.Mode, 1)
	c.unsendable("checkbox.disable", box.Disabled)
	options := make([]Option, len(box.Choices))
	for i, choice := range box.Choices {
		options[i] = Option{choice.ID, choice.Text}
	}
	c.options("checkbox", options, maxChoices)
}

func (c *checker) options(path string, options []Option, most int) (ids map[string]bool) {
	path += ".option_list"
	c.count(path, len(options), 1, most)
	ids = map[string]bool{}
	for i, o := range options {
		c.key(at(path, i)+".id", o.ID, maxOptionBytes, ids)
		c.text(at(path, i)+".text", o.Text)
	}
	return ids
}

func (c *checker) text(path, s string) {
	if strings.TrimSpace(s) == "" {
		c.fail(path, "is empty; WeCom requires it")
	}
}

// id checks a value that must reach WeCom and come back unchanged.
func (c *checker) id(path, s string, limit int, required bool) {
	switch {
	case required && s == "":
		c.fail(path, "is empty; WeCom requires it")
	case len(s) > limit:
		c.fail(path, "is %d bytes, over WeCom's limit of %d; shorten it", len(s), limit)
	case strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }):
		c.fail(path, "holds a control character; remove it")
	}
}

func (c *checker) key(path, key string, limit int, seen map[string]bool) {
	c.id(path, key, limit, true)
	if seen[key] {
		c.fail(path, "%q is taken; give each its own", key)
	}
	seen[key] = true
}

func (c *checker) unreserved(path, key string, means card.Move) {
	if card.ReservedKey(key, means) {
		c.fail(path, "%q is the key of a button that dibs adds later; choose another", key)
	}
}

func (c *checker) url(path, url string, required bool) {
	c.id(path, url, maxURLBytes, required)
	if fault, ok := errors.AsType[*card.FieldError](card.CheckLink(path, url)); ok {
		c.fail(path, "%s", fault.Problem)
	}
}

func (c *checker) count(path string, n, least, most int) {
	if n < least || n > most {
		c.fail(path, "has %d entries; WeCom takes %d to %d", n, least, most)
	}
}

func (c *checker) within(path string, n, most int) {
	if n < 0 || n > most {
		c.fail(path, "must be from 0 to %d", most)
	}
}

func (c *checker) unsendable(path string, given bool) {
	if given {
		c.fail(path, "belongs to updates, which dibs makes itself; remove it")
	}
}
