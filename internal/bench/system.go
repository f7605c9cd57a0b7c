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
	dibs        dibsSetup
	// baseline is nil for dibs.
	baseline func(b *bench, ctx context.Context) (system, error)
}

func (c contender) start(ctx context.Context, b *bench, stock string) (system, error) {
	if c.baseline != nil {
		return c.baseline(b, ctx)
	}
	return b.startDibs(ctx, stock, c.dibs)
}

// previous names the previous release in the same setup as a dibs contender.
func previous(name string) string { return "previous-" + name }

// The contenders, by their names in -systems.
const (
	null         = "null"
	plainRedis   = "redis"
	durableRedis = "durable-redis"
	stockEtcd    = "etcd"
	tunedEtcd    = "etcd-tuned"
	dibsPaused   = "dibs-paused"
	dibsUnraised = "dibs-unraised"
	dibsDraining = "dibs"
	dibsSlowDisk = "dibs-slow-disk"
)

const (
	stockEtcdTimeout = time.Second
	slowSync         = 5 * time.Millisecond
)

func contenders() []contender {
	peer := func(name, title string, start func(*baseline, context.Context) error) contender {
		return contender{name: name, title: title, baseline: baselineOf(start)}
	}
	etcd := func(name, title string, timeout time.Duration) contender {
		return peer(name, title, func(s *baseline, ctx context.Context) error { return s.startEtcd(ctx, timeout) })
	}
	dibs := func(name, title string, setup dibsSetup) contender {
		return contender{name: name, title: title, dibs: setup}
	}
	return []contender{
		peer(null, "null", (*baseline).startNull),
		peer(plainRedis, "Redis", (*baseline).startRedis),
		peer(durableRedis, "durable Redis", (*baseline).startDurableRedis),
		etcd(stockEtcd, "etcd", stockEtcdTimeout),
		etcd(tunedEtcd, "etcd with dibs's election timeout", cluster.DefaultElectionTimeout),
		dibs(dibsPaused, "dibs, queue paused", dibsSetup{}),
		dibs(dibsUnraised, "dibs at the previous format, queue paused", dibsSetup{unraised: true}),
		dibs(dibsDraining, "dibs, queue draining", dibsSetup{draining: true}),
		dibs(dibsSlowDisk, fmt.Sprintf("dibs, queue draining, syncs %d ms slower", slowSync.Milliseconds()), dibsSetup{draining: true, syncDelay: slowSync}),
	}
}

// among returns those of a row's contenders that -systems allows. With -previous,
// that release comes before each dibs.
func (b *bench) among(names ...string) (field []contender) {
	for _, c := range contenders() {
		if !slices.Contains(names, c.name) || !slices.Contains(b.systems, c.name) {
			continue
		}
		if c.baseline == nil && !c.dibs.unraised && b.previous != "" {
			older := contender{name: previous(c.name), title: "previous " + c.title, dibs: c.dibs}
			older.dibs.previous = true
			field = append(field, older)
		}
		field = append(field, c)
	}
	return field
}

// goal bounds the ratio of one contender's figure to another's.
type goal struct {
	of, against string
	ratio       float64
}

// judge passes each goal whose two sides are in the field to a verdict, such as
// report.atLeast. figure takes a place in the field.
func judge(what string, field []contender, goals []goal, figure func(int) float64, verdict func(what string, got, want float64, unit string)) {
	place := func(name string) int {
		return slices.IndexFunc(field, func(c contender) bool { return c.name == name })
	}
	for _, g := range goals {
		if of, against := place(g.of), place(g.against); of >= 0 && against >= 0 {
			verdict(fmt.Sprintf("%s: %s against %s", what, g.of, g.against), figure(of)/figure(against), g.ratio, "×")
		}
	}
}

// using runs work on a new system.
func (b *bench) using(ctx context.Context, c contender, stock string, work func(system) error) error {
	s, err := c.start(ctx, b, stock)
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
