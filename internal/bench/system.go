package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/e2e/rig"
)

// system is something that answers presses, started afresh for a measurement.
type system interface {
	// targets are the addresses that take presses.
	targets() []string
	processes(ctx context.Context) ([]process, error)
	// check returns an error unless every press got the right answer.
	check(ctx context.Context, replies []reply) error
	// close kills the processes and removes their files.
	close()
}

// replicated is a system that outlives its leader.
type replicated interface {
	system
	// leader returns the leader, and the targets that will work without it.
	leader(ctx context.Context) (*rig.Process, []string, error)
	// revive starts what was killed, and waits until it takes part again.
	revive(ctx context.Context) error
}

// process is one of a system's, named for its role.
type process struct {
	role string
	*rig.Process
	profiled bool
}

// contender is a way to set a system up. Only dibs needs its cards beforehand,
// and finds them in the store file at stock.
type contender struct {
	name, title string
	start       func(b *bench, ctx context.Context, stock string) (system, error)
}

// The contenders, by their names in -systems.
const (
	null         = "null"
	plainRedis   = "redis"
	durableRedis = "durable-redis"
	stockEtcd    = "etcd"
	tunedEtcd    = "etcd-tuned"
	dibsPaused   = "dibs-paused"
	dibsDraining = "dibs"
	dibsSlowDisk = "dibs-slow-disk"
)

const (
	stockEtcdTimeout = time.Second
	slowSync         = 5 * time.Millisecond
)

func contenders() []contender {
	etcd := func(name, title string, timeout time.Duration) contender {
		return contender{name, title, baselineOf(func(s *baseline, ctx context.Context) error { return s.startEtcd(ctx, timeout) })}
	}
	dibs := func(name, title string, setup dibsSetup) contender {
		return contender{name, title, func(b *bench, ctx context.Context, stock string) (system, error) {
			return b.startDibs(ctx, stock, setup)
		}}
	}
	return []contender{
		{null, "null", baselineOf((*baseline).startNull)},
		{plainRedis, "Redis", baselineOf((*baseline).startRedis)},
		{durableRedis, "durable Redis", baselineOf((*baseline).startDurableRedis)},
		etcd(stockEtcd, "etcd", stockEtcdTimeout),
		etcd(tunedEtcd, "etcd with dibs's election timeout", cluster.DefaultElectionTimeout),
		dibs(dibsPaused, "dibs, queue paused", dibsSetup{}),
		dibs(dibsDraining, "dibs, queue draining", dibsSetup{draining: true}),
		dibs(dibsSlowDisk, fmt.Sprintf("dibs, queue draining, syncs %d ms slower", slowSync.Milliseconds()), dibsSetup{draining: true, syncDelay: slowSync}),
	}
}

// among returns those of a row's contenders that -systems allows.
func (b *bench) among(names ...string) []contender {
	return slices.DeleteFunc(contenders(), func(c contender) bool {
		return !slices.Contains(names, c.name) || !slices.Contains(b.systems, c.name)
	})
}

// using runs work on a new system.
func (b *bench) using(ctx context.Context, c contender, stock string, work func(system) error) error {
	s, err := c.start(b, ctx, stock)
	if err == nil {
		defer s.close()
		err = work(s)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

// get returns the body of a 200.
func get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("%s: %s", url, response.Status))
	}
	return string(body), err
}

// metric reads a Prometheus metric that has no labels.
func metric(ctx context.Context, address, name string) (float64, error) {
	text, err := get(ctx, "http://"+address+"/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("%s has no metric %s", address, name)
}
