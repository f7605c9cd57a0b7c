package kv

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"go.etcd.io/bbolt"
)

// Tx is a consistent view of the file, valid until the function that got it
// returns. So are the keys and values that it gives, unless they are decoded.
//
// The methods return no errors. A record that cannot be read or written dooms
// the whole transaction, so it unwinds to View or Update, which report it.
type Tx struct {
	btx     *bbolt.Tx
	buckets [bucketCount]*bbolt.Bucket
	seekers [bucketCount]*bbolt.Cursor // kept, because bbolt's Get makes one each time
}

// Failure is the panic with which Check unwinds.
type Failure struct{ Err error }

// Check dooms the transaction if err is not nil.
func Check(err error) {
	if err != nil {
		panic(Failure{err})
	}
}

func run(btx *bbolt.Tx, do func(*Tx) error) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case Failure:
			err = p.Err
		default:
			panic(p)
		}
	}()
	return do(&Tx{btx: btx})
}

func (tx *Tx) bucket(b Bucket) *bbolt.Bucket {
	if tx.buckets[b] == nil {
		opened := tx.btx.Bucket([]byte(bucketNames[b]))
		if opened == nil {
			Check(ErrDamaged)
		}
		if b.growsInOrder() {
			opened.FillPercent = 0.95
		}
		tx.buckets[b] = opened
	}
	return tx.buckets[b]
}

// Seek returns the first key from k on, or nil.
func (tx *Tx) Seek(b Bucket, k Key) (found Key, value []byte) {
	if tx.seekers[b] == nil {
		tx.seekers[b] = tx.bucket(b).Cursor()
	}
	return tx.seekers[b].Seek(k)
}

// First returns the first key that has a prefix.
func (tx *Tx) First(b Bucket, prefix Key) (Key, bool) {
	k, _ := tx.Seek(b, prefix)
	return k, k != nil && bytes.HasPrefix(k, prefix)
}

// Raw returns a value undecoded, or nil.
func (tx *Tx) Raw(b Bucket, k Key) []byte {
	if found, value := tx.Seek(b, k); bytes.Equal(found, k) {
		return value
	}
	return nil
}

// Has reports whether a key is there.
func (tx *Tx) Has(b Bucket, k Key) bool {
	found, _ := tx.Seek(b, k)
	return bytes.Equal(found, k)
}

// Get decodes a record, and reports whether there was one.
func (tx *Tx) Get(b Bucket, k Key, into any) bool {
	data := tx.Raw(b, k)
	if data != nil {
		Check(Decode(data, into))
	}
	return data != nil
}

// Put encodes and stores a record.
func (tx *Tx) Put(b Bucket, k Key, record any) { tx.PutRaw(b, k, Encode(record)) }

// PutRaw stores a value, which the caller must not change afterwards.
func (tx *Tx) PutRaw(b Bucket, k Key, value []byte) { Check(tx.bucket(b).Put(k, value)) }

// Mark adds a key to an index.
func (tx *Tx) Mark(b Bucket, k Key) { tx.PutRaw(b, k, []byte{}) }

// Delete removes a key, if it is there.
func (tx *Tx) Delete(b Bucket, k Key) { Check(tx.bucket(b).Delete(k)) }

// Move replaces one key of an index by another. Either may be nil.
func (tx *Tx) Move(b Bucket, from, to Key) {
	if bytes.Equal(from, to) {
		return
	}
	if from != nil {
		tx.Delete(b, from)
	}
	if to != nil {
		tx.Mark(b, to)
	}
}

// Scan yields the keys that have a prefix, beginning at from if it is given.
// The bucket must not be changed meanwhile.
func (tx *Tx) Scan(b Bucket, prefix, from Key) iter.Seq2[Key, []byte] {
	if from == nil {
		from = prefix
	}
	return func(yield func(Key, []byte) bool) {
		c := tx.bucket(b).Cursor()
		for k, v := c.Seek(from); k != nil && bytes.HasPrefix(k, prefix) && yield(k, v); {
			k, v = c.Next()
		}
	}
}

// ScanBack yields the keys that have a prefix and come before end, last first.
func (tx *Tx) ScanBack(b Bucket, prefix, end Key) iter.Seq2[Key, []byte] {
	return func(yield func(Key, []byte) bool) {
		c := tx.bucket(b).Cursor()
		k, v := c.Seek(end)
		if k == nil {
			k, v = c.Last()
		} else {
			k, v = c.Prev()
		}
		for k != nil && bytes.HasPrefix(k, prefix) && yield(k, v) {
			k, v = c.Prev()
		}
	}
}

// Records is Scan with the values decoded.
func Records[T any](tx *Tx, b Bucket, prefix, from Key) iter.Seq2[Key, T] {
	return func(yield func(Key, T) bool) {
		for k, data := range tx.Scan(b, prefix, from) {
			var record T
			Check(Decode(data, &record))
			if !yield(k, record) {
				return
			}
		}
	}
}

// Unlimited is a limit that no count reaches.
const Unlimited = -1

// Keys copies the first keys that have a prefix, for as long as want, if given,
// accepts them. It is for changing them: deleting under a cursor would skip keys.
func (tx *Tx) Keys(b Bucket, prefix Key, limit int, want func(Key) bool) []Key {
	var found []Key
	for k := range tx.Scan(b, prefix, nil) {
		if len(found) == limit || want != nil && !want(k) {
			break
		}
		found = append(found, bytes.Clone(k))
	}
	return found
}

// DeleteAll removes the keys that have a prefix, and returns how many.
func (tx *Tx) DeleteAll(b Bucket, prefix Key) int {
	keys := tx.Keys(b, prefix, Unlimited, nil)
	for _, k := range keys {
		tx.Delete(b, k)
	}
	return len(keys)
}

// Hash digests the whole contents, which the files of two nodes hold in
// different bytes. It leaves out one key of Meta, and reads every other record.
func (tx *Tx) Hash(except Key) string {
	h := sha256.New()
	var header Key
	for b := range bucketCount {
		for k, v := range tx.Scan(b, nil, nil) {
			if b == Meta && bytes.Equal(k, except) {
				continue
			}
			header = header[:0].Number(uint64(b)).Text(string(k)).Number(uint64(len(v)))
			h.Write(header)
			h.Write(v)
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}
