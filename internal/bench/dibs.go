package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/store"
)

const (
	// winnersRead is how many cards of a round are read back through the API.
	winnersRead = 20
	startWait   = 3 * time.Minute
)

// dibsSetup says how to run a cluster. Its config is what "dibs init" writes.
type dibsSetup struct {
	// previous runs the previous release. unraised runs this one at that release's format.
	previous, unraised bool
	draining           bool
	syncDelay          time.Duration
	// config follows the app's keys.
	config string
	// useUpStock gives one node the stock itself, which saves a copy of a big one.
	useUpStock bool
}

func (s dibsSetup) format() int {
	if s.previous || s.unraised {
		return store.Format - 1
	}
	return store.Format
}

// dibsCluster is three nodes.
type dibsCluster struct {
	*rig.Cluster
	profiled bool
}

// startDibs founds a cluster whose nodes each hold a copy of the store at stock.
func (b *bench) startDibs(ctx context.Context, stock string, setup dibsSetup) (*dibsCluster, error) {
	dir, err := os.MkdirTemp(b.scratch, "dibs-")
	if err != nil {
		return nil, err
	}
	binary := b.dibs
	if setup.previous {
		binary = rig.Binary(b.previous)
	}
	nodes, err := rig.NewCluster(ctx, rig.Options{Binary: binary, Dir: filepath.Join(dir, "cluster"), Config: b.standIn.config() + setup.config})
	if err != nil {
		return nil, err
	}
	c := &dibsCluster{Cluster: nodes, profiled: b.profile != "" && !setup.previous}
	for _, n := range c.Nodes {
		n.Env = []string{"BENCH_PROFILE=" + b.profileStem()}
	}
	if err := c.start(ctx, stock, setup); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// withDibs runs work on a new cluster, whose store holds what add makes.
func (b *bench) withDibs(ctx context.Context, setup dibsSetup, add func(*filler), work func(*dibsCluster) error) error {
	stock, err := b.stock(ctx, setup.format(), "", add)
	if err != nil {
		return err
	}
	setup.useUpStock = true
	c, err := b.startDibs(ctx, stock, setup)
	if err != nil {
		return err
	}
	defer c.close()
	return work(c)
}

func (c *dibsCluster) start(ctx context.Context, stock string, setup dibsSetup) error {
	if err := c.Start(ctx); err != nil {
		return err
	}
	// Killed, the nodes would apply the end of their logs again, to the stock.
	var stopping errgroup.Group
	for _, n := range c.Nodes {
		stopping.Go(n.Stop)
	}
	if err := stopping.Wait(); err != nil {
		return err
	}
	if err := c.transplant(stock, setup.useUpStock); err != nil {
		return fmt.Errorf("give the nodes their cards: %w", err)
	}
	if setup.syncDelay > 0 {
		for _, n := range c.Nodes {
			n.Prefix = []string{
				"strace", "-D", "-f", "--seccomp-bpf", "-qq", "-o", os.DevNull, "-e", "signal=none", "-e", "trace=fsync,fdatasync",
				"-e", "inject=fsync,fdatasync:delay_exit=" + strconv.FormatInt(setup.syncDelay.Microseconds(), 10),
			}
		}
	}
	if err := c.revive(ctx); err != nil {
		return err
	}
	if !setup.previous {
		if status, err := c.API().Status(ctx); err != nil || status.Format != setup.format() {
			return errors.Join(err, fmt.Errorf("the cluster is at format %d, not %d", status.Format, setup.format()))
		}
	}
	if !setup.draining {
		return nil
	}
	return c.API().Call(ctx, http.MethodPost, "/v1/queue/resume", nil, nil)
}

// transplant does to stopped nodes what a restore does to running ones, without
// the packing and checking that would take longer than the measurement.
func (c *dibsCluster) transplant(stock string, useUp bool) error {
	files := view.Map(c.Nodes, func(n *rig.Node) string { return filepath.Join(n.DataDir(), "dibs.db") })
	var latest store.Position
	for _, file := range files {
		err := withStore(file, func(s *store.Store) error {
			if at := s.Position(); at.Index > latest.Index {
				latest = at
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := withStore(stock, func(s *store.Store) error { return s.SetPosition(latest) }); err != nil {
		return err
	}
	for _, file := range files[1:] {
		if err := copyFile(file, stock); err != nil {
			return err
		}
	}
	if useUp {
		return os.Rename(stock, files[0])
	}
	return copyFile(files[0], stock)
}

func callbackAddresses(nodes []*rig.Node) []string {
	return view.Map(nodes, func(n *rig.Node) string { return n.CallbackAddress })
}

func (c *dibsCluster) targets() []string { return callbackAddresses(c.Nodes) }

func (c *dibsCluster) apiAddresses() []string {
	return view.Map(c.Nodes, func(n *rig.Node) string { return n.APIAddress })
}

func (c *dibsCluster) processes(ctx context.Context) ([]process, error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return nil, err
	}
	all := []process{{"leader", leader.Process(), c.profiled}}
	for i, n := range c.Others(leader) {
		all = append(all, process{"follower-" + strconv.Itoa(i+1), n.Process(), c.profiled})
	}
	return all, nil
}

func (c *dibsCluster) leader(ctx context.Context) (*rig.Process, []string, error) {
	leader, err := c.Leader(ctx)
	if err != nil {
		return nil, nil, err
	}
	return leader.Process(), callbackAddresses(c.Others(leader)), nil
}

// revive waits longer than the rig, so that a slow start on a big store is a figure
// and not a failure.
func (c *dibsCluster) revive(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	exited := func(n *rig.Node) bool { return !n.Running() }
	for {
		if err := c.Start(ctx); err == nil || ctx.Err() != nil || slices.ContainsFunc(c.Nodes, exited) {
			return err
		}
	}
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

func (c *dibsCluster) check(ctx context.Context, replies []reply) error {
	winners, err := checkRaces(replies)
	if err != nil {
		return err
	}
	read := 0
	for id, winner := range winners { // in no order, so a random sample
		stored, err := c.API().Card(ctx, id.String())
		if err != nil {
			return err
		}
		if !slices.Equal(stored.Winners, []string{winner}) {
			return fmt.Errorf("%s was told that it won %s, whose stored winners are %q", winner, id, stored.Winners)
		}
		if read++; read == winnersRead {
			break
		}
	}
	return c.checkQueue(ctx)
}

// checkQueue makes sure that no figure was had by failing to do the work.
func (c *dibsCluster) checkQueue(ctx context.Context) error {
	queue, err := rig.Get[view.Queue](ctx, c.API(), "/v1/queue")
	for _, d := range queue.Destinations {
		if d.Trouble != nil {
			err = errors.Join(err, fmt.Errorf("%s is in trouble: %s", d.Name, d.Trouble.Error))
		}
		if d.Dead > 0 {
			err = errors.Join(err, fmt.Errorf("%s has %d dead jobs", d.Name, d.Dead))
		}
	}
	return err
}

// The two destinations that have jobs.
const (
	appQueue     = card.Destination(card.App + ":" + fixture.App)
	backendQueue = card.Destination(card.Backend + ":" + fixture.Backend)
)

func (c *dibsCluster) control(ctx context.Context, queue card.Destination, action store.Action) error {
	return c.API().Call(ctx, http.MethodPost, fmt.Sprintf("/v1/queue/%s/%s", queue, action), nil, nil)
}

func (c *dibsCluster) pause(ctx context.Context) error {
	return errors.Join(c.control(ctx, appQueue, store.Pause), c.control(ctx, backendQueue, store.Pause))
}

func (c *dibsCluster) close() {
	c.Close()
	os.RemoveAll(filepath.Dir(c.Dir))
}

// copyFile syncs the copy, so that its write-back disturbs no measurement.
func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
