package node

import (
	"time"

	"dibs/internal/bot"
	"dibs/internal/press"
	"dibs/internal/view"
)

// Report is this node's part of the cluster's status. It waits for nothing.
func (n *Node) Report() view.Report {
	r := view.Report{Readings: n.readings()}
	if n.cluster.IsLeader() {
		r.Bots = view.Map(n.bots.Status(), func(s bot.Status) view.Bot {
			return view.Bot{Name: s.Name, Connected: s.Connected, Evicted: s.Evicted, EvictedAt: s.EvictedAt.UTC(), Error: s.LastError}
		})
	}
	_, newest, failure := n.backups.state()
	r.Backup = view.Backup{Node: n.first.Name, Last: newest.UTC()}
	if failure != nil {
		r.Backup.Error = failure.Error()
	}
	r.Replies = view.Map(n.presses.Recent(), func(i press.Interval) view.Replies {
		return view.Replies{Start: i.Start.UTC(), Count: i.Count, MeanMS: millis(i.Total) / float64(i.Count), MaxMS: millis(i.Max)}
	})
	return r
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
