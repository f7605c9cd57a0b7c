package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// touchInterval is how soon each member hears that this node has moved on.
	touchInterval = time.Second
	// rememberInterval is how soon that reaches the member's disk. A new start does at once.
	rememberInterval = 5 * time.Second
	// idleRememberInterval is for memory.Led alone.
	idleRememberInterval = time.Minute
	// strangerMemory outlasts the pause between two calls of a cluster that misses a member.
	strangerMemory = 5 * time.Second
	// maxAcquaintances is when former members begin to be forgotten.
	maxAcquaintances = 64
)

var errMetTwice = errors.New("another start of the same node was met meanwhile")

// witness remembers how far each peer has got, so that one which has gone back in time,
// or has a twin, can be told so. See introduce for how.
type witness struct {
	replica *replica
	starts  starts
	// sure is set once no peer within reach has objected to this start. Until then,
	// peers keep no mark of it.
	sure atomic.Bool
	// announced is closed once those peers have that mark. Until then, the node takes no part in raft.
	announced chan struct{}

	saving sync.Mutex // keeps an older memory from overwriting a newer

	mu        sync.Mutex
	known     map[string]*acquaintance // by id, less the suffix of any skip
	strangers map[string]stranger      // by name
	led       time.Time
	unsaved   bool
}

// acquaintance is the latest start of a peer that this node has met.
type acquaintance struct {
	mark
	// life ends, and so do its connections, when a later start is met.
	life context.Context
	end  context.CancelFunc

	metAt     time.Time
	told      mark // what it was then given to remember of this node, if anything
	shortDisk bool
}

// stranger is a node of a cluster that this node is not in.
type stranger struct {
	introduction
	metAt time.Time
}

func newWitness(r *replica) (_ *witness, err error) {
	w := &witness{replica: r, announced: make(chan struct{}), known: map[string]*acquaintance{}, strangers: map[string]stranger{}}
	var kept memory
	if err := r.files.getChecked(memoryKey, &kept); err != nil {
		return nil, err
	}
	for id, m := range kept.Marks {
		w.known[id] = newAcquaintance(m)
	}
	w.led = kept.Led
	w.starts, err = r.files.recordStart()
	return w, err
}

func newAcquaintance(m mark) *acquaintance {
	a := &acquaintance{mark: m}
	a.life, a.end = context.WithCancel(context.Background())
	return a
}

// mark is how far this node has got.
func (w *witness) mark() mark {
	m := w.starts[len(w.starts)-1]
	m.Term, m.Index = w.replica.raft.CurrentTerm(), w.replica.applied()
	return m
}

func (w *witness) reached(m mark) bool {
	r := w.replica
	return w.starts.reached(m, r.raft.CurrentTerm(), max(r.raft.LastIndex(), r.applied()))
}

func (w *witness) marks() map[string]mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	marks := make(map[string]mark, len(w.known))
	for id, a := range w.known {
		marks[id] = a.mark
	}
	return marks
}

// meet records a peer that has shown that it had reached the mark called before. The
// context ends when a later start of that peer is met.
func (w *witness) meet(peer introduction, before, told mark) (context.Context, error) {
	id := withoutSuffix(peer.ID)
	w.mu.Lock()
	a := w.known[id]
	isNew := a == nil || a.Nonce != peer.Mark.Nonce
	if isNew && a != nil {
		if a.Nonce != before.Nonce {
			w.mu.Unlock()
			return nil, errMetTwice
		}
		a.end()
	}
	if isNew {
		a = newAcquaintance(peer.Mark)
		w.known[id] = a
	}
	a.metAt, a.told, a.shortDisk = time.Now(), told, peer.ShortDisk
	w.mu.Unlock()

	w.advance(id, peer.Mark.Term, peer.Mark.Index)
	if !isNew {
		return a.life, nil
	}
	w.replica.faults.clearStops(peer.Name)
	return a.life, w.save()
}

// advance notes that a peer has a term, and the entries up to a committed one, on its disk.
func (w *witness) advance(id string, term, index uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.known[withoutSuffix(id)]; a != nil && (term > a.Term || index > a.Index) {
		a.Term, a.Index, w.unsaved = max(a.Term, term), max(a.Index, index), true
	}
}

func (w *witness) save() error {
	r := w.replica
	w.saving.Lock()
	defer w.saving.Unlock()
	members := r.servers()
	w.mu.Lock()
	if len(w.known) > maxAcquaintances {
		maps.DeleteFunc(w.known, func(id string, a *acquaintance) bool {
			return time.Since(a.metAt) > time.Hour && !slices.ContainsFunc(members, func(s server) bool { return sameButForSkips(s.ID, id) })
		})
	}
	w.unsaved = false
	w.mu.Unlock()
	kept := memory{Marks: w.marks(), Led: w.lastLed()}
	return r.disk.write(logFile, func() error { return setChecked(r.files.log, memoryKey, kept) })
}

// lastLed is when this node was last seen to have a leader, in this start or an earlier one.
func (w *witness) lastLed() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.replica.Leader() != "" {
		w.led = time.Now()
	}
	return w.led
}

// keepInTouch tells the members of this start and of its progress. Followers would
// otherwise hear nothing of each other. An idle cluster makes no calls here.
func (w *witness) keepInTouch() {
	r := w.replica
	select {
	case <-w.announced:
	case <-r.ctx.Done():
		return
	}
	for saved := time.Now(); ; {
		r.calls.greet(r.ctx, w.outOfDate())
		led := w.lastLed()
		w.mu.Lock()
		due := w.unsaved && time.Since(saved) >= rememberInterval || led.Sub(saved) >= idleRememberInterval
		w.mu.Unlock()
		if due && w.save() == nil {
			saved = time.Now()
		}
		if !sleep(r.ctx, touchInterval) {
			return
		}
	}
}

// outOfDate lists the members that have news to give or to hear, and have not just called.
func (w *witness) outOfDate() servers {
	r := w.replica
	members, now, shortDisk := r.servers(), w.mark(), r.disk.short()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(members, func(s server) bool {
		a := w.known[withoutSuffix(s.ID)]
		if s.ID == r.self.ID || a == nil || a.told.Nonce != now.Nonce {
			return s.ID == r.self.ID
		}
		return time.Since(a.metAt) < touchInterval || a.told == now && !a.shortDisk && !shortDisk
	})
}

// shortOfDisk names the members that last said that they were below their reserve.
func (w *witness) shortOfDisk(members servers) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range members {
		if a := w.known[withoutSuffix(s.ID)]; a != nil && a.shortDisk && time.Since(a.metAt) < strangerMemory {
			names = append(names, s.Name)
		}
	}
	return names
}

func (w *witness) noteStranger(peer introduction) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.strangers[peer.Name] = stranger{peer, time.Now()}
}

// recentStrangers come in order of name.
func (w *witness) recentStrangers() (list []introduction) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.strangers, func(_ string, s stranger) bool { return time.Since(s.metAt) > strangerMemory })
	for _, name := range slices.Sorted(maps.Keys(w.strangers)) {
		list = append(list, w.strangers[name].introduction)
	}
	return list
}
