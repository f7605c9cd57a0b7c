package cluster

import (
	"context"
	"fmt"
	"time"
)

const (
	callHello = "cluster.hello"

	// helloTimeout is how long a node may take to say hello and count as reachable.
	helloTimeout = time.Second
)

// hello is what a node says of itself. Nothing in it waits for raft or for a write.
type hello struct {
	identity
	Address string   `json:"address"`
	Listed  []string `json:"listed"` // the names in its settings
	Members servers  `json:"members"`

	Empty    bool      `json:"empty"`
	Leading  bool      `json:"leading"`
	CaughtUp bool      `json:"caught_up"`
	Stopping bool      `json:"stopping"`
	Problem  string    `json:"problem"`
	Applied  uint64    `json:"applied"`
	Held     uint64    `json:"held"`
	Led      time.Time `json:"led"`    // when it last had a leader
	Called   bool      `json:"called"` // by a cluster that remembers an earlier node at its address

	Version            string        `json:"version"`
	Format             int           `json:"format"` // the highest that it supports
	Time               time.Time     `json:"time"`
	SyncLatency        time.Duration `json:"sync_latency"`
	FreeBytes          int64         `json:"free_bytes"`
	ShortDisk          bool          `json:"short_disk"`
	CertificateExpires time.Time     `json:"certificate_expires"`

	skew time.Duration // worked out by whoever asked
}

func (h hello) server() server { return server{Name: h.Name, ID: h.ID, Address: h.Address} }

// greet asks each of the nodes for its hello.
func (c *calls) greet(ctx context.Context, list servers) []Answer[hello] {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	return eachAtOnce(list, func(s server) (hello, error) {
		asked := time.Now()
		h, err := ask[hello](ctx, c, s, callHello, none{})
		// Only what lies outside the call's own span is certainly skew.
		h.skew = max(time.Until(h.Time), 0) + min(h.Time.Sub(asked), 0)
		return h, err
	})
}

// greetByName is greet for the nodes with these names and addresses, whatever their ids.
func (c *calls) greetByName(ctx context.Context, list servers) []Answer[hello] {
	for i := range list {
		list[i].ID = anyNode
	}
	answers := c.greet(ctx, list)
	for i, a := range answers {
		if a.Err == nil && a.Value.Name != a.Member {
			answers[i] = Answer[hello]{Member: a.Member, Err: fmt.Errorf("the node at %s is named %s", list[i].Address, a.Value.Name)}
		}
	}
	return answers
}
