package press

import (
	"slices"
	"sync"
	"time"
)

// The console plots the last quarter of an hour, with no Prometheus at hand.
const (
	intervalLength = 5 * time.Second
	recentSpan     = 15 * time.Minute
)

// Interval sums up the reply times of the presses answered in it.
type Interval struct {
	Start      time.Time
	Count      int
	Total, Max time.Duration
}

// recent holds the intervals that had a press, oldest first.
type recent struct {
	mu        sync.Mutex
	intervals []Interval
}

func (r *recent) add(now time.Time, took time.Duration) {
	// Every node cuts at the same instants, so their intervals can be summed.
	start := now.Truncate(intervalLength)
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.intervals); n == 0 || start.After(r.intervals[n-1].Start) {
		r.forget(now)
		r.intervals = append(r.intervals, Interval{Start: start})
	}
	last := &r.intervals[len(r.intervals)-1]
	last.Count, last.Total, last.Max = last.Count+1, last.Total+took, max(last.Max, took)
}

func (r *recent) forget(now time.Time) {
	r.intervals = slices.DeleteFunc(r.intervals, func(i Interval) bool { return now.Sub(i.Start) > recentSpan })
}

// Recent returns this node's reply times, oldest first.
func (p *Path) Recent() []Interval {
	p.recent.mu.Lock()
	defer p.recent.mu.Unlock()
	p.recent.forget(time.Now())
	return slices.Clone(p.recent.intervals)
}
