package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// WeCom allows misses up to a fifth of the company's cap on its headcount, which
	// an app cannot read. dibs takes a tenth of the people that it knows of, within these.
	leastMisses, mostMisses = 20, 1000

	// A request begins with a few calls one at a time, so that a list of nonsense
	// costs one miss. Then it makes several at once, each of which may miss.
	firstRound, laterRounds = 3, 128
	callsAtOnce             = 8
	// roundTime is when a round stops beginning calls, well before its reservation is given up for lost.
	roundTime   = 10 * time.Second
	settlePause = 500 * time.Millisecond
)

// spentError says until when no more misses can be risked.
type spentError struct{ until time.Time }

func (e spentError) Error() string {
	return fmt.Sprintf("cannot be looked up for %s: too many look-ups have missed, and WeCom would bar them all for a day; give user ids meanwhile",
		time.Until(e.until).Round(time.Minute))
}

// lookUp asks WeCom about one request's mobiles, or its emails, in rounds. Each
// round reserves some misses, makes its calls, and settles.
type lookUp struct {
	*Contacts
	field, app, corp string
	client           *wecom.Client
	contacts         []*contact
	giveUpAt         time.Time
	rounds           int
}

// run ends at the first miss, or when all have an answer.
func (l *lookUp) run(ctx context.Context) error {
	for len(l.pending()) > 0 && firstMiss(l.contacts) == nil {
		err := l.round(ctx)
		spent, isSpent := errors.AsType[spentError](err)
		if !isSpent && !errors.Is(err, ErrUnavailable) {
			if err != nil {
				return err
			}
			continue
		}
		unknown := slices.IndexFunc(l.contacts, func(c *contact) bool { return c.User == "" })
		switch {
		case unknown < 0 || firstMiss(l.contacts) != nil:
			return nil // older hits will do
		case isSpent:
			return &card.FieldError{Field: l.contacts[unknown].field, Problem: spent.Error()}
		}
		return err
	}
	return nil
}

func (l *lookUp) pending() []*contact {
	return slices.DeleteFunc(slices.Clone(l.contacts), func(c *contact) bool { return c.answered })
}

func (l *lookUp) round(ctx context.Context) error {
	turn := l.turns[int(l.pending()[0].Digest[0])%len(l.turns)]
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-time.After(time.Until(l.giveUpAt)):
	case <-ctx.Done():
		return ctx.Err()
	}
	if !time.Now().Before(l.giveUpAt) {
		return fmt.Errorf("%w: it takes too long; what was found is kept, so a repeat has less to do", ErrUnavailable)
	}
	// Another request, on any node, may have asked meanwhile.
	if err := l.sync(ctx); err != nil {
		return err
	}
	generation, err := l.recall(l.app, l.contacts)
	pending := l.pending()
	if err != nil || len(pending) == 0 || firstMiss(l.contacts) != nil {
		return err
	}
	// An outage must not use up the budget, so a call that cannot miss goes first.
	if l.inDoubt.Load() {
		if err := l.client.Probe(ctx); err != nil && wecom.CodeOf(err) == 0 {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		l.inDoubt.Store(false)
	}

	size, width := laterRounds, callsAtOnce
	if pending[0].missedOnce {
		size, width = 1, 1
	} else if l.rounds == 0 {
		size, width = firstRound, 1
	}
	pending = pending[:min(len(pending), size)]
	// From here on the request's end must not leave a reservation unsettled.
	return l.askReserved(context.WithoutCancel(ctx), pending, min(width, len(pending)), generation)
}

func (l *lookUp) askReserved(ctx context.Context, pending []*contact, width int, generation uint64) error {
	reserve := store.ReserveMisses{Budget: store.Budget{Corp: l.corp, Call: l.field}, ID: rand.Text(), Want: width, Limit: l.limit()}
	reserved, err := commit(ctx, l.shared, reserve)
	switch {
	case err != nil:
		return err
	case reserved.SpentUntil != 0:
		return spentError{reserved.SpentUntil.Time()}
	case reserved.Misses == 0:
		sleep(ctx, settlePause)
		return nil
	}
	l.rounds++
	misses, failure := l.ask(ctx, pending, reserved.Misses)
	settle := store.SettleMisses{Budget: reserve.Budget, ID: reserve.ID, Misses: misses, App: card.App.Named(l.app)}
	for _, c := range pending {
		if c.answered {
			c.Generation = generation
			settle.Contacts = append(settle.Contacts, c.Contact)
		}
	}
	if _, err := commit(ctx, l.shared, settle); err != nil || failure == nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, failure)
}

// limit is the company's budget of misses for one call.
func (l *lookUp) limit() int {
	people := 0
	_ = l.view(func(tx *store.Tx) { // Unread, the least will do.
		for name, app := range l.settings.Load().apps {
			if app.CorpID == l.corp {
				people = max(people, tx.Directory(card.App.Named(name)).State().Active)
			}
		}
	})
	return min(max(people/10, leastMisses), mostMisses)
}

// ask makes calls in order, width at once, and begins none after one that was not
// a hit. So it misses width times at most.
func (l *lookUp) ask(ctx context.Context, pending []*contact, width int) (misses int, failure error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	stopAt := time.Now().Add(roundTime)
	next := func() (c *contact) {
		mu.Lock()
		defer mu.Unlock()
		if len(pending) > 0 && misses == 0 && failure == nil && time.Now().Before(stopAt) {
			c, pending = pending[0], pending[1:]
		}
		return c
	}
	for range width {
		wg.Go(func() {
			for c := next(); c != nil; c = next() {
				missed, err := l.call(ctx, c)
				mu.Lock()
				if failure = cmp.Or(failure, err); missed {
					misses++
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return misses, failure
}

// call reports whether WeCom counted a miss, or may have.
func (l *lookUp) call(ctx context.Context, c *contact) (missed bool, err error) {
	var user string
	if l.field == emailsField {
		user, err = l.client.UserByMailbox(ctx, c.value, c.Personal)
	} else {
		user, err = l.client.UserByMobile(ctx, c.value)
	}
	switch class := wecom.ClassOf(err); {
	case err == nil:
		c.User, c.answered = user, true
		return false, nil
	case class == wecom.NotFound && l.field == emailsField && !c.missedOnce:
		c.Personal, c.missedOnce = !c.Personal, true
		return true, nil
	case class == wecom.NotFound, class == wecom.Permanent:
		c.User, c.Personal, c.answered = "", false, true
		return true, nil
	case class == wecom.UnknownCode, (class == wecom.Retry || class == wecom.Gateway) && wecom.CodeOf(err) == 0:
		l.inDoubt.Store(true)
		return true, err
	}
	return false, err
}
