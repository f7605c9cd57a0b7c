//go:build system

package faults

import (
	"errors"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

func longRun(t *testing.T) (rig.Binary, []fault) { return tapped(t).Build(t), allFaults() }

// allFaults adds those that need a tapped binary, and the slips, which take longer.
func allFaults() []fault {
	return append(quickFaults(),
		fault{name: "power cut of one node", strike: cutPowerOfOne},
		fault{name: "power cut of all nodes", strike: cutPowerOfAll},
		fault{name: "jumping clock", strike: jumpClock},
		// Each of these may end in a wipe.
		fault{name: "old copy", strike: putBackOldCopy, fromHealth: true},
		fault{name: "twin", strike: startTwin, fromHealth: true},
		fault{name: "flipped bit", strike: flipBit, fromHealth: true})
}

func cutPowerOfOne(b *blow) error {
	return errors.Join(b.cutPower(b.victim), b.outlive(), b.victim.Start())
}

func cutPowerOfAll(b *blow) error { return errors.Join(b.cutPower(b.Nodes...), b.startAll()) }

// cutPower kills nodes at one moment. Each loses all that it had not synced, or a random part.
func (b *blow) cutPower(nodes ...*rig.Node) (err error) {
	// Most moments find nothing at stake, so it usually waits for one that does.
	writing := func(n *rig.Node) bool { return len(machineOf(n).unsynced()) > 0 }
	for until := time.Now().Add(pick(b.rnd, 0, time.Second, time.Second)); time.Now().Before(until) && !slices.ContainsFunc(nodes, writing); {
		time.Sleep(500 * time.Microsecond)
	}
	for _, n := range nodes {
		n.Process().Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Kill()
		// The count of sectors depends on timing, so they get a source of their own.
		blocks, failed := machineOf(n).loseWrites(random(b.rnd.Uint64(), forFault, 0), pick(b.rnd, 1, 1, 0.5, 0.05))
		b.tally.add("nodes that lost power", 1)
		b.tally.add("nodes that lost power with writes not synced", min(blocks, 1))
		err = errors.Join(err, failed)
	}
	return err
}

// jumpClock sets a node's clock wrong, and then right again. What a fast leader has
// put off must be waited for, and a backend refuses a call that is 5 minutes old, so
// the jumps are no larger than this.
func jumpClock(b *blow) error {
	jump := func(to time.Duration) error {
		defer b.jumps.begin()()
		return machineOf(b.victim).setClock(to)
	}
	defer b.wrongTime.begin()()
	err := jump(pick(b.rnd, -3*time.Minute, -20*time.Second, -3*time.Second, 3*time.Second, 15*time.Second))
	b.endure()
	if b.rnd.IntN(2) == 0 { // The log's time jumps with the lead, too.
		_ = b.victim.Call(b.ctx, http.MethodPut, "/v1/leader", view.Leader{Name: pick(b.rnd, b.Nodes...).Name}, nil) // It may be refused.
		b.linger(200*time.Millisecond, 600*time.Millisecond)
	}
	return errors.Join(err, jump(0))
}
