package cluster

import (
	"sync"
	"time"
)

// noticeInterval is how often followers are told how far the log is committed.
const noticeInterval = 60 * time.Millisecond

// commitNotice paces that news, so that a follower applies many entries in one
// transaction. No press waits for a follower's store, but each waits for its log,
// which shares the disk. An older index is always safe to tell.
type commitNotice struct {
	mu     sync.Mutex
	index  uint64
	toldAt time.Time
}

// tell returns the index to pass on, given the true one.
func (n *commitNotice) tell(committed uint64, now time.Time) uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	if committed > n.index && now.Sub(n.toldAt) >= noticeInterval {
		n.index, n.toldAt = committed, now
	}
	return min(n.index, committed)
}

// hasten lets an index through at once, because a read is waiting for it.
func (n *commitNotice) hasten(index uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.index = max(n.index, index)
}
