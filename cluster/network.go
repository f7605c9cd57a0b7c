package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The peer port speaks three protocols, told apart by ALPN.
const (
	protoRaft    = "dibs-raft/1"
	protoForward = "dibs-forward/1"
	protoCall    = "dibs-call/1"
)

// introducing is a protocol with an introduction in front, which the first release lacks.
func introducing(proto string) string { return proto + "+introduction" }

// The accepting node speaks first, with one byte. In TLS 1.3 a client's handshake
// ends before the server has checked its certificate, so nothing else says that a dial succeeded.
const (
	handshakeOK byte = iota + 1
	handshakeOtherID
)

const (
	// anyNode stands for the id of whichever node answers at an address.
	anyNode = "any"

	// peerTimeout bounds a dial, a handshake and a raft RPC. At raft's customary
	// 10 s, one dead connection would silence heartbeats to a peer for as long.
	peerTimeout = 2 * time.Second
	// writeTimeout bounds a write that makes no progress, and with it how long a
	// frozen follower can pin the read transaction behind a snapshot.
	writeTimeout = 30 * time.Second
	// maxHandshakes bounds the connections that have not yet shown a certificate. The
	// oldest gives way, so that silent ones cannot keep a peer out.
	maxHandshakes = 256
)

// network is the peer port and the way to other nodes' ports: mutual TLS, with
// the id of the node that is wanted in the server name.
type network struct {
	id       string
	listener net.Listener
	log      *slog.Logger
	inboxes  map[string]*inbox
	witness  *witness // nil for a network that only makes calls, and introduces nobody

	credentials atomic.Pointer[credentials]
	peers       atomic.Pointer[[]Peer]
	// askedForOtherID is when a peer last asked here for another id: a cluster exists
	// which remembers an earlier node at this address.
	askedForOtherID atomic.Pointer[time.Time]

	ctx context.Context // ends when the network is cut, which closes every connection
	cut context.CancelFunc
}

func newNetwork(self server, listener net.Listener, log *slog.Logger) *network {
	n := &network{id: self.ID, listener: listener, log: log, inboxes: map[string]*inbox{}}
	n.ctx, n.cut = context.WithCancel(context.Background())
	for _, proto := range []string{protoRaft, protoForward, protoCall} {
		ctx, cancel := context.WithCancel(n.ctx)
		n.inboxes[proto] = &inbox{address: peerAddr(self.raftAddress()), conns: make(chan net.Conn), ctx: ctx, cancel: cancel}
	}
	return n
}

// serve accepts connections until the network is cut.
func (n *network) serve() {
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	context.AfterFunc(n.ctx, func() { n.listener.Close() })
	var slots [maxHandshakes]context.CancelFunc
	for next := 0; n.ctx.Err() == nil; next = (next + 1) % maxHandshakes {
		conn, err := n.listener.Accept()
		if err != nil {
			if sleep(n.ctx, 100*time.Millisecond) {
				n.log.Warn("cannot accept on the peer port", "error", err)
			}
			continue
		}
		if slots[next] != nil {
			slots[next]()
		}
		ctx, cancel := context.WithTimeout(n.ctx, peerTimeout)
		slots[next] = cancel
		handshakes.Go(func() {
			defer cancel()
			n.admit(ctx, n.closeOnCut(conn))
		})
	}
}

func (n *network) admit(ctx context.Context, raw net.Conn) {
	creds := n.credentials.Load()
	conn := tls.Server(raw, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{creds.pair},
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ClientCAs:              creds.roots,
		NextProtos:             []string{introducing(protoRaft), introducing(protoForward), introducing(protoCall), protoRaft, protoForward, protoCall},
		SessionTicketsDisabled: true,
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		if n.ctx.Err() == nil && !errors.Is(err, io.EOF) { // A port check only connects and leaves.
			n.log.Warn("refused a connection to the peer port", "from", raw.RemoteAddr().String(), "error", err)
		}
		raw.Close()
		return
	}
	state := conn.ConnectionState()
	proto := strings.TrimSuffix(state.NegotiatedProtocol, introducing(""))
	box, known := n.inboxes[proto]
	answer := handshakeOK
	forAnyone := state.ServerName == anyNode+peerDomain && proto == protoCall
	if state.ServerName != n.id+peerDomain && !forAnyone {
		n.askedForOtherID.Store(new(time.Now()))
		answer = handshakeOtherID
	}
	if _, err := conn.Write([]byte{answer}); err != nil || answer != handshakeOK || !known {
		raw.Close()
	} else if secured, err := n.secure(ctx, conn, proto); err == nil && !box.deliver(secured) {
		secured.Close()
	}
}

