package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// orderTime is longer than WeCom would wait for the answer to a press.
const orderTime = 8 * time.Second

// callsKept bounds the backend's memory of what it heard.
const callsKept = 1000

// erp is a slow backend, written as a real one should be: it checks the
// signature, and makes one order for each approval's webhook-id however often it
// is called.
type erp struct {
	url, secret string
	out         *log.Logger
	say         func(chinese, english string) string

	mu     sync.Mutex
	orders map[string]string // by webhook-id
	calls  []string          // a line each, oldest first
}

func (e *erp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Type string `json:"type"`
		Data struct {
			Actor string `json:"actor"`
			Card  struct {
				ID string `json:"id"`
			} `json:"card"`
		} `json:"data"`
	}
	body, err := e.verified(w, r)
	if err == nil {
		err = json.Unmarshal(body, &event)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id := r.Header.Get("webhook-id")
	call := fmt.Sprintf("%s actor=%s card=%s webhook-id=%s", event.Type, cmp.Or(event.Data.Actor, "-"), event.Data.Card.ID, id)
	if event.Type != "card.approved" {
		e.record(call)
		w.WriteHeader(http.StatusNoContent)
		return
	}
	order := e.order(id)
	e.record(call + " order=" + order)
	select {
	case <-time.After(orderTime):
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"fields": [{"name": %q, "value": %q}]}`, e.say("订单号", "Order"), order)
}

func (e *erp) record(call string) {
	e.out.Print("erp heard ", call)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls[max(0, len(e.calls)+1-callsKept):], call)
}

// heard returns the calls about a card, or all if id is empty.
func (e *erp) heard(id string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.calls), func(call string) bool { return !strings.Contains(call, " card="+id) })
}

func (e *erp) verified(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<20))
	if err != nil {
		return nil, err
	}
	verifier, err := standardwebhooks.NewWebhook(e.secret)
	if err != nil {
		return nil, err
	}
	return body, verifier.Verify(body, r.Header)
}

func (e *erp) order(webhookID string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.orders[webhookID] == "" {
		e.orders[webhookID] = fmt.Sprintf("PO-%d", 1001+len(e.orders))
	}
	return e.orders[webhookID]
}
