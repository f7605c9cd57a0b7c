package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	callAdmit    = "cluster.admit"
	callRemove   = "cluster.remove"
	callTransfer = "cluster.transfer"

	// changeTimeout bounds one change of the members on the leader.
	changeTimeout = 10 * time.Second
	// maxLag is how many entries behind a member may be and count as caught up.
	maxLag = 256
)

// none is the request or answer of a call that has none.
type none struct{}

type admission struct {
	Node    server `json:"node"`
	Invited bool   `json:"invited"` // by an operator, so it may be a node that was removed
}

// AddMember adds the node that is running at a peer address. It gets its vote once
// it has caught up. A new node whose settings list a member needs no such help.
func (c *Cluster) AddMember(ctx context.Context, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return refuse("give the node's peer address as HOST:PORT, not %q", address)
	}
	a := c.greet(ctx, servers{{ID: anyNode, Address: address}})[0]
	if a.Err != nil {
		return refuse("no node of this cluster answers at %s; start it first: %v", address, a.Err)
	}
	_, err := askLeader[none](ctx, c, callAdmit, admission{Node: a.Value.server(), Invited: true})
	return err
}

// RemoveMember takes a node out of the cluster. It stays out, running or restarted,
// until it is added again or its data folder is emptied.
func (c *Cluster) RemoveMember(ctx context.Context, name string) error {
	_, err := askLeader[none](ctx, c, callRemove, name)
	return err
}

// TransferLeadership makes the named member the leader, or with no name, the
// follower that is furthest ahead.
func (c *Cluster) TransferLeadership(ctx context.Context, name string) error {
	leader, err := askLeader[string](ctx, c, callTransfer, name)
	if err != nil {
		return err
	}
	return c.awaitLeader(ctx, leader)
}

// HandOver passes the lead to a follower that has caught up, if this node leads
// and is not alone. Raft does not do so by itself when it stops.
func (c *Cluster) HandOver(ctx context.Context) error {
	if !c.IsLeader() || len(c.servers()) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	_, err := c.answerTransfer(ctx, "")
	return err
}

// changeMembers runs one change at a time, each from the membership that the last left.
func (c *Cluster) changeMembers(ctx context.Context, change func(context.Context, servers) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	select {
	case c.membership <- struct{}{}:
		defer func() { <-c.membership }()
	case <-ctx.Done():
		return refuse("another change of the members is under way; try again")
	}
	if r := c.route.Load(); !r.local || !r.isCaughtUp() {
		return errNotLeader
	}
	return change(ctx, c.servers())
}

func (c *Cluster) answerAdmit(ctx context.Context, request admission) (none, error) {
	node := request.Node
	return none{}, c.changeMembers(ctx, func(ctx context.Context, members servers) error {
		current, member := members.withID(node.ID)
		if member && current.Address == node.Address {
			return nil
		}
		a := c.greet(ctx, servers{node})[0]
		if a.Err != nil {
			return refuse("the leader, %s, cannot reach %s at %s: %v", c.self.Name, node.Name, node.Address, a.Err)
		}
		if !member {
			if err := c.checkNewcomer(a.Value, request.Invited); err != nil {
				return err
			}
			if err := c.removeOldSelf(ctx, members, node.Name); err != nil {
				return err
			}
		}
		// For a member, this changes only the address. A newcomer starts with no vote,
		// because raft would count one at once, however far behind the voter is.
		c.log.Info("recording a member", "peer", node.Name, "address", node.Address)
		return await(ctx, c.raft.AddNonvoter(node.raftID(), node.raftAddress(), 0, changeTimeout))
	})
}

func (c *Cluster) checkNewcomer(node hello, invited bool) error {
	if !node.Empty && !invited {
		return refuse("%s is no longer a member", node.Name)
	}
	if !node.Empty && (len(node.Lineage) == 0 || !slices.Equal(node.Lineage, c.identity.Load().Lineage)) {
		return refuse("%s holds the data of another cluster; start it with an empty data folder", node.Name)
	}
	format, err := c.format()
	if err != nil {
		return err
	}
	if node.Format < format {
		return refuse("%s supports format %d but the cluster uses %d; upgrade it first", node.Name, node.Format, format)
	}
	return nil
}

