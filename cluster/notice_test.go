package cluster

import (
	"testing"
	"time"
)

func TestCommitNotice_HoldsNewsBackOnlyBrieflyAndNeverInventsIt(t *testing.T) {
	t.Parallel()
	var n commitNotice
	now := time.Now()
	for _, step := range []struct {
		after                   time.Duration
		wanted, committed, told uint64
	}{
		{committed: 5, told: 5},
		{after: noticeInterval - 1, committed: 9, told: 5},
		{wanted: 7, committed: 9, told: 7},
		{after: 1, committed: 10, told: 10},
		{committed: 8, told: 8}, // an append that was put together earlier
		{after: time.Hour, committed: 10, told: 10},
		{committed: 11, told: 11}, // the first news after a lull
	} {
		now = now.Add(step.after)
		n.hasten(step.wanted)
		if got := n.tell(step.committed, now); got != step.told {
			t.Fatalf("%+v: told %d", step, got)
		}
	}
}
