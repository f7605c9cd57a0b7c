package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"dibs/store/kv"
)

// ErrNoRoomToCompact means that the compact copy would not fit beside the store. Nothing changed.
var ErrNoRoomToCompact = errors.New("there is no room for the compact copy")

// Compacted gives the bytes of disk that the store took before and after.
type Compacted struct{ Before, After int64 }

// Compact rewrites a stopped node's store without its free pages. The copy is made in via,
// or in the data folder if that is empty. A crash leaves the old store or the new, whole.
func Compact(folder DataFolder, via string) (done Compacted, err error) {
	path := filepath.Join(folder.Dir, string(storeFile))
	old, err := os.Stat(path)
	if err != nil {
		return done, fmt.Errorf("%s holds no node's data: %w", folder.Dir, err)
	}
	// The log stays open, and so locked, to keep a node from starting meanwhile.
	folder.mayBeFull = true
	f, err := openFiles(folder)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	if via == "" || sameFile(via, folder.Dir) {
		via = folder.Dir
	}
	compact, err := newScratch(via)
	if err != nil {
		return done, err
	}
	if err := f.writeCompact(compact, old); err != nil {
		compact.discard()
		return done, err
	}
	// The old file's room is free only once nobody has it open.
	err, f.store = f.store.Close(), nil
	if err != nil {
		return done, err
	}
	if via == folder.Dir {
		err = os.Rename(compact.path(), path)
	} else {
		err = moveHome(compact, path, old)
	}
	if err != nil {
		return done, err
	}
	now, err := os.Stat(path)
	if err != nil {
		return done, err
	}
	return Compacted{Before: roomTaken(old), After: roomTaken(now)}, kv.SyncDir(folder.Dir)
}

func (f *files) writeCompact(to *scratch, like os.FileInfo) error {
	err := f.store.CompactTo(to.path())
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w in %s", ErrNoRoomToCompact, to.dir())
	}
	if err != nil {
		return err
	}
	return errors.Join(ownLike(to.file, like), to.finish(), kv.CheckFile(to.path()))
}

// moveHome brings a store from another disk. Meanwhile path is a link to it, so that there
// is no moment at which the node has no store.
func moveHome(from *scratch, path string, like os.FileInfo) error {
	target, err := filepath.Abs(from.path())
	if err != nil {
		return err
	}
	home, err := newScratch(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer home.discard()
	link := home.path() + "-link.db"
	if err := errors.Join(kv.SyncDir(from.dir()), os.Symlink(target, link)); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(link, path), kv.SyncDir(home.dir())); err != nil {
		return err
	}
	source, err := os.Open(target)
	if err == nil {
		defer source.Close()
		_, err = io.Copy(home, source)
	}
	if err == nil {
		err = errors.Join(ownLike(home.file, like), home.finish())
	}
	if err == nil {
		err = errors.Join(os.Rename(home.path(), path), kv.SyncDir(home.dir()))
	}
	if err != nil {
		return fmt.Errorf("the store is now %s, to which %s links; keep that file, and compact again once there is room: %w", target, path, err)
	}
	return os.Remove(target)
}

// ownLike lets the node's own user open a file that root has written.
func ownLike(file *os.File, like os.FileInfo) error {
	owner := like.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}

// roomTaken is less than the size, since bbolt extends its file ahead of its writes.
func roomTaken(file os.FileInfo) int64 { return file.Sys().(*syscall.Stat_t).Blocks * 512 }

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
