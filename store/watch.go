package store

import (
	"sync"

	"dibs/store/queue"
)

// maxChanges is how many a JobWatch holds before it only says that anything may have changed.
const maxChanges = 100_000

// JobWatch names the jobs that have changed, so that the leader need not read
// the whole queue to find those that can run.
type JobWatch struct {
	store *Store

	mu      sync.Mutex
	changed []queue.Ref
	all     bool
}

// WatchJobs starts a watch, which ends any earlier one.
func (s *Store) WatchJobs() *JobWatch {
	w := &JobWatch{store: s, all: true}
	s.watch.Store(w)
	return w
}

// Take returns the jobs that were added, changed or removed since the last call,
// or else says that any may have been. A later View shows those changes.
func (w *JobWatch) Take() (changed []queue.Ref, all bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed, all = w.changed, w.all
	w.changed, w.all = nil, false
	return changed, all
}

// Close ends the watch.
func (w *JobWatch) Close() { w.store.watch.CompareAndSwap(w, nil) }

func (s *Store) tellWatch(changed []queue.Ref, all bool) {
	w := s.watch.Load()
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.all = w.all || all || len(w.changed) > maxChanges; w.all {
		w.changed = nil
	} else {
		w.changed = append(w.changed, changed...)
	}
}
