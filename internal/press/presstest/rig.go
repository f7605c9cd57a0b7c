// Package presstest joins a real store, both edges and the simulator in memory,
// for tests that run inside a testing/synctest bubble. It has no updater, so a
// copy changes only in answer to a press.
package presstest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dibs/internal/bot"
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/people"
	"dibs/internal/press"
	"dibs/internal/transcript"
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/store/queue"
	"dibs/webhook"
)

// The rig's app and bot, and the group that the bot is in.
const (
	App  card.Destination = "app:ops"
	Bot  card.Destination = "bot:oncall"
	Chat                  = "wrGROUP"
	// CallbackURL is served in memory.
	CallbackURL = "http://127.0.0.1/callback/ops"
)

// Log applies each command to one store at once.
type Log struct {
	// NoMajority makes commands wait for as long as their callers do.
	NoMajority atomic.Bool
	// LoseResults makes commands take effect and then fail.
	LoseResults atomic.Bool
	// Delay is how long a command takes to reach the store, as a time.Duration.
	Delay atomic.Int64

	mu    sync.Mutex
	store *store.Store
}

// Commit implements store.Log.
func (l *Log) Commit(ctx context.Context, command []byte) (store.Result, error) {
	if l.NoMajority.Load() {
		<-ctx.Done()
		return store.Result{}, ctx.Err()
	}
	if delay := time.Duration(l.Delay.Load()); delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return store.Result{}, ctx.Err()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := store.Entry{Index: l.store.Position().Index + 1, Term: 1, Data: store.EncodeEntry(time.Now(), [][]byte{command})}
	results, err := l.store.Apply([]store.Entry{entry})
	if err != nil {
		return store.Result{}, err
	}
	if l.LoseResults.Load() {
		return store.Result{}, errors.New("the leader died after the commit")
	}
	// Encoded, as it would reach a follower.
	return store.ResultOf(results[0][0].Bytes()), nil
}

// Rig is one node and its company: zhangsan (张三), lisi (李四) and wangwu (王五).
type Rig struct {
	Sim     *wecomsim.Sim
	SimApp  *wecomsim.App
	SimBot  *wecomsim.Bot
	Store   *store.Store
	Log     *Log
	Metrics *prometheus.Registry
	Client  *wecom.Client
	Names   people.Names
	Presses *press.Path
	Webhook *webhook.Handler
	Bots    *bot.Bots
	// People are the chat's members, and those to whom Post sends.
	People []string

	t    testing.TB
	logs transcript.Buffer
}

// Config varies a rig.
type Config struct {
	Switches     wecomsim.Switches
	EncryptedIDs bool
	// RateLimits has the simulator enforce WeCom's.
	RateLimits bool
	// Crowd is how many people there are besides the three.
	Crowd int
}

// New returns a rig whose bot is not connected: see Lead. The test fails if the
// simulator saw anything that WeCom forbids.
func New(t testing.TB, config Config) *Rig {
	t.Helper()
	r := &Rig{t: t, Metrics: prometheus.NewRegistry()}
	r.Sim = wecomsim.New(wecomsim.Config{Switches: config.Switches, Transport: callbacks{r}, NoRateLimits: !config.RateLimits})
	users := append([]wecomsim.User{{ID: "zhangsan", Name: "张三"}, {ID: "lisi", Name: "李四"}, {ID: "wangwu", Name: "王五"}}, wecomsim.Crowd(config.Crowd)...)
	r.Sim.AddUsers(users...)
	r.People = wecomsim.IDs(users)
	r.SimApp = r.Sim.AddApp(wecomsim.AppConfig{})
	r.SimApp.SetCallbackURLs(CallbackURL)
	r.SimBot = r.Sim.AddBot(wecomsim.BotConfig{EncryptedIDs: config.EncryptedIDs})
	r.SimBot.AddChat(Chat, r.People...)
	r.SimBot.Activate(Chat)

	var err error
	r.Store, err = store.Open(filepath.Join(t.TempDir(), "dibs.db"))
	r.must(err)
	r.Log = &Log{store: r.Store}
	logger := slog.New(slog.NewTextHandler(&r.logs, nil))
	apps, err := wecom.NewApps(map[string]wecom.AppSettings{App.Name(): {
		CorpID: r.Sim.CorpID(), AgentID: int64(r.SimApp.AgentID), Secret: r.SimApp.Secret, APIURL: "http://127.0.0.1",
	}}, wecom.Options{Logger: logger, Metrics: r.Metrics, Transport: r.Sim, Dial: r.Sim.Dial})
	r.must(err)
	r.Client, _ = apps.Client(App.Name())
	r.Names = people.Names{Store: r.Store, Apps: apps}
	r.Presses = press.New(r.Log, face.Painter{}, r.Metrics)
	r.Webhook, err = webhook.New(r.WebhookSettings(func(*webhook.App) {}), webhook.Options{Presses: r.Presses, Names: r.Names, Logger: logger, Metrics: r.Metrics})
	r.must(err)
	r.Bots, err = bot.New(r.BotSettings(func(*bot.Bot) {}), bot.Options{Presses: r.Presses, Log: r.Log, Apps: apps, Names: r.Names, Logger: logger, Metrics: r.Metrics})
	r.must(err)

	t.Cleanup(func() {
		r.Webhook.Close()
		apps.Close()
		r.Sim.Close()
		r.must(r.Store.Close())
		for _, v := range r.Sim.Violations() {
			t.Error(v)
		}
	})
	return r
}

