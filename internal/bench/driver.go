package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/e2e/rig"
)

const (
	// answerWait is how long WeCom waits.
	answerWait = 5 * time.Second
	maxAnswer  = 64 << 10
	// maxIdle is nginx's. A server closes a connection that has been idle for much longer.
	maxIdle = time.Minute
)

// reply is what came of a press. Its body is read only once the clock has stopped.
type reply struct {
	press
	began, ended time.Time
	body         []byte
	err          error
}

func (r reply) took() time.Duration { return r.ended.Sub(r.began) }

// connection carries one press at a time. It does without http.Client, whose
// goroutines would take processor time from the system being measured.
type connection struct {
	target string
	conn   net.Conn // nil until it is used, and after a failure
	reader *bufio.Reader
	usedAt time.Time
}

func (c *connection) send(p press, began time.Time) reply {
	body, err := c.exchange(p.request)
	if err != nil {
		c.close()
	}
	return reply{press: p, began: began, ended: time.Now(), body: body, err: err}
}

func (c *connection) exchange(request []byte) (body []byte, err error) {
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.target, answerWait); err != nil {
			return nil, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	if err := c.conn.SetDeadline(time.Now().Add(answerWait)); err != nil {
		return nil, err
	}
	if _, err := c.conn.Write(request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.ContentLength < 0 || response.ContentLength > maxAnswer {
		return nil, fmt.Errorf("%s with a length of %d", response.Status, response.ContentLength)
	}
	body = make([]byte, response.ContentLength)
	if _, err := io.ReadFull(response.Body, body); err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return body, nil
}

func (c *connection) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// closedLoop is connections that each send a press as soon as the last is answered.
type closedLoop []connection

func newClosedLoop(targets []string, connections int) closedLoop {
	loop := make(closedLoop, connections)
	for i := range loop {
		loop[i].target = targets[i%len(targets)]
	}
	return loop
}

// drive sends the presses in order, so neighbours race. If ctx ends first, it
// returns the replies so far.
func (l closedLoop) drive(ctx context.Context, presses []press) []reply {
	replies := make([]reply, len(presses))
	var taken atomic.Int64
	var senders sync.WaitGroup
	for i := range l {
		senders.Go(func() {
			for ctx.Err() == nil {
				n := int(taken.Add(1)) - 1
				if n >= len(presses) {
					return
				}
				replies[n] = l[i].send(presses[n], time.Now())
			}
		})
	}
	senders.Wait()
	return replies[:min(int(taken.Load()), len(presses))]
}

func (l closedLoop) close() {
	for i := range l {
		l[i].close()
	}
}

// openLoop sends presses as people do: at random moments, however slow the answers.
type openLoop struct {
	targets []string
	rate    int // a second, on average
	// watch, if set, sees each reply as it comes, on any goroutine.
	watch func(reply)
}

// drive sends presses until they run out or ctx ends, and waits for their
// replies. Each is timed from when it was due, so a stall hides nothing.
func (l openLoop) drive(ctx context.Context, presses []press) []reply {
	replies := make([]reply, len(presses))
	pools := make([]pool, len(l.targets))
	arrivals := rand.New(rand.NewPCG(1, 1)) // the same for every system
	var senders sync.WaitGroup
	sent := 0
	for next := time.Now(); sent < len(presses) && rig.Pause(ctx, time.Until(next)); sent++ {
		n, target, due := sent, sent%len(pools), next
		senders.Go(func() {
			c := pools[target].take(l.targets[target])
			replies[n] = c.send(presses[n], due)
			pools[target].put(c)
			if l.watch != nil {
				l.watch(replies[n])
			}
		})
		next = next.Add(time.Duration(arrivals.ExpFloat64() * float64(time.Second) / float64(l.rate)))
	}
	senders.Wait()
	for i := range pools {
		closedLoop(pools[i].idle).close()
	}
	return replies[:sent]
}

// pool holds the idle connections to one target.
type pool struct {
	mu   sync.Mutex
	idle []connection
}

func (p *pool) take(target string) connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return connection{target: target}
	}
	c := p.idle[last]
	p.idle = p.idle[:last]
	if time.Since(c.usedAt) > maxIdle {
		c.close()
	}
	return c
}

func (p *pool) put(c connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.usedAt = time.Now()
	p.idle = append(p.idle, c)
}
