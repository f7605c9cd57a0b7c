package cluster

import (
	"errors"
	"testing"
	"time"

	"dibs/internal/card"
)

// grown is a cluster of three whose first node still lists only itself.
func grown(t *testing.T) *site {
	if testing.Short() {
		t.Skip("it mostly waits for nodes to be missed")
	}
	s := running(t, "n1")
	s.nodes[0].fill("T-", 2)
	s.add("n2")
	s.add("n3")
	for _, n := range s.nodes[1:] {
		n.list(s.nodes...)
		n.start()
	}
	healthy(t, s.nodes...)
	return s
}

func TestFounding_LeaderStartedEmptyFromItsFirstSettingsJoins(t *testing.T) {
	t.Parallel()
	s := grown(t)
	n1 := s.nodes[0]
	check(t, n1.Membership.TransferLeadership(t.Context(), "n1"))
	n1.wipe()
	healthy(t, n1.start(), s.nodes[1], s.nodes[2])
	n1.wantCards(2)

	// With no majority left to admit it, it waits.
	s.nodes[2].kill()
	n1.wipe()
	n1.start().awaitProblem("cannot join through n2")
	if !n1.empty() {
		t.Error("it has founded a cluster")
	}
}

func TestFounding_NodeWhoseListedPeersAreGoneJoinsItsCaller(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	members, n1 := s.nodes, s.nodes[0]
	n1.wipe()
	n1.list(n1, s.add("retired"))
	healthy(t, n1.start(), members[1], members[2])
}

func TestFounding_UnheardByItsClusterStopsIfItIsStillEmpty(t *testing.T) {
	t.Parallel()
	s := grown(t)
	n1 := s.nodes[0]
	s.killAll()
	n1.wipe()
	healthy(t, n1.start())
	s.nodes[1].start()
	wantDismissed(t, n1.awaitFailure(), "it belongs to that of n2")
	n1.kill()
	wantDismissed(t, n1.open(), "it belongs to that of n2")
}

func TestRivals_BothSaySoAndKeepTheirCards(t *testing.T) {
	t.Parallel()
	s := grown(t)
	n1, n2, n3 := s.nodes[0], s.nodes[1], s.nodes[2]
	s.killAll()
	n1.wipe()
	n1.start().fill("astray-", 1)
	n2.start()
	leader, _ := roles(t, n2, n3.start())

	leader.awaitFault(OtherCluster, "in which n1 answers")
	n1.awaitFault(OtherCluster, "one of n1, n2, n3")
	n1.awaitProblem("send presses there")
	n1.wantCards(1)
	n2.wantCards(2)
	check(t, leader.Ready())
	s.add("n4", n1, n2).start().awaitProblem("two different clusters")
}

func TestRecover_ByMistakeNeverStopsTheMajority(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	stale, other := followers[0], followers[1]
	stale.kill()
	leader.mustClaim("T-1", "lisi", card.VerdictWon)

	refusal := errors.New("no")
	_, err := Recover(RecoverOptions{DataFolder: stale.settings.DataFolder, Confirm: func(held Survivor) error {
		if len(held.Others) != 2 || time.Since(held.LastEntry) > time.Hour && !held.LastEntry.IsZero() {
			t.Errorf("the survivor is described as %+v", held)
		}
		return refusal
	}})
	wantIs(t, err, refusal)
	healthy(t, leader, other, stale.start())
	stale.kill()
	leader.mustClaim("T-2", "lisi", card.VerdictWon)

	_, err = stale.recover()
	check(t, err)
	stale.start().awaitFault(OtherCluster, "two clusters are running")
	stale.awaitProblem("send presses there")
	leader.awaitFault(OtherCluster, "in which "+stale.name()+" answers")

	// Not even while it has no leader.
	for _, restarted := range [][]*node{{other}, {leader, other}} {
		for _, n := range restarted {
			n.kill()
		}
		for _, n := range restarted {
			n.start()
		}
		other.mustClaim("T-2", "wangwu", card.VerdictTooLate)
	}
	stale.wipe()
	healthy(t, leader, other, stale.start())
}

func TestRecover_LeavesAStoppedMajorityThatHoldsMoreToGoOn(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	stale, other := followers[0], followers[1]
	stale.kill()
	leader.mustClaim("T-1", "lisi", card.VerdictWon)
	s.killAll()
	_, err := stale.recover()
	check(t, err)
	// Once the survivor is in use, it keeps its presses too.
	healthy(t, stale.start())
	stale.openCard()

	leader.start()
	other.start().mustClaim("T-1", "wangwu", card.VerdictTooLate)
	stale.awaitFault(OtherCluster, "two clusters are running")
	check(t, stale.Ready())
	stale.wantCards(1)
}

func TestRecover_StopsANodeThatWasCutOffOnceItHearsOfIt(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	survivor, cutOff := s.nodes[0], s.nodes[1]
	survivor.kill()
	s.nodes[2].kill()
	cutOff.awaitProblem("not in touch with a leader")
	_, err := survivor.recover()
	check(t, err)
	survivor.start()
	wantDismissed(t, cutOff.awaitFailure(), "recovered without this node")
	healthy(t, survivor)
}