// WebhookSettings returns the right settings for the app, after change.
func (r *Rig) WebhookSettings(change func(*webhook.App)) webhook.Settings {
	app := webhook.App{CorpID: r.Sim.CorpID(), AgentID: int64(r.SimApp.AgentID), Keys: []webhook.Key{{Token: r.SimApp.Token, AESKey: r.SimApp.AESKey}}}
	change(&app)
	return webhook.Settings{Apps: map[string]webhook.App{App.Name(): app}}
}

// BotSettings returns the right settings for the bot, after change.
func (r *Rig) BotSettings(change func(*bot.Bot)) bot.Settings {
	b := bot.Bot{App: App.Name(), BotSettings: wecom.BotSettings{BotID: r.SimBot.ID, Secret: r.SimBot.Secret, URL: "ws://127.0.0.1"}}
	change(&b)
	return bot.Settings{Bots: map[string]bot.Bot{Bot.Name(): b}}
}

// Lead runs the bots until the test ends or stepDown is called.
func (r *Rig) Lead() (stepDown func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { r.Bots.Run(ctx) })
	stepDown = func() {
		cancel()
		wg.Wait()
	}
	r.t.Cleanup(stepDown)
	return stepDown
}

// Phones holds the copies of the channel's cards.
func (r *Rig) Phones(channel card.Destination) *wecomsim.Board {
	if channel == Bot {
		return &r.SimBot.Board
	}
	return &r.SimApp.Board
}

// Post creates a card for People, and sends it as the updater would.
func (r *Rig) Post(spec card.Spec) card.ID {
	r.t.Helper()
	ctx, id, to := r.t.Context(), card.NewID(time.Now()), card.Audience{Users: r.People}
	if spec.InChat() {
		to = card.Audience{Chat: Chat}
	}
	r.must(spec.Prepare(to))
	Do(r, store.Create{ID: id, Spec: spec, To: to})
	var job queue.Ref
	r.must(r.Store.View(func(tx *store.Tx) error {
		for j := range tx.Queue.Jobs(spec.Channel, 0) {
			if j.Head().Card == id {
				job = j.Head().Ref()
			}
		}
		return nil
	}))
	c := *Do(r, store.BeginSend{Job: job})
	namer := r.Names.For(spec.Channel, App.Name())
	namer.Await(ctx, face.People(c))
	f := r.Presses.Painter().Face(c, namer.Name)
	var sent wecom.Sent
	var err error
	if spec.InChat() {
		err = r.Bots.Send(ctx, Bot.Name(), Chat, id.String(), f)
	} else {
		sent, err = r.Client.Send(ctx, to, id.String(), f)
	}
	r.must(err)
	Do(r, store.Sent{Job: job, Card: id, Delivery: card.Accepted, Version: c.Version, Code: sent.Code})
	return id
}

// Do commits a command.
func Do[R any](r *Rig, command store.Command[R]) R {
	r.t.Helper()
	result, err := store.Do(r.t.Context(), r.Log, command)
	r.must(err)
	return result
}

// Detail reads a card.
func (r *Rig) Detail(id card.ID) (d *store.Detail) {
	r.t.Helper()
	r.must(r.Store.View(func(tx *store.Tx) error {
		d = tx.Detail(id)
		return nil
	}))
	return d
}

// Logs returns all that the node has logged.
func (r *Rig) Logs() string { return r.logs.String() }

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// callbacks carries the simulator's callbacks to the handler.
type callbacks struct{ rig *Rig }

func (c callbacks) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	c.rig.Webhook.ServeHTTP(w, r)
	return w.Result(), nil
}
