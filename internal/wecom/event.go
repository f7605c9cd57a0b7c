package wecom

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strings"
	"time"
	"unicode"

	"dibs/internal/card"
)

// Press is a tap on a card's button or menu, from either channel.
type Press struct {
	TaskID string
	// User is the presser's id as WeCom spelled it.
	User string
	// Time is WeCom's, in Unix seconds. A repeated callback keeps it.
	Time int64
	Key  string
	// Menu is set for a tap on the menu. Bots do not tell menus from buttons.
	Menu       bool
	Selections []card.Selection
	// Code allows one redraw of the card. Bots get none.
	Code string
}

const (
	maxIDBytes = 128
	// maxPressBytes is above the longest key, code and answers that a card allows.
	maxPressBytes = 16 << 10
)

// validate refuses a press that no card could have raised, before it is stored.
func (p Press) validate() error {
	for _, id := range []string{p.User, p.TaskID} {
		if id == "" || len(id) > maxIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
			return fmt.Errorf("%w: a card event needs a user and a task, each of 1 to %d bytes", ErrMalformed, maxIDBytes)
		}
	}
	size := len(p.Key) + len(p.Code)
	for _, s := range p.Selections {
		size += 1 + len(s.Question)
		for _, option := range s.Options {
			size += 1 + len(option)
		}
	}
	if size > maxPressBytes {
		return fmt.Errorf("%w: a card event holds over %d bytes", ErrMalformed, maxPressBytes)
	}
	return nil
}

// Callback is a decrypted message to an app.
type Callback struct {
	// AgentID is 0 in messages that concern no app.
	AgentID int64
	// IsPress is false for chat messages and for events of every other kind.
	IsPress bool
	Press   Press
	// AppEvent has a Kind only if the message is one.
	AppEvent AppEvent
}

// AppEventKind is WeCom's name for an event about an app itself.
type AppEventKind string

// The events about an app.
const (
	// Subscribed and Unsubscribed say that a person entered or left its range.
	Subscribed   AppEventKind = "subscribe"
	Unsubscribed AppEventKind = "unsubscribe"
	// WillBeDisabled warns of WasDisabled, which befalls an app that is long unused.
	WillBeDisabled AppEventKind = "inactive_alert"
	WasDisabled    AppEventKind = "close_inactive_agent"
	WasEnabled     AppEventKind = "reopen_inactive_agent"
)

// AppEvent is news of an app's range, or of its being disabled.
type AppEvent struct {
	Kind AppEventKind
	// User is who entered or left, or who enabled the app, as WeCom spelled it.
	User string
	// At is WeCom's time, in whole seconds. A repeated callback keeps it.
	At time.Time
	// DisabledAt is when WillBeDisabled takes effect, if WeCom says.
	DisabledAt time.Time
}

// Ciphertext takes the encrypted message out of a callback's body. The body's
// other elements are not signed, so they are ignored.
func Ciphertext(body []byte) ([]byte, error) {
	var envelope struct{ Encrypt []byte }
	if err := xml.Unmarshal(body, &envelope); err != nil {
		return nil, fmt.Errorf("%w: the body is not XML", ErrMalformed)
	}
	// Base64 has no white space: it comes from a gateway that indents XML.
	ciphertext := bytes.Join(bytes.Fields(envelope.Encrypt), nil)
	if len(ciphertext) == 0 {
		return nil, fmt.Errorf("%w: the body has no Encrypt element", ErrMalformed)
	}
	return ciphertext, nil
}

type callbackXML struct {
	FromUserName string
	CreateTime   int64
	EffectTime   int64
	MsgType      string
	Event        string
	EventKey     string
	TaskID       string `xml:"TaskId"`
	ResponseCode string
	AgentID      int64
	Items        []struct {
		QuestionKey string
		Options     []string `xml:"OptionIds>OptionId"`
		// One widely used SDK expects this spelling, so WeCom may have sent it.
		Misspelt []string `xml:"OpitonIds>OpitonId"`
	} `xml:"SelectedItems>SelectedItem"`
}

// ParseCallback reads a message that Cipher.Open returned.
func ParseCallback(message []byte) (Callback, error) {
	var m callbackXML
	if err := xml.Unmarshal(message, &m); err != nil {
		// The parser's own words could quote a response code.
		return Callback{}, fmt.Errorf("%w: the decrypted message is not the XML of one", ErrMalformed)
	}
	callback := Callback{AgentID: m.AgentID}
	if strings.TrimSpace(m.MsgType) != "event" {
		return callback, nil
	}
	switch event := strings.TrimSpace(m.Event); event {
	case "template_card_event", "template_card_menu_event":
		callback.IsPress, callback.Press = true, m.press(event == "template_card_menu_event")
		return callback, callback.Press.validate()
	default:
		callback.AppEvent = m.appEvent(AppEventKind(event))
		return callback, nil
	}
}

func (m callbackXML) press(menu bool) Press {
	p := Press{
		TaskID: strings.TrimSpace(m.TaskID), User: strings.TrimSpace(m.FromUserName), Time: m.CreateTime,
		Key: unindent(m.EventKey), Menu: menu, Code: strings.TrimSpace(m.ResponseCode),
	}
	for _, item := range m.Items {
		options := each(append(item.Options, item.Misspelt...), func(id *string) { *id = unindent(*id) })
		p.Selections = append(p.Selections, card.Selection{Question: unindent(item.QuestionKey), Options: options})
	}
	return p
}

// unindent removes the white space around a key that stands on a line of its
// own. A key may begin or end with a space, but holds no line end.
func unindent(key string) string {
	if strings.Contains(key, "\n") {
		return strings.TrimSpace(key)
	}
	return key
}

func (m callbackXML) appEvent(kind AppEventKind) AppEvent {
	e := AppEvent{Kind: kind, At: time.Unix(m.CreateTime, 0)}
	switch kind {
	case Subscribed, Unsubscribed, WasEnabled:
		e.User = cut(strings.TrimSpace(m.FromUserName), maxIDBytes)
	case WillBeDisabled:
		if m.EffectTime > 0 {
			e.DisabledAt = time.Unix(m.EffectTime, 0)
		}
	case WasDisabled:
	default:
		return AppEvent{}
	}
	return e
}
