package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"dibs/internal/card"
)

// crashAfter stops every node once work is done, with none of it saved in their stores.
func (s *site) crashAfter(work func()) {
	saved := map[*node][]byte{}
	for _, n := range s.nodes {
		if n.ctx.Err() != nil {
			continue
		}
		snapshot, err := n.Store().Snapshot()
		check(s.t, err)
		var file bytes.Buffer
		_, err = snapshot.WriteTo(&file)
		check(s.t, errors.Join(err, snapshot.Close()))
		saved[n] = file.Bytes()
	}
	work()
	s.killAll()
	for n, file := range saved {
		check(s.t, os.WriteFile(filepath.Join(n.settings.Dir, string(storeFile)), file, 0o600))
	}
}

func TestUnsaved_WinKeepsAMajorityFromBeingStoppedByARecovery(t *testing.T) {
	t.Parallel()
	s := running(t, "n1", "n2", "n3")
	leader, followers := roles(t, s.nodes...)
	stale, other := followers[0], followers[1]
	stale.kill()
	s.crashAfter(func() { leader.mustClaim("T-1", "lisi", card.VerdictWon) })
	_, err := stale.recover()
	check(t, err)
	healthy(t, stale.start())

	leader.start()
	other.start().mustClaim("T-1", "wangwu", card.VerdictTooLate)
}

func TestUnsaved_CardKeepsAStrayClusterFromBeingTakenForEmpty(t *testing.T) {
	t.Parallel()
	s := grown(t)
	n1, n2, n3 := s.nodes[0], s.nodes[1], s.nodes[2]
	s.killAll()
	n1.wipe()
	healthy(t, n1.start())
	s.crashAfter(func() { n1.fill("astray-", 1) })
	roles(t, n2.start(), n3.start())

	n1.settings.ElectionTimeout = 2 * recheckInterval // It meets them before it has applied its log.
	n1.start().awaitProblem("send presses there")
	n1.wantCards(1)
}

func TestUnsaved_CardsAreCountedBeforeARecovery(t *testing.T) {
	t.Parallel()
	s := running(t, "n1")
	n := s.nodes[0]
	s.crashAfter(func() { n.openCard() })

	refusal := errors.New("no")
	_, err := Recover(RecoverOptions{DataFolder: n.settings.DataFolder, Confirm: func(held Survivor) error {
		if held.Summary.Cards != 1 || held.Summary.Unfinished != 1 {
			t.Errorf("the survivor is said to hold %+v", held.Summary)
		}
		return refusal
	}})
	wantIs(t, err, refusal)
	done, err := n.recover()
	if check(t, err); done.Cancelled != 1 || done.Unconfirmed == 0 {
		t.Errorf("after a refusal, which should change nothing, the recovery gave %+v", done)
	}
}
