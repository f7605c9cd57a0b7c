package rig

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"dibs/internal/view"
)

// Call is one well-signed request to a Backend.
type Call struct {
	WebhookID string    `json:"-"`
	At        time.Time `json:"-"`
	Body      string    `json:"-"`

	Type string `json:"type"`
	Data struct {
		Card   view.Card    `json:"card"`
		Actor  string       `json:"actor"`
		Reason string       `json:"reason"`
		Events []view.Event `json:"events"` // of a feed
	} `json:"data"`
}

// Answer writes a Backend's response to a call that has been recorded.
type Answer func(w http.ResponseWriter, r *http.Request, call Call)

// Backend receives webhooks, as a backend or as a feed, and records them.
type Backend struct {
	URL, Secret string

	server *httptest.Server
	answer Answer
	mu     sync.Mutex
	calls  []Call
	faults error
}

// NewBackend listens on loopback. With a nil answer it says 200 to everything.
func NewBackend(answer Answer) *Backend {
	b := &Backend{Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())), answer: answer}
	b.server = httptest.NewServer(http.HandlerFunc(b.serve))
	b.URL = b.server.URL
	return b
}

// Section is the config section with the given name, such as "backends.erp"
// or "feeds.audit". More keys may follow it.
func (b *Backend) Section(name string) string {
	return fmt.Sprintf("[%s]\nurl = %q\nsecret = %q\n", name, b.URL, b.Secret)
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the caller was killed
	}
	call := Call{WebhookID: r.Header.Get(standardwebhooks.HeaderWebhookID), At: time.Now(), Body: string(body)}
	verifier, err := standardwebhooks.NewWebhook(b.Secret)
	if err == nil {
		err = errors.Join(verifier.Verify(body, r.Header), json.Unmarshal(body, &call))
	}
	b.mu.Lock()
	if b.faults = errors.Join(b.faults, err); err == nil {
		b.calls = append(b.calls, call)
	}
	b.mu.Unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if b.answer != nil {
		b.answer(w, r, call)
	}
}

// Calls returns the calls so far, repeats included, in order of arrival.
func (b *Backend) Calls() []Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

// CallsAbout returns the Calls about one card.
func (b *Backend) CallsAbout(cardID string) []Call {
	return slices.DeleteFunc(b.Calls(), func(c Call) bool { return c.Data.Card.ID != cardID })
}

// Close stops listening, and reports any call with a bad signature or body.
func (b *Backend) Close() error {
	b.server.CloseClientConnections()
	b.server.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults
}
