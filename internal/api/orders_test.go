package api_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dibs/internal/api/apitest"
	"dibs/internal/view"
)

func TestOrders_ChangeACardAndSayWho(t *testing.T) {
	s := start(t)
	held := s.Create(`"hold": true`)
	path := "/v1/cards/" + held
	for _, early := range []string{"release", "complete", "retry", "close"} {
		s.Post(path+"/"+early, "").Want(http.StatusConflict, "the card is open")
	}
	s.Press(held, "lisi", "claim")
	s.Post(path+"/release", `{"actor": "boss", "reason": "休假"}`).Want(http.StatusOK, `"state":"open"`, `"winners":[]`, `"round":2`)
	s.Get(path+"/events").Want(http.StatusOK, `"actor":"boss","client":"admin","reason":"休假"`)

	s.Post(path+"/send", `{"to": {"users": ["@all"]}}`).Want(http.StatusUnprocessableEntity, "body.to.users[0]")
	s.Post(path+"/send", `{"to": {"users": ["u0001"]}}`).Want(http.StatusOK, `"named":4`)
	apitest.Eventually(t, "u0001 has the card", func() bool { return len(s.App.Inbox("u0001")) == 1 })

	s.Post(path+"/cancel", `{"why": "x"}`).Want(http.StatusUnprocessableEntity, "body.why")
	s.Post(path+"/cancel", `{"actor": "`+strings.Repeat("x", 257)+`"}`).Want(http.StatusUnprocessableEntity, "body.actor")
	s.Post(path+"/cancel", `{"reason": "发错了"}`).Want(http.StatusOK, `"state":"cancelled"`, `"reason":"发错了"`)
	s.Post(path+"/cancel", "").Want(http.StatusConflict)
	s.Post(path+"/send", "").Want(http.StatusConflict)
}

func TestOrders_RemindOnlyThosePendingAndClose(t *testing.T) {
	s := start(t)
	id := s.Create(`"rule": "poll"`)
	s.Press(id, "lisi", "answer")
	s.Post("/v1/cards/"+id+"/send", "").Want(http.StatusOK)
	apitest.Eventually(t, "wangwu is reminded", func() bool { return len(s.App.Inbox("wangwu")) == 2 })
	same(t, "cards of lisi", len(s.App.Inbox("lisi")), 1)
	s.Post("/v1/cards/"+id+"/close", "").Want(http.StatusOK, `"state":"completed"`, `"outcome":"closed"`, `"answers":1`)
}

func TestOrders_RetryAndCompleteABackendsWork(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	s := apitest.Start(t, apitest.Config{Backend: func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			http.Error(w, `{"detail": "库存不足"}`, http.StatusUnprocessableEntity)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}})
	id := s.Create(`"rule": "approve", "backend": "erp"`)
	path := "/v1/cards/" + id
	s.Press(id, "lisi", "approve")
	s.Get(path+"?wait=30s").Want(http.StatusOK, `"state":"failed"`, `"reason":"库存不足"`)
	s.Post(path+"/retry", "").Want(http.StatusOK, `"state":"processing"`)
	s.Post(path+"/complete", `{"link": "erp/1"}`).Want(http.StatusUnprocessableEntity, "body.link")
	s.Post(path+"/complete", `{"text": "已下单", "fields": [{"name": "单号", "value": "PO-1"}]}`).Want(http.StatusOK, `"state":"completed"`)
	same(t, "result", s.Detail(id).Result, &view.Result{Text: "已下单", Fields: []view.Field{{Name: "单号", Value: "PO-1"}}})
	s.Get(path+"/face").Want(http.StatusOK, "PO-1")
}

