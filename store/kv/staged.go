package kv

import (
	"bytes"

	"github.com/google/btree"
)

// change is the newest write to a key that the file does not hold yet.
type change struct {
	key     Key
	stored  []byte // as the file will hold it
	sealed  bool
	deleted bool
	serial  uint64 // of its transaction
}

// newChange copies a key and a value into one allocation. Like the file's, neither has room
// to spare, which two readers might both append to.
func newChange(b Bucket, k Key, value []byte, sealed bool) *change {
	both := append(make([]byte, 0, len(k)+sealSize+len(value)), k...)
	both = append(both, make([]byte, sealSize)...)
	both = append(both, value...)
	c := &change{key: both[:len(k):len(k)], stored: both[len(k):], sealed: sealed}
	if sealed {
		seal(b, c.key, c.stored)
	} else {
		c.stored = c.stored[sealSize:]
	}
	return c
}

func (c *change) value() []byte {
	if c.sealed {
		return c.stored[sealSize:]
	}
	return c.stored
}

// size is roughly the memory that a change takes.
func (c *change) size() int { return len(c.key) + len(c.stored) + 128 }

// staged are the changes that lie over the file until they are saved. Once readers can
// see one it is never altered: the next transaction copies the parts that it changes.
type staged struct {
	buckets [bucketCount]*btree.BTreeG[*change] // nil where nothing has changed
	copied  [bucketCount]bool
	serial  uint64 // of the last transaction
	size    int
}

// next begins the changes of another transaction.
func (s *staged) next() *staged {
	return &staged{buckets: s.buckets, serial: s.serial + 1, size: s.size}
}

func (s *staged) add(b Bucket, c *change) {
	switch {
	case s.buckets[b] == nil:
		s.buckets[b] = btree.NewG(16, func(a, b *change) bool { return bytes.Compare(a.key, b.key) < 0 })
	case !s.copied[b]:
		s.buckets[b] = s.buckets[b].Clone()
	}
	s.copied[b] = true
	s.size += c.size()
	if old, replaced := s.buckets[b].ReplaceOrInsert(c); replaced {
		s.size -= old.size()
	}
}

// after returns what is left once an earlier state has been saved.
func (s *staged) after(saved *staged) *staged {
	rest := &staged{serial: s.serial}
	for b, changes := range s.buckets {
		if changes == saved.buckets[b] {
			continue
		}
		changes.Ascend(func(c *change) bool {
			if c.serial > saved.serial {
				rest.add(Bucket(b), c)
			}
			return true
		})
	}
	return rest
}

// writeTo makes the changes in a transaction of the file itself.
func (s *staged) writeTo(tx *Tx) {
	for b, changes := range s.buckets {
		if changes != nil {
			changes.Ascend(func(c *change) bool {
				tx.write(Bucket(b), c)
				return true
			})
		}
	}
}

// direction is the order in which a scan meets keys.
type direction int

const (
	forwards  direction = 1  // from a key on
	backwards direction = -1 // from just before a key
)

// scan yields the records that have a prefix: the file's, with the staged changes laid over them.
func (tx *Tx) scan(c cursor, d direction, prefix, from Key, yield func(Key, []byte) bool) {
	start, step := cursor.seek, cursor.next
	if d == backwards {
		start, step = cursor.seekBefore, cursor.prev
	}
	k, v := start(c, from)
	going := true
	// yieldUpTo passes the file's records that come before a key, or all if it is nil.
	yieldUpTo := func(end Key) {
		for going && k != nil && bytes.HasPrefix(k, prefix) && (end == nil || bytes.Compare(end, k) == int(d)) {
			if going = yield(k, v); going {
				k, v = step(c)
			}
		}
	}
	visit := func(ch *change) bool {
		if d == backwards && bytes.Equal(ch.key, from) {
			return true
		}
		if !bytes.HasPrefix(ch.key, prefix) {
			return false
		}
		if yieldUpTo(ch.key); going && !ch.deleted {
			going = yield(ch.key, ch.value())
		}
		if going && bytes.Equal(k, ch.key) {
			k, v = step(c)
		}
		return going
	}
	switch changes := tx.staged.buckets[c.bucket]; {
	case changes == nil:
	case d == forwards:
		changes.AscendGreaterOrEqual(&change{key: from}, visit)
	default:
		changes.DescendLessOrEqual(&change{key: from}, visit)
	}
	yieldUpTo(nil)
}
