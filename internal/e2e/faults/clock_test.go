package faults

import (
	"context"
	"sync"
	"time"

	"dibs/internal/e2e/rig"
)

type span struct{ from, to time.Time }

// spans are the times during which something was so.
type spans struct {
	mu   sync.Mutex
	list []span
}

func (s *spans) add(from, to time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = append(s.list, span{from, to})
}

// begin adds a span that lasts until end is called.
func (s *spans) begin() (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	nth := len(s.list)
	s.list = append(s.list, span{time.Now(), time.Now().Add(time.Hour)})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.list[nth].to = time.Now()
	}
}

// within is how much of the given time they cover.
func (s *spans) within(given span) (total time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.list {
		total += max(0, min(one.to.Sub(given.from), given.to.Sub(given.from))-max(0, one.from.Sub(given.from)))
	}
	return total
}

// watchStalls records when the machine did not run this process, which tells a
// busy machine from a late node.
func (s *spans) watchStalls(ctx context.Context) {
	const tick, noticeable = 10 * time.Millisecond, 50 * time.Millisecond
	for last := time.Now(); rig.Pause(ctx, tick); last = time.Now() {
		if due := last.Add(tick); time.Since(due) > noticeable {
			s.add(due, time.Now())
		}
	}
}
