package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// sample is one timed piece of work: some presses, or some jobs.
type sample struct {
	count int
	wall  time.Duration
	// latencies are those of the presses, in milliseconds.
	latencies []float64
	// roles name the system's processes, and cpu is what each used.
	roles     []string
	cpu       []time.Duration
	driverCPU time.Duration
	// jobs counts the calls that reached the stand-in meanwhile.
	jobs int
}

func (s sample) perSecond() float64 { return float64(s.count) / s.wall.Seconds() }
func (s sample) seconds() float64   { return s.wall.Seconds() }
func (s sample) p50() float64       { return quantile(s.latencies, 0.50) }
func (s sample) p99() float64       { return quantile(s.latencies, 0.99) }
func (s sample) slowest() float64   { return quantile(s.latencies, 1) }

// each shares d out among the pieces of work, in microseconds.
func (s sample) each(d time.Duration) float64 { return d.Seconds() * 1e6 / float64(s.count) }

func (s sample) wallEach() float64 { return s.each(s.wall) }

func (s sample) cpuEach() (sum float64) {
	for _, d := range s.cpu {
		sum += s.each(d)
	}
	return sum
}

// measure times work, which returns how many things it did. The label names the
// case in the log and in profiles.
func (b *bench) measure(ctx context.Context, label string, s system, work func() (int, error)) (m sample, err error) {
	processes, err := s.processes(ctx)
	if err != nil {
		return m, err
	}
	runtime.GC()
	finishProfiles, err := b.beginProfiles(processes)
	if err != nil {
		return m, err
	}
	pids := append(view.Map(processes, process.PID), os.Getpid())
	before, errBefore := cpuTimes(pids)
	jobs, began := b.standIn.jobs(), time.Now()
	m.count, err = work()
	m.wall, m.jobs = time.Since(began), int(b.standIn.jobs()-jobs)
	after, errAfter := cpuTimes(pids)
	if err := errors.Join(ctx.Err(), err, errBefore, errAfter, finishProfiles(ctx, label)); err != nil {
		return m, err
	}
	for i, p := range processes {
		m.roles, m.cpu = append(m.roles, p.role), append(m.cpu, after[i]-before[i])
	}
	m.driverCPU = after[len(processes)] - before[len(processes)]
	log.Printf("%s %s: %d in %.2f s, %.0f a second, %.0f µs of CPU each", b.row, label, m.count, m.wall.Seconds(), m.perSecond(), m.cpuEach())
	return m, nil
}

// measurePresses is measure for a loop, and checks the answers afterwards.
func (b *bench) measurePresses(ctx context.Context, label string, s system, drive func() []reply) (sample, error) {
	var replies []reply
	m, err := b.measure(ctx, label, s, func() (int, error) {
		if replies = drive(); len(replies) == 0 {
			return 0, errors.New("no press was made")
		}
		return len(replies), nil
	})
	if err != nil {
		return m, err
	}
	m.latencies = view.Map(replies, func(r reply) float64 { return milliseconds(r.took()) })
	return m, s.check(ctx, replies)
}

// timeEach returns the milliseconds of each of so many calls.
func timeEach(count int, call func() error) (times []float64, err error) {
	for len(times) < count && err == nil {
		began := time.Now()
		err = call()
		times = append(times, milliseconds(time.Since(began)))
	}
	return times, err
}

// peakHeap is the most that any node was seen to use, in MiB.
type peakHeap float64

// watch reads every node's heap twice a second while work runs.
func (peak *peakHeap) watch(ctx context.Context, c *dibsCluster, work func() error) error {
	working, stop := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		for again := true; again; again = rig.Pause(working, 500*time.Millisecond) {
			for _, n := range c.Nodes {
				bytes, err := metric(ctx, n.APIAddress, "go_memstats_heap_inuse_bytes")
				if err != nil {
					return err
				}
				*peak = max(*peak, peakHeap(bytes/(1<<20)))
			}
		}
		return nil
	})
	err := work()
	stop()
	return errors.Join(err, watcher.Wait())
}

// cpuTimes reads the user and system time of processes, on Linux.
func cpuTimes(pids []int) ([]time.Duration, error) {
	const tick, userField = 10 * time.Millisecond, 11 // counted from after the name
	times := make([]time.Duration, len(pids))
	for i, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return nil, fmt.Errorf("read a process's CPU time: %w", err)
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		for _, field := range fields[userField : userField+2] {
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return nil, err
			}
			times[i] += time.Duration(ticks) * tick
		}
	}
	return times, nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	below, above := int(at), min(int(at)+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(at-float64(below))
}

// rounds are the samples of one case.
type rounds []sample

func (r rounds) median(figure func(sample) float64) float64 {
	return quantile(view.Map(r, figure), 0.5)
}

// spread writes a figure's median, and its range if there is one.
func (r rounds) spread(figure func(sample) float64, write func(float64) string) string {
	values := view.Map(r, figure)
	if len(r) == 1 {
		return write(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", write(r.median(figure)), write(slices.Min(values)), write(slices.Max(values)))
}

// syncTime is the median time of a small synced write in dir, in milliseconds.
func syncTime(dir string) (float64, error) {
	file, err := os.CreateTemp(dir, "sync-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	page := make([]byte, 4096)
	times, err := timeEach(51, func() error {
		_, err := file.WriteAt(page, 0)
		return errors.Join(err, file.Sync())
	})
	return quantile(times, 0.5), err
}
