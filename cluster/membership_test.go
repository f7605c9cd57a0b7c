package cluster

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
)

func (n *node) awaitProblem(text string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if err := n.Ready(); err == nil || !strings.Contains(err.Error(), text) {
			return errors.Join(fmt.Errorf("%s does not say %q", n.name(), text), err)
		}
		return nil
	})
}

func TestFounding_NeedsEveryListedNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	n1, n2, n3 := s.nodes[0].start(), s.nodes[1].start(), s.nodes[2]
	n1.awaitProblem("waiting for n3")

	n3.list(n1)
	n3.start()
	n1.awaitProblem("make the lists the same")
	if !n1.empty() || !n2.empty() || !n3.empty() {
		t.Fatal("a cluster was founded")
	}
	n3.list(n1, n2)
	check(t, n3.Reload(n3.settings.Peers, n3.settings.TLS))
	healthy(t, s.nodes...)
}

func TestFounding_SurvivesACrashBetweenItsTwoWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	f, err := openFiles(s.nodes[0].settings.DataFolder)
	check(t, err)
	check(t, errors.Join(f.log.SetUint64([]byte(termKey), 1), f.close()))
	s.start()
}

func TestJoin_WipedNodeReplacesItsOldSelf(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	n1 := s.nodes[0] // The one that would found a cluster.
	n1.fill("T-", 5)
	old := n1.self.ID
	n1.wipe()
	n1.start()
	healthy(t, s.nodes...)
	if _, kept := s.nodes[1].servers().withID(old); kept || n1.self.ID == old {
		t.Error("the old id lives on")
	}
	n1.wantCards(5)
	agree(t, s.nodes...)
}

// Were the wiped node to answer for its old self, it and the node that missed the
// write would elect a leader, and the write would be gone.
func TestJoin_WipedNodeCannotMakeAMajority(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	missed, wiped := followers[0], followers[1]
	missed.kill()
	leader.mustClaim("T-1", "lisi", card.VerdictWon)
	wiped.wipe()
	leader.kill()
	wiped.start()
	if err := missed.start().Sync(within(t, 6*DefaultElectionTimeout)); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("Sync with no true majority: %v", err)
	}
	leader.start()
	healthy(t, s.nodes...)
	wiped.mustClaim("T-1", "wangwu", card.VerdictTooLate)
}

func TestJoin_GrowsFromOneToThreeToFive(t *testing.T) {
	t.Parallel()
	s := running(t, "n1")
	n1 := s.nodes[0]
	n1.fill("T-", 5)
	// These sort before n1, yet must not found a cluster of their own.
	a, b := s.add("a"), s.add("b")
	a.list(s.nodes...)
	b.list(s.nodes...)
	healthy(t, n1, a.start(), b.start())
	s.add("n4", a).start()
	s.add("n5", b).start()
	healthy(t, s.nodes...)

	// The settings of n1 still name no peer.
	check(t, n1.Membership.TransferLeadership(t.Context(), "a"))
	n1.wipe()
	n1.start()
	healthy(t, s.nodes...)
	n1.wantCards(5)
	agree(t, s.nodes...)
}

func TestJoin_RefusesASecondNodeOfOneName(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	s.add("n3", s.nodes[0]).start().awaitProblem("already running")
	healthy(t, s.nodes[:3]...)
}

func TestJoin_NodeMovesToANewAddress(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	n3 := s.nodes[2]
	n3.kill()
	n3.listen()
	n3.start()
	healthy(t, s.nodes...)

	for _, n := range s.nodes {
		n.kill()
		n.listen()
	}
	for _, n := range s.nodes {
		n.list(s.nodes...)
	}
	s.start()
	eventually(t, func() error {
		for i, m := range n3.Status(t.Context()).Members {
			if m.Address != s.nodes[i].settings.Address {
				return fmt.Errorf("%s is still recorded at %s", m.Name, m.Address)
			}
		}
		return nil
	})
}

func TestRemoveMember_StaysOutUntilAdded(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, rest := roles(t, s.nodes...)
	wantRefusal(t, rest[0].Membership.Remove(t.Context(), "n9"), "the members are n1, n2, n3")
	check(t, rest[0].Membership.Remove(t.Context(), leader.name()))
	leader.awaitProblem("no longer a member")
	rest[0].fill("T-", 3)
	leader.kill()
	leader.logged = lockedBuffer{}
	leader.start()
	eventually(t, func() error {
		if !strings.Contains(leader.logged.String(), "no longer a member") {
			return errors.New("the removed node has not asked its peers")
		}
		return nil
	})
	healthy(t, rest...)

	check(t, rest[1].Membership.Add(t.Context(), leader.settings.Address))
	healthy(t, s.nodes...)
	leader.wantCards(3)
}

func TestRemoveMember_KeepsAMajority(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	down, up := followers[0], followers[1]
	down.kill()
	wantRefusal(t, up.Membership.TransferLeadership(t.Context(), down.name()), "cannot lead")
	wantRefusal(t, leader.Membership.Remove(t.Context(), up.name()), "no majority")
	check(t, up.Membership.Remove(t.Context(), down.name()))
	check(t, leader.Membership.Remove(t.Context(), up.name()))
	wantRefusal(t, leader.Membership.Remove(t.Context(), leader.name()), "only voting member")
	leader.fill("T-", 1)
	down.start().awaitProblem("no longer a member")
}

func TestAddMember_RefusesStrangers(t *testing.T) {
	t.Parallel()
	s := running(t, "n1")
	n1, founded := s.nodes[0], s.add("n2").start()
	healthy(t, founded)
	wantRefusal(t, n1.Membership.Add(t.Context(), founded.settings.Address), "data of another cluster")
	wantRefusal(t, n1.Membership.Add(t.Context(), "n2"), "HOST:PORT")

	foreign := newSite(t).add("n3", n1).start()
	wantRefusal(t, n1.Membership.Add(t.Context(), foreign.settings.Address), "valid certificate of this cluster")
	foreign.awaitProblem("valid certificate of this cluster")

	// This one trusts the cluster, but the cluster's authority did not sign for it.
	unsigned := newSite(t).add("n4", n1)
	own, err := os.ReadFile(unsigned.settings.TLS.CA)
	check(t, err)
	check(t, os.WriteFile(unsigned.settings.TLS.CA, append(own, s.authority.CertPEM...), 0o600))
	unsigned.start().awaitProblem("waiting for n1")
	healthy(t, n1)
}

func TestReload_RenewsTheCertificate(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	n2 := s.nodes[1]
	expires := func() time.Time { return s.nodes[0].Status(t.Context()).Members[1].CertificateExpires }
	before := expires()

	authority, err := ParseAuthority(s.authority.CertPEM, s.authority.KeyPEM)
	check(t, err)
	wantError(t, n2.Reload(nil, writeTLS(t, authority, "n2", time.Now().AddDate(-11, 0, 0))), "expired")
	if !expires().Equal(before) {
		t.Error("a failed reload changed the certificate")
	}
	check(t, n2.Reload(n2.settings.Peers, writeTLS(t, authority, "n2", time.Now().Add(time.Hour))))
	if !expires().After(before) {
		t.Error("the old certificate is still in use")
	}

	cert, key, err := authority.Issue("n1", time.Now())
	check(t, err)
	_, err = ParseAuthority(cert, key)
	wantError(t, err, "a node's certificate")
}
