package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/anishathalye/porcupine"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

const (
	cardInterval = 150 * time.Millisecond
	maxGames     = 64
	players      = 5
	cardLife     = 2 * time.Second // of the cards that expire

	// promised is how soon a callback must be answered. The allowance is for the
	// node's wait for a processor; this process's own waits are measured.
	promised  = 4 * time.Second
	allowance = 250 * time.Millisecond
)

// A game is one card, and all that people did to it and saw of it.
type game struct {
	*run
	terms
	ref, id string
	users   []string
	expires bool

	rnd     *rand.Rand
	intents []string // what tells each press or order from the others
	repeats []func(*rig.Node)

	mu      sync.Mutex
	history []porcupine.Operation
}

// startWorkload starts games at a steady pace, whether or not earlier ones are
// stuck. finish waits for them.
func (r *run) startWorkload() (finish func() []*game) {
	ctx, stop := context.WithCancel(r.ctx)
	var games []*game
	var playing sync.WaitGroup
	playing.Go(func() {
		slots := make(chan struct{}, maxGames)
		for rig.Pause(ctx, cardInterval) {
			slots <- struct{}{}
			r.cards++
			g := &game{run: r, ref: fmt.Sprint("card-", r.cards), rnd: random(r.seed, forCard, r.cards)}
			first := r.cards * players % people
			g.users = r.Company.Users[first : first+players]
			games = append(games, g)
			playing.Go(func() {
				r.must(g.play())
				<-slots
			})
		}
	})
	return func() []*game {
		stop()
		playing.Wait()
		return games
	}
}

func (g *game) design() view.NewCard {
	c := view.NewCard{App: rig.AppName, To: view.Audience{Users: g.users}, Title: "工单", Ref: g.ref, Rule: "claim"}
	g.goal = 1
	switch g.rnd.IntN(8) {
	case 0, 1, 2:
		c.Hold = true
	case 3:
		c.Seats, g.goal = 2, 2
	case 4:
		c.Rule, c.Need, g.goal = "approve", "2", 2
	case 5:
		c.Rule, g.goal = "poll", players
	case 6:
		c.Seats, g.goal, c.ExpiresIn = 3, 3, view.Duration(cardLife.String())
	}
	if g.rnd.IntN(3) > 0 {
		c.Backend, c.Text = "erp", pick(g.rnd, "", "", "", "", refuseMe)
	}
	g.rule, g.hold, g.hasBackend, g.expires = string(c.Rule), c.Hold, c.Backend != "", c.ExpiresIn != ""
	return c
}

func (g *game) play() error {
	if err := g.create(); err != nil {
		return err
	}
	// A card that is slow to arrive is still read and steered.
	_ = rig.Poll(g.ctx, 5*time.Second, func() error {
		_, err := g.Company.App.Prepare(g.id, g.users[0], g.anyKey(g.users[0]))
		return err
	})
	for waves := 2 + g.rnd.IntN(5); waves > 0 && rig.Pause(g.ctx, between(g.rnd, 0, 300*time.Millisecond)); waves-- {
		var wave []func()
		for range 1 + g.rnd.IntN(5) {
			act, node := g.nextAct(), pick(g.rnd, g.Nodes...)
			wave = append(wave, func() { act(node) })
		}
		g.together(wave...)
	}
	if !g.promptly {
		return nil
	}
	return g.checkHistory()
}

func (g *game) together(acts ...func()) {
	g.hush.RLock()
	defer g.hush.RUnlock()
	var acting sync.WaitGroup
	for _, act := range acts {
		acting.Go(act)
	}
	acting.Wait()
}

// create asks until two answers have come, from any nodes, under one key.
func (g *game) create() error {
	request, asked := g.design(), time.Now()
	if g.expires {
		g.record(input{action: expiring}, output{unknown: true}, asked.Add(cardLife-time.Millisecond))
	}
	for range 2 {
		var made view.Detail
		err := rig.Poll(g.ctx, rig.Patience, func() (err error) {
			g.together(func() { made, err = pick(g.rnd, g.Nodes...).WithKey(g.ref).Create(g.ctx, request) })
			return err
		})
		if err != nil {
			return recovers.failed("cannot create %s: %v", g.ref, err)
		}
		if g.id != "" && g.id != made.ID {
			return oneEffect.failed("%s is both %s and %s", g.ref, g.id, made.ID)
		}
		g.id = made.ID
	}
	return nil
}

func (g *game) anyKey(user string) string {
	card, _ := g.Company.App.Copy(g.id, user)
	if keys := card.Keys(); len(keys) > 0 {
		return keys[max(g.rnd.IntN(len(keys)), g.rnd.IntN(len(keys)))] // Release more often than Done.
	}
	return ""
}

func (g *game) nextAct() (act func(*rig.Node)) {
	switch dice := g.rnd.IntN(20); {
	case dice < 3 || len(g.intents) == maxIntents:
	case dice < 7 && len(g.repeats) > 0:
		return pick(g.rnd, g.repeats...)
	case dice < 8:
		act = g.newOrder(pick(g.rnd, "release", "release", "cancel", "close", "complete"))
	default:
		act = g.newPress()
	}
	if act == nil {
		return func(n *rig.Node) { _, _ = g.read(n) } // A read that fails says nothing.
	}
	g.repeats = append(g.repeats, act)
	return act
}

