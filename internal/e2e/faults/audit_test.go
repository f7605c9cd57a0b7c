package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// drainPatience covers a few retries' backoff, and the time that a card takes to settle.
const drainPatience = 2 * time.Minute

// audit checks a round's cards once the cluster has nothing left to do for them.
func (r *run) audit(games []*game) error {
	if err := r.compareStores(); err != nil {
		return err
	}
	err := eachGame(games, func(g *game) (err error) {
		for nth := range g.ids {
			err = cmp.Or(err, g.checkStored(nth))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := r.drain(); err != nil {
		return err
	}
	if err := eachGame(games, (*game).audit); err != nil {
		return err
	}
	return r.compareStores()
}

// eachGame checks a few at once, since every read waits for the leader. It returns the earliest game's failure.
func eachGame(games []*game, check func(*game) error) error {
	const atOnce = 8
	failures := make([]error, len(games))
	var checking sync.WaitGroup
	for first := range atOnce {
		checking.Go(func() {
			for i := first; i < len(games); i += atOnce {
				if failures[i] = check(games[i]); failures[i] != nil {
					return
				}
			}
		})
	}
	checking.Wait()
	return cmp.Or(failures...)
}

func (g *game) audit() (failed error) {
	for nth, id := range g.ids {
		card, events, err := g.final(nth)
		if err != nil {
			return err
		}
		if err := errors.Join(g.checkBackend(id, events), g.checkCopies(card)); err != nil {
			failed = fmt.Errorf("%w\n%s is %+v\nits events: %+v\n%s", err, g.refOf(nth), card, events, narrate(g.history))
		}
		g.tally.add("cards", 1)
		for _, e := range events {
			switch {
			case e.Type == "card.step_approved", e.Type == "card.assigned", e.Type == "card.cosigned", e.Type == "card.released":
				g.tally.add("events: "+e.Type, 1)
			case e.Verdict == "at_limit", e.Verdict == "own_request", e.Verdict == "not_asked":
				g.tally.add("verdicts: "+string(e.Verdict), 1)
			}
		}
	}
	g.tally.add("operations in the histories", len(g.history))
	return errors.Join(failed, g.checkHistory())
}

// drain waits for the queue to empty, with nothing set aside as dead.
func (r *run) drain() error {
	err := rig.Poll(r.ctx, drainPatience, func() error {
		queue, err := rig.Get[view.Queue](r.ctx, r.API(), "/v1/queue")
		for _, d := range queue.Destinations {
			if d.Waiting+d.Dead > 0 {
				return fmt.Errorf("%s has %d jobs waiting and %d dead", d.Name, d.Waiting, d.Dead)
			}
		}
		return err
	})
	if err != nil {
		return recovers.failed("%v", err)
	}
	return nil
}

// compareStores holds up the workload until all nodes are at one index.
func (r *run) compareStores() error {
	if err := r.awaitHealth(); err != nil {
		return err
	}
	r.hush.Lock()
	defer r.hush.Unlock()
	var hashes view.Hashes
	err := rig.Poll(r.ctx, rig.Patience, func() (err error) {
		hashes, err = rig.Get[view.Hashes](r.ctx, r.API(), "/v1/hash")
		apart := func(h view.Hash) bool { return h.Error != "" || h.Index != hashes.Members[0].Index }
		if err == nil && (len(hashes.Members) != len(r.Nodes) || slices.ContainsFunc(hashes.Members, apart)) {
			err = fmt.Errorf("the nodes are not at one index: %+v", hashes)
		}
		return err
	})
	if err != nil {
		return recovers.failed("%v", err)
	}
	if slices.ContainsFunc(hashes.Members, func(h view.Hash) bool { return h.Hash != hashes.Members[0].Hash }) {
		return sameHash.failed("%+v", hashes)
	}
	r.tally.add("comparisons of the three stores", 1)
	return nil
}

// final reads the card, once any deadline of its own has ended it, and its events.
func (g *game) final(nth int) (card view.Detail, events []view.Event, err error) {
	err = rig.Poll(g.ctx, rig.Patience, func() error {
		n := pick(g.rnd, g.Nodes...)
		if card, err = g.read(nth, n); err != nil {
			return err
		}
		if g.expires && card.State == "open" {
			return fmt.Errorf("%s has not expired", card.ID)
		}
		page, err := rig.Get[view.Page[view.Event]](g.ctx, n.Client, "/v1/cards/"+card.ID+"/events?limit=500")
		events = page.Items
		return err
	})
	if err != nil {
		err = recovers.failed("%v", err)
	}
	return card, events, err
}

// checkStored looks for each win that somebody was told of, and for a second card.
func (g *game) checkStored(nth int) error {
	card, events, err := g.final(nth)
	if err != nil {
		return err
	}
	// A release or a hand-over changes the winners, and leaves the event.
	stored := crowdOf(card.Winners).list()
	for _, e := range events {
		if g.hold && (e.Type == "card.claimed" || e.Type == "card.assigned") {
			stored = append(stored, strings.ToLower(cmp.Or(e.User, e.Actor)))
		}
	}
	for _, op := range g.history {
		// A chat's winner reads their name on everybody's copy.
		in, out := op.Input.(input), op.Output.(output)
		if in.card == nth && (out.verdict == "won" || out.untold && in.move == "claim" && out.winners.has(in.user)) {
			if !slices.Contains(stored, in.user) {
				return winsStored.failed("%s won %s, whose winners were %v\n%s", in.user, card.ID, stored, narrate(g.history))
			}
			g.tally.add("acknowledged wins", 1)
		}
	}
	var same view.Page[view.Detail]
	err = rig.Poll(g.ctx, rig.Patience, func() (err error) {
		same, err = rig.Get[view.Page[view.Detail]](g.ctx, g.API(), "/v1/cards?ref="+g.refOf(nth))
		return err
	})
	if err == nil && len(same.Items) != 1 {
		return oneEffect.failed("%d cards are %s", len(same.Items), g.refOf(nth))
	}
	return err
}

func (g *game) checkHistory() error {
	history := slices.Clone(g.history)
	if g.expires {
		due := g.played.from.Add(cardLife - time.Millisecond)
		if g.wrongTime.within(span{g.played.from, due}) > 0 {
			due = g.played.from // A deadline follows the leader's clock.
		}
		history = append(history, porcupine.Operation{Input: input{action: expiring}, Output: output{unknown: true}, Call: int64(due.Sub(g.began)), Return: never})
	}
	for nth := range g.ids {
		history = append(history, g.backendsPart(nth)...)
	}
	switch g.judge(history) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return linearizable.failed("%s %+v, timed from %s\n%s", g.ids, g.terms, g.began.Format(time.StampMilli), narrate(history))
	default:
		return fmt.Errorf("the history of %s is too tangled to check\n%s", g.ids, narrate(history))
	}
}

// backendsPart is what the backend saw of each of a card's decisions, and its answer.
func (g *game) backendsPart(nth int) (history []porcupine.Operation) {
	seen := map[string]bool{}
	for _, c := range g.backend.callsFor(g.ids[nth]) {
		if !c.handled || !isDecision(c.Type) || seen[c.WebhookID] {
			continue
		}
		seen[c.WebhookID] = true
		at, answer := int64(c.At.Sub(g.began)), input{action: answering, card: nth, round: sightOf(c.Data.Card).round}
		if c.refused {
			answer.move = "refuse"
		}
		history = append(history,
			porcupine.Operation{Input: input{action: reading, card: nth, node: "backend"}, Output: output{sight: sightOf(c.Data.Card)}, Call: int64(g.played.from.Sub(g.began)), Return: at},
			porcupine.Operation{Input: answer, Output: output{unknown: true}, Call: at, Return: never})
	}
	return history
}

func narrate(history []porcupine.Operation) string {
	var text strings.Builder
	for _, op := range slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) }) {
		end := "…"
		if op.Return != never {
			end = fmt.Sprintf("%.3f", time.Duration(op.Return).Seconds())
		}
		fmt.Fprintf(&text, "%9.3f %9s  %s\n", time.Duration(op.Call).Seconds(), end, describe(op.Input.(input), op.Output.(output)))
	}
	return text.String()
}

