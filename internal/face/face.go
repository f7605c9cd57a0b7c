// Package face decides what a card looks like, and holds all wording, in
// Chinese and English.
//
// A shared face depends only on what changes with the card's version, so two
// copies of one version never disagree. Only a final face of an app card is
// unpressable: any other keeps a live button, because a press is the only way
// to earn another redraw. Text is left whole here; the wire cuts it to each
// channel's limits.
package face

// Type is one of WeCom's five kinds of template card.
type Type string

// The five kinds of template card.
const (
	TextNotice Type = "text_notice"
	NewsNotice Type = "news_notice"
	Buttons    Type = "button_interaction"
	Vote       Type = "vote_interaction"
	Form       Type = "multiple_interaction"
)

// Face is one picture of a card, in the shape of WeCom's template_card.
//
// A face with ReplaceText and no Type leaves the card's content alone and only
// greys its buttons: see ButtonOnly.
type Face struct {
	Type       Type       `json:"card_type"`
	Source     Source     `json:"source,omitzero"`
	Menu       Menu       `json:"action_menu,omitzero"`
	Heading    Heading    `json:"main_title,omitzero"`
	Quote      Quote      `json:"quote_area,omitzero"`
	Emphasis   Heading    `json:"emphasis_content,omitzero"`
	Text       string     `json:"sub_title_text,omitempty"`
	Image      Image      `json:"card_image,omitzero"`
	ImageText  ImageText  `json:"image_text_area,omitzero"`
	Paragraphs []Heading  `json:"vertical_content_list,omitempty"`
	Rows       []Row      `json:"horizontal_content_list,omitempty"`
	Jumps      []Jump     `json:"jump_list,omitempty"`
	Action     Target     `json:"card_action,omitzero"`
	Selection  Selector   `json:"button_selection,omitzero"`
	Buttons    []Button   `json:"button_list,omitempty"`
	Checkbox   Checkbox   `json:"checkbox,omitzero"`
	Selectors  []Selector `json:"select_list,omitempty"`
	Submit     Item       `json:"submit_button,omitzero"`
	Feedback   Feedback   `json:"feedback,omitzero"`
	// ReplaceText greys the buttons and shows this in their place.
	ReplaceText string `json:"replace_text,omitempty"`
}

// ButtonOnly reports whether the face only greys the buttons of a card whose
// content is not known, which is one that another system sent.
func (f Face) ButtonOnly() bool { return f.Type == "" }

// Blank reports whether the face would change nothing.
func (f Face) Blank() bool { return f.ButtonOnly() && f.ReplaceText == "" }

// Colour is the colour of the line above the title.
type Colour int

// The colours that WeCom offers.
const (
	Grey Colour = iota
	Black
	Red
	Green
)

// Source is the small line above the title.
type Source struct {
	IconURL string `json:"icon_url,omitempty"`
	Text    string `json:"desc,omitempty"`
	Colour  Colour `json:"desc_color,omitempty"`
}

// Menu is the menu in the card's corner.
type Menu struct {
	Text  string `json:"desc,omitempty"`
	Items []Item `json:"action_list"`
}

// Item is a menu entry or a submit button.
type Item struct {
	Text string `json:"text"`
	Key  string `json:"key"`
}

// Heading is a title with a smaller line under it.
type Heading struct {
	Title string `json:"title,omitempty"`
	Text  string `json:"desc,omitempty"`
}

// Values of Target.Type, Row.Type and Button.Type. The number 2 means a mini
// program in a target and an attachment in a row, and 3 a profile in a row and
// a question in a jump.
const (
	OpensURL         = 1
	OpensMiniProgram = 2
	OpensAttachment  = 2
	OpensProfile     = 3
	AsksBot          = 3
)

// Target is where a tap leads.
type Target struct {
	Type     int    `json:"type,omitempty"`
	URL      string `json:"url,omitempty"`
	AppID    string `json:"appid,omitempty"`
	PagePath string `json:"pagepath,omitempty"`
}

// Quote is a block of quoted text.
type Quote struct {
	Target
	Title string `json:"title,omitempty"`
	Text  string `json:"quote_text,omitempty"`
}

// Image is a wide picture.
type Image struct {
	URL         string  `json:"url"`
	AspectRatio float64 `json:"aspect_ratio,omitempty"`
}

// ImageText is a small picture with text beside it.
type ImageText struct {
	Target
	Heading
	ImageURL string `json:"image_url"`
}

// Row is a name and a value on one line.
type Row struct {
	Name    string `json:"keyname"`
	Value   string `json:"value,omitempty"`
	Type    int    `json:"type,omitempty"`
	URL     string `json:"url,omitempty"`
	MediaID string `json:"media_id,omitempty"`
	UserID  string `json:"userid,omitempty"`
}

// Jump is a link at the foot of a notice.
type Jump struct {
	Target
	Title string `json:"title"`
	// Question is what a jump of type AsksBot says to the bot.
	Question string `json:"question,omitempty"`
}

// Feedback lets people rate a bot's card.
type Feedback struct {
	ID string `json:"id"`
}

// Style is the look of a button. WeCom's own pages disagree on styles 3 and 4,
// so nothing relies on telling them apart.
type Style int

// The styles of button.
const (
	Primary Style = iota + 1
	Secondary
	Danger
	Muted
)

// Button either calls back with Key or, with Type OpensURL, opens URL.
type Button struct {
	Text  string `json:"text"`
	Style Style  `json:"style,omitempty"`
	Key   string `json:"key,omitempty"`
	Type  int    `json:"type,omitempty"`
	URL   string `json:"url,omitempty"`
}

// Selector is a drop-down.
type Selector struct {
	Key      string   `json:"question_key"`
	Title    string   `json:"title,omitempty"`
	Selected string   `json:"selected_id,omitempty"`
	Disabled bool     `json:"disable,omitempty"`
	Options  []Option `json:"option_list"`
}

// Option is an entry of a drop-down.
type Option struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Checkbox is the list of a vote. Mode is 0 for one choice and 1 for several.
type Checkbox struct {
	Key      string   `json:"question_key"`
	Mode     int      `json:"mode,omitempty"`
	Disabled bool     `json:"disable,omitempty"`
	Choices  []Choice `json:"option_list"`
}

// Choice is an entry of a vote.
type Choice struct {
	ID      string `json:"id"`
	Text    string `json:"text"`
	Checked bool   `json:"is_checked"`
}

// WeCom's hard limits, the same for apps and bots.
const (
	maxButtons     = 6
	maxRows        = 6
	maxParagraphs  = 4
	maxJumps       = 3
	maxMenuItems   = 3
	maxSelectors   = 3
	maxOptions     = 10
	maxChoices     = 20
	maxKeyBytes    = 1024
	maxOptionBytes = 128
	maxURLBytes    = 1024
)
