package store

import (
	"bytes"
	"encoding/binary"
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

// CheckFile reads the whole structure of a bbolt file that nobody has open, and
// returns ErrDamaged if it is unsound. Pages carry no checksums, so a changed byte
// inside a value goes unseen. Call it before Open: bbolt trusts every length in a
// page, even in its own Check, and a wrong one ends the process.
func CheckFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 { // Open treats an empty file as a new one.
		return err
	}
	// This reads only the two header pages, which have checksums.
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is in use by another process; stop that one first", path)
	case errors.As(err, new(*fs.PathError)), errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("open %s: %w", path, err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	defer db.Close()
	err = db.View(func(btx *bbolt.Tx) error {
		if info.Size() < btx.Size() {
			return fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), btx.Size())
		}
		pageSize := int64(db.Info().PageSize)
		walk := pageWalk{file: file, pageSize: pageSize, seen: make([]bool, btx.Size()/pageSize)}
		return walk.tree(uint64(btx.Cursor().Bucket().Root()), nil, nil)
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// A bbolt page is a header, its elements, and then their keys and values.
const (
	pageHeader   = 16 // id (8 bytes), kind (2), elements (2), further pages (4)
	pageElement  = 16
	bucketHeader = 16 // root page (8), or 0 if a leaf follows; sequence (8)

	branchPage  = 1 // its elements: offset (4), key's length (4), page (8)
	leafPage    = 2 // its elements: flags (4), offset (4), key's length (4), value's length (4)
	holdsBucket = 1 // the flag of a leaf's element
)

type pageWalk struct {
	file     *os.File
	pageSize int64
	seen     []bool
}

// tree checks a page and all below it. Its keys must lie from low up to high, if given.
func (w pageWalk) tree(id uint64, low, high []byte) error {
	page, err := w.read(id)
	if err != nil {
		return err
	}
	elements, ok := elementsOf(page, low, high)
	if !ok {
		return fmt.Errorf("page %d makes no sense", id)
	}
	for i, e := range elements {
		switch {
		case e.kind == branchPage && i+1 < len(elements):
			err = w.tree(e.child, e.key, elements[i+1].key)
		case e.kind == branchPage:
			err = w.tree(e.child, e.key, high)
		case e.isBucket:
			err = w.bucket(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w pageWalk) bucket(e element) error {
	if len(e.value) >= bucketHeader {
		if root := binary.NativeEndian.Uint64(e.value); root != 0 {
			return w.tree(root, nil, nil)
		}
		inline, ok := elementsOf(e.value[bucketHeader:], nil, nil)
		if ok && !slices.ContainsFunc(inline, func(e element) bool { return e.kind != leafPage || e.isBucket }) {
			return nil
		}
	}
	return fmt.Errorf("the bucket %.40q makes no sense", e.key)
}

// read returns a page with its further pages. Each may be reached only once.
func (w pageWalk) read(id uint64) ([]byte, error) {
	var page []byte
	for at, last := id, id; at <= last; at++ {
		if at < 2 || at >= uint64(len(w.seen)) || w.seen[at] {
			return nil, fmt.Errorf("page %d is out of range, or used twice", at)
		}
		w.seen[at] = true
		page = append(page, make([]byte, w.pageSize)...)
		if _, err := w.file.ReadAt(page[len(page)-int(w.pageSize):], int64(at)*w.pageSize); err != nil {
			return nil, err
		}
		if binary.NativeEndian.Uint64(page) != id {
			return nil, fmt.Errorf("page %d has been overwritten", id)
		}
		last = id + uint64(binary.NativeEndian.Uint32(page[12:]))
	}
	return page, nil
}

type element struct {
	kind       uint16 // of its page
	key, value []byte
	child      uint64
	isBucket   bool
}

// elementsOf is ok if all of them lie within the page, in order and in range.
func elementsOf(page, low, high []byte) (elements []element, ok bool) {
	if len(page) < pageHeader {
		return nil, false
	}
	kind, count := binary.NativeEndian.Uint16(page[8:]), int(binary.NativeEndian.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeader+count*pageElement > len(page) {
		return nil, false
	}
	elements = make([]element, count)
	for i := range elements {
		rest := page[pageHeader+i*pageElement:] // Offsets count from the element.
		word := func(n int) int64 { return int64(binary.NativeEndian.Uint32(rest[4*n:])) }
		e := element{kind: kind, child: binary.NativeEndian.Uint64(rest[8:])}
		offset, keySize, valueSize := word(0), word(1), int64(0)
		if kind == leafPage {
			e.isBucket, offset, keySize, valueSize = word(0)&holdsBucket != 0, word(1), word(2), word(3)
		}
		if keySize == 0 || offset+keySize+valueSize > int64(len(rest)) {
			return nil, false
		}
		e.key, e.value = rest[offset:][:keySize], rest[offset+keySize:][:valueSize]
		if order := bytes.Compare(low, e.key); order > 0 || order == 0 && i > 0 || high != nil && bytes.Compare(e.key, high) >= 0 {
			return nil, false
		}
		elements[i], low = e, e.key
	}
	return elements, true
}
