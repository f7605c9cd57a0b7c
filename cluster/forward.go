package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"dibs/store"
)

// A follower hands requests to the leader over one lasting connection. Each side
// writes all the frames that are waiting before it flushes, so a busy cluster
// pays for a system call and a TLS record per batch, not per press.
type frame struct {
	id   uint64
	kind frameKind
	body []byte
}

type frameKind byte

const (
	frameRequest frameKind = iota + 1 // a command, or nothing for a barrier
	frameResult                       // a command's result
	frameIndex                        // a barrier's index
	frameRefused                      // why the request can never succeed
	frameRetry                        // why it did not this time
)

const (
	frameHeader   = 8 + 1 + 4 // id, kind, length of the body
	maxFrameBytes = 64 << 20
	frameBuffer   = 64 << 10
)

var errConnectionLost = errors.New("lost the connection to the leader")

// write leaves errors to the next Flush.
func (f frame) write(w *bufio.Writer) {
	header := binary.BigEndian.AppendUint64(w.AvailableBuffer(), f.id)
	header = append(header, byte(f.kind))
	_, _ = w.Write(binary.BigEndian.AppendUint32(header, uint32(len(f.body))))
	_, _ = w.Write(f.body)
}

func readFrame(r *bufio.Reader) (frame, error) {
	header, err := r.Peek(frameHeader)
	if err != nil {
		return frame{}, err
	}
	f := frame{id: binary.BigEndian.Uint64(header), kind: frameKind(header[8])}
	size := binary.BigEndian.Uint32(header[9:])
	if size > maxFrameBytes {
		return frame{}, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	_, _ = r.Discard(frameHeader) // It was just peeked.
	f.body = make([]byte, size)
	_, err = io.ReadFull(r, f.body)
	return f, err
}

// writeQueued writes what arrives on a queue, flushing whenever it runs dry.
func writeQueued[T any](ctx context.Context, conn net.Conn, queue <-chan T, write func(*bufio.Writer, T)) {
	w := bufio.NewWriterSize(conn, frameBuffer)
	for {
		select {
		case item := <-queue:
			write(w, item)
		case <-ctx.Done():
			return
		}
		if len(queue) == 0 {
			runtime.Gosched() // Lets goroutines that are about to queue something share the flush.
		}
		if len(queue) == 0 && w.Flush() != nil {
			return
		}
	}
}

// forward carries a route's queue to the leader until the route ends.
func (r *replica) forward(route *route) {
	for pause := retryInterval; route.ctx.Err() == nil; pause = min(2*pause, resendInterval) {
		conn, err := r.network.dial(route.ctx, route.leader, protoForward)
		if route.blocked.Store(err != nil); err != nil {
			r.replaceIfDead(route, pause)
			continue
		}
		began := time.Now()
		(&leaderConn{conn: conn, sent: map[uint64]*request{}}).run(route)
		if time.Since(began) > resendInterval {
			pause = retryInterval
		}
		sleep(route.ctx, pause)
	}
}

// leaderConn is the follower's end of one connection.
type leaderConn struct {
	conn net.Conn

	mu     sync.Mutex
	sent   map[uint64]*request // not yet answered
	lastID uint64
}

func (c *leaderConn) run(r *route) {
	ctx, cancel := context.WithCancel(r.ctx)
	context.AfterFunc(ctx, func() { c.conn.Close() })
	var reading sync.WaitGroup
	reading.Go(func() {
		defer cancel()
		c.receive()
	})
	writeQueued(ctx, c.conn, r.queue, c.send)
	cancel()
	reading.Wait()
	for _, req := range c.sent {
		req.answer(reply{err: errConnectionLost})
	}
}

func (c *leaderConn) send(w *bufio.Writer, req *request) {
	if req.ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.sent[id] = req
	c.mu.Unlock()
	frame{id: id, kind: frameRequest, body: req.command}.write(w)
}

// receive gives up once an answer has been awaited through two silent periods in a
// row: this connection can die while raft's own connections live.
func (c *leaderConn) receive() {
	r := bufio.NewReaderSize(c.conn, frameBuffer)
	for awaiting := false; ; {
		if r.Buffered() < frameHeader {
			_ = c.conn.SetReadDeadline(time.Now().Add(peerTimeout / 2)) // A closed connection fails the read.
			_, err := r.Peek(frameHeader)
			if errors.Is(err, os.ErrDeadlineExceeded) && !awaiting {
				c.mu.Lock()
				awaiting = len(c.sent) > 0
				c.mu.Unlock()
				continue
			}
			if err != nil {
				return
			}
			_ = c.conn.SetReadDeadline(time.Now().Add(peerTimeout))
		}
		f, err := readFrame(r)
		if err != nil {
			return
		}
		awaiting = false
		c.mu.Lock()
		req := c.sent[f.id]
		delete(c.sent, f.id)
		c.mu.Unlock()
		if req != nil {
			req.answer(f.reply())
		}
	}
}

func (f frame) reply() reply {
	switch {
	case f.kind == frameResult:
		return reply{result: store.ResultOf(f.body)}
	case f.kind == frameIndex && len(f.body) == 8:
		return reply{index: binary.BigEndian.Uint64(f.body)}
	case f.kind == frameRefused:
		return reply{err: &RefusedError{Reason: string(f.body)}}
	}
	return reply{err: errors.New(string(f.body))}
}

// answered is a reply on its way back to a follower.
type answered struct {
	reply
	id      uint64
	barrier bool
}

func (a answered) frame() frame {
	switch {
	case isRefusal(a.err):
		return frame{a.id, frameRefused, []byte(a.err.Error())}
	case a.err != nil:
		return frame{a.id, frameRetry, []byte(a.err.Error())}
	case a.barrier:
		return frame{a.id, frameIndex, binary.BigEndian.AppendUint64(nil, a.index)}
	}
	return frame{a.id, frameResult, a.result.Bytes()}
}

func (r *replica) serveForwards() {
	for {
		conn, err := r.network.inboxes[protoForward].Accept()
		if err != nil {
			return
		}
		// A request is never passed on a second time, so none can circle.
		if route := r.route.Load(); route.local {
			r.workers.Go(func() { route.serveFollower(conn) })
		} else {
			conn.Close()
		}
	}
}

// serveFollower is the leader's end of one connection, which ends with the term.
func (r *route) serveFollower(conn net.Conn) {
	ctx, cancel := context.WithCancel(r.ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	// Each request holds a slot until its answer is written, so answering never blocks.
	slots := make(chan struct{}, maxWaiting)
	answers := make(chan answered, maxWaiting)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer cancel()
	writing.Go(func() {
		defer cancel()
		writeQueued(ctx, conn, answers, func(w *bufio.Writer, a answered) {
			a.frame().write(w)
			<-slots
		})
	})

	reader := bufio.NewReaderSize(conn, frameBuffer)
	for {
		f, err := readFrame(reader)
		if err != nil || f.kind != frameRequest {
			return
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		req := &request{ctx: ctx, command: f.body, answer: func(a reply) { answers <- answered{a, f.id, len(f.body) == 0} }}
		if err := r.enqueue(req); err != nil {
			req.answer(reply{err: err})
		}
	}
}
