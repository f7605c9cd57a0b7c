package cluster

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

// maxIntroductionBytes is many times what maxAcquaintances marks take.
const maxIntroductionBytes = 1 << 20

var errNoIntroduction = errors.New("it runs a release from before the cluster's format; upgrade it")

// introduction is what each end of a new connection says first.
type introduction struct {
	identity
	Address string   `json:"address"`
	Members []string `json:"members"` // their names
	Led     bool     `json:"led"`     // it has a leader

	Mark mark `json:"mark"`
	Sure bool `json:"sure"` // see witness.sure
	// Remembers is its memory of all its peers, since it does not yet know which this is.
	Remembers map[string]mark `json:"remembers"`
	ShortDisk bool            `json:"short_disk"`
}

// verdict is what each end says next: whether it is not the node that the other remembers.
type verdict struct {
	Copy bool `json:"copy"`
}

// vet passes a connection on to its protocol, or refuses it. The connection must be closed
// when the returned context ends.
func (w *witness) vet(ctx context.Context, conn net.Conn, proto string, introduces bool) (context.Context, error) {
	if proto != protoCall {
		select {
		case <-w.announced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	switch {
	case introduces:
		return w.introduce(conn)
	case proto == protoRaft && w.replica.Store().Format() >= 2:
		// Such a release can only be running on a copy from before the raise.
		return nil, errNoIntroduction
	}
	return context.Background(), nil
}

// introduce is the same at both ends. Each says how far it remembers the other to have
// got, and the other then looks at where it is now. That order keeps a node that is merely
// busy from ever being behind the memory of it.
func (w *witness) introduce(conn net.Conn) (context.Context, error) {
	r := w.replica
	own := introduction{
		identity: *r.identity.Load(), Address: r.self.Address, Members: r.servers().names(), Led: r.Leader() != "",
		Mark: w.mark(), Sure: w.sure.Load(), Remembers: w.marks(), ShortDisk: r.disk.short(),
	}
	peer, err := exchange(conn, own)
	if err != nil {
		return nil, err
	}
	doubt := w.doubt(own, peer)
	other, err := exchange(conn, verdict{doubt != ""})
	switch {
	case err != nil:
		return nil, err
	case doubt != "" && other.Copy:
		// Each has a history that the other lacks, and nothing says which is the true one.
		r.faults.report(OtherCluster, peer.Name, fmt.Sprintf("%s, at %s, belongs to a copy of this whole cluster, or this node does", peer.Name, peer.Address))
		return nil, errors.New("it belongs to a copy of this cluster")
	case doubt != "":
		r.dismiss(&DismissedError{Fault: Copy, Reason: doubt})
		return nil, errors.New(doubt)
	case other.Copy:
		err := fmt.Errorf("refused a node that calls itself %s, at %s: its data is an old copy, or it has a twin", peer.Name, peer.Address)
		r.faults.report(Copy, peer.Name, err.Error())
		return nil, err
	}
	if len(peer.Lineage) > 0 && len(peer.Members) > 0 && !slices.EqualFunc(peer.Lineage, own.Lineage, sameButForSkips) {
		w.noteStranger(peer)
	}
	if !peer.Sure || peer.ID == own.ID {
		return context.Background(), nil
	}
	if !own.Sure {
		own.Mark = mark{}
	}
	return w.meet(peer, own.Remembers[withoutSuffix(peer.ID)], own.Mark)
}

// doubt says why this node cannot be the one that a peer knows, if so.
func (w *witness) doubt(own, peer introduction) string {
	if sameButForSkips(peer.ID, own.ID) && peer.Mark.Nonce != own.Mark.Nonce && peer.Sure && !own.Sure {
		return fmt.Sprintf("this node's data is a copy: a twin of it is already running at %s", peer.Address)
	}
	if m, met := peer.Remembers[withoutSuffix(own.ID)]; met && !w.reached(m) {
		return fmt.Sprintf("this node has gone back in time, or has a twin: %s has met a later %s, whose votes and writes this copy of the data lacks", peer.Name, own.Name)
	}
	return ""
}

// exchange sends a message and reads one. It reads no further, since another protocol follows.
func exchange[T any](conn net.Conn, own T) (other T, err error) {
	data, err := json.Marshal(own)
	if err != nil {
		return other, err
	}
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)); err != nil {
		return other, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return other, err
	}
	if size > maxIntroductionBytes {
		return other, fmt.Errorf("an introduction of %d bytes is too long", size)
	}
	data = make([]byte, size)
	if _, err := io.ReadFull(conn, data); err != nil {
		return other, err
	}
	err = json.Unmarshal(data, &other)
	return other, err
}
