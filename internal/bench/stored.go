package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/store"
)

const (
	// growthGoal is how many times worse a big case may be than its small one.
	growthGoal  = 1.5
	heapGoal    = 128 // MiB
	restartGoal = 10  // seconds

	// backupPressing is the longest that presses go on during backups.
	backupPressing = 3 * time.Minute
	backupWait     = 15 * time.Minute
)

// aged is how a cluster with some number of old cards did.
type aged struct {
	fileBytes  int64
	steady     rounds
	backingUp  sample
	backupTime time.Duration
	restarts   []float64 // seconds
	peakHeap   float64   // MiB, of any node
}

func (b *bench) stored(ctx context.Context) error {
	t := table{{"Old cards", "File, MiB", "p99, ms", "p99 during backups, ms", "A backup, s", "Peak heap, MiB", "Slowest restart, s"}}
	if err := b.makeHistories(ctx); err != nil {
		return err
	}
	var results []result
	defer func() { // a failure of the biggest should not cost the others' figures
		b.report.print(fmt.Sprintf("Stored cards, at %d presses a second", b.rate), t)
		b.report.printCPU(results)
	}()
	for i, count := range append([]int{0}, b.history...) {
		a, err := b.measureAged(ctx, thisRelease, count)
		if err != nil {
			return fmt.Errorf("%d old cards: %w", count, err)
		}
		title := thousands(count) + " stored cards"
		results = append(results, result{title, a.steady})
		t.add(a.cells(thousands(count))...)
		if count > 0 {
			empty := results[0].median(sample.p99)
			b.report.atMost(title+": p99 against an empty store", a.steady.median(sample.p99)/empty, growthGoal, "×")
			b.report.atMost(title+": the same during backups", a.backingUp.p99()/empty, growthGoal, "×")
			b.report.atMost(title+": heap", a.peakHeap, heapGoal, "MiB")
			b.report.atMost(title+": ready after a restart", slices.Max(a.restarts), restartGoal, "s")
		}
		// Size and time grow in step with the cards, so one count tells the ratio.
		if i == 1 && b.previous != "" {
			older, err := b.measureAged(ctx, previousRelease, count)
			if err != nil {
				return fmt.Errorf("the previous release: %w", err)
			}
			t.add(older.cells(thousands(count) + ", previous dibs")...)
			b.report.atMost(title+": file against the previous release's", float64(a.fileBytes)/float64(older.fileBytes), 1, "×")
			b.report.atMost(title+": a backup's time against the previous release's", a.backupTime.Seconds()/older.backupTime.Seconds(), 0.4, "×")
		}
	}
	return nil
}

func (a aged) cells(title string) []string {
	backupP99, backupTime := "", ""
	if a.backupTime > 0 {
		backupP99, backupTime = tenths(a.backingUp.p99()), tenths(a.backupTime.Seconds())
	}
	return []string{
		title, thousands(int(a.fileBytes >> 20)), a.steady.spread(sample.p99, tenths), backupP99, backupTime,
		whole(a.peakHeap), tenths(slices.Max(a.restarts)),
	}
}

// measureAged uses one cluster for all rounds, since copying a big store is slow.
func (b *bench) measureAged(ctx context.Context, r release, count int) (a aged, err error) {
	perRound, forBackups := b.pressesIn(warmUpTime)+b.pressesIn(b.duration), 0
	if count > 0 {
		forBackups = b.pressesIn(max(backupPressing, b.duration))
	}
	cards := newCards(b.rounds*perRound + forBackups)
	presses := pressesOn(cards, 1, card.MoveClaim)
	c, err := b.startAged(ctx, r, count, cards, &a)
	if err != nil {
		return a, err
	}
	defer c.close()
	for round := range slices.Chunk(presses[:b.rounds*perRound], perRound) {
		err := a.watchHeap(ctx, c, func() error {
			m, err := b.measureSteady(ctx, fmt.Sprint(count), c, round)
			a.steady = append(a.steady, m)
			return err
		})
		if err != nil {
			return a, err
		}
		// Each round begins with an empty queue and, in a new leader, a whole quota of redraws.
		if err := c.steer(ctx, appQueue, store.Clear); err != nil {
			return a, err
		}
		took, err := c.restartLeader(ctx)
		if err != nil {
			return a, err
		}
		log.Printf("%s %d: p99 %.1f ms, ready %.1f s after a restart", b.row, count, a.steady[len(a.steady)-1].p99(), took.Seconds())
		a.restarts = append(a.restarts, took.Seconds())
	}
	if count == 0 {
		return a, nil
	}
	err = a.watchHeap(ctx, c, func() (err error) {
		a.backingUp, a.backupTime, err = b.measureBackups(ctx, fmt.Sprintf("%d-backup", count), c, presses[b.rounds*perRound:])
		return err
	})
	return a, err
}

func (b *bench) startAged(ctx context.Context, r release, count int, cards []card.ID, a *aged) (*dibsCluster, error) {
	stock, err := b.stock(ctx, r, count, tickets(cards))
	if err != nil {
		return nil, err
	}
	if a.fileBytes, err = usedBytes(stock); err != nil {
		return nil, err
	}
	return b.startDibs(ctx, stock, dibsSetup{release: r, draining: true, useUpStock: true})
}

// measureBackups presses while the leader makes one backup after another, for at
// least a round's length. It also returns the mean time of a backup.
func (b *bench) measureBackups(ctx context.Context, label string, c *dibsCluster, presses []press) (m sample, each time.Duration, err error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return m, 0, err
	}
	var backupErr error
	m, err = b.measurePresses(ctx, label, c, func() []reply {
		var backups errgroup.Group
		pressing, stop := context.WithCancel(ctx)
		backups.Go(func() error {
			defer stop()
			for began, n := time.Now(), 1; time.Since(began) < b.duration; n++ {
				if err := download(ctx, leader.Client, "/v1/backup"); err != nil {
					return err
				}
				each = time.Since(began) / time.Duration(n)
			}
			return nil
		})
		replies := openLoop{targets: c.targets(), rate: b.rate}.drive(pressing, presses)
		backupErr = backups.Wait()
		return replies
	})
	return m, each, errors.Join(backupErr, err)
}

// download reads an answer to its end, and keeps none of it.
func download(ctx context.Context, api rig.Client, path string) error {
	ctx, cancel := context.WithTimeout(ctx, backupWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+api.Token)
	response, err := api.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// restartLeader returns how long a killed leader takes from its start to ready.
func (c *dibsCluster) restartLeader(ctx context.Context) (time.Duration, error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return 0, err
	}
	leader.Kill()
	began := time.Now()
	err = c.revive(ctx)
	return time.Since(began), err
}

// watchHeap reads every node's heap each second while work runs.
func (a *aged) watchHeap(ctx context.Context, c *dibsCluster, work func() error) error {
	working, stop := context.WithCancel(ctx)
	var watcher errgroup.Group
	watcher.Go(func() error {
		for again := true; again; again = rig.Pause(working, time.Second) {
			for _, n := range c.Nodes {
				bytes, err := metric(ctx, n.APIAddress, "go_memstats_heap_inuse_bytes")
				if err != nil {
					return err
				}
				a.peakHeap = max(a.peakHeap, bytes/(1<<20))
			}
		}
		return nil
	})
	err := work()
	stop()
	return errors.Join(err, watcher.Wait())
}
