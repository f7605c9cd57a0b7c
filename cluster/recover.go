package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// RecoverOptions name the survivor, as its Settings do.
type RecoverOptions struct {
	DataFolder
	Address string
	Rewind  store.Rewind // what to do about the history that may be lost
	// Confirm, if set, is shown the survivor first. After an error nothing has changed.
	Confirm func(Survivor) error
}

// Survivor is what a node holds, before a recovery.
type Survivor struct {
	Others    []string      // the other members
	LastEntry time.Time     // when a leader wrote the last entry that it has; zero if the log no longer says
	Summary   store.Summary // with the rest of its log applied
	Dismissed error         // why its peers would no longer have it, if so
}

// Recovered says what a recovery kept, and so what may be lost: whatever the other
// nodes decided after LastEntry.
type Recovered struct {
	Dropped []string // the other members, each of which must be wiped before it returns
	Index   uint64   // of the last entry that this node had
	// LastEntry is when a leader wrote that entry; zero if the log no longer says.
	LastEntry time.Time
	// Unconfirmed counts the entries that were kept though this node had not heard
	// that they were committed. Whoever sent them may have been told of a failure.
	Unconfirmed int
	Summary     store.Summary // after the rewind
	Cancelled   int           // unfinished cards
}

// Recover makes a stopped node the only member of a new cluster with its data. It
// is for when a majority is gone for good. If it is interrupted, run it again.
// A command in the log that panics gives a *PanicError, and must be skipped first.
func Recover(options RecoverOptions) (done Recovered, err error) {
	if _, err := os.Stat(filepath.Join(options.Dir, string(storeFile))); err != nil {
		return done, fmt.Errorf("%w in %s: %w", ErrNothingToRecover, options.Dir, err)
	}
	f, err := openFiles(options.DataFolder)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	first, last, err := logRange(f.log)
	if err != nil {
		return done, err
	}
	if last == 0 && f.store.Position().Index == 0 {
		return done, fmt.Errorf("%w in %s: this node never held a cluster's data", ErrNothingToRecover, options.Dir)
	}

	if err := f.confirm(options, last); err != nil {
		return done, err
	}
	if err := f.leaveCluster(last, &done); err != nil {
		return done, err
	}
	at := f.store.Position()
	done.Index = max(at.Index, last)
	done.Dropped = f.otherMembers()
	if done.Cancelled, err = f.store.Rewind(options.Rewind); err != nil {
		return done, err
	}

	// One index past the log, so that every node which joins is sent the store.
	alone := servers{{Name: options.Name, ID: f.identity.ID, Address: options.Address}}
	at.Index = done.Index + 1
	at.Members, at.MembersIndex = raft.EncodeConfiguration(alone.allVoting()), at.Index
	if err := f.store.SetPosition(at); err != nil {
		return done, err
	}
	if err := f.log.DeleteRange(first, last); err != nil {
		return done, err
	}
	return done, f.store.View(func(tx *store.Tx) error {
		done.Summary = tx.Summary()
		return nil
	})
}

func (f *files) confirm(options RecoverOptions, last uint64) error {
	if options.Confirm == nil {
		return nil
	}
	survivor := Survivor{Others: f.otherMembers(), LastEntry: f.writtenAt(last), Dismissed: f.checkNotDismissed()}
	entries, err := f.unapplied(last)
	if err != nil {
		return err
	}
	if survivor.Summary, err = f.store.SummaryAfter(beforeRestore(entries)); err != nil {
		// The recovery meets that again, and names the command.
		if survivor.Summary, err = f.store.SummaryAfter(nil); err != nil {
			return err
		}
	}
	return options.Confirm(survivor)
}

func (f *files) otherMembers() []string {
	members := f.store.Position().Members
	if members == nil {
		return nil
	}
	return slices.DeleteFunc(serversOf(raft.DecodeConfiguration(members)).names(), func(name string) bool { return name == f.identity.Name })
}

func (f *files) writtenAt(index uint64) time.Time {
	var entry raft.Log
	_ = f.log.GetLog(index, &entry) // One that has been cut gives no time.
	return entry.AppendedAt
}

// leaveCluster gives the node a new id and lineage, and applies the rest of its log as
// though that were committed. Some of it may have been, and the survivor cannot tell which.
func (f *files) leaveCluster(last uint64, done *Recovered) error {
	entries, err := f.unapplied(last)
	if err != nil {
		return err
	}
	// The id comes first. From here on the store departs from the old cluster's
	// history, and the old members must not find this node in it again.
	old, applied := f.identity, f.store.Position().Index
	f.identity.ID, f.identity.Lineage = randomID(), append(old.Lineage, recovery{time.Now(), max(applied, last)}.step())
	if err := f.identity.save(f.log); err != nil {
		return err
	}
	switch err := f.replay(entries, nil); {
	case err == nil:
	case errors.Is(err, fs.ErrNotExist):
		// What follows builds on a restored store that never arrived here.
		missing := slices.IndexFunc(entries, func(e *raft.Log) bool { return e.Index > f.store.Position().Index })
		entries, last = entries[:missing], entries[missing].Index
	case f.store.Position().Index == applied: // It has not departed after all.
		return errors.Join(err, old.save(f.log))
	default:
		return err
	}
	done.Unconfirmed, done.LastEntry = len(entries), f.writtenAt(last)
	return nil
}
