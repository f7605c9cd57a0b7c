package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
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
		return inUse(path)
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
		return walkPages(file, btx)
	})
	if errors.As(err, new(syscall.Errno)) {
		return fmt.Errorf("map %s: %w", path, err)
	}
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

// walkPages maps the file, since reading it page by page takes several times as long.
func walkPages(file *os.File, btx *bbolt.Tx) (err error) {
	data, err := syscall.Mmap(int(file.Fd()), 0, int(btx.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the disk cannot read it: %v", p)
		}
		err = errors.Join(err, syscall.Munmap(data))
	}()
	pageSize := btx.DB().Info().PageSize
	walk := pageWalk{data: data, pageSize: uint64(pageSize), seen: make([]bool, len(data)/pageSize)}
	if !walk.tree(uint64(btx.Cursor().Bucket().Root()), nil, nil) {
		return fmt.Errorf("it makes no sense at or near page %d", walk.last)
	}
	return nil
}

// pageWalk's methods report whether what they are given is sound.
type pageWalk struct {
	data     []byte
	pageSize uint64
	seen     []bool
	last     uint64
}

// tree takes a page, which may be reached only once, and all below it. Its keys
// must lie from low up to high, where those are given.
func (w *pageWalk) tree(id uint64, low, high []byte) bool {
	pages := uint64(len(w.seen))
	if id < 2 || id >= pages {
		return false
	}
	w.last = id
	page := w.data[id*w.pageSize:]
	end := id + 1 + uint64(binary.NativeEndian.Uint32(page[12:]))
	if binary.NativeEndian.Uint64(page) != id || end > pages || slices.Contains(w.seen[id:end], true) {
		return false
	}
	for at := id; at < end; at++ {
		w.seen[at] = true
	}
	return w.page(page[:(end-id)*w.pageSize], low, high, false)
}

// page takes a page's elements. One that is inline lies in a bucket's value, and
// leads nowhere.
func (w *pageWalk) page(page, low, high []byte, inline bool) bool {
	kind, count := binary.NativeEndian.Uint16(page[8:]), int(binary.NativeEndian.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0 || inline) || pageHeader+count*pageElement > len(page) {
		return false
	}
	for i := range count {
		element := page[pageHeader+i*pageElement:]
		key, value := contentsOf(element, kind)
		if order := bytes.Compare(low, key); len(key) == 0 || order > 0 || order == 0 && i > 0 {
			return false
		}
		low = key
		if kind == branchPage {
			next := high
			if i+1 < count {
				next, _ = contentsOf(element[pageElement:], kind)
			}
			if !w.tree(binary.NativeEndian.Uint64(element[8:]), key, next) {
				return false
			}
		} else if binary.NativeEndian.Uint32(element)&holdsBucket != 0 && (inline || !w.bucket(value)) {
			return false
		}
	}
	return high == nil || bytes.Compare(low, high) < 0
}

func (w *pageWalk) bucket(value []byte) bool {
	if len(value) < bucketHeader {
		return false
	}
	if root := binary.NativeEndian.Uint64(value); root != 0 {
		return w.tree(root, nil, nil)
	}
	return len(value) >= bucketHeader+pageHeader && w.page(value[bucketHeader:], nil, nil, true)
}

// contentsOf takes a page from one of its elements on. It returns no key if the
// element reaches past the page.
func contentsOf(element []byte, kind uint16) (key, value []byte) {
	word := func(n int) int64 { return int64(binary.NativeEndian.Uint32(element[4*n:])) }
	offset, keySize, valueSize := word(0), word(1), int64(0)
	if kind == leafPage {
		offset, keySize, valueSize = word(1), word(2), word(3)
	}
	if offset+keySize+valueSize > int64(len(element)) {
		return nil, nil
	}
	return element[offset:][:keySize], element[offset+keySize:][:valueSize]
}
