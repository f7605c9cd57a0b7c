package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// orderTime is longer than WeCom would wait for the answer to a press.
const orderTime = 6 * time.Second

// erp is a slow backend, written as a real one should be: it checks the
// signature, and makes one order for each webhook-id however often it is called.
type erp struct {
	url, secret string
	out         *log.Logger

	mu     sync.Mutex
	orders map[string]string // by webhook-id
}

func (e *erp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Type string `json:"type"`
		Data struct {
			Actor string `json:"actor"`
			Card  struct {
				ID    string `json:"id"`
				State string `json:"state"`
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
	e.out.Printf("erp heard %s: card=%s actor=%q webhook-id=%s", event.Type, event.Data.Card.ID, event.Data.Actor, id)
	if event.Data.Card.State != "processing" || (event.Type != "card.claimed" && event.Type != "card.approved") {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	order := e.order(id)
	select {
	case <-time.After(orderTime):
	case <-r.Context().Done():
		return
	}
	e.out.Printf("erp made order %s: card=%s", order, event.Data.Card.ID)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"fields": [{"name": "订单号", "value": %q}]}`, order)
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
