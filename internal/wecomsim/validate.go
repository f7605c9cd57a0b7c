package wecomsim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Hard limits, in bytes.
const (
	maxKey      = 1024
	maxOptionID = 128
	maxURL      = 1024
	maxQuestion = 200
	maxFeedback = 256
)

var taskIDForm = regexp.MustCompile(`^[0-9A-Za-z_@-]{1,128}$`)

// A dialect is the route by which a card arrives. Each has its own rules.
type dialect int

const (
	appSend dialect = iota
	appUpdate
	appReply
	botSend
	botUpdate
)

func (d dialect) bot() bool  { return d == botSend || d == botUpdate }
func (d dialect) send() bool { return d == appSend || d == botSend }

// A checker keeps the first rule that a card breaks.
type checker struct {
	dialect
	card     *Card
	refusal  *refusal
	overlong []string
	keys     []string
}

// validate returns the first hard rule that a card breaks, and records text
// beyond a recommended length as a violation. The caller holds mu.
func (s *Sim) validate(card *Card, d dialect) *refusal {
	if card == nil {
		return malformed(40058, "template_card is missing")
	}
	c := checker{dialect: d, card: card}
	c.parts()
	c.identity()
	c.headings()
	c.media()
	c.lists()
	c.buttons()
	c.questions()
	if len(c.overlong) > 0 && !s.switches.LongTextAllowed {
		s.violate("card text", "%s", strings.Join(c.overlong, "; "))
	}
	return c.refusal
}

func (c *checker) require(ok bool, code int, format string, args ...any) {
	if !ok && c.refusal == nil {
		c.refusal = malformed(code, format, args...)
	}
}

// fits checks a recommended length in characters, which differs by channel.
func (c *checker) fits(name, text string, forApp, forBot int) {
	limit := forApp
	if c.bot() {
		limit = forBot
	}
	if n := utf8.RuneCountInString(text); limit > 0 && n > limit {
		c.overlong = append(c.overlong, fmt.Sprintf("%s %q has %d characters, over the recommended %d", name, text, n, limit))
	}
}

func (c *checker) is(types ...string) bool { return slices.Contains(types, c.card.Type) }

// parts checks which parts the card's type must and may have.
func (c *checker) parts() {
	card := c.card
	text, news, button := c.is(TextNotice), c.is(NewsNotice), c.is(ButtonInteraction)
	vote, multiple := c.is(VoteInteraction), c.is(MultipleInteraction)
	c.require(text || news || button || vote || multiple, 42031, "card_type %q is invalid", card.Type)
	for _, part := range []struct {
		name             string
		present, allowed bool
	}{
		{"sub_title_text", card.SubTitleText != "", text || button},
		{"action_menu", card.Menu != nil, text || news || button},
		{"quote_area", card.Quote != nil, text || news || button},
		{"horizontal_content_list", card.Rows != nil, text || news || button},
		{"card_action", card.Action != nil, text || news || button},
		{"source.desc_color", card.Source != nil && card.Source.Color != 0, text || news || button},
		{"emphasis_content", card.Emphasis != nil, text},
		{"jump_list", card.Jumps != nil, text || news || button && c.dialect == appReply},
		{"card_image", card.Image != nil, news},
		{"image_text_area", card.ImageText != nil, news},
		{"vertical_content_list", card.Paragraphs != nil, news},
		{"button_selection", card.Dropdown != nil, button},
		{"button_list", card.Buttons != nil, button},
		{"checkbox", card.Checkbox != nil, vote},
		{"select_list", card.Dropdowns != nil, multiple},
		{"submit_button", card.Submit != nil, vote || multiple},
		{"replace_text", card.ReplaceText != "", card.interactive() && !c.send() && !c.bot()},
		{"feedback", card.Feedback != nil, c.bot()},
	} {
		c.require(!part.present || part.allowed, 40058, "%s is not defined for this %s", part.name, card.Type)
	}
	c.require(card.Title() != "" || text && card.SubTitleText != "", 41016, "main_title.title is missing")
	c.require(card.interactive() || card.Action != nil, 42045, "card_action is missing")
	c.require(!news || card.Image != nil || card.ImageText != nil, 42044, "card_image or image_text_area is needed")
	c.require(!button || len(card.Buttons) > 0, 40016, "button_list is empty")
	c.require(!vote || card.Checkbox != nil, 40058, "checkbox is missing")
	c.require(!multiple || len(card.Dropdowns) > 0, 42047, "select_list is empty")
	c.require(!vote && !multiple || card.Submit != nil || c.dialect == appUpdate, 42046, "submit_button is missing")
}

