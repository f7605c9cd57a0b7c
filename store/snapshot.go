package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// Snapshot is the store as it was at one position. Until it is closed, the pages
// that later commits free cannot be reused, and the file grows instead.
type Snapshot struct {
	Position Position
	Size     int64 // exactly what WriteTo writes

	tx *bbolt.Tx
}

// Snapshot begins a consistent copy. Commits carry on meanwhile.
func (s *Store) Snapshot() (*Snapshot, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	btx, err := s.db.Begin(false)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Size: btx.Size(), tx: btx}
	err = snapshot.View(func(tx *Tx) error {
		snapshot.Position = tx.Position()
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	return snapshot, nil
}

// View reads what the copy holds.
func (s *Snapshot) View(read func(*Tx) error) error { return run(s.tx, read) }

// WriteTo writes the copy as a file that Open accepts.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) { return s.tx.WriteTo(w) }

// Close releases the copy.
func (s *Snapshot) Close() error { return s.tx.Rollback() }

// SetPosition gives the contents another place in the log, for a store that is to
// continue a different history. It must not overlap Apply.
func (s *Store) SetPosition(at Position) error {
	return s.update(func(tx *Tx) error {
		tx.setPosition(at)
		return nil
	})
}

// ReplaceWith moves next's file into the place of this store's, and uses up next
// whatever the outcome. The files must be on one file system. A crash leaves the
// old contents or the new, whole. It must not overlap Apply.
func (s *Store) ReplaceWith(next *Store) error {
	err := os.Rename(next.path, s.path)
	if err == nil {
		err = SyncDir(filepath.Dir(s.path))
	}
	if err != nil {
		return errors.Join(err, next.Close())
	}
	s.mu.Lock()
	old := s.db
	s.db = next.db
	s.announce(next.Position(), next.Format())
	s.mu.Unlock()
	return old.Close() // This waits for open snapshots, so readers must not wait for it.
}

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
