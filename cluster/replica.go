package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// appendEntries bounds an append, and a transaction of a follower that is
// catching up. Each entry can hold thousands of commands.
const appendEntries = 64

// common is what every part of a node has. None of it changes once the node is open.
type common struct {
	self    server
	dir     string
	network *network
	calls   *calls
	log     *slog.Logger
	quiet   *slog.Logger    // for warnings that repeat
	ctx     context.Context // ends when the node stops or fails
}

// replica is this node's raft over its log and store, and the way from it to the
// leader. It leaves to others who the members are, and how this node became one.
type replica struct {
	common
	identity atomic.Pointer[identity]
	metrics  *metrics

	disk      *disk
	files     *files
	staging   *staging
	machine   *machine
	saver     *saver
	witness   *witness
	sampler   *sampler
	faults    *faults
	transport *transport
	founding  *foundingLog
	raft      *raft.Raft
	started   chan struct{} // closed once raft is set, for the goroutines that raft starts
	route     atomic.Pointer[route]

	stop     context.CancelFunc // ends ctx
	workers  sync.WaitGroup
	failOnce sync.Once
	failed   chan struct{}
	failure  error
}

// newReplica starts raft, which hears from no peer until serve is called.
func newReplica(settings Settings, files *files, creds *credentials, log *slog.Logger) (_ *replica, err error) {
	self := server{Name: settings.Name, ID: files.identity.ID, Address: settings.Address}
	r := &replica{
		common:  common{self: self, dir: settings.Dir, log: log, quiet: withoutRepeats(log)},
		metrics: newMetrics(),
		files:   files,
		faults:  &faults{log: log, standing: map[faultKey]*standingFault{}},
		started: make(chan struct{}),
		failed:  make(chan struct{}),
	}
	if r.witness, err = newWitness(r); err != nil {
		return nil, err
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.identity.Store(&files.identity)
	r.disk = &disk{
		dir: settings.Dir, syncSeconds: r.metrics.syncSeconds, fail: r.fail, writing: map[*time.Time]struct{}{},
		reserve: settings.Reserve, reusable: files.store.Reusable,
	}
	r.network = newNetwork(r.self, settings.Listener, r.quiet)
	r.network.witness = r.witness
	r.network.credentials.Store(creds)
	r.network.peers.Store(&settings.Peers)
	r.calls = &calls{network: r.network, handlers: http.NewServeMux()}
	r.staging = newStaging(r.common, files.store)
	r.machine, r.sampler = newMachine(r), &sampler{replica: r}
	r.saver = newSaver(r)
	files.store.OnDamage(func(err error) { r.failDamaged(storeFile, err) })
	r.route.Store(r.newRoute(server{}, 0))
	handle(r.calls, callRestore, r.answerRestore)
	handle(r.calls, callLeaderless, r.answerLeaderless)
	handle(r.calls, callSample, r.sampler.answerSample)
	handle(r.calls, callStopped, r.faults.answerStopped)
	if err := r.startRaft(settings); err != nil {
		r.Abort()
		return nil, err
	}
	return r, nil
}

func (r *replica) startRaft(settings Settings) error {
	timeout := cmp.Or(settings.ElectionTimeout, DefaultElectionTimeout)
	config := raft.DefaultConfig()
	config.LocalID = r.self.raftID()
	config.Logger = raftLogger(r.log)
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

	r.transport = newTransport(r, config.Logger)
	logs := &logStore{sealedLog: r.files.log, disk: r.disk, cutLimit: r.transport.cutLimit, damaged: func(err error) { r.failDamaged(logFile, err) }}
	cache, err := raft.NewLogCache(appendEntries, logs)
	if err != nil {
		return errors.Join(err, r.transport.Close())
	}
	r.machine.logs, r.founding = cache, &foundingLog{LogStore: cache}
	r.raft, err = raft.NewRaft(config, r.machine, r.founding, logs, &snapshots{store: r.files.store, disk: r.disk}, r.transport)
	if err != nil {
		return errors.Join(fmt.Errorf("start raft: %w", err), r.transport.Close())
	}
	close(r.started)
	if err := r.Err(); err != nil {
		return errors.Join(err, r.raft.Shutdown().Error())
	}
	return nil
}

// serve begins to talk to the peers.
func (r *replica) serve() {
	r.workers.Go(r.network.serve)
	r.workers.Go(r.serveForwards)
	r.workers.Go(r.followLeader)
	r.workers.Go(r.saver.run)
	r.workers.Go(r.witness.keepInTouch)
	r.workers.Go(func() { r.calls.serve(r.ctx, r.log) })
	r.workers.Go(func() { r.disk.watch(r.ctx) })
}

// close follows Abort.
func (r *replica) close() error {
	closed := make(chan error, 1)
	go func() { // Left behind only if a write never returns.
		err := r.raft.Shutdown().Error()
		r.workers.Wait()
		closed <- errors.Join(err, r.files.close())
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(max(closeTimeout-r.disk.waiting(), time.Second)):
		return fmt.Errorf("gave up waiting for a write to %s", r.disk.dir)
	}
}

// Store is this node's copy of the state, for reading.
func (r *replica) Store() *store.Store { return r.files.store }

// Failed is closed when this node can no longer take part, as with a full or hung
// disk. It has stopped talking to its peers by then; the process should exit.
func (r *replica) Failed() <-chan struct{} { return r.failed }

// Err says why Failed is closed, and is nil until then.
func (r *replica) Err() error {
	select {
	case <-r.failed:
		return r.failure
	default:
		return nil
	}
}

func (r *replica) fail(err error) {
	r.failOnce.Do(func() {
		r.network.cut()
		r.standAside(err)
	})
}

func (r *replica) failDamaged(file diskFile, err error) {
	damaged := r.files.damaged(file, err)
	damaged.Alone = len(others(*r.network.peers.Load(), r.self.Name)) == 0
	r.fail(damaged)
}

// dismiss is fail for good: the node will not start from these files again.
func (r *replica) dismiss(reason *DismissedError) {
	r.failOnce.Do(func() {
		r.network.cut()
		r.standAside(errors.Join(reason, setChecked(r.files.log, dismissalKey, dismissal{r.self.ID, *reason})))
	})
}

func (r *replica) standAside(err error) {
	r.failure = err
	close(r.failed)
	r.stop()
	r.log.Error("this node stands aside", "error", err)
}

// Abort falls silent at once, with no handover, so that the peers see a crash.
// Close must still follow.
func (r *replica) Abort() {
	r.network.cut()
	r.stop()
}

// servers is the newest membership that this node knows of.
func (r *replica) servers() servers {
	return serversOf(r.raft.GetConfiguration().Configuration())
}

// serversAndSelf lets a node that is no member still speak for itself.
func (r *replica) serversAndSelf() servers {
	list := r.servers()
	if _, ok := list.withID(r.self.ID); !ok {
		list = append(list, r.self)
	}
	return list
}

// applied is the last entry that this node's store holds.
func (r *replica) applied() uint64 { return r.machine.applied() }

// held is applied, or a later entry that this node may have applied before a crash.
func (r *replica) held() uint64 { return max(r.applied(), r.files.lastCommand) }

// empty reports whether this node has never held an entry.
func (r *replica) empty() bool { return r.raft.LastIndex() == 0 }

func (r *replica) lineage() []string { return r.identity.Load().Lineage }

func (r *replica) setLineage(lineage []string) error {
	id := *r.identity.Load()
	id.Lineage = lineage
	if err := r.disk.write(logFile, func() error { return id.save(r.files.log) }); err != nil {
		return err
	}
	r.identity.Store(&id)
	return nil
}

// unreachableMembers are those who do not answer this node's heartbeats, if it leads.
func (r *replica) unreachableMembers() servers {
	if !r.IsLeader() {
		return nil
	}
	return slices.DeleteFunc(r.servers(), func(s server) bool { return s.ID == r.self.ID || !r.transport.isUnreachable(s) })
}

// found makes this node's empty log the first of a new cluster.
func (r *replica) found(founders servers, format int) error {
	if err := r.setLineage([]string{randomID()}); err != nil {
		return err
	}
	// The first release could not read such an entry, and format 1 needs none.
	if format > 1 {
		r.founding.commands = raiseCommands(time.Now(), format)
	}
	return await(r.ctx, r.raft.BootstrapCluster(founders.allVoting()))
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
