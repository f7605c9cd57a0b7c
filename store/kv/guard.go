package kv

import (
	"bytes"
	"sort"

	"go.etcd.io/bbolt"
)

// guard checks the whole page to which a key belongs, once in a transaction. A record's
// own checksum is not enough in two cases:
//   - A search misses a record whose key has changed, and can be led past others by it.
//   - bbolt finds a page in its parent by the page's first key. With that key changed, a
//     write would keep the old page beside the new, and later reads be given the old.
type guard struct {
	pages
	top     uint64 // the root of the list of buckets
	writing bool
	done    map[uint64]bool
	// latest is the span of each bucket's last leaf to be checked, where most keys fall.
	latest [bucketCount]span
}

// span is the keys from low up to high. A nil end is open.
type span struct {
	known     bool
	low, high []byte
}

func (s *span) holds(k Key) bool {
	return s.known && bytes.Compare(s.low, k) <= 0 && (s.high == nil || bytes.Compare(k, s.high) < 0)
}

func newGuard(btx *bbolt.Tx) *guard {
	return &guard{pages: pagesOf(btx), top: uint64(btx.Cursor().Bucket().Root()), writing: btx.Writable(), done: map[uint64]bool{}}
}

// check takes the bucket's root page, which is 0 if it is too small to have one.
func (g *guard) check(b Bucket, root uint64, k Key) {
	if g.latest[b].holds(k) {
		return
	}
	if root == 0 {
		g.checkInline(b)
		return
	}
	leaf, keys, first := g.descend(root, k)
	if first {
		checkRecords(b, leaf)
	}
	g.latest[b] = keys
}

func (g *guard) checkInline(b Bucket) {
	name := Key(bucketNames[b])
	list, _, _ := g.descend(g.top, name)
	for i := range list.count() {
		if k, header := list.element(i); bytes.Equal(k, name) {
			checkRecords(b, inlineLeaf(header, g.top))
		}
	}
	g.latest[b].known = true
}

// descend returns the leaf for a key, with its layout checked, and whether this is the first visit.
func (g *guard) descend(id uint64, k Key) (p page, keys span, first bool) {
	var low []byte
	for keys.known = true; ; {
		p, first = g.at(id), !g.done[id]
		// To a reader, a branch need only be right about the page that it leads to.
		if first && (g.writing || p.kind() != branchPage) {
			g.checked(id, low, keys.high)
			g.done[id] = true
		}
		if p.kind() != branchPage {
			return p, keys, first
		}
		i := sort.Search(p.count(), func(i int) bool { return bytes.Compare(p.key(i), k) >= 0 })
		if i > 0 && (i == p.count() || !bytes.Equal(p.key(i), k)) {
			i--
		}
		if id, low, keys.high = p.child(i, keys.high); i > 0 {
			keys.low = low
		}
		if !g.done[id] {
			g.checkFirstKeys(p, i)
		}
	}
}

// checkFirstKeys looks at a child and at those beside it, where a search may end up, and
// with which a write may merge it.
func (g *guard) checkFirstKeys(parent page, child int) {
	for i := max(child-1, 0); i <= min(child+1, parent.count()-1); i++ {
		if id, low, _ := parent.child(i, nil); !bytes.Equal(g.at(id).key(0), low) {
			unsoundPage(id)
		}
	}
}
