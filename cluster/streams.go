package cluster

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// snapshotSilence is how long a follower waits for more of a snapshot. Raft reads
// it on its main loop, so until then the node cannot vote for another leader.
const snapshotSilence = 5 * time.Second

// raftStreams are the connections under raft's transport.
type raftStreams struct {
	*inbox
	network  *network
	witness  *witness
	accepted sync.Map // of *acceptedConn, while they are open
}

func (s *raftStreams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.network.dial(s.network.ctx, serverAt(address), protoRaft)
}

func (s *raftStreams) Accept() (net.Conn, error) {
	conn, err := s.inbox.Accept()
	if err != nil {
		return nil, err
	}
	accepted := &acceptedConn{conn, s}
	s.accepted.Store(accepted, nil)
	return accepted, nil
}

type acceptedConn struct {
	net.Conn
	streams *raftStreams
}

func (c *acceptedConn) Close() error {
	c.streams.accepted.Delete(c)
	return c.Conn.Close()
}

// relay passes calls on to raft, and bounds the silence in those that bring a snapshot.
func (s *raftStreams) relay(from <-chan raft.RPC, to chan<- raft.RPC) {
	for {
		var call raft.RPC
		select {
		case call = <-from:
		case <-s.ctx.Done():
			return
		}
		if req, ok := call.Command.(*raft.AppendEntriesRequest); ok {
			s.witness.advance(serverAt(raft.ServerAddress(req.Addr)).ID, req.Term, req.LeaderCommitIndex)
		}
		if call.Reader != nil {
			call.Reader = watchedReader{call.Reader, s}
		}
		select {
		case to <- call:
		case <-s.ctx.Done():
			return
		}
	}
}

type watchedReader struct {
	io.Reader
	streams *raftStreams
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(snapshotSilence, r.streams.hangUp).Stop()
	return r.Reader.Read(p)
}

// hangUp closes every accepted connection, since a call does not say which it came on.
// Live peers dial again.
func (s *raftStreams) hangUp() {
	for conn := range s.accepted.Range {
		conn.(*acceptedConn).Close()
	}
}
