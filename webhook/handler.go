// Package webhook is the edge that WeCom calls: it verifies and decrypts a
// callback, hands a press over, and encrypts the answer.
//
// Nothing is stored or passed on until its signature is good. A press gets its
// result or 503 within 4 seconds, never a guess. The URL check needs neither a
// leader nor WeCom's API, which refuses calls until that check has passed.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dibs/internal/card"
	"dibs/internal/people"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// Prefix begins the path of every callback. The app's name follows it.
	Prefix = "/callback/"
	// MaxBody bounds a callback. A press takes about 1 KiB.
	MaxBody = 128 << 10
	// MaxInFlight bounds the callbacks that a node handles at once.
	MaxInFlight = 4096

	// bodyTimeout keeps a slow sender from holding one of those places.
	bodyTimeout = 2 * time.Second
)

// Options is what a Handler works with.
type Options struct {
	Presses *press.Path
	Names   people.Names
	Logger  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// OnAppEvent, if set, is told of events about an app itself. They may come
	// twice, out of order, or by the thousand when a range changes. After an error
	// the callback gets 503, unless the app's old handler answers it.
	OnAppEvent func(ctx context.Context, app string, e wecom.AppEvent) error
}

// Handler serves /callback/{app}, with or without a slash at the end.
type Handler struct {
	presses   *press.Path
	names     people.Names
	outcomes  *outcomes
	forwarder *forwarder
	apps      atomic.Pointer[map[string]*app]
	inFlight  atomic.Int32

	onAppEvent func(context.Context, string, wecom.AppEvent) error
	noting     sync.RWMutex // read-locked by each event that may outlast its callback
}

// New returns a handler for the apps in settings.
func New(settings Settings, options Options) (*Handler, error) {
	h := &Handler{presses: options.Presses, names: options.Names, outcomes: newOutcomes(options.Logger, options.Metrics), onAppEvent: options.OnAppEvent}
	h.forwarder = newForwarder(h.outcomes)
	h.apps.Store(&map[string]*app{})
	if err := h.Reload(settings); err != nil {
		return nil, err
	}
	return h, nil
}

// Close waits for the events that outlast their callbacks, and drops idle
// connections to the apps' old handlers.
func (h *Handler) Close() {
	h.noting.Lock()
	defer h.noting.Unlock()
	h.forwarder.transport.CloseIdleConnections()
}

// LastCallback is when a well-signed callback or URL check for the app last
// reached this node, or zero if none has since it started.
func (h *Handler) LastCallback(name string) time.Time {
	if a := h.app(name); a != nil && a.heardAt.Load() != 0 {
		return time.UnixMilli(a.heardAt.Load())
	}
	return time.Time{}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	name := strings.TrimRight(strings.TrimPrefix(r.URL.Path, Prefix), "/")
	a := h.app(name)
	if a == nil {
		h.outcomes.refuse(w, "", unknownApp, h.wrongPath(r.URL.Path))
		return
	}
	defer h.inFlight.Add(-1)
	switch {
	case h.inFlight.Add(1) > MaxInFlight:
		h.outcomes.refuse(w, a.name, overloaded, fmt.Errorf("over %d callbacks are in flight", MaxInFlight))
	case r.Method == http.MethodPost:
		h.callback(w, r, a, arrived)
	case r.Method == http.MethodGet:
		h.checkURL(w, r, a, arrived)
	default:
		w.Header().Set("Allow", "GET, POST")
		h.outcomes.refuse(w, a.name, badMethod, errors.New("WeCom calls with GET or POST"))
	}
}

func signature(query url.Values) wecom.Signature {
	return wecom.Signature{Digest: query.Get("msg_signature"), Timestamp: query.Get("timestamp"), Nonce: query.Get("nonce")}
}

