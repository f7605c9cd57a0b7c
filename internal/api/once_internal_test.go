package api

import (
	"encoding/hex"
	"encoding/json"
	"testing"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// The digests are the first release's.
func TestFingerprint_IsTheSameInEveryRelease(t *testing.T) {
	var full view.NewCard
	err := json.Unmarshal([]byte(`{"app": "ops", "bot": "b", "rule": "poll", "title": "<采购>", "text": "t", "link": "l",
		"to": {"users": ["a"], "departments": [2], "tags": [7], "everyone": true, "chat": "c"},
		"fields": [{"name": "n", "value": "v"}], "labels": {"claim": "c"}, "select": {"options": ["x"]}, "template_card": {"a": 1},
		"seats": 2, "hold": true, "need": "all", "requester": "r", "options": [{"id": "i", "text": "t"}], "multiple": true,
		"questions": [{"key": "k", "title": "t", "options": ["o"]}], "expires_in": "1h",
		"escalate": [{"after": "1m"}, {"after": "2m", "to": {"users": ["b"]}}],
		"backend": "erp", "ref": "r", "metadata": {"m": 1}, "order_key": "k"}`), &full)
	if err != nil {
		t.Fatal(err)
	}
	by := card.By{Actor: "op", Reason: "why", Client: "admin"}
	order := card.Order{
		Verb: card.Complete, By: by, To: card.Audience{Users: []string{"a"}},
		Result: &card.Result{Text: "t", Fields: []card.Field{{Name: "n"}}},
	}
	for _, request := range []struct {
		want  string
		parts []any
	}{
		{"66007419482c90b4", []any{"create", view.NewCard{}}},
		{"1b14c3b5130c4fbd", []any{"create", full}},
		{"bd4cbc8ee4a5069a", []any{card.ID{1}, card.Order{Verb: card.Cancel}}},
		{"47e3fc6dc264dc45", []any{card.ID{1}, order}},
		{"f6561f97f95ef59e", []any{store.Control{Destination: "app:ops", Action: store.RetryDead, Job: 7, By: by}}},
		{"f66cb6311f25fc12", []any{"alert", "prod", []byte(`{}`)}},
	} {
		if digest, err := fingerprint(request.parts...); err != nil || hex.EncodeToString(digest[:8]) != request.want {
			t.Errorf("%+v gives %x, %v; want %s", request.parts, digest[:8], err, request.want)
		}
	}
}
