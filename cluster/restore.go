package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
)

// A restore puts the new store on every member's disk first, then commits one
// entry that tells each to switch to it. Raft's own Restore is not used: it
// switches the leader before anyone has agreed, so a crash just then would leave
// the nodes with different contents at one index.
const (
	callStage   = "cluster.stage"
	callUnstage = "cluster.unstage"
	callRestore = "cluster.restore"
	callCopy    = "cluster.copy"

	stagedPattern = "staged-*.db"
	// stageTimeout bounds sending the store to one member.
	stageTimeout = time.Hour
	// stagedLifetime is when a staged file is known to be left from an abandoned restore.
	stagedLifetime = 2 * stageTimeout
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
}

// Restore replaces the whole cluster's contents with a backup, and keeps its
// members. Every member must be running. The file is verified first, so one that is
// cut or altered changes nothing.
func (c *Cluster) Restore(ctx context.Context, backup io.Reader, options RestoreOptions) (Restored, error) {
	var done Restored
	file, err := newScratch(c.disk.dir)
	if err != nil {
		return done, fmt.Errorf("make room to unpack the backup: %w", err)
	}
	defer file.discard()
	st, info, err := openBackup(backup, file)
	if err != nil {
		return done, err
	}
	done.Backup = info
	done.Cancelled, err = st.Rewind(options.Rewind)
	if err := errors.Join(err, st.Close()); err != nil {
		return done, err
	}
	if err := c.mayRestore(ctx, options); err != nil {
		return done, err
	}
	if err := c.allSupport(ctx, info.Format); err != nil {
		return done, err
	}

	id := randomID()
	if err = c.stage(ctx, id, file.path()); err == nil {
		err = c.mayRestore(ctx, options) // Staging can take minutes.
	}
	if err != nil {
		AskAll[none](c.ctx, c, callUnstage, id)
		return done, err
	}
	index, err := askLeader[uint64](ctx, c, callRestore, id)
	if err != nil {
		return done, err
	}
	c.log.Info("restored a backup", "taken", info.Taken, "from", info.Node)
	return done, c.machine.waitFor(ctx, index)
}

func (c *Cluster) mayRestore(ctx context.Context, options RestoreOptions) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := c.Sync(ctx); err != nil || options.Force {
		return err
	}
	return c.Store().View(func(tx *store.Tx) error {
		if cards := tx.Summary().Cards; cards > 0 {
			return refuse("the cluster holds %d cards, which a restore would replace; use --force to go ahead", cards)
		}
		return nil
	})
}

func (c *Cluster) stage(ctx context.Context, id, path string) error {
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	answers := eachAtOnce(c.servers(), func(s server) (none, error) {
		if s.ID == c.self.ID {
			return none{}, errors.Join(os.Link(path, stagedPath(c.disk.dir, id)), store.SyncDir(c.disk.dir))
		}
		return none{}, c.stageOn(ctx, s, id, path)
	})
	for _, a := range answers {
		if a.Err != nil {
			return refuse("nothing was restored, because %s could not take the backup: %v", a.Member, a.Err)
		}
	}
	return nil
}

func (c *Cluster) stageOn(ctx context.Context, s server, id, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	answer, err := c.callStream(ctx, s, fmt.Sprintf("%s/%s?size=%d", callStage, id, info.Size()), file)
	if err != nil {
		return err
	}
	return answer.Close()
}

// stagedPath encodes the id, so that no id can name a file elsewhere.
func stagedPath(dir, id string) string {
	return filepath.Join(dir, "staged-"+hex.EncodeToString([]byte(id))+".db")
}

func (c *Cluster) serveStage(_ http.ResponseWriter, r *http.Request) error {
	size, err := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	if err != nil {
		return err
	}
	if err := needRoom(c.disk.dir, size); err != nil {
		return err
	}
	return c.receive(io.LimitReader(r.Body, size), stagedPath(c.disk.dir, r.PathValue("id")))
}

