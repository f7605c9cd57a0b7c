// Package cluster replicates the store with raft, on one node or on several.
//
// It keeps these invariants:
//   - Commit returns a result only once a majority has the command on disk.
//   - The store is the snapshot. Each batch is applied in one synced transaction
//     that holds its index, and the log is never cut past that index.
//   - A node's id lives and dies with its votes, and every connection names the id
//     that it wants, so a wiped node is never taken for its old self.
//   - The format in force never falls, and no command in the log needs a later one.
//   - A node that cannot write, or meets a command that panics, stops talking to its
//     peers and reports it on Failed.
//
// Its parts, each of which knows only those listed before it:
//   - network and calls: mutual TLS between nodes, and requests over it.
//   - staging: whole stores on their way between nodes, outside raft.
//   - replica: raft, with its disk, machine and transport, and the route to the leader.
//   - Membership: the leader's changes to the members and the format.
//   - joiner: founding, joining, and finding out that this node was left out.
//   - Backups: taking one, and restoring one.
//   - Cluster: puts them together, and reports their state.
package cluster

import (
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// DefaultElectionTimeout elects a new leader in about twice this time, and at
	// worst in five times, barring a split vote.
	DefaultElectionTimeout = 400 * time.Millisecond
	// DefaultKeepEntries is how far a follower may fall behind and still be
	// brought up to date from the log.
	DefaultKeepEntries = 4096

	closeTimeout = 10 * time.Second
)

// Peer is a node named in the settings.
type Peer struct{ Name, Address string }

// Settings describe this node and where to find the others.
type Settings struct {
	DataFolder              // made if missing
	Listener   net.Listener // the peer port, which the cluster closes
	Address    string       // host:port at which peers reach the listener
	// Peers are the nodes to found a cluster with, or to join through. The list
	// may include this node. With no others, a new node founds a cluster alone.
	Peers   []Peer
	TLS     TLSFiles
	Version string // of the program, for Status

	ElectionTimeout time.Duration // zero means DefaultElectionTimeout
	KeepEntries     uint64        // zero means DefaultKeepEntries
}

// Cluster is this node's part in the cluster.
type Cluster struct {
	*replica
	Membership *Membership
	Backups    *Backups

	joiner  *joiner
	version string
	closing atomic.Bool
}

// Open starts the node and returns without waiting for a leader. A data file
// that cannot be trusted gives a *DamagedError.
func Open(settings Settings, log *slog.Logger, registerer prometheus.Registerer) (_ *Cluster, err error) {
	defer func() {
		if err != nil {
			settings.Listener.Close()
		}
	}()
	creds, err := settings.TLS.load()
	if err != nil {
		return nil, err
	}
	files, err := openFiles(settings.DataFolder)
	if err != nil {
		if damaged := new(DamagedError); errors.As(err, &damaged) {
			damaged.Alone = len(others(settings.Peers, settings.Name)) == 0
		}
		return nil, err
	}
	r, err := newReplica(settings, files, creds, log)
	if err != nil {
		return nil, errors.Join(err, files.close())
	}
	c := &Cluster{replica: r, Membership: newMembership(r), version: settings.Version}
	c.Backups = newBackups(r, c.Membership, settings.Version)
	c.joiner = newJoiner(r, c.Membership)
	handle(r.calls, callHello, c.answerHello)
	handle(r.calls, callHash, c.answerHash)
	r.metrics.register(registerer, c)

	r.serve()
	r.workers.Go(c.joiner.run)
	r.workers.Go(c.Membership.promoteNewcomers)
	r.workers.Go(c.Backups.removeAbandoned)
	return c, nil
}

// Reload takes a new list of peers and reads the certificates again. Connections
// that are already open stay so. After an error nothing has changed.
func (c *Cluster) Reload(peers []Peer, files TLSFiles) error {
	creds, err := files.load()
	if err != nil {
		return err
	}
	c.network.credentials.Store(creds)
	c.network.peers.Store(&peers)
	return nil
}

// Close hands over the lead, if this node has it, and stops the node.
func (c *Cluster) Close() error {
	if c.closing.Swap(true) {
		return nil
	}
	if err := c.Membership.HandOver(c.ctx); err != nil {
		c.log.Info("stopping without handing over the lead", "reason", err)
	}
	c.Abort()
	return c.close()
}
