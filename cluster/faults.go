package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const callStopped = "cluster.stopped"

// FaultKind is a way in which some node's data cannot be trusted. It is a metric's label.
type FaultKind string

// The kinds of fault.
const (
	Copy         FaultKind = "copy"          // a node went back in time, or has a twin
	Damaged      FaultKind = "damaged"       // a node met a changed byte, or was the odd one out
	Differs      FaultKind = "differs"       // the nodes differ, with no majority for one version
	OtherCluster FaultKind = "other_cluster" // a second cluster of this authority is running
)

// faultLasts is how long each kind is reported, unless it is seen to end. A node that has
// stopped says so only once, and another cluster is met every second.
var faultLasts = map[FaultKind]time.Duration{Copy: time.Hour, Damaged: time.Hour, Differs: 366 * 24 * time.Hour, OtherCluster: 2 * strangerMemory}

// Fault is one that this node has met or been told of.
type Fault struct {
	Kind FaultKind `json:"kind"`
	Node string    `json:"node"` // that it is about; empty for Differs
	Text string    `json:"text"`
}

// faults are those that stand. A node that has stopped has no metrics, so its peers report for it.
type faults struct {
	log *slog.Logger

	mu       sync.Mutex
	standing map[faultKey]*standingFault
}

type faultKey struct {
	kind FaultKind
	node string
}

type standingFault struct {
	Fault
	seen, logged time.Time
}

func (f *faults) report(kind FaultKind, node, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := faultKey{kind, node}
	s := cmp.Or(f.standing[key], &standingFault{})
	s.Fault, s.seen, f.standing[key] = Fault{kind, node, text}, time.Now(), s
	if time.Since(s.logged) >= repeatInterval {
		s.logged = s.seen
		f.log.Error(text, "fault", kind, "peer", node)
	}
}

func (f *faults) clear(kind FaultKind, node string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.standing, faultKey{kind, node})
}

// clearStops is for a node that has started again, and been accepted.
func (f *faults) clearStops(node string) {
	f.clear(Copy, node)
	f.clear(Damaged, node)
}

func (f *faults) list() (list []Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.standing, func(_ faultKey, s *standingFault) bool { return time.Since(s.seen) > faultLasts[s.Kind] })
	for _, s := range f.standing {
		list = append(list, s.Fault)
	}
	slices.SortFunc(list, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Node, b.Node)) })
	return list
}

var faultsMetric = prometheus.NewDesc("dibs_data_faults", "Faults in any node's data that this node knows of.", []string{"kind"}, nil)

func (*faults) Describe(descs chan<- *prometheus.Desc) { descs <- faultsMetric }

func (f *faults) Collect(metrics chan<- prometheus.Metric) {
	counts := map[FaultKind]float64{}
	for _, fault := range f.list() {
		counts[fault.Kind]++
	}
	for kind := range faultLasts {
		metrics <- prometheus.MustNewConstMetric(faultsMetric, prometheus.GaugeValue, counts[kind], string(kind))
	}
}

// Faults lists what is known here to be wrong with any node's data.
func (r *replica) Faults() []Fault { return r.faults.list() }

func (f *faults) answerStopped(_ context.Context, fault Fault) (none, error) {
	f.report(fault.Kind, fault.Node, fault.Text)
	return none{}, nil
}

// sayWhyStopped tells the peers if it is this node's data that has stopped it. It dials
// without an introduction, since by now the node's own network is cut.
func sayWhyStopped(cause error, name string, peers servers, creds *credentials) {
	fault := Fault{Node: name}
	if damaged, ok := errors.AsType[*DamagedError](cause); ok {
		fault.Kind, fault.Text = Damaged, name+" has stopped: "+damaged.Error()
	} else if dismissed, ok := errors.AsType[*DismissedError](cause); ok && dismissed.Fault != "" {
		fault.Kind, fault.Text = dismissed.Fault, name+" has stopped, and says: "+dismissed.Reason
	} else {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), helloTimeout)
	defer cancel()
	out := &calls{network: &network{ctx: ctx}}
	out.network.credentials.Store(creds)
	out.network.peers.Store(new([]Peer))
	eachAtOnce(peers, func(s server) (none, error) {
		return ask[none](ctx, out, server{ID: anyNode, Address: s.Address}, callStopped, fault)
	})
}
