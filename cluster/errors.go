package cluster

import (
	"errors"
	"fmt"
	"strings"

	"dibs/store/kv"
)

var (
	// ErrUnavailable means that no leader with a majority answered in time. A
	// command that ends so may or may not have been written.
	ErrUnavailable = errors.New("no leader with a majority answered in time")

	// ErrBadBackup means that a file is not a whole, unaltered backup which this
	// release can read.
	ErrBadBackup = errors.New("not a usable backup")

	// ErrNothingToRecover means that a folder holds no cluster's data.
	ErrNothingToRecover = errors.New("there is nothing to recover")

	// ErrCannotSkip means that a node does not have the command before it. Nothing changed.
	ErrCannotSkip = errors.New("this node cannot skip the command")

	// ErrSkipMismatch stops a node whose history is no longer the cluster's.
	ErrSkipMismatch = errors.New("this node has not skipped the same commands as the cluster")

	// ErrNoRoom means that disks are below their reserve, which is kept for the cards that exist.
	ErrNoRoom = errors.New("no new card is taken while a disk is nearly full")

	errNotLeader    = errors.New("not the leader")
	errLeaderBehind = errors.New("the leader has not yet applied the raise of the format")
	errStopped      = errors.New("this node is stopping")
)

// RefusedError is a request that was understood and not carried out. Nothing changed.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

func refuse(format string, args ...any) error {
	return &RefusedError{Reason: fmt.Sprintf(format, args...)}
}

func isRefusal(err error) bool {
	var refused *RefusedError
	return errors.As(err, &refused)
}

// DamagedError is a data file that the node must not go on from. With its data folder moved
// away, the node rejoins its peers, or if it has none, can be restored from a backup.
type DamagedError struct {
	Path  string
	Alone bool // the settings list no other node
	Err   error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s is damaged: %s", e.Path, strings.Replace(e.Err.Error(), kv.ErrDamaged.Error()+": ", "", 1))
}

func (e *DamagedError) Unwrap() error { return e.Err }

// DismissedError stops a node whose files are sound in themselves, but which its peers
// have shown not to hold the cluster's history. With its data folder moved away, it rejoins.
type DismissedError struct {
	Fault  FaultKind `json:"fault"` // that its peers are to report, if any
	Reason string    `json:"reason"`
}

func (e *DismissedError) Error() string { return e.Reason }
