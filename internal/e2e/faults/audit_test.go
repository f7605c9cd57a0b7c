package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	for _, g := range games {
		if err := g.checkStored(); err != nil {
			return err
		}
	}
	if err := r.drain(); err != nil {
		return err
	}
	for _, g := range games {
		card, events, err := g.final()
		if err != nil {
			return err
		}
		if err := errors.Join(g.checkHistory(), g.checkBackend(events), g.checkCopies(card)); err != nil {
			return fmt.Errorf("%w\n%s is %+v\nits events: %+v", err, g.ref, card, events)
		}
		r.tally.add("cards", 1)
		r.tally.add("operations in the histories", len(g.history))
	}
	return r.compareStores()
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
func (g *game) final() (card view.Detail, events []view.Event, err error) {
	err = rig.Poll(g.ctx, rig.Patience, func() error {
		n := pick(g.rnd, g.Nodes...)
		if card, err = g.read(n); err != nil {
			return err
		}
		if g.expires && card.State == "open" {
			return fmt.Errorf("%s has not expired", g.id)
		}
		page, err := rig.Get[view.Page[view.Event]](g.ctx, n.Client, "/v1/cards/"+g.id+"/events?limit=500")
		events = page.Items
		return err
	})
	if err != nil {
		err = recovers.failed("%v", err)
	}
	return card, events, err
}

// checkStored looks for each win that somebody was told of, and for a second card.
func (g *game) checkStored() error {
	card, events, err := g.final()
	if err != nil {
		return err
	}
	// A release clears the winners, and leaves the event.
	stored := strings.Fields(sightOf(card).winners)
	for _, e := range events {
		if e.Type == "card.claimed" && card.Round > 1 {
			stored = append(stored, strings.ToLower(e.Actor))
		}
	}
	for _, op := range g.history {
		if user := op.Input.(input).user; op.Output.(output).verdict == "won" {
			if !slices.Contains(stored, user) {
				return winsStored.failed("%s won %s, whose winners were %v\n%s", user, g.id, stored, narrate(g.history))
			}
			g.tally.add("acknowledged wins", 1)
		}
	}
	g.tally.add("releases", int(card.Round)-1)
	var same view.Page[view.Detail]
	err = rig.Poll(g.ctx, rig.Patience, func() (err error) {
		same, err = rig.Get[view.Page[view.Detail]](g.ctx, g.API(), "/v1/cards?ref="+g.ref)
		return err
	})
	if err == nil && len(same.Items) != 1 {
		return oneEffect.failed("%d cards are %s", len(same.Items), g.ref)
	}
	return err
}

func (g *game) checkHistory() error {
	history := slices.Clone(g.history)
	for _, op := range g.history {
		// A node sends a press again when its leader changes. So the verdict may be
		// from one moment of the callback, and the face from a later one.
		if op.Input.(input).action == pressing && op.Return != never {
			op.Output = output{unknown: true}
			history = append(history, op)
		}
	}
	seen := map[string]bool{}
	for _, c := range g.backend.callsFor(g.id) {
		if card := c.Data.Card; c.handled && card.State == "processing" && !seen[c.WebhookID] {
			seen[c.WebhookID] = true
			in := input{action: answering, round: int(card.Round)}
			if c.refused {
				in.move = "refuse"
			}
			history = append(history, porcupine.Operation{Input: in, Output: output{unknown: true}, Call: int64(c.At.Sub(g.began)), Return: never})
		}
	}
	switch porcupine.CheckOperationsTimeout(g.model(), history, time.Minute) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return linearizable.failed("%s %+v, timed from %s\n%s", g.id, g.terms, g.began.Format(time.StampMilli), narrate(history))
	default:
		return fmt.Errorf("the history of %s is too tangled to check\n%s", g.id, narrate(history))
	}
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
// next is first sent, under the event's own id, and always with the same body.
func (g *game) checkBackend(events []view.Event) error {
	heard := strings.Fields("claimed approved rejected closed released done expired cancelled failed")
	var due []view.Event
	for _, e := range events {
		if g.hasBackend && slices.Contains(heard, strings.TrimPrefix(e.Type, "card.")) {
			due = append(due, e)
		}
	}
	bodies, handled := map[string]string{}, 0
	for _, c := range g.backend.callsFor(g.id) {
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
	copies := g.Company.App.Copies(g.id)
	if len(copies) == 0 && card.State == "open" {
		return copiesTrue.failed("%s reached nobody", g.id)
	}
	want := g.face(cardState{sight: sightOf(card), decided: card.Outcome != ""})
	wrong := 0
	for user, own := range copies {
		if seen := look(own).sight; seen != want {
			if wrong++; !card.Delivery.Stale {
				return copiesTrue.failed("%s sees %v, not %v:\n%s", user, seen, want, own.Text())
			}
		}
	}
	g.tally.add("copies", len(copies))
	g.tally.add("copies out of date, on cards reported stale", wrong)
	if card.Delivery.Stale {
		// A card that can still change keeps its last code for its last face.
		ended := !slices.Contains([]string{"open", "held"}, string(card.State))
		g.tally.add(map[bool]string{true: "cards reported stale, ended", false: "cards reported stale, unfinished"}[ended], 1)
	}
	return nil
}