func (c *checker) identity() {
	card := c.card
	switch {
	case c.dialect == appUpdate:
		c.require(card.TaskID == "", 40058, "task_id is not defined for an update")
	case c.send() && (card.TaskID != "" || card.interactive() || card.Menu != nil):
		c.require(taskIDForm.MatchString(card.TaskID), 42014, "task_id %q is empty, too long or has a bad character", card.TaskID)
	}
	if card.Feedback != nil {
		c.require(len(card.Feedback.ID) <= maxFeedback, 40058, "feedback.id is over %d bytes", maxFeedback)
	}
}

func (c *checker) headings() {
	card := c.card
	if source := card.Source; source != nil {
		c.require(source.Color >= 0 && source.Color <= 3, 40058, "source.desc_color %d is invalid", source.Color)
		c.fits("source.desc", source.Desc, 20, 13)
		if source.IconURL != "" {
			c.url("source.icon_url", source.IconURL, 42028)
		}
	}
	if heading := card.MainTitle; heading != nil {
		title, desc := 36, 44
		if c.is(VoteInteraction) {
			title = 16
		}
		if c.is(VoteInteraction, MultipleInteraction) {
			desc = 160
		}
		c.fits("main_title.title", heading.Title, title, 26)
		c.fits("main_title.desc", heading.Desc, desc, 30)
	}
	if heading := card.Emphasis; heading != nil {
		c.fits("emphasis_content.title", heading.Title, 14, 10)
		c.fits("emphasis_content.desc", heading.Desc, 22, 15)
	}
	c.fits("sub_title_text", card.SubTitleText, 160, 112)
}

func (c *checker) media() {
	card := c.card
	if quote := card.Quote; quote != nil {
		c.link("quote_area", quote.Type, quote.URL, quote.AppID)
	}
	if area := card.ImageText; area != nil {
		c.url("image_text_area.image_url", area.ImageURL, 42044)
		c.link("image_text_area", area.Type, area.URL, area.AppID)
	}
	if image := card.Image; image != nil {
		c.url("card_image.url", image.URL, 42044)
		ratio := image.AspectRatio
		c.require(ratio == 0 || ratio >= 1.3 && ratio <= 2.25, 40058, "card_image.aspect_ratio %v is out of range", ratio)
	}
	if action := card.Action; action != nil {
		complete := action.Type == 1 && action.URL != "" || action.Type == 2 && action.AppID != ""
		c.require(complete || action.Type == 0 && card.interactive(), 42045, "card_action is invalid")
		c.link("card_action", action.Type, action.URL, action.AppID)
	}
}

func (c *checker) lists() {
	card := c.card
	c.require(len(card.Paragraphs) <= 4, 42036, "vertical_content_list has over 4 items")
	for _, paragraph := range card.Paragraphs {
		c.require(paragraph.Title != "", 42033, "vertical_content_list.title is missing")
		c.fits("vertical_content_list.title", paragraph.Title, 38, 26)
		c.fits("vertical_content_list.desc", paragraph.Desc, 160, 112)
	}
	c.require(len(card.Rows) <= 6, 42035, "horizontal_content_list has over 6 items")
	for _, row := range card.Rows {
		c.require(row.Name != "", 42027, "horizontal_content_list.keyname is missing")
		c.fits("horizontal_content_list.keyname", row.Name, 5, 5)
		c.fits("horizontal_content_list.value", row.Value, 30, 26)
		switch {
		case row.Type == 1:
			c.url("horizontal_content_list.url", row.URL, 42028)
		case row.Type == 2 && !c.bot():
			c.require(row.MediaID != "", 42029, "horizontal_content_list.media_id is missing")
		case row.Type == 3:
			c.require(row.UserID != "", 42050, "horizontal_content_list.userid is missing")
		default:
			c.require(row.Type == 0, 40058, "horizontal_content_list.type %d is invalid", row.Type)
		}
	}
	c.require(len(card.Jumps) <= 3, 42042, "jump_list has over 3 items")
	for _, jump := range card.Jumps {
		c.require(jump.Title != "", 42033, "jump_list.title is missing")
		c.fits("jump_list.title", jump.Title, 18, 13)
		if jump.Type == 3 && c.bot() {
			c.require(within(jump.Question, maxQuestion), 40058, "jump_list.question must have 1 to %d bytes", maxQuestion)
		} else {
			c.link("jump_list", jump.Type, jump.URL, jump.AppID)
		}
	}
}

