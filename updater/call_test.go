package updater

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/press/presstest"
	"dibs/store"
	"dibs/store/queue"
)

func says(status int, body string) func(call, http.ResponseWriter, *http.Request) {
	return func(_ call, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestCall_TheAnswerMovesTheCard(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		state  card.State
		shown  string
	}{
		{200, "ok", card.Completed, "张三"},
		{201, "\uFEFF" + `{"text": "已下单", "fields": [{"name": "单号", "value": "PO-1"}]}`, card.Completed, "PO-1"},
		{200, `{"text": "已下单", "link": "javascript:void(0)"}`, card.Completed, "已下单"},
		{202, "", card.Processing, "处理中"},
		{422, `{"detail": "库存不足"}`, card.Failed, "库存不足"},
	} {
		run(t, func(f *fixture) {
			f.answer(says(tc.status, tc.body))
			id := f.won(card.Spec{Backend: "erp"})
			pass(time.Hour)
			if f.state(id) != tc.state || !strings.Contains(f.copyOf(id), tc.shown) || len(f.heard("")) != 1 {
				f.t.Errorf("%d %s: the card is %s after %d calls, and shows\n%s", tc.status, tc.body, f.state(id), len(f.heard("")), f.copyOf(id))
			}
		})
	}
}

func TestCall_BacksOffDiesAndLetsItsLaneGoOn(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(func(c call, w http.ResponseWriter, _ *http.Request) {
			if c.Data.Card.Ref == "bad" {
				if len(f.heard("")) == 3 {
					w.Header().Set("Retry-After", "100")
				}
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		bad, next := f.won(card.Spec{Backend: "erp", OrderKey: "k", Ref: "bad"}), f.won(card.Spec{Backend: "erp", OrderKey: "k"})
		pass(time.Hour)
		calls := f.heard("")
		if len(calls) != 5 || calls[4].Data.Card.ID != next.String() || f.state(bad) != card.Failed || f.queue(erp).Dead != 1 {
			f.t.Fatalf("%d calls; the cards are %s and %s", len(calls), f.state(bad), f.state(next))
		}
		for i, want := range []time.Duration{time.Second, 3 * time.Second, 100 * time.Second} {
			gap := calls[i+1].at.Sub(calls[i].at)
			if gap < want*8/10 || gap > want*12/10 || calls[i+1].id != calls[0].id || calls[i+1].body != calls[0].body {
				f.t.Errorf("attempt %d came after %s, as %+v", i+2, gap, calls[i+1])
			}
		}

		f.answer(says(200, ""))
		f.control(erp, store.RetryDead)
		if last := f.heard("")[5]; last.id != calls[0].id || f.state(bad) != card.Completed {
			f.t.Errorf("the retry was %+v, and left the card %s", last, f.state(bad))
		}
	})
}

func TestCall_WaitsForABackendThatIsDownWithOneProbe(t *testing.T) {
	run(t, func(f *fixture) {
		f.down.Store(true)
		for range 20 {
			f.won(card.Spec{Backend: "erp"})
		}
		pass(30 * time.Minute)
		if q, probes := f.queue(erp), int(f.refused.Load()); q.Waiting != 20 || q.Trouble.Node != "n1" || probes > int(30*time.Minute/lastProbe)+5 {
			f.t.Fatalf("after %d probes: %+v", probes, q)
		}
		f.down.Store(false)
		if pass(lastProbe); f.queue(erp) != (queue.State{}) || len(f.heard("")) != 20 {
			f.t.Fatalf("once it is back: %+v", f.queue(erp))
		}

		f.down.Store(true)
		id := f.won(card.Spec{Backend: "erp"})
		if pass(time.Hour + lastProbe); f.state(id) != card.Failed || !strings.Contains(f.Detail(id).Card.Reason, "retry_for") {
			f.t.Errorf("past retry_for the card is %+v", f.Detail(id).Card.Status)
		}
	})
}

func TestCall_ASlowBackendDelaysNothingElse(t *testing.T) {
	simulate(t, presstest.Config{Crowd: endpointPool.workers(0) + 5}, func(f *fixture) {
		f.lead()
		f.answer(func(c call, _ http.ResponseWriter, r *http.Request) {
			if c.path == "/slow" {
				think(r, 50*time.Second)
			}
		})
		for _, user := range f.People[3:] {
			f.press(f.create(card.Spec{Backend: slow.Name()}, user), user, "claim")
		}
		id := f.won(card.Spec{Backend: "erp"})
		pass(time.Second)
		if f.state(id) != card.Completed || !strings.Contains(f.copyOf(id), "张三") || len(f.heard("")) != endpointPool.workers(0)+1 {
			f.t.Errorf("with %d calls begun the card is %s, and shows\n%s", len(f.heard("")), f.state(id), f.copyOf(id))
		}
	})
}

func TestCall_IsRepeatedUnchangedAfterAShutdown(t *testing.T) {
	run(t, func(f *fixture) {
		f.answer(func(_ call, _ http.ResponseWriter, r *http.Request) { think(r, 8*time.Second) })
		id := f.won(card.Spec{Backend: "erp"})
		for range 6 { // more than its attempts
			began := time.Now()
			if f.stop(false); time.Since(began) > 0 {
				f.t.Fatal("the shutdown waited for the backend")
			}
			f.lead()
			pass(time.Second)
		}
		pass(8 * time.Second)
		distinct := slices.CompactFunc(f.heard(""), func(a, b call) bool { return a.id == b.id && a.body == b.body })
		if len(f.heard("")) != 7 || len(distinct) != 1 || f.state(id) != card.Completed {
			f.t.Errorf("the card is %s after %+v", f.state(id), f.heard(""))
		}
	})
}

func TestFeed_GetsEveryEventInOrderOneRequestAWindow(t *testing.T) {
	simulate(t, presstest.Config{}, func(f *fixture) {
		f.settings.Feeds[audit.Name()] = Feed{Endpoint: f.settings.Backends["erp"], Window: time.Second}
		f.lead()
		f.won(card.Spec{})
		if pass(999 * time.Millisecond); len(f.heard("")) != 0 {
			f.t.Fatal("the window closed early")
		}
		pass(time.Millisecond)

		f.answer(says(500, ""))
		id := f.create(card.Spec{})
		pass(time.Second)
		f.order(id, card.Cancel)
		f.answer(says(200, ""))
		f.lead()
		pass(time.Minute)

		var got []string
		calls := f.heard("feed.events")
		for _, c := range slices.CompactFunc(slices.Clone(calls), func(a, b call) bool { return a.id == b.id && a.body == b.body }) {
			for _, event := range c.Data.Events {
				got = append(got, strings.TrimPrefix(event.Type, "card."))
			}
		}
		if want := "[created sent pressed claimed redrawn created sent cancelled redrawn]"; fmt.Sprint(got) != want || len(calls[0].Data.Events) != 5 {
			f.t.Errorf("heard %v, want %s", got, want)
		}
	})
}

func TestSilence_IsMadeOnceThoughItsAnswerIsLost(t *testing.T) {
	run(t, func(f *fixture) {
		var made []string
		f.answer(func(c call, w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				made = append(made, c.body)
				think(r, time.Hour)
			}
			fmt.Fprintf(w, "[%s]", strings.Join(made, ","))
		})
		action := &card.Action{Destination: "alerts:prod", Payload: []byte(`{"alertname": "Disk"}`), Lasts: time.Hour}
		f.press(f.create(card.Spec{Hold: true, Alert: &card.Alert{}, Action: action}), "lisi", "act")
		pass(10 * time.Minute)
		if len(made) != 1 || !strings.Contains(made[0], `"value":"Disk"`) || f.queue(action.Destination) != (queue.State{}) {
			f.t.Errorf("made %q, leaving %+v", made, f.queue(action.Destination))
		}
	})
}
