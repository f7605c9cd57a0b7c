package updater

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/internal/view"
	"dibs/internal/wecom"
	"dibs/internal/wecomsim"
	"dibs/store"
	"dibs/store/queue"
)

const (
	ops                    = presstest.App
	erp   card.Destination = "backend:erp"
	slow  card.Destination = "backend:slow"
	audit card.Destination = "feed:audit"

	secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
)

// fixture is a leader, its company and its endpoints, on a bubble's clock.
type fixture struct {
	*presstest.Rig
	t        *testing.T
	settings Settings
	updater  *Updater
	stop     func(crash bool)

	mu      sync.Mutex
	calls   []call
	respond func(call, http.ResponseWriter, *http.Request)
	// down makes the endpoints refuse connections.
	down    atomic.Bool
	refused atomic.Int32
}

// call is a well-signed request to an endpoint.
type call struct {
	at   time.Time
	id   string
	path string
	body string
	view.Webhook[struct {
		Card   view.Card
		Actor  string
		Events []view.Event
	}]
}

// simulate runs a test in a bubble, with a leader that has not yet started.
func simulate(t *testing.T, config presstest.Config, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		retry := Retry{Attempts: 4, RetryFor: time.Hour}
		endpoint := func(path string) Endpoint {
			return Endpoint{Retry: retry, URL: "http://127.0.0.1" + path, Secrets: []string{secret}, Timeout: time.Minute}
		}
		f := &fixture{Rig: presstest.New(t, config), t: t, stop: func(bool) {}, settings: Settings{
			Retention:     400 * 24 * time.Hour,
			Apps:          map[string]App{ops.Name(): {Retry: retry}},
			Bots:          map[string]Bot{presstest.Bot.Name(): {Retry: retry, App: ops.Name()}},
			Backends:      map[string]Endpoint{"erp": endpoint("/erp"), "slow": endpoint("/slow")},
			Feeds:         map[string]Feed{},
			Alertmanagers: map[string]Endpoint{"prod": endpoint("")},
		}}
		presstest.Do(f.Rig, store.RaiseFormat{To: store.Format})
		f.answer(func(call, http.ResponseWriter, *http.Request) {})
		t.Cleanup(func() { f.stop(false) })
		test(f)
	})
}

// run is simulate with the leader started.
func run(t *testing.T, test func(*fixture)) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		f.lead()
		test(f)
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// lead crashes the leader, if there is one, and starts another that remembers nothing.
func (f *fixture) lead() {
	f.stop(true)
	logger := slog.New(slog.DiscardHandler)
	apps, err := wecom.NewApps(map[string]wecom.AppSettings{ops.Name(): {
		CorpID: f.Sim.CorpID(), AgentID: int64(f.SimApp.AgentID), Secret: f.SimApp.Secret, APIURL: "http://127.0.0.1",
	}}, wecom.Options{Logger: logger, Transport: f.Sim})
	f.must(err)
	log := &leaderLog{Log: f.Log}
	u, err := New(Options{Node: "n1", Store: f.Store, Log: log, Apps: apps, Bots: f.Bots, Logger: logger}, f.settings)
	f.must(err)
	f.updater = u
	for _, target := range u.setup.Load().targets {
		if target.endpoint != nil {
			target.endpoint.client.Transport = f
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { u.Run(ctx) })
	f.stop = func(crash bool) {
		log.deposed.Store(crash)
		cancel()
		running.Wait()
		apps.Close()
	}
}

type leaderLog struct {
	store.Log
	deposed atomic.Bool
}

func (l *leaderLog) Commit(ctx context.Context, command []byte) (store.Result, error) {
	if l.deposed.Load() {
		return store.Result{}, errors.New("no longer the leader")
	}
	return l.Log.Commit(ctx, command)
}

// RoundTrip plays every endpoint.
func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	if f.down.Load() {
		f.refused.Add(1)
		return nil, errors.New("connection refused")
	}
	httptrace.ContextClientTrace(r.Context()).GotConn(httptrace.GotConnInfo{})
	body, _ := io.ReadAll(r.Body)
	c := call{at: time.Now(), id: r.Header.Get("Webhook-Id"), path: r.URL.Path, body: string(body)}
	if !strings.HasPrefix(c.path, "/api/v2/") {
		verifier, _ := standardwebhooks.NewWebhook(secret)
		if err := errors.Join(verifier.Verify(body, r.Header), json.Unmarshal(body, &c.Webhook)); err != nil {
			f.t.Errorf("%s: %v", body, err)
		}
	}
	f.mu.Lock()
	f.calls = append(f.calls, c)
	respond := f.respond
	f.mu.Unlock()
	w := httptest.NewRecorder()
	if respond(c, w, r); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return w.Result(), nil
}