func (c *checker) buttons() {
	card := c.card
	c.require(len(card.Buttons) <= 6, 40058, "button_list has over 6 items")
	for _, button := range card.Buttons {
		c.require(button.Text != "", 42038, "button_list.text is missing")
		c.fits("button_list.text", button.Text, 10, 10)
		if button.Type == 1 && !c.bot() {
			c.url("button_list.url", button.URL, 42028)
			continue
		}
		c.require(button.Type == 0 && button.URL == "", 40058, "button %q has a type or url that is not defined here", button.Text)
		c.key("button_list.key", button.Key, 42039)
	}
	if submit := card.Submit; submit != nil {
		c.require(submit.Text != "", 42049, "submit_button.text is missing")
		c.fits("submit_button.text", submit.Text, 10, 10)
		c.key("submit_button.key", submit.Key, 42046)
	}
	if menu := card.Menu; menu != nil {
		most := 3
		if c.dialect == appReply {
			most = 10
		}
		c.require(len(menu.Items) >= 1 && len(menu.Items) <= most, 40058, "action_list must have 1 to %d items", most)
		c.require(menu.Desc != "" || !c.bot(), 40058, "action_menu.desc is missing")
		c.keys = nil
		for _, item := range menu.Items {
			c.require(item.Text != "", 40058, "action_list.text is missing")
			c.key("action_list.key", item.Key, 42051)
		}
	}
}

func (c *checker) questions() {
	card := c.card
	c.keys = nil
	c.require(len(card.Dropdowns) <= 3, 42047, "select_list has over 3 items")
	for _, dropdown := range card.allDropdowns() {
		c.key("question_key", dropdown.Key, 42043)
		c.fits("drop-down title", dropdown.Title, 0, 13)
		lockable := !c.send() && (c.dialect != appUpdate || card.Dropdown == nil)
		c.require(!dropdown.Disable || lockable, 40058, "disable is not defined for this drop-down")
		c.options(dropdown.Options, 10)
		for _, option := range dropdown.Options {
			c.require(option.Checked == nil, 40058, "is_checked is not defined for a drop-down")
			c.fits("option_list.text", option.Text, 16, 10)
		}
	}
	if box := card.Checkbox; box != nil {
		c.key("question_key", box.Key, 42043)
		c.require(box.Mode == 0 || box.Mode == 1, 40058, "checkbox.mode %d is invalid", box.Mode)
		c.require(!box.Disable || !c.send(), 40058, "checkbox.disable is not defined for a send")
		c.options(box.Options, 20)
		for _, option := range box.Options {
			c.require(option.Checked != nil || c.bot() || c.dialect == appReply, 40058, "option_list.is_checked is missing")
			c.fits("option_list.text", option.Text, 17, 11)
		}
	}
}

func (c *checker) options(options []Option, most int) {
	c.require(len(options) >= 1 && len(options) <= most, 42037, "option_list must have 1 to %d items", most)
	var ids []string
	for _, option := range options {
		c.require(within(option.ID, maxOptionID), 42040, "option_list.id must have 1 to %d bytes", maxOptionID)
		c.require(!slices.Contains(ids, option.ID), 42040, "option_list.id %q is repeated", option.ID)
		c.require(option.Text != "", 42041, "option_list.text is missing")
		ids = append(ids, option.ID)
	}
}

func (c *checker) key(name, key string, code int) {
	c.require(within(key, maxKey), code, "%s must have 1 to %d bytes", name, maxKey)
	c.require(!slices.Contains(c.keys, key), code, "%s %q is repeated", name, key)
	c.keys = append(c.keys, key)
}

// link checks a target of type 0 (none), 1 (URL) or 2 (mini program).
func (c *checker) link(name string, kind int, url, appID string) {
	c.require(kind >= 0 && kind <= 2, 40058, "%s.type %d is invalid", name, kind)
	c.require(kind != 2 || appID != "", 42030, "%s.appid is missing", name)
	if kind == 1 {
		c.url(name+".url", url, 42028)
	}
}

func (c *checker) url(name, url string, missing int) {
	c.require(url != "", missing, "%s is missing", name)
	c.require(len(url) <= maxURL, 40039, "%s is over %d bytes", name, maxURL)
	c.require(strings.Contains(url, "://"), 45034, "%s has no scheme", name)
	c.require(strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://"), 40127, "%s is not http or https", name)
}

func within(text string, most int) bool { return text != "" && len(text) <= most }
