package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"unicode/utf8"
)

// A sealed value is sealMark, a CRC-32C of the bucket, the key and the value, and then
// the value. Format 1 stored plain values, and a file may hold both.
const (
	sealMark = 0xff
	sealSize = 1 + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b Bucket, k, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(b)<<16|uint32(len(k)), castagnoli, k), castagnoli, value)
}

// seal fills in the bytes that have been left before a value.
func seal(b Bucket, k, stored []byte) {
	stored[0] = sealMark
	binary.BigEndian.PutUint32(stored[1:], checksum(b, k, stored[sealSize:]))
}

// unseal returns the value of a stored record, and whether the record is sound.
func unseal(b Bucket, k, stored []byte) (value []byte, sound bool) {
	if len(stored) > 0 && stored[0] == sealMark && hasChecksum(b, k, stored) {
		return stored[sealSize:], true
	}
	return stored, couldBePlain(b, k, stored)
}

func hasChecksum(b Bucket, k, stored []byte) bool {
	return len(stored) >= sealSize && binary.BigEndian.Uint32(stored[1:]) == checksum(b, k, stored[sealSize:])
}

// couldBePlain reports whether a value has the shape that format 1 gave to those of its
// bucket. No sealed value comes to have it by a flipped bit, not even one of its mark.
func couldBePlain(b Bucket, k, value []byte) bool {
	const idSize = 16 // of a card
	switch b {
	case Timelines, ByState, ByRef, ByUser, ByClient, Timers, Purgeable, Lanes, Ready, Expiries:
		return len(value) == 0
	case Foreign:
		return len(value) == idSize
	case Unreachable, Aliases:
		// Their keys end in text too, where a mark shows if the key has grown over it.
		user := k[min(len(k), idSize):]
		if b == Aliases {
			user = k
		}
		return len(value) > 0 && utf8.Valid(value) && bytes.IndexByte(user, sealMark) < 0 && !hasChecksum(b, k, value)
	}
	const firstArray, lastMap = 0x80, 0xb9 // CBOR's first bytes, where the length is stated
	return b.inFormat1() && len(value) > 0 && firstArray <= value[0] && value[0] <= lastMap && decoding.Wellformed(value) == nil
}

// errChanged does not quote the key, which may hold a person's id.
func errChanged(b Bucket) error {
	return fmt.Errorf("%w: a record in %s is not as it was written", ErrDamaged, b)
}
