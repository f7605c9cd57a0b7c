package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// office is a company and its cluster, used as its people and systems use them.
type office struct {
	t *testing.T
	*rig.Company
	cluster *rig.Cluster
	channel card.DestinationKind // of the cards that it posts and presses
}

// staff returns a company whose WeCom repeats a press that got 503, since a
// busy machine can bring on an election that no test asked for.
func staff(t *testing.T, people int) *rig.Company {
	return rig.StartCompany(t, wecomsim.Config{Switches: wecomsim.Switches{RepeatNon200: true}}, people)
}

func openOffice(t *testing.T, company *rig.Company, config string) office {
	t.Helper()
	return office{t, company, rig.Start(t, rig.Options{Company: company, Config: config}), card.App}
}

// within returns the office for a subtest.
func (o office) within(t *testing.T) office {
	o.t = t
	return o
}

// inGroup returns the office with its cards in the bot's group chat.
func (o office) inGroup() office {
	o.channel = card.Bot
	return o
}

func (o office) board() *wecomsim.Board {
	if o.channel == card.Bot {
		return &o.Bot.Board
	}
	return &o.App.Board
}

func (o office) leader() *rig.Node {
	o.t.Helper()
	return rig.Must(o.cluster.Leader(o.t.Context()))(o.t)
}

// call repeats a request through an election, as a client should.
func (o office) call(method, path string, in, out any) {
	o.t.Helper()
	key := rand.Text()
	var err error
	rig.Eventually(o.t, func() error {
		err = o.cluster.API().WithKey(key).Call(o.t.Context(), method, path, in, out)
		if rig.StatusOf(err) == http.StatusServiceUnavailable {
			return err
		}
		return nil
	})
	rig.Check(o.t, err)
}

// post asks for a card, by default a claim for everybody, and returns its id.
func (o office) post(c view.NewCard) string {
	o.t.Helper()
	if c.Rule == "" {
		c.Rule = card.RuleClaim
	}
	c.Title = "工单 4711"
	if o.channel == card.Bot {
		c.Bot, c.To = rig.BotName, view.Audience{Chat: rig.ChatID}
	} else if c.App = rig.AppName; c.To.Users == nil {
		c.To.Users = o.Users
	}
	var created view.Detail
	o.call(http.MethodPost, "/v1/cards", c, &created)
	return created.ID
}

// send is post, and waits until dibs knows that the card has arrived.
func (o office) send(c view.NewCard) string {
	o.t.Helper()
	id := o.post(c)
	o.await(id, "accepted", func(d view.Detail) bool { return d.Delivery.State == card.Accepted })
	return id
}

func (o office) order(id, verb string) {
	o.t.Helper()
	o.call(http.MethodPost, "/v1/cards/"+id+"/"+verb, view.Order{Actor: "boss"}, nil)
}

func (o office) card(id string) (d view.Detail) {
	o.t.Helper()
	o.call(http.MethodGet, "/v1/cards/"+id, nil, &d)
	return d
}

// find waits for the one card with a ref, and returns its id.
func (o office) find(ref string) string {
	o.t.Helper()
	var found view.Page[view.Detail]
	rig.Eventually(o.t, func() error {
		if o.call(http.MethodGet, "/v1/cards?ref="+ref, nil, &found); len(found.Items) != 1 {
			return fmt.Errorf("%d cards have the ref %s", len(found.Items), ref)
		}
		return nil
	})
	return found.Items[0].ID
}

func (o office) await(id, what string, done func(view.Detail) bool) (d view.Detail) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		if d = o.card(id); !done(d) {
			return fmt.Errorf("the card is not %s: %+v", what, d)
		}
		return nil
	})
	return d
}

func (o office) awaitState(id string, state card.State) view.Detail {
	o.t.Helper()
	return o.await(id, string(state), func(d view.Detail) bool { return d.State == state })
}