// checkBackend wants each event that a backend hears to be handled before the
// next is first sent, under the event's own id, and always with the same body. One of them is the
// decision, and only a release makes way for another.
func (g *game) checkBackend(id string, events []view.Event) error {
	var due []view.Event
	undecided := true
	for _, e := range events {
		if isDecision(e.Type) && !undecided {
			return backendTold.failed("%s %s is a second decision", e.Type, e.ID)
		}
		undecided = undecided && !isDecision(e.Type) || e.Type == "card.released"
		if g.hasBackend && slices.Contains(heard, strings.TrimPrefix(e.Type, "card.")) {
			due = append(due, e)
		}
	}
	bodies, handled := map[string]string{}, 0
	for _, c := range g.backend.callsFor(id) {
		nth := slices.IndexFunc(due, func(e view.Event) bool { return e.ID == c.WebhookID && e.Type == c.Type })
		body, repeat := bodies[c.WebhookID]
		switch {
		case nth < 0:
			return backendTold.failed("%s came as %s, which is no stored event", c.Type, c.WebhookID)
		case nth > handled:
			return backendTold.failed("%s came before %s was handled", c.WebhookID, due[handled].ID)
		case repeat && body != c.Body:
			return backendTold.failed("%s came with two bodies:\n%s\n%s", c.WebhookID, body, c.Body)
		case repeat:
			g.tally.add("backend calls repeated", 1)
		}
		if bodies[c.WebhookID] = c.Body; c.handled && nth == handled {
			handled++
		}
	}
	if handled < len(due) {
		return backendTold.failed("%s %s never arrived", due[handled].Type, due[handled].ID)
	}
	g.tally.add("backend events", len(due))
	return nil
}

func (g *game) checkCopies(card view.Detail) error {
	if len(g.board.Recipients(card.ID)) == 0 && card.State == "open" {
		return copiesTrue.failed("%s reached nobody", card.ID)
	}
	stored := sightOf(card.Card)
	right := []sight{g.face(cardState{sight: stored, decided: card.Outcome != ""})}
	for _, approvers := range stored.approvers[:max(card.Step-1, 0)] {
		right = append(right, passedFace(approvers))
	}
	// A clock that jumps while a reply is on its way cuts short the wait for that reply.
	if g.jumps.within(span{g.played.from, g.played.to.Add(g.replyLag)}) > 0 {
		g.tally.add("cards whose copies a jumping clock excused", 1)
		return nil
	}
	for _, user := range g.users {
		for _, own := range copiesOf(g.board, card.ID, user) {
			g.tally.add("copies", 1)
			if seen := look(own).sight; slices.Contains(right, seen) {
				continue
			} else if !card.Delivery.Stale {
				return copiesTrue.failed("%s sees %v on %s, and none of %v:\n%s", user, seen, own.TaskID, right, own.Text())
			}
			g.tally.add("copies out of date, on cards reported stale", 1)
		}
	}
	if card.Delivery.Stale {
		// A card that can still change keeps its last code for its last face.
		ended := !slices.Contains([]string{"open", "held"}, string(card.State))
		g.tally.add(map[bool]string{true: "cards reported stale, ended", false: "cards reported stale, unfinished"}[ended], 1)
	}
	return nil
}
