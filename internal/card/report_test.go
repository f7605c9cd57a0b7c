package card_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
)

func TestReport_CountsEachCardOnceAndTimesWhatWasTaken(t *testing.T) {
	made := card.At(time.Date(2026, 3, 1, 15, 59, 0, 0, time.UTC))
	outline := func(state card.State, outcome card.Outcome, decided, changed time.Duration, winners ...string) card.Outline {
		return card.Outline{
			ID: card.FirstID(made), Channel: "app:ops", Rule: card.RuleClaim, State: state, Outcome: outcome,
			Winners: winners, DecidedAt: made.Add(decided), ChangedAt: made.Add(changed),
		}
	}
	untaken, notice := outline(card.Completed, card.Closed, time.Hour, time.Hour), outline(card.Completed, "", 0, 0)
	untaken.Alert, notice.Rule = true, card.RuleNotice
	nextDay := outline(card.Open, "", 0, 0, "bob")
	nextDay.ID, nextDay.Channel = card.FirstID(made.Add(time.Minute)), "bot:oncall"
	cards := []card.Outline{
		outline(card.Completed, card.Claimed, 10*time.Second, time.Minute, "Ann", "bob"),
		outline(card.Held, card.Claimed, 30*time.Second, 30*time.Second, "ann"),
		outline(card.Cancelled, card.Approved, -time.Second, 2*time.Minute, "cy"),
		outline(card.Expired, "", 0, 3*time.Minute),
		untaken, notice, nextDay,
	}
	for by, want := range map[card.Grouping]map[string]int{
		card.ByWinner: {"Ann": 2, "bob": 2, "cy": 1}, card.ByApp: {"ops": 6, "bot:oncall": 1}, card.ByRule: {"claim": 6, "notice": 1},
		card.ByClient: {}, card.ByPool: {}, card.ByDay: {"2026-03-01": 6, "2026-03-02": 1},
	} {
		r := card.NewReport(by, time.FixedZone("", 8*3600))
		for _, o := range cards {
			r.Add(&o)
		}
		got := map[string]int{}
		for _, row := range r.Rows() {
			got[row.Key] = row.Cards
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("by %s:\n%s", by, diff)
		}
		total := card.Figures{
			Cards: 7, Outcomes: card.Outcomes{Claimed: 2, Approved: 1, Closed: 1, Open: 1, Completed: 1, Expired: 1},
			ToDecide: card.Times{10_000, 30_000, 0}, ToEnd: card.Times{60_000, 120_000, 180_000, 3_600_000},
		}
		if diff := cmp.Diff(total, r.Total); diff != "" {
			t.Errorf("the total by %s:\n%s", by, diff)
		}
	}
}

func TestTimes_PercentileIsTheNearestRank(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 200; n++ {
		var times card.Times
		for range n {
			times = append(times, float32(random.IntN(n)))
		}
		for _, percent := range []int{50, 90} {
			sorted := slices.Sorted(slices.Values(times))
			rank := 1
			for rank*100 < n*percent {
				rank++
			}
			if got := times.Percentile(percent); got != time.Duration(sorted[rank-1])*time.Millisecond {
				t.Fatalf("percentile %d of %v is %v", percent, sorted, got)
			}
		}
	}
}
