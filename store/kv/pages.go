package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"go.etcd.io/bbolt"
)

// A bbolt page is a header, its elements, and then their keys and values with no gaps.
const (
	pageHeader   = 16 // id (8 bytes), kind (2), elements (2), further pages (4)
	pageElement  = 16
	bucketHeader = 16 // root page (8), or 0 if a leaf follows; sequence (8)

	branchPage  = 1 // its elements: offset (4), key's length (4), page (8)
	leafPage    = 2 // its elements: flags (4), offset (4), key's length (4), value's length (4)
	holdsBucket = 1 // the flag of a leaf's element
)

// page runs to the end of its last further page.
type page []byte

func (p page) kind() uint16 { return binary.NativeEndian.Uint16(p[8:]) }
func (p page) count() int   { return int(binary.NativeEndian.Uint16(p[10:])) }

func (p page) word(element, n int) int {
	return int(binary.NativeEndian.Uint32(p[pageHeader+element*pageElement+4*n:]))
}

// extent is where an element's key begins, where its value does, and where that ends.
func (p page) extent(i int) (key, value, end int) {
	if key = pageHeader + i*pageElement; p.kind() == branchPage {
		key += p.word(i, 0)
		return key, key + p.word(i, 1), key + p.word(i, 1)
	}
	key += p.word(i, 1)
	return key, key + p.word(i, 2), key + p.word(i, 2) + p.word(i, 3)
}

func (p page) element(i int) (key, value []byte) {
	from, middle, end := p.extent(i)
	return p[from:middle], p[middle:end]
}

func (p page) key(i int) []byte {
	key, _ := p.element(i)
	return key
}

// child is a branch's ith page, whose keys begin with low and stay below high.
func (p page) child(i int, limit []byte) (id uint64, low, high []byte) {
	if i+1 < p.count() {
		limit = p.key(i + 1)
	}
	return binary.NativeEndian.Uint64(p[pageHeader+i*pageElement+8:]), p.key(i), limit
}

// wellLaidOut reports whether the elements fill the page in order, from the key low up to
// high, where those are given. Until it has, no other method may be used on them.
func (p page) wellLaidOut(low, high []byte) bool {
	at := pageHeader + p.count()*pageElement
	if p.kind() != leafPage && p.kind() != branchPage || at > len(p) {
		return false
	}
	if p.count() == 0 {
		return p.kind() == leafPage && low == nil
	}
	var last []byte
	for i := range p.count() {
		from, middle, end := p.extent(i)
		if from != at || end > len(p) || bytes.Compare(last, p[from:middle]) >= 0 {
			return false
		}
		at, last = end, p[from:middle]
	}
	return (low == nil || bytes.Equal(low, p.key(0))) && (high == nil || bytes.Compare(last, high) < 0)
}

// pages are a transaction's view of the file, before any change of its own. The methods
// doom the transaction if they meet an unsound page.
type pages struct {
	data []byte
	size uint64 // of one page
}

func pagesOf(btx *bbolt.Tx) pages {
	info := btx.DB().Info()
	// bbolt's own map, which stays in place until the transaction ends.
	return pages{data: unsafe.Slice((*byte)(unsafe.Add(nil, info.Data)), btx.Size()), size: uint64(info.PageSize)}
}

func unsoundPage(id uint64) {
	Check(fmt.Errorf("%w: it makes no sense at or near page %d", ErrDamaged, id))
}

// at checks only the page's header.
func (ps pages) at(id uint64) page {
	total := uint64(len(ps.data)) / ps.size
	if id < 2 || id >= total {
		unsoundPage(id)
	}
	p := ps.data[id*ps.size:]
	length := 1 + uint64(binary.NativeEndian.Uint32(p[12:]))
	if binary.NativeEndian.Uint64(p) != id || id+length > total {
		unsoundPage(id)
	}
	return p[:length*ps.size]
}

func (ps pages) checked(id uint64, low, high []byte) page {
	p := ps.at(id)
	if !p.wellLaidOut(low, high) {
		unsoundPage(id)
	}
	return p
}

func checkRecords(b Bucket, leaf page) {
	for i := range leaf.count() {
		k, stored := leaf.element(i)
		if _, sound := unseal(b, k, stored); !sound || leaf.word(i, 0) != 0 {
			Check(errChanged(b))
		}
	}
}

// pageWalk visits whole trees, and no page twice.
type pageWalk struct {
	pages
	seen []bool
}

func (w pageWalk) tree(id uint64, low, high []byte, visit func(leaf page)) {
	p := w.checked(id, low, high)
	span := w.seen[id:][:uint64(len(p))/w.size]
	if slices.Contains(span, true) {
		unsoundPage(id)
	}
	for i := range span {
		span[i] = true
	}
	if p.kind() == leafPage {
		visit(p)
		return
	}
	for i := range p.count() {
		id, low, high := p.child(i, high)
		w.tree(id, low, high, visit)
	}
}

// buckets walks the whole file, and calls visit with each leaf of each bucket.
func (w pageWalk) buckets(root uint64, visit func(name []byte, leaf page)) {
	w.tree(root, nil, nil, func(list page) {
		for i := range list.count() {
			name, header := list.element(i)
			if list.word(i, 0) != holdsBucket || len(header) < bucketHeader {
				unsoundPage(root)
			}
			each := func(leaf page) {
				for i := range leaf.count() {
					if leaf.word(i, 0) != 0 { // Neither of a node's files nests its buckets.
						unsoundPage(binary.NativeEndian.Uint64(leaf))
					}
				}
				visit(name, leaf)
			}
			if id := binary.NativeEndian.Uint64(header); id != 0 {
				w.tree(id, nil, nil, each)
			} else {
				each(inlineLeaf(header, root))
			}
		}
	})
}

// inlineLeaf returns the page that follows the header of a small bucket.
func inlineLeaf(header []byte, near uint64) page {
	leaf := page(header[bucketHeader:])
	if len(leaf) < pageHeader || leaf.kind() != leafPage || !leaf.wellLaidOut(nil, nil) {
		unsoundPage(near)
	}
	return leaf
}
