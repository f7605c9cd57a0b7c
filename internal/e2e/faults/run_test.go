package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/wecomsim"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "chooses the faults, the cards and the presses; 0 takes one from the clock")
	faultsFlag = flag.Int("faults", 0, "how many faults to inject; 0 is one of each quick kind")
	kindsFlag  = flag.String("kinds", "", "with -faults, a regular expression for the names of the kinds to inject")
	paceFlag   = flag.Duration("pace", 300*time.Millisecond, "the time between two games of one run; raise it if the runs leave no processor idle")
	runsFlag   = flag.Int("runs", 1, "with -faults, how many clusters share them; the seed goes up by one for each")
)

const (
	// people are so many that nobody's cards are held back by WeCom's rate limits.
	people = 3000
	// keepEntries is so few that the log is always being cut.
	keepEntries = 64
)

func TestMain(m *testing.M) {
	rig.Parallel(5)
	rig.Main(m)
}

func TestPromises_HoldUnderFaults(t *testing.T) {
	t.Parallel()
	if *faultsFlag == 0 {
		holdUnder(t, rig.Built(t), quickFaults(), len(quickFaults()), 2)
		return
	}
	wanted := rig.Must(regexp.Compile(*kindsFlag))(t)
	binary, kinds := longRun(t)
	if kinds = slices.DeleteFunc(kinds, func(f fault) bool { return !wanted.MatchString(f.name) }); len(kinds) == 0 {
		t.Fatalf("no kind of fault matches %q; some need -tags system", wanted)
	}
	holdUnder(t, binary, kinds, *faultsFlag, max(*runsFlag, 1))
}

// holdUnder shares the faults out among clusters that run side by side, each with a seed of its own.
func holdUnder(t *testing.T, binary rig.Binary, kinds []fault, count, runs int) {
	first := cmp.Or(*seedFlag, uint64(time.Now().UnixNano()))
	faults := deal(kinds, first, count)
	var total tally
	var running sync.WaitGroup
	for i := range runs {
		seed := first + uint64(i)
		running.Go(func() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				r := newRun(t, seed, binary)
				r.tally = &total
				r.slip = func(err error) { t.Errorf("%s %v", r.clock(), err) }
				rig.Check(t, r.rounds(faults[i*count/runs:(i+1)*count/runs]))
			})
		})
	}
	running.Wait()
	t.Log(total.String())
}

// A check is one thing that must hold. Errors wrap the check that failed.
type check string

func (c check) Error() string { return string(c) }

const (
	linearizable check = "not linearizable"
	winsStored   check = "an acknowledged win is not stored"
	sameHash     check = "the stores differ"
	oneEffect    check = "a repeated request had a second effect"
	backendTold  check = "the backend was not told rightly"
	copiesTrue   check = "a copy is wrong and its card is not reported stale"
	inTime       check = "a callback was answered late"
	decided      check = "a majority was there and a press got no result"
	recovers     check = "the cluster did not recover"
	stopped      check = "a node with bad data was not stopped"
	wellFormed   check = "an answer makes no sense"
)

func (c check) failed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", c, fmt.Sprintf(format, args...))
}

// A run is one cluster with everything around it.
type run struct {
	t *testing.T
	// ctx ends at the first failure, which is its cause.
	ctx  context.Context
	fail context.CancelCauseFunc
	// slip is for a failure of timing, after which the other checks can go on.
	slip func(error)
	seed uint64
	// perRound is few enough faults to keep a failure near its cause.
	perRound int
	// promptly checks each history as its game ends, and not only in the audit.
	promptly bool

	*rig.Cluster
	env      []string // of every node
	network  network
	weCom    temper
	backend  backend
	replyLag time.Duration // the longest in this round

	began  time.Time
	stalls spans
	frozen map[*rig.Node]*spans
	// wrongTime is while some clock is wrong, and jumps are when one was set.
	wrongTime, jumps spans
	// hush is held for reading by each request of the workload.
	hush  sync.RWMutex
	games int            // begun so far
	probe wecomsim.Press // see outlive
	tally *tally
}

