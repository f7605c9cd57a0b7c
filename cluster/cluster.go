// Package cluster replicates the store with raft, on one node or on several.
//
// It keeps these invariants:
//   - Commit returns a result only once a majority has the command on disk.
//   - The store is the snapshot. It is saved behind the log, with the index that it has
//     reached, and the log is never cut past that index.
//   - A node's id lives and dies with its votes, and every connection names the id
//     that it wants, so a wiped node is never taken for its old self.
//   - Every connection begins with an introduction, in which a node that has gone back
//     in time, or has a twin, finds that out from any peer that has met its later self.
//   - The format in force never falls, and no command in the log needs a later one.
//   - A node that cannot write, cannot trust its data, or meets a command that panics,
//     stops talking to its peers and reports it on Failed.
//
// Its parts, each of which knows only those listed before it:
//   - network and calls: mutual TLS between nodes, and requests over it.
//   - staging: whole stores on their way between nodes, outside raft.
//   - replica: raft, with its disk, machine, transport and witness, and the route to the leader.
//   - Membership: the leader's changes to the members and the format.
//   - joiner: founding, joining, and finding out that this node was left out or has a rival.
//   - Comparer: the comparing of the members' contents.
//   - Backups: taking one, and restoring one.
//   - Cluster: puts them together, and reports their state.
package cluster

import (
	"cmp"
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
	CompareEvery    time.Duration // zero means DefaultCompareEvery
	// Reserve is the free bytes below which Room refuses. Zero means 256 MiB, or a quarter of a small disk.
	Reserve int64
}

// Cluster is this node's part in the cluster.
type Cluster struct {
	*replica
	Membership *Membership
	Backups    *Backups
	Comparer   *Comparer

	joiner  *joiner
	version string
	closing atomic.Bool
}

// Open starts the node and returns without waiting for a leader. A data file
// that cannot be trusted gives a *DamagedError or a *DismissedError.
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
	r, err := openReplica(settings, creds, log)
	if err != nil {
		peers := others(settings.Peers, settings.Name)
		if damaged, ok := errors.AsType[*DamagedError](err); ok {
			damaged.Alone = len(peers) == 0
		}
		sayWhyStopped(err, settings.Name, peers, creds)
		return nil, err
	}
	c := &Cluster{replica: r, Membership: newMembership(r), version: settings.Version}
	c.Backups = newBackups(r, c.Membership, settings.Version)
	c.Comparer = newComparer(r, cmp.Or(settings.CompareEvery, DefaultCompareEvery))
	c.joiner = newJoiner(r, c.Membership)
	handle(r.calls, callHello, c.answerHello)
	handle(r.calls, callHash, c.answerHash)
	r.metrics.register(registerer, c)

	r.serve()
	r.workers.Go(c.joiner.run)
	r.workers.Go(c.Membership.promoteNewcomers)
	r.workers.Go(c.Backups.removeAbandoned)
	r.workers.Go(c.Comparer.run)
	r.workers.Go(func() {
		<-r.ctx.Done()
		sayWhyStopped(r.Err(), r.self.Name, c.joiner.knownPeers(), r.network.credentials.Load())
	})
	return c, nil
}

func openReplica(settings Settings, creds *credentials, log *slog.Logger) (r *replica, err error) {
	files, err := openFiles(settings.DataFolder)
	if err != nil {
		return nil, err
	}
	if err = files.checkNotDismissed(); err == nil {
		r, err = newReplica(settings, files, creds, log)
	}
	if err != nil {
		return nil, errors.Join(err, files.close())
	}
	return r, nil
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
	if c.ctx.Err() == nil && !c.disk.stalled() {
		_ = c.witness.save() // A failure is logged, and costs only the last few seconds' memory.
	}
	c.Abort()
	return c.close()
}
