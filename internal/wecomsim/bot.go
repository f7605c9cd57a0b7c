package wecomsim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// BotConfig is a smart bot's API page. Settings left empty get fixed test values.
type BotConfig struct {
	ID     string
	Secret string
	Name   string
	// EncryptedIDs gives users' ids as [OpenID], as for a bot that was not made
	// by a super administrator.
	EncryptedIDs bool
}

// Bot is a smart bot in long-connection mode. Its BotConfig is complete, and
// must not be changed.
type Bot struct {
	BotConfig
	Board

	chats         map[string]*chat
	socket        *socket // the subscribed one
	subscriptions int
	prompts       map[string]*prompt // by req_id
}

type chat struct {
	id      string
	direct  bool
	members []person // sorted
	active  bool
	removed bool
	sent    window
	entries []entry
}

// An entry is a line of text or a card in a chat.
type entry struct {
	from string
	text string
	task *task
}

// A prompt is a callback that the bot may answer, once.
type prompt struct {
	socket   *socket
	chat     *chat
	task     *task // nil for a message
	at       time.Time
	answered bool
	answer   chan Reply
}

// Message is a line of text or a card in a chat.
type Message struct {
	From string // a user's id, or empty for the bot
	Text string
	Card *Card
}

// AddBot adds a bot. It panics if the id is taken.
func (s *Sim) AddBot(cfg BotConfig) *Bot {
	s.mu.Lock()
	defer s.mu.Unlock()
	cfg.ID = cmp.Or(cfg.ID, fmt.Sprint("aibSimulated", len(s.bots)+1))
	cfg.Secret = cmp.Or(cfg.Secret, "simulated-secret-"+cfg.ID)
	cfg.Name = cmp.Or(cfg.Name, "dibs")
	if s.bots[cfg.ID] != nil {
		panic(fmt.Sprintf("wecomsim: bot id %s is taken", cfg.ID))
	}
	bot := &Bot{BotConfig: cfg, chats: map[string]*chat{}, prompts: map[string]*prompt{}}
	bot.Board = Board{sim: s, channel: bot, byID: map[string]*task{}}
	s.bots[cfg.ID] = bot
	return bot
}

// AddChat puts the bot in a group, and adds any unknown member to the company.
// A chat whose id is that of its only member is a direct chat. The bot cannot
// post until Mention or Activate.
func (b *Bot) AddChat(id string, members ...string) {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	c := &chat{id: id, direct: len(members) == 1 && members[0] == id}
	for _, member := range members {
		c.members = append(c.members, b.sim.addUser(User{ID: member}))
	}
	slices.Sort(c.members)
	c.members = slices.Compact(c.members)
	b.chats[id] = c
}

// Activate stands for a mention made earlier. The chat must have been added.
func (b *Bot) Activate(chatID string) {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	b.chats[chatID].active = true
}

// SetRemoved takes the bot out of a chat that was added, or puts it back.
func (b *Bot) SetRemoved(chatID string, removed bool) {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	b.chats[chatID].removed = removed
}

// Messages returns a chat as one member now sees it, oldest first.
func (b *Bot) Messages(chatID, user string) []Message {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	c, p, err := b.member(chatID, user)
	if err != nil {
		return nil
	}
	messages := make([]Message, len(c.entries))
	for i, e := range c.entries {
		messages[i] = Message{From: e.from, Text: e.text}
		if e.task != nil {
			messages[i].Card = new(e.task.faceFor(p).card())
		}
	}
	return messages
}

func (b *Bot) member(chatID, user string) (*chat, person, error) {
	c := b.chats[chatID]
	p, known := b.sim.find(user)
	if c == nil || !known || !slices.Contains(c.members, p) {
		return nil, 0, fmt.Errorf("%s is in no chat %q with the bot", user, chatID)
	}
	return c, p, nil
}

// Connected reports whether a socket is subscribed.
func (b *Bot) Connected() bool {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	return b.socket != nil
}

// Subscriptions returns how many subscriptions have succeeded so far.
func (b *Bot) Subscriptions() int {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	return b.subscriptions
}

