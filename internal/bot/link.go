package bot

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
)

const (
	// connectWait lets a send that comes just after an election, or a drop, find
	// the new socket instead of failing.
	connectWait = 3 * time.Second
	// finishWait is as long as WeCom takes an answer to a press.
	finishWait = 5 * time.Second
)

// link is one bot's connection to WeCom, across the sockets that carry it.
type link struct {
	Options
	name      string
	channel   card.Destination
	app       string
	dialer    *wecom.BotDialer
	log       *slog.Logger
	connected prometheus.Gauge
	evictions prometheus.Counter
	dropped   prometheus.Counter

	mu        sync.Mutex
	socket    *wecom.Socket
	up        chan struct{} // closed while there is a socket
	err       error         // why there is none
	evictedAt time.Time
	// busy counts the answers and sends under way. None begins once stopping is set.
	busy     sync.WaitGroup
	stopping bool
}

func (b *Bots) newLink(name, app string, dialer *wecom.BotDialer) *link {
	return &link{
		Options: b.options, name: name, channel: card.Bot.Named(name), app: app, dialer: dialer,
		log:       b.options.Logger.With("bot", name),
		connected: b.connected.WithLabelValues(name),
		evictions: b.evictions.WithLabelValues(name),
		dropped:   b.dropped.WithLabelValues(name),
		up:        make(chan struct{}),
	}
}

// start runs the link until term ends or stop is called. stop waits for it.
func (l *link) start(term context.Context) (stop func()) {
	term, end := context.WithCancel(term)
	// The socket outlasts the term, for the presses that were taken before its end.
	open, hangUp := context.WithCancel(context.WithoutCancel(term))
	var wg sync.WaitGroup
	wg.Go(func() { l.run(term, open) })
	wg.Go(func() {
		<-term.Done()
		l.finish(hangUp)
	})
	return func() {
		end()
		wg.Wait()
		l.reset()
	}
}

// finish lets the answers and sends under way end, and then hangs up.
func (l *link) finish(hangUp func()) {
	defer hangUp()
	l.mu.Lock()
	l.stopping = true
	if l.socket == nil {
		hangUp() // or a dial that is under way could evict the next leader
	}
	l.mu.Unlock()
	defer time.AfterFunc(finishWait, hangUp).Stop()
	l.busy.Wait()
}

// begin reports whether an answer or a send may start. It must then call busy.Done.
func (l *link) begin() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopping {
		l.busy.Add(1)
	}
	return !l.stopping
}

// run connects again and again during the term. A socket lasts until open ends.
func (l *link) run(term, open context.Context) {
	responder := newResponder(l)
	var pauses backoff
	for {
		began := time.Now()
		err := l.dialer.Hold(open, l.gained, func(s *wecom.Socket, event wecom.BotEvent) { responder.take(open, s, event) })
		if term.Err() != nil {
			return
		}
		l.lost(err)
		pause := pauses.after(err, time.Since(began))
		l.log.Warn("the bot has no socket, and presses are lost until it has", "error", err, "retry_in", pause)
		select {
		case <-term.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (l *link) gained(s *wecom.Socket) {
	l.log.Info("the bot is connected")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.socket, l.err = s, nil
	close(l.up)
	l.connected.Set(1)
}

func (l *link) lost(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		l.socket, l.up = nil, make(chan struct{})
	}
	l.err = err
	l.connected.Set(0)
	if errors.Is(err, wecom.ErrEvicted) {
		l.evictedAt = time.Now()
		l.evictions.Inc()
	}
}

// reset forgets a term. An eviction just before its end was the next leader's doing.
func (l *link) reset() {
	l.lost(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evictedAt, l.stopping = time.Time{}, false
}

func (l *link) status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := Status{Name: l.name, Connected: l.socket != nil, Evicted: errors.Is(l.err, wecom.ErrEvicted), EvictedAt: l.evictedAt}
	if l.err != nil {
		s.LastError = l.err.Error()
	}
	return s
}

func (l *link) send(ctx context.Context, chat, taskID string, f face.Face) error {
	socket, err := l.awaitSocket(ctx)
	if err != nil {
		return err
	}
	if !l.begin() {
		return &wecom.Error{Op: string(l.channel), Class: wecom.Unreachable, Message: "the socket is closing"}
	}
	defer l.busy.Done()
	return socket.Send(ctx, chat, taskID, f)
}

func (l *link) awaitSocket(ctx context.Context) (*wecom.Socket, error) {
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	select {
	case <-up:
	case <-ctx.Done():
	case <-time.After(connectWait):
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		return l.socket, nil
	}
	down := &wecom.Error{Op: string(l.channel), Class: wecom.Unreachable, Message: "not connected"}
	if l.err != nil {
		down.Message += ": " + l.err.Error()
	}
	if wecom.ClassOf(l.err) == wecom.Misconfigured {
		down.Class = wecom.Misconfigured
	}
	return nil, down
}

// backoff spaces out attempts to connect.
type backoff struct{ dropped, evicted, refused time.Duration }

// after returns the pause after an attempt that lasted so long and ended in err.
// Even the shortest outlasts a leader's lease, so that a deposed leader learns
// of it before it could evict its successor.
func (b *backoff) after(err error, lasted time.Duration) time.Duration {
	pause, first, most := &b.dropped, time.Second, 30*time.Second
	switch {
	case errors.Is(err, wecom.ErrEvicted):
		// A stranger that reconnects too would take turns with us for ever.
		pause, first, most = &b.evicted, 5*time.Second, 5*time.Minute
	case wecom.ClassOf(err) == wecom.Misconfigured, wecom.ClassOf(err) == wecom.RateLimited:
		// WeCom limits subscribing, and does not say how strictly.
		pause, first, most = &b.refused, 30*time.Second, 5*time.Minute
	}
	if lasted > most {
		*pause = 0
	}
	*pause = min(max(2**pause, first), most)
	return *pause
}
