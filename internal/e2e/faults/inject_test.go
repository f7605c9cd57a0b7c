package faults

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"syscall"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// A fault breaks something, and undoes that before it returns. The next may
// strike while the cluster is still recovering.
type fault struct {
	name   string
	strike func(*blow) error
	// fromHealth makes it wait for a whole cluster first.
	fromHealth bool
}

// A blow is one injection of a fault.
type blow struct {
	*run
	rnd    *rand.Rand
	victim *rig.Node // more often than not, the leader
	whole  bool      // the cluster was healthy just before
}

// quickFaults are those of a short run.
func quickFaults() []fault {
	faults := []fault{
		{name: "kill -9 of one node", strike: killOne},
		{name: "kill -9 of all nodes", strike: killAll},
		{name: "SIGSTOP", strike: freeze},
		{name: "SIGTERM", strike: restart, fromHealth: true},
		{name: "transfer of the lead", strike: transfer},
		{name: "partition", strike: partition},
		{name: "one-way partition", strike: partitionOneWay},
		{name: "partition of two nodes only", strike: partitionPair},
		{name: "loss of the majority", strike: partitionAll},
		{name: "the bot's socket is cut", strike: func(b *blow) error { b.Company.Bot.Disconnect(); return nil }},
		// A second wipe before the first has been made good would lose the majority for ever.
		{name: "wiped disk", strike: wipe, fromHealth: true},
		{name: "forced snapshot install", strike: fallBehind, fromHealth: true},
	}
	for m, name := range []string{failing: "fails", stalling: "stalls", losing: "loses responses"} {
		if mood(m) != well {
			faults = append(faults,
				fault{name: "WeCom " + name, strike: func(b *blow) error { return b.upset(&b.weCom, mood(m)) }},
				fault{name: "backend " + name, strike: func(b *blow) error { return b.upset(&b.backend.temper, mood(m)) }})
		}
	}
	return append(faults, systemFaults()...)
}

// deal shuffles the kinds again and again, so that even a short run has them all.
func deal(kinds []fault, seed uint64, count int) (faults []fault) {
	for rnd := random(seed, forDeck, 0); len(faults) < count; {
		for _, i := range rnd.Perm(len(kinds)) {
			faults = append(faults, kinds[i])
		}
	}
	return faults[:count]
}

func (r *run) inject(nth int, f fault) {
	b := &blow{run: r, rnd: random(r.seed, forFault, nth)}
	b.victim, b.whole = pick(b.rnd, r.Nodes...), b.rnd.IntN(2) == 0 || f.fromHealth
	if f.fromHealth {
		r.must(r.compareStores()) // An install would cover up a difference.
	} else if b.whole {
		r.must(r.awaitHealth())
	}
	b.linger(0, 400*time.Millisecond)
	leader := r.leader()
	if b.rnd.IntN(2) == 0 {
		b.victim = cmp.Or(leader, b.victim)
	}
	r.t.Logf("%s fault %d: %s (victim %s, leader %t, healthy %t)", r.clock(), nth+1, f.name, b.victim.Name, b.victim == leader, b.whole)
	r.tally.add("faults", 1)
	r.tally.add("faults: "+f.name, 1)
	r.must(f.strike(b))
	r.must(r.allRunning())
}

func (r *run) allRunning() error {
	for _, n := range r.Nodes {
		if !n.Running() {
			return recovers.failed("%s exited by itself", n.Name)
		}
	}
	return nil
}

// leader is the first node that takes itself for the leader, if any does.
func (r *run) leader() *rig.Node {
	for _, n := range r.Nodes {
		if members, _ := r.members(n); members.Leader == n.Name {
			return n
		}
	}
	return nil
}

func (r *run) members(n *rig.Node) (view.Members, error) {
	return rig.Get[view.Members](r.ctx, n.Client, "/v1/members")
}

func (r *run) awaitHealth() error {
	began := time.Now()
	err := rig.Poll(r.ctx, rig.Patience, func() error {
		if err := r.allRunning(); err != nil {
			r.fail(err)
		}
		members, err := r.members(r.Nodes[0])
		if err == nil && (!members.Healthy || len(members.Members) != len(r.Nodes)) {
			err = fmt.Errorf("%+v", members)
		}
		return err
	})
	if err != nil {
		return recovers.failed("%v", err)
	}
	r.tally.took("wait for a healthy cluster", time.Since(began))
	return nil
}

func (b *blow) linger(least, most time.Duration) { rig.Pause(b.ctx, between(b.rnd, least, most)) }

const probeTitle = "the-probe-card"

// prepareProbe makes the press that outlive repeats. A repeat goes through the
// log like any other press.
func (r *run) prepareProbe() error {
	user := r.Company.Users[0]
	card, err := r.API().Create(r.ctx, view.NewCard{App: rig.AppName, To: view.Audience{Users: []string{user}}, Rule: "claim", Title: probeTitle})
	if err == nil {
		_, err = rig.Await(r.ctx, &r.Company.App.Board, card.ID, user)
	}
	if err == nil {
		r.probe, err = r.Company.App.Prepare(card.ID, user, "claim")
	}
	return err
}

