// Package cluster replicates the store with raft, on one node or on several.
//
// It keeps these invariants:
//   - Commit returns a result only once a majority has the command on disk.
//   - The store is the snapshot. Each batch is applied in one synced transaction
//     that holds its index, and the log is never cut past that index.
//   - A node's id lives and dies with its votes, and every connection names the id
//     that it wants, so a wiped node is never taken for its old self.
//   - A node that cannot write stops talking to its peers and reports it on Failed.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"dibs/store"
)

const (
	// DefaultElectionTimeout elects a new leader in about twice this time, and at
	// worst in five times, barring a split vote.
	DefaultElectionTimeout = 400 * time.Millisecond
	// DefaultKeepEntries is how far a follower may fall behind and still be
	// brought up to date from the log.
	DefaultKeepEntries = 4096

	// appendEntries bounds an append, and a transaction of a follower that is
	// catching up. Each entry can hold thousands of commands.
	appendEntries = 64

	handOverTimeout = 3 * time.Second
	closeTimeout    = 10 * time.Second
)

// Peer is a node named in the settings.
type Peer struct{ Name, Address string }

// Settings describe this node and where to find the others.
type Settings struct {
	Name     string
	Dir      string       // the data folder, made if missing
	Listener net.Listener // the peer port, which the cluster closes
	Address  string       // host:port at which peers reach the listener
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
	self     server
	version  string
	identity atomic.Pointer[identity]
	log      *slog.Logger
	quiet    *slog.Logger // for warnings that repeat
	metrics  *metrics

	disk      *disk
	files     *files
	machine   *machine
	network   *network
	transport *transport
	calls     *http.ServeMux
	raft      *raft.Raft
	started   chan struct{} // closed once raft is set, for the goroutines that raft starts

	route      atomic.Pointer[route]
	outside    atomic.Pointer[string] // why this node is no member, if it has found out
	membership chan struct{}          // held by the leader while it changes the members

	ctx      context.Context // ends when the node stops or fails
	stop     context.CancelFunc
	workers  sync.WaitGroup
	closing  atomic.Bool
	failOnce sync.Once
	failed   chan struct{}
	failure  error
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
	files, err := openFiles(settings.Dir, settings.Name)
	if err != nil {
		if damaged := new(DamagedError); errors.As(err, &damaged) {
			damaged.Alone = len(others(settings.Peers, settings.Name)) == 0
		}
		return nil, err
	}
	c := &Cluster{
		self:       server{Name: settings.Name, ID: files.identity.ID, Address: settings.Address},
		version:    settings.Version,
		log:        log,
		quiet:      quieted(log),
		metrics:    newMetrics(),
		files:      files,
		calls:      http.NewServeMux(),
		started:    make(chan struct{}),
		membership: make(chan struct{}, 1),
		failed:     make(chan struct{}),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.identity.Store(&files.identity)
	c.disk = &disk{dir: settings.Dir, syncSeconds: c.metrics.syncSeconds, fail: c.fail, writing: map[*time.Time]struct{}{}}
	c.machine = newMachine(c)
	c.network = newNetwork(c.self, settings.Listener, c.quiet)
	c.network.credentials.Store(creds)
	c.network.peers.Store(&settings.Peers)
	c.route.Store(c.newRoute(server{}, 0))

	if err := c.startRaft(settings); err != nil {
		c.Abort()
		return nil, errors.Join(err, files.close())
	}
	c.metrics.register(registerer, c)
	c.handleCalls()
	for _, work := range []func(){c.network.serve, c.serveCalls, c.serveForwards, c.followLeader, c.tend} {
		c.workers.Go(work)
	}
	c.workers.Go(func() { c.disk.watch(c.ctx) })
	return c, nil
}

func (c *Cluster) startRaft(settings Settings) error {
	timeout := cmp.Or(settings.ElectionTimeout, DefaultElectionTimeout)
	config := raft.DefaultConfig()
	config.LocalID = c.self.raftID()
	config.Logger = raftLogger(c.log)
	// The lease is as long as raft allows: heartbeats queue behind a follower's syncs.
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout, timeout, timeout
	// This is how soon an idle follower hears of a commit, which a read there waits for.
	config.CommitTimeout = 20 * time.Millisecond
	config.BatchApplyCh = true
	config.MaxAppendEntries = appendEntries
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	// A snapshot copies nothing, so take them often: cutting a long stretch of the
	// log at once would hold up appends.
	config.NoSnapshotRestoreOnStart = true
	config.TrailingLogs = cmp.Or(settings.KeepEntries, DefaultKeepEntries)
	config.SnapshotThreshold = min(config.TrailingLogs, 128)
	config.SnapshotInterval = timeout

	c.transport = newTransport(c, config.Logger)
	logs := &logStore{BoltStore: c.files.log, disk: c.disk, spare: c.transport.spare}
	cache, err := raft.NewLogCache(appendEntries, logs)
	if err != nil {
		return errors.Join(err, c.transport.Close())
	}
	c.machine.logs = cache
	c.raft, err = raft.NewRaft(config, c.machine, cache, logs, &snapshots{store: c.files.store, disk: c.disk}, c.transport)
	if err != nil {
		return errors.Join(fmt.Errorf("start raft: %w", err), c.transport.Close())
	}
	close(c.started)
	if err := c.Err(); err != nil {
		return errors.Join(err, c.raft.Shutdown().Error())
	}
	return nil
}

func (c *Cluster) handleCalls() {
	Handle(c, callHello, c.answerHello)
	Handle(c, callHash, c.answerHash)
	Handle(c, callJoin, c.answerJoin)
	Handle(c, callAdmit, c.answerAdmit)
	Handle(c, callRemove, c.answerRemove)
	Handle(c, callTransfer, c.answerTransfer)
	Handle(c, callRestore, c.answerRestore)
	Handle(c, callUnstage, c.answerUnstage)
	c.handleStream(callStage+"/{id}", c.serveStage)
	c.handleStream(callCopy+"/{index}", c.serveCopy)
}

// Store is this node's copy of the state, for reading.
func (c *Cluster) Store() *store.Store { return c.files.store }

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

// Failed is closed when this node can no longer take part, as with a full or hung
// disk. It has stopped talking to its peers by then; the process should exit.
func (c *Cluster) Failed() <-chan struct{} { return c.failed }

// Err says why Failed is closed, and is nil until then.
func (c *Cluster) Err() error {
	select {
	case <-c.failed:
		return c.failure
	default:
		return nil
	}
}

func (c *Cluster) fail(err error) {
	c.failOnce.Do(func() {
		c.network.cut()
		c.failure = err
		close(c.failed)
		c.stop()
		c.log.Error("this node stands aside", "error", err)
	})
}

// Abort falls silent at once, with no handover, so that the peers see a crash.
// Close must still follow.
func (c *Cluster) Abort() {
	c.network.cut()
	c.stop()
}

// Close hands over the lead, if this node has it, and stops the node.
func (c *Cluster) Close() error {
	if c.closing.Swap(true) {
		return nil
	}
	if err := c.HandOver(c.ctx); err != nil {
		c.log.Info("stopping without handing over the lead", "reason", err)
	}
	c.Abort()

	closed := make(chan error, 1)
	go func() { // Left behind only if a write never returns.
		err := c.raft.Shutdown().Error()
		c.workers.Wait()
		closed <- errors.Join(err, c.files.close())
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(max(closeTimeout-c.disk.waiting(), time.Second)):
		return fmt.Errorf("gave up waiting for a write to %s", c.disk.dir)
	}
}

// servers is the newest membership that this node knows of.
func (c *Cluster) servers() servers {
	return serversOf(c.raft.GetConfiguration().Configuration())
}

// serversAndSelf lets a node that is no member still speak for itself.
func (c *Cluster) serversAndSelf() servers {
	list := c.servers()
	if _, ok := list.withID(c.self.ID); !ok {
		list = append(list, c.self)
	}
	return list
}

// await waits for a future. Raft gives that wait no bound, and may never answer
// a future that it held when it stopped (hashicorp/raft#498), so the goroutine
// that waits is one that nobody can wait for in turn. A term can strand only a few:
// entriesInFlight, and those of an operator's commands.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			return fmt.Errorf("%w: %w", errNotLeader, err)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
