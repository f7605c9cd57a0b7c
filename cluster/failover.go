package cluster

import (
	"context"
	"slices"
	"time"
)

const (
	callLeaderless = "cluster.leaderless"

	// silenceShare is the part of an election timeout for which a leader that refuses
	// connections must also be silent. A living one speaks at least every tenth of it.
	silenceShare = 4
)

// leaderless is a follower's view of the leader of one term.
type leaderless struct {
	// Dead means that it can neither connect to that leader nor hear it. Behind a
	// one-way firewall it would still hear it.
	Dead      bool   `json:"dead"`
	LastIndex uint64 `json:"last_index"`
}

func (r *replica) answerLeaderless(_ context.Context, term uint64) (leaderless, error) {
	route := r.route.Load()
	return leaderless{Dead: route.term == term && r.seemsDead(route), LastIndex: r.raft.LastIndex()}, nil
}

func (r *replica) seemsDead(route *route) bool {
	return route.blocked.Load() && time.Since(r.raft.LastContact()) > r.raft.ReloadableConfig().ElectionTimeout/silenceShare
}

// replaceIfDead watches for a while over a leader that cannot be dialled. One that has
// crashed need not be waited out: a frozen or unplugged one is left to raft's timeout.
func (r *replica) replaceIfDead(route *route, while time.Duration) {
	for end := time.Now().Add(while); time.Now().Before(end) && sleep(route.ctx, retryInterval); {
		if r.seemsDead(route) && r.isHeir(route) {
			r.log.Info("the leader is gone; calling an election at once", "previous", route.leader.Name)
			r.transport.stand(route.ctx)
			sleep(route.ctx, peerTimeout)
		}
	}
}

// isHeir takes the place of raft's pre-vote, which an election called at once skips.
func (r *replica) isHeir(route *route) bool {
	voters := slices.DeleteFunc(r.servers(), func(s server) bool { return !s.Voter })
	followers := slices.DeleteFunc(slices.Clone(voters), func(s server) bool { return s.ID == route.leader.ID })
	// Each question needs a handshake, which takes long on a busy or distant node.
	ctx, cancel := context.WithTimeout(route.ctx, r.raft.ReloadableConfig().ElectionTimeout)
	defer cancel()
	views := eachAtOnce(followers, func(s server) (leaderless, error) {
		return ask[leaderless](ctx, r.calls, s, callLeaderless, route.term)
	})
	return heir(views, len(voters)) == r.self.Name && r.seemsDead(route) && route.ctx.Err() == nil
}

// heir is the one follower that should stand, or nobody. A majority must take the leader
// for dead, and nobody who answers may still be in touch with it. Only the longest log can win.
func heir(views []Answer[leaderless], voters int) string {
	var best Answer[leaderless]
	var agreed int
	for _, view := range views {
		switch {
		case view.Err != nil:
			continue
		case !view.Value.Dead:
			return ""
		case agreed == 0 || view.Value.LastIndex > best.Value.LastIndex:
			best = view
		}
		agreed++
	}
	if 2*agreed <= voters {
		return ""
	}
	return best.Member
}