// outlive keeps the victim out for a while. If it is all that is wrong, each of
// the others must give a press its result meanwhile.
func (b *blow) outlive() error {
	if !b.whole {
		b.linger(0, 1500*time.Millisecond)
		return nil
	}
	began := time.Now()
	for _, n := range b.Others(b.victim) {
		if answer, _ := b.callBack(b.probe, n); answer == nil {
			b.slip(decided.failed("on %s, with only %s out (this process stalled for %v)", n.Name, b.victim.Name, b.stalls.within(span{began, time.Now()})))
			return nil
		}
	}
	b.tally.add("single losses that a press had to outlast", 1)
	b.tally.took("wait for a result after a single loss", time.Since(began))
	b.linger(0, 300*time.Millisecond)
	return nil
}

func killOne(b *blow) error {
	b.victim.Kill()
	return errors.Join(b.outlive(), b.victim.Start())
}

func killAll(b *blow) error {
	for _, n := range b.Nodes {
		n.Process().Signal(syscall.SIGKILL)
	}
	return b.startAll()
}

// startAll starts the nodes, which have been killed, one after another.
func (b *blow) startAll() (err error) {
	for _, i := range b.rnd.Perm(len(b.Nodes)) {
		b.Nodes[i].Kill()
		err = errors.Join(err, b.Nodes[i].Start())
		b.linger(0, 300*time.Millisecond)
	}
	return err
}

func freeze(b *blow) error {
	defer b.frozen[b.victim].begin()()
	b.victim.Freeze()
	defer b.victim.Thaw()
	return b.outlive()
}

func restart(b *blow) error { return errors.Join(b.victim.Stop(), b.victim.Start()) }

// transfer may be refused or cut short. Half the time the heir is cut off as it
// begins, which is how a transfer can stick.
func transfer(b *blow) error {
	heir := pick(b.rnd, b.Others(b.victim)...)
	if b.rnd.IntN(2) == 0 {
		cut := make(chan struct{})
		time.AfterFunc(between(b.rnd, 0, 30*time.Millisecond), func() {
			b.isolate(heir)
			rig.Pause(b.ctx, time.Second)
			b.mend()
			close(cut)
		})
		defer func() { <-cut }()
	}
	_ = b.victim.Call(b.ctx, http.MethodPut, "/v1/leader", view.Leader{Name: heir.Name}, nil)
	return nil
}

func (b *blow) isolate(n *rig.Node) {
	for _, other := range b.Others(n) {
		b.network.mute(n, other)
		b.network.mute(other, n)
	}
}

// mend ends a partition. What it held up is delivered late, or lost.
func (b *blow) mend() {
	if b.rnd.IntN(2) == 0 {
		b.network.reset()
	}
	b.network.heal()
}

// endure lasts about as long as an election, a little more or less.
func (b *blow) endure() { b.linger(400*time.Millisecond, 2*time.Second) }

func partition(b *blow) error {
	b.isolate(b.victim)
	defer b.mend()
	return b.outlive()
}

func partitionOneWay(b *blow) error {
	cut, outwards := pick(b.rnd, b.network.mute, b.network.wall), b.rnd.IntN(2) == 0
	for _, other := range b.Others(b.victim) {
		if outwards {
			cut(b.victim, other)
		} else {
			cut(other, b.victim)
		}
	}
	b.endure()
	b.mend()
	return nil
}

func partitionPair(b *blow) error {
	other := pick(b.rnd, b.Others(b.victim)...)
	b.network.mute(b.victim, other)
	b.network.mute(other, b.victim)
	b.endure()
	b.mend()
	return nil
}

// partitionAll lasts until a callback has met its deadline with nobody to ask.
func partitionAll(b *blow) error {
	for _, n := range b.Nodes {
		b.isolate(n)
	}
	defer b.mend()
	if answer, _ := b.callBack(b.probe, b.victim); answer != nil {
		return linearizable.failed("%s gave a press a result all alone", b.victim.Name)
	}
	return nil
}

func wipe(b *blow) error { return errors.Join(b.victim.Wipe(), b.outlive(), b.victim.Start()) }

// fallBehind keeps a node away until the log that it needs has been cut. Half
// the time it is killed again as the store is on its way.
func fallBehind(b *blow) error {
	b.victim.Kill()
	if err := b.outlive(); err != nil {
		return err
	}
	other := b.Others(b.victim)[0]
	for range 2 * keepEntries {
		b.callBack(b.probe, other)
	}
	b.linger(500*time.Millisecond, 900*time.Millisecond) // Raft looks for a log to cut about this often.
	err := b.victim.Start()
	if b.rnd.IntN(2) == 0 {
		b.linger(50*time.Millisecond, 400*time.Millisecond)
		b.victim.Kill()
		err = errors.Join(err, b.victim.Start())
	}
	return err
}

// upset returns at once, so that the mood overlaps the next faults.
func (b *blow) upset(party *temper, m mood) error {
	party.set(m, between(b.rnd, time.Second, 3*time.Second))
	return nil
}
