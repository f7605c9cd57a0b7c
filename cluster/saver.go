package cluster

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// saveInterval is how far the store's file may lag the log. The longer it is, the more
// changes share a page, and the more jobs end before they were ever written.
const saveInterval = 250 * time.Millisecond

// saver puts the store on disk behind the log, so that no press waits for it. After a
// crash, raft applies again what the file lacks.
type saver struct {
	replica *replica
	saved   atomic.Uint64
}

func newSaver(r *replica) *saver {
	s := &saver{replica: r}
	s.saved.Store(r.applied())
	return s
}

// index is an entry that the store's file has reached.
func (s *saver) index() uint64 { return s.saved.Load() }

// run lasts as long as the node.
func (s *saver) run() {
	r := s.replica
	for r.machine.waitFor(r.ctx, s.index()+1) == nil && sleep(r.ctx, saveInterval) {
		applied := r.applied()
		if r.disk.write(storeFile, r.Store().Save) != nil {
			return
		}
		s.saved.Store(applied)
	}
}

// nextSave is a snapshot as raft sees it. Raft cuts the log once Persist has returned.
type nextSave struct {
	saver *saver
	index uint64
}

func (n nextSave) Persist(raft.SnapshotSink) error {
	for n.saver.index() < n.index {
		if !sleep(n.saver.replica.ctx, saveInterval/4) {
			return errStopped
		}
	}
	return nil
}

func (nextSave) Release() {}
