package kv

import (
	"bytes"
	"fmt"

	"go.etcd.io/bbolt"
)

// cursor is bbolt's, with every record that it meets checked and unsealed. Its methods
// return a nil key past either end.
type cursor struct {
	tx     *Tx
	bucket Bucket
	raw    *bbolt.Cursor
}

// seek moves to the first key from k on.
func (c cursor) seek(k Key) (found Key, value []byte) {
	defer blameFile(c.bucket)
	found, stored := c.raw.Seek(k)
	if !bytes.Equal(found, k) {
		c.tx.checkPage(c.bucket, k)
	}
	return c.checked(found, stored)
}

// seekBefore moves to the last key that comes before k.
func (c cursor) seekBefore(k Key) (Key, []byte) {
	defer blameFile(c.bucket)
	if found, _ := c.seek(k); found == nil {
		return c.checked(c.raw.Last())
	}
	return c.prev()
}

func (c cursor) next() (Key, []byte) {
	defer blameFile(c.bucket)
	return c.checked(c.raw.Next())
}

func (c cursor) prev() (Key, []byte) {
	defer blameFile(c.bucket)
	return c.checked(c.raw.Prev())
}

func (c cursor) checked(k, stored []byte) (Key, []byte) {
	if k == nil {
		return nil, nil
	}
	value, sound := unseal(c.bucket, k, stored)
	if !sound {
		Check(errChanged(c.bucket))
	}
	return k, value
}

// blameFile is deferred around calls into bbolt, which meets a corrupt page with a
// panic or a bad address. That is no fault of whoever was reading.
func blameFile(b Bucket) {
	switch p := recover().(type) {
	case nil:
	case Failure:
		panic(p)
	default:
		Check(fmt.Errorf("%w: a page of %s cannot be read: %v", ErrDamaged, b, p))
	}
}
