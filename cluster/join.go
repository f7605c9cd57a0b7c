package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	callJoin = "cluster.join"

	tendInterval = 100 * time.Millisecond
	// surveyInterval paces the questions that a node asks while something is amiss.
	surveyInterval = time.Second
	// loneWait is how long a new node with no peers listens for a leader that
	// remembers it, before it founds a cluster. That is two of the leader's retries.
	loneWait = 600 * time.Millisecond
)

// tend finds this node a cluster, then looks after the membership. A healthy
// cluster makes no calls here.
func (c *Cluster) tend() {
	c.enter()
	var surveyed time.Time
	for sleep(c.ctx, tendInterval) {
		if c.IsLeader() {
			c.promote()
		}
		if time.Since(surveyed) < surveyInterval {
			continue
		}
		surveyed = time.Now()
		me, member := c.servers().withID(c.self.ID)
		moved := member && me.Address != c.self.Address
		if c.Leader() == "" || moved || len(c.identity.Load().Lineage) == 0 {
			c.reconsider(c.survey(c.known()), moved)
		}
		c.revisit(c.awayMembers())
		if c.Ready() == nil {
			removeOlder(c.disk.dir, stagedPattern, stagedLifetime)
		}
	}
}

func (c *Cluster) empty() bool { return c.raft.LastIndex() == 0 }

// enter founds or joins a cluster. Only a node that has never held an entry does
// so, which is why one that was removed stays out.
func (c *Cluster) enter() {
	if c.empty() && len(c.peers()) == 0 {
		sleep(c.ctx, loneWait)
	}
	for began := time.Now(); c.empty() && c.ctx.Err() == nil; {
		err := c.tryToEnter()
		if err == nil {
			break
		}
		c.stayOutside(err.Error())
		if time.Since(began) < 5*time.Second {
			sleep(c.ctx, tendInterval)
		} else {
			c.quiet.Warn("not yet in a cluster", "reason", err)
			sleep(c.ctx, surveyInterval)
		}
	}
	c.outside.Store(nil)
}

func (c *Cluster) stayOutside(reason string) { c.outside.Store(&reason) }

func (c *Cluster) tryToEnter() error {
	answers := c.survey(c.peers())
	var refusals error
	for _, a := range answers {
		if a.Err != nil || a.Value.Empty {
			continue
		}
		// A founder is a member already, for whom the leader changes nothing, and
		// need not wait for an election to learn so.
		if _, founder := a.Value.Members.withID(c.self.ID); founder {
			return c.setLineage(a.Value.Lineage)
		}
		if _, err := ask[none](c.ctx, c, a.Value.server(), callJoin, c.self); err != nil {
			refusals = fmt.Errorf("cannot join through %s: %w", a.Member, err)
			continue
		}
		c.log.Info("joined the cluster", "through", a.Member)
		return c.setLineage(a.Value.Lineage)
	}
	if refusals != nil {
		return refusals
	}
	return c.found(answers)
}

// found starts a cluster if every listed peer is there, is empty and lists the
// same nodes. Only the first by name does it, so there is never a second founding.
func (c *Cluster) found(answers []Answer[hello]) error {
	founders := servers{c.self}
	for _, a := range answers {
		if a.Err != nil {
			return fmt.Errorf("waiting for %s, since a new cluster needs all its nodes: %w", a.Member, a.Err)
		}
		if mine := c.listed(); !slices.Equal(a.Value.Listed, mine) {
			return fmt.Errorf("%s lists the nodes %s, but this node lists %s; make the lists the same",
				a.Member, strings.Join(a.Value.Listed, ", "), strings.Join(mine, ", "))
		}
		founders = append(founders, a.Value.server())
	}
	if first := slices.Min(founders.names()); first != c.self.Name {
		return fmt.Errorf("waiting for %s to found the cluster", first)
	}
	if len(founders) == 1 && c.network.mistaken.Load() {
		return errors.New("a cluster remembers a node at this address; waiting for its leader to take this one in its place")
	}
	if err := c.setLineage([]string{randomID()}); err != nil {
		return err
	}
	if err := await(c.ctx, c.raft.BootstrapCluster(founders.allVoting())); err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	c.log.Info("founded a cluster", "members", founders.names())
	return nil
}

