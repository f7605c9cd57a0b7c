package store

import (
	"bytes"
	"iter"

	"go.etcd.io/bbolt"

	"dibs/internal/card"
)

type bucket int

// The buckets, each with its key and value.
const (
	metaBucket        bucket = iota // "totals", "position"
	specsBucket                     // card → card.Spec
	cardsBucket                     // card → record
	sendsBucket                     // card, send → sendRecord
	peopleBucket                    // card, user → card.Person
	unreachableBucket               // card, user → the user as spelled
	pressesBucket                   // card, digest of a press → pressReceipt
	foreignBucket                   // channel, task id → card; kept for good, as its tombstone
	aliasesBucket                   // channel, encrypted user id → real user id
	seriesBucket                    // series key → episode
	eventsBucket                    // sequence number → Event
	timelinesBucket                 // card, sequence number; only the first of each unbroken run
	byStateBucket                   // state, card
	byRefBucket                     // ref, card
	byUserBucket                    // shelf, user, card
	byClientBucket                  // client, card
	timersBucket                    // due, card
	purgeableBucket                 // ended at, card
	queuesBucket                    // destination → Queue
	jobsBucket                      // destination, job → Job
	deadBucket                      // destination, job → Job
	lanesBucket                     // destination, lane, job
	readyBucket                     // destination, due, job; only the first of each lane
	attemptsBucket                  // begun at, job → Attempt
	receiptsBucket                  // kind, key → receipt
	expiriesBucket                  // expiry, the receipt's key
	bucketCount
)

var bucketNames = [bucketCount]string{
	"meta", "specs", "cards", "sends", "people", "unreachable", "presses", "foreign", "aliases", "series",
	"events", "timelines", "by_state", "by_ref", "by_user", "by_client", "timers", "purgeable",
	"queues", "jobs", "dead", "lanes", "ready", "attempts", "receipts", "expiries",
}

// Tx is a consistent view of the store, valid until the function that got it
// returns. What its methods return is the caller's to keep, but not to change.
//
// The methods return no errors. A record that cannot be read or written dooms
// the whole transaction, so it unwinds to View or Apply, which report it.
type Tx struct {
	btx     *bbolt.Tx
	buckets [bucketCount]*bbolt.Bucket
	seekers [bucketCount]*bbolt.Cursor // kept, because bbolt's Get makes one each time
	now     card.Time

	// A burst of presses touches the same few records, so each is decoded once
	// and written back once, by flush.
	totals  *totals
	entries map[card.ID]*entry
	touched []*entry
	queues  map[card.Destination]*Queue
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func run(btx *bbolt.Tx, do func(*Tx) error) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			panic(p)
		}
	}()
	return do(&Tx{btx: btx, entries: map[card.ID]*entry{}, queues: map[card.Destination]*Queue{}})
}

// flush writes the cached records back. Commands that read a card index call it
// first, so that results do not depend on how entries were batched.
func (tx *Tx) flush() {
	for _, e := range tx.touched {
		tx.save(e)
	}
	tx.touched = tx.touched[:0]
	for destination, q := range tx.queues {
		// A destination that was only looked at leaves no record.
		if *q == (Queue{}) {
			tx.delete(queuesBucket, key(destination))
		} else {
			tx.put(queuesBucket, key(destination), q)
		}
	}
	if tx.totals != nil {
		tx.put(metaBucket, key("totals"), tx.totals)
	}
}

func (tx *Tx) bucket(b bucket) *bbolt.Bucket {
	if tx.buckets[b] == nil {
		opened := tx.btx.Bucket([]byte(bucketNames[b]))
		if opened == nil {
			check(ErrDamaged)
		}
		switch b {
		case specsBucket, eventsBucket, jobsBucket:
			opened.FillPercent = 0.95 // keys arrive in order, so half-empty pages would stay so
		default:
		}
		tx.buckets[b] = opened
	}
	return tx.buckets[b]
}

// seek returns the first key from k on, or nil.
func (tx *Tx) seek(b bucket, k key) (found key, value []byte) {
	if tx.seekers[b] == nil {
		tx.seekers[b] = tx.bucket(b).Cursor()
	}
	return tx.seekers[b].Seek(k)
}

func (tx *Tx) raw(b bucket, k key) []byte {
	if found, value := tx.seek(b, k); bytes.Equal(found, k) {
		return value
	}
	return nil
}

func (tx *Tx) has(b bucket, k key) bool {
	found, _ := tx.seek(b, k)
	return bytes.Equal(found, k)
}

func (tx *Tx) get(b bucket, k key, into any) bool {
	data := tx.raw(b, k)
	if data != nil {
		check(decode(data, into))
	}
	return data != nil
}

func (tx *Tx) put(b bucket, k key, value any) { tx.putRaw(b, k, encode(value)) }

func (tx *Tx) putRaw(b bucket, k key, value []byte) { check(tx.bucket(b).Put(k, value)) }

// mark adds a key to an index.
func (tx *Tx) mark(b bucket, k key) { tx.putRaw(b, k, []byte{}) }

func (tx *Tx) delete(b bucket, k key) { check(tx.bucket(b).Delete(k)) }

// move replaces one index key by another. Either may be nil.
func (tx *Tx) move(b bucket, from, to key) {
	if bytes.Equal(from, to) {
		return
	}
	if from != nil {
		tx.delete(b, from)
	}
	if to != nil {
		tx.mark(b, to)
	}
}

// scan yields the keys that have a prefix, beginning at from if it is given.
// The bucket must not be changed meanwhile.
func (tx *Tx) scan(b bucket, prefix, from key) iter.Seq2[key, []byte] {
	if from == nil {
		from = prefix
	}
	return func(yield func(key, []byte) bool) {
		c := tx.bucket(b).Cursor()
		for k, v := c.Seek(from); k != nil && bytes.HasPrefix(k, prefix) && yield(k, v); {
			k, v = c.Next()
		}
	}
}

// keys copies the first keys that have a prefix, for as long as want accepts
// them. Deleting under a cursor would skip keys.
func (tx *Tx) keys(b bucket, prefix key, limit int, want func(key) bool) []key {
	var found []key
	for k := range tx.scan(b, prefix, nil) {
		if len(found) == limit || want != nil && !want(k) {
			break
		}
		found = append(found, bytes.Clone(k))
	}
	return found
}

// unlimited is a limit that no count reaches.
const unlimited = -1

func (tx *Tx) first(b bucket, prefix key) (key, bool) {
	k, _ := tx.seek(b, prefix)
	return k, k != nil && bytes.HasPrefix(k, prefix)
}
