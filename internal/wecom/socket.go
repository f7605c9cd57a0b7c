package wecom

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"dibs/internal/face"
)

// DefaultBotURL is public WeCom's socket for bots.
const DefaultBotURL = "wss://openws.work.weixin.qq.com"

const (
	ackTimeout    = 5 * time.Second
	pingInterval  = 30 * time.Second
	maxFrameBytes = 1 << 20
)

// ErrEvicted ends a socket when another connection subscribes as the same bot.
var ErrEvicted = errors.New("another connection subscribed as this bot, and WeCom allows one: stop the other program that uses this bot_id")

// BotSettings is what the socket of one smart bot needs.
type BotSettings struct {
	BotID  string
	Secret string
	URL    string
	// Proxy and Roots are as in AppSettings.
	Proxy string
	Roots *x509.CertPool
}

// BotDialer connects as one bot.
type BotDialer struct {
	destination string
	settings    BotSettings
	dialer      websocket.Dialer
	log         *slog.Logger
	errors      errorCounter
}

// BotDialer returns a dialer whose errors are counted with those of the apps.
func (a *Apps) BotDialer(name string, s BotSettings) (*BotDialer, error) {
	r, err := newRoute(s.Proxy, s.Roots)
	if err != nil {
		return nil, fmt.Errorf("bots.%s: %w", name, err)
	}
	return &BotDialer{
		destination: "bot:" + name,
		settings:    s,
		// WeCom's handshake is case-sensitive. This library writes
		// Sec-WebSocket-Key as it needs; net/http's own spelling gets 404.
		dialer: websocket.Dialer{Proxy: r.proxy, TLSClientConfig: r.tls, HandshakeTimeout: callTimeout, NetDialContext: a.options.Dial},
		log:    a.options.Logger.With("bot", name),
		errors: a.errors,
	}, nil
}

// Equal reports whether two dialers would make the same connection.
func (d *BotDialer) Equal(other *BotDialer) bool {
	s := d.settings
	if s.Roots.Equal(other.settings.Roots) {
		s.Roots = other.settings.Roots
	}
	return s == other.settings
}

// Socket is one connection of a bot. Its calls may run side by side: each waits
// only for its own acknowledgement.
type Socket struct {
	dialer *BotDialer
	conn   *websocket.Conn
	// lost ends when the connection does, with the reason as its cause.
	lost    context.Context
	lose    context.CancelCauseFunc
	writing chan struct{}

	mu      sync.Mutex
	waiting map[string]chan verdict // by request id
}

// Hold connects, subscribes, calls ready, and keeps the connection alive until
// it is lost or ctx ends; it returns the reason. Events go to handle, which must
// not block, since acknowledgements are read by the same goroutine.
func (d *BotDialer) Hold(ctx context.Context, ready func(*Socket), handle func(*Socket, BotEvent)) error {
	conn, resp, err := d.dialer.DialContext(ctx, cmp.Or(d.settings.URL, DefaultBotURL), nil)
	if resp != nil {
		defer resp.Body.Close()
	}
	if err != nil {
		if resp != nil {
			err = fmt.Errorf("%w (HTTP %d); check the bot's url", err, resp.StatusCode)
		}
		return d.errors.count(d.destination, failure("connect", Unreachable, err))
	}
	conn.SetReadLimit(maxFrameBytes)
	s := &Socket{dialer: d, conn: conn, writing: make(chan struct{}, 1), waiting: map[string]chan verdict{}}
	s.lost, s.lose = context.WithCancelCause(ctx)

	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { s.lose(s.read(handle)) })
	wg.Go(func() {
		// Closing is what interrupts a blocked read or write.
		<-s.lost.Done()
		conn.Close()
	})
	s.lose(s.keepAlive(ready))
	return context.Cause(s.lost)
}

func (s *Socket) keepAlive(ready func(*Socket)) error {
	credentials := struct {
		BotID  string `json:"bot_id"`
		Secret string `json:"secret"`
	}{s.dialer.settings.BotID, s.dialer.settings.Secret}
	if err := s.call(s.lost, "aibot_subscribe", rand.Text(), credentials); err != nil {
		return err
	}
	ready(s)
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.lost.Done():
			return nil
		case <-ticker.C:
		}
		// One lost ping is forgiven.
		if s.call(s.lost, "ping", rand.Text(), nil) != nil {
			if err := s.call(s.lost, "ping", rand.Text(), nil); err != nil {
				return err
			}
		}
	}
}

