package node

import (
	"errors"
	"slices"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/store"
	"dibs/webhook"
)

// crowdedFor is how long a port that was full is still reported.
const crowdedFor = 10 * time.Minute

// checkContents reports a comparison of the nodes' contents.
func (f *findings) checkContents(compared cluster.Compared, err error) {
	const check = "contents"
	found := compared.Latest
	switch {
	case errors.Is(err, cluster.ErrNotComparable):
		return // The check of the format says so.
	case err != nil:
		f.fail(check, "see 'dibs status', and run this again", "could not be compared: %v", err)
	case found.Ended.IsZero():
		f.warn(check, "run this again in a few minutes", "the first comparison has not ended yet")
	case len(found.Agreed) == 0:
		// Each node reports that as a fault.
	case len(found.Differed) > 0:
		f.fail(check, "see the log of "+found.DifferedNames()+", which has stopped",
			"%s differed from %s, %s ago", found.DifferedNames(), strings.Join(found.Agreed, " and "), since(found.Ended))
	case len(found.Missed) == 0:
		f.ok(check, "sound and the same on %s, %s ago", strings.Join(found.Agreed, ", "), since(found.Ended))
	}
	for _, missed := range found.Missed {
		// A member that is merely down fails another check.
		f.warn(check, "see the log of "+missed.Member, "%s was left out of the comparison %s ago: %s", missed.Member, since(found.Ended), missed.Reason)
	}
}

func (f *findings) checkFaults(faults []cluster.Fault) {
	for _, fault := range faults {
		switch fault.Kind {
		case cluster.OtherCluster:
			f.fail("cluster", `stop the nodes of the one that is to be given up; see "Two clusters" in the runbook`, "%s", fault.Text)
		case cluster.Differs:
			f.fail("contents", `set no node's data aside yet; see "Changed bytes" in the runbook`, "%s", fault.Text)
		case cluster.Copy, cluster.Damaged:
			f.warn("data", "the end of that node's log names the cure", "%s", fault.Text)
		}
	}
}

// lingering counts the unfinished cards that are older than the retention, and gives the oldest.
func (n *Node) lingering() (count int, oldest card.ID) {
	_ = n.cluster.Store().View(func(tx *store.Tx) error { // The queue's check reports a store that cannot be read.
		count, oldest = tx.Lingering(card.At(time.Now().Add(-n.config.Load().Retention)))
		return nil
	})
	return count, oldest
}

func (f *findings) checkLingering(count int, oldest card.ID) {
	if count > 0 {
		f.warn("retention", "end them, as with 'dibs card cancel'; give new cards an expires_in",
			"%d cards are older than the retention and have not ended, so they are never purged; the oldest is %s", count, oldest)
	}
}

func (f *findings) checkPort(name string, l *limitListener) {
	check, recent := "port:"+name, time.Now().Add(-crowdedFor).UnixMilli()
	const cure = "find who holds them with 'ss -tn', and limit that in the proxy or the firewall"
	if at := l.waitedAt.Load(); at > recent {
		f.fail(check, cure, "was full %s ago: all %d connections had a request, so new ones had to wait", since(time.UnixMilli(at)), cap(l.places))
	} else if at := l.evictedAt.Load(); at > recent {
		f.warn(check, cure, "was full %s ago: it has %d places, and closes idle connections to take new ones", since(time.UnixMilli(at)), cap(l.places))
	}
}

// checkKeys holds every node to the keys with which the latest callback was signed. WeCom's
// calls are then the judge of which node is wrong, where the configs say only that they differ.
func (f *findings) checkKeys(app string, nodes []cluster.Answer[exam]) {
	if len(nodes) == 0 {
		return
	}
	latest := slices.MaxFunc(nodes, func(a, b cluster.Answer[exam]) int { return a.Value.Callbacks[app].Compare(b.Value.Callbacks[app]) })
	used := latest.Value.Keys[app].Used
	for _, a := range nodes {
		if known := a.Value.Keys != nil; known && used != "" && slices.Contains(latest.Value.Keys[app].Held, used) && !slices.Contains(a.Value.Keys[app].Held, used) {
			f.fail("callback:"+app, "give [apps."+app+"] on "+a.Member+" the corp_id, token and aes_key that "+latest.Member+" has, and reload",
				"%s cannot verify the callbacks that %s can, so it refuses the presses that reach it", a.Member, latest.Member)
		}
	}
}

func (n *Node) keyDigests(salt []byte) map[string]webhook.KeyDigests {
	all := map[string]webhook.KeyDigests{}
	for app := range n.config.Load().Apps {
		all[app] = n.webhook.KeyDigests(app, salt)
	}
	return all
}
