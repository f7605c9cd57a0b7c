package cluster

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
)

func TestHeir_IsTheLongestLogOfAMajorityThatAgrees(t *testing.T) {
	t.Parallel()
	dead := func(name string, last uint64) Answer[leaderless] {
		return Answer[leaderless]{Member: name, Value: leaderless{Dead: true, LastIndex: last}}
	}
	silent, inTouch := Answer[leaderless]{Member: "n4", Err: errors.ErrUnsupported}, Answer[leaderless]{Member: "n5"}
	for _, c := range []struct {
		views  []Answer[leaderless]
		voters int
		want   string
	}{
		{[]Answer[leaderless]{dead("n2", 7), dead("n3", 7)}, 3, "n2"},
		{[]Answer[leaderless]{dead("n2", 7), dead("n3", 8)}, 3, "n3"},
		{[]Answer[leaderless]{dead("n2", 7), silent}, 3, ""},
		{[]Answer[leaderless]{dead("n2", 7), inTouch}, 3, ""},
		{[]Answer[leaderless]{dead("n1", 7), dead("n2", 7), dead("n3", 7), silent}, 5, "n1"},
		{[]Answer[leaderless]{dead("n1", 7), dead("n2", 7), dead("n3", 7), inTouch}, 5, ""},
		{[]Answer[leaderless]{dead("n2", 7)}, 2, ""},
	} {
		if got := heir(c.views, c.voters); got != c.want {
			t.Errorf("of %d voters, %+v make %q the heir, want %q", c.voters, c.views, got, c.want)
		}
	}
}

// slowToElect is a cluster whose elections are known by their cause, since none comes of a timeout.
func slowToElect(t *testing.T) (leader *node, followers []*node) {
	leader, followers = roles(t, running(t, "n1", "n2", "n3").nodes...)
	for _, n := range followers {
		config := n.raft.ReloadableConfig()
		config.HeartbeatTimeout, config.ElectionTimeout = 3*time.Second, 3*time.Second
		check(t, n.raft.ReloadConfig(config))
	}
	return leader, followers
}

func TestFailover_ACrashedLeaderIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	leader, followers := slowToElect(t)
	term := leader.raft.CurrentTerm()
	leader.kill()
	followers[0].mustClaim("T-1", "lisi", card.VerdictWon)
	heir, _ := roles(t, followers...)
	if !strings.Contains(heir.logged.String(), "calling an election at once") || heir.raft.CurrentTerm() != term+1 {
		t.Errorf("%s leads in term %d, after %d, and not by one election called at once", heir.name(), heir.raft.CurrentTerm(), term)
	}
}

func TestFailover_ALeaderThatIsHeardButRefusesConnectionsStays(t *testing.T) {
	t.Parallel()
	leader, followers := slowToElect(t)
	term := leader.raft.CurrentTerm()
	port := leader.port.Swap(nil)
	for conn := range leader.inbound.Range {
		conn.(net.Conn).Close()
	}
	var blockedAt time.Time
	eventually(t, func() error {
		if blockedAt.IsZero() && followers[0].route.Load().blocked.Load() && followers[1].route.Load().blocked.Load() {
			blockedAt = time.Now()
		}
		leader.mustClaim(fmt.Sprint(time.Now().UnixNano()), "lisi", card.VerdictWon)
		if blockedAt.IsZero() || time.Since(blockedAt) < 2*3*time.Second/silenceShare {
			return errors.New("the followers have not been shut out for long enough")
		}
		return nil
	})
	leader.port.Store(port)
	followers[0].mustClaim("T-1", "lisi", card.VerdictWon)
	if now := followers[0].raft.CurrentTerm(); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}
