package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

var seeds = flag.Uint64("seeds", 12, "how many alert histories are played")

// modelAlert is an alert as Alertmanager has it.
type modelAlert struct {
	Status           string    `json:"status"`
	Labels           labels    `json:"labels"`
	StartsAt, EndsAt time.Time `json:",omitzero"`
	// told is the status last reported, and seen is set once somebody has closed
	// or silenced a face that named this occurrence.
	told string
	seen bool
	// unheard is set once it has resolved while muted, which Alertmanager tells nobody.
	unheard bool
}

type modelSilence struct {
	matchers []card.Field
	until    time.Time
}

// oldFace is a copy of a card on somebody's phone.
type oldFace struct {
	card  card.Card
	named map[*modelAlert]time.Time // when each began to fire
}

// history is two peers of Alertmanager, the people on call, and a store.
type history struct {
	t      *testing.T
	random *rand.Rand
	source *Source
	store  *store.Store
	now    time.Time

	alerts   []*modelAlert
	firedAt  map[*modelAlert]time.Time
	silences []modelSilence
	// route is in every group key, and changes with Alertmanager's config.
	route  int
	copies [][]byte
	faces  []oldFace
}

func newHistory(t *testing.T, settings Settings) *history {
	t.Parallel()
	h := &history{t: t, source: newSource(t, settings), now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC), firedAt: map[*modelAlert]time.Time{}}
	var err error
	h.store, err = store.Open(filepath.Join(t.TempDir(), "dibs.db"))
	h.must(err)
	t.Cleanup(func() { h.store.Close() })
	commit(h, store.RaiseFormat{To: store.Format})
	return h
}

func (h *history) Commit(_ context.Context, command []byte) (store.Result, error) {
	results, err := h.store.Apply([]store.Entry{{Index: h.store.Position().Index + 1, Data: store.EncodeEntry(h.now, [][]byte{command})}})
	if err != nil {
		return store.Result{}, err
	}
	return results[0][0], nil
}

func commit[R any](h *history, command store.Command[R]) R {
	result, err := store.Do(h.t.Context(), h, command)
	h.must(err)
	return result
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *history) muted(a *modelAlert) bool {
	return slices.ContainsFunc(h.silences, func(s modelSilence) bool { return h.now.Before(s.until) && matchesAll(a, s.matchers) })
}

func matchesAll(a *modelAlert, matchers []card.Field) bool {
	return !slices.ContainsFunc(matchers, func(m card.Field) bool { return a.Labels[m.Name] != m.Value })
}

// flip starts or ends an alert. One that comes back may keep its start, as a
// flapping one does in Alertmanager.
func (h *history) flip(a *modelAlert) {
	switch {
	case a.Status == firing:
		a.Status, a.EndsAt = resolved, h.now
	case a.told != firing:
		if a.told != resolved || h.now.Sub(a.EndsAt) <= card.LateCopyTime || h.random.IntN(2) == 0 {
			a.StartsAt = h.now
		}
		a.Status, a.EndsAt, a.seen, h.firedAt[a] = firing, time.Time{}, false, h.now
	}
}

// flush notifies each group that has news, or whose repeat is due. Muted alerts are left out.
func (h *history) flush(repeat bool) {
	for _, name := range []string{"Disk", "Down"} {
		var listed []*modelAlert
		news := repeat
		for _, a := range h.alerts {
			switch {
			case a.Labels.name() != name:
			case h.muted(a):
				a.told, a.unheard = "", a.unheard || a.Status == resolved && a.EndsAt.Equal(h.now)
			case a.Status == firing || a.told == firing:
				listed, news, a.told = append(listed, a), news || a.told != a.Status, a.Status
			}
		}
		if news && len(listed) > 0 {
			body, err := json.Marshal(map[string]any{"groupKey": fmt.Sprint(h.route, name), "groupLabels": labels{"alertname": name}, "alerts": listed})
			h.must(err)
			h.deliver(body)
			h.copies = append(h.copies, body)
		}
	}
}

func (h *history) command(body []byte) store.ReportAlerts {
	groups, err := h.source.Read(body, "")
	h.must(err)
	command, err := groups[0].Command("")
	h.must(err)
	return command
}

func (h *history) deliver(body []byte) store.Reply {
	reply := commit(h, h.command(body))
	if reply.Refusal != nil {
		h.t.Fatalf("%+v", reply.Refusal.Cause)
	}
	return reply
}

func (h *history) unfinished() (cards []card.Card) {
	h.must(h.store.View(func(tx *store.Tx) error {
		for _, state := range []card.State{card.Open, card.Held} {
			ids, _ := tx.Cards(store.Filter{State: state}, card.ID{}, 1000)
			for _, id := range ids {
				c, _ := tx.Card(id)
				cards = append(cards, c)
			}
		}
		return nil
	}))
	return cards
}

func names(c card.Card, a *modelAlert) bool {
	return slices.ContainsFunc(c.Spec.Fields, func(row card.Field) bool { return row.Value == a.Labels["instance"] })
}

