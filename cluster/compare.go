package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"dibs/store/kv"
)

const (
	callCompare  = "cluster.compare"
	callCompared = "cluster.compared"

	// DefaultCompareEvery is the time between two scheduled comparisons.
	DefaultCompareEvery = 6 * time.Hour
	// firstCompareAfter leaves a node that has just started to its backlog.
	firstCompareAfter = 5 * time.Minute
	// stretchPause is the rest between two stretches.
	stretchPause = 100 * time.Millisecond
	// stretchTimeout is how long a member may take over one, and still be compared.
	stretchTimeout = 10 * time.Second
	// compareWait is how long Compare waits for a result.
	compareWait = 4 * time.Second
)

// ErrNotComparable means that the cluster's format has no entry for a comparison.
var ErrNotComparable = errors.New("the nodes compare their contents from format 2 on")

// Comparison is what the members found when they had compared all their contents.
type Comparison struct {
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`
	// Agreed are the members that hold the same. It is empty if they are not a
	// majority and some other differs.
	Agreed []string `json:"agreed"`
	// Differed are the others. If any members agreed, these stop.
	Differed servers `json:"differed"`
	// Where is the bucket in which the first stretch that differed begins.
	Where string `json:"where"`
	// Missed are those that did not take part to the end, each with why.
	Missed []Missed `json:"missed"`
}

// Missed is a member that could not be compared.
type Missed struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
}

// DifferedNames names the members in Differed.
func (c Comparison) DifferedNames() string { return strings.Join(c.Differed.names(), ", ") }

// Compared is the latest comparison to have ended, if any, and whether another is under way.
type Compared struct {
	Latest  Comparison `json:"latest"`
	Running bool       `json:"running"`
}

// Comparer has the members compare their contents. It goes a stretch at a time, each at an
// entry of its own, so that no node holds a transaction open for long. Reading a stretch
// also checks its checksums, which is all that a single node gains.
type Comparer struct {
	common
	replica *replica
	every   time.Duration
	wanted  chan struct{}

	mu      sync.Mutex
	latest  Comparison
	due     time.Time
	running chan struct{} // closed when the comparison that is under way, or wanted, ends
}

func newComparer(r *replica, every time.Duration) *Comparer {
	c := &Comparer{common: r.common, replica: r, every: every, wanted: make(chan struct{}, 1), due: time.Now().Add(min(every, firstCompareAfter))}
	handle(r.calls, callCompare, c.answerCompare)
	handle(r.calls, callCompared, c.answerCompared)
	return c
}

// Compare has the leader begin a comparison, and waits a few seconds for it. That of a
// large store takes minutes, and a later call gives its result.
func (c *Comparer) Compare(ctx context.Context) (Compared, error) {
	switch {
	case c.replica.Store().Format() < 2:
		return Compared{}, ErrNotComparable
	case c.replica.Leader() == "":
		return Compared{}, ErrUnavailable
	}
	return askLeader[Compared](ctx, c.replica, callCompare, none{})
}

func (c *Comparer) answerCompare(ctx context.Context, _ none) (Compared, error) {
	if !c.replica.IsLeader() {
		return Compared{}, errNotLeader
	}
	// However often it is asked, a large store that was found alike is left alone for most of the time.
	latest := c.state().Latest
	if took := latest.Ended.Sub(latest.Began); took < compareWait || len(latest.Differed) > 0 || time.Since(latest.Ended) > 10*took {
		select {
		case <-c.want():
		case <-time.After(compareWait):
		case <-ctx.Done():
		}
	}
	return c.state(), nil
}

func (c *Comparer) state() Compared {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Compared{Latest: c.latest, Running: c.running != nil}
}

func (c *Comparer) want() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = make(chan struct{})
		c.wanted <- struct{}{}
	}
	return c.running
}

// run lasts as long as the node.
func (c *Comparer) run() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(min(c.every, recheckInterval)):
			c.mu.Lock()
			due := time.Now().After(c.due)
			c.mu.Unlock()
			if due && c.replica.IsLeader() && c.replica.Store().Format() >= 2 {
				c.want()
			}
		case <-c.wanted:
			if found, err := c.compare(); err != nil {
				c.quiet.Warn("a comparison of the nodes' contents was cut short", "error", err)
			} else {
				c.announce(found)
			}
			c.mu.Lock()
			close(c.running)
			c.running = nil
			c.mu.Unlock()
		}
	}
}

// compare runs on the leader, for no longer than its term.
func (c *Comparer) compare() (Comparison, error) {
	found, term := Comparison{Began: time.Now()}, c.replica.route.Load().ctx
	members := c.replica.servers()
	if _, member := members.withID(c.self.ID); !member {
		return found, errNotLeader
	}
	taking, versions := slices.Clone(members), map[string][sha256.Size]byte{}
	for from := (kv.Place{}); ; {
		answers, err := c.replica.sampler.askAll(term, taking, from)
		if err != nil {
			return found, err
		}
		own := answers[slices.IndexFunc(answers, func(a Answer[sample]) bool { return a.Member == c.self.Name })]
		if own.Err != nil {
			return found, own.Err
		}
		for _, a := range answers {
			if a.Err != nil {
				found.Missed = append(found.Missed, Missed{Member: a.Member, Reason: a.Err.Error()})
				taking = slices.DeleteFunc(taking, func(s server) bool { return s.Name == a.Member })
				continue
			}
			if found.Where == "" && a.Value.Sum != own.Value.Sum {
				found.Where = from.Bucket.String()
			}
			sofar := versions[a.Member]
			versions[a.Member] = sha256.Sum256(append(sofar[:], a.Value.Sum...))
		}
		if from = own.Value.Next; from.AtEnd() {
			found.judge(members, taking, versions)
			return found, nil
		}
		if !sleep(term, stretchPause) {
			return found, term.Err()
		}
	}
}

// judge wants a majority of all the voters, and not only of those who took part, to agree
// on everything before it calls any member the odd one out.
func (c *Comparison) judge(members, taking servers, versions map[string][sha256.Size]byte) {
	c.Ended, c.Differed = time.Now(), taking
	voters := func(list servers) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(s server) bool { return !s.Voter }))
	}
	for _, candidate := range taking {
		var alike, unlike servers
		for _, s := range taking {
			if versions[s.Name] == versions[candidate.Name] {
				alike = append(alike, s)
			} else {
				unlike = append(unlike, s)
			}
		}
		if len(unlike) == 0 || 2*voters(alike) > voters(members) {
			c.Agreed, c.Differed = alike.names(), unlike
			return
		}
	}
}

// announce leaves this node until last, since it may be the one that has to stop.
func (c *Comparer) announce(found Comparison) {
	ctx, cancel := context.WithTimeout(c.ctx, helloTimeout)
	defer cancel()
	peers := slices.DeleteFunc(c.replica.servers(), func(s server) bool { return s.ID == c.self.ID })
	eachAtOnce(peers, func(s server) (none, error) { return ask[none](ctx, c.calls, s, callCompared, found) })
	_, _ = c.answerCompared(ctx, found) // It cannot fail.
}

func (c *Comparer) answerCompared(_ context.Context, found Comparison) (none, error) {
	c.mu.Lock()
	c.latest, c.due = found, time.Now().Add(c.every)
	c.mu.Unlock()
	r := c.replica
	r.metrics.comparedAt.SetToCurrentTime()
	if len(found.Agreed) == 0 {
		r.faults.report(Differs, "", fmt.Sprintf("the contents of %s differ, from the bucket %s on, and no majority holds one version", found.DifferedNames(), found.Where))
		return none{}, nil
	}
	if len(found.Missed) == 0 {
		r.faults.clear(Differs, "")
	}
	if _, odd := found.Differed.withID(c.self.ID); odd {
		r.dismiss(&DismissedError{Fault: Damaged, Reason: fmt.Sprintf(
			"this node's data is damaged: its contents differ from those on which %s agree", strings.Join(found.Agreed, " and "))})
	}
	return none{}, nil
}
