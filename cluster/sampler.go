package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
	"dibs/store/kv"
)

const (
	callSample = "cluster.sample"

	// samplePrefix begins the extensions of an entry that asks for a sample. A kv.Place follows.
	samplePrefix = "sample "
	// A stretch is sliceBytes times slicesPerStretch, with a rest after each slice. Every
	// node must cut the same stretches, so these belong to the format.
	sliceBytes       = 128 << 10
	slicesPerStretch = 16
)

// sample is the digest of one stretch of a store's contents, at one entry.
type sample struct {
	Sum  string   `json:"sum"`
	Next kv.Place `json:"next"`
}

// sampler takes the samples that the log asks for, beside the applying of later entries.
type sampler struct {
	replica *replica
	latest  atomic.Pointer[sampling]
}

type sampling struct {
	index  uint64
	cancel context.CancelFunc
	done   chan struct{}
	sample sample
	err    error
}

func isSample(entry *raft.Log) bool {
	return entry.Type == raft.LogCommand && bytes.HasPrefix(entry.Extensions, []byte(samplePrefix))
}

// begin is called while the store is exactly at the entry.
func (s *sampler) begin(entry *raft.Log) {
	r := s.replica
	ctx, cancel := context.WithCancel(r.ctx)
	next := &sampling{index: entry.Index, cancel: cancel, done: make(chan struct{})}
	if old := s.latest.Swap(next); old != nil {
		old.cancel()
	}
	snapshot, err := r.Store().Snapshot()
	r.workers.Go(func() {
		defer close(next.done)
		defer cancel()
		if next.err = err; err == nil {
			next.sample, next.err = takeSample(ctx, snapshot, entry.Extensions[len(samplePrefix):])
		}
	})
}

func takeSample(ctx context.Context, snapshot *store.Snapshot, place []byte) (sample, error) {
	defer snapshot.Close()
	var from kv.Place
	if err := json.Unmarshal(place, &from); err != nil {
		return sample{}, err
	}
	digest := store.NewDigest(from)
	for range slicesPerStretch {
		began := time.Now()
		if err := snapshot.AddTo(digest, sliceBytes); err != nil {
			return sample{}, err
		}
		// The rest is bounded, since the file grows for as long as the snapshot is open.
		if !digest.Next.AtEnd() && !sleep(ctx, min(4*time.Since(began), 10*time.Millisecond)) {
			return sample{}, ctx.Err()
		}
	}
	return sample{Sum: digest.Sum(), Next: digest.Next}, nil
}

// askAll has the leader put an entry in the log, and returns each member's sample at it.
func (s *sampler) askAll(ctx context.Context, members servers, from kv.Place) ([]Answer[sample], error) {
	r := s.replica
	ctx, cancel := context.WithTimeout(ctx, stretchTimeout)
	defer cancel()
	place, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	future := r.raft.ApplyLog(raft.Log{Extensions: append([]byte(samplePrefix), place...)}, peerTimeout)
	if err := await(ctx, future); err != nil {
		return nil, err
	}
	r.transport.commits.release(future.Index())
	return eachAtOnce(members, func(member server) (sample, error) {
		return ask[sample](ctx, r.calls, member, callSample, future.Index())
	}), nil
}

func (s *sampler) answerSample(ctx context.Context, index uint64) (sample, error) {
	if err := s.replica.machine.waitFor(ctx, index); err != nil {
		return sample{}, err
	}
	taken := s.latest.Load()
	if taken == nil || taken.index != index {
		return sample{}, fmt.Errorf("it passed over entry %d while catching up", index)
	}
	select {
	case <-taken.done:
		return taken.sample, taken.err
	case <-ctx.Done():
		return sample{}, ctx.Err()
	}
}
