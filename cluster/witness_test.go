package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// copyData copies the data folder of a node that is stopped or idle.
func (n *node) copyData() string {
	dir := filepath.Join(n.t.TempDir(), "copy")
	check(n.t, os.CopyFS(dir, os.DirFS(n.settings.Dir)))
	return dir
}

// copyRunning copies a running node's folder at one moment, as a snapshot of its machine would.
func (s *site) copyRunning(n *node) string {
	healthy(s.t, s.nodes...)
	eventually(s.t, func() error {
		if slices.ContainsFunc(s.nodes, func(other *node) bool { return other.raft.LastIndex() != n.raft.LastIndex() }) {
			return errors.New("the logs are not level")
		}
		return nil
	})
	n.witness.saving.Lock()
	defer n.witness.saving.Unlock()
	return n.copyData()
}

func (n *node) putBack(copied string) *node {
	n.wipe()
	check(n.t, os.CopyFS(n.settings.Dir, os.DirFS(copied)))
	return n
}

func wantDismissed(t testing.TB, err error, text string) {
	t.Helper()
	if wantError(t, err, text); !errors.As(err, new(*DismissedError)) {
		t.Fatalf("%v is no dismissal", err)
	}
}

func (n *node) awaitFault(kind FaultKind, text string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if !slices.ContainsFunc(n.Faults(), func(f Fault) bool { return f.Kind == kind && strings.Contains(f.Text, text) }) {
			return fmt.Errorf("%s reports %+v, and no %s that says %q", n.name(), n.Faults(), kind, text)
		}
		return nil
	})
}

// awaitMemoryOf waits until this node has heard how far another has got.
func (n *node) awaitMemoryOf(other *node) {
	n.t.Helper()
	want := other.witness.mark()
	eventually(n.t, func() error {
		if got := n.witness.marks()[withoutSuffix(other.self.ID)]; got.Nonce != want.Nonce || got.Index < want.Index {
			return fmt.Errorf("%s remembers %+v of %s, which is at %+v", n.name(), got, other.name(), want)
		}
		return nil
	})
}

// With the copy, n3 would make a majority that has never heard of the win.
func TestCopy_PutBackIsRefusedHoweverOftenItStarts(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	n1, n2, n3 := s.nodes[0], s.nodes[1], s.nodes[2]
	n2.kill()
	copied := n2.copyData()
	n2.start()
	eventually(t, n2.Ready) // A status would have n3 meet it, whether or not it announced itself.
	n3.kill()
	n1.mustClaim("T-1", "lisi", card.VerdictWon)
	s.killAll()

	// Two starts more leave it ahead of its later self, by any count.
	n2.putBack(copied).start().kill()
	n2.start().kill()
	n3.start()
	wantDismissed(t, n2.start().awaitFailure(), "n3 has met a later n2")
	n3.awaitFault(Copy, "n2")
	if _, err := store.Do(within(t, 4*DefaultElectionTimeout), n3, claim("T-1", "wangwu")); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("a press on n3: %v", err)
	}
	s.killAll()
	wantDismissed(t, n2.open(), "n3 has met a later n2")

	n2.wipe()
	s.start()
	n2.mustClaim("T-1", "wangwu", card.VerdictTooLate)
	if faults := n3.Faults(); len(faults) > 0 {
		t.Errorf("n3 still reports %+v", faults)
	}
}

func TestCopy_OfARunningNodeIsRefusedByLeaderAndFollowerAlike(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	copied, other := followers[0], followers[1]
	agree(t, s.nodes...)
	copied.awaitMemoryOf(other)
	snapshot := s.copyRunning(copied)
	leader.fill("T-", 3)
	agree(t, s.nodes...)
	other.awaitMemoryOf(copied)

	check(t, other.Close())
	wantDismissed(t, copied.putBack(snapshot).start().awaitFailure(), leader.name()+" has met a later")
	leader.kill()
	other.start()
	wantDismissed(t, copied.putBack(snapshot).start().awaitFailure(), other.name()+" has met a later")

	// If it is all that is left, it can still be recovered from.
	s.killAll()
	_, err := copied.recover()
	check(t, err)
	healthy(t, copied.start())
}

