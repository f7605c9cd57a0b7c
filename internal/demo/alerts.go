package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"sync"
	"time"

	"dibs/internal/view"
)

const (
	sampleLabels = `{"alertname": "DiskFull", "severity": "critical", "instance": "db-1:9100"}`
	silencesKept = 100
)

// alertmanager stands in for the real one. It has one alert, and takes silences.
type alertmanager struct {
	url string
	out *log.Logger

	mu       sync.Mutex
	fired    bool
	start    time.Time // of the alert, while it fires
	silences []silence
}

type silence struct {
	Matchers  []struct{ Name, Value string } `json:"matchers"`
	EndsAt    time.Time                      `json:"endsAt"`
	CreatedBy string                         `json:"createdBy"`
	Comment   string                         `json:"comment"`
}

func (s silence) String() string {
	var matchers []string
	for _, m := range s.Matchers {
		matchers = append(matchers, fmt.Sprintf("%s=%q", m.Name, m.Value))
	}
	return fmt.Sprintf("{%s} by %s until %s", strings.Join(matchers, ", "), s.CreatedBy, s.EndsAt.Local().Format(time.TimeOnly))
}

// routes are those of Alertmanager's API that dibs calls.
func (a *alertmanager) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v2/silences", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(a.made()) // dibs asks again
	})
	mux.HandleFunc("POST /api/v2/silences", func(w http.ResponseWriter, r *http.Request) {
		var s silence
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&s); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		a.out.Print("alertmanager silenced ", s)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.silences = append(a.silences[max(0, len(a.silences)+1-silencesKept):], s)
	})
	mux.HandleFunc("GET /api/v2/alerts", func(w http.ResponseWriter, _ *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.start.IsZero() {
			fmt.Fprint(w, "[]")
		} else {
			fmt.Fprintf(w, `[{"labels": %s}]`, sampleLabels)
		}
	})
	return mux
}

func (a *alertmanager) made() []silence {
	a.mu.Lock()
	defer a.mu.Unlock()
	return append([]silence{}, a.silences...)
}

// turn has the alert fire anew, or resolve. start is zero if there was nothing to resolve.
func (a *alertmanager) turn(firing bool) (start time.Time, everFired bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if firing {
		a.start, a.fired = time.Now(), true
		return a.start, true
	}
	start, a.start = a.start, time.Time{}
	return start, a.fired
}

// sendAlert posts what Alertmanager would when the sample alert fires anew, or is resolved.
func (d *demo) sendAlert(ctx context.Context, firing bool) (string, error) {
	start, everFired := d.alertmanager.turn(firing)
	status := "resolved"
	switch {
	case firing:
		status = "firing"
	case !everFired:
		return "", errors.New(d.nodes.say("还没有告警，请先发一条", "no alert has fired yet; send one first"))
	case start.IsZero():
		return "", errors.New(d.nodes.say("告警已经恢复，请再发一条", "the alert is already resolved; send another"))
	}
	body := fmt.Appendf(nil, `{"version": "4", "status": %[1]q, "receiver": "oncall", "groupKey": "playground",
		"groupLabels": {"alertname": "DiskFull"},
		"alerts": [{"status": %[1]q, "startsAt": %[2]q, "annotations": {"summary": %[3]q}, "labels": %[4]s}]}`,
		status, start.Format(time.RFC3339Nano), d.nodes.say("数据库磁盘已用 95%", "The database's disk is 95% full"), sampleLabels)
	var receipt view.AlertReceipt
	err := d.call(ctx, http.MethodPost, "/v1/alerts/prod", json.RawMessage(body), &receipt)
	return receipt.CardID, err
}