func (s *Socket) read(handle func(*Socket, BotEvent)) error {
	for {
		_, data, err := s.conn.ReadMessage()
		if err != nil {
			return failure("read", Unreachable, err, s.dialer.settings.Secret)
		}
		event, err := parseFrame(data)
		switch {
		case err != nil:
			s.dialer.log.Warn("ignored a frame that could not be read", "error", err)
		case event.Kind == botEvicted:
			// WeCom may go on answering pings for minutes, so do not wait for it.
			return ErrEvicted
		case event.Kind == botAck:
			s.acknowledge(event.RequestID, event.verdict)
		case event.Kind != 0:
			handle(s, event)
		}
	}
}

func (s *Socket) acknowledge(requestID string, v verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.waiting[requestID] <- v:
	default: // late, repeated, or not ours
	}
}

// call writes one frame and waits for its acknowledgement.
func (s *Socket) call(ctx context.Context, command, requestID string, body any) (err error) {
	defer func() { err = s.dialer.errors.count(s.dialer.destination, err) }()
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()

	ack := make(chan verdict, 1)
	s.mu.Lock()
	_, busy := s.waiting[requestID]
	if !busy {
		s.waiting[requestID] = ack
	}
	s.mu.Unlock()
	if busy {
		return &Error{Op: command, Class: Permanent, Message: "this event is being answered already"}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, requestID)
	}()

	if err := s.write(ctx, outgoingFrame{command, frameHeaders{requestID}, body}); err != nil {
		return err
	}
	var v verdict
	select {
	case v = <-ack:
	case <-ctx.Done():
		return &Error{Op: command, Class: Retry, Message: "WeCom did not acknowledge it in time"}
	case <-s.lost.Done():
		// A verdict that came just before the end still counts.
		if len(ack) == 0 {
			return &Error{Op: command, Class: Retry, Message: "the connection ended before WeCom acknowledged it"}
		}
		v = <-ack
	}
	if v.Code == 0 {
		return nil
	}
	refused := refusal(command, v, classify, s.dialer.settings.Secret)
	if v.Code == codeNotSubscribed {
		// The connection stays open but is of no more use.
		s.lose(refused)
	}
	return refused
}

func (s *Socket) write(ctx context.Context, frame outgoingFrame) error {
	data, err := encodeJSON(frame)
	if err != nil {
		return failure(frame.Command, Permanent, err)
	}
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(s.lost), ctx.Err()); err != nil {
		return failure(frame.Command, Unreachable, err)
	}
	err = s.conn.SetWriteDeadline(time.Now().Add(ackTimeout))
	if err == nil {
		err = s.conn.WriteMessage(websocket.TextMessage, data)
	}
	if err != nil {
		broken := failure(frame.Command, Retry, err)
		s.lose(broken)
		return broken
	}
	return nil
}

// Send posts a card to a chat. Retries work as with Client.Send.
func (s *Socket) Send(ctx context.Context, chat, taskID string, f face.Face) error {
	return s.call(ctx, "aibot_send_msg", rand.Text(), struct {
		Chat string   `json:"chatid"`
		Type string   `json:"msgtype"`
		Card cardJSON `json:"template_card"`
	}{chat, "template_card", newCard(botLengths(), taskID, f)})
}

// Update answers a press by redrawing its card, for everybody or else for the
// presser alone. WeCom takes one answer to a press, within 5 seconds of it.
func (s *Socket) Update(ctx context.Context, press BotEvent, f face.Face, everybody bool) error {
	body := struct {
		Type  string   `json:"response_type"`
		Users []string `json:"userids,omitempty"`
		Card  cardJSON `json:"template_card"`
	}{Type: "update_template_card", Card: cardJSON{botLengths().fit(f), press.Press.TaskID}}
	body.Card.ReplaceText = ""
	if !everybody {
		body.Users = []string{press.Press.User}
	}
	return s.call(ctx, "aibot_respond_update_msg", press.RequestID, body)
}

// Respond answers a mention with a Markdown message.
func (s *Socket) Respond(ctx context.Context, mention BotEvent, markdown string) error {
	type content struct {
		Text string `json:"content"`
	}
	return s.call(ctx, "aibot_respond_msg", mention.RequestID, struct {
		Type     string  `json:"msgtype"`
		Markdown content `json:"markdown"`
	}{"markdown", content{clean(markdown)}})
}
