package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// These records lie beside the votes, so a copy of the one is a copy of the other.
const (
	startsKey    = "DibsStarts"
	memoryKey    = "DibsMemory"
	dismissalKey = "DibsDismissal"
)

// startsKept outlasts an hour of restarts every 5 s while a peer is down.
const startsKept = 1000

// mark is how far a node had got in one of its starts. It claims only what is on that
// node's disk, so no crash can take a node back behind a mark.
type mark struct {
	// Start counts the starts, which a copy does too. Nonce tells them apart.
	Start uint64 `json:"start"`
	Nonce string `json:"nonce"`
	Term  uint64 `json:"term"`
	// Index is of a committed entry, since any other may rightly be cut from a log.
	Index uint64 `json:"index"`
}

// starts are a node's own, oldest first, each with where it ended. The last is the present one.
type starts []mark

// reached reports whether the node has been at a mark, given where it is now. A start
// that is too old to be listed gets the benefit of the doubt.
func (s starts) reached(m mark, term, index uint64) bool {
	i := slices.IndexFunc(s, func(own mark) bool { return own.Nonce == m.Nonce })
	switch {
	case i < 0:
		return m.Start < s[0].Start
	case i < len(s)-1:
		term, index = s[i].Term, s[i].Index
	}
	return m.Term <= term && m.Index <= index
}

// recordStart closes the last start where the files now stand, and adds a new one.
func (f *files) recordStart() (list starts, err error) {
	if err := f.getChecked(startsKey, &list); err != nil {
		return nil, err
	}
	next := mark{Start: 1, Nonce: randomID()}
	if len(list) > 0 {
		last, err := f.log.LastIndex()
		if err != nil {
			return nil, err
		}
		ended := &list[len(list)-1]
		ended.Term, _ = f.log.GetUint64([]byte(termKey)) // A node that never had a term has no record of one.
		ended.Index, next.Start = max(last, f.store.Position().Index), ended.Start+1
	}
	list = append(list[max(len(list)+1-startsKept, 0):], next)
	return list, setChecked(f.log, startsKey, list)
}

// memory is what a node keeps of the others from one start to the next.
type memory struct {
	// Marks are by id, less the suffix of any skip.
	Marks map[string]mark `json:"marks"`
	// Led is when this node last had a leader.
	Led time.Time `json:"led"`
}

// dismissal is a reason never to start again from these files. A recovery, which gives
// the node a new id, lifts it.
type dismissal struct {
	ID string `json:"id"`
	DismissedError
}

func (f *files) checkNotDismissed() error {
	var d dismissal
	if err := f.getChecked(dismissalKey, &d); err != nil || !sameButForSkips(d.ID, f.identity.ID) {
		return err
	}
	return &d.DismissedError
}

// checked is JSON with a checksum. A changed digit in a mark would stop a sound peer.
type checked struct {
	Value json.RawMessage `json:"value"`
	Sum   uint32          `json:"sum"`
}

func setChecked(stable raft.StableStore, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return setJSON(stable, key, checked{data, crc32.Checksum(data, castagnoli)})
}

func (f *files) getChecked(key string, into any) error {
	data, err := f.log.Get([]byte(key))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	var record checked
	if err != nil || json.Unmarshal(data, &record) != nil || record.Sum != crc32.Checksum(record.Value, castagnoli) || json.Unmarshal(record.Value, into) != nil {
		return f.damaged(logFile, errors.Join(err, fmt.Errorf("its record %s is not as it was written", key)))
	}
	return nil
}
