package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

const (
	maxGames = 64
	// A card goes to the players. The bystanders come in only by an order, or in a chat.
	players, bystanders = 5, 2
	cardLife            = 2 * time.Second // of the cards that expire
)

// A game is one card, or the cards of one pool, and all that people did to them and saw of them.
type game struct {
	*run
	terms
	ref     string
	ids     []string
	users   []string // the players, and then the bystanders
	board   *wecomsim.Board
	expires bool
	played  span // from the first request to the last answer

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
		for rig.Pause(ctx, *paceFlag) {
			slots <- struct{}{}
			r.games++
			g := &game{run: r, ref: fmt.Sprint("game-", r.games), rnd: random(r.seed, forCard, r.games)}
			const seated = players + bystanders
			g.users = r.Company.Users[r.games%(people/seated)*seated:][:seated]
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

// design chooses the game's terms, and the request that means them.
func (g *game) design() (c view.NewCard, cards int) {
	c = view.NewCard{App: rig.AppName, To: view.Audience{Users: g.users[:players]}, Title: "工单", Text: cardText, Rule: "claim"}
	g.goal, g.board, cards = 1, &g.Company.App.Board, 1
	kind := pick(g.rnd, "claim", "hold", "hold", "seats", "expiry", "poll", "approval", "approval", "steps", "steps", "steps", "pool", "pool")
	switch kind {
	case "hold":
		c.Hold = true
	case "seats":
		c.Seats, g.goal = 2, 2
	case "expiry":
		c.Seats, g.goal, c.ExpiresIn = 3, 3, view.Duration(cardLife.String())
	case "poll":
		c.Rule, g.goal = "poll", players
	case "approval":
		c.Rule, c.Need, c.Requester = "approve", "2", g.users[0]
		g.steps = []step{{crowdOf(c.To.Users), 2}}
	case "steps":
		c.Rule, c.To, c.Requester, c.SkipRepeats = "approve", view.Audience{}, g.users[0], g.rnd.IntN(3) == 0
		for range 2 + g.rnd.IntN(maxSteps-1) {
			// Neighbouring steps share people, and some name the requester.
			to, need := g.users[g.rnd.IntN(players-2):][:3], 1+g.rnd.IntN(2)
			c.Steps = append(c.Steps, view.NewStep{To: view.Audience{Users: to}, Need: view.Need(strconv.Itoa(need))})
			g.steps = append(g.steps, step{crowdOf(to), need})
		}
	case "pool":
		c.Hold, c.Pool, c.MaxHeld, cards = true, g.ref, pick(g.rnd, 1, 1, 2), poolSize
	}
	if g.inChat = kind != "steps" && kind != "poll" && g.rnd.IntN(4) == 0; g.inChat {
		// A chat of its own keeps it clear of WeCom's limit for one chat.
		c.App, c.Bot, c.To, g.board = "", rig.BotName, view.Audience{Chat: "wr-" + g.ref}, &g.Company.Bot.Board
		g.Company.Bot.AddChat(c.To.Chat, g.users...)
		g.Company.Bot.Activate(c.To.Chat)
		if kind == "approval" {
			g.steps[0].to = ""
		}
		g.tally.add("games in a group chat", 1)
	}
	if g.rnd.IntN(3) > 0 {
		c.Backend, c.Text = "erp", c.Text+pick(g.rnd, "", "", "", "", refuseMe)
	}
	g.rule, g.hold, g.maxHeld, g.hasBackend, g.expires = string(c.Rule), c.Hold, c.MaxHeld, c.Backend != "", c.ExpiresIn != ""
	g.requester, g.skipRepeats = c.Requester, c.SkipRepeats
	g.tally.add("games: "+kind, 1)
	return c, cards
}

func (g *game) play() error {
	g.played.from = time.Now()
	request, cards := g.design()
	for nth := range cards {
		request.Ref = g.refOf(nth)
		if err := g.create(request); err != nil {
			return err
		}
	}
	// A card that is slow to arrive is still read and given orders.
	_ = rig.Poll(g.ctx, 5*time.Second, func() error {
		if len(g.board.Recipients(g.ids[cards-1])) == 0 {
			return wecomsim.ErrNoCopy
		}
		return nil
	})
	for waves := 2*cards + len(g.steps) + g.rnd.IntN(5); waves > 0 && rig.Pause(g.ctx, between(g.rnd, 0, 300*time.Millisecond)); waves-- {
		var wave []func()
		for range 1 + g.rnd.IntN(5) {
			act, node := g.nextAct(), pick(g.rnd, g.Nodes...)
			wave = append(wave, func() { act(node) })
		}
		g.together(wave...)
	}
	g.played.to = time.Now()
	if !g.promptly {
		return nil
	}
	return g.checkHistory()
}

func (g *game) refOf(nth int) string { return fmt.Sprint(g.ref, ".", nth) }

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
func (g *game) create(request view.NewCard) error {
	var made [2]view.Detail
	for i := range made {
		err := rig.Poll(g.ctx, rig.Patience, func() (err error) {
			g.together(func() { made[i], err = pick(g.rnd, g.Nodes...).WithKey(request.Ref).Create(g.ctx, request) })
			return err
		})
		if err != nil {
			return recovers.failed("cannot create %s: %v", request.Ref, err)
		}
	}
	if made[0].ID != made[1].ID {
		return oneEffect.failed("%s is both %s and %s", request.Ref, made[0].ID, made[1].ID)
	}
	g.ids = append(g.ids, made[0].ID)
	return nil
}

func (g *game) nextAct() (act func(*rig.Node)) {
	nth := g.rnd.IntN(len(g.ids))
	switch dice := g.rnd.IntN(24); {
	case dice < 3 || len(g.intents) == maxIntents:
	case dice < 7 && len(g.repeats) > 0:
		return pick(g.rnd, g.repeats...)
	case dice < 8:
		act = g.newOrder(input{card: nth, move: pick(g.rnd, "release", "release", "cancel", "close", "complete")})
	case dice < 11 && g.rule == "approve":
		act = g.newOrder(pick(g.rnd,
			input{move: "assign", user: pick(g.rnd, g.users...), from: pick(g.rnd, g.users[:players]...)},
			input{move: "assign", user: pick(g.rnd, g.users...), from: pick(g.rnd, g.users...)},
			input{move: "cosign", user: pick(g.rnd, g.users...)}))
	case dice < 10 && g.rule == "claim", dice < 14 && g.maxHeld > 0:
		act = g.newOrder(input{card: nth, move: "assign", user: g.somebody(), from: pick(g.rnd, "", "", "", g.somebody())})
	default:
		act = g.newPress(nth)
	}
	if act == nil {
		return func(n *rig.Node) { _, _ = g.read(nth, n) } // A read that fails says nothing.
	}
	g.repeats = append(g.repeats, act)
	return act
}

// somebody is, in a pool, mostly one of two people who would take every card.
func (g *game) somebody() string {
	if g.maxHeld > 0 && g.rnd.IntN(4) > 0 {
		return pick(g.rnd, g.users[0], g.users[0], g.users[1])
	}
	return pick(g.rnd, g.users...)
}

func (g *game) intent(identity string) int {
	if !slices.Contains(g.intents, identity) {
		g.intents = append(g.intents, identity)
	}
	return slices.Index(g.intents, identity)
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
