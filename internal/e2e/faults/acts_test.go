package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// promised is how soon a callback must be answered. The allowance is for the
// node's wait for a processor; this process's own waits are measured.
const promised, allowance = 4 * time.Second, 250 * time.Millisecond

// choosePress is a tap on whatever one of somebody's own copies shows, however old that is.
func (g *game) choosePress(nth int) (wecomsim.Press, error) {
	user := g.somebody()
	copies := copiesOf(g.board, g.ids[nth], user)
	if len(copies) > 0 && look(copies[0]).state == "held" && g.rnd.IntN(3) > 0 {
		user = string(look(copies[0]).winners)
		copies = copiesOf(g.board, g.ids[nth], user)
	}
	if copies = slices.DeleteFunc(copies, func(c wecomsim.Card) bool { return !c.Pressable() }); len(copies) == 0 {
		return wecomsim.Press{}, wecomsim.ErrNoButton
	}
	own := pick(g.rnd, copies[len(copies)-1], pick(g.rnd, copies...))
	keys := own.Keys()
	key := keys[max(g.rnd.IntN(len(keys)), g.rnd.IntN(len(keys)))] // Release more often than Done.
	if g.rule == "approve" && g.rnd.IntN(8) > 0 {
		key = keys[0] // A rejection ends the game.
	}
	return g.board.PrepareOn(own, user, key)
}

func (g *game) newPress(nth int) func(*rig.Node) {
	press, err := g.choosePress(nth)
	for tries := 0; err != nil && tries < 3; tries++ {
		press, err = g.choosePress(nth)
	}
	if err != nil {
		return nil
	}
	// WeCom stamps a press to the second, so two within one are the same press.
	in := input{action: pressing, card: nth, user: press.User, intent: g.intent(fmt.Sprint(press.TaskID, press.User, press.Key, press.At.Unix()))}
	in.move, in.round = meaning(press.Key)
	if g.inChat {
		return func(*rig.Node) { g.click(in, press) }
	}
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

// click is a press in a chat. It goes to whichever node has the bot's socket, and may be lost.
func (g *game) click(in input, press wecomsim.Press) {
	began := time.Now()
	in.node = "chat"
	switch reply := press.WithFreshCode().Deliver(g.ctx); {
	case errors.Is(reply.Err, wecomsim.ErrNoSocket):
		g.tally.add("presses in a chat with no socket", 1)
	case reply.Card == nil:
		g.tally.add("presses in a chat with no answer", 1)
		g.record(in, output{unknown: true}, began)
	default:
		g.tally.add("presses in a chat with a result", 1)
		out := look(*reply.Card)
		out.untold = reply.Everybody
		g.record(in, out, began)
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

func (g *game) newOrder(in input) func(*rig.Node) {
	key := fmt.Sprint(g.ref, "/", len(g.intents))
	in.action, in.intent = ordering, g.intent(key)
	var body any
	switch in.move {
	case "assign":
		body = view.Assignment{User: in.user, From: in.from}
	case "cosign":
		body = view.Cosigning{User: in.user}
	}
	return func(n *rig.Node) {
		in, began := in, time.Now()
		in.node = n.Name
		card, err := rig.Post[view.Detail](g.ctx, n.WithKey(key), "/v1/cards/"+g.ids[in.card]+"/"+in.move, body)
		switch {
		case err == nil:
			g.record(in, output{verdict: "obeyed", sight: sightOf(card.Card)}, began)
		case rig.StatusOf(err) == http.StatusConflict:
			g.record(in, output{verdict: "refused"}, began)
		case rig.StatusOf(err) == http.StatusUnprocessableEntity:
			g.record(in, output{verdict: "unfit"}, began)
		default:
			// Even a refused connection leaves it in doubt: net/http sends a request
			// with an Idempotency-Key again by itself, and reports only the last try.
			g.excuse(err)
			g.record(in, output{unknown: true}, began)
		}
	}
}

func (g *game) read(nth int, n *rig.Node) (view.Detail, error) {
	began := time.Now()
	card, err := n.Card(g.ctx, g.ids[nth])
	if err == nil {
		g.record(input{action: reading, card: nth, node: n.Name}, output{sight: sightOf(card.Card)}, began)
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

func sightOf(card view.Card) sight {
	seen := sight{state: string(card.State), winners: crowdOf(card.Winners), round: max(int(card.Round), card.Step), cosigners: crowdOf(card.Cosigners)}
	for i, step := range card.Steps {
		seen.approvers[i] = crowdOf(step.Approvers)
	}
	return seen
}
