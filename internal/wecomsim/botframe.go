package wecomsim

import "time"

type headers struct {
	ReqID string `json:"req_id"`
}

// A frame is a command from the bot's server.
type frame[Body any] struct {
	Cmd     Endpoint `json:"cmd"`
	Headers headers  `json:"headers"`
	Body    Body     `json:"body"`
}

type ackFrame struct {
	Headers headers `json:"headers"`
	status
}

type subscribeBody struct {
	BotID  string `json:"bot_id"`
	Secret string `json:"secret"`
}

// A messageBody is an unprompted message, or the answer to a mention.
type messageBody struct {
	ChatID   string       `json:"chatid"`
	ChatType int          `json:"chat_type"`
	MsgType  string       `json:"msgtype"`
	Card     *Card        `json:"template_card"`
	Markdown *textContent `json:"markdown"`
	Text     *textContent `json:"text"`
	Stream   *struct {
		ID      string `json:"id"`
		Finish  bool   `json:"finish"`
		Content string `json:"content"`
	} `json:"stream"`
}

type updateBody struct {
	ResponseType string   `json:"response_type"`
	Users        []string `json:"userids"`
	Card         *Card    `json:"template_card"`
}

type textContent struct {
	Content string `json:"content"`
}

type callbackFrame struct {
	Cmd     string       `json:"cmd"`
	Headers headers      `json:"headers"`
	Body    callbackBody `json:"body"`
}

type callbackBody struct {
	MsgID      string       `json:"msgid"`
	CreateTime int64        `json:"create_time"`
	BotID      string       `json:"aibotid"`
	ChatID     string       `json:"chatid,omitempty"`
	ChatType   string       `json:"chattype,omitempty"`
	From       *sender      `json:"from,omitempty"`
	MsgType    string       `json:"msgtype"`
	Text       *textContent `json:"text,omitempty"`
	Event      *botEvent    `json:"event,omitempty"`
}

func (b *Bot) callbackBody(msgID string, at time.Time) callbackBody {
	return callbackBody{MsgID: msgID, CreateTime: at.Unix(), BotID: b.ID, MsgType: "event"}
}

type sender struct {
	UserID string `json:"userid"`
}

type botEvent struct {
	Type  string `json:"eventtype"`
	Click *click `json:"template_card_event,omitempty"`
}

type click struct {
	CardType string `json:"card_type"`
	Key      string `json:"event_key"`
	TaskID   string `json:"task_id"`
	Selected struct {
		Items []selectedItem `json:"selected_item"`
	} `json:"selected_items,omitzero"`
}

type selectedItem struct {
	Question string `json:"question_key"`
	Options  struct {
		IDs []string `json:"option_id,omitempty"`
	} `json:"option_ids"`
}

func clickOf(press Press) *click {
	c := &click{CardType: press.cardType, Key: press.Key, TaskID: press.TaskID}
	for _, selection := range press.Selections {
		item := selectedItem{Question: selection.Question}
		item.Options.IDs = selection.Options
		c.Selected.Items = append(c.Selected.Items, item)
	}
	return c
}
