// Package kv is the store's file: buckets of sorted keys over bbolt, the
// encoding of records, and transactions. It knows nothing of cards.
//
// Equal records are equal bytes on every node. A transaction may be staged in memory, where
// readers see it at once, and saved later with others. A crash leaves the file at the end
// of some transaction, never within one. A record with a checksum is given out only as it was
// written, and is never reported missing because its key has changed.
package kv

import (
	"errors"
	"fmt"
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

// maxStagedBytes bounds the memory that staged transactions take, and the length of a save.
const maxStagedBytes = 8 << 20

// ErrDamaged marks a data file that cannot be trusted.
var ErrDamaged = errors.New("the data file is damaged")

// File is an open data file.
type File struct {
	path string

	// mu guards db against being swapped or closed. Transactions share it.
	mu sync.RWMutex
	db *bbolt.DB

	staged atomic.Pointer[staged]
	// staging is held while staged is replaced, and saving while the file is written.
	// The order of locking is saving, staging, mu.
	staging, saving sync.Mutex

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
	f := &File{path: path, db: db}
	f.staged.Store(nothingStaged)
	return f, nil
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

// Close saves what is staged, waits for open transactions and closes the file.
func (f *File) Close() error {
	err := f.Save()
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(err, f.db.Close())
}

// OnDamage has tell called whenever a transaction or a snapshot ends in ErrDamaged.
func (f *File) OnDamage(tell func(error)) { f.onDamage.Store(&tell) }

func (f *File) noteDamage(err error) error {
	if tell := f.onDamage.Load(); tell != nil && errors.Is(err, ErrDamaged) {
		(*tell)(err)
	}
	return err
}

// Size is how much of the file is in use, or has been.
func (f *File) Size() (size int64) {
	_ = f.View(func(tx *Tx) error { // A closed file has none.
		size = tx.btx.Size()
		return nil
	})
	return size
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
	for {
		over := f.staged.Load()
		btx, err := f.db.Begin(false)
		if err != nil {
			return err
		}
		// Otherwise the file may hold newer changes than those that would be laid over it.
		if f.staged.Load() == over {
			defer func() { _ = btx.Rollback() }()
			return f.noteDamage(run(btx, over, read))
		}
		_ = btx.Rollback()
	}
}

// Stage runs a transaction whose changes stay in memory until Save.
func (f *File) Stage(write func(*Tx) error) error {
	if f.staged.Load().size > maxStagedBytes {
		if err := f.Save(); err != nil {
			return err
		}
	}
	f.staging.Lock()
	defer f.staging.Unlock()
	next := f.staged.Load().next()
	err := f.View(func(tx *Tx) error {
		tx.staged, tx.staging = next, true
		return write(tx)
	})
	if err == nil {
		f.staged.Store(next)
	}
	return err
}

// Save commits all that is staged, synced. More may be staged meanwhile.
func (f *File) Save() error {
	f.saving.Lock()
	defer f.saving.Unlock()
	return f.save()
}

func (f *File) save() error {
	saved := f.staged.Load()
	if saved.size == 0 {
		return nil
	}
	err := f.commit(func(tx *Tx) error {
		saved.writeTo(tx)
		return nil
	})
	if err == nil {
		f.staging.Lock()
		f.staged.Store(f.staged.Load().after(saved))
		f.staging.Unlock()
	}
	return err
}

// Update saves, and then commits one synced transaction. It must not overlap Stage.
func (f *File) Update(write func(*Tx) error) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	if err := f.save(); err != nil {
		return err
	}
	return f.commit(write)
}

func (f *File) commit(write func(*Tx) error) error {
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
	return run(btx, nothingStaged, func(tx *Tx) error {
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
// It must not overlap Stage.
func (f *File) ReplaceWith(next *File, swapped func()) error {
	err := next.Save()
	if err == nil {
		err = os.Rename(next.path, f.path)
	}
	if err == nil {
		err = SyncDir(filepath.Dir(f.path))
	}
	if err != nil {
		return errors.Join(err, next.Close())
	}
	f.saving.Lock()
	f.mu.Lock()
	old := f.db
	f.db = next.db
	f.staged.Store(nothingStaged)
	swapped()
	f.mu.Unlock()
	f.saving.Unlock()
	// This waits for open snapshots, and a backup keeps one for minutes. Nothing more is wanted of that file.
	go func() { _ = old.Close() }()
	return nil
}

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
