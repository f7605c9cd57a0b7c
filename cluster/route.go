package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

const (
	// maxWaiting bounds the requests queued on a route or on a follower's connection.
	maxWaiting = 4096
	// retryInterval paces a request that failed while the leader stayed the same.
	retryInterval = 10 * time.Millisecond
)

// route is the way to one leader in one term. It ends when this node's view of
// either changes, which is what frees a request from a leader that has frozen or
// lost power and will never reset a connection.
type route struct {
	leader   server // zero while there is none
	term     uint64
	local    bool // this node is the leader
	queue    chan *request
	caughtUp chan struct{} // closed once the store has all that was committed before
	// blocked is set while the leader cannot be dialled. Behind a one-way firewall
	// its heartbeats still arrive, so raft sees nothing wrong.
	blocked atomic.Bool
	ctx     context.Context
	end     context.CancelFunc
}

// request is a command for the leader or, with no command, a barrier.
type request struct {
	ctx     context.Context
	command []byte
	answer  func(reply) // called at most once, and must not block
}

type reply struct {
	result store.Result // of a command
	index  uint64       // for a barrier: what a store must reach to be up to date
	err    error
}

func (c *Cluster) newRoute(leader server, term uint64) *route {
	r := &route{leader: leader, term: term, local: leader.ID == c.self.ID, caughtUp: make(chan struct{})}
	if leader.ID != "" {
		r.queue = make(chan *request, maxWaiting)
	}
	r.ctx, r.end = context.WithCancel(c.ctx)
	return r
}

func (r *route) isCaughtUp() bool {
	select {
	case <-r.caughtUp:
		return r.ctx.Err() == nil
	default:
		return false
	}
}

// followLeader keeps the route in step with raft.
func (c *Cluster) followLeader() {
	changes := make(chan raft.Observation, 1)
	c.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	// Raft announces nothing when only the term changes.
	recheck := time.NewTicker(100 * time.Millisecond)
	defer recheck.Stop()
	for {
		var term uint64
		address, _ := c.raft.LeaderWithID()
		if address != "" {
			term = c.raft.CurrentTerm()
		}
		if old, leader := c.route.Load(), serverAt(address); leader != old.leader || term != old.term {
			c.switchRoute(old, c.newRoute(leader, term))
		}
		select {
		case <-changes:
		case <-recheck.C:
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *Cluster) switchRoute(old, r *route) {
	c.route.Store(r)
	old.end()
	switch {
	case r.leader.ID == "":
		c.log.Info("no leader; waiting for an election", "previous", old.leader.Name)
		return
	case r.local:
		c.workers.Go(func() { c.propose(r) })
	default:
		c.workers.Go(func() { c.forward(r) })
	}
	c.log.Info("leader elected", "leader", r.leader.Name, "term", r.term)
	c.metrics.elections.Inc()
	c.workers.Go(func() {
		if c.Sync(r.ctx) == nil {
			close(r.caughtUp)
		}
	})
}

// Commit has the leader write a command, and returns its result. It waits through
// an election and sends the command again, which every command allows, until ctx
// ends. After ErrUnavailable the command may or may not have been written.
func (c *Cluster) Commit(ctx context.Context, command []byte) (store.Result, error) {
	var answer reply
	if len(command) == 0 || len(command) > store.MaxCommand {
		answer.err = refuse("a command must be 1 to %d bytes long, not %d", store.MaxCommand, len(command))
	} else {
		answer = c.submit(ctx, command)
	}
	return answer.result, answer.err
}

// Sync returns once this node's store holds everything that was committed before
// the call, so that a read after it is linearizable. It goes through the log:
// raft's cheaper VerifyLeader can be satisfied by non-voters and by late replies.
func (c *Cluster) Sync(ctx context.Context) error {
	answer := c.submit(ctx, nil)
	if answer.err != nil {
		return answer.err
	}
	return c.machine.waitFor(ctx, answer.index)
}

func (c *Cluster) submit(ctx context.Context, command []byte) reply {
	for {
		r := c.route.Load()
		answer := r.try(ctx, command)
		if answer.err == nil || isRefusal(answer.err) {
			return answer
		}
		select {
		case <-r.ctx.Done():
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
		if cause := errors.Join(c.Err(), ctx.Err()); cause != nil {
			return reply{err: fmt.Errorf("%w: %w", ErrUnavailable, cause)}
		}
		if c.ctx.Err() != nil {
			return reply{err: fmt.Errorf("%w: %w", ErrUnavailable, errStopped)}
		}
	}
}

func (r *route) try(ctx context.Context, command []byte) reply {
	answers := make(chan reply, 1)
	if err := r.enqueue(&request{ctx: ctx, command: command, answer: func(a reply) { answers <- a }}); err != nil {
		return reply{err: err}
	}
	select {
	case answer := <-answers:
		return answer
	case <-r.ctx.Done():
		return reply{err: r.ctx.Err()}
	case <-ctx.Done():
		return reply{err: ctx.Err()}
	}
}

// enqueue on the leader first checks that the command decodes: once in the log,
// one that does not would stop every node.
func (r *route) enqueue(req *request) error {
	if r.local && len(req.command) > 0 {
		if err := store.Validate(req.command); err != nil {
			return refuse("the leader cannot read the command: %v", err)
		}
	}
	select {
	case r.queue <- req:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-req.ctx.Done():
		return req.ctx.Err()
	}
}

// WhileLeader runs lead once for each term that this node leads, when its store
// has everything from earlier terms. The context given to lead ends with the term.
// WhileLeader returns when ctx ends or the node stops, and lead has returned.
func (c *Cluster) WhileLeader(ctx context.Context, lead func(term context.Context)) {
	for ctx.Err() == nil && c.ctx.Err() == nil {
		r := c.route.Load()
		term, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(r.ctx, cancel)
		if r.local {
			select {
			case <-r.caughtUp:
				if term.Err() == nil && r.ctx.Err() == nil {
					lead(term)
				}
			case <-term.Done():
			}
		}
		<-term.Done()
		release()
		cancel()
	}
}

// Leader is the name of the node that this one takes for the leader, or empty.
func (c *Cluster) Leader() string {
	if r := c.route.Load(); r.ctx.Err() == nil {
		return r.leader.Name
	}
	return ""
}

// IsLeader reports whether this node takes itself for the leader. It may have been
// replaced without knowing, so nothing may be decided on that alone.
func (c *Cluster) IsLeader() bool {
	r := c.route.Load()
	return r.local && r.ctx.Err() == nil
}
