package store

import (
	"bytes"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Once makes a command take effect a single time. The zero Once does nothing.
type Once struct {
	// Key must be unique among all clients.
	Key string `cbor:"1,keyasint,omitempty"`
	// Fingerprint digests the request that Key was given for.
	Fingerprint []byte        `cbor:"2,keyasint,omitempty"`
	Lasts       time.Duration `cbor:"3,keyasint,omitempty"`
}

// receipts holds what is remembered for a while.
type receipts struct{ tx *Tx }

// receipt is something to remember for a while.
type receipt struct {
	Until       card.Time `cbor:"1,keyasint"`
	Fingerprint []byte    `cbor:"2,keyasint,omitempty"`
	Reply       *Reply    `cbor:"3,keyasint,omitempty"`
	Summary     card.ID   `cbor:"4,keyasint,omitzero"`
	Roster      Roster    `cbor:"5,keyasint,omitempty" since:"2"`
}

func (rs receipts) remember(k kv.Key, r receipt, lasts time.Duration) {
	r.Until = rs.tx.now.Add(lasts)
	rs.tx.kv.Put(kv.Receipts, k, r)
	rs.tx.kv.Mark(kv.Expiries, timeKey(r.Until).Bytes(k))
}

func (rs receipts) recall(k kv.Key) (r receipt, ok bool) {
	ok = rs.tx.kv.Get(kv.Receipts, k, &r)
	return r, ok && rs.tx.now < r.Until
}

func (o Once) key() kv.Key { return kv.NewKey().Text("once").Text(o.Key) }

// Replied returns the reply that a request has had under its key, if any.
func (tx *Tx) Replied(o Once) *Reply {
	var r receipt
	if tx.kv.Get(kv.Receipts, o.key(), &r) && tx.total().Now < r.Until && bytes.Equal(r.Fingerprint, o.Fingerprint) {
		return r.Reply
	}
	return nil
}

// once runs do unless it has run under the same key, and gives its first reply.
func (rs receipts) once(o Once, do func() Reply) Reply {
	if o.Key == "" {
		return do()
	}
	k := o.key()
	if r, ok := rs.recall(k); ok {
		if !bytes.Equal(r.Fingerprint, o.Fingerprint) {
			return rs.tx.refuse(KeyReused, card.Refusal{Code: card.KeyReused})
		}
		return *r.Reply
	}
	reply := do()
	if reply.Refusal == nil || reply.Refusal.Kind != Busy && reply.Refusal.Kind != Unfit {
		rs.remember(k, receipt{Fingerprint: o.Fingerprint, Reply: &reply}, o.Lasts)
	}
	return reply
}

// forget drops up to limit expired receipts, and returns how many.
func (rs receipts) forget(limit int) int {
	expired := rs.tx.kv.Keys(kv.Expiries, nil, limit, dueBy(rs.tx.now))
	for _, k := range expired {
		rs.tx.kv.Delete(kv.Expiries, k)
		// It may have been remembered again since.
		if _, live := rs.recall(k[8:]); !live {
			rs.tx.kv.Delete(kv.Receipts, k[8:])
		}
	}
	return len(expired)
}
