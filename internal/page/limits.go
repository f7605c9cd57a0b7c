package page

import (
	"context"
	"hash/maphash"
	"runtime"

	"golang.org/x/time/rate"

	"dibs/internal/card"
)

const (
	// MaxInFlight bounds the requests of signed-in people that a node handles at
	// once, and also its sign-ins. It takes sixteen times as many callbacks.
	MaxInFlight = 256
	// maxEach of those may be one person's.
	maxEach = 64
	// MaxBody bounds a form. The longest comment takes 12 KiB of it.
	MaxBody = 64 << 10

	// A person may make so many moves and searches a second, after a burst.
	effortRate, effortBurst = 2, 300
	// People share so many allowances, so that their number needs no bound.
	allowances = 4096
)

// gate has a number of places.
type gate chan struct{}

// enter fails at once if there is no place.
func (g gate) enter() (leave func(), err error) {
	select {
	case g <- struct{}{}:
		return func() { <-g }, nil
	default:
		return nil, tooBusy
	}
}

func (g gate) await(ctx context.Context) (leave func(), err error) {
	select {
	case g <- struct{}{}:
		return func() { <-g }, nil
	case <-ctx.Done():
		return nil, tooBusy
	}
}

type limits struct {
	// Strangers can only ever fill signingIn.
	visiting, signingIn gate
	// reading leaves at least half of the processors to presses.
	reading gate
	seed    maphash.Seed
	people  [allowances]allowance
}

// allowance keeps one person from taking everybody's room.
type allowance struct {
	visiting gate
	effort   *rate.Limiter
}

func newLimits() *limits {
	l := &limits{
		visiting: make(gate, MaxInFlight), signingIn: make(gate, MaxInFlight),
		reading: make(gate, max(runtime.GOMAXPROCS(0)/2, 1)), seed: maphash.MakeSeed(),
	}
	for i := range l.people {
		l.people[i] = allowance{make(gate, maxEach), rate.NewLimiter(effortRate, effortBurst)}
	}
	return l
}

func (l *limits) of(user string) allowance {
	return l.people[maphash.String(l.seed, card.UserKey(user))%allowances]
}

// spendEffort is for whatever writes to the log, calls WeCom or reads the whole directory.
func (v *visit) spendEffort() error {
	if !v.limits.of(v.user).effort.Allow() {
		return tooFast
	}
	return nil
}
