package card

import (
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// Prefix begins every card id, and every task id that dibs makes.
const Prefix = "dibs_"

// ID names a card. It is a ULID, so ids sort by the time of creation.
type ID [16]byte

// NewID makes the id of a card created at now.
func NewID(now time.Time) ID { return ID(ulid.MustNew(ulid.Timestamp(now), rand.Reader)) }

// FirstID is the lowest id that a card created at t can have.
func FirstID(t Time) ID {
	var id ulid.ULID
	_ = id.SetTime(min(uint64(max(t, 0)), ulid.MaxTime())) // fails only above MaxTime
	return ID(id)
}

// ParseID reads what String wrote.
func ParseID(s string) (ID, bool) {
	rest, ok := strings.CutPrefix(s, Prefix)
	id, err := ulid.ParseStrict(rest)
	return ID(id), ok && err == nil
}

func (id ID) String() string { return Prefix + ulid.ULID(id).String() }

// IsZero reports whether id names no card.
func (id ID) IsZero() bool { return id == ID{} }

// CreatedAt is when the card was asked for.
func (id ID) CreatedAt() Time { return Time(ulid.ULID(id).Time()) }

// TaskID is WeCom's task_id for a card's nth send, counted from 0. A task id
// serves once, so only the first send can use the card's own id.
func (id ID) TaskID(send int) string {
	if send == 0 {
		return id.String()
	}
	return id.String() + "-" + strconv.Itoa(send)
}

// ParseTaskID reads what TaskID wrote.
func ParseTaskID(task string) (id ID, send int, ok bool) {
	head, tail, later := strings.Cut(task, "-")
	id, ok = ParseID(head)
	if !later {
		return id, 0, ok
	}
	n, err := strconv.ParseUint(tail, 10, 16)
	return id, int(n), ok && err == nil
}