func (c *Cluster) setLineage(lineage []string) error {
	id := *c.identity.Load()
	id.Lineage = lineage
	if err := c.disk.write(logFile, func() error { return id.save(c.files.log) }); err != nil {
		return err
	}
	c.identity.Store(&id)
	return nil
}

// reconsider learns this node's standing from what the others say.
func (c *Cluster) reconsider(answers []Answer[hello], moved bool) {
	for _, a := range answers {
		if a.Err != nil || c.yieldTo(a.Value) {
			continue
		}
		peer, lineage := a.Value, c.identity.Load().Lineage
		_, member := peer.Members.withID(c.self.ID)
		if member && len(lineage) == 0 && len(peer.Lineage) > 0 && c.setLineage(peer.Lineage) != nil {
			return
		}
		if !peer.Leading {
			continue
		}
		if !member {
			c.stayOutside(removed)
			c.quiet.Warn(removed)
			return
		}
		c.outside.Store(nil)
	}
	if !moved {
		return
	}
	through := c.self
	if i := slices.IndexFunc(answers, func(a Answer[hello]) bool { return a.Value.Leading }); i >= 0 {
		through = answers[i].Value.server()
	}
	if _, err := ask[none](c.ctx, c, through, callJoin, c.self); err != nil {
		c.quiet.Warn("cannot announce this node's new address", "error", err)
	}
}

const removed = "this node is no longer a member; add it again, or start it with an empty data folder"

// yieldTo stops a node that was left out of a recovery. With another like it, it
// would make a second cluster that decides the same cards.
func (c *Cluster) yieldTo(peer hello) bool {
	if !peer.supersedes(*c.identity.Load()) {
		return false
	}
	c.fail(fmt.Errorf("the cluster was recovered without this node, as %s reports; move %s away and start this node again to rejoin", peer.Name, c.disk.dir))
	return true
}

// revisit asks who is at the address of each member that the leader cannot reach.
// It may be that member with a wiped disk and settings that name no peer.
func (c *Cluster) revisit(away servers) {
	for _, a := range c.survey(away) {
		if a.Err != nil || c.yieldTo(a.Value) || !a.Value.Empty || len(a.Value.Listed) > 1 {
			continue
		}
		if _, err := c.answerAdmit(c.ctx, admission{Node: a.Value.server()}); err != nil {
			c.quiet.Warn("cannot take back a wiped member", "peer", a.Member, "error", err)
		}
	}
}

// answerJoin passes a new node's request to the leader.
func (c *Cluster) answerJoin(ctx context.Context, node server) (none, error) {
	return askLeader[none](ctx, c, callAdmit, admission{Node: node})
}

// survey greets whichever nodes are at the given addresses.
func (c *Cluster) survey(list servers) []Answer[hello] {
	for i := range list {
		list[i].ID = anyNode
	}
	answers := c.greet(c.ctx, list)
	for i, a := range answers {
		if a.Err == nil && a.Value.Name != a.Member {
			answers[i] = Answer[hello]{Member: a.Member, Err: fmt.Errorf("the node at %s is named %s", list[i].Address, a.Value.Name)}
		}
	}
	return answers
}

// peers are the other nodes in the settings.
func (c *Cluster) peers() servers { return others(*c.network.peers.Load(), c.self.Name) }

func others(peers []Peer, self string) (list servers) {
	for _, peer := range peers {
		if peer.Name != self {
			list = append(list, server{Name: peer.Name, Address: peer.Address})
		}
	}
	return list
}

// listed are the sorted names in the settings, this node's among them.
func (c *Cluster) listed() []string {
	return slices.Sorted(slices.Values(append(c.peers().names(), c.self.Name)))
}

// known are the other nodes in the settings or the membership.
func (c *Cluster) known() servers {
	list, listed := c.peers(), c.listed()
	for _, s := range c.servers() {
		if !slices.Contains(listed, s.Name) {
			list = append(list, s)
		}
	}
	return list
}
