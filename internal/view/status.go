package view

import "time"

// Status is the cluster as one node sees it. It needs no leader.
type Status struct {
	Members
	Current    bool          `json:"current" doc:"False if no leader confirmed that the counts are up to date."`
	Cards      CardCounts    `json:"cards"`
	Queue      []Destination `json:"queue"`
	Apps       []App         `json:"apps"`
	Bots       []Bot         `json:"bots" doc:"As the leader, which holds their sockets, sees them."`
	LastBackup time.Time     `json:"last_backup,omitzero" doc:"The newest scheduled backup of any node that answered."`
	Backups    []Backup      `json:"backups" doc:"Each node that has taken, or failed to take, a scheduled backup."`
	Replies    []Replies     `json:"replies" doc:"Recent presses on all nodes that answered, oldest first."`
}

// Members is who is in the cluster, and who leads it.
type Members struct {
	Node    string   `json:"node" doc:"The node that answered."`
	Cluster string   `json:"cluster,omitempty" doc:"An id that the cluster got when it was founded."`
	Leader  string   `json:"leader" doc:"Empty while there is none."`
	Term    uint64   `json:"term"`
	Format  int      `json:"format" doc:"The stored format in use."`
	Healthy bool     `json:"healthy" doc:"Every member answers, votes and has caught up."`
	Members []Member `json:"members"`
}

// Member is one node. Little is known of one that is not reachable.
type Member struct {
	Name      string `json:"name"`
	ID        string `json:"id"`
	Address   string `json:"address"`
	Role      string `json:"role" enum:"leader,follower,joining"`
	Reachable bool   `json:"reachable"`
	Ready     bool   `json:"ready"`
	Problem   string `json:"problem,omitempty"`
	Applied   uint64 `json:"applied" doc:"The last log entry in its store."`
	Lag       uint64 `json:"lag" doc:"Entries behind the member that is furthest ahead."`
	Version   string `json:"version,omitempty"`
	Format    int    `json:"format,omitempty" doc:"The highest stored format that it supports."`
}

// CardCounts counts the stored cards.
type CardCounts struct {
	Stored     int `json:"stored"`
	Unfinished int `json:"unfinished"`
	Stale      int `json:"stale"`
}

// Bot is how a smart bot's socket stands.
type Bot struct {
	Name      string    `json:"name"`
	Connected bool      `json:"connected"`
	Evicted   bool      `json:"evicted" doc:"Another program has taken the socket."`
	EvictedAt time.Time `json:"evicted_at,omitzero" doc:"When that last happened."`
	Error     string    `json:"error,omitempty"`
}

// Backup is how one node's scheduled backups stand.
type Backup struct {
	Node  string    `json:"node"`
	Last  time.Time `json:"last,omitzero"`
	Error string    `json:"error,omitempty" doc:"Why the latest attempt failed."`
}

// Replies sums up the presses that were answered in one interval.
type Replies struct {
	Start  time.Time `json:"start"`
	Count  int       `json:"count"`
	MeanMS float64   `json:"mean_ms"`
	MaxMS  float64   `json:"max_ms"`
}

// Report is the part of Status that only one node knows.
type Report struct {
	Bots    []Bot     `json:"bots"`
	Backup  Backup    `json:"backup"`
	Replies []Replies `json:"replies"`
	// Readings are those of directories, by app.
	Readings map[string]Progress `json:"readings,omitempty"`
}

// Caller is the client that a token belongs to.
type Caller struct {
	Name     string   `json:"name"`
	Role     string   `json:"role" enum:"send,read,admin"`
	Apps     []string `json:"apps" doc:"The configured apps within its scope; likewise the other lists."`
	Bots     []string `json:"bots"`
	Backends []string `json:"backends"`
	Alerts   []string `json:"alerts"`
	Language string   `json:"language" enum:"zh,en" doc:"The language of cards."`
	TimeZone string   `json:"time_zone" doc:"The zone of the times on cards."`
	Format   int      `json:"format" doc:"The stored format in use, as this node knows it."`
}
