package rota_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/oncall/oncalltest"
	"dibs/internal/rota"
	"dibs/store"
)

var seeds = flag.Uint64("seeds", 8, "how many histories the model plays")

// history changes a stored rota and its model alike.
type history struct {
	*oncalltest.Site
	t      *testing.T
	random *rand.Rand
	model  *model
	zone   string
}

func oneOf[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) user() string { return oneOf(h, "ann", "bob", "cy", "di", "boss") }

func (h *history) timeOf(minute int) card.Time {
	return card.At(h.model.begins.Add(time.Duration(minute) * time.Minute))
}

func (h *history) minuteOf(t card.Time) int { return int(t.Time().Sub(h.model.begins).Minutes()) }

func TestShifts_AgreeWithAModelThroughAnyChanges(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &history{t: t, random: rand.New(rand.NewPCG(seed, 0))}
			// Clocks change in these weeks, by an hour or half of one, and in Havana at midnight.
			h.zone = oneOf(h, "Europe/London", "America/New_York", "Australia/Lord_Howe", "America/Havana", "Asia/Shanghai")
			h.model = newModel(time.Date(2027, oneOf(h, time.February, time.September), 25, 0, 0, 0, 0, time.UTC), 70)
			zone, err := time.LoadLocation(h.zone)
			check(t, err)
			h.model.setZone(zone)
			h.Site = oncalltest.Open(t, h.timeOf(8*minutesInDay))
			h.changeCalendar()
			h.changeDefinition()
			h.model.rewrite(0)
			for range 16 {
				h.Keep("ops")
				h.compare()
				h.Now = h.Now.Add(time.Duration(h.random.IntN(oneOf(h, 3, 600, 6*minutesInDay))) * time.Minute)
				oneOf(h, h.changeDefinition, h.changeCalendar, h.override, h.override, h.cover, h.cover, h.dropOverride, func() {})()
				h.model.rewrite(h.minuteOf(h.Now))
			}
		})
	}
}

func (h *history) changeDefinition() {
	h.model.fallback, h.model.layers, h.model.painted = oneOf(h, "boss", "boss,ann", "cto"), nil, nil
	d := rota.Definition{App: "ops", TimeZone: h.zone, Fallback: strings.Split(h.model.fallback, ",")}
	for range 1 + h.random.IntN(3) {
		l := modelLayer{
			users: []string{h.user(), h.user(), h.user()}[:1+h.random.IntN(3)],
			start: h.model.begins.Add(time.Duration(48+h.random.IntN(600)) * 30 * time.Minute),
			unit:  oneOf(h, "h", "d", "d", "w"), count: oneOf(h, 1, 1, 2, 5),
			days:     oneOf(h, nil, nil, []string{"workdays"}, []string{"restdays"}, []string{"sun", "mon", "thu"}),
			hasHours: oneOf(h, true, false), opens: 30 * h.random.IntN(oneOf(h, 6, 48)),
		}
		l.closes = (l.opens + 30*(4+h.random.IntN(45))) % minutesInDay
		h.model.layers, d.Layers = append(h.model.layers, l), append(d.Layers, l.written())
	}
	h.Set("ops", d)
}

func (h *history) changeCalendar() {
	h.model.off, h.model.painted = map[string]bool{}, nil
	y := rota.Year{Year: 2027}
	for _, n := range h.random.Perm(70)[:h.random.IntN(20)] {
		text := h.model.begins.AddDate(0, 0, n).Format(time.DateOnly)
		date, _ := rota.ParseDate(text)
		h.model.off[text] = oneOf(h, true, false)
		y.Days = append(y.Days, rota.Day{Date: date, Off: h.model.off[text]})
	}
	h.SetCalendar(y)
}

func (h *history) stretch() (start, end int) {
	now := h.minuteOf(h.Now)
	start = now + h.random.IntN(4*minutesInDay) - minutesInDay
	return start, max(start, now) + 1 + h.random.IntN(oneOf(h, 300, 6*minutesInDay))
}

func (h *history) override() {
	start, end := h.stretch()
	added := h.Override("ops", h.user(), h.timeOf(start), h.timeOf(end))
	h.model.overrides = append(h.model.overrides, modelOverride{id: added.Name(), user: added.User, start: start, end: end})
}

func (h *history) cover() {
	start, end := h.stretch()
	asker := h.user()
	create, err := h.Cover("ops", asker, h.timeOf(start), h.timeOf(end))
	if err != nil {
		return
	}
	winner := oneOf(h, create.To.Users...)
	h.Claim(create.ID, winner)
	h.model.overrides = append(h.model.overrides, modelOverride{rota.Override{ID: create.ID}.Name(), winner, asker, start, end})
}

func (h *history) dropOverride() {
	if len(h.model.overrides) == 0 {
		return
	}
	i := h.random.IntN(len(h.model.overrides))
	o := h.model.overrides[i]
	reply := oncalltest.Do(h.Site, store.DeleteOverride{Rota: "ops", ID: rota.OverrideID(o.id)})
	same(h.t, "whether it was too late to delete", reply.Refusal != nil, o.end <= h.minuteOf(h.Now))
	h.model.overrides = slices.Delete(h.model.overrides, i, i+1)
}

// compare holds every minute to the model, and a span within them to the whole.
func (h *history) compare() {
	h.Read("ops", func(tx *store.Tx, r *oncall.Rota) {
		minutes := len(h.model.onCall)
		shifts, next := r.Shifts(h.timeOf(0), h.timeOf(minutes)), 0
		for i, s := range rota.Clip(shifts, h.timeOf(0), h.timeOf(minutes)) {
			users := strings.Join(s.Users, ",")
			if s.Start != h.timeOf(next) || i > 0 && (shifts[i-1].End != shifts[i].Start || slices.Equal(shifts[i-1].Users, shifts[i].Users)) {
				h.t.Fatalf("a gap, an overlap or a needless break before %v", s.Start.Time())
			}
			for end := h.minuteOf(s.End); next < end; next++ {
				if users != h.model.onCall[next] {
					h.t.Fatalf("at %v, seen from %v: %s, and in the model %s\n%+v", h.timeOf(next).Time(), h.Now.Time(), users, h.model.onCall[next], r.Definition)
				}
			}
		}
		same(h.t, "the minutes covered", next, minutes)

		if last := len(shifts) - 1; last >= 2 {
			inner := shifts[1+h.random.IntN(last-1)]
			same(h.t, "a shift asked for by its last moment", r.Shifts(inner.End-1, inner.End), []rota.Shift{inner})
		}
		stored, _ := tx.Rotas().Get("ops")
		same(h.t, "whom a card would go to", strings.Join(tx.Rotas().OnCall(stored, h.Now), ","), h.model.onCall[h.minuteOf(h.Now)])
	})
}
