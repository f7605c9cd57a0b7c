package cluster

import (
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
// needs room in the data folder for a second copy of the store, and writes nothing
// to w until that copy is made.
func (b *Backups) Take(ctx context.Context, w io.Writer) (BackupInfo, error) {
	info := BackupInfo{Node: b.self.Name, Version: b.version}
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
	if err := b.copyStore(ctx, copied, &info); err != nil {
		return info, err
	}
	// Restore would refuse a damaged copy, and by then it may have displaced the good ones.
	if err := kv.CheckFile(copied.path()); err != nil {
		return info, fmt.Errorf("check the copy of this node's store: %w", err)
	}
	return info, writeBackup(w, info, &paced{ctx: ctx, from: io.NewSectionReader(copied.file, 0, info.Size)})
}

// copyStore copies the store at the disk's speed. Compressing it or waiting for a
// client inside the read transaction would make the store's file grow meanwhile.
func (b *Backups) copyStore(ctx context.Context, to *scratch, info *BackupInfo) error {
	snapshot, err := b.replica.Store().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info.Taken, info.Index, info.Size = time.Now().UTC(), snapshot.Position.Index, snapshot.Size
	err = snapshot.View(func(tx *store.Tx) error {
		info.Format = tx.Format()
		return needRoom(b.dir, snapshot.Size)
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { to.file.Close() })()
	if _, err := snapshot.WriteTo(to); err != nil {
		return fmt.Errorf("copy the store: %w", errors.Join(ctx.Err(), err))
	}
	return nil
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
