package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// The format in force is part of the store, and never falls. A cluster is founded at
// the newest format that its founders share, and from then on only raiseFormat moves it.

const callRaiseFormat = "cluster.raise-format"

// RaiseFormat moves the cluster to this release's format if every member supports it,
// and returns the format now in use. Older releases cannot run in it afterwards.
func (m *Membership) RaiseFormat(ctx context.Context) (int, error) {
	err := m.raiseFormat(ctx, store.Format)
	return m.replica.Store().Format(), err
}

func (m *Membership) raiseFormat(ctx context.Context, to int) error {
	if err := m.replica.Sync(ctx); err != nil {
		return err
	}
	if m.replica.Store().Format() < to {
		// The leader checks too, but one of the first release would not know the call.
		if err := m.allSupport(ctx, to); err != nil {
			return err
		}
		if _, err := askLeader[none](ctx, m.replica, callRaiseFormat, to); err != nil {
			return err
		}
	}
	return m.awaitStored(ctx, to)
}

// answerRaiseFormat counts as a change of the members, so that no node of an older
// release is admitted between the check and the commit.
func (m *Membership) answerRaiseFormat(ctx context.Context, to int) (none, error) {
	return none{}, m.change(ctx, func(ctx context.Context, _ servers) error {
		if err := m.allSupport(ctx, to); err != nil {
			return err
		}
		m.log.Info("raising the format", "to", to)
		if _, err := store.Do(ctx, m.replica, store.RaiseFormat{To: to}); err != nil {
			return err
		}
		m.log.Info("raised the format", "to", to)
		return nil
	})
}

// allSupport wants every member to be running, in a release that supports a format.
func (m *Membership) allSupport(ctx context.Context, format int) error {
	answers := m.calls.greet(ctx, m.replica.servers())
	if slices.ContainsFunc(answers, func(a Answer[hello]) bool { return a.Err != nil }) {
		answers = m.calls.greet(ctx, m.replica.servers()) // It may only have been busy.
	}
	for _, a := range answers {
		if a.Err != nil {
			return refuse("every member must take part, and %s does not answer; start it or remove it: %v", a.Member, a.Err)
		}
		if a.Value.Format < format {
			return refuse("format %d is needed, and %s supports only format %d; upgrade it first", format, a.Member, a.Value.Format)
		}
	}
	return nil
}

// awaitStored waits for a raise to reach every member's store. Until then, a recovery
// from the member that lags would lose it.
func (m *Membership) awaitStored(ctx context.Context, format int) error {
	if err := m.replica.Sync(ctx); err != nil {
		return err
	}
	raised := m.replica.applied()
	patience, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	for {
		var behind string
		for _, a := range m.calls.greet(ctx, m.replica.servers()) {
			if a.Err != nil {
				return refuse("format %d is in force, but %s does not answer, and may not know it; start it or remove it: %v", format, a.Member, a.Err)
			}
			if a.Value.Applied < raised {
				behind = a.Member
			}
		}
		if behind == "" {
			return nil
		}
		if !sleep(patience, pollInterval) {
			return refuse("format %d is in force, but %s is still catching up; run this again once it has", format, behind)
		}
	}
}

// checkFormat refuses a command that needs more than the format in force. Each node
// checks its own commands, since a leader of the first release knows no formats.
func (r *replica) checkFormat(ctx context.Context, command []byte) error {
	if format := r.Store().Format(); format == store.Format || !errors.Is(store.Validate(command, format), store.ErrFormat) {
		return nil
	}
	// This store may only lag behind the raise.
	if err := r.Sync(ctx); err != nil {
		return err
	}
	return store.Validate(command, r.Store().Format())
}

// raiseCommands is the data of an entry that puts a format in force.
func raiseCommands(now time.Time, format int) []byte {
	return store.EncodeEntry(now, [][]byte{store.Encode(store.RaiseFormat{To: format})})
}

// foundingLog puts commands in the extensions of a cluster's first entry, in which raft
// itself records only the members. So no store of a new cluster is ever at an older
// format, whichever node crashes.
type foundingLog struct {
	raft.LogStore
	commands []byte // set just before the founding
}

// StoreLog is called by raft only to found a cluster.
func (l *foundingLog) StoreLog(entry *raft.Log) error {
	if entry.Index == 1 {
		entry.Extensions = l.commands
	}
	return l.LogStore.StoreLog(entry)
}
