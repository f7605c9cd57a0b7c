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

// Entry is one log entry: commands from EncodeEntry, a change of members, or
// neither, which only moves the position.
type Entry struct {
	Index, Term uint64
	Data        []byte
	Members     []byte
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
	position, err := prepare(db)
	if err != nil {
		return errors.Join(fmt.Errorf("open %s: %w", s.path, err), db.Close())
	}
	s.db = db
	s.announce(position)
	return nil
}

// prepare creates the buckets of a new store, and checks the format of an old one.
func prepare(db *bbolt.DB) (position Position, err error) {
	err = db.Update(func(btx *bbolt.Tx) error {
		for _, name := range bucketNames {
			if _, err := btx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return run(btx, func(tx *Tx) error {
			if format := tx.Format(); format > Format {
				return fmt.Errorf("the data has format %d, and this release knows only up to %d; install a newer dibs", format, Format)
			}
			position = tx.Position()
			return nil
		})
	})
	return position, err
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

// Changed returns a channel that is closed at the next commit. Take it before
// reading, so that no commit falls between the read and the wait.
func (s *Store) Changed() <-chan struct{} { return *s.changed.Load() }

func (s *Store) announce(p Position) {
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
	err := s.db.Update(func(btx *bbolt.Tx) error {
		return run(btx, func(tx *Tx) error {
			if err := write(tx); err != nil {
				return err
			}
			tx.flush()
			position = tx.Position()
			return nil
		})
	})
	if err == nil {
		s.announce(position)
	}
	return err
}

// Apply applies entries in one transaction, and returns the results of each
// entry's commands. Entries that the store already holds are skipped. After an
// error the node must stop, because it can no longer follow the log.
func (s *Store) Apply(entries []Entry) ([][]Result, error) {
	results := make([][]Result, len(entries))
	if len(entries) == 0 || entries[len(entries)-1].Index <= s.Position().Index {
		return results, nil
	}
	err := s.update(func(tx *Tx) (err error) {
		position := tx.Position()
		for i, entry := range entries {
			if entry.Index <= position.Index {
				continue
			}
			position.Index, position.Term = entry.Index, entry.Term
			if entry.Members != nil {
				position.Members, position.MembersIndex = entry.Members, entry.Index
			}
			if len(entry.Data) == 0 {
				continue
			}
			if results[i], err = tx.applyEntry(entry.Data); err != nil {
				return fmt.Errorf("apply entry %d: %w", entry.Index, err)
			}
		}
		tx.setPosition(position)
		return nil
	})
	return results, err
}

func (tx *Tx) applyEntry(data []byte) ([]Result, error) {
	var b batch
	if err := decode(data, &b); err != nil {
		return nil, err
	}
	tx.setTime(b.Now)
	results := make([]Result, len(b.Commands))
	for i, encoded := range b.Commands {
		apply, err := decodeCommand(encoded)
		if err != nil {
			return nil, err
		}
		results[i].value = apply(tx)
	}
	return results, nil
}
