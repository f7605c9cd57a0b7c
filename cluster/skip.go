package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// A command that panics is in the log, so it stops each node that reaches it. The
// operator has each stopped node skip it, and the nodes keep their logs and votes, so
// nothing else that was committed is lost.
//
// A node that has skipped must never meet one that has not, for that one may run a
// release in which the command works. So skipping adds a suffix to every member's id,
// made from the hash of the store just afterwards. Every connection names the id that it
// wants, so only nodes that came out with the same contents find each other, in any release.

// PanicError is a command that panicked, and so stopped this node.
type PanicError struct {
	*store.PanicError
	// Ref names the command to Skip, alike on every node.
	Ref string
}

// withRef turns the store's report of a panic among the entries into a *PanicError.
func withRef(err error, entries []*raft.Log) error {
	p, ok := errors.AsType[*store.PanicError](err)
	if !ok {
		return err
	}
	entry := entries[slices.IndexFunc(entries, func(e *raft.Log) bool { return e.Index == p.Index })]
	return &PanicError{PanicError: p, Ref: commandRef(entry, p.Position)}
}

// commandRef ends with a checksum, so that neither a slip of the hand nor another
// leader's entry at the same index can be taken for the command.
func commandRef(entry *raft.Log, position int) string {
	sum := sha256.Sum256(append(fmt.Appendf(nil, "%d %d %d ", entry.Index, entry.Term, position), entry.Data...))
	return fmt.Sprintf("%d-%d-%x", entry.Index, position, sum[:4])
}

// skipRecord is the latest skip, kept beside the votes. One that a crash
// interrupts is finished when the files are next opened.
type skipRecord struct {
	Ref   string `json:"ref"`
	Index uint64 `json:"index"`
	// Positions are the command's in its entry, and those of others there that panic too.
	Positions []int `json:"positions"`
	Done      bool  `json:"done"`
}

const skipKey = "DibsSkip"

// Skipped says what a skip left out.
type Skipped struct {
	Index     uint64
	Positions []int
}

// Skip makes a stopped node apply its log up to a command that panicked, without that
// command, and without any other in the same entry that panics. From then on the node
// works only with nodes that have done the same, and with those that join empty.
func Skip(folder DataFolder, ref string) (_ Skipped, err error) {
	if _, err := os.Stat(filepath.Join(folder.Dir, string(storeFile))); err != nil {
		return Skipped{}, fmt.Errorf("%s holds no node's data: %w", folder.Dir, err)
	}
	f, err := openFiles(folder)
	if err != nil {
		return Skipped{}, err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	skip, err := f.latestSkip()
	if err == nil && skip.Ref != ref {
		if skip, err = f.findCommand(ref); err == nil {
			err = f.skip(&skip)
		}
	}
	return Skipped{Index: skip.Index, Positions: skip.Positions}, err
}

func (f *files) findCommand(ref string) (skipRecord, error) {
	skip := skipRecord{Ref: ref, Positions: []int{0}}
	if _, err := fmt.Sscanf(ref, "%d-%d-", &skip.Index, &skip.Positions[0]); err != nil {
		return skip, refuse("%q does not name a command; copy it from the message of the node that stopped", ref)
	}
	if skip.Index <= f.store.Position().Index {
		return skip, fmt.Errorf("%w: it has already applied entry %d", ErrCannotSkip, skip.Index)
	}
	var entry raft.Log
	err := f.log.GetLog(skip.Index, &entry)
	if errors.Is(err, raft.ErrLogNotFound) || err == nil && commandRef(&entry, skip.Positions[0]) != ref {
		return skip, fmt.Errorf("%w: its log does not hold %s, so either that is mistyped, or the command never reached this node", ErrCannotSkip, ref)
	}
	return skip, err
}

// skip may be repeated from any point at which it was interrupted.
func (f *files) skip(skip *skipRecord) error {
	if err := f.applyWithout(skip); err != nil {
		if f.store.Position().Index < skip.Index { // Nothing was left out, so the node may go on as it was.
			err = errors.Join(err, f.saveSkip(skipRecord{}))
		}
		return err
	}
	var suffix string
	err := f.store.View(func(tx *store.Tx) error {
		suffix = fmt.Sprintf("%d-%.8s", skip.Index, tx.Hash())
		return nil
	})
	if err == nil {
		err = f.renameMembers(suffix)
	}
	if err != nil {
		return err
	}
	// A node that joins must be sent the store, and never the entry. That stays, as
	// the first, for raft to match the next against: raft cannot send an entry
	// without the one before it.
	first, _, err := logRange(f.log)
	if err == nil && first < skip.Index {
		err = f.log.DeleteRange(first, skip.Index-1)
	}
	if err != nil {
		return err
	}
	skip.Done = true
	return f.saveSkip(*skip)
}

// applyWithout brings the store up to the skip's entry, and adds to its positions.
func (f *files) applyWithout(skip *skipRecord) error {
	entries, err := f.unapplied(skip.Index)
	if err != nil {
		return err
	}
	for {
		if err := f.saveSkip(*skip); err != nil {
			return err
		}
		err := f.replay(entries, skip.Positions)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: it has yet to receive a restored store that comes before the command", ErrCannotSkip)
		}
		p, panicked := errors.AsType[*PanicError](err)
		if !panicked || p.Index != skip.Index || slices.Contains(skip.Positions, p.Position) {
			return err
		}
		skip.Positions = append(skip.Positions, p.Position)
	}
}

// renameMembers gives the suffix to every id that this node holds. The lineage gets it
// too, so that a node which has not skipped cannot be added with its data.
func (f *files) renameMembers(suffix string) error {
	rename := func(members []byte) []byte {
		configuration := raft.DecodeConfiguration(members)
		for i, member := range configuration.Servers {
			s := serverAt(member.Address)
			s.ID = withSuffix(s.ID, suffix)
			configuration.Servers[i].ID, configuration.Servers[i].Address = s.raftID(), s.raftAddress()
		}
		return raft.EncodeConfiguration(configuration)
	}
	at := f.store.Position()
	at.Members = rename(at.Members)
	if err := f.store.SetPosition(at); err != nil {
		return err
	}
	later, err := f.unapplied(math.MaxUint64)
	if err != nil {
		return err
	}
	for _, entry := range later {
		if entry.Type == raft.LogConfiguration {
			entry.Data = rename(entry.Data)
			if err := f.log.StoreLog(entry); err != nil {
				return err
			}
		}
	}
	f.identity.ID = withSuffix(f.identity.ID, suffix)
	if n := len(f.identity.Lineage); n > 0 {
		f.identity.Lineage[n-1] = withSuffix(f.identity.Lineage[n-1], suffix)
	}
	return f.identity.save(f.log)
}

// withSuffix replaces the suffix of any earlier skip.
func withSuffix(id, suffix string) string { return withoutSuffix(id) + "-" + suffix }

func withoutSuffix(id string) string {
	id, _, _ = strings.Cut(id, "-")
	return id
}

// sameButForSkips reports whether two ids began as one.
func sameButForSkips(a, b string) bool { return withoutSuffix(a) == withoutSuffix(b) }

func (f *files) finishInterruptedSkip() error {
	skip, err := f.latestSkip()
	if err != nil || skip.Ref == "" || skip.Done {
		return err
	}
	return f.skip(&skip)
}

func (f *files) latestSkip() (skip skipRecord, err error) {
	err = getJSON(f.log, skipKey, &skip)
	return skip, err
}

func (f *files) saveSkip(skip skipRecord) error { return setJSON(f.log, skipKey, skip) }