func (c *Cluster) removeOldSelf(ctx context.Context, members servers, name string) error {
	old, ok := members.find(func(s server) bool { return s.Name == name })
	if !ok {
		return nil
	}
	if c.greet(ctx, servers{old})[0].Err == nil {
		return refuse("a member named %s is already running at %s; give the new node another name", name, old.Address)
	}
	c.log.Info("replacing a member that has lost its data", "peer", name)
	return await(ctx, c.raft.RemoveServer(old.raftID(), 0, changeTimeout))
}

// promote gives a vote to each new member that has caught up.
func (c *Cluster) promote() {
	for _, s := range c.servers() {
		if s.Voter || c.transport.isAway(s) {
			continue
		}
		applied := c.machine.applied()
		if a := c.greet(c.ctx, servers{s})[0]; !a.Value.CaughtUp || a.Value.Applied+maxLag < applied {
			continue
		}
		err := c.changeMembers(c.ctx, func(ctx context.Context, members servers) error {
			if !slices.Contains(members, s) {
				return nil // It was removed meanwhile, and AddVoter would bring it back.
			}
			c.log.Info("a new member has caught up and gets its vote", "peer", s.Name)
			return await(ctx, c.raft.AddVoter(s.raftID(), s.raftAddress(), 0, changeTimeout))
		})
		if err != nil {
			c.quiet.Warn("cannot give a new member its vote yet", "peer", s.Name, "error", err)
		}
	}
}

func (c *Cluster) answerRemove(ctx context.Context, name string) (none, error) {
	return none{}, c.changeMembers(ctx, func(ctx context.Context, members servers) error {
		leaving, err := members.named(name)
		if err != nil {
			return err
		}
		rest := slices.DeleteFunc(members, func(s server) bool { return s == leaving || !s.Voter })
		if len(rest) == 0 {
			return refuse("%s is the only voting member", name)
		}
		silent := slices.DeleteFunc(c.greet(ctx, rest), func(a Answer[hello]) bool { return a.Err == nil })
		if 2*len(silent) >= len(rest) {
			return refuse("without %s there would be no majority, since %s does not answer; start or remove that one first", name, silent[0].Member)
		}
		if leaving.ID == c.self.ID {
			if _, err := c.answerTransfer(ctx, ""); err != nil {
				return err
			}
			return errNotLeader // The caller asks the new leader.
		}
		c.log.Info("removing a member", "peer", name)
		return await(ctx, c.raft.RemoveServer(leaving.raftID(), 0, changeTimeout))
	})
}

// answerTransfer returns the new leader's name. It always names the target to
// raft, whose own choice ignores whether a follower is alive, and only one that
// has caught up, since an interrupted transfer can stick (hashicorp/raft#696).
func (c *Cluster) answerTransfer(ctx context.Context, name string) (string, error) {
	if !c.IsLeader() {
		return "", errNotLeader
	}
	if name == c.self.Name {
		return name, nil
	}
	target, err := c.successor(ctx, name)
	if err != nil {
		return "", err
	}
	c.log.Info("handing over the lead", "to", target.Name)
	if err := await(ctx, c.raft.LeadershipTransferToServer(target.raftID(), target.raftAddress())); err != nil {
		return "", fmt.Errorf("hand over to %s: %w", target.Name, err)
	}
	// So far this node has only stopped leading.
	return target.Name, c.awaitLeader(ctx, target.Name)
}

func (c *Cluster) successor(ctx context.Context, name string) (server, error) {
	candidates := c.servers()
	if name != "" {
		named, err := candidates.named(name)
		if err != nil {
			return server{}, err
		}
		candidates = servers{named}
	}
	candidates = slices.DeleteFunc(candidates, func(s server) bool { return s.ID == c.self.ID || !s.Voter || c.transport.isAway(s) })
	applied := c.machine.applied()
	var best server
	var furthest uint64
	for i, a := range c.greet(ctx, candidates) {
		// A follower that is about to hear that it has caught up will do.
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

func (c *Cluster) awaitLeader(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for c.Leader() != name {
		if !sleep(ctx, retryInterval) {
			return fmt.Errorf("%w: %s has not become the leader", ErrUnavailable, name)
		}
	}
	return nil
}

// awayMembers are those who do not answer this node's heartbeats, if it leads.
func (c *Cluster) awayMembers() servers {
	if !c.IsLeader() {
		return nil
	}
	return slices.DeleteFunc(c.servers(), func(s server) bool { return s.ID == c.self.ID || !c.transport.isAway(s) })
}
