package faults

import (
	"context"
	"net"
	"sync"
	"testing"

	"dibs/internal/e2e/rig"
)

// A valve lets bytes through, or holds them until it opens again, as TCP does
// across a partition. So messages from before a partition arrive after it.
type valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

func (v *valve) shut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		v.opened = make(chan struct{})
	}
}

func (v *valve) open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

func (v *valve) pass(ctx context.Context) bool {
	v.mu.Lock()
	opened := v.opened
	v.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// A relay carries the connections that one node makes to another.
type relay struct {
	address     string
	there, back valve

	mu      sync.Mutex
	current context.Context // of the connections made since the last reset
	end     context.CancelFunc
}

// newRelay listens until the test ends. With no target, it hangs up at once.
func newRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{address: listener.Addr().String()}
	r.current, r.end = context.WithCancel(context.Background())
	var accepting, carrying sync.WaitGroup
	accepting.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			ctx := r.current
			r.mu.Unlock()
			carrying.Go(func() { r.carry(ctx, near, target) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		r.reset()
		carrying.Wait()
	})
	return r
}

// reset breaks every connection, and loses the bytes that are held.
func (r *relay) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end()
	r.current, r.end = context.WithCancel(context.Background())
}

func (r *relay) carry(ctx context.Context, near net.Conn, target string) {
	defer near.Close()
	if target == "" || !r.there.pass(ctx) {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { near.Close(); far.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var both sync.WaitGroup
	both.Go(func() { pour(ctx, far, near, &r.there); hangUp() })
	both.Go(func() { pour(ctx, near, far, &r.back); hangUp() })
	both.Wait()
}

// pour holds back the end of a stream too, since that is news like any other.
func pour(ctx context.Context, to, from net.Conn, v *valve) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !v.pass(ctx) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// A network is a relay for each ordered pair of nodes.
type network map[pair]*relay

type pair struct{ from, to *rig.Node }

// mute stops what one node says to another, whichever of them dialled.
func (n network) mute(from, to *rig.Node) {
	n[pair{from, to}].there.shut()
	n[pair{to, from}].back.shut()
}

// wall stops the connections that one node makes to another, as a firewall does.
func (n network) wall(from, to *rig.Node) {
	n[pair{from, to}].there.shut()
	n[pair{from, to}].back.shut()
}

func (n network) reset() {
	for _, r := range n {
		r.reset()
	}
}

func (n network) heal() {
	for _, r := range n {
		r.there.open()
		r.back.open()
	}
}
