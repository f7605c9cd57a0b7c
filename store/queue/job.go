package queue

import (
	"cmp"

	"dibs/internal/card"
	"dibs/store/kv"
)

// Job is work that waits for the leader. Each kind is a struct that embeds a
// Header, and gives its own fields other numbers. The queue never looks at those.
type Job interface{ Head() *Header }

// Kind names a type of job.
type Kind string

// Header is what the queue knows of a job.
type Header struct {
	ID          uint64           `cbor:"1,keyasint"`
	Kind        Kind             `cbor:"2,keyasint"`
	Destination card.Destination `cbor:"3,keyasint"`
	// Lane orders jobs: those that share one run one at a time, first in, first
	// out. A job without a lane waits for no other.
	Lane string  `cbor:"4,keyasint,omitempty"`
	Card card.ID `cbor:"5,keyasint,omitzero"`

	CreatedAt card.Time `cbor:"6,keyasint"`
	Due       card.Time `cbor:"7,keyasint"`
	// Runs counts the times that the job was deferred, and Attempts those of
	// them that were its own failures.
	Runs      int    `cbor:"8,keyasint,omitempty"`
	Attempts  int    `cbor:"9,keyasint,omitempty"`
	LastError string `cbor:"10,keyasint,omitempty"`

	// Priority is empty for a job of no card, and for one queued at format 1.
	Priority card.Priority `cbor:"0,keyasint,omitempty" since:"2"`
	// Place is the job that this one was parted from, and directly follows in its lane.
	Place uint64 `cbor:"18,keyasint,omitempty" since:"2"`
	// Hastened is the destination's count when the job was last deferred.
	Hastened uint32 `cbor:"19,keyasint,omitempty" since:"2"`
}

// Age is lower for the job that has waited longer.
func (h *Header) Age() uint64 { return cmp.Or(h.Place, h.ID) }

// Head makes a Job of any struct that embeds a Header.
func (h *Header) Head() *Header { return h }

// Ref names a job.
type Ref struct {
	Destination card.Destination `cbor:"1,keyasint"`
	ID          uint64           `cbor:"2,keyasint"`
}

// Ref names the job.
func (h *Header) Ref() Ref { return Ref{h.Destination, h.ID} }

func destinationKey(d card.Destination) kv.Key { return kv.NewKey().Text(string(d)) }

func (r Ref) key() kv.Key { return destinationKey(r.Destination).Number(r.ID) }

func (h *Header) lanePrefix() kv.Key { return destinationKey(h.Destination).Text(h.Lane) }

func (h *Header) laneKey() kv.Key {
	if h.Place != 0 {
		return h.lanePrefix().Number(h.Place).Number(h.ID)
	}
	return h.lanePrefix().Number(h.ID)
}

func (h *Header) readyKey() kv.Key {
	return destinationKey(h.Destination).Number(uint64(h.Due)).Number(h.ID)
}
