package kv

import (
	"bytes"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Tx is a consistent view of the file, valid until the function that got it
// returns. So are the keys and values that it gives, unless they are decoded.
//
// The methods return no errors. A record that cannot be read or written dooms
// the whole transaction, so it unwinds to View or Update, which report it.
type Tx struct {
	btx     *bbolt.Tx
	staged  *staged
	staging bool         // writes go to staged
	probe   change       // for look-ups
	encoded bytes.Buffer // for Put
	buckets [bucketCount]*bbolt.Bucket
	seekers [bucketCount]cursor // kept, because bbolt's Get makes one each time
	guard   *guard
	sealing bool
}

// Failure is the panic with which Check unwinds.
type Failure struct{ Err error }

// Check dooms the transaction if err is not nil.
func Check(err error) {
	if err != nil {
		panic(Failure{err})
	}
}

// nothingStaged is for a transaction that sees only the file.
var nothingStaged = &staged{}

func run(btx *bbolt.Tx, over *staged, do func(*Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // for blameFile
	defer func() {
		switch p := recover().(type) {
		case nil:
		case Failure:
			err = p.Err
		default:
			panic(p)
		}
	}()
	return do(&Tx{btx: btx, staged: over})
}

func (tx *Tx) bucket(b Bucket) *bbolt.Bucket {
	if tx.buckets[b] == nil {
		defer blameFile(b)
		opened := tx.btx.Bucket([]byte(bucketNames[b]))
		if opened == nil {
			panic(Failure{fmt.Errorf("%w: its bucket %s is missing", ErrDamaged, b)})
		}
		opened.FillPercent = b.fill()
		tx.buckets[b] = opened
	}
	return tx.buckets[b]
}

func (tx *Tx) cursor(b Bucket) cursor { return cursor{tx, b, tx.bucket(b).Cursor()} }

func (tx *Tx) seeker(b Bucket) cursor {
	if tx.seekers[b].raw == nil {
		tx.seekers[b] = tx.cursor(b)
	}
	return tx.seekers[b]
}

// Seek returns the first key that has a prefix, from a key on, or nil.
func (tx *Tx) Seek(b Bucket, prefix, from Key) (found Key) {
	tx.scan(tx.seeker(b), forwards, prefix, from, func(k Key, _ []byte) bool {
		found = k
		return false
	})
	return found
}

// First returns the first key that has a prefix.
func (tx *Tx) First(b Bucket, prefix Key) (Key, bool) {
	k := tx.Seek(b, prefix, prefix)
	return k, k != nil
}

func (tx *Tx) lookUp(b Bucket, k Key) (value []byte, ok bool) {
	tx.probe.key = append(tx.probe.key[:0], k...) // so that the caller's can stay on its stack
	if changes := tx.staged.buckets[b]; changes != nil {
		if c, changed := changes.Get(&tx.probe); changed {
			return c.value(), !c.deleted
		}
	}
	if found, value := tx.seeker(b).seek(tx.probe.key); bytes.Equal(found, k) {
		return value, true
	}
	return nil, false
}

// Raw returns a value undecoded, or nil.
func (tx *Tx) Raw(b Bucket, k Key) []byte {
	value, _ := tx.lookUp(b, k)
	return value
}

// Has reports whether a key is there.
func (tx *Tx) Has(b Bucket, k Key) bool {
	_, ok := tx.lookUp(b, k)
	return ok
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
func (tx *Tx) Put(b Bucket, k Key, record any) {
	tx.encoded.Reset()
	Check(encoding.MarshalToBuffer(record, &tx.encoded))
	tx.PutRaw(b, k, tx.encoded.Bytes())
}

// PutRaw stores a value.
func (tx *Tx) PutRaw(b Bucket, k Key, value []byte) {
	tx.write(b, newChange(b, k, value, tx.sealing || !b.inFormat1()))
}

// Seal gives a checksum to whatever the transaction stores from now on. A release
// that knows only format 1 cannot read such a record.
func (tx *Tx) Seal() { tx.sealing = true }

// PutPlain is Put with no checksum, for a record that every release must be able to read.
func (tx *Tx) PutPlain(b Bucket, k Key, record any) {
	tx.write(b, newChange(b, k, Encode(record), false))
}

func (tx *Tx) write(b Bucket, c *change) {
	if !c.deleted && (len(c.key) == 0 || len(c.key) > bbolt.MaxKeySize) { // The save would be too late to say whose it was.
		Check(fmt.Errorf("a key of %d bytes cannot be stored in %s", len(c.key), b))
	}
	if !tx.btx.Writable() {
		if !tx.staging {
			Check(bolterrors.ErrTxNotWritable)
		}
		c.serial = tx.staged.serial
		tx.staged.add(b, c)
		return
	}
	defer blameFile(b)
	if tx.checkPage(b, c.key); c.deleted {
		Check(tx.bucket(b).Delete(c.key))
	} else {
		Check(tx.bucket(b).Put(c.key, c.stored))
	}
}

func (tx *Tx) checkPage(b Bucket, k Key) {
	if tx.guard == nil {
		tx.guard = newGuard(tx.btx)
	}
	tx.guard.check(b, uint64(tx.bucket(b).Root()), k)
}

// Mark adds a key to an index.
func (tx *Tx) Mark(b Bucket, k Key) { tx.PutRaw(b, k, nil) }

// Delete removes a key, if it is there.
func (tx *Tx) Delete(b Bucket, k Key) {
	tx.write(b, &change{key: slices.Clip(bytes.Clone(k)), deleted: true})
}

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
	return func(yield func(Key, []byte) bool) { tx.scan(tx.cursor(b), forwards, prefix, from, yield) }
}

// ScanBack yields the keys that have a prefix and come before end, last first.
func (tx *Tx) ScanBack(b Bucket, prefix, end Key) iter.Seq2[Key, []byte] {
	return func(yield func(Key, []byte) bool) { tx.scan(tx.cursor(b), backwards, prefix, end, yield) }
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
