package node

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"dibs/store"
	"dibs/store/queue"
)

// newRegistry holds what the process says of itself. The parts add their own.
func newRegistry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "dibs_build_info",
			Help:        "Always 1; the label is the program's version.",
			ConstLabels: prometheus.Labels{"version": version},
		}, func() float64 { return 1 }),
	)
	return registry
}

// gauges reads the node's state when it is scraped. What comes from the store
// is the same on every node, so take the max over nodes, never the sum.
type gauges struct {
	node *Node

	cards, unfinished, stale                *prometheus.Desc
	waiting, oldest, dead, paused, troubled *prometheus.Desc
	backupTime, backupEvery, backupOK       *prometheus.Desc
	reloadOK, certExpiry                    *prometheus.Desc
	directoryAge, directoryOK               *prometheus.Desc
	people, departments                     *prometheus.Desc
	appWarned, appDisabled                  *prometheus.Desc

	lingering, connections, evictions *prometheus.Desc

	all []*prometheus.Desc
}

func newGauges(n *Node) *gauges {
	g := &gauges{node: n}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		d := prometheus.NewDesc(name, help, labels, nil)
		g.all = append(g.all, d)
		return d
	}
	g.cards = desc("dibs_cards_stored", "Cards in the store.")
	g.unfinished = desc("dibs_cards_unfinished", "Cards that have not ended.")
	g.stale = desc("dibs_cards_stale", "Cards with copies that are out of date and cannot be redrawn.")
	g.lingering = desc("dibs_cards_lingering", "Unfinished cards that are older than the retention, up to 10,000.")
	g.connections = desc("dibs_port_connections", "Open connections.", "port")
	g.evictions = desc("dibs_port_evictions_total", "Idle connections that were closed because the port was full.", "port")
	g.waiting = desc("dibs_queue_waiting_jobs", "Jobs that wait or run.", "destination")
	g.oldest = desc("dibs_queue_oldest_job_age_seconds", "Age of the oldest waiting job; 0 if there is none.", "destination")
	g.dead = desc("dibs_queue_dead_jobs", "Jobs that were set aside.", "destination")
	g.paused = desc("dibs_queue_paused", "1 if the destination is paused.", "destination")
	g.troubled = desc("dibs_queue_unreachable", "1 if the destination is unreachable or misconfigured.", "destination")
	g.backupTime = desc("dibs_backup_last_success_timestamp_seconds", "When this node's newest scheduled backup was taken; 0 if there is none.")
	g.backupEvery = desc("dibs_backup_interval_seconds", "Time between scheduled backups; absent if there are none.")
	g.backupOK = desc("dibs_backup_last_attempt_successful", "0 if the latest scheduled backup failed; absent if there are none.")
	g.reloadOK = desc("dibs_config_last_reload_successful", "0 if the latest reload was refused, so that older settings are running.")
	g.certExpiry = desc("dibs_tls_certificate_expiry_timestamp_seconds", "When the certificate of an HTTPS port expires.", "port")
	g.directoryAge = desc("dibs_directory_age_seconds", "Time since the app's directory was last read whole; absent while it has none.", "app")
	g.directoryOK = desc("dibs_directory_last_reading_successful", "0 if the latest reading of the directory was not stored; absent if it is turned off.", "app")
	g.people = desc("dibs_directory_people", "Active people in the app's directory.", "app")
	g.departments = desc("dibs_directory_departments", "Departments in the app's directory.", "app")
	g.appWarned = desc("dibs_app_disable_pending", "1 if WeCom has said that it will disable the app, as long unused.", "app")
	g.appDisabled = desc("dibs_app_disabled", "1 if WeCom has disabled the app.", "app")
	return g
}

func (g *gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, d := range g.all {
		descs <- d
	}
}

func (g *gauges) Collect(metrics chan<- prometheus.Metric) {
	put := func(d *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	n := g.node
	summary, queues, err := n.readQueues()
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(g.cards, err)
		return
	}
	put(g.cards, float64(summary.Cards))
	put(g.unfinished, float64(summary.Unfinished))
	put(g.stale, float64(summary.Stale))
	lingering, _ := n.lingering()
	put(g.lingering, float64(lingering))
	for _, q := range queues {
		put(g.waiting, float64(q.Waiting), q.name)
		put(g.oldest, q.oldest.Seconds(), q.name)
		put(g.dead, float64(q.Dead), q.name)
		put(g.paused, oneIf(q.Paused), q.name)
		put(g.troubled, oneIf(q.Trouble.Since != 0), q.name)
	}
	apps, _ := n.readApps() // The same store has just been read.
	for _, app := range apps {
		put(g.appWarned, oneIf(app.Warned), app.name)
		put(g.appDisabled, oneIf(app.Disabled), app.name)
		d := app.directory
		put(g.people, float64(d.People), app.name)
		put(g.departments, float64(d.Departments), app.name)
		if d.On {
			put(g.directoryOK, oneIf(d.Failure == nil), app.name)
		}
		if !d.ReadAt.IsZero() {
			put(g.directoryAge, max(time.Since(d.ReadAt), 0).Seconds(), app.name)
		}
	}

	schedule, newest, failure := n.backups.state()
	put(g.backupTime, float64(max(newest.Unix(), 0)))
	if schedule.Dir != "" {
		put(g.backupEvery, schedule.Every.Seconds())
		put(g.backupOK, oneIf(failure == nil))
	}
	put(g.reloadOK, oneIf(n.reloadFailure() == nil))
	for _, s := range []*server{n.callbackPort, n.apiPort} {
		put(g.connections, float64(len(s.limit.places)), s.name)
		metrics <- prometheus.MustNewConstMetric(g.evictions, prometheus.CounterValue, float64(s.limit.evictions.Load()), s.name)
		if cert := s.cert.Load(); cert != nil {
			put(g.certExpiry, float64(cert.Leaf.NotAfter.Unix()), s.name)
		}
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// queueState is a destination's queue, with the age of its oldest job.
type queueState struct {
	queue.State
	name   string
	oldest time.Duration
}

// readQueues covers every destination that is configured or has jobs.
func (n *Node) readQueues() (summary store.Summary, queues []queueState, err error) {
	err = n.cluster.Store().View(func(tx *store.Tx) error {
		summary = tx.Summary()
		all := append(Destinations(n.config.Load()), tx.Queue.Destinations()...)
		slices.Sort(all)
		for _, d := range slices.Compact(all) {
			q := queueState{State: tx.Queue.State(d), name: string(d)}
			if job := tx.Queue.Oldest(d); job != nil {
				q.oldest = max(time.Since(job.Head().CreatedAt.Time()), 0)
			}
			queues = append(queues, q)
		}
		return nil
	})
	return summary, queues, err
}
