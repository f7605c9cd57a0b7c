package ops

import (
	"slices"
	"strconv"
	"testing"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// shortLog makes a node that joins take the whole store, as in an old cluster.
const shortLog = "raft.keep_entries = 16"

func (s *site) members() view.Members {
	s.t.Helper()
	return decode[view.Members](s.dibs(0, "member", "list", "--json"))
}

func (s *site) member(n *rig.Node) view.Member {
	s.t.Helper()
	all := s.members().Members
	i := slices.IndexFunc(all, func(m view.Member) bool { return m.Name == n.Name })
	if i < 0 {
		s.t.Fatalf("%s is not among %+v", n.Name, all)
	}
	return all[i]
}

func (s *site) wantMembers(count int) {
	s.t.Helper()
	if got := s.members().Members; len(got) != count {
		s.t.Fatalf("want %d members, got %+v", count, got)
	}
}

func TestMember_WipedLeaderRejoinsUnderANewIdentity(t *testing.T) {
	s := start(t, rig.Options{Config: shortLog})
	told := s.claim(10)
	wiped := s.leader()
	before := s.member(wiped)

	rig.Check(t, wiped.Wipe())
	s.startAll()
	s.wantMembers(3)
	if s.member(wiped).ID == before.ID {
		t.Error("the wiped node came back as the voter that it was")
	}
	s.holds(told)

	// It counts towards a majority again.
	s.Others(wiped)[0].Kill()
	s.claim(1)
}

func TestMember_GrowsFromOneToThreeToFiveAndShrinks(t *testing.T) {
	s := start(t, rig.Options{Nodes: 1, Config: shortLog})
	told := s.claim(10)
	for _, size := range []int{3, 5} {
		older := s.Nodes
		added := rig.Must(s.Add(t.Context(), 2))(t)
		for _, n := range older {
			for _, peer := range added {
				rig.Check(t, n.Set("peers."+peer.Name, strconv.Quote(peer.PeerAddress)))
			}
			s.reload(n, "reloaded")
		}
		s.startAll()
		s.wantMembers(size)
		s.holds(told)
	}

	founder, last := s.Nodes[0], s.Nodes[4]
	s.dibs(0, "member", "transfer", last.Name)
	if got := s.leader(); got != last {
		t.Errorf("%s leads, want %s", got.Name, last.Name)
	}
	s.dibs(0, "member", "remove", last.Name)
	s.wantMembers(4)
	s.awaitLog(last, "no longer a member")
	s.dibs(0, "member", "add", last.PeerAddress)
	s.startAll()
	s.wantMembers(5)

	founder.Kill()
	s.dibs(0, "member", "remove", founder.Name)
	s.dibs(0, "status", "--wait-healthy")
	s.holds(told)
	s.claim(1)
}

func TestRestart_RollingUnderLoadFailsNoPress(t *testing.T) {
	s := start(t, rig.Options{})
	load := s.load()
	for _, n := range s.Nodes {
		// The hard case each time: the node that stops is the leader.
		s.dibs(0, "member", "transfer", n.Name)
		rig.Check(t, n.Stop())
		rig.Check(t, contains(n.Log(), "handing over the lead"))
		rig.Check(t, n.Start())
		s.dibs(0, "status", "--wait-healthy")
		load.goesOn()
	}
	s.holds(load.finish())
}
