package store

import (
	"encoding/binary"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Readings is what has been asked of the leader about an app's directory, and
// how its last reading went. Stored, it reaches every node and the next leader.
type Readings struct {
	// Requests counts the requests for a reading at once.
	Requests uint64 `cbor:"1,keyasint,omitempty"`
	// WantedAt calls for a reading that begins then or later.
	WantedAt card.Time `cbor:"2,keyasint,omitempty"`
	Last     Reading   `cbor:"3,keyasint"`
}

// Reading is one attempt to read a directory.
type Reading struct {
	// Requests is Readings.Requests as it began, and so those that it answers.
	Requests uint64    `cbor:"1,keyasint,omitempty"`
	BeganAt  card.Time `cbor:"2,keyasint,omitempty"`
	EndedAt  card.Time `cbor:"3,keyasint,omitempty"`
	// Failure is empty if it was stored. Cause then says more.
	Failure ReadingFailure `cbor:"4,keyasint,omitempty"`
	Cause   string         `cbor:"5,keyasint,omitempty"`
	// InCycle is a department that WeCom listed as lying below itself, and
	// Orphan one whose parent is hidden.
	InCycle int64 `cbor:"6,keyasint,omitempty"`
	Orphan  int64 `cbor:"7,keyasint,omitempty"`
}

// ReadingFailure sorts the reasons why a reading was not stored.
type ReadingFailure string

// The failures.
const (
	ReadingRefused    ReadingFailure = "refused" // until an administrator acts
	ReadingIncomplete ReadingFailure = "incomplete"
	ReadingEmpty      ReadingFailure = "empty"
	ReadingTooLarge   ReadingFailure = "too_large"
	ReadingOff        ReadingFailure = "off" // in the leader's config
)

// Readings returns how the reading of the directory stands.
func (d Directory) Readings() (r Readings) {
	d.tx.kv.Get(kv.Directory, d.key(readingsLetter), &r)
	return r
}

// Size counts the departments and the tags.
func (d Directory) Size() (departments, tags int) {
	count := func(letter byte) (n int) {
		for range d.tx.kv.Scan(kv.Directory, d.key(letter), nil) {
			n++
		}
		return n
	}
	return count(departmentLetter), count(tagLetter)
}

// Directories lists the apps that have ever had anything stored about their people.
func (tx *Tx) Directories() (apps []card.Destination) {
	const pastEveryLetter = 0xff
	for k := tx.kv.Seek(kv.Directory, nil, nil); k != nil; {
		length, start := binary.Uvarint(k)
		owner := card.Destination(k[start:][:length])
		if owner.Kind() == card.App {
			apps = append(apps, owner)
		}
		k = tx.kv.Seek(kv.Directory, nil, tx.Directory(owner).key(pastEveryLetter))
	}
	return apps
}

// RequestReading asks the leader to read an app's directory.
type RequestReading struct {
	App card.Destination `cbor:"1,keyasint"`
	// After, if set, asks for a reading no sooner than that, which other such
	// requests can share. Otherwise it is wanted at once.
	After time.Duration `cbor:"2,keyasint,omitempty"`
}

func (cmd RequestReading) apply(tx *Tx) Readings {
	d := tx.Directory(cmd.App)
	r := d.Readings()
	if cmd.After == 0 {
		r.Requests++
	} else if r.WantedAt <= tx.now {
		r.WantedAt = tx.now.Add(cmd.After)
	}
	tx.kv.Put(kv.Directory, d.key(readingsLetter), r)
	return r
}

func (d Directory) record(reading Reading) {
	r := d.Readings()
	r.Last = reading
	d.tx.kv.Put(kv.Directory, d.key(readingsLetter), r)
}

// AddTag stores a tag that the directory lacks. No group that could be expanded
// before is changed by that, so the revision stays, and a reading under way goes on.
type AddTag struct {
	App card.Destination `cbor:"1,keyasint"`
	Tag Tag              `cbor:"2,keyasint"`
}

func (cmd AddTag) apply(tx *Tx) Done {
	d := tx.Directory(cmd.App)
	if k := d.numbered(tagLetter, cmd.Tag.ID); d.Read() && !tx.kv.Has(kv.Directory, k) {
		tx.kv.Put(kv.Directory, k, cmd.Tag)
	}
	return Done{}
}