// Disconnect cuts the subscribed socket without a word.
func (b *Bot) Disconnect() {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	if b.socket != nil {
		b.socket.cut()
		b.socket = nil
	}
}

// Unsubscribe leaves the socket open and answering pings, but loses its events
// and refuses its sends with 846609.
func (b *Bot) Unsubscribe() {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	b.socket = nil
}

// Evict does to the subscribed socket what a stranger's subscription would.
func (b *Bot) Evict() {
	b.sim.mu.Lock()
	defer b.sim.mu.Unlock()
	b.evict()
}

func (b *Bot) evict() {
	if old := b.socket; old != nil {
		b.socket = nil
		body := b.callbackBody(b.sim.newID("simmsg"), time.Now())
		body.Event = &botEvent{Type: "disconnected_event"}
		old.push(callbackFrame{"aibot_event_callback", headers{b.sim.newID("simreq")}, body})
		time.AfterFunc(b.sim.switches.BotEvictionLinger, old.finish)
	}
}

// Mention has a member address the bot, which activates the chat, and returns
// the text with which the bot answers within 5 seconds.
func (b *Bot) Mention(ctx context.Context, chatID, user, text string) (string, error) {
	b.sim.mu.Lock()
	c, p, err := b.member(chatID, user)
	if err != nil {
		b.sim.mu.Unlock()
		return "", err
	}
	if !c.direct {
		text = "@" + b.Name + " " + text
	}
	c.active = true
	c.entries = append(c.entries, entry{from: b.sim.users[p].ID, text: text})
	body := b.callbackBody(b.sim.newID("simmsg"), time.Now())
	body.MsgType, body.Text = "text", &textContent{text}
	asked := b.ask("aibot_msg_callback", body, c, p, nil)
	b.sim.mu.Unlock()
	reply := b.await(ctx, asked)
	return cmp.Or(reply.Text(), string(reply.Plain)), reply.Err
}

func (b *Bot) issue(*task) string { return b.sim.newID("simmsg") }

// deliver never repeats a click: WeCom sends it once, or not at all.
func (b *Bot) deliver(ctx context.Context, press Press) Reply {
	body := b.callbackBody(press.Code, press.At)
	body.Event = &botEvent{Type: "template_card_event", Click: clickOf(press)}
	b.sim.mu.Lock()
	asked := b.ask("aibot_event_callback", body, press.task.chat, press.person, press.task)
	b.sim.mu.Unlock()
	return b.await(ctx, asked)
}

// ask sends a callback, or returns nil if no socket is up. The caller holds mu.
func (b *Bot) ask(cmd string, body callbackBody, c *chat, from person, t *task) *prompt {
	if b.socket == nil {
		return nil
	}
	body.From, body.ChatType = &sender{b.wireID(from)}, "single"
	if !c.direct {
		body.ChatID, body.ChatType = c.id, "group"
	}
	reqID := b.sim.newID("simreq")
	asked := &prompt{socket: b.socket, chat: c, task: t, at: time.Now(), answer: make(chan Reply, 1)}
	b.prompts[reqID] = asked
	b.socket.push(callbackFrame{cmd, headers{reqID}, body})
	return asked
}

func (b *Bot) await(ctx context.Context, asked *prompt) Reply {
	if asked == nil {
		return Reply{Err: ErrNoSocket}
	}
	ctx, cancel := context.WithDeadlineCause(ctx, asked.at.Add(answerLimit), ErrUnanswered)
	defer cancel()
	var reply Reply
	select {
	case reply = <-asked.answer:
	case <-ctx.Done():
		reply.Err = context.Cause(ctx)
	}
	reply.Attempts, reply.Took = 1, time.Since(asked.at)
	return reply
}

// wireID is the id by which this bot knows a person.
func (b *Bot) wireID(p person) string {
	if b.EncryptedIDs {
		return OpenID(b.sim.users[p].ID)
	}
	return b.sim.switches.UserCase.apply(b.sim.users[p].ID)
}

func (b *Bot) fromWireID(id string) (person, bool) {
	if b.EncryptedIDs {
		p, ok := b.sim.byOpenID[id]
		return p, ok
	}
	return b.sim.find(id)
}
