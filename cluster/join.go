package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dibs/store"
)

const (
	callJoin = "cluster.join"

	// pollInterval paces a look at something that is expected soon.
	pollInterval = 100 * time.Millisecond
	// recheckInterval paces the questions that a node asks while something is wrong.
	recheckInterval = time.Second
	// loneElections is how many election timeouts a new node with no peers listens for a
	// cluster that remembers it, before it founds one. If it was the leader, the others
	// call only once they have missed it, which takes up to three.
	loneElections = 4
)

var errRemoved = errors.New("this node is no longer a member; add it again with 'dibs member add', or leave it stopped")

// joiner gets this node into a cluster, and finds out when it no longer belongs there.
type joiner struct {
	common
	replica    *replica
	membership *Membership
	problem    atomic.Pointer[error] // why this node is no member, if it has found out
	usurped    atomic.Pointer[error] // why presses belong with another cluster, if they do
	leaderless int                   // checks in a row that have found no leader
}

func newJoiner(r *replica, membership *Membership) *joiner {
	j := &joiner{common: r.common, replica: r, membership: membership}
	handle(r.calls, callJoin, j.answerJoin)
	return j
}

// run lasts as long as the node. A healthy cluster makes no calls here.
func (j *joiner) run() {
	within := j.askAround()
	if j.ctx.Err() != nil {
		return
	}
	j.replica.witness.sure.Store(true)
	j.calls.greetByName(j.ctx, within)
	close(j.replica.witness.announced)
	j.enter()
	for pause := pollInterval; sleep(j.ctx, pause); pause = recheckInterval {
		members := j.replica.servers()
		me, member := members.withID(j.self.ID)
		moved := member && me.Address != j.self.Address
		if j.leaderless++; j.replica.Leader() != "" {
			j.leaderless = 0
		}
		if j.leaderless > 0 || moved || len(j.replica.lineage()) == 0 {
			answers := j.calls.greetByName(j.ctx, j.knownPeers())
			if !j.stopIfSuperseded(answers) && j.checkStillMember(answers) && moved {
				j.announceAddress(answers)
			}
		} else {
			// Whoever is listed and is no member may be in a cluster of its own, or about to found one.
			j.calls.greetByName(j.ctx, slices.DeleteFunc(j.listedPeers(), func(s server) bool { return slices.Contains(members.names(), s.Name) }))
		}
		j.readmitWiped(j.replica.unreachableMembers())
		j.checkRivals()
	}
}

// askAround lets the peers object to this start before any of them takes it for the latest.
// Otherwise one that had heard less could accept a twin, and then refuse the true node. The
// twin also looks for that node where the members know it to be. It returns the peers within reach.
func (j *joiner) askAround() (within servers) {
	if j.replica.empty() {
		return nil
	}
	ctx, cancel := context.WithTimeout(j.ctx, helloTimeout/2)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	if me, member := j.replica.servers().withID(j.self.ID); member {
		asking.Go(func() {
			if conn, err := j.network.dialAddress(ctx, me.Address, me.ID, protoCall, peerTimeout); err == nil {
				conn.Close()
			}
		})
	}
	peers := j.knownPeers()
	answers := j.calls.greetByName(ctx, peers)
	j.stopIfSuperseded(answers)
	for i, a := range answers {
		if a.Err == nil {
			within = append(within, peers[i])
		}
	}
	return within
}

// enter founds or joins a cluster. Only a node that has never held an entry does
// so, which is why one that was removed stays out.
func (j *joiner) enter() {
	if j.replica.empty() && len(j.listedPeers()) == 0 {
		until := time.Now().Add(loneElections * j.replica.raft.ReloadableConfig().ElectionTimeout)
		for time.Now().Before(until) && !j.isCalled() && sleep(j.ctx, retryInterval) {
		}
	}
	for began := time.Now(); j.replica.empty() && j.ctx.Err() == nil; {
		err := j.tryToEnter()
		if err == nil {
			break
		}
		j.problem.Store(&err)
		if time.Since(began) < 5*time.Second {
			sleep(j.ctx, pollInterval)
		} else {
			j.quiet.Warn("not yet in a cluster", "reason", err)
			sleep(j.ctx, recheckInterval)
		}
	}
	j.problem.Store(nil)
}

// isCalled reports whether a living cluster has just looked for a member here.
func (j *joiner) isCalled() bool {
	asked := j.network.askedForOtherID.Load()
	return asked != nil && time.Since(*asked) < strangerMemory || len(j.replica.witness.recentStrangers()) > 0
}

func (j *joiner) tryToEnter() error {
	listed := j.listedPeers()
	all := slices.Clone(listed)
	for _, caller := range j.replica.witness.recentStrangers() {
		if !slices.Contains(listed.names(), caller.Name) {
			all = append(all, server{Name: caller.Name, Address: caller.Address})
		}
	}
	answers := j.calls.greetByName(j.ctx, all)
	if ledClusters(answers) > 1 {
		return errors.New("its peers are in two different clusters; stop every node of the one that is to be given up")
	}
	var refusals error
	for _, a := range answers {
		if a.Err != nil || a.Value.Empty {
			continue
		}
		// A founder is a member already, so it need not wait for a leader to admit it.
		if _, founder := a.Value.Members.withID(j.self.ID); founder {
			return j.replica.setLineage(a.Value.Lineage)
		}
		if _, err := ask[none](j.ctx, j.calls, a.Value.server(), callJoin, j.self); err != nil {
			refusals = fmt.Errorf("cannot join through %s: %w", a.Member, err)
			continue
		}
		j.log.Info("joined the cluster", "through", a.Member)
		return j.replica.setLineage(a.Value.Lineage)
	}
	if refusals != nil {
		return refusals
	}
	return j.found(answers[:len(listed)])
}

