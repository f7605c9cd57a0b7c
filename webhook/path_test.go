package webhook_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"dibs/internal/press/presstest"
	"dibs/webhook"
)

func TestHandler_TellsABrowserWhatItIs(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		w := serve(r, http.MethodGet, presstest.CallbackURL, nil)
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") || !strings.Contains(w.Body.String(), "dibs's callback") {
			t.Errorf("got %v %q", w.Header(), w.Body)
		}
	})
}

func TestHandler_LogsTheRightPathForAWrongOne(t *testing.T) {
	const signed, both = "?msg_signature=a&echostr=b", `in /callback/hr or /callback/ops"`
	for target, logged := range map[string]string{
		"/wecom/ops" + signed:        `in /callback/ops"`,
		"/ops" + signed:              `in /callback/ops"`,
		"//callback/hr" + signed:     `in /callback/hr"`,
		"/callback/OPS%20" + signed:  `in /callback/ops"`,
		"/callback/ops/old" + signed: `in /callback/ops"`,
		"/callback" + signed:         both,
		"/" + signed:                 both,
		"/callback/sales":            both,
		"/favicon.ico":               "",
	} {
		inBubble(t, func(t *testing.T, r *presstest.Rig) {
			settings := r.WebhookSettings(func(*webhook.App) {})
			settings.Apps["hr"] = settings.Apps["ops"]
			if err := r.Webhook.Reload(settings); err != nil {
				t.Fatal(err)
			}
			w := httptest.NewRecorder()
			r.Webhook.Before(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://n1"+target, nil))
			logs := r.Logs()
			if w.Code != http.StatusNotFound || strings.Contains(w.Body.String(), "ops") || !strings.Contains(logs, logged) || strings.Contains(logs, "refused") != (logged != "") {
				t.Errorf("%s: got %d %q, and logged %s", target, w.Code, w.Body, logs)
			}
		})
	}
}