// look puts each card on a phone, where it may stay long after it has changed.
func (h *history) look() {
	for _, c := range h.unfinished() {
		face := oldFace{c, map[*modelAlert]time.Time{}}
		for _, a := range h.alerts {
			if names(c, a) {
				face.named[a] = h.firedAt[a]
			}
		}
		h.faces = append(h.faces[max(len(h.faces)-8, 0):], face)
	}
}

func (h *history) press() {
	face := h.faces[h.random.IntN(len(h.faces))]
	press := func(move card.Move) card.Verdict {
		c := face.card
		return commit(h, store.Press{Channel: c.Spec.Channel, Task: c.ID.String(), User: "lisi", CreateTime: h.now.Unix(), Key: c.Key(move)}).Verdict
	}
	silenced := slices.ContainsFunc(h.unfinished(), func(c card.Card) bool { return c.ID == face.card.ID && c.ActedBy != "" })
	var closed bool
	if h.random.IntN(2) == 0 {
		closed = press(card.MoveAct) == card.VerdictActed && !silenced
	} else if press(card.MoveClaim); h.random.IntN(3) > 0 {
		closed = press(card.MoveDone) == card.VerdictDone
	}
	for a, firedAt := range face.named {
		a.seen = a.seen || closed && firedAt.Equal(h.firedAt[a])
	}
}

// work does what the leader would with the jobs for Alertmanager.
func (h *history) work() {
	commit(h, store.Tick{})
	for _, job := range h.jobs("alerts:prod") {
		switch j := job.(type) {
		case *store.ActJob:
			h.silences = append(h.silences, modelSilence{j.Labels, h.now.Add(h.source.settings.Silence)})
			commit(h, store.Finish{Job: j.Ref()})
		case *store.CheckJob:
			list, err := json.Marshal(slices.DeleteFunc(slices.Clone(h.alerts), func(a *modelAlert) bool { return a.Status != firing || !matchesAll(a, j.Labels) }))
			h.must(err)
			identities, _, err := Identities(bytes.ReplaceAll(list, []byte(`"status"`), []byte(`"state"`)))
			h.must(err)
			commit(h, store.Checked{Job: j.Ref(), Firing: identities})
		}
	}
}

func (h *history) checkNoneSwallowed() {
	cards := h.unfinished()
	for _, a := range h.alerts {
		live := slices.ContainsFunc(cards, func(c card.Card) bool { return c.ActedBy == "" && names(c, a) })
		if a.Status == firing && a.told == firing && !live && !a.seen {
			h.t.Fatalf("at %s, %s fires, and is on no live card, nor was it closed or silenced", h.now.Format(time.TimeOnly), a.Labels["instance"])
		}
	}
}

func (h *history) turn(quiet bool) {
	h.flush(h.random.IntN(10) == 0)
	h.checkNoneSwallowed()
	h.look()
	// The second peer's copies come up to 15 s late, and in any order.
	h.now = h.now.Add(5 * time.Second)
	if !quiet && h.random.IntN(2) == 0 {
		h.flip(h.alerts[h.random.IntN(len(h.alerts))])
		h.flush(false)
	}
	h.now = h.now.Add(10 * time.Second)
	h.random.Shuffle(len(h.copies), func(i, j int) { h.copies[i], h.copies[j] = h.copies[j], h.copies[i] })
	for _, body := range h.copies {
		h.deliver(body)
	}
	h.copies = nil
	if !quiet && len(h.faces) > 0 && h.random.IntN(3) == 0 {
		h.press()
	}
	h.work()
	h.checkNoneSwallowed()
	h.now = h.now.Add(30 * time.Second)
}

func TestHistories_SwallowNoAlert(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(t, Settings{Silence: 3 * time.Minute})
			h.random = rand.New(rand.NewPCG(seed, 0))
			for i := range 6 {
				h.alerts = append(h.alerts, &modelAlert{Labels: labels{
					"alertname": []string{"Disk", "Down"}[i%2], "instance": fmt.Sprint("db", i), "team": fmt.Sprint(i / 4), "severity": []string{"warning", "critical"}[i/5],
				}})
			}
			for range 60 {
				if h.flip(h.alerts[h.random.IntN(len(h.alerts))]); h.random.IntN(25) == 0 {
					h.route++
				}
				h.turn(false)
			}
			// Once the silences are over and everything has resolved, no card is left
			// but that of an alert which some other card's silence muted.
			for turn := range 14 {
				for _, a := range h.alerts {
					if turn == 7 && a.Status == firing {
						h.flip(a)
					}
				}
				h.turn(true)
			}
			for _, c := range h.unfinished() {
				if c.ActedBy != "" || !slices.ContainsFunc(h.alerts, func(a *modelAlert) bool { return a.unheard && names(c, a) }) {
					t.Errorf("%s is still %s", c.Spec.Fields, c.State)
				}
			}
		})
	}
}
