package cluster

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// logStore is raft's log and votes. Every write goes through disk, which times it.
type logStore struct {
	*sealedLog
	disk     *disk
	damaged  func(error)   // stops the node
	unread   atomic.Bool   // an entry could not be read
	cutLimit func() uint64 // the last entry that may be cut from the head
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	return s.change(func() error { return s.sealedLog.StoreLogs(entries) })
}

// GetLog hides an entry that cannot be read from raft, which would panic. The node is cut
// off by then, and applies and writes nothing more, so the stand-in goes nowhere.
func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	err := s.sealedLog.GetLog(index, entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	s.unread.Store(true)
	s.damaged(fmt.Errorf("entry %d: %w", index, err))
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

func (s *logStore) change(write func() error) error {
	if s.unread.Load() {
		return errStopped
	}
	return s.disk.write(logFile, write)
}

// DeleteRange never cuts the head of the log past the store. Raft counts barriers
// towards a snapshot, and the store never sees those.
func (s *logStore) DeleteRange(from, to uint64) error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	if to < last {
		to = min(to, s.cutLimit())
	}
	if to < from {
		return nil
	}
	return s.change(func() error { return s.BoltStore.DeleteRange(from, to) })
}

// Set and SetUint64 hide a failure from raft, which would panic. The node is cut
// off by then, so nobody hears of the term or vote that it could not record.
func (s *logStore) Set(key, value []byte) error {
	_ = s.disk.write(logFile, func() error { return s.BoltStore.Set(key, value) })
	return nil
}

func (s *logStore) SetUint64(key []byte, value uint64) error {
	_ = s.disk.write(logFile, func() error { return s.BoltStore.SetUint64(key, value) })
	return nil
}
