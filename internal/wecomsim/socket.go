package wecomsim

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// silenceLimit closes a socket that has missed three 30-second pings. WeCom
	// does not publish its own figure.
	silenceLimit = 90 * time.Second
	// maxBacklog is how many frames may wait for a reader before it is cut off.
	maxBacklog = 1 << 15
)

// A socket is one connection from a bot's server.
type socket struct {
	sim    *Sim
	conn   *websocket.Conn
	from   string
	outbox chan []byte // nil closes the connection
	cut    context.CancelFunc

	// Guarded by the simulator's mu.
	bot    *Bot // once it has subscribed
	closed bool
}

func (s *Sim) serveSocket(w http.ResponseWriter, r *http.Request) {
	if err := checkHandshake(r); err != nil {
		// A browser that strays here has broken no rule.
		if websocket.IsWebSocketUpgrade(r) {
			s.reportViolation("bot handshake", err)
		}
		http.NotFound(w, r)
		return
	}
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	conn.SetReadLimit(maxBody)
	ctx, cut := context.WithCancel(s.ctx)
	k := &socket{sim: s, conn: conn, outbox: make(chan []byte, maxBacklog), cut: cut}
	k.from, _, _ = net.SplitHostPort(r.RemoteAddr)
	context.AfterFunc(ctx, func() { conn.Close() })
	s.spawn(func() { k.write(ctx) })
	s.spawn(k.read)
}

// push queues a frame without waiting.
func (k *socket) push(frame any) { k.queue(mustJSON(frame)) }

// finish closes the connection once the frames before it are written.
func (k *socket) finish() { k.queue(nil) }

func (k *socket) queue(data []byte) {
	select {
	case k.outbox <- data:
	default:
		k.cut()
	}
}

func (k *socket) write(ctx context.Context) {
	defer k.cut()
	for {
		select {
		case <-ctx.Done():
			return
		case data := <-k.outbox:
			if data == nil || k.conn.WriteMessage(websocket.TextMessage, data) != nil {
				return
			}
		}
	}
}

func (k *socket) read() {
	for k.conn.SetReadDeadline(time.Now().Add(silenceLimit)) == nil {
		_, data, err := k.conn.ReadMessage()
		if err != nil {
			break
		}
		k.receive(data)
	}
	k.cut()
	k.sim.mu.Lock()
	defer k.sim.mu.Unlock()
	k.closed = true
	if k.subscribed() {
		k.bot.socket = nil
	}
}

func (k *socket) subscribed() bool { return k.bot != nil && k.bot.socket == k }

// receive handles frames in order, except that a delayed one holds up no other.
func (k *socket) receive(data []byte) {
	s := k.sim
	var head frame[json.RawMessage]
	if err := json.Unmarshal(data, &head); err != nil || head.Headers.ReqID == "" {
		s.reportViolation("bot frame", errors.New("not a JSON object with headers.req_id"))
		return
	}
	call := Call{Endpoint: head.Cmd, At: time.Now(), From: k.from}
	if head.Cmd != BotSubscribe { // which holds the secret
		call.Body = string(head.Body)
	}
	s.identify(&call)
	call.Fault = s.chooseFault(call)
	act := k.route(head, data)
	handle := func() {
		// Acking under mu keeps a subscription's ack ahead of its first event.
		early := call.Fault == Fault{}
		answer, answered := s.perform(call, func() *refusal {
			verdict := act()
			if early = early && verdict == nil; early {
				k.push(ackFrame{head.Headers, accepted()})
			}
			return verdict
		})
		if answered && !early {
			k.push(ackFrame{head.Headers, answer})
		}
	}
	if call.Fault.DelayBefore > 0 || call.Fault.DelayAfter > 0 {
		s.spawn(handle)
	} else {
		handle()
	}
}

// route returns what carries a frame out under mu.
func (k *socket) route(head frame[json.RawMessage], data []byte) func() *refusal {
	switch head.Cmd {
	case BotSubscribe:
		return withBody(k, data, k.subscribe)
	case BotSend:
		return withBody(k, data, k.send)
	case BotRespond:
		return withBody(k, data, k.respond)
	case BotUpdate:
		return withBody(k, data, k.update)
	case BotPing:
		return func() *refusal {
			if head.Body != nil {
				return malformed(40058, "a ping has no body")
			}
			return nil
		}
	default:
		return func() *refusal { return malformed(40058, "unknown cmd %q", head.Cmd) }
	}
}

func withBody[Body any](k *socket, data []byte, handle func(reqID string, body Body) *refusal) func() *refusal {
	var f frame[Body]
	verdict := decodeJSON(data, &f)
	return func() *refusal {
		switch {
		case verdict != nil:
			return verdict
		case f.Cmd == BotSubscribe || k.subscribed():
			return handle(f.Headers.ReqID, f.Body)
		case k.bot == nil:
			return malformed(846609, "aibot websocket not subscribed: no subscription has succeeded")
		default:
			return refuse(846609, "aibot websocket not subscribed")
		}
	}
}
