package card

import (
	"slices"
	"strings"
	"time"
)

// Rule says whose presses decide a card.
type Rule string

// The rules.
const (
	RuleClaim   Rule = "claim"
	RuleApprove Rule = "approve"
	RulePoll    Rule = "poll"
	RuleNotice  Rule = "notice"
)

// Destination is somewhere that queued work goes, as "kind:name".
type Destination string

// DestinationKind is the part of a Destination before the colon.
type DestinationKind string

// The kinds of destination.
const (
	App     DestinationKind = "app"
	Bot     DestinationKind = "bot"
	Backend DestinationKind = "backend"
	Feed    DestinationKind = "feed"
	Alerts  DestinationKind = "alerts"
)

// Adoption has no jobs. Pausing it stops other systems' cards being adopted.
const Adoption Destination = "adopt"

// Named returns the destination of this kind with that name.
func (k DestinationKind) Named(name string) Destination { return Destination(string(k) + ":" + name) }

// Kind is the part before the colon.
func (d Destination) Kind() DestinationKind {
	kind, _, _ := strings.Cut(string(d), ":")
	return DestinationKind(kind)
}

// Name is the part after the colon.
func (d Destination) Name() string {
	_, name, _ := strings.Cut(string(d), ":")
	return name
}

// Spec is what a card says and asks. An edit replaces it, and never changes it.
// Who was asked is not here: a
// press must not pay for a list of thousands.
type Spec struct {
	// Channel is the app or the bot that carries the card.
	Channel Destination `cbor:"1,keyasint"`
	Rule    Rule        `cbor:"2,keyasint"`
	// Client is the API client that asked for the card.
	Client string `cbor:"3,keyasint,omitempty"`

	Title  string  `cbor:"4,keyasint,omitempty"`
	Text   string  `cbor:"5,keyasint,omitempty"`
	Fields []Field `cbor:"6,keyasint,omitempty"`
	Link   string  `cbor:"7,keyasint,omitempty"`
	Labels *Labels `cbor:"8,keyasint,omitempty"`
	// Template is WeCom's own card JSON, given in place of the fields above.
	Template []byte `cbor:"9,keyasint,omitempty"`
	// Buttons are the template's callback buttons. They replace the rule's own.
	Buttons []Button `cbor:"10,keyasint,omitempty"`
	// MenuKeys are the keys of the template's action menu.
	MenuKeys []string `cbor:"11,keyasint,omitempty"`
	// Questions are a poll's vote or form, or another rule's one drop-down.
	Questions []Question `cbor:"12,keyasint,omitempty"`

	Seats int  `cbor:"13,keyasint,omitempty"`
	Hold  bool `cbor:"14,keyasint,omitempty"`
	Need  int  `cbor:"15,keyasint,omitempty"`
	// NeedAll fixes who is asked. Prepare sets Need to match.
	NeedAll   bool   `cbor:"16,keyasint,omitempty"`
	Requester string `cbor:"17,keyasint,omitempty"`

	ExpiresIn time.Duration `cbor:"18,keyasint,omitempty"`
	Escalate  []Escalation  `cbor:"19,keyasint,omitempty"`

	// Backend is the name of the backend that hears Hears.
	Backend  string      `cbor:"20,keyasint,omitempty"`
	Hears    []EventType `cbor:"21,keyasint,omitempty"`
	Ref      string      `cbor:"22,keyasint,omitempty"`
	Metadata []byte      `cbor:"23,keyasint,omitempty"` // a JSON object, passed through
	OrderKey string      `cbor:"24,keyasint,omitempty"`

	// ForeignTask is the task id of a card that another system sent.
	ForeignTask string  `cbor:"25,keyasint,omitempty"`
	Alert       *Alert  `cbor:"26,keyasint,omitempty"`
	Action      *Action `cbor:"27,keyasint,omitempty"`
	// Chat is where a bot's card first went, and where its reminders go.
	Chat string `cbor:"28,keyasint,omitempty"`

	// Priority is empty unless it was given: see Card.Urgency.
	Priority Priority `cbor:"29,keyasint,omitempty" since:"2"`

	// Steps take the place of the audience, Need and Escalate.
	Steps []Step `cbor:"30,keyasint,omitempty" since:"2"`
	// SkipRepeats lets an approval count again at a later step that names its approver.
	SkipRepeats bool `cbor:"31,keyasint,omitempty" since:"2"`
	// Reasons are offered to whoever rejects.
	Reasons []string `cbor:"32,keyasint,omitempty" since:"2"`
	// CC is told the end.
	CC Audience `cbor:"33,keyasint,omitzero" since:"2"`

	// Nobody wins the card while they hold MaxHeld cards of its Pool.
	Pool    string        `cbor:"34,keyasint,omitempty" since:"2"`
	MaxHeld int           `cbor:"35,keyasint,omitempty" since:"2"`
	HoldFor time.Duration `cbor:"36,keyasint,omitempty" since:"2"`

	// Cover is set on a claim whose winner stands in for somebody on a rota.
	Cover *Cover `cbor:"45,keyasint,omitempty" since:"2"`
}

