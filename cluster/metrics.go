package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	syncSeconds   *prometheus.HistogramVec
	entryCommands prometheus.Histogram
	elections     prometheus.Counter
	installs      prometheus.Counter
	comparedAt    prometheus.Gauge
}

func newMetrics() *metrics {
	return &metrics{
		syncSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "dibs_disk_sync_seconds",
			Help:    "Time taken by one synced transaction on the log (raft.db) or the store (dibs.db).",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}, []string{"file"}),
		entryCommands: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "dibs_raft_entry_commands",
			Help:    "Commands in each log entry that this node proposed.",
			Buckets: prometheus.ExponentialBuckets(1, 4, 6),
		}),
		elections: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "dibs_raft_leader_changes_total",
			Help: "Times that this node has gained a leader.",
		}),
		installs: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "dibs_raft_snapshot_installs_total",
			Help: "Times that this node was sent the whole store. A steady rise means that it cannot keep up.",
		}),
		comparedAt: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "dibs_data_compared_timestamp_seconds",
			Help: "When the nodes last finished comparing their contents; 0 if not since this node started.",
		}),
	}
}

func (m *metrics) register(registerer prometheus.Registerer, c *Cluster) {
	registerer.MustRegister(m.syncSeconds, m.entryCommands, m.elections, m.installs, m.comparedAt)
	registerer.MustRegister(c.faults)
	gauge := func(name, help string, value func() float64) {
		registerer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
	}
	flag := func(name, help string, value func() bool) {
		gauge(name, help, func() float64 {
			if value() {
				return 1
			}
			return 0
		})
	}
	flag("dibs_raft_is_leader", "1 if this node leads.", c.IsLeader)
	flag("dibs_raft_has_leader", "1 if this node is in touch with a leader.", func() bool { return c.Leader() != "" })
	flag("dibs_raft_ready", "1 if this node is a voting member, in touch with a leader and caught up.", func() bool { return c.Ready() == nil })
	gauge("dibs_raft_term", "The current term.", func() float64 { return float64(c.raft.CurrentTerm()) })
	gauge("dibs_raft_commit_index", "The newest entry known to be committed.", func() float64 { return float64(c.raft.CommitIndex()) })
	gauge("dibs_raft_applied_index", "The newest entry in this node's store.", func() float64 { return float64(c.machine.applied()) })
	gauge("dibs_raft_unsaved_entries", "Entries in this node's store that as yet only the log has on disk.", func() float64 {
		saved := c.saver.index()
		return float64(c.machine.applied() - saved)
	})
	gauge("dibs_raft_members", "Members of the cluster.", func() float64 { return float64(len(c.servers())) })
	gauge("dibs_raft_members_unreachable", "Members that do not answer the leader; 0 on other nodes.", func() float64 {
		return float64(len(c.unreachableMembers()))
	})
	gauge("dibs_disk_free_bytes", "Free space under the data folder.", func() float64 {
		free, _ := freeBytes(c.disk.dir) // A disk that cannot be measured should raise the same alarm.
		return float64(free)
	})
	flag("dibs_disk_below_reserve", "1 while this node refuses new cards for lack of room.", func() bool { return c.Room() != nil })
	gauge("dibs_peer_certificate_expiry_timestamp_seconds", "When this node's certificate for its peers expires.", func() float64 {
		return float64(c.network.credentials.Load().expires.Unix())
	})
}