// secure has the witness vet a connection whose handshake is done, or closes it.
func (n *network) secure(ctx context.Context, conn *tls.Conn, proto string) (net.Conn, error) {
	raw := conn.NetConn()
	hangUp := func() { raw.Close() }
	life, err := context.Background(), error(nil)
	inTime := context.AfterFunc(ctx, hangUp)
	if n.witness != nil {
		life, err = n.witness.vet(ctx, conn, proto, conn.ConnectionState().NegotiatedProtocol != proto)
	}
	if !inTime() {
		err = ctx.Err()
	}
	if err != nil {
		hangUp()
		return nil, err
	}
	return securedConn{conn, raw, context.AfterFunc(life, hangUp)}, nil
}

// dial connects to a node. The address that this node's own settings give for
// the name comes first, so that a whole cluster can move; the address that the
// node announced comes second, so that one stale file does not strand it.
func (n *network) dial(ctx context.Context, to server, proto string) (net.Conn, error) {
	for _, peer := range *n.peers.Load() {
		if peer.Name == to.Name && peer.Address != to.Address {
			if conn, err := n.dialAddress(ctx, peer.Address, to.ID, proto, peerTimeout/2); err == nil {
				return conn, nil
			}
		}
	}
	return n.dialAddress(ctx, to.Address, to.ID, proto, peerTimeout)
}

func (n *network) dialAddress(ctx context.Context, address, id, proto string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	raw = n.closeOnCut(raw)
	creds := n.credentials.Load()
	protos := []string{proto}
	if n.witness != nil {
		protos = append(protos, introducing(proto))
	}
	conn := tls.Client(raw, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{creds.pair},
		RootCAs:      creds.roots,
		ServerName:   id + peerDomain,
		NextProtos:   protos,
	})
	inTime := context.AfterFunc(ctx, func() { raw.Close() })
	var answer [1]byte
	_, err = io.ReadFull(conn, answer[:])
	switch {
	case !inTime():
		err = fmt.Errorf("%s accepts connections but does not answer: %w", address, ctx.Err())
	case errors.As(err, new(*tls.CertificateVerificationError)):
		err = fmt.Errorf("%s does not hold a valid certificate of this cluster: %w", address, err)
	case err != nil:
		err = fmt.Errorf("greet %s: %w", address, err)
	case answer[0] != handshakeOK:
		err = fmt.Errorf("another node is at %s now, or this one has lost its data", address)
	default:
		secured, err := n.secure(ctx, conn, proto)
		if err != nil {
			return nil, fmt.Errorf("greet %s: %w", address, err)
		}
		return secured, nil
	}
	raw.Close()
	return nil, err
}

// closeOnCut has a connection closed when the network is cut.
func (n *network) closeOnCut(conn net.Conn) net.Conn {
	return &cuttableConn{Conn: conn, network: n.ctx, release: context.AfterFunc(n.ctx, func() { conn.Close() })}
}

type cuttableConn struct {
	net.Conn
	network context.Context
	release func() bool
}

// Write sends nothing once the network is cut, not even before the close lands:
// a node that could not record a vote relies on that.
func (c *cuttableConn) Write(p []byte) (int, error) {
	if c.network.Err() != nil {
		return 0, net.ErrClosed
	}
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *cuttableConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// securedConn closes without TLS's closing alert, which would wait on a frozen peer.
// Every protocol here frames its own messages, so a cut one is noticed.
type securedConn struct {
	net.Conn
	raw     net.Conn
	release func() bool
}

func (c securedConn) Close() error {
	c.release()
	return c.raw.Close()
}

// inbox is the net.Listener of one protocol.
type inbox struct {
	address peerAddr
	conns   chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
}

func (b *inbox) deliver(conn net.Conn) bool {
	select {
	case b.conns <- conn:
		return true
	case <-b.ctx.Done():
		return false
	}
}

func (b *inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (b *inbox) Close() error   { b.cancel(); return nil }
func (b *inbox) Addr() net.Addr { return b.address }

// peerAddr is the address that peers are told, which need not be the one bound.
type peerAddr string

func (peerAddr) Network() string  { return "tcp" }
func (a peerAddr) String() string { return string(a) }

// sleep waits, and reports whether ctx outlasted the wait.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
