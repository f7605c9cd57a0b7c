// Package store is the replicated state machine over bbolt: cards, their
// events, and the durable queue of work that they cause.
//
// Apply is deterministic: it reads no clock, network or configuration, so nodes
// at one index hold the same contents. A decision, its jobs and the applied
// index commit in one synced transaction.
package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// mapSize is address space, not memory. Growing the map waits for every reader,
// so a long backup would freeze writes if the map could be outgrown.
const mapSize = 64 << 30

// ErrDamaged marks a data file that cannot be trusted.
var ErrDamaged = errors.New("the data file is damaged")

// Store is one node's copy of the state.
type Store struct {
	path string

	// mu guards db against being swapped or closed. Transactions share it.
	mu sync.RWMutex
	db *bbolt.DB

	position atomic.Pointer[Position]
	format   atomic.Int64
	changed  atomic.Pointer[chan struct{}]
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
func Open(path string) (*Store, error) {
	s := &Store{path: path}
	if err := s.open(); err != nil {
		return nil, err
	}
	return s, nil
}

// open needs mu, unless s is still private.
func (s *Store) open() (err error) {
	defer damageAsError(s.path, &err)
	db, err := bbolt.Open(s.path, 0o600, &bbolt.Options{
		Timeout:         time.Second,
		InitialMmapSize: mapSize,
		// Otherwise every commit rewrites the list of free pages.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is in use by another process; stop that one first", s.path)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
		return fmt.Errorf("%s: %w: %w", s.path, ErrDamaged, err)
	case err != nil:
		return fmt.Errorf("open %s: %w", s.path, err)
	}
	position, format, err := prepare(db)
	if err != nil {
		return errors.Join(fmt.Errorf("open %s: %w", s.path, err), db.Close())
	}
	s.db = db
	s.announce(position, format)
	return nil
}

// prepare creates the buckets of a new store, and checks the format of an old one.
func prepare(db *bbolt.DB) (position Position, format int, err error) {
	err = db.Update(func(btx *bbolt.Tx) error {
		for _, name := range bucketNames {
			if _, err := btx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return run(btx, func(tx *Tx) error {
			if format = tx.Format(); format > Format {
				return fmt.Errorf("the data has format %d, and this release knows only up to %d; install a newer dibs", format, Format)
			}
			position = tx.Position()
			return nil
		})
	})
	return position, format, err
}

// damageAsError turns bbolt's way of reporting a corrupt page into an error.
func damageAsError(path string, err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%s: %w: %v", path, ErrDamaged, p)
	}
}

// Close waits for open transactions and closes the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}

// Position is how much of the log has been applied and synced.
func (s *Store) Position() Position { return *s.position.Load() }

// Format is the format in force as of Position.
func (s *Store) Format() int { return int(s.format.Load()) }

// Changed returns a channel that is closed at the next commit. Take it before
// reading, so that no commit falls between the read and the wait.
func (s *Store) Changed() <-chan struct{} { return *s.changed.Load() }

func (s *Store) announce(p Position, format int) {
	s.format.Store(int64(format))
	s.position.Store(&p)
	next := make(chan struct{})
	if previous := s.changed.Swap(&next); previous != nil {
		close(*previous)
	}
}

// View reads this node's copy, which may lag the leader's.
func (s *Store) View(read func(*Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db.View(func(btx *bbolt.Tx) error { return run(btx, read) })
}

// update commits one synced transaction. Its callers never overlap.
func (s *Store) update(write func(*Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var position Position
	var format int
	err := s.db.Update(func(btx *bbolt.Tx) error {
		return run(btx, func(tx *Tx) error {
			if err := write(tx); err != nil {
				return err
			}
			tx.flush()
			position, format = tx.Position(), tx.Format()
			return nil
		})
	})
	if err == nil {
		s.announce(position, format)
	}
	return err
}
