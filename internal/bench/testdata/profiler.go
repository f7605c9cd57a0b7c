// The bench's -profile flag adds this file to dibs's package main with a build
// overlay, so that the shipped binary needs no debug port.

package main

import (
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"dibs/internal/bench/profiler"
)

// SIGUSR1 begins the profiles, and SIGUSR2 writes them to $BENCH_PROFILE-PID.*.
func init() {
	profiler.Idle()
	begin, end := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(begin, syscall.SIGUSR1)
	signal.Notify(end, syscall.SIGUSR2)
	go func() {
		for range begin {
			stop, err := profiler.Start()
			if <-end; err == nil {
				err = stop(os.Getenv("BENCH_PROFILE") + "-" + strconv.Itoa(os.Getpid()))
			}
			if err != nil {
				log.Println("profile:", err)
			}
		}
	}()
}
