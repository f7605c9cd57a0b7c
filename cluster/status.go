package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"dibs/store"
)

func (c *Cluster) answerHello(context.Context, none) (hello, error) {
	free, err := freeBytes(c.disk.dir)
	h := hello{
		identity:           *c.identity.Load(),
		Address:            c.self.Address,
		Listed:             c.joiner.listedNames(),
		Empty:              c.empty(),
		Members:            c.servers(),
		Leading:            c.IsLeader(),
		CaughtUp:           c.caughtUp(),
		Stopping:           c.closing.Load(),
		Applied:            c.machine.applied(),
		Held:               c.held(),
		Led:                c.witness.lastLed(),
		Called:             c.joiner.isCalled(),
		ShortDisk:          c.disk.short(),
		Version:            c.version,
		Format:             store.Format,
		Time:               time.Now(),
		SyncLatency:        c.disk.syncLatency(),
		FreeBytes:          free,
		CertificateExpires: c.network.credentials.Load().expires,
	}
	if err := errors.Join(c.Ready(), err); err != nil {
		h.Problem = err.Error()
	}
	return h, nil
}

// Ready returns nil if this node is a voting member, in touch with a leader and
// caught up; otherwise it says which it is not.
func (c *Cluster) Ready() error {
	if err := c.Err(); err != nil {
		return err
	}
	r, problem, usurped := c.route.Load(), c.joiner.problem.Load(), c.joiner.usurped.Load()
	me, member := c.servers().withID(c.self.ID)
	switch {
	case c.closing.Load():
		return errStopped
	case c.disk.stalled():
		return errDiskStalled
	case usurped != nil:
		return *usurped
	case problem != nil && !r.isCaughtUp():
		return *problem
	case !member && (c.empty() || r.leader.ID != ""):
		return errors.New("this node is not a member yet")
	case !member:
		return errRemoved
	case r.leader.ID == "":
		return errors.New("this node is not in touch with a leader")
	case r.blocked.Load():
		return fmt.Errorf("this node cannot connect to the leader, %s, at %s", r.leader.Name, r.leader.Address)
	case !r.isCaughtUp() || !me.Voter:
		return errors.New("this node is catching up")
	}
	return nil
}

// Room returns ErrNoRoom if this node's disk is below its reserve, or if so many are
// that the rest make no majority.
func (c *Cluster) Room() error {
	if c.disk.short() {
		return fmt.Errorf("%w, as that of %s is", ErrNoRoom, c.self.Name)
	}
	members := c.servers()
	if short := c.witness.shortOfDisk(members); len(short) > 0 && 2*len(short) >= len(members) {
		return fmt.Errorf("%w, as those of %s are", ErrNoRoom, strings.Join(short, " and "))
	}
	return nil
}

// Role is a member's part in the cluster.
type Role string

// The roles. A joining member has no vote until it has caught up.
const (
	RoleLeader   Role = "leader"
	RoleFollower Role = "follower"
	RoleJoining  Role = "joining"
)

// Status is the cluster as one node sees it.
type Status struct {
	Node string // the node that was asked
	// Cluster is an id from the founding, which outlasts a recovery.
	Cluster string
	Leader  string // empty while there is none
	Term    uint64
	Format  int // the format in use
	// Healthy means that every member answers, votes and has caught up, so that
	// any one of them may be stopped.
	Healthy bool
	Members []Member
}

// Member is one node. The fields after Problem are zero unless it is reachable.
type Member struct {
	Name, ID, Address string
	Role              Role
	Reachable         bool
	Ready             bool
	Problem           string // why it is not reachable, or not ready

	Applied            uint64 // the index of its store
	Lag                uint64 // entries behind the member that is furthest ahead
	Version            string
	Format             int           // the highest that it supports
	Skew               time.Duration // its clock is at least this far ahead of the asked node's
	SyncLatency        time.Duration // of recent writes to its log
	FreeBytes          int64
	ShortDisk          bool // it is below its reserve
	CertificateExpires time.Time
}

// Status asks every member how it is, and takes at most a second. It needs no leader.
func (c *Cluster) Status(ctx context.Context) Status {
	list := c.serversAndSelf()
	answers := c.calls.greet(ctx, list)
	status := Status{Node: c.self.Name, Cluster: c.identity.Load().cluster(), Leader: c.Leader(), Term: c.raft.CurrentTerm()}
	status.Format, status.Healthy = c.Store().Format(), status.Leader != ""
	var furthest uint64
	for _, a := range answers {
		furthest = max(furthest, a.Value.Applied)
	}
	for i, s := range list {
		m := Member{Name: s.Name, ID: s.ID, Address: s.Address, Role: RoleFollower}
		switch {
		case s.Name == status.Leader:
			m.Role = RoleLeader
		case !s.Voter:
			m.Role = RoleJoining
		}
		if h, err := answers[i].Value, answers[i].Err; err != nil {
			m.Problem = err.Error()
			for _, fault := range c.Faults() {
				if fault.Node == s.Name {
					m.Problem = fault.Text
				}
			}
		} else {
			m.Reachable, m.Ready, m.Problem = true, h.Problem == "", h.Problem
			m.Applied, m.Lag = h.Applied, furthest-h.Applied
			m.Version, m.Format, m.Skew = h.Version, h.Format, h.skew
			m.SyncLatency, m.FreeBytes, m.ShortDisk, m.CertificateExpires = h.SyncLatency, h.FreeBytes, h.ShortDisk, h.CertificateExpires
		}
		status.Healthy = status.Healthy && m.Ready && s.Voter && m.Lag <= maxLag
		status.Members = append(status.Members, m)
	}
	return status
}
