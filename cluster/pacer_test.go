package cluster

import (
	"testing"
	"time"
)

func TestCommitPacer_HoldsNewsBackOnlyBrieflyAndNeverInventsIt(t *testing.T) {
	t.Parallel()
	var p commitPacer
	now := time.Now()
	for _, step := range []struct {
		after                   time.Duration
		wanted, committed, told uint64
	}{
		{committed: 5, told: 5},
		{after: commitInterval - 1, committed: 9, told: 5},
		{wanted: 7, committed: 9, told: 7},
		{after: 1, committed: 10, told: 10},
		{committed: 8, told: 8}, // an append that was put together earlier
		{after: time.Hour, committed: 10, told: 10},
		{committed: 11, told: 11}, // the first news after a lull
	} {
		now = now.Add(step.after)
		p.release(step.wanted)
		if got := p.pace(step.committed, now); got != step.told {
			t.Fatalf("%+v: told %d", step, got)
		}
	}
}
