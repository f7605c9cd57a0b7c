package cluster

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"dibs/store"
	"dibs/store/kv"
)

const (
	callStage   = "cluster.stage"
	callUnstage = "cluster.unstage"
	callCopy    = "cluster.copy"

	stagedPattern = "staged-*.db"
	// stageTimeout bounds sending the store to one member.
	stageTimeout = time.Hour
	// stagedLifetime is when a staged file is known to be left from an abandoned restore.
	stagedLifetime = 2 * stageTimeout
)

// staging moves whole stores between nodes. A staged store lies beside a node's
// own, until an entry in the log tells the node to switch to it.
type staging struct {
	common
	store *store.Store
}

func newStaging(c common, st *store.Store) *staging {
	s := &staging{common: c, store: st}
	s.calls.handleStream(callStage+"/{id}", s.serveStage)
	s.calls.handleStream(callCopy+"/{index}", s.serveCopy)
	handle(s.calls, callUnstage, s.answerUnstage)
	return s
}

// stage puts the store at path on the disk of every member, under an id.
func (s *staging) stage(ctx context.Context, members servers, id, path string) error {
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	answers := eachAtOnce(members, func(member server) (none, error) {
		if member.ID == s.self.ID {
			return none{}, errors.Join(os.Link(path, stagedPath(s.dir, id)), kv.SyncDir(s.dir))
		}
		return none{}, s.stageOn(ctx, member, id, path)
	})
	for _, a := range answers {
		if a.Err != nil {
			return refuse("nothing was restored, because %s could not take the backup: %v", a.Member, a.Err)
		}
	}
	return nil
}

func (s *staging) stageOn(ctx context.Context, member server, id, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	answer, err := s.calls.stream(ctx, member, fmt.Sprintf("%s/%s?size=%d", callStage, id, info.Size()), file)
	if err != nil {
		return err
	}
	return answer.Close()
}

// unstage deletes a staged store from the members that answer.
func (s *staging) unstage(ctx context.Context, members servers, id string) {
	eachAtOnce(members, func(member server) (none, error) { return ask[none](ctx, s.calls, member, callUnstage, id) })
}

// stagedPath encodes the id, so that no id can name a file elsewhere.
func stagedPath(dir, id string) string {
	return filepath.Join(dir, "staged-"+hex.EncodeToString([]byte(id))+".db")
}

func (s *staging) serveStage(_ http.ResponseWriter, r *http.Request) error {
	size, err := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
	if err != nil {
		return err
	}
	if err := needRoom(s.dir, size); err != nil {
		return err
	}
	return s.receive(io.LimitReader(r.Body, size), stagedPath(s.dir, r.PathValue("id")))
}

// receive writes a store to path, where it appears only once it is whole and sound.
func (s *staging) receive(from io.Reader, path string) error {
	file, err := newScratch(s.dir)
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
	if err := kv.CheckFile(file.path()); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.path(), path), kv.SyncDir(s.dir))
}

func (s *staging) answerUnstage(_ context.Context, id string) (none, error) {
	return none{}, os.Remove(stagedPath(s.dir, id))
}

// fetchCopy writes a peer's own store to path, if that has reached the index.
func (s *staging) fetchCopy(from server, index uint64, path string) error {
	ctx, cancel := context.WithTimeout(s.ctx, stageTimeout)
	defer cancel()
	body, err := s.calls.stream(ctx, from, fmt.Sprintf("%s/%d", callCopy, index), http.NoBody)
	if err != nil {
		return err
	}
	defer body.Close()
	return s.receive(body, path)
}

// serveCopy sends this node's store, if it has reached the index that is asked for.
func (s *staging) serveCopy(w http.ResponseWriter, r *http.Request) error {
	index, err := strconv.ParseUint(r.PathValue("index"), 10, 64)
	if err != nil {
		return err
	}
	snapshot, err := s.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if snapshot.Position.Index < index {
		return refuse("%s has not reached entry %d", s.self.Name, index)
	}
	if err := snapshot.Check(kv.NoPause); err != nil {
		return err
	}
	w.Header().Set("Content-Length", strconv.FormatInt(snapshot.Size, 10))
	_, _ = snapshot.WriteTo(w) // The caller sees a body that is too short.
	return nil
}

func isRestore(entry *raft.Log) bool {
	return entry.Type == raft.LogCommand && len(entry.Extensions) > 0 && !isSample(entry)
}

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
	if err := errors.Join(keepFormat(staged, st.Format()), staged.SetPosition(at)); err != nil {
		return errors.Join(err, staged.Close())
	}
	return st.ReplaceWith(staged)
}

// keepFormat raises a staged store to the format in force. It is done at the switch, and
// alike on every node, because the format may have risen since the store was staged.
func keepFormat(staged *store.Store, format int) error {
	if staged.Format() >= format {
		return nil
	}
	var now time.Time
	err := staged.View(func(tx *store.Tx) error {
		now = tx.Summary().LastCommit.Time()
		return nil
	})
	if err == nil {
		_, err = staged.Apply([]store.Entry{{Index: staged.Position().Index + 1, Data: raiseCommands(now, format)}})
	}
	return err
}
