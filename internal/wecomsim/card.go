package wecomsim

import (
	"slices"
	"strings"
)

// The five types of template card.
const (
	TextNotice          = "text_notice"
	NewsNotice          = "news_notice"
	ButtonInteraction   = "button_interaction"
	VoteInteraction     = "vote_interaction"
	MultipleInteraction = "multiple_interaction"
)

// Card is a template card, as sent and as a phone shows it. Its tags are the
// schema: a member or element that is not named here is refused.
type Card struct {
	Type         string     `json:"card_type" xml:"CardType"`
	TaskID       string     `json:"task_id,omitempty" xml:"-"`
	Source       *Source    `json:"source,omitempty" xml:"Source"`
	Menu         *Menu      `json:"action_menu,omitempty" xml:"ActionMenu"`
	MainTitle    *Heading   `json:"main_title,omitempty" xml:"MainTitle"`
	Emphasis     *Heading   `json:"emphasis_content,omitempty" xml:"EmphasisContent"`
	Quote        *Quote     `json:"quote_area,omitempty" xml:"QuoteArea"`
	SubTitleText string     `json:"sub_title_text,omitempty" xml:"SubTitleText"`
	Image        *Image     `json:"card_image,omitempty" xml:"CardImage"`
	ImageText    *ImageText `json:"image_text_area,omitempty" xml:"ImageTextArea"`
	Paragraphs   []Heading  `json:"vertical_content_list,omitempty" xml:"VerticalContentList"`
	Rows         []Row      `json:"horizontal_content_list,omitempty" xml:"HorizontalContentList"`
	Jumps        []Jump     `json:"jump_list,omitempty" xml:"JumpList"`
	Action       *Action    `json:"card_action,omitempty" xml:"CardAction"`
	Dropdown     *Dropdown  `json:"button_selection,omitempty" xml:"ButtonSelection"`
	Buttons      []Button   `json:"button_list,omitempty" xml:"ButtonList"`
	Checkbox     *Checkbox  `json:"checkbox,omitempty" xml:"CheckBox"`
	Dropdowns    []Dropdown `json:"select_list,omitempty" xml:"SelectList"`
	Submit       *Control   `json:"submit_button,omitempty" xml:"SubmitButton"`
	// ReplaceText is the grey, dead button shown in place of the card's own.
	// The button-only forms of a reply and an update set it too.
	ReplaceText string    `json:"replace_text,omitempty" xml:"ReplaceText"`
	Feedback    *Feedback `json:"feedback,omitempty" xml:"-"`
}

// Source is the line at the top that names the sender.
type Source struct {
	IconURL string `json:"icon_url,omitempty" xml:"IconUrl"`
	Desc    string `json:"desc,omitempty" xml:"Desc"`
	Color   int    `json:"desc_color,omitempty" xml:"DescColor"`
}

// Menu is the card's "more" menu.
type Menu struct {
	Desc  string    `json:"desc,omitempty" xml:"Desc"`
	Items []Control `json:"action_list" xml:"ActionList"`
}

// Control is a menu item or a submit button.
type Control struct {
	Text string `json:"text" xml:"Text"`
	Key  string `json:"key" xml:"Key"`
}

// Heading is a title with a description under it.
type Heading struct {
	Title string `json:"title,omitempty" xml:"Title"`
	Desc  string `json:"desc,omitempty" xml:"Desc"`
}

// Quote is a quoted block.
type Quote struct {
	Type     int    `json:"type,omitempty" xml:"Type"`
	URL      string `json:"url,omitempty" xml:"Url"`
	AppID    string `json:"appid,omitempty" xml:"Appid"`
	PagePath string `json:"pagepath,omitempty" xml:"PagePath"`
	Title    string `json:"title,omitempty" xml:"Title"`
	Text     string `json:"quote_text,omitempty" xml:"QuoteText"`
}

// Image is the picture of a news card.
type Image struct {
	URL         string  `json:"url" xml:"Url"`
	AspectRatio float64 `json:"aspect_ratio,omitempty" xml:"AspectRatio"`
}

// ImageText is a thumbnail with text beside it.
type ImageText struct {
	Type     int    `json:"type,omitempty" xml:"Type"`
	URL      string `json:"url,omitempty" xml:"Url"`
	AppID    string `json:"appid,omitempty" xml:"Appid"`
	PagePath string `json:"pagepath,omitempty" xml:"PagePath"`
	Title    string `json:"title,omitempty" xml:"Title"`
	Desc     string `json:"desc,omitempty" xml:"Desc"`
	ImageURL string `json:"image_url" xml:"ImageUrl"`
}

// Row is a name and a value side by side.
type Row struct {
	Type    int    `json:"type,omitempty" xml:"Type"`
	Name    string `json:"keyname" xml:"KeyName"`
	Value   string `json:"value,omitempty" xml:"Value"`
	URL     string `json:"url,omitempty" xml:"Url"`
	MediaID string `json:"media_id,omitempty" xml:"MediaId"`
	UserID  string `json:"userid,omitempty" xml:"UserId"`
}

