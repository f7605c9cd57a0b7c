// Package updater drains the queue on the leader: it sends and redraws cards,
// calls backends and feeds, makes silences, and fires timers.
//
// It keeps nothing that matters in memory. A job stays in the store until its
// result is committed, so a new leader simply carries on, and every job may run
// twice. Workers wake on a commit or a timer, and never poll.
package updater

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
	"dibs/store"
)

// Options is what an Updater works with for as long as it lives.
type Options struct {
	// Node is this node's name, for saying where a call failed from.
	Node   string
	Store  *store.Store
	Log    store.Log
	Apps   *wecom.Apps
	Bots   Bots
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Bots posts cards to chats.
type Bots interface {
	Send(ctx context.Context, bot, chat, taskID string, f face.Face) error
}

// Settings is what can change on a reload. The maps are keyed by name.
type Settings struct {
	Painter   face.Painter
	Retention time.Duration
	Apps      map[string]App
	Bots      map[string]Bot
	Backends  map[string]Endpoint
	Feeds     map[string]Feed
	// Alertmanagers take silences. Their Secrets are not used.
	Alertmanagers map[string]Endpoint
}

// Retry bounds the efforts made for one job.
type Retry struct {
	// Attempts is how many failures of its own set a job aside.
	Attempts int
	// RetryFor is how long a job waits for a destination that is in trouble.
	RetryFor time.Duration
}

// App is how an app's jobs are run.
type App struct {
	Retry
	// DailyLimit is how many messages WeCom takes from it in a day, or 0 if that is not known.
	DailyLimit int
}

// Bot is how a bot's jobs are run.
type Bot struct {
	Retry
	// App looks up names. It may be empty.
	App string
}

// Feed is an endpoint that hears every event.
type Feed struct {
	Endpoint
	Window time.Duration
}

// target is a configured destination.
type target struct {
	Retry
	// directory is the app that knows the names of a channel's people.
	directory  string
	dailyLimit int
	endpoint   *endpoint
	window     time.Duration
}

// setup is Settings made ready for use. It is replaced, never changed.
type setup struct {
	painter   face.Painter
	retention time.Duration
	targets   map[card.Destination]target
}

// Updater runs the queue while its node leads.
type Updater struct {
	Options
	setup    atomic.Pointer[setup]
	term     atomic.Pointer[term]
	reloaded chan struct{}
	runs     *prometheus.CounterVec
}

// New returns an Updater that does nothing until Run.
func New(options Options, settings Settings) (*Updater, error) {
	u := &Updater{Options: options, reloaded: make(chan struct{}, 1)}
	u.runs = promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "dibs_job_runs_total",
		Help: "Runs of queued jobs on this node, by result: done, postponed, failed, blocked or dead.",
	}, []string{"destination", "kind", "result"})
	return u, u.Reload(settings)
}

// Reload applies all of the settings or none. Jobs in flight finish on the old.
func (u *Updater) Reload(s Settings) error {
	targets := map[card.Destination]target{}
	for name, app := range s.Apps {
		targets[card.App.Named(name)] = target{Retry: app.Retry, directory: name, dailyLimit: app.DailyLimit}
	}
	for name, bot := range s.Bots {
		targets[card.Bot.Named(name)] = target{Retry: bot.Retry, directory: bot.App}
	}
	endpoints := map[card.Destination]Feed{}
	for name, feed := range s.Feeds {
		endpoints[card.Feed.Named(name)] = feed
	}
	for name, backend := range s.Backends {
		endpoints[card.Backend.Named(name)] = Feed{Endpoint: backend}
	}
	for name, alertmanager := range s.Alertmanagers {
		endpoints[card.Alerts.Named(name)] = Feed{Endpoint: alertmanager}
	}
	for destination, e := range endpoints {
		ready, err := newEndpoint(e.Endpoint)
		if err != nil {
			return fmt.Errorf("%s: %w", destination, err)
		}
		targets[destination] = target{Retry: e.Retry, endpoint: ready, window: e.Window}
	}

	if old := u.setup.Swap(&setup{painter: s.Painter, retention: s.Retention, targets: targets}); old != nil {
		old.closeIdleConnections()
	}
	select {
	case u.reloaded <- struct{}{}:
	default:
	}
	return nil
}

func (s *setup) closeIdleConnections() {
	for _, t := range s.targets {
		if t.endpoint != nil {
			t.endpoint.client.CloseIdleConnections()
		}
	}
}
