package cluster

import (
	"bytes"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"dibs/internal/card"
	"dibs/store"
)

// A partition can hold a snapshot up until after the follower has moved on.
func TestSnapshot_ThatComesLateIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	for _, n := range s.nodes {
		n.settings.KeepEntries = 8
	}
	leader, followers := roles(t, s.start().nodes...)
	leader.fill("early-", 1)
	meta, source, err := (&snapshots{store: leader.Store()}).Open(liveSnapshot)
	check(t, err)
	old, err := io.ReadAll(source)
	check(t, errors.Join(err, source.Close()))

	follower := followers[0]
	leader.fill("T-", 40)
	follower.awaitLogCutPast(meta.Index + 4)
	late := raft.InstallSnapshotRequest{
		RPCHeader:       raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.self.raftID()), Addr: []byte(leader.self.raftAddress())},
		SnapshotVersion: meta.Version, Term: leader.raft.CurrentTerm(), LastLogIndex: meta.Index, LastLogTerm: meta.Term, Size: meta.Size,
		Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex,
	}
	err = leader.transport.InstallSnapshot(follower.self.raftID(), follower.self.raftAddress(), &late, new(raft.InstallSnapshotResponse), bytes.NewReader(old))
	follower.mustClaim("after", "lisi", card.VerdictWon)
	agree(t, s.nodes...)
	wantError(t, err, "older than")
	follower.wantOnlyDataFiles()
}

func TestSnapshot_ThatStopsHalfwayFreesTheFollower(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	follower := followers[0]
	request := raft.InstallSnapshotRequest{
		RPCHeader:       raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.self.raftID()), Addr: []byte(leader.self.raftAddress())},
		SnapshotVersion: raft.SnapshotVersionMax, Term: leader.raft.CurrentTerm(), Size: 1 << 30,
		Configuration: leader.Store().Position().Members,
	}
	rest, frozen := io.Pipe()
	defer frozen.Close()
	go leader.transport.NetworkTransport.InstallSnapshot(follower.self.raftID(), follower.self.raftAddress(), &request, new(raft.InstallSnapshotResponse), rest) //nolint:errcheck // It is meant to fail.
	_, err := frozen.Write(make([]byte, 1<<20))
	check(t, err)
	eventually(t, func() error {
		if arriving, _ := filepath.Glob(filepath.Join(follower.disk.dir, scratchPattern)); len(arriving) == 0 {
			return errors.New("the snapshot has not begun to arrive")
		}
		return nil
	})

	leader.fill("T-", 1)
	agree(t, s.nodes...)
	follower.wantOnlyDataFiles()
}

func TestSnapshot_OvertakesALongUncommittedTail(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	for _, n := range s.nodes {
		n.settings.KeepEntries, n.settings.ElectionTimeout = 4, time.Second
	}
	deposed, followers := roles(t, s.start().nodes...)
	followers[0].Abort()
	followers[1].Abort()
	shared := deposed.raft.LastIndex()
	var last raft.Future
	for range 30 {
		last = deposed.raft.Apply(store.EncodeEntry(time.Now(), [][]byte{store.Encode(claim("lost", "lisi"))}), 0)
	}
	wantError(t, await(within(t, patience), last), "leadership lost")
	tail := deposed.raft.LastIndex()
	for _, n := range s.nodes {
		n.kill()
	}

	followers[0].start()
	followers[1].start().fill("T-", 12)
	for _, n := range followers {
		n.awaitLogCutPast(shared + 1)
	}
	// Or the first append, which is still being offered, would clear the tail.
	for _, n := range followers {
		n.kill()
	}
	for _, n := range followers {
		n.start()
	}
	followers[0].fill("later-", 1)
	if at := agree(t, followers...).Index; at >= tail {
		t.Fatalf("the store, at %d, is already past the tail, at %d", at, tail)
	}
	deposed.start().wantCards(13)
	eventually(t, func() error {
		if deposed.raft.LastIndex() <= tail {
			return errors.New("it is sent one snapshot after another, and never an entry")
		}
		return nil
	})
	if strings.Count(deposed.logged.String(), "received the whole store") < 2 {
		t.Error("the tail did not stand in the way")
	}
	deposed.mustClaim("lost", "wangwu", card.VerdictWon)
	agree(t, s.nodes...)
}

func TestTransport_WorksAroundRaftsOwn(t *testing.T) {
	t.Parallel()
	leader, followers := roles(t, running(t, "n1", "n2").nodes...)
	follower := followers[0]
	if _, err := leader.transport.AppendEntriesPipeline(follower.self.raftID(), follower.self.raftAddress()); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("pipelining is on: %v", err)
	}
	if _, ok := any(leader.transport).(raft.WithPreVote); !ok {
		t.Error("pre-vote is lost")
	}
	follower.transport.SetHeartbeatHandler(func(raft.RPC) { t.Error("a heartbeat went round the main loop") })
	check(t, await(within(t, patience), leader.raft.VerifyLeader()))
}

func TestTransferWatch_TellsAStuckTransferFromTwoShortOnes(t *testing.T) {
	t.Parallel()
	var w transferWatch
	now := time.Now()
	refusedFor := func(seconds int) (stuck bool) {
		for range seconds {
			now = now.Add(time.Second)
			stuck = w.stuck(raft.ErrLeadershipTransferInProgress, now, time.Second)
		}
		return stuck
	}
	refusedFor(stuckElections)
	if w.stuck(nil, now, time.Second) || refusedFor(stuckElections) {
		t.Error("stuck, though a write succeeded in between")
	}
	if now = now.Add(time.Hour); refusedFor(2) {
		t.Error("stuck, on the word of a transfer an hour ago")
	}
	if !refusedFor(stuckElections) {
		t.Error("not stuck")
	}
}

// A load balancer must not send presses to a node that cannot pass them on.
func TestReady_NotBehindAOneWayFirewall(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	port := leader.port.Swap(nil)
	leader.inbound.Range(func(conn, _ any) bool {
		conn.(net.Conn).Close()
		return true
	})
	followers[0].awaitProblem("cannot connect to the leader, " + leader.name())
	leader.port.Store(port)
	healthy(t, s.nodes...)
}