// found starts a cluster if every listed peer is there, is empty and lists the
// same nodes. Only the first by name does it, so there is never a second founding.
func (j *joiner) found(answers []Answer[hello]) error {
	founders, format, called := servers{j.self}, store.Format, j.isCalled()
	for _, a := range answers {
		if a.Err != nil {
			return fmt.Errorf("waiting for %s, since a new cluster needs all its nodes: %w", a.Member, a.Err)
		}
		if mine := j.listedNames(); !slices.Equal(a.Value.Listed, mine) {
			return fmt.Errorf("%s lists the nodes %s, but this node lists %s; make the lists the same",
				a.Member, strings.Join(a.Value.Listed, ", "), strings.Join(mine, ", "))
		}
		founders, format, called = append(founders, a.Value.server()), min(format, a.Value.Format), called || a.Value.Called
	}
	if first := slices.Min(founders.names()); first != j.self.Name {
		return fmt.Errorf("waiting for %s to found the cluster", first)
	}
	if called {
		return errors.New("a cluster remembers a node at this address; waiting for its leader to take this one in its place, or for all its nodes to be stopped")
	}
	if err := j.replica.found(founders, format); err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	j.log.Info("founded a cluster", "members", founders.names(), "format", format)
	return nil
}

// checkStillMember learns from the others whether this node was removed, or left
// out of a skip, and the lineage, if it has none. It is true unless they say otherwise.
func (j *joiner) checkStillMember(answers []Answer[hello]) bool {
	for _, a := range answers {
		peer, lineage := a.Value, j.replica.lineage()
		if a.Err != nil || len(lineage) > 0 && len(peer.Lineage) > 0 && !slices.EqualFunc(peer.Lineage, lineage, sameButForSkips) {
			continue
		}
		_, member := peer.Members.withID(j.self.ID)
		if member && len(lineage) == 0 && len(peer.Lineage) > 0 && j.replica.setLineage(peer.Lineage) != nil {
			return false
		}
		if !peer.Leading {
			continue
		}
		if !member && slices.ContainsFunc(peer.Members, func(s server) bool { return sameButForSkips(s.ID, j.self.ID) }) {
			if peer.CaughtUp { // Until then, that leader may be about to meet the command.
				j.replica.fail(fmt.Errorf("%w, which %s leads", ErrSkipMismatch, peer.Name))
			}
			return false
		}
		if !member {
			j.problem.Store(&errRemoved)
			j.quiet.Warn(errRemoved.Error())
			return false
		}
		j.problem.Store(nil)
	}
	return true
}

// announceAddress has the leader record the address that this node has moved to.
func (j *joiner) announceAddress(answers []Answer[hello]) {
	through := j.self
	if i := slices.IndexFunc(answers, func(a Answer[hello]) bool { return a.Value.Leading }); i >= 0 {
		through = answers[i].Value.server()
	}
	if _, err := ask[none](j.ctx, j.calls, through, callJoin, j.self); err != nil {
		j.quiet.Warn("cannot announce this node's new address", "error", err)
	}
}

// readmitWiped asks who is at the address of each member that the leader cannot reach.
// It may be that member with a wiped disk and settings that name no peer.
func (j *joiner) readmitWiped(unreachable servers) {
	for _, a := range j.calls.greetByName(j.ctx, unreachable) {
		if a.Err != nil || !a.Value.Empty || len(a.Value.Listed) > 1 {
			continue
		}
		if _, err := j.membership.answerAdmit(j.ctx, admission{Node: a.Value.server()}); err != nil {
			j.quiet.Warn("cannot take back a wiped member", "peer", a.Member, "error", err)
		}
	}
}

// answerJoin passes a new node's request to the leader.
func (j *joiner) answerJoin(ctx context.Context, node server) (none, error) {
	return askLeader[none](ctx, j.replica, callAdmit, admission{Node: node})
}

// listedPeers are the other nodes in the settings.
func (j *joiner) listedPeers() servers {
	return others(*j.network.peers.Load(), j.self.Name)
}

func others(peers []Peer, self string) (list servers) {
	for _, peer := range peers {
		if peer.Name != self {
			list = append(list, server{Name: peer.Name, Address: peer.Address})
		}
	}
	return list
}

// listedNames are the sorted names in the settings, this node's among them.
func (j *joiner) listedNames() []string {
	return slices.Sorted(slices.Values(append(j.listedPeers().names(), j.self.Name)))
}

// knownPeers are the other nodes in the settings or the membership.
func (j *joiner) knownPeers() servers {
	list, listed := j.listedPeers(), j.listedNames()
	for _, s := range j.replica.servers() {
		if !slices.Contains(listed, s.Name) {
			list = append(list, s)
		}
	}
	return list
}
