package kv

import "go.etcd.io/bbolt"

// Bucket is one of the file's sorted maps. The numbers count in checksums and
// digests, so a new bucket goes at the end.
type Bucket int

// The buckets, each with its key and value. One with no value is an index.
const (
	Meta        Bucket = iota // "totals", "position", and each app's count of the day
	Specs                     // card → its spec
	Cards                     // card → its status
	Sends                     // card, send → the send
	People                    // card, user → what the card knows of them
	Unreachable               // card, user → the user as spelled
	Presses                   // card, digest of a press → its verdict
	Foreign                   // channel, task id → card; kept for good, as its tombstone
	Aliases                   // channel, encrypted user id → real user id
	Series                    // series → its present episode
	Events                    // sequence number → event
	Timelines                 // card, sequence number; only the first of each unbroken run
	ByState                   // state, card
	ByRef                     // ref, card
	ByUser                    // segment, user, card
	ByClient                  // client, card
	Timers                    // due, card
	Purgeable                 // ended at, card
	Queues                    // destination → its state
	Jobs                      // destination, job → the job
	Dead                      // destination, job → the job
	Lanes                     // destination, lane, job
	Ready                     // destination, due, job; only the first of each lane
	Attempts                  // begun at, job → the attempt at a send
	Receipts                  // kind, key → something to remember for a while
	Expiries                  // expiry, the receipt's key

	// These are empty at format 1.

	Directory // app, kind of record, its id → the record
	Rosters   // roster → its size and use; roster, last user → some of its users
	Audiences // card → whom it was first sent to
	Revisions // card, revision → an earlier spec that a job still needs
	Alerts    // the groups of alerts that fire, and which group has each
	Holdings  // channel, user, pool, card
	AliasUses // card, alias; alias → how many cards need it
	Rotas     // kind of record, rota or year, … → the record

	bucketCount
)

var bucketNames = [bucketCount]string{
	"meta", "specs", "cards", "sends", "people", "unreachable", "presses", "foreign", "aliases", "series",
	"events", "timelines", "by_state", "by_ref", "by_user", "by_client", "timers", "purgeable",
	"queues", "jobs", "dead", "lanes", "ready", "attempts", "receipts", "expiries",
	"directory", "rosters", "audiences", "revisions", "alerts", "holdings", "alias_uses", "rotas",
}

// fill is how full a page is left when it splits. Where keys arrive in order, a half-empty
// page would stay so. Under a card they arrive only roughly in order, and records grow.
func (b Bucket) fill() float64 {
	switch b {
	case Specs, Audiences, Events, Jobs, Purgeable:
		return 0.95
	case Cards, Sends, People, Presses, Timelines, ByState, ByRef, ByUser, ByClient:
		return 0.75
	}
	return bbolt.DefaultFillPercent
}

func (b Bucket) inFormat1() bool { return b <= Expiries }

func (b Bucket) String() string {
	if b >= bucketCount {
		return "the file"
	}
	return bucketNames[b]
}