func TestIdempotencyKey_HoldsOnEveryPost(t *testing.T) {
	s, _ := withClients(t)
	id := s.Create(`"rule": "approve"`)
	s.Do("PUT /v1/rotas/prod", rotaOf("zhangsan", "lisi")).Want(http.StatusOK)
	s.Post("/v1/directory/ops/sync", "").Want(http.StatusOK) // so that no name arrives between two answers
	fill := strings.NewReplacer("POST ", "", "{id}", id, "{destination}", "app:hr", "{name}", "prod")
	for _, route := range routes(s) {
		path, body, other := fill.Replace(route), `{"reason": "one"}`, `{"reason": "two"}`
		switch {
		case !strings.HasPrefix(route, "POST "), strings.HasSuffix(route, "/sync"), strings.HasSuffix(route, "/preview"): // a repeat only reads again
			continue
		case path == "/v1/cards":
			body, other = apitest.Card(""), apitest.Card(`"text": "two"`)
		case strings.HasSuffix(path, "sign"):
			body, other = `{"user": "lisi"}`, `{"user": "wangwu"}`
			if strings.HasSuffix(path, "assign") {
				body = `{"user": "u0001", "from": "zhangsan"}`
				other = strings.Replace(body, "u0001", "u0002", 1)
			}
		case strings.HasPrefix(path, "/v1/rotas"):
			body, other = stretch("zhangsan", 0, time.Hour), stretch("zhangsan", 0, 2*time.Hour)
		case path == "/v1/alerts/prod":
			body, other = firing("Down", "05:00:00Z"), firing("Slow", "05:00:00Z")
		}
		// The first answer stands, even if it is a refusal.
		first := s.With("Idempotency-Key", `"`+route+`"`).Post(path, body)
		if first.Status > http.StatusCreated && first.Status != http.StatusConflict {
			t.Errorf("%s: %d %s", route, first.Status, first.Body)
		}
		keyed := s.With("Idempotency-Key", route)
		if repeat := keyed.Post(path, body).Want(first.Status); !strings.HasPrefix(path, "/v1/queue") {
			same(t, route, repeat.Body, first.Body) // the queue's answers show it as it is now
		}
		keyed.Post(path, other).Want(http.StatusUnprocessableEntity, "header.Idempotency-Key")
	}
}

func TestIdempotencyKey_BelongsToOneClientAndOneRequest(t *testing.T) {
	s, as := withClients(t)
	keyed := as("shop").With("Idempotency-Key", "k")
	answers := make([]apitest.Answer, 20)
	var posting sync.WaitGroup
	for i := range answers {
		posting.Go(func() { answers[i] = keyed.Post("/v1/cards", apitest.Card("")) })
	}
	posting.Wait()
	id := keyed.Create("")
	for _, a := range answers {
		a.Want(http.StatusCreated, id)
	}
	another := as("ci").With("Idempotency-Key", "k").Create("")
	same(t, "cards", len(cardIDs(s.Client, "")), 2)

	keyed.Post("/v1/cards/"+id+"/cancel", "").Want(http.StatusUnprocessableEntity, "different request")
	cancelling := s.With("Idempotency-Key", "c")
	cancelling.Post("/v1/cards/"+id+"/cancel", "").Want(http.StatusOK)
	cancelling.Post("/v1/cards/"+another+"/cancel", "").Want(http.StatusUnprocessableEntity, "different request")

	// A request that was not understood leaves its key free.
	mended := s.With("Idempotency-Key", "m")
	mended.Post("/v1/cards", apitest.Card(`"seats": 9`)).Want(http.StatusUnprocessableEntity, "body.seats")
	mended.Create(`"seats": 2`)
	for _, key := range []string{`""`, strings.Repeat("k", 257)} {
		s.With("Idempotency-Key", key).Post("/v1/cards", apitest.Card("")).Want(http.StatusUnprocessableEntity, "1 to 256")
	}
	s.With("Idempotency-Key", "\xb9\xa4").Create("")
}

func TestIdempotencyKey_KeepsALateRepeatFromUndoingAnOrder(t *testing.T) {
	s := start(t)
	for _, path := range []string{"/v1/queue/app:ops/resume", "/v1/queue/resume"} {
		keyed := s.With("Idempotency-Key", path)
		keyed.Post(path, "").Want(http.StatusOK)
		s.Post("/v1/queue/app:ops/pause", "").Want(http.StatusOK)
		keyed.Post(path, "").Want(http.StatusOK)
		same(t, "paused after a repeat of "+path, paused(s.Client), []string{"app:ops"})
	}
}