// receive writes a store to path, where it appears only once it is whole and sound.
func (c *Cluster) receive(from io.Reader, path string) error {
	file, err := newScratch(c.disk.dir)
	if err != nil {
		return err
	}
	defer file.discard()
	if size, err := io.Copy(file, from); err != nil || size == 0 {
		return errors.Join(errors.New("the store did not arrive whole"), err)
	}
	if err := file.finish(); err != nil {
		return err
	}
	if err := store.CheckFile(file.path()); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.path(), path), store.SyncDir(c.disk.dir))
}

func (c *Cluster) answerUnstage(_ context.Context, id string) (none, error) {
	return none{}, os.Remove(stagedPath(c.disk.dir, id))
}

// answerRestore returns the index of the entry. Unlike a command it must never be
// proposed twice: the second time, nobody would have the file.
func (c *Cluster) answerRestore(ctx context.Context, id string) (index uint64, err error) {
	if !c.IsLeader() {
		return 0, errNotLeader
	}
	future := c.raft.ApplyLog(raft.Log{Extensions: []byte(id)}, peerTimeout)
	if err := await(ctx, future); err != nil {
		return 0, err
	}
	return future.Index(), future.Response().(outcome).err
}

func isRestore(entry *raft.Log) bool { return len(entry.Extensions) > 0 }

// switchToStaged applies a restore entry. It returns fs.ErrNotExist if the file
// was never staged in dir.
func switchToStaged(st *store.Store, dir string, entry *raft.Log) error {
	at := st.Position()
	if entry.Index <= at.Index {
		return nil
	}
	path := stagedPath(dir, string(entry.Extensions))
	if _, err := os.Stat(path); err != nil {
		return err
	}
	staged, err := store.Open(path)
	if err != nil {
		return err
	}
	at.Index, at.Term = entry.Index, entry.Term
	if err := staged.SetPosition(at); err != nil {
		return errors.Join(err, staged.Close())
	}
	return st.ReplaceWith(staged)
}

// applyRestore falls back on a peer's store for a node that joined after the
// restore and meets its entry in the log. The entries that the copy already holds
// are then skipped.
func (c *Cluster) applyRestore(entry *raft.Log) error {
	if err := switchToStaged(c.Store(), c.disk.dir, entry); !errors.Is(err, fs.ErrNotExist) {
		return c.disk.check(storeFile, err)
	}
	<-c.started
	path := stagedPath(c.disk.dir, randomID())
	for {
		for _, s := range c.servers() {
			if s.ID == c.self.ID {
				continue
			}
			err := c.fetchCopy(s, entry.Index, path)
			if err == nil {
				return c.machine.install(path)
			}
			c.quiet.Warn("waiting for a copy of the restored store", "peer", s.Name, "error", err)
		}
		if !sleep(c.ctx, surveyInterval) {
			return errStopped
		}
	}
}

func (c *Cluster) fetchCopy(from server, index uint64, path string) error {
	ctx, cancel := context.WithTimeout(c.ctx, stageTimeout)
	defer cancel()
	body, err := c.callStream(ctx, from, fmt.Sprintf("%s/%d", callCopy, index), http.NoBody)
	if err != nil {
		return err
	}
	defer body.Close()
	return c.receive(body, path)
}

// serveCopy sends this node's store, if it has reached the index that is asked for.
func (c *Cluster) serveCopy(w http.ResponseWriter, r *http.Request) error {
	index, err := strconv.ParseUint(r.PathValue("index"), 10, 64)
	if err != nil {
		return err
	}
	snapshot, err := c.Store().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if snapshot.Position.Index < index {
		return refuse("%s has not reached entry %d", c.self.Name, index)
	}
	w.Header().Set("Content-Length", strconv.FormatInt(snapshot.Size, 10))
	_, _ = snapshot.WriteTo(w) // The caller sees a body that is too short.
	return nil
}
