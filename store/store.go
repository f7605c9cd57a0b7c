// Package store is the replicated state machine: the commands of the log, and
// the cards, events and jobs that they load and save. The rules are in
// internal/card, the file in store/kv, and the queue in store/queue.
//
// Apply is deterministic: it reads no clock, network or configuration, so nodes
// at one index hold the same contents. A decision, its jobs and the applied
// index change in one transaction. That reaches the disk only at the next Save:
// until then it is the log that keeps it.
package store

import (
	"sync"
	"sync/atomic"

	"dibs/store/kv"
	"dibs/store/queue"
)

// Store is one node's copy of the state.
type Store struct {
	file   *kv.File
	latest atomic.Pointer[commit]
	watch  atomic.Pointer[JobWatch]
}

// commit is what is known of the store without a transaction.
type commit struct {
	position Position
	format   int
	// passed is closed at the next commit.
	passed chan struct{}
	// members holds each Member that has been looked up since.
	members sync.Map
}

func commitOf(tx *Tx) *commit {
	return &commit{position: tx.Position(), format: tx.Format(), passed: make(chan struct{})}
}

// Position is how much of the log a store holds.
type Position struct {
	Index uint64 `cbor:"1,keyasint"`
	Term  uint64 `cbor:"2,keyasint"`
	// Members is the cluster's own encoding of its latest configuration.
	Members      []byte `cbor:"3,keyasint,omitempty"`
	MembersIndex uint64 `cbor:"4,keyasint,omitempty"`
}

// Open opens the store at path, and creates it if need be.
func Open(path string) (_ *Store, err error) {
	s := &Store{}
	s.file, err = kv.Open(path, inTx(func(tx *Tx) error {
		if err := tx.checkFormat(); err != nil {
			return err
		}
		s.latest.Store(commitOf(tx))
		return nil
	}))
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Close saves, waits for open transactions and closes the file.
func (s *Store) Close() error { return s.file.Close() }

// Save puts on disk all that was applied before the call. Apply carries on meanwhile.
func (s *Store) Save() error { return s.file.Save() }

// OnDamage has tell called whenever a read or a write finds the file damaged.
func (s *Store) OnDamage(tell func(error)) { s.file.OnDamage(tell) }

// Size is how much of the file is in use, or has been.
func (s *Store) Size() int64 { return s.file.Size() }

// Reusable is the room inside the file that commits will fill before it grows.
func (s *Store) Reusable() int64 { return s.file.Reusable() }

// CompactTo writes the contents to a new file with no room to spare. From format 2
// on, that gives a checksum to the older records too.
func (s *Store) CompactTo(path string) error { return s.file.CompactTo(path, s.Format() >= 2) }

// Position is how much of the log has been applied.
func (s *Store) Position() Position { return s.latest.Load().position }

// Format is the format in force as of Position.
func (s *Store) Format() int { return s.latest.Load().format }

// Changed returns a channel that is closed at the next commit. Take it before
// reading, so that no commit falls between the read and the wait.
func (s *Store) Changed() <-chan struct{} { return s.latest.Load().passed }

func (s *Store) announce(next *commit) { close(s.latest.Swap(next).passed) }

// View reads this node's copy, which may lag the leader's.
func (s *Store) View(read func(*Tx) error) error { return s.file.View(inTx(read)) }

// update commits one synced transaction.
func (s *Store) update(write func(*Tx) error) error { return s.change(s.file.Update, write) }

// change runs a transaction, and announces it. Its callers never overlap.
func (s *Store) change(transact func(func(*kv.Tx) error) error, write func(*Tx) error) error {
	var next *commit
	var jobs []queue.Ref
	err := transact(inTx(func(tx *Tx) error {
		if s.Format() >= 2 {
			tx.kv.Seal()
		}
		if err := write(tx); err != nil {
			return err
		}
		tx.flush()
		next, jobs = commitOf(tx), tx.Queue.Changed()
		return nil
	}))
	if err == nil {
		s.tellWatch(jobs, false)
		s.announce(next)
	}
	return err
}
