package kv

import "encoding/binary"

// Key is a key in a bucket. Its parts sort as their values do.
type Key []byte

// NewKey has room for most keys, which saves growing them part by part.
func NewKey() Key { return make(Key, 0, 48) }

// Text appends a string with its length first, so that no value, whatever
// bytes it holds, is a prefix of another.
func (k Key) Text(s string) Key { return append(binary.AppendUvarint(k, uint64(len(s))), s...) }

// Tail appends a string that nothing will follow.
func (k Key) Tail(s string) Key { return append(k, s...) }

// Number appends eight bytes.
func (k Key) Number(n uint64) Key { return binary.BigEndian.AppendUint64(k, n) }

// Short appends two bytes.
func (k Key) Short(n int) Key { return binary.BigEndian.AppendUint16(k, uint16(n)) }

// Bytes appends b as it is.
func (k Key) Bytes(b []byte) Key { return append(k, b...) }

// FirstNumber reads the Number that k begins with.
func (k Key) FirstNumber() uint64 { return binary.BigEndian.Uint64(k) }

// LastNumber reads the Number that k ends with.
func (k Key) LastNumber() uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }
