package store

import (
	"errors"
	"io"

	"dibs/store/kv"
)

// Snapshot is the store as it was at one position. Until it is closed, the pages
// that later commits free cannot be reused, and the file grows instead.
type Snapshot struct {
	Position Position
	Size     int64 // exactly what WriteTo writes

	file *kv.Snapshot
}

// Snapshot saves, and begins a consistent copy. Commits carry on meanwhile.
func (s *Store) Snapshot() (*Snapshot, error) {
	file, err := s.file.Snapshot()
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Size: file.Size(), file: file}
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
func (s *Snapshot) View(read func(*Tx) error) error { return s.file.View(inTx(read)) }

// Check reads every page and record of the copy, and returns kv.ErrDamaged if one is unsound.
// It calls pause after each page, and stops at its error.
func (s *Snapshot) Check(pause func() error) error { return s.file.Check(pause) }

// AddTo takes about a number of bytes more of the copy into a digest.
func (s *Snapshot) AddTo(digest *kv.Digest, size int) error {
	return s.file.View(func(tx *kv.Tx) error {
		digest.Add(tx, size)
		return nil
	})
}

// WriteTo writes the copy as a file that Open accepts.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) { return s.file.WriteTo(w) }

// Close releases the copy.
func (s *Snapshot) Close() error { return s.file.Close() }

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
	return s.file.ReplaceWith(next.file, func() {
		s.tellWatch(nil, true)
		s.announce(next.latest.Load())
	})
}
