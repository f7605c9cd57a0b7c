package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"dibs/store"
)

const (
	// growthGoal is how many times worse a big case may be than its small one.
	growthGoal  = 1.5
	heapGoal    = 128 // MiB
	restartGoal = 10  // seconds

	// chorePressing is the longest that presses go on during one chore.
	chorePressing = 2 * time.Minute
)

// The rows that share each cluster of old cards, since copying a big store is slow.
const (
	storedRow  = "stored"
	compareRow = "compare"
	reportRow  = "report"
	inboxRow   = "inbox"
	backupRow  = "backup"
)

// agedCluster is a cluster with some number of old cards, and how it did.
type agedCluster struct {
	*dibsCluster
	count int
	cards supply

	fileBytes  int64
	steady     rounds
	backingUp  sample
	backupTime time.Duration
	restarts   []float64 // seconds
	heap       peakHeap
}

func (a *agedCluster) title() string { return thousands(a.count) + " stored cards" }

func (b *bench) stored(ctx context.Context) (err error) {
	if err := b.makeHistories(ctx); err != nil {
		return err
	}
	t := table{{"Old cards", "File, MiB", "p99, ms", "p99 during backups, ms", "A backup, s", "Peak heap, MiB", "Slowest restart, s"}}
	var results []result
	defer func() { // a failure of the biggest should not cost the others' figures
		b.report.print(fmt.Sprintf("Stored cards, at %d presses a second", b.rate), t)
		b.report.printCPU(results)
	}()
	var a *agedCluster
	for _, count := range append([]int{0}, b.history...) {
		var failed error
		if a, failed = b.measureAged(ctx, count, false); len(a.restarts) < b.rounds {
			return errors.Join(err, failed)
		}
		err = errors.Join(err, failed)
		results = append(results, result{a.title(), a.steady})
		t.add(a.cells(thousands(count))...)
		if count == 0 {
			continue
		}
		empty := results[0].median(sample.p99)
		b.report.atMost(a.title()+": p99 against an empty store", a.steady.median(sample.p99)/empty, growthGoal, "×")
		if a.backupTime > 0 {
			b.report.atMost(a.title()+": the same during backups", a.backingUp.p99()/empty, growthGoal, "×")
		}
		b.report.atMost(a.title()+": heap", float64(a.heap), heapGoal, "MiB")
		b.report.atMost(a.title()+": ready after a restart", slices.Max(a.restarts), restartGoal, "s")
	}
	if b.previousStore == "" {
		return err
	}
	older, failed := b.measureAged(ctx, a.count, true)
	if failed != nil {
		return errors.Join(err, fmt.Errorf("the previous release: %w", failed))
	}
	t.add(older.cells(thousands(a.count) + ", previous dibs")...)
	b.report.atMost(a.title()+": file against the previous release's", float64(a.fileBytes)/float64(older.fileBytes), 1, "×")
	if a.backupTime > 0 {
		b.report.atMost(a.title()+": a backup's time against the previous release's", a.backupTime.Seconds()/older.backupTime.Seconds(), 0.4, "×")
	}
	return err
}

func (a *agedCluster) cells(title string) []string {
	backupP99, backupTime := "", ""
	if a.backupTime > 0 {
		backupP99, backupTime = tenths(a.backingUp.p99()), tenths(a.backupTime.Seconds())
	}
	return []string{
		title, thousands(int(a.fileBytes >> 20)), a.steady.spread(sample.p99, tenths), backupP99, backupTime,
		whole(float64(a.heap)), tenths(slices.Max(a.restarts)),
	}
}

// chore is other work for a cluster of old cards.
type chore struct {
	row string
	// pressing is the longest that presses go on meanwhile.
	pressing time.Duration
	measure  func(context.Context, *agedCluster) error
}

// chores puts the comparison first, or the one that a young leader schedules could fall among the others.
func (b *bench) chores(count int, previous bool) []chore {
	all := []chore{
		{compareRow, chorePressing, b.comparison}, {reportRow, 2 * b.duration, b.monthsReport},
		{inboxRow, 0, b.inbox}, {backupRow, max(chorePressing, b.duration), b.backups},
	}
	return slices.DeleteFunc(all, func(c chore) bool {
		return count == 0 || !slices.Contains(b.rows, c.row) || previous && c.row != backupRow
	})
}

// measureAged returns what it has measured, even with an error.
func (b *bench) measureAged(ctx context.Context, count int, previous bool) (*agedCluster, error) {
	a, chores := &agedCluster{count: count}, b.chores(count, previous)
	perRound := b.pressesIn(warmUpTime) + b.pressesIn(b.duration)
	presses := b.rounds * perRound
	for _, c := range chores {
		presses += b.pressesIn(c.pressing)
	}
	a.cards = supply{newCards(presses)}
	if err := b.startAged(ctx, a, previous); err != nil {
		return a, fmt.Errorf("%s: %w", a.title(), err)
	}
	defer a.close()
	for range b.rounds {
		if err := b.measureRound(ctx, a, perRound); err != nil {
			return a, fmt.Errorf("%s: %w", a.title(), err)
		}
	}
	var failures error
	for _, c := range chores {
		err := a.heap.watch(ctx, a.dibsCluster, func() error { return c.measure(ctx, a) })
		if err = errors.Join(err, a.control(ctx, appQueue, store.Clear)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s, %s: %w", a.title(), c.row, err))
		}
	}
	return a, failures
}

func (b *bench) startAged(ctx context.Context, a *agedCluster, previous bool) (err error) {
	setup, history := dibsSetup{previous: previous, draining: true, useUpStock: true}, b.previousStore
	if !previous {
		setup.config = b.pageConfig()
		if history, err = b.historyFile(ctx, a.count); err != nil {
			return err
		}
	}
	if history != "" {
		if a.fileBytes, err = usedBytes(history); err != nil {
			return err
		}
	}
	stock, err := b.stock(ctx, setup.format(), history, func(f *filler) {
		f.expectFinished(a.count)
		tickets(a.cards.left)(f)
		visitorsCards(f)
	})
	if err == nil {
		a.dibsCluster, err = b.startDibs(ctx, stock, setup)
	}
	return err
}

func (b *bench) measureRound(ctx context.Context, a *agedCluster, presses int) error {
	err := a.heap.watch(ctx, a.dibsCluster, func() error {
		m, err := b.measureSteady(ctx, fmt.Sprint(a.count), a, a.cards.presses(presses))
		a.steady = append(a.steady, m)
		return err
	})
	if err != nil {
		return err
	}
	// Each round begins with an empty queue and, in a new leader, a whole quota of redraws.
	if err := a.control(ctx, appQueue, store.Clear); err != nil {
		return err
	}
	took, err := a.restartLeader(ctx)
	if err == nil {
		log.Printf("%s %d: p99 %.1f ms, ready %.1f s after a restart", b.row, a.count, a.steady[len(a.steady)-1].p99(), took.Seconds())
		a.restarts = append(a.restarts, took.Seconds())
	}
	return err
}
