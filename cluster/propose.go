package cluster

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

const (
	// An entry takes commands until it holds entryBytes.
	entryBytes = 256 << 10
	// entriesInFlight lets one entry be replicated while another is applied. What
	// arrives meanwhile waits and shares the next entry, and so its syncs.
	entriesInFlight = 2
	// maxBarriers is how far barriers may carry the log past the store before an
	// empty entry makes the store follow, so that the log can be cut.
	maxBarriers = 128
	// A leadership transfer takes at most two election timeouts, unless it has stuck.
	stuckElections = 10
)

// proposer turns a leader's queue into log entries, for one term.
type proposer struct {
	replica  *replica
	route    *route
	transfer transferWatch
}

func (r *replica) propose(route *route) {
	p := &proposer{replica: r, route: route}
	p.catchUp()
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	slots := make(chan struct{}, entriesInFlight)
	for {
		select {
		case slots <- struct{}{}:
		case <-route.ctx.Done():
			return
		}
		commands, barriers := p.gather()
		if route.ctx.Err() != nil {
			return
		}
		inFlight.Go(func() {
			p.commit(commands, barriers)
			<-slots
		})
	}
}

// catchUp applies all that earlier leaders left, before this one adds to it. Were one of
// those commands to panic, its caller would otherwise have it written again by each new
// leader, and the operator would have to skip every copy.
func (p *proposer) catchUp() {
	for {
		if _, err := p.write(nil); err == nil {
			close(p.route.caughtUp)
			return
		}
		if !sleep(p.route.ctx, retryInterval) {
			return
		}
	}
}

// gather waits for one request and takes all that wait with it.
func (p *proposer) gather() (commands, barriers []*request) {
	for size := 0; size < entryBytes; {
		if len(commands)+len(barriers) > 0 && len(p.route.queue) == 0 {
			break
		}
		select {
		case <-p.route.ctx.Done():
			return nil, nil
		case req := <-p.route.queue:
			switch {
			case req.ctx.Err() != nil: // Nobody is waiting for it any more.
			case len(req.command) == 0:
				barriers = append(barriers, req)
				size += frameHeader
			default:
				commands = append(commands, req)
				size += len(req.command)
			}
		}
	}
	return commands, barriers
}

// commit writes one entry. Any entry serves as the barrier for those who waited with it.
func (p *proposer) commit(commands, barriers []*request) {
	results, err := p.write(commands)
	for i, req := range commands {
		if err != nil {
			req.answer(reply{err: err})
		} else {
			req.answer(reply{result: results[i]})
		}
	}
	for _, req := range barriers {
		index := p.replica.machine.applied()
		p.replica.transport.commits.release(index)
		req.answer(reply{index: index, err: err})
	}
}

func (p *proposer) write(commands []*request) (_ []store.Result, err error) {
	r := p.replica
	defer func() {
		if p.transfer.stuck(err, time.Now(), r.raft.ReloadableConfig().ElectionTimeout) {
			r.fail(errors.New("a transfer of the lead has stuck, and this node can write nothing; start it again"))
		}
	}()
	if len(commands) == 0 && r.raft.LastIndex() < r.machine.applied()+maxBarriers {
		if err := await(p.route.ctx, r.raft.Barrier(peerTimeout)); err != nil {
			return nil, err
		}
		return nil, r.ctx.Err() // A barrier also passes a store that has stopped applying.
	}
	list := make([][]byte, len(commands))
	for i, req := range commands {
		list[i] = req.command
	}
	r.metrics.entryCommands.Observe(float64(len(commands)))
	future := r.raft.Apply(store.EncodeEntry(time.Now(), list), peerTimeout)
	if err := await(p.route.ctx, future); err != nil {
		return nil, err
	}
	done := future.Response().(outcome)
	if done.err == nil && len(done.results) != len(commands) {
		return nil, fmt.Errorf("entry %d was passed over by a newer copy of the store", future.Index())
	}
	return done.results, done.err
}

// transferWatch notices that an interrupted transfer has left raft refusing every
// write; only a restart clears that (hashicorp/raft#696).
type transferWatch struct {
	mu          sync.Mutex
	first, last time.Time // of an unbroken run of refusals
}

// stuck is told the outcome of each write. A refused write is tried again at
// once, so a pause between refusals means that they are of different transfers.
func (w *transferWatch) stuck(err error, now time.Time, election time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		w.last = time.Time{}
		return false
	}
	if now.Sub(w.last) > 2*election {
		w.first = now
	}
	w.last = now
	return now.Sub(w.first) > stuckElections*election
}
