package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"dibs/store"
	"dibs/store/kv"
)

// termKey is where raft keeps the current term.
const termKey = "CurrentTerm"

// DataFolder is a node's data folder.
type DataFolder struct {
	Name      string // of the node
	Dir       string
	apply     applyFunc
	mayBeFull bool // it is opened in order to make room
}

// files are the contents of a data folder, checked and in step with each other.
type files struct {
	dir      string
	store    *store.Store
	log      *sealedLog
	identity identity
	apply    applyFunc
	// lastCommand is the log's last entry for the store, as of the opening. After a crash the store lacks it.
	lastCommand uint64
}

// applyFunc is (*store.Store).Apply, unless a test has planted a fault in it.
type applyFunc func(*store.Store, []store.Entry) ([][]store.Result, error)

func openFiles(folder DataFolder) (_ *files, err error) {
	name, dir := folder.Name, folder.Dir
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if err := checkFile(kv.CheckPages, filepath.Join(dir, string(logFile))); err != nil {
		return nil, err
	}
	if err := checkFile(kv.CheckFile, filepath.Join(dir, string(storeFile))); err != nil {
		return nil, err
	}
	f := &files{dir: dir, apply: folder.apply}
	if f.apply == nil {
		f.apply = (*store.Store).Apply
	}
	defer func() {
		if err != nil {
			_ = f.close() // The first error is the one that helps.
		}
	}()
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(f.dir, string(logFile)),
		// Writing the free list at each commit would keep appends slow after a cut.
		BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, errors.Join(needRoom(dir, 0), fmt.Errorf("open the log in %s: %w", dir, err))
	}
	f.log = &sealedLog{BoltStore: bolt, sealing: func() bool { return f.store.Format() >= 2 }}
	removeOlder(dir, scratchPattern, 0)
	if err := needRoom(dir, 0); err != nil && !folder.mayBeFull {
		return nil, err
	}
	if f.store, err = store.Open(filepath.Join(dir, string(storeFile))); errors.Is(err, kv.ErrDamaged) {
		return nil, f.damaged(storeFile, err)
	} else if err != nil {
		return nil, err
	}
	if err := f.identify(name); err != nil {
		return nil, err
	}
	if err := f.reconcile(); err != nil {
		return nil, err
	}
	if err := f.finishInterruptedSkip(); err != nil {
		return nil, err
	}
	return f, kv.SyncDir(dir) // The files may be new.
}

func checkFile(check func(path string) error, path string) error {
	err := check(path)
	if errors.Is(err, kv.ErrDamaged) {
		return &DamagedError{Path: path, Err: err}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *files) damaged(file diskFile, err error) *DamagedError {
	return &DamagedError{Path: filepath.Join(f.dir, string(file)), Err: err}
}

func (f *files) identify(name string) (err error) {
	switch f.identity, err = loadIdentity(f.log); {
	case err != nil:
		return f.damaged(logFile, err)
	case f.identity.ID == "" && f.store.Position().Index > 0:
		return f.damaged(logFile, errors.New("it is missing or empty, though the store beside it is not"))
	case f.identity.ID == "":
		f.identity = identity{Name: name, ID: randomID()}
		return f.identity.save(f.log)
	case f.identity.Name != name:
		return fmt.Errorf("%s holds the data of node %s, but this node is named %s; restore the name, or point data_dir at this node's own folder", f.dir, f.identity.Name, name)
	}
	return nil
}

// reconcile mends what a crash can leave between two commits, and refuses a log
// and a store that do not meet. Raft itself trusts that they do.
func (f *files) reconcile() error {
	first, last, err := logRange(f.log)
	if err != nil {
		return err
	}
	at := f.store.Position()
	if first > at.Index+1 {
		return f.damaged(storeFile, fmt.Errorf("it ends at entry %d but the log begins at %d, so it is missing or an old copy", at.Index, first))
	}
	if at.Index == 0 && last == 0 {
		// Founding writes term 1 and then the members. Nobody votes or leads in that
		// term, so an interrupted founding can simply be forgotten.
		if term, _ := f.log.GetUint64([]byte(termKey)); term == 1 {
			return f.log.SetUint64([]byte(termKey), 0)
		}
	}
	// Raft panics on an entry that it cannot read.
	for index := first; index != 0 && index <= last; index++ {
		var entry raft.Log
		if err := f.log.GetLog(index, &entry); err != nil {
			return f.damaged(logFile, fmt.Errorf("entry %d: %w", index, err))
		}
		if entry.Type == raft.LogCommand {
			f.lastCommand = index
		}
	}
	return dropStaleLog(f.log, at)
}

// dropStaleLog empties a log that does not lead up to a store received from
// elsewhere. Raft would keep its tail, uncommitted entries and all, and could one
// day serve them as history (hashicorp/raft#697).
func dropStaleLog(logs raft.LogStore, at store.Position) error {
	first, last, err := logRange(logs)
	if err != nil || last == 0 || first > at.Index {
		return err
	}
	var entry raft.Log
	switch err := logs.GetLog(at.Index, &entry); {
	case err == nil && entry.Term == at.Term:
		return nil
	case err != nil && !errors.Is(err, raft.ErrLogNotFound):
		return err
	}
	return logs.DeleteRange(first, last)
}

func logRange(logs raft.LogStore) (first, last uint64, err error) {
	if first, err = logs.FirstIndex(); err == nil {
		last, err = logs.LastIndex()
	}
	return first, last, err
}

func (f *files) close() (err error) {
	if f.store != nil {
		err = f.store.Close()
	}
	if f.log != nil {
		err = errors.Join(err, f.log.Close())
	}
	return err
}

// getJSON reads a record that is kept beside the votes, if it is there.
func getJSON(stable raft.StableStore, key string, into any) error {
	data, err := stable.Get([]byte(key))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func setJSON(stable raft.StableStore, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return stable.Set([]byte(key), data)
}
