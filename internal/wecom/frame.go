package wecom

import (
	"encoding/json"
	"fmt"

	"dibs/internal/card"
)

// BotEventKind tells the events of a bot apart.
type BotEventKind int

const (
	// BotPressed is a press on one of the bot's cards.
	BotPressed BotEventKind = iota + 1
	// BotMentioned is a mention in a group, or a message in a direct chat.
	BotMentioned
	botEvicted
	botAck
)

// BotEvent is something that WeCom tells a bot.
type BotEvent struct {
	Kind BotEventKind
	// RequestID is what the one answer to this event must quote.
	RequestID string
	// Chat is where to send cards: the group's id or, in a direct chat, the
	// user's.
	Chat  string
	Press Press

	verdict verdict
}

type frameHeaders struct {
	RequestID string `json:"req_id"`
}

type outgoingFrame struct {
	Command string       `json:"cmd"`
	Headers frameHeaders `json:"headers"`
	Body    any          `json:"body,omitempty"`
}

type incomingFrame struct {
	Command string          `json:"cmd"`
	Headers frameHeaders    `json:"headers"`
	Body    json.RawMessage `json:"body"`
	verdictJSON
}

type callbackJSON struct {
	Time int64  `json:"create_time"`
	Chat string `json:"chatid"`
	From struct {
		User string `json:"userid"`
	} `json:"from"`
	Event struct {
		Type string `json:"eventtype"`
		// Real frames nest the press here, whatever the Node SDK's types say.
		Card struct {
			Key      string `json:"event_key"`
			TaskID   string `json:"task_id"`
			Selected struct {
				Items []struct {
					Question string `json:"question_key"`
					Options  struct {
						IDs []string `json:"option_id"`
					} `json:"option_ids"`
				} `json:"selected_item"`
			} `json:"selected_items"`
		} `json:"template_card_event"`
	} `json:"event"`
}

// parseFrame reads one message from a bot's socket. One that is of no interest
// has Kind 0: WeCom adds events without notice.
func parseFrame(data []byte) (BotEvent, error) {
	var frame incomingFrame
	if err := json.Unmarshal(data, &frame); err != nil {
		return BotEvent{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	event := BotEvent{RequestID: frame.Headers.RequestID}
	if frame.Command == "" {
		// A frame without an errcode acknowledges nothing.
		if v, given := frame.verdict(); given {
			event.Kind, event.verdict = botAck, v
		}
		return event, nil
	}
	if frame.Command != "aibot_msg_callback" && frame.Command != "aibot_event_callback" {
		return event, nil
	}
	var body callbackJSON
	if err := json.Unmarshal(frame.Body, &body); err != nil {
		return BotEvent{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if event.Chat = body.Chat; event.Chat == "" {
		event.Chat = body.From.User
	}
	switch {
	case frame.Command == "aibot_msg_callback":
		event.Kind = BotMentioned
	case body.Event.Type == "disconnected_event":
		event.Kind = botEvicted
	case body.Event.Type == "template_card_event":
		pressed := body.Event.Card
		event.Kind = BotPressed
		event.Press = Press{TaskID: pressed.TaskID, User: body.From.User, Time: body.Time, Key: pressed.Key}
		for _, item := range pressed.Selected.Items {
			event.Press.Selections = append(event.Press.Selections, card.Selection{Question: item.Question, Options: item.Options.IDs})
		}
		return event, event.Press.validate()
	}
	return event, nil
}
