//go:build system

package faults

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"dibs/internal/e2e/rig"
)

// tapped lays taps over Go's own library, below anything that dibs or bbolt could
// choose, and testdata/machine.go over package main to use them. The first build
// compiles everything afresh.
func tapped(t *testing.T) rig.Overlay {
	library := filepath.Join(strings.TrimSpace(string(rig.Must(exec.Command("go", "env", "GOROOT").Output())(t))), "src")
	o := rig.Overlay{filepath.Join(rig.Root(t), "machine.go"): string(rig.Must(os.ReadFile("testdata/machine.go"))(t))}
	after := func(file, text, code string) { o.Replace(t, filepath.Join(library, file), text, text+"\n"+code) }

	const unix, generated = "syscall/syscall_unix.go", "syscall/zsyscall_linux_" + runtime.GOARCH + ".go"
	after(unix, "func Write(fd int, p []byte) (n int, err error) {", "if TapWrite != nil { defer TapWrite(fd, -1, len(p))() }")
	after(unix, "func Pwrite(fd int, p []byte, offset int64) (n int, err error) {", "if TapWrite != nil { defer TapWrite(fd, offset, len(p))() }")
	after(generated, "func Fsync(fd int) (err error) {", "if TapSync != nil { defer TapSync(fd)(&err) }")
	after(generated, "func Fdatasync(fd int) (err error) {", "if TapSync != nil { defer TapSync(fd)(&err) }")
	o[filepath.Join(library, unix)] += "var TapWrite func(int, int64, int) func()\nvar TapSync func(int) func(*error)\n"

	after("time/time.go", "func Now() Time {\n\tsec, nsec, mono := runtimeNow()", "if Skew != nil { sec += Skew() }")
	o[filepath.Join(library, "time/time.go")] += "var Skew func() int64\n"
	return o
}

// A machine is the folder through which the run reaches the clock and the disk
// of a tapped node.
type machine string

func machineOf(n *rig.Node) machine { return machine(filepath.Join(n.Dir, "machine")) }

func (m machine) path(name string) string { return filepath.Join(string(m), name) }

// plugIn gives a node its machine.
func plugIn(n *rig.Node) error {
	m := machineOf(n)
	n.Env = append(n.Env, "MACHINE="+string(m))
	return errors.Join(os.Mkdir(string(m), 0o700), os.WriteFile(m.path("clock"), make([]byte, 8), 0o600))
}

// setClock makes the time of day so much ahead. As on a real machine, timers do not move.
func (m machine) setClock(ahead time.Duration) error {
	file, err := os.OpenFile(m.path("clock"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	shared, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	(*atomic.Int64)(unsafe.Pointer(&shared[0])).Store(int64(ahead / time.Second)) //nolint:gosec // A write could be seen half done.
	return syscall.Munmap(shared)
}

// unsynced lists the journals of the files that have writes since their last sync.
// It clears away those of files that are gone, which have nothing to lose.
func (m machine) unsynced() []string {
	journals, _ := filepath.Glob(m.path("*.undo")) // The pattern is sound.
	return slices.DeleteFunc(journals, func(journal string) bool {
		var file syscall.Stat_t
		gone := syscall.Stat(fileOf(journal), &file) == nil && file.Nlink == 1
		return gone && os.Remove(journal) == nil && os.Remove(fileOf(journal)) == nil
	})
}

// fileOf is a second name of the file that a journal is about.
func fileOf(journal string) string { return strings.TrimSuffix(journal, ".undo") + ".file" }

// loseWrites takes back, in a node that is dead, what it had not synced: each
// sector of each write with the given chance. It counts the blocks at stake.
func (m machine) loseWrites(rnd *rand.Rand, chance float64) (blocks int, err error) {
	for _, journal := range m.unsynced() {
		records, err := os.ReadFile(journal)
		if err != nil {
			return 0, err
		}
		link := fileOf(journal)
		err = undo(link, records, func() bool { return rnd.Float64() < chance })
		if err := errors.Join(err, os.Remove(journal), os.Remove(link)); err != nil {
			return 0, fmt.Errorf("undo the writes in %s: %w", journal, err)
		}
		blocks += len(records) / undoRecordSize
	}
	return blocks, nil
}

// testdata/machine.go describes the record.
const undoRecordSize, sectorSize = 16 + 4096, 512

// undo goes backwards, so that each sector ends as it was at some moment since the sync.
func undo(path string, records []byte, lost func() bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for i := len(records)/undoRecordSize - 1; i >= 0 && err == nil; i-- {
		record := records[i*undoRecordSize:]
		at, old := int64(binary.BigEndian.Uint64(record)), record[16:][:binary.BigEndian.Uint64(record[8:])]
		if len(old) == 0 && lost() {
			err = file.Truncate(at)
		}
		for from := 0; from < len(old) && err == nil; from += sectorSize {
			if lost() {
				_, err = file.WriteAt(old[from:min(from+sectorSize, len(old))], at+int64(from))
			}
		}
	}
	return err
}