func newRun(t *testing.T, seed uint64, binary rig.Binary, env ...string) *run {
	r := &run{t: t, seed: seed, env: env, perRound: 40, promptly: true, network: network{}, frozen: map[*rig.Node]*spans{}, began: time.Now(), tally: new(tally)}
	r.ctx, r.fail = context.WithCancelCause(t.Context())
	r.slip = r.fail
	r.backend.calls = map[string][]call{}
	company := rig.StartCompany(t, wecomsim.Config{Seed: seed}, people)
	company.Sim.SetFaultHook(r.weCom.weComFault)
	// A node that cannot reach a peer at the address in its own file tries the one
	// that the peer announced, which must be no way round the relays.
	deadEnd := newRelay(t, "")
	r.Cluster = rig.Start(t, rig.Options{
		Binary: binary, Company: company, Dir: t.ArtifactDir(), // -artifacts keeps the nodes' logs and data
		Config: fmt.Sprintf("raft.keep_entries = %d\n%stimeout = %q\nevents = [\"%s\"]\n",
			keepEntries, rig.StartBackend(t, r.backend.answer).Section("backends.erp"), backendTimeout, strings.Join(heard, `", "`)),
		Prepare: func(c *rig.Cluster, n *rig.Node) error {
			n.Env, r.frozen[n] = slices.Clone(env), new(spans)
			err := errors.Join(plugIn(n), n.Set("advertise.peer", strconv.Quote(deadEnd.address)))
			for _, peer := range c.Others(n) {
				link := newRelay(t, peer.PeerAddress)
				r.network[pair{n, peer}] = link
				err = errors.Join(err, n.Set("peers."+peer.Name, strconv.Quote(link.address)))
			}
			return err
		},
	})
	var watching sync.WaitGroup
	watching.Go(func() { r.stalls.watchStalls(r.ctx) })
	t.Cleanup(watching.Wait)
	return r
}

// random is the source of one thing's choices, so that what the seed decides
// does not depend on timing.
func random(seed uint64, thing, nth int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(thing)<<32|uint64(nth)))
}

const (
	forDeck = iota
	forFault
	forCard
	forRound
)

func pick[T any](rnd *rand.Rand, from ...T) T { return from[rnd.IntN(len(from))] }

func between(rnd *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rnd.Int64N(int64(most-least)))
}

// rounds injects the faults, and returns the first failure.
func (r *run) rounds(faults []fault) error {
	r.must(r.prepareProbe())
	for first := 0; first < len(faults) && r.ctx.Err() == nil; first += r.perRound {
		r.round(first, faults[first:min(first+r.perRound, len(faults))])
	}
	for _, n := range r.Nodes {
		r.tally.add("stores installed from a peer", strings.Count(n.Log(), "received the whole store"))
		r.tally.add("elections called at once", strings.Count(n.Log(), "calling an election at once"))
	}
	r.tally.add("WeCom calls upset", r.weCom.total)
	r.tally.add("backend calls upset", r.backend.total)
	return context.Cause(r.ctx)
}

func (r *run) must(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *run) round(first int, faults []fault) {
	rnd := random(r.seed, forRound, first)
	switches := wecomsim.RandomSwitches(rnd.Uint64())
	// A reply must land within 10 s of its commit, and may take 5 s to reach WeCom.
	// Those of the first round are prompt, so that a short run has time for releases.
	switches.MaxReplyLag = min(pick(rnd, 0, 100*time.Millisecond, 5*time.Second), time.Duration(first)*time.Second)
	// A reply is judged as the phone would show it, and this would leave another reply's words on it.
	switches.GreyIsFinal = false
	// With this, a pool's presses alone can fill their chat's minute, and a refused send would pass for dibs's fault.
	switches.BotUpdatesCount = false
	r.Company.Sim.SetSwitches(switches)
	r.replyLag = switches.MaxReplyLag

	finish := r.startWorkload()
	for i, f := range faults {
		if r.ctx.Err() == nil {
			r.inject(first+i, f)
		}
	}
	games := finish()
	rig.Pause(r.ctx, switches.MaxReplyLag)
	if r.ctx.Err() == nil {
		r.must(r.audit(games))
	}
	if r.ctx.Err() == nil {
		r.t.Logf("%s checked %d games after %d faults", r.clock(), len(games), first+len(faults))
	}
}

func (r *run) clock() string { return time.Now().Format("15:04:05.000") }

// tally is the figures of a run.
type tally struct {
	mu      sync.Mutex
	counts  map[string]int
	longest map[string]time.Duration
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) took(what string, d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.longest == nil {
		t.longest = map[string]time.Duration{}
	}
	t.longest[what] = max(t.longest[what], d)
}

func (t *tally) String() string {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "\n%8d  %s", t.counts[what], what)
	}
	for _, what := range slices.Sorted(maps.Keys(t.longest)) {
		fmt.Fprintf(&text, "\n%7.2fs  longest %s", t.longest[what].Seconds(), what)
	}
	return text.String()
}
