package view

import "time"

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
	Backup    BackupInfo `json:"backup"`
	Cancelled int        `json:"cancelled" doc:"How many unfinished cards were cancelled."`
}
