package cluster

import (
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// liveSnapshot is the id of the one snapshot that is ever listed: the store itself.
const liveSnapshot = "live"

// snapshots shows the store to raft as its newest snapshot. Bytes move only when
// a follower needs more than the log still holds.
type snapshots struct {
	store *store.Store
	disk  *disk

	mu       sync.Mutex
	received *incoming // complete, and waiting for raft to open it
}

func metaAt(at store.Position) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version:            raft.SnapshotVersionMax,
		ID:                 liveSnapshot,
		Index:              at.Index,
		Term:               at.Term,
		Configuration:      raft.DecodeConfiguration(at.Members),
		ConfigurationIndex: at.MembersIndex,
	}
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if at := s.store.Position(); at.Index > 0 {
		return []*raft.SnapshotMeta{metaAt(at)}, nil
	}
	return nil, nil
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if id != liveSnapshot {
		s.mu.Lock()
		defer s.mu.Unlock()
		received := s.received
		if received == nil || received.meta.ID != id {
			return nil, nil, errors.New("no such snapshot")
		}
		s.received = nil
		return &received.meta, received, nil
	}
	snapshot, err := s.store.Snapshot()
	if err != nil {
		return nil, nil, err
	}
	meta := metaAt(snapshot.Position)
	meta.Size = snapshot.Size
	return meta, newOutgoing(snapshot), nil
}

// outgoing begins to copy at the first Read, so that the snapshot can be checked before.
type outgoing struct {
	*io.PipeReader
	snapshot *store.Snapshot
	copy     func()
	copying  sync.WaitGroup
}

func newOutgoing(snapshot *store.Snapshot) *outgoing {
	reader, writer := io.Pipe()
	out := &outgoing{PipeReader: reader, snapshot: snapshot}
	out.copy = sync.OnceFunc(func() {
		out.copying.Go(func() {
			_, err := snapshot.WriteTo(writer)
			writer.CloseWithError(err)
		})
	})
	return out
}

func (o *outgoing) Read(p []byte) (int, error) {
	o.copy()
	return o.PipeReader.Read(p)
}

// stop leaves the snapshot open.
func (o *outgoing) stop() {
	o.PipeReader.Close()
	o.copying.Wait()
}

func (o *outgoing) Close() error {
	o.stop()
	return o.snapshot.Close()
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, _ raft.Configuration, _ uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{snapshots: s, meta: raft.SnapshotMeta{Version: version, ID: randomID(), Index: index, Term: term}}, nil
}

// sink makes a file only if it is written to, which this node's own snapshots never are.
type sink struct {
	snapshots *snapshots
	meta      raft.SnapshotMeta
	file      *scratch
}

func (s *sink) ID() string { return s.meta.ID }

func (s *sink) Write(p []byte) (int, error) {
	disk := s.snapshots.disk
	if s.file == nil {
		file, err := newScratch(disk.dir)
		if err != nil {
			return 0, disk.check(storeFile, err)
		}
		s.file = file
	}
	n, err := s.file.Write(p)
	s.meta.Size += int64(n)
	return n, disk.check(storeFile, err)
}

func (s *sink) Close() error {
	if s.file == nil {
		return nil
	}
	if err := s.snapshots.disk.check(storeFile, s.file.finish()); err != nil {
		s.file.discard()
		return err
	}
	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	s.snapshots.received = &incoming{meta: s.meta, file: s.file}
	return nil
}

func (s *sink) Cancel() error {
	if s.file != nil {
		s.file.discard()
	}
	return nil
}

// incoming is a store received from the leader. Raft wants a reader, but Restore only renames its file.
type incoming struct {
	meta raft.SnapshotMeta
	file *scratch
}

func (*incoming) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }
func (i *incoming) Close() error           { i.file.discard(); return nil }