func (f *fixture) answer(respond func(call, http.ResponseWriter, *http.Request)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.respond = respond
}

// heard returns the calls of one type, or all calls.
func (f *fixture) heard(kind string) []call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c call) bool { return kind != "" && c.Type != kind })
}

// think holds a request for a while, unless its caller gives up.
func think(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

// pass moves the bubble's clock, and lets all that is due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// create asks for a card, by default a claim for everybody through the app.
func (f *fixture) create(spec card.Spec, users ...string) card.ID {
	f.t.Helper()
	to := card.Audience{Users: users}
	switch {
	case spec.InChat():
		to.Chat = presstest.Chat
	case users == nil:
		to.Users = f.People
	}
	return f.createFor(spec, to)
}

func (f *fixture) createFor(spec card.Spec, to card.Audience) card.ID {
	f.t.Helper()
	id := card.NewID(time.Now())
	spec.Channel = cmp.Or(spec.Channel, ops)
	if spec.Title = "工单"; spec.Rule == "" {
		spec.Rule = card.RuleClaim
	}
	if spec.Backend != "" {
		spec.Hears = []card.EventType{"claimed", "approved", "rejected", "closed", "released", "done", "expired", "cancelled"}
	}
	f.must(spec.Prepare(to))
	presstest.Do(f.Rig, store.Create{ID: id, Spec: spec, To: to})
	synctest.Wait()
	return id
}

func (f *fixture) press(id card.ID, user, key string) {
	f.t.Helper()
	_, err := f.SimApp.Press(f.t.Context(), id.String(), user, key)
	f.must(err)
	synctest.Wait()
}

// won makes a card that 张三 has just claimed.
func (f *fixture) won(spec card.Spec) card.ID {
	f.t.Helper()
	id := f.create(spec)
	f.press(id, "zhangsan", "claim")
	return id
}

func (f *fixture) order(id card.ID, verb card.Verb) {
	presstest.Do(f.Rig, store.GiveOrder{Card: id, Order: card.Order{Verb: verb}})
	synctest.Wait()
}

func (f *fixture) control(d card.Destination, action store.Action) {
	presstest.Do(f.Rig, store.Control{Destination: d, Action: action})
	synctest.Wait()
}

func (f *fixture) queue(d card.Destination) (q queue.State) {
	f.must(f.Store.View(func(tx *store.Tx) error {
		q = tx.Queue.State(d)
		return nil
	}))
	return q
}

func (f *fixture) state(id card.ID) card.State { return f.Detail(id).Card.State }

// copyOf is the text of the card on the phone of 王五, who never presses.
func (f *fixture) copyOf(id card.ID) string {
	c, _ := f.SimApp.Copy(id.String(), "wangwu")
	return c.Text()
}

// accepted returns when WeCom took each of an endpoint's calls.
func (f *fixture) accepted(endpoint wecomsim.Endpoint) (times []time.Time) {
	for _, c := range f.Sim.Calls(endpoint) {
		if c.Errcode == 0 && !c.Fault.LoseRequest {
			times = append(times, c.At)
		}
	}
	return times
}
