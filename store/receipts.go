package store

import (
	"bytes"
	"time"

	"dibs/internal/card"
)

// Once makes a command take effect a single time. The zero Once does nothing.
type Once struct {
	// Key must be unique among all clients.
	Key string `cbor:"1,keyasint,omitempty"`
	// Fingerprint digests the request that Key was given for.
	Fingerprint []byte        `cbor:"2,keyasint,omitempty"`
	Lasts       time.Duration `cbor:"3,keyasint,omitempty"`
}

// receipt is something to remember for a while.
type receipt struct {
	Until       card.Time `cbor:"1,keyasint"`
	Fingerprint []byte    `cbor:"2,keyasint,omitempty"`
	Reply       *Reply    `cbor:"3,keyasint,omitempty"`
	Summary     card.ID   `cbor:"4,keyasint,omitzero"`
}

func (tx *Tx) remember(k key, r receipt, lasts time.Duration) {
	r.Until = tx.now.Add(lasts)
	tx.put(receiptsBucket, k, r)
	tx.mark(expiriesBucket, newKey().time(r.Until).bytes(k))
}

func (tx *Tx) recall(k key) (r receipt, ok bool) {
	ok = tx.get(receiptsBucket, k, &r)
	return r, ok && tx.now < r.Until
}

// once runs do unless it has run under the same key, and gives its first reply.
func (tx *Tx) once(o Once, do func() Reply) Reply {
	if o.Key == "" {
		return do()
	}
	k := newKey().text("once").text(o.Key)
	if r, ok := tx.recall(k); ok {
		if !bytes.Equal(r.Fingerprint, o.Fingerprint) {
			return refuse(KeyReused, "this Idempotency-Key was used for a different request; use a new key, or repeat that request unchanged")
		}
		return *r.Reply
	}
	reply := do()
	if reply.Refusal == nil || reply.Refusal.Kind != Busy {
		tx.remember(k, receipt{Fingerprint: o.Fingerprint, Reply: &reply}, o.Lasts)
	}
	return reply
}

// forgetReceipts drops up to limit expired receipts, and returns how many.
func (tx *Tx) forgetReceipts(limit int) int {
	expired := tx.keys(expiriesBucket, nil, limit, func(k key) bool { return k.firstTime() <= tx.now })
	for _, k := range expired {
		tx.delete(expiriesBucket, k)
		// It may have been remembered again since.
		if _, live := tx.recall(k[8:]); !live {
			tx.delete(receiptsBucket, k[8:])
		}
	}
	return len(expired)
}
