package wecom

import (
	"encoding/xml"
	"fmt"
	"strings"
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
}

// Ciphertext takes the encrypted message out of a callback's body. The body's
// other elements are not signed, so they are ignored.
func Ciphertext(body []byte) ([]byte, error) {
	var envelope struct{ Encrypt []byte }
	if err := xml.Unmarshal(body, &envelope); err != nil {
		return nil, fmt.Errorf("%w: the body is not XML", ErrMalformed)
	}
	if len(envelope.Encrypt) == 0 {
		return nil, fmt.Errorf("%w: the body has no Encrypt element", ErrMalformed)
	}
	return envelope.Encrypt, nil
}

type callbackXML struct {
	FromUserName string
	CreateTime   int64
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
	menu := m.Event == "template_card_menu_event"
	if m.MsgType != "event" || !menu && m.Event != "template_card_event" {
		return Callback{AgentID: m.AgentID}, nil
	}
	p := Press{
		TaskID: m.TaskID, User: strings.TrimSpace(m.FromUserName), Time: m.CreateTime,
		Key: m.EventKey, Menu: menu, Code: m.ResponseCode,
	}
	for _, item := range m.Items {
		p.Selections = append(p.Selections, card.Selection{Question: item.QuestionKey, Options: append(item.Options, item.Misspelt...)})
	}
	return Callback{AgentID: m.AgentID, IsPress: true, Press: p}, p.validate()
}