// checkURL answers the check that WeCom makes when its settings are saved.
func (h *Handler) checkURL(w http.ResponseWriter, r *http.Request, a *app, arrived time.Time) {
	query := r.URL.Query()
	if !query.Has("echostr") {
		h.outcomes.refuseWith(w, visitorText, a.name, malformed, fmt.Errorf("%w: a GET needs echostr", wecom.ErrMalformed))
		return
	}
	// Base64 has no spaces: one is a + that some proxy left unescaped.
	message, _, err := a.open(signature(query), []byte(strings.ReplaceAll(query.Get("echostr"), " ", "+")))
	if err != nil {
		h.outcomes.refuse(w, a.name, refusalFor(err), err)
		return
	}
	a.heardAt.Store(arrived.UnixMilli())
	h.outcomes.count(a.name, verified)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write(message) // WeCom reports a failed check itself
}

func (h *Handler) callback(w http.ResponseWriter, r *http.Request, a *app, arrived time.Time) {
	body, err := readBody(w, r, arrived)
	if err != nil {
		h.outcomes.refuse(w, a.name, refusalFor(err), err)
		return
	}
	ciphertext, err := wecom.Ciphertext(body)
	if err != nil {
		h.outcomes.refuse(w, a.name, malformed, err)
		return
	}
	message, cipher, err := a.open(signature(r.URL.Query()), ciphertext)
	if err != nil {
		h.outcomes.refuse(w, a.name, refusalFor(err), err)
		return
	}
	event, err := wecom.ParseCallback(message)
	if event.AgentID != a.AgentID && event.AgentID != 0 {
		h.outcomes.refuse(w, a.name, wrongAgent, fmt.Errorf("the message is for the app %d: check agent_id", event.AgentID))
		return
	}
	a.heardAt.Store(arrived.UnixMilli())

	request := press.Request{Press: event.Press, Channel: a.channel, Arrived: arrived}
	pressed := err == nil && event.IsPress
	aboutApp := event.AppEvent.Kind != "" && h.onAppEvent != nil
	switch {
	case pressed && strings.HasPrefix(request.TaskID, card.Prefix):
		h.press(w, r, a, cipher, request)
	case pressed && a.Adopt.covers(request.Press):
		request.Adopt = &store.Adopt{ID: card.NewID(arrived), Backend: a.Adopt.Backend, Hears: a.Adopt.Hears}
		h.press(w, r, a, cipher, request)
	case a.forward != nil:
		if aboutApp {
			h.noteAside(a, event.AppEvent, arrived)
		}
		// Even one that we could not read: it is WeCom's, and not ours to judge.
		h.forwarder.forward(w, r, a, body, arrived)
	case aboutApp:
		h.answerAppEvent(w, a, event.AppEvent, arrived)
	case err != nil:
		h.outcomes.refuse(w, a.name, malformed, err)
	default:
		h.outcomes.count(a.name, ignored)
	}
}

func readBody(w http.ResponseWriter, r *http.Request, arrived time.Time) ([]byte, error) {
	if r.ContentLength > MaxBody {
		return nil, &http.MaxBytesError{Limit: MaxBody}
	}
	// This fails only where there is no connection to be slow.
	_ = http.NewResponseController(w).SetReadDeadline(arrived.Add(bodyTimeout))
	// The stated length is trusted only as far as a press could go.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 4<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, MaxBody)); err != nil {
		return nil, fmt.Errorf("read the body: %w", err)
	}
	return body.Bytes(), nil
}

func (h *Handler) press(w http.ResponseWriter, r *http.Request, a *app, cipher *wecom.Cipher, request press.Request) {
	defer h.presses.Answered(request)
	// The press was made, whether or not WeCom stays for the answer.
	result, err := h.presses.Decide(context.WithoutCancel(r.Context()), request)
	switch {
	case err != nil:
		h.outcomes.refuse(w, a.name, undecided, err)
		return
	case result.Verdict == card.VerdictPaused:
		h.outcomes.refuse(w, a.name, paused, errors.New("adoption is paused: `dibs queue resume adopt` resumes it"))
		return
	}
	h.outcomes.count(a.name, answered)
	if reply := h.presses.Reply(request, result, h.names.For(a.channel, "").Name); !reply.Blank() {
		sealed := cipher.Reply(request.User, reply, time.Now())
		w.Header().Set("Content-Type", "application/xml; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(sealed)))
		_, _ = w.Write(sealed) // if this is lost WeCom asks again, and gets the same
	}
}