// Adopted reports whether another system sent the card.
func (s *Spec) Adopted() bool { return s.ForeignTask != "" }

// NeedsMembers reports whether the card makes sense only if the members of its
// audience's groups are known.
func (s *Spec) NeedsMembers(to Audience) bool {
	reminds, named := false, to.namesAny()
	for _, e := range s.Escalate {
		reminds, named = reminds || !e.widens() && !named, named || e.To.namesAny()
	}
	return to.HasGroups() && (s.NeedAll || reminds)
}

// InChat reports whether a bot carries the card.
func (s *Spec) InChat() bool { return s.Channel.Kind() == Bot }

// BackendHears reports whether events of type t go to the card's backend.
func (s *Spec) BackendHears(t EventType) bool { return s.Backend != "" && slices.Contains(s.Hears, t) }

// Field is one labelled row of a card.
type Field struct {
	Name  string `cbor:"1,keyasint"`
	Value string `cbor:"2,keyasint,omitempty"`
}

// Labels rename buttons. An empty label keeps the default.
type Labels struct {
	Claim    string `cbor:"1,keyasint,omitempty"`
	Done     string `cbor:"2,keyasint,omitempty"`
	Release  string `cbor:"3,keyasint,omitempty"`
	Approve  string `cbor:"4,keyasint,omitempty"`
	Reject   string `cbor:"5,keyasint,omitempty"`
	Submit   string `cbor:"6,keyasint,omitempty"`
	Received string `cbor:"7,keyasint,omitempty"`
}

// Widget is how a question is put.
type Widget string

// The widgets.
const (
	Dropdown   Widget = "dropdown"   // a form's select_list, or a button_selection
	Radio      Widget = "radio"      // a vote for one option
	Checkboxes Widget = "checkboxes" // a vote for several
	ButtonRow  Widget = "buttons"    // a template's buttons: an option's ID is its button's key
)

// Question is one thing that a card asks.
type Question struct {
	Key     string   `cbor:"1,keyasint"`
	Title   string   `cbor:"2,keyasint,omitempty"`
	Widget  Widget   `cbor:"3,keyasint"`
	Options []Option `cbor:"4,keyasint"`
}

// Option is one possible answer to a question.
type Option struct {
	ID   string `cbor:"1,keyasint"`
	Text string `cbor:"2,keyasint"`
}

// Selection is what a person chose for one question.
type Selection struct {
	Question string   `cbor:"1,keyasint"`
	Options  []string `cbor:"2,keyasint,omitempty"`
}

// Escalation asks more people when a card is still open After it opened. With
// an empty To it reminds those who have not answered.
type Escalation struct {
	After time.Duration `cbor:"1,keyasint"`
	To    Audience      `cbor:"2,keyasint"`
}

// Alert marks a claim whose press means "I am on it". In a storm such cards are
// merged into a summary instead of waiting their turn.
type Alert struct {
	Severity string `cbor:"1,keyasint,omitempty"`
	// Followed marks a card that an AlertGroup made.
	Followed bool `cbor:"2,keyasint,omitempty" since:"2"`
	// RepeatAfter is how long Done covers an alert that goes on firing. Zero means for good.
	RepeatAfter time.Duration `cbor:"3,keyasint,omitempty" since:"2"`
}

// Action is a side button. Its first press queues one job for Destination,
// whose worker alone knows what Payload means, and stops the escalations.
type Action struct {
	Destination Destination `cbor:"1,keyasint"`
	Payload     []byte      `cbor:"2,keyasint"`
	// Lasts is how long the effect holds, counted from the press.
	Lasts time.Duration `cbor:"3,keyasint"`
}
