package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	callAdmit    = "cluster.admit"
	callRemove   = "cluster.remove"
	callTransfer = "cluster.transfer"

	// changeTimeout bounds one change of the members on the leader.
	changeTimeout   = 10 * time.Second
	handOverTimeout = 3 * time.Second
	// maxLag is how many entries behind a member may be and count as caught up.
	maxLag = 256
)

// Membership changes who is in the cluster, who leads it, and the format that all
// must support. Any node may be asked; the leader makes the changes, one at a time.
type Membership struct {
	common
	replica  *replica
	raft     *raft.Raft    // only for its configuration and its lead
	changing chan struct{} // held by the leader during a change
}

func newMembership(r *replica) *Membership {
	m := &Membership{common: r.common, replica: r, raft: r.raft, changing: make(chan struct{}, 1)}
	handle(r.calls, callAdmit, m.answerAdmit)
	handle(r.calls, callRemove, m.answerRemove)
	handle(r.calls, callTransfer, m.answerTransfer)
	handle(r.calls, callRaiseFormat, m.answerRaiseFormat)
	return m
}

// admission asks the leader to add a node, or to record a member's new address.
type admission struct {
	Node    server `json:"node"`
	Invited bool   `json:"invited"` // by an operator, so it may be a node that was removed
}

// Add adds the node that is running at a peer address. It gets its vote once
// it has caught up. A new node whose settings list a member needs no such help.
func (m *Membership) Add(ctx context.Context, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return refuse("give the node's peer address as HOST:PORT, not %q", address)
	}
	a := m.calls.greet(ctx, servers{{ID: anyNode, Address: address}})[0]
	if a.Err != nil {
		return refuse("no node of this cluster answers at %s; start it first: %v", address, a.Err)
	}
	_, err := askLeader[none](ctx, m.replica, callAdmit, admission{Node: a.Value.server(), Invited: true})
	return err
}

// Remove takes a node out of the cluster. It stays out, running or restarted,
// until it is added again or its data folder is emptied.
func (m *Membership) Remove(ctx context.Context, name string) error {
	_, err := askLeader[none](ctx, m.replica, callRemove, name)
	return err
}

// TransferLeadership makes the named member the leader, or with no name, the
// follower that is furthest ahead.
func (m *Membership) TransferLeadership(ctx context.Context, name string) error {
	leader, err := askLeader[string](ctx, m.replica, callTransfer, name)
	if err != nil {
		return err
	}
	return m.awaitLeader(ctx, leader)
}

// HandOver passes the lead to a follower that has caught up, if this node leads
// and is not alone. Raft does not do so by itself when it stops.
func (m *Membership) HandOver(ctx context.Context) error {
	if !m.replica.IsLeader() || len(m.replica.servers()) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	_, err := m.answerTransfer(ctx, "")
	return err
}

// change runs one change at a time, each from the membership that the last left.
func (m *Membership) change(ctx context.Context, do func(context.Context, servers) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	select {
	case m.changing <- struct{}{}:
		defer func() { <-m.changing }()
	case <-ctx.Done():
		return refuse("another change of the members is under way; try again")
	}
	if !m.replica.IsLeader() || !m.replica.caughtUp() {
		return errNotLeader
	}
	return do(ctx, m.replica.servers())
}

func (m *Membership) answerAdmit(ctx context.Context, request admission) (none, error) {
	node := request.Node
	return none{}, m.change(ctx, func(ctx context.Context, members servers) error {
		current, member := members.withID(node.ID)
		if member && current.Address == node.Address {
			return nil
		}
		a := m.calls.greet(ctx, servers{node})[0]
		if a.Err != nil {
			return refuse("the leader, %s, cannot reach %s at %s: %v", m.self.Name, node.Name, node.Address, a.Err)
		}
		if !member {
			if err := m.checkNewcomer(a.Value, request.Invited); err != nil {
				return err
			}
			if err := m.removeNamesake(ctx, members, node.Name); err != nil {
				return err
			}
		}
		// For a member, this changes only the address. A newcomer starts with no vote,
		// because raft would count one at once, however far behind the voter is.
		m.log.Info("recording a member", "peer", node.Name, "address", node.Address)
		return await(ctx, m.raft.AddNonvoter(node.raftID(), node.raftAddress(), 0, changeTimeout))
	})
}

func (m *Membership) checkNewcomer(node hello, invited bool) error {
	if !node.Empty && !invited {
		return refuse("%s is no longer a member", node.Name)
	}
	if !node.Empty && (len(node.Lineage) == 0 || !slices.Equal(node.Lineage, m.replica.lineage())) {
		return refuse("%s holds the data of another cluster; it can join only with an empty data folder, so first back up whatever it alone holds", node.Name)
	}
	if format := m.replica.Store().Format(); node.Format < format {
		return refuse("%s supports format %d but the cluster uses %d; upgrade it first", node.Name, node.Format, format)
	}
	return nil
}

