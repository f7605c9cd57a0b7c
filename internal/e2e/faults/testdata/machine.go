// This file is laid into package main for the fault run: see machine_test.go.
// It gives the process a clock that the run can set, and keeps what a power cut
// needs to take back the writes that were not synced.

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix" // whose calls are not tapped
)

// An undo record is an offset, a length, and a block of which that much was at
// the offset before. A length of 0 means that the file ended there.
const (
	blockSize  = 4096
	recordSize = 16 + blockSize
)

var (
	machineDir = os.Getenv("MACHINE")
	// fileLocks keep a sync from vouching for a write that overlaps it.
	fileLocks sync.Map
)

func init() {
	if machineDir == "" {
		return
	}
	clock := must(unix.Open(machineDir+"/clock", unix.O_RDONLY|unix.O_CLOEXEC, 0))
	skew := (*atomic.Int64)(unsafe.Pointer(&must(unix.Mmap(clock, 0, 8, unix.PROT_READ, unix.MAP_SHARED))[0]))
	time.Skew, syscall.TapWrite, syscall.TapSync = skew.Load, tapWrite, tapSync
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lockFile returns no unlock for a socket, a pipe, a folder or the node's log.
func lockFile(fd int) (stem string, size int64, unlock func()) {
	var info unix.Stat_t
	if fd <= 2 || unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", 0, nil
	}
	entry, _ := fileLocks.LoadOrStore(info.Ino, new(sync.Mutex))
	lock := entry.(*sync.Mutex)
	lock.Lock()
	must(0, unix.Fstat(fd, &info))
	return fmt.Sprint(machineDir, "/", info.Ino), info.Size, lock.Unlock
}

// tapWrite records what a write is about to cover. An offset of -1 is the file's own.
func tapWrite(fd int, offset int64, length int) (done func()) {
	stem, size, unlock := lockFile(fd)
	if unlock == nil {
		return func() {}
	}
	// The link follows the file through a rename, and keeps its number from being used again.
	err := unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), unix.AT_FDCWD, stem+".file", unix.AT_SYMLINK_FOLLOW)
	if errors.Is(err, unix.ENOENT) {
		return unlock // The file has been removed.
	}
	file := must(unix.Open(stem+".file", unix.O_RDONLY|unix.O_CLOEXEC, 0))
	defer unix.Close(file)
	if offset < 0 && must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))&unix.O_APPEND != 0 {
		offset = size
	} else if offset < 0 {
		offset = must(unix.Seek(fd, 0, unix.SEEK_CUR))
	}
	var records []byte
	add := func(at int64) {
		records = append(records, make([]byte, recordSize)...)
		record := records[len(records)-recordSize:]
		binary.BigEndian.PutUint64(record, uint64(at))
		binary.BigEndian.PutUint64(record[8:], uint64(must(unix.Pread(file, record[16:], at))))
	}
	end := offset + int64(length)
	for at := offset - offset%blockSize; at < min(end, size); at += blockSize {
		add(at)
	}
	if end > size {
		add(size)
	}
	journal := must(unix.Open(stem+".undo", unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600))
	defer unix.Close(journal)
	kept := must(unix.Seek(journal, 0, unix.SEEK_END))
	must(unix.Pwrite(journal, records, kept-kept%recordSize)) // A kill may have cut the last one short.
	return unlock
}

// tapSync forgets the records once the sync has succeeded.
func tapSync(fd int) (done func(*error)) {
	stem, _, unlock := lockFile(fd)
	return func(err *error) {
		if unlock == nil {
			return
		}
		defer unlock()
		if *err == nil {
			_, _ = unix.Unlink(stem+".undo"), unix.Unlink(stem+".file") // There are none if nothing was written.
		}
	}
}