func (g *game) intent(identity string) int {
	if !slices.Contains(g.intents, identity) {
		g.intents = append(g.intents, identity)
	}
	return slices.Index(g.intents, identity)
}

// newPress is a tap on whatever somebody's own copy shows, however old that is.
func (g *game) newPress() func(*rig.Node) {
	user := pick(g.rnd, g.users...)
	if own, _ := g.Company.App.Copy(g.id, user); look(own).state == "held" && g.rnd.IntN(3) > 0 {
		user = look(own).winners
	}
	press, err := g.Company.App.Prepare(g.id, user, g.anyKey(user))
	if err != nil {
		return nil
	}
	// WeCom stamps a press to the second, so two within one are the same press.
	in := input{action: pressing, user: user, intent: g.intent(fmt.Sprint(user, press.Key, press.At.Unix()))}
	in.move, in.round = meaning(press.Key)
	freshCodes := g.rnd.IntN(2) == 0
	return func(n *rig.Node) {
		in, press, began := in, press, time.Now()
		if in.node = n.Name; freshCodes {
			press = press.WithFreshCode()
		}
		card, reached := g.callBack(press, n)
		if card == nil && reached {
			g.record(in, output{unknown: true}, began)
		} else if card != nil {
			g.record(in, look(*card), began)
		}
	}
}

// callBack delivers a press once, and holds the node to its deadline.
func (r *run) callBack(press wecomsim.Press, n *rig.Node) (answer *wecomsim.Card, reached bool) {
	began := time.Now()
	reply := press.To(n.CallbackURL()).Once().Deliver(r.ctx)
	during := span{began, began.Add(reply.Took)}
	if r.frozen[n].within(during) == 0 {
		stalled := r.stalls.within(during)
		r.tally.took("callback to a running node", reply.Took)
		if reply.Took > promised {
			r.tally.add("callbacks that took over 4 s", 1)
		}
		r.tally.took("stall of the driver during a callback", stalled)
		if reply.Took > promised+allowance+stalled {
			r.slip(inTime.failed("%s took %v from %s (this process stalled for %v): status %d, %v",
				n.Name, reply.Took, began.Format(time.StampMilli), stalled, reply.Status, reply.Err))
		}
	}
	switch {
	case reply.Card != nil:
		r.tally.add("callbacks with a result", 1)
	case reply.Status == http.StatusServiceUnavailable:
		r.tally.add("callbacks with 503", 1)
	case reply.Status == 0 || reply.Err != nil:
		r.tally.add("callbacks to a dead or frozen node", 1)
	default:
		r.fail(wellFormed.failed("%s answered a press with %d %q", n.Name, reply.Status, reply.Body))
	}
	return reply.Card, !errors.Is(reply.Err, syscall.ECONNREFUSED)
}

func (g *game) newOrder(verb string) func(*rig.Node) {
	key := fmt.Sprint(g.ref, "/", len(g.intents))
	in := input{action: ordering, move: verb, intent: g.intent(key)}
	return func(n *rig.Node) {
		in, began := in, time.Now()
		in.node = n.Name
		card, err := rig.Post[view.Detail](g.ctx, n.WithKey(key), "/v1/cards/"+g.id+"/"+verb, nil)
		switch {
		case err == nil:
			g.record(in, output{verdict: "obeyed", sight: sightOf(card)}, began)
		case rig.StatusOf(err) == http.StatusConflict:
			g.record(in, output{verdict: "refused"}, began)
		default:
			// Even a refused connection leaves it in doubt: net/http sends a request
			// with an Idempotency-Key again by itself, and reports only the last try.
			g.excuse(err)
			g.record(in, output{unknown: true}, began)
		}
	}
}

func (g *game) read(n *rig.Node) (view.Detail, error) {
	began := time.Now()
	card, err := n.Card(g.ctx, g.id)
	if err == nil {
		g.record(input{action: reading, node: n.Name}, output{sight: sightOf(card)}, began)
	} else {
		g.excuse(err)
	}
	return card, err
}

// excuse fails the run unless a fault explains the error: a broken connection or a 503.
func (g *game) excuse(err error) {
	switch rig.StatusOf(err) {
	case 0, http.StatusServiceUnavailable:
	case http.StatusNotFound:
		g.fail(linearizable.failed("%s was created, and then: %v", g.ref, err))
	default:
		g.fail(wellFormed.failed("%v", err))
	}
}

func sightOf(card view.Detail) sight {
	return sight{string(card.State), strings.ToLower(strings.Join(card.Winners, " ")), int(card.Round)}
}

// record adds an operation that has just returned.
func (g *game) record(in input, out output, began time.Time) {
	op := porcupine.Operation{Input: in, Output: out, Call: int64(began.Sub(g.began)), Return: int64(time.Since(g.began))}
	if out.unknown {
		op.Return = never
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history = append(g.history, op)
}
