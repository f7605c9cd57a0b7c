package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"dibs/store"
	"dibs/store/kv"
)

// machine feeds committed entries to the store. Raft calls it from one goroutine.
//
// An entry is a list of commands (an empty one only moves the store's index), a
// membership (the first may have commands in its extensions), a restore, which
// names a staged file in its extensions, or a request there for a sample.
type machine struct {
	replica  *replica
	store    *store.Store
	logs     raft.LogStore
	progress atomic.Pointer[progress]
	broken   error // once an entry has failed, no later one may be applied
}

type progress struct {
	index  uint64
	passed chan struct{} // closed when the store moves on
}

// outcome is what the proposer of an entry gets back.
type outcome struct {
	results []store.Result
	err     error
}

func newMachine(r *replica) *machine {
	m := &machine{replica: r, store: r.files.store}
	m.publish()
	return m
}

func (m *machine) publish() {
	if old := m.progress.Swap(&progress{index: m.store.Position().Index, passed: make(chan struct{})}); old != nil {
		close(old.passed)
	}
}

// applied is the last entry that reads of the store can see. Raft's own AppliedIndex
// counts entries that are merely queued.
func (m *machine) applied() uint64 { return m.progress.Load().index }

func (m *machine) waitFor(ctx context.Context, index uint64) error {
	for {
		now := m.progress.Load()
		if now.index >= index {
			return nil
		}
		select {
		case <-now.passed:
		case <-ctx.Done():
			return fmt.Errorf("%w: this node is still catching up: %w", ErrUnavailable, ctx.Err())
		case <-m.replica.ctx.Done():
			return fmt.Errorf("%w: %w", ErrUnavailable, errStopped)
		}
	}
}

func (m *machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m *machine) ApplyBatch(entries []*raft.Log) []any {
	outcomes := make([]any, 0, len(entries))
	m.broken = cmp.Or(m.broken, m.replica.Err())
	for len(outcomes) < len(entries) && m.broken == nil {
		var results [][]store.Result
		if rest := entries[len(outcomes):]; !isRestore(rest[0]) {
			results, m.broken = m.applyCommands(rest)
		} else if m.broken = m.applyRestore(rest[0]); m.broken == nil {
			results = [][]store.Result{nil}
		}
		for _, r := range results {
			outcomes = append(outcomes, outcome{results: r})
		}
	}
	for len(outcomes) < len(entries) {
		outcomes = append(outcomes, outcome{err: m.broken})
	}
	m.publish()
	return outcomes
}

// applyCommands applies the entries up to the next restore or sample in one transaction.
func (m *machine) applyCommands(entries []*raft.Log) (results [][]store.Result, err error) {
	r := m.replica
	if i := slices.IndexFunc(entries, isSample); i >= 0 {
		entries = entries[:i+1]
	}
	format := m.store.Format()
	err = r.disk.use(storeFile, func() error {
		results, err = r.files.apply(m.store, beforeRestore(entries))
		return withRef(err, entries)
	})
	if p, ok := errors.AsType[*PanicError](err); ok {
		r.log.Error("a command panicked", "entry", p.Index, "position", p.Position, "command", p.Command, "ref", p.Ref, "panic", p.Panic, "stack", p.Stack)
	}
	if err == nil && m.store.Format() != format { // From here on, an earlier release must refuse the folder.
		err = r.disk.write(storeFile, m.store.Save)
	}
	if err != nil {
		return nil, err
	}
	if last := entries[len(results)-1]; isSample(last) && last.Index == m.store.Position().Index {
		r.sampler.begin(last)
	}
	return results, nil
}

// applyRestore falls back on a peer's store for a node that joined after the
// restore and meets its entry in the log. The entries that the copy already holds
// are then passed over.
func (m *machine) applyRestore(entry *raft.Log) error {
	r := m.replica
	if err := switchToStaged(m.store, r.dir, entry); !errors.Is(err, fs.ErrNotExist) {
		return r.disk.check(storeFile, err)
	}
	<-r.started
	path := stagedPath(r.dir, randomID())
	for {
		for _, s := range r.servers() {
			if s.ID == r.self.ID {
				continue
			}
			err := r.staging.fetchCopy(s, entry.Index, path)
			if err == nil {
				return m.install(path)
			}
			r.quiet.Warn("waiting for a copy of the restored store", "peer", s.Name, "error", err)
		}
		if !sleep(r.ctx, recheckInterval) {
			return errStopped
		}
	}
}

// Snapshot copies nothing: what raft wants kept is on disk after the next save.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return nextSave{m.replica.saver, m.applied()}, m.broken
}

// Restore puts a store received from the leader in the place of this node's. That is one
// rename, so no crash can leave raft's snapshot ahead of the store.
func (m *machine) Restore(source io.ReadCloser) error {
	received := source.(raft.ReadCloserWrapper).WrappedReadCloser().(*incoming)
	if m.broken != nil || received.meta.Index == m.applied() {
		return m.broken
	}
	// After a success raft goes on from the snapshot's index, and would panic on
	// entries that it has cut since.
	if received.meta.Index < m.applied() {
		return fmt.Errorf("the store that arrived, at entry %d, is older than this node's", received.meta.Index)
	}
	if err := kv.CheckFile(received.file.path()); err != nil {
		return err
	}
	if m.broken = m.install(received.file.path()); m.broken != nil {
		return m.broken
	}
	return dropStaleLog(m.logs, m.store.Position())
}

// install switches to a peer's store, which has been checked.
func (m *machine) install(path string) error {
	next, err := store.Open(path)
	if err == nil {
		err = m.store.ReplaceWith(next)
	}
	if err != nil {
		return m.replica.disk.check(storeFile, err)
	}
	m.replica.metrics.installs.Inc()
	m.publish()
	m.replica.log.Info("received the whole store from a peer", "index", m.applied())
	return nil
}
