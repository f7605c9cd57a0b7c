package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"dibs/store"
	"dibs/store/kv"
)

// Backups takes backups of this node's store, and restores them into the cluster.
type Backups struct {
	common
	replica    *replica
	staging    *staging
	membership *Membership
	version    string // of the program
}

func newBackups(r *replica, membership *Membership, version string) *Backups {
	return &Backups{common: r.common, replica: r, staging: r.staging, membership: membership, version: version}
}

// Take writes a backup of this node's store, which holds everything committed
// before the call. Without a leader it still writes one, marked Unconfirmed. It
// writes nothing to w until every record has been checked.
func (b *Backups) Take(ctx context.Context, w io.Writer) (BackupInfo, error) {
	info := BackupInfo{Node: b.self.Name, Cluster: b.replica.identity.Load().cluster(), Version: b.version}
	syncCtx, cancel := context.WithTimeout(ctx, 3*time.Second)
	info.Unconfirmed = b.replica.Sync(syncCtx) != nil
	cancel()
	if b.replica.applied() == 0 {
		return info, refuse("this node holds nothing to back up: it has not been part of a cluster yet")
	}

	copied, err := newScratch(b.dir)
	if err != nil {
		return info, fmt.Errorf("begin a backup: %w", err)
	}
	defer copied.discard()
	if err := b.copyStore(ctx, copied, &info); errors.Is(err, ErrNoRoom) {
		err := b.stream(ctx, w, &info)
		return info, err
	} else if err != nil {
		return info, err
	}
	if err := b.checkCopy(copied.path()); err != nil {
		return info, err
	}
	return info, writeBackup(w, info, &paced{ctx: ctx, from: io.NewSectionReader(copied.file, 0, info.Size)})
}

// withSnapshot describes a snapshot of the store, and uses it.
func (b *Backups) withSnapshot(info *BackupInfo, use func(*store.Snapshot) error) error {
	snapshot, err := b.replica.Store().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info.Taken, info.Index, info.Size = time.Now().UTC(), snapshot.Position.Index, snapshot.Size
	return snapshot.View(func(tx *store.Tx) error {
		info.Format = tx.Format()
		return use(snapshot)
	})
}

// copyStore copies the store at the disk's speed. Compressing it or waiting for a
// client inside the read transaction would make the store's file grow meanwhile.
func (b *Backups) copyStore(ctx context.Context, to *scratch, info *BackupInfo) error {
	return b.withSnapshot(info, func(snapshot *store.Snapshot) error {
		if !b.replica.disk.hasRoomFor(snapshot.Size) {
			return ErrNoRoom
		}
		defer context.AfterFunc(ctx, func() { to.file.Close() })()
		if _, err := snapshot.WriteTo(to); err != nil {
			return fmt.Errorf("copy the store: %w", errors.Join(ctx.Err(), err))
		}
		return nil
	})
}

// checkCopy keeps a damaged store from displacing the good backups. If the damage came from
// the node's own file, the node stops.
func (b *Backups) checkCopy(path string) error {
	err := kv.CheckFile(path)
	if err == nil {
		return nil
	}
	return fmt.Errorf("check the copy of this node's store: %w", cmp.Or(b.withSnapshot(new(BackupInfo), (*store.Snapshot).Check), err))
}

// stream is for a disk with no room for a copy, which is when a backup is most wanted.
func (b *Backups) stream(ctx context.Context, w io.Writer, info *BackupInfo) error {
	return b.withSnapshot(info, func(snapshot *store.Snapshot) error {
		if err := snapshot.Check(); err != nil {
			return fmt.Errorf("check this node's store: %w", err)
		}
		contents := newOutgoing(snapshot)
		defer contents.stop()
		return writeBackup(w, *info, &paced{ctx: ctx, from: contents})
	})
}

// paced sleeps in Read for as long as its reader has worked, so that compression
// leaves even a small machine's processors to the presses.
type paced struct {
	ctx    context.Context
	from   io.Reader
	rested time.Time
}

func (p *paced) Read(b []byte) (int, error) {
	if worked := time.Since(p.rested); worked > time.Millisecond {
		// A longer gap was spent waiting for the client.
		if !sleep(p.ctx, min(worked, 2*time.Millisecond)) {
			return 0, p.ctx.Err()
		}
		p.rested = time.Now()
	}
	return p.from.Read(b)
}
