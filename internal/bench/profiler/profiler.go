// Package profiler records a process's CPU use and allocations during a
// measurement. The shipped binary does not import it.
package profiler

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// allocationRate is one sample for so many bytes.
const allocationRate = 64 << 10

// Idle stops the sampling of allocations until Start, so that a profile leaves
// out the setting up.
func Idle() { runtime.MemProfileRate = 0 }

// Start begins both profiles. stop writes stem.allocs.prof and then, whole or not
// at all, stem.cpu.prof. Allocations add up over a process's recordings.
func Start() (stop func(stem string) error, err error) {
	var cpu, allocs bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return nil, err
	}
	runtime.MemProfileRate = allocationRate
	return func(stem string) error {
		defer Idle()
		pprof.StopCPUProfile()
		runtime.GC() // samples show only after a collection
		return errors.Join(
			pprof.Lookup("allocs").WriteTo(&allocs, 0), os.WriteFile(stem+".allocs.prof", allocs.Bytes(), 0o644),
			os.WriteFile(stem+".part", cpu.Bytes(), 0o644), os.Rename(stem+".part", stem+".cpu.prof"),
		)
	}, nil
}