// awaitDrawn waits until dibs holds that every copy is up to date.
func (o office) awaitDrawn(id string) {
	o.t.Helper()
	o.await(id, "drawn", func(d view.Detail) bool { return !d.Delivery.Stale && !d.Delivery.Redrawing })
}

func (o office) awaitStatus(what string, done func(view.Status) bool) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		s, err := o.cluster.API().Status(o.t.Context())
		if err == nil && (!s.Current || !done(s)) {
			return fmt.Errorf("the status does not show %s: %+v", what, s)
		}
		return err
	})
}

func (o office) awaitQueue(name card.Destination, what string, done func(view.Destination) bool) {
	o.t.Helper()
	o.awaitStatus(string(name)+" "+what, func(s view.Status) bool {
		return slices.ContainsFunc(s.Queue, func(d view.Destination) bool { return d.Name == name && done(d) })
	})
}

// awaitIdle waits until no job is left, so that no further call can come.
func (o office) awaitIdle() {
	o.t.Helper()
	o.awaitStatus("an empty queue", func(s view.Status) bool {
		return !slices.ContainsFunc(s.Queue, func(d view.Destination) bool { return d.Waiting+d.Dead > 0 })
	})
}

// copyOf waits for a person's newest copy of a card.
func (o office) copyOf(id, user string) wecomsim.Card {
	o.t.Helper()
	return rig.Must(rig.Await(o.t.Context(), o.board(), id, user))(o.t)
}

// prepare taps a button of a person's own copy, but delivers nothing yet. If the
// copy lacks the button, the person first presses Refresh or waits for a redraw.
func (o office) prepare(task, user, key string, selections ...wecomsim.Selection) (p wecomsim.Press) {
	o.t.Helper()
	rig.Eventually(o.t, func() (err error) {
		if p, err = o.board().Prepare(task, user, key, selections...); errors.Is(err, wecomsim.ErrNoButton) {
			_, _ = o.board().Press(o.t.Context(), task, user, "refresh") // there may be no such button
		}
		return err
	})
	return p
}

// deliver returns the text of the answer to a press.
func (o office) deliver(p wecomsim.Press) string {
	o.t.Helper()
	reply := p.Deliver(o.t.Context())
	if reply.Err != nil || reply.Card == nil {
		o.t.Fatalf("%s pressed %s and got status %d, %v", p.User, p.Key, reply.Status, reply.Err)
	}
	return reply.Text()
}

// press presses a button, and expects the answer to hold each of the words.
func (o office) press(task, user, key string, words ...string) {
	o.t.Helper()
	o.expect(o.deliver(o.prepare(task, user, key)), words...)
}

func (o office) expect(text string, words ...string) {
	o.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			o.t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

// awaitCopies waits until a message has so many copies, and all of them show
// each of the words.
func (o office) awaitCopies(task string, count int, words ...string) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		copies := o.board().Copies(task)
		if len(copies) != count {
			return fmt.Errorf("%d people have the card, not %d", len(copies), count)
		}
		for user, shown := range copies {
			for _, word := range words {
				if !strings.Contains(shown.Text(), word) {
					return fmt.Errorf("the copy of %s has no %q:\n%s", user, word, shown.Text())
				}
			}
		}
		return nil
	})
}

// digits are in both a user's id and name. An answer never waits for a name,
// so it may show either.
func digits(user string) string { return strings.TrimPrefix(user, "u") }

// heard waits for a backend's nth call about a card, and describes all so far.
// Like a real backend it drops a repeat, which any election may cause.
func (o office) heard(backend *rig.Backend, id string, n int) (calls []string) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		distinct := slices.CompactFunc(backend.CallsAbout(id), func(a, b rig.Call) bool { return a.WebhookID == b.WebhookID })
		calls = view.Map(distinct, func(c rig.Call) string { return strings.TrimSpace(c.Type + " " + c.Data.Actor) })
		if len(calls) < n {
			return fmt.Errorf("the backend has heard only %q", calls)
		}
		return nil
	})
	return calls
}

func wantSame[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
