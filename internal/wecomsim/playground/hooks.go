// Package playground is a web page over the simulator: a few people's phones
// and a group chat, with buttons that send cards, race for them and stop the
// leader. It knows the product only through [Hooks].
//
// The page has no login, so it belongs on loopback. It refuses requests that
// come from other sites, and loads nothing from another host.
package playground

import (
	"context"
	"net/http"
	"time"

	"dibs/internal/wecomsim"
)

// Kind is a kind of card that the page offers to send.
type Kind string

// The kinds. All but GroupClaim go through the app, to some or all of Request.Users.
const (
	Claim      Kind = "claim"
	Hold       Kind = "hold"     // a claim whose winner presses Done or Release
	Approval   Kind = "approval" // with a slow backend
	Vote       Kind = "vote"
	Form       Kind = "form"
	Received   Kind = "received"
	Notice     Kind = "notice"
	News       Kind = "news"
	Alert      Kind = "alert"
	Resolved   Kind = "resolved" // the end of the last Alert
	GroupClaim Kind = "group"    // a claim in Config.Chat, through the bot

	Steps      Kind = "steps"
	HandOver   Kind = "handover" // an approval to hand over on the personal page
	Edit       Kind = "edit"     // a card that changes after it has arrived
	Desk       Kind = "desk"     // two claims, of which a person may hold one
	Department Kind = "department"
	Priority   Kind = "priority" // an urgent card behind a flood of notices
	Cover      Kind = "cover"
)

// Kinds returns every kind, in the order of the page's buttons.
func Kinds() []Kind {
	return []Kind{
		Claim, Hold, Desk, Edit, GroupClaim, Cover,
		Approval, Steps, HandOver, Alert, Resolved, Priority,
		Vote, Department, Form, Received, Notice, News,
	}
}

// redraws reports whether the kind changes an earlier card, and sends none.
func (k Kind) redraws() bool { return k == Resolved }

// Request asks for one card.
type Request struct {
	Kind  Kind
	Users []string
}

// Node is one node of the cluster.
type Node struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Leader  bool   `json:"leader"`
}

// Hooks are what the page needs from the program that shows it. They may be
// called concurrently, and the visitor reads their errors.
type Hooks struct {
	// Speak comes before each action. Cards and errors should then be in the visitor's language.
	Speak func(english bool) error
	// Send asks the product for a card, and returns the task_id under which it
	// will arrive. That of any other message about it begins the same.
	Send func(ctx context.Context, request Request) (taskID string, err error)
	// Refused reports whether a press made since some time came to nothing, which
	// WeCom cannot tell from the answer.
	Refused func(ctx context.Context, taskID, user string, since time.Time) bool
	// Hidden reports whether a message was made for a visitor of the other language.
	// It and Nodes are called a few times a second, and must not block.
	Hidden     func(taskID string, english bool) bool
	Nodes      func() []Node
	StopLeader func(ctx context.Context) error
	// Web carries the phones' requests for what lies under Config.HomeURL.
	Web http.RoundTripper
	// StartNodes starts every node that is stopped.
	StartNodes func(ctx context.Context) error
}

// Config says what the page shows.
type Config struct {
	Sim *wecomsim.Sim
	App *wecomsim.App
	Bot *wecomsim.Bot
	// Chat is the id of the bot's group, whose members include the Crowd.
	Chat string
	// Phones are the users whose phones are shown. The page has room for three.
	Phones []string
	// Crowd are the users who race, Phones among them. The winner is found by
	// name in the answers, so no name may contain another.
	Crowd []string
	// HomeURL is the app's home page, ending in a slash. Phones open it and the links under it.
	HomeURL string
	// The page links to the console, and shows the token that opens it.
	ConsoleURL, ConsoleToken string
	Hooks                    Hooks
}
