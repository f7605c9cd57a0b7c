package kv

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Place is a point in the order of all records: by bucket, and then by key. The
// zero Place is the beginning.
type Place struct {
	Bucket Bucket `json:"bucket"`
	Key    Key    `json:"key"`
}

// AtEnd reports whether the place lies past every bucket.
func (p Place) AtEnd() bool { return p.Bucket >= bucketCount }

// Digest sums up a stretch of the contents, which the files of two nodes hold in
// different bytes. Checksums play no part in it.
type Digest struct {
	// Next is where the stretch ends so far.
	Next Place

	except Key
	sum    hash.Hash
}

// NewDigest begins a digest that leaves out one key of Meta.
func NewDigest(from Place, except Key) *Digest {
	return &Digest{Next: from, except: except, sum: sha256.New()}
}

// Add reads on, until it has taken in a number of bytes or has reached the end.
func (d *Digest) Add(tx *Tx, size int) {
	var header Key
	for taken := 0; !d.Next.AtEnd(); d.Next = (Place{Bucket: d.Next.Bucket + 1}) {
		b := d.Next.Bucket
		for k, v := range tx.Scan(b, nil, d.Next.Key) {
			if b == Meta && bytes.Equal(k, d.except) {
				continue
			}
			if size != Unlimited && taken >= size {
				d.Next.Key = bytes.Clone(k)
				return
			}
			header = header[:0].Number(uint64(b)).Text(string(k)).Number(uint64(len(v)))
			d.sum.Write(header)
			d.sum.Write(v)
			taken += len(header) + len(v)
		}
	}
}

// Sum is the same for stretches that hold the same records.
func (d *Digest) Sum() string { return hex.EncodeToString(d.sum.Sum(nil)) }
