// Package node wires the parts into one running node, and looks after it:
// ports, reloads, backups, metrics, and the checks of dibs doctor.
//
// Nothing here is global, so several nodes can run in one process. A reload
// takes effect whole or not at all. A node that is asked to stop answers the
// presses it holds; one that cannot write stops at once and says why.
package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"

	"dibs/cluster"
	"dibs/internal/api"
	"dibs/internal/bot"
	"dibs/internal/config"
	"dibs/internal/page"
	"dibs/internal/people"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
	"dibs/updater"
	"dibs/webhook"
)

const (
	// drainTimeout outlasts any press.
	drainTimeout = 5 * time.Second
	// briefTimeout bounds reading and answering any request but the API's.
	briefTimeout = 10 * time.Second
)

// ErrAbort, as the cause with which Run's context is cancelled, stops the node
// as a crash would: its peers are not told, and its requests not answered.
var ErrAbort = errors.New("aborted")

// Options is what a node needs besides its config.
type Options struct {
	Version string
	Log     io.Writer
}

// Node is one member of a cluster, with everything that runs on it.
type Node struct {
	first    *config.Config // holds what only a restart can change
	config   atomic.Pointer[config.Config]
	version  string
	started  time.Time
	level    slog.LevelVar
	log      *slog.Logger
	registry *prometheus.Registry

	callbackPort, apiPort *server

	cluster *cluster.Cluster
	apps    *wecom.Apps
	names   people.Names
	people  *people.People
	presses *press.Path
	webhook *webhook.Handler
	page    *page.Handler
	bots    *bot.Bots
	updater *updater.Updater
	api     *api.Server
	backups *backups

	reloading sync.Mutex
	refused   atomic.Pointer[error] // why the latest reload was, if it was
	stopping  atomic.Bool
}

// Open binds the ports and opens the data. Run must follow, and closes them.
func Open(cfg *config.Config, options Options) (*Node, error) {
	n := &Node{first: cfg, version: options.Version, started: time.Now(), registry: newRegistry(options.Version)}
	n.config.Store(cfg)
	n.level.Set(cfg.Log.Level)
	logOptions := &slog.HandlerOptions{Level: &n.level}
	var handler slog.Handler = slog.NewTextHandler(options.Log, logOptions)
	if cfg.Log.Format == "json" {
		handler = slog.NewJSONHandler(options.Log, logOptions)
	}
	n.log = slog.New(handler).With("node", cfg.Name)

	// The ports are tried first, so that a node which cannot serve never takes
	// part. They stay closed while the data is read, which can take long: a proxy
	// passes over a closed port at once, but waits on a silent one.
	for _, open := range []func(*config.Config) error{n.tryPorts, n.openCluster, n.openParts, n.openPorts} {
		if err := open(cfg); err != nil {
			return nil, errors.Join(err, n.close())
		}
	}
	cluster.Handle(n.cluster, callDoctor, n.examine)
	return n, nil
}

func (n *Node) tryPorts(cfg *config.Config) error {
	defer n.closePorts()
	return n.openPorts(cfg)
}

func (n *Node) openPorts(cfg *config.Config) (err error) {
	if n.callbackPort, err = listen("callback", cfg.Listen.Callback, cfg.TLS.Callback, n.log); err != nil {
		return err
	}
	n.callbackPort.http.ReadTimeout, n.callbackPort.http.WriteTimeout = briefTimeout, briefTimeout
	n.apiPort, err = listen("api", cfg.Listen.API, cfg.TLS.API, n.log)
	return err
}

func (n *Node) openCluster(cfg *config.Config) error {
	peers, err := net.Listen("tcp", cfg.Listen.Peer)
	if err != nil {
		return listenError("peer", cfg.Listen.Peer, err)
	}
	n.cluster, err = cluster.Open(cluster.Settings{
		DataFolder: DataFolder(cfg), Listener: peers, Address: cfg.Advertise.Peer,
		Peers: peerList(cfg), TLS: peerTLS(cfg), Version: n.version,
		ElectionTimeout: cfg.Raft.ElectionTimeout, KeepEntries: uint64(cfg.Raft.KeepEntries),
		CompareEvery: cfg.Raft.CompareEvery, Reserve: cfg.DiskReserve,
	}, n.log, n.registry)
	return err
}

// DataFolder is where a config has its node keep the data.
func DataFolder(cfg *config.Config) cluster.DataFolder {
	return cluster.DataFolder{Name: cfg.Name, Dir: cfg.DataDir}
}

