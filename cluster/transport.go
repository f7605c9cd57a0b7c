package cluster

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"dibs/store"
	"dibs/store/kv"
)

const (
	// resendInterval is how often entries are offered to a follower that is unreachable.
	resendInterval = 100 * time.Millisecond
	// idleConns is how many idle connections are kept to each peer.
	idleConns = 3
	// appendBytes keeps an append within peerTimeout on a slow link.
	appendBytes = 2 << 20

	// The log is kept from a snapshot's index on while the snapshot is sent and
	// while the follower catches up, for at most these times.
	pinWhileSending = 30 * time.Minute
	pinAfterSending = time.Minute
)

var errDiskStalled = errors.New("a write to this node's disk has stalled")

// transport is raft's network transport with its known faults worked around.
// It embeds the concrete type, since embedding the interface would lose pre-vote.
type transport struct {
	*raft.NetworkTransport
	replica *replica
	calls   chan raft.RPC
	commits commitPacer

	mu          sync.Mutex
	unreachable map[raft.ServerID]bool // followers whose last heartbeat failed
	pins        map[raft.ServerID]pin
}

// pin keeps the log for one follower. Without it, a busy leader with a large
// store would have cut the entries after a snapshot by the time that it arrived.
type pin struct {
	index uint64
	until time.Time
}

func newTransport(r *replica, log hclog.Logger) *transport {
	streams := &raftStreams{inbox: r.network.inboxes[protoRaft], network: r.network, witness: r.witness}
	t := &transport{
		replica:     r,
		calls:       make(chan raft.RPC),
		unreachable: map[raft.ServerID]bool{},
		pins:        map[raft.ServerID]pin{},
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream:  streams,
			Logger:  log,
			MaxPool: idleConns,
			Timeout: peerTimeout,
			// Pipelined replication can deadlock after a rejected append, leaving a
			// follower that answers heartbeats and gets nothing (hashicorp/raft#612).
			MaxRPCsInFlight:         1,
			MsgpackUseNewTimeFormat: true,
		}),
	}
	go streams.relay(t.NetworkTransport.Consumer(), t.calls)
	return t
}

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// stand has this node call an election at once, as if the leader had handed over to it.
func (t *transport) stand(ctx context.Context) {
	select {
	case t.calls <- raft.RPC{
		Command:  &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}},
		RespChan: make(chan raft.RPCResponse, 1),
	}:
	case <-ctx.Done():
	}
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return retryPastDeadConns(func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return retryPastDeadConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
}

// retryPastDeadConns repeats a call that failed at once. Each idle connection to a
// peer that has since restarted would otherwise cost an election.
func retryPastDeadConns(call func() error) (err error) {
	for range idleConns + 1 {
		began := time.Now()
		if err = call(); err == nil || time.Since(began) > resendInterval {
			break
		}
	}
	return err
}

// SetHeartbeatHandler declines raft's fast path, so heartbeats go through its
// main loop. The fast path changes term and role with no lock, which lets a
// deposed leader write under its successor's term (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if req.PrevLogEntry == 0 && req.LeaderCommitIndex == 0 && len(req.Entries) == 0 {
		err := t.send(id, to, req, resp)
		t.noteHeartbeat(id, to, err)
		return err
	}
	committed := req.LeaderCommitIndex
	req.LeaderCommitIndex = t.commits.pace(req.LeaderCommitIndex, time.Now())
	trimAppend(req)
	// Raft backs off for up to 10 s after failed appends, and a follower's return
	// does not cut that short. Resending here keeps raft from counting failures.
	for {
		err := t.send(id, to, req, resp)
		if err == nil && resp.Success {
			t.replica.witness.advance(serverAt(to).ID, resp.Term, min(committed, req.PrevLogEntry+uint64(len(req.Entries))))
		}
		if err == nil || !t.stillReplicating(to, req.Term) || !sleep(t.replica.network.ctx, resendInterval) {
			return err
		}
	}
}

// trimAppend bounds an append in bytes, where raft bounds it only by count, and raft
// then goes on from the last entry that was sent. The commit index is held to that
// entry too: a follower would extend it over a stale tail of its own log.
func trimAppend(req *raft.AppendEntriesRequest) {
	size := 0
	for i, entry := range req.Entries {
		if size += len(entry.Data); size > appendBytes && i > 0 {
			req.Entries = req.Entries[:i]
			break
		}
	}
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
}

// send falls silent while the disk is stalled. Heartbeats never touch the disk,
// so a leader that cannot write would otherwise lead for ever (hashicorp/raft#503).
func (t *transport) send(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if t.replica.disk.stalled() {
		return errDiskStalled
	}
	return t.NetworkTransport.AppendEntries(id, to, req, resp)
}

func (t *transport) stillReplicating(to raft.ServerAddress, term uint64) bool {
	r := t.replica
	<-r.started
	target := serverAt(to)
	member, ok := r.servers().withID(target.ID)
	return ok && member.Address == target.Address && r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}

// InstallSnapshot moves the store on by one empty entry after each install. A
// follower that remembers a conflicting entry at or past the snapshot's index
// refuses the next append, and would be sent the same snapshot for ever
// (hashicorp/raft#697); a later snapshot overtakes that entry.
func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	r := t.replica
	r.log.Info("sending the store to a follower that the log cannot bring up to date", "peer", serverAt(to).Name, "bytes", req.Size)
	t.pin(id, req.LastLogIndex, pinWhileSending)
	err := t.checkOutgoing(serverAt(to), data)
	if err == nil {
		err = t.NetworkTransport.InstallSnapshot(id, to, req, resp, data)
	}
	t.pin(id, req.LastLogIndex, pinAfterSending)
	if err == nil {
		<-r.started
		r.raft.Apply(store.EncodeEntry(time.Now(), nil), peerTimeout)
	}
	return err
}

// checkOutgoing reads the whole of a store that is to be sent, if the follower is there to take it.
func (t *transport) checkOutgoing(to server, data io.Reader) error {
	out, ok := data.(*outgoing)
	if !ok {
		return nil
	}
	if err := t.replica.calls.greet(t.replica.ctx, servers{to})[0].Err; err != nil {
		return err
	}
	return out.snapshot.Check(kv.NoPause)
}

func (t *transport) pin(id raft.ServerID, index uint64, d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pins[id] = pin{index: index, until: time.Now().Add(d)}
}

// cutLimit is the last entry that may be cut from the log: neither the store nor a follower needs it.
func (t *transport) cutLimit() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	index := t.replica.saver.index()
	for _, p := range t.pins {
		if time.Now().Before(p.until) {
			index = min(index, p.index-1) // The next append names the snapshot's own entry.
		}
	}
	return index
}

// noteHeartbeat logs once when a follower goes and once when it returns.
func (t *transport) noteHeartbeat(id raft.ServerID, to raft.ServerAddress, err error) {
	if errors.Is(err, errDiskStalled) || t.replica.network.ctx.Err() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch peer := serverAt(to); {
	case err != nil && !t.unreachable[id]:
		t.unreachable[id] = true
		t.replica.log.Warn("lost touch with a member", "peer", peer.Name, "address", peer.Address, "error", err)
	case err == nil && t.unreachable[id]:
		delete(t.unreachable, id)
		t.replica.log.Info("in touch with a member again", "peer", peer.Name)
	}
}

// isUnreachable is meaningful only on the leader.
func (t *transport) isUnreachable(s server) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unreachable[s.raftID()]
}
