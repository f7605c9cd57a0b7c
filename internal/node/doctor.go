package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/config"
	"dibs/internal/view"
	"dibs/webhook"
)

const (
	callDoctor = "node.doctor"
	// probeTimeout bounds a node's checks, which run side by side.
	probeTimeout = 5 * time.Second
)

// examRequest and exam travel between nodes, of different releases too.
type examRequest struct {
	Salt []byte `json:"salt"`
}

type exam struct {
	Findings    findings                      `json:"findings"`
	Fingerprint config.Fingerprint            `json:"fingerprint"`
	Callbacks   map[string]time.Time          `json:"callbacks"` // the latest for each app
	Keys        map[string]webhook.KeyDigests `json:"keys"`      // by app; nil from the first release
	Started     time.Time                     `json:"started"`
	Backups     bool                          `json:"backups"` // whether any are scheduled
}

// findings collects what the checks say.
type findings []view.Finding

func (f *findings) ok(check, format string, args ...any) {
	f.add(view.OK, check, "", format, args...)
}

func (f *findings) warn(check, cure, format string, args ...any) {
	f.add(view.Warn, check, cure, format, args...)
}

func (f *findings) fail(check, cure, format string, args ...any) {
	f.add(view.Fail, check, cure, format, args...)
}

func (f *findings) add(level view.Level, check, cure, format string, args ...any) {
	*f = append(*f, view.Finding{Level: level, Check: check, Message: fmt.Sprintf(format, args...), Fix: cure})
}

// about says which destination the findings from an index on are about, where their check does not.
func (f findings) about(from int, d card.Destination) {
	for i := from; i < len(f); i++ {
		f[i].About = d
	}
}

// Doctor has every member run its checks, and adds those that compare members.
// Findings about the whole cluster come first, and name no node. It needs no
// leader.
func (n *Node) Doctor(ctx context.Context) []view.Finding {
	// This comes first, so that the members' own checks see what it finds.
	var whole, each findings
	if n.Leader() != "" {
		comparing, cancel := context.WithTimeout(ctx, probeTimeout)
		whole.checkContents(n.cluster.Comparer.Compare(comparing))
		cancel()
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout+2*time.Second)
	defer cancel()
	answers := cluster.AskAll[exam](ctx, n.cluster, callDoctor, examRequest{Salt: []byte(rand.Text())})

	var examined []cluster.Answer[exam]
	for _, a := range answers {
		if a.Err != nil {
			ifGone := "if it is gone for good, start an empty one in its place, with a file that lists the others as peers"
			if n.Leader() == "" {
				ifGone = "if most nodes are gone for good, see 'dibs recover --help'"
			}
			a.Value.Findings.fail("member", "start it, and check that its peer port can be reached; "+ifGone, "does not answer: %v", a.Err)
		} else {
			examined = append(examined, a)
		}
		for _, finding := range a.Value.Findings {
			finding.Node = a.Member
			each = append(each, finding)
		}
	}
	whole.checkSize(len(answers))
	whole.checkConfigsAgree(examined)
	cfg := n.config.Load()
	if len(cfg.Apps)+len(cfg.Bots) == 0 {
		whole.warn("wecom", "add an [apps.NAME] or a [bots.NAME] section to each node's file, and reload", "there is no app or bot to send cards")
	}
	for _, app := range names(cfg.Apps) {
		whole.checkCallbacks(app, examined)
		whole.checkKeys(app, examined)
	}
	n.checkApps(ctx, &whole, cfg)
	if !slices.ContainsFunc(examined, func(a cluster.Answer[exam]) bool { return a.Value.Backups }) {
		whole.warn("backup", `add a [backup] section with dir = "/var/backups/dibs" to each node's file, and reload`, "no node takes scheduled backups")
	}
	n.checkRotas(&whole, cfg)
	whole.checkLingering(n.lingering())
	if summary, queues, err := n.readQueues(); err != nil {
		whole.fail("queue", "see the log of "+n.first.Name, "cannot be read: %v", err)
	} else {
		whole.checkQueues(queues, summary.Stale)
	}
	return append(whole, each...)
}

func (f *findings) checkSize(members int) {
	switch {
	case members == 1:
		f.warn("members", "grow to three with 'dibs init --add'", "with one node, no press is answered while it is down")
	case members%2 == 0:
		f.warn("members", "run 3 or 5 nodes", "%d nodes survive no more failures than %d do", members, members-1)
	default:
		f.ok("members", "%d nodes, of which %d may fail", members, members/2)
	}
}

func (f *findings) checkConfigsAgree(nodes []cluster.Answer[exam]) {
	if len(nodes) < 2 {
		return
	}
	before := len(*f)
	for _, other := range nodes[1:] {
		if keys := nodes[0].Value.Fingerprint.Diff(other.Value.Fingerprint); len(keys) > 0 {
			f.fail("config", "make these the same in both files, and run 'systemctl reload dibs' on each",
				"%s and %s differ in %s", nodes[0].Member, other.Member, strings.Join(keys, ", "))
		}
	}
	if len(*f) == before {
		f.ok("config", "the same on %d nodes", len(nodes))
	}
}

// checkCallbacks looks at all nodes together, since a proxy in front of them
// may rightly send every callback to one.
func (f *findings) checkCallbacks(app string, nodes []cluster.Answer[exam]) {
	var latest time.Time
	var heard []string
	for _, a := range nodes {
		if at := a.Value.Callbacks[app]; !at.IsZero() {
			heard = append(heard, fmt.Sprintf("%s %s ago", a.Member, since(at)))
		}
		if a.Value.Started.After(latest) {
			latest = a.Value.Started
		}
	}
	if check := "callback:" + app; len(heard) > 0 {
		f.ok(check, "last arrived at %s", strings.Join(heard, ", "))
	} else {
		f.warn(check, "in WeCom's admin console, save the app's callback URL (接收消息) so that it leads to /callback/"+app+"; saving it sends one",
			"none has arrived since the nodes started, the last of them %s ago", since(latest))
	}
}

// slowQueue is how long a job may wait before it is worth a look.
const slowQueue = 10 * time.Minute

func (f *findings) checkQueues(queues []queueState, stale int) {
	before := len(*f)
	for _, q := range queues {
		first := len(*f)
		switch {
		case q.Paused:
			f.warn("queue", "dibs queue resume "+q.name, "%s is paused, with %d jobs waiting", q.name, q.Waiting)
		case q.Trouble.Since != 0:
			f.fail("queue", "mend the cause, and its jobs drain by themselves",
				"%s has failed for %s, last from %s: %s", q.name, since(q.Trouble.Since.Time()), q.Trouble.Node, q.Trouble.Error)
		case q.oldest > slowQueue:
			f.warn("queue", "dibs queue jobs "+q.name, "%s has a job that has waited %s", q.name, q.oldest.Round(time.Second))
		}
		if q.Dead > 0 {
			f.warn("queue", "read their errors, then 'dibs queue retry' or 'dibs queue drop' "+q.name, "%s has %d dead jobs", q.name, q.Dead)
		}
		f.about(first, card.Destination(q.name))
	}
	if len(*f) == before {
		f.ok("queue", "nothing is paused, stuck or dead; %d cards are stale", stale)
	}
}

func since(t time.Time) time.Duration { return max(time.Since(t), 0).Round(time.Second) }
