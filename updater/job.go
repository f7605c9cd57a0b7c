package updater

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
	"dibs/store/queue"
)

const (
	firstDelay = time.Second
	// lastDelay also caps a Retry-After.
	lastDelay = time.Hour
	// weComBlock is the shortest time for which WeCom shuts out a caller.
	weComBlock = time.Minute
	// unconfiguredFor gives an operator time to put a removed section back.
	unconfiguredFor = 72 * time.Hour
	// freeRuns is after how many runs a job pays for a gateway error that no other job met.
	freeRuns     = 5
	maxErrorText = 500
)

// work is one run of one job.
type work struct {
	*term
	setup  *setup
	target target
	job    queue.Job
	head   *queue.Header
	pool   pool
	// failing is how the destination stood when the run began.
	failing queue.Failing
	// early marks a probe with a job that is not due.
	early bool
	sending

	// rest is how long to leave the destination alone, if the run found it in trouble.
	rest time.Duration
	// redrawsAt is set if the run found WeCom's limit on redraws reached.
	redrawsAt card.Time
}

// setback is the error of a run that did not finish its job. Any other error
// from a run means that its result could not be committed.
type setback struct {
	why   queue.Deferral
	cause error
	// wait is the least time before the next run.
	wait time.Duration
	// notSent is set if a send was begun and certainly did not go.
	notSent bool
	// gateway marks an answer of 502, 503 or 504.
	gateway bool
}

func (s *setback) Error() string { return fmt.Sprint(s.cause) }

func postponed(wait time.Duration) *setback { return &setback{why: queue.Postponed, wait: wait} }
func failed(cause error) *setback           { return &setback{why: queue.Failed, cause: cause} }
func blocked(cause error) *setback          { return &setback{why: queue.Blocked, cause: cause} }
func hopeless(cause error) *setback         { return &setback{why: queue.Exhausted, cause: cause} }

// weComSetback says what becomes of a job whose call to WeCom failed.
func (w *work) weComSetback(err error) *setback {
	switch wecom.ClassOf(err) {
	case wecom.Retry, wecom.UnknownCode:
		return failed(err)
	case wecom.Gateway:
		return w.gatewaySetback(err)
	case wecom.Unreachable, wecom.Misconfigured:
		return blocked(err)
	case wecom.RateLimited:
		return w.rateSetback(err)
	default:
		return hopeless(err)
	}
}

// rateSetback holds back only what the limit is on.
func (w *work) rateSetback(err error) *setback {
	const tooManyAtOnce = 45033
	wait := weComBlock
	if wecom.CodeOf(err) == tooManyAtOnce {
		wait = firstDelay
	}
	switch {
	case w.head.Destination.Kind() == card.Bot: // one chat
		return &setback{why: queue.Failed, cause: err, wait: weComBlock / 4}
	case w.pool == redrawPool: // one of WeCom's APIs
		w.redrawsAt = now().Add(wait)
		return &setback{why: queue.Postponed, cause: err, wait: wait}
	}
	return &setback{why: queue.Blocked, cause: err, wait: wait}
}

// gatewaySetback costs no attempt in an outage of WeCom's, which is no job's fault.
func (w *work) gatewaySetback(err error) *setback {
	s := &setback{why: queue.Postponed, cause: err, wait: firstDelay, gateway: true}
	switch {
	case w.Store.Format() < 2, w.failing.Gateway == 0 && w.head.Runs >= freeRuns:
		s.why = queue.Failed
	case w.failing.Outage():
		s.why = queue.Blocked
	}
	return s
}

// run runs the job and commits what came of it.
func (w *work) run() (err error) {
	var configured bool
	if w.target, configured = w.setup.targets[w.head.Destination]; configured {
		err = w.do()
	} else {
		w.target.RetryFor = unconfiguredFor
		err = unconfigured(w.head.Destination)
	}

	s, ok := errors.AsType[*setback](err)
	switch {
	case err == nil:
		w.count("done")
	case ok && w.ctx.Err() == nil: // a call that the term's end cut short is not the job's failure
		if w.early && s.gateway {
			s.why = queue.Blocked
		}
		if s.gateway && w.pool == endpointPool {
			w.rest = max(min(s.wait, lastDelay), lastProbe) // Its own attempts come sooner.
		} else if s.why == queue.Blocked || s.gateway || w.early {
			w.rest = max(s.wait, firstProbe)
		}
		err = w.record(s)
	}
	return err
}

func unconfigured(d card.Destination) *setback {
	return blocked(fmt.Errorf("the leader's config has no section for %s; add it and reload, or clear the destination", d))
}

func (w *work) do() error {
	switch j := w.job.(type) {
	case *store.SendJob:
		return w.send(j)
	case *store.RedrawJob:
		return w.redraw(j)
	case *store.CallJob:
		return w.call(j)
	case *store.FeedJob:
		return w.feed(j)
	case *store.ActJob:
		return w.silence(j)
	case *store.CheckJob:
		return w.check(j)
	case *store.IdentifyJob:
		return w.identify(j)
	default:
		return hopeless(fmt.Errorf("unknown kind of job %q", w.head.Kind))
	}
}

func (w *work) record(s *setback) error {
	d := store.Defer{Job: w.head.Ref(), Runs: w.head.Runs, NotSent: s.notSent, Setback: queue.Setback{Why: s.why, Delay: s.wait}}
	if d.Gateway = s.gateway && w.Store.Format() >= 2; d.Gateway {
		d.Node = w.Node
	}
	if s.cause != nil {
		d.Error = errorText(s.cause)
	}
	if d.Why == queue.Failed && w.head.Attempts+1 >= w.target.Attempts {
		d.Why = queue.Exhausted
	}
	log := w.Logger.With("destination", w.head.Destination, "job", w.head.ID, "kind", w.head.Kind, "error", d.Error)
	switch d.Why {
	case queue.Postponed:
		w.count("postponed")
	case queue.Failed:
		d.Delay = max(backoff(w.head.Attempts), min(s.wait, lastDelay))
		w.count("failed")
		log.Warn("job failed, and will be tried again", "in", d.Delay.Round(time.Millisecond))
	case queue.Blocked:
		d.Node, d.RetryFor = w.Node, w.target.RetryFor
		w.count("blocked")
		log.Warn("destination is in trouble; its jobs wait")
	case queue.Exhausted:
		w.count("dead")
		log.Error("job set aside as dead; see `dibs queue`")
	}
	return commit(w.term, d)
}

func (w *work) count(result string) {
	w.runs.WithLabelValues(string(w.head.Destination), string(w.head.Kind), result).Inc()
}

// backoff triples from firstDelay, give or take a fifth, so that jobs that
// failed together do not return together.
func backoff(failures int) time.Duration {
	delay := firstDelay
	for ; failures > 0 && delay < lastDelay; failures-- {
		delay *= 3
	}
	return time.Duration(float64(min(delay, lastDelay)) * (0.8 + 0.4*rand.Float64()))
}

// errorText makes another party's words fit to store.
func errorText(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "")
}

// card reads the job's card as it was then, or as it is if then is nil. A card
// cannot be purged while it has a job.
func (w *work) card(then *store.Frozen) (c card.Card, err error) {
	err = w.Store.View(func(tx *store.Tx) error {
		var found bool
		if c, found = tx.CardThen(w.head.Card, then); !found {
			return hopeless(fmt.Errorf("card %s is gone", w.head.Card))
		}
		return nil
	})
	return c, err
}
