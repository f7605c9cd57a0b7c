package webhook_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/press"
	"dibs/internal/press/presstest"
	"dibs/internal/wecom"
	"dibs/webhook"
)

// listen replaces the rig's handler with one that has OnAppEvent.
func listen(t *testing.T, r *presstest.Rig, forwardURL string, onAppEvent func(context.Context, string, wecom.AppEvent) error) {
	t.Helper()
	settings := r.WebhookSettings(func(a *webhook.App) { a.ForwardURL = forwardURL })
	h, err := webhook.New(settings, webhook.Options{Logger: slog.New(slog.DiscardHandler), OnAppEvent: onAppEvent})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	r.Webhook = h
}

func TestHandler_HandsOverEventsAboutTheApp(t *testing.T) {
	inBubble(t, func(t *testing.T, r *presstest.Rig) {
		ctx, now := t.Context(), time.Now()
		if reply := r.SimApp.Subscribe(ctx, "lisi"); reply.Status != http.StatusOK {
			t.Errorf("with nobody to tell: %d", reply.Status)
		}
		var got []wecom.AppEvent
		listen(t, r, "", func(_ context.Context, app string, e wecom.AppEvent) error {
			if got = append(got, e); app != "ops" {
				t.Errorf("told of the app %q", app)
			}
			return nil
		})
		r.SimApp.Subscribe(ctx, "lisi")
		r.SimApp.Event(ctx, "lisi", "enter_agent", "")
		r.SimApp.Say(ctx, "lisi", "subscribe")
		r.SimApp.Unsubscribe(ctx, "lisi")
		r.SimApp.WarnInactive(ctx, now.Add(time.Hour))
		r.SimApp.CloseInactive(ctx)
		if reply := r.SimApp.Reopen(ctx, "wangwu"); reply.Status != http.StatusOK || len(reply.Body) > 0 {
			t.Errorf("got %d %q", reply.Status, reply.Body)
		}
		if diff := cmp.Diff([]wecom.AppEvent{
			{Kind: wecom.Subscribed, User: "lisi", At: now},
			{Kind: wecom.Unsubscribed, User: "lisi", At: now},
			{Kind: wecom.WillBeDisabled, At: now, DisabledAt: now.Add(time.Hour)},
			{Kind: wecom.WasDisabled, At: now},
			{Kind: wecom.WasEnabled, User: "wangwu", At: now},
		}, got); diff != "" {
			t.Error(diff)
		}

		listen(t, r, "", func(ctx context.Context, _ string, _ wecom.AppEvent) error { <-ctx.Done(); return ctx.Err() })
		if reply := r.SimApp.Subscribe(ctx, "lisi"); reply.Status != http.StatusServiceUnavailable || reply.Took != press.Patience {
			t.Errorf("when it cannot be recorded: %d after %v", reply.Status, reply.Took)
		}
	})
}

func TestForward_AnEventAboutTheAppWaitsForNothingOfOurs(t *testing.T) {
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer old.Close()
	r, heard := presstest.New(t, presstest.Config{}), make(chan wecom.AppEvent)
	listen(t, r, old.URL, func(ctx context.Context, _ string, e wecom.AppEvent) error {
		select {
		case heard <- e:
		case <-ctx.Done():
		}
		return errors.New("no leader")
	})
	target, body := seal(t, r, "<xml><MsgType>event</MsgType><Event>close_inactive_agent</Event></xml>")
	if w := serve(r, http.MethodPost, target, bytes.NewReader(body)); w.Code != http.StatusOK || !bytes.Equal(w.Body.Bytes(), body) {
		t.Errorf("got %d %q", w.Code, w.Body)
	}
	select {
	case e := <-heard:
		if e.Kind != wecom.WasDisabled {
			t.Errorf("heard %+v", e)
		}
	case <-time.After(press.Patience):
		t.Error("the event was not handed over, or the answer waited for that")
	}
}