func (n *Node) openParts(cfg *config.Config) (err error) {
	if n.apps, err = wecom.NewApps(appSettings(cfg), wecom.Options{Logger: n.log, Metrics: n.registry}); err != nil {
		return err
	}
	n.openPeople(cfg)
	n.presses = press.New(n.cluster, n.painter(cfg), n.registry)
	n.page = page.New(pageSettings(cfg), page.Options{Cluster: n.cluster, Presses: n.presses, Apps: n.apps, Logger: n.log, Metrics: n.registry})
	n.webhook, err = webhook.New(webhookSettings(cfg), webhook.Options{
		Presses: n.presses, Names: n.names, OnAppEvent: n.people.OnAppEvent, Logger: n.log, Metrics: n.registry,
	})
	if err != nil {
		return err
	}
	n.bots, err = bot.New(botSettings(cfg), bot.Options{Presses: n.presses, Log: n.cluster, Apps: n.apps, Names: n.names, Logger: n.log, Metrics: n.registry})
	if err != nil {
		return err
	}
	n.updater, err = updater.New(updater.Options{
		Node: cfg.Name, Store: n.cluster.Store(), Log: n.cluster, Apps: n.apps, Bots: n.bots, Logger: n.log, Metrics: n.registry,
	}, updaterSettings(cfg, n.painter(cfg)))
	if err != nil {
		return err
	}
	n.backups = newBackups(cfg.Name, cfg.Backup, n.backup, n.empty, n.log)
	if n.api, err = api.New(apiSettings(cfg, n.painter(cfg)), api.Options{Cluster: n.cluster, Node: n, Pacing: n.updater, People: n.people, Logger: n.log, Metrics: n.registry}); err != nil {
		return err
	}
	n.registry.MustRegister(newGauges(n))
	return nil
}

func (n *Node) backup(ctx context.Context, w io.Writer) error {
	// A node that has just started would otherwise save what it knew before.
	// One that stays cut off is still worth saving.
	for began := time.Now(); n.Ready() != nil && time.Since(began) < time.Minute; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	info, err := n.cluster.Backups.Take(ctx, w)
	if err == nil && info.Unconfirmed {
		n.log.Warn("no leader could be reached, so the scheduled backup may lack the newest data")
	}
	return err
}

func (n *Node) empty() bool {
	var cards int
	err := n.cluster.Store().View(func(tx *store.Tx) error {
		cards = tx.Summary().Cards
		return nil
	})
	return err == nil && cards == 0
}

// Run serves until ctx ends or the node fails, and then closes it.
func (n *Node) Run(ctx context.Context) error {
	var servers, leading, watchdog sync.WaitGroup
	broken := make(chan error, 2)
	servers.Go(func() { broken <- n.callbackPort.serve(n.callbackRoutes()) })
	servers.Go(func() { broken <- n.apiPort.serve(n.apiRoutes()) })
	work, stopWork := context.WithCancel(context.Background())
	leading.Go(func() { n.cluster.WhileLeader(work, n.updater.Run) })
	leading.Go(func() { n.cluster.WhileLeader(work, n.bots.Run) })
	leading.Go(func() { n.cluster.WhileLeader(work, n.people.Run) })
	watchdog.Go(func() { n.feedWatchdog(work) })
	backedUp := make(chan struct{})
	go func() { n.backups.run(work); close(backedUp) }()

	// Started means listening. To wait for a leader would leave the first
	// node's systemctl hanging until the others were started.
	n.log.Info("started", "version", n.version, "callback", n.first.Listen.Callback,
		"api", n.first.Listen.API, "peer", n.first.Listen.Peer, "data", n.first.DataDir)
	n.logWarnings(n.first)
	n.notify(daemon.SdNotifyReady)

	var err error
	select {
	case <-ctx.Done():
	case <-n.cluster.Failed():
		err = n.cluster.Err()
	case err = <-broken:
	}
	n.stopping.Store(true)
	n.notify(daemon.SdNotifyStopping)
	aborted := errors.Is(context.Cause(ctx), ErrAbort)
	if aborted {
		n.cluster.Abort()
	} else if err == nil {
		finishing, cancel := context.WithTimeout(context.Background(), drainTimeout)
		n.updater.Drain(finishing)
		cancel()
	}
	// The bots answer the presses they hold while this node still leads.
	stopWork()
	leading.Wait()
	if !aborted {
		n.drain()
	}
	err = errors.Join(err, n.close())
	servers.Wait()
	watchdog.Wait()
	select {
	case <-backedUp:
	case <-time.After(drainTimeout):
		n.log.Warn("leaving a backup that is stuck on its disk")
	}
	n.log.Info("stopped")
	return err
}

// drain passes on the lead, so that nobody waits for an election, and then
// finishes the requests in flight through the new leader.
func (n *Node) drain() {
	n.log.Info("stopping")
	if err := n.cluster.Membership.HandOver(context.Background()); err != nil {
		n.log.Warn("cannot hand over the lead", "error", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	n.api.Drain()
	var ports sync.WaitGroup
	ports.Go(func() { n.callbackPort.drain(ctx) })
	ports.Go(func() { n.apiPort.drain(ctx) })
	ports.Wait()
}

func (n *Node) closePorts() {
	for _, port := range []*server{n.callbackPort, n.apiPort} {
		if port != nil {
			port.close()
		}
	}
}

// close releases whatever Open got as far as making.
func (n *Node) close() error {
	n.closePorts()
	if n.webhook != nil {
		n.webhook.Close()
	}
	if n.apps != nil {
		n.apps.Close()
	}
	if n.cluster != nil {
		return n.cluster.Close()
	}
	return nil
}

// Ready returns nil if the node is a member, in touch with a leader and caught
// up, and otherwise says why not.
func (n *Node) Ready() error {
	if n.stopping.Load() {
		return errors.New("this node is stopping")
	}
	return n.cluster.Ready()
}

// Leader names the node that this one takes for the leader, if any.
func (n *Node) Leader() string { return n.cluster.Leader() }

// alive fails, or blocks, only where a restart could help.
func (n *Node) alive() error {
	if err := n.cluster.Err(); err != nil {
		return err
	}
	return n.cluster.Store().View(func(*store.Tx) error { return nil })
}