// removeNamesake removes the member that a newcomer was before it lost its data.
func (m *Membership) removeNamesake(ctx context.Context, members servers, name string) error {
	old, ok := members.find(func(s server) bool { return s.Name == name })
	if !ok {
		return nil
	}
	if m.calls.greet(ctx, servers{old})[0].Err == nil {
		return refuse("a member named %s is already running at %s; give the new node another name", name, old.Address)
	}
	m.log.Info("replacing a member that has lost its data", "peer", name)
	return await(ctx, m.raft.RemoveServer(old.raftID(), 0, changeTimeout))
}

// promoteNewcomers gives a vote to each new member once it has caught up, whenever this node leads.
func (m *Membership) promoteNewcomers() {
	for sleep(m.ctx, pollInterval) {
		if m.replica.IsLeader() {
			m.promote()
		}
	}
}

func (m *Membership) promote() {
	unreachable := m.replica.unreachableMembers()
	for _, s := range m.replica.servers() {
		if s.Voter || slices.Contains(unreachable, s) {
			continue
		}
		applied := m.replica.applied()
		if a := m.calls.greet(m.ctx, servers{s})[0]; !a.Value.CaughtUp || a.Value.Applied+maxLag < applied {
			continue
		}
		err := m.change(m.ctx, func(ctx context.Context, members servers) error {
			if !slices.Contains(members, s) {
				return nil // It was removed meanwhile, and AddVoter would bring it back.
			}
			m.log.Info("a new member has caught up and gets its vote", "peer", s.Name)
			return await(ctx, m.raft.AddVoter(s.raftID(), s.raftAddress(), 0, changeTimeout))
		})
		if err != nil {
			m.quiet.Warn("cannot give a new member its vote yet", "peer", s.Name, "error", err)
		}
	}
}

func (m *Membership) answerRemove(ctx context.Context, name string) (none, error) {
	return none{}, m.change(ctx, func(ctx context.Context, members servers) error {
		leaving, err := members.named(name)
		if err != nil {
			return err
		}
		rest := slices.DeleteFunc(members, func(s server) bool { return s == leaving || !s.Voter })
		if len(rest) == 0 {
			return refuse("%s is the only voting member", name)
		}
		silent := slices.DeleteFunc(m.calls.greet(ctx, rest), func(a Answer[hello]) bool { return a.Err == nil })
		if 2*len(silent) >= len(rest) {
			return refuse("without %s there would be no majority, since %s does not answer; start or remove that one first", name, silent[0].Member)
		}
		if leaving.ID == m.self.ID {
			if _, err := m.answerTransfer(ctx, ""); err != nil {
				return err
			}
			return errNotLeader // The caller asks the new leader.
		}
		m.log.Info("removing a member", "peer", name)
		return await(ctx, m.raft.RemoveServer(leaving.raftID(), 0, changeTimeout))
	})
}

// answerTransfer returns the new leader's name. It always names the target to
// raft, whose own choice ignores whether a follower is alive, and only one that
// has caught up, since an interrupted transfer can stick (hashicorp/raft#696).
func (m *Membership) answerTransfer(ctx context.Context, name string) (string, error) {
	if !m.replica.IsLeader() {
		return "", errNotLeader
	}
	if name == m.self.Name {
		return name, nil
	}
	target, err := m.successor(ctx, name)
	if err != nil {
		return "", err
	}
	m.log.Info("handing over the lead", "to", target.Name)
	if err := await(ctx, m.raft.LeadershipTransferToServer(target.raftID(), target.raftAddress())); err != nil {
		return "", fmt.Errorf("hand over to %s: %w", target.Name, err)
	}
	// So far this node has only stopped leading.
	return target.Name, m.awaitLeader(ctx, target.Name)
}

func (m *Membership) successor(ctx context.Context, name string) (server, error) {
	candidates := m.replica.servers()
	if name != "" {
		named, err := candidates.named(name)
		if err != nil {
			return server{}, err
		}
		candidates = servers{named}
	}
	unreachable := m.replica.unreachableMembers()
	candidates = slices.DeleteFunc(candidates, func(s server) bool { return s.ID == m.self.ID || !s.Voter || slices.Contains(unreachable, s) })
	applied := m.replica.applied()
	var best server
	var furthest uint64
	for i, a := range m.calls.greet(ctx, candidates) {
		// Judged by its index, since CaughtUp is still false just after an election.
		if a.Err == nil && !a.Value.Stopping && a.Value.Applied+maxLag >= applied && a.Value.Applied >= furthest {
			best, furthest = candidates[i], a.Value.Applied
		}
	}
	switch {
	case best.ID != "":
		return best, nil
	case name != "":
		return best, refuse("%s cannot lead: it does not answer, or has not caught up", name)
	}
	return best, refuse("no other voting member is running and caught up")
}

func (m *Membership) awaitLeader(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for m.replica.Leader() != name {
		if !sleep(ctx, retryInterval) {
			return fmt.Errorf("%w: %s has not become the leader", ErrUnavailable, name)
		}
	}
	return nil
}
