package node

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A port serves this many connections, if the process may open enough files.
	maxConnections = 8192
	// idleGrace lets a connection send its first request, or its next, before it must give way.
	idleGrace = 100 * time.Millisecond
)

// connectionLimit leaves a third of the files to the peers, the queue and the data.
func connectionLimit() int {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return maxConnections
	}
	return int(min(maxConnections, files.Cur/3))
}

// limitListener has a fixed number of places. When none is free, the connection that has
// been without a request for longest gives way; if each has one, the newcomer waits.
type limitListener struct {
	net.Listener
	places chan struct{}
	closed chan struct{}
	once   sync.Once

	// These are in Unix milliseconds, and zero until it happens.
	evictedAt, waitedAt atomic.Int64
	evictions           atomic.Int64

	mu   sync.Mutex
	idle list.List // of *limitedConn, oldest first
}

func newLimitListener(l net.Listener, places int) *limitListener {
	return &limitListener{Listener: l, places: make(chan struct{}, places), closed: make(chan struct{})}
}

func (l *limitListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if !l.takePlace() {
		conn.Close()
		return nil, net.ErrClosed
	}
	return &limitedConn{TCPConn: conn.(*net.TCPConn), release: sync.OnceFunc(func() { <-l.places })}, nil
}

func (l *limitListener) takePlace() bool {
	for began := time.Now(); ; {
		select {
		case l.places <- struct{}{}:
			return true
		default:
		}
		if l.evict() {
			continue
		}
		if time.Since(began) > 2*idleGrace {
			l.waitedAt.Store(time.Now().UnixMilli())
		}
		select {
		case l.places <- struct{}{}:
			return true
		case <-time.After(idleGrace / 10):
		case <-l.closed:
			return false
		}
	}
}

func (l *limitListener) evict() bool {
	l.mu.Lock()
	oldest := l.idle.Front()
	if oldest == nil || time.Since(oldest.Value.(*limitedConn).idleSince) < idleGrace {
		l.mu.Unlock()
		return false
	}
	conn := l.idle.Remove(oldest).(*limitedConn)
	conn.inIdle = nil
	l.mu.Unlock()

	l.evictions.Add(1)
	l.evictedAt.Store(time.Now().UnixMilli())
	conn.Close()
	return true
}

// track is the server's ConnState. A connection counts as idle until its headers are whole.
func (l *limitListener) track(conn net.Conn, state http.ConnState) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	c := conn.(*limitedConn)
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.inIdle != nil {
		l.idle.Remove(c.inIdle)
		c.inIdle = nil
	}
	if state == http.StateNew || state == http.StateIdle {
		c.inIdle, c.idleSince = l.idle.PushBack(c), time.Now()
	}
}

func (l *limitListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// limitedConn embeds the concrete type because net/http needs its CloseWrite
// to deliver a refusal to a client that is still sending.
type limitedConn struct {
	*net.TCPConn
	release func()

	// The listener's lock guards these.
	inIdle    *list.Element
	idleSince time.Time
}

func (c *limitedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}
