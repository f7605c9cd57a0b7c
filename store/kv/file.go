// Package kv is the store's file: buckets of sorted keys over bbolt, the
// encoding of records, and transactions. It knows nothing of cards.
//
// Equal records are equal bytes on every node, and a transaction commits whole
// and synced, or not at all. A record with a checksum is given out only as it was
// written, and is never reported missing because its key has changed.
package kv

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

// File is an open data file.
type File struct {
	path string

	// mu guards db against being swapped or closed. Transactions share it.
	mu sync.RWMutex
	db *bbolt.DB

	onDamage atomic.Pointer[func(error)]
}

// Open opens the file at path, and creates it if need be. If admit refuses its
// contents, the file is left as it was.
func Open(path string, admit func(*Tx) error) (_ *File, err error) {
	defer func() {
		if p := recover(); p != nil { // bbolt's way of reporting a corrupt page
			err = fmt.Errorf("%s: %w: %v", path, ErrDamaged, p)
		}
	}()
	db, err := openBolt(path)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, inUse(path)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
		return nil, fmt.Errorf("%s: %w: %w", path, ErrDamaged, err)
	case err != nil:
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = update(db, func(tx *Tx) error {
		for _, name := range bucketNames {
			if _, err := tx.btx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return admit(tx)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &File{path: path, db: db}, nil
}

func openBolt(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:         time.Second,
		InitialMmapSize: mapSize,
		// Otherwise every commit rewrites the list of free pages.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	})
}

func inUse(path string) error {
	return fmt.Errorf("%s is in use by another process; stop that one first", path)
}

// Close waits for open transactions and closes the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.db.Close()
}

// OnDamage has tell called whenever a transaction or a snapshot ends in ErrDamaged.
func (f *File) OnDamage(tell func(error)) { f.onDamage.Store(&tell) }

func (f *File) noteDamage(err error) error {
	if tell := f.onDamage.Load(); tell != nil && errors.Is(err, ErrDamaged) {
		(*tell)(err)
	}
	return err
}

// Reusable is the room inside the file that commits will fill before it grows.
func (f *File) Reusable() int64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return int64(f.db.Stats().FreeAlloc)
}

// View runs a transaction that only reads.
func (f *File) View(read func(*Tx) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.noteDamage(f.db.View(func(btx *bbolt.Tx) error { return run(btx, read) }))
}

// Update commits one synced transaction.
func (f *File) Update(write func(*Tx) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.noteDamage(update(f.db, write))
}

// update is not bbolt's own, which meets a panic by reading every page of the file.
func update(db *bbolt.DB, write func(*Tx) error) error {
	btx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = btx.Rollback() }() // It does nothing after a commit.
	return run(btx, func(tx *Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		defer blameFile(bucketCount)
		return btx.Commit()
	})
}

// ReplaceWith moves next into the place of this file, and uses up next whatever
// the outcome. Both must be on one file system. A crash leaves the old contents
// or the new, whole. It calls swapped before any transaction can see the new.
func (f *File) ReplaceWith(next *File, swapped func()) error {
	err := os.Rename(next.path, f.path)
	if err == nil {
		err = SyncDir(filepath.Dir(f.path))
	}
	if err != nil {
		return errors.Join(err, next.Close())
	}
	f.mu.Lock()
	old := f.db
	f.db = next.db
	swapped()
	f.mu.Unlock()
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

// Snapshot is the file as it was at one commit. Until it is closed, the pages
// that later commits free cannot be reused, and the file grows instead.
type Snapshot struct {
	file *File
	btx  *bbolt.Tx
}

// Snapshot begins a consistent copy. Commits carry on meanwhile.
func (f *File) Snapshot() (*Snapshot, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	btx, err := f.db.Begin(false)
	return &Snapshot{f, btx}, err
}

// View reads what the copy holds.
func (s *Snapshot) View(read func(*Tx) error) error { return s.file.noteDamage(run(s.btx, read)) }

// Check is CheckFile for the copy.
func (s *Snapshot) Check() error { return s.View(checkStore) }

// Size is exactly what WriteTo writes.
func (s *Snapshot) Size() int64 { return s.btx.Size() }

// WriteTo writes the copy as a file that Open accepts.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) { return s.btx.WriteTo(w) }

// Close releases the copy.
func (s *Snapshot) Close() error { return s.btx.Rollback() }
