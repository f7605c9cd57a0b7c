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
	maxErrorText    = 500
)

// work is one run of one job.
type work struct {
	*term
	setup  *setup
	target target
	job    *queue.Header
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
}

func (s *setback) Error() string { return fmt.Sprint(s.cause) }

func postponed(wait time.Duration) *setback { return &setback{why: queue.Postponed, wait: wait} }
func failed(cause error) *setback           { return &setback{why: queue.Failed, cause: cause} }
func blocked(cause error) *setback          { return &setback{why: queue.Blocked, cause: cause} }
func hopeless(cause error) *setback         { return &setback{why: queue.Exhausted, cause: cause} }

// weComSetback says what becomes of a job whose call to WeCom failed.
func (w work) weComSetback(err error) *setback {
	const tooManyAtOnce = 45033
	switch wecom.ClassOf(err) {
	case wecom.Retry, wecom.Gateway, wecom.UnknownCode:
		return failed(err)
	case wecom.Unreachable, wecom.Misconfigured:
		return blocked(err)
	case wecom.RateLimited:
		if w.job.Destination.Kind() == card.Bot {
			// The limit is one chat's, and must not stop the others.
			return &setback{why: queue.Failed, cause: err, wait: weComBlock / 4}
		}
		if wecom.CodeOf(err) == tooManyAtOnce {
			return blocked(err)
		}
		return &setback{why: queue.Blocked, cause: err, wait: weComBlock}
	default:
		return hopeless(err)
	}
}

// run runs a job and commits what came of it. If the destination is in trouble,
// rest is how long to leave it alone.
func (t *term) run(setup *setup, job queue.Job) (rest time.Duration, err error) {
	w := work{term: t, setup: setup, job: job.Head()}
	var configured bool
	if w.target, configured = setup.targets[w.job.Destination]; configured {
		err = w.do(job)
	} else {
		w.target.RetryFor = unconfiguredFor
		err = unconfigured(w.job.Destination)
	}

	s, ok := errors.AsType[*setback](err)
	switch {
	case err == nil:
		w.count("done")
	case ok && t.ctx.Err() == nil: // a call that the term's end cut short is not the job's failure
		if s.why == queue.Blocked {
			rest = max(s.wait, firstProbe)
		}
		err = w.record(s)
	}
	return rest, err
}

func unconfigured(d card.Destination) *setback {
	return blocked(fmt.Errorf("the leader's config has no section for %s; add it and reload, or clear the destination", d))
}

func (w work) do(job queue.Job) error {
	switch j := job.(type) {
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
	case *store.IdentifyJob:
		return w.identify(j)
	default:
		return hopeless(fmt.Errorf("unknown kind of job %q", w.job.Kind))
	}
}

func (w work) record(s *setback) error {
	d := store.Defer{Job: w.job.Ref(), Runs: w.job.Runs, NotSent: s.notSent, Setback: queue.Setback{Why: s.why, Delay: s.wait}}
	if s.cause != nil {
		d.Error = errorText(s.cause)
	}
	if d.Why == queue.Failed && w.job.Attempts+1 >= w.target.Attempts {
		d.Why = queue.Exhausted
	}
	log := w.Logger.With("destination", w.job.Destination, "job", w.job.ID, "kind", w.job.Kind, "error", d.Error)
	switch d.Why {
	case queue.Postponed:
		w.count("postponed")
	case queue.Failed:
		d.Delay = max(backoff(w.job.Attempts), min(s.wait, lastDelay))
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

func (w work) count(result string) {
	w.runs.WithLabelValues(string(w.job.Destination), string(w.job.Kind), result).Inc()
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
func (w work) card(then *store.Frozen) (c card.Card, err error) {
	err = w.Store.View(func(tx *store.Tx) error {
		var found bool
		if c, found = tx.CardThen(w.job.Card, then); !found {
			return hopeless(fmt.Errorf("card %s is gone", w.job.Card))
		}
		return nil
	})
	return c, err
}
