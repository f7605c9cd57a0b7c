package store_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// Outlines are skimmed, so they must be held to what decoding gives.
func TestOutlines_AreWhatTheCardsSay(t *testing.T) {
	t.Parallel()
	f := open(t)
	traffic := newTraffic(f, rand.New(rand.NewPCG(5, 0)))
	met := map[string]bool{}
	for round := range 12 {
		if round == 3 {
			do(f, store.RaiseFormat{To: store.Format})
		}
		f.create(card.Spec{Client: fmt.Sprint("client", round)})
		traffic.play(60)
		filter := store.Filter{Since: card.At(f.now.Add(-3 * time.Minute)), Until: card.At(f.now.Add(-5 * time.Second))}
		var want, got []card.Outline
		for _, id := range slices.Backward(f.list(filter, 100)) {
			c := f.detail(id).Card
			want = append(want, card.Outline{
				ID: id, Channel: c.Spec.Channel, Rule: c.Spec.Rule, Client: c.Spec.Client, Pool: c.Spec.Pool, Alert: c.Spec.Alert != nil,
				State: c.State, Outcome: c.Outcome, Winners: c.Winners, DecidedAt: c.DecidedAt, ChangedAt: c.ChangedAt,
			})
			for what, has := range map[string]bool{
				"client": c.Spec.Client != "", "pool": c.Spec.Pool != "", "alert": c.Spec.Alert != nil,
				"winner": len(c.Winners) > 0, "winner in a chat": c.Spec.InChat() && len(c.Winners) > 0,
			} {
				met[what] = met[what] || has
			}
		}
		f.must(f.EachOutline(t.Context(), filter.Since, filter.Until, func(o *card.Outline) { got = append(got, *o) }))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("in round %d:\n%s", round, diff)
		}
	}
	for what, was := range met {
		if !was {
			t.Errorf("no card had a %s", what)
		}
	}
}

// fillWithTickets adds claims, a second apart, that were each sent, won and completed.
func fillWithTickets(s *store.Store, count int) error {
	const perEntry = 2000
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	spec := card.Spec{
		Channel: ops, Rule: card.RuleClaim, Client: "helpdesk", Title: "工单：三楼打印机故障", Text: "卡纸后无法复位，影响财务月结，请尽快到场处理。",
		Fields: []card.Field{{Name: "客户", Value: "华东分部"}, {Name: "优先级", Value: "高"}}, Link: "https://helpdesk.example.com/tickets/4711",
	}
	commands := [][]byte{store.Encode(store.RaiseFormat{To: store.Format})}
	for i := range count {
		now = now.Add(time.Second)
		id, winner := card.FirstID(card.At(now)), fmt.Sprintf("u%04d", i*7%500)
		spec.Ref = fmt.Sprint("T-", i)
		commands = append(commands,
			store.Encode(store.Create{ID: id, Spec: spec, To: card.Audience{Users: []string{winner}}}),
			store.Encode(store.Press{Channel: ops, Task: id.String(), User: winner, Key: "claim"}))
		if (i+1)%perEntry == 0 || i+1 == count {
			entry := store.Entry{Index: s.Position().Index + 1, Term: 1, Data: store.EncodeEntry(now.Add(time.Duration(i%997)*time.Second), commands)}
			if _, err := s.Apply([]store.Entry{entry}); err != nil {
				return err
			}
			commands = nil
		}
	}
	return nil
}

func TestOutlines_GoOnFromOneTransactionToTheNext(t *testing.T) {
	t.Parallel()
	const count = 2100
	f, seen := open(t), 0
	f.must(fillWithTickets(f.Store, count))
	f.must(f.EachOutline(t.Context(), 0, 0, func(o *card.Outline) {
		if want := fmt.Sprintf("u%04d", seen*7%500); !slices.Equal(o.Winners, []string{want}) {
			t.Fatalf("card %d was won by %q, want %s", seen, o.Winners, want)
		}
		seen++
	}))
	if seen != count {
		t.Errorf("visited %d cards of %d", seen, count)
	}
}

var reportCards = flag.Int("report-cards", 200_000, "how many cards BenchmarkReport stores")

func processorTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func BenchmarkReport(b *testing.B) {
	s, err := store.Open(filepath.Join(b.TempDir(), "dibs.db"))
	if err == nil {
		defer s.Close()
		err = fillWithTickets(s, *reportCards)
	}
	if err != nil {
		b.Fatal(err)
	}
	for _, by := range []card.Grouping{card.ByWinner, card.ByApp, card.ByDay} {
		b.Run(string(by), func(b *testing.B) {
			b.ReportAllocs()
			began := processorTime(b)
			for b.Loop() {
				report := card.NewReport(by, time.UTC)
				if err := s.EachOutline(b.Context(), 0, 0, report.Add); err != nil || report.Total.Outcomes.Claimed != *reportCards {
					b.Fatalf("%+v, %v", report.Total.Outcomes, err)
				}
				view.FiguresOf(report.Total)
				for _, row := range report.Rows() {
					view.FiguresOf(row.Figures)
				}
			}
			b.ReportMetric(float64(processorTime(b)-began)/float64(b.N**reportCards), "cpu-ns/card")
		})
	}
}
