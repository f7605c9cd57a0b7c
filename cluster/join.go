package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	// loneWait is how long a new node with no peers listens for a leader that
	// remembers it, before it founds a cluster. That is two of the leader's retries.
	loneWait = 600 * time.Millisecond
)

var errRemoved = errors.New("this node is no longer a member; add it again, or start it with an empty data folder")

// joiner gets this node into a cluster, and finds out when it no longer belongs there.
type joiner struct {
	common
	replica    *replica
	membership *Membership
	problem    atomic.Pointer[error] // why this node is no member, if it has found out
}

func newJoiner(r *replica, membership *Membership) *joiner {
	j := &joiner{common: r.common, replica: r, membership: membership}
	handle(r.calls, callJoin, j.answerJoin)
	return j
}

// run lasts as long as the node. A healthy cluster makes no calls here.
func (j *joiner) run() {
	j.enter()
	for pause := pollInterval; sleep(j.ctx, pause); pause = recheckInterval {
		me, member := j.replica.servers().withID(j.self.ID)
		moved := member && me.Address != j.self.Address
		if j.replica.Leader() == "" || moved || len(j.replica.lineage()) == 0 {
			answers := j.calls.greetByName(j.ctx, j.knownPeers())
			if j.checkStillMember(answers) && moved {
				j.announceAddress(answers)
			}
		}
		j.readmitWiped(j.replica.unreachableMembers())
	}
}

// enter founds or joins a cluster. Only a node that has never held an entry does
// so, which is why one that was removed stays out.
func (j *joiner) enter() {
	if j.replica.empty() && len(j.listedPeers()) == 0 {
		sleep(j.ctx, loneWait)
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

func (j *joiner) tryToEnter() error {
	answers := j.calls.greetByName(j.ctx, j.listedPeers())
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
	return j.found(answers)
}

// found starts a cluster if every listed peer is there, is empty and lists the
// same nodes. Only the first by name does it, so there is never a second founding.
func (j *joiner) found(answers []Answer[hello]) error {
	founders, format := servers{j.self}, store.Format
	for _, a := range answers {
		if a.Err != nil {
			return fmt.Errorf("waiting for %s, since a new cluster needs all its nodes: %w", a.Member, a.Err)
		}
		if mine := j.listedNames(); !slices.Equal(a.Value.Listed, mine) {
			return fmt.Errorf("%s lists the nodes %s, but this node lists %s; make the lists the same",
				a.Member, strings.Join(a.Value.Listed, ", "), strings.Join(mine, ", "))
		}
		founders, format = append(founders, a.Value.server()), min(format, a.Value.Format)
	}
	if first := slices.Min(founders.names()); first != j.self.Name {
		return fmt.Errorf("waiting for %s to found the cluster", first)
	}
	if len(founders) == 1 && j.network.askedForOtherID.Load() {
		return errors.New("a cluster remembers a node at this address; waiting for its leader to take this one in its place")
	}
	if err := j.replica.found(founders, format); err != nil {
		return fmt.Errorf("found the cluster: %w", err)
	}
	j.log.Info("founded a cluster", "members", founders.names(), "format", format)
	return nil
}

// checkStillMember learns from the others whether this node was removed, or left out of a
// recovery or a skip, and the lineage, if it has none. It is true unless they say otherwise.
func (j *joiner) checkStillMember(answers []Answer[hello]) bool {
	for _, a := range answers {
		if a.Err != nil || j.stopIfSuperseded(a.Value) {
			continue
		}
		peer, lineage := a.Value, j.replica.lineage()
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

// stopIfSuperseded stops a node that was left out of a recovery. With another like it, it
// would make a second cluster that decides the same cards.
func (j *joiner) stopIfSuperseded(peer hello) bool {
	if !supersedes(peer.Lineage, j.replica.lineage()) {
		return false
	}
	j.replica.fail(fmt.Errorf("the cluster was recovered without this node, as %s reports; move %s away and start this node again to rejoin", peer.Name, j.dir))
	return true
}

// readmitWiped asks who is at the address of each member that the leader cannot reach.
// It may be that member with a wiped disk and settings that name no peer.
func (j *joiner) readmitWiped(unreachable servers) {
	for _, a := range j.calls.greetByName(j.ctx, unreachable) {
		if a.Err != nil || j.stopIfSuperseded(a.Value) || !a.Value.Empty || len(a.Value.Listed) > 1 {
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
