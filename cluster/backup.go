package cluster

import (
	"context"
	"fmt"
	"io"
	"time"

	"dibs/store"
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

	err := b.pack(ctx, &info, w)
	return info, err
}

// pack compresses into a file first, since the store's own grows for as long as its snapshot
// waits for a client. A disk with no room for that is when a backup is most wanted, so it
// then writes straight to w.
func (b *Backups) pack(ctx context.Context, info *BackupInfo, w io.Writer) error {
	if !b.replica.disk.hasRoomFor(b.replica.Store().Size()) {
		return b.write(ctx, info, w)
	}
	packed, err := newScratch(b.dir)
	if err != nil {
		return fmt.Errorf("begin a backup: %w", err)
	}
	defer packed.discard()
	if err := b.write(ctx, info, packed); err != nil {
		return err
	}
	if _, err := packed.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(w, paced{packed.file, &breaks{ctx: ctx}})
	return err
}

// write checks the store first, so that a damaged one does not displace the good backups.
func (b *Backups) write(ctx context.Context, info *BackupInfo, w io.Writer) error {
	snapshot, err := b.replica.Store().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info.Taken, info.Index, info.Size = time.Now().UTC(), snapshot.Position.Index, snapshot.Size
	breaks := &breaks{ctx: ctx}
	if err := snapshot.Check(breaks.take); err != nil {
		return fmt.Errorf("check this node's store: %w", err)
	}
	return snapshot.View(func(tx *store.Tx) error {
		info.Format = tx.Format()
		contents := newOutgoing(snapshot)
		defer contents.stop()
		return writeBackup(w, *info, paced{contents, breaks})
	})
}

// breaks keep a long job to half of one processor, in turns so short that no press notices.
type breaks struct {
	ctx   context.Context
	ended time.Time // of the last one
}

// take sleeps for as long as its caller has worked, once that is a millisecond.
func (b *breaks) take() error {
	if worked := time.Since(b.ended); worked > time.Millisecond {
		// A longer gap was spent waiting for the disk or the client.
		if !sleep(b.ctx, min(worked, 2*time.Millisecond)) {
			return b.ctx.Err()
		}
		b.ended = time.Now()
	}
	return nil
}

type paced struct {
	from   io.Reader
	breaks *breaks
}

func (p paced) Read(b []byte) (int, error) {
	if err := p.breaks.take(); err != nil {
		return 0, err
	}
	return p.from.Read(b)
}
