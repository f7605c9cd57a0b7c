package wecomsim

import (
	"cmp"
	"time"
)

const (
	maxMarkdown = 20480 // bytes
	mentionLife = 24 * time.Hour
)

func (k *socket) subscribe(_ string, body subscribeBody) *refusal {
	bot := k.sim.bots[body.BotID]
	switch {
	case k.subscribed():
		return malformed(45009, "subscribed twice on one connection")
	case bot == nil || bot.Secret != body.Secret:
		return refuse(853000, "invalid bot_id or secret")
	case k.closed:
		return refuse(846609, "the connection has closed")
	}
	bot.evict()
	k.bot, bot.socket = bot, k
	bot.subscriptions++
	return nil
}

func (k *socket) send(_ string, body messageBody) *refusal {
	b := k.bot
	c := b.chats[body.ChatID]
	if p, ok := k.sim.byOpenID[body.ChatID]; ok {
		c = b.chats[k.sim.users[p].ID]
	}
	const direct, group = 1, 2
	switch {
	case body.ChatID == "" || body.ChatType < 0 || body.ChatType > group:
		return malformed(40058, "chatid is missing, or chat_type is not 0, 1 or 2")
	case body.MsgType == "stream":
		return malformed(40008, "a stream can only answer a message")
	case c == nil || body.ChatType == direct && !c.direct || body.ChatType == group && c.direct:
		return refuse(93006, "invalid chatid")
	}
	_, verdict := b.postMessage(c, body)
	return verdict
}

func (k *socket) respond(reqID string, body messageBody) *refusal {
	asked, verdict := k.promptFor(reqID, false, mentionLife)
	if verdict != nil {
		return verdict
	}
	reply, verdict := k.bot.postMessage(asked.chat, body)
	if verdict == nil && (body.Stream == nil || body.Stream.Finish) {
		asked.answered = true
		asked.answer <- reply
	}
	return verdict
}

// postMessage adds the bot's message to a chat. A stream shows once finished.
func (b *Bot) postMessage(c *chat, body messageBody) (Reply, *refusal) {
	var text string
	var verdict *refusal
	isCard := body.MsgType == "template_card"
	switch {
	case isCard:
		if verdict = b.sim.validate(body.Card, botSend); verdict == nil {
			verdict = b.checkUnused(body.Card.TaskID)
		}
	case body.MsgType == "markdown" && body.Markdown != nil:
		text = body.Markdown.Content
	case body.MsgType == "stream" && body.Stream != nil && body.Stream.ID != "":
		if text = body.Stream.Content; !body.Stream.Finish {
			return Reply{}, nil
		}
	default:
		verdict = malformed(40008, "invalid message type %q, or its content is missing", body.MsgType)
	}
	switch {
	case verdict != nil:
		return Reply{}, verdict
	case !isCard && !within(text, maxMarkdown):
		return Reply{}, malformed(45002, "the content must have 1 to %d bytes", maxMarkdown)
	case c.removed:
		return Reply{}, refuse(93001, "not allow send msg in room")
	case !c.active:
		return Reply{}, chatLimited()
	case !b.admit(c):
		b.sim.violate(string(BotSend), "chat %s is over its rate limit", c.id)
		return Reply{}, chatLimited()
	case !isCard:
		c.entries = append(c.entries, entry{text: text})
		return Reply{Plain: []byte(text)}, nil
	}
	t := b.post(*body.Card, c.members)
	t.chat = c
	c.entries = append(c.entries, entry{task: t})
	return Reply{Card: body.Card}, nil
}

// chatLimited is also WeCom's answer for a chat that was never activated.
func chatLimited() *refusal { return refuse(846607, "aibot send msg frequency limit exceeded") }

func (b *Bot) admit(c *chat) bool { return b.sim.noRateLimits || c.sent.admit(time.Now()) }

func (k *socket) update(reqID string, body updateBody) *refusal {
	s, b := k.sim, k.bot
	asked, verdict := k.promptFor(reqID, true, answerLimit)
	if verdict = cmp.Or(verdict, s.validate(body.Card, botUpdate)); verdict != nil {
		return verdict
	}
	t := asked.task
	switch {
	case body.ResponseType != "update_template_card":
		return malformed(40008, "response_type must be update_template_card")
	case body.Card.TaskID != t.id:
		return malformed(42014, "task_id %q is not the event's %q", body.Card.TaskID, t.id)
	case body.Users != nil && len(body.Users) == 0:
		return malformed(40058, "an empty userids is not defined")
	}
	var people []person
	for _, id := range body.Users {
		p, ok := b.fromWireID(id)
		if !ok || !t.reached(p) {
			return malformed(40003, "userid %q is not one that this chat's events give", id)
		}
		people = append(people, p)
	}
	if s.switches.BotUpdatesCount && !b.admit(asked.chat) {
		return chatLimited()
	}

	next := s.replaceCard(t, *body.Card)
	everybody := len(people) == 0
	switch {
	case everybody && s.switches.BotPersonalCopySticks:
		t.shared = next(t.shared)
	case everybody:
		t.redrawAll(next)
	}
	for _, p := range people {
		t.redrawFor(p, next)
	}
	asked.answered = true
	asked.answer <- Reply{Card: body.Card, Everybody: everybody}
	return nil
}

// promptFor returns the unanswered click or message that a req_id stands for.
func (k *socket) promptFor(reqID string, click bool, life time.Duration) (*prompt, *refusal) {
	asked := k.bot.prompts[reqID]
	switch {
	case asked == nil || (asked.task != nil) != click:
		return nil, malformed(846605, "invalid req_id for this command")
	case asked.socket != k && !k.sim.switches.BotAnswerOnAnySocket:
		return nil, refuse(846605, "invalid req_id: it belongs to another connection")
	case asked.answered:
		return nil, malformed(846606, "req_id already answered")
	case time.Since(asked.at) >= life:
		return nil, refuse(846604, "req_id expired")
	}
	return asked, nil
}
