package cluster

import (
	"sync"
	"time"
)

// commitInterval is how often followers are told how far the log is committed.
const commitInterval = 60 * time.Millisecond

// commitPacer holds back the commit index that followers are told, so that each applies
// many entries in one transaction, which takes less of the processor. No press waits for a
// follower's store. An older index is always safe to tell.
type commitPacer struct {
	mu     sync.Mutex
	index  uint64
	toldAt time.Time
}

// pace returns the index to pass on, given the true one.
func (p *commitPacer) pace(committed uint64, now time.Time) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if committed > p.index && now.Sub(p.toldAt) >= commitInterval {
		p.index, p.toldAt = committed, now
	}
	return min(p.index, committed)
}

// release lets an index through at once, because a read is waiting for it.
func (p *commitPacer) release(index uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.index = max(p.index, index)
}
