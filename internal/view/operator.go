package view

import (
	"time"

	"dibs/internal/card"
)

// Doctor is what every node found when it checked itself.
type Doctor struct {
	OK       bool      `json:"ok" doc:"No finding is a failure."`
	Findings []Finding `json:"findings"`
}

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Node    string `json:"node,omitempty" doc:"Empty for the cluster as a whole."`
	Check   string `json:"check"`
	Level   Level  `json:"level" enum:"ok,warn,fail"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// About is the destination that it concerns, where Check does not name one.
	About card.Destination `json:"-"`
}

// Leader names the member that should lead.
type Leader struct {
	Name string `json:"name,omitempty" doc:"Left out, the follower that is furthest ahead."`
}

// Format is the stored format in use.
type Format struct {
	Format int `json:"format"`
}

// Hashes digests each member's logical contents. Two at one index must be equal.
type Hashes struct {
	Members []Hash `json:"members"`
}

// Hash is one member's digest, or why it gave none.
type Hash struct {
	Name  string `json:"name"`
	Index uint64 `json:"index"`
	Hash  string `json:"hash,omitempty"`
	Error string `json:"error,omitempty"`
}

// BackupInfo says what a backup holds.
type BackupInfo struct {
	TakenAt     time.Time  `json:"taken_at"`
	Node        string     `json:"node"`
	Cluster     string     `json:"cluster,omitempty" doc:"As in the status. A backup of the first release does not say."`
	Version     string     `json:"version"`
	Format      int        `json:"format"`
	Index       uint64     `json:"index"`
	Unconfirmed bool       `json:"unconfirmed" doc:"The node could reach no leader, so the cluster may have held newer data."`
	Hash        string     `json:"hash"`
	Cards       CardCounts `json:"cards"`
	WaitingJobs int        `json:"waiting_jobs"`
	DeadJobs    int        `json:"dead_jobs"`
}

// Restored says what a restore did.
type Restored struct {
	Backup       BackupInfo `json:"backup"`
	Cancelled    int        `json:"cancelled" doc:"How many unfinished cards were cancelled."`
	OtherCluster bool       `json:"other_cluster" doc:"The backup was not taken from this cluster."`
}

// Purge says which cards to remove.
type Purge struct {
	OlderThan Duration `json:"older_than" example:"90d" doc:"How long ago a card must have ended: at least 1s."`
}

// Purged says what one request removed.
type Purged struct {
	Cards         int   `json:"cards"`
	More          bool  `json:"more" doc:"It stopped short of the end; repeat the request."`
	ReusableBytes int64 `json:"reusable_bytes" doc:"The free room inside the answering node's store."`
}