// Jump is a link at the foot of a notice.
type Jump struct {
	Type     int    `json:"type,omitempty" xml:"Type"`
	Title    string `json:"title" xml:"Title"`
	URL      string `json:"url,omitempty" xml:"Url"`
	AppID    string `json:"appid,omitempty" xml:"AppId"`
	PagePath string `json:"pagepath,omitempty" xml:"PagePath"`
	Question string `json:"question,omitempty" xml:"-"`
}

// Action is what a tap on the card's body opens.
type Action struct {
	Type     int    `json:"type" xml:"Type"`
	URL      string `json:"url,omitempty" xml:"Url"`
	AppID    string `json:"appid,omitempty" xml:"AppId"`
	PagePath string `json:"pagepath,omitempty" xml:"PagePath"`
}

// Button calls back with its key or, with Type 1, opens its URL.
type Button struct {
	Text  string `json:"text" xml:"Text"`
	Style int    `json:"style,omitempty" xml:"Style"`
	Key   string `json:"key,omitempty" xml:"Key"`
	Type  int    `json:"type,omitempty" xml:"-"`
	URL   string `json:"url,omitempty" xml:"-"`
}

// Dropdown is a question with one answer.
type Dropdown struct {
	Key      string   `json:"question_key" xml:"QuestionKey"`
	Title    string   `json:"title,omitempty" xml:"Title"`
	Selected string   `json:"selected_id,omitempty" xml:"SelectedId"`
	Disable  bool     `json:"disable,omitempty" xml:"Disable"`
	Options  []Option `json:"option_list" xml:"OptionList"`
}

// Checkbox is a vote's question: one answer in Mode 0, several in Mode 1.
type Checkbox struct {
	Key     string   `json:"question_key" xml:"QuestionKey"`
	Mode    int      `json:"mode,omitempty" xml:"Mode"`
	Disable bool     `json:"disable,omitempty" xml:"Disable"`
	Options []Option `json:"option_list" xml:"OptionList"`
}

// Option is one possible answer. Only those of a Checkbox have Checked.
type Option struct {
	ID      string `json:"id" xml:"Id"`
	Text    string `json:"text" xml:"Text"`
	Checked *bool  `json:"is_checked,omitempty" xml:"IsChecked"`
}

// Feedback lets people rate a bot's card.
type Feedback struct {
	ID string `json:"id"`
}

// Title returns the main title, if there is one.
func (c Card) Title() string {
	if c.MainTitle == nil {
		return ""
	}
	return c.MainTitle.Title
}

// Controls returns the buttons that would call back if pressed now, followed
// by the menu's items.
func (c Card) Controls() []Control {
	controls := c.liveButtons()
	if c.Menu != nil {
		controls = append(controls, c.Menu.Items...)
	}
	return controls
}

// Keys returns the keys of Controls.
func (c Card) Keys() []string {
	var keys []string
	for _, control := range c.Controls() {
		keys = append(keys, control.Key)
	}
	return keys
}

// Pressable reports whether the card has a live button, its menu aside.
func (c Card) Pressable() bool { return len(c.liveButtons()) > 0 }

func (c Card) liveButtons() []Control {
	if c.ReplaceText != "" {
		return nil
	}
	var controls []Control
	for _, button := range c.Buttons {
		if button.Type == 0 {
			controls = append(controls, Control{button.Text, button.Key})
		}
	}
	if c.Submit != nil {
		controls = append(controls, *c.Submit)
	}
	return controls
}

func (c Card) interactive() bool { return c.Type != TextNotice && c.Type != NewsNotice }

func (c Card) allDropdowns() []Dropdown {
	if c.Dropdown != nil {
		return []Dropdown{*c.Dropdown}
	}
	return c.Dropdowns
}

// Text returns everything that can be read on the card, an item a line.
func (c Card) Text() string {
	var lines []string
	add := func(texts ...string) { lines = append(lines, texts...) }
	if c.Source != nil {
		add(c.Source.Desc)
	}
	for _, heading := range []*Heading{c.MainTitle, c.Emphasis} {
		if heading != nil {
			add(heading.Title, heading.Desc)
		}
	}
	if c.Quote != nil {
		add(c.Quote.Title, c.Quote.Text)
	}
	if c.ImageText != nil {
		add(c.ImageText.Title, c.ImageText.Desc)
	}
	add(c.SubTitleText)
	for _, paragraph := range c.Paragraphs {
		add(paragraph.Title, paragraph.Desc)
	}
	for _, row := range c.Rows {
		add(row.Name + ": " + row.Value)
	}
	for _, jump := range c.Jumps {
		add(jump.Title)
	}
	for _, dropdown := range c.allDropdowns() {
		add(dropdown.Title)
		for _, option := range dropdown.Options {
			add(option.Text)
		}
	}
	if c.Checkbox != nil {
		for _, option := range c.Checkbox.Options {
			add(option.Text)
		}
	}
	add(c.ReplaceText)
	if c.ReplaceText == "" {
		for _, button := range c.Buttons {
			add(button.Text)
		}
		if c.Submit != nil {
			add(c.Submit.Text)
		}
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
