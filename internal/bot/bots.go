// Package bot is the group-chat edge: it holds each smart bot's socket while
// this node leads, answers presses and mentions, and posts the updater's cards.
//
// WeCom allows a bot one socket, and redraws a card only in answer to a press,
// once, for the presser or for everybody. So answers go to everybody until one
// that shows the current version is acknowledged, and to the presser alone
// after that. Presses made while no socket is up are lost.
package bot

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/people"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
)

// Settings holds the bots, by name.
type Settings struct {
	Bots map[string]Bot
}

// Bot is one smart bot in long-connection mode.
type Bot struct {
	wecom.BotSettings
	// App, if set, is the app that turns the bot's user ids into names.
	App string
}

// Options is what the bots work with.
type Options struct {
	Presses *press.Path
	Log     store.Log
	Apps    *wecom.Apps
	Names   people.Names
	Logger  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Status is how a bot's socket stands on this node. On a node that does not
// lead, only Name is set.
type Status struct {
	Name      string
	Connected bool
	// Evicted is set while the socket is down because a stranger took it.
	Evicted bool
	// EvictedAt is when that last happened, and stays set after reconnecting.
	EvictedAt time.Time
	// LastError is why the socket is down.
	LastError string
}

// Bots runs a node's bots.
type Bots struct {
	options   Options
	connected *prometheus.GaugeVec
	evictions *prometheus.CounterVec
	dropped   *prometheus.CounterVec
	reloaded  chan struct{}

	mu    sync.Mutex
	links map[string]*link // replaced, never changed
}

// New returns bots that are not yet connected: see Run.
func New(settings Settings, options Options) (*Bots, error) {
	metrics, labels := promauto.With(options.Metrics), []string{"bot"}
	b := &Bots{
		options:  options,
		reloaded: make(chan struct{}, 1),
		connected: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "dibs_bot_connected", Help: "1 while this node holds the bot's socket. Only the leader does.",
		}, labels),
		evictions: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_bot_evictions_total", Help: "Times that another connection took the bot's socket.",
		}, labels),
		dropped: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_bot_dropped_events_total", Help: "Presses and mentions dropped because too many were in flight.",
		}, labels),
	}
	if err := b.Reload(settings); err != nil {
		return nil, err
	}
	return b, nil
}

// Reload applies all of the settings or none. An unchanged bot keeps its socket.
func (b *Bots) Reload(settings Settings) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	links := make(map[string]*link, len(settings.Bots))
	for name, bot := range settings.Bots {
		dialer, err := b.options.Apps.BotDialer(name, bot.BotSettings)
		if err != nil {
			return err
		}
		if old := b.links[name]; old != nil && old.app == bot.App && old.dialer.Equal(dialer) {
			links[name] = old
		} else {
			links[name] = b.newLink(name, bot.App, dialer)
		}
	}
	for name := range b.links {
		if links[name] == nil {
			b.connected.DeleteLabelValues(name)
		}
	}
	b.links = links
	select {
	case b.reloaded <- struct{}{}:
	default:
	}
	return nil
}

func (b *Bots) current() map[string]*link {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.links
}

// Run holds every bot's socket until ctx ends, which must be when this node
// stops leading. It then answers the presses that it holds, and returns. Calls
// must not overlap.
func (b *Bots) Run(ctx context.Context) {
	stops := map[*link]func(){}
	defer func() {
		for _, stop := range stops {
			stop()
		}
	}()
	for {
		links := b.current()
		// Stop first, or a changed bot would evict its old self.
		for l, stop := range stops {
			if links[l.name] != l {
				stop()
				delete(stops, l)
			}
		}
		for _, l := range links {
			if stops[l] == nil {
				stops[l] = l.start(ctx)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-b.reloaded:
		}
	}
}

// Send posts a card to a chat. Pacing, order and retries are the caller's, and
// wecom.ClassOf reads the error.
func (b *Bots) Send(ctx context.Context, bot, chat, taskID string, f face.Face) error {
	l := b.current()[bot]
	if l == nil {
		return &wecom.Error{Op: string(card.Bot.Named(bot)), Class: wecom.Misconfigured, Message: "the leader's config has no section [bots." + bot + "]"}
	}
	return l.send(ctx, chat, taskID, f)
}

// Status returns each bot's status, in order of name.
func (b *Bots) Status() []Status {
	var all []Status
	for _, l := range b.current() {
		all = append(all, l.status())
	}
	slices.SortFunc(all, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return all
}
