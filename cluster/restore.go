package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"dibs/store"
)

// RestoreOptions are the operator's choices for a restore.
type RestoreOptions struct {
	Force  bool         // replace a cluster that holds cards
	Rewind store.Rewind // what to do about the history that is lost
}

// Restored says what a restore did.
type Restored struct {
	Backup    BackupInfo
	Cancelled int // unfinished cards
	// OtherCluster means that the backup was not taken from this cluster.
	OtherCluster bool
}

// Restore replaces the whole cluster's contents with a backup, and keeps its
// members. Every member must be running. The file is verified first, so one that is
// cut or altered changes nothing. The format becomes the higher of the backup's and
// the cluster's.
//
// It puts the new store on every member's disk first, then commits one entry that
// tells each to switch to it. Raft's own Restore switches the leader before anyone has
// agreed, so a crash just then would leave nodes with different contents at one index.
func (b *Backups) Restore(ctx context.Context, backup io.Reader, options RestoreOptions) (Restored, error) {
	var done Restored
	file, err := newScratch(b.dir)
	if err != nil {
		return done, fmt.Errorf("make room to unpack the backup: %w", err)
	}
	defer file.discard()
	st, info, err := openBackup(backup, file)
	if err != nil {
		return done, err
	}
	done.Backup, done.OtherCluster = info, b.isOtherClusters(info, st)
	done.Cancelled, err = st.Rewind(options.Rewind)
	if err := errors.Join(err, st.Close()); err != nil {
		return done, err
	}
	if err := b.mayRestore(ctx, options, done.OtherCluster); err != nil {
		return done, err
	}
	if err := b.membership.allSupport(ctx, info.Format); err != nil {
		return done, err
	}

	id := randomID()
	if err = b.staging.stage(ctx, b.replica.servers(), id, file.path()); err == nil {
		err = b.mayRestore(ctx, options, done.OtherCluster) // Staging can take minutes.
	}
	if err == nil && info.Format > b.replica.Store().Format() {
		err = b.membership.raiseFormat(ctx, info.Format)
	}
	if err != nil {
		b.staging.unstage(b.ctx, b.replica.serversAndSelf(), id)
		return done, err
	}
	if err := b.replica.commitRestore(ctx, id); err != nil {
		return done, err
	}
	b.log.Info("restored a backup", "taken", info.Taken, "from", info.Node, "other_cluster", done.OtherCluster)
	return done, nil
}

// isOtherClusters judges a backup that names no cluster by whether it shares a member with this one.
func (b *Backups) isOtherClusters(info BackupInfo, backup *store.Store) bool {
	if info.Cluster != "" {
		return info.Cluster != b.replica.identity.Load().cluster()
	}
	return !slices.ContainsFunc(b.replica.servers(), func(s server) bool {
		return bytes.Contains(backup.Position().Members, []byte(withoutSuffix(s.ID)))
	})
}

func (b *Backups) mayRestore(ctx context.Context, options RestoreOptions, otherCluster bool) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := b.replica.Sync(ctx); err != nil || options.Force {
		return err
	}
	return b.replica.Store().View(func(tx *store.Tx) error {
		cards, with := tx.Summary().Cards, ""
		if otherCluster {
			with = " with another cluster's"
		}
		if cards > 0 {
			return refuse("the cluster holds %d cards, which a restore would replace%s; use --force to go ahead", cards, with)
		}
		return nil
	})
}

// removeAbandoned deletes what interrupted restores left staged, for as long as the node
// runs. A node that is not caught up may yet meet the entry that needs such a file.
func (b *Backups) removeAbandoned() {
	for sleep(b.ctx, recheckInterval) {
		if b.replica.caughtUp() {
			removeOlder(b.dir, stagedPattern, stagedLifetime)
		}
	}
}
