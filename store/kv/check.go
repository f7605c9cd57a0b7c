package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// CheckFile reads the whole of a store's file that nobody has open, and returns
// ErrDamaged if a page or a record is unsound. Call it before Open: bbolt trusts
// every length in a page, even in its own Check, and a wrong one ends the process.
func CheckFile(path string) error {
	return viewClosed(path, func(tx *Tx) error { return checkStore(tx, NoPause) })
}

// NoPause has a check go at full speed.
func NoPause() error { return nil }

// CheckPages is CheckFile for any other bbolt file, of whose records it knows nothing.
func CheckPages(path string) error {
	return viewClosed(path, func(tx *Tx) error {
		tx.walk(func([]byte, page) {})
		return nil
	})
}

func viewClosed(path string, read func(*Tx) error) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 { // Open treats an empty file as a new one.
		return err
	}
	// This reads only the two header pages, which have checksums.
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return inUse(path)
	case errors.As(err, new(*fs.PathError)), errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("open %s: %w", path, err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	defer db.Close()
	return db.View(func(btx *bbolt.Tx) error {
		if info.Size() < btx.Size() {
			return fmt.Errorf("%w: it is cut short, at %d of %d bytes", ErrDamaged, info.Size(), btx.Size())
		}
		return run(btx, nothingStaged, read)
	})
}

func checkStore(tx *Tx, pause func() error) error {
	var found [bucketCount]bool
	var stranger bool
	tx.walk(func(name []byte, leaf page) {
		if b := slices.Index(bucketNames[:], string(name)); b >= 0 {
			found[b] = true
			checkRecords(Bucket(b), leaf)
			Check(pause())
		} else if leaf.count() > 0 {
			stranger = true
		}
	})
	// An earlier release lacks buckets, and a later one has more. Both at once is a changed name.
	if b := slices.Index(found[:], false); b >= 0 && stranger {
		return fmt.Errorf("%w: its bucket %s is missing", ErrDamaged, Bucket(b))
	}
	return nil
}

func (tx *Tx) walk(visit func(name []byte, leaf page)) {
	defer blameFile(bucketCount)
	all := pagesOf(tx.btx)
	pageWalk{all, make([]bool, uint64(len(all.data))/all.size)}.buckets(uint64(tx.btx.Cursor().Bucket().Root()), visit)
}
