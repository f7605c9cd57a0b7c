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
	callRestore = "cluster.restore"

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
	store    *store.Store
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

func (r *replica) newRoute(leader server, term uint64) *route {
	next := &route{leader: leader, term: term, local: leader.ID == r.self.ID, store: r.Store(), caughtUp: make(chan struct{})}
	if leader.ID != "" {
		next.queue = make(chan *request, maxWaiting)
	}
	next.ctx, next.end = context.WithCancel(r.ctx)
	return next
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
func (r *replica) followLeader() {
	changes := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	// Raft announces nothing when only the term changes.
	recheck := time.NewTicker(100 * time.Millisecond)
	defer recheck.Stop()
	for {
		var term uint64
		address, _ := r.raft.LeaderWithID()
		if address != "" {
			term = r.raft.CurrentTerm()
		}
		if old, leader := r.route.Load(), serverAt(address); leader != old.leader || term != old.term {
			r.switchRoute(old, r.newRoute(leader, term))
		}
		select {
		case <-changes:
		case <-recheck.C:
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *replica) switchRoute(old, route *route) {
	r.route.Store(route)
	old.end()
	switch {
	case route.leader.ID == "":
		r.log.Info("no leader; waiting for an election", "previous", old.leader.Name)
		return
	case route.local:
		r.workers.Go(func() { r.propose(route) })
	default:
		r.workers.Go(func() { r.forward(route) })
		r.workers.Go(func() {
			if r.Sync(route.ctx) == nil {
				close(route.caughtUp)
			}
		})
	}
	r.log.Info("leader elected", "leader", route.leader.Name, "term", route.term)
	r.metrics.elections.Inc()
}

// Commit has the leader write a command, and returns its result. It waits through
// an election and sends the command again, which every command allows, until ctx
// ends. After ErrUnavailable the command may or may not have been written. One
// that needs more than the format in force gives store.ErrFormat.
func (r *replica) Commit(ctx context.Context, command []byte) (store.Result, error) {
	if len(command) == 0 || len(command) > store.MaxCommand {
		return store.Result{}, refuse("a command must be 1 to %d bytes long, not %d", store.MaxCommand, len(command))
	}
	if err := r.checkFormat(ctx, command); err != nil {
		return store.Result{}, err
	}
	answer := r.submit(ctx, command)
	return answer.result, answer.err
}

// Sync returns once this node's store holds everything that was committed before
// the call, so that a read after it is linearizable. It goes through the log:
// raft's cheaper VerifyLeader can be satisfied by non-voters and by late replies.
func (r *replica) Sync(ctx context.Context) error {
	answer := r.submit(ctx, nil)
	if answer.err != nil {
		return answer.err
	}
	return r.machine.waitFor(ctx, answer.index)
}

func (r *replica) submit(ctx context.Context, command []byte) reply {
	for {
		route := r.route.Load()
		answer := route.try(ctx, command)
		if isRefusal(answer.err) && store.Validate(command, r.Store().Format()) == nil {
			answer.err = errLeaderBehind
		}
		if answer.err == nil || isRefusal(answer.err) {
			return answer
		}
		select {
		case <-route.ctx.Done():
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
		if cause := errors.Join(r.Err(), ctx.Err()); cause != nil {
			return reply{err: fmt.Errorf("%w: %w", ErrUnavailable, cause)}
		}
		if r.ctx.Err() != nil {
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

// enqueue on the leader first checks that every member can apply the command: once in
// the log, it would stop each that cannot.
func (r *route) enqueue(req *request) error {
	if r.local && len(req.command) > 0 {
		if err := store.Validate(req.command, r.store.Format()); err != nil {
			return refuse("the leader cannot take the command: %v", err)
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
func (r *replica) WhileLeader(ctx context.Context, lead func(term context.Context)) {
	for ctx.Err() == nil && r.ctx.Err() == nil {
		route := r.route.Load()
		term, cancel := context.WithCancel(ctx)
		release := context.AfterFunc(route.ctx, cancel)
		if route.local {
			select {
			case <-route.caughtUp:
				if term.Err() == nil && route.ctx.Err() == nil {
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
func (r *replica) Leader() string {
	if route := r.route.Load(); route.ctx.Err() == nil {
		return route.leader.Name
	}
	return ""
}

// IsLeader reports whether this node takes itself for the leader. It may have been
// replaced without knowing, so nothing may be decided on that alone.
func (r *replica) IsLeader() bool {
	route := r.route.Load()
	return route.local && route.ctx.Err() == nil
}

// caughtUp reports whether this node has a leader, and all that was committed before it led.
func (r *replica) caughtUp() bool { return r.route.Load().isCaughtUp() }

// askLeader makes a call on the leader, waiting out an election. It tries again
// only where the call is known to have done nothing.
func askLeader[Response, Request any](ctx context.Context, r *replica, name string, request Request) (Response, error) {
	patience, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for {
		if leader := r.route.Load().leader; leader.ID != "" {
			response, err := ask[Response](ctx, r.calls, leader, name, request)
			if err == nil || isRefusal(err) {
				return response, err
			}
			if !errors.Is(err, errNotLeader) && !errors.Is(err, errNoConnection) {
				return response, fmt.Errorf("%w, so the change may or may not have been made: %w", ErrUnavailable, err)
			}
		}
		if !sleep(patience, 50*time.Millisecond) {
			var none Response
			return none, ErrUnavailable
		}
	}
}

// commitRestore switches every node to the store that is staged under id, and returns
// once this one has.
func (r *replica) commitRestore(ctx context.Context, id string) error {
	index, err := askLeader[uint64](ctx, r, callRestore, id)
	if err != nil {
		return err
	}
	return r.machine.waitFor(ctx, index)
}

// answerRestore returns the index of the entry. Unlike a command it must never be
// proposed twice: the second time, nobody would have the file.
func (r *replica) answerRestore(ctx context.Context, id string) (index uint64, err error) {
	if !r.IsLeader() {
		return 0, errNotLeader
	}
	future := r.raft.ApplyLog(raft.Log{Extensions: []byte(id)}, peerTimeout)
	if err := await(ctx, future); err != nil {
		return 0, err
	}
	return future.Index(), future.Response().(outcome).err
}
