package webhook

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"dibs/internal/wecom"
)

// outcome is what became of a callback. It is a metric's label.
type outcome string

const (
	verified  outcome = "verified"
	answered  outcome = "answered"
	forwarded outcome = "forwarded"
	noted     outcome = "noted"
	ignored   outcome = "ignored"

	unknownApp    outcome = "unknown_app"
	badMethod     outcome = "bad_method"
	tooLarge      outcome = "too_large"
	malformed     outcome = "malformed"
	badSignature  outcome = "bad_signature"
	wrongKey      outcome = "wrong_aes_key"
	wrongCorp     outcome = "wrong_corp_id"
	wrongAgent    outcome = "wrong_agent_id"
	overloaded    outcome = "overloaded"
	undecided     outcome = "undecided"
	paused        outcome = "paused"
	forwardFailed outcome = "forward_failed"
)

func refusalFor(err error) outcome {
	_, long := errors.AsType[*http.MaxBytesError](err)
	switch {
	case long:
		return tooLarge
	case errors.Is(err, wecom.ErrSignature):
		return badSignature
	case errors.Is(err, wecom.ErrKey):
		return wrongKey
	case errors.Is(err, wecom.ErrReceiver):
		return wrongCorp
	}
	return malformed
}

// outcomes counts what became of callbacks, and answers and logs the refusals.
type outcomes struct {
	log      *slog.Logger
	counter  *prometheus.CounterVec
	refusals map[outcome]refusal
}

type refusal struct {
	status int
	// logs keeps a stranger from filling the disk. Each kind has its own, so
	// that a flood of one hides no other.
	logs *rate.Limiter
}

func newOutcomes(log *slog.Logger, reg prometheus.Registerer) *outcomes {
	o := &outcomes{log: log, refusals: map[outcome]refusal{}, counter: promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
		Name: "dibs_callbacks_total",
		Help: "Requests to an app's callback URL, by what became of them.",
	}, []string{"app", "outcome"})}
	for status, kinds := range map[int][]outcome{
		http.StatusBadRequest:            {malformed, wrongKey},
		http.StatusForbidden:             {badSignature, wrongCorp, wrongAgent},
		http.StatusNotFound:              {unknownApp},
		http.StatusMethodNotAllowed:      {badMethod},
		http.StatusRequestEntityTooLarge: {tooLarge},
		http.StatusBadGateway:            {forwardFailed},
		http.StatusServiceUnavailable:    {overloaded, undecided, paused},
	} {
		for _, kind := range kinds {
			o.refusals[kind] = refusal{status, rate.NewLimiter(rate.Every(10*time.Second), 10)}
		}
	}
	return o
}

func (o *outcomes) count(app string, kind outcome) {
	o.counter.WithLabelValues(app, string(kind)).Inc()
}

// refuse tells the caller only the kind of fault. The cause is for the log.
func (o *outcomes) refuse(w http.ResponseWriter, app string, kind outcome, cause error) {
	o.refuseWith(w, string(kind), app, kind, cause)
}

func (o *outcomes) refuseWith(w http.ResponseWriter, text, app string, kind outcome, cause error) {
	o.count(app, kind)
	r := o.refusals[kind]
	if r.logs.Allow() {
		o.log.Warn("refused a callback", "app", app, "status", r.status, "error", cause)
	}
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, text, r.status)
}
