package people

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// After a failure the pause doubles between these.
	firstPause, longestPause = 5 * time.Second, 15 * time.Minute
	// restFactor keeps a stream of changes from having the leader read for more than a fifth of its time.
	restFactor = 4
	// lookInterval keeps a burst of commits from waking a watcher each time.
	lookInterval = 50 * time.Millisecond
	// commandPause leaves the nodes to the presses between the commands of a large change.
	commandPause = 25 * time.Millisecond
	never        = 1000 * 24 * time.Hour
)

var errOff = errors.New("the leader's config turns it off")

// keeper keeps one app's directory up to date for one term.
type keeper struct {
	*Directories
	app card.Destination
	log *slog.Logger

	// wantedAt is the earliest that a reading was wanted since the last. The stored
	// time moves on for as long as changes keep coming.
	wantedAt time.Time
	pause    time.Duration
	retryAt  time.Time
	// heldUntil is set when even a failure could not be stored.
	heldUntil time.Time
}

func (k *keeper) run(term context.Context) {
	current := k.settings.Load()
	for term.Err() == nil {
		changed := k.Cluster.Store().Changed()
		if next := k.settings.Load(); next != current {
			// The reload may be the cure.
			current, k.pause, k.retryAt = next, 0, time.Time{}
		}
		app, wait := current.apps[k.app.Name()], never
		_ = k.view(func(tx *store.Tx) { // A store that cannot be read stops the node.
			if k.canStore() {
				wait = max(k.wait(app, tx.Directory(k.app)), time.Until(k.heldUntil))
			}
		})
		if wait <= 0 {
			k.update(term, app)
			continue
		}
		select {
		case <-changed:
			sleep(term, min(wait, lookInterval))
		case <-time.After(wait):
		case <-current.replaced:
		case <-term.Done():
		}
	}
}

// wait is the time until there is something to do.
func (k *keeper) wait(app App, stored store.Directory) time.Duration {
	readings := stored.Readings()
	last := readings.Last
	switch {
	case readings.Requests > last.Requests:
		return 0
	case !app.Directory:
		if stored.State().Revision == 0 || last.Failure == store.ReadingOff && !stored.Read() {
			return never
		}
		return 0
	case last.Failure != "" || !stored.Read():
		return time.Until(k.retryAt)
	}
	ended := last.EndedAt.Time()
	// The earlier leader's clock may have been ahead.
	if time.Until(ended) > time.Minute {
		return 0
	}
	wait := time.Until(ended.Add(app.Every))
	if k.wantedAt.IsZero() && readings.WantedAt > last.BeganAt {
		k.wantedAt = readings.WantedAt.Time()
	}
	if !k.wantedAt.IsZero() {
		rested := ended.Add(restFactor * ended.Sub(last.BeganAt.Time()))
		wait = min(wait, max(time.Until(k.wantedAt), time.Until(rested)))
	}
	return wait
}

// update reads the directory, and stores what came of that.
func (k *keeper) update(term context.Context, app App) {
	select {
	case k.turns <- struct{}{}:
		defer func() { <-k.turns }()
	case <-term.Done():
		return
	}
	k.wantedAt = time.Time{}
	outcome := store.Reading{BeganAt: card.At(time.Now())}
	p := k.begin(k.app.Name())
	defer k.end(k.app.Name())

	err := k.view(func(tx *store.Tx) { outcome.Requests = tx.Directory(k.app).Readings().Requests })
	if err == nil && !app.Directory {
		err = errOff
	}
	if err == nil {
		err = k.readAndStore(term, p, outcome)
	}
	if err == nil || term.Err() != nil {
		k.pause = 0
		return
	}

	outcome.Failure, outcome.Cause = failureOf(err), strings.ToValidUTF8(err.Error(), "?")
	k.backOff(app, err)
	if !errors.Is(err, errOff) {
		k.log.Warn("could not read the directory", "error", err, "retry_in", time.Until(k.retryAt).Round(time.Second))
	}
	plan := func(store.Directory) *changes { return newChanges() }
	if outcome.Failure == store.ReadingOff || outcome.Failure == store.ReadingTooLarge {
		plan = removal
	}
	if _, err := k.store(term, outcome, plan); err != nil {
		k.heldUntil = time.Now().Add(firstPause)
	}
}

func (k *keeper) backOff(app App, err error) {
	k.pause = min(max(2*k.pause, firstPause), longestPause, app.Every)
	switch {
	case errors.Is(err, errTooLarge):
		k.pause = max(app.Every, longestPause)
	case wecom.ClassOf(err) == wecom.RateLimited:
		k.pause = max(k.pause, time.Minute)
	}
	k.retryAt = time.Now().Add(k.pause)
}

func failureOf(err error) store.ReadingFailure {
	switch class := wecom.ClassOf(err); {
	case errors.Is(err, errOff):
		return store.ReadingOff
	case errors.Is(err, errTooLarge):
		return store.ReadingTooLarge
	case errors.Is(err, errEmpty):
		return store.ReadingEmpty
	case errors.Is(err, errDisabled), class == wecom.DirectoryRefused, class == wecom.Misconfigured:
		return store.ReadingRefused
	}
	return store.ReadingIncomplete
}

func (k *keeper) readAndStore(term context.Context, p *progress, outcome store.Reading) error {
	client, ok := k.Apps.Client(k.app.Name())
	if !ok {
		return errors.New("a reload has just removed the app")
	}
	var tags []int64
	if err := k.view(func(tx *store.Tx) {
		for tag := range tx.Directory(k.app).Tags() {
			tags = append(tags, tag.ID)
		}
	}); err != nil {
		return err
	}
	r := newReading(client, p)
	if err := r.read(term, tags); errors.Is(err, errDisabled) {
		return errors.Join(err, k.states.found(term, k.app.Name(), true))
	} else if err != nil {
		return err
	}
	var missing []string
	if err := k.view(func(tx *store.Tx) { missing = r.missing(tx.Directory(k.app)) }); err != nil {
		return err
	}
	if err := r.confirm(term, missing); err != nil {
		return err
	}

	outcome.InCycle, outcome.Orphan = r.inCycle, r.orphan
	state, err := k.store(term, outcome, func(stored store.Directory) *changes { return r.changes(stored, card.At(time.Now())) })
	if err == nil && state.ChangedIn == state.Revision {
		k.log.Info("the directory has changed", "people", state.Active, "departments", len(r.departments), "tags", len(r.tags))
	}
	return err
}

// store commits the planned changes one after another, and the outcome with the last.
func (k *keeper) store(term context.Context, outcome store.Reading, plan func(store.Directory) *changes) (state store.DirectoryState, err error) {
	var c *changes
	if err := k.view(func(tx *store.Tx) { state, c = tx.Directory(k.app).State(), plan(tx.Directory(k.app)) }); err != nil {
		return state, err
	}
	c.last().Reading = &outcome
	for i, command := range c.commands {
		if i > 0 {
			sleep(term, commandPause)
		}
		command.App, command.Revision, outcome.EndedAt = k.app, state.Revision, card.At(time.Now())
		if state, err = commit(term, k.shared, command); err != nil {
			return state, fmt.Errorf("store the reading: %w", err)
		}
		if state.Revision != command.Revision+1 {
			return state, errors.New("the stored directory was changed during the reading")
		}
	}
	// Or the next look could find this reading still due.
	return state, k.sync(term)
}
