// The bench's -profile flag adds this file to package main with a build overlay,
// so that the shipped binary needs no debug port.

package main

import (
	"bytes"
	"errors"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"syscall"
)

// SIGUSR1 begins a CPU profile. SIGUSR2 ends it and writes $BENCH_PROFILE-PID.cpu,
// after .allocs, so that the one's presence vouches for the other.
func init() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	stem := os.Getenv("BENCH_PROFILE") + "-" + strconv.Itoa(os.Getpid())
	go func() {
		var cpu bytes.Buffer
		for s := range signals {
			var err error
			if s == syscall.SIGUSR1 {
				cpu.Reset()
				err = pprof.StartCPUProfile(&cpu)
			} else {
				pprof.StopCPUProfile()
				var allocs bytes.Buffer
				err = errors.Join(
					pprof.Lookup("allocs").WriteTo(&allocs, 0), os.WriteFile(stem+".allocs", allocs.Bytes(), 0o644),
					os.WriteFile(stem+".part", cpu.Bytes(), 0o644), os.Rename(stem+".part", stem+".cpu"),
				)
			}
			if err != nil {
				log.Println("profile:", err)
			}
		}
	}()
}
