package kv

import (
	"io"

	"go.etcd.io/bbolt"
)

// Snapshot is the file as it was at one commit. Until it is closed, the pages
// that later commits free cannot be reused, and the file grows instead.
type Snapshot struct {
	file *File
	btx  *bbolt.Tx
}

// Snapshot saves, and begins a consistent copy. Commits carry on meanwhile.
func (f *File) Snapshot() (*Snapshot, error) {
	if err := f.Save(); err != nil {
		return nil, err
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	btx, err := f.db.Begin(false)
	return &Snapshot{f, btx}, err
}

// View reads what the copy holds.
func (s *Snapshot) View(read func(*Tx) error) error {
	return s.file.noteDamage(run(s.btx, nothingStaged, read))
}

// Check is CheckFile for the copy. It calls pause after each page, and stops at its error.
func (s *Snapshot) Check(pause func() error) error {
	return s.View(func(tx *Tx) error { return checkStore(tx, pause) })
}

// Size is exactly what WriteTo writes.
func (s *Snapshot) Size() int64 { return s.btx.Size() }

// WriteTo writes the copy as a file that Open accepts.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) { return s.btx.WriteTo(w) }

// Close releases the copy.
func (s *Snapshot) Close() error { return s.btx.Rollback() }