func TestTwin_StopsAndLeavesTheRunningNodeAlone(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"n1"}, {"n1", "n2", "n3"}} {
		s := running(t, names...)
		members, original := slices.Clone(s.nodes), s.nodes[len(names)-1]
		agree(t, members...)
		copied := s.copyRunning(original)
		twin := s.add(original.name(), members[:len(names)-1]...).withDir(copied)
		wantDismissed(t, twin.start().awaitFailure(), "twin")
		original.fill("T-", 2)
		healthy(t, members...)
	}
}

// Nothing says which is the true one, if the twin has missed nothing and cannot reach the other.
func TestTwin_ThatIsAcceptedPutsTheOtherOut(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	original := followers[0]
	agree(t, s.nodes...)
	copied := s.copyRunning(original)
	twin := s.add(original.name(), leader, followers[1]).withDir(copied)
	original.port.Store(nil) // It takes no new connection, and keeps those that it has.
	twin.start()
	wantDismissed(t, original.awaitFailure(), "has a twin")
	healthy(t, leader, followers[1], twin)
}

// Or the earlier start could go on voting and acknowledging over them.
func TestTwin_OnceMetEndsTheConnectionsOfTheEarlierStart(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2")
	n1, n2 := s.nodes[0], s.nodes[1]
	conn, err := n1.network.dial(t.Context(), n2.self, protoRaft)
	check(t, err)
	defer conn.Close()
	check(t, conn.SetReadDeadline(time.Now().Add(patience)))
	twin, earlier := introduction{identity: *n2.identity.Load(), Mark: mark{Start: 2, Nonce: "twin"}}, n2.witness.mark()
	n2.network.credentials.Store(&credentials{}) // It can make no new connection, and so never hears of the twin.
	_, err = n1.witness.meet(twin, earlier, mark{})
	check(t, err)
	_, err = conn.Read(make([]byte, 1))
	wantIs(t, err, net.ErrClosed)

	// Two that were judged against the same memory cannot both be taken.
	twin.Mark.Nonce = "triplet"
	_, err = n1.witness.meet(twin, earlier, mark{})
	wantIs(t, err, errMetTwice)
}

func TestCopy_OfAWholeClusterStopsNeither(t *testing.T) {
	t.Parallel()
	s, clones := running(t, "n1", "n2"), newSite(t)
	clones.authority = s.authority
	s.killAll()
	for _, n := range s.nodes {
		clones.add(n.name()).withDir(n.copyData())
	}
	for _, n := range clones.nodes {
		n.list(clones.nodes...)
	}
	clones.start().nodes[0].fill("clone-", 1)
	eventually(t, func() error {
		if members := clones.nodes[0].servers(); members[0].Address != clones.nodes[0].self.Address || members[1].Address != clones.nodes[1].self.Address {
			return errors.New("the clones have not recorded their addresses")
		}
		return nil
	})
	s.start()

	wantRefusal(t, s.nodes[0].Membership.Add(t.Context(), clones.nodes[1].settings.Address), "a copy of this cluster")
	s.nodes[0].awaitFault(OtherCluster, "copy of this whole cluster")
	clones.nodes[1].awaitFault(OtherCluster, "copy of this whole cluster")
	healthy(t, s.nodes...)
	healthy(t, clones.nodes...)
}

func TestCrashes_AreNeverTakenForACopy(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	for round := range 9 {
		leader, _ := roles(t, s.nodes...)
		// Some of these are in one log or two, and will be cut from it.
		for i := range 20 {
			leader.raft.Apply(store.EncodeEntry(time.Now(), [][]byte{store.Encode(claim(fmt.Sprint(round, "-", i), "lisi"))}), 0)
		}
		n := s.nodes[round%3]
		for range 1 + round%2 {
			n.kill()
			n.start()
		}
	}
	healthy(t, s.nodes...)
	agree(t, s.nodes...)
}

func TestStarts_KnowEveryMarkThatWasReachedAndNoOther(t *testing.T) {
	t.Parallel()
	own := starts{{Start: 7, Nonce: "a", Term: 3, Index: 50}, {Start: 8, Nonce: "b"}}
	for m, want := range map[mark]bool{
		{7, "a", 3, 50}: true, {7, "a", 3, 51}: false, {7, "a", 4, 50}: false,
		{8, "b", 5, 90}: true, {8, "b", 5, 91}: false,
		{7, "x", 1, 1}: false, {8, "x", 1, 1}: false, {9, "x", 1, 1}: false,
		{6, "forgotten", 1, 1}: true,
	} {
		if got := own.reached(m, 5, 90); got != want {
			t.Errorf("%+v: got %t", m, got)
		}
	}
}
